//! NumPy's basic indexing, and its negative axes.

use kernelsmith_codegen::geometry::{Strides, collapse};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::slice::PySliceIndices;
use pyo3::types::{PyBool, PyEllipsis, PySlice, PyTuple};

use super::errors::class_name;
use crate::Result;
use crate::ground::arrangement::Arrangement;

/// An axis that may count from the end.
pub fn axis(axis: isize, shape: &[usize]) -> PyResult<usize> {
    from_start(axis, shape.len()).ok_or_else(|| PyValueError::new_err(format!("shape {shape:?} has no axis {axis}")))
}

fn from_start(index: isize, length: usize) -> Option<usize> {
    Some(if index < 0 { length.wrapping_add_signed(index) } else { index as usize }).filter(|index| *index < length)
}

enum Part {
    At(usize),
    Slice(PySliceIndices),
    NewAxis,
    /// This many axes, whole.
    Rest(usize),
}

/// What stands between the brackets, for an array of a known shape.
pub struct Key(Vec<Part>);

impl Key {
    pub fn of(key: &Bound<PyAny>, shape: &[usize]) -> PyResult<Self> {
        let items = key.cast::<PyTuple>().map_or_else(|_| vec![key.clone()], |tuple| tuple.iter().collect());
        let ellipses = items.iter().filter(|item| item.is_instance_of::<PyEllipsis>()).count();
        let named = items.iter().filter(|item| !item.is_none()).count() - ellipses;
        if named > shape.len() || ellipses > 1 {
            return Err(PyIndexError::new_err(format!("{key:?} has too many indices for shape {shape:?}")));
        }
        let (mut parts, mut axis) = (Vec::new(), 0);
        for item in &items {
            let (part, axes) = if item.is_none() {
                (Part::NewAxis, 0)
            } else if item.is_instance_of::<PyEllipsis>() {
                (Part::Rest(shape.len() - named), shape.len() - named)
            } else if let Ok(slice) = item.cast::<PySlice>() {
                (Part::Slice(slice.indices(shape[axis] as isize)?), 1)
            } else {
                (Part::At(position(item, axis, shape)?), 1)
            };
            parts.push(part);
            axis += axes;
        }
        Ok(Self(parts))
    }

    pub fn apply(&self, mut view: Arrangement) -> Result<Arrangement> {
        let mut axis = 0;
        for part in &self.0 {
            (view, axis) = match *part {
                Part::At(index) => (view.index_axis(axis, index)?, axis),
                Part::Slice(PySliceIndices { slicelength: 0, .. }) => (view.slice_axis(axis, 0..0)?, axis + 1),
                Part::Slice(PySliceIndices { start, stop, step, .. }) => {
                    let range = match step > 0 {
                        true => view.slice_axis(axis, start as usize..stop as usize)?,
                        false => view.slice_axis(axis, (stop + 1) as usize..=start as usize)?.invert_axis(axis)?,
                    };
                    (range.step_axis(axis, step.unsigned_abs())?, axis + 1)
                }
                Part::NewAxis => (view.insert_axis(axis)?, axis + 1),
                Part::Rest(axes) => (view, axis + axes),
            };
        }
        Ok(view)
    }
}

fn position(item: &Bound<PyAny>, axis: usize, shape: &[usize]) -> PyResult<usize> {
    let index = item.extract::<isize>().ok().filter(|_| !item.is_instance_of::<PyBool>()).ok_or_else(|| {
        PyIndexError::new_err(format!(
            "an index must be an integer, a slice, `...` or None, and not {}",
            class_name(item)
        ))
    })?;
    from_start(index, shape[axis]).ok_or_else(|| {
        PyIndexError::new_err(format!("index {index} is out of range for axis {axis} of shape {shape:?}"))
    })
}

/// The arguments of `reshape`: a shape or its lengths, of which one may be -1.
pub fn new_shape(lengths: &Bound<PyTuple>, count: usize) -> PyResult<Vec<usize>> {
    let whole = lengths.get_item(0).and_then(|first| first.extract::<Vec<isize>>()).ok().filter(|_| lengths.len() == 1);
    let lengths = whole.map_or_else(|| lengths.extract(), Ok)?;
    let known =
        lengths.iter().filter(|length| **length >= 0).fold(1usize, |all, one| all.saturating_mul(*one as usize));
    let open: Vec<_> = lengths.iter().filter(|length| **length < 0).collect();
    if !open.is_empty() && (open != [&-1] || known == 0 || !count.is_multiple_of(known)) {
        return Err(PyValueError::new_err(format!("cannot reshape {count} elements to {lengths:?}")));
    }
    Ok(lengths.iter().map(|length| usize::try_from(*length).unwrap_or_else(|_| count / known)).collect())
}

/// The strides that show a view's elements in the same order under another shape, if there are any.
pub fn strides_for(view: &Arrangement, shape: &[usize]) -> Option<Strides> {
    if view.is_dense() || view.count() != shape.iter().product::<usize>() {
        return view.clone().reshape(shape).ok().map(|view| view.strides);
    }
    // Each run has one stride, so it can be cut into axes, but no axis can lie across two.
    let mut steps = [view.strides.clone()];
    let mut runs = collapse(&view.shape, &mut steps).into_iter().zip(steps[0].iter().copied()).rev();
    let (mut strides, (mut left, mut step)) = (Strides::from_elem(0, shape.len()), (1, 0));
    for (stride, length) in strides.iter_mut().zip(shape).rev() {
        if left == 1 && *length > 1 {
            (left, step) = runs.next()?;
        }
        left.is_multiple_of(*length).then_some(())?;
        (*stride, left, step) = (step, left / length, step * *length as isize);
    }
    Some(strides)
}
