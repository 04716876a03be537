//! Replays batches of launches as CUDA graphs, so that the driver is called once for many.
//!
//! A graph is a chain of kernel nodes, which is built without capturing the stream. It is found again by its launches.
//! If only some arguments have changed, such as addresses or plain values, those nodes are updated first.

use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::result;
use cudarc::driver::sys;

use super::batch::Batch;
use super::driver::Driver;
use super::module::Call;
use crate::Result;

/// The graphs that were used longest ago are dropped, to keep to this many nodes.
const MAX_NODES: usize = 1 << 14;
/// A run's batches from this number on share their graphs, so that a very long loop does not fill the cache.
const MAX_PLACE: usize = 16;
/// A loop of runs that each take the last one's result alternates between two sets of addresses.
const GRAPHS_PER_PLACE: usize = 2;

struct Graph {
    driver: Arc<Driver>,
    /// Its nodes name those of the executable graph, so it is kept.
    template: sys::CUgraph,
    nodes: Vec<sys::CUgraphNode>,
    executable: sys::CUgraphExec,
    /// What the executable graph launches.
    batch: Batch,
    outline: u64,
    /// The number of the batch that it was made for, among those of its run.
    place: usize,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current, and a device's lock
// keeps two threads from using one graph at once.
unsafe impl Send for Graph {}

/// The one that was used last comes last.
#[derive(Default)]
pub struct Graphs(Vec<Graph>);

/// Gives `describe` a kernel node's parameters, which point to the argument.
fn with_parameters<T>(call: Call, argument: &[u64], describe: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> T) -> T {
    let mut arguments = call.pointers(argument);
    // SAFETY: the struct holds only numbers and pointers, and the driver asks for zero in each field that is not set.
    let mut parameters: sys::CUDA_KERNEL_NODE_PARAMS = unsafe { std::mem::zeroed() };
    (parameters.func, parameters.kernelParams) = (call.function, arguments.as_mut_ptr());
    (parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) = (call.blocks, 1, 1);
    (parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ) = (call.threads, 1, 1);
    parameters.sharedMemBytes = call.shared_bytes;
    describe(&parameters)
}

impl Graph {
    fn new(driver: &Arc<Driver>, batch: &Batch, outline: u64, place: usize) -> Result<Self> {
        let (template, executable) = (null_mut(), null_mut());
        let mut graph = Self {
            driver: driver.clone(),
            template,
            nodes: Vec::new(),
            executable,
            batch: batch.clone(),
            outline,
            place,
        };
        // SAFETY: the batch's functions are loaded, and the driver copies each argument before it returns.
        driver.call("make a graph", || unsafe {
            sys::cuGraphCreate(&raw mut graph.template, 0).result()?;
            for (call, argument) in batch.launches() {
                let (mut node, earlier) = (null_mut(), &graph.nodes[graph.nodes.len().saturating_sub(1)..]);
                let after = if earlier.is_empty() { std::ptr::null() } else { earlier.as_ptr() };
                with_parameters(call, argument, |parameters| {
                    sys::cuGraphAddKernelNode_v2(&raw mut node, graph.template, after, earlier.len(), parameters)
                        .result()
                })?;
                graph.nodes.push(node);
            }
            graph.executable = result::graph::instantiate(graph.template, sys::CUgraphInstantiate_flags(0))?;
            Ok(())
        })?;
        Ok(graph)
    }

    /// Launches that are already queued keep the arguments that they had. After an error the graph must be dropped.
    fn update(&mut self, batch: &Batch) -> Result<()> {
        let pairs = batch.launches().zip(self.batch.launches()).zip(&self.nodes);
        self.driver.call("update a graph", || {
            pairs.filter(|((new, old), _)| new != old).try_for_each(|(((call, argument), _), node)| {
                // SAFETY: the node is this graph's, and keeps its function.
                with_parameters(call, argument, |parameters| unsafe {
                    sys::cuGraphExecKernelNodeSetParams_v2(self.executable, *node, parameters).result()
                })
            })
        })?;
        self.batch.clone_from(batch);
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if !self.executable.is_null() {
            // SAFETY: it is destroyed once, and the driver keeps it until its queued launches are over.
            self.driver.release(|| unsafe { result::graph::exec_destroy(self.executable) });
        }
        if !self.template.is_null() {
            // SAFETY: it is destroyed once.
            self.driver.release(|| unsafe { result::graph::destroy(self.template) });
        }
    }
}

impl Graphs {
    /// `place` is the batch's number among those of its run.
    ///
    /// # Safety
    /// Each launch of the batch is safe to make, in order, and its module outlives these graphs.
    pub unsafe fn launch(&mut self, driver: &Arc<Driver>, batch: &Batch, place: usize) -> Result<()> {
        let graph = self.take(driver, batch, place.min(MAX_PLACE))?;
        // SAFETY: the caller's promise, since the graph launches just what the batch holds.
        let outcome =
            driver.call("launch a graph", || unsafe { result::graph::launch(graph.executable, driver.stream) });
        self.0.push(graph);
        outcome
    }

    /// Takes out, or makes, a graph that launches this batch.
    fn take(&mut self, driver: &Arc<Driver>, batch: &Batch, place: usize) -> Result<Graph> {
        let outline = batch.outline();
        if let Some(same) = self.0.iter().rposition(|graph| graph.outline == outline && graph.batch == *batch) {
            return Ok(self.0.remove(same));
        }
        let is_alike =
            |graph: &Graph| (graph.outline, graph.place) == (outline, place) && graph.batch.has_calls_of(batch);
        let alike: Vec<_> = (0..self.0.len()).filter(|index| is_alike(&self.0[*index])).collect();
        if alike.len() >= GRAPHS_PER_PLACE {
            let mut stalest = self.0.remove(alike[0]);
            return stalest.update(batch).map(|()| stalest);
        }
        let mut nodes = batch.len() + self.0.iter().map(|graph| graph.nodes.len()).sum::<usize>();
        while nodes > MAX_NODES && !self.0.is_empty() {
            nodes -= self.0.remove(0).nodes.len();
        }
        Graph::new(driver, batch, outline, place)
    }
}
