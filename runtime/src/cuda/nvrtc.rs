//! Finds NVRTC, and compiles with it.

use std::env::{self, consts};
use std::ffi::{CStr, CString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;
use libloading::Library;

use crate::{Error, Result};

const ADVICE: &str = "install a CUDA toolkit, or run `pip install nvidia-cuda-nvrtc==13.0.88` (for a CUDA 12 driver, \
    `nvidia-cuda-nvrtc-cu12`) and set KERNELSMITH_NVRTC_DIR to the folder that holds libnvrtc";

/// The oldest architecture that generated code is written for.
const OLDEST_ARCHITECTURE: i32 = 70;

/// What one compile gives. The CUBIN is empty if NVRTC does not know the card.
pub struct Binary {
    pub cubin: Vec<u8>,
    pub ptx: CString,
}

pub struct Compiler {
    pub version: (i32, i32),
    pub options: Vec<String>,
}

/// Loads by absolute path, so that cudarc's search by name then finds what is already loaded.
fn preload(folder: &Path) -> Result<(), String> {
    let is_nvrtc = |name: &str| {
        name.starts_with(&format!("{}nvrtc", consts::DLL_PREFIX))
            && name.contains(consts::DLL_SUFFIX)
            && !name.contains(".alt")
    };
    let entries = folder.read_dir().map_err(|error| error.to_string())?.flatten();
    let mut files: Vec<_> =
        entries.filter(|entry| is_nvrtc(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect();
    if files.is_empty() {
        return Err("it holds no NVRTC library".into());
    }
    // NVRTC looks for its builtins by name alone, and their file sorts first.
    files.sort();
    files.iter().try_for_each(|file| {
        // SAFETY: these are NVIDIA's libraries, in a folder that the user or the toolkit chose.
        unsafe { Library::new(file) }.map(std::mem::forget).map_err(|error| format!("{}: {error}", file.display()))
    })
}

fn toolkit_folders() -> impl Iterator<Item = PathBuf> {
    let named =
        ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"].into_iter().filter_map(env::var_os).map(PathBuf::from);
    let roots = named.chain(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.flat_map(|root| ["lib64", "lib", "bin", "bin/x64"].map(|folder| root.join(folder)))
}

fn load() -> Result<(), String> {
    // SAFETY: this only tries to load NVRTC.
    let present = || unsafe { sys::is_culib_present() };
    match env::var_os("KERNELSMITH_NVRTC_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        Some(folder) => preload(&folder)
            .and_then(|()| if present() { Ok(()) } else { Err("its version is not supported".into()) })
            .map_err(|why| {
                format!("NVRTC cannot be loaded from KERNELSMITH_NVRTC_DIR, {}: {why}; {ADVICE}", folder.display())
            }),
        None if present() || toolkit_folders().any(|folder| preload(&folder).is_ok() && present()) => Ok(()),
        None => Err(format!("NVRTC was not found on the loader path or in a CUDA toolkit; {ADVICE}")),
    }
}

impl Compiler {
    pub fn new(architecture: i32, driver_version: i32) -> Result<Self> {
        static LOADED: OnceLock<()> = OnceLock::new();
        let unavailable = |reason| Error::Unavailable { reason };
        let broken = |error: NvrtcError| unavailable(format!("NVRTC does not answer ({:?}); {ADVICE}", error.0));
        if LOADED.get().is_none() {
            load().map_err(unavailable)?;
            LOADED.get_or_init(|| ());
        }
        let (mut major, mut minor, mut count) = (0, 0, 0);
        // SAFETY: the pointers are to live integers.
        unsafe { sys::nvrtcVersion(&raw mut major, &raw mut minor) }.result().map_err(broken)?;
        if !(12..=driver_version / 1000).contains(&major) {
            let driver = driver_version / 1000;
            return Err(unavailable(format!(
                "NVRTC {major}.{minor} cannot serve this CUDA {driver} driver: it must be from 12.0 up to {driver}.x; {ADVICE}"
            )));
        }
        // SAFETY: as above.
        unsafe { sys::nvrtcGetNumSupportedArchs(&raw mut count) }.result().map_err(broken)?;
        let mut known = vec![0; count as usize];
        // SAFETY: there is room for as many as it said.
        unsafe { sys::nvrtcGetSupportedArchs(known.as_mut_ptr()) }.result().map_err(broken)?;
        let target = match known.into_iter().filter(|known| (OLDEST_ARCHITECTURE..=architecture).contains(known)).max()
        {
            Some(exact) if exact == architecture => format!("sm_{exact}"),
            // The driver compiles PTX for a card that is newer than NVRTC.
            Some(older) => format!("compute_{older}"),
            None => {
                return Err(unavailable(format!(
                    "this card (sm_{architecture}) is too old: NVRTC 13 needs sm_75, and NVRTC 12 sm_70"
                )));
            }
        };
        Ok(Self {
            version: (major, minor),
            options: vec![format!("--gpu-architecture={target}"), "--std=c++17".into(), "--fmad=false".into()],
        })
    }

    pub fn compile(&self, kernel: &str, source: &str) -> Result<Binary> {
        let failed = |log| Error::Compile { kernel: kernel.into(), log };
        let source = CString::new(source).expect("generated source has no NUL");
        let program = result::create_program(&source, Some(c"kernelsmith.cu"))
            .map_err(|error| failed(format!("{:?}", error.0)))?;
        // SAFETY: the program is live until the last line, and each buffer has the size that NVRTC gave for it.
        unsafe {
            let outcome = result::compile_program(program, &self.options).and_then(|()| {
                let mut size = 0;
                sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
                let mut cubin = vec![0u8; size];
                if size > 0 {
                    sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
                }
                Ok(Binary { cubin, ptx: CStr::from_ptr(result::get_ptx(program)?.as_ptr()).into() })
            });
            let outcome = outcome.map_err(|error| {
                let log = result::get_program_log(program)
                    .map(|log| CStr::from_ptr(log.as_ptr()).to_string_lossy().into_owned());
                failed(format!("{}{:?}", log.unwrap_or_default(), error.0))
            });
            let _ = result::destroy_program(program);
            outcome
        }
    }
}
