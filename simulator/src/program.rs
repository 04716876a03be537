//! A kernel in the form that the machine runs.
//!
//! Calls are inlined, and every operand is a register: literals and special registers are presets.
//! One PTX instruction may become several steps, of which the last carries its [`Class`].

use std::sync::Arc;

use smallvec::SmallVec;

use crate::counts::Class;
use crate::lanes::Lanes;
use crate::ptx::{Space, Type};

pub type Register = u32;
pub type Registers = SmallVec<[Register; 4]>;

/// Computes a row from the register file and the numbers of the input registers.
pub type Compute = Box<dyn Fn(&[Lanes], &[Register]) -> Lanes + Send + Sync>;

/// Computes what an atomic stores, from the old value and two operands.
pub type Combine = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub struct Kernel {
    pub name: String,
    pub source: Arc<str>,
    pub steps: Vec<Step>,
    pub register_count: usize,
    pub presets: Vec<(Register, Preset)>,
    pub parameters: Vec<Extent>,
    /// The first is dynamic shared memory, whose size the launch gives.
    pub shared: Vec<Extent>,
    pub local_bytes: usize,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
}

/// A variable's place among the others of its space.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub offset: usize,
    pub size: usize,
}

pub struct Step {
    pub action: Action,
    pub guard: Option<Guard>,
    pub inputs: Registers,
    pub outputs: Registers,
    pub class: Option<Class>,
    /// Of the diverged paths of a warp, the one of lowest rank runs first.
    pub rank: u32,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Register,
    pub negated: bool,
}

pub enum Action {
    Compute(Compute),
    /// Reads a kernel parameter at a fixed offset.
    Parameter(usize, Type),
    /// The input is the address. The mask has a bit for each byte whose value the kernel uses.
    Load(Access, u32),
    /// Inputs: the address, then the elements.
    Store(Access),
    /// Inputs: the address and two operands.
    Atomic(Access, Combine),
    /// Inputs: the shared address, the global address, and how many of the bytes are not zero fill.
    CopyAsync {
        bytes: usize,
    },
    CommitCopies,
    /// Waits until at most this many groups are pending, or else for every copy.
    WaitForCopies(Option<u32>),
    Fence {
        grid_wide: bool,
    },
    /// With several edges, the input chooses one.
    Jump(Vec<Edge>),
    Exit,
    /// Inputs: the barrier's number, the thread count (0 for the whole block) and a predicate.
    Barrier(Barrier),
    /// Inputs: the member mask, then the operands.
    Collective(Collective),
    ActiveMask,
    Clock,
    Sleep,
    Trap,
    /// Inputs: the addresses of the condition's text and of the file name, and the line.
    FailedAssertion,
    /// Inputs: the addresses of the format and of the arguments.
    Print,
}

#[derive(Clone, Copy)]
pub struct Edge {
    pub target: usize,
    /// A loop's back edge ranks after the loop's body, so that each iteration starts converged.
    pub rank: u32,
}

#[derive(Clone, Copy)]
pub struct Access {
    pub space: Space,
    pub offset: i64,
    pub element: Type,
    pub count: usize,
    pub strength: Strength,
    /// It acts as a grid-wide fence for the accesses that follow it.
    pub acquires: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    Weak,
    /// Atomic, volatile, relaxed, acquiring or releasing: two of these never race.
    Strong,
    /// `ld.global.nc`, which promises that the launch does not write the bytes.
    NonCoherent,
}

#[derive(Clone, Copy)]
pub struct Barrier {
    pub kind: BarrierKind,
    /// Whether all threads must arrive through the same instruction.
    pub aligned: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BarrierKind {
    Sync,
    Arrive,
    Count,
    All,
    Any,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny(Type),
    MatchAll(Type),
    Reduce(Reduction, Type),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// A register whose value is set before a block starts. An axis is 0, 1 or 2.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Preset {
    Constant(u64),
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
    Warp,
    Sm,
    DynamicSharedBytes,
}

impl Extent {
    /// The place of a variable that follows the given ones.
    pub fn after(others: &[Self], size: usize, alignment: usize) -> Self {
        Self { offset: Self::end_of(others).next_multiple_of(alignment), size }
    }

    pub fn end_of(extents: &[Self]) -> usize {
        extents.last().map_or(0, |last| last.offset + last.size)
    }
}

impl Kernel {
    pub fn static_shared_bytes(&self) -> usize {
        Extent::end_of(&self.shared)
    }
}

impl Access {
    pub fn bytes(&self) -> usize {
        self.element.bytes() * self.count
    }
}

impl Reduction {
    pub const NAMES: [(&str, Self); 6] = [
        ("add", Self::Add),
        ("min", Self::Min),
        ("max", Self::Max),
        ("and", Self::And),
        ("or", Self::Or),
        ("xor", Self::Xor),
    ];

    #[inline]
    pub fn apply(self, ty: Type, a: u64, b: u64) -> u64 {
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => std::cmp::min_by_key(a, b, |&value| ty.sort_key(value)),
            Self::Max => std::cmp::max_by_key(a, b, |&value| ty.sort_key(value)),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// Names a line of PTX and quotes it, for a message.
pub fn quote_line(source: &str, line: u32) -> String {
    let text = source.lines().nth(line.saturating_sub(1) as usize).unwrap_or_default();
    format!("PTX line {line}: {}", Vec::from_iter(text.split_whitespace()).join(" "))
}
