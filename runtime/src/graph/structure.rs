//! Splits a graph into its structure and its arguments.
//!
//! The structure is all that a plan depends on: kernels, shapes, strides and wiring. The arguments
//! are the arrays and the plain values. Graphs of equal structure can share one program.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::node::{Closure, Component, Kind, Node, Sequential};
use super::windows::Edges;
use crate::backend::Counting;
use crate::backend::layout::Layout;
use crate::ground::arrangement::Arrangement;
use crate::ground::bytes::Bytes;
use crate::kernel::registry::Registered;

/// An array is recognised as the same as an earlier argument only this far back, which keeps the
/// walk linear. Missing one only costs a second load.
const LOOK_BACK: usize = 64;

/// An array argument. Each use of an array in the graph is one.
pub(crate) struct ArrayArgument<'g> {
    pub used_as: &'g Component,
    pub layout: &'g Layout,
    pub address: u64,
    /// The first argument that is known to start at the same place in the same storage, which may be this one.
    pub first_alike: usize,
}

pub(crate) struct Structure<'g> {
    pub words: SmallVec<[usize; 128]>,
    /// The types that one word cannot spell, in the order that they were met.
    pub types: Vec<Type>,
    pub arrays: SmallVec<[ArrayArgument<'g>; 8]>,
    /// Each use of a plain value, and each window's values beyond its edges.
    pub values: SmallVec<[&'g [u8]; 8]>,
    /// Where the graph holds each of those values.
    pub value_uses: SmallVec<[ValueUse; 8]>,
    pub has_loop: bool,
    waiting: BinaryHeap<Use<'g>>,
    use_count: usize,
}

/// Names a value argument by the place in the graph that holds it. One node may be used twice where
/// a graph of the same structure has two nodes, so the node itself would not do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum ValueUse {
    Constant(*const Component),
    Outside(*const Edges),
}

/// A use of a node that has not been written down yet. Uses are numbered as they are met.
struct Use<'g> {
    rank: (u64, usize),
    node: &'g Node,
}

impl Ord for Use<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank.cmp(&other.rank)
    }
}

impl PartialOrd for Use<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Use<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.rank == other.rank
    }
}

impl Eq for Use<'_> {}

/// The first word of each item says what it is, so that no two structures have the same words.
#[derive(Clone, Copy)]
enum Tag {
    Use,
    Visit,
    Array,
    Constant,
    Positions,
    Outline,
    Placeholder,
    StepNumber,
    Copy,
    Reshape,
    View,
    Place,
    Pointwise,
    Pairwise,
    Reduce,
    Scan,
    Segments,
    Compress,
    TopK,
    Sort,
    Scatter,
    Iterate,
}

impl<'g> Structure<'g> {
    /// It is large, so it is filled where it stands.
    #[inline(always)]
    pub fn empty() -> Self {
        let (words, types, arrays, values, value_uses, waiting) = Default::default();
        Self { words, types, arrays, values, value_uses, has_loop: false, waiting, use_count: 0 }
    }

    /// Nodes are visited from the latest described to the earliest. That order decides which kernel
    /// is evaluated first, and it brings all the uses of one node together.
    pub fn read(&mut self, roots: &'g [Component]) {
        roots.iter().for_each(|root| self.component(root));
        let mut last_visited = None;
        while let Some(Use { rank: (id, number), node }) = self.waiting.pop() {
            self.tagged(Tag::Visit, number);
            if last_visited.replace(id) != Some(id) {
                self.node(node);
            }
        }
    }

    #[inline(always)]
    fn tagged(&mut self, tag: Tag, detail: usize) {
        self.words.push(detail << 8 | tag as usize);
    }

    #[inline(always)]
    fn lengths(&mut self, shape: &[usize]) {
        self.words.push(shape.len());
        shape.iter().for_each(|length| self.words.push(*length));
    }

    fn arrangements(&mut self, arrangements: &[Arrangement]) {
        for Arrangement { offset, shape, strides } in arrangements {
            self.lengths(shape);
            self.words.extend(strides.iter().chain([offset]).map(|distance| *distance as usize));
        }
    }

    fn value(&mut self, used_as: ValueUse, bytes: &'g Bytes) {
        self.values.push(bytes.as_slice());
        self.value_uses.push(used_as);
    }

    fn function(&mut self, function: Option<&'static Registered>) {
        self.words.push(function.map_or(0, |function| std::ptr::from_ref(function).addr()));
    }

    /// Writes down the type and shape of a node that has no kernel to fix them.
    #[inline(always)]
    fn type_and_shape(&mut self, node: &Node) {
        let (ty, shape) = &node.components[0];
        match ty.scalar() {
            Some(scalar) => self.words.push(scalar as usize),
            None => {
                self.words.push(!ty.size());
                self.types.push(ty.clone());
            }
        }
        self.lengths(shape);
    }

    fn component(&mut self, component: &'g Component) {
        let node = &*component.node;
        if let Kind::Array(layout) = &node.kind {
            let address = layout.address();
            let alike = self
                .arrays
                .iter()
                .rev()
                .take(LOOK_BACK)
                .find(|other| other.address == address && Arc::ptr_eq(&other.layout.storage, &layout.storage));
            let first_alike = alike.map_or(self.arrays.len(), |other| other.first_alike);
            self.arrays.push(ArrayArgument { used_as: component, layout, address, first_alike });
            self.tagged(Tag::Array, first_alike);
            self.type_and_shape(node);
            layout.strides.iter().for_each(|stride| self.words.push(*stride as usize));
        } else if let Kind::Constant(bytes) = &node.kind {
            self.value(ValueUse::Constant(component), bytes);
            self.tagged(Tag::Constant, 0);
            self.type_and_shape(node);
        } else {
            self.tagged(Tag::Use, component.index);
            self.waiting.push(Use { rank: (node.id, self.use_count), node });
            self.use_count += 1;
        }
    }

    fn node(&mut self, node: &'g Node) {
        let mut plain = |tag, detail| {
            self.tagged(tag, detail);
            self.type_and_shape(node);
        };
        match &node.kind {
            Kind::Array(_) | Kind::Constant(_) => unreachable!("arguments are written down where they are used"),
            Kind::Positions(axis) => plain(Tag::Positions, *axis),
            Kind::Outline => plain(Tag::Outline, 0),
            Kind::Placeholder => plain(Tag::Placeholder, 0),
            Kind::StepNumber => plain(Tag::StepNumber, 0),
            Kind::Copy => plain(Tag::Copy, 0),
            Kind::Reshape => plain(Tag::Reshape, 0),
            Kind::View(lens) => {
                plain(Tag::View, lens.coordinates.len());
                self.arrangements(&lens.coordinates);
            }
            Kind::Place(places) => {
                plain(Tag::Place, places.len() << 32 | node.components.len());
                self.arrangements(places);
            }
            Kind::Pointwise { function, edges, domain: _ } => {
                self.tagged(Tag::Pointwise, 0);
                self.function(Some(function));
                for window in edges {
                    self.words.push(window.kinds.iter().fold(0, |word, edge| word << 8 | usize::from(edge.code())));
                    self.value(ValueUse::Outside(window), &window.outside);
                }
            }
            Kind::Pairwise(function) => {
                self.tagged(Tag::Pairwise, 0);
                self.function(Some(function));
            }
            Kind::Sequential { operation, axes, any_order, domain: _ } => {
                let (tag, detail, function) = match *operation {
                    Sequential::Reduce(function) => (Tag::Reduce, 0, Some(function)),
                    Sequential::Scan { function, exclusive } => (Tag::Scan, exclusive.into(), Some(function)),
                    Sequential::Segments { function, results } => (Tag::Segments, results as usize, Some(function)),
                    Sequential::Compress { finds_runs } => {
                        (Tag::Compress, node.components.len() << 1 | usize::from(finds_runs), None)
                    }
                    Sequential::TopK { k, largest } => (Tag::TopK, k << 1 | usize::from(largest), None),
                    Sequential::Sort => (Tag::Sort, 0, None),
                };
                self.tagged(tag, detail << 1 | usize::from(*any_order));
                self.function(function);
                self.words.extend([axes.start, axes.end]);
                self.lengths(&node.components[0].1);
            }
            Kind::Scatter { updates, in_place } => {
                let flags = [updates.is_binning(), updates.skips, updates.any_order, *in_place];
                self.tagged(
                    Tag::Scatter,
                    flags.iter().fold(node.components.len(), |word, flag| word << 1 | usize::from(*flag)),
                );
                self.function(updates.function);
                self.words.push(updates.target_rows);
                self.lengths(&updates.domain);
                for table in &updates.tables {
                    self.lengths(&table.shape);
                    self.words.extend(table.strides.iter().map(|stride| *stride as usize));
                }
            }
            Kind::Iterate(iteration) => {
                self.has_loop = true;
                self.tagged(Tag::Iterate, node.inputs.len());
                let Counting { first, stride, is_segment } = iteration.counting;
                self.words.extend([iteration.steps, iteration.every, first, stride, is_segment.into()]);
                for closure in iteration.closures() {
                    self.words.push(closure.map_or(0, |closure| closure.results.len()));
                    let Some(Closure { results, placeholders, step_number, id: _ }) = closure else { continue };
                    results.iter().chain(placeholders).chain([step_number]).for_each(|own| self.component(own));
                }
            }
        }
        node.inputs.iter().for_each(|input| self.component(input));
    }
}
