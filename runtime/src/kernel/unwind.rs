//! Catches a panic inside a kernel, and works out which of the kernel's checks failed.

use std::panic::{self, AssertUnwindSafe, Location};

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::encoding::{AxisCode, Report};
use kernelsmith_codegen::site::Failure;

use super::hook::{self, IN_KERNEL, LAST_PLACE, Place};

pub(crate) type Caught<T = ()> = Result<T, Box<Panic>>;

pub(crate) struct Panic {
    cause: Cause,
    /// `None` if the program's own hook kept ours from seeing the panic.
    place: Option<Place>,
}

enum Cause {
    /// Our own code raised it, and so knows what failed.
    Known { failure: Failure, axis: AxisCode, index: u64 },
    /// rustc's checks, std and plain assertions only leave a message.
    Message(String),
}

/// Leaves a kernel because of a bad index or offset.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn raise(failure: Failure, axis: AxisCode, index: u64) -> ! {
    if cfg!(panic = "abort") {
        panic!("index {} is out of range along axis {}", index as i64, axis.axis());
    }
    let place = Some(hook::place(Location::caller()));
    panic::resume_unwind(Box::new(Panic { cause: Cause::Known { failure, axis, index }, place }))
}

/// The attributes put this call first among the arguments of an assertion's message.
///
/// A GPU never evaluates those arguments, and they could fail in another way or have effects. So
/// under the runtime the assertion fails here. In a plain call, the message is formatted as usual.
#[cold]
#[inline(never)]
pub fn before_message(file: &'static str, line: u32, column: u32) -> &'static str {
    if cfg!(panic = "unwind") && IN_KERNEL.get() {
        let cause = Cause::Known { failure: Failure::Assertion(""), axis: AxisCode::NONE, index: 0 };
        panic::resume_unwind(Box::new(Panic { cause, place: Some((file.into(), line, column)) }));
    }
    ""
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Caught<T> {
    hook::install();
    let outer = IN_KERNEL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IN_KERNEL.set(outer);
    outcome.map_err(|payload| {
        payload.downcast().unwrap_or_else(|payload| {
            let literal = payload.downcast_ref::<&str>().map(ToString::to_string);
            let message = literal.or_else(|| payload.downcast_ref::<String>().cloned()).unwrap_or_default();
            Box::new(Panic { cause: Cause::Message(message), place: LAST_PLACE.take() })
        })
    })
}

/// As [`catch`], for work that can be repeated. A panic whose place was missed is raised again.
pub(crate) fn catch_with_place<T>(mut work: impl FnMut() -> T) -> Caught<T> {
    match catch(&mut work) {
        Err(panic) if panic.place.is_none() => {
            let _in_front = hook::put_in_front();
            catch(work)
        }
        outcome => outcome,
    }
}

/// Whether a function that overflows panics, which shows the `overflow-checks` of its crate.
///
/// Stable Rust has no `cfg` for that setting. No hook of the program's sees the panic. Where a panic
/// cannot be caught, the profile's default stands in.
pub fn panics(overflow: fn() -> u8, debug_assertions: bool) -> bool {
    if cfg!(panic = "abort") {
        return debug_assertions;
    }
    let _in_front = hook::put_in_front();
    catch(overflow).is_err()
}

/// The failure that one of rustc's own messages stands for, with the index if it names one.
fn built_in_check(message: &str) -> Option<(Failure, u64)> {
    if let Some(bounds) = message.strip_prefix("index out of bounds: the len is ") {
        let (length, index) = bounds.split_once(" but the index is ")?;
        return Some((Failure::ArrayIndex(length.parse().ok()?), index.parse().ok()?));
    }
    match message.strip_prefix("attempt to ")? {
        "divide by zero" | "calculate the remainder with a divisor of zero" => Some((Failure::DivisionByZero, 0)),
        attempt => attempt.ends_with("with overflow").then_some((Failure::Overflow, 0)),
    }
}

impl Panic {
    /// `number` is the kernel's place among those of its fusion.
    pub fn report(&self, key: u64, number: usize, kernel: &Kernel) -> Report {
        let place = self.place.as_ref().map(|(file, line, column)| (file.as_str(), *line, *column));
        let (site, axis, index) = match &self.cause {
            Cause::Known { failure, axis, index } => (kernel.locate(*failure, place), *axis, *index),
            Cause::Message(message) => {
                // An assertion's own words may be the same as rustc's. Its place alone is no proof
                // either, because all that one call of a macro expands to has the same place.
                let assertion = kernel.locate(Failure::Assertion(""), place);
                let is_assertion = matches!(assertion.failure, Failure::Assertion(source) if !source.is_empty());
                let is_quoted = matches!(assertion.failure, Failure::Assertion(source) if source.contains(message));
                match built_in_check(message) {
                    Some((failure, index)) if !is_quoted => (kernel.locate(failure, place), AxisCode::NONE, index),
                    _ if is_assertion => (assertion, AxisCode::NONE, 0),
                    // Any other panic is from inside a method of std.
                    _ => (kernel.locate(Failure::Argument, place), AxisCode::NONE, 0),
                }
            }
        };
        Report { key, kernel: number, site, axis, index }
    }
}
