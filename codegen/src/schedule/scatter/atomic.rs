//! A scatter whose function is one instruction on each scalar, and whose order cannot matter. Atomics then serve.

use smallvec::SmallVec;

use super::bins::{self, WORD_BYTES, bin_bytes};
use super::{LIBRARY, is_binning, stored_value, target_value};
use crate::cuda::Module;
use crate::fusion::{Fusion, Job, Operator, Pattern, Rule, fieldwise_rules};
use crate::schedule::glue::{Evaluation, INLINE_COST, combine, result_type};
use crate::schedule::moves::store;
use crate::schedule::packing::Request;
use crate::schedule::params::Params;
use crate::schedule::source::Parts;
use crate::schedule::streams::Streams;
use crate::schedule::transpose::Transpose;
use crate::schedule::{Choice, Launch, Limits, Schedule, UNROLL_COST};

/// A block's own bins pay only if it takes in this many updates for each of them. It takes four times as many if the
/// card is still filled.
const UPDATES_PER_BIN: usize = 4;
/// If bins of their own would leave work for fewer blocks than this, the blocks do without.
const FEWEST_BLOCKS: usize = 32;
/// The most shared memory for several copies of the bins.
const COPIED_BYTES: usize = 16 << 10;
/// The shared memory that is left for turning transposed inputs.
const TILE_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    rules: Vec<Rule>,
    threads: usize,
    walk: Walk,
    /// Each block has bins in shared memory.
    has_own_bins: bool,
    /// The blocks add to bins in global memory, which a last launch combines into the target.
    is_buffered: bool,
}

/// How a block goes through its updates.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Walk {
    /// A thread loads `items` packs of `width` updates at once.
    Packs {
        width: usize,
        items: usize,
        /// The inputs that are the same at every position, which a thread loads only once.
        uniform: SmallVec<[usize; 4]>,
    },
    Turned(Transpose),
}

impl Walk {
    /// Also gives the number of pieces that blocks take, one after another.
    fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> (Self, usize) {
        let (tuning, threads) = (&limits.tuning, limits.tuning.scatter_atomic_threads);
        let mut uniform = SmallVec::new();
        let (width, items) = if !is_binning(job.fusion) {
            (1, tuning.scatter_items)
        } else if let Some((transpose, tiles)) = Transpose::new(job, tuning, threads, TILE_BYTES, streams, params) {
            params.number("count", tiles);
            return (Self::Turned(transpose), tiles);
        } else {
            uniform = streams.keep_uniform(job);
            let width = streams.pack(job, tuning, Request::new(if job.fusion.cost() > INLINE_COST { 1 } else { 4 }, 0));
            match width * streams.loaded_bytes(job) {
                _ if job.fusion.cost() > UNROLL_COST => (width, 1),
                ..=32 => (width, tuning.scatter_items / 2),
                _ => (width, tuning.scatter_items / 4),
            }
        };
        params.number("count", job.count());
        (Self::Packs { width, items, uniform }, job.count().div_ceil(threads * width * items))
    }
}

/// Gives `None` if atomics cannot serve.
pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Option<Choice> {
    // A GPU's `min` and `max` of floats put one zero below the other, so no order changes their bits either.
    let is_exact = |rule: &Rule| rule.is_exact() || matches!(rule.operator, Operator::Min | Operator::Max);
    let rules = fieldwise_rules(job.fusion.pattern.combiner()?);
    let rules = rules.filter(|rules| job.along.any_order || rules.iter().all(is_exact))?;
    let length = if is_binning(job.fusion) { 1 } else { job.updates().values[0].shape[1] };
    let (cells, count, tuning) = (job.target_rows * length, job.count(), &limits.tuning);
    let is_narrow = rules.iter().any(|rule| rule.scalar.size() < WORD_BYTES);
    // The cost of a scatter follows its updates, and a buffer's follows its target.
    if cells == 0 || (is_narrow && cells / 8 > count) {
        return None;
    }
    let is_buffered = is_narrow || matches!(job.fusion.pattern, Pattern::Binning { in_place: true, .. });
    let (threads, (walk, pieces)) = (tuning.scatter_atomic_threads, Walk::choose(job, limits, streams, params));

    let (bytes, most_blocks) = (cells * bin_bytes(&rules), limits.multiprocessors * tuning.scatter_blocks_per_sm);
    let reserved = if matches!(walk, Walk::Turned(_)) { TILE_BYTES } else { 0 } + 1024;
    let room = tuning.scatter_own_bytes.min(limits.shared_bytes_per_block - reserved);
    let worthwhile = count.div_ceil(UPDATES_PER_BIN * cells);
    let has_own_bins = bytes <= room && worthwhile >= pieces.min(FEWEST_BLOCKS);
    let copies = (room.min(COPIED_BYTES) / bytes).min(count / (UPDATES_PER_BIN * cells * pieces.min(most_blocks)));
    let copy_bits = if has_own_bins { copies.clamp(1, tuning.scatter_copies).ilog2() as usize } else { 0 };
    let blocks = match has_own_bins {
        true => pieces.min(worthwhile).min((worthwhile / 4).max(limits.multiprocessors)).min(most_blocks),
        false => pieces,
    };
    params.number("cells", cells);
    params.number("copy_bits", copy_bits);
    params.scratch("u64* buffer;");
    if !is_binning(job.fusion) {
        params.divisor("length", length);
    }

    let launch =
        Launch { shared_bytes: if has_own_bins { bytes << copy_bits } else { 0 }, ..Launch::new(blocks, threads) };
    let schedule = Schedule::AtomicScatter(Atomic { rules, threads, walk, has_own_bins, is_buffered });
    let mut choice = Choice::one_launch(schedule, launch);
    if is_buffered {
        let each_cell = |entry| Launch { entry, ..Launch::new(cells.div_ceil(threads), threads) };
        (choice.launches, choice.scratch_bytes) = ([each_cell(1), launch, each_cell(2)][..].into(), bytes);
    }
    Some(choice)
}

impl Atomic {
    pub fn entry_suffixes(&self) -> &'static [&'static str] {
        &["atomic_kernel", "clear_kernel", "merge_kernel"][..if self.is_buffered { 3 } else { 1 }]
    }

    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary =
            "The function is one instruction on each scalar, and its order does not matter, so atomics serve.";
        let constants = [("HAS_OWN_BINS", self.has_own_bins.into()), ("IS_BUFFERED", self.is_buffered.into())];
        let (ty, mut parts) = (result_type(fusion), Parts::new(summary, self.threads, &constants, ""));
        (parts.library, parts.evaluation) = (LIBRARY, Evaluation::WithRow);
        if !is_binning(fusion) {
            parts.evaluation = Evaluation::InTemplate;
            parts.declarations = format!("typedef {} Result;\n\n{}", module.ty(&ty), store(fusion, None, module));
            parts.template += include_str!("atomic_stored.cu");
            parts.values.push(("VALUE", stored_value(fusion, module)));
        }
        parts.template += &(combine(fusion, module) + &bins::declarations(&ty, &self.rules, !self.is_buffered, module));
        match &self.walk {
            Walk::Packs { width, items, uniform } => {
                let load = |index| format!("    uniform.in{index}.at[0] = *p.in{index};\n");
                let recall = |index| format!("    in.in{index} = array_of<V>(uniform.in{index}.at[0]);\n");
                parts.values.push(("UNIFORMS", uniform.iter().map(load).collect()));
                parts.values.push(("RECALLS", uniform.iter().map(recall).collect()));
                parts.constants.extend([("WIDTH", *width), ("ITEMS", *items)]);
                parts.template += include_str!("atomic_packs.cu");
            }
            Walk::Turned(transpose) => {
                parts.constants.push(("WIDTH", transpose.width()));
                parts.template += include_str!("atomic_turned.cu");
                parts = transpose.add_to(parts, fusion, module);
            }
        }
        parts.template += include_str!("atomic.cu");
        if self.is_buffered {
            parts.template += include_str!("atomic_buffer.cu");
            parts.values.push(("TARGET", target_value(fusion, module)));
        }
        parts
    }
}
