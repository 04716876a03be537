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
        Self { count: domain[0], length, band: (super::walk::knob("BAND", BAND_POSITIONS) / length).max(1) }
    }
}

/// How much one step of a loop touches.
pub struct Footprint<'a> {
    pub domain: &'a [usize],
    pub passes: usize,
    /// The bytes at one position, in all the arrays that the step uses.
    pub bytes_per_position: usize,
}

/// How many steps to take together, or why not to.
pub fn depth(step: &Footprint, reach: usize) -> Result<usize, &'static str> {
    let rows = Rows::of(step.domain);
    let row_bytes = rows.length * step.bytes_per_position;
    if rows.count * row_bytes <= SMALL_BYTES {
        return Err("its arrays fit in cache as they are");
    }
    let chunk = rows.count / rayon::current_num_threads();
    let fitting = |bytes: usize| {
        let lag = (bytes / row_bytes).saturating_sub(rows.band + 2 * reach).min(chunk / 4);
        lag.checked_div(reach).unwrap_or(MAX_PASSES).min(MAX_PASSES) / step.passes
    };
    match [super::walk::knob("NEAR", second_level_cache() / 4 * 3), super::walk::knob("FAR", FAR_BYTES)].map(fitting) {
        [near, _] if near >= 6 => Ok(near),
        [_, far] if far >= 2 => Ok(far),
        _ => Err("too few of its rows fit in cache, for the rows that a step reads"),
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
    let chunks = (rows.count / narrowest).clamp(1, threads * (rows.count / (narrowest * threads)).clamp(1, 3));
    let seam = |chunk: usize| (chunk * rows.count / chunks) as isize;
    let passes = stages.iter().filter_map(|stage| if let Stage::Pass(pass) = stage { Some(*pass) } else { None });
    let walks: Vec<_> = passes.map(|pass| (pass, Walk::row_major(pass))).collect();
    let work = walks.iter().map(|(_, walk)| walk.work_per_position * rows.length).sum::<usize>();
    let front = Front { stages, walks: &walks, rows: &rows, lags: &lags, failed: false.into() };

    // Where the first axis wraps, its two ends meet in a seam like any other.
    let is_seam = |chunk: usize| isize::from(step.wraps || (chunk != 0 && chunk != chunks));
    share(Deal::InRuns(chunks), work.saturating_mul(rows.count), &|tasks| {
        front.each(tasks, |chunk, lag| seam(chunk) + is_seam(chunk) * lag..seam(chunk + 1) - is_seam(chunk + 1) * lag)
    })?;
    let first = usize::from(!step.wraps);
    share(chunks - first, work.saturating_mul(lag), &|tasks| {
        front.each(tasks, |task, lag| seam(task + first) - lag..seam(task + first) + lag)
    })?;
    Ok(!front.failed.into_inner())
}

struct Front<'a> {
    stages: &'a [Stage<'a>],
    /// One for each stage that is a pass.
    walks: &'a [(Work<'a>, Walk)],
    rows: &'a Rows,
    lags: &'a [isize],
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
            for row in (start..end).step_by(band) {
                if self.failed.load(Relaxed) {
                    return Ok(());
                }
                let mut passes = passes.iter_mut();
                for (stage, (rows, lag)) in self.stages.iter().zip(&extents) {
                    let mut blocks = matches!(stage, Stage::Pass(_)).then(|| passes.next()).flatten();
                    let (low, high) = (rows.start.max(row - lag), rows.end.min(row - lag + band as isize));
                    let parts = [low + count as isize..high.min(0) + count as isize, low.max(0)..high];
                    for part in parts.into_iter().filter(|part| !part.is_empty()) {
                        let cells = part.start as usize * length..part.end as usize * length;
                        // SAFETY: no other thread has these rows, or reads them in this phase.
                        let has_failed = unsafe {
                            match stage {
                                Stage::Pass(_) => blocks.as_mut().is_some_and(|blocks| blocks.store(cells).is_err()),
                                Stage::Write(write) => write.apply(cells).is_err(),
                                Stage::Read(read) => {
                                    read.record(cells);
                                    false
                                }
                            }
                        };
                        if has_failed {
                            self.failed.store(true, Relaxed);
                            return Ok(());
                        }
                    }
                }
            }
        }
        Ok(())
    }
}
