//! Joins the field's passes of a loop's step into one fusion, which a GPU can repeat inside a launch.

use kernelsmith_codegen::encoding::StretchKey;
use kernelsmith_codegen::fusion::{Edge, Input, Job, Operand, Pattern, Source, Step, Stepwise, Stretch};
use kernelsmith_codegen::schedule::{Limits, time_block_depth};
use rustc_hash::FxHashMap;

use super::blocking::{LocalStep, is_scatter};
use super::draft::DraftLoop;
use super::stretch::{Lifted, Lifter};
use crate::backend::Role;
use crate::program::{Blocking, Buffer, BufferId, Command, Feed, Pass, Place, Value};

/// A loop whose step has been replaced by one time block.
pub struct Merged {
    pub blocking: Blocking,
    pub lifted: Lifted,
}

struct Merger<'a> {
    merged: Box<Pass>,
    /// What each of the field's buffers holds.
    sources: FxHashMap<BufferId, Source>,
    own_step_number: Value,
    /// For each of the fusion's steps, the place of its pass in the loop's step.
    ranks: Vec<usize>,
    lifter: Lifter<'a>,
}

/// Leaves the draft with only the field as its state, and one time block as its step. The error says why there is no
/// such block, and the draft is then unchanged.
pub fn merge_steps(
    number: usize,
    draft: &mut DraftLoop,
    local: &LocalStep,
    buffers: &mut Vec<Buffer>,
    limits: Limits,
) -> Result<Merged, String> {
    let is_field = |part: &usize| local.roles[&draft.state[*part]] == Role::Field;
    let fields: Vec<_> = (0..draft.state.len()).filter(is_field).collect();
    if fields.is_empty() {
        return Err("its step changes no array of the shape that it runs over".into());
    }
    let passes: Vec<_> = draft.passes().collect();
    let mut merger = Merger {
        merged: Pass::new(Pattern::TimeBlock { state: fields.len() }, &local.wavefront.domain),
        sources: FxHashMap::default(),
        own_step_number: Value::StepNumber { depth: draft.depth },
        ranks: Vec::new(),
        lifter: Lifter::new(draft, local, buffers)?,
    };
    for state in fields.iter().map(|part| draft.state[*part]) {
        let Buffer { ty, shape } = &buffers[state];
        let source = merger.merged.add_input(Input::Array(ty.clone()), Feed::dense(Place::Buffer(state), shape));
        merger.sources.insert(state, source);
    }
    let mut sampled = Vec::new();
    for (rank, (pass, part)) in passes.iter().zip(&local.parts).enumerate() {
        let is_recorded = rank >= draft.step.commands.len();
        match part.role {
            Role::Field if is_recorded => return Err("it records the whole field, which a GPU cannot block".into()),
            Role::Field if is_scatter(pass) => merger.add_scatter(pass)?,
            Role::Field => merger.add(pass, rank)?,
            Role::Prelude | Role::Observer => {
                for (field, cells) in merger.lifter.add(pass, part, rank)? {
                    let (ty, source) = (buffers[field].ty.clone(), merger.sources[&field]);
                    sampled.push(merger.merged.add_input(Input::Stepwise(ty, Stepwise::Sampled(source)), cells));
                }
            }
        }
    }
    let Merger { mut merged, sources, ranks, lifter, .. } = merger;
    merged.fusion.outputs = fields.iter().map(|part| sources[&draft.step.results[*part]]).chain(sampled).collect();
    let can_fail = passes.iter().any(|pass| pass.fusion.can_fail());
    if can_fail && (passes.len() > StretchKey::RANKS || merged.domain.iter().product::<usize>() > StretchKey::POSITIONS)
    {
        return Err("its step can fail, and has too many passes or cells for a time block to say where".into());
    }

    let operands = merged.feeds.iter().map(|Feed { shape, strides, edges, .. }| Operand {
        shape,
        strides,
        edges,
        ..Operand::default()
    });
    let operands: Vec<_> = operands.collect();
    let job = Job { steps: 0..draft.steps, ..Job::new(&merged.fusion, &merged.domain, &operands, &[]) };
    let depth = time_block_depth(&job, limits)?;
    let length = lifter.length(depth)?;
    let is_outermost = draft.depth == usize::from(draft.counting.is_segment);
    let stretch = Stretch { looped: number, length, depth, ranks, is_outermost, every: 1 };
    let (lifted, tables) = lifter.finish(&stretch, &mut merged);
    merged.stretch = Some(Box::new(stretch));

    buffers.extend(tables);
    // Tiles overlap, so a launch cannot write what it reads.
    for part in &fields {
        buffers.push(buffers[draft.state[*part]].clone());
        merged.outputs.push(buffers.len() - 1);
    }
    draft.initial = fields.iter().map(|part| draft.initial[*part]).collect();
    draft.state = fields.iter().map(|part| draft.state[*part]).collect();
    draft.outputs = fields.iter().map(|part| draft.outputs[*part]).collect();
    draft.step.results = merged.outputs.clone();
    draft.step.commands = vec![Command::Launch(merged)];
    draft.record.commands.clear();
    Ok(Merged { blocking: Blocking::Merged { steps: depth, stretch: length }, lifted })
}

impl Merger<'_> {
    fn input(&mut self, input: &Input, feed: &Feed) -> Result<Source, String> {
        let own = if let Place::Buffer(buffer) = feed.place { self.sources.get(&buffer).copied() } else { None };
        Ok(match (input, own) {
            (Input::Window(..), _) if feed.edges.iter().any(|edge| matches!(edge, Edge::Open(_))) => {
                return Err("its stencil has a valid boundary, which a GPU cannot block".into());
            }
            (Input::Window(ty, radius), own) => {
                // A window's array is dense, and a batch's axes have been merged in its feed.
                let whole = Feed { start: feed.start, ..Feed::dense(feed.place, &self.merged.domain) };
                let cells = own.unwrap_or_else(|| self.fixed(Input::Array(ty.clone()), &whole));
                self.merged
                    .add_input(Input::Halo(ty.clone(), radius, cells), Feed { place: Place::Nowhere, ..feed.clone() })
            }
            (_, Some(own)) => own,
            _ if feed.value == self.own_step_number => self.merged.add_input(Input::StepNumber, Feed::default()),
            (Input::Array(ty), _) if self.lifter.changes(feed) => {
                let table = self.lifter.by_step(feed, &self.merged.domain);
                self.merged.add_input(Input::Stepwise(ty.clone(), Stepwise::Table), table)
            }
            _ if self.lifter.changes(feed) => {
                return Err("its field reads a small array that changes through a view".into());
            }
            _ => self.fixed(input.clone(), feed),
        })
    }

    /// An array that several passes read is held once.
    fn fixed(&mut self, input: Input, feed: &Feed) -> Source {
        let feed = Feed { place: self.lifter.outside(feed.place), ..feed.clone() };
        let feed =
            if input.is_stream() { Feed { value: Value::Absent, edges: Default::default(), ..feed } } else { feed };
        let mut known = self.merged.fusion.inputs.iter().zip(&self.merged.feeds);
        let is_same = |(other, fed): (&Input, &Feed)| *other == input && fed.reads_as(&feed);
        match known.position(is_same).filter(|_| input.is_stream()) {
            Some(index) => Source::Input(index),
            None => self.merged.add_input(input, feed),
        }
    }

    fn add(&mut self, pass: &Pass, rank: usize) -> Result<(), String> {
        let inputs = pass.fusion.inputs.iter().zip(&pass.feeds).map(|(input, feed)| self.input(input, feed));
        let (inputs, earlier) = (inputs.collect::<Result<Vec<_>, _>>()?, self.merged.fusion.steps.len());
        let moved = |source: &Source| match *source {
            Source::Input(input) => inputs[input],
            Source::Step { step, component } => Source::Step { step: earlier + step, component },
        };
        for (step, function) in pass.fusion.steps.iter().zip(&pass.functions) {
            // The functions of scatters come after those of the steps.
            self.merged.functions.insert(self.ranks.len(), function);
            self.merged
                .fusion
                .steps
                .push(Step { kernel: step.kernel, arguments: step.arguments.iter().map(moved).collect() });
            self.ranks.push(rank);
        }
        self.sources.extend(pass.outputs.iter().copied().zip(pass.fusion.outputs.iter().map(moved)));
        Ok(())
    }

    fn add_scatter(&mut self, pass: &Pass) -> Result<(), String> {
        let function = pass.fusion.pattern.combiner();
        if let Some(kernel) =
            function.filter(|kernel| !kernel.sites().is_empty() || kernel.has_open_loop() || pass.outputs.len() > 1)
        {
            return Err(format!("`{}` is scattered onto its field, and can fail or takes tuples", kernel.name()));
        }
        if pass.has_nothing_to_do() {
            return Ok(());
        }
        let rows = self.lifter.by_step(&pass.feeds[0], &pass.feeds[0].shape);
        for ((input, table), target) in pass.fusion.inputs[1..].iter().zip(&pass.feeds[1..]).zip(&pass.outputs) {
            let (ty, table) = (input.element(), self.lifter.by_step(table, &table.shape));
            let values = self.merged.feeds.len();
            self.merged.add_input(Input::Stepwise(ty.clone(), Stepwise::Values), table);
            let updated = Stepwise::Updated { cells: self.sources[target], values, function };
            let source = self.merged.add_input(Input::Stepwise(ty.clone(), updated), rows.clone());
            self.sources.insert(*target, source);
        }
        self.merged.functions.extend_from_slice(&pass.functions);
        Ok(())
    }
}
