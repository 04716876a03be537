//! Elementwise, stencil and gather passes.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Pattern};

use super::blocks::{BLOCK, Blocks};
use super::threads::{self, Deal, PARALLEL_WORK, share};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work, reference};
use crate::backend::Memo;
use crate::ground::host_memory::CACHE_LINE;
use crate::kernel::processor::second_level_cache;

/// The most positions of a row that a tile spans.
const TILE_WIDTH: usize = 1024;
/// A stencil's task has up to this many rows, so that it reads few of them for its halo alone.
const STENCIL_ROWS: usize = 32;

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
    // Only tasks in row-major order can tell which fault comes first.
    let can_fail = work.job().fusion.can_fail();
    if let Some(tiles) = Tiles::of_transposed(walk).or_else(|| Tiles::of_stencil(work, walk)).filter(|_| !can_fail) {
        return share(Deal::InRuns(tiles.count()), total, &|tasks| {
            let mut blocks = Blocks::new(work, walk, tiles.width)?.in_tiles_of(tiles.width)?;
            std::iter::from_fn(|| tasks.claim())
                .flat_map(|tile| tiles.rows(tile))
                .try_for_each(|row| store(&mut blocks, row))
        });
    }
    // A costly kernel still needs runs that fill its vectors, as long as that leaves each thread many tasks.
    let shortest = (count / (16 * threads::available())).min(BLOCK / 4);
    let row = work.job().domain.last().filter(|_| work.job().fusion.pattern == Pattern::Stencil);
    let shortest =
        row.map_or(shortest, |row| (STENCIL_ROWS * row).min(count / (8 * threads::available())).max(shortest));
    let least = walk.task_length().max(shortest);
    // Tasks start on a whole row or cache line, unless they are too short for that.
    let unit = row.copied().filter(|row| *row < shortest).unwrap_or(if least < CACHE_LINE { 1 } else { CACHE_LINE });
    let span = least.next_multiple_of(unit).min(count);
    let tasks = count.div_ceil(span);
    share(if can_fail { Deal::InOrder(tasks) } else { Deal::InRuns(tasks) }, total, &|tasks| {
        let mut blocks = Blocks::in_order(work, walk, span)?;
        std::iter::from_fn(|| tasks.claim())
            .try_for_each(|task| store(&mut blocks, task * span..count.min((task + 1) * span)))
    })
}

/// Parts of the rows that are neighbours along one axis, and that read the same cache lines.
struct Tiles {
    /// The positions before that axis, along it, and after it.
    shape: [usize; 3],
    height: usize,
    width: usize,
}

impl Tiles {
    /// For an input whose neighbours in memory lie along some other axis than the last.
    fn of_transposed(walk: &Walk) -> Option<Self> {
        let (axis, count) = (walk.crossing?, |shape: &[usize]| shape.iter().product::<usize>());
        let shape = [count(&walk.shape[..axis]), walk.shape[axis], count(&walk.shape[axis + 1..])];
        let width = shape[2].div_ceil(shape[2].div_ceil(TILE_WIDTH));
        Some(Self { shape, height: walk.band_height(width), width }).filter(|tiles| tiles.height > 0)
    }

    /// For a stencil whose planes are so large that those it reads would not stay in the second-level cache.
    fn of_stencil(work: Work, walk: &Walk) -> Option<Self> {
        let job = work.job();
        let bytes = |input: &Input| match input {
            Input::Window(ty, radius) if radius.len() == job.domain.len() => (2 * radius[0] + 1) * ty.size(),
            _ => 0,
        };
        let (&[length, ref rest @ ..], bytes @ 1..) = (job.domain, job.fusion.inputs.iter().map(bytes).sum()) else {
            return None;
        };
        let (plane, unit) = (rest.iter().product::<usize>(), if let [_, row] = rest { *row } else { CACHE_LINE });
        let parts = plane.div_ceil((second_level_cache() / 4 / bytes).max(8 * unit));
        let (width, height) = (plane.div_ceil(parts).next_multiple_of(unit), STENCIL_ROWS);
        (parts > 2 && length > 4 && walk.crossing.is_none()).then_some(Self {
            shape: [1, length, plane],
            height,
            width,
        })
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
