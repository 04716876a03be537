//! Makes one rank's graph, for some rows of a resolved graph.

use std::sync::Arc;

use kernelsmith_codegen::Section;
use kernelsmith_codegen::fusion::Edge;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aprons::{Aprons, edges_of};
use super::holdings::{Demand, Holdings, Rows};
use super::nodes::{axis_of_input, axis_of_result, domain_of, function_of, inside, remade};
use super::resolve::{Place, Resolver, layout_of};
use super::session::{array, sliced};
use super::spread::{span, view_in};
use crate::backend::layout::Layout;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node, Reading};
use crate::graph::pointwise::{pairwise, pointwise};
use crate::graph::view::viewed;
use crate::graph::windows::Edges;
use crate::ground::bytes::Bytes;
use crate::{Device, Result};

/// Gives the local array that stands for one of the cluster's, where that is not what the rank holds of it.
pub(super) type StandIn<'a> = &'a dyn Fn(&Layout) -> Option<Result<Layout>>;

pub(super) struct Localiser<'a> {
    resolver: &'a Resolver<'a>,
    holdings: &'a Holdings,
    rows: Rows,
    /// What the graph is for. Arrays are copied there if that is not the rank's own device.
    pub device: &'a Device,
    pub stand_in: StandIn<'a>,
    /// By a node's id, and the axis along which it is cut to the rows. With no axis it is whole.
    pub made: FxHashMap<(u64, Option<usize>), Components>,
}

/// The axis of a node's domain that is cut, if the node is computed for some rows alone. Any other is made whole and
/// then sliced, which the planner turns into less work where it can.
fn domain_axis(resolver: &Resolver, component: &Component, axis: usize) -> Option<usize> {
    let facts = resolver.facts(component);
    match (facts.place, &component.node.kind) {
        _ if component.node.is_leaf() => None,
        (Place::Split(_), _) => Some(facts.domain_axis),
        (Place::Free, Kind::Pointwise { .. } | Kind::Copy) => {
            Some(axis).filter(|axis| *axis < domain_of(&component.node).len())
        }
        _ => None,
    }
}

/// How a stencil reads a window's array when an axis of its domain is cut, and the window's edges for such rows.
fn window(node: &Node, input: usize, axis: usize) -> (Demand, Edges) {
    let (Some(function), Some(mut edges)) = (function_of(node), edges_of(node, input).cloned()) else {
        unreachable!("only a stencil has windows")
    };
    // Making the node again cuts the aprons off again.
    let layout = Aprons::of(node, input).around(layout_of(&node.inputs[input]).expect("a window's array is stored"));
    let (first, sides) = (layout.shape.len() - edges.rank(), &function.kernel.parameters[input].sides);
    let mut demand = Demand::plain(&layout, axis);
    if axis == first {
        let ([low, high], size) = (sides[0].map(|side| side as isize), layout.storage.ty.size());
        let value = |side: usize| {
            let mut value = Bytes::zeroed(size);
            value.as_mut_slice().copy_from_slice(&edges.outside.as_slice()[side * size..][..size]);
            value
        };
        demand.margins = if let Edge::Open(_) = edges.kinds[0] { [0, low + high] } else { [low, high] };
        (demand.edges, demand.outside) = ([edges.kinds[0], edges.kinds[1]], Some([0, 1].map(value)));
        edges.kinds[..2].fill(Edge::Open(0));
    }
    (demand, edges)
}

/// All that these read of the cluster's arrays by rows, when each is cut along its axis.
pub(super) fn demands(resolver: &Resolver, roots: impl IntoIterator<Item = (Component, usize)>) -> Vec<Demand> {
    walk(resolver, Vec::from_iter(roots), Vec::new())
}

/// The same for a node that is not resolved, though its inputs are, when an axis of its domain is cut.
pub(super) fn demands_of(resolver: &Resolver, node: &Node, axis: usize) -> Vec<Demand> {
    let (mut waiting, mut demands) = Default::default();
    visit(node, axis, &mut waiting, &mut demands);
    walk(resolver, waiting, demands)
}

fn visit(node: &Node, axis: usize, waiting: &mut Vec<(Component, usize)>, demands: &mut Vec<Demand>) {
    for (number, input) in node.inputs.iter().enumerate() {
        match node.reading(number) {
            Reading::Window(_) => demands.push(window(node, number, axis).0),
            _ => waiting.extend(axis_of_input(node, number, axis).map(|own| (input.clone(), own))),
        }
    }
}

fn walk(resolver: &Resolver, mut waiting: Vec<(Component, usize)>, mut demands: Vec<Demand>) -> Vec<Demand> {
    let mut seen = FxHashSet::default();
    while let Some((component, axis)) = waiting.pop() {
        demands.extend(layout_of(&component).map(|layout| Demand::plain(layout, axis)));
        if let Some(axis) =
            domain_axis(resolver, &component, axis).filter(|axis| seen.insert((component.node.id, *axis)))
        {
            visit(&component.node, axis, &mut waiting, &mut demands);
        }
    }
    demands
}

impl<'a> Localiser<'a> {
    pub fn new(resolver: &'a Resolver<'a>, holdings: &'a Holdings, rows: Rows) -> Self {
        Self {
            resolver,
            holdings,
            rows,
            device: resolver.session.local(),
            stand_in: &|_| None,
            made: FxHashMap::default(),
        }
    }

    /// A component cut to the rows along an axis, or whole. It may also be from a closure whose placeholders have been made.
    pub fn get(&mut self, component: &Component, axis: Option<usize>) -> Result<Component> {
        let Component { node, index } = component;
        if let Some(found) = self.resolver.resolved.get(&node.id) {
            return self.get(&found[*index], axis);
        }
        if let Some(made) = self.made.get(&(node.id, axis)) {
            return Ok(made[*index].clone());
        }
        let made = match (&node.kind, axis) {
            (Kind::Array(layout), Some(axis)) => return self.rows_of(&Demand::plain(layout, axis)),
            (Kind::Array(layout), None) => return Ok(array(&self.all_of(layout)?)),
            (Kind::Constant(_), _) => return Ok(component.clone()),
            (_, None) => self.whole(node)?,
            (_, Some(axis)) => {
                let is_known = node.loops.is_empty();
                let Some(own) = is_known.then(|| domain_axis(self.resolver, component, axis)).flatten() else {
                    let rows = self.rows.start as usize..self.rows.end as usize;
                    return viewed(&self.get(component, None)?, &|view| view.slice_axis(axis, rows.clone()));
                };
                self.part(node, own)?
            }
        };
        Ok(self.made.entry((node.id, axis)).or_insert(made)[*index].clone())
    }

    fn all_of(&self, layout: &Layout) -> Result<Layout> {
        self.brought((self.stand_in)(layout).unwrap_or_else(|| self.holdings.view(self.resolver.session, layout))?)
    }

    fn rows_of(&self, demand: &Demand) -> Result<Component> {
        Ok(array(&self.brought(self.holdings.rows(self.resolver.session, demand, &self.rows)?)?))
    }

    /// An array on the graph's device. A copy keeps the strides, so that one which is broadcast stays small.
    fn brought(&self, local: Layout) -> Result<Layout> {
        if local.storage.device == *self.device {
            return Ok(local);
        }
        let all =
            Layout::dense(local.storage.clone(), smallvec::smallvec![local.storage.bytes / local.storage.ty.size()]);
        let copy = self.resolver.session.on(self.device, &sliced(&all, 0, span(&local))?)?;
        Ok(view_in(&copy, span(&local).start, &local))
    }

    pub fn whole(&mut self, node: &Arc<Node>) -> Result<Components> {
        let (local, (ty, shape)) = (self.device, node.components[0].clone());
        let input = |(number, input): (usize, &Component)| match layout_of(input) {
            Some(centres) => Ok(array(&Aprons::of(node, number).moved(centres, |all| self.all_of(all))?)),
            None => self.get(input, None),
        };
        let inputs: Components = node.inputs.iter().enumerate().map(input).collect::<Result<_>>()?;
        let node = match &node.kind {
            Kind::Positions(axis) => Node::positions(local, &shape, *axis)?,
            Kind::Outline => Node::leaf(Kind::Outline, ty, shape, Some(local.clone()), Vec::new()),
            Kind::Iterate(iteration) => {
                let Iteration { steps, counting, step, test, record, every } = &**iteration;
                let state = inputs[..step.placeholders.len()].to_vec();
                let mut remake = |closure: &Closure| self.whole_closure(closure, &state);
                let (step, test) = (remake(step)?, test.as_ref().map(&mut remake).transpose()?);
                let record = record.as_ref().map(remake).transpose()?;
                let iteration = Iteration { steps: *steps, counting: *counting, step, test, record, every: *every };
                Node::computed(Kind::Iterate(Box::new(iteration)), inputs, node.components.clone())?
            }
            _ => return remade(node, inputs),
        };
        Ok(node.all_components())
    }

    fn whole_closure(&mut self, closure: &Closure, state: &[Component]) -> Result<Closure> {
        Closure::new(state, |state, number| {
            self.bind(closure, state, Component::of(number), None);
            // Taking the nodes in order keeps a long chain from recursing.
            for node in inside(closure) {
                self.get(&Component::of(node), None)?;
            }
            closure.results.iter().map(|result| self.get(result, None)).collect()
        })
    }

    /// Says what a closure's placeholders stand for.
    pub fn bind(&mut self, closure: &Closure, state: Components, number: Component, axis: Option<usize>) {
        self.made.insert((closure.step_number.node.id, None), smallvec::smallvec![number]);
        for (placeholder, own) in closure.placeholders.iter().zip(state) {
            self.made.insert((placeholder.node.id, axis), smallvec::smallvec![own]);
        }
    }

    /// The node for the rows of an axis of its domain.
    pub fn part(&mut self, node: &Node, axis: usize) -> Result<Components> {
        let (mut inputs, mut edges) = (Components::new(), Vec::new());
        for (number, input) in node.inputs.iter().enumerate() {
            if let Reading::Window(_) = node.reading(number) {
                let (demand, own) = window(node, number, axis);
                inputs.push(self.rows_of(&demand)?);
                edges.push(own);
            } else {
                inputs.push(self.get(input, axis_of_input(node, number, axis))?);
            }
        }
        self.on_rows(node, axis, inputs, edges)
    }

    /// The same work on inputs that have been cut to the rows.
    pub fn on_rows(&self, node: &Node, axis: usize, mut inputs: Components, edges: Vec<Edges>) -> Result<Components> {
        let (mut domain, rows) = (domain_of(node).clone(), self.rows.len());
        let section = Section { start: self.rows.start as usize, length: std::mem::replace(&mut domain[axis], rows) };
        let made = match &node.kind {
            Kind::Copy => inputs.remove(0).copied(domain)?.node,
            Kind::Pairwise(function) => pairwise(function, inputs)?,
            Kind::Pointwise { function, .. } => {
                let is_cut = edges.first().is_some_and(|edges| axis + edges.rank() == domain.len());
                pointwise(if is_cut { function.in_section(section)? } else { function }, inputs, edges)?
            }
            Kind::Sequential { operation, axes, any_order, .. } => {
                let (mut components, own) = (node.components.clone(), axis_of_result(node, axis));
                components.iter_mut().for_each(|(_, shape)| shape[own] = rows);
                let (operation, axes, any_order) = (*operation, axes.clone(), *any_order);
                Node::computed(Kind::Sequential { operation, domain, axes, any_order }, inputs, components)?
            }
            _ => unreachable!("no other node is lazy and split"),
        };
        Ok(made.all_components())
    }
}
