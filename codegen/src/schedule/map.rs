//! One result for each position.

use super::glue::{Evaluation, result_type};
use super::packing::{Packing, Request, output_width};
use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, moves};
use crate::fusion::{Fusion, Input, Job};

/// Past this cost, half as many packs in flight are enough to hide memory's latency.
const MODERATE_COST: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    threads: usize,
    /// The elements in a pack.
    width: usize,
    /// The packs that a thread loads before it computes any.
    unroll: usize,
    /// Whether a pack reads on as far as the next position, so that the last position cannot be in one.
    has_gaps: bool,
}

/// A kernel that works out its places in a view from its position often reads neighbouring ones. Neighbouring lanes
/// should then have neighbouring positions, so a pack is no more than one word of results.
fn widest_for(fusion: &Fusion) -> usize {
    let has_view = fusion.inputs.iter().any(|input| matches!(input, Input::View(..)));
    if has_view && fusion.inputs.contains(&Input::Position) {
        (4 / result_type(fusion).size().max(1)).max(1)
    } else {
        16
    }
}

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (tuning, cost) = (&limits.tuning, job.fusion.cost());
    // A thread takes its positions one after another, so long work is best spread over as many threads as it can be.
    let is_long = cost > UNROLL_COST || job.fusion.has_open_loop();
    let widest = output_width(job, if is_long { 1 } else { widest_for(job.fusion) }, 0);
    let request = Request { spares_last: !is_long, crosses_rows: true, ..Request::new(widest, 0) };
    let (width, threads) = (streams.pack(job, tuning, request), tuning.map_threads);
    streams.pack_outputs(job, width);
    // A thread needs enough loads in flight to cover memory's latency, but not so many that its registers run out.
    let unroll = match (streams.accesses.len(), width) {
        _ if is_long => 1,
        (9.., _) => 1,
        _ if width * streams.loaded_bytes(job) > 64 => tuning.map_unroll.div_ceil(4),
        _ if cost > MODERATE_COST || width * streams.loaded_bytes(job) > 32 => tuning.map_unroll.div_ceil(2),
        (3.., _) | (_, 16) => tuning.map_unroll.div_ceil(2),
        (_, 1) => 2 * tuning.map_unroll,
        _ => tuning.map_unroll,
    };
    // A small problem gets its loads in flight from more threads. There are only the two classes of size, so that a new
    // size rarely needs a new module.
    let blocks = |unroll: usize| job.count().div_ceil(threads * width * unroll);
    let unroll = if blocks(unroll) < tuning.map_blocks_per_sm * limits.multiprocessors { 1 } else { unroll };
    params.number("count", job.count());
    let has_gaps = streams.packing.as_ref().is_some_and(Packing::has_gaps);
    Choice::one_launch(Schedule::Map(Map { threads, width, unroll, has_gaps }), Launch::new(blocks(unroll), threads))
}

impl Map {
    pub fn parts(&self) -> Parts {
        if self.width * self.unroll == 1 && !self.has_gaps {
            let parts =
                Parts::new("Each thread computes one position.", self.threads, &[], include_str!("map_single.cu"));
            return Parts { library: moves::LIBRARY, evaluation: Evaluation::Once, ..parts };
        }
        let summary = "Each thread loads UNROLL packs of WIDTH elements before it computes any.";
        let constants = [("WIDTH", self.width), ("UNROLL", self.unroll), ("SPARED", self.has_gaps.into())];
        Parts { library: moves::LIBRARY, ..Parts::new(summary, self.threads, &constants, include_str!("map.cu")) }
    }
}
