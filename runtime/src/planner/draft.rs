//! Turns groups into commands, with a buffer of its own for each value that is stored.

use kernelsmith_codegen::fusion::{Input, Pattern, Source};
use rustc_hash::FxHashMap;

use super::group::{Group, ScopeId, Scopes, TOP_LEVEL, group};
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
    /// How many loops are around it.
    pub depth: usize,
    pub initial: Vec<Place>,
    /// What the step reads the state from.
    pub state: BufferIds,
    pub step: Scope,
    /// Where the final state goes.
    pub outputs: BufferIds,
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
    drafter.add_results(roots, TOP_LEVEL);
    groups.iter().for_each(|group| drafter.add_group(group));
    let mut draft = drafter.draft;
    draft.top_level.commands.reverse();
    draft.loops.iter_mut().for_each(|looped| looped.step.commands.reverse());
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
        if id == TOP_LEVEL { &mut self.top_level } else { &mut self.loops[id - 1].step }
    }

    /// How many loops are around a scope's commands.
    pub fn depth(&self, id: ScopeId) -> usize {
        if id == TOP_LEVEL { 0 } else { self.loops[id - 1].depth + 1 }
    }
}

impl Drafter {
    /// A result that the scope does not compute for itself, or that it gives twice, is copied.
    fn add_results(&mut self, results: &[Component], scope: ScopeId) {
        for result in results {
            let is_stored = matches!(result.node.kind, Kind::Placeholder) || !result.node.is_leaf();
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
            vec![self.iterate(node, iteration, group.scope)]
        } else if let Kind::Scatter { updates, in_place } = &node.kind {
            self.scatter(group, updates, *in_place)
        } else if let Kind::Place(places) = &node.kind {
            self.write_places(group, places)
        } else {
            vec![self.fuse(group)]
        };
        self.draft.scope(group.scope).commands.extend(commands.into_iter().rev());
    }

    fn iterate(&mut self, node: &Node, iteration: &Iteration, around: ScopeId) -> Command {
        let looped = DraftLoop {
            steps: iteration.steps,
            depth: self.draft.depth(around),
            initial: node.inputs.iter().map(|initial| self.place(initial)).collect(),
            state: iteration.placeholders.iter().map(|state| self.buffer(&state.node, 0)).collect(),
            step: Scope::default(),
            outputs: self.all_buffers(node),
        };
        self.draft.loops.push(looped);
        // Loops are met here in the same order as when their scopes were numbered.
        self.add_results(&iteration.next, self.scopes.inside(iteration.id));
        Command::Loop(self.draft.loops.len() - 1)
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
