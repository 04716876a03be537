//! Wires a group's nodes into one fusion.

use std::sync::Arc;

use kernelsmith_codegen::fusion::{Input, Pattern, Source, Step};
use kernelsmith_codegen::geometry::{Sequences, Shape, Strides, row_major};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::group::Group;
use super::planner::Planner;
use super::{Feed, Launch, Origin, Slot};
use crate::data::layout::broadcast_strides;
use crate::graph::boundary::Edges;
use crate::graph::node::{Kind, Lane, Node};

struct Wiring<'g, 'a, 'p> {
    planner: &'a mut Planner<'g, 'p>,
    launch: Launch<'g>,
    /// The node behind each step so far.
    steps: SmallVec<[u64; 4]>,
}

impl<'g> Planner<'g, '_> {
    pub fn copy(&mut self, lane: &'g Lane, slot: Slot) -> Launch<'g> {
        let mut wiring = Wiring::new(self, Pattern::Map, lane.shape());
        wiring.store(lane, slot);
        wiring.launch
    }

    pub fn launch(&mut self, group: &Group<'g>) -> Launch<'g> {
        let mut wiring = Wiring::new(self, group.pattern, group.domain);
        // A pairwise fold reads only what is stored, so it can always go first.
        let is_fold = |node: &&&Node| matches!(node.kind, Kind::Pairwise(_));
        for node in group.members.iter().filter(is_fold).chain(group.members.iter().rev().filter(|node| !is_fold(node)))
        {
            wiring.add(node);
        }
        let mut launch = wiring.launch;
        let fusion = &mut launch.fusion;
        if fusion.pattern == Pattern::Gather
            && !fusion.outputs.iter().any(|output| matches!(fusion.type_of(*output), Type::View(..)))
        {
            fusion.pattern = Pattern::Map;
        }
        self.plan.can_fail |= fusion.can_fail();
        launch
    }
}

impl<'g, 'a, 'p> Wiring<'g, 'a, 'p> {
    fn new(planner: &'a mut Planner<'g, 'p>, pattern: Pattern, domain: &'g Shape) -> Self {
        Self { planner, launch: Launch::new(pattern, domain), steps: SmallVec::new() }
    }

    fn add(&mut self, node: &'g Node) {
        let (function, mut edges) = match &node.kind {
            Kind::Pointwise { function, edges, .. } => (*function, edges.iter()),
            Kind::Pairwise(function) => (*function, [].iter()),
            Kind::Sequential { .. } => return self.sequential(node),
            _ => return self.store(&node.inputs[0], self.planner.wanted(node, 0).expect("a copy has a reader")),
        };
        let mut arguments = SmallVec::new();
        for (index, (parameter, lane)) in function.kernel.parameters.iter().zip(&node.inputs).enumerate() {
            let element = lane.ty().clone();
            arguments.push(match &parameter.ty {
                Type::View(_, rank) => self.whole(Input::View(element, *rank), lane, None),
                Type::Window(..) => self.whole(Input::Window(element, &parameter.radius), lane, edges.next()),
                _ if matches!(node.kind, Kind::Pairwise(_)) && index + 2 >= node.inputs.len() => {
                    self.whole(Input::Rows(element), lane, None)
                }
                _ => self.value(lane),
            });
        }
        let step = self.steps.len();
        self.steps.push(node.id);
        self.launch.functions.push(function);
        self.launch.fusion.steps.push(Step { kernel: &function.kernel, arguments });
        for lane in 0..node.lanes.len() {
            if let Some(slot) = self.planner.wanted(node, lane) {
                self.output(Source::Step { step, lane }, slot);
            }
        }
    }

    fn sequential(&mut self, node: &'g Node) {
        let Kind::Sequential { pattern, function, domain, along } = &node.kind else { unreachable!() };
        let (mut values, identity) = node.inputs.split_at(function.map_or(1, |_| node.lanes.len()));
        if matches!(pattern, Pattern::Reduce(_)) && Sequences::new(domain, along.axes.clone()).length == 0 {
            // The input is not read, but a fault that it came from still counts.
            for lane in values {
                self.planner.origin(lane);
            }
            (self.launch.fusion.pattern, self.launch.domain, values) = (Pattern::Map, &node.lanes[0].1, identity);
        } else {
            self.launch.along = along.clone();
            self.launch.functions.extend(*function);
        }
        self.launch.outputs = (0..node.lanes.len()).map(|index| self.planner.slot(node, index)).collect();
        self.launch.fusion.outputs = values.iter().map(|lane| self.value(lane)).collect();
        if let Pattern::Scan { exclusive: true, .. } = pattern {
            identity.iter().for_each(|lane| _ = self.value(lane));
        }
    }

    fn store(&mut self, lane: &'g Lane, slot: Slot) {
        let source = self.value(lane);
        self.output(source, slot);
    }

    fn output(&mut self, source: Source, slot: Slot) {
        self.launch.fusion.outputs.push(source);
        self.launch.outputs.push(slot);
    }

    fn feed(&mut self, lane: &'g Lane) -> Feed<'g> {
        let (shape, origin) = (lane.shape(), self.planner.origin(lane));
        let (strides, bytes): (Strides, &[u8]) = match &lane.node.kind {
            Kind::Array(layout) => (layout.strides.clone(), &[]),
            Kind::Constant(bytes) => (Strides::new(), bytes.as_slice()),
            Kind::Outline => (shape.iter().map(|_| 0).collect(), &[]),
            Kind::Positions(along) => ((0..shape.len()).map(|axis| isize::from(axis == *along)).collect(), &[]),
            _ => (row_major(shape), &[]),
        };
        Feed { origin, shape, strides, bytes, edges: &[] }
    }

    fn whole(&mut self, input: Input, lane: &'g Lane, edges: Option<&'g Edges>) -> Source {
        let mut feed = self.feed(lane);
        if let Some(edges) = edges {
            (feed.edges, feed.bytes) = (&edges.kinds, edges.outside.as_slice());
        }
        self.launch.add_input(input, feed)
    }

    fn value(&mut self, lane: &'g Lane) -> Source {
        if let Some(step) = self.steps.iter().position(|id| *id == lane.node.id) {
            return Source::Step { step, lane: lane.index };
        }
        let mut feed = self.feed(lane);
        let input = match lane.node.kind {
            Kind::Constant(_) | Kind::StepNumber => {
                return self.launch.add_input(Input::Constant(lane.ty().clone()), feed);
            }
            Kind::Positions(_) => Input::Position,
            _ => Input::Array(lane.ty().clone()),
        };
        feed.strides = broadcast_strides(feed.shape, &feed.strides, self.launch.domain);
        // What is used twice is loaded once.
        let mut known = self.launch.fusion.inputs.iter().zip(&self.launch.feeds);
        match known.position(|(other, fed)| {
            *other == input && same_place(fed.origin, feed.origin) && fed.strides == feed.strides
        }) {
            Some(index) => Source::Input(index),
            None => self.launch.add_input(input, feed),
        }
    }
}

fn same_place(a: Origin, b: Origin) -> bool {
    match (a, b) {
        (Origin::Array(a), Origin::Array(b)) => Arc::ptr_eq(&a.storage, &b.storage) && a.offset == b.offset,
        (Origin::Slot(a), Origin::Slot(b)) => a == b,
        (Origin::Nowhere, Origin::Nowhere) => true,
        _ => false,
    }
}
