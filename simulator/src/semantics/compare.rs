//! Comparisons and selections.

use super::convert::widen;
use super::real::{Real, flush};
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::{Reduction, Register};
use crate::ptx::Type;

// A comparison is the set of outcomes that make it true.
const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

fn outcomes(name: &str) -> Option<u64> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        _ => outcomes(name.strip_suffix('u')?)? | UNORDERED,
    })
}

#[inline]
fn holds<T: PartialOrd>(accepted: u64, a: T, b: T) -> u64 {
    let ordered = (u64::from(a < b) * LESS) | (u64::from(a == b) * EQUAL) | (u64::from(a > b) * GREATER);
    let outcome = if ordered == 0 { UNORDERED } else { ordered };
    u64::from(outcome & accepted != 0)
}

fn compare(op: &mut Operation, ty: Type, accepted: u64, inputs: [Register; 2]) -> Decoded<Register> {
    if ty.is_pair {
        return Err(op.unknown());
    }
    Ok(if ty == Type::F32 {
        let flushes = op.take("ftz");
        let inputs = inputs.map(|input| flush::<f32>(op, flushes, input));
        op.compute(inputs, move |[a, b]| holds(accepted, f32::read(a), f32::read(b)))
    } else if ty.is_float() {
        let inputs = inputs.map(|input| widen(op, ty, input));
        op.compute(inputs, move |[a, b]| holds(accepted, f64::read(a), f64::read(b)))
    } else {
        op.compute(inputs, move |[a, b]| holds(accepted, ty.sort_key(a), ty.sort_key(b)))
    })
}

pub fn set(op: &mut Operation) -> Decoded<Class> {
    let accepted = op.take_with(outcomes).ok_or_else(|| op.unknown())?;
    let truth = match (op.name == "set").then(|| op.take_type()).transpose()? {
        Some(Type::F32) => Some(1f32.result()),
        Some(ty) if ty.is_float() => return Err(op.unknown()),
        ty => ty.map(Type::mask),
    };
    let ty = op.take_type()?;
    let inputs = [op.input(1)?, op.input(2)?];
    let mut results = vec![compare(op, ty, accepted, inputs)?];
    if op.elements(0)?.len() == 2 {
        results.push(op.compute([results[0]], |[result]| !result));
    }
    if let Some(logic) = op.choose(&Reduction::NAMES) {
        let other = op.input(3)?;
        for result in &mut results {
            *result = op.compute([*result, other], move |[a, b]| logic.apply(ty, a, b));
        }
    }
    if let Some(truth) = truth {
        results[0] = op.compute([results[0]], move |[result]| (result & 1) * truth);
    }
    op.write(&results)?;
    Ok(Class::Compare)
}

pub fn select(op: &mut Operation) -> Decoded<Class> {
    op.take_type()?;
    let [a, b, mut condition] = op.inputs()?;
    if op.name == "slct" {
        let (ty, zero) = (op.take_type()?, op.constant(0));
        condition = compare(op, ty, GREATER | EQUAL, [condition, zero])?;
    }
    let result = op.compute([a, b, condition], |[a, b, condition]| if condition & 1 == 1 { a } else { b });
    op.write(&[result])?;
    Ok(Class::Compare)
}
