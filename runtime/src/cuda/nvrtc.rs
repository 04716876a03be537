//! Compiles with NVRTC.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use super::nvrtc_library::{Code, GetBytes, GetSize, Nvrtc, Program, SUCCESS};
use crate::{Error, Result};

/// What one compile gives. The CUBIN is empty if NVRTC does not know the card.
pub struct Binary {
    pub cubin: Vec<u8>,
    pub ptx: CString,
}

pub struct Compiler {
    pub nvrtc: Nvrtc,
    pub options: Vec<CString>,
}

fn check(code: Code) -> Result<(), Code> {
    if code == SUCCESS { Ok(()) } else { Err(code) }
}

/// # Safety
/// The program is live, and the two functions belong together.
unsafe fn fetch(program: Program, size: GetSize, contents: GetBytes) -> Result<Vec<u8>, Code> {
    let mut length = 0;
    // SAFETY: the caller's promise.
    check(unsafe { size(program, &raw mut length) })?;
    let mut bytes = vec![0; length];
    if length > 0 {
        // SAFETY: the buffer has the size that NVRTC gave for it.
        check(unsafe { contents(program, bytes.as_mut_ptr()) })?;
    }
    Ok(bytes)
}

fn text(bytes: &[u8]) -> CString {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().into()
}

impl Compiler {
    pub fn new(architecture: i32, driver_version: i32) -> Result<Self> {
        let nvrtc = Nvrtc::find(architecture, driver_version / 1000)?;
        // The driver compiles PTX for a card that is newer than NVRTC.
        let kind = if nvrtc.architecture == architecture { "sm" } else { "compute" };
        let target = CString::new(format!("--gpu-architecture={kind}_{}", nvrtc.architecture)).expect("no NUL");
        let mut options = vec![target, c"--std=c++17".into(), c"--fmad=false".into()];
        // NVRTC's own cache would hold every module twice, and works only with a real driver, where it goes untested.
        options.extend((nvrtc.version >= (12, 9)).then(|| c"--no-cache".into()));
        Ok(Self { nvrtc, options })
    }

    pub fn compile(&self, kernel: &str, source: &str) -> Result<Binary> {
        let nvrtc = &self.nvrtc.functions;
        let failed = |code, log: &[u8]| {
            // SAFETY: NVRTC has a static string for any code.
            let name = unsafe { CStr::from_ptr((nvrtc.describe)(code)) };
            let log = format!("{}\n{}", text(log).to_string_lossy().trim_end(), name.to_string_lossy());
            Error::Compile { kernel: kernel.into(), log: log.trim_start().into() }
        };
        let source = CString::new(source).expect("generated source has no NUL");
        let options: Vec<_> = self.options.iter().map(|option| option.as_ptr()).collect();
        let (mut program, name) = (null_mut(), c"kernelsmith.cu");
        // SAFETY: the strings outlive the calls, and the program is live until it is destroyed at the end.
        unsafe {
            check((nvrtc.create)(&raw mut program, source.as_ptr(), name.as_ptr(), 0, null(), null()))
                .map_err(|code| failed(code, &[]))?;
            let binary = check((nvrtc.compile)(program, options.len() as i32, options.as_ptr())).and_then(|()| {
                let cubin = fetch(program, nvrtc.cubin_size, nvrtc.cubin)?;
                Ok(Binary { cubin, ptx: text(&fetch(program, nvrtc.ptx_size, nvrtc.ptx)?) })
            });
            let binary =
                binary.map_err(|code| failed(code, &fetch(program, nvrtc.log_size, nvrtc.log).unwrap_or_default()));
            (nvrtc.destroy)(&raw mut program);
            binary
        }
    }
}
