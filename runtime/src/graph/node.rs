//! The nodes of the graph behind expressions.
//!
//! A node's value may be a tuple, and each of its components is stored as an array of its own.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::Parameter;
use kernelsmith_codegen::fusion::SegmentResults;
use kernelsmith_codegen::geometry::{Shape, Strides};
use kernelsmith_codegen::types::Type;
use smallvec::{SmallVec, smallvec};

use super::lens::Lens;
use super::windows::Edges;
use crate::backend::Counting;
use crate::backend::layout::Layout;
use crate::ground::arrangement::Arrangement;
use crate::ground::bytes::Bytes;
use crate::ground::next_serial;
use crate::ground::shape::{check_axis, checked_shape};
use crate::kernel::registry::Registered;
use crate::{Device, Result};

/// One component of a node's value.
#[derive(Clone)]
pub(crate) struct Component {
    pub node: Arc<Node>,
    pub index: usize,
}

pub(crate) type Components = SmallVec<[Component; 4]>;

pub(crate) struct Node {
    /// It is higher than the ids of all the nodes that it depends on.
    pub id: u64,
    pub kind: Kind,
    pub inputs: Components,
    pub components: SmallVec<[(Type, Shape); 1]>,
    /// `None` if it is made of plain values alone.
    pub device: Option<Device>,
    /// The closures of loops whose state or step number it depends on.
    pub loops: Vec<u64>,
}

pub(crate) enum Kind {
    Array(Layout),
    Constant(Bytes),
    Positions(usize),
    /// A shape with no elements behind it, for a view that is only there to check indices.
    Outline,
    /// Part of a loop's state.
    Placeholder,
    StepNumber,
    /// The node's input, broadcast to the node's shape and stored densely.
    Copy,
    /// The node's input, stored densely, and then read with the node's own type and shape.
    Reshape,
    /// The node's input, seen through a lens.
    View(Box<Lens>),
    /// Writes each input to its own arrangement. There is first an input for each component, and those have one shape.
    /// Any others fill the rest of the first component.
    Place(Vec<Arrangement>),
    /// An elementwise, stencil or gather kernel. It lists the edges of each of its windows, in order.
    Pointwise {
        function: &'static Registered,
        domain: Shape,
        edges: Vec<Edges>,
    },
    /// Its inputs are the initial value's components, and then the two sets of rows.
    Pairwise(&'static Registered),
    /// Its inputs are the components of the values, and then those of the identity if there is one.
    Sequential {
        operation: Sequential,
        domain: Shape,
        axes: Range<usize>,
        any_order: bool,
    },
    /// Its inputs are each update's row of the target, the components of the values, and those of the target.
    Scatter {
        updates: Arc<Updates>,
        /// The results will be written to the target's own arrays, so those need no copy.
        in_place: bool,
    },
    /// Its inputs are the initial state, and then what the traces hold at first if it can stop early. Its components
    /// are the final state, any traces, and the number of steps that it took if it has a test.
    Iterate(Box<Iteration>),
}

/// What is done along each sequence of a domain.
#[derive(Clone, Copy)]
pub(crate) enum Sequential {
    Reduce(&'static Registered),
    Scan {
        function: &'static Registered,
        exclusive: bool,
    },
    /// Its last input is the offsets.
    Segments {
        function: &'static Registered,
        results: SegmentResults,
    },
    /// Its inputs are the values, their mask unless it finds runs, and the padding. Any others are only there for their
    /// faults.
    Compress {
        finds_runs: bool,
    },
    TopK {
        k: usize,
        largest: bool,
    },
    Sort,
}

pub(crate) struct Updates {
    pub function: Option<&'static Registered>,
    pub any_order: bool,
    /// An update whose row is `target_rows` is left out.
    pub skips: bool,
    /// The indices' shape. If the values are combined, a row's shape follows.
    pub domain: Shape,
    /// How many of the target's axes the indices choose along.
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    pub axes: usize,
    pub target_rows: usize,
    /// How the rows to write to are read, and then each component of the values. Binning has no tables.
    pub tables: Vec<Table>,
}

impl Updates {
    /// Whether the rows and values are computed in the scatter's own pass, and not stored.
    pub fn is_binning(&self) -> bool {
        self.tables.is_empty()
    }
}

/// Stored values, seen with one row for each update.
pub(crate) struct Table {
    pub shape: Shape,
    pub strides: Strides,
}

pub(crate) struct Iteration {
    pub steps: usize,
    pub counting: Counting,
    /// Its results are what each placeholder becomes.
    pub step: Closure,
    /// It sees the state before each step. Its one result says whether to stop there.
    pub test: Option<Closure>,
    /// It sees the state after a step. Its results make one row of each trace.
    pub record: Option<Closure>,
    /// The steps from one row of a trace to the next.
    pub every: usize,
}

/// What one of the user's closures has made of a loop's state.
pub(crate) struct Closure {
    /// What the nodes that depend on its placeholders list in their `loops`.
    pub id: u64,
    pub step_number: Component,
    pub placeholders: Vec<Component>,
    pub results: Vec<Component>,
}

impl Iteration {
    /// The step, the test and the record. Each has the same place in every loop.
    pub fn closures(&self) -> [Option<&Closure>; 3] {
        [Some(&self.step), self.test.as_ref(), self.record.as_ref()]
    }
}

/// How a node reads one of its inputs.
#[derive(Clone, Copy)]
pub(crate) enum Reading {
    /// One value at each position, so the input can be computed in the same pass.
    Values,
    /// By index, as a view of this rank.
    View(usize),
    /// By offsets up to this radius.
    Window(&'static [usize]),
    /// As the rows of a pairwise fold.
    Rows,
    /// In some other way that needs it in memory.
    Stored,
}

/// The one device that these components are on, if they are on any.
#[inline]
pub(crate) fn common_device<'a>(components: impl IntoIterator<Item = &'a Component>) -> Result<Option<&'a Device>> {
    let mut common: Option<&Device> = None;
    for component in components {
        match (common, &component.node.device) {
            (Some(first), Some(other)) => first.require_same(other)?,
            (None, device) => common = device.as_ref(),
            (Some(_), None) => {}
        }
    }
    Ok(common)
}

impl Node {
    /// Nothing depends on the order of arrays and plain values, so they all have the id zero.
    #[inline]
    pub fn leaf(kind: Kind, ty: Type, shape: Shape, device: Option<Device>, loops: Vec<u64>) -> Arc<Self> {
        let id = if matches!(kind, Kind::Array(_) | Kind::Constant(_)) { 0 } else { next_serial() };
        Arc::new(Self { id, kind, inputs: Components::new(), components: smallvec![(ty, shape)], device, loops })
    }

    pub fn array(layout: &Layout) -> Arc<Self> {
        let storage = &layout.storage;
        Self::leaf(
            Kind::Array(layout.clone()),
            storage.ty.clone(),
            Shape::from_slice(&layout.shape),
            Some(storage.device.clone()),
            Vec::new(),
        )
    }

    pub fn positions(device: &Device, shape: &[usize], axis: usize) -> Result<Arc<Self>> {
        check_axis(axis, shape)?;
        Ok(Self::leaf(Kind::Positions(axis), Type::USIZE, checked_shape(shape)?, Some(device.clone()), Vec::new()))
    }

    #[inline]
    pub fn computed(kind: Kind, inputs: Components, components: SmallVec<[(Type, Shape); 1]>) -> Result<Arc<Self>> {
        let (mut device, mut loops) = (common_device(&inputs)?, Vec::new());
        let mut depend_on = |components: &[Component], except: Option<u64>| {
            for id in components.iter().flat_map(|component| &component.node.loops) {
                if let (Err(place), true) = (loops.binary_search(id), Some(*id) != except) {
                    loops.insert(place, *id);
                }
            }
        };
        depend_on(&inputs, None);
        if let Kind::Iterate(iteration) = &kind {
            let closures = || iteration.closures().into_iter().flatten();
            device = common_device(inputs.iter().chain(closures().flat_map(|closure| &closure.results)))?;
            closures().for_each(|closure| depend_on(&closure.results, Some(closure.id)));
        }
        let device = device.cloned();
        Ok(Arc::new(Self { id: next_serial(), kind, inputs, components, device, loops }))
    }

    #[inline]
    pub fn all_components(self: Arc<Self>) -> Components {
        let (mut components, last) = (Components::new(), self.components.len() - 1);
        (0..last).for_each(|index| components.push(Component { node: self.clone(), index }));
        components.push(Component { node: self, index: last });
        components
    }

    pub fn reading(&self, input: usize) -> Reading {
        match &self.kind {
            Kind::Pointwise { function, .. } => match &function.kernel.parameters[input] {
                Parameter { ty: Type::View(_, rank), .. } => Reading::View(*rank),
                Parameter { ty: Type::Window(..), radius, .. } => Reading::Window(radius),
                _ => Reading::Values,
            },
            Kind::Pairwise(_) if input >= self.components.len() => Reading::Rows,
            // Nothing is computed over an empty domain, and a fault that the input came from still counts.
            Kind::Sequential { domain, .. } if domain.contains(&0) => Reading::Stored,
            Kind::Sequential { operation: Sequential::Segments { .. }, .. } if input + 1 == self.inputs.len() => {
                Reading::View(1)
            }
            Kind::Sequential { operation: Sequential::Compress { .. }, .. }
                if input >= 2 * self.components.len() - 1 =>
            {
                Reading::Stored
            }
            Kind::Scatter { updates, .. } if updates.is_binning() && input <= self.components.len() => Reading::Values,
            Kind::Place(_) if input < self.components.len() => Reading::Values,
            Kind::Iterate(_) | Kind::Scatter { .. } | Kind::Place(_) => Reading::Stored,
            Kind::Pairwise(_) | Kind::Sequential { .. } | Kind::Copy | Kind::Reshape | Kind::View(_) => Reading::Values,
            Kind::Array(_)
            | Kind::Constant(_)
            | Kind::Positions(_)
            | Kind::Outline
            | Kind::Placeholder
            | Kind::StepNumber => {
                unreachable!("a leaf has no inputs")
            }
        }
    }

    /// What a user would call the work that gives its value.
    pub fn name(&self) -> &'static str {
        match &self.kind {
            Kind::Pointwise { function, .. }
            | Kind::Pairwise(function)
            | Kind::Sequential {
                operation:
                    Sequential::Reduce(function) | Sequential::Scan { function, .. } | Sequential::Segments { function, .. },
                ..
            } => function.kernel.name(),
            Kind::Sequential { operation: Sequential::Compress { .. }, .. } => "compress",
            Kind::Sequential { operation: Sequential::TopK { largest: true, .. }, .. } => "top_k",
            Kind::Sequential { operation: Sequential::TopK { largest: false, .. }, .. } => "bottom_k",
            Kind::Sequential { operation: Sequential::Sort, .. } => "sort",
            Kind::Scatter { updates, .. } => updates.function.map_or("scatter", |function| function.kernel.name()),
            Kind::Iterate(_) | Kind::Placeholder | Kind::StepNumber => "iterate",
            Kind::Reshape | Kind::View(_) => self.inputs[0].node.name(),
            Kind::Array(_) | Kind::Constant(_) | Kind::Positions(_) | Kind::Outline | Kind::Copy | Kind::Place(_) => {
                "copy"
            }
        }
    }

    /// Moves out every reference to another node.
    fn give_up_nodes(&mut self, orphans: &mut Components) {
        while let Some(input) = self.inputs.pop() {
            if !input.node.is_leaf() {
                orphans.push(input);
            }
        }
        if let Kind::Iterate(iteration) = &mut self.kind {
            let closures = [&mut iteration.step].into_iter().chain(&mut iteration.test).chain(&mut iteration.record);
            orphans.extend(closures.flat_map(|closure| closure.results.drain(..)));
        }
    }

    #[inline]
    pub fn is_leaf(&self) -> bool {
        matches!(
            self.kind,
            Kind::Array(_)
                | Kind::Constant(_)
                | Kind::Positions(_)
                | Kind::Outline
                | Kind::Placeholder
                | Kind::StepNumber
        )
    }
}

/// A chain that was built in a loop can be longer than the stack is deep, so this does not recurse.
impl Drop for Node {
    fn drop(&mut self) {
        if self.inputs.iter().all(|input| input.node.is_leaf()) && !matches!(self.kind, Kind::Iterate(_)) {
            return;
        }
        let mut orphans = Components::new();
        self.give_up_nodes(&mut orphans);
        while let Some(mut component) = orphans.pop() {
            // Emptying a node where it lies saves moving it. Only a race with another thread's last share
            // leaves that to `into_inner`.
            match Arc::get_mut(&mut component.node) {
                Some(node) => node.give_up_nodes(&mut orphans),
                None => Arc::into_inner(component.node).iter_mut().for_each(|node| node.give_up_nodes(&mut orphans)),
            }
        }
    }
}

impl Component {
    pub fn of(node: Arc<Node>) -> Self {
        Self { node, index: 0 }
    }

    #[inline]
    pub fn ty(&self) -> &Type {
        &self.node.components[self.index].0
    }

    #[inline]
    pub fn shape(&self) -> &Shape {
        &self.node.components[self.index].1
    }

    pub fn copied(self, shape: Shape) -> Result<Self> {
        let components = smallvec![(self.ty().clone(), shape)];
        Node::computed(Kind::Copy, smallvec![self], components).map(Self::of)
    }

    /// For a view, its source and its lens. Anything else is its own source.
    #[inline]
    pub fn through_view(&self) -> (&Self, Option<&Lens>) {
        if let Kind::View(lens) = &self.node.kind { (&self.node.inputs[0], Some(lens)) } else { (self, None) }
    }

    /// Gives the same values as a component that is stored in memory. With `dense`, they are also in row-major
    /// order, and are no view of a computed value.
    pub fn in_memory(self, dense: bool) -> Result<Self> {
        let (source, lens) = self.through_view();
        let is_ready = match &source.node.kind {
            Kind::Array(layout) => !dense || layout.is_dense(),
            Kind::Constant(_) | Kind::Positions(_) | Kind::StepNumber => false,
            _ => !dense || lens.is_none(),
        };
        let shape = self.shape().clone();
        if is_ready { Ok(self) } else { self.copied(shape) }
    }
}
