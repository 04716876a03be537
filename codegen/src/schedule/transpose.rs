//! A map with inputs that are contiguous along another axis than its outputs are.
//!
//! A block reads a tile of each such input along the input's own rows, and turns the tile in shared memory.

use smallvec::SmallVec;

use super::packing::{Request, output_width};
use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Schedule, UNROLL_COST, moves};
use crate::cuda::Module;
use crate::fusion::{Fusion, Input, Job, Pattern};
use crate::geometry::Strides;
use crate::tuning::Tuning;

/// The most bytes of turned inputs at one position. With more, a thread's share of the tiles would not fit in registers.
const MAX_BYTES: usize = 16;
const MAX_STREAMS: usize = 4;
/// The shared memory that a kernel can declare without opting in to more.
const STATIC_SHARED_BYTES: usize = 48 << 10;

/// The elements in a pack, where they are narrower than a word. Wider packs would only add bank conflicts.
const NARROW_WIDTH: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Transpose {
    threads: usize,
    /// A tile's length along the axis in which the turned inputs are contiguous.
    tile_y: usize,
    /// A tile's length along the outputs' last axis.
    tile_x: usize,
    /// The elements in a pack.
    width: usize,
    /// The numbers of the inputs that are turned.
    turned: SmallVec<[usize; MAX_STREAMS]>,
}

/// Gives `None` if the plain map serves as well.
pub fn choose(job: &Job, tuning: &Tuning, streams: &mut Streams, params: &mut Params) -> Option<Choice> {
    let (transpose, tiles) =
        Transpose::new(job, tuning, tuning.transpose_threads, STATIC_SHARED_BYTES, streams, params)?;
    let launch = Launch::new(tiles, transpose.threads);
    Some(Choice::one_launch(Schedule::Transpose(transpose), launch))
}

/// A tile's lengths, for axes of these lengths. Where one axis is short, the tile is longer along the other. It gives
/// `None` if most of every tile would be empty.
fn tile_for([height, width]: [usize; 2], mut tile: [usize; 2], tuning: &Tuning) -> Option<[usize; 2]> {
    let cells = tile[0] * tile[1];
    if 2 * height <= tile[0] {
        tile = [height.next_power_of_two(), cells / height.next_power_of_two()];
    } else if 2 * width <= tile[1] {
        tile = [cells / width.next_power_of_two(), width.next_power_of_two()];
    }
    let is_filled = 8 * height.min(tile[0]) * width.min(tile[1]) >= cells;
    (is_filled && height.min(width) >= tuning.transpose_shortest_axis).then_some(tile)
}

impl Transpose {
    /// Also gives the number of tiles. The tiles of the turned inputs may take `room` bytes of shared memory.
    pub fn new(
        job: &Job,
        tuning: &Tuning,
        threads: usize,
        room: usize,
        streams: &mut Streams,
        params: &mut Params,
    ) -> Option<(Self, usize)> {
        let (shape, last) = (streams.shape.clone(), streams.rank() - 1);
        if job.fusion.cost() > UNROLL_COST || streams.accesses.len() > MAX_STREAMS {
            return None;
        }
        let along = |axis: usize| {
            let is_turned = |((_, input), strides): &((usize, &Input), &Strides)| {
                matches!(input, Input::Array(ty) if ty.size() > 0)
                    && strides[axis].abs() == 1
                    && strides[last].abs() > 1
            };
            let turned = job.fusion.streams().zip(&streams.strides).filter(is_turned).map(|((index, _), _)| index);
            let turned: SmallVec<[usize; MAX_STREAMS]> = turned.collect();
            let bytes: usize = turned.iter().map(|index| job.fusion.inputs[*index].element().size()).sum();
            // Narrow elements need a larger tile to fill their sectors, if that is not too much work for a thread.
            let scales: &[usize] = if bytes < 4 && streams.loaded_bytes(job) <= 8 { &[2, 1] } else { &[1] };
            let tiles = scales.iter().filter_map(|scale| {
                let usual = [tuning.transpose_height * scale, tuning.transpose_width * scale];
                tile_for([shape[axis], shape[last]], usual, tuning)
            });
            let fits =
                |[y, x]: &[usize; 2]| (1..=MAX_BYTES.min(room / ((y + 1) * x))).contains(&bytes) && y * x >= threads;
            Some((axis, tiles.into_iter().find(fits)?, turned, bytes))
        };
        let (axis, [tile_y, tile_x], turned, bytes) = (0..last).find_map(along)?;
        let widest = if bytes < 4 { NARROW_WIDTH.min(tile_y).min(tile_x).min(tile_y * tile_x / threads) } else { 1 };
        let is_stored = job.fusion.pattern == Pattern::Map;
        let widest = if is_stored { output_width(job, widest, 0) } else { widest };
        streams.packing.get_or_insert_default().turned = turned.clone();
        let width = streams.pack(job, tuning, Request { turned_axis: axis, ..Request::new(widest, shape[axis]) });
        streams.pack_outputs(job, if is_stored { width } else { 1 });

        let (outer, between) = (shape[..axis].iter().product::<usize>(), shape[axis + 1..last].iter().product());
        let tiles = [shape[axis].div_ceil(tile_y), shape[last].div_ceil(tile_x)];
        params.number("height", shape[axis]);
        params.number("width", shape[last]);
        params.divisor("between", between);
        params.divisor("tiles_y", tiles[0]);
        params.divisor("tiles_x", tiles[1]);
        Some((Self { threads, tile_y, tile_x, width, turned }, outer * between * tiles[0] * tiles[1]))
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Puts `turn_tile` before a schedule's template, with all that it needs but the constant `WIDTH`.
    pub fn add_to(&self, mut parts: Parts, fusion: &Fusion, module: &mut Module) -> Parts {
        let [mut tiles, mut deposits, mut pickups] = [const { String::new() }; 3];
        for &index in &self.turned {
            let element = module.ty(fusion.inputs[index].element());
            tiles += &format!("    __shared__ {element} tile{index}[TILE_X][TILE_Y + 1];\n");
            deposits += &format!("            tile{index}[x][y] = turned[n].in{index}.at[element];\n");
            pickups += &format!("            in[n].in{index}.at[element] = tile{index}[x + element][y];\n");
        }
        parts.values.extend([("TILES", tiles), ("DEPOSITS", deposits), ("PICKUPS", pickups)]);
        parts.constants.extend([("TILE_Y", self.tile_y), ("TILE_X", self.tile_x)]);
        parts.template.insert_str(0, include_str!("turn.cu"));
        parts
    }

    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary = "Transposed inputs are read along their own rows, and turned in shared memory.";
        let parts = Parts::new(summary, self.threads, &[("WIDTH", self.width)], include_str!("transpose.cu"));
        self.add_to(Parts { library: moves::LIBRARY, ..parts }, fusion, module)
    }
}
