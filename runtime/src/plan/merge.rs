//! Joins the passes of a loop's step into one fusion, which a GPU can repeat inside a launch.

use kernelsmith_codegen::fusion::{Input, Job, Operand, Pattern, Source, Step};
use kernelsmith_codegen::geometry::row_major;
use kernelsmith_codegen::schedule::{Limits, sweep_depth};

use super::{Feed, Launch, Loop, Origin, Plan, Slot};

struct Merger<'g> {
    launch: Launch<'g>,
    /// What each of the loop's own slots holds.
    sources: Vec<(Slot, Source)>,
}

impl<'g> Loop<'g> {
    /// A launch from the state to the outputs, and the steps that it should take. The error says why there is none.
    pub fn on_gpu(&self, plan: &Plan<'g>, limits: Limits) -> Result<(Launch<'g>, usize), &'static str> {
        let launch = self.merged(plan)?;
        let operands: Vec<_> =
            launch.feeds.iter().map(|feed| Operand { edges: feed.edges, ..Operand::default() }).collect();
        let job = Job::new(&launch.fusion, launch.domain, &operands, &[]);
        let depth = sweep_depth(&job, limits)?;
        Ok((launch, depth))
    }

    fn merged(&self, plan: &Plan<'g>) -> Result<Launch<'g>, &'static str> {
        self.blockable(plan)?;
        let domain = self.launches().next().expect("a blockable step has a pass").domain;
        let launch = Launch { outputs: self.outputs.clone(), ..Launch::new(Pattern::Sweep, domain) };
        let mut merger = Merger { launch, sources: Vec::new() };
        for &slot in &self.state {
            let (ty, shape) = plan.slots[slot];
            if shape != domain {
                return Err("its state holds arrays of different shapes");
            }
            let feed = Feed { origin: Origin::Slot(slot), shape, strides: row_major(shape), bytes: &[], edges: &[] };
            let source = merger.launch.add_input(Input::Array(ty.clone()), feed);
            merger.sources.push((slot, source));
        }
        self.launches().for_each(|launch| merger.add(launch, self.id));
        merger.launch.fusion.outputs =
            self.next.iter().map(|slot| merger.own(Origin::Slot(*slot)).expect("the step gives it")).collect();
        Ok(merger.launch)
    }
}

impl<'g> Merger<'g> {
    fn own(&self, origin: Origin) -> Option<Source> {
        let Origin::Slot(slot) = origin else { return None };
        self.sources.iter().find(|(known, _)| *known == slot).map(|(_, source)| *source)
    }

    fn input(&mut self, input: &Input, feed: &Feed<'g>, id: u64) -> Source {
        match (input, self.own(feed.origin)) {
            (Input::Window(ty, radius), own) => {
                let cells = own.unwrap_or_else(|| self.launch.add_input(Input::Array(ty.clone()), feed.clone()));
                self.launch
                    .add_input(Input::Halo(ty.clone(), radius, cells), Feed { origin: Origin::Nowhere, ..feed.clone() })
            }
            (_, Some(own)) => own,
            _ if matches!(feed.origin, Origin::Step(own) if own == id) => {
                self.launch.add_input(Input::StepNumber, Feed { origin: Origin::Nowhere, ..feed.clone() })
            }
            _ => self.launch.add_input(input.clone(), feed.clone()),
        }
    }

    fn add(&mut self, pass: &Launch<'g>, id: u64) {
        let inputs: Vec<_> =
            pass.fusion.inputs.iter().zip(&pass.feeds).map(|(input, feed)| self.input(input, feed, id)).collect();
        let earlier = self.launch.fusion.steps.len();
        let moved = |source: &Source| match *source {
            Source::Input(input) => inputs[input],
            Source::Step { step, lane } => Source::Step { step: earlier + step, lane },
        };
        let steps = pass
            .fusion
            .steps
            .iter()
            .map(|step| Step { kernel: step.kernel, arguments: step.arguments.iter().map(moved).collect() });
        self.launch.fusion.steps.extend(steps);
        self.launch.functions.extend_from_slice(&pass.functions);
        self.sources.extend(pass.outputs.iter().copied().zip(pass.fusion.outputs.iter().map(moved)));
    }
}
