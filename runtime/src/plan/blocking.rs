//! Whether several steps of a loop can share one pass over memory.

use kernelsmith_codegen::fusion::{Edge, Input, Pattern};

use super::rotation::Rotation;
use super::{Launch, Loop, Origin, Plan, Stage};

/// A step in which each cell depends only on cells near it.
pub struct Blockable<'a> {
    pub domain: &'a [usize],
    pub passes: usize,
    /// The furthest that any pass reads into changing data, along the first axis.
    pub reach: usize,
    /// Whether any of those reads wraps around that axis.
    pub wraps: bool,
    /// Of all the arrays that a step touches.
    pub bytes_per_position: usize,
}

impl<'g> Loop<'g> {
    pub(super) fn launches(&self) -> impl Iterator<Item = &Launch<'g>> {
        self.body.iter().filter_map(|stage| if let Stage::Launch(launch) = stage { Some(&**launch) } else { None })
    }

    fn changes(&self, origin: Origin) -> bool {
        matches!(origin, Origin::Slot(slot) if self.state.contains(&slot) || self.body.iter().any(|stage| stage.outputs().contains(&slot)))
    }

    /// The error says why not.
    pub fn blockable(&self, plan: &Plan<'g>) -> Result<Blockable<'g>, &'static str> {
        let domain = self.launches().next().ok_or("its step has no pass of its own")?.domain;
        if self.steps < 2 || domain.is_empty() || domain.contains(&0) {
            return Err("there is too little to do");
        }
        if self.body.iter().any(|stage| matches!(stage, Stage::Loop(_))) {
            return Err("its step holds another loop");
        }
        let is_local = |launch: &&Launch| matches!(launch.fusion.pattern, Pattern::Map | Pattern::Stencil);
        if self.launches().filter(is_local).count() != self.body.len() {
            return Err("its step holds a reduction, scan, top-k, scatter, row gather or pairwise fold");
        }
        let mut step = Blockable { domain, passes: self.body.len(), reach: 0, wraps: false, bytes_per_position: 0 };
        for launch in self.launches() {
            if launch.domain != domain {
                return Err("its step computes arrays of different shapes");
            }
            for (input, feed) in launch.fusion.inputs.iter().zip(&launch.feeds) {
                match (input, self.changes(feed.origin)) {
                    (Input::Window(_, radius), true) => {
                        step.reach = step.reach.max(radius[0]);
                        step.wraps |= feed.edges[..2].contains(&Edge::Wrap);
                    }
                    (Input::Array(_), true) if feed.shape == domain => {}
                    (_, true) => return Err("its step reads changing data through a view or by broadcasting"),
                    (Input::Array(ty) | Input::Window(ty, _), false) if feed.shape == domain => {
                        step.bytes_per_position += ty.size()
                    }
                    _ => {}
                }
            }
        }
        let end = Rotation::new(plan, self).after(self.steps.min(16));
        step.bytes_per_position +=
            end.buffers[self.state.len()..].iter().map(|slot| plan.slots[*slot].0.size()).sum::<usize>();
        Ok(step)
    }
}
