//! How streams are addressed. A stream is an input that has a value of its own at each position.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::packing::Packing;
use crate::fusion::{Input, Job, Operand};
use crate::geometry::{Sequences, Shape, Strides, collapse, is_dense};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The offset is the position itself.
    Dense,
    /// The offset comes from the coordinates, and a pack is read whole.
    Strided,
    /// The offset comes from the coordinates, and one value fills a whole pack.
    Repeated,
    /// It has a value for each place in a short row, and packs run on from row to row. Each lane of a warp loads one
    /// value, and shuffles hand them out.
    Cyclic,
    /// The schedule keeps it in shared memory or in registers, and `load` leaves it out.
    Kept,
}

impl Access {
    /// Whether a thread loads it for each of its packs.
    pub fn is_loaded(self) -> bool {
        !matches!(self, Self::Kept | Self::Cyclic)
    }
}

/// All that the generated `load` needs to know about the streams.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Addressing {
    /// How each stream is read, in the order of the inputs.
    pub accesses: SmallVec<[Access; 8]>,
    /// The number of axes that the domain has once it is collapsed.
    pub rank: usize,
    /// Whether indices have 64 bits, and not 32.
    pub wide: bool,
    /// It is set for a schedule whose warps load and store together.
    pub packing: Option<Packing>,
    /// Whether the outputs have strides of their own.
    pub places_outputs: bool,
}

#[derive(Default)]
pub struct Streams {
    /// The domain, with axes merged wherever every stream allows it.
    pub shape: Shape,
    /// The strides of each stream, in the order of the inputs.
    pub strides: SmallVec<[Strides; 4]>,
    /// The strides of each output, unless all are dense.
    pub output_strides: Vec<Strides>,
    pub accesses: SmallVec<[Access; 8]>,
    pub packing: Option<Packing>,
}

/// The bytes that global memory moves at the least.
const SECTOR: usize = 32;

/// The bytes that the arrays move for each position, if neighbouring lanes step along `axis`. An array that is broadcast
/// along it or along `other` is small, and is left out.
fn sector_bytes(job: &Job, axis: usize, other: usize) -> usize {
    let bytes = |(input, operand): (&Input, &Operand)| match input {
        Input::Array(ty) if operand.strides[other] != 0 => {
            (operand.strides[axis].unsigned_abs() * ty.size()).min(SECTOR + ty.size())
        }
        _ => 0,
    };
    job.fusion.inputs.iter().zip(job.operands).map(bytes).sum()
}

/// Whether an offset this far, with room for a tile's overhang, can pass 2³¹.
pub fn is_beyond_narrow_indices(reach: usize) -> bool {
    reach >= (1 << 31) - (1 << 20)
}

impl Streams {
    pub fn new(job: &Job) -> Self {
        Self::in_order(job, 0..job.domain.len())
    }

    /// For a schedule whose positions count through the domain's axes in this order.
    fn in_order(job: &Job, axes: impl Iterator<Item = usize> + Clone) -> Self {
        let streams = job.fusion.inputs.iter().zip(job.operands).filter(|(input, _)| input.is_stream());
        let mut strides: SmallVec<[Strides; 4]> =
            streams.map(|(_, operand)| axes.clone().map(|axis| operand.strides[axis]).collect()).collect();
        strides.extend(job.output_strides.iter().map(|strides| axes.clone().map(|axis| strides[axis]).collect()));
        let shape = collapse(&axes.map(|axis| job.domain[axis]).collect::<Shape>(), &mut strides);
        let output_strides = strides.drain(strides.len() - job.output_strides.len()..).collect();
        let access = |strides: &Strides| if is_dense(&shape, strides) { Access::Dense } else { Access::Strided };
        Self { accesses: strides.iter().map(access).collect(), shape, strides, output_strides, packing: None }
    }

    /// For a pattern along sequences, this reorders the domain if the arrays lie closer in memory the other way: along
    /// sequences that the domain interleaves, or across sequences that it lays end to end. The sequences keep their
    /// order. It gives the domain as the streams then see it.
    pub fn follow_memory(&mut self, job: &Job) -> Sequences {
        let (sequences, axes) = (job.sequences(), job.along.axes.clone());
        let is_long = |axis: &usize| job.domain[*axis] > 1;
        let others = (0..axes.start).chain(axes.end..job.domain.len());
        let Some((along, across)) = axes.clone().rfind(is_long).zip(others.clone().rfind(is_long)) else {
            return sequences;
        };
        let (along_bytes, across_bytes) = (sector_bytes(job, along, across), sector_bytes(job, across, along));
        if sequences.inner > 1 && along_bytes < across_bytes {
            *self = Self::in_order(job, others.chain(axes));
            return Sequences { outer: sequences.count(), inner: 1, ..sequences };
        }
        if sequences.inner == 1 && across_bytes < along_bytes {
            *self = Self::in_order(job, (0..across).chain(across + 1..job.domain.len()).chain([across]));
            return Sequences { outer: sequences.outer / job.domain[across], inner: job.domain[across], ..sequences };
        }
        sequences
    }

    /// For a pass whose order does not matter, this walks the axes as its largest array lies in memory.
    pub fn follow_largest(&mut self, job: &Job) {
        let arrays = job.fusion.streams().filter(|(_, input)| matches!(input, Input::Array(_)));
        let extent = |(number, input): &(usize, &Input)| {
            let axes = job.domain.iter().zip(job.operands[*number].strides).filter(|(_, stride)| **stride != 0);
            axes.map(|(length, _)| length).product::<usize>() * input.element().size()
        };
        let Some((largest, _)) = arrays.max_by_key(extent) else { return };
        let mut axes: Shape = (0..job.domain.len()).collect();
        // A broadcast axis goes outermost, where its zero stride cannot get in the way of packs.
        axes.sort_by_key(|axis| Reverse(job.operands[largest].strides[*axis].unsigned_abs().wrapping_sub(1)));
        *self = Self::in_order(job, axes.iter().copied());
    }

    /// Leaves to the schedule each array that is the same at every position, and gives the numbers of those inputs.
    pub fn keep_uniform(&mut self, job: &Job) -> SmallVec<[usize; 4]> {
        let mut uniform = SmallVec::new();
        for (((index, input), strides), access) in job.fusion.streams().zip(&self.strides).zip(&mut self.accesses) {
            if matches!(input, Input::Array(_)) && strides.iter().all(|stride| *stride == 0) {
                *access = Access::Kept;
                uniform.push(index);
            }
        }
        uniform
    }

    /// Drops every stream, for a schedule that addresses them by itself.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// Whether any position or offset can pass 2³¹. Narrow indices take half the instructions.
    pub fn needs_wide_indices(&self, job: &Job) -> bool {
        let span = |shape: &[usize], strides: &[isize]| -> usize {
            shape.iter().zip(strides).map(|(length, stride)| (length - 1) * stride.unsigned_abs()).sum()
        };
        let longest_row = job.fusion.outputs.iter().map(|output| {
            let element = match job.fusion.type_of(*output) {
                crate::types::Type::View(element, _) => element.size(),
                _ => 1,
            };
            job.row_shape(*output).iter().product::<usize>() * element
        });
        let spans = self.strides.iter().chain(&self.output_strides).map(|strides| span(&self.shape, strides));
        spans.chain(longest_row).chain([job.count()]).any(is_beyond_narrow_indices)
    }
}
