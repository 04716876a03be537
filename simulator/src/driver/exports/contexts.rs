//! Context calls.

use std::cell::RefCell;

use super::Out;
use crate::driver::Handle;
use crate::driver::calls::{call, call_in_context};
use crate::driver::contexts::{CURRENT, check_device};
use crate::error::{Status, ensure};

/// Stream priorities run from 0 down to this.
pub const GREATEST_PRIORITY: i32 = -5;

thread_local! {
    /// The contexts that lie below the current one on this thread's stack.
    static PUSHED: RefCell<Vec<Handle>> = const { RefCell::new(Vec::new()) };
}

// Either may be called from a destructor after the thread's stack of contexts has gone.
fn push(context: Handle) {
    let previous = CURRENT.replace(context);
    let _ = PUSHED.try_with(|pushed| pushed.borrow_mut().push(previous));
}

fn pop() -> Handle {
    CURRENT.replace(PUSHED.try_with(|pushed| pushed.borrow_mut().pop()).ok().flatten().unwrap_or(0))
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: u32) -> Status {
    call("cuDevicePrimaryCtxRetain", |driver| match driver.primary_context(device) {
        Some(handle) => {
            driver.context(handle)?.references += 1;
            context.set(handle)
        }
        None => context.set(driver.create_context(device, true)?),
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxRelease_v2(device: u32) -> Status {
    call("cuDevicePrimaryCtxRelease", |driver| {
        driver.release_context(driver.primary_context(check_device(device)?).unwrap_or(0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDevicePrimaryCtxReset_v2(device: u32) -> Status {
    call("cuDevicePrimaryCtxReset", |driver| {
        if let Some(context) = driver.primary_context(check_device(device)?) {
            driver.reset_context(context);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v2(context: Out<Handle>, _flags: u32, device: u32) -> Status {
    call("cuCtxCreate", |driver| {
        let handle = driver.create_context(device, false)?;
        push(handle);
        context.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v3(context: Out<Handle>, _affinities: usize, _count: i32, flags: u32, device: u32) -> Status {
    cuCtxCreate_v2(context, flags, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxCreate_v4(context: Out<Handle>, _parameters: usize, flags: u32, device: u32) -> Status {
    cuCtxCreate_v2(context, flags, device)
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxDestroy_v2(context: Handle) -> Status {
    call("cuCtxDestroy", |driver| {
        ensure!(!driver.context(context)?.is_primary, INVALID_CONTEXT, "a primary context is released, not destroyed");
        if CURRENT.get() == context {
            pop();
        }
        driver.release_context(context)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    call("cuCtxGetCurrent", |_| context.set(CURRENT.get()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call("cuCtxSetCurrent", |driver| {
        if context == 0 {
            pop();
            return Ok(());
        }
        driver.context(context).map(|_| CURRENT.set(context))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    call("cuCtxPushCurrent", |driver| driver.context(context).map(|_| push(context)))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Status {
    call("cuCtxPopCurrent", |driver| driver.context(CURRENT.get()).map(|_| context.set_if_wanted(pop())))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice(device: Out<u32>) -> Status {
    call_in_context("cuCtxGetDevice", |driver, context| device.set(driver.context(context)?.device))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize() -> Status {
    call_in_context("cuCtxSynchronize", |driver, context| driver.synchronize_context(context))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetDevice_v2(device: Out<u32>, context: Handle) -> Status {
    if context == 0 {
        return cuCtxGetDevice(device);
    }
    call("cuCtxGetDevice", |driver| device.set(driver.context(context)?.device))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSynchronize_v2(context: Handle) -> Status {
    if context == 0 {
        return cuCtxSynchronize();
    }
    call("cuCtxSynchronize", |driver| driver.synchronize_context(context))
}

/// The flags choose how the host waits, and nothing waits here.
#[unsafe(no_mangle)]
extern "C" fn cuCtxSetFlags(_flags: u32) -> Status {
    call_in_context("cuCtxSetFlags", |_, _| Ok(()))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetLimit(limit: u32, value: usize) -> Status {
    call_in_context("cuCtxSetLimit", |driver, context| {
        driver.context(context)?.limits.insert(limit, value);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetLimit(value: Out<usize>, limit: u32) -> Status {
    // The stack, the `printf` buffer and the `malloc` heap.
    const DEFAULTS: [usize; 3] = [1 << 10, 1 << 20, 8 << 20];
    call_in_context("cuCtxGetLimit", |driver, context| {
        let chosen = driver.context(context)?.limits.get(&limit);
        value.set(chosen.or(DEFAULTS.get(limit as usize)).copied().unwrap_or(0))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxSetCacheConfig(config: u32) -> Status {
    call_in_context("cuCtxSetCacheConfig", |driver, context| {
        driver.context(context).map(|context| context.cache_config = config)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetCacheConfig(config: Out<u32>) -> Status {
    call_in_context("cuCtxGetCacheConfig", |driver, context| config.set(driver.context(context)?.cache_config))
}

#[unsafe(no_mangle)]
extern "C" fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Status {
    call_in_context("cuCtxGetStreamPriorityRange", |_, _| {
        least.set_if_wanted(0);
        greatest.set_if_wanted(GREATEST_PRIORITY);
        Ok(())
    })
}
