//! How a view of computed values finds them.

use kernelsmith_codegen::geometry::{Shape, Strides};

use crate::Result;
use crate::ground::arrangement::Arrangement;

/// One of the view methods, with its arguments.
pub(crate) type Change<'a> = &'a dyn Fn(Arrangement) -> Result<Arrangement>;

/// Maps each position of a view to a position of its source.
///
/// It speaks of coordinates and not of addresses. So it serves for the source's own memory, and equally for each of the
/// arrays that the source is computed from.
#[derive(Clone, PartialEq)]
pub(crate) struct Lens {
    pub shape: Shape,
    /// For each axis of the source, the coordinate along it. Each is read as an array whose elements are their own offsets.
    pub coordinates: Vec<Arrangement>,
}

impl Lens {
    /// The lens that shows a source as it is.
    pub fn clear(shape: &[usize]) -> Self {
        let along = |own: usize| {
            let strides = (0..shape.len()).map(|axis| isize::from(axis == own)).collect();
            Arrangement { offset: 0, shape: shape.into(), strides }
        };
        Self { shape: shape.into(), coordinates: (0..shape.len()).map(along).collect() }
    }

    pub fn changed(&self, change: Change) -> Result<Self> {
        let shape = change(Arrangement::dense(&self.shape))?.shape;
        Ok(Self { shape, coordinates: self.coordinates.iter().cloned().map(change).collect::<Result<_>>()? })
    }

    /// What it shows of an array that broadcasts to the source's shape.
    pub fn show(&self, array: &Arrangement) -> Arrangement {
        let (mut offset, mut strides) = (array.offset, Strides::from_elem(0, self.shape.len()));
        let own = array.shape.iter().zip(&array.strides).rev().zip(self.coordinates.iter().rev());
        for ((_, stride), coordinate) in own.filter(|((length, _), _)| **length > 1) {
            offset += stride * coordinate.offset;
            strides.iter_mut().zip(&coordinate.strides).for_each(|(total, step)| *total += stride * step);
        }
        Arrangement { offset, shape: self.shape.clone(), strides }
    }
}
