//! Holds launches against the reference backend as they happen.
//!
//! `KERNELSMITH_CHECK` compares their results. A debug build also tries the laws of a reduction's
//! function. Both wait for the stream, and copy the launch's data to the host.

use std::sync::atomic::Ordering::Relaxed;

use kernelsmith_codegen::fusion::{Job, Pattern};
use kernelsmith_codegen::geometry::unravel;

use super::host_copy::{Inputs, Written};
use super::module::Module;
use super::queue::Queue;
use crate::backend::device::Card;
use crate::backend::host::conclude;
use crate::backend::{Backend, Moment, Work};
use crate::ground::host_memory::HostMemory;
use crate::ground::warn;
use crate::reference::compare::{Difference, first_difference};
use crate::reference::{self, laws};
use crate::{Error, Result};

/// How far a float may be off, as in `check_within`, where a kernel uses std's transcendental functions
/// or fast math, or combines values in any order.
const APPROXIMATE_TOLERANCE: f64 = 1e-3;

/// Which launches are compared with the reference.
#[derive(Clone, Copy, PartialEq)]
pub enum Checking {
    Off,
    FirstOfEachModule,
    All,
}

impl Checking {
    pub fn from_environment() -> Result<Self> {
        match &*std::env::var_os("KERNELSMITH_CHECK").unwrap_or_default().to_string_lossy() {
            "" | "off" => Ok(Self::Off),
            "first" => Ok(Self::FirstOfEachModule),
            "all" => Ok(Self::All),
            other => Err(Error::Unavailable {
                reason: format!("KERNELSMITH_CHECK is {other:?}; it must be off, first or all"),
            }),
        }
    }
}

/// What the reference makes of a job: the contents of each output, or a fault.
pub(super) struct Expected(Result<Vec<HostMemory>>);

impl Queue<'_> {
    /// Call this before the launch, which may overwrite its inputs. It gives `None` if there is nothing to
    /// compare afterwards.
    #[inline]
    pub fn consult_reference(&mut self, work: Work, moment: Moment, module: &Module) -> Result<Option<Expected>> {
        let compares = match self.handle.gpu.checking {
            Checking::Off => false,
            Checking::FirstOfEachModule => !module.has_been_checked.load(Relaxed),
            Checking::All => true,
        };
        if !(compares || laws::are_due(work)) {
            return Ok(None);
        }
        self.flush()?;
        // The data after a fault means nothing. It could keep a loop from ending, or lead out of range. Nor is there
        // anything to check in a step that is not taken.
        if self.state.ledger.follows_fault(&self.run)? || self.wait_for_gate()? {
            return Ok(None);
        }
        if laws::are_due(work) {
            self.try_laws(work)?;
        }
        compares.then(|| self.run_reference(work, moment)).transpose()
    }

    #[cold]
    fn try_laws(&self, work: Work) -> Result<()> {
        let domain = laws::sampled_domain(work.job());
        let inputs = Inputs::download(&self.handle.gpu.driver, work, &domain)?;
        let job = Job { domain: &domain, operands: &inputs.operands, outputs: &[], ..work.job().clone() };
        // SAFETY: the operands are copies on the host, and trying the laws writes no output.
        laws::warn_if_broken(unsafe { Work::new(&job, work.functions()) })
    }

    #[cold]
    fn run_reference(&self, work: Work, moment: Moment) -> Result<Expected> {
        let (job, driver) = (work.job(), &self.handle.gpu.driver);
        let inputs = Inputs::download(driver, work, job.domain)?;
        let room = |(output, address): (usize, &u64)| match job.fusion.pattern {
            // SAFETY: it is that output's address. A scatter is the one pattern that keeps what is there.
            Pattern::Scatter { .. } | Pattern::Binning { .. } => unsafe {
                Written::of(job, output).download(driver, *address)
            },
            _ => Written::of(job, output).room(),
        };
        let rooms = job.outputs.iter().enumerate().map(room).collect::<Result<Vec<_>>>()?;
        let outputs: Vec<_> = rooms.iter().map(|room| room.pointer() as u64).collect();
        let on_host = Job { operands: &inputs.operands, outputs: &outputs, output_strides: &[], ..job.clone() };
        // SAFETY: it is the checked job, with a copy or room of its own on the host for each array.
        let on_host = unsafe { Work::new(&on_host, work.functions()) };
        match conclude(reference::run(on_host), on_host, moment) {
            Err(error) if !matches!(error, Error::Fault(_)) => Err(error),
            outcome => Ok(Expected(outcome.map(|()| rooms))),
        }
    }

    /// Call this after the launch.
    #[cold]
    pub fn compare(&mut self, work: Work, module: &Module, expected: Expected) -> Result<()> {
        self.flush()?;
        let Some(mismatch) = self.find_mismatch(work.job(), expected)? else {
            module.has_been_checked.store(true, Relaxed);
            return Ok(());
        };
        if !work.job().is_approximate() {
            return Err(mismatch);
        }
        // A last bit that differs lawfully can turn a comparison, so no bound makes this certain.
        if !module.has_warned.swap(true, Relaxed) {
            let cause = match work.job().along.any_order {
                true => "combines values in any order, so its",
                false => "uses functions whose",
            };
            warn(&format!("{mismatch}. The kernel {cause} last bits may differ between devices."));
        }
        module.has_been_checked.store(true, Relaxed);
        Ok(())
    }

    fn find_mismatch(&self, job: &Job, Expected(expected): Expected) -> Result<Option<Error>> {
        let mismatch = |result, position, found, expected| {
            Some(Error::Mismatch {
                kernel: job.fusion.name().into(),
                device: self.handle.full_name().into(),
                result,
                position,
                found,
                expected,
            })
        };
        let expected = match (self.state.ledger.own_fault(&self.run)?, expected) {
            (None, Ok(expected)) => expected,
            (found, expected) => {
                let faults = [found, expected.err()];
                let position = faults.iter().find_map(|fault| match fault {
                    Some(Error::Fault(fault)) => Some(fault.position.clone()),
                    _ => None,
                });
                let [found, expected] =
                    faults.map(|fault| fault.map_or("no fault".into(), |fault| format!("the fault \"{fault}\"")));
                return Ok((found != expected)
                    .then(|| mismatch(0, position.unwrap_or_default(), found, expected))
                    .flatten());
            }
        };
        // Even a tolerance of zero lets the two zeros agree. Rust leaves open which one `min` and `max` give.
        let tolerance = Some(if job.is_approximate() { APPROXIMATE_TOLERANCE } else { 0.0 });
        for (output, (address, expected)) in job.outputs.iter().zip(expected).enumerate() {
            let written = Written::of(job, output);
            // SAFETY: it is that output's address. Both sides have room for it, which is written or zero.
            let difference = unsafe {
                let found = written.download(&self.handle.gpu.driver, *address)?;
                let sides = [found.pointer().cast_const(), expected.pointer().cast_const()];
                first_difference(&written.ty, written.runs * written.pitch, sides, tolerance)
            };
            if let Some(Difference { position, found, expected }) = difference {
                let position = position / written.pitch * written.run_length + position % written.pitch;
                return Ok(mismatch(output, unravel(position, &written.shape).to_vec(), found, expected));
            }
        }
        Ok(None)
    }
}
