//! Write a plain Rust function, name its pattern, and get a GPU kernel that cannot race or read out
//! of range, and that gives the same bits as the function. Without a GPU it runs on all CPU cores.
//!
//! ```
//! use kernelsmith::prelude::*;
//!
//! #[elementwise]
//! fn squared_error(a: f32, b: f32) -> f32 {
//!     (a - b) * (a - b)
//! }
//!
//! #[reduction(identity = 0.0)]
//! fn total(a: f32, b: f32) -> f32 {
//!     a + b
//! }
//!
//! let device = Device::auto()?;
//! let x = device.array([3], &[1.0, 2.0, 4.0])?;
//! assert_eq!(total::on(squared_error::on(&x, 1.0)).value()?, 10.0);
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! Each attribute leaves its function as written, and adds `name::on`, which describes work as an
//! [`Expr`]. It does so through a hidden type of the same name, so a module in the same scope
//! cannot have that name too.

#![warn(missing_docs, clippy::undocumented_unsafe_blocks)]

extern crate self as kernelsmith;

/// Calls a macro once for each length of tuple, with `(value type, other type, index)` for each member.
macro_rules! for_tuples {
    ($name:ident) => {
        for_tuples!(@ $name [] (A A2 0) (B B2 1) (C C2 2) (D D2 3) (E E2 4) (F F2 5) (G G2 6) (H H2 7) (I I2 8) (J J2 9) (K K2 10) (L L2 11));
    };
    (@ $name:ident [$($done:tt)*] $next:tt $($rest:tt)*) => {
        $name!($($done)* $next);
        for_tuples!(@ $name [$($done)* $next] $($rest)*);
    };
    (@ $name:ident [$($done:tt)*]) => {};
}

// These three hold the items of `__private`, which users never read about.
#[allow(missing_docs)]
mod cpu;
mod cuda;
mod data;
mod device;
mod doctor;
mod error;
mod fault;
#[allow(missing_docs)]
mod graph;
mod interop;
#[allow(missing_docs)]
mod language;
pub mod math;
mod plan;
mod registry;

/// The version of cudarc whose streams and slices [`Device::from_cuda_stream`] and its kin take.
pub use cudarc;
pub use data::array::{Array, ArrayView, ArrayViewMut};
pub use data::element::{Element, Float, Integer, Number, Scalar};
pub use data::value::Value;
pub use device::{Device, Statistics};
pub use doctor::doctor;
pub use error::{Error, Result};
pub use fault::{Fault, FaultKind};
pub use graph::boundary::{Boundaries, Boundary, Windows};
pub use graph::expr::Expr;
pub use graph::indices::Indices;
pub use graph::iterate::{State, iterate};
pub use graph::operand::{Operand, Target};
pub use graph::reduction::Reduction;
pub use graph::scatter::{Scatter, scatter};
#[cfg(feature = "npy")]
pub use interop::npy::NpyElement;
pub use language::view::View;
pub use language::window::Window;

/// Lets a struct of elements be used in kernels and stored in arrays.
pub use kernelsmith_macros::Element;
/// Applies a function at each position of its operands, which broadcast by NumPy's rules.
///
/// Adds `on` and `update`. The options are `update = parameter` and `fast_math`.
pub use kernelsmith_macros::elementwise;
/// As [`macro@elementwise`], for a function that indexes [`View`] parameters. A view that it returns
/// is copied whole, and adds its axes to the result's shape.
pub use kernelsmith_macros::gather;
/// Makes a function callable from kernels, in any module or crate.
pub use kernelsmith_macros::helper;
/// Folds `fn(acc, x, y) -> acc`, in order, along every pair of rows: `(m, d)` and `(n, d)` give `(m, n)`.
///
/// Adds `on`. The options are `init = value`, which is required, and `fast_math`.
pub use kernelsmith_macros::pairwise;
/// Combines many values into one with an associative and commutative `fn(T, T) -> T`.
///
/// Adds `on`, which gives a [`Reduction`]. The options are `identity = value`, which is required, and `fast_math`.
pub use kernelsmith_macros::reduction;
/// As [`macro@elementwise`], for a function that reads neighbours through [`Window`] parameters.
///
/// Offsets that depend on data need the option `radius = R`.
pub use kernelsmith_macros::stencil;

/// All that most programs need.
pub mod prelude {
    pub use crate::{
        Array, ArrayView, Boundary, Device, Element, Expr, Float, Integer, Number, Operand, Scalar, View, Window,
        elementwise, gather, helper, iterate, pairwise, reduction, scatter, stencil,
    };
}

/// The part of the macros' expansion that rustc quotes when it refuses a kernel. It can change in any release.
#[doc(hidden)]
pub mod rules {
    pub use crate::graph::operand::Updated;
    pub use crate::language::describe::{
        Describe as KernelType, constant, field, left, right, see, see_result, type_of, value,
    };
    pub use crate::language::methods::*;
    pub use crate::language::permitted::*;
}

/// What the macros expand to. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use kernelsmith_codegen::syntax::{self, Description};
    pub use kernelsmith_codegen::types::Type;
    pub use kernelsmith_codegen::{MAX_RADIUS, Options};

    pub use crate::cpu::entry::{Combine, Fold, Pointwise};
    pub use crate::cpu::unwind::panics;
    pub use crate::graph::call::{Call, pairwise};
    pub use crate::graph::reduction::reduce;
    pub use crate::language::describe::{Probe, never, push_fields, structure};
    pub use crate::registry::Declared;
}
