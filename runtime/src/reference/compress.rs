//! Compression, with values compared as numbers.

use super::Plain;
use super::top_k::compare;
use super::values::Values;
use crate::backend::host::Outcome;
use crate::backend::host::frame::pointers;
use crate::ground::bytes::read_bits;

impl Plain<'_> {
    pub(super) fn compress(&mut self, finds_runs: bool, padding: usize) -> Outcome {
        let (work, job) = (self.0.work, self.0.work.job());
        let (one, outputs, capacity) = (Values::new(work, 1)?, pointers(job.outputs), job.along.k);
        let (value, arrays) = (one.at(0), outputs.len() - 1);
        let (mut count, mut before) = (0, None);
        // SAFETY: each value is computed before it is read, and only the first `capacity` results are written.
        unsafe {
            for position in 0..job.count() {
                self.compute(position, &value)?;
                let is_kept = if finds_runs {
                    let scalar = job.fusion.type_of(job.fusion.outputs[0]).scalar().expect("only scalars have runs");
                    let bits = read_bits(value[0], scalar);
                    before.replace(bits).is_none_or(|before| compare(scalar, before, bits).is_ne())
                } else {
                    *value[arrays].cast::<bool>()
                };
                if is_kept && count < capacity {
                    one.copy(&one.output(count), &value[..arrays.min(value.len())]);
                }
                count += usize::from(is_kept);
                if finds_runs && count <= capacity {
                    let length = outputs[1].cast::<usize>().add(count - 1);
                    length.write(if is_kept { 1 } else { *length + 1 });
                }
            }
            for (output, bytes) in outputs.iter().zip(job.operands[padding..].iter().map(|operand| operand.bytes)) {
                (count..capacity)
                    .for_each(|place| output.add(place * bytes.len()).copy_from(bytes.as_ptr(), bytes.len()));
            }
            outputs[arrays].cast::<usize>().write(count);
        }
        Ok(())
    }
}
