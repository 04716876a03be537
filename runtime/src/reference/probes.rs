//! Finds the cells that an observer will read, before the field has any values.

use super::Plain;
use crate::Result;
use crate::backend::Work;
use crate::backend::host::frame::{Frame, Numbering};
use crate::ground::host_memory::HostMemory;
use crate::kernel::tap::{Tap, with_taps};

/// For each of these inputs, which are views of dense arrays, the row-major position of every element that the pass
/// reads. The arrays are not touched, since each read is given zero. Nothing is stored.
///
/// A position that fails reads no further. It will fail at the same point or later when the pass is really run.
pub fn cells_read(work: Work, inputs: &[usize]) -> Result<Vec<Vec<usize>>> {
    let job = work.job();
    let size = |input: usize| job.fusion.inputs[input].element().size().max(1);
    let zero = HostMemory::zeroed(inputs.iter().map(|input| size(*input)).max().unwrap_or(1))?;
    // SAFETY: zero is a value of every element type, and the memory outlives the taps.
    let taps: Vec<_> = inputs.iter().map(|input| unsafe { Tap::new(*input, zero.pointer(), 0) }).collect();
    let numbering = Numbering::new(work);
    let mut plain = Plain(Frame::new(work, &numbering, 1)?);
    with_taps(&taps, || (0..job.count()).for_each(|position| _ = plain.evaluate(position)));
    let cells = |(tap, input): (Tap, &usize)| {
        let start = job.operands[*input].address as usize;
        tap.into_addresses().into_iter().map(|address| (address - start) / size(*input)).collect()
    };
    Ok(taps.into_iter().zip(inputs).map(cells).collect())
}
