//! A chain of maps and reductions along rows, in one launch.
//!
//! A team of threads holds a row of up to one tile in its registers, from the first step to the last. A longer row
//! takes a block, which makes several trips over it, and holds as much of it as it can in shared memory.

mod body;

use smallvec::SmallVec;

use super::glue::Evaluation;
use super::kept::Kept;
use super::packing::{Packing, Request, output_width};
use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP, moves};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Input, Job, Links};
use crate::geometry::Sequences;
use body::Body;

const MOST_THREADS: usize = 1024;
/// The most words of values in a pack. A pack for each thread then fits in static shared memory.
const MAX_PACK_WORDS: usize = 8;
/// The bytes that a team's load should span, to fill its sectors.
const RUN_BYTES: usize = 128;
/// A block takes this many rows for each input that it keeps, if there are enough rows.
const ROWS_PER_KEPT_INPUT: usize = 16;

/// Past these limits, a thread's share of a row would not fit its registers, or would take too long to compile.
const MAX_COST: usize = 1200;
const MAX_STREAMS: usize = 8;
const MAX_LOADED_BYTES: usize = 32;
const MAX_REDUCTIONS: usize = 8;
/// Rows of up to this length are worth a block each, however few of them there are.
const ALWAYS_MERGED: usize = 8 * Sequences::TILE;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chain {
    threads: usize,
    /// The threads that hold one row, or one tile of a long row.
    members: usize,
    /// The packs that each of them holds.
    items: usize,
    /// The elements in a pack.
    width: usize,
    kept: Kept,
    form: Form,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Form {
    Short,
    /// It lists the inputs that stay in shared memory. That is all of those that are loaded, or none.
    Long(SmallVec<[usize; 4]>),
}

/// The words of the largest value that a reduction combines.
fn value_words(fusion: &Fusion, links: Links) -> usize {
    let reductions = fusion.steps.iter().enumerate().filter(|(step, _)| links.is_reduction(*step));
    reductions.map(|(_, step)| cuda::size_of(&step.kernel.function.result).div_ceil(4)).max().unwrap_or(1)
}

/// The bytes of all the streams at one position.
fn stream_bytes(fusion: &Fusion) -> usize {
    fusion.streams().map(|(_, input)| input.element().size()).sum()
}

/// Whether a chain with this many rows of this length is better as one launch than as a launch for each pass.
pub fn is_worth_merging(fusion: &Fusion, links: Links, [rows, length]: [usize; 2], limits: &Limits) -> bool {
    let fits = fusion.cost() <= MAX_COST
        && fusion.streams().count() <= MAX_STREAMS
        && stream_bytes(fusion) <= MAX_LOADED_BYTES
        && links.reductions.count_ones() as usize <= MAX_REDUCTIONS
        && value_words(fusion, links) <= MAX_PACK_WORDS;
    let fills_card = length <= ALWAYS_MERGED || rows >= limits.multiprocessors;
    let mut reductions = fusion.steps.iter().enumerate().filter(|(step, _)| links.is_reduction(*step));
    // After a fault a row's totals mean nothing, which could keep a loop from ending. A fault in a reduction's own
    // function would need a place in its tree, which a chain's keys have no room for.
    let is_harmless = !fusion.has_open_loop() && !reductions.any(|(_, step)| step.kernel.function.effects.guarded());
    limits.tuning.chain_merges == 1 && fits && fills_card && is_harmless
}

/// How many of these groups of rows a block should take. It is about `wanted`, and the blocks make whole waves of `wave`.
fn rounds(groups: usize, wanted: usize, wave: usize) -> usize {
    if wanted <= 1 { 1 } else { groups.div_ceil(wave * (groups / (wave * wanted)).max(1)) }
}

pub fn choose(job: &Job, links: Links, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (Sequences { outer: rows, length, .. }, tuning, fusion) = (job.sequences(), &limits.tuning, job.fusion);
    let words = value_words(fusion, links);
    // This is the most that `exchange` and the other static variables can take.
    let exchanged = 4 * MOST_THREADS * MAX_PACK_WORDS.min(4 * words);
    let waiting = links.reductions.count_ones() as usize * 4 * words * WARP;
    let room = limits.shared_bytes_per_block.saturating_sub(exchanged + waiting + 1024).min(tuning.chain_shared_bytes);
    let is_long = length > Sequences::TILE;
    // Only the first trip of a long row should read its inputs, so they must all fit before any is kept.
    let fits = !is_long || streams.loaded_bytes(job) * length.next_multiple_of(4 * MOST_THREADS) <= room;
    let keeps = fits && rows >= if is_long { 2 } else { 4 } * limits.multiprocessors;
    let (kept, kept_bytes) = keeps.then(|| Kept::new(job, length, room, streams)).flatten().unwrap_or_default();

    let widest = (1 << (MAX_PACK_WORDS / words).ilog2()).min(kept.widest(fusion)).min(4);
    let width = streams.pack(job, tuning, Request::new(output_width(job, widest, length), length));
    streams.pack_outputs(job, width);
    params.number("length", length);
    params.number("rows", rows);
    if is_long {
        let loaded = || fusion.streams().zip(&streams.accesses).filter(|(_, access)| access.is_loaded());
        let is_number = |input: &Input| matches!(input, Input::Array(ty) if ty.scalar().is_some());
        let can_hold = loaded().all(|((_, input), _)| is_number(input));
        let held: SmallVec<_> = loaded().filter(|_| can_hold).map(|((index, _), _)| index).collect();
        // A full block leaves a thread 64 registers, which hold its share of a tile only if each element is one word.
        let is_light = words == 1 && stream_bytes(fusion) <= 4 && fusion.cost() <= 2 * UNROLL_COST;
        let threads = if is_light { MOST_THREADS } else { MOST_THREADS / 2 };
        let (size, span) = (if can_hold { streams.loaded_bytes(job) } else { 0 }, threads * width);
        let elements = (room - kept_bytes).checked_div(size * span).unwrap_or(0).min(length.div_ceil(span)) * span;
        params.number("held", elements);
        params.number("kept_bytes", kept_bytes);
        let items = Sequences::TILE / span;
        let blocks = rows.div_ceil(rounds(rows, ROWS_PER_KEPT_INPUT * kept.count(), limits.multiprocessors));
        let blocks = blocks.next_multiple_of(limits.multiprocessors).min(rows);
        let chain = Chain { threads, members: threads, items, width, kept, form: Form::Long(held) };
        let launch = Launch { shared_bytes: kept_bytes + elements * size, ..Launch::new(blocks, threads) };
        return Choice::one_launch(Schedule::Chain(chain), launch);
    }

    let is_heavy = fusion.cost() > 2 * UNROLL_COST || streams.loaded_bytes(job) > 8 || words > 2;
    let elements = if is_heavy { tuning.chain_elements / 2 } else { tuning.chain_elements };
    let (packs, pack_bytes) = (length / width, width * streams.loaded_bytes(job).max(1));
    let fewest = (RUN_BYTES / pack_bytes).next_power_of_two().min(WARP).min(packs.next_power_of_two());
    let members = (length.next_power_of_two() / elements).clamp(fewest, MOST_THREADS);
    let threads = members.max(tuning.chain_threads);
    let teams = threads / members;
    let rounds = rounds(rows.div_ceil(teams), ROWS_PER_KEPT_INPUT * kept.count() / teams, 2 * limits.multiprocessors);
    params.number("rounds", rounds);
    let chain = Chain { threads, members, items: packs.div_ceil(members), width, kept, form: Form::Short };
    let launch = Launch { shared_bytes: kept_bytes, ..Launch::new(rows.div_ceil(teams * rounds), threads) };
    Choice::one_launch(Schedule::Chain(chain), launch)
}

impl Chain {
    pub fn parts(&self, fusion: &Fusion, packing: &Packing, module: &mut Module) -> Parts {
        let links = fusion.links();
        let constants = [
            ("MEMBERS", self.members),
            ("ITEMS", self.items),
            ("WIDTH", self.width),
            ("VALUE_WORDS", value_words(fusion, links)),
        ];
        let summary = "MEMBERS threads take a row through every step, and fold it by halves for each reduction.";
        let mut parts = Parts::new(summary, self.threads, &constants, include_str!("row.cu"));
        (parts.library, parts.evaluation) = (moves::LIBRARY, Evaluation::AfterLoad);
        let (declarations, values) = self.kept.code(fusion, module);
        (parts.declarations, parts.values) = (declarations, values.into());
        let code = match &self.form {
            Form::Short => {
                parts.template += include_str!("short.cu");
                Body { fusion, links, packing, module }.short()
            }
            Form::Long(held) => {
                let (mut holds, mut before) = (String::new(), 0);
                for index in held {
                    holds += &format!("    hold(p, in.in{index}, {before}, element, writes);\n");
                    before += fusion.inputs[*index].element().size();
                }
                parts.values.push(("HOLDS", holds));
                parts.template += include_str!("long.cu");
                Body { fusion, links, packing, module }.long()
            }
        };
        parts.values.extend(["STEPS", "STORES"].into_iter().zip(code));
        parts
    }
}
