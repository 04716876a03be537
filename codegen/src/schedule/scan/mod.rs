//! Scans along any axis, in the one documented order.
//!
//! A block scans a tile, and looks back for the totals of the tiles before it. In the general form a long sequence
//! takes a launch for its tiles' totals, a scan of those by the same two kernels, and a launch that reads the input
//! again and writes the results. Either form can take its results through further maps as it stores them.

mod layout;

use smallvec::SmallVec;

use super::glue::{combine, result_type};
use super::params::Params;
use super::reduce::value_size;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WIDEST_ACCESS, moves};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;
use layout::Layout;

/// The fields of the argument that differ from launch to launch.
const ROUND: &str = "// The totals of runs of 2^level elements are scanned. At level 0 those are the input itself.
    usize level, length, limit, units;
    usize own, upper, upper_length;  // where this level's totals are among the partials, and the next level's
    Divisor tiles;";

/// The threads that an SM should hold of a scan of small values, and of one whose threads hold more. That leaves each
/// thread 80 registers and 128.
const RESIDENT_THREADS: [usize; 2] = [768, 512];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// For an exclusive scan, the first of the inputs that hold the identity's components.
    identity: Option<usize>,
    looks_back: bool,
    /// The number of blocks for each SM that the compiler is told to make room for.
    resident_blocks: usize,
    layout: Layout,
}

/// The bytes of the slot that holds one word of a total, beside its mark.
fn slot_bytes(value_bytes: usize) -> usize {
    if value_bytes <= 2 { 4 } else { 8 }
}

/// Whether a chain of a scan and the maps after it is better as one pass. A thread has a copy of the maps' code for each
/// of its elements, and a fault in them would have no place among the scan's keys.
pub fn can_take_maps(chain: &Fusion, limits: &Limits) -> bool {
    limits.tuning.scan_takes_maps == 1 && chain.cost() <= UNROLL_COST && !chain.is_guarded()
}

pub fn choose(
    job: &Job,
    identity: Option<usize>,
    limits: &Limits,
    streams: &mut Streams,
    params: &mut Params,
) -> Result<Choice, Unsupported> {
    let (size, tuning) = (value_size(job)?, &limits.tuning);
    // A total that follows a fault could keep such a loop from ending, and a slot has no room to say that it does.
    let has_open_loop = job.fusion.pattern.combiner().is_some_and(|kernel| kernel.function.effects.open_loop);
    let looks_back = tuning.scan_looks_back == 1 && !has_open_loop;
    let staged = (looks_back && tuning.scan_stages == 1).then(|| Layout::staged(job, size, tuning, streams)).flatten();
    let (layout, sequences) = staged.unwrap_or_else(|| (Layout::direct(job, size, tuning, streams), job.sequences()));
    let (Sequences { outer, length, inner }, tile, threads) = (sequences, layout.tile(), layout.threads);

    // Each level scans the totals of the tiles of the level below. The launches go up the levels, and then down.
    let strips = inner.div_ceil(layout.strip);
    let (mut up, mut down) = (Vec::new(), Vec::new());
    let (mut level, mut length, mut limit, mut own, mut upper) =
        (0, length, length - usize::from(identity.is_some()), 0, 0);
    while length > 0 {
        let upper_length = if length > tile && !looks_back { limit / tile } else { 0 };
        let round = |entry: usize, tiles: usize| {
            let units = outer * tiles * strips;
            let words = [level, length, limit, units, own, upper, upper_length].map(|word| word as u64);
            let launch = Launch { entry, ..Launch::new(units.div_ceil(layout.units_per_block()), threads) };
            (launch, [&words[..], &params.divisor_words(tiles)].concat())
        };
        up.extend((upper_length > 0).then(|| round(0, upper_length)));
        down.push(round(1, length.div_ceil(tile)));
        (level, length, limit) = (level + tile.ilog2() as usize, upper_length, upper_length);
        (own, upper) = (upper, upper + outer * upper_length * inner);
    }
    let (mut scratch_bytes, widest) = (upper * size.next_multiple_of(4), WIDEST_ACCESS as usize);
    let slots = sequences.count() * sequences.length.div_ceil(tile);
    if looks_back && sequences.length > tile {
        scratch_bytes = widest + (slots * size.div_ceil(4) * slot_bytes(size)).next_multiple_of(widest);
        let blocks = (scratch_bytes / widest).div_ceil(threads).min(limits.multiprocessors);
        up.push((Launch::new(blocks, threads), down[0].1.clone()));
    }
    let (launches, rounds): (SmallVec<_>, _) = up.into_iter().chain(down.into_iter().rev()).unzip();
    params.rounds(ROUND, rounds);
    params.number("elements", sequences.length);
    params.number("inner", inner);
    params.number("slots", slots);
    params.number("cleared", scratch_bytes / widest);
    params.divisor("strips", strips);
    params.scratch("u32* partials;");
    let is_small = size <= 8 && streams.loaded_bytes(job) <= 8 && job.fusion.cost() <= 16 && !job.fusion.is_guarded();
    // A staged tile of narrow values gives each thread twice as many of them, and each takes a register.
    let holds_more = size > 4 || (size <= 2 && layout.is_staged());
    let resident_blocks = if is_small { RESIDENT_THREADS[usize::from(holds_more)] / threads.max(256) } else { 1 };
    Ok(Choice {
        schedule: Schedule::Scan(Scan { identity, looks_back, resident_blocks, layout }),
        launches,
        scratch_bytes,
    })
}

impl Scan {
    pub fn entry_suffixes(&self) -> &'static [&'static str] {
        if self.looks_back { &["clear_kernel", "scan_kernel"] } else { &["totals_kernel", "scan_kernel"] }
    }

    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let (ty, layout) = (result_type(fusion), &self.layout);
        let first_result = match self.identity {
            Some(first) => module.assemble(&ty, &mut (first..).map(|input| format!("p.in{input}"))),
            None => "{}".into(),
        };
        let mut values = vec![("IDENTITY", first_result)];
        values.extend(self.looks_back.then(|| ("SLOT", format!("u{}", 8 * slot_bytes(cuda::size_of(&ty))))));
        let templates = [
            &combine(fusion, module)[..],
            include_str!("sequence.cu"),
            if layout.is_staged() { include_str!("staged.cu") } else { include_str!("direct.cu") },
            if self.looks_back { include_str!("look_back.cu") } else { include_str!("levels.cu") },
            include_str!("tile.cu"),
        ];
        let summary = "A block goes up and then down each tile's tree: in registers, by shuffles, and across warps in shared memory.";
        let mut constants = layout.constants();
        constants.push(("RESIDENT_BLOCKS", self.resident_blocks));
        constants.extend([("EXCLUSIVE", self.identity.is_some().into()), ("LOOKS_BACK", self.looks_back.into())]);
        Parts {
            library: moves::LIBRARY,
            values,
            ..Parts::new(summary, layout.threads, &constants, &templates.concat())
        }
    }
}
