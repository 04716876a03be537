//! Runs a pass whose views are of arrays that other ranks hold.

use std::cell::Cell;
use std::rc::Rc;

use kernelsmith_codegen::encoding::{AxisCode, Report};
use kernelsmith_codegen::fusion::Source;
use kernelsmith_codegen::geometry::{is_dense, offset, unravel};
use kernelsmith_codegen::site::Failure;
use kernelsmith_codegen::types::{Constant, Type};

use super::Plain;
use crate::Result;
use crate::backend::Work;
use crate::backend::host::Outcome;
use crate::backend::host::frame::{Frame, Numbering, advanced, pointers};
use crate::ground::bytes::write_element;
use crate::ground::host_memory::HostMemory;
use crate::kernel::strands::Row;
use crate::kernel::tap::{Lookup, Tap, with_taps};
use crate::kernel::unwind::raise;

/// Copies of an element and of some that follow it.
pub struct Run {
    /// It is `None` if they are missing.
    pub first: Option<*const u8>,
    /// At least 1.
    pub length: usize,
}

/// Takes the address of an element. If there is no copy of it yet, it notes that one is wanted.
pub type Find = Rc<dyn Fn(usize) -> Run>;

/// `finds` has an entry for each input that has no memory behind it. `fetch` brings all that has been noted.
///
/// A position that meets a missing element is taken again after the next fetch. It goes on with a stand-in, so that one
/// fetch can serve all its reads, unless a wrong value could keep it in a loop for ever.
///
/// # Safety
/// Each `find` gives elements of its input's type, which stay where they are until `fetch` is called.
pub unsafe fn run(work: Work, finds: &[(usize, Find)], fetch: &dyn Fn() -> Result<()>) -> Outcome {
    let (job, numbering, has_missed) = (work.job(), Numbering::new(work), Rc::new(Cell::new(false)));
    let may_guess = !job.fusion.kernels().any(|kernel| kernel.has_open_loop());
    let mut lookups = Vec::<(usize, Lookup)>::new();
    for (input, find) in finds.iter().cloned() {
        let (stand_in, has_missed) = (zero(job.fusion.inputs[input].element())?, has_missed.clone());
        let lookup = move |address| {
            find(address).first.unwrap_or_else(|| {
                has_missed.set(true);
                if may_guess { stand_in.pointer() } else { leave_kernel() }
            })
        };
        lookups.push((input, Rc::new(lookup)));
    }
    // SAFETY: the caller's promise, and a stand-in is a value that lives as long as its lookup.
    let taps: Vec<_> =
        lookups.iter().map(|(input, lookup)| unsafe { Tap::looking_up(*input, lookup.clone()) }).collect();

    let (mut plain, outputs, sizes) =
        (Plain(Frame::new(work, &numbering, 1)?), pointers(job.outputs), work.output_sizes());
    let (mut waiting, mut first_fault) = (Vec::from_iter(0..job.count()), None::<Report>);
    while !waiting.is_empty() {
        waiting.retain(|&position| {
            if first_fault.as_ref().is_some_and(|fault| fault.key < position as u64) {
                return false;
            }
            has_missed.set(false);
            match with_taps(&taps, || plain.evaluate(position)) {
                _ if has_missed.get() => return true,
                Err(report) => first_fault = Some(report),
                Ok(()) => {
                    let places = job.fusion.outputs.iter().zip(advanced(&outputs, &sizes, position));
                    // SAFETY: they were just computed, and each output has room for every position of the domain.
                    return places.fold(
                        false,
                        |is_waiting, (output, to)| unsafe { !deliver(&plain, *output, to, finds) } | is_waiting,
                    );
                }
            }
            false
        });
        if !waiting.is_empty() {
            fetch()?;
        }
    }
    first_fault.map_or(Ok(()), |report| Err(report.into()))
}

fn zero(ty: &Type) -> Result<HostMemory> {
    let (memory, bits) = (HostMemory::new(ty.size())?, Constant::zero(ty.clone()).bits);
    // SAFETY: it has room for one value.
    unsafe { write_element(ty, memory.pointer(), &mut bits.iter()) };
    Ok(memory)
}

/// The fault that this makes is never reported, because the position has missed an element.
fn leave_kernel() -> ! {
    raise(Failure::ViewIndex, AxisCode::NONE, 0)
}

/// Stores one output. It gives `false` if that is a view of elements that are still missing.
///
/// # Safety
/// The output has been computed, and `to` has room for it.
unsafe fn deliver(Plain(frame): &Plain, output: Source, to: *mut u8, finds: &[(usize, Find)]) -> bool {
    let job = frame.work.job();
    // SAFETY: the strand of a view holds a row.
    let row = matches!(job.fusion.type_of(output), Type::View(..))
        .then(|| unsafe { frame.pointers[frame.numbering.value(output)].cast::<Row>().read() });
    let Some((row, (input, find))) =
        row.and_then(|row| finds.iter().find(|(input, _)| *input == row.input).map(|found| (row, found)))
    else {
        // SAFETY: the caller's promise.
        unsafe { frame.deliver(output, to, 1) };
        return true;
    };
    let (shape, size) = (job.row_shape(output), job.fusion.inputs[*input].element().size());
    let strides = &job.operands[*input].strides[job.operands[*input].strides.len() - shape.len()..];
    let (count, is_dense, mut at, mut is_whole) = (shape.iter().product(), is_dense(shape, strides), 0, true);
    while at < count {
        let Run { first, length } =
            find(row.data.wrapping_offset(offset(&unravel(at, shape), strides) * size as isize).addr());
        let length = if is_dense { length.min(count - at) } else { 1 };
        // SAFETY: `run` was promised such elements, and the caller promised the room.
        is_whole &=
            first.map(|from| unsafe { to.add(at * size).copy_from_nonoverlapping(from, length * size) }).is_some();
        at += length;
    }
    is_whole
}
