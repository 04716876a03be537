//! Takes a cluster's graph in order, and decides where each node is computed.
//!
//! A node that every rank can compute for its own rows stays lazy, so that it fuses with what uses it. Any other is
//! computed at once, and an array takes its place. What is left is a *resolved* graph, of lazy nodes and arrays alone.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::aprons::Aprons;
use super::nodes::{
    axis_of_input, axis_of_result, domain_of, function_of, in_order, is_replication, needs, remade, shown,
};
use super::session::{Session, array};
use super::spread::{Cuts, Split, is_in_one_row, is_split, split_of};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::graph::node::{Component, Components, Kind, Node, Reading, Sequential};
use crate::{Error, Result};

/// Lazy nodes are stored once they are this many deep, because making a rank's graph of them recurses.
const MAX_DEPTH: usize = 100;

#[derive(Clone, Default, PartialEq)]
pub(super) enum Place {
    /// Every rank has all of it.
    #[default]
    Whole,
    /// It is made from positions, so a rank can compute any part of it.
    Free,
    Split(Split),
}

/// What is known of a resolved node.
#[derive(Clone, Default)]
pub(super) struct Facts {
    pub place: Place,
    /// If it is split, the axis of its domain that it is split along.
    pub domain_axis: usize,
    /// If it can fail, the axis along which a rank's faults have to be moved to their global positions.
    pub fault_axis: Option<usize>,
    depth: usize,
}

pub(super) struct Resolver<'a> {
    pub session: &'a Session<'a>,
    /// What stands for each node that is still needed, by the id of the user's node.
    pub resolved: FxHashMap<u64, Components>,
    /// By the id of the resolved node.
    facts: FxHashMap<u64, Facts>,
    /// Arrays that the final state of the loop with this id is to be written to.
    pub destinations: Option<(u64, Vec<Layout>)>,
    /// Whether the error that is being returned came from a segment of a loop, whose steps count on from the outer one's.
    pub has_segment_failed: bool,
}

pub(super) fn layout_of(component: &Component) -> Option<&Layout> {
    if let Kind::Array(layout) = &component.node.kind { Some(layout) } else { None }
}

fn refusal(node: &Node, reason: &str) -> Error {
    Error::unsupported(node.name(), format!("{reason} on a cluster; copy it to every rank first, with `to_replicated`"))
}

/// What a message calls one of a node's inputs.
fn name_of_input(node: &Node, input: usize) -> String {
    let parameter = function_of(node).and_then(|function| function.kernel.parameters.get(input));
    let shape = node.inputs[input].shape();
    parameter.map_or(format!("an argument of shape {shape:?}"), |one| format!("`{}`, of shape {shape:?},", one.name))
}

impl<'a> Resolver<'a> {
    pub fn new(session: &'a Session<'a>) -> Self {
        let (resolved, facts) = Default::default();
        Self { session, resolved, facts, destinations: None, has_segment_failed: false }
    }

    pub fn facts(&self, component: &Component) -> Facts {
        let place = match &component.node.kind {
            Kind::Array(layout) if is_split(layout) && !is_in_one_row(layout) => Place::Split(split_of(layout)),
            Kind::Positions(_) if !component.shape().contains(&0) => Place::Free,
            _ if component.node.is_leaf() => Place::Whole,
            _ => return self.facts[&component.node.id].clone(),
        };
        Facts { place, ..Facts::default() }
    }

    /// Forgets the lazy nodes that have been made since the one with this id.
    pub fn forget_since(&mut self, id: u64) {
        self.facts.retain(|known, _| *known < id);
    }

    /// What has taken the place of a component, which may be the component itself.
    pub fn standing_for<'c>(&'c self, component: &'c Component) -> &'c Component {
        self.resolved.get(&component.node.id).map_or(component, |found| &found[component.index])
    }

    /// The same for a leaf or for a node that has been resolved, ready to be used.
    pub fn find(&self, component: &Component) -> Result<Component> {
        match layout_of(component) {
            Some(layout) => Status::all_good([&layout.status]).and_then(|()| self.with_row_sent(component.clone())),
            None => Ok(self.standing_for(component).clone()),
        }
    }

    /// A view that stays within one row of a split array is sent to all ranks, and is whole from then on.
    pub fn with_row_sent(&self, component: Component) -> Result<Component> {
        match layout_of(&component).filter(|layout| is_split(layout) && is_in_one_row(layout)) {
            Some(layout) => Ok(array(&self.session.replicate(layout)?)),
            None => Ok(component),
        }
    }

    /// Whatever the roots need of the work outside their own loop has been resolved already.
    pub fn resolve(&mut self, roots: &[Component]) -> Result<Components> {
        let nodes = in_order(roots, |node| !self.resolved.contains_key(&node.id));
        let mut uses: FxHashMap<u64, usize> = nodes.iter().map(|node| (node.id, 0)).collect();
        let needed: Vec<_> = nodes.iter().map(|node| needs(node)).collect();
        for used in needed.iter().flatten().chain(roots) {
            uses.entry(used.node.id).and_modify(|count| *count += 1);
        }
        let work = || {
            for (node, needed) in nodes.iter().zip(&needed) {
                let found = self.resolve_node(node)?;
                self.resolved.insert(node.id, found);
                // An array that nothing needs any more is freed at once.
                for used in needed {
                    if uses.get_mut(&used.node.id).is_some_and(|count| std::mem::replace(count, *count - 1) == 1) {
                        self.resolved.remove(&used.node.id);
                    }
                }
            }
            roots.iter().map(|root| self.find(root)).collect()
        };
        let outcome = { work }();
        self.resolved.retain(|id, _| !uses.contains_key(id));
        outcome
    }

    /// What stands for one of a node's inputs, with any aprons still around it.
    fn input(&mut self, node: &Node, number: usize) -> Result<Component> {
        let (input, aprons) = (&node.inputs[number], Aprons::of(node, number));
        if aprons.are_none() {
            return self.find(input);
        }
        let centres = match input.through_view() {
            (source, Some(lens)) => match self.find(source)? {
                found if self.facts(&found).place == Place::Whole => {
                    self.lazy(&input.node, smallvec::smallvec![found], Place::Whole, 0)?.remove(0)
                }
                found => shown(self.stored_for_all(source, &found)?, lens)?,
            },
            _ if input.node.is_leaf() => input.clone(),
            _ => unreachable!("the centres are a view of the whole"),
        };
        match layout_of(&centres).filter(|layout| is_split(layout) && is_in_one_row(layout)) {
            Some(layout) => Ok(array(&aprons.moved(layout, |whole| self.session.replicate(whole))?)),
            None => Ok(centres),
        }
    }

    fn resolve_node(&mut self, node: &Arc<Node>) -> Result<Components> {
        let mut inputs: Components =
            (0..node.inputs.len()).map(|input| self.input(node, input)).collect::<Result<_>>()?;
        for (input, original) in inputs.iter_mut().zip(&node.inputs) {
            if self.facts(input).depth >= MAX_DEPTH {
                *input = self.stored_for_all(original, input)?;
            }
        }
        let places: Vec<_> = inputs.iter().map(|input| self.facts(input).place).collect();
        let is_whole = places.iter().all(|place| *place == Place::Whole);
        let stored = match &node.kind {
            Kind::Iterate(iteration) => self.iterate(node, iteration, &inputs)?,
            _ if is_whole => return self.lazy(node, inputs, Place::Whole, 0),
            _ if is_replication(node) && places[0] == Place::Free => self.store_whole(&inputs)?,
            _ if is_replication(node) => {
                let stored = self.stored_for_all(&node.inputs[0], &inputs[0])?;
                vec![self.session.replicate(layout_of(&stored).expect("it was stored"))?]
            }
            Kind::View(_) => return self.view(node, inputs.remove(0)),
            Kind::Reshape => vec![self.reshape(node, &inputs[0])?],
            Kind::Place(places) => vec![self.paste(node, places, &inputs)?],
            Kind::Scatter { updates, .. } => self.scatter_onto(updates, &inputs)?,
            _ => return self.spread_out(node, inputs, &places),
        };
        stored.iter().map(|layout| self.with_row_sent(array(layout))).collect()
    }

    fn lazy(&mut self, node: &Node, inputs: Components, place: Place, domain_axis: usize) -> Result<Components> {
        let known: Vec<_> = inputs.iter().map(|input| self.facts(input)).collect();
        let can_fail = function_of(node).is_some_and(|function| !function.kernel.sites().is_empty());
        let fault_axis = can_fail.then_some(domain_axis).or(known.iter().find_map(|facts| facts.fault_axis));
        let depth = 1 + known.iter().map(|facts| facts.depth).max().unwrap_or(0);
        let components = remade(node, inputs)?;
        if !components[0].node.is_leaf() {
            self.facts.insert(components[0].node.id, Facts { place, domain_axis, fault_axis, depth });
        }
        Ok(components)
    }

    /// Stores a resolved node, and has later users of the user's node take the arrays too.
    pub fn stored_for_all(&mut self, original: &Component, found: &Component) -> Result<Component> {
        if found.node.is_leaf() || found.through_view().1.is_some() {
            return self.stored(found);
        }
        let arrays = self.store(&found.node.clone().all_components())?;
        let arrays: Components =
            arrays.iter().map(|layout| self.with_row_sent(array(layout))).collect::<Result<_>>()?;
        let own = arrays[found.index].clone();
        self.resolved.entry(original.node.id).and_modify(|known| {
            known
                .iter_mut()
                .filter(|one| one.node.id == found.node.id)
                .for_each(|one| *one = arrays[one.index].clone());
        });
        Ok(own)
    }

    /// An array with the same values. A view stays a view, so that a window's aprons stay around it.
    pub fn stored(&self, component: &Component) -> Result<Component> {
        let (source, lens) = component.through_view();
        let source = if layout_of(source).is_some() {
            source.clone()
        } else {
            array(&self.store(std::slice::from_ref(source))?[0])
        };
        self.with_row_sent(lens.map_or(Ok(source.clone()), |lens| shown(source, lens))?)
    }

    /// The same for a value that every rank computes all of.
    fn stored_whole(&self, component: &Component) -> Result<Component> {
        let (source, lens) = component.through_view();
        let source = if layout_of(source).is_some() {
            source.clone()
        } else {
            array(&self.store_whole(std::slice::from_ref(source))?[0])
        };
        lens.map_or(Ok(source.clone()), |lens| shown(source, lens))
    }

    fn view(&mut self, node: &Node, source: Component) -> Result<Components> {
        let (Kind::View(lens), Facts { place, fault_axis, .. }) = (&node.kind, self.facts(&source)) else {
            unreachable!("it is a view")
        };
        let keeps_rows =
            lens.coordinates.first().and_then(|first| first.strides.first()).is_some_and(|step| *step != 0);
        let source = match (place, fault_axis) {
            (Place::Free, None) if !lens.shape.contains(&0) => {
                return self.lazy(node, smallvec::smallvec![source], Place::Free, 0);
            }
            (Place::Free, _) if !keeps_rows => self.stored_whole(&source)?,
            _ => self.stored_for_all(&node.inputs[0], &source)?,
        };
        Ok(smallvec::smallvec![self.with_row_sent(shown(source, lens)?)?])
    }

    /// How a node's domain is split, given the places of its inputs. It is `None` if every rank can compute all of it.
    fn choose(&self, node: &Node, places: &[Place]) -> Result<Option<Split>> {
        let (domain, inputs) = (domain_of(node), 0..places.len());
        let even = |axis: usize| Split { axis, cuts: Cuts::even(domain[axis], self.session.ranks) };
        let is_window = |input: usize| matches!(node.reading(input), Reading::Window(_));
        let leader = |input: usize| {
            let Place::Split(Split { axis, cuts }) = &places[input] else { return None };
            let axis = (0..domain.len()).find(|own| axis_of_input(node, input, *own) == Some(*axis))?;
            Some((input, Split { axis, cuts: cuts.clone() }))
        };
        let weight =
            |(input, _): &(usize, Split)| (is_window(*input), node.inputs[*input].shape().iter().product::<usize>());
        let mut split = match inputs.clone().rev().filter_map(leader).max_by_key(weight) {
            _ if domain.contains(&0) => return Ok(None),
            Some((input, split)) if split.axis > 0 && !is_window(input) && inputs.clone().any(is_window) => even(0),
            Some((_, split)) => split,
            None => {
                let along_rows = |wanted: Place| {
                    inputs.clone().any(|input| {
                        places[input] == wanted && !domain.is_empty() && axis_of_input(node, input, 0).is_some()
                    })
                };
                let has_free = inputs
                    .clone()
                    .any(|input| places[input] == Place::Free && !matches!(node.reading(input), Reading::View(_)));
                let can_split = match &node.kind {
                    Kind::Sequential { operation: Sequential::Sort | Sequential::Segments { .. }, axes, .. } => {
                        axes.start > 0
                    }
                    Kind::Sequential { operation: Sequential::Compress { .. }, .. } => false,
                    _ => true,
                };
                let is_long = domain.first().is_some_and(|rows| *rows > 1);
                return Ok((has_free && can_split && is_long && !along_rows(Place::Whole)).then(|| even(0)));
            }
        };
        // Only the first of the reduced axes leaves each rank a run of the sequence.
        if let Kind::Sequential { axes, .. } = &node.kind
            && let Some(first) = axes.clone().find(|axis| domain[*axis] > 1)
            && (first + 1..axes.end).contains(&split.axis)
        {
            split = even(first);
        }
        let rank = |input: usize| if let Reading::Window(radius) = node.reading(input) { radius.len() } else { 0 };
        match inputs
            .map(rank)
            .max()
            .is_some_and(|rank| rank > 0 && (split.axis + rank > domain.len() || domain[split.axis] < 2))
        {
            true => Err(refusal(node, "a stencil cannot be split along a later axis of its windows")),
            false => Ok(Some(split)),
        }
    }

    /// Resolves a kernel, a copy, or work along sequences, of which some input is not whole.
    fn spread_out(&mut self, node: &Node, mut inputs: Components, places: &[Place]) -> Result<Components> {
        let split = self.choose(node, places)?;
        let is_remote = |input: usize| {
            matches!(
                (&node.kind, node.reading(input), &places[input]),
                (Kind::Pointwise { .. }, Reading::View(_), Place::Split(_))
            )
        };
        let has_remote = (0..inputs.len()).any(is_remote);
        let mut fault_axis = function_of(node)
            .filter(|function| !function.kernel.sites().is_empty())
            .and(split.as_ref())
            .map(|split| split.axis);
        for (number, input) in inputs.iter_mut().enumerate() {
            let wanted = split.as_ref().and_then(|split| axis_of_input(node, number, split.axis));
            let is_window = split.is_some() && matches!(node.reading(number), Reading::Window(_));
            let Facts { place, fault_axis: own, .. } = self.facts(input);
            let is_misplaced = own.is_some() && fault_axis.is_some() && own != fault_axis;
            *input = match place {
                Place::Split(_) if is_remote(number) || domain_of(node).contains(&0) => {
                    self.stored_for_all(&node.inputs[number], input)?
                }
                Place::Split(_) if has_remote || is_window || is_misplaced => {
                    let stored = self.stored_for_all(&node.inputs[number], input)?;
                    let along = self.split_with(&Aprons::of(node, number), &stored, wanted)?;
                    along.ok_or_else(|| Self::needed_whole(node, number))?
                }
                Place::Split(_) => self.split_along(input, wanted)?.ok_or_else(|| Self::needed_whole(node, number))?,
                Place::Free if wanted == Some(0) && (is_window || is_misplaced || has_remote && own.is_some()) => {
                    self.stored_for_all(&node.inputs[number], input)?
                }
                Place::Free if wanted == Some(0) => input.clone(),
                _ if split.is_some() && (is_window || own.is_some()) || has_remote && own.is_some() => {
                    self.stored_whole(input)?
                }
                _ => input.clone(),
            };
            fault_axis = fault_axis.or(self.facts(input).fault_axis);
        }

        let is_map =
            matches!(&node.kind, Kind::Copy) || matches!(&node.kind, Kind::Pointwise { edges, .. } if edges.is_empty());
        let is_free =
            is_map && !has_remote && inputs.iter().all(|input| !matches!(self.facts(input).place, Place::Split(_)));
        let stored = match (&node.kind, split) {
            (_, None) if domain_of(node).contains(&0) => {
                let nothing = inputs.iter().map(|input| self.without_elements(input)).collect::<Result<_>>()?;
                return self.lazy(node, nothing, Place::Whole, 0);
            }
            (_, split) if has_remote => self.gather_remotely(&remade(node, inputs)?[0].node, split)?,
            (_, None) => {
                // Something such as a single row of positions may still be spread along a later axis.
                let is_flat = domain_of(node).first() == Some(&1)
                    && inputs.iter().all(|input| self.facts(input).fault_axis.is_none());
                let can_fail = function_of(node).is_some_and(|function| !function.kernel.sites().is_empty());
                let place = if is_free && is_flat && !can_fail { Place::Free } else { Place::Whole };
                return self.lazy(node, inputs, place, 0);
            }
            (_, Some(_)) if is_free => return self.lazy(node, inputs, Place::Free, 0),
            (Kind::Sequential { operation, axes, .. }, Some(split))
                if axes.contains(&split.axis) || matches!(operation, Sequential::Compress { .. }) =>
            {
                let node = remade(node, inputs)?.remove(0).node;
                match *operation {
                    Sequential::Reduce(function) => self.reduce(&node, function, &split, fault_axis)?,
                    Sequential::Scan { function, exclusive } => {
                        self.scan(&node, function, exclusive, &split, fault_axis)?
                    }
                    Sequential::TopK { k, largest } => self.top_k(&node, k, largest, &split, fault_axis)?,
                    Sequential::Sort => return Err(refusal(&node, "an array cannot be sorted along its split axis")),
                    Sequential::Segments { .. } => {
                        return Err(refusal(&node, "segments cannot run along an array's split axis"));
                    }
                    Sequential::Compress { .. } => return Err(refusal(&node, "a split array cannot be compressed")),
                }
            }
            (_, Some(Split { axis, cuts })) => {
                return self.lazy(node, inputs, Place::Split(Split { axis: axis_of_result(node, axis), cuts }), axis);
            }
        };
        stored.iter().map(|layout| self.with_row_sent(array(layout))).collect()
    }

    fn needed_whole(node: &Node, input: usize) -> Error {
        refusal(node, &format!("{} is split, and every rank would need all of it", name_of_input(node, input)))
    }

    /// What stands for an input of work that has no positions, and so reads nothing.
    fn without_elements(&self, input: &Component) -> Result<Component> {
        if !matches!(self.facts(input).place, Place::Split(_)) {
            return Ok(input.clone());
        }
        let one = self.session.allocate(self.session.local(), input.ty(), &[1])?;
        let one = super::spread::Spread::replicated(self.session.cluster, &one)?;
        Ok(array(&one.rearranged(|view| view.reshape(&[])?.broadcast(input.shape()))?))
    }

    /// The same values, split along an axis unless they are whole. It is `None` if they have no such axis to be split along.
    pub fn split_along(&self, component: &Component, axis: Option<usize>) -> Result<Option<Component>> {
        self.split_with(&Aprons::default(), component, axis)
    }

    fn split_with(&self, aprons: &Aprons, component: &Component, axis: Option<usize>) -> Result<Option<Component>> {
        let is_ready = |component: &Component| !matches!(self.facts(component).place, Place::Split(split) if Some(split.axis) != axis);
        if is_ready(component) {
            return Ok(Some(component.clone()));
        }
        let Some(axis) = axis else { return Ok(None) };
        let stored = self.stored(component)?;
        match layout_of(&stored).expect("it was stored") {
            _ if is_ready(&stored) => Ok(Some(stored)),
            layout if layout.strides[axis] == 0 => Ok(None),
            layout => Ok(Some(array(&aprons.moved(layout, |whole| self.session.redistribute(whole, axis))?))),
        }
    }
}
