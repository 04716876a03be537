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
//!
//! # Features
//!
//! All are off by default. `ndarray` takes and gives that crate's arrays, and `npy` adds NumPy's `.npy` files. `python`
//! puts kernels and arrays in a Python module of your own. `mpi` adds clusters, which run a program on many GPUs and machines.
//!
//! # What later releases keep
//!
//! Everything on these pages, and the `on` and `update` that attributes add. That leaves out hidden items, the text
//! of messages and of [`Expr::explain`], and the generated CUDA. Every trait but [`trait@Element`] is sealed, and may
//! gain members and implementations. The [`prelude`] will not grow, so it cannot come to clash with your other imports.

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

// The modules are layers, and each imports only lower ones. `docs/architecture.md` has their order.
// Those that allow missing docs hold the items of `__private`, which users never read about.
#[allow(missing_docs)]
mod api;
mod backend;
#[cfg(feature = "mpi")]
mod cluster;
mod cpu;
mod cuda;
mod doctor;
mod graph;
#[allow(missing_docs)]
mod ground;
mod interop;
#[allow(missing_docs)]
mod kernel;
pub mod math;
mod planner;
mod program;
#[cfg(feature = "python")]
pub mod python;
mod reference;
mod runner;

pub use api::array::{Array, ArrayView};
pub use api::boundary::{Boundaries, Boundary, Windows};
pub use api::compress::Compressed;
pub use api::expr::Expr;
pub use api::indices::Indices;
pub use api::iterate::{Loop, State, iterate};
pub use api::operand::{Operand, Target};
pub use api::reduction::Reduction;
pub use api::scatter::{Scatter, scatter};
pub use api::segments::Segments;
pub use api::value::Value;
pub use api::view_mut::ArrayViewMut;
pub use backend::device::{Device, Statistics};
#[cfg(feature = "mpi")]
pub use cluster::Cluster;
/// The version of cudarc whose streams and slices [`Device::from_cuda_stream`] and its kin take.
pub use cudarc;
pub use doctor::doctor;
pub use ground::element::{AnyFloat, Element, Float, Integer, Number, Scalar};
pub use ground::error::{Error, Result};
pub use ground::fault::{Fault, FaultKind};
#[cfg(feature = "npy")]
pub use interop::npy::{Checkpoint, CheckpointWriter, NpyElement, NpyReader};
pub use kernel::view::View;
pub use kernel::window::Window;
/// The version of the `mpi` crate whose communicators [`Cluster::open_on`] takes.
#[cfg(feature = "mpi")]
pub use mpi;

/// Lets a struct or an enum of elements be used in kernels and stored in arrays.
///
/// The type must be `Copy`, and needs no `repr`. An array holds whole values side by side, where a tuple is stored as an
/// array for each member. Kernels can compare it with `==` if it derives `PartialEq`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[derive(Clone, Copy, Debug, PartialEq, Element)]
/// struct Particle {
///     position: f32,
///     velocity: f32,
/// }
///
/// #[elementwise]
/// fn drift(particle: Particle, time: f32) -> Particle {
///     Particle { position: particle.position + particle.velocity * time, ..particle }
/// }
///
/// let particles = Device::auto()?.array([1], &[Particle { position: 1.0, velocity: 2.0 }])?;
/// assert_eq!(drift::on(&particles, 0.5).value()?, Particle { position: 2.0, velocity: 2.0 });
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::Element;
/// Applies a function at each position of its operands, which broadcast by NumPy's rules.
///
/// | it adds | which |
/// |---|---|
/// | `name::on(..)` | takes an [`Operand`] for each parameter, and gives an [`Expr`] |
/// | `name::update(..)` | takes a [`Target`] for one of them, writes the result there at once, and gives a [`Result`] |
///
/// | option | meaning |
/// |---|---|
/// | `update = parameter` | what `update` writes to. By default, the first parameter that takes one value |
/// | `update = (a, b)` | several parameters, which take the members of a tuple of results in this order |
/// | `fast_math` | lets a GPU fuse `a * b + c` and use approximate instructions, so its bits may differ |
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[elementwise(update = y)]
/// fn axpy(a: f32, x: f32, y: f32) -> f32 {
///     a * x + y
/// }
///
/// let device = Device::auto()?;
/// let x = device.array([2], &[1.0, 2.0])?;
/// let mut y = axpy::on(10.0, &x, 0.5).run()?;
/// axpy::update(100.0, &x, &mut y)?;
/// assert_eq!(y.to_vec()?, [110.5, 220.5]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::elementwise;
/// As [`macro@elementwise`], for a function that indexes [`View`] parameters, which each take a whole array.
///
/// A view that it returns is copied whole, and adds its axes to the result's shape. Such a kernel has no `update`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[gather]
/// fn look_up(i: usize, table: View<f32, 1>) -> f32 {
///     table[i]
/// }
///
/// let device = Device::auto()?;
/// let (indices, table) = (device.array([3], &[1, 0, 1])?, device.array([2], &[0.5, 1.5])?);
/// assert_eq!(look_up::on(&indices, &table).run()?.to_vec()?, [1.5, 0.5, 1.5]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::gather;
/// Makes a function callable from kernels, in any module or crate. It takes no options.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[helper]
/// fn square<T: Number>(x: T) -> T {
///     x * x
/// }
///
/// #[elementwise]
/// fn length(x: f32, y: f32) -> f32 {
///     (square(x) + square(y)).sqrt()
/// }
///
/// assert_eq!(length::on(&Device::auto()?.array([1], &[3.0])?, 4.0).value()?, 5.0);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// On an `impl` block it does the same for every method, or for the operator that the block implements.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[derive(Clone, Copy, Element)]
/// struct Metres(f32);
///
/// #[helper]
/// impl Metres {
///     fn in_feet(self) -> f32 {
///         self.0 / 0.3048
///     }
/// }
///
/// #[helper]
/// impl std::ops::Add for Metres {
///     type Output = Self;
///
///     fn add(self, other: Self) -> Self {
///         Self(self.0 + other.0)
///     }
/// }
///
/// #[elementwise]
/// fn there_and_back(way: Metres) -> f32 {
///     (way + way).in_feet()
/// }
///
/// assert_eq!(there_and_back::on(&Device::auto()?.array([1], &[Metres(0.3048)])?).value()?, 2.0);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::helper;
/// Applies a closure at each position of some operands, as an [`elementwise`] kernel is applied.
///
/// The [operands](Operand) come first, and then a closure that has a parameter for each. The result is an [`Expr`], which
/// is lazy and fuses like any other. The operands give the parameters their types.
///
/// The closure may read variables around it, and their fields. Each must be an [`Element`]. It is copied at once and
/// passed as a plain value, so a new value needs no new compilation.
///
/// ```
/// use kernelsmith::{map, prelude::*};
///
/// let device = Device::auto()?;
/// let (x, y) = (device.array([2], &[1.0f32, 2.0])?, device.array([2], &[10.0, 30.0])?);
/// let limit = 20.0;
/// let capped = map!(&x, &y, |x, y| (x * y).min(limit));
/// assert_eq!(capped.run()?.to_vec()?, [10.0, 20.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
///
/// Write a function with an attribute for a kernel that takes a [`View`] or a [`Window`], or needs `update` or
/// `fast_math`. The CPU can also run a long loop faster in such a function.
pub use kernelsmith_macros::map;
/// Folds `fn(acc, x, y) -> acc`, in order, along every pair of rows: `(m, d)` and `(n, d)` give `(m, n)`.
///
/// Adds `name::on(x, y)`, which takes two [`Operand`]s and gives an [`Expr`]. The options are `init = value`, which is
/// required, and `fast_math`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[pairwise(init = 0)]
/// fn differences(count: u32, x: u8, y: u8) -> u32 {
///     count + (x != y) as u32
/// }
///
/// let words = Device::auto()?.array([2, 3], b"catcot")?;
/// assert_eq!(differences::on(&words, &words).run()?.to_vec()?, [0, 1, 1, 0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::pairwise;
/// Combines many values into one with an associative and commutative `fn(T, T) -> T`.
///
/// Adds `name::on(values)`, which takes an [`Operand`] and gives a [`Reduction`]. The options are `identity = value`,
/// which is required and is the result for empty input, and `fast_math`.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = i32::MIN)]
/// fn greatest(a: i32, b: i32) -> i32 {
///     a.max(b)
/// }
///
/// let a = Device::auto()?.array([2, 2], &[1, 9, 4, 3])?;
/// assert_eq!(greatest::on(&a).value()?, 9);
/// assert_eq!(greatest::on(&a).axis(0).run()?.to_vec()?, [4, 9]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub use kernelsmith_macros::reduction;
/// As [`macro@elementwise`], for a function that reads neighbours through [`Window`] parameters.
///
/// The argument for one is [`array.window(boundaries)`](Array::window). Offsets that depend on data need the option
/// `radius = R`, and going past it is a fault.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[stencil]
/// fn smooth(u: Window<f32, 1>) -> f32 {
///     (u[[-1]] + 2.0 * u[[0]] + u[[1]]) / 4.0
/// }
///
/// let u = Device::auto()?.array([3], &[0.0, 4.0, 8.0])?;
/// assert_eq!(smooth::on(u.window(Boundary::Clamp)).run()?.to_vec()?, [1.0, 4.0, 7.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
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
    pub use crate::api::inline::{Arguments, Capturable, Captured, Outline, Storable, Supplies, closure, returning};
    pub use crate::api::operand::Updated;
    pub use crate::ground::describe::{Describe as KernelType, constant, field};
    pub use crate::kernel::rules::equality::*;
    pub use crate::kernel::rules::methods::*;
    pub use crate::kernel::rules::operators::*;
    pub use crate::kernel::rules::owners::*;
    pub use crate::kernel::rules::permitted::*;
    pub use crate::kernel::rules::probes::{blank_of, left, right, see, see_result, type_of, typed_as, value};
    pub use crate::kernel::rules::rivals::*;
}

/// What the macros expand to. It can change in any release.
#[doc(hidden)]
pub mod __private {
    pub use kernelsmith_codegen::syntax::{self, Description};
    pub use kernelsmith_codegen::types::Type;
    pub use kernelsmith_codegen::{MAX_RADIUS, Options};
    pub use kernelsmith_macros::export_file;

    pub use crate::api::call::{Call, pairwise};
    pub use crate::api::exporter::Exporter;
    pub use crate::api::reduction::reduce;
    pub use crate::ground::describe::{push_fields, structure};
    pub use crate::ground::enumeration::{enumeration, offset_within, sample};
    pub use crate::kernel::entry::{Combine, Fold, Pointwise};
    pub use crate::kernel::registry::Declared;
    pub use crate::kernel::rules::probes::{Probe, never};
    pub use crate::kernel::team::{Each, Team, differ};
    pub use crate::kernel::unwind::{before_message, panics};
    pub use crate::kernel::window::ByAxis;
}
