//! What can go wrong.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::fault::Fault;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. The device stays usable after any of these, unless its driver says otherwise.
///
/// Match on the variants. The text is for people, and may change.
#[derive(Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A kernel did something that panics in Rust.
    #[error(transparent)]
    Fault(Arc<Fault>),

    /// Shapes, ranks or axes do not fit the operation.
    #[error("{message}")]
    #[non_exhaustive]
    Shape {
        /// What does not fit, with the shapes in it.
        message: String,
        /// The shapes involved.
        shapes: Vec<Vec<usize>>,
    },

    /// A value given to a library of kernels is outside what it accepts.
    #[error("{message}")]
    #[non_exhaustive]
    Argument {
        /// Which value, and what it must be.
        message: String,
    },

    /// Arrays of two devices met in one expression.
    #[error(
        "arrays from two devices cannot be mixed: {first} and {second}; make them with clones of one `Device`, or move one with `to_device`"
    )]
    #[non_exhaustive]
    MixedDevices {
        /// The first device's name.
        first: String,
        /// The second device's name.
        second: String,
    },

    /// A kernel is past one of the stated limits, or used in a way that has no meaning.
    #[error("cannot run `{kernel}`: {reason}")]
    #[non_exhaustive]
    Unsupported {
        /// The function's name.
        kernel: String,
        /// What is wrong, and what to do instead.
        reason: String,
    },

    /// An allocation failed.
    #[error("out of memory on {device}: asked for {bytes} bytes")]
    #[non_exhaustive]
    OutOfMemory {
        /// The device's name.
        device: String,
        /// The size asked for.
        bytes: usize,
    },

    /// There is no usable driver, NVRTC or card.
    #[error("{reason}")]
    #[non_exhaustive]
    Unavailable {
        /// What is missing, and how to get it.
        reason: String,
    },

    /// NVRTC refused generated source.
    #[error("NVRTC could not compile `{kernel}`:\n{log}")]
    #[non_exhaustive]
    Compile {
        /// The kernel's name.
        kernel: String,
        /// The compiler's messages.
        log: String,
    },

    /// A call into the CUDA driver failed.
    #[error("the CUDA driver failed to {action}: {name} ({description})")]
    #[non_exhaustive]
    Driver {
        /// What was being done.
        action: &'static str,
        /// The driver's name for the error.
        name: String,
        /// The driver's description of it.
        description: String,
    },

    /// A cluster's ranks are not doing the same, or one has left or has failed in a way that only its text is known of.
    #[error("{reason}")]
    #[non_exhaustive]
    Cluster {
        /// Which ranks, and what they did.
        reason: String,
    },

    /// A file could not be read or written.
    #[error("cannot {action} {}: {reason}", path.display())]
    #[non_exhaustive]
    File {
        /// What was being done.
        action: &'static str,
        /// The file.
        path: PathBuf,
        /// What is wrong.
        reason: String,
    },

    /// `check` found that the function of a reduction or scan breaks a law that its result depends on.
    #[error("{message}")]
    #[non_exhaustive]
    BrokenLaw {
        /// The function's name.
        kernel: String,
        /// Which law it breaks, the values that show it, and what to do instead.
        message: String,
    },

    /// `check`, or a launch under `KERNELSMITH_CHECK`, gave a value that differs from the host reference.
    #[error(
        "result {result} of `{kernel}` differs from the host reference at {position:?}: {device} gave {found}, and the reference {expected}"
    )]
    #[non_exhaustive]
    Mismatch {
        /// The function that computed the result.
        kernel: Box<str>,
        /// The device's name. For a GPU, this includes the card and the version of NVRTC.
        device: Box<str>,
        /// Which member of a tuple of results, counting from 0.
        result: usize,
        /// The first position that differs.
        position: Vec<usize>,
        /// The device's value.
        found: String,
        /// The reference's value.
        expected: String,
    },
}

/// `main` and `unwrap` print this form, so it is the message too.
impl std::fmt::Debug for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Display::fmt(self, f)
    }
}

impl Error {
    /// An [`Error::Shape`], for a check of your own. The message should name the shapes too.
    #[must_use]
    pub fn shape(message: impl Into<String>, shapes: &[&[usize]]) -> Self {
        Self::Shape { message: message.into(), shapes: shapes.iter().map(|shape| shape.to_vec()).collect() }
    }

    /// An [`Error::Argument`], for a check of your own.
    #[must_use]
    pub fn argument(message: impl Into<String>) -> Self {
        Self::Argument { message: message.into() }
    }

    pub(crate) fn file(action: &'static str, path: &Path, reason: impl ToString) -> Self {
        Self::File { action, path: path.into(), reason: reason.to_string() }
    }

    pub(crate) fn unsupported(kernel: &str, reason: impl ToString) -> Self {
        Self::Unsupported { kernel: kernel.into(), reason: reason.to_string() }
    }
}
