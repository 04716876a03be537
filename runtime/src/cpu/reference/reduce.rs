//! The documented tree of a reduction. Its faults rank lowest level first.

use kernelsmith_codegen::geometry::Sequences;

use super::Plain;
use super::values::Values;
use crate::cpu::Outcome;
use crate::fault::{Report, combining_key};

const TILE: usize = Sequences::TILE;

impl Plain<'_> {
    pub(super) fn reduce(&mut self) -> Outcome {
        self.find_fault_in_input()?;
        let (work, sequences) = (self.0.work, self.0.work.job.sequences());
        let (tile, results) = (Values::new(work, sequences.length.min(TILE))?, Values::new(work, sequences.tiles())?);
        let mut lowest: Option<Report> = None;
        for output in 0..sequences.count() {
            let mut faults = Vec::new();
            for (number, start) in (0..sequences.length).step_by(TILE).enumerate() {
                let length = (sequences.length - start).min(TILE);
                for index in 0..length {
                    self.compute(sequences.start(output) + (start + index) * sequences.inner, &tile.at(index))?;
                }
                faults.extend(fold_by_halves(&tile, length, output * sequences.length + start).err());
                tile.copy(&results.at(number), &tile.at(0));
            }
            if faults.is_empty() {
                faults.extend(combine_in_pairs(&results, sequences.tiles(), output * sequences.length).err());
            }
            lowest = faults.into_iter().chain(lowest).min_by_key(|report| report.key);
            results.copy(&results.output(output), &results.at(0));
        }
        lowest.map_or(Ok(()), |report| Err(report.into()))
    }
}

fn take_in(values: &Values, left: usize, right: usize, key: u64) -> Result<(), Report> {
    let into = values.at(left);
    values.combine(&into, &into, &values.at(right), key)
}

fn fold_by_halves(values: &Values, length: usize, rank: usize) -> Result<(), Report> {
    for level in 1..=TILE.ilog2() {
        let half = TILE >> level;
        for left in 0..half.min(length.saturating_sub(half)) {
            take_in(values, left, left + half, combining_key(level, rank + left))?;
        }
    }
    Ok(())
}

fn combine_in_pairs(values: &Values, count: usize, rank: usize) -> Result<(), Report> {
    for level in 0..count.next_power_of_two().ilog2() {
        for left in (0..count - (1 << level)).step_by(2 << level) {
            take_in(values, left, left + (1 << level), combining_key(TILE.ilog2() + 1 + level, rank + left * TILE))?;
        }
    }
    Ok(())
}
