//! Errors as bytes, so that every rank can give the one that another has met.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::ground::fault::History;
use crate::ground::next_serial;
use crate::{Error, Fault, FaultKind};

#[derive(Serialize, Deserialize)]
enum Kind<'a> {
    Index(Option<&'a str>, usize, isize, Vec<usize>),
    Radius(&'a str, usize, isize, usize),
    DivisionByZero,
    Overflow,
    InvalidArgument,
    Assertion(&'a str),
}

#[derive(Serialize, Deserialize)]
enum Sent<'a> {
    Fault {
        kind: Kind<'a>,
        kernel: &'a str,
        file: &'a str,
        line: u32,
        position: Vec<usize>,
        step: Option<usize>,
    },
    Shape(String, Vec<Vec<usize>>),
    Argument(String),
    Unsupported(String, String),
    OutOfMemory(String, usize),
    Unavailable(String),
    File(&'a str, String, String),
    /// It also stands for any error that only its text is sent of.
    Cluster(String),
}

/// `place` names the rank, for an error that is that rank's alone.
pub fn encode(error: &Error, place: &str) -> Vec<u8> {
    let sent = match error.clone() {
        Error::Fault(fault) => {
            let Fault { kind, kernel, file, line, position, step, .. } = Arc::unwrap_or_clone(fault);
            let kind = match kind {
                FaultKind::Index { argument, axis, index, shape } => Kind::Index(argument, axis, index, shape),
                FaultKind::Radius { argument, axis, offset, radius } => Kind::Radius(argument, axis, offset, radius),
                FaultKind::DivisionByZero => Kind::DivisionByZero,
                FaultKind::Overflow => Kind::Overflow,
                FaultKind::InvalidArgument => Kind::InvalidArgument,
                FaultKind::Assertion { source } => Kind::Assertion(source),
            };
            Sent::Fault { kind, kernel, file, line, position, step }
        }
        Error::Shape { message, shapes } => Sent::Shape(message, shapes),
        Error::Argument { message } => Sent::Argument(message),
        Error::Unsupported { kernel, reason } => Sent::Unsupported(kernel, reason),
        Error::OutOfMemory { device, bytes } => Sent::OutOfMemory(format!("{device} of {place}"), bytes),
        Error::Unavailable { reason } => Sent::Unavailable(format!("on {place}, {reason}")),
        Error::File { action, path, reason } => {
            Sent::File(action, path.display().to_string(), format!("{reason} ({place})"))
        }
        Error::Cluster { reason } => Sent::Cluster(reason),
        other => Sent::Cluster(format!("on {place}, {other}")),
    };
    postcard::to_allocvec(&sent).expect("every part can be written")
}

/// An error's names are kept for the life of the process, as those in a program's own text are.
pub fn decode(bytes: Vec<u8>) -> Error {
    match postcard::from_bytes(bytes.leak()) {
        Ok(Sent::Fault { kind, kernel, file, line, position, step }) => {
            let kind = match kind {
                Kind::Index(argument, axis, index, shape) => FaultKind::Index { argument, axis, index, shape },
                Kind::Radius(argument, axis, offset, radius) => FaultKind::Radius { argument, axis, offset, radius },
                Kind::DivisionByZero => FaultKind::DivisionByZero,
                Kind::Overflow => FaultKind::Overflow,
                Kind::InvalidArgument => FaultKind::InvalidArgument,
                Kind::Assertion(source) => FaultKind::Assertion { source },
            };
            let history = History { serial: next_serial(), reported: Arc::default() };
            Error::Fault(Arc::new(Fault { kind, kernel, file, line, position, step, history }))
        }
        Ok(Sent::Shape(message, shapes)) => Error::Shape { message, shapes },
        Ok(Sent::Argument(message)) => Error::Argument { message },
        Ok(Sent::Unsupported(kernel, reason)) => Error::Unsupported { kernel, reason },
        Ok(Sent::OutOfMemory(device, bytes)) => Error::OutOfMemory { device, bytes },
        Ok(Sent::Unavailable(reason)) => Error::Unavailable { reason },
        Ok(Sent::File(action, path, reason)) => Error::File { action, path: path.into(), reason },
        Ok(Sent::Cluster(reason)) => Error::Cluster { reason },
        Err(_) => Error::Cluster { reason: "a rank has failed, and runs another version of the program".into() },
    }
}

/// Of several errors, the lowest is the one to give. Faults are in the order that one process would meet them.
pub fn precedence(error: &Error) -> Option<(Option<usize>, Vec<usize>)> {
    if let Error::Fault(fault) = error { Some((fault.step, fault.position.clone())) } else { None }
}

/// Changes what a fault says. Any other error passes as it is.
pub fn amended(error: Error, amend: impl FnOnce(&mut Fault)) -> Error {
    let Error::Fault(mut fault) = error else { return error };
    amend(Arc::make_mut(&mut fault));
    Error::Fault(fault)
}
