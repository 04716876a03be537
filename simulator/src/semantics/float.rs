//! Single- and double-precision arithmetic.

use std::num::FpCategory;

use rustc_apfloat::{Float as _, Round};

use super::real::{ROUNDINGS, Real, extreme, flush, flushed, redirect, saturate};
use super::{half, nan};
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::Register;
use crate::ptx::Type;

pub fn decode(op: &mut Operation) -> Decoded<Class> {
    match op.take_type()? {
        Type::F32 => arithmetic::<f32>(op, Class::Fp32),
        Type::F64 => arithmetic::<f64>(op, Class::Fp64),
        ty => half::arithmetic(op, ty),
    }
}

fn arithmetic<F: Real>(op: &mut Operation, class: Class) -> Decoded<Class> {
    if op.name == "testp" {
        return classify::<F>(op);
    }
    let flushes = op.take("ftz");
    let inputs = Vec::from_iter(op.input_list()?.into_iter().map(|input| flush::<F>(op, flushes, input)));
    let approximates = op.take("approx");
    let result = match op.choose(&ROUNDINGS) {
        None if approximates => approximate::<F>(op, &inputs, flushes && class == Class::Fp64)?,
        None | Some(Round::NearestTiesToEven) => nearest::<F>(op, &inputs)?,
        Some(mode) => directed::<F>(op, &inputs, mode)?,
    };
    let result = flush::<F>(op, flushes, result);
    let result = saturate::<F>(op, result);
    op.write(&[result])?;
    let is_special = approximates || matches!(op.name, "div" | "rcp" | "sqrt");
    Ok(if is_special { Class::Special } else { class })
}

fn apply<F: Real, const N: usize>(
    op: &mut Operation,
    inputs: [Register; N],
    function: impl Fn([F; N]) -> F + Send + Sync + 'static,
) -> Register {
    op.compute(inputs, move |bits| function(std::array::from_fn(|index| F::read(bits[index]))).result())
}

fn nearest<F: Real>(op: &mut Operation, inputs: &[Register]) -> Decoded<Register> {
    Ok(match (op.name, inputs) {
        ("add", &[a, b]) => apply::<F, _>(op, [a, b], |[a, b]| a + b),
        ("sub", &[a, b]) => apply::<F, _>(op, [a, b], |[a, b]| a - b),
        ("mul", &[a, b]) => apply::<F, _>(op, [a, b], |[a, b]| a * b),
        ("fma" | "mad", &[a, b, c]) => apply::<F, _>(op, [a, b, c], |[a, b, c]| a.mul_add(b, c)),
        ("div", &[a, b]) => {
            op.take("full");
            apply::<F, _>(op, [a, b], |[a, b]| a / b)
        }
        ("rcp", &[a]) => apply::<F, _>(op, [a], |[a]| a.recip()),
        ("sqrt", &[a]) => apply::<F, _>(op, [a], |[a]| a.sqrt()),
        ("neg", &[a]) => op.compute([a], |[a]| match F::read(a).is_nan() {
            true => nan::unspecified::<F::Soft>(F::raw(!a)),
            false => a ^ F::sign_bit(),
        }),
        // `abs.f64` passes a NaN through, sign and all.
        ("abs", &[a]) if F::Soft::BITS == 64 => {
            op.compute([a], |[a]| if F::read(a).is_nan() { a } else { a & !F::sign_bit() })
        }
        ("abs", &[a]) => apply::<F, _>(op, [a], |[a]| a.abs()),
        ("copysign", &[a, b]) => op.compute([a, b], |[sign, b]| sign & F::sign_bit() | b & !F::sign_bit()),
        ("min" | "max", &[first, ref rest @ ..]) if matches!(rest.len(), 1 | 2) => {
            let (is_max, keeps_nan) = (op.name == "max", op.take("NaN"));
            let pick = move |[a, b]: [u64; 2]| match extreme(F::read(a), F::read(b), is_max, keeps_nan) {
                picked if picked.is_nan() && keeps_nan => nan::canonical(F::Soft::BITS),
                picked => picked.result(),
            };
            rest.iter().fold(first, |a, &b| op.compute([a, b], pick))
        }
        _ => return Err(op.unknown()),
    })
}

fn directed<F: Real>(op: &mut Operation, inputs: &[Register], mode: Round) -> Decoded<Register> {
    let divide = move |[a, b]: [u64; 2]| F::soft_result(F::soft(a).div_r(F::soft(b), mode).value);
    Ok(match (op.name, inputs) {
        ("add", &[a, b]) => op.compute([a, b], move |[a, b]| F::soft_result(F::soft(a).add_r(F::soft(b), mode).value)),
        ("sub", &[a, b]) => op.compute([a, b], move |[a, b]| F::soft_result(F::soft(a).sub_r(F::soft(b), mode).value)),
        ("mul", &[a, b]) => op.compute([a, b], move |[a, b]| F::soft_result(F::soft(a).mul_r(F::soft(b), mode).value)),
        ("fma" | "mad", &[a, b, c]) => op.compute([a, b, c], move |bits| directed_fma::<F>(bits, mode)),
        ("div", &[a, b]) => op.compute([a, b], divide),
        ("rcp", &[b]) => {
            let one = op.constant(F::one().result());
            op.compute([one, b], divide)
        }
        ("sqrt", &[a]) => op.compute([a], move |[a]| directed_sqrt(F::read(a), mode)),
        _ => return Err(op.unknown()),
    })
}

fn directed_fma<F: Real>(bits: [u64; 3], mode: Round) -> u64 {
    // `expf` comes through here. A double that lies strictly between two singles is on the same
    // side of each as the exact result, which spares most calls the software path.
    let [a, b, c] = bits.map(|bits| F::read(bits).into());
    let wide = f64::mul_add(a, b, c);
    let nearest = F::nearest(wide);
    match nearest.into().partial_cmp(&wide) {
        Some(error) if error.is_ne() => redirect(nearest, Some(error), mode),
        _ => {
            let [a, b, c] = bits.map(F::soft);
            F::soft_result(a.mul_add_r(b, c, mode).value)
        }
    }
}

fn directed_sqrt<F: Real>(value: F, mode: Round) -> u64 {
    let root = value.sqrt();
    // Scaling small values keeps the residual from underflowing.
    let scale = if value < F::one() { 2f64.powi(200) } else { 1.0 };
    let scaled_root = root.into() * scale;
    let residual = scaled_root.mul_add(scaled_root, -value.into() * scale * scale);
    redirect(root, residual.partial_cmp(&0.0), mode)
}

/// The manual bounds these results' errors without fixing their bits, so they are rounded from
/// double precision. The `coarse` double-precision forms see and give only the upper 32 bits.
fn approximate<F: Real>(op: &mut Operation, inputs: &[Register], coarse: bool) -> Decoded<Register> {
    let function: fn(f64) -> f64 = match (op.name, inputs) {
        ("div", &[a, b]) => {
            // The quotient is a product with the reciprocal, and is lost when that underflows.
            let underflows = |b: F| F::read(flushed::<F>(b.recip().result())).is_zero();
            return Ok(apply::<F, _>(
                op,
                [a, b],
                move |[a, b]| {
                    if underflows(b) { a * F::zero().copysign(b) } else { a / b }
                },
            ));
        }
        ("rcp", [_]) => f64::recip,
        ("sqrt", [_]) => f64::sqrt,
        ("rsqrt", [_]) => |value| value.sqrt().recip(),
        ("sin", [_]) => f64::sin,
        ("cos", [_]) => f64::cos,
        ("tanh", [_]) => f64::tanh,
        ("ex2", [_]) => f64::exp2,
        ("lg2", [_]) => f64::log2,
        _ => return Err(op.unknown()),
    };
    let kept = if coarse { u64::MAX << 32 } else { u64::MAX };
    Ok(op.compute([inputs[0]], move |[a]| match F::nearest(function(F::read(a & kept).into())) {
        value if value.is_nan() && coarse => nan::canonical(64) & kept,
        value => value.result() & kept,
    }))
}

fn classify<F: Real>(op: &mut Operation) -> Decoded<Class> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let tests: [(&str, &[FpCategory]); 6] = [
        ("finite", &[Zero, Subnormal, Normal]),
        ("infinite", &[Infinite]),
        ("number", &[Zero, Subnormal, Normal, Infinite]),
        ("notanumber", &[Nan]),
        // The manual counts zeros as normal.
        ("normal", &[Zero, Normal]),
        ("subnormal", &[Subnormal]),
    ];
    let accepted = op.choose(&tests).ok_or_else(|| op.unknown())?;
    let result = op.map(move |[a]| accepted.contains(&F::read(a).classify()).into())?;
    op.write(&[result])?;
    Ok(Class::Compare)
}
