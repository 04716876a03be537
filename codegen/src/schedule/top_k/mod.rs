//! The best k along an axis. A warp keeps the best of one piece of a sequence, and further rounds of the same
//! kernel choose among the pieces' candidates.

use super::params::Params;
use super::source::Parts;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;

/// The largest k whose list fits in static shared memory.
const MAX_K: usize = 1024;
/// The most shared memory that the lists of a block's warps may take.
const SHARED_BYTES: usize = 32 << 10;
/// The bytes of one candidate: its rank and its index.
const ENTRY_BYTES: usize = 16;
/// A piece's length is a multiple of this, so that every warp's loads are aligned alike.
const PIECE_ALIGNMENT: usize = 256;

/// The fields of the argument that differ from launch to launch.
const ROUND: &str = "usize is_first, length, piece, units;
    usize from, to;  // among the candidates
    Divisor pieces;";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopK {
    largest: bool,
    warps: usize,
    list: List,
    /// The loads that a thread has in flight.
    unroll: usize,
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

pub fn choose(job: &Job, largest: bool, limits: &Limits, params: &mut Params) -> Result<Choice, Unsupported> {
    let (k, sequences @ Sequences { mut length, inner, .. }) = (job.along.k, job.sequences());
    if k > MAX_K {
        return Err(Unsupported(format!("k is {k}, and the limit on a GPU is {MAX_K}")));
    }
    let list = if k <= WARP { List::Registers } else { List::Shared { capacity: 2 * k.next_power_of_two() } };
    let (capacity, tuning) = (list.capacity(), &limits.tuning);
    let warps = (SHARED_BYTES / (capacity * ENTRY_BYTES)).min(tuning.topk_warps);
    let wanted = limits.multiprocessors * tuning.topk_warps_per_sm / sequences.count();

    let (mut launches, mut rounds, mut from, mut to) = (Vec::new(), Vec::new(), 0, 0);
    loop {
        // A piece is long enough that filling its list for the first time is the lesser part of its work.
        let piece =
            length.div_ceil(wanted.max(1)).max(tuning.topk_shortest_piece * capacity).next_multiple_of(PIECE_ALIGNMENT);
        let pieces = length.div_ceil(piece);
        let units = sequences.count() * pieces;
        let words = [launches.is_empty().into(), length, piece, units, from, to].map(|word| word as u64);
        rounds.push([&words[..], &params.divisor_words(pieces)].concat());
        launches.push(Launch::new(units.div_ceil(warps), WARP * warps));
        if pieces == 1 {
            break;
        }
        (length, from, to) = (pieces * k, to, to + units * k);
    }
    params.rounds(ROUND, rounds);
    params.number("k", k);
    params.number("pitch", job.along.pitch);
    params.number("first_index", job.first_index());
    params.divisor("inner", inner);
    params.extra_output("usize* indices;", job, 1);
    params.scratch("ulonglong2* candidates;");

    let unroll = if job.fusion.cost() > UNROLL_COST { 1 } else { tuning.topk_unroll };
    let schedule = Schedule::TopK(TopK { largest, warps, list, unroll });
    Ok(Choice { schedule, launches: launches.into(), scratch_bytes: to * ENTRY_BYTES })
}

impl TopK {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let ty = fusion.type_of(fusion.outputs[0]);
        let scalar = ty.scalar().expect("only scalars are ranked");
        let (sign, bits) = (1u64 << (8 * scalar.size() - 1), (8 * scalar.size()).max(32));
        // Flipping these bits of a value makes a rank, of which a lower one is better.
        let flipped =
            if scalar.is_signed() { sign } else { 0 } ^ if self.largest { u64::MAX >> (64 - bits) } else { 0 };
        let best = match self.list {
            List::Registers => include_str!("few.cu"),
            List::Shared { .. } => include_str!("many.cu"),
        };
        let fields = if fusion.outputs.len() == 1 { "result, p.first_index + element" } else { "result._0, result._1" };
        let summary = "A warp streams a piece of a sequence past the worst of its best k.";
        let constants = [("CAPACITY", self.list.capacity()), ("UNROLL", self.unroll)];
        let template = [include_str!("entry.cu"), best, include_str!("stream.cu")].concat();
        Parts {
            library: include_str!("../warp.cuh"),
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
