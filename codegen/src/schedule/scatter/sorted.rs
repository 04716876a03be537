//! Combining by any function. A stable sort brings each row's updates together, and they are folded in order.

use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::schedule::glue::{combine, result_type, store};
use crate::schedule::params::Params;
use crate::schedule::{Choice, Launch, Limits, Parts, THREADS, UNROLL_COST};

/// A thread of a block stands for each value of a digit.
const DIGIT_BITS: usize = THREADS.ilog2() as usize;

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let (updates, length, items) =
        (job.updates().rows.shape[0], job.updates().values[0].shape[1], limits.tuning.scatter_items);
    // Every block reads the counts of all the others, so there are few.
    let share = updates
        .div_ceil(limits.multiprocessors * limits.tuning.scatter_blocks_per_sm / 2)
        .next_multiple_of(THREADS * items);
    let blocks = updates.div_ceil(share);
    let passes = (job.target_rows.next_power_of_two().ilog2() as usize).div_ceil(DIGIT_BITS);
    // Short rows take a warp for 32 updates, and long ones a thread for each update.
    let lanes = if length < 16 { 32 } else { 1 };

    let round =
        |pass: usize| vec![(pass * DIGIT_BITS) as u64, ((pass + 1) % 2 * updates) as u64, (pass % 2 * updates) as u64];
    let sort = (0..passes).flat_map(|pass| [0, 1].map(|entry| (Launch { entry, ..Launch::of(blocks) }, round(pass))));
    let fold = Launch { entry: 2, ..Launch::of((updates.next_multiple_of(lanes) * length).div_ceil(THREADS)) };
    let (launches, rounds) = sort.chain([(fold, round(passes))]).unzip();
    params.rounds("usize sorted_bits, from, to;", rounds);
    params.number("updates", updates);
    params.number("share", share);
    params.divisor("length", length);
    params.scratch("Index* scratch;  // two lists of updates, then each block's count of each digit");

    let light = job.fusion.cost() <= UNROLL_COST && result_type(job.fusion).size() <= 16;
    let constants = [("ITEMS", items), ("LANES", lanes), ("AHEAD", if light { 8 } else { 1 })];
    let scratch_bytes = (4 * updates + blocks * THREADS) * if params.wide { 8 } else { 4 };
    Choice { constants: constants[..].into(), launches, scratch_bytes }
}

pub fn parts(fusion: &Fusion, module: &mut Module) -> Parts {
    let (ty, lanes) = (result_type(fusion), 0..fusion.outputs.len());
    let value = |lane: usize| format!("cell(p.in{}, update, column)", lane + 1);
    let template = include_str!("sorted.cu")
        .replace("$VALUE", &module.assemble(&ty, &mut lanes.clone().map(value)))
        .replace("$TARGET", &module.assemble(&ty, &mut lanes.map(|lane| format!("p.out{lane}[place]"))));
    Parts {
        summary: "A radix sort brings each row's updates together, in their order. The first one's thread folds them.",
        library: include_str!("../warp.cuh"),
        declarations: format!(
            "constexpr bool CAN_FAIL = {};\ntypedef {} Result;\n\n{}{}",
            fusion.can_fail(),
            module.ty(&ty),
            store(fusion, module),
            combine(fusion, module)
        ),
        template,
        ..Parts::default()
    }
}
