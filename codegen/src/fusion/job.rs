//! The sizes, addresses and values that one pass of a fusion is given.

use std::ops::Range;

use super::{Fusion, Input, Pattern, Source, Stretch, fieldwise_rules};
use crate::geometry::{Reach, Sequences, Shape, Strides};
use crate::types::Type;

/// What lies beyond one side of an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Edge {
    Constant,
    Clamp,
    Wrap,
    ReflectHalf,
    ReflectWhole,
    /// The array goes on in memory for this many cells, and the kernel reads no further.
    Open(u16),
}

impl Edge {
    /// Generated code relies on these numbers.
    pub fn code(self) -> u8 {
        match self {
            Self::Constant => 0,
            Self::Clamp => 1,
            Self::Wrap => 2,
            Self::ReflectHalf => 3,
            Self::ReflectWhole => 4,
            Self::Open(_) => 5,
        }
    }

    /// How many cells beyond the edge are in memory.
    pub fn apron(self) -> usize {
        if let Self::Open(cells) = self { cells.into() } else { 0 }
    }
}

/// The data behind one [`Input`](super::Input).
#[derive(Clone, Debug, Default)]
pub struct Operand<'a> {
    /// The address of the first element. For a position, this is its first value.
    pub address: u64,
    /// A window over a batch has one more axis than its stencil, which counts the batch's items.
    pub shape: &'a [usize],
    /// The strides, in elements. Those of a stream are broadcast to the domain.
    pub strides: &'a [isize],
    /// A constant's value, or a window's value beyond each side of each axis.
    pub bytes: &'a [u8],
    /// A window's edges. Each axis has its low side and then its high side.
    pub edges: &'a [Edge],
}

impl Operand<'_> {
    /// The memory that a window covers, with the aprons beyond its open edges.
    pub fn reach_with_aprons(&self) -> Reach {
        let (mut shape, mut lead) = (Shape::from_slice(self.shape), 0);
        for (sides, axis) in self.edges.chunks(2).zip(shape.len() - self.edges.len() / 2..) {
            shape[axis] += sides[0].apron() + sides[1].apron();
            lead += sides[0].apron() as isize * self.strides[axis];
        }
        let reach = Reach::of(&shape, self.strides);
        Reach { lowest: reach.lowest - lead, ..reach }
    }
}

/// How a pattern that works along sequences reads its domain, and lays out its results.
#[derive(Clone, Debug, Default)]
pub struct Along {
    /// The axes that together make up a sequence.
    pub axes: Range<usize>,
    /// For top-k, segments and compression, how many results each sequence has.
    pub k: usize,
    /// For top-k, the elements from one of a sequence's results to the next.
    pub pitch: usize,
    /// The user lets a reduction, scan or scatter leave its documented order. A backend may still keep to it. A scan
    /// may only regroup its operands, since its function need not be commutative.
    pub any_order: bool,
    /// A scatter's update may have the row after the target's last, and is then left out.
    pub skips: bool,
}

impl Along {
    pub fn axes(axes: Range<usize>) -> Self {
        Self { axes, ..Self::default() }
    }
}

/// What a scatter reads.
#[derive(Clone, Copy)]
pub struct Updates<'a> {
    /// A dense array with the row of the target that each update goes to.
    pub rows: &'a Operand<'a>,
    /// For each output, a table with a row for each update.
    pub values: &'a [Operand<'a>],
}

/// One pass of a fusion over a domain that is not empty.
#[derive(Clone)]
pub struct Job<'a> {
    pub fusion: &'a Fusion,
    pub domain: &'a [usize],
    /// Where the domain starts, if it is a part of a larger one. Faults and top-k report coordinates in the larger one.
    pub corner: &'a [usize],
    pub along: Along,
    /// For a scatter, how many rows its target has.
    pub target_rows: usize,
    /// For a time block, the steps to take.
    pub steps: Range<usize>,
    /// For a time block, or a map whose first axis is the step.
    pub stretch: Option<&'a Stretch>,
    pub operands: &'a [Operand<'a>],
    /// The address of each output's first element.
    pub outputs: &'a [u64],
    /// If this is empty, each output is a dense, row-major array. A map, a stencil or a pairwise fold may instead have
    /// strides for each output, none of which is negative.
    pub output_strides: &'a [Strides],
}

impl<'a> Job<'a> {
    #[inline]
    pub fn new(fusion: &'a Fusion, domain: &'a [usize], operands: &'a [Operand<'a>], outputs: &'a [u64]) -> Self {
        Self {
            fusion,
            domain,
            corner: &[],
            along: Along::default(),
            target_rows: 0,
            steps: 0..1,
            stretch: None,
            operands,
            outputs,
            output_strides: &[],
        }
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.domain.iter().product()
    }

    #[inline]
    pub fn sequences(&self) -> Sequences {
        Sequences::new(self.domain, self.along.axes.clone())
    }

    /// Whether its last bits may lawfully differ from the reference's.
    pub fn is_approximate(&self) -> bool {
        self.along.any_order || self.fusion.is_approximate()
    }

    /// Whether values may be combined in any order, because the user allows it or because no order changes a bit.
    pub fn is_order_free(&self) -> bool {
        let rules = self.fusion.pattern.combiner().and_then(fieldwise_rules);
        self.along.any_order || rules.is_some_and(|rules| rules.iter().all(|rule| rule.is_exact()))
    }

    /// The coordinate of each sequence's first element.
    pub fn first_index(&self) -> usize {
        self.corner.get(self.along.axes.start).copied().unwrap_or(0)
    }

    /// For a stencil, the shape that all its windows have.
    pub fn grid(&self) -> Option<&'a [usize]> {
        let window = self.fusion.inputs.iter().position(|input| matches!(input, Input::Window(..)))?;
        Some(self.operands[window].shape)
    }

    /// For an exclusive scan, the components of the identity.
    pub fn identity(&self) -> Option<&'a [Operand<'a>]> {
        let Pattern::Scan { identity: Some(first), .. } = self.fusion.pattern else { return None };
        Some(&self.operands[first..][..self.outputs.len()])
    }

    /// A scatter's operands.
    pub fn updates(&self) -> Updates<'a> {
        assert!(matches!(self.fusion.pattern, Pattern::Scatter { .. }));
        Updates { rows: &self.operands[0], values: &self.operands[1..] }
    }

    /// The shape of what a view among the outputs gives at each position.
    pub fn row_shape(&self, output: Source) -> &[usize] {
        let Type::View(_, rank) = self.fusion.type_of(output) else { return &[] };
        let shape = &self.operands[self.fusion.view_sources(output).next().expect("a view has a source")].shape;
        &shape[shape.len() - rank..]
    }
}
