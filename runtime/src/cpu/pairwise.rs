//! Pairwise folds. Each fold must take its row's elements in order, so a vector holds the folds of several rows
//! of y.
//!
//! Those rows are first packed into a panel, which has element 0 of each row, then element 1, and so on.

use std::mem::MaybeUninit;
use std::ops::Range;

use kernelsmith_codegen::fusion::{Job, Source};
use kernelsmith_codegen::geometry::{offset, unravel};

use super::blocks::{BLOCK, Blocks};
use super::threads::{self, share};
use super::walk::{Access, Walk, kept_in};
use super::{Outcome, Work, reference, strided};
use crate::backend::Memo;
use crate::backend::host::frame::{Scratch, advanced, pointers};
use crate::backend::host::strided::{PREFETCHED_BYTES, ROWS_AHEAD};
use crate::ground::host_memory::{CACHE_LINE, prefetch};
use crate::kernel::entry::Fast;
use crate::kernel::folding::{Folding, TILE_ROWS, Tile};
use crate::kernel::processor::second_level_cache;
use crate::kernel::unwind::catch;

/// How many rows of x a task takes. That is enough to pay for packing its panels.
const TASK_ROWS: usize = 64 * TILE_ROWS;

/// The size of the panels that one task reuses. They should stay in the second-level cache, while x passes through it.
fn reused_bytes() -> usize {
    (second_level_cache() / 16 * 5).clamp(160 << 10, 640 << 10)
}

/// One matrix.
struct Rows {
    start: *const u8,
    shape: [usize; 2],
    strides: [isize; 2],
    size: usize,
}

impl Rows {
    /// An input's matrix for one item of the batch.
    fn of(job: &Job, input: usize, item: usize) -> Self {
        let (operand, size) = (&job.operands[input], job.fusion.inputs[input].element().size());
        let (batch, shape) = operand.shape.split_last_chunk().expect("it has two axes or more");
        let skipped = offset(&unravel(item, batch), operand.strides) * size as isize;
        let start = (operand.address as *const u8).wrapping_offset(skipped);
        Self { start, shape: *shape, strides: strided::last_two(operand.strides), size }
    }

    /// An index past the end gives the last row. So a panel's spare rows can only repeat a fault that a real row
    /// has.
    fn row(&self, index: usize) -> *const u8 {
        self.start.wrapping_offset(index.min(self.shape[0] - 1) as isize * self.strides[0] * self.size as isize)
    }

    /// Packs some rows into panels, each of which has `width` of them.
    ///
    /// # Safety
    /// There is room for the panels, and the rows are the operand's.
    unsafe fn pack(&self, rows: Range<usize>, width: usize, panels: *mut u8) {
        let ([count, depth], [down, along]) = (self.shape, self.strides);
        let are_lines = down == 1 && (width * self.size).is_multiple_of(CACHE_LINE);
        let done = if are_lines { rows.len() / width } else { 0 };
        // SAFETY: the caller's promise.
        unsafe { self.pack_lines(rows.start, [done, width * self.size], panels) };
        for (number, first) in rows.step_by(width).enumerate().skip(done) {
            let (panel, real) = (panels.wrapping_add(number * depth * width * self.size), width.min(count - first));
            let spare = panel.wrapping_add(real * self.size);
            // SAFETY: the caller's promise.
            unsafe {
                strided::copy_rectangle((panel, width), (self.row(first), [along, down]), self.size, [depth, real]);
                strided::copy_rectangle(
                    (spare, width),
                    (self.row(count), [along, 0]),
                    self.size,
                    [depth, width - real],
                );
            }
        }
    }

    /// Where neighbouring rows are neighbours in memory, this fills several panels in one trip over that memory. Each
    /// takes `bytes` from each place along the rows.
    ///
    /// # Safety
    /// As [`Rows::pack`], for panels that are full.
    unsafe fn pack_lines(&self, first: usize, [count, bytes]: [usize; 2], panels: *mut u8) {
        type Line = MaybeUninit<[u8; CACHE_LINE]>;
        let (depth, pitch, lines) = (self.shape[1], self.strides[1] * self.size as isize, bytes / CACHE_LINE);
        for k in 0..if count == 0 { 0 } else { depth } {
            let from = self.row(first).wrapping_offset(k as isize * pitch).cast::<Line>();
            for panel in 0..count {
                let to = panels.wrapping_add((panel * depth + k) * bytes).cast::<Line>();
                for line in 0..lines {
                    let from = from.wrapping_add(panel * lines + line);
                    prefetch(from.cast::<u8>().wrapping_offset(ROWS_AHEAD as isize * pitch));
                    // SAFETY: the caller's promise.
                    unsafe { to.add(line).write(from.read()) };
                }
            }
        }
    }

    /// The bytes of a row that are worth fetching ahead of time.
    fn start_of(&self, index: usize) -> Option<(*const u8, usize)> {
        (self.strides[1] == 1).then(|| (self.row(index), (self.shape[1] * self.size).min(PREFETCHED_BYTES)))
    }
}

/// `inputs` are those that hold the two sets of rows.
pub fn run(work: Work, inputs: [usize; 2], memo: &mut Memo) -> Outcome {
    let (job, step) = (work.job(), &work.job().fusion.steps[0]);
    let Fast::Pairwise(folding) = work.functions()[0].host.fast else { unreachable!("a fold comes first") };
    let [x, y] = inputs.map(|input| Rows::of(job, input, 0));
    let ([height, depth], width) = (x.shape, y.shape[0]);
    let (Folding { tile: fold, panel_width }, items) = (folding(width), job.count() / (height * width));
    let panel_bytes = panel_width * depth * y.size;
    let breadth = (reused_bytes() / panel_bytes.max(1)).clamp(1, BLOCK / panel_width).min(width.div_ceil(panel_width))
        * panel_width;
    // Narrow rows of results lie end to end, so many are finished together.
    let is_narrow = breadth >= width && width * TILE_ROWS < BLOCK / 2;
    let together = if is_narrow { (BLOCK - 1) / width / TILE_ROWS * TILE_ROWS } else { TILE_ROWS };
    let task_rows = TASK_ROWS.max(together * (TASK_ROWS / depth.max(1)).min(8)).next_multiple_of(together);
    // If there are plenty of panels, each is packed by one thread only.
    let strips = width.div_ceil(breadth);
    let task_rows = if items * strips >= 8 * threads::available() { task_rows.max(height) } else { task_rows };
    let bands = height.div_ceil(task_rows);
    let sizes: Vec<_> = step.kernel.results.iter().map(|ty| ty.size()).collect();
    let walk = kept_in(memo, || Walk::row_major(work));
    let own = (0..sizes.len()).map(|component| Source::Step { step: 0, component });
    let is_final = walk.steps.is_empty() && walk.placing.is_none() && own.eq(job.fusion.outputs.iter().copied());

    share(items * bands * strips, job.count().saturating_mul(depth + 16), &|tasks| {
        let mut blocks = Blocks::new(work, walk, if is_narrow { together * width } else { breadth })?;
        let packed = Scratch::new([breadth / panel_width * panel_bytes].into_iter())?;
        let results = Scratch::new(sizes.iter().map(|size| size * (together * breadth.min(width) + panel_width)))?;
        let (mut packed_from, mut ahead) = (None, Vec::new());
        while let Some(task) = tasks.claim() {
            let (item, left, top) = (task / bands / strips, task / bands % strips * breadth, task % bands * task_rows);
            let [x, y] = inputs.map(|input| Rows::of(job, input, item));
            let columns = left..width.min(left + breadth);
            let panel_count = columns.len().div_ceil(panel_width);
            if packed_from.replace((y.start, left)) != Some((y.start, left)) {
                // SAFETY: the scratch has room for the widest task's panels.
                unsafe { y.pack(columns.clone(), panel_width, packed.strands[0]) };
            }
            let row_start = |row: usize| (item * height + row) * width;
            let positions =
                |row: usize| -> Range<usize> { row_start(row) + columns.start..row_start(row) + columns.end };
            let is_in_place = is_final && columns.len().is_multiple_of(panel_width);
            let mut band = |first: usize| {
                let rows = first..height.min(first + together);
                ahead.clear();
                for row in rows.clone().filter(|_| !is_narrow) {
                    // Results that go straight to their place are written from the first panel on.
                    let first = positions(if is_in_place { row + TILE_ROWS } else { row }).start;
                    let run =
                        |address: u64, size| ((address as *const u8).wrapping_add(first * size), columns.len() * size);
                    ahead
                        .extend(job.outputs.iter().zip(&walk.output_sizes).map(|(address, size)| run(*address, *size)));
                    let dense = walk.streams.iter().filter(|stream| stream.access == Access::Dense);
                    ahead.extend(dense.map(|stream| run(job.operands[stream.input].address, stream.size)));
                    ahead.extend(x.start_of(row + TILE_ROWS));
                }
                // Each band fetches its share of the rows that this thread is likely to pack next.
                if bands == 1 && !is_narrow {
                    let next = left + threads::available() * breadth;
                    let share = breadth.div_ceil((height - top).div_ceil(TILE_ROWS));
                    let start = next + (first - top) / TILE_ROWS * share;
                    ahead.extend((start..start + share).flat_map(|row| y.start_of(row)));
                }
                // What a narrow band's last panel overhangs must be this task's own, and still to be written.
                let is_direct =
                    is_in_place || (is_final && is_narrow && rows.end + panel_width <= height.min(top + task_rows));
                let targets = is_direct.then(|| advanced(&pointers(job.outputs), &sizes, positions(first).start));
                let tile = Tile {
                    ahead: &ahead,
                    x: x.row(first),
                    x_strides: x.strides,
                    rows: rows.len(),
                    pitch: if is_direct { width } else { columns.len() },
                    panels: packed.strands[0],
                    panel_count,
                    depth,
                    results: targets.as_ref().unwrap_or(&results.strands),
                };
                // SAFETY: the rows and panels are `depth` long, and the results have room for the widest tile.
                catch(|| unsafe { fold(&tile) })
                    .map_err(|panic| reference::replay(work, rows.clone().map(positions), &panic))?;
                // A strided output is stored in pieces, and each piece would start at the first of the fold's results.
                let joined = if is_narrow && walk.placing.as_ref().is_none_or(|placing| !placing.is_direct) {
                    rows.len()
                } else {
                    1
                };
                for row in rows.step_by(joined).filter(|_| !is_direct) {
                    for (component, (start, size)) in results.strands.iter().zip(&sizes).enumerate() {
                        let value = walk.numbering.value(Source::Step { step: 0, component });
                        blocks.frame.pointers[value] = start.wrapping_add((row - first) * columns.len() * size);
                    }
                    // SAFETY: no other task has these positions.
                    let stored = unsafe { blocks.store(positions(row).start..positions(row + joined - 1).end) };
                    stored.map_err(|failed| reference::replay(work, [failed.positions], &failed.panic))?;
                }
                Ok(())
            };
            // Tasks are not in row-major order, so a later one may hold a lower fault.
            if let Err(stopped) = (top..height.min(top + task_rows)).step_by(together).try_for_each(&mut band) {
                tasks.note(stopped);
            }
        }
        Ok(())
    })
}
