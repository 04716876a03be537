//! The documented tree of a reduction. Of several faults, the one at the lowest level of the tree is reported.

use kernelsmith_codegen::encoding::{Key, Report};
use kernelsmith_codegen::geometry::Sequences;

use super::Plain;
use super::values::Values;
use crate::backend::host::Outcome;

const TILE: usize = Sequences::TILE;

impl Plain<'_> {
    pub(super) fn reduce(&mut self) -> Outcome {
        self.find_fault_in_input()?;
        let (work, sequences) = (self.0.work, self.0.work.job().sequences());
        let (tile, results) = (Values::new(work, sequences.length.min(TILE))?, Values::new(work, sequences.tiles())?);
        let mut lowest: Option<Report> = None;
        for output in 0..sequences.count() {
            let mut faults = Vec::new();
            for (number, start) in (0..sequences.length).step_by(TILE).enumerate() {
                let length = (sequences.length - start).min(TILE);
                // SAFETY: one list has room for a tile, and the other for each tile's result.
                unsafe {
                    for index in 0..length {
                        self.compute(sequences.start(output) + (start + index) * sequences.inner, &tile.at(index))?;
                    }
                    faults.extend(fold_by_halves(&tile, length, output * sequences.length + start).err());
                    tile.copy(&results.at(number), &tile.at(0));
                }
            }
            if faults.is_empty() {
                // SAFETY: every tile has stored its result.
                faults
                    .extend(unsafe { combine_in_pairs(&results, sequences.tiles(), output * sequences.length) }.err());
            }
            lowest = faults.into_iter().chain(lowest).min_by_key(|report| report.key);
            // SAFETY: the job has an output for each sequence.
            unsafe { results.copy(&results.output(output), &results.at(0)) };
        }
        lowest.map_or(Ok(()), |report| Err(report.into()))
    }
}

/// # Safety
/// The list holds values at both places.
unsafe fn take_in(values: &Values, left: usize, right: usize, key: Key) -> Result<(), Report> {
    let into = values.at(left);
    // SAFETY: the caller's promise.
    unsafe { values.combine(&into, &into, &values.at(right), key.encode()) }
}

/// # Safety
/// The list holds `length` values.
unsafe fn fold_by_halves(values: &Values, length: usize, rank: usize) -> Result<(), Report> {
    for level in 1..=TILE.ilog2() {
        let half = TILE >> level;
        for left in 0..half.min(length.saturating_sub(half)) {
            // SAFETY: both are among the first `length`.
            unsafe { take_in(values, left, left + half, Key::Combining { level, rank: rank + left })? };
        }
    }
    Ok(())
}

/// # Safety
/// The list holds `count` values.
unsafe fn combine_in_pairs(values: &Values, count: usize, rank: usize) -> Result<(), Report> {
    for level in 0..count.next_power_of_two().ilog2() {
        for left in (0..count - (1 << level)).step_by(2 << level) {
            let key = Key::Combining { level: TILE.ilog2() + 1 + level, rank: rank + left * TILE };
            // SAFETY: both are among the first `count`.
            unsafe { take_in(values, left, left + (1 << level), key)? };
        }
    }
    Ok(())
}
