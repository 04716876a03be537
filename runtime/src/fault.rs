//! Failures inside kernels, reported alike by every device.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kernelsmith_codegen::fusion::{Fusion, Input, Job, Pattern};
use kernelsmith_codegen::geometry::{Shape, unravel};
use kernelsmith_codegen::site::{Failure, Site};

use crate::Error;
use crate::graph::node::fresh_id;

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

/// It takes no part in comparing two faults.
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

/// A fault as a device finds it.
#[derive(Clone, Copy)]
pub(crate) struct Report {
    /// A position. For the function of a reduction or scan, a [`combining_key`] or a [`scanning_key`].
    pub key: u64,
    /// Among the fusion's kernels.
    pub kernel: usize,
    pub site: Site,
    /// 8 times the input, plus the axis.
    pub origin: usize,
    pub index: u64,
}

const LEVEL_SHIFT: u32 = 42;

/// Orders faults in a reduction's tree. `rank` counts through all sequences laid end to end.
pub(crate) fn combining_key(level: u32, rank: usize) -> u64 {
    u64::from(level) << LEVEL_SHIFT | rank as u64
}

const SCANNING: u64 = 1 << 47;

/// Orders faults in a scan: by the position of the first output that needs the operation, and then by its level.
pub(crate) fn scanning_key(position: usize, level: u32) -> u64 {
    SCANNING | (position as u64) << 6 | u64::from(level)
}

/// What it takes to explain a report, after the launch's data has gone.
pub(crate) struct Context {
    pub fusion: Fusion,
    domain: Shape,
    origin: Shape,
    axes: Range<usize>,
    shapes: Vec<Shape>,
}

impl Context {
    pub fn new(job: &Job) -> Self {
        let shapes = job.operands.iter().map(|operand| operand.shape.into()).collect();
        let (domain, origin, axes) = (job.domain.into(), job.origin.into(), job.along.axes.clone());
        Self { fusion: job.fusion.clone(), domain, origin, axes, shapes }
    }

    fn position(&self, key: u64) -> Vec<usize> {
        let (mut domain, mut origin) = (self.domain.clone(), self.origin.clone());
        origin.resize(domain.len(), 0);
        let position = match self.fusion.pattern {
            _ if key >> LEVEL_SHIFT == 0 => key as usize,
            Pattern::Scan { .. } => ((key - SCANNING) >> 6) as usize,
            _ => {
                origin.drain(self.axes.clone());
                (key % (1 << LEVEL_SHIFT)) as usize / domain.drain(self.axes.clone()).product::<usize>()
            }
        };
        unravel(position, &domain).iter().zip(origin).map(|(coordinate, start)| coordinate + start).collect()
    }

    pub fn error(&self, Report { key, kernel, site, origin, index }: Report, step: Option<usize>) -> Error {
        let (input, axis, index) = (origin / 8, origin % 8, index as isize);
        let argument = || self.fusion.input_name(input).expect("views and windows are arguments");
        let kind = match site.failure {
            Failure::ViewIndex => {
                FaultKind::Index { argument: Some(argument()), axis, index, shape: self.shapes[input].to_vec() }
            }
            Failure::ArrayIndex(length) => FaultKind::Index { argument: None, axis: 0, index, shape: vec![length] },
            Failure::Radius => {
                let Input::Window(_, radius) = self.fusion.inputs[input] else {
                    unreachable!("only windows have a radius")
                };
                FaultKind::Radius { argument: argument(), axis, offset: index, radius: radius[axis] }
            }
            Failure::DivisionByZero => FaultKind::DivisionByZero,
            Failure::Overflow => FaultKind::Overflow,
            Failure::Argument => FaultKind::InvalidArgument,
            Failure::Assertion(source) => FaultKind::Assertion { source },
        };
        let kernel = self.fusion.kernels().nth(kernel).expect("reported by one of them").name();
        let (position, history) = (self.position(key), History { serial: fresh_id(), reported: Arc::default() });
        Error::Fault(Arc::new(Fault { kind, kernel, file: site.file, line: site.line, position, step, history }))
    }
}
