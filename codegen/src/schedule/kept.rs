//! Inputs that every row shares, such as the vector of a matrix product or the weights of a normalisation. A block
//! copies them, or one tile of them, to shared memory once, for all of its rows.

use smallvec::SmallVec;

use super::streams::{Access, Streams};
use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::Sequences;

/// A copy's length is a multiple of this, so that the next one starts at a whole pack.
const ALIGNMENT: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kept {
    /// The numbers of the inputs that are kept.
    inputs: SmallVec<[usize; 4]>,
    /// The copies are as long as a row, even if that is longer than a tile.
    is_whole: bool,
}

impl Kept {
    /// Keeps those inputs if they fit in `room` bytes, and gives the bytes that they take. A block keeps `kept_length`
    /// elements of each, which is a row or a tile.
    pub fn new(job: &Job, kept_length: usize, room: usize, streams: &mut Streams) -> Option<(Self, usize)> {
        let last = streams.rank() - 1;
        let mut shared = Vec::new();
        for (((index, input), strides), access) in job.fusion.streams().zip(&streams.strides).zip(&mut streams.accesses)
        {
            let is_number = matches!(input, Input::Array(ty) if ty.scalar().is_some());
            if is_number && strides[last] != 0 && strides[..last].iter().all(|stride| *stride == 0) {
                shared.push((index, access));
            }
        }
        let size: usize = shared.iter().map(|(index, _)| job.fusion.inputs[*index].element().size()).sum();
        let bytes = size * kept_length.next_multiple_of(ALIGNMENT);
        if streams.shape[last] != job.sequences().length || !(1..=room).contains(&bytes) {
            return None;
        }
        shared.iter_mut().for_each(|(_, access)| **access = Access::Kept);
        let inputs = shared.into_iter().map(|(index, _)| index).collect();
        Some((Self { inputs, is_whole: kept_length > Sequences::TILE }, bytes))
    }

    pub fn count(&self) -> usize {
        self.inputs.len()
    }

    /// The declarations that say where the copies are, and the text for the holes that write and read them.
    pub fn code(&self, fusion: &Fusion, module: &mut Module) -> (String, [(&'static str, String); 2]) {
        let [mut declarations, mut keeping, mut recalls] = [const { String::new() }; 3];
        let (mut before, length) = (0, if self.is_whole { "p.length" } else { "min(p.length, usize(8192))" });
        for &index in &self.inputs {
            let element = module.ty(fusion.inputs[index].element());
            declarations += &format!(
                "__device__ inline {element}* kept{index}(const Params& p) {{\n    extern __shared__ uint4 kept[];\n    \
                 return ({element}*)(kept + {before} * ((u32({length}) + 15) / 16));\n}}\n\n"
            );
            keeping += &format!(
                "#pragma unroll 4\n    for (u32 n = threadIdx.x; n < length; n += THREADS) {{\n        \
                 kept{index}(p)[n] = p.in{index}[isize(start + n) * p.stride{index}[sizeof(p.stride{index}) / 8 - 1]];\n    }}\n"
            );
            recalls += &format!(
                "    in.in{index} = bits_as<Array<{element}, V>>(*(typename Chunk<V * sizeof({element})>::Type*)(kept{index}(p) + element));\n"
            );
            before += fusion.inputs[index].element().size();
        }
        keeping += if self.inputs.is_empty() { "" } else { "    __syncthreads();\n" };
        (declarations, [("KEEPING", keeping), ("RECALLS", recalls)])
    }

    /// The most elements in a pack that shared memory gives in one access.
    pub fn widest(&self, fusion: &Fusion) -> usize {
        self.inputs.iter().map(|index| 16 / fusion.inputs[*index].element().size()).fold(16, usize::min)
    }
}
