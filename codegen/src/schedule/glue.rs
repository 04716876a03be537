//! Generates the functions that templates call. `load` reads the streams for a pack of `V` positions, `evaluate`
//! computes the result at one of those positions, and `store` writes a pack of results. `moves` has the first and
//! the last.

use super::moves::{load, store};
use super::streams::Addressing;
use crate::Kernel;
use crate::cuda::{Module, component_suffixes};
use crate::encoding::AxisCode;
use crate::fusion::{Fusion, Input, Pattern, Source, Step};
use crate::types::Type;

/// Past this cost `evaluate` is not inlined, so that a schedule's many calls of it share one body.
pub const INLINE_COST: usize = 600;

/// How a schedule computes the fusion's steps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Evaluation {
    /// It calls `evaluate`, which computes every step from the inputs at one position.
    Pointwise,
    /// As for `Pointwise`, but there is only one call, so it is always inlined.
    Once,
    /// It calls `evaluate`, and also passes the tiles that windows read and the cell that they are centred on.
    WithWindows,
    /// It computes the first step, a pairwise fold, by itself. It passes the result to `evaluate` for the rest.
    AfterFold,
    /// It calls `evaluate`, which also gives the row of the target that the result goes to.
    WithRow,
    /// It calls `load`, and then the user's functions from code of its own.
    AfterLoad,
    /// It calls the user's functions from code of its own, and needs no glue.
    InTemplate,
    /// It calls no function of the user's, so it needs no glue and has no faults of its own.
    Nothing,
}

pub fn print(fusion: &Fusion, addressing: &Addressing, evaluation: Evaluation, module: &mut Module) -> String {
    let is_short = fusion.cost() <= INLINE_COST;
    let form = match evaluation {
        Evaluation::Pointwise => Evaluator { extra_parameters: "", first_step: 0, is_inline: is_short },
        Evaluation::Once => Evaluator { extra_parameters: "", first_step: 0, is_inline: true },
        Evaluation::WithWindows => {
            Evaluator { extra_parameters: ", const Tiles& tiles, const Cell& cell", first_step: 0, is_inline: true }
        }
        Evaluation::AfterFold => {
            Evaluator { extra_parameters: ", const Folded& step0", first_step: 1, is_inline: is_short }
        }
        Evaluation::WithRow => Evaluator { extra_parameters: ", usize& row", first_step: 0, is_inline: is_short },
        Evaluation::AfterLoad => return load(fusion, addressing, module),
        Evaluation::InTemplate | Evaluation::Nothing => return String::new(),
    };
    let result = format!("typedef {} Result;\n\n", module.ty(&result_type(fusion)));
    let (load, evaluate) = (load(fusion, addressing, module), evaluate(fusion, &form, module));
    let finish = fusion.scan_step().map(|scan| finish(fusion, scan, module)).unwrap_or_default();
    result + &load + &evaluate + &finish + &store(fusion, Some(addressing), module)
}

/// The form of the generated `evaluate`.
struct Evaluator {
    extra_parameters: &'static str,
    /// The results of any earlier steps are among its parameters.
    first_step: usize,
    is_inline: bool,
}

/// The value that a pass combines, or else its outputs at one position as one value.
pub fn result_type(fusion: &Fusion) -> Type {
    fusion.combiner().map_or_else(|| outputs_type(fusion), |kernel| kernel.function.result.clone())
}

/// The value whose components go to the outputs. It differs from the result only where maps follow a scan.
pub fn stored_type(fusion: &Fusion) -> Type {
    if fusion.scan_step().is_some() { outputs_type(fusion) } else { result_type(fusion) }
}

fn outputs_type(fusion: &Fusion) -> Type {
    match &fusion.outputs[..] {
        [output] => fusion.type_of(*output).clone(),
        outputs => Type::Tuple(outputs.iter().map(|output| fusion.type_of(*output).clone()).collect()),
    }
}

/// A call of a kernel, given the text for each whole argument.
pub fn call(kernel: &Kernel, mut arguments: Vec<String>, module: &mut Module) -> String {
    arguments.extend(kernel.function.effects.guarded().then(|| "fault".into()));
    format!("{}({})", module.function(&kernel.function), arguments.join(", "))
}

/// Defines `combine(a, b)`, for a pattern that has a reduction's function. Its `key` orders a fault in that
/// function among the other faults of the pass.
pub fn combine(fusion: &Fusion, module: &mut Module) -> String {
    let kernel = fusion.combiner().expect("the pattern has one");
    format!(
        "__device__ __forceinline__ Result combine(Result a, Result b«, Faults& faults, u64 key») {{\n    \
         «Fault fault = faults.begin(key);»\n    const Result result = {};\n    «fault.blame({});»\n    \
         «faults.keep(fault, key);»\n    return result;\n}}\n\n",
        call(kernel, vec!["a".into(), "b".into()], module),
        fusion.steps.len() + 1
    )
}

/// A call of a step's kernel, given the text for each component of its arguments.
pub fn step_call(step: &Step, value: &impl Fn(&Source) -> String, module: &mut Module) -> String {
    let (function, mut components) = (&step.kernel.function, step.arguments.iter().map(value));
    let parameters = function.parameter_types();
    call(step.kernel, parameters.map(|ty| module.assemble(ty, &mut components)).collect(), module)
}

/// The text for a value at one position.
fn value(fusion: &Fusion, source: Source) -> String {
    match source {
        Source::Step { step, component } => {
            format!("step{step}{}", component_suffixes(&fusion.steps[step].kernel.function.result)[component])
        }
        Source::Input(index) => match &fusion.inputs[index] {
            Input::Array(_) | Input::Position => format!("in.in{index}.at[element]"),
            Input::Constant(_) | Input::View(..) | Input::Rows(_) => format!("p.in{index}"),
            Input::Stepwise(..) => format!("p.in{index}.view"),
            Input::Halo(..) | Input::StepNumber => unreachable!("only a time block has these"),
            Input::Window(..) => {
                let axis = AxisCode::first_of(index).word();
                format!("tiles.in{index}.window(p.in{index}, p.stride{index}, p.grid, cell, {axis})")
            }
        },
    }
}

/// Defines `finish`, which takes one result of a chain's scan through the steps after it.
fn finish(fusion: &Fusion, scan: usize, module: &mut Module) -> String {
    let (value, mut body) = (|source: &Source| value(fusion, *source), String::new());
    for (index, step) in fusion.steps.iter().enumerate().skip(scan + 1) {
        body += &format!("    const auto step{index} = {};\n", step_call(step, &value, module));
    }
    let ty = stored_type(fusion);
    let (stored, ty) = (module.assemble(&ty, &mut fusion.outputs.iter().map(value)), module.ty(&ty));
    format!(
        "typedef {ty} Stored;\n\n\
         __device__ __forceinline__ Stored finish(const Params& p, const Result& step{scan}) {{\n{body}    return {stored};\n}}\n\n"
    )
}

fn evaluate(fusion: &Fusion, form: &Evaluator, module: &mut Module) -> String {
    let value = |source: &Source| value(fusion, *source);
    let (steps, results) = match fusion.scan_step() {
        Some(scan) => (&fusion.steps[..scan], &fusion.steps[scan].arguments),
        None => (&fusion.steps[..], &fusion.outputs),
    };
    let mut body = String::from("    «Fault fault = faults.begin(position);»\n");
    for (index, step) in steps.iter().enumerate().skip(form.first_step) {
        body += &format!("    const auto step{index} = {};\n", step_call(step, &value, module));
        if !step.kernel.sites().is_empty() {
            body += &format!("    fault.blame({});\n", index + 1);
        }
    }
    if let Pattern::Binning { .. } = fusion.pattern {
        body += &format!("    row = {};\n", value(&fusion.binned_row()));
    }
    let result = module.assemble(&result_type(fusion), &mut results.iter().map(value));
    let inline = if form.is_inline { "__forceinline__" } else { "__noinline__" };
    format!(
        "template <int V>\n__device__ {inline} Result evaluate(\n    \
         const Params& p, const Inputs<V>& in, int element{}«, Faults& faults, u64 position») {{\n\
         {body}    «faults.keep(fault, position);»\n    return {result};\n}}\n\n",
        form.extra_parameters
    )
}
