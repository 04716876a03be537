//! Integer arithmetic. Every instruction truncates the registers that it reads, so wrapping operations can be
//! computed in 64 bits whatever their width.

use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::{Reduction, Register};
use crate::ptx::Type;

pub fn decode(op: &mut Operation) -> Decoded<Class> {
    let ty = op.take_type()?;
    let result = match op.name {
        "add" | "addc" | "sub" | "subc" => {
            let [a, b] = op.inputs()?;
            return sum(op, ty, a, b);
        }
        "mul" | "mul24" => {
            let [a, b] = op.inputs()?;
            product(op, ty, a, b)?
        }
        "mad" | "madc" | "mad24" => {
            let [a, b, c] = op.inputs()?;
            let product = product(op, ty, a, b)?;
            return sum(op, ty, product, c);
        }
        "div" | "rem" => return divide(op, ty),
        "neg" => op.map(|[a]| a.wrapping_neg())?,
        "abs" => op.map(move |[a]| (ty.extend(a) as i64).unsigned_abs())?,
        "min" => op.map(move |[a, b]| Reduction::Min.apply(ty, a, b))?,
        "max" => op.map(move |[a, b]| Reduction::Max.apply(ty, a, b))?,
        "sad" => op.map(move |[a, b, c]| ty.sort_key(a).abs_diff(ty.sort_key(b)).wrapping_add(c))?,
        "dp4a" => {
            let [left, right] = [ty, op.take_type()?].map(|ty| Type::new(ty.kind, 8));
            op.map(move |[a, b, c]| {
                let products = [0, 8, 16, 24].map(|at| left.extend(a >> at).wrapping_mul(right.extend(b >> at)));
                products.into_iter().fold(c, u64::wrapping_add)
            })?
        }
        _ => return Err(op.unknown()),
    };
    let result = if op.take("relu") { op.compute([result], move |[a]| Reduction::Max.apply(ty, a, 0)) } else { result };
    op.write(&[result])?;
    Ok(Class::Integer)
}

fn product(op: &mut Operation, ty: Type, a: Register, b: Register) -> Decoded<Register> {
    let part = op.take_any(&["lo", "hi", "wide"]).ok_or_else(|| op.unknown())?;
    if op.name.ends_with("24") {
        let (ty, shift) = (Type::new(ty.kind, 24), if part == "hi" { 16 } else { 0 });
        return Ok(op.compute([a, b], move |[a, b]| ty.extend(a).wrapping_mul(ty.extend(b)) >> shift));
    }
    Ok(match part {
        "lo" => op.compute([a, b], |[a, b]| a.wrapping_mul(b)),
        "wide" => op.compute([a, b], move |[a, b]| ty.extend(a).wrapping_mul(ty.extend(b))),
        _ => op.compute([a, b], move |[a, b]| (ty.value(a).wrapping_mul(ty.value(b)) >> ty.bits) as u64),
    })
}

fn sum(op: &mut Operation, ty: Type, a: Register, b: Register) -> Decoded<Class> {
    let subtracts = op.name.starts_with("sub");
    let sign = if subtracts { -1 } else { 1 };
    let (reads_carry, writes_carry) = (op.name.ends_with('c'), op.take("cc"));
    let mut carry_out = None;
    let result = if op.take("sat") {
        op.compute([a, b], move |[a, b]| ty.saturate(ty.value(a) + sign * ty.value(b)))
    } else if reads_carry || writes_carry {
        let inputs = [a, b, if reads_carry { Operation::CARRY } else { op.constant(0) }];
        let exact = move |[a, b, carry]: [u64; 3]| {
            i128::from(a & ty.mask()) + sign * (i128::from(b & ty.mask()) + i128::from(carry & 1))
        };
        carry_out = writes_carry.then(|| op.compute(inputs, move |values| u64::from(exact(values) >> ty.bits != 0)));
        op.compute(inputs, move |values| exact(values) as u64)
    } else if subtracts {
        op.compute([a, b], |[a, b]| a.wrapping_sub(b))
    } else {
        op.compute([a, b], |[a, b]| a.wrapping_add(b))
    };
    op.write(&[result])?;
    if let Some(carry) = carry_out {
        op.assign(Operation::CARRY, carry);
    }
    Ok(Class::Integer)
}

/// Dividing by zero is no fault on a GPU. The result is unspecified, and here all ones.
fn divide(op: &mut Operation, ty: Type) -> Decoded<Class> {
    let wants_remainder = op.name == "rem";
    let result = op.map(move |[a, b]| match (ty.extend(a), ty.extend(b), ty.is_signed()) {
        (_, 0, _) => u64::MAX,
        (a, b, true) if wants_remainder => (a as i64).wrapping_rem(b as i64) as u64,
        (a, b, true) => (a as i64).wrapping_div(b as i64) as u64,
        (a, b, false) if wants_remainder => a % b,
        (a, b, false) => a / b,
    })?;
    op.write(&[result])?;
    // Division by a literal is a multiplication once ptxas has seen it.
    Ok(if op.literal(2).is_ok() { Class::Integer } else { Class::IntegerDivision })
}
