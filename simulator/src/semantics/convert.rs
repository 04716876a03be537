//! `cvt`. Floats pass through double precision, which holds each of them exactly.

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

use super::real::{ROUNDINGS, Real, flush, redirect, saturate};
use super::{half, nan};
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::Register;
use crate::ptx::{Kind, Type};

pub fn decode(op: &mut Operation) -> Decoded<Class> {
    let (to, from) = (op.take_type()?, op.take_type()?);
    if to.kind == Kind::BrainFloat || from.kind == Kind::BrainFloat {
        op.require_architecture(80)?;
    }
    if !to.is_float() && !from.is_float() {
        let result = if op.take("sat") {
            op.map(move |[a]| to.saturate(from.value(a)))?
        } else {
            op.map(move |[a]| to.extend(from.extend(a)))?
        };
        op.write(&[result])?;
        return Ok(Class::Integer);
    }
    let flushes = op.take("ftz");
    let mode = op.choose(&ROUNDINGS).unwrap_or(Round::NearestTiesToEven);
    let result = if to.is_pair {
        let inputs = op.inputs()?.map(|input| widen(op, from, input));
        let narrow = narrow_to_half(op, to, mode);
        op.compute(inputs, move |[high, low]| narrow(high) << 16 | narrow(low))
    } else if from.is_float() {
        let [input] = op.inputs()?;
        let input = flush::<f32>(op, flushes && from == Type::F32, input);
        let wide = widen(op, from, input);
        let wide = round_to_integer(op, wide);
        if to.is_float() { narrow(op, to, wide, mode) } else { to_integer(op, to, from, wide) }
    } else {
        from_integer(op, to, from, mode)?
    };
    let result = flush::<f32>(op, flushes && to == Type::F32, result);
    op.write(&[result])?;
    Ok(Class::Conversion)
}

pub fn widen(op: &mut Operation, from: Type, value: Register) -> Register {
    match from {
        Type::F64 => value,
        Type::F32 => op.compute([value], |[a]| f64::from(f32::read(a)).to_bits()),
        _ => op.compute([value], move |[a]| half::widen(from.kind, a).to_bits()),
    }
}

fn round_to_integer(op: &mut Operation, wide: Register) -> Register {
    match op.take_any(&["rni", "rzi", "rmi", "rpi"]) {
        Some("rni") => op.compute([wide], |[a]| f64::read(a).round_ties_even().to_bits()),
        Some("rzi") => op.compute([wide], |[a]| f64::read(a).trunc().to_bits()),
        Some("rmi") => op.compute([wide], |[a]| f64::read(a).floor().to_bits()),
        Some(_) => op.compute([wide], |[a]| f64::read(a).ceil().to_bits()),
        None => wide,
    }
}

fn narrow(op: &mut Operation, to: Type, wide: Register, mode: Round) -> Register {
    let wide = saturate::<f64>(op, wide);
    match to {
        Type::F64 => op.compute([wide], |[a]| f64::read(a).result()),
        Type::F32 if mode == Round::NearestTiesToEven => op.compute([wide], |[a]| f32::nearest(f64::read(a)).result()),
        Type::F32 => op.compute([wide], move |[a]| {
            let nearest = f32::nearest(f64::read(a));
            redirect(nearest, f64::from(nearest).partial_cmp(&f64::read(a)), mode)
        }),
        _ => {
            let narrow = narrow_to_half(op, to, mode);
            op.compute([wide], move |[a]| narrow(a))
        }
    }
}

fn narrow_to_half(op: &mut Operation, to: Type, mode: Round) -> impl Fn(u64) -> u64 + use<> {
    let largest = half::widen(to.kind, half::narrow(to.kind, f64::MAX, Round::TowardZero));
    let highest = if op.take("satfinite") { largest } else { f64::INFINITY };
    let rectifies = op.take("relu");
    let lowest = if rectifies { 0.0 } else { -highest };
    move |wide| match f64::read(wide) {
        value if value.is_nan() && rectifies => nan::canonical(16),
        value => half::narrow(to.kind, value.clamp(lowest, highest), mode),
    }
}

/// A conversion to an integer always saturates. A NaN gives 0, unless either type has 64 bits. In that case it
/// gives the top bit alone.
fn to_integer(op: &mut Operation, to: Type, from: Type, wide: Register) -> Register {
    op.take("sat");
    let for_nan = if from.bits == 64 || to.bits == 64 { to.extend(1 << (to.bits - 1)) } else { 0 };
    op.compute([wide], move |[a]| match f64::read(a) {
        value if value.is_nan() => for_nan,
        value if value < 0.0 => to.saturate((value as i64).into()),
        value => to.saturate((value as u64).into()),
    })
}

fn from_integer(op: &mut Operation, to: Type, from: Type, mode: Round) -> Decoded<Register> {
    fn rounded<S: Float>(value: i128, mode: Round) -> u64 {
        S::from_i128_r(value, mode).value.to_bits() as u64
    }
    if from.bits <= 32 {
        let wide = op.map(move |[a]| (from.extend(a) as i64 as f64).to_bits())?;
        return Ok(narrow(op, to, wide, mode));
    }
    let is_nearest = mode == Round::NearestTiesToEven;
    let convert: fn(i128, Round) -> u64 = match to {
        Type::F32 if is_nearest => |value, _| (value as f32).result(),
        Type::F64 if is_nearest => |value, _| (value as f64).result(),
        Type::F32 => rounded::<Single>,
        Type::F64 => rounded::<Double>,
        Type { kind: Kind::BrainFloat, .. } => rounded::<BFloat>,
        _ => rounded::<Half>,
    };
    op.map(move |[a]| convert(from.value(a), mode))
}
