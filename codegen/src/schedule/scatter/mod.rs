//! Scatters. Each of the three schedules gives the result of taking the updates in order.
//!
//! None runs after a fault in what it depends on: the rows may then be out of range, and the target must be spared.

mod atomic;
mod overwrite;
mod sorted;

use super::params::Params;
use super::{Choice, Limits, Parts, Variant};
use crate::Kernel;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};

pub fn entries(kernel: Option<&Kernel>) -> &'static [&'static str] {
    match kernel.map(atomic::Operator::of) {
        None => &["clear_kernel", "claim_kernel", "copy_kernel"],
        Some(Some(_)) => &["atomic_kernel"],
        Some(None) => &["count_kernel", "sort_kernel", "fold_kernel"],
    }
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let tables = job.updates().values.iter().zip(&job.fusion.inputs[1..]);
    let longest_row = tables.map(|(table, input)| table.shape[1] * input.element().size()).fold(1, usize::max);
    params.wide |= longest_row.saturating_mul(job.target_rows.max(job.updates().rows.shape[0])) >= 1 << 30;
    match job.fusion.pattern.combiner().map(atomic::Operator::of) {
        None => overwrite::choose(job, limits, params),
        Some(Some(_)) => atomic::choose(job, limits, params),
        Some(None) => sorted::choose(job, limits, params),
    }
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    match fusion.pattern.combiner().map(atomic::Operator::of) {
        None => overwrite::parts(fusion, variant, module),
        Some(Some(operator)) => atomic::parts(operator),
        Some(None) => sorted::parts(fusion, module),
    }
}
