//! A scatter as the plain loop that defines it.

use kernelsmith_codegen::geometry::offset;

use super::values::Values;
use crate::cpu::frame::Pointers;
use crate::cpu::scatter::rows;
use crate::cpu::{Outcome, Work};

pub fn run(work: Work) -> Outcome {
    let (job, tables, sizes) = (work.job, &work.job.operands[1..], work.output_sizes());
    let value = |lane: usize, update: usize, column: usize| {
        let skipped = offset(&[update, column], tables[lane].strides) * sizes[lane] as isize;
        (tables[lane].address as *mut u8).wrapping_offset(skipped)
    };
    let values = Values::new(work, 0)?;
    for (update, row) in rows(work).iter().enumerate() {
        if job.fusion.pattern.combiner().is_some() {
            let length = tables[0].shape[1];
            for column in 0..length {
                let target = values.output(row * length + column);
                let new: Pointers = (0..tables.len()).map(|lane| value(lane, update, column)).collect();
                values.combine(&target, &target, &new, (update * length + column) as u64)?;
            }
            continue;
        }
        for (lane, (table, size)) in tables.iter().zip(&sizes).enumerate() {
            for column in 0..table.shape[1] {
                let target = (job.outputs[lane] as *mut u8).wrapping_add((row * table.shape[1] + column) * size);
                // SAFETY: the row was checked against the target.
                unsafe { target.copy_from_nonoverlapping(value(lane, update, column), *size) };
            }
        }
    }
    Ok(())
}
