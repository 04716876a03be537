//! Time blocking: several passes move down the rows together, each a little behind the one before,
//! so that a row is brought into cache once for all of them.
//!
//! A pass may take a row once every earlier pass has taken it. If one of the two has a window on what the other
//! writes, the earlier one must be `reach` rows further on. That protects both what a pass reads and what it
//! overwrites, so the passes can use the same buffers as if they ran one by one.
//!
//! Each thread takes a chunk of the rows. It cannot know what lies beyond the chunk's ends, so each pass stops
//! as far from them as it lags behind the first pass. That leaves a triangle at each seam between two chunks,
//! and the triangles are filled afterwards.
//!
//! If too few rows fit the cache, as in most 3-D fields, they are cut along the second axis into strips. A thread takes
//! one strip after another, and the passes lag behind each other along that axis by the same rule.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use kernelsmith_codegen::fusion::Input;

use super::blocks::Blocks;
use super::points::{PointRead, PointWrite};
use super::threads::{Deal, Tasks, share};
use super::walk::Walk;
use super::{Outcome, Work};
use crate::backend::Wavefront;
use crate::kernel::processor::second_level_cache;

/// Arrays of this size fit any second-level cache, and gain nothing from blocking.
const SMALL_BYTES: usize = 400 << 10;
/// If too few rows fit the second-level cache, the rows in flight may take this much of the third-level one.
const FAR_BYTES: usize = 4 << 20;
/// A pass takes a band of rows of about this many positions at a time. Each call starts with misses in the
/// first-level cache, which the data has swept, so shorter bands lose more than they gain.
const BAND_POSITIONS: usize = 8192;
const MAX_PASSES: usize = 64;
/// How many steps are taken together in strips. More would make the strips narrower.
const STRIP_STEPS: usize = 8;
/// The fewest positions that a strip has in each row.
const SHORTEST_STRIP: usize = 1024;

#[derive(Clone, Copy)]
struct Rows {
    count: usize,
    length: usize,
    /// How many rows a pass takes at a time.
    band: usize,
}

impl Rows {
    fn of(domain: &[usize]) -> Self {
        let length = domain[1..].iter().product();
        Self { count: domain[0], length, band: (BAND_POSITIONS / length).max(1) }
    }
}

/// How much one step of a loop touches.
pub struct Footprint {
    pub passes: usize,
    /// The bytes at one position, in all the arrays that the step uses.
    pub bytes_per_position: usize,
}

/// How many steps to take together and the length of a strip, or why not to.
pub fn depth(step: &Footprint, field: &Wavefront) -> Result<(usize, Option<usize>), &'static str> {
    let (rows, reach) = (Rows::of(&field.domain), field.reach);
    let row_bytes = rows.length * step.bytes_per_position;
    if rows.count * row_bytes <= SMALL_BYTES {
        return Err("its arrays fit in cache as they are");
    }
    let steps_within = |lag: usize| {
        let lag = lag.min(rows.count / rayon::current_num_threads() / 4);
        lag.checked_div(reach).unwrap_or(MAX_PASSES).min(MAX_PASSES) / step.passes
    };
    let fitting = |bytes: usize| steps_within((bytes / row_bytes).saturating_sub(rows.band + 2 * reach));
    let in_strips = || {
        let steps = steps_within(STRIP_STEPS * step.passes * reach).min(STRIP_STEPS);
        let (across, side_reach, passes) = (*field.domain.get(1)?, field.side_reach?, steps * step.passes);
        let strips = (((passes + 2) * reach + 1) * row_bytes).div_ceil(second_level_cache() / 2);
        let strip = across.div_ceil(strips);
        // Each strip reads again the cells by which its passes lag, and a short one is mostly the cost of its calls.
        let gains = steps >= 2 && strip >= passes * side_reach && strip * (rows.length / across) >= SHORTEST_STRIP;
        gains.then_some((steps, Some(strip)))
    };
    match fitting(second_level_cache() / 4 * 3) {
        near @ 6.. => Ok((near, None)),
        _ => in_strips()
            .or(Some((fitting(FAR_BYTES), None)).filter(|(far, _)| *far >= 2))
            .ok_or("too few of its rows fit in cache, for the rows that a step reads"),
    }
}

/// One thing that is done to each row in its turn.
pub enum Stage<'a> {
    /// A pass over the whole field.
    Pass(Work<'a>),
    Read(&'a PointRead),
    Write(&'a PointWrite<'a>),
}

impl Stage<'_> {
    fn outputs(&self) -> &[u64] {
        match self {
            Self::Pass(work) | Self::Write(PointWrite { work, .. }) => work.job().outputs,
            Self::Read(_) => &[],
        }
    }

    /// Gives `false` if a kernel failed. A pass has `blocks`.
    ///
    /// # Safety
    /// No other thread uses these cells. They hold whole updates of a write.
    unsafe fn take(&self, blocks: Option<&mut Blocks>, cells: Range<usize>) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Pass(_) => blocks.is_some_and(|blocks| blocks.store(cells).is_ok()),
                Self::Write(write) => write.apply(cells).is_ok(),
                Self::Read(read) => {
                    read.record(cells);
                    true
                }
            }
        }
    }

    fn has_window_on(&self, other: &Self) -> bool {
        let Self::Pass(work) = self else { return false };
        let mut inputs = work.job().fusion.inputs.iter().zip(work.job().operands);
        inputs.any(|(input, operand)| matches!(input, Input::Window(..)) && other.outputs().contains(&operand.address))
    }
}

/// How many rows each stage is behind the first.
fn lags(stages: &[Stage], reach: usize) -> Vec<isize> {
    let mut lags: Vec<isize> = Vec::new();
    for stage in stages {
        let is_tied = |earlier: &Stage| stage.has_window_on(earlier) || earlier.has_window_on(stage);
        let tied = stages[..lags.len()].iter().rposition(is_tied).map(|earlier| lags[earlier] + reach as isize);
        lags.push(tied.max(lags.last().copied()).unwrap_or(0));
    }
    lags
}

/// Returns `false` after a fault. The stages run out of order here, so the caller must find which fault comes
/// first.
pub fn run(stages: &[Stage], step: &Wavefront) -> Outcome<bool> {
    let (rows, lags) = (Rows::of(&step.domain), lags(stages, step.reach));
    let lag = lags.last().map_or(0, |last| last.cast_unsigned()) + step.reach;
    // There are more chunks than threads, so that a fast thread can take work from a slow one. Their number is
    // limited so that the seams stay a small part of the rows.
    let (threads, narrowest) = (rayon::current_num_threads(), (4 * lag).max(rows.band));
    let seams = (rows.count / narrowest).clamp(1, threads * (rows.count / (narrowest * threads)).clamp(1, 3));
    // Where the first axis wraps, its two ends meet in a seam like any other. Otherwise the chunks at the ends are half
    // as long as the rest, so that there are still as many seams as threads.
    let (seams, first) = if step.wraps { (seams, 0) } else { (if seams.min(threads) > 1 { seams } else { 0 }, 1) };
    let chunks = seams + first;
    let start = |chunk: usize| match chunk {
        0 => 0,
        _ if chunk == chunks => rows.count as isize,
        _ => ((2 * chunk - first) * rows.count / (2 * seams)) as isize,
    };
    let passes = stages.iter().filter_map(|stage| if let Stage::Pass(pass) = stage { Some(*pass) } else { None });
    // The rows are in cache, and after a fault the whole loop starts again.
    let walk = |pass| Walk { fetches_ahead: false, may_replay: false, ..Walk::row_major(pass) };
    let walks: Vec<_> = passes.map(|pass| (pass, walk(pass))).collect();
    let work = walks.iter().map(|(_, walk)| walk.work_per_position * rows.length).sum::<usize>();
    let strips = strips(stages, step, rows.length);
    let front = Front { stages, walks: &walks, rows: &rows, lags: &lags, strips: &strips, failed: false.into() };

    let is_seam = |chunk: usize| isize::from(step.wraps || (chunk != 0 && chunk != chunks));
    share(Deal::InRuns(chunks), work.saturating_mul(rows.count), &|tasks| {
        front.each(tasks, |chunk, lag| start(chunk) + is_seam(chunk) * lag..start(chunk + 1) - is_seam(chunk + 1) * lag)
    })?;
    share(seams, work.saturating_mul(lag), &|tasks| {
        front.each(tasks, |task, lag| start(task + first) - lag..start(task + first) + lag)
    })?;
    Ok(!front.failed.into_inner())
}

/// For each strip, the positions that each stage takes in a row of this length.
fn strips(stages: &[Stage], step: &Wavefront, length: usize) -> Vec<Vec<Range<usize>>> {
    let is_divisible = stages.iter().all(|stage| !matches!(stage, Stage::Write(write) if write.length() > 1));
    let (Some(strip), Some(reach), true) = (step.strip, step.side_reach, is_divisible) else {
        return vec![vec![0..length; stages.len()]];
    };
    let (across, lags) = (step.domain[1], lags(stages, reach));
    let count = across.div_ceil(strip);
    let edge = |number: usize, lag: isize| match number {
        _ if number == count => length,
        _ => (number * strip).saturating_sub(lag as usize) * (length / across),
    };
    (0..count).map(|number| lags.iter().map(|lag| edge(number, *lag)..edge(number + 1, *lag)).collect()).collect()
}

struct Front<'a> {
    stages: &'a [Stage<'a>],
    /// One for each stage that is a pass.
    walks: &'a [(Work<'a>, Walk)],
    rows: &'a Rows,
    lags: &'a [isize],
    strips: &'a [Vec<Range<usize>>],
    failed: AtomicBool,
}

impl Front<'_> {
    /// Runs the tasks that this thread claims. `extent` is given a task and how many rows a pass lags by, and
    /// returns the rows of that pass. A negative row counts from the end.
    fn each(&self, tasks: &Tasks, extent: impl Fn(usize, isize) -> Range<isize>) -> Outcome {
        let (Rows { count, length, band }, longest) = (*self.rows, self.rows.band * self.rows.length);
        let mut passes =
            self.walks.iter().map(|(pass, walk)| Blocks::new(*pass, walk, longest)).collect::<Result<Vec<_>, _>>()?;
        while let Some(task) = tasks.claim() {
            let extents: Vec<_> = self.lags.iter().map(|lag| (extent(task, *lag), *lag)).collect();
            let start = extents.iter().map(|(rows, lag)| rows.start + lag).min().unwrap_or(0);
            let end = extents.iter().map(|(rows, lag)| rows.end + lag).max().unwrap_or(0);
            for (strip, row) in
                self.strips.iter().flat_map(|strip| (start..end).step_by(band).map(move |row| (strip, row)))
            {
                if self.failed.load(Relaxed) {
                    return Ok(());
                }
                let mut passes = passes.iter_mut();
                for ((stage, (rows, lag)), columns) in self.stages.iter().zip(&extents).zip(strip) {
                    let mut blocks = matches!(stage, Stage::Pass(_)).then(|| passes.next()).flatten();
                    let (low, high) = (rows.start.max(row - lag), rows.end.min(row - lag + band as isize));
                    let parts = [low + count as isize..high.min(0) + count as isize, low.max(0)..high];
                    for part in parts.into_iter().filter(|part| !part.is_empty() && !columns.is_empty()) {
                        // Whole rows follow each other in memory, and so make one run.
                        let together = if columns.len() == length { part.len() } else { 1 };
                        for first in part.step_by(together).map(|row| row as usize * length) {
                            let cells = first + columns.start..first + (together - 1) * length + columns.end;
                            // SAFETY: no other thread has these rows, or reads them in this phase.
                            if !unsafe { stage.take(blocks.as_deref_mut(), cells) } {
                                self.failed.store(true, Relaxed);
                                return Ok(());
                            }
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
