//! Kernels that read a neighbourhood of each cell.
//!
//! Every stencil is seen as three-dimensional, with leading axes of length 1. A tile lies within one plane.

use super::glue::Evaluation;
use super::params::Params;
use super::source::Parts;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};
use crate::Kernel;
use crate::cuda::{self, Module};
use crate::effort::Effort;
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::padded;
use crate::types::Type;

/// It is better if this many blocks fit in an SM, since one can then load while another computes.
const RESIDENT_BLOCKS: usize = 2;
/// With no more waves of blocks than this, it matters how full the last one is.
const FEW_WAVES: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stencil {
    rank: usize,
    threads: usize,
    /// The cells that a thread computes in each plane.
    cells: usize,
    /// The height and width of a tile, without its halo.
    tile: [usize; 2],
    staging: Staging,
}

/// Where windows read their cells from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Staging {
    /// Global memory, because no tile with this halo fits in shared memory.
    Direct,
    /// One tile and its halo in shared memory.
    Tile { shared_bytes: usize },
    /// A ring of such tiles in shared memory, through which a block streams the planes of three dimensions.
    Planes { shared_bytes: usize },
}

impl Staging {
    fn shared_bytes(self) -> usize {
        match self {
            Self::Direct => 0,
            Self::Tile { shared_bytes } | Self::Planes { shared_bytes } => shared_bytes,
        }
    }
}

/// The inputs that are windows: the number, element type and radius of each.
fn windows(fusion: &Fusion) -> impl Iterator<Item = (usize, &Type, [usize; 3])> {
    fusion.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        Input::Window(element, radius) => Some((index, element, padded(radius, 0))),
        Input::Constant(_)
        | Input::Array(_)
        | Input::Position
        | Input::View(..)
        | Input::Rows(_)
        | Input::Halo(..)
        | Input::StepNumber
        | Input::Stepwise(..) => None,
    })
}

/// With more than one axis a thread's cells lie in a column, so that their neighbourhoods overlap.
fn tile_shape(rank: usize, threads: usize, cells: usize, width: usize) -> [usize; 2] {
    match rank {
        1 => [1, threads * cells],
        _ => [threads / width * cells, width],
    }
}

fn shared_bytes(fusion: &Fusion, rank: usize, [height, width]: [usize; 2]) -> usize {
    let bytes = |(_, element, [z, y, x]): (_, &Type, [usize; 3])| {
        let planes = if rank == 3 { 2 * z + 2 } else { 1 };
        (planes * (height + 2 * y) * (width + 2 * x) * cuda::size_of(element)).next_multiple_of(16)
    };
    windows(fusion).map(bytes).sum()
}

/// The planes that a block streams through. With more, fewer planes are read by two blocks, but there are fewer
/// blocks to fill the card. `radius` is the furthest that a window reads across planes.
fn planes_per_block(depth: usize, tiles: usize, radius: usize, limits: &Limits) -> usize {
    let (tuning, multiprocessors) = (&limits.tuning, limits.multiprocessors);
    let chunks = (tuning.planes_blocks_per_sm * multiprocessors).div_ceil(tiles);
    let usual = depth.div_ceil(chunks).clamp(tuning.planes_depth, 1 << 20);
    let waves = |planes: usize| (depth.div_ceil(planes) * tiles).div_ceil(RESIDENT_BLOCKS * multiprocessors);
    if tuning.stencil_blocks_per_sm == 0 || waves(usual) > FEW_WAVES {
        return usual;
    }
    // A block first reads the planes around its first one, and waits once more for memory.
    let time = |planes: &usize| waves(*planes) * (planes + 2 * radius + 1);
    (1..=2 * usual).rev().min_by_key(time).expect("there is a choice")
}

/// A row of tiles covers the array and reads a halo for each. A narrower tile is taken if that is much less to cover.
fn tile_width(usual: usize, length: usize, radius: usize) -> usize {
    let covered = |width: usize| length.div_ceil(width) * (width + 2 * radius);
    if 8 * covered(WARP) < 7 * covered(usual) { WARP } else { usual }
}

/// The most cells that a thread should compute, by the registers that they take and the size of their code.
fn most_cells(fusion: &Fusion, rank: usize, usual: usize) -> usize {
    let instructions = fusion.kernels().map(Kernel::effort).sum::<Effort>().written;
    // A plane passes through registers on its way to shared memory.
    let held: usize = windows(fusion).filter(|_| rank == 3).map(|(_, element, _)| element.size()).sum();
    if fusion.cost() > 2 * UNROLL_COST || held > 16 {
        2
    } else if fusion.streams().count() > 4 || held > 4 || instructions > UNROLL_COST as f64 {
        usual / 2
    } else {
        usual
    }
}

pub fn choose(job: &Job, limits: &Limits, params: &mut Params) -> Choice {
    let (fusion, rank, tuning) = (job.fusion, job.domain.len(), &limits.tuning);
    let (threads, usual_cells, width) = match rank {
        3 => (tuning.planes_threads, tuning.planes_cells, tuning.planes_width),
        _ => (tuning.stencil_threads, tuning.stencil_cells, tuning.stencil_width),
    };
    let shape = padded::<_, 3>(job.domain, 1);
    let radius = [0, 1, 2].map(|axis| windows(fusion).map(|(.., radius)| radius[axis]).max().unwrap_or(0));
    let width = tile_width(width.min(threads), shape[2], radius[2]);
    let counts_for = |cells: usize| {
        let tile = tile_shape(rank, threads, cells, width);
        [0, 1].map(|axis| shape[axis + 1].div_ceil(tile[axis]))
    };
    // A small array gets small tiles, so that every SM has work. A block of planes should still take a few.
    let most_blocks = |cells: usize| counts_for(cells).iter().product::<usize>() * shape[0].div_ceil(2 + 4 * radius[0]);
    let mut most_cells = most_cells(fusion, rank, usual_cells);
    while most_cells > 2 && most_blocks(most_cells) < tuning.stencil_blocks_per_sm * limits.multiprocessors {
        most_cells /= 2;
    }
    let bytes_for = |cells: usize| shared_bytes(fusion, rank, tile_shape(rank, threads, cells, width));
    let fits =
        |limit: usize| (0..=most_cells.ilog2()).rev().map(|power| 1 << power).find(|cells| bytes_for(*cells) <= limit);
    let tiled = fits(limits.shared_bytes_per_block / RESIDENT_BLOCKS).or_else(|| fits(limits.shared_bytes_per_block));
    let cells = tiled.unwrap_or(1);
    let (tile, counts) = (tile_shape(rank, threads, cells, width), counts_for(cells));
    params.field(|_| "Grid grid;".into(), shape.map(|length| length as u64));
    params.divisor("tiles_y", counts[0]);
    params.divisor("tiles_x", counts[1]);
    let mut chunks = shape[0];
    if rank == 3 && tiled.is_some() {
        let planes = planes_per_block(shape[0], counts[0] * counts[1], radius[0], limits);
        params.number("planes", planes);
        chunks = shape[0].div_ceil(planes);
    }

    let staging = match tiled.map_or(0, bytes_for) {
        0 => Staging::Direct,
        shared_bytes if rank == 3 => Staging::Planes { shared_bytes },
        shared_bytes => Staging::Tile { shared_bytes },
    };
    let launch =
        Launch { shared_bytes: staging.shared_bytes(), ..Launch::new(chunks * counts[0] * counts[1], threads) };
    Choice::one_launch(Schedule::Stencil(Stencil { rank, threads, cells, tile, staging }), launch)
}

macro_rules! library {
    ($own:literal) => {
        concat!(include_str!("edges.cuh"), include_str!("stencil.cuh"), include_str!($own))
    };
}

impl Stencil {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let [mut members, mut fills, mut primes, mut deposits, mut fetches] = [const { String::new() }; 5];
        for (index, element, [z, y, x]) in windows(fusion) {
            let (tile, source, newest) = (format!("tiles.in{index}"), format!("p.in{index}, p.grid, corner"), 2 * z);
            members += &format!("    Tile<{}, {z}, {y}, {x}> in{index};\n", module.ty(element));
            fills += &format!("    {tile}.fill<INNER>({source});\n");
            primes +=
                &format!("    {tile}.prime({source});\n    auto held{index} = {tile}.fetch({source}, {newest});\n");
            deposits += &format!("        {tile}.deposit(held{index}, {source}, z + {newest});\n");
            fetches +=
                &format!("        if (z + 1 < planes) held{index} = {tile}.fetch({source}, z + 1 + {newest});\n");
        }
        let [y, x] = [1, 2].map(|axis| windows(fusion).map(|(.., radius)| radius[axis]).max().unwrap_or(0));
        let flat = format!("constexpr Index REACH_Y = {y}, REACH_X = {x};\n") + include_str!("stencil.cu");
        let (summary, library, template, values) = match self.staging {
            Staging::Direct => (
                "No tile with this halo fits in shared memory, so windows read global memory.",
                library!("stencil_direct.cuh"),
                &flat[..],
                vec![("FILLS", fills)],
            ),
            Staging::Tile { .. } => (
                "A block copies a tile and its halo to shared memory, and each thread computes CELLS cells of it.",
                library!("stencil_tiled.cuh"),
                &flat[..],
                vec![("FILLS", fills)],
            ),
            Staging::Planes { .. } => (
                "A block streams planes through registers and a ring in shared memory, and each thread computes CELLS cells of each.",
                library!("stencil_planes.cuh"),
                include_str!("stencil_planes.cu"),
                vec![("PRIMES", primes), ("DEPOSITS", deposits), ("FETCHES", fetches)],
            ),
        };
        let constants = [
            ("RANK", self.rank),
            ("CELLS", self.cells),
            ("TILE_Y", self.tile[0]),
            ("TILE_X", self.tile[1]),
            ("SHARED_BYTES", self.staging.shared_bytes()),
        ];
        Parts {
            library,
            declarations: format!("struct Tiles {{\n{members}}};\n\n"),
            evaluation: Evaluation::WithWindows,
            values,
            ..Parts::new(summary, self.threads, &constants, template)
        }
    }
}
