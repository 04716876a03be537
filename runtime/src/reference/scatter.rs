//! A scatter as the plain loop that defines it.

use kernelsmith_codegen::encoding::Key;
use kernelsmith_codegen::geometry::offset;

use super::Plain;
use super::values::Values;
use crate::backend::Work;
use crate::backend::host::frame::Pointers;
use crate::backend::host::{Outcome, scatter_rows};

impl Plain<'_> {
    pub fn binning(&mut self) -> Outcome {
        self.find_fault_in_input()?;
        let (job, values) = (self.0.work.job(), Values::new(self.0.work, 1)?);
        let update = values.at(0);
        let (value, row) = update.split_at(job.outputs.len());
        for position in 0..job.count() {
            let key = Key::Combining { level: 1, rank: position }.encode();
            // SAFETY: the list has room for one update, and its row was checked against the target.
            unsafe {
                self.compute(position, &update)?;
                let row = row[0].cast::<usize>().read();
                if row != job.target_rows {
                    values.combine(&values.output(row), &values.output(row), value, key)?;
                }
            }
        }
        Ok(())
    }
}

pub fn run(work: Work) -> Outcome {
    let (job, tables, sizes) = (work.job(), work.job().updates().values, work.output_sizes());
    let value = |component: usize, update: usize, column: usize| {
        let skipped = offset(&[update, column], tables[component].strides) * sizes[component] as isize;
        (tables[component].address as *mut u8).wrapping_offset(skipped)
    };
    let values = Values::new(work, 0)?;
    for (update, row) in scatter_rows(work).iter().enumerate().filter(|(_, row)| **row != job.target_rows) {
        if job.fusion.pattern.combiner().is_some() {
            let length = tables[0].shape[1];
            for column in 0..length {
                let target = values.output(row * length + column);
                let new: Pointers = (0..tables.len()).map(|component| value(component, update, column)).collect();
                // SAFETY: the row was checked against the target.
                unsafe { values.combine(&target, &target, &new, (update * length + column) as u64)? };
            }
            continue;
        }
        for (component, (table, size)) in tables.iter().zip(&sizes).enumerate() {
            for column in 0..table.shape[1] {
                let target = (job.outputs[component] as *mut u8).wrapping_add((row * table.shape[1] + column) * size);
                // SAFETY: the row was checked against the target.
                unsafe { target.copy_from_nonoverlapping(value(component, update, column), *size) };
            }
        }
    }
    Ok(())
}
