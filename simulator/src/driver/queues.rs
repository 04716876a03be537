//! Streams and events. Work runs as late as it may, so that a missing synchronize or wait shows.

use std::cell::Cell;
use std::collections::VecDeque;

use super::graphs::Capture;
use super::launches::PendingLaunch;
use super::{Driver, Handle, find};
use crate::error::{Result, Status, ensure};
use crate::memory::Sparse;
use crate::settings::SETTINGS;

/// As on a GPU, a full queue makes the caller wait.
const QUEUE_CAPACITY: usize = 1024;

/// `CU_STREAM_LEGACY`. It means the context's default stream.
const LEGACY_STREAM: Handle = 1;
/// `CU_STREAM_PER_THREAD`, which means a blocking stream of the calling thread's own.
pub const PER_THREAD_STREAM: Handle = 2;

thread_local! {
    /// The stream that handle 0 means in the call that is being served.
    pub static NULL_STREAM: Cell<Handle> = const { Cell::new(LEGACY_STREAM) };
}

#[derive(Clone)]
pub enum Work {
    Launch(PendingLaunch),
    Upload { target: u64, bytes: Sparse },
    Copy { target: u64, source: u64, len: usize },
    Fill { target: u64, len: usize, pattern: Vec<u8> },
    Free(u64),
    Wait(Mark),
}

/// A point in a stream: after this many items of work.
#[derive(Clone, Copy)]
pub struct Mark {
    pub stream: Handle,
    pub items: usize,
}

#[derive(Default)]
pub struct Stream {
    pub context: Handle,
    /// Whether it waits for the default stream, and the default stream for it.
    pub is_blocking: bool,
    /// The thread for which `CU_STREAM_PER_THREAD` means this stream.
    pub thread: Option<libc::pthread_t>,
    /// It is only reported, since a priority promises nothing about order.
    pub priority: i32,
    /// A destroyed stream stays for as long as it has work.
    pub is_destroyed: bool,
    pub queue: VecDeque<Work>,
    pub queued_frees: usize,
    pub finished: usize,
    /// While this is set, new work is recorded here and is not queued.
    pub capture: Option<Capture>,
}

pub struct Event {
    pub context: Handle,
    pub has_timing: bool,
    pub mark: Option<Mark>,
    /// The stream that it was last recorded in, for as long as that is being captured.
    pub captured_on: Option<Handle>,
}

impl Stream {
    pub fn new(context: Handle, is_blocking: bool) -> Self {
        Self { context, is_blocking, ..Self::default() }
    }

    fn end(&self, handle: Handle) -> Mark {
        Mark { stream: handle, items: self.finished + self.queue.len() }
    }
}

impl Driver {
    /// Checks a stream's handle, and resolves the special ones.
    pub fn stream(&mut self, context: Handle, stream: Handle) -> Result<Handle> {
        let stream = match if stream == 0 { NULL_STREAM.get() } else { stream } {
            LEGACY_STREAM => context,
            PER_THREAD_STREAM => self.stream_of_this_thread(context),
            _ => stream,
        };
        let is_destroyed = find(&mut self.streams, stream, "stream")?.is_destroyed;
        ensure!(!is_destroyed, INVALID_HANDLE, "{stream:#x} is not a live stream");
        Ok(stream)
    }

    fn stream_of_this_thread(&mut self, context: Handle) -> Handle {
        // SAFETY: the call has no conditions. Unlike Rust's thread handle, it also works in destructors.
        let thread = Some(unsafe { libc::pthread_self() });
        let known = self.streams.iter().find(|(_, stream)| stream.context == context && stream.thread == thread);
        known.map(|(&handle, _)| handle).unwrap_or_else(|| {
            let handle = self.new_handle();
            self.streams.insert(handle, Stream { thread, ..Stream::new(context, true) });
            handle
        })
    }

    /// The point that new work on a stream would follow.
    pub fn mark(&mut self, context: Handle, stream: Handle) -> Result<Mark> {
        let handle = self.stream(context, stream)?;
        let (context, is_blocking) = (self.streams[&handle].context, self.streams[&handle].is_blocking);
        let partners = self.streams.iter().filter(|&(&other, stream)| {
            let is_partner = is_blocking && stream.is_blocking && (handle == context) != (other == context);
            is_partner && stream.context == context && !stream.queue.is_empty()
        });
        let waits = Vec::from_iter(partners.map(|(&other, stream)| Work::Wait(stream.end(other))));
        let stream = find(&mut self.streams, handle, "stream")?;
        stream.queue.extend(waits);
        Ok(stream.end(handle))
    }

    pub fn enqueue(&mut self, context: Handle, stream: Handle, work: Work) -> Result {
        if self.capture_of(context, stream)?.is_some() {
            return self.capture(context, stream, work);
        }
        let mark = self.mark(context, stream)?;
        let stream = find(&mut self.streams, mark.stream, "stream")?;
        stream.queued_frees += usize::from(matches!(work, Work::Free(_)));
        stream.queue.push_back(work);
        if stream.queue.len() > QUEUE_CAPACITY { self.wait_for(mark) } else { Ok(()) }
    }

    pub fn synchronize_stream(&mut self, context: Handle, stream: Handle) -> Result {
        self.refuse_in_capture(context, stream, "a wait")?;
        let mark = self.mark(context, stream)?;
        self.wait_for(mark)
    }

    /// Runs the work of every stream. The newest stream goes first, because programs with a missing wait tend
    /// to assume that the oldest does.
    pub fn synchronize_context(&mut self, context: Handle) -> Result {
        let streams = self.streams.iter().rev().filter(|(_, stream)| stream.context == context);
        for mark in Vec::from_iter(streams.map(|(&handle, stream)| stream.end(handle))) {
            self.run_to(mark);
        }
        self.sticky_error(context)
    }

    pub fn wait_for(&mut self, mark: Mark) -> Result {
        let context = self.streams.get(&mark.stream).map(|stream| stream.context);
        self.run_to(mark);
        context.map_or(Ok(()), |context| self.sticky_error(context))
    }

    fn run_to(&mut self, mark: Mark) {
        let mut goals = vec![mark];
        while let Some(&goal) = goals.last() {
            let Some(stream) = self.streams.get(&goal.stream).filter(|stream| stream.finished < goal.items) else {
                goals.pop();
                continue;
            };
            if let Some(&Work::Wait(needed)) = stream.queue.front()
                && self.streams.get(&needed.stream).is_some_and(|other| other.finished < needed.items)
            {
                goals.push(needed);
            } else {
                self.run_next(goal.stream);
            }
        }
    }

    fn run_next(&mut self, handle: Handle) {
        let touches_memory = !matches!(self.streams[&handle].queue.front(), Some(Work::Free(_) | Work::Wait(_)));
        let overtaking = if touches_memory { self.frees_that_may_overtake(handle) } else { Vec::new() };
        let hidden = self.heap.hide(&overtaking);
        let stream = self.streams.get_mut(&handle).expect("the stream has work");
        stream.finished += 1;
        let (context, work) = (stream.context, stream.queue.pop_front().expect("the stream has work"));
        stream.queued_frees -= usize::from(matches!(work, Work::Free(_)));
        if stream.is_destroyed && stream.queue.is_empty() {
            self.streams.remove(&handle);
        }
        let has_failed = self.contexts[&context].fault.is_some();
        if (!has_failed || matches!(work, Work::Free(_)))
            && let Err(mut error) = self.perform(work)
            && let Some(context) = self.contexts.get_mut(&context)
        {
            // The range was valid when the work was queued, so it has been freed since.
            if error.status == Status::INVALID_VALUE {
                error = Status::ILLEGAL_ADDRESS.because(format!("a queued copy or memset: {}", error.message));
            }
            context.fault = Some(error);
        }
        self.heap.restore(hidden);
    }

    fn perform(&mut self, work: Work) -> Result {
        match work {
            Work::Launch(launch) => launch.run(&mut self.heap)?,
            Work::Upload { target, bytes } => {
                let (buffer, range) = self.heap.span(target, bytes.len)?;
                buffer.upload(range, &bytes);
            }
            Work::Copy { target, source, len } if self.heap.near(source).is_ok_and(|source| source.is_on_host()) => {
                let bytes = Sparse::new(self.read(source, len)?);
                self.perform(Work::Upload { target, bytes })?;
            }
            Work::Copy { target, source, len } => {
                if self.heap.near(target).is_ok_and(|allocation| allocation.is_on_host()) {
                    self.read(source, len)?;
                }
                let (buffer, range) = self.heap.span(source, len)?;
                let (bytes, flags) = (buffer.bytes(range.clone()).to_vec(), buffer.flags(range).map(<[u8]>::to_vec));
                self.write(target, &bytes, flags.as_deref())?;
            }
            Work::Fill { target, len, pattern } => {
                let (buffer, range) = self.heap.span(target, len)?;
                buffer.fill(range, &pattern);
            }
            Work::Free(address) => self.heap.free(address),
            Work::Wait(_) => {}
        }
        Ok(())
    }

    pub fn write(&mut self, target: u64, bytes: &[u8], flags: Option<&[u8]>) -> Result {
        let (buffer, range) = self.heap.span(target, bytes.len())?;
        buffer.overwrite(range, flags).copy_from_slice(bytes);
        Ok(())
    }

    /// Bytes that are bound for the host, which must all have been written.
    pub fn read(&mut self, source: u64, len: usize) -> Result<&[u8]> {
        let (buffer, range) = self.heap.span(source, len)?;
        if let Some(flags) = buffer.flags(range.clone()) {
            let offset = flags.iter().take_while(|&&flag| flag != 0).count();
            ensure!(
                SETTINGS.allowed.uninitialised,
                LAUNCH_FAILED,
                "byte {offset} of the {len} copied to the host from {source:#x} is uninitialised"
            );
        }
        Ok(buffer.bytes(range))
    }
}
