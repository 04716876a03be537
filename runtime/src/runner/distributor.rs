//! What a cluster does in the runner's place. It turns a graph into messages, and into graphs for one rank's own device.

use std::any::Any;
use std::time::Duration;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;

use super::Layouts;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Node};
use crate::{Device, Error, Result, Statistics};

/// How an array lies on the ranks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spreading {
    Split,
    Replicated,
}

/// Every rank must call these in the same order, except where one says otherwise. `device` is the cluster.
pub(crate) trait Distributor: Any + Send + Sync {
    fn run(&self, device: &Device, roots: &[Component], spreading: Option<Spreading>) -> Result<Layouts>;
    /// The targets have the roots' types and shapes.
    fn run_into(&self, device: &Device, roots: &[Component], targets: &[Layout]) -> Result<()>;
    /// `node` is a scatter onto the targets. `spoils` is set once a fault would leave them half written.
    fn scatter_into(&self, device: &Device, node: &Node, targets: &[Layout], spoils: &mut bool) -> Result<()>;

    /// Takes a dense array of the local device that every rank has.
    fn replicated(&self, device: &Device, local: Result<Layout>) -> Result<Layout>;
    /// Takes a dense array of the local device, whose rows follow those of the ranks before.
    fn joined(&self, device: &Device, part: Result<Layout>) -> Result<Layout>;
    fn zeros(&self, device: &Device, ty: Type, shape: Shape) -> Result<Layout>;
    /// Makes a dense view of a whole array an array in its own right.
    fn reshaped(&self, view: &Layout) -> Result<Layout>;

    /// No other rank takes part.
    fn is_split(&self, array: &Layout) -> bool;
    /// This rank's rows of a whole array, and the number of the first. No other rank takes part.
    fn part(&self, array: &Layout) -> (usize, Layout);
    /// Copies all the elements to the host, in row-major order.
    ///
    /// # Safety
    /// `to` has room for them.
    unsafe fn read(&self, layout: &Layout, to: Result<*mut u8>) -> Result<()>;
    /// The same work on the local device, with every array gathered.
    fn gathered(&self, device: &Device, roots: &[Component]) -> Result<Components>;
    /// No other rank takes part.
    fn explain(&self, device: &Device, roots: &[Component]) -> Result<String>;

    /// Waits for all ranks and their devices, and gives the longest of their times.
    fn synchronize(&self, device: &Device, time: Duration) -> Result<Duration>;
    /// Waits for all ranks to come out of some code of the user's, and gives them all an error if any has one. Those that are
    /// still in it get the error from each call that they make there.
    fn meet(&self, device: &Device, purpose: &str, failure: Option<Error>) -> Result<()>;
    fn statistics(&self, device: &Device) -> Statistics;
}

#[inline]
pub(crate) fn distributor(device: &Device) -> Option<&dyn Distributor> {
    device.as_cluster()?.distributor.downcast_ref::<Box<dyn Distributor>>().map(|distributor| &**distributor)
}

/// Copies a dense array of any device to the host. `to` is an error if there was no room, which a cluster's other ranks
/// must hear of.
///
/// # Safety
/// `to` has room for all the elements.
pub(crate) unsafe fn read_whole(layout: &Layout, to: Result<*mut u8>) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match distributor(&layout.storage.device) {
            Some(cluster) => cluster.read(layout, to),
            None => layout.read(to?),
        }
    }
}
