//! Finds the driver and a card, and says what to do if it cannot.

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUresult};
use kernelsmith_codegen::tuning::Tuning;

use super::driver::failed;
use crate::{Error, Result};

/// The oldest driver that has every call used here, and runs code from a supported NVRTC.
const OLDEST_DRIVER: i32 = 12_000;
const ADVICE: &str = "install a current one from https://www.nvidia.com/drivers";

fn unavailable<T>(reason: String) -> Result<T> {
    Err(Error::Unavailable { reason })
}

/// Tells a broken installation, which the user can mend, from a failure of the driver.
fn failed_to_start(error: DriverError) -> Error {
    let problem = match error.0 {
        CUresult::CUDA_ERROR_STUB_LIBRARY => {
            "the libcuda that was found is a toolkit's stub, and no driver; take its folder off the loader path, or"
        }
        CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH | CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
            "libcuda does not match the kernel's NVIDIA driver; restart after an update, or"
        }
        _ => return failed("start")(error),
    };
    Error::Unavailable { reason: format!("{problem} {ADVICE}") }
}

/// The driver's CUDA version, such as 13000, and the number of cards that it sees.
pub fn survey() -> Result<(i32, usize)> {
    // SAFETY: this only tries to load NVIDIA's driver library.
    if !unsafe { sys::is_culib_present() } {
        return unavailable(format!("no NVIDIA driver was found (libcuda); {ADVICE}"));
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&raw mut version) }.result().map_err(failed_to_start)?;
    if version < OLDEST_DRIVER {
        return unavailable(format!(
            "the driver is for CUDA {}.{}, and 12.0 is the oldest supported; {ADVICE}",
            version / 1000,
            version % 1000 / 10
        ));
    }
    let count = match result::init() {
        Ok(()) => result::device::get_count().map_err(failed("count its devices"))?,
        Err(DriverError(CUresult::CUDA_ERROR_NO_DEVICE)) => 0,
        Err(error) => return Err(failed_to_start(error)),
    };
    Ok((version, count as usize))
}

/// Finds the card with this ordinal, and also gives the driver's version.
pub fn find_card(ordinal: usize) -> Result<(sys::CUdevice, i32)> {
    let (version, count) = survey()?;
    if ordinal >= count {
        return unavailable(format!(
            "there is no CUDA device {ordinal}: the driver sees {count}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        ));
    }
    Ok((result::device::get(ordinal as i32).map_err(failed("find the device"))?, version))
}

pub fn tuning(architecture: i32) -> Result<Tuning> {
    let overrides = std::env::var_os("KERNELSMITH_TUNING").unwrap_or_default();
    Tuning::of(architecture)
        .overridden(&overrides.to_string_lossy())
        .or_else(|problem| unavailable(format!("KERNELSMITH_TUNING cannot be used: {problem}")))
}
