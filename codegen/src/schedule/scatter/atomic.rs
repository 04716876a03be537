//! Combining by one integer instruction, whose result is the same in any order.

use crate::Kernel;
use crate::fusion::Job;
use crate::ir::{Expr, ExprKind, LocalId, Stmt};
use crate::operations::Operation;
use crate::schedule::params::Params;
use crate::schedule::{Choice, Launch, Limits, Parts, THREADS};
use crate::types::Scalar;

/// For a block's own copy of a small target.
const SHARED_BYTES: usize = 16 << 10;

#[derive(Clone, Copy)]
pub struct Operator {
    function: &'static str,
    /// Only an order depends on the sign.
    signed: bool,
    scalar: Scalar,
    identity: i128,
}

impl Operator {
    /// If the function is nothing but such an instruction on its two parameters, and cannot fail.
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
        Some(Self {
            function,
            signed: scalar.is_signed() && matches!(operation, Operation::Min | Operation::Max),
            scalar,
            identity,
        })
    }
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let (length, size, tuning) =
        (job.updates().values[0].shape[1], job.fusion.inputs[1].element().size(), limits.tuning);
    let (cells, chunks) = (job.target_rows * length, job.count().div_ceil(THREADS * tuning.scatter_items));
    // A block's own copy pays only if it takes in more updates than it has cells.
    let private = cells * size <= SHARED_BYTES;
    let blocks = match private {
        true => chunks
            .min(job.count().div_ceil(4 * cells.max(1)))
            .min(limits.multiprocessors * tuning.scatter_blocks_per_sm),
        false => chunks,
    };
    params.number("count", job.count());
    params.number("cells", cells);
    params.divisor("length", length);
    let constants = [("ITEMS", tuning.scatter_items), ("OWN_CELLS", if private { SHARED_BYTES / size } else { 0 })];
    Choice::new(&constants, Launch::of(blocks))
}

pub fn parts(Operator { function, signed, scalar, identity }: Operator) -> Parts {
    let word = format!("{}{}", if signed { 'i' } else { 'u' }, 8 * scalar.size());
    let bits = identity as u64 & u64::MAX >> (64 - 8 * scalar.size());
    Parts {
        summary: "The function is one integer instruction, so atomics give the same bits in any order.",
        declarations: format!("typedef {word} Word;\nconstexpr Word IDENTITY = Word({bits:#x}u);\n\n"),
        template: include_str!("atomic.cu").replace("$ATOMIC", function),
        ..Parts::default()
    }
}
