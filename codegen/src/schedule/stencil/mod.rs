//! Kernels that read a neighbourhood of each cell.
//!
//! Every stencil is seen as three-dimensional, with leading axes of length 1. A tile lies within one plane.
//!
//! A batch of lines is taken as one plane, whose rows do not read each other. In any other batch, each block belongs to
//! one item.

mod fill;
mod tiling;

use smallvec::SmallVec;

use super::glue::Evaluation;
use super::packing::{Packing, Request, output_width};
use super::params::Params;
use super::source::Parts;
use super::streams::{Streams, is_beyond_narrow_indices};
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST};
use crate::Kernel;
use crate::cuda::{self, Module};
use crate::effort::Effort;
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::padded;
use crate::types::Type;
use fill::{Fill, Walk, word_pack};
use tiling::{Plane, Tiling};

/// It is better if this many blocks fit in an SM, since one can then load while another computes.
const RESIDENT_BLOCKS: usize = 2;
/// With no more waves of blocks than this, it matters how full the last one is.
const FEW_WAVES: usize = 4;
/// The threads along a row of a tile that holds narrow cells of a transposed array. Its columns are then long enough
/// to fill their sectors.
const ACROSS_TURNED: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stencil {
    /// How many axes the tiles are cut from.
    rank: usize,
    /// Whether an axis of items comes before those.
    has_items: bool,
    threads: usize,
    tiling: Tiling,
    /// One for each window.
    fills: SmallVec<[Fill; 4]>,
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

fn window_rank(fusion: &Fusion) -> usize {
    let rank = |input: &Input| if let Input::Window(_, radius) = input { Some(radius.len()) } else { None };
    fusion.inputs.iter().find_map(rank).expect("a stencil has a window")
}

fn shared_bytes(fusion: &Fusion, rank: usize, [height, width]: [usize; 2], fills: &[Fill]) -> usize {
    let bytes = |((_, element, [z, y, x]), fill): ((_, &Type, [usize; 3]), &Fill)| {
        let (planes, pitch) = (if rank == 3 { 2 * z + 2 } else { 1 }, width + 2 * fill.margin(x));
        (planes * (height + 2 * y) * pitch * cuda::size_of(element)).next_multiple_of(16)
    };
    windows(fusion).zip(fills).map(bytes).sum()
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

/// The cells in a pack that would make whole words of every window's cells, if the job has enough of them for that.
fn widest_pack(job: &Job, plane: &Plane, cells: usize, limits: &Limits) -> usize {
    let tuning = &limits.tuning;
    let fills_card = job.count() >= 8 * plane.threads * tuning.stencil_blocks_per_sm * limits.multiprocessors;
    let is_wanted = tuning.stencil_packs == 1 && cells > 2 && fills_card && !plane.is_flat(tuning);
    windows(job.fusion).map(|(_, element, _)| word_pack(element)).min().filter(|_| is_wanted).unwrap_or(1)
}

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (fusion, grid, tuning) = (job.fusion, job.grid().expect("a stencil has a window"), &limits.tuning);
    let rank = window_rank(fusion).max(grid.len().min(2));
    let (batch, grid) = grid.split_at(grid.len() - rank);
    let items: usize = batch.iter().product();
    let (threads, usual_cells, across) = match rank {
        3 => (tuning.planes_threads, tuning.planes_cells, tuning.planes_width),
        _ => (tuning.stencil_threads, tuning.stencil_cells, tuning.stencil_width),
    };
    let shape @ [_, height, length] = padded::<_, 3>(grid, 1);
    let radius = [0, 1, 2].map(|axis| windows(fusion).map(|(.., radius)| radius[axis]).max().unwrap_or(0));
    let mut plane =
        Plane { rank, shape: [height, length], threads, across: across.min(threads), width: 1, radius: radius[2] };
    let mut most_packs = most_cells(fusion, rank, usual_cells);
    let widest = if rank == 3 { 1 } else { widest_pack(job, &plane, most_packs, limits) };
    plane.width = streams.pack(job, tuning, Request::new(output_width(job, widest, length), length));
    streams.pack_outputs(job, plane.width);
    let mut fills = SmallVec::<[Fill; 4]>::new();
    for (index, element, _) in windows(fusion) {
        let operand = &job.operands[index];
        params.wide |= is_beyond_narrow_indices(operand.reach_with_aprons().count);
        fills.push(if rank == 3 { Fill::PLAIN } else { Fill::new(element, operand, plane.shape, widest > 1) });
    }
    if plane.width > 1 && fills.iter().any(|fill| fill.walk == Walk::Turned) {
        plane.across = ACROSS_TURNED;
    } else if plane.width > 1 {
        most_packs = most_packs.min(usual_cells / 2);
    }

    let counts_for = |tiling: Tiling| [0, 1].map(|axis| shape[axis + 1].div_ceil(tiling.shape[axis]));
    // A small array gets small tiles, so that every SM has work. A block of planes should still take a few.
    let most_blocks = |packs: usize| {
        counts_for(plane.tiling(packs, tuning)).iter().product::<usize>() * items * shape[0].div_ceil(2 + 4 * radius[0])
    };
    while most_packs > 2 && most_blocks(most_packs) < tuning.stencil_blocks_per_sm * limits.multiprocessors {
        most_packs /= 2;
    }
    let bytes_for = |tiling: Tiling| shared_bytes(fusion, rank, tiling.shape, &fills);
    let tilings = || (0..=most_packs.ilog2()).rev().map(|power| plane.tiling(1 << power, tuning));
    let fits = |limit: usize| tilings().find(|tiling| bytes_for(*tiling) <= limit);
    let tiled = fits(limits.shared_bytes_per_block / RESIDENT_BLOCKS).or_else(|| fits(limits.shared_bytes_per_block));
    let tiling = tiled.unwrap_or_else(|| plane.tiling(1, tuning));
    let counts = counts_for(tiling);
    params.field(|_| "Grid grid;".into(), shape.map(|length| length as u64));
    params.divisor("tiles_y", counts[0]);
    params.divisor("tiles_x", counts[1]);
    let mut chunks = shape[0];
    if rank == 3 && tiled.is_some() {
        let planes = planes_per_block(shape[0], items * counts[0] * counts[1], radius[0], limits);
        params.number("planes", planes);
        chunks = shape[0].div_ceil(planes);
    }

    params.divisor("tiles_z", chunks);

    let staging = match tiled.map_or(0, bytes_for) {
        0 => Staging::Direct,
        shared_bytes if rank == 3 => Staging::Planes { shared_bytes },
        shared_bytes => Staging::Tile { shared_bytes },
    };
    let fills = fills.iter().map(|fill| fill.for_height(tiling.shape[0])).collect();
    let launch =
        Launch { shared_bytes: staging.shared_bytes(), ..Launch::new(items * chunks * counts[0] * counts[1], threads) };
    Choice::one_launch(
        Schedule::Stencil(Stencil { rank, has_items: !batch.is_empty(), threads, tiling, fills, staging }),
        launch,
    )
}

macro_rules! library {
    ($own:literal) => {
        concat!(
            include_str!("../warp.cuh"),
            include_str!("../spread.cuh"),
            include_str!("../edges.cuh"),
            include_str!("common.cuh"),
            include_str!($own)
        )
    };
}

impl Stencil {
    pub fn parts(&self, fusion: &Fusion, packing: &Packing, module: &mut Module) -> Parts {
        let [mut members, mut fills, mut ghosts, mut primes, mut deposits, mut fetches] = [const { String::new() }; 6];
        for ((index, element, [z, y, x]), fill) in windows(fusion).zip(&self.fills) {
            let (tile, source, newest) =
                (format!("tiles.in{index}"), format!("p.in{index}, p.stride{index}, p.grid, corner"), 2 * z);
            let moves = match self.staging {
                Staging::Tile { .. } => format!(", {}", fill.arguments(element, module)),
                Staging::Direct | Staging::Planes { .. } => String::new(),
            };
            members += &format!("    Tile<{}, {z}, {y}, {x}{moves}> in{index};\n", module.ty(element));
            fills += &format!("    {tile}.fill<INNER>({source});\n");
            ghosts += &format!("        {tile}.fill_ghosts({source});\n");
            primes +=
                &format!("    {tile}.prime({source});\n    auto held{index} = {tile}.fetch({source}, {newest});\n");
            deposits += &format!("        {tile}.deposit(held{index}, {source}, z + {newest});\n");
            fetches +=
                &format!("        if (z + 1 < planes) held{index} = {tile}.fetch({source}, z + 1 + {newest});\n");
        }
        let [y, x] = [1, 2].map(|axis| windows(fusion).map(|(.., radius)| radius[axis]).max().unwrap_or(0));
        let flat = format!("constexpr Index REACH_Y = {y}, REACH_X = {x};\n") + include_str!("tile.cu");
        let (summary, library, template, values) = match self.staging {
            Staging::Direct => (
                "No tile with this halo fits in shared memory, so windows read global memory.",
                library!("direct.cuh"),
                &flat[..],
                vec![("FILLS", fills), ("GHOSTS", ghosts)],
            ),
            Staging::Tile { .. } => (
                "A block copies a tile and its halo to shared memory, and each thread computes CELLS packs of WIDTH cells.",
                library!("tile.cuh"),
                &flat[..],
                vec![("FILLS", fills), ("GHOSTS", ghosts)],
            ),
            Staging::Planes { .. } => (
                "A block streams planes through registers and a ring in shared memory, and each thread computes CELLS cells of each.",
                library!("planes.cuh"),
                include_str!("planes.cu"),
                vec![("PRIMES", primes), ("DEPOSITS", deposits), ("FETCHES", fetches)],
            ),
        };
        let mut constants = vec![
            ("RANK", window_rank(fusion)),
            ("AXES", self.rank),
            ("HAS_ITEMS", self.has_items.into()),
            ("CELLS", self.tiling.packs),
            ("WIDTH", self.tiling.width),
            ("DOWN", self.tiling.down),
            ("TILE_Y", self.tiling.shape[0]),
            ("TILE_X", self.tiling.shape[1]),
            ("SHARED_BYTES", self.staging.shared_bytes()),
        ];
        if !matches!(self.staging, Staging::Planes { .. }) {
            constants.push(("SPREADS", packing.needs_whole_warps().into()));
        }
        Parts {
            library,
            declarations: format!("struct Tiles {{\n{members}}};\n\n"),
            evaluation: Evaluation::WithWindows,
            values,
            ..Parts::new(summary, self.threads, &constants, template)
        }
    }
}
