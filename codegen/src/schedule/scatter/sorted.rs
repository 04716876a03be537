//! A scatter that combines by any function. The stable radix sort brings each row's updates together, and they
//! are then folded in order.

use super::{LIBRARY, is_binning, stored_value, target_value};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::schedule::glue::{Evaluation, combine, result_type};
use crate::schedule::moves::store;
use crate::schedule::params::Params;
use crate::schedule::sort::radix::{self, Radix};
use crate::schedule::sort::sweep::{self, LOADS, Scratch, Sweep};
use crate::schedule::source::Parts;
use crate::schedule::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};
use crate::types::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sorted {
    radix: Radix,
    /// The threads in a block that folds.
    threads: usize,
    /// The threads that fold one column together: a warp, or one thread alone.
    lanes: usize,
    /// The values that a thread fetches at once, when a row has more updates than its team has threads.
    ahead: usize,
}

pub fn choose(job: &Job, updates: usize, limits: &Limits, params: &mut Params) -> Choice {
    let (length, tuning) = (job.count() / updates, &limits.tuning);
    let mut scratch = Scratch::new(updates, params);
    let index = if params.wide { Scalar::U64 } else { Scalar::U32 };
    let radix = sweep::radix(index, false, index.size(), limits);
    let row_bits = (job.target_rows + usize::from(job.along.skips)).next_power_of_two().ilog2() as usize;
    let (digits, starts_from_list) = (row_bits.div_ceil(8).max(1), is_binning(job.fusion));
    let sweep = Sweep { radix, sequences: 1, length: updates, digits, starts_from_list, delivers: false };
    let mut rounds = sweep.plan(Vec::new(), &mut scratch, limits, params);

    // With short rows a warp takes 32 updates. With long ones each thread takes one column of one update.
    let (threads, lanes) = (tuning.scatter_threads, if length < tuning.scatter_long_row { WARP } else { 1 });
    let blocks = (updates.next_multiple_of(lanes) * length).div_ceil(threads);
    rounds.push((Launch { entry: sweep::ENTRY_SUFFIXES.len(), ..Launch::new(blocks, threads) }, 0));
    params.number("target_rows", job.target_rows);
    params.divisor("row_length", length);
    if is_binning(job.fusion) {
        params.number("values", scratch.take(updates * cuda::size_of(&result_type(job.fusion))));
    }

    let ahead = if is_light(job.fusion) { tuning.scatter_ahead } else { 1 };
    let schedule = Schedule::SortedScatter(Sorted { radix, threads, lanes, ahead });
    Choice { schedule, launches: sweep::launches(rounds, params), scratch_bytes: scratch.bytes }
}

fn is_light(fusion: &Fusion) -> bool {
    fusion.cost() <= UNROLL_COST && result_type(fusion).size() <= 16
}

impl Sorted {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary =
            "A radix sort brings each row's updates together, in their order. The first one's thread folds them.";
        let mut constants = self.radix.constants();
        constants.extend([
            ("LOADS", if is_light(fusion) { LOADS } else { 1 }),
            ("KEEPS", is_binning(fusion).into()),
            ("SELECTS", 0),
            ("HAS_ALL_DIGITS", 0),
            ("DELIVERS", 0),
            ("FOLDING_THREADS", self.threads),
            ("LANES", self.lanes),
            ("AHEAD", self.ahead),
            ("CAN_FAIL", fusion.pattern.combiner().is_some_and(|function| !function.sites().is_empty()).into()),
        ]);
        let source =
            if is_binning(fusion) { include_str!("sorted_binning.cu") } else { include_str!("sorted_stored.cu") };
        let no_delivery = "// The sorted updates stay in their list.\n\
                           __device__ inline void deliver(const Params&, Item, Index, Index) {}\n\n";
        let sort = [radix::TEMPLATE, source, no_delivery, sweep::TEMPLATE].concat();
        let template = [&combine(fusion, module)[..], &sort, include_str!("sorted.cu")].concat();
        let mut parts = Parts::new(summary, self.radix.threads, &constants, &template);
        (parts.library, parts.evaluation, parts.declarations) =
            (LIBRARY, Evaluation::WithRow, self.radix.declarations());
        parts.values.push(("TARGET", target_value(fusion, module)));
        if !is_binning(fusion) {
            let result = module.ty(&result_type(fusion));
            parts.declarations += &format!("typedef {result} Result;\n\n{}", store(fusion, None, module));
            parts.evaluation = Evaluation::InTemplate;
            parts.values.push(("VALUE", stored_value(fusion, module)));
        }
        parts
    }
}
