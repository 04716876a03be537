//! Runs a graph into arrays that exist, or into parts of them.

use std::cmp::Reverse;
use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use smallvec::SmallVec;

use super::{Layouts, Progress, distributor, execute};
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::graph::node::{Component, Components, common_device};
use crate::graph::place::in_places;
use crate::graph::view::viewed;
use crate::ground::arrangement::Arrangement;
use crate::{Error, Result};

/// Elements that a run may write. No two of its positions share an element.
pub(crate) struct Destination<'a> {
    pub layout: &'a mut Layout,
    /// The status of the array that it is a view of, which then stands in for the layout's own.
    pub owner: Option<&'a mut Status>,
    /// Whether that array has other elements. An earlier fault in those outlasts the run.
    pub is_part: bool,
}

impl<'a> Destination<'a> {
    #[inline]
    pub fn whole(layout: &'a mut Layout) -> Self {
        Self { layout, owner: None, is_part: false }
    }

    #[inline]
    pub fn status(&self) -> &Status {
        self.owner.as_deref().unwrap_or(&self.layout.status)
    }

    #[inline]
    pub fn set_status(&mut self, status: Status) {
        *self.owner.as_deref_mut().unwrap_or(&mut self.layout.status) = status;
    }
}

/// Computes the roots into targets of their types.
pub(crate) fn run_into(roots: &[Component], targets: &mut [Destination]) -> Result<()> {
    let mut progress = Progress::default();
    let outcome = execute_into(roots, targets, &mut progress);
    conclude(outcome, targets, |error| progress.has_touched_target || matches!(error, Error::Fault(_)))
}

pub(super) fn execute_into(roots: &[Component], targets: &[Destination], progress: &mut Progress) -> Result<Status> {
    let device = common_device(roots)?.unwrap_or(&targets[0].layout.storage.device);
    assert_eq!(roots.len(), targets.len());
    let (mut addresses, mut kept) = (SmallVec::<[u64; 4]>::new(), SmallVec::<[&Status; 4]>::new());
    for (root, target) in roots.iter().zip(targets) {
        let Layout { storage, shape, .. } = &*target.layout;
        device.require_same(&storage.device)?;
        if !root.shape().iter().eq(shape) {
            let message = format!("the result has shape {:?}, and its target {shape:?}", root.shape());
            return Err(Error::shape(message, &[root.shape(), shape]));
        }
        assert!(*root.ty() == storage.ty);
        addresses.push(target.layout.address());
        kept.extend(target.is_part.then(|| target.status()));
    }
    if let Some(distributor) = distributor(device) {
        Status::all_good(kept)?;
        let layouts: Vec<_> = targets.iter().map(|target| target.layout.clone()).collect();
        return distributor.run_into(device, roots, &layouts).map(|()| Status::Good);
    }
    let is_dense = targets.iter().all(|target| target.layout.is_dense());
    let placed = (!is_dense).then(|| for_strided(roots, targets, &mut addresses)).transpose()?;
    // SAFETY: the targets were just checked, and they are borrowed mutably. The roots say where any gaps are.
    unsafe { execute(placed.as_deref().unwrap_or(roots), device, &addresses, &kept, &mut Layouts::new(), progress) }
}

/// The roots for targets that are not all dense. Each root and its target are first viewed so that the target's
/// addresses rise, because every schedule reads across memory better than it writes across it.
#[cold]
fn for_strided(roots: &[Component], targets: &[Destination], addresses: &mut [u64]) -> Result<Components> {
    let (mut values, mut places) = (Components::new(), Vec::new());
    for ((root, target), address) in roots.iter().zip(targets).zip(addresses) {
        let Layout { shape, strides, .. } = &*target.layout;
        let long: Shape = (0..shape.len()).filter(|axis| shape[*axis] > 1).collect();
        let (mut sorted, mut order) = (long.clone(), Shape::from_iter(0..shape.len()));
        sorted.sort_by_key(|axis| Reverse(strides[*axis].unsigned_abs()));
        long.iter().zip(sorted).for_each(|(place, axis)| order[*place] = axis);
        let rising = |view: Arrangement| {
            let mut falling = long.iter().filter(|axis| strides[**axis] < 0);
            falling.try_fold(view, |view, axis| view.invert_axis(*axis))?.permuted_axes(&order)
        };
        let layout = target.layout.rearranged(rising)?;
        *address = layout.address();
        places.push(Arrangement { offset: 0, ..layout.arrangement() });
        values.push(viewed(root, &rising)?);
    }
    in_places(&values, &places)
}

/// Gives the targets their status after a run. After an error they keep the status that they had, unless that
/// error `spoils` them.
pub(super) fn conclude(
    outcome: Result<Status>,
    targets: &mut [Destination],
    spoils: impl Fn(&Error) -> bool,
) -> Result<()> {
    let (status, outcome) = match outcome {
        Ok(status) => (status, Ok(())),
        Err(error) if spoils(&error) => (Status::Failed(Arc::new(error.clone())), Err(error)),
        Err(error) => return Err(error),
    };
    targets.iter_mut().for_each(|target| target.set_status(status.clone()));
    outcome
}
