//! A scatter that combines by any function. A stable radix sort brings each row's updates together, and they
//! are then folded in order.

use super::{LIBRARY, index_bytes, is_binning, stored_value, target_value};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::schedule::glue::{Evaluation, combine, result_type};
use crate::schedule::moves::store;
use crate::schedule::params::Params;
use crate::schedule::source::Parts;
use crate::schedule::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sorted {
    /// This is also the radix, since each thread of a block stands for one value of a digit.
    threads: usize,
    /// The updates that a thread has in flight as it sorts.
    items: usize,
    /// The threads that fold one column together: a warp, or one thread alone.
    lanes: usize,
    /// The values that a thread fetches at once, when a row has more updates than its team has threads.
    ahead: usize,
}

pub fn choose(job: &Job, updates: usize, limits: &Limits, params: &mut Params) -> Choice {
    let (length, tuning) = (job.count() / updates, &limits.tuning);
    let (threads, items) = (tuning.scatter_threads, tuning.scatter_items);
    // Every block reads the counts of all the others, so there must be few blocks. Each takes `share` updates.
    let share =
        updates.div_ceil(limits.multiprocessors * tuning.scatter_blocks_per_sm / 2).next_multiple_of(threads * items);
    let blocks = updates.div_ceil(share);
    let digit_bits = threads.ilog2() as usize;
    let digits =
        ((job.target_rows + usize::from(job.along.skips)).next_power_of_two().ilog2() as usize).div_ceil(digit_bits);
    // Binning computes its updates as it counts their first digits.
    let digits = digits.max(is_binning(job.fusion).into());
    // With short rows a warp takes 32 updates. With long ones each thread takes one column of one update.
    let lanes = if length < tuning.scatter_long_row { WARP } else { 1 };

    // The sort moves the updates back and forth between two lists.
    let round = |digit: usize| {
        [digit * digit_bits, (digit + 1) % 2 * updates, digit % 2 * updates].map(|word| word as u64).to_vec()
    };
    let sort = (0..digits)
        .flat_map(|digit| [0, 1].map(|entry| (Launch { entry, ..Launch::new(blocks, threads) }, round(digit))));
    let fold =
        Launch { entry: 2, ..Launch::new((updates.next_multiple_of(lanes) * length).div_ceil(threads), threads) };
    let (launches, rounds) = sort.chain([(fold, round(digits))]).unzip();
    params.rounds("usize sorted_bits, from, to;", rounds);
    params.number("updates", updates);
    params.number("share", share);
    params.number("target_rows", job.target_rows);
    params.divisor("length", length);
    params.scratch("Index* scratch;  // two lists of updates, then each block's count of each digit");

    let light = job.fusion.cost() <= UNROLL_COST && result_type(job.fusion).size() <= 16;
    let schedule = Sorted { threads, items, lanes, ahead: if light { tuning.scatter_ahead } else { 1 } };
    let mut scratch_bytes = (4 * updates + blocks * threads) * index_bytes(params);
    if is_binning(job.fusion) {
        params.number("values", 4 * updates + blocks * threads);
        scratch_bytes += updates * cuda::size_of(&result_type(job.fusion));
    }
    Choice { schedule: Schedule::SortedScatter(schedule), launches, scratch_bytes }
}

impl Sorted {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary =
            "A radix sort brings each row's updates together, in their order. The first one's thread folds them.";
        let constants = [
            ("ITEMS", self.items),
            ("LANES", self.lanes),
            ("AHEAD", self.ahead),
            ("CAN_FAIL", fusion.pattern.combiner().is_some_and(|function| !function.sites().is_empty()).into()),
            ("IS_BINNING", is_binning(fusion).into()),
        ];
        let update = "struct alignas(2 * sizeof(Index)) Update { Index row, number; };\n\n";
        let source =
            if is_binning(fusion) { include_str!("sorted_binning.cu") } else { include_str!("sorted_stored.cu") };
        let template = [&combine(fusion, module)[..], update, source, include_str!("sorted.cu")].concat();
        let mut parts = Parts::new(summary, self.threads, &constants, &template);
        (parts.library, parts.evaluation) = (LIBRARY, Evaluation::WithRow);
        parts.values.push(("TARGET", target_value(fusion, module)));
        if !is_binning(fusion) {
            let result = module.ty(&result_type(fusion));
            parts.declarations = format!("typedef {result} Result;\n\n{}", store(fusion, None, module));
            parts.evaluation = Evaluation::InTemplate;
            parts.values.push(("VALUE", stored_value(fusion, module)));
        }
        parts
    }
}
