//! Scatters and binning. Each of the three schedules gives the result of taking the updates in order, unless the user
//! allows any order.
//!
//! None of them writes after a fault in what it depends on. The updates' rows may then be out of range, and the
//! target must be left as it was.

mod atomic;
mod bins;
mod overwrite;
mod sorted;

pub use atomic::Atomic;
pub use overwrite::Overwriting;
pub use sorted::Sorted;

use super::glue::result_type;
use super::params::Params;
use super::streams::Streams;
use super::{Choice, Limits};
use crate::cuda::Module;
use crate::fusion::{Fusion, Job, Pattern};

const LIBRARY: &str =
    concat!(include_str!("../warp.cuh"), "\n", include_str!("../spread.cuh"), "\n", include_str!("scatter.cuh"));

fn is_binning(fusion: &Fusion) -> bool {
    matches!(fusion.pattern, Pattern::Binning { .. })
}

/// The number of the input that holds the stored values for an output. Input 0 holds their rows.
fn values_input(output: usize) -> usize {
    output + 1
}

/// An expression for the stored value of `update` at `column`.
fn stored_value(fusion: &Fusion, module: &mut Module) -> String {
    let cell = |input: usize| {
        format!("p.in{input}.data[isize(update) * p.in{input}.stride[0] + isize(column) * p.in{input}.stride[1]]")
    };
    module.assemble(&result_type(fusion), &mut (0..).map(values_input).map(cell))
}

/// An expression for the target's value at `place`.
fn target_value(fusion: &Fusion, module: &mut Module) -> String {
    module.assemble(&result_type(fusion), &mut (0..).map(|output| format!("p.out{output}[place]")))
}

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (updates, longest_row) = if is_binning(job.fusion) {
        (job.count(), result_type(job.fusion).size())
    } else {
        let tables = job.updates().values.iter().zip(&job.fusion.inputs[values_input(0)..]);
        (
            job.updates().rows.shape[0],
            tables.map(|(table, input)| table.shape[1] * input.element().size()).fold(1, usize::max),
        )
    };
    params.wide |= longest_row.saturating_mul(job.target_rows.max(updates)) >= 1 << 30;
    if job.fusion.pattern.combiner().is_none() {
        return overwrite::choose(job, limits, params);
    }
    atomic::choose(job, limits, streams, params).unwrap_or_else(|| sorted::choose(job, updates, limits, params))
}

/// The bytes of the `Index` type in generated code.
fn index_bytes(params: &Params) -> usize {
    if params.wide { 8 } else { 4 }
}
