//! Initialisation, device queries and error texts.

use std::ffi::c_char;

use super::Out;
use crate::driver::calls::{call, call_early, last_message};
use crate::driver::contexts::check_device;
use crate::error::{Status, ensure};
use crate::settings::SETTINGS;

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: u32) -> Status {
    call_early("cuInit", |driver| {
        ensure!(flags == 0, INVALID_VALUE, "the flags must be 0");
        ensure!(SETTINGS.devices > 0, NO_DEVICE, "there are no devices");
        driver.is_initialised = true;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Status {
    call_early("cuDriverGetVersion", |_| version.set(SETTINGS.driver.0 * 1000 + SETTINGS.driver.1 * 10))
}

/// NVRTC asks any driver that it finds for private tables, and crashes if this is missing.
#[unsafe(no_mangle)]
extern "C" fn cuGetExportTable(_table: usize, _identifier: usize) -> Status {
    Status::NOT_SUPPORTED
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorName(status: Status, name: Out<*const u8>) -> Status {
    answer_with(name, status.describe().map(|(name, _)| name.as_ptr()))
}

#[unsafe(no_mangle)]
extern "C" fn cuGetErrorString(status: Status, text: Out<*const u8>) -> Status {
    let detailed = last_message(status).map(|message| message.as_ptr().cast());
    answer_with(text, detailed.or(status.describe().map(|(_, text)| text.as_ptr())))
}

fn answer_with(out: Out<*const u8>, text: Option<*const u8>) -> Status {
    out.set_if_wanted(text.unwrap_or_default());
    text.map_or(Status::INVALID_VALUE, |_| Status::SUCCESS)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<u32>) -> Status {
    call("cuDeviceGetCount", |_| count.set(SETTINGS.devices))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<u32>, ordinal: u32) -> Status {
    call("cuDeviceGet", |_| device.set(check_device(ordinal)?))
}

/// # Safety
/// `name` has room for `room` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuDeviceGetName(name: *mut c_char, room: i32, device: u32) -> Status {
    call("cuDeviceGetName", |_| {
        check_device(device)?;
        ensure!(!name.is_null() && room > 0, INVALID_VALUE, "there is no room for the name");
        let mut text = format!("{} (simulated)", SETTINGS.card.model).into_bytes();
        text.truncate(room as usize - 1);
        text.push(0);
        // SAFETY: the caller gives `room` bytes, and the text is no longer.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr().cast(), text.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: u32) -> Status {
    call("cuDeviceGetUuid", |_| {
        uuid.set((u128::from_be_bytes(*b"simulated GPU\0\0\0") + u128::from(check_device(device)?)).to_be_bytes())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: u32) -> Status {
    cuDeviceGetUuid_v2(uuid, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: u32) -> Status {
    call("cuDeviceGetAttribute", |_| value.set(SETTINGS.card.attribute(attribute, check_device(device)?)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: u32) -> Status {
    call("cuDeviceTotalMem", |_| check_device(device).and_then(|_| bytes.set(SETTINGS.memory)))
}
