//! What the language accepts, on whichever device `KERNELSMITH_DEVICE` names.

// Generated code must pass these, as a careful user's own code does.
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, missing_debug_implementations, clippy::pedantic)]
// These are about what the tests themselves write.
#![allow(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss, clippy::float_cmp)]
#![allow(clippy::cast_possible_wrap, clippy::cast_lossless, clippy::redundant_closure_for_method_calls)]

/// Compares a kernel of one parameter with its own function, and gives the number of faults.
macro_rules! agree {
    ($kernel:ident, $inputs:expr) => {
        kernelsmith_language::agree(&Vec::from_iter($inputs), $kernel, |inputs| $kernel::on(inputs))
    };
}

mod accuracy;
mod arrays;
mod borrows;
mod closures;
mod control;
mod empty;
mod enums;
mod first_try;
mod growth;
mod inline;
pub mod items;
mod iterators;
mod math;
mod methods;
mod names;
mod namesakes;
mod options;
mod pitfalls;
mod values;
