//! Joins the passes of a loop's step into one fusion, which a GPU can repeat inside a launch.

use kernelsmith_codegen::fusion::{Input, Job, Operand, Pattern, Source, Step};
use kernelsmith_codegen::schedule::{Limits, time_block_depth};
use rustc_hash::FxHashMap;

use super::draft::DraftLoop;
use crate::program::{Buffer, BufferId, Command, Feed, Pass, Place, Value};

struct Merger {
    merged: Box<Pass>,
    /// What each of the loop's own buffers holds.
    sources: FxHashMap<BufferId, Source>,
    own_step_number: Value,
}

/// Replaces a local step by one time block, and gives the steps that a launch of it should take. The
/// error says why there is no such block, and the step is then unchanged.
pub fn merge_steps(draft: &mut DraftLoop, buffers: &mut Vec<Buffer>, limits: Limits) -> Result<usize, String> {
    let passes = || draft.step.commands.iter().filter_map(Command::pass);
    let domain = &passes().next().expect("a local step has a pass").domain;
    let merged = Pass::new(Pattern::TimeBlock { state: draft.state.len() }, domain);
    let mut merger =
        Merger { merged, sources: FxHashMap::default(), own_step_number: Value::StepNumber { depth: draft.depth } };
    for &state in &draft.state {
        let Buffer { ty, shape } = &buffers[state];
        if shape != domain {
            return Err(format!("its state holds an array of shape {shape:?}, and its step runs over {domain:?}"));
        }
        let source = merger.merged.add_input(Input::Array(ty.clone()), Feed::dense(Place::Buffer(state), shape));
        merger.sources.insert(state, source);
    }
    passes().for_each(|pass| merger.add(pass));
    let Merger { mut merged, sources, .. } = merger;
    merged.fusion.outputs = draft.step.results.iter().map(|result| sources[result]).collect();

    let operands: Vec<_> =
        merged.feeds.iter().map(|feed| Operand { edges: &feed.edges, ..Operand::default() }).collect();
    let steps = time_block_depth(&Job::new(&merged.fusion, &merged.domain, &operands, &[]), limits)?;
    // Tiles overlap, so a launch cannot write what it reads.
    for &state in &draft.state {
        buffers.push(buffers[state].clone());
        merged.outputs.push(buffers.len() - 1);
    }
    draft.step.results = merged.outputs.clone();
    draft.step.commands = vec![Command::Launch(merged)];
    Ok(steps)
}

impl Merger {
    fn input(&mut self, input: &Input, feed: &Feed) -> Source {
        let own = if let Place::Buffer(buffer) = feed.place { self.sources.get(&buffer).copied() } else { None };
        match (input, own) {
            (Input::Window(ty, radius), own) => {
                let cells = own.unwrap_or_else(|| self.merged.add_input(Input::Array(ty.clone()), feed.clone()));
                self.merged
                    .add_input(Input::Halo(ty.clone(), radius, cells), Feed { place: Place::Nowhere, ..feed.clone() })
            }
            (_, Some(own)) => own,
            _ if feed.value == self.own_step_number => self.merged.add_input(Input::StepNumber, Feed::default()),
            _ => self.merged.add_input(input.clone(), feed.clone()),
        }
    }

    fn add(&mut self, pass: &Pass) {
        let inputs: Vec<_> =
            pass.fusion.inputs.iter().zip(&pass.feeds).map(|(input, feed)| self.input(input, feed)).collect();
        let earlier = self.merged.fusion.steps.len();
        let moved = |source: &Source| match *source {
            Source::Input(input) => inputs[input],
            Source::Step { step, component } => Source::Step { step: earlier + step, component },
        };
        for step in &pass.fusion.steps {
            self.merged
                .fusion
                .steps
                .push(Step { kernel: step.kernel, arguments: step.arguments.iter().map(moved).collect() });
        }
        self.merged.functions.extend_from_slice(&pass.functions);
        self.sources.extend(pass.outputs.iter().copied().zip(pass.fusion.outputs.iter().map(moved)));
    }
}
