//! Turns groups into commands, with a buffer of its own for each value that is stored.

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use rustc_hash::FxHashMap;

use super::group::{Group, SCOPES_PER_LOOP, ScopeId, Scopes, TOP_LEVEL, group};
use crate::backend::Counting;
use crate::graph::node::{Component, Iteration, Kind, Node, Updates};
use crate::graph::structure::{Structure, ValueUse};
use crate::ground::arrangement::Arrangement;
use crate::program::{Buffer, BufferId, BufferIds, Command, Feed, Pass, Place};

/// A program whose loops have no buffers yet, and whose memory is never allocated or freed.
pub struct Draft {
    pub buffers: Vec<Buffer>,
    pub top_level: Scope,
    /// A loop comes after the loops around it.
    pub loops: Vec<DraftLoop>,
}

#[derive(Default)]
pub struct Scope {
    pub commands: Vec<Command>,
    /// They are all different. In a loop they become the state, and may be a part of it as it stands.
    pub results: BufferIds,
}

pub struct DraftLoop {
    pub steps: usize,
    pub counting: Counting,
    /// How many loops are around it.
    pub depth: usize,
    pub initial: Vec<Place>,
    /// What the step reads the state from.
    pub state: BufferIds,
    pub step: Scope,
    /// Where the final state goes.
    pub outputs: BufferIds,
    /// It reads the state, and its one result is a flag. It is empty unless there is a `count`.
    pub test: Scope,
    /// Where the number of steps goes, in a loop that has a test.
    pub count: Option<BufferId>,
    /// It reads the step's results, and has a result of its own for each trace.
    pub record: Scope,
    pub traces: BufferIds,
    /// The steps from one row of a trace to the next.
    pub every: usize,
}

impl DraftLoop {
    pub fn scopes(&self) -> [&Scope; SCOPES_PER_LOOP] {
        [&self.step, &self.test, &self.record]
    }

    pub fn scopes_mut(&mut self) -> [&mut Scope; SCOPES_PER_LOOP] {
        [&mut self.step, &mut self.test, &mut self.record]
    }

    /// The commands that follow any test, in the order that they run.
    pub fn commands(&self) -> impl Iterator<Item = &Command> {
        self.step.commands.iter().chain(&self.record.commands)
    }

    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        self.commands().filter_map(Command::pass)
    }
}

pub(super) struct Drafter {
    pub draft: Draft,
    pub scopes: Scopes,
    /// The buffer of each component that something has asked to be stored, by its node's id and its index.
    stored: FxHashMap<(u64, usize), BufferId>,
    /// The argument that each use of an array reads.
    arrays: FxHashMap<*const Component, usize>,
    pub values: FxHashMap<ValueUse, usize>,
}

/// Consumers are drafted first, so that a producer knows which of its components to store. Each scope's
/// commands are therefore added in reverse.
pub(super) fn draft(roots: &[Component], structure: &Structure) -> Draft {
    let (groups, scopes) = group(roots);
    let mut drafter = Drafter {
        draft: Draft { buffers: Vec::new(), top_level: Scope::default(), loops: Vec::new() },
        scopes,
        stored: FxHashMap::default(),
        arrays: structure.arrays.iter().map(|array| (&raw const *array.used_as, array.first_alike)).collect(),
        values: structure.value_uses.iter().copied().zip(0..).collect(),
    };
    drafter.add_results(roots, TOP_LEVEL, true);
    groups.iter().for_each(|group| drafter.add_group(group));
    let mut draft = drafter.draft;
    draft.top_level.commands.reverse();
    draft.loops.iter_mut().flat_map(DraftLoop::scopes_mut).for_each(|scope| scope.commands.reverse());
    draft
}

impl Draft {
    pub fn new_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        self.buffers.len() - 1
    }

    fn buffer_for(&mut self, node: &Node, index: usize) -> BufferId {
        let (ty, shape) = node.components[index].clone();
        self.new_buffer(Buffer { ty, shape })
    }

    fn scope(&mut self, id: ScopeId) -> &mut Scope {
        let Some(place) = id.checked_sub(1) else { return &mut self.top_level };
        self.loops[place / SCOPES_PER_LOOP].scopes_mut().into_iter().nth(place % SCOPES_PER_LOOP).expect("in range")
    }

    /// How many loops are around a scope's commands.
    pub fn depth(&self, id: ScopeId) -> usize {
        if id == TOP_LEVEL { 0 } else { self.loops[(id - 1) / SCOPES_PER_LOOP].depth + 1 }
    }
}

impl Drafter {
    /// A result that the scope does not compute for itself, or that it gives twice, is copied. So is a part of a
    /// loop's state, unless the scope `may_give_state` as it stands.
    fn add_results(&mut self, results: &[Component], scope: ScopeId, may_give_state: bool) {
        for result in results {
            let is_stored = (may_give_state && matches!(result.node.kind, Kind::Placeholder)) || !result.node.is_leaf();
            let own =
                (is_stored && self.scopes.of(&result.node) == scope).then(|| self.buffer(&result.node, result.index));
            let buffer = own.filter(|own| !self.draft.scope(scope).results.contains(own)).unwrap_or_else(|| {
                let buffer = self.draft.buffer_for(&result.node, result.index);
                let copy = self.copy(result, buffer);
                self.draft.scope(scope).commands.push(Command::Launch(copy));
                buffer
            });
            self.draft.scope(scope).results.push(buffer);
        }
    }

    fn add_group(&mut self, group: &Group) {
        let node = group.members[0].node;
        let commands = if let Kind::Iterate(iteration) = &node.kind {
            self.iterate(node, iteration, group.scope)
        } else if let Kind::Scatter { updates, in_place } = &node.kind {
            self.scatter(group, updates, *in_place)
        } else if let Kind::Place(places) = &node.kind {
            self.write_places(group, places)
        } else {
            vec![self.fuse(group)]
        };
        self.draft.scope(group.scope).commands.extend(commands.into_iter().rev());
    }

    /// The traces of a loop that can stop early are filled first.
    fn iterate(&mut self, node: &Node, iteration: &Iteration, around: ScopeId) -> Vec<Command> {
        let Iteration { steps, counting, step, test, record, every } = iteration;
        let ((initial, blanks), mut outputs) = (node.inputs.split_at(step.results.len()), self.all_buffers(node));
        let count = test.as_ref().and_then(|_| outputs.pop());
        let traces: BufferIds = outputs.drain(initial.len()..).collect();
        let fill = |(blank, trace): (&Component, &BufferId)| {
            let mut fill = self.copy(blank, *trace);
            fill.domain = self.draft.buffers[*trace].shape.clone();
            Command::Launch(fill)
        };
        let mut commands: Vec<_> = blanks.iter().zip(&traces).map(fill).collect();
        let state: BufferIds = step.placeholders.iter().map(|state| self.buffer(&state.node, 0)).collect();
        let looped = DraftLoop {
            steps: *steps,
            counting: *counting,
            depth: self.draft.depth(around),
            initial: initial.iter().map(|initial| self.place(initial)).collect(),
            state: state.clone(),
            step: Scope::default(),
            outputs,
            test: Scope::default(),
            count,
            record: Scope::default(),
            traces,
            every: *every,
        };
        let number = self.draft.loops.len();
        self.draft.loops.push(looped);
        commands.push(Command::Loop(number));
        // Loops are met here in the same order as when their scopes were numbered.
        self.add_results(&step.results, self.scopes.inside(step.id), true);
        let next = self.draft.loops[number].step.results.clone();
        for (closure, seen, may_give_state) in [(test, state, true), (record, next, false)] {
            let Some(closure) = closure else { continue };
            self.stored.extend(closure.placeholders.iter().map(|state| (state.node.id, 0)).zip(seen));
            self.add_results(&closure.results, self.scopes.inside(closure.id), may_give_state);
        }
        commands
    }

    /// The first places are written by one pass, and each further one by a copy.
    fn write_places(&mut self, group: &Group, places: &[Arrangement]) -> Vec<Command> {
        let (node, mut commands) = (group.members[0].node, vec![self.fuse(group)]);
        for (input, place) in node.inputs.iter().zip(places).skip(node.components.len()) {
            let buffer = self.buffer(node, 0);
            let mut copy = self.copy(input, buffer);
            copy.place_outputs(std::slice::from_ref(place));
            commands.push(Command::Launch(copy));
        }
        commands
    }

    /// The target is copied unless it is updated in place, and then the updates are applied to it.
    fn scatter(&mut self, group: &Group, updates: &Updates, in_place: bool) -> Vec<Command> {
        let node = group.members[0].node;
        let scatter = if updates.is_binning() { self.fuse(group) } else { self.scatter_stored(node, updates) };
        let (targets, buffers) = (&node.inputs[1 + node.components.len()..], self.all_buffers(node));
        let copied = targets.iter().zip(buffers).filter(|_| !in_place);
        copied.map(|(target, buffer)| Command::Launch(self.copy(target, buffer))).chain([scatter]).collect()
    }

    fn scatter_stored(&mut self, node: &Node, updates: &Updates) -> Command {
        let function = updates.function.map(|function| &function.kernel);
        let mut pass = Pass::new(Pattern::Scatter { function }, &updates.domain);
        for (input, table) in node.inputs.iter().zip(&updates.tables) {
            let feed = Feed { strides: table.strides.clone(), ..Feed::dense(self.place(input), &table.shape) };
            pass.add_input(Input::View(input.ty().clone(), table.shape.len()), feed);
        }
        pass.fusion.outputs = (1..updates.tables.len()).map(Source::Input).collect();
        pass.outputs = self.all_buffers(node);
        pass.functions.extend(updates.function);
        (pass.along.any_order, pass.along.skips) = (updates.any_order, updates.skips);
        pass.target_rows = updates.target_rows;
        Command::Launch(pass)
    }

    /// Asks for a component to be stored.
    fn buffer(&mut self, node: &Node, index: usize) -> BufferId {
        *self.stored.entry((node.id, index)).or_insert_with(|| self.draft.buffer_for(node, index))
    }

    pub fn all_buffers(&mut self, node: &Node) -> BufferIds {
        (0..node.components.len()).map(|index| self.buffer(node, index)).collect()
    }

    /// The buffer of a component, if something has asked for it to be stored.
    pub fn wanted(&self, node: &Node, index: usize) -> Option<BufferId> {
        self.stored.get(&(node.id, index)).copied()
    }

    /// Where to read a component that the reader does not compute. For a view, that is where its source is.
    pub fn place(&mut self, component: &Component) -> Place {
        match &component.node.kind {
            Kind::Array(_) => Place::Argument(self.arrays[&&raw const *component]),
            Kind::Constant(_) | Kind::Positions(_) | Kind::Outline | Kind::StepNumber => Place::Nowhere,
            Kind::View(_) => self.place(&component.node.inputs[0]),
            Kind::Placeholder
            | Kind::Copy
            | Kind::Place(_)
            | Kind::Reshape
            | Kind::Pointwise { .. }
            | Kind::Pairwise(_)
            | Kind::Sequential { .. }
            | Kind::Scatter { .. }
            | Kind::Iterate(_) => Place::Buffer(self.buffer(&component.node, component.index)),
        }
    }
}
