//! Inputs that every row of a reduction shares, such as the vector of a matrix product. A block copies them to shared
//! memory once, for all of its rows.

use smallvec::SmallVec;

use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::Sequences;
use crate::schedule::streams::{Access, Streams};
use crate::schedule::{Limits, WARP};

/// With this many rows to a block, the copies add a sixteenth to the traffic.
pub const THREADS: usize = 16 * WARP;
/// A copy's length is a multiple of this, so that the next one starts at a whole pack.
const ALIGNMENT: usize = 16;

/// The numbers of the inputs that are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Kept(SmallVec<[usize; 4]>);

impl Kept {
    /// The rows are the streams' last axis. It also gives the bytes of shared memory that a block needs.
    pub fn choose(job: &Job, rows: Sequences, limits: &Limits, streams: &mut Streams) -> Option<(Self, usize)> {
        let last = streams.rank() - 1;
        let is_shared = |(((_, input), strides), _): &(((usize, &Input), &crate::geometry::Strides), &mut Access)| {
            let is_number = matches!(input, Input::Array(ty) if ty.scalar().is_some());
            is_number && strides[last] != 0 && strides[..last].iter().all(|stride| *stride == 0)
        };
        let fills_card = 4 * rows.outer.div_ceil(THREADS / WARP) * rows.tiles() >= 3 * limits.multiprocessors;
        if !fills_card || rows.outer < THREADS / WARP || streams.shape[last] != rows.length {
            return None;
        }
        let shared: Vec<_> =
            job.fusion.streams().zip(&streams.strides).zip(&mut streams.accesses).filter(is_shared).collect();
        let size: usize = shared.iter().map(|(((_, input), _), _)| input.element().size()).sum();
        let bytes = size * rows.length.min(Sequences::TILE).next_multiple_of(ALIGNMENT);
        // A little static shared memory is always taken.
        let room = limits.tuning.reduce_kept_bytes.min(limits.shared_bytes_per_block - 1024);
        let keep = |(((index, _), _), access): (((usize, _), _), &mut Access)| {
            *access = Access::Kept;
            index
        };
        (1..=room).contains(&bytes).then(|| (Self(shared.into_iter().map(keep).collect()), bytes))
    }

    /// The declarations that say where the copies are, and the text for the holes that write and read them.
    pub fn code(&self, fusion: &Fusion, module: &mut Module) -> (String, [(&'static str, String); 2]) {
        let [mut declarations, mut keeping, mut recalls] = [const { String::new() }; 3];
        let mut before = 0;
        for &index in &self.0 {
            let element = module.ty(fusion.inputs[index].element());
            declarations += &format!(
                "__device__ inline {element}* kept{index}(const Params& p) {{\n    extern __shared__ uint4 kept[];\n    \
                 return ({element}*)(kept + {before} * ((u32(min(p.length, usize(8192))) + 15) / 16));\n}}\n\n"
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
        keeping += if self.0.is_empty() { "" } else { "    __syncthreads();\n" };
        (declarations, [("KEEPING", keeping), ("RECALLS", recalls)])
    }

    /// The most elements in a pack that shared memory gives in one access.
    pub fn widest(&self, fusion: &Fusion) -> usize {
        self.0.iter().map(|index| 16 / fusion.inputs[*index].element().size()).fold(16, usize::min)
    }
}
