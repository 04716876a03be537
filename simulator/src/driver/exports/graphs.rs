//! Graph calls, and the capture of a stream.

use std::cell::Cell;

use super::functions::LaunchRequest;
use super::{Out, null_pointer};
use crate::driver::calls::{call, call_in_context, call_to_destroy};
use crate::driver::graphs::{Capture, Graph, Node};
use crate::driver::queues::Work;
use crate::driver::{Driver, Handle};
use crate::error::{Result, Status, ensure};
use crate::settings::SETTINGS;

// The `CUgraphInstantiate_flags`. None has any effect here.
const AUTO_FREE_ON_LAUNCH: u64 = 1;
const DEVICE_LAUNCH: u64 = 4;
const USE_NODE_PRIORITY: u64 = 8;
const LAST_CAPTURE_MODE: u32 = 2;

/// # Safety
/// As `cuLaunchKernel`, for the arguments in the parameters.
unsafe fn kernel_node(
    driver: &mut Driver,
    context: Handle,
    handle: Handle,
    parameters: Option<&LaunchRequest>,
) -> Result<Node> {
    let request = parameters.ok_or_else(null_pointer)?;
    // SAFETY: the caller's promise.
    let work = Work::Launch(unsafe { request.checked(driver, context) }?);
    Ok(Node { handle, work, function: Some(request.function), dependencies: Vec::new() })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphCreate(graph: Out<Handle>, flags: u32) -> Status {
    call_in_context("cuGraphCreate", |driver, context| {
        ensure!(flags == 0, INVALID_VALUE, "a graph's flags must be 0");
        graph.set(driver.add_graph(Graph { context, is_executable: false, nodes: Vec::new() }))
    })
}

/// # Safety
/// There are `count` dependencies, and the parameters point at a value for each of the kernel's own.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode_v2(
    node: Out<Handle>,
    graph: Handle,
    dependencies: *const Handle,
    count: usize,
    parameters: Option<&LaunchRequest>,
) -> Status {
    call_in_context("cuGraphAddKernelNode", |driver, context| {
        ensure!(count == 0 || !dependencies.is_null(), INVALID_VALUE, "the dependencies are a null pointer");
        let handle = driver.new_handle();
        // SAFETY: the driver API asks the same of its caller.
        let (new, dependencies) = unsafe {
            let dependencies = Vec::from_iter((0..count).map(|index| *dependencies.add(index)));
            (kernel_node(driver, context, handle, parameters)?, dependencies)
        };
        let nodes = &mut driver.graph(graph, false)?.nodes;
        for (index, needed) in dependencies.iter().enumerate() {
            let is_known = nodes.binary_search_by_key(needed, |node| node.handle).is_ok();
            ensure!(
                is_known && !dependencies[..index].contains(needed),
                INVALID_VALUE,
                "the dependency {needed:#x} is not a node of the graph, or is given twice"
            );
        }
        nodes.push(Node { dependencies, ..new });
        node.set(handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
    call_in_context("cuGraphInstantiateWithFlags", |driver, _| {
        let exclusive = AUTO_FREE_ON_LAUNCH | DEVICE_LAUNCH;
        ensure!(
            flags & !(exclusive | USE_NODE_PRIORITY) == 0 && flags & exclusive != exclusive,
            INVALID_VALUE,
            "a graph cannot be instantiated with the flags {flags:#x}"
        );
        let copy = Graph { is_executable: true, ..driver.graph(graph, false)?.clone() };
        executable.set(driver.add_graph(copy))
    })
}

/// Launches that are already queued keep the parameters that they had.
///
/// # Safety
/// The parameters point at a value for each of the kernel's own.
#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphExecKernelNodeSetParams_v2(
    executable: Handle,
    node: Handle,
    parameters: Option<&LaunchRequest>,
) -> Status {
    call_in_context("cuGraphExecKernelNodeSetParams", |driver, context| {
        // SAFETY: the driver API asks the same of its caller.
        let new = unsafe { kernel_node(driver, context, node, parameters) }?;
        let is_at = |graph: &Graph| graph.nodes.binary_search_by_key(&node, |known| known.handle).ok();
        let has_template = driver.graphs.values().any(|graph| !graph.is_executable && is_at(graph).is_some());
        ensure!(has_template, INVALID_VALUE, "{node:#x} is not a node of a live graph");
        let graph = driver.graph(executable, true)?;
        let Some(old) = is_at(graph).map(|index| &mut graph.nodes[index]).filter(|old| old.function.is_some()) else {
            return Err(
                Status::INVALID_VALUE.because(format!("{node:#x} is not a kernel node of the executable graph"))
            );
        };
        (old.work, old.function) = (new.work, new.function);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    // As in `cuLaunchKernel`.
    if SETTINGS.sampled_blocks == Some(0) {
        return Status::SUCCESS;
    }
    call_in_context("cuGraphLaunch", |driver, context| driver.launch_graph(context, executable, stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphUpload(executable: Handle, stream: Handle) -> Status {
    call_in_context("cuGraphUpload", |driver, context| {
        driver.graph(executable, true)?;
        driver.stream(context, stream).map(drop)
    })
}

fn destroy(name: &'static str, graph: Handle, is_executable: bool) -> Status {
    call_to_destroy(name, |driver, _| {
        driver.graph(graph, is_executable)?;
        driver.graphs.remove(&graph);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    destroy("cuGraphDestroy", graph, false)
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    destroy("cuGraphExecDestroy", executable, true)
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    call_in_context("cuStreamIsCapturing", |driver, context| status.set(driver.capture_status(context, stream)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Status {
    call_in_context("cuStreamBeginCapture", |driver, context| {
        ensure!(mode <= LAST_CAPTURE_MODE, INVALID_VALUE, "there is no capture mode {mode}");
        let is_default = driver.stream(context, stream)? == context;
        ensure!(!is_default, STREAM_CAPTURE_UNSUPPORTED, "the default stream cannot be captured");
        let capture = driver.capture_of(context, stream)?;
        ensure!(capture.is_none(), ILLEGAL_STATE, "the stream is being captured already");
        *capture = Some(Capture::default());
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
    call_in_context("cuStreamEndCapture", |driver, context| {
        let ended = driver.end_capture(context, stream);
        graph.set(*ended.as_ref().unwrap_or(&0))?;
        ended.map(drop)
    })
}

/// The mode is only kept: a capture here restricts its own stream, and no other call of any thread.
#[unsafe(no_mangle)]
extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    thread_local! {
        static MODE: Cell<u32> = const { Cell::new(0) };
    }
    call("cuThreadExchangeStreamCaptureMode", |_| {
        let mode = mode.ok_or_else(super::null_pointer)?;
        ensure!(*mode <= LAST_CAPTURE_MODE, INVALID_VALUE, "there is no capture mode {mode}");
        *mode = MODE.replace(*mode);
        Ok(())
    })
}
