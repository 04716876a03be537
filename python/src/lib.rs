//! `kernelsmith._native`: the ready kernels, for each dtype that Python may bring. The package's Python files give them
//! their public form.

#![forbid(unsafe_code)]

/// Runs the body with `$T` standing for the type that has this dtype, or gives the error for a list of those known.
macro_rules! by_dtype {
    ($dtype:expr, $refuse:expr, |$T:ident| $body:expr, $($name:literal $ty:ty),*) => {
        match $dtype {
            $($name => {
                type $T = $ty;
                $body
            })*
            _ => Err($refuse(&[$($name),*])),
        }
    };
}

macro_rules! by_float {
    ($argument:expr, |$T:ident| $body:expr) => {
        by_dtype!($argument.dtype(), |known| $argument.wrong_dtype(known), |$T| $body, "float32" f32, "float64" f64)
    };
}

mod distance;
mod filter;
mod mask;
mod random;
mod replay;
mod sort;

use std::path::PathBuf;

use kernelsmith::Device;
use kernelsmith::python::library::{self, Argument, call};
use kernelsmith::python::run;
use pyo3::prelude::*;

type Object<'py> = Bound<'py, PyAny>;
type Out<'a, 'py> = Option<&'a Object<'py>>;

/// Any library's array as Kernelsmith's own. It is copied only if `device` names another device than it is on.
///
/// An array of `bool`s is checked here, and not again by each kernel that it is passed to.
#[pyfunction]
#[pyo3(signature = (array, /, *, device = None))]
fn asarray<'py>(array: &Object<'py>, device: Option<Device>) -> PyResult<Object<'py>> {
    call(|| {
        let array = Argument::array("asarray", "array", array)?;
        if let Some(device) = device { array.moved_to(&device)? } else { array }.into_array()
    })
}

/// Says which driver, cards, NVRTC and cache were found, and what to install if one is missing.
#[pyfunction]
fn doctor(py: Python) -> PyResult<String> {
    library::note_pip_folders(py)?;
    run(py, || Ok(kernelsmith::doctor()))
}

#[pyfunction]
fn device_name(device: Device) -> PyResult<String> {
    library::device_name(&device)
}

#[pyfunction]
fn cache_folder() -> Option<PathBuf> {
    library::cache_folder()
}

/// A tar file of the crates that this module was built from.
#[pyfunction]
fn sources() -> &'static [u8] {
    include_bytes!(concat!(env!("OUT_DIR"), "/sources.tar"))
}

#[pymodule]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        asarray, cache_folder, device_name,
        distance::{Mahalanobis, distances, nearest},
        doctor,
        filter::{convolve, gaussian_filter, laplace, median_filter},
        mask::MaskTable,
        random::Random,
        replay::Ring,
        sort::{argsort, sort, top_k},
        sources,
    };

    #[pymodule_export]
    const SOURCES_DIGEST: &str = env!("SOURCES_DIGEST");
    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn add_classes(module: &Bound<PyModule>) -> PyResult<()> {
        kernelsmith::python::library::treat_assertions_as_refusals();
        kernelsmith::python::library::add_classes(module)
    }
}
