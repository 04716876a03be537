//! Kernels that read a neighbourhood of each cell.

use super::params::Params;
use super::{Choice, Launch, Limits, Parts, THREADS, UNROLL_COST, Variant};
use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job};
use crate::types::Type;

/// Three axes, with leading ones of this value added.
fn padded(values: &[usize], fill: usize) -> [usize; 3] {
    std::array::from_fn(|axis| (axis + values.len()).checked_sub(3).map_or(fill, |axis| values[axis]))
}

fn windows(fusion: &Fusion) -> impl Iterator<Item = (usize, &Type, [usize; 3])> {
    fusion.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        Input::Window(element, radius) => Some((index, element, padded(radius, 0))),
        _ => None,
    })
}

/// A thread's cells lie along the first axis, where their neighbourhoods overlap.
fn tile_shape(rank: usize, cells: usize) -> [usize; 3] {
    match rank {
        1 => [1, 1, THREADS * cells],
        2 => [1, THREADS / 64 * cells, 64],
        _ => [cells, THREADS / 32, 32],
    }
}

fn shared_bytes(fusion: &Fusion, tile: [usize; 3]) -> usize {
    let bytes = |(_, element, radius): (_, &Type, [usize; 3])| {
        ((0..3).map(|axis| tile[axis] + 2 * radius[axis]).product::<usize>() * element.size()).next_multiple_of(16)
    };
    windows(fusion).map(bytes).sum()
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let (fusion, rank) = (job.fusion, job.domain.len());
    let streams = fusion.inputs.iter().filter(|input| input.is_stream()).count();
    let most_cells = if fusion.cost() > 2 * UNROLL_COST {
        2
    } else if streams > 4 {
        4
    } else {
        8
    };
    let fits = |limit: usize| {
        [8, 4, 2, 1]
            .into_iter()
            .find(|cells| *cells <= most_cells && shared_bytes(fusion, tile_shape(rank, *cells)) <= limit)
    };
    // Two resident blocks let one load while the other computes.
    let tiled = fits(limits.shared_bytes_per_block / 2).or_else(|| fits(limits.shared_bytes_per_block));
    let cells = tiled.unwrap_or(1);
    let (tile, shape) = (tile_shape(rank, cells), padded(job.domain, 1));
    let counts = [0, 1, 2].map(|axis| shape[axis].div_ceil(tile[axis]));
    params.field(|_| "Grid grid;".into(), shape.map(|length| length as u64));
    params.divisor("tiles_y", counts[1]);
    params.divisor("tiles_x", counts[2]);

    let shared_bytes = tiled.map_or(0, |_| shared_bytes(fusion, tile));
    let constants = [
        ("RANK", rank),
        ("CELLS", cells),
        ("TILE_Z", tile[0]),
        ("TILE_Y", tile[1]),
        ("TILE_X", tile[2]),
        ("SHARED_BYTES", shared_bytes),
    ];
    Choice::new(&constants, Launch { shared_bytes, ..Launch::of(counts.iter().product()) })
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let (mut members, mut fills) = (String::new(), String::new());
    for (index, element, [z, y, x]) in windows(fusion) {
        members += &format!("    Tile<{}, {z}, {y}, {x}> in{index};\n", module.ty(element));
        fills += &format!("    tiles.in{index}.fill(p.in{index}, p.grid, corner);\n");
    }
    let (summary, library) = if variant.constant("SHARED_BYTES") > 0 {
        (
            "A block copies a tile and its halo to shared memory, and each thread computes CELLS cells of it.",
            concat!(include_str!("edges.cuh"), include_str!("stencil.cuh"), include_str!("stencil_tiled.cuh")),
        )
    } else {
        (
            "No tile with this halo fits in shared memory, so windows read global memory.",
            concat!(include_str!("edges.cuh"), include_str!("stencil.cuh"), include_str!("stencil_direct.cuh")),
        )
    };
    Parts {
        summary,
        library,
        declarations: format!("struct Tiles {{\n{members}}};\n\n"),
        context: ", const Tiles& tiles, const Cell& cell",
        template: include_str!("stencil.cu").replace("$FILLS\n", &fills),
    }
}
