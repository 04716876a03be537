//! A fold along every pair of rows, with whatever is computed from its result.
//!
//! A block computes one tile of the matrix of pairs. It brings the tile's rows to shared memory a *stage* at a
//! time, which is a few elements of each row.

use super::glue::{Evaluation, call};
use super::params::Params;
use super::source::Parts;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::geometry::{Strides, collapse, padded};
use crate::types::{Scalar, Type};

/// With larger elements, two stages would not fit in every card's shared memory.
const MAX_ELEMENT_BYTES: usize = 128;
/// The threads across a block's tile. The template relies on their being half a warp.
const ACROSS: usize = WARP / 2;
/// Up to this cost, a fold leaves enough registers for the usual tile.
const LIGHT_COST: usize = UNROLL_COST / 5;
/// Up to this cost, it leaves enough for the largest tile.
const CHEAP_COST: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Pairwise {
    /// The inputs that hold the two sets of rows.
    left: usize,
    right: usize,
    /// How many axes the batch has, once those that both inputs walk as one are merged. It is 0 if there is no batch.
    batch_rank: usize,
    /// For each of the two matrices, whether its columns lie closer in memory than its rows do.
    is_turned: [bool; 2],
    threads: usize,
    /// The rows and columns of pairs that a thread folds.
    rows: usize,
    columns: usize,
    /// The elements of each row that a stage holds.
    depth: usize,
    /// The elements that one read of shared memory gives.
    pack: usize,
    /// The packs that one turn of the inner loop folds.
    unroll: usize,
    shared_bytes: usize,
}

/// A block's threads, down and across its tile.
fn team(limits: &Limits) -> [usize; 2] {
    [limits.tuning.pairwise_threads / ACROSS, ACROSS]
}

/// The items of the batch, and the tiles down and across each.
fn tiles_over(domain: &[usize], pairs: [usize; 2], limits: &Limits) -> [usize; 3] {
    let (batch, matrix) = domain.split_at(domain.len() - 2);
    let [down, across] = [0, 1].map(|axis| matrix[axis].div_ceil(team(limits)[axis] * pairs[axis]));
    [batch.iter().product(), down, across]
}

/// Adds what a block needs to find its item's two matrices, and gives the rank that the batch is seen with.
fn add_batch(job: &Job, inputs: [usize; 2], params: &mut Params) -> usize {
    let batch = &job.domain[..job.domain.len() - 2];
    let mut strides = inputs.map(|input| Strides::from_slice(&job.operands[input].strides[..batch.len()]));
    let shape = collapse(batch, &mut strides);
    let axis = |axis: usize| {
        params.divisor_words(shape[axis]).into_iter().chain(strides.iter().map(move |own| own[axis] as u64))
    };
    let words: Vec<_> = (0..shape.len()).flat_map(axis).collect();
    params.field(|_| format!("struct {{ Divisor length; isize x_stride, y_stride; }} batch[{}];", shape.len()), words);
    if shape[..] == [1] { 0 } else { shape.len() }
}

/// Picks the rows and columns of pairs that a thread folds. With more of them, a thread reads less shared memory
/// for each operation. But more work is wasted at the edges, and some SMs may be left with no block.
fn quickest(shapes: &[[usize; 2]], domain: &[usize], limits: &Limits) -> [usize; 2] {
    let work = |&[rows, columns]: &[usize; 2]| {
        let tiles: usize = tiles_over(domain, [rows, columns], limits).iter().product();
        let blocks = tiles.max(limits.multiprocessors * limits.tuning.pairwise_blocks_per_sm);
        blocks * (rows * columns + 2 * (rows + columns))
    };
    shapes.iter().copied().min_by_key(work).expect("there is a shape")
}

pub fn choose(
    job: &Job,
    left: usize,
    right: usize,
    limits: &Limits,
    params: &mut Params,
) -> Result<Choice, Unsupported> {
    let (fusion, tuning) = (job.fusion, &limits.tuning);
    let fold = fusion.steps[0].kernel;
    let [x, y] = [left, right].map(|input| cuda::size_of(fusion.inputs[input].element()));
    let element = x.max(y);
    if element > MAX_ELEMENT_BYTES {
        return Err(Unsupported(format!(
            "its rows hold elements of {element} bytes, and the limit on a GPU is {MAX_ELEMENT_BYTES}"
        )));
    }
    let light = !fold.function.effects.guarded() && fold.cost() <= LIGHT_COST && element <= 16;
    // Elements of other sizes pass through registers on their way to a stage, which leaves too few for the largest tile.
    let cheap =
        fold.cost() <= CHEAP_COST && fusion.cost() <= LIGHT_COST && [x, y].iter().all(|size| matches!(size, 4 | 8));
    // Each shape needs more registers than the one before it. Only the first `fitting` of them are considered.
    let shapes = [
        [2, 1],
        [2, 4],
        [8, 1],
        [4, 4],
        [8, 4],
        [tuning.pairwise_rows, tuning.pairwise_columns],
        [tuning.pairwise_cheap_rows, tuning.pairwise_cheap_columns],
    ];
    let fitting = match fold.function.result.size() {
        _ if !light => 1,
        // Arithmetic on 64-bit integers takes more registers than the largest tile leaves.
        size if cheap && (size <= 4 || fold.function.result == Type::Scalar(Scalar::F64)) => 7,
        ..=8 => 6,
        9..=12 => 5,
        13..=24 => 4,
        25..=48 => 3,
        _ => 1,
    };
    let [rows, columns] = quickest(&shapes[..fitting], job.domain, limits);

    // Each row of a stage ends in a spare pack, which keeps neighbouring rows off each other's banks.
    let pack = if light && x.is_power_of_two() && y.is_power_of_two() { (16 / element).min(4) } else { 1 };
    let across_rows = [team(limits)[0] * rows * x, team(limits)[1] * columns * y];
    let shared_bytes =
        |depth: usize| across_rows.iter().map(|bytes| 2 * (bytes * (depth + pack)).next_multiple_of(16)).sum::<usize>();
    let mut depth = (tuning.pairwise_stage_bytes / element.next_power_of_two()).clamp(1, 32);
    while depth > 2 * pack && shared_bytes(depth) > limits.shared_bytes_per_block {
        depth /= 2;
    }

    let [items, down, across] = tiles_over(job.domain, [rows, columns], limits);
    params.divisor("row_tiles", down);
    params.divisor("column_tiles", across);
    let is_turned = [left, right].map(|input| {
        let [row, element] = padded(job.operands[input].strides, 0).map(isize::unsigned_abs);
        (1..element).contains(&row)
    });
    let batch_rank = add_batch(job, [left, right], params);
    let unroll = if light { tuning.pairwise_unroll } else { 1 };
    let (threads, shared_bytes) = (tuning.pairwise_threads, shared_bytes(depth));
    let schedule =
        Pairwise { left, right, batch_rank, is_turned, threads, rows, columns, depth, pack, unroll, shared_bytes };
    Ok(Choice::one_launch(
        Schedule::Pairwise(schedule),
        Launch { shared_bytes, ..Launch::new(items * down * across, threads) },
    ))
}

impl Pairwise {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let (fold, rows) = (&fusion.steps[0], [self.left, self.right]);
        let folded = &fold.kernel.function.result;
        let declarations = format!(
            "typedef {} Folded;\ntypedef {} X;\ntypedef {} Y;\n\n",
            module.ty(folded),
            module.ty(fusion.inputs[self.left].element()),
            module.ty(fusion.inputs[self.right].element())
        );
        // The fold's other arguments are the components of its initial value.
        let inputs = fold.arguments.iter().map(|source| source.input().expect("no step comes before the fold"));
        let mut initial = inputs.filter(|input| !rows.contains(input)).map(|input| format!("p.in{input}"));
        let values = vec![
            ("INITIAL", module.assemble(folded, &mut initial)),
            ("X", format!("p.in{}", self.left)),
            ("Y", format!("p.in{}", self.right)),
            ("FOLD", call(fold.kernel, vec!["folded".into(), "x".into(), "y".into()], module)),
        ];
        let summary =
            "Each thread folds ROWS x COLUMNS pairs in registers, from double-buffered tiles in shared memory.";
        let constants = [
            ("BATCH_RANK", self.batch_rank),
            ("X_IS_TURNED", self.is_turned[0].into()),
            ("Y_IS_TURNED", self.is_turned[1].into()),
            ("ROWS", self.rows),
            ("COLUMNS", self.columns),
            ("DEPTH", self.depth),
            ("PACK", self.pack),
            ("UNROLL", self.unroll),
            ("SHARED_BYTES", self.shared_bytes),
        ];
        Parts {
            library: include_str!("pairwise.cuh"),
            declarations,
            evaluation: Evaluation::AfterFold,
            values,
            ..Parts::new(summary, self.threads, &constants, include_str!("pairwise.cu"))
        }
    }
}
