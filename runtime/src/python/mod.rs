//! Kernels and arrays in a Python module of your own, built with PyO3 0.30. This needs the feature `python`.
//!
//! [`export!`] adds kernels to a module. In a `#[pyfunction]`, an [`ArrayView`](crate::ArrayView) parameter takes an
//! array of NumPy, PyTorch, JAX or CuPy with no copy, a [`Device`](crate::Device) parameter takes a name such as
//! `"cuda:0"`, and an [`Array`](crate::Array) can be returned. An [`Error`](crate::Error) becomes an exception.
//!
//! ```no_run
//! use kernelsmith::{prelude::*, python};
//! use pyo3::prelude::*;
//!
//! #[elementwise]
//! fn square<T: Float>(x: T) -> T {
//!     x * x
//! }
//!
//! #[pyfunction]
//! fn fourth_power(py: Python, x: ArrayView<f32>) -> PyResult<Array<f32>> {
//!     python::run(py, || square::on(square::on(x)).run())
//! }
//!
//! #[pymodule]
//! fn powers(module: &Bound<PyModule>) -> PyResult<()> {
//!     python::export!(module, square<f32>, square<f64>)?;
//!     module.add_function(wrap_pyfunction!(fourth_power, module)?)
//! }
//! ```
//!
//! Python code can write to an array while a view of it exists, which Rust cannot prevent. As with NumPy's own
//! functions, no other thread may do that while a call is reading it.

mod argument;
mod array;
mod call;
mod conversions;
mod cuda_interface;
mod describing;
mod devices;
mod dlpack;
mod dtype;
mod errors;
mod foreign;
mod gpu;
mod indexing;
mod instance;
mod iterate;
mod kernel;
mod lazy;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod library;
mod nest;
mod overlap;
mod plain;
mod process;
mod producer;
mod results;
mod scatter;
mod shared;
mod validity;
mod window;

pub use conversions::compute;
pub use process::run;

/// Adds kernels to a Python module, each under its own name. It gives a `PyResult<()>`.
///
/// The first argument is the `&Bound<PyModule>`. Name a generic kernel once for each set of types that Python may call it
/// with, as in `square<f32>, square<f64>`. Each type must be one word, so give any other an alias.
#[doc(inline)]
pub use crate::__export_to_python as export;

#[doc(hidden)]
#[macro_export]
macro_rules! __export_to_python {
    ($module:expr $(, $($segment:ident)::+ $(<$($argument:tt),+>)?)* $(,)?) => {{
        #[allow(unused_mut)]
        let mut instances = $crate::python::library::Instances::default();
        $($($segment)::+::__export::<$($($argument),+)?>(&mut instances);)*
        instances.add_to($module)
    }};
}
