//! The meaning of each instruction, as the PTX manual gives it.
//!
//! Each function takes the modifiers that it understands, emits steps, and returns the class that
//! the instruction counts under. It emits at least one step.

mod bits;
mod compare;
mod control;
mod convert;
mod float;
mod half;
mod integer;
mod nan;
mod real;
mod transfer;

use crate::counts::Class;
use crate::emit::{Decoded, Operation};

pub fn decode(op: &mut Operation) -> Decoded<Class> {
    match op.name {
        "mov" => transfer::mov(op),
        "ld" | "ldu" => transfer::load(op),
        "st" => transfer::store(op),
        "atom" | "red" => transfer::atomic(op),
        "cp" => transfer::copy_async(op),
        "cvta" | "isspacep" => transfer::address_space(op),
        "prefetch" | "prefetchu" => transfer::prefetch(op),
        "cvt" => convert::decode(op),
        "setp" | "set" => compare::set(op),
        "selp" | "slct" => compare::select(op),
        "bar" | "barrier" => control::barrier(op),
        "membar" | "fence" => control::fence(op),
        "shfl" | "vote" | "match" | "redux" | "activemask" => control::collective(op),
        "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => control::flow(op),
        "and" | "or" | "xor" | "not" | "cnot" | "lop3" | "shl" | "shr" | "shf" | "popc" | "clz" | "brev" | "bfind"
        | "bfe" | "bfi" | "bmsk" | "szext" | "prmt" => bits::decode(op),
        _ if op.is_float() => float::decode(op),
        _ => integer::decode(op),
    }
}
