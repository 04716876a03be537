//! Graphs: work that is recorded once, node by node or by capturing a stream, and then queued many times.

use super::queues::Work;
use super::{Driver, Handle, find};
use crate::error::{Error, Result, Status, ensure};

#[derive(Clone)]
pub struct Node {
    pub handle: Handle,
    pub work: Work,
    /// The function of a kernel node, which must still be loaded when the graph is launched.
    pub function: Option<Handle>,
    /// The nodes that must finish first. They were all added before this one.
    pub dependencies: Vec<Handle>,
}

/// A graph that is being built, or an executable copy of one.
#[derive(Clone)]
pub struct Graph {
    pub context: Handle,
    pub is_executable: bool,
    pub nodes: Vec<Node>,
}

/// What a stream has recorded since its capture began.
#[derive(Default)]
pub struct Capture {
    nodes: Vec<Node>,
    /// Something was asked that a capture does not allow.
    is_invalidated: bool,
}

impl Graph {
    /// An order in which the nodes may run. The newest that is ready goes first, so that a missing dependency shows.
    fn in_order(&self) -> Vec<&Node> {
        let index_of =
            |handle: &Handle| self.nodes.binary_search_by_key(handle, |node| node.handle).expect("it was checked");
        let (mut order, mut is_placed) = (Vec::new(), vec![false; self.nodes.len()]);
        let mut goals = Vec::from_iter(0..self.nodes.len());
        while let Some(&goal) = goals.last() {
            match self.nodes[goal].dependencies.iter().map(index_of).find(|needed| !is_placed[*needed]) {
                Some(needed) => goals.push(needed),
                None if std::mem::replace(&mut is_placed[goal], true) => _ = goals.pop(),
                None => order.push(&self.nodes[goal]),
            }
        }
        order
    }
}

impl Driver {
    pub fn graph(&mut self, handle: Handle, is_executable: bool) -> Result<&mut Graph> {
        let kind = if is_executable { "executable graph" } else { "graph" };
        let graph = self.graphs.get_mut(&handle).filter(|graph| graph.is_executable == is_executable);
        graph.ok_or_else(|| Status::INVALID_VALUE.because(format!("{handle:#x} is not a live {kind}")))
    }

    pub fn add_graph(&mut self, graph: Graph) -> Handle {
        let handle = self.new_handle();
        self.graphs.insert(handle, graph);
        handle
    }

    pub fn launch_graph(&mut self, context: Handle, executable: Handle, stream: Handle) -> Result {
        let graph = self.graph(executable, true)?;
        let nodes = Vec::from_iter(graph.in_order().into_iter().map(|node| (node.work.clone(), node.function)));
        ensure!(graph.context == context, INVALID_VALUE, "the graph belongs to a context that is not current");
        for function in nodes.iter().filter_map(|(_, function)| *function) {
            ensure!(self.functions.contains_key(&function), INVALID_HANDLE, "a kernel of the graph has been unloaded");
        }
        self.refuse_in_capture(context, stream, "launching a graph")?;
        nodes.into_iter().try_for_each(|(work, _)| self.enqueue(context, stream, work))
    }

    pub fn capture_of(&mut self, context: Handle, stream: Handle) -> Result<&mut Option<Capture>> {
        let stream = self.stream(context, stream)?;
        Ok(&mut find(&mut self.streams, stream, "stream")?.capture)
    }

    /// 0 for a stream that is not being captured, 1 for one that is, and 2 once that capture is invalid.
    pub fn capture_status(&mut self, context: Handle, stream: Handle) -> Result<u32> {
        Ok(self.capture_of(context, stream)?.as_ref().map_or(0, |capture| 1 + u32::from(capture.is_invalidated)))
    }

    /// Fails if the stream is being captured, and spoils that capture.
    pub fn refuse_in_capture(&mut self, context: Handle, stream: Handle, action: &str) -> Result {
        let Some(capture) = self.capture_of(context, stream)? else { return Ok(()) };
        capture.is_invalidated = true;
        Err(Status::STREAM_CAPTURE_UNSUPPORTED
            .because(format!("{action} is refused while the stream is being captured")))
    }

    /// Adds work to a stream's capture, after all that it has so far.
    pub fn capture(&mut self, context: Handle, stream: Handle, work: Work) -> Result {
        let function = match &work {
            Work::Launch(launch) => Some(launch.function),
            Work::Copy { .. } | Work::Fill { .. } => None,
            Work::Upload { .. } => return self.refuse_in_capture(context, stream, "a copy from ordinary host memory"),
            Work::Free(_) => return self.refuse_in_capture(context, stream, "freeing memory"),
            Work::Wait(_) => return self.refuse_in_capture(context, stream, "waiting for work outside the capture"),
        };
        let handle = self.new_handle();
        let capture = self.capture_of(context, stream)?.as_mut().expect("the stream is being captured");
        if capture.is_invalidated {
            return Err(invalidated());
        }
        let dependencies = Vec::from_iter(capture.nodes.last().map(|node| node.handle));
        capture.nodes.push(Node { handle, work, function, dependencies });
        Ok(())
    }

    pub fn end_capture(&mut self, context: Handle, stream: Handle) -> Result<Handle> {
        let capture = self.capture_of(context, stream)?.take();
        let capture = capture.ok_or_else(|| Status::ILLEGAL_STATE.because("the stream is not being captured"))?;
        let stream = self.stream(context, stream)?;
        self.events.values_mut().for_each(|event| _ = event.captured_on.take_if(|captured| *captured == stream));
        if capture.is_invalidated {
            return Err(invalidated());
        }
        Ok(self.add_graph(Graph { context, is_executable: false, nodes: capture.nodes }))
    }

    /// Fails for an event that was recorded in a capture which is still under way, and spoils that capture.
    pub fn refuse_captured_event(&mut self, event: Handle) -> Result {
        let event = find(&mut self.events, event, "event")?;
        let (context, Some(stream)) = (event.context, event.captured_on) else { return Ok(()) };
        self.capture_of(context, stream)?.iter_mut().for_each(|capture| capture.is_invalidated = true);
        Err(Status::CAPTURED_EVENT.because("the event was last recorded in a stream that is being captured"))
    }
}

fn invalidated() -> Error {
    Status::STREAM_CAPTURE_INVALIDATED.because("an earlier call has made the capture invalid")
}
