//! Generates what every template calls: `load`, `evaluate` and `store`, for packs of `V` positions.

use super::streams::Access;
use super::{Parts, Variant};
use crate::Kernel;
use crate::cuda::{Module, lane_suffixes};
use crate::encoding::AxisCode;
use crate::fusion::{Fusion, Input, Pattern, Source, Step};
use crate::types::Type;

/// Past this cost, a schedule's copies of `evaluate` share one body.
const INLINE_COST: usize = 600;

pub fn print(fusion: &Fusion, variant: &Variant, parts: &Parts, module: &mut Module) -> String {
    let result = format!("typedef {} Result;\n\n", module.ty(&result_type(fusion)));
    result + &load(fusion, variant, module) + &evaluate(fusion, parts, module) + &store(fusion, module)
}

/// The outputs at one position, as one value.
pub fn result_type(fusion: &Fusion) -> Type {
    match (fusion.pattern.combiner(), &fusion.outputs[..]) {
        (Some(kernel), _) => kernel.function.result.clone(),
        (_, [output]) => fusion.type_of(*output).clone(),
        (_, outputs) => Type::Tuple(outputs.iter().map(|output| fusion.type_of(*output).clone()).collect()),
    }
}

/// A call of a kernel, given its parameters whole.
pub fn call(kernel: &Kernel, mut arguments: Vec<String>, module: &mut Module) -> String {
    arguments.extend(kernel.function.effects.guarded().then(|| "fault".into()));
    format!("{}({})", module.function(&kernel.function), arguments.join(", "))
}

/// `combine(a, b)`, for a pattern that has a reduction's function. `key` ranks a fault in it.
pub fn combine(fusion: &Fusion, module: &mut Module) -> String {
    let kernel = fusion.pattern.combiner().expect("the pattern has one");
    format!(
        "__device__ __forceinline__ Result combine(Result a, Result b«, Faults& faults, u64 key») {{\n    \
         «Fault fault = faults.begin(key);»\n    const Result result = {};\n    «fault.blame({});»\n    \
         «faults.keep(fault, key);»\n    return result;\n}}\n\n",
        call(kernel, vec!["a".into(), "b".into()], module),
        fusion.steps.len() + 1
    )
}

/// A call of a step's kernel, given the text for each lane.
pub fn step_call(step: &Step, value: &impl Fn(&Source) -> String, module: &mut Module) -> String {
    let (function, mut lanes) = (&step.kernel.function, step.arguments.iter().map(value));
    let parameters = function.locals[..function.parameter_count].iter().flat_map(|local| &local.ty);
    call(step.kernel, parameters.map(|ty| module.assemble(ty, &mut lanes)).collect(), module)
}

fn load(fusion: &Fusion, variant: &Variant, module: &mut Module) -> String {
    let (mut members, mut body) = (String::new(), String::new());
    if variant.accesses.iter().any(|access| *access != Access::Dense) {
        body += if variant.rank > 1 { "    Index c0 = position;\n" } else { "    const Index c0 = position;\n" };
        for axis in (1..variant.rank).rev() {
            body += &format!("    const Index c{axis} = p.extent[{}].split(c0);\n", axis - 1);
        }
    }
    let signed = if variant.wide { "i64" } else { "i32" };
    let streams = fusion.inputs.iter().enumerate().filter(|(_, input)| input.is_stream());
    body += "    Inputs<V> in;\n";
    for ((index, input), access) in streams.zip(&variant.accesses) {
        members += &format!("    Array<{}, V> in{index};\n", module.ty(input.element()));
        let terms: Vec<_> = (0..variant.rank).map(|axis| format!("c{axis} * Index(p.stride{index}[{axis}])")).collect();
        let offset =
            if *access == Access::Dense { "position".into() } else { format!("{signed}({})", terms.join(" + ")) };
        body += &match (input, access) {
            (Input::Position, _) => {
                let lane = match access {
                    Access::Dense => " + lane".into(),
                    Access::Strided => format!(" + lane * p.stride{index}[{}]", variant.rank - 1),
                    Access::Repeated => String::new(),
                };
                format!(
                    "    for (int lane = 0; lane < V; ++lane) in.in{index}.at[lane] = p.in{index} + {offset}{lane};\n"
                )
            }
            (_, Access::Repeated) => format!("    in.in{index} = array_of<V>(p.in{index}[{offset}]);\n"),
            _ => format!("    in.in{index} = load_pack<V>(p.in{index} + {offset});\n"),
        };
    }
    if members.is_empty() {
        body = "    const Inputs<V> in = {};\n".into();
    }
    format!(
        "template <int V>\nstruct Inputs {{\n{members}}};\n\n\
         template <int V>\n__device__ __forceinline__ Inputs<V> load(const Params& p, Index position) {{\n\
         {body}    return in;\n}}\n\n"
    )
}

fn evaluate(fusion: &Fusion, parts: &Parts, module: &mut Module) -> String {
    let value = |source: &Source| match *source {
        Source::Step { step, component: lane } => {
            format!("step{step}{}", lane_suffixes(&fusion.steps[step].kernel.function.result)[lane])
        }
        Source::Input(index) => match &fusion.inputs[index] {
            Input::Array(_) | Input::Position => format!("in.in{index}.at[lane]"),
            Input::Constant(_) | Input::View(..) | Input::Rows(_) => format!("p.in{index}"),
            Input::Halo(..) | Input::StepNumber => unreachable!("only a sweep has these"),
            Input::Window(..) => {
                format!("tiles.in{index}.window(p.in{index}, p.grid, cell, {})", AxisCode::first_of(index).word())
            }
        },
    };
    let mut body = String::from("    «Fault fault = faults.begin(position);»\n");
    // A pairwise fold is finished by the time its result arrives here as `step0`.
    for (index, step) in
        fusion.steps.iter().enumerate().skip((matches!(fusion.pattern, Pattern::Pairwise { .. })).into())
    {
        body += &format!("    const auto step{index} = {};\n", step_call(step, &value, module));
        if !step.kernel.sites().is_empty() {
            body += &format!("    fault.blame({});\n", index + 1);
        }
    }
    let result = module.assemble(&result_type(fusion), &mut fusion.outputs.iter().map(value));
    let inline = if fusion.cost() <= INLINE_COST || fusion.pattern == Pattern::Stencil {
        "__forceinline__"
    } else {
        "__noinline__"
    };
    format!(
        "template <int V>\n__device__ {inline} Result evaluate(\n    \
         const Params& p, const Inputs<V>& in, int lane{}«, Faults& faults, u64 position») {{\n\
         {body}    «faults.keep(fault, position);»\n    return {result};\n}}\n\n",
        parts.context
    )
}

pub fn store(fusion: &Fusion, module: &mut Module) -> String {
    let mut body = String::new();
    for (index, (output, suffix)) in fusion.outputs.iter().zip(lane_suffixes(&result_type(fusion))).enumerate() {
        match fusion.type_of(*output) {
            Type::View(..) => {}
            ty => {
                body += &format!(
                    "    Array<{}, V> out{index};\n    \
                     for (int lane = 0; lane < V; ++lane) out{index}.at[lane] = results[lane]{suffix};\n    \
                     store_pack(p.out{index} + position, out{index});\n",
                    module.ty(ty)
                );
            }
        }
    }
    format!(
        "template <int V>\n__device__ __forceinline__ void store(const Params& p, Index position, const Result* results) {{\n\
         {body}}}\n\n"
    )
}
