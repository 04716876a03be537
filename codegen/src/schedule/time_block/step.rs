//! Generates a time block's step. Its values stay in registers from step to step, so it has no use for the usual glue.

use super::TimeBlock;
use super::tile::halos;
use crate::cuda::{Module, component_suffixes};
use crate::fusion::{Fusion, Input, Source};
use crate::schedule::WARP;
use crate::schedule::glue::{Evaluation, step_call};
use crate::schedule::source::Parts;

impl TimeBlock {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let (mut loads, mut stores) = (String::new(), String::new());
        for ((index, input), in_packs) in fusion.streams().zip(&self.loads_packs) {
            if let Input::Array(element) = input {
                loads += &format!("    Cells<{}> in{index};\n", module.ty(element));
                loads += &format!("    load_cells<{in_packs}>(in{index}, p.in{index}, p.stride{index}, place);\n");
            }
        }
        for index in 0..fusion.outputs.len() {
            stores += &format!("    store_cells(p.out{index}, in{index}, place);\n");
        }
        let summary = "Each thread keeps ROWS x COLUMNS cells in registers for several steps, and trades their rims with its neighbours.";
        let constants = [
            ("RANK", self.rank),
            ("WARPS", self.tile.warps),
            ("ROWS", self.tile.rows),
            ("COLUMNS", self.tile.columns),
            ("PACKED", self.stores_packs.into()),
        ];
        Parts {
            library: concat!(include_str!("../edges.cuh"), include_str!("time_block.cuh")),
            evaluation: Evaluation::InTemplate,
            values: vec![("LOADS", loads), ("STEP", step(fusion, module)), ("STORES", stores)],
            ..Parts::new(summary, WARP * self.tile.warps, &constants, include_str!("time_block.cu"))
        }
    }
}

/// The name of the array that holds a value for each of a thread's cells.
fn cells(source: Source) -> String {
    match source {
        Source::Input(index) => format!("in{index}"),
        Source::Step { step, component } => format!("step{step}_{component}"),
    }
}

/// The text of a value at the thread's cell `(i, j)`.
fn value(source: Source, fusion: &Fusion) -> String {
    let held = || format!("{}[i][j]", cells(source));
    let Source::Input(index) = source else { return held() };
    match fusion.inputs[index] {
        Input::Array(_) => held(),
        Input::Constant(_) | Input::View(..) => format!("p.in{index}"),
        Input::Halo(..) => format!("in{index}.window(place, i, j)"),
        Input::Position => format!("p.in{index} + place.offset(p.stride{index}, i, j)"),
        Input::StepNumber => "p.first_step + step".into(),
        Input::Window(..) | Input::Rows(_) => unreachable!("a time block's windows are halos, and it has no fold"),
    }
}

/// Calls each kernel for all of a thread's cells, and then replaces the loop's state with the outputs.
fn step(fusion: &Fusion, module: &mut Module) -> String {
    let mut body = String::new();
    for (number, step) in fusion.steps.iter().enumerate() {
        for (index, source, [y, x]) in
            halos(fusion).filter(|(index, ..)| step.arguments.contains(&Source::Input(*index)))
        {
            let element = module.ty(fusion.inputs[index].element());
            body += &format!(
                "        const Patch<{element}, {y}, {x}> in{index}({}, p.in{index}, place);\n",
                cells(source)
            );
        }
        let mut results = String::new();
        for (component, suffix) in component_suffixes(&step.kernel.function.result).iter().enumerate() {
            let name = cells(Source::Step { step: number, component });
            body += &format!("        Cells<{}> {name};\n", module.ty(&step.kernel.results[component]));
            results += &format!("            {name}[i][j] = result{suffix};\n");
        }
        let call = step_call(step, &|source| value(*source, fusion), module);
        body += &format!(
            "        each_cell([&](int i, int j) {{\n            const auto result = {call};\n{results}        }});\n"
        );
    }
    let [mut next, mut rotate] = [const { String::new() }; 2];
    for (index, output) in fusion.outputs.iter().enumerate() {
        next += &format!("            const auto next{index} = {};\n", value(*output, fusion));
        rotate += &format!("            in{index}[i][j] = next{index};\n");
    }
    body += &format!("        each_cell([&](int i, int j) {{\n{next}{rotate}        }});\n");
    body
}
