//! The graph behind expressions. Each node has one or more lanes: the members of a tuple, flattened.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use kernelsmith_codegen::fusion::{Along, Pattern};
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::{SmallVec, smallvec};

use super::boundary::Edges;
use super::scatter::Updates;
use crate::data::bytes::Bytes;
use crate::data::layout::{Layout, check_axis, checked_shape};
use crate::registry::Registered;
use crate::{Device, Result};

#[derive(Clone)]
pub struct Lane {
    pub(crate) node: Arc<Node>,
    pub(crate) index: usize,
}

pub type LaneList = SmallVec<[Lane; 4]>;

pub(crate) struct Node {
    /// Higher than those of all the nodes that it depends on.
    pub id: u64,
    pub kind: Kind,
    pub inputs: LaneList,
    pub lanes: SmallVec<[(Type, Shape); 1]>,
    /// `None` if it is made of plain values alone.
    pub device: Option<Device>,
    /// The loops whose state or step number it depends on.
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
    /// Its input, broadcast to its own shape and stored densely.
    Copy,
    /// Its input, stored densely. Its own type and shape are another reading of the same bytes.
    Reshape,
    /// With the edges of each window, in order.
    Pointwise {
        function: &'static Registered,
        domain: Shape,
        edges: Vec<Edges>,
    },
    /// Its inputs are the initial value's lanes, then the two sets of rows.
    Pairwise(&'static Registered),
    /// A reduction, scan or top-k. Its inputs are the lanes of the values, then those of the identity.
    Sequential {
        pattern: Pattern,
        function: Option<&'static Registered>,
        domain: Shape,
        along: Along,
    },
    /// Its inputs are each update's row of the target, the lanes of the values, and those of the target.
    Scatter(Arc<Updates>),
    /// Its inputs are the initial state.
    Iterate {
        id: u64,
        steps: usize,
        placeholders: Vec<Lane>,
        next: Vec<Lane>,
    },
}

pub fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The one device that these lanes are on, if they are on any.
pub fn common_device<'a>(lanes: impl IntoIterator<Item = &'a Lane>) -> Result<Option<&'a Device>> {
    let mut devices = lanes.into_iter().filter_map(|lane| lane.node.device.as_ref());
    let first = devices.next();
    first.map_or(Ok(()), |first| devices.try_for_each(|other| first.require_same(other)))?;
    Ok(first)
}

impl Node {
    pub fn leaf(kind: Kind, ty: Type, shape: Shape, device: Option<Device>, loops: Vec<u64>) -> Arc<Self> {
        Arc::new(Self { id: fresh_id(), kind, inputs: LaneList::new(), lanes: smallvec![(ty, shape)], device, loops })
    }

    pub fn array(layout: &Layout) -> Arc<Self> {
        let storage = &layout.storage;
        Self::leaf(
            Kind::Array(layout.clone()),
            storage.ty.clone(),
            layout.shape.clone(),
            Some(storage.device.clone()),
            Vec::new(),
        )
    }

    pub fn positions(device: &Device, shape: &[usize], axis: usize) -> Result<Arc<Self>> {
        check_axis(axis, shape)?;
        Ok(Self::leaf(Kind::Positions(axis), Type::USIZE, checked_shape(shape)?, Some(device.clone()), Vec::new()))
    }

    pub fn computed(kind: Kind, inputs: LaneList, lanes: SmallVec<[(Type, Shape); 1]>) -> Result<Arc<Self>> {
        let (body, own_loop) =
            if let Kind::Iterate { id, next, .. } = &kind { (&next[..], Some(*id)) } else { (&[][..], None) };
        let device = common_device(inputs.iter().chain(body))?.cloned();
        let mut loops: Vec<_> = inputs.iter().chain(body).flat_map(|lane| &lane.node.loops).copied().collect();
        loops.retain(|id| Some(*id) != own_loop);
        loops.sort_unstable();
        loops.dedup();
        Ok(Arc::new(Self { id: fresh_id(), kind, inputs, lanes, device, loops }))
    }

    pub fn all_lanes(self: Arc<Self>) -> LaneList {
        (0..self.lanes.len()).map(|index| Lane { node: self.clone(), index }).collect()
    }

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

/// A chain built in a loop can be longer than the stack is deep.
impl Drop for Node {
    fn drop(&mut self) {
        let mut orphans = std::mem::take(&mut self.inputs);
        while let Some(lane) = orphans.pop() {
            if !lane.node.is_leaf()
                && let Some(mut node) = Arc::into_inner(lane.node)
            {
                orphans.append(&mut node.inputs);
            }
        }
    }
}

impl Lane {
    pub(crate) fn of(node: Arc<Node>) -> Self {
        Self { node, index: 0 }
    }

    pub(crate) fn ty(&self) -> &Type {
        &self.node.lanes[self.index].0
    }

    pub(crate) fn shape(&self) -> &Shape {
        &self.node.lanes[self.index].1
    }

    pub(crate) fn copied(self, shape: Shape) -> Result<Self> {
        let lanes = smallvec![(self.ty().clone(), shape)];
        Node::computed(Kind::Copy, smallvec![self], lanes).map(Self::of)
    }

    /// The same values, sure to have a place in memory, and a dense one if that is asked for.
    pub(crate) fn in_memory(self, dense: bool) -> Result<Self> {
        match &self.node.kind {
            Kind::Array(layout) if !dense || layout.is_dense() => Ok(self),
            Kind::Array(_) | Kind::Constant(_) | Kind::Positions(_) | Kind::StepNumber => {
                let shape = self.shape().clone();
                self.copied(shape)
            }
            _ => Ok(self),
        }
    }
}
