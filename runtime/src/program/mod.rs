//! A program is a plan as data: a list of commands over numbered buffers.
//!
//! Every decision is already in it. It holds no addresses or values, so any arrays of the same shapes
//! can use it. The planner makes one, the interpreter runs it, and `explain` prints it.

mod chain;
mod interpreter;
mod slabs;

use std::ops::Range;

use kernelsmith_codegen::fusion::{Along, Edge, Fusion, Input, Pattern, Source, Stretch};
use kernelsmith_codegen::geometry::{Shape, Strides, row_major};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

pub use chain::Chain;
pub use interpreter::{Arguments, Interpreter, Rehearsed};
pub use slabs::{Slabs, Summary};

use crate::backend::{Counting, Part, Wavefront};
use crate::ground::arrangement::Arrangement;
use crate::kernel::registry::Registered;

/// The number of one of a program's buffers.
pub type BufferId = usize;
pub type BufferIds = SmallVec<[BufferId; 4]>;

#[derive(Default)]
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub commands: Vec<Command>,
    /// They stand apart from the commands that start them, so that nothing recurses on their depth.
    pub loops: Vec<Loop>,
    /// One for each component of the result, and all different.
    pub results: BufferIds,
    /// The passes are numbered from zero up to this.
    pub pass_count: usize,
    pub can_fail: bool,
}

/// A dense, row-major array. `Allocate` or a [`Rename`] says which memory it stands for.
#[derive(Clone, PartialEq)]
pub struct Buffer {
    pub ty: Type,
    pub shape: Shape,
}

pub enum Command {
    /// Finds memory for a buffer, unless it is a result that the caller has given a target for.
    Allocate(BufferId),
    Free(BufferId),
    Launch(Box<Pass>),
    /// Many launches, which a few sizes describe.
    Slabs(Box<Slabs>),
    /// Several passes, which the CPU takes a few rows at a time.
    Chain(Box<Chain>),
    /// Runs the loop with this number.
    Loop(usize),
}

/// One run of a fusion over a domain.
#[derive(Clone)]
pub struct Pass {
    pub number: usize,
    pub fusion: Fusion,
    /// The same as the fusion's kernels.
    pub functions: SmallVec<[&'static Registered; 2]>,
    pub domain: Shape,
    pub along: Along,
    /// For a scatter, how many rows its target has.
    pub target_rows: usize,
    /// One for each of the fusion's inputs.
    pub feeds: Vec<Feed>,
    pub outputs: BufferIds,
    /// If the pass writes only a part of each output, how many bytes into it each part starts. Otherwise it is empty.
    pub output_starts: Vec<isize>,
    /// As in a job.
    pub output_strides: Vec<Strides>,
    /// If this is set, the pass runs only in this many first steps of its loop. It is a copy whose
    /// two sides are the same memory after that.
    pub first_steps: Option<usize>,
    /// If this is set, the pass runs only in these turns of its loop.
    pub turns: Option<Turns>,
    /// It is set for a time block, and for a map whose first axis is the step.
    pub stretch: Option<Box<Stretch>>,
}

/// Some evenly spaced turns of a loop.
#[derive(Clone, Copy)]
pub struct Turns {
    pub first: usize,
    pub every: usize,
    pub count: usize,
}

impl Turns {
    /// How many of them come before a turn.
    pub fn before(self, turn: usize) -> usize {
        turn.saturating_sub(self.first).div_ceil(self.every).min(self.count)
    }
}

/// Where one input of a pass comes from.
#[derive(Clone, Default)]
pub struct Feed {
    pub place: Place,
    /// How many bytes past that place its first element is. For a position, this is its first value.
    pub start: isize,
    /// Whether it is read through a view. A position may then read any element, and not just its own.
    pub is_viewed: bool,
    pub value: Value,
    pub shape: Shape,
    pub strides: Strides,
    pub edges: SmallVec<[Edge; 6]>,
}

/// Where an input's elements are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Place {
    /// It has none in memory.
    #[default]
    Nowhere,
    /// The array argument with this number.
    Argument(usize),
    Buffer(BufferId),
}

/// An input's plain value, or a window's values beyond its edges.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Value {
    #[default]
    Absent,
    /// The value argument with this number.
    Argument(usize),
    /// The number of the step, in the running loop that has this many others around it. For a position in a map
    /// whose first axis is the step, it is that of the stretch's first step.
    StepNumber { depth: usize },
}

/// A turn is one run of the body. It takes one step, or several if those are merged.
pub struct Loop {
    /// For a loop that has a test, this is the most that it takes.
    pub steps: usize,
    pub counting: Counting,
    pub blocking: Blocking,
    /// Gives the loop's own buffers their memory, before the first turn.
    pub enter: Vec<Rename>,
    pub body: Vec<Command>,
    /// Makes a turn's results the state, and hands on the memory that is free.
    pub rotate: Vec<Rename>,
    /// The memory that it needs besides that of its results.
    pub spares: Vec<BufferId>,
    pub stop: Option<Stop>,
    pub record: Option<Record>,
    /// Whether its outputs may be its initial arrays, as long as nothing fails.
    pub can_run_in_place: bool,
}

/// How a loop stops early. Each of its turns is one step.
pub struct Stop {
    /// They come before each step, and set the flag if that step is not to be taken.
    pub test: Vec<Command>,
    pub flag: BufferId,
    /// They copy the state to the loop's outputs, and last of all store the step's number, which is then the count.
    pub exit: Vec<Command>,
}

/// What a loop adds to its traces.
pub struct Record {
    /// The steps from one row to the next.
    pub every: usize,
    /// They follow each step that ends a row. Where steps are merged there are none, and the body writes the rows.
    pub commands: Vec<Command>,
    /// These have no memory of their own. Each stands for the next row of its trace.
    pub rows: BufferIds,
    pub traces: BufferIds,
}

impl Record {
    /// How many rows these steps end.
    pub fn due_in(&self, steps: Range<usize>) -> usize {
        steps.end / self.every - steps.start / self.every
    }
}

/// Makes a buffer stand for the memory that is now at a place. The renames of a list all happen at once.
#[derive(Clone, Copy)]
pub struct Rename {
    pub buffer: BufferId,
    pub from: Place,
}

/// Whether several steps of a loop share one pass over memory.
pub enum Blocking {
    /// They do not, for this reason.
    Unblocked(String),
    /// The CPU is given the passes of this many turns at once. There is a part for each pass of the body, and then
    /// for each of the record.
    Wavefront { steps: usize, wavefront: Wavefront, parts: Vec<Part> },
    /// The body has one time block, which takes this many steps. Its other passes run once for each `stretch` steps.
    Merged { steps: usize, stretch: usize },
}

impl Buffer {
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.ty.size().saturating_mul(self.count())
    }
}

impl Feed {
    pub fn dense(place: Place, shape: &Shape) -> Self {
        Self { place, shape: shape.clone(), strides: row_major(shape), ..Self::default() }
    }

    /// Whether two streams give the same element at each position.
    pub fn reads_as(&self, other: &Self) -> bool {
        (self.place, self.start, &self.strides) == (other.place, other.start, &other.strides)
    }
}

impl Pass {
    pub fn new(pattern: Pattern, domain: &Shape) -> Box<Self> {
        let (functions, along, feeds, outputs, output_starts, output_strides) = Default::default();
        let (fusion, domain) = (Fusion::new(pattern), domain.clone());
        Box::new(Self {
            number: 0,
            fusion,
            functions,
            domain,
            along,
            target_rows: 0,
            feeds,
            outputs,
            output_starts,
            output_strides,
            first_steps: None,
            turns: None,
            stretch: None,
        })
    }

    pub fn add_input(&mut self, input: Input, feed: Feed) -> Source {
        self.fusion.inputs.push(input);
        self.feeds.push(feed);
        Source::Input(self.feeds.len() - 1)
    }

    pub fn add_output(&mut self, source: Source, buffer: BufferId) {
        self.fusion.outputs.push(source);
        self.outputs.push(buffer);
    }

    /// Has each output written to an arrangement within its buffer. Each has the domain's shape.
    pub fn place_outputs(&mut self, places: &[Arrangement]) {
        let sizes = self.fusion.outputs.iter().map(|output| self.fusion.type_of(*output).size() as isize);
        self.output_starts = places.iter().zip(sizes).map(|(place, size)| place.offset * size).collect();
        if !places.iter().all(Arrangement::is_dense) {
            self.output_strides = places.iter().map(|place| place.strides.clone()).collect();
        }
    }

    pub fn writes_parts(&self) -> bool {
        !self.output_starts.is_empty()
    }

    #[inline]
    pub fn has_nothing_to_do(&self) -> bool {
        self.domain.contains(&0) || (matches!(self.fusion.pattern, Pattern::TopK { .. }) && self.along.k == 0)
    }

    pub fn is_copy(&self) -> bool {
        self.fusion.pattern == Pattern::Map && self.fusion.steps.is_empty() && !self.writes_parts()
    }
}

impl Command {
    /// The one pass of a launch. For slabs, this is the fold.
    pub fn pass(&self) -> Option<&Pass> {
        match self {
            Self::Launch(pass) => Some(pass),
            Self::Slabs(slabs) => Some(&slabs.fold),
            Self::Allocate(_) | Self::Free(_) | Self::Chain(_) | Self::Loop(_) => None,
        }
    }
}

impl Loop {
    pub fn commands_mut(&mut self) -> impl Iterator<Item = &mut Command> {
        let (test, exit) = self.stop.as_mut().map(|stop| (&mut stop.test, &mut stop.exit)).unzip();
        [test, Some(&mut self.body), self.record.as_mut().map(|record| &mut record.commands), exit]
            .into_iter()
            .flatten()
            .flatten()
    }

    pub fn steps_per_turn(&self) -> usize {
        match self.blocking {
            Blocking::Merged { steps, .. } => steps,
            Blocking::Unblocked(_) | Blocking::Wavefront { .. } => 1,
        }
    }

    pub fn turns(&self) -> usize {
        self.steps.div_ceil(self.steps_per_turn())
    }
}
