//! Runs a graph: finds its program, hands that to the device's backend, and keeps the results' status.

mod cache;
mod compare;
mod distributor;
mod reference;
mod scatter;
mod targets;
#[cfg(any(feature = "mpi", feature = "python"))]
mod transfer;

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

pub(crate) use compare::check;
pub(crate) use distributor::{Spreading, distributor, read_whole};
pub(crate) use reference::reference;
pub(crate) use scatter::{scatter_into, scatter_on_cluster, scatter_through_copies};
pub(crate) use targets::{Destination, run_into};
#[cfg(any(feature = "mpi", feature = "python"))]
pub(crate) use transfer::copied_to;
#[cfg(feature = "mpi")]
pub(crate) use {distributor::Distributor, reference::OnHost};

use crate::backend::Backend;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::cpu::Cpu;
use crate::graph::node::Component;
use crate::graph::structure::Structure;
use crate::planner::{device_of, require_closed};
use crate::program::{Arguments, Interpreter, Program};
use crate::{Device, Result};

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
    let (device, mut results) = (device_of(roots)?, Layouts::new());
    if let Some(distributor) = distributor(device) {
        return distributor.run(device, roots, None);
    }
    // SAFETY: there are no targets.
    let status = unsafe { execute(roots, device, &[], &[], &mut results, &mut Progress::default())? };
    results.iter_mut().for_each(|result| result.status = status.clone());
    Ok(results)
}

/// Whether the roots, which are the final state of a loop, can be run into its initial arrays.
#[cfg(feature = "mpi")]
pub(crate) fn can_run_in_place(roots: &[Component]) -> Result<bool> {
    let mut structure = Structure::empty();
    structure.read(roots);
    let program = &cache::program_for(roots, &mut structure, device_of(roots)?).program;
    Ok(!program.can_fail && matches!(&program.loops[..], [only] if only.can_run_in_place))
}

/// The roots themselves, unless they are a cluster's. Then it is the same work on this rank's own device.
pub(crate) fn on_one_device(roots: &[Component]) -> Result<Cow<'_, [Component]>> {
    let device = device_of(roots)?;
    distributor(device).map_or(Ok(roots.into()), |cluster| Ok(cluster.gathered(device, roots)?.into_vec().into()))
}

/// Does one run's work, unless an input is known to have failed, and gives the status of what it writes.
/// With no targets, it adds the new arrays to `results`. The run inherits the `kept` statuses with its inputs'.
///
/// # Safety
/// The graph's arrays are on `device`. So are the targets, if there are any, and nothing else uses
/// those. They have the roots' types and shapes, and are dense unless a root places its values.
unsafe fn execute(
    roots: &[Component],
    device: &Device,
    targets: &[u64],
    kept: &[&Status],
    results: &mut Layouts,
    progress: &mut Progress,
) -> Result<Status> {
    require_closed(roots)?;
    let mut structure = Structure::empty();
    structure.read(roots);
    let cached = cache::program_for(roots, &mut structure, device);
    let (program, mut arrays, mut statuses) =
        (&cached.program, SmallVec::<[_; 8]>::new(), SmallVec::<[_; 8]>::from_slice(kept));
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
                    Interpreter::new(program, arguments)
                        .rehearse(&mut |job, rehearsed| card.load(job, rehearsed.is_gated))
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
