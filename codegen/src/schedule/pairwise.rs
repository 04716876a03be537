//! A fold along every pair of rows, with whatever is computed from its result.

use super::glue::call;
use super::params::Params;
use super::{Choice, Launch, Parts, THREADS, UNROLL_COST};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job, Source};

/// So that two stages of both tiles fit in static shared memory.
const MAX_ELEMENT_BYTES: usize = 128;
const WARPS: usize = THREADS / 32;
/// The most bytes of accumulators that a thread holds.
const REGISTER_BYTES: usize = 416;

/// The inputs that hold the initial value's lanes, and then those of the two sets of rows.
fn arguments(fusion: &Fusion) -> (Vec<usize>, [usize; 2]) {
    let input =
        |source: &Source| if let Source::Input(input) = source { *input } else { unreachable!("a fold comes first") };
    let mut inputs: Vec<_> = fusion.steps[0].arguments.iter().map(input).collect();
    let rows = inputs.split_off(inputs.len() - 2);
    (inputs, [rows[0], rows[1]])
}

pub fn choose(job: &Job, params: &mut Params) -> Result<Choice, Unsupported> {
    let (fusion, [height, width]) = (job.fusion, [job.domain[0], job.domain[1]]);
    let fold = fusion.steps[0].kernel;
    let [x, y] = arguments(fusion).1.map(|input| fusion.inputs[input].element().size());
    let element = x.max(y);
    if element > MAX_ELEMENT_BYTES {
        return Err(Unsupported(format!(
            "its rows hold elements of {element} bytes, and the limit on a GPU is {MAX_ELEMENT_BYTES}"
        )));
    }
    let light = !fold.function.effects.guarded() && fold.cost() <= UNROLL_COST / 5 && element <= 16;
    let columns = if width <= 32 || !light { 1 } else { 4 };
    // A taller register tile reads less shared memory for each operation, but wastes more at the last rows.
    let work = |rows: &usize| height.next_multiple_of(WARPS * rows) * (rows + 2) / rows;
    let fits = |rows: &usize| *rows == 2 || (light && rows * columns * fold.function.result.size() <= REGISTER_BYTES);
    let rows = [13, 8, 4, 2].into_iter().filter(fits).min_by_key(work).expect("two rows always fit");
    let depth = (64 / element.next_power_of_two()).clamp(1, 32);

    let row_tiles = height.div_ceil(WARPS * rows);
    params.divisor("row_tiles", row_tiles);
    let constants =
        [("ROWS", rows), ("COLUMNS", columns), ("DEPTH", depth), ("UNROLL", if light { depth.min(8) } else { 1 })];
    Ok(Choice::new(&constants, Launch::of(row_tiles * width.div_ceil(32 * columns))))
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
        declarations,
        context: ", const Folded& step0",
        template,
        ..Parts::default()
    }
}
