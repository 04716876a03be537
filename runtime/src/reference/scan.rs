//! The documented order of a scan, from left to right.

use super::Plain;
use super::values::Values;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Pointers;
use kernelsmith_codegen::encoding::{Key, Report};

/// The level of the operation that joins a run to all that comes before it.
const JOINING: u32 = 63;

impl Plain<'_> {
    pub(super) fn scan(&mut self) -> Outcome {
        self.find_fault_in_input()?;
        let runs = Values::new(self.0.work, 64)?;
        let sequences = 0..self.0.work.job().sequences().count();
        // SAFETY: these are the job's sequences, and the list is long enough.
        let faults = sequences.filter_map(|sequence| unsafe { self.scan_one(sequence, &runs) }.err());
        faults.min_by_key(|report| report.key).map_or(Ok(()), |report| Err(report.into()))
    }

    /// `runs` holds the total of the latest run of each power of two.
    ///
    /// # Safety
    /// The sequence is one of the job's, and `runs` has room for 64 values.
    unsafe fn scan_one(&mut self, sequence: usize, runs: &Values) -> Result<(), Report> {
        let (job, sequences) = (self.0.work.job(), self.0.work.job().sequences());
        let exclusive = job.identity().is_some();
        let position = |index: usize| sequences.start(sequence) + index * sequences.inner;
        let result_for = |count: usize| position(count - usize::from(!exclusive));
        if let Some(identity) = job.identity() {
            let identity: Pointers = identity.iter().map(|component| component.bytes.as_ptr().cast_mut()).collect();
            // SAFETY: the identity is a value, and the position is in the domain.
            unsafe { runs.copy(&runs.output(position(0)), &identity) };
        }
        for count in 1..=sequences.length - usize::from(exclusive) {
            let (levels, at) = (count.trailing_zeros(), result_for(count));
            let (run, result) = (runs.at(levels as usize), runs.output(at));
            let key = |level| Key::Scanning { position: at, level }.encode();
            // SAFETY: the shorter runs and the earlier results have been computed, in the domain.
            unsafe {
                self.compute(position(count - 1), &run)?;
                for level in 0..levels {
                    runs.combine(&run, &runs.at(level as usize), &run, key(level))?;
                }
                match count - (1 << levels) {
                    0 => runs.copy(&result, &run),
                    before => runs.combine(&result, &runs.output(result_for(before)), &run, key(JOINING))?,
                }
            }
        }
        Ok(())
    }
}
