//! Ranks the basic blocks so that diverged lanes meet again as early as they can.
//!
//! The order of the text will not do, because compilers move rare blocks to the end. In this order
//! every edge but a loop's back edge goes forward, and a loop's body precedes its exits.

use std::ops::Range;

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::GraphMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::program::{Action, Step};

/// Each block is named by the position of its first step.
type Graph = GraphMap<usize, (), petgraph::Directed, FxBuildHasher>;

/// Every label follows a jump, so jumps and exits alone end the blocks.
pub fn basic_blocks(steps: &[Step]) -> Vec<Range<usize>> {
    let mut start = 0;
    let blocks = steps.split_inclusive(|step| matches!(step.action, Action::Jump(_) | Action::Exit));
    blocks
        .map(|block| {
            start += block.len();
            start - block.len()..start
        })
        .collect()
}

/// Points each edge at its label's position, and sets the ranks.
pub fn link(steps: &mut [Step], labels: &[usize]) {
    let blocks = basic_blocks(steps);
    let mut graph = Graph::default();
    for block in &blocks {
        graph.add_node(block.start);
        let last = &mut steps[block.end - 1];
        if last.guard.is_some() {
            graph.add_edge(block.start, block.end, ());
        }
        if let Action::Jump(edges) = &mut last.action {
            for edge in edges {
                edge.target = labels[edge.target];
                graph.add_edge(block.start, edge.target, ());
            }
        }
    }
    let mut ranks = Ranks::default();
    ranks.assign(&graph);
    for block in blocks {
        let rank = ranks.blocks[&block.start];
        for step in &mut steps[block] {
            step.rank = rank;
            if let Action::Jump(edges) = &mut step.action {
                for edge in edges {
                    let forward = ranks.blocks[&edge.target];
                    edge.rank = if forward > rank { forward } else { ranks.loop_ends[&edge.target] };
                }
            }
        }
    }
}

#[derive(Default)]
struct Ranks {
    blocks: FxHashMap<usize, u32>,
    /// For each loop's header, the first rank after that loop's body.
    loop_ends: FxHashMap<usize, u32>,
}

impl Ranks {
    fn next(&self) -> u32 {
        (self.blocks.len() + self.loop_ends.len()) as u32
    }

    fn assign(&mut self, graph: &Graph) {
        for component in kosaraju_scc(graph).into_iter().rev() {
            let first = component[0];
            if component.len() == 1 && !graph.contains_edge(first, first) {
                self.blocks.insert(first, self.next());
                continue;
            }
            let mut body = Graph::default();
            for &block in &component {
                body.add_node(block);
            }
            let is_entry =
                |&block: &usize| graph.neighbors_directed(block, Incoming).any(|from| !body.contains_node(from));
            let header = component.iter().copied().find(is_entry).unwrap_or(first);
            for (from, to, ()) in component.iter().flat_map(|&block| graph.edges(block)) {
                if to != header && body.contains_node(to) {
                    body.add_edge(from, to, ());
                }
            }
            self.assign(&body);
            self.loop_ends.insert(header, self.next());
        }
    }
}
