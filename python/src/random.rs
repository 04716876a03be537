//! Random numbers.

use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith::Device;
use kernelsmith::python::library::{self, Argument, call, deliver};
use kernelsmith_kernels::random::{self, Key};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;

use crate::Object;

/// Gives each draw a key of its own: the nth is `split(Key::new(seed), n)`.
pub struct Keys {
    root: Key,
    draws: AtomicUsize,
}

impl Keys {
    /// With no seed, the system gives one.
    pub fn new(py: Python, seed: Option<u64>) -> PyResult<Self> {
        let seed = seed.map_or_else(|| py.import("secrets")?.call_method1("randbits", (64,))?.extract(), Ok)?;
        Ok(Self { root: Key::new(seed), draws: AtomicUsize::new(0) })
    }

    pub fn next(&self, py: Python) -> PyResult<Key> {
        library::require_no_step(py, "a random draw", "draw in a kernel, from the step's number")?;
        Ok(random::split(self.root, self.draws.fetch_add(1, Ordering::Relaxed)))
    }
}

/// The name of a dtype of NumPy, JAX or PyTorch.
pub fn dtype_name(dtype: &Object) -> PyResult<String> {
    match dtype.str()?.to_string().trim_start_matches("torch.") {
        name if name == "bfloat16" || dtype.get_type().module()? == "torch" => Ok(name.into()),
        _ => dtype.py().import("numpy")?.call_method1("dtype", (dtype,))?.getattr("name")?.extract(),
    }
}

/// A length or a sequence of them.
pub fn shape_of(shape: &Object) -> PyResult<Vec<usize>> {
    let lengths: Vec<isize> = shape.extract().map(|length| vec![length]).or_else(|_| shape.extract())?;
    let negative = |_| PyValueError::new_err(format!("the shape {lengths:?} has a negative length"));
    lengths.iter().map(|length| usize::try_from(*length).map_err(negative)).collect()
}

/// A source of random numbers on a device. The same seed and the same calls give the same bits on every device.
///
/// A draw's `size` is its length or its shape. The generator is Philox4x32-10. It is not for cryptography.
#[pyclass(module = "kernelsmith", frozen)]
pub struct Random {
    keys: Keys,
    device: Device,
}

/// Delivers floats of the dtype that was asked for, which is float64 by default.
macro_rules! floats {
    ($own:expr, $function:literal, $draw:path, $shape:expr, $dtype:expr) => {
        call(|| {
            let dtype = $dtype.map_or(Ok("float64".into()), dtype_name)?;
            let refuse = |known: &[&str]| PyTypeError::new_err(format!("`dtype` is {dtype}, and must be one of {known:?}"));
            by_dtype!(dtype.as_str(), refuse, |T| {
                let values: kernelsmith::Expr<T> = $draw(&$own.device, shape_of($shape)?, $own.keys.next($shape.py())?);
                deliver($shape.py(), $function, values, None)
            }, "float32" f32, "float64" f64)
        })
    };
}

#[pymethods]
impl Random {
    #[new]
    #[pyo3(signature = (seed = None, *, device = None))]
    fn new(py: Python, seed: Option<u64>, device: Option<Device>) -> PyResult<Self> {
        Ok(Self { keys: Keys::new(py, seed)?, device: device.unwrap_or_else(Device::cpu) })
    }

    /// "cpu", or a name such as "cuda:0".
    #[getter]
    fn device(&self) -> PyResult<String> {
        library::device_name(&self.device)
    }

    /// Floats from 0 up to 1, which is left out.
    #[pyo3(signature = (*, size, dtype = None))]
    fn uniform<'py>(&self, size: &Object<'py>, dtype: Option<&Object>) -> PyResult<Object<'py>> {
        self.device()?;
        floats!(self, "uniform", random::uniforms, size, dtype)
    }

    /// Floats with mean 0 and variance 1.
    #[pyo3(signature = (*, size, dtype = None))]
    fn normal<'py>(&self, size: &Object<'py>, dtype: Option<&Object>) -> PyResult<Object<'py>> {
        self.device()?;
        floats!(self, "normal", random::normals, size, dtype)
    }

    /// Values of dtype int64 from `low` up to `high`, which is left out.
    fn integers<'py>(&self, low: i64, high: i64, size: &Object<'py>) -> PyResult<Object<'py>> {
        self.device()?;
        if low >= high {
            return Err(PyValueError::new_err(format!(
                "`low` is {low}, and must be less than `high`, which is {high}"
            )));
        }
        call(|| {
            let values = random::integers(&self.device, shape_of(size)?, self.keys.next(size.py())?, low, high);
            deliver(size.py(), "integers", values, None)
        })
    }

    /// Indices of `weights`, each drawn with a probability in proportion to its weight, and so with repeats.
    fn categorical<'py>(&self, weights: &Object<'py>, size: &Object<'py>) -> PyResult<Object<'py>> {
        call(|| {
            let weights = Argument::array("categorical", "weights", weights)?;
            weights.require_device("Random", &self.device)?;
            by_float!(weights, |T| {
                deliver(
                    size.py(),
                    "categorical",
                    random::choice(weights.expr::<T>()?, shape_of(size)?, self.keys.next(size.py())?),
                    None,
                )
            })
        })
    }
}
