//! Top-k by sorting, with values compared as numbers.

use std::cmp::Ordering;

use kernelsmith_codegen::types::Scalar;

use super::Plain;
use super::values::Values;
use crate::backend::host::{Outcome, store_best};
use crate::ground::bytes::{float, read_bits};

pub(super) fn compare(scalar: Scalar, a: u64, b: u64) -> Ordering {
    match float(scalar, a).zip(float(scalar, b)) {
        Some((a, b)) => a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        None => scalar.integer(a).cmp(&scalar.integer(b)),
    }
}

impl Plain<'_> {
    pub(super) fn top_k(&mut self, largest: bool) -> Outcome {
        self.find_fault_in_input()?;
        let (work, job, sequences) = (self.0.work, self.0.work.job(), self.0.work.job().sequences());
        let scalar = job.fusion.ranked_output().1;
        let one = Values::new(work, 1)?;
        let strands = one.at(0);
        for sequence in 0..sequences.count() {
            let mut entries = Vec::new();
            for element in 0..sequences.length {
                // SAFETY: the strands have room for one value, which is computed before it is read.
                entries.push(unsafe {
                    self.compute(sequences.start(sequence) + element * sequences.inner, &strands)?;
                    let index = strands.get(1).map_or(job.first_index() + element, |strand| *strand.cast());
                    (read_bits(strands[0], scalar), index)
                });
            }
            entries.sort_unstable_by(|(a, first), (b, second)| {
                if largest { compare(scalar, *b, *a) } else { compare(scalar, *a, *b) }.then(first.cmp(second))
            });
            // SAFETY: there is no other thread.
            unsafe { store_best(work, sequence, entries.into_iter()) };
        }
        Ok(())
    }
}
