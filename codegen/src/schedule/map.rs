//! One result for each position.

use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Parts, UNROLL_COST};
use crate::fusion::Job;
use crate::tuning::Tuning;

pub fn choose(job: &Job, tuning: &Tuning, streams: &mut Streams, params: &mut Params) -> Choice {
    let (width, threads) = (streams.widen(job), tuning.map_threads);
    // Enough loads in flight to cover memory's latency, without so many that registers run out.
    let unroll = match (job.fusion.cost() > UNROLL_COST, streams.accesses.len(), width) {
        (true, ..) | (_, 9.., _) => 1,
        (_, 3.., _) | (_, _, 16) => tuning.map_unroll.div_ceil(2),
        (_, _, 1) => 2 * tuning.map_unroll,
        _ => tuning.map_unroll,
    };
    params.number("count", job.count());
    let launch = Launch { threads, ..Launch::of(job.count().div_ceil(threads * width * unroll)) };
    Choice::new(&[("WIDTH", width), ("UNROLL", unroll)], launch)
}

pub fn parts() -> Parts {
    Parts {
        summary: "Each thread loads UNROLL packs of WIDTH elements before it computes any.",
        template: include_str!("map.cu").into(),
        ..Parts::default()
    }
}
