//! Generates a time block's steps. Their values stay in registers, so they have no use for the usual glue.
//!
//! In three dimensions each value is a queue of planes, with the newest first. A value's *lag* is how far its newest
//! plane is behind the one that was last loaded.

use std::collections::HashMap;

use super::reach::Halo;
use super::tile::RESIDENT_WARPS;
use super::{Load, TimeBlock, point_lists, state_count};
use crate::cuda::{Module, component_suffixes};
use crate::fusion::{Fusion, Input, Source, Step, Stepwise};
use crate::schedule::WARP;
use crate::schedule::glue::{Evaluation, call, step_call};
use crate::schedule::source::Parts;

/// A value that has an element for each of a thread's cells.
struct Held {
    name: String,
    element: String,
    lag: usize,
    /// How many planes of it are kept.
    planes: usize,
}

#[derive(Clone)]
enum Value {
    /// It is the same at every cell, and this text gives it.
    Uniform(String),
    /// An index into the list of held values.
    Held(usize),
}

struct Writer<'a> {
    block: &'a TimeBlock,
    fusion: &'a Fusion,
    module: &'a mut Module,
    held: Vec<Held>,
    /// What each source is in the step that is being written.
    values: HashMap<Source, Value>,
    /// That step's number within the launch, as text, and what the names of its values end in.
    step: String,
    suffix: String,
    /// The code before the kernel's loop, and that inside it.
    preamble: String,
    body: String,
}

impl TimeBlock {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let (held, values, [step, suffix, preamble, body]) = Default::default();
        let mut writer = Writer { block: self, fusion, module, held, values, step, suffix, preamble, body };
        let (summary, template, values) = if self.rank == 3 {
            let summary = "A block streams planes through ROWS x COLUMNS cells of each thread, and takes several steps on the way.";
            (summary, include_str!("planes.cu"), writer.planes())
        } else {
            let summary = "Each thread keeps ROWS x COLUMNS cells in registers for several steps, and trades their rims with its neighbours.";
            (summary, include_str!("rows.cu"), writer.rows())
        };
        let periodic = self.boundaries.periodic.iter().rev().fold(0, |bits, wraps| bits << 1 | usize::from(*wraps));
        let constants = [
            ("RANK", self.rank),
            ("HAS_ITEMS", self.has_items.into()),
            ("WARPS", self.tile.warps),
            ("ROWS", self.tile.rows),
            ("COLUMNS", self.tile.columns),
            ("RESIDENT_BLOCKS", if self.rank == 1 { 1 } else { RESIDENT_WARPS / self.tile.warps }),
            ("PERIODIC_AXES", periodic),
            ("CONSTANT_EDGES", self.boundaries.are_constant.into()),
            ("PACKED", self.stores_packs.into()),
        ];
        Parts {
            library: concat!(
                include_str!("../edges.cuh"),
                include_str!("../stretch.cuh"),
                include_str!("place.cuh"),
                include_str!("patch.cuh"),
                include_str!("points.cuh")
            ),
            evaluation: Evaluation::InTemplate,
            values,
            ..Parts::new(summary, WARP * self.tile.warps, &constants, template)
        }
    }
}

type Holes = Vec<(&'static str, String)>;

impl Writer<'_> {
    fn has_planes(&self) -> bool {
        self.block.rank == 3
    }

    /// The kernel's loop runs over the steps.
    fn rows(&mut self) -> Holes {
        let mut stores = String::new();
        for (index, held) in self.inputs() {
            let Held { name, element, .. } = &self.held[held];
            self.preamble += &format!("    Cells<{element}> {name};\n    {}\n", self.load(name, index, "0"));
        }
        self.step = "step".into();
        let [mut next, mut rotate] = [const { String::new() }; 2];
        for (index, result) in self.take_step().into_iter().enumerate() {
            next += &format!("            const auto next{index} = {};\n", self.at_cell(result, 0));
            rotate += &format!("            in{index}[i][j] = next{index};\n");
            stores += &format!("    store_cells(p.out{index}, in{index}, place, 0);\n");
        }
        self.body += &format!("        each_cell([&](int i, int j) {{\n{next}{rotate}        }});\n");
        vec![("PREAMBLE", self.preamble.clone()), ("STEP", self.body.clone()), ("STORES", stores)]
    }

    /// The kernel's loop runs over the planes, and its body has every step.
    fn planes(&mut self) -> Holes {
        let (inputs, state) = (self.inputs(), state_count(self.fusion));
        let mut arrays = self.values.clone();
        for level in 0..self.block.levels {
            (self.step, self.suffix, self.values) = (level.to_string(), format!("_level{level}"), arrays.clone());
            for (index, result) in self.take_step().into_iter().enumerate() {
                let result = self.hold(result);
                arrays.insert(Source::Input(index), Value::Held(result));
            }
        }
        for index in 0..state {
            let Value::Held(result) = arrays[&Source::Input(index)] else { unreachable!("it was just held") };
            let (lag, cells) = (self.held[result].lag, self.plane(result, self.held[result].lag));
            self.body += &format!("        store_cells(p.out{index}, {cells}, place, z - {lag});\n");
        }

        let mut shifts = String::new();
        for Held { name, element, planes, .. } in &self.held {
            self.preamble += &format!("    Cells<{element}> {name}[{planes}] = {{}};\n");
            shifts += &if *planes > 1 { format!("        age_planes({name});\n") } else { String::new() };
        }
        for (index, held) in inputs {
            let (Held { name, element, .. }, next) = (&self.held[held], format!("next{index}"));
            self.preamble +=
                &format!("    Cells<{element}> {next};\n    {}\n", self.load(&next, index, "place.corner[0]"));
            shifts += &format!("        copy_cells({name}[0], {next});\n");
            shifts += &format!("        if (z + 1 < end) {}\n", self.load(&next, index, "z + 1"));
        }
        let lag = self.held.iter().map(|held| held.lag).max().unwrap_or(0).to_string();
        vec![("PREAMBLE", self.preamble.clone()), ("LAG", lag), ("SHIFTS", shifts), ("STEPS", self.body.clone())]
    }

    /// Names the inputs that no step changes the meaning of. Gives the arrays among them that are to be loaded.
    fn inputs(&mut self) -> Vec<(usize, usize)> {
        let mut arrays = Vec::new();
        for (index, input) in self.fusion.inputs.iter().enumerate() {
            let value = match input {
                Input::Array(_) if self.block.loads[index] == Load::Uniform => {
                    self.preamble += &format!("    const auto in{index} = *p.in{index};\n");
                    Value::Uniform(format!("in{index}"))
                }
                Input::Array(_) => {
                    arrays.push((index, self.held.len()));
                    Value::Held(self.add_held(format!("in{index}"), Source::Input(index), 0))
                }
                Input::Constant(_) | Input::View(..) => Value::Uniform(format!("p.in{index}")),
                _ => continue,
            };
            self.values.insert(Source::Input(index), value);
        }
        for list in point_lists(self.fusion) {
            self.preamble += &format!(
                "    const u32 hits{list} = p.points{list}.planes_hit(p.in{list}, place, p.first_row, p.steps);\n"
            );
        }
        arrays
    }

    fn load(&self, name: &str, input: usize, plane: &str) -> String {
        let in_packs = self.block.loads[input] == Load::Packs;
        format!("load_cells<{in_packs}>({name}, p.in{input}, p.stride{input}, place, {plane});")
    }

    fn add_held(&mut self, name: String, source: Source, lag: usize) -> usize {
        self.held.push(Held { name, element: self.module.ty(self.fusion.type_of(source)), lag, planes: 1 });
        self.held.len() - 1
    }

    /// Adds a value that the step is about to compute, and gives the name of its newest plane.
    fn declare(&mut self, name: &str, source: Source, lag: usize) -> String {
        let held = self.add_held(format!("{name}{}", self.suffix), source, lag);
        if !self.has_planes() {
            self.body += &format!("        Cells<{}> {name};\n", self.held[held].element);
        }
        self.values.insert(source, Value::Held(held));
        self.plane(held, lag)
    }

    /// The name of the plane of a value that is this far behind the one last loaded.
    fn plane(&mut self, held: usize, lag: usize) -> String {
        let (has_planes, held) = (self.has_planes(), &mut self.held[held]);
        held.planes = held.planes.max(lag - held.lag + 1);
        if has_planes { format!("{}[{}]", held.name, lag - held.lag) } else { held.name.clone() }
    }

    /// The coordinate of the plane that is this far behind.
    fn coordinate(&self, lag: usize) -> String {
        if self.has_planes() { format!("z - {lag}") } else { "0".into() }
    }

    fn row(&self) -> String {
        format!("p.first_row + {}", self.step)
    }

    fn lag(&self, source: Source) -> usize {
        if let Some(Value::Held(held)) = self.values.get(&source) { self.held[*held].lag } else { 0 }
    }

    /// The text of a value at the thread's cell `(i, j)`.
    fn at_cell(&mut self, source: Source, lag: usize) -> String {
        let input = match self.values.get(&source) {
            Some(Value::Uniform(text)) => return text.clone(),
            Some(Value::Held(held)) => return self.plane(*held, lag) + "[i][j]",
            None => source.input().expect("a step's results are named"),
        };
        let (offset, z) =
            (format!("place.offset(p.stride{input}, {}, i, j)", self.coordinate(lag)), self.coordinate(lag));
        match self.fusion.inputs[input] {
            Input::Halo(..) => format!("window{input}{}.around(place, {z}, i, j)", self.suffix),
            Input::Position => format!("p.in{input} + {offset}"),
            Input::Stepwise(_, Stepwise::Table) => {
                format!("p.in{input}[({}) * p.per_step{input} + (place.has({z}, i, j) ? {offset} : 0)]", self.row())
            }
            _ => unreachable!("no kernel of a time block is given any other input"),
        }
    }

    /// Gives a value an element for each cell, if it has none yet.
    fn hold(&mut self, source: Source) -> usize {
        if !matches!(self.values.get(&source), Some(Value::Held(_))) {
            let value = self.at_cell(source, 0);
            let cells = self.declare(&format!("spread{}", self.held.len()), source, 0);
            self.body += &format!("        each_cell([&](int i, int j) {{ {cells}[i][j] = {value}; }});\n");
        }
        let Value::Held(held) = self.values[&source] else { unreachable!("it was just held") };
        held
    }

    /// Code for what is the same at every cell. In three dimensions it is also the same at every plane.
    fn once_a_step(&mut self, code: &str) {
        let (text, indent) =
            if self.has_planes() { (&mut self.preamble, "    ") } else { (&mut self.body, "        ") };
        code.lines().for_each(|line| text.extend([indent, line, "\n"]));
    }

    /// Calls each kernel for all of a thread's cells, and gives the next state.
    fn take_step(&mut self) -> Vec<Source> {
        let fusion = self.fusion;
        for (index, input) in fusion.inputs.iter().enumerate() {
            let text = match input {
                Input::StepNumber => format!("p.first_step + {}", self.step),
                Input::Stepwise(_, Stepwise::Table) if self.block.loads[index] == Load::Uniform => {
                    let name = format!("in{index}{}", self.suffix);
                    self.once_a_step(&format!(
                        "const auto {name} = p.in{index}[({}) * p.per_step{index}];",
                        self.row()
                    ));
                    name
                }
                _ => continue,
            };
            self.values.insert(Source::Input(index), Value::Uniform(text));
        }
        let is_given = |index: &usize| !matches!(fusion.inputs[*index], Input::Stepwise(_, Stepwise::Updated { .. }));
        (0..fusion.inputs.len()).filter(is_given).for_each(|index| self.visit_points(Source::Input(index)));
        for (number, step) in fusion.steps.iter().enumerate() {
            if step.arguments.iter().all(|source| matches!(self.values.get(source), Some(Value::Uniform(_)))) {
                self.call_once(number, step);
            } else {
                self.call_at_cells(number, step);
            }
            (0..step.kernel.results.len())
                .for_each(|component| self.visit_points(Source::Step { step: number, component }));
        }
        fusion.outputs[..state_count(fusion)].to_vec()
    }

    fn call(&mut self, step: &Step, lag: usize) -> String {
        let arguments: HashMap<_, _> =
            step.arguments.iter().map(|source| (*source, self.at_cell(*source, lag))).collect();
        step_call(step, &|source| arguments[source].clone(), self.module)
    }

    /// A fault here belongs to the first position, and so to the thread that owns that.
    fn call_once(&mut self, number: usize, step: &Step) {
        let (name, call) = (format!("step{number}{}", self.suffix), self.call(step, 0));
        if step.kernel.sites().is_empty() {
            self.once_a_step(&format!("const auto {name} = {call};"));
        } else {
            let lambda = format!("[&](Fault& fault) {{ return {call}; }}");
            self.once_a_step(&format!("Fault fault_of_{name} = {{}};\nconst auto {name} = {lambda}(fault_of_{name});"));
            let (z, row, kernel) = (self.coordinate(0), self.row(), number + 1);
            self.body += &format!(
                "        if (fault_of_{name}.site && place.owns_origin({z})) \
                 keep_fault(faults, fault_of_{name}, {row}, p.ranks[{number}], 0, {kernel});\n"
            );
        }
        for (component, suffix) in component_suffixes(&step.kernel.function.result).iter().enumerate() {
            self.values.insert(Source::Step { step: number, component }, Value::Uniform(format!("{name}{suffix}")));
        }
    }

    fn call_at_cells(&mut self, number: usize, step: &Step) {
        let halo_of = |source: &Source| Halo::of(self.fusion, source.input()?, &self.block.boundaries);
        let halos: Vec<_> = step.arguments.iter().filter_map(halo_of).collect();
        let windows: Vec<_> = halos.into_iter().map(|halo| (halo, self.hold(halo.cells))).collect();
        let ahead = windows.iter().map(|(halo, held)| self.held[*held].lag + halo.sides[0][1]);
        let lag = step.arguments.iter().map(|source| self.lag(*source)).chain(ahead).max().unwrap_or(0);
        let z = self.coordinate(lag);
        for (Halo { input, sides, reads_diagonals, .. }, held) in windows {
            // Naming the oldest plane keeps it.
            self.plane(held, lag + sides[0][0]);
            let (newest, element) = (self.plane(held, lag - sides[0][1]), &self.held[held].element);
            let sides = sides.as_flattened().iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            self.body += &format!(
                "        const Patch<{element}, {reads_diagonals}, {sides}> window{input}{}(&{newest}, p.in{input}, place, {z});\n",
                self.suffix
            );
        }
        let (call, found) = (self.call(step, lag), format!("faults_of_step{number}{}", self.suffix));
        let mut lines = vec![format!("const auto result = {call};")];
        for (component, suffix) in component_suffixes(&step.kernel.function.result).iter().enumerate() {
            let cells =
                self.declare(&format!("step{number}_{component}"), Source::Step { step: number, component }, lag);
            lines.push(format!("{cells}[i][j] = result{suffix};"));
        }
        if !step.kernel.sites().is_empty() {
            let (row, kernel) = (self.row(), number + 1);
            self.body += &format!("        Fault {found}[COLUMNS];\n");
            lines.insert(0, format!("Fault& fault = {found}[j] = {{}};"));
            lines.push(format!(
                "if (j == COLUMNS - 1) keep_faults_of_row(faults, {found}, place, {z}, i, {row}, p.ranks[{number}], {kernel});"
            ));
        }
        self.body += &format!(
            "        each_cell([&](int i, int j) {{\n            {}\n        }});\n",
            lines.join("\n            ")
        );
    }

    /// Reads and writes a value at points, as soon as it exists. Its registers are then free as early as ever.
    fn visit_points(&mut self, source: Source) {
        for list in point_lists(self.fusion) {
            let Input::Stepwise(_, stepwise) = self.fusion.inputs[list] else { unreachable!("it is a list of points") };
            let (Stepwise::Sampled(cells) | Stepwise::Updated { cells, .. }) = stepwise else { continue };
            if cells != source {
                continue;
            }
            let held = self.hold(source);
            let (lag, old) = (self.held[held].lag, self.plane(held, self.held[held].lag));
            let visit =
                format!("p.points{list}.visit(p.in{list}, hits{list}, {}, {})", self.row(), self.coordinate(lag));
            let Stepwise::Updated { values, function, .. } = stepwise else {
                let tape = self.fusion.outputs.iter().position(|output| *output == Source::Input(list));
                let tape = tape.expect("what is sampled is stored");
                self.body += &format!("        sample_points({old}, place, {visit}, p.out{tape});\n");
                continue;
            };
            let new = self.declare(&format!("updated{list}"), Source::Input(list), lag);
            let combined =
                function.map_or("b".into(), |kernel| call(kernel, vec!["a".into(), "b".into()], self.module));
            let element = &self.held[held].element;
            self.body += &format!(
                "        copy_cells({new}, {old});\n        update_points({new}, place, {visit}, p.in{values}, p.stride{values}, \
                 []({element} a, {element} b) {{ return {combined}; }});\n"
            );
            self.visit_points(Source::Input(list));
        }
    }
}
