//! Wires a group's nodes into one fusion.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Along, Input, Pattern, SegmentResults, Source, Step};
use kernelsmith_codegen::geometry::{Sequences, Shape};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::draft::Drafter;
use super::group::{Form, Group, Member};
use super::slabs::cut_into_slabs;
use crate::graph::lens::Lens;
use crate::graph::node::{Component, Kind, Node, Reading, Sequential, Updates};
use crate::graph::structure::ValueUse;
use crate::graph::windows::Edges;
use crate::ground::arrangement::Arrangement;
use crate::ground::shape::broadcast_strides;
use crate::kernel::registry::Registered;
use crate::program::{BufferId, Command, Feed, Pass, Value};

struct Wiring<'a> {
    drafter: &'a mut Drafter,
    /// Its pattern starts as a map, and each node that needs another sets it.
    pass: Box<Pass>,
    /// The id of the node behind each step so far.
    steps: SmallVec<[u64; 4]>,
    /// What the inputs of the node in hand are seen through.
    lenses: &'a [&'a Lens],
}

impl Drafter {
    pub fn copy(&mut self, component: &Component, buffer: BufferId) -> Box<Pass> {
        let mut wiring = Wiring::new(self, component.shape());
        wiring.store(component, buffer);
        wiring.pass
    }

    pub fn fuse(&mut self, group: &Group) -> Command {
        let mut wiring = Wiring::new(self, group.domain);
        // A pairwise fold reads only what is stored, so it can always go first.
        let is_fold = |member: &&Member| matches!(member.node.kind, Kind::Pairwise(_));
        let in_order =
            group.members.iter().filter(is_fold).chain(group.members.iter().rev().filter(|member| !is_fold(member)));
        for Member { node, lenses } in in_order {
            wiring.lenses = lenses;
            match &node.kind {
                Kind::Pointwise { function, edges, .. } => wiring.call(node, function, edges),
                Kind::Pairwise(function) => wiring.call(node, function, &[]),
                Kind::Place(places) => {
                    let buffers = wiring.drafter.all_buffers(node);
                    node.inputs.iter().zip(buffers).for_each(|(input, buffer)| wiring.store(input, buffer));
                    wiring.pass.place_outputs(&places[..node.components.len()]);
                }
                Kind::Copy | Kind::Reshape | Kind::View(_) => {
                    wiring.store(&node.inputs[0], wiring.drafter.wanted(node, 0).expect("a copy has a reader"))
                }
                Kind::Sequential { operation: Sequential::Sort, axes, .. } => wiring.sort(node, axes),
                Kind::Sequential { operation: Sequential::Segments { function, results }, axes, .. } => {
                    wiring.segments(node, function, *results, axes)
                }
                Kind::Sequential { operation: Sequential::Compress { finds_runs }, axes, .. } => {
                    wiring.compress(node, *finds_runs, axes)
                }
                Kind::Sequential { operation, axes, any_order, .. } if group.form == Form::Pairwise => {
                    let fold_pattern = wiring.pass.fusion.pattern;
                    wiring.sequential(node, *operation, axes, *any_order);
                    return cut_into_slabs(wiring.pass, fold_pattern, &mut self.draft);
                }
                Kind::Sequential { operation, axes, any_order, .. } => {
                    wiring.sequential(node, *operation, axes, *any_order)
                }
                Kind::Scatter { updates, in_place } => wiring.binning(node, updates, *in_place),
                Kind::Iterate(_) => unreachable!("it is never fused"),
                Kind::Array(_)
                | Kind::Constant(_)
                | Kind::Positions(_)
                | Kind::Outline
                | Kind::Placeholder
                | Kind::StepNumber => {
                    unreachable!("a leaf is never placed")
                }
            }
        }
        let fusion = &mut wiring.pass.fusion;
        // A gather whose views nobody reads is only a map.
        if fusion.outputs.iter().any(|output| matches!(fusion.type_of(*output), Type::View(..))) {
            fusion.pattern = Pattern::Gather;
        }
        Command::Launch(wiring.pass)
    }
}

impl<'a> Wiring<'a> {
    fn new(drafter: &'a mut Drafter, domain: &Shape) -> Self {
        Self { drafter, pass: Pass::new(Pattern::Map, domain), steps: SmallVec::new(), lenses: &[] }
    }

    fn call(&mut self, node: &Node, function: &'static Registered, edges: &[Edges]) {
        let (mut arguments, mut edges, mut rows) = (SmallVec::new(), edges.iter(), SmallVec::<[_; 2]>::new());
        for (index, component) in node.inputs.iter().enumerate() {
            let element = component.ty().clone();
            arguments.push(match node.reading(index) {
                Reading::Values => self.value(component),
                Reading::View(rank) => self.whole(Input::View(element, rank), component),
                Reading::Window(radius) => {
                    self.pass.fusion.pattern = Pattern::Stencil;
                    self.window(Input::Window(element, radius), component, edges.next().expect("each has edges"))
                }
                Reading::Rows => {
                    rows.push(self.pass.feeds.len());
                    self.rows(Input::Rows(element), component)
                }
                Reading::Stored => unreachable!("no parameter of a kernel is read so"),
            });
        }
        if let [left, right] = rows[..] {
            self.pass.fusion.pattern = Pattern::Pairwise { left, right };
        }
        let step = self.steps.len();
        self.steps.push(node.id);
        self.pass.functions.push(function);
        self.pass.fusion.steps.push(Step { kernel: &function.kernel, arguments });
        for component in 0..node.components.len() {
            if let Some(buffer) = self.drafter.wanted(node, component) {
                self.pass.add_output(Source::Step { step, component }, buffer);
            }
        }
    }

    fn sequential(&mut self, node: &Node, operation: Sequential, axes: &Range<usize>, any_order: bool) {
        let has_identity = !matches!(operation, Sequential::TopK { .. });
        let (values, identity) = node.inputs.split_at(node.inputs.len() / if has_identity { 2 } else { 1 });
        let (sequences, buffers) = (Sequences::new(&self.pass.domain, axes.clone()), self.drafter.all_buffers(node));
        if matches!(operation, Sequential::Reduce(_)) && sequences.length == 0 {
            return self.fill(node, identity);
        }
        self.pass.outputs = buffers;
        self.pass.fusion.outputs = values.iter().map(|component| self.value(component)).collect();
        self.pass.along = Along { any_order, ..Along::axes(axes.clone()) };
        self.pass.fusion.pattern = match operation {
            Sequential::Reduce(function) => {
                self.pass.functions.push(function);
                Pattern::Reduce { function: &function.kernel }
            }
            Sequential::Scan { function, exclusive } => {
                let first_of_identity = exclusive.then_some(self.pass.feeds.len());
                identity.iter().filter(|_| exclusive).for_each(|component| _ = self.value(component));
                self.pass.functions.push(function);
                Pattern::Scan { function: &function.kernel, identity: first_of_identity }
            }
            Sequential::Segments { .. } | Sequential::Compress { .. } => unreachable!("they are wired by themselves"),
            Sequential::TopK { k, largest } => {
                (self.pass.along.k, self.pass.along.pitch) = (k, sequences.inner);
                Pattern::TopK { largest }
            }
            Sequential::Sort => unreachable!("a sort is wired by itself"),
        };
    }

    /// Only the values that something reads are moved.
    fn sort(&mut self, node: &Node, axes: &Range<usize>) {
        let (key, values) = node.inputs.split_last().expect("a sort has a key");
        for (index, component) in values.iter().enumerate() {
            match self.drafter.wanted(node, index) {
                Some(buffer) => self.store(component, buffer),
                // A fault that the values came from still counts.
                None => _ = self.value(component),
            }
        }
        let key = self.value(key);
        self.pass.fusion.outputs.push(key);
        (self.pass.fusion.pattern, self.pass.along) = (Pattern::Sort, Along::axes(axes.clone()));
    }

    /// Gives the identity as every result of a reduction that has no values.
    fn fill(&mut self, node: &Node, identity: &[Component]) {
        self.keep_faults_of(&node.inputs);
        self.pass.domain = node.components[0].1.clone();
        let buffers = self.drafter.all_buffers(node);
        identity.iter().zip(buffers).for_each(|(component, buffer)| self.store(component, buffer));
    }

    /// Has components computed that are not read, because a fault that they come from still counts.
    fn keep_faults_of(&mut self, components: &[Component]) {
        components.iter().for_each(|component| _ = self.drafter.place(component));
    }

    fn segments(&mut self, node: &Node, function: &'static Registered, results: SegmentResults, axes: &Range<usize>) {
        let (starts, rest) = node.inputs.split_last().expect("it has offsets");
        let (values, identity) = rest.split_at(node.components.len());
        if self.pass.domain.contains(&0) {
            return self.fill(node, identity);
        }
        self.pass.outputs = self.drafter.all_buffers(node);
        self.pass.fusion.outputs = values.iter().map(|component| self.value(component)).collect();
        let offsets = self.pass.feeds.len();
        self.whole(Input::View(Type::USIZE, 1), starts);
        identity.iter().for_each(|component| _ = self.value(component));
        self.pass.along = Along { k: starts.shape()[0] - 1, ..Along::axes(axes.clone()) };
        self.pass.functions.push(function);
        self.pass.fusion.pattern = Pattern::Segments { function: &function.kernel, results, offsets };
    }

    fn compress(&mut self, node: &Node, finds_runs: bool, axes: &Range<usize>) {
        let arrays = node.components.len() - 1;
        let (streams, rest) = node.inputs.split_at(if finds_runs { 1 } else { arrays + 1 });
        self.pass.outputs = self.drafter.all_buffers(node);
        self.pass.fusion.outputs = streams.iter().map(|component| self.value(component)).collect();
        self.pass.fusion.pattern = Pattern::Compress { finds_runs, padding: self.pass.feeds.len() };
        rest[..arrays].iter().for_each(|component| _ = self.value(component));
        self.keep_faults_of(&rest[arrays..]);
        self.pass.along = Along { k: node.components[0].1[0], ..Along::axes(axes.clone()) };
    }

    fn binning(&mut self, node: &Node, updates: &Updates, in_place: bool) {
        let (function, values) = (updates.function.expect("binning combines"), &node.inputs[1..=node.components.len()]);
        self.pass.fusion.outputs = values.iter().chain([&node.inputs[0]]).map(|input| self.value(input)).collect();
        self.pass.fusion.pattern = Pattern::Binning { function: &function.kernel, in_place };
        self.pass.outputs = self.drafter.all_buffers(node);
        self.pass.functions.push(function);
        (self.pass.along.any_order, self.pass.along.skips) = (updates.any_order, updates.skips);
        self.pass.target_rows = updates.target_rows;
    }

    fn store(&mut self, component: &Component, buffer: BufferId) {
        let source = self.value(component);
        self.pass.add_output(source, buffer);
    }

    /// What a component is to a pass that reads it one value at a time, and where that finds it.
    fn feed(&mut self, component: &Component) -> (Input, Feed) {
        let (ty, shape) = (component.ty().clone(), component.shape());
        let dense = Feed::dense(self.drafter.place(component), shape);
        match &component.node.kind {
            Kind::Array(layout) => (Input::Array(ty), Feed { strides: layout.strides.clone(), ..dense }),
            Kind::Constant(_) => {
                let value = Value::Argument(self.drafter.values[&ValueUse::Constant(component)]);
                (Input::Constant(ty), Feed { value, ..dense })
            }
            Kind::StepNumber => {
                let depth = self.drafter.draft.depth(self.drafter.scopes.of(&component.node)) - 1;
                (Input::Constant(ty), Feed { value: Value::StepNumber { depth }, ..dense })
            }
            Kind::Positions(along) => {
                let strides = (0..shape.len()).map(|axis| isize::from(axis == *along)).collect();
                (Input::Position, Feed { strides, ..dense })
            }
            Kind::Outline => (Input::Array(ty), Feed { strides: shape.iter().map(|_| 0).collect(), ..dense }),
            Kind::View(lens) => {
                let (input, feed) = self.feed(&component.node.inputs[0]);
                let feed = seen_through(lens, &input, feed);
                (input, feed)
            }
            Kind::Placeholder
            | Kind::Copy
            | Kind::Place(_)
            | Kind::Reshape
            | Kind::Pointwise { .. }
            | Kind::Pairwise(_)
            | Kind::Sequential { .. }
            | Kind::Scatter { .. }
            | Kind::Iterate(_) => (Input::Array(ty), dense),
        }
    }

    fn whole(&mut self, input: Input, component: &Component) -> Source {
        let (_, feed) = self.feed(component);
        self.pass.add_input(input, feed)
    }

    /// The axes before the window's own become one, since they are those of a dense array.
    fn window(&mut self, input: Input, component: &Component, edges: &Edges) -> Source {
        let (_, mut feed) = self.feed(component);
        if let batch @ 2.. = feed.shape.len() - edges.rank() {
            let innermost = (0..batch).rfind(|axis| feed.shape[*axis] > 1).unwrap_or(0);
            (feed.shape[0], feed.strides[0]) = (feed.shape[..batch].iter().product(), feed.strides[innermost]);
            feed.shape.drain(1..batch);
            feed.strides.drain(1..batch);
        }
        feed.edges = edges.kinds.clone();
        feed.value = Value::Argument(self.drafter.values[&ValueUse::Outside(edges)]);
        self.pass.add_input(input, feed)
    }

    /// The axes before the last two are broadcast to those of the domain.
    fn rows(&mut self, input: Input, component: &Component) -> Source {
        let (_, mut feed) = self.feed(component);
        let (batch, own) = (&self.pass.domain[..self.pass.domain.len() - 2], feed.shape.len() - 2);
        let strides = broadcast_strides(&feed.shape[..own], &feed.strides[..own], batch);
        feed.strides = strides.iter().chain(&feed.strides[own..]).copied().collect();
        feed.shape = batch.iter().chain(&feed.shape[own..]).copied().collect();
        self.pass.add_input(input, feed)
    }

    fn value(&mut self, component: &Component) -> Source {
        let (source, _) = component.through_view();
        if let Some(step) = self.steps.iter().position(|id| *id == source.node.id) {
            return Source::Step { step, component: source.index };
        }
        let (input, feed) = self.feed(component);
        if !input.is_stream() {
            return self.pass.add_input(input, feed);
        }
        let mut feed = self.lenses.iter().rev().fold(feed, |feed, lens| seen_through(lens, &input, feed));
        feed.strides = broadcast_strides(&feed.shape, &feed.strides, &self.pass.domain);
        // What is used twice is loaded once.
        let mut known = self.pass.fusion.inputs.iter().zip(&self.pass.feeds);
        match known.position(|(other, fed)| *other == input && fed.reads_as(&feed)) {
            Some(index) => Source::Input(index),
            None => self.pass.add_input(input, feed),
        }
    }
}

fn seen_through(lens: &Lens, input: &Input, feed: Feed) -> Feed {
    let shown = lens.show(&Arrangement { offset: 0, shape: feed.shape, strides: feed.strides });
    let unit = if let Input::Array(ty) = input { ty.size() } else { 1 };
    let start = feed.start + shown.offset * unit as isize;
    Feed { start, is_viewed: true, shape: shown.shape, strides: shown.strides, ..feed }
}
