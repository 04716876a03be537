//! A map with inputs that are contiguous along another axis than its outputs are.
//!
//! A block reads a tile of each such input along the input's own rows, and turns the tile in shared memory.

use smallvec::SmallVec;

use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Schedule, UNROLL_COST};
use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job};
use crate::tuning::Tuning;

/// The most bytes of turned inputs at one position. With more, a thread's share of the tiles would not fit in registers.
const MAX_BYTES: usize = 16;
const MAX_STREAMS: usize = 4;
/// The shared memory that a kernel can declare without opting in to more.
const STATIC_SHARED_BYTES: usize = 48 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transpose {
    threads: usize,
    /// A tile's length along the axis in which the turned inputs are contiguous.
    height: usize,
    /// A tile's length along the outputs' last axis.
    width: usize,
    /// The numbers of the inputs that are turned.
    turned: SmallVec<[usize; MAX_STREAMS]>,
}

/// Gives `None` if the plain map serves as well.
pub fn choose(job: &Job, tuning: &Tuning, streams: &Streams, params: &mut Params) -> Option<Choice> {
    let (shape, last) = (&streams.shape, streams.rank() - 1);
    let (threads, height, width) = (tuning.transpose_threads, tuning.transpose_height, tuning.transpose_width);
    let turned = |axis: usize| {
        job.fusion.streams().zip(&streams.strides).filter_map(move |((index, input), strides)| {
            let is_turned = matches!(input, Input::Array(_)) && strides[axis].abs() == 1 && strides[last].abs() > 1;
            Some((index, input.element().size())).filter(|(_, bytes)| is_turned && *bytes > 0)
        })
    };
    let is_long = |axis: &usize| shape[*axis].min(shape[last]) >= tuning.transpose_shortest_axis;
    let fits = |axis: &usize| {
        let most_bytes = MAX_BYTES.min(STATIC_SHARED_BYTES / ((height + 1) * width));
        (1..=most_bytes).contains(&turned(*axis).map(|(_, bytes)| bytes).sum())
    };
    let axis = (0..last).filter(is_long).find(fits)?;
    if job.fusion.cost() > UNROLL_COST || streams.accesses.len() > MAX_STREAMS {
        return None;
    }
    let (outer, between) = (shape[..axis].iter().product::<usize>(), shape[axis + 1..last].iter().product());
    let tiles = [shape[axis].div_ceil(height), shape[last].div_ceil(width)];
    params.number("height", shape[axis]);
    params.number("width", shape[last]);
    params.divisor("between", between);
    params.divisor("tiles_y", tiles[0]);
    params.divisor("tiles_x", tiles[1]);
    let schedule = Transpose { threads, height, width, turned: turned(axis).map(|(index, _)| index).collect() };
    Some(Choice::one_launch(Schedule::Transpose(schedule), Launch::new(outer * between * tiles[0] * tiles[1], threads)))
}

impl Transpose {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let [mut tiles, mut deposits, mut pickups] = [const { String::new() }; 3];
        for &index in &self.turned {
            let element = module.ty(fusion.inputs[index].element());
            tiles += &format!("    __shared__ {element} tile{index}[TILE_X][TILE_Y + 1];\n");
            deposits += &format!("        tile{index}[x][y] = turned[n].in{index}.at[0];\n");
            pickups += &format!("        in[n].in{index}.at[0] = tile{index}[x][y];\n");
        }
        let summary = "Transposed inputs are read along their own rows, and turned in shared memory.";
        let constants = [("TILE_Y", self.height), ("TILE_X", self.width)];
        Parts {
            values: vec![("TILES", tiles), ("DEPOSITS", deposits), ("PICKUPS", pickups)],
            ..Parts::new(summary, self.threads, &constants, include_str!("transpose.cu"))
        }
    }
}
