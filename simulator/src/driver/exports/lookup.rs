//! Finds an entry point by its name and a CUDA version.

use std::ffi::{CString, c_void};

use super::versions::INTRODUCED;
use super::{Out, Text};
use crate::error::Status;
use crate::settings::SETTINGS;

// `CUdriverProcAddress_flags`.
const LEGACY_STREAM: u64 = 1;
const PER_THREAD_STREAM: u64 = 2;

// `CUdriverProcAddressQueryResult`.
const FOUND: u32 = 0;
const NOT_FOUND: u32 = 1;
const VERSION_TOO_OLD: u32 = 2;

/// A symbol without its suffix, such as `_v2`.
pub fn base_name(symbol: &str) -> &str {
    symbol.split_once('_').map_or(symbol, |(name, _)| name)
}

/// The address of one of this library's own symbols.
fn exported(symbol: &str) -> Option<*mut c_void> {
    let symbol = CString::new(symbol).ok()?;
    // SAFETY: `dladdr` fills in the path of this library, which is loaded already and is never unloaded.
    let address = unsafe {
        let mut own = std::mem::zeroed();
        libc::dladdr(exported as *const c_void, &raw mut own);
        libc::dlsym(libc::dlopen(own.dli_fname, libc::RTLD_LAZY | libc::RTLD_NOLOAD), symbol.as_ptr())
    };
    (!address.is_null()).then_some(address)
}

/// The newest form of a call that a version has. The error says why there is none.
fn resolve(name: &str, version: u32, is_per_thread: bool) -> Result<*mut c_void, u32> {
    let symbols = INTRODUCED.iter().flat_map(|(since, symbols)| symbols.split_whitespace().map(move |s| (*since, s)));
    let mut forms = symbols.filter(|(_, symbol)| base_name(symbol) == name).peekable();
    forms.peek().ok_or(NOT_FOUND)?;
    let (_, symbol) = forms.rfind(|(since, _)| *since <= version).ok_or(VERSION_TOO_OLD)?;
    let suffixes: &[&str] = if is_per_thread { &["_ptsz", "_ptds", ""] } else { &[""] };
    suffixes.iter().find_map(|suffix| exported(&format!("{symbol}{suffix}"))).ok_or(NOT_FOUND)
}

/// Bindings ask for every call that they know as they load, so this is not counted, traced or told of on stderr.
#[unsafe(no_mangle)]
extern "C" fn cuGetProcAddress_v2(
    name: Text,
    address: Out<*mut c_void>,
    version: u32,
    flags: u64,
    outcome: Out<u32>,
) -> Status {
    let is_valid = version <= SETTINGS.driver.0 * 1000 + SETTINGS.driver.1 * 10
        && matches!(flags, 0 | LEGACY_STREAM | PER_THREAD_STREAM);
    let (true, Ok(name)) = (is_valid, name.string()) else { return Status::INVALID_VALUE };
    let found = resolve(&name, version, flags == PER_THREAD_STREAM);
    outcome.set_if_wanted(found.err().unwrap_or(FOUND));
    address.set(found.unwrap_or_default()).map_or(Status::INVALID_VALUE, |()| Status::SUCCESS)
}
