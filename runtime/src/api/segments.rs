//! A line of elements, cut into runs of any lengths.

use std::fmt;
use std::marker::PhantomData;

use super::cast::cast;
use crate::backend::layout::Layout;
use crate::graph::node::Component;
use crate::graph::segments::Offsets;
use crate::{Error, Expr, Integer, Operand, Result, View, gather};

/// Says where each segment of an axis starts. A segment is a run of neighbouring elements, such as one row of a sparse
/// matrix, and may be empty. [`Reduction::segments`](crate::Reduction::segments) reduces each one.
///
/// ```
/// # use kernelsmith::{Segments, prelude::*};
/// #[reduction(identity = 0)]
/// fn total(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// let device = Device::auto()?;
/// let (x, offsets) = (device.array([5], &[1, 2, 3, 4, 5])?, device.array([4], &[0, 2, 2, 5])?);
/// let segments = Segments::new(&offsets, 5)?;
/// assert_eq!(total::on(&x).segments(&segments).run()?.to_vec()?, [3, 0, 12]);
/// assert_eq!(total::on(&x).scan_segments(&segments).run()?.to_vec()?, [1, 3, 3, 7, 12]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Segments<'a> {
    pub(super) offsets: Offsets,
    borrow: PhantomData<&'a ()>,
}

#[gather]
fn segment_offsets<I: Integer>(index: usize, offsets: View<I, 1>, length: usize) -> usize {
    let (offset, next) = (offsets[index], index.wrapping_add(1));
    assert!(index > 0 || offset == I::ZERO, "the first offset must be 0");
    if next < offsets.len() {
        assert!(offset <= offsets[next], "an offset must not be over the next one");
    } else {
        assert!(cast::<usize, I>(offset) == length, "the last offset must be the number of elements");
    }
    cast::<usize, I>(offset)
}

impl<'a> Segments<'a> {
    /// Cuts `length` elements so that segment `s` runs from `offsets[s]` to just before `offsets[s + 1]`.
    ///
    /// The offsets must start at 0, never fall, and end at `length`. That is checked in each run that uses the segments,
    /// and is a [`Fault`](crate::Fault) if it does not hold. So the offsets may be computed, even inside
    /// [`iterate`](crate::iterate).
    ///
    /// # Errors
    /// If the offsets do not have rank 1, or are too few to make a segment of the elements.
    pub fn new<I: Integer>(offsets: impl Operand<I> + 'a, length: usize) -> Result<Self> {
        let offsets = Expr::new(offsets);
        let shape = offsets.shape()?;
        if !matches!(shape, [count] if *count > usize::from(length > 0)) {
            let message = format!(
                "offsets must have rank 1, and one more element than there are segments; shape {shape:?} cannot cut {length} elements"
            );
            return Err(Error::shape(message, &[shape]));
        }
        let checked = segment_offsets::on(offsets.device()?.positions(shape, 0), offsets, length);
        Ok(Self { offsets: Offsets { component: checked.components?.remove(0), length }, borrow: PhantomData })
    }

    /// Computes and checks the offsets now, so that later runs need not. On a GPU this waits for the check.
    ///
    /// # Errors
    /// As [`Expr::run`], with any fault in the offsets.
    pub fn stored(&self) -> Result<Segments<'static>> {
        let array = self.offsets().to_replicated().run()?;
        Layout::wait_for(&[&array.layout])?;
        let component = Component::of(array.as_node());
        Ok(Segments { offsets: Offsets { component, ..self.offsets }, borrow: PhantomData })
    }

    /// The number of segments.
    pub fn count(&self) -> usize {
        self.offsets.component.shape()[0] - 1
    }

    /// The number of elements in all the segments together.
    pub fn elements(&self) -> usize {
        self.offsets.length
    }

    /// Where each segment starts, and then where the last one ends.
    pub fn offsets(&self) -> Expr<'a, usize> {
        Expr::of_components(Ok([self.offsets.component.clone()].into_iter().collect()))
    }
}

impl fmt::Debug for Segments<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Segments").field("count", &self.count()).field("elements", &self.elements()).finish()
    }
}
