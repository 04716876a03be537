//! How a pass is walked: the order of its positions, and how each input is read in that order.
//!
//! None of this depends on an address, so it is worked out once and kept as the pass's memo.

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use kernelsmith_codegen::geometry::{Shape, Strides, collapse, is_dense};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::{Work, strided};
use crate::backend::Memo;
use crate::backend::host::frame::Numbering;
use crate::kernel::entry::{BlockFn, Fast};

/// Rows at least this long are taken one at a time, so that those with unit stride need no copy.
const LONG_ROW: usize = 256;

pub struct Walk {
    /// The domain in the walk's order, with axes merged where every stream allows it.
    pub shape: Shape,
    pub streams: Vec<Stream>,
    pub numbering: Numbering,
    /// Each step to run, with its loop.
    pub loops: Vec<(usize, BlockFn)>,
    pub outputs: Vec<Output>,
    /// The bytes that each output takes at a position.
    pub output_sizes: SmallVec<[usize; 4]>,
    /// If every output can be written where it belongs, nothing else passes through scratch.
    pub is_lean: bool,
    /// The work at each position, in about the time that a byte of traffic takes.
    pub work_per_position: usize,
}

pub struct Output {
    pub source: Source,
    /// Its number among the frame's values.
    pub value: usize,
    /// A loop computes it, and so could write it straight to its place.
    pub is_computed: bool,
}

/// An input that has a value of its own at each position.
pub struct Stream {
    pub input: usize,
    pub access: Access,
    pub size: usize,
    pub strides: Strides,
}

impl Stream {
    #[inline]
    pub fn stride_in_row(&self) -> isize {
        self.strides[self.strides.len() - 1]
    }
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
            Stream { input, access, size: job.fusion.inputs[input].element().size(), strides }
        };
        let streams: Vec<_> = inputs().zip(strides).map(stream).collect();

        // A pairwise fold has loops of its own, and only what follows it is run here.
        let (fusion, numbering) = (job.fusion, Numbering::new(work));
        let first_step = usize::from(matches!(fusion.pattern, Pattern::Pairwise { .. }));
        let steps = work.functions()[..fusion.steps.len()].iter().enumerate().skip(first_step);
        let loops = steps.map(|(step, function)| match function.host.fast {
            Fast::Pointwise { block, .. } => (step, block),
            Fast::Combine(combining) => (step, combining.pairs),
            Fast::Pairwise(_) => unreachable!("only the first step can be a fold"),
        });
        let output = |&source: &Source| {
            let is_result = matches!(source, Source::Step { step, .. } if step >= first_step);
            Output {
                source,
                value: numbering.value(source),
                is_computed: is_result && !matches!(fusion.type_of(source), Type::View(..)),
            }
        };
        let outputs: Vec<_> = fusion.outputs.iter().map(output).collect();

        let results: usize = fusion.steps.iter().map(|step| step.kernel.results.len()).sum();
        let is_lean = (0..outputs.len()).all(|index| !fusion.outputs[..index].contains(&fusion.outputs[index]))
            && outputs.iter().filter(|output| output.is_computed).count() == results
            && streams.iter().all(|stream| stream.access == Access::Dense)
            && !fusion.inputs.iter().any(|input| matches!(input, Input::Constant(_)));

        let output_sizes = work.output_sizes();
        let read: usize = fusion.inputs.iter().map(|input| input.element().size()).sum();
        // A cheap kernel is vectorised. A high cost usually means a loop, which takes far longer than the cost
        // says.
        let cost = fusion.cost().min(1000);
        let work_per_position = (read + 2 * output_sizes.iter().sum::<usize>() + cost * cost / 16).max(1);
        Self { shape, streams, loops: loops.collect(), numbering, outputs, output_sizes, is_lean, work_per_position }
    }

    /// The walk in a memo, which is made there if this is the pass's first job.
    #[inline]
    pub fn kept_in(memo: &mut Memo, make: impl FnOnce() -> Self) -> &Self {
        memo.get_or_insert_with(|| Box::new(make())).downcast_ref().expect("the memo is this backend's")
    }

    pub fn row_major(work: Work) -> Self {
        Self::new(work, 0..work.job().domain.len())
    }

    /// With `along`, the walk takes one whole sequence after another. Otherwise it takes the first element of
    /// every sequence, then the second, and so on.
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

    /// The offset of a run's first element, in elements, if the whole run lies in one row.
    #[inline]
    pub fn start_in_row(&self, stream: &Stream, first: usize, length: usize) -> Option<isize> {
        let (mut rest, mut start) = (first, 0);
        for (extent, stride) in self.shape[1..].iter().zip(&stream.strides[1..]).rev() {
            (rest, start) = (rest / extent, start + (rest % extent) as isize * stride);
        }
        (first % self.row_length() + length <= self.row_length()).then(|| start + rest as isize * stream.strides[0])
    }

    /// Gives the address of a run of a stream's values, if they are dense in memory and need no copy.
    #[inline]
    pub fn find(&self, work: Work, stream: &Stream, first: usize, length: usize) -> Option<*mut u8> {
        let start = match stream.access {
            Access::Dense => first as isize,
            Access::Strided if stream.stride_in_row() == 1 => self.start_in_row(stream, first, length)?,
            Access::Strided | Access::Uniform | Access::Position => return None,
        };
        Some((work.job().operands[stream.input].address as *mut u8).wrapping_offset(start * stream.size as isize))
    }

    /// Copies a run of a stream to a dense strand.
    ///
    /// # Safety
    /// The walk is for this work. The positions are in the domain, and the strand has room for them.
    pub unsafe fn fetch(&self, work: Work, stream: &Stream, first: usize, length: usize, strand: *mut u8) {
        let address = work.job().operands[stream.input].address;
        if stream.access != Access::Position {
            // SAFETY: the caller's promise, and the strides walk the array over the domain.
            return unsafe {
                strided::gather(
                    strand,
                    address as *const u8,
                    stream.size,
                    (&self.shape, &stream.strides),
                    first,
                    length,
                )
            };
        }
        let stride = stream.stride_in_row() as usize;
        strided::for_each_run(&self.shape, &stream.strides, first, length, |done, start, run| {
            let mut value = address as usize + start as usize;
            for index in done..done + run {
                // SAFETY: the caller's promise.
                unsafe { strand.cast::<usize>().add(index).write(value) };
                value += stride;
            }
        });
    }
}
