//! The best k along an axis. A warp keeps the best of one piece of a sequence, and further rounds of the same
//! kernel choose among the pieces' candidates. Short sequences share a warp, and are ranked by counting.

use super::glue::result_type;
use super::packing::Request;
use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP, moves};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Input, Job};
use crate::geometry::Sequences;

/// The largest k whose list fits in static shared memory. A larger one is left to the sort's schedule.
pub const MAX_K: usize = 1024;
/// The most shared memory that the lists of a block's warps may take.
const SHARED_BYTES: usize = 32 << 10;
/// The bytes of one candidate: its rank and its index.
const ENTRY_BYTES: usize = 16;
/// A piece's length is a multiple of this, so that every warp's loads are aligned alike.
const PIECE_ALIGNMENT: usize = 256;
/// The most shared memory in which a block turns a batch of its sequences.
const TURNED_BYTES: usize = 15 << 10;
/// The most entries in a lane's share of a batch of packs.
const MAX_ENTRIES: usize = 16;
/// A smaller job than this keeps the plain form, so that small jobs share their modules.
const SMALL: usize = 1 << 14;

/// The fields of the argument that differ from launch to launch.
const ROUND: &str = "usize is_first, length, piece, units;
    usize from, to;  // among the candidates
    Divisor pieces;";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    largest: bool,
    warps: usize,
    /// The loads that a thread has in flight.
    unroll: usize,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// This many lanes hold a whole sequence.
    Short { lanes: usize },
    Streamed {
        list: List,
        /// The elements in a pack.
        width: usize,
        /// The sequences that a block reads together, because they lie side by side.
        group: usize,
    },
}

/// Where a warp keeps its best entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum List {
    /// Each lane holds one entry.
    Registers,
    Shared {
        capacity: usize,
    },
}

impl List {
    fn capacity(self) -> usize {
        match self {
            Self::Registers => WARP,
            Self::Shared { capacity } => capacity,
        }
    }
}

/// How many sequences a block should read together. It is 1 unless they lie side by side in memory.
fn group_for(job: &Job, unroll: usize, limits: &Limits) -> usize {
    let arrays = job.fusion.inputs.iter().filter(|input| matches!(input, Input::Array(_)));
    let narrowest = arrays.map(|input| input.element().size().max(1)).min().unwrap_or(usize::MAX);
    let fitting = TURNED_BYTES / ((WARP * unroll + 4) * cuda::size_of(&result_type(job.fusion)));
    let neighbours = Streams::new(job).follow_memory(job).inner.next_power_of_two();
    1 << (limits.tuning.topk_group_bytes / narrowest).min(neighbours).min(fitting).clamp(1, WARP).ilog2()
}

pub fn choose(job: &Job, largest: bool, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (k, sequences @ Sequences { mut length, inner, .. }) = (job.along.k, job.sequences());
    params.number("k", k);
    params.number("sequences", sequences.count());
    params.number("pitch", job.along.pitch);
    params.number("first_index", job.first_index());
    params.divisor("inner", inner);
    params.extra_output("usize* indices;", job, 1);

    let (tuning, is_large, is_light) = (&limits.tuning, job.count() >= SMALL, job.fusion.cost() <= UNROLL_COST);
    let unroll = if is_light { tuning.topk_unroll } else { 1 };
    let group = if is_large { group_for(job, unroll, limits) } else { 1 };
    // If sequences lie side by side, a warp must still hold several of them to fill its sectors.
    let longest = tuning.topk_short_row.min(if group > 1 { WARP / 4 } else { WARP });
    if is_large && (k..=longest).contains(&length) {
        let (warps, lanes, unroll) = (tuning.topk_warps, length.next_power_of_two().max(4), unroll.div_ceil(2));
        params.number("length", length);
        let launch = Launch::new(sequences.count().div_ceil(unroll * warps * WARP / lanes), WARP * warps);
        let schedule = TopK { largest, warps, unroll, form: Form::Short { lanes } };
        return Choice::one_launch(Schedule::TopK(schedule), launch);
    }

    let list = if k <= WARP { List::Registers } else { List::Shared { capacity: 2 * k.next_power_of_two() } };
    let (capacity, most_warps) = (list.capacity(), SHARED_BYTES / (list.capacity() * ENTRY_BYTES));
    let group = group.min(most_warps);
    let warps = if group > 1 { group } else { most_warps.min(tuning.topk_warps) };
    let has_packs = is_large && is_light && group == 1 && inner == 1 && length >= PIECE_ALIGNMENT;
    let widest = if has_packs { 4 / streams.loaded_bytes(job).max(1) } else { 1 };
    let width = streams.pack(job, tuning, Request::new(widest, length));
    let wanted = limits.multiprocessors * tuning.topk_warps_per_sm / sequences.count();

    let (mut launches, mut rounds, mut from, mut to) = (Vec::new(), Vec::new(), 0, 0);
    loop {
        // A piece is long enough that filling its list for the first time is the lesser part of its work.
        let shortest = tuning.topk_shortest_piece * capacity * width;
        let piece = length.div_ceil(wanted.max(1)).max(shortest).next_multiple_of(PIECE_ALIGNMENT);
        let pieces = length.div_ceil(piece);
        let units = sequences.count().div_ceil(group) * pieces;
        let words = [launches.is_empty().into(), length, piece, units, from, to].map(|word| word as u64);
        rounds.push([&words[..], &params.divisor_words(pieces)].concat());
        launches.push(Launch::new(units.div_ceil(warps / group), WARP * warps));
        if pieces == 1 {
            break;
        }
        (length, from, to) = (pieces * k, to, to + sequences.count() * pieces * k);
    }
    params.rounds(ROUND, rounds);
    params.scratch("ulonglong2* candidates;");
    let (unroll, form) = (unroll.min(MAX_ENTRIES / width), Form::Streamed { list, width, group });
    let schedule = Schedule::TopK(TopK { largest, warps, unroll, form });
    Choice { schedule, launches: launches.into(), scratch_bytes: to * ENTRY_BYTES }
}

impl TopK {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let ty = fusion.type_of(fusion.outputs[0]);
        let scalar = ty.scalar().expect("only scalars are ranked");
        let (sign, bits) = (1u64 << (8 * scalar.size() - 1), (8 * scalar.size()).max(32));
        // Flipping these bits of a value makes a rank, of which a lower one is better.
        let flipped =
            if scalar.is_signed() { sign } else { 0 } ^ if self.largest { u64::MAX >> (64 - bits) } else { 0 };
        let has_indices = fusion.outputs.len() > 1;
        let fields = if has_indices { "result._0, result._1" } else { "result, p.first_index + element" };
        let (summary, mut constants, templates) = match self.form {
            Form::Short { lanes } => (
                "Each lane holds one element of a short sequence, and counts those that beat it.",
                vec![("LANES", lanes), ("HAS_INDICES", has_indices.into())],
                ["", include_str!("short.cu")],
            ),
            Form::Streamed { list, width, group } => (
                "A warp streams a piece of a sequence past the worst of its best k.",
                vec![("CAPACITY", list.capacity()), ("WIDTH", width), ("GROUP", group)],
                match list {
                    List::Registers => [include_str!("few.cu"), include_str!("stream.cu")],
                    List::Shared { .. } => [include_str!("many.cu"), include_str!("stream.cu")],
                },
            ),
        };
        constants.push(("UNROLL", self.unroll));
        let template = String::from(include_str!("entry.cu")) + &templates.concat();
        Parts {
            library: moves::LIBRARY,
            declarations: format!(
                "typedef {} Value;\ntypedef u{bits} Rank;\n\
             constexpr Rank SIGN = {sign:#x}u, INFINITE = {:#x}u, FLIPPED = {flipped:#x}u;\n\n",
                module.ty(ty),
                scalar.infinity().unwrap_or(0)
            ),
            values: vec![("FIELDS", fields.into())],
            ..Parts::new(summary, WARP * self.warps, &constants, &template)
        }
    }
}
