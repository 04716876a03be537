//! How streams are addressed. A stream is an input that has a value of its own at each position.

use smallvec::SmallVec;

use crate::fusion::{Input, Job};
use crate::geometry::{Shape, Strides, collapse, is_dense};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// The offset is the position itself.
    Dense,
    /// The offset comes from the coordinates, and a pack is read whole.
    Strided,
    /// The offset comes from the coordinates, and one value fills a whole pack.
    Repeated,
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
}

pub struct Streams {
    /// The domain, with axes merged wherever every stream allows it.
    pub shape: Shape,
    /// The strides of each stream, in the order of the inputs.
    pub strides: SmallVec<[Strides; 4]>,
    pub accesses: SmallVec<[Access; 8]>,
}

impl Streams {
    pub fn new(job: &Job) -> Self {
        let streams = job.fusion.inputs.iter().zip(job.operands).filter(|(input, _)| input.is_stream());
        let mut strides: SmallVec<[Strides; 4]> = streams.map(|(_, operand)| operand.strides.into()).collect();
        let shape = collapse(job.domain, &mut strides);
        let access = |strides: &Strides| if is_dense(&shape, strides) { Access::Dense } else { Access::Strided };
        Self { accesses: strides.iter().map(access).collect(), shape, strides }
    }

    /// Drops every stream, for a schedule that addresses them by itself.
    pub fn forget(&mut self) {
        *self = Self { shape: Shape::new(), strides: SmallVec::new(), accesses: SmallVec::new() };
    }

    /// Undoes [`Streams::widen`]. Returns the width, which is 1.
    pub fn narrow(&mut self) -> usize {
        self.accesses
            .iter_mut()
            .filter(|access| **access == Access::Repeated)
            .for_each(|access| *access = Access::Strided);
        1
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
        let spans = self.strides.iter().map(|strides| span(&self.shape, strides));
        spans.chain(longest_row).chain([job.count()]).any(|reach| reach >= (1 << 31) - (1 << 20))
    }

    /// Finds the longest pack that every stream and output can move in one access of up to 128 bits.
    /// Returns its length in elements, and settles how each stream is read for that length.
    pub fn widen(&mut self, job: &Job) -> usize {
        let fusion = job.fusion;
        let streams = || fusion.inputs.iter().zip(job.operands).filter(|(input, _)| input.is_stream());
        let arrays =
            streams().filter(|(input, _)| matches!(input, Input::Array(_))).map(|(input, _)| input.element().size());
        let output_sizes = || fusion.outputs.iter().map(|output| fusion.type_of(*output).size());
        let largest = arrays.chain(output_sizes()).map(|size| if size.is_power_of_two() { size } else { 16 }).max();
        let width = (16 / largest.unwrap_or(16)).max(1);

        let aligned = |address: u64, size: usize| address.is_multiple_of((width * size) as u64);
        let inner = self.rank() - 1;
        let streams_fit = streams().zip(&self.strides).all(|((input, operand), strides)| {
            let rows_aligned = strides[..inner].iter().all(|stride| stride % width as isize == 0);
            *input == Input::Position
                || strides[inner] == 0
                || (strides[inner] == 1 && rows_aligned && aligned(operand.address, input.element().size()))
        });
        let outputs_fit = job.outputs.iter().zip(output_sizes()).all(|(address, size)| aligned(*address, size));
        if width == 1 || !streams_fit || !outputs_fit || (inner > 0 && !self.shape[inner].is_multiple_of(width)) {
            return 1;
        }
        for (access, strides) in self.accesses.iter_mut().zip(&self.strides) {
            if strides[inner] == 0 {
                *access = Access::Repeated;
            }
        }
        width
    }
}
