//! Generates the statements that compute a chain's steps for one row, and store its results.
//!
//! A step that has a value at each position is an array, of the elements that a thread holds. A step that has one value
//! for the row is a constant, which every thread of the team has.

use crate::cuda::{Module, component_suffixes};
use crate::fusion::{Fusion, Input, Links, Source};
use crate::schedule::glue::{call, step_call};
use crate::schedule::moves::write_pack;
use crate::schedule::packing::Packing;

pub struct Body<'a> {
    pub fusion: &'a Fusion,
    pub links: Links,
    pub packing: &'a Packing,
    pub module: &'a mut Module,
}

/// The text for a value: at the thread's element `n`, or else for the whole row.
fn value(fusion: &Fusion, links: Links, source: Source, is_for_row: bool) -> String {
    match source {
        Source::Step { step, component } => {
            let element = if links.gives_row_value(step) { "" } else { "[n]" };
            format!("step{step}{element}{}", component_suffixes(&fusion.steps[step].kernel.function.result)[component])
        }
        Source::Input(input) => match fusion.inputs[input] {
            Input::Array(_) | Input::Position if is_for_row => format!("first.in{input}.at[0]"),
            Input::Array(_) | Input::Position => format!("in[n / WIDTH].in{input}.at[n % WIDTH]"),
            _ => format!("p.in{input}"),
        },
    }
}

/// Moves lines in by so many levels. Pragmas stay at the margin.
fn indented(text: &str, levels: usize) -> String {
    let margin = |line: &str| "    ".repeat(if line.starts_with('#') || line.is_empty() { 0 } else { levels });
    text.lines().map(|line| format!("{}{line}\n", margin(line))).collect()
}

fn for_each_element(name: &str, ty: &str, value: &str) -> String {
    format!("{ty} {name}[HELD];\n#pragma unroll\nfor (int n = 0; n < HELD; ++n) {name}[n] = {value};\n")
}

impl Body<'_> {
    fn type_of(&mut self, step: usize) -> String {
        self.module.ty(&self.fusion.steps[step].kernel.function.result)
    }

    /// The statements of a step that is not a reduction.
    fn map(&mut self, step: usize) -> String {
        let (fusion, links) = (self.fusion, self.links);
        let is_for_row = links.gives_row_value(step);
        let mut call = step_call(&fusion.steps[step], &|source| value(fusion, links, *source, is_for_row), self.module);
        if fusion.steps[step].kernel.function.effects.guarded() {
            let position = if is_for_row { "row" } else { "tile.position(n)" };
            let key = format!("combining_key({}, {position})", links.pass_start(step));
            call = format!("checked(faults, {key}, {}, [&](Fault& fault) {{ return {call}; }})", step + 1);
        }
        match is_for_row {
            true => format!("const auto step{step} = {call};\n"),
            false => for_each_element(&format!("step{step}"), &self.type_of(step), &call),
        }
    }

    fn combine(&mut self, step: usize) -> String {
        let call = call(self.fusion.steps[step].kernel, vec!["a".into(), "b".into()], self.module);
        format!("const auto combine{step} = []({0} a, {0} b) {{ return {call}; }};\n", self.type_of(step))
    }

    /// The statements that list a reduction's terms, and an expression that folds them.
    fn fold(&mut self, step: usize) -> (String, String) {
        let (own, ty) = (&self.fusion.steps[step], self.type_of(step));
        let mut components = own.arguments.iter().map(|source| value(self.fusion, self.links, *source, false));
        let term = self.module.assemble(&own.kernel.function.result, &mut components);
        (for_each_element(&format!("terms{step}"), &ty, &term), format!("tile.fold(terms{step}, combine{step})"))
    }

    fn outputs(&self, for_rows: bool) -> impl Iterator<Item = (usize, Source)> + use<> {
        let (links, outputs) = (self.links, self.fusion.outputs.clone());
        outputs.into_iter().enumerate().filter(move |(output, _)| links.is_row_output(*output) == for_rows)
    }

    fn row_stores(&self) -> String {
        let store = |(output, source)| {
            let value = value(self.fusion, self.links, source, true);
            format!("if (threadIdx.x % MEMBERS == 0 && wanted == row) p.out{output}[row] = {value};\n")
        };
        self.outputs(true).map(store).collect()
    }

    fn element_stores(&mut self) -> String {
        let mut stores = String::new();
        for (output, source) in self.outputs(false) {
            stores += &format!(
                "    Array<{}, WIDTH> out{output};\n#pragma unroll\n    \
                 for (int n = item * WIDTH, end = n + WIDTH; n < end; ++n) out{output}.at[n % WIDTH] = {};\n    {}\n",
                self.module.ty(self.fusion.type_of(source)),
                value(self.fusion, self.links, source, false),
                write_pack(output, "position", self.packing)
            );
        }
        match stores.is_empty() {
            true => stores,
            false => format!(
                "#pragma unroll\nfor (int item = 0; item < ITEMS; ++item) {{\n    \
                 const Index position = tile.row_start + tile.element(item);\n    \
                 const bool is_wanted = wanted == row && tile.has(item);\n{stores}}}\n"
            ),
        }
    }

    /// The steps and the stores, for a row that fits its team's registers.
    pub fn short(&mut self) -> [String; 2] {
        let mut steps = String::new();
        for step in 0..self.fusion.steps.len() {
            steps += &if self.links.is_reduction(step) {
                let (terms, fold) = self.fold(step);
                format!("{}{terms}const auto step{step} = to_team({fold});\n", self.combine(step))
            } else {
                self.map(step)
            };
        }
        [indented(&steps, 2), indented(&(self.element_stores() + &self.row_stores()), 2)]
    }

    /// The statements of the steps that these values need at each position.
    fn maps_for(&mut self, sources: impl Iterator<Item = Source>) -> String {
        let (mut is_needed, mut waiting) = (vec![false; self.fusion.steps.len()], Vec::from_iter(sources));
        while let Some(source) = waiting.pop() {
            if let Source::Step { step, .. } = source
                && !self.links.gives_row_value(step)
                && !std::mem::replace(&mut is_needed[step], true)
            {
                waiting.extend(&self.fusion.steps[step].arguments);
            }
        }
        (0..is_needed.len()).filter(|step| is_needed[*step]).map(|step| self.map(step)).collect()
    }

    /// The steps and the stores, for a row that takes several trips.
    pub fn long(&mut self) -> [String; 2] {
        let (fusion, links) = (self.fusion, self.links);
        // How many trips must be over before each step's value is known.
        let mut trips = Vec::<usize>::new();
        let after =
            |trips: &[usize], source: &Source| if let Source::Step { step, .. } = source { trips[*step] } else { 0 };
        for (number, step) in fusion.steps.iter().enumerate() {
            let operands = step.arguments.iter().map(|source| after(&trips, source)).max().unwrap_or(0);
            trips.push(operands + usize::from(links.is_reduction(number)));
        }
        // Results are stored in the last trip, since an output may replace an input.
        let of_outputs = self.outputs(false).map(|(_, source)| after(&trips, &source) + 1);
        let can_fail = |step: &usize| !links.gives_row_value(*step) && !fusion.steps[*step].kernel.sites().is_empty();
        let of_checks = (0..trips.len()).filter(can_fail).map(|step| trips[step] + 1);
        let (count, mut text) =
            (trips.iter().copied().chain(of_outputs).chain(of_checks).max().unwrap_or(0), String::new());
        for trip in 0..=count {
            for step in (0..trips.len()).filter(|step| trips[*step] == trip && links.gives_row_value(*step)) {
                text += &match links.is_reduction(step) {
                    true => format!("const auto step{step} = tiles{step}.total(p, combine{step});\n"),
                    false => self.map(step),
                };
            }
            if trip < count {
                let is_due = |step: &usize| links.is_reduction(*step) && trips[*step] == trip + 1;
                text += &self.trip(&Vec::from_iter((0..trips.len()).filter(is_due)), trip == 0, trip + 1 == count);
            }
        }
        [indented(&text, 2), indented(&self.row_stores(), 2)]
    }

    fn trip(&mut self, reductions: &[usize], is_first: bool, is_last: bool) -> String {
        let fusion = self.fusion;
        let terms = reductions.iter().flat_map(|step| fusion.steps[*step].arguments.iter().copied());
        let stored = self.outputs(false).filter(|_| is_last).map(|(_, source)| source);
        // A step that can fail is computed even if nothing needs its value.
        let can_fail = |step: &usize| is_last && !fusion.steps[*step].kernel.sites().is_empty();
        let checked = (0..fusion.steps.len()).filter(can_fail).map(|step| Source::Step { step, component: 0 });
        let (mut before, mut inside) = (String::new(), self.maps_for(terms.chain(stored).chain(checked)));
        for &step in reductions {
            before += &format!("__shared__ Tiles<{}> tiles{step};\n{}", self.type_of(step), self.combine(step));
            let (terms, fold) = self.fold(step);
            inside += &format!("{terms}tiles{step}.add(tile, {fold}, combine{step});\n");
        }
        if is_last && self.outputs(false).next().is_some() {
            inside += "// An output may replace an input, which other threads may have read in place of a pack past the end.\n";
            inside += &format!("__syncthreads();\n{}", self.element_stores());
        }
        format!(
            "\n{before}#pragma unroll 1\nfor (Index start = 0; start < length; start += TILE) {{\n    \
             const Tile tile = tile_at(start);\n    Inputs<WIDTH> in[ITEMS];\n    fetch(p, tile, in, {is_first});\n{}}}\n",
            indented(&inside, 1)
        )
    }
}
