//! One result for each position.

use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Parts, THREADS, UNROLL_COST};
use crate::fusion::Job;

pub fn choose(job: &Job, streams: &mut Streams, params: &mut Params) -> Choice {
    let width = streams.widen(job);
    // Enough loads in flight to cover memory's latency, without so many that registers run out.
    let unroll = match (job.fusion.cost() > UNROLL_COST, streams.accesses.len(), width) {
        (true, ..) | (_, 9.., _) => 1,
        (_, 3.., _) | (_, _, 16) => 2,
        (_, _, 1) => 8,
        _ => 4,
    };
    params.number("count", job.count());
    Choice::new(&[("WIDTH", width), ("UNROLL", unroll)], Launch::of(job.count().div_ceil(THREADS * width * unroll)))
}

pub fn parts() -> Parts {
    Parts {
        summary: "Each thread loads UNROLL packs of WIDTH elements before it computes any.",
        template: include_str!("map.cu").into(),
        ..Parts::default()
    }
}
