//! Finds an NVRTC that suits the driver and the card, and binds its functions.
//!
//! cudarc's binding takes the first library of any version on the loader path. That would override
//! `KERNELSMITH_NVRTC_DIR`, and let a toolkit that is too new hide one that fits.

use std::env;
use std::ffi::{c_char, c_int, c_void};
use std::path::{Path, PathBuf};

use libloading::Library;

use crate::{Error, Result};

const ADVICE: &str = "install a CUDA toolkit, or run `pip install nvidia-cuda-nvrtc==13.0.88` (for a CUDA 12 driver, \
    `nvidia-cuda-nvrtc-cu12`) and set KERNELSMITH_NVRTC_DIR to the folder that holds libnvrtc";

const OLDEST_MAJOR: i32 = 12;
/// The oldest architecture that generated code is written for.
const OLDEST_ARCHITECTURE: i32 = 70;

pub type Program = *mut c_void;
/// An `nvrtcResult`.
pub type Code = c_int;
pub const SUCCESS: Code = 0;
pub type GetSize = unsafe extern "C" fn(Program, *mut usize) -> Code;
pub type GetBytes = unsafe extern "C" fn(Program, *mut u8) -> Code;
type Text = *const c_char;

macro_rules! functions {
    ($($field:ident = $symbol:ident: $ty:ty,)*) => {
        pub struct Functions {
            $(pub $field: $ty,)*
        }

        impl Functions {
            fn bind(library: &Library) -> Result<Self, String> {
                let missing = |symbol| format!("it has no `{symbol}`");
                // SAFETY: each type is the one that `nvrtc.h` declares.
                unsafe {
                    Ok(Self { $($field: *library.get(stringify!($symbol)).map_err(|_| missing(stringify!($symbol)))?,)* })
                }
            }
        }
    };
}

functions! {
    version = nvrtcVersion: unsafe extern "C" fn(*mut c_int, *mut c_int) -> Code,
    count_architectures = nvrtcGetNumSupportedArchs: unsafe extern "C" fn(*mut c_int) -> Code,
    architectures = nvrtcGetSupportedArchs: unsafe extern "C" fn(*mut c_int) -> Code,
    describe = nvrtcGetErrorString: unsafe extern "C" fn(Code) -> Text,
    create = nvrtcCreateProgram: unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> Code,
    compile = nvrtcCompileProgram: unsafe extern "C" fn(Program, c_int, *const Text) -> Code,
    destroy = nvrtcDestroyProgram: unsafe extern "C" fn(*mut Program) -> Code,
    cubin_size = nvrtcGetCUBINSize: GetSize,
    cubin = nvrtcGetCUBIN: GetBytes,
    ptx_size = nvrtcGetPTXSize: GetSize,
    ptx = nvrtcGetPTX: GetBytes,
    log_size = nvrtcGetProgramLogSize: GetSize,
    log = nvrtcGetProgramLog: GetBytes,
}

/// A library that stays loaded for the life of the process.
pub struct Nvrtc {
    pub functions: Functions,
    pub version: (i32, i32),
    /// The newest architecture that it knows and the card can run.
    pub architecture: i32,
}

/// The versions that the driver can serve come first, newest first. The rest can only be refused by name.
fn file_names(driver_major: i32) -> Vec<String> {
    let name = |major| if cfg!(windows) { format!("nvrtc64_{major}0_0.dll") } else { format!("libnvrtc.so.{major}") };
    let majors = (OLDEST_MAJOR..=driver_major).rev().chain([driver_major + 1, OLDEST_MAJOR - 1]);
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

/// An empty variable must not send the search to the current folder.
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
            None => [PathBuf::new()].into_iter().chain(toolkit_folders()).collect(),
        };
        let (names, mut refusal) = (file_names(driver_major), None);
        for path in folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))) {
            let outcome = match open(&path) {
                Ok(library) => Self::adopt(library, &path, card, driver_major),
                Err(_) if path.is_relative() || !path.exists() => continue,
                Err(error) => Err(std::error::Error::source(&error).unwrap_or(&error).to_string()),
            };
            match outcome {
                Ok(nvrtc) => return Ok(nvrtc),
                Err(why) => refusal = refusal.or(Some(format!("{} cannot be used: {why}", path.display()))),
            }
        }
        let problem = refusal.unwrap_or_else(|| match chosen {
            Some(folder) => format!("NVRTC was not found in KERNELSMITH_NVRTC_DIR, {}", folder.display()),
            None => "NVRTC was not found on the loader path or in a CUDA toolkit".into(),
        });
        Err(Error::Unavailable { reason: format!("{problem}; {ADVICE}") })
    }

    fn adopt(library: Library, path: &Path, card: i32, driver_major: i32) -> Result<Self, String> {
        let functions = Functions::bind(&library)?;
        let answered = |code| if code == SUCCESS { Ok(()) } else { Err(format!("it answers with error {code}")) };
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the pointers are to live integers.
        answered(unsafe { (functions.version)(&raw mut major, &raw mut minor) })?;
        // A driver runs any CUBIN of its own major version, and nothing from a later one.
        if !(OLDEST_MAJOR..=driver_major).contains(&major) {
            return Err(format!(
                "it is NVRTC {major}.{minor}, and a CUDA {driver_major} driver needs one from {OLDEST_MAJOR}.0 to {driver_major}.x"
            ));
        }
        // SAFETY: as above.
        answered(unsafe { (functions.count_architectures)(&raw mut count) })?;
        let mut known = vec![0; count as usize];
        // SAFETY: there is room for as many as it said.
        answered(unsafe { (functions.architectures)(known.as_mut_ptr()) })?;
        let architecture = known.into_iter().filter(|known| (OLDEST_ARCHITECTURE..=card).contains(known)).max();
        let architecture = architecture
            .ok_or_else(|| format!("this card (sm_{card}) is too old: NVRTC 13 needs sm_75, and NVRTC 12 sm_70"))?;
        // NVRTC opens its builtins by name alone, which finds a library that is already loaded.
        std::mem::forget((library, open(&path.with_file_name(builtins_name((major, minor))))));
        Ok(Self { functions, version: (major, minor), architecture })
    }
}
