//! The best k along an axis. A warp keeps the best of one piece of a sequence, and further rounds of the same
//! kernel choose among the pieces' candidates.

use super::params::Params;
use super::{Choice, Launch, Limits, Parts, THREADS, UNROLL_COST, Variant};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;

/// So that a warp's list fits in static shared memory.
const MAX_K: usize = 1024;
/// So many fit in the registers of a warp.
const FEW: usize = 32;
const SHARED_BYTES: usize = 32 << 10;
const ENTRY_BYTES: usize = 16;

const ROUND: &str = "usize is_first, length, piece, units;
    usize from, to;  // among the candidates
    Divisor pieces;";

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Result<Choice, Unsupported> {
    let (k, sequences @ Sequences { mut length, inner, .. }) = (job.along.k, job.sequences());
    if k > MAX_K {
        return Err(Unsupported(format!("k is {k}, and the limit on a GPU is {MAX_K}")));
    }
    let capacity = if k <= FEW { FEW } else { 2 * k.next_power_of_two() };
    let warps = (SHARED_BYTES / (capacity * ENTRY_BYTES)).min(THREADS / 32);
    let wanted = limits.multiprocessors * limits.tuning.topk_warps_per_sm / sequences.count();

    let (mut launches, mut rounds, mut from, mut to) = (Vec::new(), Vec::new(), 0, 0);
    loop {
        // Finding its first k entries should be the lesser part of a piece's work.
        let piece = length.div_ceil(wanted.max(1)).max(32 * capacity).next_multiple_of(256);
        let pieces = length.div_ceil(piece);
        let units = sequences.count() * pieces;
        let words = [launches.is_empty().into(), length, piece, units, from, to].map(|word| word as u64);
        rounds.push([&words[..], &params.divisor_words(pieces)].concat());
        launches.push(Launch { threads: 32 * warps, ..Launch::of(units.div_ceil(warps)) });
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

    let unroll = if job.fusion.cost() > UNROLL_COST { 1 } else { limits.tuning.topk_unroll };
    let constants = [("CAPACITY", capacity), ("UNROLL", unroll)];
    Ok(Choice { constants: constants[..].into(), launches: launches.into(), scratch_bytes: to * ENTRY_BYTES })
}

pub fn parts(fusion: &Fusion, largest: bool, variant: &Variant, module: &mut Module) -> Parts {
    let ty = fusion.type_of(fusion.outputs[0]);
    let scalar = ty.scalar().expect("only scalars are ranked");
    let (sign, bits) = (1u64 << (8 * scalar.size() - 1), (8 * scalar.size()).max(32));
    let flipped = if scalar.is_signed() { sign } else { 0 } ^ if largest { u64::MAX >> (64 - bits) } else { 0 };
    let best = if variant.constant("CAPACITY") == FEW { include_str!("few.cu") } else { include_str!("many.cu") };
    let fields = if fusion.outputs.len() == 1 { "result, p.first_index + element" } else { "result._0, result._1" };
    Parts {
        summary: "A warp streams a piece of a sequence past the worst of its best k.",
        library: include_str!("../warp.cuh"),
        declarations: format!(
            "typedef {} Value;\ntypedef u{bits} Rank;\n\
             constexpr Rank SIGN = {sign:#x}u, INFINITE = {:#x}u, FLIPPED = {flipped:#x}u;\n\n",
            module.ty(ty),
            scalar.infinity().unwrap_or(0)
        ),
        template: [include_str!("entry.cu"), best, &include_str!("stream.cu").replace("$FIELDS", fields)].concat(),
        ..Parts::default()
    }
}
