//! Filters, under the names that `scipy.ndimage` has for them.

use kernelsmith::python::library::{Argument, boundary, call, deliver};
use kernelsmith::{Boundary, Element, Expr};
use kernelsmith_kernels::filter;
use pyo3::prelude::*;

use crate::{Object, Out};

/// What lies beyond the edges.
fn edge<T: Element + Default>(function: &'static str, mode: &str, cval: Out) -> PyResult<Boundary<T>> {
    let value = |cval| Ok::<T, PyErr>(Argument::new(function, "cval", cval)?.expr::<T>()?.value()?);
    boundary(mode, cval.map_or(Ok(T::default()), value)?)
}

/// One value for each of the last axes. A single one stands for all of the array's axes.
fn for_axes<'py, V: FromPyObjectOwned<'py> + Clone, T: Element>(given: &Object<'py>, x: &Expr<T>) -> PyResult<Vec<V>> {
    match given.len() {
        Ok(_) => given.extract(),
        Err(_) => Ok(vec![given.extract().map_err(Into::into)?; x.shape()?.len()]),
    }
}

/// Convolves the last 1 to 3 axes of `x` with weights that have as many. Any axes before those are a batch.
///
/// The modes are SciPy's, and "valid" keeps only the cells whose terms all lie inside the array.
#[pyfunction]
#[pyo3(signature = (x, weights, mode = "reflect", cval = None, *, out = None))]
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
            deliver(
                py,
                "convolve",
                filter::convolve(x.expr::<T>()?, weights.expr()?, edge("convolve", mode, cval)?),
                out,
            )
        })
    })
}

/// Blurs by a standard deviation in cells: one for all axes, or one for each of the last 1 to 3.
///
/// The weights are cut off at four deviations. A deviation of 0 leaves its axis alone.
#[pyfunction]
#[pyo3(signature = (x, sigma, mode = "reflect", cval = None, *, out = None))]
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
            deliver(py, "gaussian_filter", filter::gaussian_blur(x.clone(), for_axes(sigma, &x)?, edge), out)
        })
    })
}

/// The sum of the second differences along each of 1 to 3 axes, for a spacing of 1.
#[pyfunction]
#[pyo3(signature = (x, mode = "reflect", cval = None, *, out = None))]
pub fn laplace<'py>(x: &Object<'py>, mode: &str, cval: Out, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
    call(|| {
        let (py, x) = (x.py(), Argument::array("laplace", "x", x)?);
        by_float!(x, |T| deliver(py, "laplace", filter::laplacian(x.expr::<T>()?, edge("laplace", mode, cval)?), out))
    })
}

/// The median of the box around each cell. `size` is an odd length: one for all axes, or one for each of the last 1 to 3.
#[pyfunction]
#[pyo3(signature = (x, size, mode = "reflect", cval = None, *, out = None))]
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
            deliver(py, "median_filter", filter::median_filter(x.clone(), for_axes(size, &x)?, edge), out)
        }, "uint8" u8, "uint16" u16, "float32" f32, "float64" f64)
    })
}
