//! A scatter whose function is one integer instruction. The result is then the same in any order, so atomics serve.

use super::values_input;
use crate::Kernel;
use crate::fusion::Job;
use crate::ir::{Expr, ExprKind, LocalId, Stmt};
use crate::operations::Operation;
use crate::schedule::glue::Evaluation;
use crate::schedule::params::Params;
use crate::schedule::source::Parts;
use crate::schedule::{Choice, Launch, Limits, Schedule};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Atomic {
    instruction: Instruction,
    threads: usize,
    /// The updates that a thread has in flight.
    items: usize,
    /// The room in a block's own copy of the target, in shared memory. It is 0 if the target is too large for one.
    own_cells: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// CUDA's name for it.
    function: &'static str,
    /// Whether it must see its operands as signed. Only a minimum or a maximum depends on the sign.
    signed: bool,
    bits: usize,
    /// The bits of the value that leaves any other unchanged.
    identity: u64,
}

impl Instruction {
    /// Gives `None` unless the function is nothing but one instruction on its two parameters, and cannot fail.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let scalar = kernel.function.result.scalar().filter(|scalar| scalar.is_integer() && scalar.size() >= 4)?;
        let [Stmt::Return(Some(Expr { kind: ExprKind::Operation(operation, operands), .. }))] =
            &kernel.function.body[..]
        else {
            return None;
        };
        let parameter =
            |operand: &Expr| if let ExprKind::Local(LocalId(local)) = operand.kind { Some(local) } else { None };
        if !matches!(operands.iter().map(parameter).collect::<Option<Vec<_>>>()?[..], [0, 1] | [1, 0]) {
            return None;
        }
        let (function, identity) = match operation {
            Operation::Add | Operation::WrappingAdd => ("atomicAdd", 0),
            Operation::BitOr => ("atomicOr", 0),
            Operation::BitXor => ("atomicXor", 0),
            Operation::BitAnd => ("atomicAnd", -1),
            Operation::Min => ("atomicMin", scalar.range().1),
            Operation::Max => ("atomicMax", scalar.range().0),
            _ => return None,
        };
        let (signed, bits) =
            (scalar.is_signed() && matches!(operation, Operation::Min | Operation::Max), 8 * scalar.size());
        Some(Self { function, signed, bits, identity: identity as u64 & u64::MAX >> (64 - bits) })
    }
}

pub fn choose(job: &Job, instruction: Instruction, limits: &Limits, params: &mut Params) -> Choice {
    let (length, size) = (job.updates().values[0].shape[1], job.fusion.inputs[values_input(0)].element().size());
    let tuning = &limits.tuning;
    let (threads, items, room) = (tuning.scatter_threads, tuning.scatter_items, tuning.scatter_own_bytes / size);
    let (cells, chunks) = (job.target_rows * length, job.count().div_ceil(threads * items));
    let (own_cells, blocks) = if cells <= room {
        // A block's own copy pays only if the block takes in several updates for each of its cells.
        let worthwhile = job.count().div_ceil(4 * cells.max(1));
        (room, chunks.min(worthwhile).min(limits.multiprocessors * tuning.scatter_blocks_per_sm))
    } else {
        (0, chunks)
    };
    params.number("count", job.count());
    params.number("cells", cells);
    params.divisor("length", length);
    let schedule = Atomic { instruction, threads, items, own_cells };
    Choice::one_launch(Schedule::AtomicScatter(schedule), Launch::new(blocks, threads))
}

impl Atomic {
    pub fn parts(&self) -> Parts {
        let Instruction { function, signed, bits, identity } = self.instruction;
        let sign = if signed { 'i' } else { 'u' };
        let summary = "The function is one integer instruction, so atomics give the same bits in any order.";
        let constants = [("ITEMS", self.items), ("OWN_CELLS", self.own_cells)];
        Parts {
            declarations: format!("typedef {sign}{bits} Word;\nconstexpr Word IDENTITY = Word({identity:#x}u);\n\n"),
            evaluation: Evaluation::Nothing,
            values: vec![("ATOMIC", function.into())],
            ..Parts::new(summary, self.threads, &constants, include_str!("atomic.cu"))
        }
    }
}
