//! The 16-bit floats: their conversions and arithmetic.

use rustc_apfloat::ieee::{BFloat, Double, Half};
use rustc_apfloat::{Float, FloatConvert, Round};

use super::nan;
use super::real::extreme;
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::ptx::{Kind, Type};

const SIGN: u64 = 0x8000;

fn read<H: Float>(bits: u64) -> H {
    H::from_bits((bits as u16).into())
}

pub fn result<H: Float>(value: H) -> u64 {
    let bits = value.to_bits() as u64;
    if value.is_nan() { nan::unspecified::<H>(bits) } else { bits }
}

pub fn widen(kind: Kind, bits: u64) -> f64 {
    if kind == Kind::BrainFloat {
        return f32::from_bits((bits as u32) << 16).into();
    }
    let wide: Double = read::<Half>(bits).convert(&mut false).value;
    f64::from_bits(wide.to_bits() as u64)
}

pub fn narrow(kind: Kind, value: f64, mode: Round) -> u64 {
    let wide = Double::from_bits(value.to_bits().into());
    match kind {
        Kind::BrainFloat => result::<BFloat>(wide.convert_r(mode, &mut false).value),
        _ => result::<Half>(wide.convert_r(mode, &mut false).value),
    }
}

/// Applies a function of 16-bit values to a scalar, or to both halves of a pair.
pub fn each_half<const N: usize>(ty: Type, bits: [u64; N], function: impl Fn([u64; N]) -> u64) -> u64 {
    let low = function(bits) & 0xffff;
    if ty.is_pair { low | function(bits.map(|bits| bits >> 16)) << 16 } else { low }
}

/// A double holds a sum or product closely enough that rounding twice does no harm.
pub fn binary(ty: Type, bits: [u64; 2], function: impl Fn(f64, f64) -> f64) -> u64 {
    each_half(ty, bits, |[a, b]| {
        narrow(ty.kind, function(widen(ty.kind, a), widen(ty.kind, b)), Round::NearestTiesToEven)
    })
}

/// A result that needs no rounding, but may be a NaN.
fn exact(kind: Kind, bits: u64) -> u64 {
    if kind == Kind::BrainFloat { result(read::<BFloat>(bits)) } else { result(read::<Half>(bits)) }
}

fn fused<H: Float>([a, b, c]: [u64; 3]) -> u64 {
    result(read::<H>(a).mul_add(read(b), read(c)).value)
}

pub fn arithmetic(op: &mut Operation, ty: Type) -> Decoded<Class> {
    if ty.kind == Kind::BrainFloat {
        op.require_architecture(80)?;
    }
    op.take("rn");
    let result = match op.name {
        "add" => op.map(move |bits| binary(ty, bits, |a, b| a + b))?,
        "sub" => op.map(move |bits| binary(ty, bits, |a, b| a - b))?,
        "mul" => op.map(move |bits| binary(ty, bits, |a, b| a * b))?,
        "min" | "max" => {
            let (is_max, keeps_nan) = (op.name == "max", op.take("NaN"));
            let pick = move |[a, b]: [u64; 2]| match extreme(widen(ty.kind, a), widen(ty.kind, b), is_max, keeps_nan) {
                picked if picked.is_nan() && keeps_nan => nan::canonical(16),
                picked => narrow(ty.kind, picked, Round::NearestTiesToEven),
            };
            op.map(move |bits| each_half(ty, bits, pick))?
        }
        "fma" if ty.kind == Kind::BrainFloat => op.map(move |bits| each_half(ty, bits, fused::<BFloat>))?,
        "fma" => op.map(move |bits| each_half(ty, bits, fused::<Half>))?,
        "neg" => op.map(move |bits| each_half(ty, bits, |[a]| exact(ty.kind, a ^ SIGN)))?,
        "abs" => op.map(move |bits| each_half(ty, bits, |[a]| exact(ty.kind, a & !SIGN)))?,
        _ => return Err(op.unknown()),
    };
    op.write(&[result])?;
    Ok(Class::Fp16)
}
