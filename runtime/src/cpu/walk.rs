//! How the inputs that have a value at each position are walked.

use kernelsmith_codegen::fusion::Input;
use kernelsmith_codegen::geometry::{Shape, Strides, collapse, is_dense, offset, unravel};
use smallvec::SmallVec;

use super::{Work, strided};

/// Rows at least this long are taken one at a time, so that those with unit stride need no copy.
const LONG_ROW: usize = 256;

pub struct Walk {
    shape: Shape,
    pub streams: SmallVec<[Stream; 4]>,
}

pub struct Stream {
    pub input: usize,
    pub access: Access,
    address: u64,
    size: usize,
    strides: Strides,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Dense,
    /// The same at every position.
    Uniform,
    Strided,
    /// Its values are its offsets.
    Position,
}

impl Walk {
    /// Positions count through the domain's axes in this order.
    pub fn new(work: Work, order: impl Iterator<Item = usize> + Clone) -> Self {
        let job = work.job();
        let inputs = || (0..job.operands.len()).filter(|input| job.fusion.inputs[*input].is_stream());
        let mut strides: SmallVec<[Strides; 4]> =
            inputs().map(|input| order.clone().map(|axis| job.operands[input].strides[axis]).collect()).collect();
        let shape = collapse(&order.map(|axis| job.domain[axis]).collect::<Shape>(), &mut strides);
        let stream = |(input, strides): (usize, Strides)| {
            let access = match job.fusion.inputs[input] {
                Input::Position => Access::Position,
                _ if is_dense(&shape, &strides) => Access::Dense,
                _ if strides.iter().all(|stride| *stride == 0) => Access::Uniform,
                _ => Access::Strided,
            };
            let (address, size) = (job.operands[input].address, job.fusion.inputs[input].element().size());
            Stream { input, access, address, size, strides }
        };
        Self { streams: inputs().zip(strides).map(stream).collect(), shape }
    }

    /// Positions count along one sequence after another, or else across all sequences, an element at a time.
    pub fn sequences(work: Work, along: bool) -> Self {
        let axes = work.job().along.axes.clone();
        let others = (0..axes.start).chain(axes.end..work.job().domain.len());
        let (before, after) = if along { (0..0, axes) } else { (axes, 0..0) };
        Self::new(work, before.chain(others).chain(after))
    }

    fn row_length(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// The most positions from `first` on that are worth taking together.
    pub fn stretch(&self, first: usize) -> usize {
        if self.shape.len() > 1 && self.row_length() >= LONG_ROW {
            self.row_length() - first % self.row_length()
        } else {
            usize::MAX
        }
    }

    /// Where a run of a stream is, if it is dense in memory as it stands.
    #[inline]
    pub fn find(&self, stream: &Stream, first: usize, length: usize) -> Option<*mut u8> {
        let start = match stream.access {
            Access::Dense => first as isize,
            Access::Strided
                if stream.strides.last() == Some(&1) && first % self.row_length() + length <= self.row_length() =>
            {
                offset(&unravel(first, &self.shape), &stream.strides)
            }
            _ => return None,
        };
        Some((stream.address as *mut u8).wrapping_offset(start * stream.size as isize))
    }

    /// Copies a run of a stream to a dense strand.
    ///
    /// # Safety
    /// The positions are in the domain, and the strand has room for them.
    pub unsafe fn fetch(&self, stream: &Stream, first: usize, length: usize, strand: *mut u8) {
        if stream.access != Access::Position {
            // SAFETY: the caller's promise, and the strides walk the array over the domain.
            return unsafe {
                strided::gather(
                    strand,
                    stream.address as *const u8,
                    stream.size,
                    (&self.shape, &stream.strides),
                    first,
                    length,
                )
            };
        }
        let stride = stream.strides[stream.strides.len() - 1] as usize;
        strided::for_each_run(&self.shape, &stream.strides, first, length, |done, start, run| {
            let mut value = stream.address as usize + start as usize;
            for index in done..done + run {
                // SAFETY: the caller's promise.
                unsafe { strand.cast::<usize>().add(index).write(value) };
                value += stride;
            }
        });
    }
}
