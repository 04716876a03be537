//! A map with inputs that are contiguous along another axis than its outputs are.

use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Parts, UNROLL_COST, Variant};
use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job};
use crate::tuning::Tuning;

/// For each position, so that a thread's share of the tiles fits in registers.
const MAX_BYTES: usize = 16;
const STATIC_SHARED_BYTES: usize = 48 << 10;

fn streams_of(fusion: &Fusion) -> impl Iterator<Item = (usize, &Input)> {
    fusion.inputs.iter().enumerate().filter(|(_, input)| input.is_stream())
}

/// `None` if the plain map serves as well.
pub fn choose(job: &Job, tuning: &Tuning, streams: &Streams, params: &mut Params) -> Option<Choice> {
    let (shape, last) = (&streams.shape, streams.rank() - 1);
    let tile = [tuning.transpose_height, tuning.transpose_width];
    let most_bytes = MAX_BYTES.min(STATIC_SHARED_BYTES / ((tile[0] + 1) * tile[1]));
    let inputs = || streams_of(job.fusion).zip(&streams.strides).map(|((_, input), strides)| (input, strides));
    let turned = |axis: usize| {
        inputs().map(move |(input, strides)| {
            let is_turned = matches!(input, Input::Array(_)) && strides[axis].abs() == 1 && strides[last].abs() > 1;
            if is_turned { input.element().size() } else { 0 }
        })
    };
    let long = |axis: &usize| shape[*axis].min(shape[last]) >= 16;
    let axis = (0..last).filter(long).find(|axis| (1..=most_bytes).contains(&turned(*axis).sum()))?;
    if job.fusion.cost() > UNROLL_COST || streams.accesses.len() > 4 {
        return None;
    }
    let (outer, between) = (shape[..axis].iter().product::<usize>(), shape[axis + 1..last].iter().product());
    let tiles = [shape[axis].div_ceil(tile[0]), shape[last].div_ceil(tile[1])];
    params.number("height", shape[axis]);
    params.number("width", shape[last]);
    params.divisor("between", between);
    params.divisor("tiles_y", tiles[0]);
    params.divisor("tiles_x", tiles[1]);
    let mut choice =
        Choice::new(&[("TILE_Y", tile[0]), ("TILE_X", tile[1])], Launch::of(outer * between * tiles[0] * tiles[1]));
    choice.constants.extend(turned(axis).map(|bytes| ("", bytes)));
    Some(choice)
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let [mut tiles, mut deposits, mut pickups] = [const { String::new() }; 3];
    for ((index, input), _) in streams_of(fusion).zip(variant.unnamed()).filter(|(_, bytes)| *bytes > 0) {
        tiles += &format!("    __shared__ {} tile{index}[TILE_X][TILE_Y + 1];\n", module.ty(input.element()));
        deposits += &format!("        tile{index}[x][y] = turned[n].in{index}.at[0];\n");
        pickups += &format!("        in[n].in{index}.at[0] = tile{index}[x][y];\n");
    }
    let template = include_str!("transpose.cu").replace("$TILES\n", &tiles).replace("$DEPOSITS\n", &deposits);
    Parts {
        summary: "Transposed inputs are read along their own rows, and turned in shared memory.",
        template: template.replace("$PICKUPS\n", &pickups),
        ..Parts::default()
    }
}
