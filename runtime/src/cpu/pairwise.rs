//! Pairwise folds. Each fold must take its row's elements in order, so a vector holds the folds of several rows
//! of y.
//!
//! Those rows are first packed into a panel, which has element 0 of each row, then element 1, and so on.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Operand, Source};

use super::blocks::{BLOCK, Blocks};
use super::threads::share;
use super::walk::Walk;
use super::{Outcome, Work, reference, strided};
use crate::backend::Memo;
use crate::backend::host::frame::Scratch;
use crate::backend::host::strided::{PREFETCHED_BYTES, lines};
use crate::kernel::entry::Fast;
use crate::kernel::folding::{Folding, TILE_ROWS, Tile};
use crate::kernel::unwind::catch;

/// The size of the panels that one task reuses. They should stay in the second-level cache.
const PANEL_BYTES: usize = 128 << 10;
/// How many rows of x a task takes. That is enough to pay for packing its panels.
const TASK_ROWS: usize = 64 * TILE_ROWS;

struct Rows<'a> {
    operand: &'a Operand<'a>,
    size: usize,
}

impl Rows<'_> {
    /// An index past the end gives the last row. So a tile's spare rows can only repeat a fault that a real row
    /// has.
    fn row(&self, index: usize) -> *const u8 {
        let offset = index.min(self.operand.shape[0] - 1) as isize * self.operand.strides[0];
        (self.operand.address as *const u8).wrapping_offset(offset * self.size as isize)
    }

    fn lines(&self, index: usize) -> impl Iterator<Item = *const u8> {
        lines(
            self.row(index),
            if self.operand.strides[1] == 1 { (self.operand.shape[1] * self.size).min(PREFETCHED_BYTES) } else { 0 },
        )
    }
}

/// `inputs` are those that hold the two sets of rows.
pub fn run(work: Work, inputs: [usize; 2], memo: &mut Memo) -> Outcome {
    let (job, step) = (work.job(), &work.job().fusion.steps[0]);
    let Fast::Pairwise(Folding { tile: fold, panel_width }) = work.functions()[0].host.fast else {
        unreachable!("a fold comes first")
    };
    let [x, y] =
        inputs.map(|input| Rows { operand: &job.operands[input], size: job.fusion.inputs[input].element().size() });
    let (height, width, depth) = (job.domain[0], job.domain[1], x.operand.shape[1]);
    let panel_bytes = panel_width * depth * y.size;
    let breadth =
        (PANEL_BYTES / panel_bytes.max(1)).clamp(1, BLOCK / panel_width).min(width.div_ceil(panel_width)) * panel_width;
    let bands = height.div_ceil(TASK_ROWS);
    let sizes: Vec<_> = step.kernel.results.iter().map(|ty| ty.size()).collect();
    let walk = Walk::kept_in(memo, || Walk::row_major(work));

    share(bands * width.div_ceil(breadth), job.count().saturating_mul(depth + 16), &|tasks| {
        let mut blocks = Blocks::new(work, walk, breadth)?;
        let packed = Scratch::new([breadth * depth * y.size].into_iter())?;
        let results = Scratch::new(sizes.iter().map(|size| size * TILE_ROWS * breadth))?;
        let (mut packed_from, mut ahead) = (None, Vec::new());
        while let Some(task) = tasks.claim() {
            let (left, top) = (task / bands * breadth, task % bands * TASK_ROWS);
            let columns = left..width.min(left + breadth);
            let panel_count = columns.len().div_ceil(panel_width);
            if packed_from.replace(left) != Some(left) {
                for column in 0..panel_count * panel_width {
                    let to = packed.strands[0]
                        .wrapping_add(column / panel_width * panel_bytes + column % panel_width * y.size);
                    // SAFETY: the row has `depth` elements, and so has this column of its panel.
                    unsafe {
                        strided::copy(to, panel_width, y.row(left + column), y.operand.strides[1], y.size, depth)
                    };
                }
            }
            let positions = |row: usize| -> Range<usize> { row * width + columns.start..row * width + columns.end };
            let mut band = |first: usize| {
                let rows = first..height.min(first + TILE_ROWS);
                let x_rows = std::array::from_fn(|row| x.row(first + row));
                ahead.clear();
                for row in rows.clone() {
                    for (address, size) in job.outputs.iter().zip(&walk.output_sizes) {
                        ahead.extend(lines(
                            (*address as *const u8).wrapping_add(positions(row).start * size),
                            columns.len() * size,
                        ));
                    }
                    ahead.extend(x.lines(row + TILE_ROWS));
                }
                // Each band fetches its share of the rows that this thread is likely to pack next.
                if bands == 1 {
                    let next = left + rayon::current_num_threads() * breadth;
                    let share = breadth.div_ceil((height - top).min(TASK_ROWS).div_ceil(TILE_ROWS));
                    let start = next + (first - top) / TILE_ROWS * share;
                    ahead.extend((start..start + share).flat_map(|row| y.lines(row)));
                }
                let tile = Tile {
                    ahead: &ahead,
                    x_rows,
                    x_stride: x.operand.strides[1],
                    panels: packed.strands[0],
                    panel_count,
                    depth,
                    results: &results.strands,
                };
                // SAFETY: the rows and panels are `depth` long, and the results have room for the widest tile.
                catch(|| unsafe { fold(&tile) })
                    .map_err(|panic| reference::replay(work, rows.clone().map(positions), &panic))?;
                for row in rows {
                    for (component, (start, size)) in results.strands.iter().zip(&sizes).enumerate() {
                        let value = walk.numbering.value(Source::Step { step: 0, component });
                        blocks.frame.pointers[value] =
                            start.wrapping_add((row - first) * panel_count * panel_width * size);
                    }
                    // SAFETY: no other task has these positions.
                    let stored = unsafe { blocks.store(positions(row)) };
                    stored.map_err(|failed| reference::replay(work, [failed.positions], &failed.panic))?;
                }
                Ok(())
            };
            // Tasks are not in row-major order, so a later one may hold a lower fault.
            if let Err(stopped) = (top..height.min(top + TASK_ROWS)).step_by(TILE_ROWS).try_for_each(&mut band) {
                tasks.note(stopped);
            }
        }
        Ok(())
    })
}
