//! Elementwise, stencil and gather passes.

use std::ops::Range;

use super::blocks::{BLOCK, Blocks};
use super::threads::{PARALLEL_WORK, share};
use super::walk::{Access, Walk};
use super::{Outcome, Work, reference};
use crate::backend::Memo;
use crate::ground::host_memory::CACHE_LINE;

/// How many positions of a row a tile spans. Each reads a cache line of its own, and those lines stay in
/// the first-level cache until the tile's other rows have used them.
const TILE_WIDTH: usize = 256;
/// A tile reads this many bytes at each of those positions, which is enough for the processor to fetch ahead.
const TILE_DEPTH_BYTES: usize = 4 * CACHE_LINE;

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let (count, walk) = (work.job().count(), Walk::kept_in(memo, || Walk::row_major(work)));
    let total = count.saturating_mul(walk.work_per_position);
    let store = |blocks: &mut Blocks, positions: Range<usize>| {
        // SAFETY: each position is in one task, and in one run of that task.
        unsafe { blocks.store(positions) }.map_err(|failed| reference::replay(work, [failed.positions], &failed.panic))
    };
    if total < PARALLEL_WORK {
        return store(&mut Blocks::new(work, walk, count)?, 0..count);
    }
    // Tiles are not in row-major order, so they could not tell which fault comes first.
    if let Some(tiles) = Tiles::of(walk).filter(|_| !work.job().fusion.can_fail()) {
        return share(tiles.count(), total, &|tasks| {
            let mut blocks = Blocks::new(work, walk, TILE_WIDTH)?;
            std::iter::from_fn(|| tasks.claim())
                .flat_map(|tile| tiles.rows(tile))
                .try_for_each(|row| store(&mut blocks, row))
        });
    }
    // A costly kernel still needs runs that fill its vectors, as long as that leaves each thread many tasks.
    let shortest = (count / (16 * rayon::current_num_threads())).min(BLOCK / 4);
    let span = (PARALLEL_WORK / 2 / walk.work_per_position).max(shortest).next_power_of_two().min(count);
    share(count.div_ceil(span), total, &|tasks| {
        let mut blocks = Blocks::new(work, walk, span)?;
        std::iter::from_fn(|| tasks.claim())
            .try_for_each(|task| store(&mut blocks, task * span..count.min((task + 1) * span)))
    })
}

/// For an input whose neighbours in memory lie along some other axis than the last. Taking whole rows would
/// fetch a cache line for each element, so neighbouring rows along that axis are taken together.
struct Tiles {
    /// The positions before that axis, along it, and after it.
    shape: [usize; 3],
    height: usize,
}

impl Tiles {
    fn of(walk: &Walk) -> Option<Self> {
        walk.streams.iter().filter(|stream| stream.access == Access::Strided).find_map(|stream| {
            let bytes = |stride: isize| stride.unsigned_abs() * stream.size;
            let axis = stream.strides.iter().position(|stride| (1..CACHE_LINE).contains(&bytes(*stride)))?;
            let shape =
                [walk.shape[..axis].iter().product(), walk.shape[axis], walk.shape[axis + 1..].iter().product()];
            let height = TILE_DEPTH_BYTES / bytes(stream.strides[axis]);
            (bytes(stream.stride_in_row()) >= CACHE_LINE && shape[2] > TILE_WIDTH).then_some(Self { shape, height })
        })
    }

    fn counts(&self) -> [usize; 2] {
        [self.shape[1].div_ceil(self.height), self.shape[2].div_ceil(TILE_WIDTH)]
    }

    fn count(&self) -> usize {
        self.shape[0] * self.counts().iter().product::<usize>()
    }

    /// The positions of each of a tile's rows.
    fn rows(&self, tile: usize) -> impl Iterator<Item = Range<usize>> {
        let ([_, length, pitch], [bands, columns]) = (self.shape, self.counts());
        let (outer, top, left) =
            (tile / columns / bands, tile / columns % bands * self.height, tile % columns * TILE_WIDTH);
        let starts = (top..length.min(top + self.height)).map(move |row| (outer * length + row) * pitch);
        starts.map(move |start| start + left..start + pitch.min(left + TILE_WIDTH))
    }
}
