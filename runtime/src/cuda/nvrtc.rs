//! Compiles with NVRTC.

use std::ffi::{CStr, CString};

use cudarc::nvrtc::result::{self, NvrtcError};
use cudarc::nvrtc::sys;

use super::nvrtc_library::Nvrtc;
use crate::{Error, Result};

/// What one compile gives. The CUBIN is empty if NVRTC does not know the card.
pub struct Binary {
    pub cubin: Vec<u8>,
    pub ptx: CString,
}

pub struct Compiler {
    pub nvrtc: Nvrtc,
    pub options: Vec<String>,
}

/// # Safety
/// The program is live, and has been compiled.
unsafe fn binary(program: sys::nvrtcProgram) -> Result<Binary, NvrtcError> {
    let mut size = 0;
    // SAFETY: the caller's promise. The CUBIN's buffer has the size that NVRTC gave, and the PTX ends in a NUL.
    unsafe {
        sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
        let mut cubin = vec![0u8; size];
        if size > 0 {
            sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
        }
        Ok(Binary { cubin, ptx: CStr::from_ptr(result::get_ptx(program)?.as_ptr()).into() })
    }
}

impl Compiler {
    pub fn new(architecture: i32, driver_version: i32) -> Result<Self> {
        let nvrtc = Nvrtc::find(architecture, driver_version / 1000)?;
        // The driver compiles PTX for a card that is newer than NVRTC.
        let kind = if nvrtc.architecture == architecture { "sm" } else { "compute" };
        let target = format!("--gpu-architecture={kind}_{}", nvrtc.architecture);
        let mut options = vec![target, "--std=c++17".into(), "--fmad=false".into()];
        // NVRTC's own cache would hold every module twice, and works only with a real driver, where it goes untested.
        options.extend((nvrtc.version >= (12, 9)).then(|| "--no-cache".into()));
        Ok(Self { nvrtc, options })
    }

    pub fn compile(&self, kernel: &str, source: &str) -> Result<Binary> {
        let failed = |error: NvrtcError, log: &str| Error::Compile {
            kernel: kernel.into(),
            log: format!("{}\n{:?}", log.trim_end(), error.0).trim_start().into(),
        };
        let source = CString::new(source).expect("generated source has no NUL");
        let program = result::create_program(&source, Some(c"kernelsmith.cu")).map_err(|error| failed(error, ""))?;
        // SAFETY: the program is live until it is destroyed at the end, and its log ends in a NUL.
        unsafe {
            let outcome = result::compile_program(program, &self.options).and_then(|()| binary(program));
            let outcome = outcome.map_err(|error| match result::get_program_log(program) {
                Ok(log) => failed(error, &CStr::from_ptr(log.as_ptr()).to_string_lossy()),
                Err(_) => failed(error, ""),
            });
            let _ = result::destroy_program(program);
            outcome
        }
    }
}
