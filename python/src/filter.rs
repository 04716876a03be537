//! Filters, under the names that `scipy.ndimage` has for them.

use std::fmt::Debug;

use kernelsmith::python::library::{Argument, boundary, call, deliver};
use kernelsmith::{Boundary, Element};
use kernelsmith_kernels::filter;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Object, Out};

/// What lies beyond the edges.
fn edge<T: Element + Default>(function: &'static str, mode: &str, cval: Out) -> PyResult<Boundary<T>> {
    let value = |cval| Ok::<T, PyErr>(Argument::new(function, "cval", cval)?.expr::<T>()?.value()?);
    boundary(mode, cval.map_or(Ok(T::default()), value)?)
}

/// The library filters this many axes at most, and takes those before them as a batch.
const MOST_AXES: usize = 3;

/// Takes one value for each axis, and gives those of the last axes. The others must leave their axes alone.
fn of_last_axes<V: PartialEq + Debug>(name: &str, mut values: Vec<V>, alone: V, shape: &[usize]) -> PyResult<Vec<V>> {
    let refusal = |needed: String| PyValueError::new_err(format!("{name} is {values:?}, and {needed}"));
    if values.len() != shape.len() {
        return Err(refusal(format!("must have a value for each axis of shape {shape:?}")));
    }
    let batch = values.len().saturating_sub(MOST_AXES);
    if values[..batch].iter().any(|value| *value != alone) {
        return Err(refusal(format!("must be {alone:?} for all but the last {MOST_AXES} axes")));
    }
    Ok(values.split_off(batch))
}

/// The same for an argument, of which a single value stands for all the axes.
fn for_axes<'py, V>(name: &str, given: &Object<'py>, alone: V, shape: &[usize]) -> PyResult<Vec<V>>
where
    V: FromPyObjectOwned<'py> + Clone + PartialEq + Debug,
{
    let values = match given.len() {
        Ok(_) => given.extract()?,
        Err(_) => vec![given.extract().map_err(Into::into)?; shape.len()],
    };
    of_last_axes(name, values, alone, shape)
}

/// Convolves `x` with weights that have as many axes. All but the last three of those must have length 1.
///
/// The modes are SciPy's, and "valid" keeps only the cells whose terms all lie inside the array.
#[pyfunction]
#[pyo3(signature = (x, /, weights, *, mode = "reflect", cval = None, out = None))]
pub fn convolve<'py>(
    x: &Object<'py>,
    weights: &Object<'py>,
    mode: &str,
    cval: Out,
    out: Out<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(|| {
        let (py, x, weights) =
            (x.py(), Argument::array("convolve", "x", x)?, Argument::array("convolve", "weights", weights)?);
        weights.require_device_of(&x)?;
        by_float!(x, |T| {
            let (x, weights) = (x.expr::<T>()?, weights.expr::<T>()?);
            let shape = of_last_axes("the shape of `weights`", weights.shape()?.to_vec(), 1, x.shape()?)?;
            deliver(py, "convolve", filter::convolve(x, weights.reshape(shape), edge("convolve", mode, cval)?), out)
        })
    })
}

/// Blurs by a standard deviation in cells: one for all axes, or one for each.
///
/// The weights are cut off at four deviations. A deviation of 0 leaves its axis alone, and only the last three axes may
/// have any other.
#[pyfunction]
#[pyo3(signature = (x, /, sigma, *, mode = "reflect", cval = None, out = None))]
pub fn gaussian_filter<'py>(
    x: &Object<'py>,
    sigma: &Object<'py>,
    mode: &str,
    cval: Out,
    out: Out<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(|| {
        let (py, x) = (x.py(), Argument::array("gaussian_filter", "x", x)?);
        by_float!(x, |T| {
            let (x, edge) = (x.expr::<T>()?, edge("gaussian_filter", mode, cval)?);
            deliver(
                py,
                "gaussian_filter",
                filter::gaussian_blur(x.clone(), for_axes("`sigma`", sigma, 0.0, x.shape()?)?, edge),
                out,
            )
        })
    })
}

/// The sum of the second differences along each of 1 to 3 axes, for a spacing of 1.
#[pyfunction]
#[pyo3(signature = (x, /, *, mode = "reflect", cval = None, out = None))]
pub fn laplace<'py>(x: &Object<'py>, mode: &str, cval: Out, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
    call(|| {
        let (py, x) = (x.py(), Argument::array("laplace", "x", x)?);
        by_float!(x, |T| deliver(py, "laplace", filter::laplacian(x.expr::<T>()?, edge("laplace", mode, cval)?), out))
    })
}

/// The median of the box around each cell. `size` is an odd length: one for all axes, or one for each.
///
/// It must be 1 for all but the last three axes.
#[pyfunction]
#[pyo3(signature = (x, /, size, *, mode = "reflect", cval = None, out = None))]
pub fn median_filter<'py>(
    x: &Object<'py>,
    size: &Object<'py>,
    mode: &str,
    cval: Out,
    out: Out<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(|| {
        let (py, x) = (x.py(), Argument::array("median_filter", "x", x)?);
        by_dtype!(x.dtype(), |known| x.wrong_dtype(known), |T| {
            let (x, edge) = (x.expr::<T>()?, edge("median_filter", mode, cval)?);
            deliver(py, "median_filter", filter::median_filter(x.clone(), for_axes("`size`", size, 1, x.shape()?)?, edge), out)
        }, "uint8" u8, "uint16" u16, "float32" f32, "float64" f64)
    })
}
