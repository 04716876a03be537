//! Reductions and scans of segments, in one pass and in the documented order.
//!
//! Elements and the starts of segments are counted in one series, and each block takes an equal part of that. So a block
//! has the same work whether its segments are long, short or empty. A small launch first finds where each part starts.

use smallvec::smallvec;

use super::glue::{combine, result_type};
use super::params::Params;
use super::reduce::value_size;
use super::source::Parts;
use super::streams::is_beyond_narrow_indices;
use super::{Choice, Launch, Schedule, UNROLL_COST, WIDEST_ACCESS};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job, SEGMENT_RADIX, SegmentResults};
use crate::tuning::Tuning;

/// The shared memory for a tile's values and offsets. Any card lets a block have this much without asking.
const SHARED_BYTES: usize = 40 << 10;
/// The size of `Border` in the template.
const BORDER_BYTES: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Segments {
    results: SegmentResults,
    /// The input that holds the offsets. The identity's components follow it.
    offsets: usize,
    threads: usize,
    /// The elements that a thread loads.
    items: usize,
}

pub fn choose(
    job: &Job,
    results: SegmentResults,
    offsets: usize,
    tuning: &Tuning,
    params: &mut Params,
) -> Result<Choice, Unsupported> {
    let (words, threads) = (value_size(job)?.div_ceil(4), tuning.segments_threads);
    let is_long = job.fusion.cost() > UNROLL_COST || job.fusion.has_open_loop();
    let items = (SHARED_BYTES / threads / (4 * words + 8)).clamp(1, if is_long { 2 } else { tuning.segments_items });
    let (positions, sequences) = (job.count(), job.sequences());
    let segments = sequences.outer * job.along.k;
    // A block starts to load up to 31 elements early, to be aligned, and finishes each chunk that it starts.
    let tiles = (positions + segments).div_ceil(threads * items - 2 * SEGMENT_RADIX);
    let slots = tiles + 2 * (positions / SEGMENT_RADIX.pow(2) + 1);
    let cleared = (8 * (slots * words + 1)).div_ceil(WIDEST_ACCESS as usize);

    params.wide |= is_beyond_narrow_indices(positions + segments);
    params.number("count", positions);
    params.number("length", sequences.length);
    params.number("segments", segments);
    params.divisor("per_line", job.along.k);
    params.number("tiles", tiles);
    params.number("slots", slots);
    params.number("cleared", cleared);
    params.scratch("uint4* scratch;  // a counter of tickets, the slots, and then the borders");
    Ok(Choice {
        schedule: Schedule::Segments(Segments { results, offsets, threads, items }),
        launches: smallvec![
            Launch::new((tiles + 1).div_ceil(threads), threads),
            Launch { entry: 1, ..Launch::new(tiles, threads) }
        ],
        scratch_bytes: cleared * WIDEST_ACCESS as usize + (tiles + 1) * BORDER_BYTES,
    })
}

impl Segments {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let identity =
            module.assemble(&result_type(fusion), &mut (self.offsets + 1..).map(|input| format!("p.in{input}")));
        let constants = [
            ("ITEMS", self.items),
            ("SCANS", (self.results != SegmentResults::Totals).into()),
            ("SPARED", self.results.spared()),
            ("OPEN_COMBINER", fusion.combiner().is_some_and(|kernel| kernel.function.effects.open_loop).into()),
        ];
        let template = [
            &combine(fusion, module)[..],
            include_str!("borders.cu"),
            include_str!("runs.cu"),
            include_str!("tile.cu"),
        ];
        let summary =
            "A block loads an equal share of the elements, and a thread folds each 32 of a segment in shared memory.";
        Parts {
            library: include_str!("../warp.cuh"),
            values: vec![("IDENTITY", identity), ("OFFSETS", format!("p.in{}.data", self.offsets))],
            ..Parts::new(summary, self.threads, &constants, &template.concat())
        }
    }
}
