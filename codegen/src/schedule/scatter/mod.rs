//! Scatters. Each of the three schedules gives the result of taking the updates in order.
//!
//! None of them runs after a fault in what it depends on. The updates' rows may then be out of range, and the
//! target must be left as it was.

mod atomic;
mod overwrite;
mod sorted;

pub use atomic::Atomic;
pub use overwrite::Overwriting;
pub use sorted::Sorted;

use super::params::Params;
use super::{Choice, Limits};
use crate::Kernel;
use crate::fusion::Job;

/// Which schedule a scatter takes. That depends only on its function.
enum Method {
    Overwriting,
    Atomic(atomic::Instruction),
    Sorted,
}

impl Method {
    fn of(function: Option<&Kernel>) -> Self {
        function
            .map_or(Self::Overwriting, |function| atomic::Instruction::of(function).map_or(Self::Sorted, Self::Atomic))
    }
}

pub fn entry_suffixes(function: Option<&Kernel>) -> &'static [&'static str] {
    match Method::of(function) {
        Method::Overwriting => &["clear_kernel", "claim_kernel", "copy_kernel"],
        Method::Atomic(_) => &["atomic_kernel"],
        Method::Sorted => &["count_kernel", "sort_kernel", "fold_kernel"],
    }
}

/// The number of the input that holds the updates' values for an output. Input 0 holds their rows.
fn values_input(output: usize) -> usize {
    output + 1
}

pub fn choose(job: &Job, function: Option<&Kernel>, limits: &Limits, params: &mut Params) -> Choice {
    let tables = job.updates().values.iter().zip(&job.fusion.inputs[values_input(0)..]);
    let longest_row = tables.map(|(table, input)| table.shape[1] * input.element().size()).fold(1, usize::max);
    params.wide |= longest_row.saturating_mul(job.target_rows.max(job.updates().rows.shape[0])) >= 1 << 30;
    match Method::of(function) {
        Method::Overwriting => overwrite::choose(job, limits, params),
        Method::Atomic(instruction) => atomic::choose(job, instruction, limits, params),
        Method::Sorted => sorted::choose(job, limits, params),
    }
}

/// The bytes of the `Index` type in generated code.
fn index_bytes(params: &Params) -> usize {
    if params.wide { 8 } else { 4 }
}
