//! Stream and event calls. A query runs the work that it asks about, so it never says "not ready".

use super::Out;
use super::contexts::GREATEST_PRIORITY;
use crate::driver::calls::{call, call_in_context, call_to_destroy};
use crate::driver::queues::{Event, PER_THREAD_STREAM, Stream, Work};
use crate::driver::{Driver, Handle, find};
use crate::error::{Result, Status, ensure};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

impl Driver {
    fn event(&mut self, event: Handle) -> Result<&mut Event> {
        find(&mut self.events, event, "event")
    }

    /// Only a default stream needs a current context to be asked about.
    fn stream_to_describe(&mut self, stream: Handle) -> Result<&Stream> {
        let context = if stream <= PER_THREAD_STREAM { self.current_context()? } else { 0 };
        let stream = self.stream(context, stream)?;
        Ok(&self.streams[&stream])
    }

    fn synchronize_event(&mut self, event: Handle) -> Result {
        self.refuse_captured_event(event)?;
        self.event(event)?.mark.map_or(Ok(()), |mark| self.wait_for(mark))
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    cuStreamCreateWithPriority(stream, flags, 0)
}

#[unsafe(no_mangle)]
extern "C" fn cuStreamCreateWithPriority(stream: Out<Handle>, flags: u32, priority: i32) -> Status {
    call_in_context("cuStreamCreate", |driver, context| {
        let (handle, priority) = (driver.new_handle(), priority.clamp(GREATEST_PRIORITY, 0));
        driver.streams.insert(handle, Stream { priority, ..Stream::new(context, flags & STREAM_NON_BLOCKING == 0) });
        stream.set(handle)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetFlags(stream: Handle, flags: Out<u32>) -> Status {
    call("cuStreamGetFlags", |driver| {
        flags.set(if driver.stream_to_describe(stream)?.is_blocking { 0 } else { STREAM_NON_BLOCKING })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetPriority(stream: Handle, priority: Out<i32>) -> Status {
    call("cuStreamGetPriority", |driver| priority.set(driver.stream_to_describe(stream)?.priority))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx(stream: Handle, context: Out<Handle>) -> Status {
    call("cuStreamGetCtx", |driver| context.set(driver.stream_to_describe(stream)?.context))
}

/// No stream belongs to a green context here.
#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetCtx_v2(stream: Handle, context: Out<Handle>, green_context: Out<Handle>) -> Status {
    green_context.set_if_wanted(0);
    cuStreamGetCtx(stream, context)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamGetDevice(stream: Handle, device: Out<u32>) -> Status {
    call("cuStreamGetDevice", |driver| {
        let context = driver.stream_to_describe(stream)?.context;
        device.set(driver.context(context)?.device)
    })
}

/// As on a card, this does not wait for the stream's work.
#[unsafe(no_mangle)]
extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    call_to_destroy("cuStreamDestroy", |driver, context| {
        let is_default = driver.stream(context, stream)? == context || stream == PER_THREAD_STREAM;
        ensure!(!is_default, INVALID_HANDLE, "a default stream cannot be destroyed");
        driver.capture_of(context, stream)?.take();
        let destroyed = find(&mut driver.streams, stream, "stream")?;
        destroyed.is_destroyed = true;
        if destroyed.queue.is_empty() {
            driver.streams.remove(&stream);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    call_in_context("cuStreamSynchronize", |driver, context| driver.synchronize_stream(context, stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamQuery(stream: Handle) -> Status {
    call_in_context("cuStreamQuery", |driver, context| driver.synchronize_stream(context, stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: u32) -> Status {
    call_in_context("cuStreamWaitEvent", |driver, context| {
        let stream = driver.stream(context, stream)?;
        let Event { mark, captured_on, .. } = *driver.event(event)?;
        let is_forking = captured_on.is_some_and(|captured| captured != stream);
        ensure!(!is_forking, NOT_SUPPORTED, "a capture that spans several streams is not simulated");
        mark.map_or(Ok(()), |mark| driver.enqueue(context, stream, Work::Wait(mark)))
    })
}

/// The function runs before this returns, since nothing else would run it for a host that waits
/// on its effect.
#[unsafe(no_mangle)]
pub extern "C" fn cuLaunchHostFunc(stream: Handle, function: extern "C" fn(usize), data: usize) -> Status {
    let status = call_in_context("cuLaunchHostFunc", |driver, context| driver.synchronize_stream(context, stream));
    if status == Status::SUCCESS {
        function(data);
    }
    status
}

#[unsafe(no_mangle)]
extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    call_in_context("cuEventCreate", |driver, context| {
        let handle = driver.new_handle();
        let has_timing = flags & EVENT_DISABLE_TIMING == 0;
        driver.events.insert(handle, Event { context, has_timing, mark: None, captured_on: None });
        event.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    call_to_destroy("cuEventDestroy", |driver, _| {
        driver.event(event)?;
        driver.events.remove(&event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    call_in_context("cuEventRecord", |driver, context| {
        let is_captured = driver.capture_of(context, stream)?.is_some();
        let (stream, mark) = (driver.stream(context, stream)?, driver.mark(context, stream)?);
        let event = driver.event(event)?;
        (event.captured_on, event.mark) = (is_captured.then_some(stream), (!is_captured).then_some(mark));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    call_in_context("cuEventSynchronize", |driver, _| driver.synchronize_event(event))
}

#[unsafe(no_mangle)]
extern "C" fn cuEventQuery(event: Handle) -> Status {
    call_in_context("cuEventQuery", |driver, _| driver.synchronize_event(event))
}

/// Always 0: the simulator says nothing about time.
#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime_v2(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    call_in_context("cuEventElapsedTime", |driver, _| {
        for handle in [start, end] {
            let event = driver.event(handle)?;
            ensure!(
                event.has_timing && event.mark.is_some(),
                INVALID_HANDLE,
                "the event has no timing, or was never recorded"
            );
            driver.synchronize_event(handle)?;
        }
        milliseconds.set(0.0)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) -> Status {
    cuEventElapsedTime_v2(milliseconds, start, end)
}
