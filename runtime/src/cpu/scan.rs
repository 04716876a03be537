//! Scans, which work in place in the output, in two phases.
//!
//! The first phase goes up a tree. It leaves at each element the total of the longest aligned run that ends
//! there. The second phase goes down the tree, and joins those runs. Both take one tile at a time. Between
//! them, the last elements of the tiles are scanned in the same way.

use std::ops::Range;

use kernelsmith_codegen::geometry::Sequences;

use super::blocks::{BLOCK, Blocks};
use super::threads::{PARALLEL_WORK, share_caught};
use super::walk::Walk;
use super::{Outcome, Work, strided};
use crate::backend::Memo;
use crate::backend::host::frame::{advanced, pointers};
use crate::kernel::combining::Lattice;
use crate::kernel::unwind::{Caught, catch};

/// How much of the first-level cache a tile takes. A tile with long rows is larger than this.
const TILE_BYTES: usize = 16 << 10;
const MIN_TILE_ROWS: usize = 32;

struct Scan<'a> {
    work: Work<'a>,
    sequences: Sequences,
    walk: &'a Walk,
    sizes: &'a [usize],
    /// This is 1 for an exclusive scan. Its results are stored one place later, and its last element is never
    /// combined.
    shift: usize,
    /// The size of a tile.
    rows: usize,
    columns: usize,
}

/// Some elements of some sequences.
struct Tile {
    outer: Range<usize>,
    elements: Range<usize>,
    columns: Range<usize>,
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let walk = Walk::kept_in(memo, || Walk::row_major(work));
    let (sequences, sizes) = (work.job().sequences(), &walk.output_sizes[..]);
    let columns = sequences.inner.min(BLOCK);
    let rows = 1 << (TILE_BYTES / (columns * sizes.iter().sum::<usize>())).max(MIN_TILE_ROWS).ilog2();
    Scan { work, walk, sequences, sizes, shift: work.job().identity().is_some().into(), rows, columns }.scan_totals(1)
}

impl Scan<'_> {
    /// Scans the totals that are `scale` elements apart.
    fn scan_totals(&self, scale: usize) -> Outcome {
        let spans = || (0..self.rows.ilog2()).map(move |level| scale << level);
        let up = |tile: &Tile| spans().for_each(|span| self.combine(tile, span, tile.elements.start + 2 * span));
        let down = |tile: &Tile| {
            let first = |span: usize| if tile.elements.start == 0 { 3 * span } else { tile.elements.start + span };
            spans().rev().for_each(|span| self.combine(tile, span, first(span)));
        };
        if self.sequences.length <= scale * self.rows {
            return self.each_tile(scale, scale == 1, &|tile| {
                up(tile);
                down(tile);
            });
        }
        self.each_tile(scale, scale == 1, &up)?;
        self.scan_totals(scale * self.rows)?;
        self.each_tile(scale, false, &down)
    }

    fn each_tile(&self, scale: usize, fill: bool, visit: &(dyn Fn(&Tile) + Sync)) -> Outcome {
        let (Sequences { outer, length, inner }, reach) = (self.sequences, scale * self.rows);
        let (tiles, strips) = (length.div_ceil(reach), inner.div_ceil(self.columns));
        // Short sequences share a tile.
        let group = if tiles == 1 && strips == 1 { (reach / length).max(1) } else { 1 };
        let count = outer.div_ceil(group) * tiles * strips;
        let part = |index: usize, size: usize, end: usize| index * size..end.min((index + 1) * size);
        let each = self.walk.work_per_position;
        let span = (PARALLEL_WORK / 2 / each / (self.rows * self.columns)).max(1);
        share_caught(
            self.work,
            count.div_ceil(span),
            (self.work.job().count() / scale).saturating_mul(each),
            &|tasks| {
                let mut blocks =
                    Blocks::new(self.work, self.walk, self.work.job().count().min(self.rows * self.columns))?;
                Ok(tasks.units(span, count).try_for_each(|number| {
                    let tile = Tile {
                        outer: part(number / strips / tiles, group, outer),
                        elements: part(number / strips % tiles, reach, length),
                        columns: part(number % strips, self.columns, inner),
                    };
                    if fill {
                        self.fill(&mut blocks, &tile)?;
                    }
                    catch(|| visit(&tile))
                }))
            },
        )
    }

    /// Computes a tile's values into the output.
    fn fill(&self, blocks: &mut Blocks, tile: &Tile) -> Caught {
        let (job, Sequences { length, inner, .. }) = (self.work.job(), self.sequences);
        let (outputs, width) = (pointers(job.outputs), tile.columns.len());
        let position = |row: usize| row * inner + tile.columns.start;
        let mut compute = |rows: Range<usize>, to: usize| {
            let together = if width == inner { rows.len().max(1) } else { 1 };
            rows.clone().step_by(together).try_for_each(|row| {
                let targets = advanced(&outputs, self.sizes, position(to + row - rows.start));
                // SAFETY: the positions are in the domain, and no other tile writes where they go.
                unsafe { blocks.compute(position(row)..position(row) + together * width, &targets) }
                    .map_err(|failed| failed.panic)
            })
        };
        let (first, end) =
            (tile.outer.start * length + tile.elements.start, (tile.outer.end - 1) * length + tile.elements.end);
        if self.shift == 0 || tile.elements.end < length {
            return compute(first..end, first + self.shift);
        }
        // An exclusive scan has no result for a sequence's last element, but that element could still fault. So
        // it is computed into the first place, which the identity then overwrites.
        compute(first..end - 1, first + 1)?;
        compute(end - 1..end, end - length)?;
        let identity = job.identity().expect("the scan is exclusive");
        for outer in tile.outer.clone() {
            let targets = advanced(&outputs, self.sizes, position(outer * length));
            for ((to, strand), size) in targets.into_iter().zip(identity).zip(self.sizes) {
                // SAFETY: only the tile that ends a sequence writes its first row.
                unsafe { strided::copy(to, 1, strand.bytes.as_ptr(), 0, *size, width) };
            }
        }
        Ok(())
    }

    /// Does one level of the tree. Element `end - 1` is combined with the element `span` before it, and the
    /// same is done every `2 * span` elements, up to the end of the tile.
    fn combine(&self, tile: &Tile, span: usize, end: usize) {
        let Sequences { length, inner, .. } = self.sequences;
        let Some(further) = tile.elements.end.min(length - self.shift).checked_sub(end) else { return };
        let lattice = Lattice {
            strands: &pointers(self.work.job().outputs),
            first: (tile.outer.start * length + end - 1 + self.shift) * inner + tile.columns.start,
            distance: span * inner,
            counts: [tile.outer.len(), further / (2 * span) + 1],
            strides: [length * inner, 2 * span * inner],
            width: tile.columns.len(),
        };
        // SAFETY: it writes inside the tile. Outside it reads only the end of the tile before, which is final.
        unsafe { (self.work.combining().scan)(&lattice) }
    }
}
