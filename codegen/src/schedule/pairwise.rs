//! A fold along every pair of rows, with whatever is computed from its result.

use super::glue::call;
use super::params::Params;
use super::{Choice, Launch, Limits, Parts, UNROLL_COST};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job, Source};
use crate::types::{Scalar, Type};

/// So that two stages of both tiles fit in any card's shared memory.
const MAX_ELEMENT_BYTES: usize = 128;
/// A block's threads, down and across its tile. The template relies on a row of them being half a warp.
const TEAM: [usize; 2] = [8, 16];
/// Up to these costs, a fold leaves registers for the usual tile, and for the largest.
const LIGHT_COST: usize = UNROLL_COST / 5;
const CHEAP_COST: usize = 4;

/// The inputs that hold the initial value's lanes, and then those of the two sets of rows.
fn arguments(fusion: &Fusion) -> (Vec<usize>, [usize; 2]) {
    let input =
        |source: &Source| if let Source::Input(input) = source { *input } else { unreachable!("a fold comes first") };
    let mut inputs: Vec<_> = fusion.steps[0].arguments.iter().map(input).collect();
    let rows = inputs.split_off(inputs.len() - 2);
    (inputs, [rows[0], rows[1]])
}

fn tiles_over(domain: &[usize], pairs: [usize; 2]) -> [usize; 2] {
    [0, 1].map(|axis| domain[axis].div_ceil(TEAM[axis] * pairs[axis]))
}

/// The rows and columns of pairs that a thread folds. More of them read less shared memory for each
/// operation, but waste more at the edges, and can leave SMs with no block.
fn quickest(shapes: &[[usize; 2]], domain: &[usize], limits: Limits) -> [usize; 2] {
    let work = |&[rows, columns]: &[usize; 2]| {
        let [down, across] = tiles_over(domain, [rows, columns]);
        let blocks = (down * across).max(limits.multiprocessors * limits.tuning.pairwise_blocks_per_sm);
        blocks * (rows * columns + 2 * (rows + columns))
    };
    shapes.iter().copied().min_by_key(work).expect("there is a shape")
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Result<Choice, Unsupported> {
    let (fusion, tuning) = (job.fusion, &limits.tuning);
    let fold = fusion.steps[0].kernel;
    let [x, y] = arguments(fusion).1.map(|input| cuda::size_of(fusion.inputs[input].element()));
    let element = x.max(y);
    if element > MAX_ELEMENT_BYTES {
        return Err(Unsupported(format!(
            "its rows hold elements of {element} bytes, and the limit on a GPU is {MAX_ELEMENT_BYTES}"
        )));
    }
    let light = !fold.function.effects.guarded() && fold.cost() <= LIGHT_COST && element <= 16;
    // Other elements are staged through registers.
    let cheap =
        fold.cost() <= CHEAP_COST && fusion.cost() <= LIGHT_COST && [x, y].iter().all(|size| matches!(size, 4 | 8));
    let shapes = [
        [2, 1],
        [2, 4],
        [8, 1],
        [4, 4],
        [8, 4],
        [tuning.pairwise_rows, tuning.pairwise_columns],
        [tuning.pairwise_cheap_rows, 8],
    ];
    let fitting = match fold.function.result.size() {
        _ if !light => 1,
        // Arithmetic on 64-bit integers takes more registers than that tile leaves.
        size if cheap && (size <= 4 || fold.function.result == Type::Scalar(Scalar::F64)) => 7,
        ..=8 => 6,
        9..=12 => 5,
        13..=24 => 4,
        25..=48 => 3,
        _ => 1,
    };
    let [rows, columns] = quickest(&shapes[..fitting], job.domain, limits);

    // A pack is one read of shared memory. Each row ends in a spare one, which keeps neighbouring rows off each other's banks.
    let pack = if light && x.is_power_of_two() && y.is_power_of_two() { (16 / element).min(4) } else { 1 };
    let across_rows = [TEAM[0] * rows * x, TEAM[1] * columns * y];
    let shared_bytes =
        |depth: usize| across_rows.iter().map(|bytes| 2 * (bytes * (depth + pack)).next_multiple_of(16)).sum::<usize>();
    let mut depth = (tuning.pairwise_stage_bytes / element.next_power_of_two()).clamp(1, 32);
    while depth > 2 * pack && shared_bytes(depth) > limits.shared_bytes_per_block {
        depth /= 2;
    }

    let [down, across] = tiles_over(job.domain, [rows, columns]);
    params.divisor("row_tiles", down);
    let unroll = if light { tuning.pairwise_unroll } else { 1 };
    let constants = [
        ("ROWS", rows),
        ("COLUMNS", columns),
        ("DEPTH", depth),
        ("PACK", pack),
        ("UNROLL", unroll),
        ("SHARED_BYTES", shared_bytes(depth)),
    ];
    let launch = Launch { threads: TEAM[0] * TEAM[1], shared_bytes: shared_bytes(depth), ..Launch::of(down * across) };
    Ok(Choice::new(&constants, launch))
}

pub fn parts(fusion: &Fusion, module: &mut Module) -> Parts {
    let fold = fusion.steps[0].kernel;
    let (initial, [x, y]) = arguments(fusion);
    let folded = &fold.function.result;
    let declarations = format!(
        "typedef {} Folded;\ntypedef {} X;\ntypedef {} Y;\n\n",
        module.ty(folded),
        module.ty(fusion.inputs[x].element()),
        module.ty(fusion.inputs[y].element())
    );
    let template = include_str!("pairwise.cu")
        .replace("$INITIAL", &module.assemble(folded, &mut initial.iter().map(|input| format!("p.in{input}"))))
        .replace("$X", &format!("p.in{x}"))
        .replace("$Y", &format!("p.in{y}"))
        .replace("$FOLD", &call(fold, vec!["folded".into(), "x".into(), "y".into()], module));
    Parts {
        summary: "Each thread folds ROWS x COLUMNS pairs in registers, from double-buffered tiles in shared memory.",
        library: include_str!("pairwise.cuh"),
        declarations,
        context: ", const Folded& step0",
        template,
    }
}
