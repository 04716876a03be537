//! A sort by the standard library's stable one, with keys compared as numbers.

use super::Plain;
use super::top_k::compare;
use super::values::Values;
use crate::backend::host::Outcome;
use crate::ground::bytes::read_bits;

impl Plain<'_> {
    pub(super) fn sort(&mut self) -> Outcome {
        self.find_fault_in_input()?;
        let (work, sequences) = (self.0.work, self.0.work.job().sequences());
        let ((key, scalar), values) = (work.job().fusion.ranked_output(), Values::new(work, sequences.length)?);
        for sequence in 0..sequences.count() {
            let position = |element: usize| sequences.start(sequence) + element * sequences.inner;
            let mut entries = Vec::new();
            for element in 0..sequences.length {
                let strands = values.at(element);
                // SAFETY: the strands have room for one value, which is computed before it is read.
                entries.push(unsafe {
                    self.compute(position(element), &strands)?;
                    (read_bits(strands[key], scalar), element)
                });
            }
            entries.sort_by(|(a, _), (b, _)| compare(scalar, *a, *b));
            for (place, (_, element)) in entries.into_iter().enumerate() {
                // SAFETY: every element was computed, and each output has room for the whole domain.
                unsafe { values.copy(&values.output(position(place)), &values.at(element)) };
            }
        }
        Ok(())
    }
}
