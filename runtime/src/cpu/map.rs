//! Elementwise, stencil and gather passes.

use std::ops::Range;

use super::blocks::{BLOCK, Blocks};
use super::threads::{self, PARALLEL_WORK, share};
use super::walk::{Walk, kept_in, knob};
use super::{Outcome, Work, reference};
use crate::backend::Memo;

/// The most positions of a row that a tile spans.
const TILE_WIDTH: usize = 512;

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let (count, walk) = (work.job().count(), kept_in(memo, || Walk::row_major(work)));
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
            let mut blocks = Blocks::new(work, walk, tiles.width)?.in_tiles_of(tiles.width)?;
            std::iter::from_fn(|| tasks.claim())
                .flat_map(|tile| tiles.rows(tile))
                .try_for_each(|row| store(&mut blocks, row))
        });
    }
    // A costly kernel still needs runs that fill its vectors, as long as that leaves each thread many tasks.
    let shortest = (count / (16 * threads::available())).min(BLOCK / 4);
    let span = walk.task_length().max(shortest).next_power_of_two().min(count);
    share(count.div_ceil(span), total, &|tasks| {
        let mut blocks = Blocks::in_order(work, walk, span)?;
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
    width: usize,
}

impl Tiles {
    fn of(walk: &Walk) -> Option<Self> {
        let (axis, count) = (walk.crossing?, |shape: &[usize]| shape.iter().product::<usize>());
        let shape = [count(&walk.shape[..axis]), walk.shape[axis], count(&walk.shape[axis + 1..])];
        let width = shape[2].div_ceil(shape[2].div_ceil(knob("WIDTH", TILE_WIDTH)));
        Some(Self { shape, height: walk.band_height(width), width }).filter(|tiles| tiles.height > 0)
    }

    fn counts(&self) -> [usize; 2] {
        [self.shape[1].div_ceil(self.height), self.shape[2].div_ceil(self.width)]
    }

    fn count(&self) -> usize {
        self.shape[0] * self.counts().iter().product::<usize>()
    }

    /// The positions of each of a tile's rows.
    fn rows(&self, tile: usize) -> impl Iterator<Item = Range<usize>> {
        let ([_, length, pitch], [bands, columns]) = (self.shape, self.counts());
        let (outer, top, left) =
            (tile / columns / bands, tile / columns % bands * self.height, tile % columns * self.width);
        let starts = (top..length.min(top + self.height)).map(move |row| (outer * length + row) * pitch);
        starts.map(move |start| start + left..start + pitch.min(left + self.width))
    }
}
