//! The documented order of a scan, from left to right.

use super::Plain;
use super::values::Values;
use crate::cpu::Outcome;
use crate::cpu::frame::Pointers;
use crate::fault::{Report, scanning_key};

/// The level of the operation that joins a run to all that comes before it.
const JOINING: u32 = 63;

impl Plain<'_> {
    pub(super) fn scan(&mut self, exclusive: bool) -> Outcome {
        self.find_fault_in_input()?;
        let runs = Values::new(self.0.work, 64)?;
        let sequences = 0..self.0.work.job.sequences().count();
        let faults = sequences.filter_map(|sequence| self.scan_one(sequence, exclusive, &runs).err());
        faults.min_by_key(|report| report.key).map_or(Ok(()), |report| Err(report.into()))
    }

    /// `runs` holds the total of the latest run of each power of two.
    fn scan_one(&mut self, sequence: usize, exclusive: bool, runs: &Values) -> Result<(), Report> {
        let (job, sequences) = (self.0.work.job, self.0.work.job.sequences());
        let position = |index: usize| sequences.start(sequence) + index * sequences.inner;
        let result_for = |count: usize| position(count - usize::from(!exclusive));
        if exclusive {
            let identity = &job.operands[job.operands.len() - job.outputs.len()..];
            let identity: Pointers = identity.iter().map(|lane| lane.bytes.as_ptr().cast_mut()).collect();
            runs.copy(&runs.output(position(0)), &identity);
        }
        for count in 1..=sequences.length - usize::from(exclusive) {
            let (levels, at) = (count.trailing_zeros(), result_for(count));
            let (run, result) = (runs.at(levels as usize), runs.output(at));
            self.compute(position(count - 1), &run)?;
            for level in 0..levels {
                runs.combine(&run, &runs.at(level as usize), &run, scanning_key(at, level))?;
            }
            match count - (1 << levels) {
                0 => runs.copy(&result, &run),
                before => runs.combine(&result, &runs.output(result_for(before)), &run, scanning_key(at, JOINING))?,
            }
        }
        Ok(())
    }
}
