//! A Python package with kernels of its own. It does not need the `kernelsmith` wheel.

use kernelsmith::{prelude::*, python};
use pyo3::prelude::*;

/// The steepness of the ground, from heights that are `spacing` apart.
#[stencil]
fn slope<T: Float>(height: Window<T, 2>, spacing: T) -> T {
    let (down, across) = (height[[1, 0]] - height[[-1, 0]], height[[0, 1]] - height[[0, -1]]);
    (down * down + across * across).sqrt() / (T::of(2.0) * spacing)
}

#[reduction(identity = 0.0)]
fn steepest(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[stencil]
fn weather(height: Window<f32, 2>, rate: f32) -> f32 {
    let around = height[[1, 0]] + height[[-1, 0]] + height[[0, 1]] + height[[0, -1]];
    height[[0, 0]] + rate * (around - 4.0 * height[[0, 0]])
}

/// The ground after some years of weather.
#[pyfunction]
fn erode(py: Python, height: ArrayView<f32>, years: usize, rate: f32) -> PyResult<Array<f32>> {
    python::run(py, || iterate(years, &height, |height, _| weather::on(height.window(Boundary::Clamp), rate)).run())
}

/// The depth of water at a sea level, in a new array or in `out`.
#[pyfunction]
#[pyo3(signature = (height, level, *, out = None))]
fn flood<'py>(
    py: Python<'py>,
    height: ArrayView<f32>,
    level: f32,
    out: Option<&Bound<'py, PyAny>>,
) -> PyResult<Bound<'py, PyAny>> {
    python::compute(py, kernelsmith::map!(height, |height| (level - height).max(0.0)), out)
}

/// Level ground on a device.
#[pyfunction]
fn plain(py: Python, shape: [usize; 2], device: Device) -> PyResult<Array<f32>> {
    python::run(py, || device.zeros(shape))
}

#[pymodule]
fn terrain(module: &Bound<PyModule>) -> PyResult<()> {
    python::export!(module, slope<f32>, slope<f64>, steepest)?;
    module.add_function(wrap_pyfunction!(erode, module)?)?;
    module.add_function(wrap_pyfunction!(flood, module)?)?;
    module.add_function(wrap_pyfunction!(plain, module)?)
}
