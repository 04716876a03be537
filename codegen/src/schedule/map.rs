//! One result for each position.

use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Schedule, UNROLL_COST};
use crate::fusion::Job;
use crate::tuning::Tuning;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    threads: usize,
    /// The elements in a pack.
    width: usize,
    /// The packs that a thread loads before it computes any.
    unroll: usize,
}

pub fn choose(job: &Job, tuning: &Tuning, streams: &mut Streams, params: &mut Params) -> Choice {
    let (width, threads) = (streams.widen(job), tuning.map_threads);
    // A thread needs enough loads in flight to cover memory's latency, but not so many that its registers run out.
    let unroll = match (job.fusion.cost() > UNROLL_COST, streams.accesses.len(), width) {
        (true, ..) | (_, 9.., _) => 1,
        (_, 3.., _) | (_, _, 16) => tuning.map_unroll.div_ceil(2),
        (_, _, 1) => 2 * tuning.map_unroll,
        _ => tuning.map_unroll,
    };
    params.number("count", job.count());
    let launch = Launch::new(job.count().div_ceil(threads * width * unroll), threads);
    Choice::one_launch(Schedule::Map(Map { threads, width, unroll }), launch)
}

impl Map {
    pub fn parts(&self) -> Parts {
        let summary = "Each thread loads UNROLL packs of WIDTH elements before it computes any.";
        Parts::new(summary, self.threads, &[("WIDTH", self.width), ("UNROLL", self.unroll)], include_str!("map.cu"))
    }
}
