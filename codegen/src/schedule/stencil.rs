//! Kernels that read a neighbourhood of each cell.

use super::params::Params;
use super::{Choice, Launch, Limits, Parts, THREADS, UNROLL_COST, Variant};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::padded;
use crate::types::Type;

fn windows(fusion: &Fusion) -> impl Iterator<Item = (usize, &Type, [usize; 3])> {
    fusion.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        Input::Window(element, radius) => Some((index, element, padded(radius, 0))),
        _ => None,
    })
}

/// Within a plane. A thread's cells lie in a column, where their neighbourhoods overlap.
fn tile_shape(rank: usize, cells: usize, width: usize) -> [usize; 2] {
    match rank {
        1 => [1, THREADS * cells],
        _ => [THREADS / width * cells, width],
    }
}

fn shared_bytes(fusion: &Fusion, rank: usize, [height, width]: [usize; 2]) -> usize {
    let bytes = |(_, element, [z, y, x]): (_, &Type, [usize; 3])| {
        let planes = if rank == 3 { 2 * z + 2 } else { 1 };
        (planes * (height + 2 * y) * (width + 2 * x) * cuda::size_of(element)).next_multiple_of(16)
    };
    windows(fusion).map(bytes).sum()
}

/// The planes that a block streams through. More of them read fewer twice, and leave fewer blocks.
fn planes_per_block(depth: usize, tiles: usize, limits: Limits) -> usize {
    let chunks = (limits.tuning.planes_blocks_per_sm * limits.multiprocessors).div_ceil(tiles);
    depth.div_ceil(chunks).clamp(limits.tuning.planes_depth, 1 << 20)
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let (fusion, rank) = (job.fusion, job.domain.len());
    let streams = fusion.inputs.iter().filter(|input| input.is_stream()).count();
    let (usual_cells, width) = match rank {
        3 => (limits.tuning.planes_cells, limits.tuning.planes_width),
        _ => (limits.tuning.stencil_cells, limits.tuning.stencil_width),
    };
    let most_cells = if fusion.cost() > 2 * UNROLL_COST {
        2
    } else if streams > 4 {
        usual_cells / 2
    } else {
        usual_cells
    };
    let bytes_for = |cells: usize| shared_bytes(fusion, rank, tile_shape(rank, cells, width));
    let fits =
        |limit: usize| (0..=most_cells.ilog2()).rev().map(|power| 1 << power).find(|cells| bytes_for(*cells) <= limit);
    // Two resident blocks let one load while the other computes.
    let tiled = fits(limits.shared_bytes_per_block / 2).or_else(|| fits(limits.shared_bytes_per_block));
    let cells = tiled.unwrap_or(1);
    let (tile, shape) = (tile_shape(rank, cells, width), padded::<_, 3>(job.domain, 1));
    let counts = [0, 1].map(|axis| shape[axis + 1].div_ceil(tile[axis]));
    params.field(|_| "Grid grid;".into(), shape.map(|length| length as u64));
    params.divisor("tiles_y", counts[0]);
    params.divisor("tiles_x", counts[1]);
    let mut chunks = shape[0];
    if rank == 3 && tiled.is_some() {
        let planes = planes_per_block(shape[0], counts[0] * counts[1], limits);
        params.number("planes", planes);
        chunks = shape[0].div_ceil(planes);
    }

    let shared_bytes = tiled.map_or(0, bytes_for);
    let constants =
        [("RANK", rank), ("CELLS", cells), ("TILE_Y", tile[0]), ("TILE_X", tile[1]), ("SHARED_BYTES", shared_bytes)];
    Choice::new(&constants, Launch { shared_bytes, ..Launch::of(chunks * counts[0] * counts[1]) })
}

macro_rules! library {
    ($own:literal) => {
        concat!(include_str!("edges.cuh"), include_str!("stencil.cuh"), include_str!($own))
    };
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let [mut members, mut fills, mut primes, mut deposits, mut fetches] = [const { String::new() }; 5];
    for (index, element, [z, y, x]) in windows(fusion) {
        let (tile, source, newest) = (format!("tiles.in{index}"), format!("p.in{index}, p.grid, corner"), 2 * z);
        members += &format!("    Tile<{}, {z}, {y}, {x}> in{index};\n", module.ty(element));
        fills += &format!("    {tile}.fill<INNER>({source});\n");
        primes += &format!("    {tile}.prime({source});\n    auto held{index} = {tile}.fetch({source}, {newest});\n");
        deposits += &format!("        {tile}.deposit(held{index}, {source}, z + {newest});\n");
        fetches += &format!("        if (z + 1 < planes) held{index} = {tile}.fetch({source}, z + 1 + {newest});\n");
    }
    let [y, x] = [1, 2].map(|axis| windows(fusion).map(|(.., radius)| radius[axis]).max().unwrap_or(0));
    let flat = format!("constexpr Index REACH_Y = {y}, REACH_X = {x};\n")
        + &include_str!("stencil.cu").replace("$FILLS\n", &fills);
    let (summary, library, template) = match (variant.constant("SHARED_BYTES"), variant.constant("RANK")) {
        (0, _) => (
            "No tile with this halo fits in shared memory, so windows read global memory.",
            library!("stencil_direct.cuh"),
            flat,
        ),
        (_, 3) => (
            "A block streams planes through registers and a ring in shared memory, and each thread computes CELLS cells of each.",
            library!("stencil_planes.cuh"),
            include_str!("stencil_planes.cu")
                .replace("$PRIMES\n", &primes)
                .replace("$DEPOSITS\n", &deposits)
                .replace("$FETCHES\n", &fetches),
        ),
        _ => (
            "A block copies a tile and its halo to shared memory, and each thread computes CELLS cells of it.",
            library!("stencil_tiled.cuh"),
            flat,
        ),
    };
    let declarations = format!("struct Tiles {{\n{members}}};\n\n");
    Parts { summary, library, declarations, context: ", const Tiles& tiles, const Cell& cell", template }
}
