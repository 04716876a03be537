//! Failures inside kernels, reported alike by every device.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

/// Something that panics in Rust happened in a kernel.
///
/// The CPU returns it from `run`. A GPU does not wait for its work, and returns it from the first read of the result.
///
/// ```
/// # use kernelsmith::{Error, FaultKind, prelude::*};
/// #[elementwise]
/// fn share(people: u32) -> u32 {
///     12 / people
/// }
///
/// let people = Device::auto()?.array([3], &[4, 0, 2])?;
/// let Err(Error::Fault(fault)) = share::on(&people).run().and_then(|shares| shares.to_vec()) else { panic!() };
/// assert_eq!((&fault.kind, fault.kernel, &fault.position[..]), (&FaultKind::DivisionByZero, "share", &[1][..]));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What happened.
    pub kind: FaultKind,
    /// The kernel that was being evaluated.
    pub kernel: &'static str,
    /// The source file, which may be a helper's.
    pub file: &'static str,
    /// The line in that file.
    pub line: u32,
    /// The lowest failing position, in row-major order, of the pass that the kernel was fused into.
    /// If the function of a reduction or scan failed, the position of the output being computed. If that of a
    /// scatter failed, the position of the update.
    pub position: Vec<usize>,
    /// Inside [`iterate`](crate::iterate), the first step that failed.
    pub step: Option<usize>,
    pub(crate) history: History,
}

/// When a fault happened, and whether the program has seen it. Comparisons of faults ignore this.
#[derive(Clone, Debug)]
pub(crate) struct History {
    /// Rises in the order that a device's faults happen.
    pub serial: u64,
    /// A GPU has handed it to the program.
    pub reported: Arc<AtomicBool>,
}

impl Eq for History {}

impl PartialEq for History {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// The kinds of [`Fault`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FaultKind {
    /// An index was out of range.
    #[non_exhaustive]
    Index {
        /// The kernel's parameter, or `None` for a fixed array.
        argument: Option<&'static str>,
        /// The axis of the whole argument.
        axis: usize,
        /// Negative if it was over `isize::MAX`.
        index: isize,
        /// The shape of the whole argument.
        shape: Vec<usize>,
    },
    /// A stencil read further than its stated radius.
    #[non_exhaustive]
    Radius {
        /// The kernel's parameter.
        argument: &'static str,
        /// The axis of the offset.
        axis: usize,
        /// The offset asked for.
        offset: isize,
        /// The stated radius.
        radius: usize,
    },
    /// An integer was divided by zero.
    DivisionByZero,
    /// Integer arithmetic overflowed where Rust checks it.
    Overflow,
    /// A method was given an argument that it panics on, such as crossed bounds for `clamp`.
    InvalidArgument,
    /// An `assert!`, `panic!` or the like.
    #[non_exhaustive]
    Assertion {
        /// The macro as it was written.
        source: &'static str,
    },
}

impl fmt::Display for FaultKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index { argument: Some(argument), axis, index, shape } => write!(
                f,
                "index {index} is out of range for axis {axis} of `{argument}`, which has length {} (shape {shape:?})",
                shape[*axis]
            ),
            Self::Index { index, shape, .. } => {
                write!(f, "index {index} is out of range for an array of length {}", shape[0])
            }
            Self::Radius { argument, axis, offset, radius } => {
                write!(f, "offset {offset} along axis {axis} of `{argument}` is past the stencil's radius of {radius}")
            }
            Self::DivisionByZero => f.write_str("division by zero"),
            Self::Overflow => f.write_str("integer overflow"),
            Self::InvalidArgument => f.write_str("a method was given an argument that it panics on"),
            Self::Assertion { source } => write!(f, "`{source}` failed"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, kernel, file, line, position, step, .. } = self;
        write!(f, "{kind}, in `{kernel}` at {file}:{line}, at position {position:?}")?;
        step.map_or(Ok(()), |step| write!(f, " of step {step}"))
    }
}

impl std::error::Error for Fault {}
