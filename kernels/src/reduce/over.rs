//! The axes that a reduction combines.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Reduction, Result, Value};

use crate::arguments::{axis_length, checked, shaped};
use crate::positions::row_major_along;

const MAX_RANK: usize = 6;

/// What a reduction combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Over {
    /// Every element, giving rank 0. NumPy's `axis=None`.
    All,
    /// One axis, which the result lacks.
    Axis(usize),
    /// One axis, which stays with length 1, so that the result broadcasts against the input. NumPy's `keepdims=True`.
    KeepAxis(usize),
    /// Several axes, which the result lacks, as in `Over::Axes(&[0, 2])`. [`Over::axes`] takes a list that is no constant.
    Axes(&'static [usize]),
    /// Several axes, which each stay with length 1.
    KeepAxes(&'static [usize]),
}

/// Finds a constant list with the same axes, which an `Over` can hold without borrowing.
fn constant_list(axes: &[usize]) -> Result<&'static [usize]> {
    // Each set of axes is numbered by its bits, and has its members first.
    static SETS: [[usize; MAX_RANK]; 1 << MAX_RANK] = {
        let (mut sets, mut bit) = ([[0; MAX_RANK]; 1 << MAX_RANK], 0);
        while bit < MAX_RANK << MAX_RANK {
            let (set, axis) = (bit / MAX_RANK, bit % MAX_RANK);
            sets[set][(set % (1 << axis)).count_ones() as usize] = axis;
            bit += 1;
        }
        sets
    };
    let set: usize = (0..MAX_RANK).filter(|axis| axes.contains(axis)).map(|axis| 1 << axis).sum();
    if set.count_ones() as usize != axes.len() {
        return Err(Error::argument(format!("the axes {axes:?} must all differ, and be below {MAX_RANK}")));
    }
    Ok(&SETS[set][..axes.len()])
}

impl Over {
    /// [`Over::Axes`], for a list that is known only at run time.
    ///
    /// # Errors
    /// If an axis is named twice, or is past the highest rank.
    pub fn axes(axes: impl AsRef<[usize]>) -> Result<Self> {
        constant_list(axes.as_ref()).map(Self::Axes)
    }

    /// [`Over::KeepAxes`], for a list that is known only at run time.
    ///
    /// # Errors
    /// As [`Over::axes`].
    pub fn keep_axes(axes: impl AsRef<[usize]>) -> Result<Self> {
        constant_list(axes.as_ref()).map(Self::KeepAxes)
    }

    pub(super) fn apply<T: Value>(self, reduction: Reduction<'_, T>) -> Expr<'_, T> {
        match self {
            Self::All => reduction.all(),
            Self::Axis(axis) => reduction.axis(axis),
            Self::KeepAxis(axis) => reduction.keep_axis(axis),
            Self::Axes(axes) => reduction.axes(axes),
            Self::KeepAxes(axes) => reduction.keep_axes(axes),
        }
    }

    /// The same axes, with a result that broadcasts against the input.
    pub(super) fn kept(self) -> Self {
        match self {
            Self::Axis(axis) => Self::KeepAxis(axis),
            Self::Axes(axes) => Self::KeepAxes(axes),
            Self::All | Self::KeepAxis(_) | Self::KeepAxes(_) => self,
        }
    }

    /// Its axes in rising order, for an input of this rank.
    fn list(self, rank: usize) -> Vec<usize> {
        let mut axes = match self {
            Self::All => (0..rank).collect(),
            Self::Axis(axis) | Self::KeepAxis(axis) => vec![axis],
            Self::Axes(axes) | Self::KeepAxes(axes) => axes.to_vec(),
        };
        axes.sort_unstable();
        axes.dedup();
        axes
    }

    /// How many elements make one result.
    pub(super) fn count(self, function: &str, shape: &[usize]) -> Result<usize> {
        self.list(shape.len()).into_iter().map(|axis| axis_length(function, shape, axis)).product()
    }

    pub(super) fn nonempty<'a, T: Element>(self, function: &str, x: impl Operand<T> + 'a) -> Expr<'a, T> {
        checked(|| {
            let (x, shape) = shaped(x)?;
            if self.count(function, &shape)? == 0 {
                let message =
                    format!("`{function}` of no elements has no value, and it was given {self:?} of shape {shape:?}");
                return Err(Error::shape(message, &[&shape]));
            }
            Ok(x)
        })
    }

    /// Each element with its index among those that it is combined with.
    pub(super) fn numbered<T: Element>(self, x: Expr<'_, T>) -> Expr<'_, (T, usize)> {
        checked(|| {
            let (device, shape) = (x.device()?, x.shape()?);
            let index = row_major_along(&device, shape, &self.list(shape.len()));
            Ok(Expr::new((x, index)))
        })
    }
}
