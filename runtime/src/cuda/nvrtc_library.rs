//! Finds an NVRTC that suits the driver and the card, and loads it for cudarc.
//!
//! cudarc opens NVRTC by name, which finds a library that is already loaded. It tries `libnvrtc.so`
//! first and then the newest version, so another copy on the loader path can still win.

use std::env;
use std::ffi::c_int;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::nvrtc::sys;
use libloading::Library;

use crate::{Error, Result};

const ADVICE: &str = "install a CUDA toolkit, or run `pip install nvidia-cuda-nvrtc==13.0.88` (for a CUDA 12 driver, \
    `nvidia-cuda-nvrtc-cu12`) and set KERNELSMITH_NVRTC_DIR to the folder that holds libnvrtc";
const PYTHON_ADVICE: &str =
    "run `pip install nvidia-cuda-nvrtc==13.0.88`, or for a CUDA 12 driver `pip install nvidia-cuda-nvrtc-cu12`";

const OLDEST_MAJOR: i32 = 12;
/// The newest major version whose file name cudarc tries.
const NEWEST_MAJOR: i32 = 13;
/// The oldest architecture that generated code is written for.
const OLDEST_ARCHITECTURE: i32 = 70;

/// In a Python process, the folders in which pip would have put NVRTC.
pub static PIP_FOLDERS: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// A library that stays loaded for the life of the process.
pub struct Nvrtc {
    pub version: (i32, i32),
    /// The newest architecture that it knows and the card can run.
    pub architecture: i32,
    /// Where it was found. A bare name is on the loader path.
    pub path: PathBuf,
}

/// Lists the file names to try. The versions that the driver can serve come first, from the newest down. The
/// others are listed only so that an error can name the one that was found.
fn file_names(driver_major: i32) -> Vec<String> {
    let name = |major| if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") };
    let newest = driver_major.min(NEWEST_MAJOR);
    let majors = (OLDEST_MAJOR..=newest).rev().chain([newest + 1, OLDEST_MAJOR - 1]);
    majors.map(name).chain(["libnvrtc.so".into()]).collect()
}

fn builtins_name((major, minor): (i32, i32)) -> String {
    if cfg!(windows) {
        format!("nvrtc-builtins64_{major}{minor}.dll")
    } else {
        format!("libnvrtc-builtins.so.{major}.{minor}")
    }
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"].into_iter().filter_map(folder_in);
    let roots = named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)))
}

/// The folder that an environment variable names. An empty variable must not send the search to the current
/// folder.
fn folder_in(variable: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(variable)?).ok()
}

fn open(path: &Path) -> Result<Library, libloading::Error> {
    // SAFETY: it is one of NVIDIA's libraries, in a place that the user or a toolkit chose.
    unsafe { Library::new(path) }
}

impl Nvrtc {
    /// `card` is an architecture, such as 90.
    pub fn find(card: i32, driver_major: i32) -> Result<Self> {
        let chosen = folder_in("KERNELSMITH_NVRTC_DIR");
        let folders: Vec<_> = match &chosen {
            Some(folder) => vec![folder.clone()],
            // A bare name sends the loader along its own path.
            None => {
                let from_pip = PIP_FOLDERS.get().into_iter().flatten().cloned();
                [PathBuf::new()].into_iter().chain(from_pip).chain(toolkit_folders()).collect()
            }
        };
        let (names, mut refusal) = (file_names(driver_major), None);
        for path in folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))) {
            let outcome = match open(&path) {
                Ok(library) => Self::adopt(library, &path, card, driver_major),
                Err(_) if path.is_relative() || !path.exists() => continue,
                Err(error) => Err(std::error::Error::source(&error).unwrap_or(&error).to_string()),
            };
            match outcome {
                Ok(()) => {
                    // SAFETY: `adopt` saw that cudarc can open one.
                    let bound = unsafe { sys::culib() };
                    return Self::examine(bound, &path, card, driver_major).map_err(|why| {
                        let reason = format!(
                            "{} would do, but another NVRTC on the loader path hides it, and {why}",
                            path.display()
                        );
                        Error::Unavailable { reason: format!("{reason}; take that one off the loader path") }
                    });
                }
                Err(why) => refusal = refusal.or(Some(format!("{} cannot be used: {why}", path.display()))),
            }
        }
        let problem = refusal.unwrap_or_else(|| match chosen {
            Some(folder) => format!("NVRTC was not found in KERNELSMITH_NVRTC_DIR, {}", folder.display()),
            None => "NVRTC was not found on the loader path or in a CUDA toolkit".into(),
        });
        let advice = if PIP_FOLDERS.get().is_some() { PYTHON_ADVICE } else { ADVICE };
        Err(Error::Unavailable { reason: format!("{problem}; {advice}") })
    }

    /// Keeps a library loaded, if it suits the card and the driver.
    fn adopt(library: Library, path: &Path, card: i32, driver_major: i32) -> Result<(), String> {
        let Self { version, .. } = Self::examine(&library, path, card, driver_major)?;
        // NVRTC opens its builtins by name alone, which also finds a library that is already loaded.
        std::mem::forget((library, open(&path.with_file_name(builtins_name(version)))));
        // SAFETY: this only tries to open NVRTC.
        if unsafe { sys::is_culib_present() } { Ok(()) } else { Err("cudarc cannot open it by name".into()) }
    }

    fn examine(library: &Library, path: &Path, card: i32, driver_major: i32) -> Result<Self, String> {
        type Query = unsafe extern "C" fn(*mut c_int) -> c_int;
        type Version = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
        let missing = |error: libloading::Error| format!("it is not a whole NVRTC: {error}");
        let answered = |code| if code == 0 { Ok(()) } else { Err(format!("it answers with error {code}")) };
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the type is the one that `nvrtc.h` declares, and the pointers are to live integers.
        answered(unsafe { library.get::<Version>("nvrtcVersion").map_err(missing)?(&raw mut major, &raw mut minor) })?;
        // A driver runs any CUBIN of its own major version, and nothing from a later one.
        let newest = driver_major.min(NEWEST_MAJOR);
        if !(OLDEST_MAJOR..=newest).contains(&major) {
            return Err(format!(
                "it is NVRTC {major}.{minor}, and a CUDA {driver_major} driver needs one from {OLDEST_MAJOR}.0 to {newest}.x"
            ));
        }
        // SAFETY: as above.
        answered(unsafe { library.get::<Query>("nvrtcGetNumSupportedArchs").map_err(missing)?(&raw mut count) })?;
        let mut known = vec![0; count as usize];
        // SAFETY: as above, and there is room for as many as it said.
        answered(unsafe { library.get::<Query>("nvrtcGetSupportedArchs").map_err(missing)?(known.as_mut_ptr()) })?;
        let architecture = known.into_iter().filter(|known| (OLDEST_ARCHITECTURE..=card).contains(known)).max();
        let architecture = architecture
            .ok_or_else(|| format!("this card (sm_{card}) is too old: NVRTC 13 needs sm_75, and NVRTC 12 sm_70"))?;
        Ok(Self { version: (major, minor), architecture, path: path.into() })
    }
}
