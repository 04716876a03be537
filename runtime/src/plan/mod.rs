//! From an expression to a series of passes, and their execution. The plan is the same for every
//! device, which is why they all find the same fault.

mod blocking;
mod execute;
mod explain;
mod group;

mod launch;
mod merge;
mod planner;
mod recipe;
mod rehearsal;
mod repeat;
mod rotation;
mod scatter;
mod slabs;

use kernelsmith_codegen::fusion::{Along, Edge, Fusion, Input, Pattern, Source};
use kernelsmith_codegen::geometry::{Shape, Strides};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

pub use blocking::Blockable;
pub use execute::{Backend, Bound, Moment, reference, run, run_into};
pub use explain::explain;
pub use rehearsal::cuda_source;
pub use scatter::scatter_into;

use crate::Device;
use crate::data::layout::Layout;
use crate::registry::Registered;
use scatter::Scattering;
use slabs::Slabs;

/// A dense array that the plan computes.
pub type Slot = usize;
pub type Slots = SmallVec<[Slot; 4]>;

pub struct Plan<'g> {
    device: Device,
    slots: SmallVec<[(&'g Type, &'g Shape); 4]>,
    stages: Vec<Stage<'g>>,
    /// One for each lane, and all different.
    results: Slots,
    /// Every array that the expression mentions.
    arrays: SmallVec<[&'g Layout; 4]>,
    can_fail: bool,
}

enum Stage<'g> {
    Launch(Box<Launch<'g>>),
    Loop(Box<Loop<'g>>),
    Scatter(Box<Scattering<'g>>),
    Slabs(Box<Slabs<'g>>),
}

/// One pass over a domain.
struct Launch<'g> {
    fusion: Fusion,
    /// The same as the fusion's kernels.
    functions: SmallVec<[&'static Registered; 2]>,
    domain: &'g Shape,
    along: Along,
    /// One for each of the fusion's inputs.
    feeds: SmallVec<[Feed<'g>; 4]>,
    outputs: Slots,
}

#[derive(Clone)]
struct Feed<'g> {
    origin: Origin<'g>,
    shape: &'g Shape,
    strides: Strides,
    bytes: &'g [u8],
    edges: &'g [Edge],
}

#[derive(Clone, Copy)]
enum Origin<'g> {
    /// It is not in memory.
    Nowhere,
    Array(&'g Layout),
    Slot(Slot),
    /// The step number of the loop with this id.
    Step(u64),
}

struct Loop<'g> {
    id: u64,
    steps: usize,
    initial: Vec<Origin<'g>>,
    /// What the body reads.
    state: Slots,
    body: Vec<Stage<'g>>,
    /// What becomes the state: slots of the body or of the state itself, all different.
    next: Slots,
    outputs: Slots,
    /// Copies from the state to the outputs, for any part that no step has computed.
    keep: Vec<Launch<'g>>,
}

impl<'g> Launch<'g> {
    fn new(pattern: Pattern, domain: &'g Shape) -> Self {
        let (functions, feeds, outputs) = Default::default();
        Self { fusion: Fusion::new(pattern), functions, domain, along: Along::default(), feeds, outputs }
    }

    fn has_nothing_to_do(&self) -> bool {
        self.domain.contains(&0) || (matches!(self.fusion.pattern, Pattern::TopK { .. }) && self.along.rows == 0)
    }

    fn add_input(&mut self, input: Input, feed: Feed<'g>) -> Source {
        self.fusion.inputs.push(input);
        self.feeds.push(feed);
        Source::Input(self.feeds.len() - 1)
    }
}

impl Stage<'_> {
    fn outputs(&self) -> &[Slot] {
        match self {
            Self::Launch(launch) => &launch.outputs,
            Self::Loop(looped) => &looped.outputs,
            Self::Scatter(scattering) => &scattering.launch.outputs,
            Self::Slabs(slabs) => &slabs.fold.outputs,
        }
    }

    fn for_each_read(&self, visit: &mut impl FnMut(Slot)) {
        let mut read = |origin: &Origin| {
            if let Origin::Slot(slot) = origin {
                visit(*slot);
            }
        };
        match self {
            Self::Launch(launch) => launch.feeds.iter().for_each(|feed| read(&feed.origin)),
            Self::Slabs(slabs) => slabs.fold.feeds.iter().for_each(|feed| read(&feed.origin)),
            Self::Scatter(scattering) => {
                scattering.launches().flat_map(|launch| &launch.feeds).for_each(|feed| read(&feed.origin));
            }
            Self::Loop(looped) => {
                looped.initial.iter().for_each(read);
                looped.body.iter().for_each(|stage| stage.for_each_read(visit));
            }
        }
    }
}

/// For each slot, the last of these stages to write or read it.
fn last_uses(stages: &[Stage], slot_count: usize) -> SmallVec<[Option<usize>; 4]> {
    let mut last = smallvec::smallvec![None; slot_count];
    for (index, stage) in stages.iter().enumerate() {
        stage.outputs().iter().for_each(|slot| last[*slot] = Some(index));
        stage.for_each_read(&mut |slot| last[slot] = Some(index));
    }
    last
}

impl Plan<'_> {
    fn bytes(&self, slot: Slot) -> usize {
        let (ty, shape) = self.slots[slot];
        ty.size().saturating_mul(shape.iter().product())
    }
}
