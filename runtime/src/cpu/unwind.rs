//! Turns a panic inside a kernel into a fault, in silence.

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::Once;

use kernelsmith_codegen::Kernel;
use kernelsmith_codegen::site::Failure;

use crate::fault::Report;

pub(crate) type Caught<T = ()> = Result<T, Box<Panic>>;

type Place = (String, u32, u32);

thread_local! {
    static IN_KERNEL: Cell<bool> = const { Cell::new(false) };
    static LAST_PLACE: Cell<Option<Place>> = const { Cell::new(None) };
}

pub(crate) struct Panic {
    failure: Failure,
    place: Option<Place>,
    origin: usize,
    index: u64,
}

fn place(location: &Location) -> Place {
    (location.file().into(), location.line(), location.column())
}

/// Leaves a kernel because of a bad index or offset.
#[cold]
#[inline(never)]
#[track_caller]
pub(crate) fn raise(failure: Failure, origin: usize, index: u64) -> ! {
    if cfg!(panic = "abort") {
        panic!("index {} is out of range along axis {}", index as i64, origin % 8);
    }
    panic::resume_unwind(Box::new(Panic { failure, place: Some(place(Location::caller())), origin, index }))
}

pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Caught<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let earlier = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if cfg!(panic = "unwind") && IN_KERNEL.get() {
                LAST_PLACE.set(info.location().map(place))
            } else {
                earlier(info)
            }
        }));
    });
    let outer = IN_KERNEL.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IN_KERNEL.set(outer);
    outcome.map_err(|payload| payload.downcast().unwrap_or_else(|payload| Box::new(interpret(&*payload))))
}

/// Whether an overflowing sum panics in the caller's crate. Stable Rust has no `cfg` for that, so
/// where a panic cannot be caught, the profile's default stands in.
pub fn panics(overflow: fn() -> u8, debug_assertions: bool) -> bool {
    if cfg!(panic = "unwind") { catch(overflow).is_err() } else { debug_assertions }
}

fn interpret(payload: &(dyn Any + Send)) -> Panic {
    let message =
        payload.downcast_ref::<&str>().copied().or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    let message = message.unwrap_or_default();
    let bounds =
        message.strip_prefix("index out of bounds: the len is ").and_then(|rest| rest.split_once(" but the index is "));
    let bounds = bounds.and_then(|(length, index)| length.parse().ok().zip(index.parse().ok()));
    let failure = match (bounds, message.strip_prefix("attempt to ")) {
        (Some((length, _)), _) => Failure::ArrayIndex(length),
        (_, Some(attempt)) if attempt.ends_with("with overflow") => Failure::Overflow,
        (_, Some("divide by zero" | "calculate the remainder with a divisor of zero")) => Failure::DivisionByZero,
        _ => Failure::Assertion(""),
    };
    Panic { failure, place: LAST_PLACE.take(), origin: 0, index: bounds.map_or(0, |(_, index)| index) }
}

impl Panic {
    pub fn report(&self, key: u64, number: usize, kernel: &Kernel) -> Report {
        let place = self.place.as_ref().map(|(file, line, column)| (file.as_str(), *line, *column));
        let mut site = kernel.locate(self.failure, place);
        // An assertion that is not one of the kernel's own is inside a method of std.
        if site.failure == Failure::Assertion("") {
            site = kernel.locate(Failure::Argument, place);
        }
        Report { key, kernel: number, site, origin: self.origin, index: self.index }
    }
}
