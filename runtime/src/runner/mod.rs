//! Runs a graph: finds its program, hands that to the device's backend, and keeps the results' status.

mod cache;
mod compare;
mod reference;
mod scatter;

use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use compare::check;
pub(crate) use reference::reference;
pub(crate) use scatter::scatter_into;

use crate::backend::Backend;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::cpu::Cpu;
use crate::graph::node::{Component, common_device};
use crate::graph::structure::Structure;
use crate::planner::{device_of, require_closed};
use crate::program::{Arguments, Interpreter, Program};
use crate::{Device, Error, Result};

pub(crate) type Layouts = SmallVec<[Layout; 1]>;

/// How far a run got.
#[derive(Default)]
struct Progress {
    /// No input was known to have failed, so its work began.
    has_started: bool,
    has_touched_target: bool,
}

/// Computes the roots into new arrays.
pub(crate) fn run(roots: &[Component]) -> Result<Layouts> {
    let mut results = Layouts::new();
    // SAFETY: there are no targets.
    let status = unsafe { execute(roots, device_of(roots)?, &[], &mut results, &mut Progress::default())? };
    results.iter_mut().for_each(|result| result.status = status.clone());
    Ok(results)
}

/// Computes the roots into dense arrays of their types.
pub(crate) fn run_into(roots: &[Component], targets: &mut [&mut Layout]) -> Result<()> {
    let mut progress = Progress::default();
    let outcome = execute_into(roots, targets, &mut progress);
    conclude(outcome, targets, |error| progress.has_touched_target || matches!(error, Error::Fault(_)))
}

fn execute_into(roots: &[Component], targets: &[&mut Layout], progress: &mut Progress) -> Result<Status> {
    let device = common_device(roots)?.unwrap_or(&targets[0].storage.device);
    assert_eq!(roots.len(), targets.len());
    let mut addresses = SmallVec::<[u64; 4]>::new();
    for (root, target) in roots.iter().zip(targets) {
        device.require_same(&target.storage.device)?;
        if !root.shape().iter().eq(&target.shape) {
            let message = format!("the result has shape {:?}, and its target {:?}", root.shape(), target.shape);
            return Err(Error::shape(message, &[root.shape(), &target.shape]));
        }
        assert!(target.is_dense() && *root.ty() == target.storage.ty);
        addresses.push(target.address());
    }
    // SAFETY: the targets were just checked, and they are borrowed mutably.
    unsafe { execute(roots, device, &addresses, &mut Layouts::new(), progress) }
}

/// Gives the targets their status after a run. After an error they keep the status that they had, unless that
/// error `spoils` them.
fn conclude(outcome: Result<Status>, targets: &mut [&mut Layout], spoils: impl Fn(&Error) -> bool) -> Result<()> {
    let (status, outcome) = match outcome {
        Ok(status) => (status, Ok(())),
        Err(error) if spoils(&error) => (Status::Failed(Arc::new(error.clone())), Err(error)),
        Err(error) => return Err(error),
    };
    targets.iter_mut().for_each(|target| target.status = status.clone());
    outcome
}

/// Does one run's work, unless an input is known to have failed, and gives the status of what it writes.
/// With no targets, it adds the new arrays to `results`.
///
/// # Safety
/// The graph's arrays are on `device`. So are the targets, if there are any, and those are dense arrays
/// with the roots' types and shapes that nothing else uses.
unsafe fn execute(
    roots: &[Component],
    device: &Device,
    targets: &[u64],
    results: &mut Layouts,
    progress: &mut Progress,
) -> Result<Status> {
    require_closed(roots)?;
    let mut structure = Structure::empty();
    structure.read(roots);
    let cached = cache::program_for(roots, &mut structure, device);
    let (program, mut arrays, mut statuses) = (&cached.program, SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::new());
    for array in &structure.arrays {
        arrays.push(array.address);
        if !matches!(array.layout.status, Status::Good) {
            statuses.push(&array.layout.status);
        }
    }
    let arguments = Arguments { arrays: &arrays, values: &structure.values, targets };
    let mut interpreter = Interpreter::new(program, arguments);
    let mut launch_all = |backend: &mut dyn Backend| {
        progress.has_started = true;
        // SAFETY: the program is for this structure, and the graph's borrows keep its arrays unchanged. The
        // caller promised the rest.
        let outcome = cached.with_memos(|memos| unsafe { interpreter.run(device, backend, memos) });
        let outcome = outcome.and_then(|()| backend.flush());
        progress.has_touched_target = interpreter.has_touched_target && !backend.has_sent_nothing();
        outcome
    };
    let outcome = match device.card() {
        Some(card) => {
            // A launch would load its own module, but it holds the card's queue while it does.
            if Status::all_good(statuses.iter().copied()).is_ok() {
                cached.once_for_alignment(arguments, || {
                    Interpreter::new(program, arguments).rehearse(&mut |job, _| card.load(job))
                })?;
            }
            card.queue(&statuses, program.can_fail, &mut launch_all)
        }
        None => Status::all_good(statuses).and_then(|()| launch_all(&mut Cpu)).map(|()| Status::Good),
    };
    if outcome.is_ok() && targets.is_empty() {
        take_results(program, &mut interpreter, results);
    }
    outcome
}

fn take_results(program: &Program, finished: &mut Interpreter, results: &mut Layouts) {
    for &result in &program.results {
        results.push(Layout::dense(Arc::new(finished.take(result)), program.buffers[result].shape[..].into()));
    }
}
