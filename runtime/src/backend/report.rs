//! Turns a fault as a device found it into the error that the program sees.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::encoding::{Key, Report, StretchKey};
use kernelsmith_codegen::fusion::{Fusion, Input, Job, Pattern, Stretch};
use kernelsmith_codegen::geometry::{Shape, unravel};
use kernelsmith_codegen::site::Failure;

use crate::ground::fault::History;
use crate::ground::next_serial;
use crate::{Error, Fault, FaultKind};

/// What it takes to explain a report, after the job's data has gone.
pub struct Context {
    pub fusion: Fusion,
    domain: Shape,
    corner: Shape,
    axes: Range<usize>,
    shapes: Vec<Shape>,
    pub stretch: Option<Stretch>,
}

impl Context {
    pub fn new(job: &Job) -> Self {
        let shapes = job.operands.iter().map(|operand| operand.shape.into()).collect();
        let (domain, corner, axes) = (job.domain.into(), job.corner.into(), job.along.axes.clone());
        Self { fusion: job.fusion.clone(), domain, corner, axes, shapes, stretch: job.stretch.cloned() }
    }

    fn position(&self, key: u64) -> Vec<usize> {
        if self.stretch.is_some() {
            let has_steps = !matches!(self.fusion.pattern, Pattern::TimeBlock { .. });
            return unravel(StretchKey::decode(key).position, &self.domain[usize::from(has_steps)..]).to_vec();
        }
        let (mut domain, mut corner) = (self.domain.clone(), self.corner.clone());
        corner.resize(domain.len(), 0);
        let key = Key::decode(key, &self.fusion);
        if let Pattern::Chain(links) = self.fusion.pattern {
            let (step, position) = match key {
                Key::Combining { level, rank } => (level as usize, rank),
                Key::Position(position) | Key::Scanning { position, .. } => (0, position),
            };
            if links.dropped_axes >> step & 1 == 1 {
                domain.truncate(self.axes.start);
            } else if links.gives_row_value(step) {
                domain[self.axes.clone()].fill(1);
            }
            return unravel(position, &domain).to_vec();
        }
        let position = match key {
            Key::Position(position) | Key::Scanning { position, .. } => position,
            // The fault belongs to the output being computed, which lacks the reduced axes.
            Key::Combining { rank, .. } => {
                corner.drain(self.axes.clone());
                rank / domain.drain(self.axes.clone()).product::<usize>()
            }
        };
        unravel(position, &domain).iter().zip(corner).map(|(coordinate, start)| coordinate + start).collect()
    }

    pub fn error(&self, Report { key, kernel, site, axis, index }: Report, step: Option<usize>) -> Error {
        let (input, axis, index) = (axis.input(), axis.axis(), index as isize);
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
        let is_counted = self.stretch.as_ref().is_some_and(|stretch| stretch.is_outermost);
        let step = step.map(|step| if is_counted { step + StretchKey::decode(key).row } else { step });
        let (position, history) = (self.position(key), History { serial: next_serial(), reported: Arc::default() });
        Error::Fault(Arc::new(Fault { kind, kernel, file: site.file, line: site.line, position, step, history }))
    }
}
