//! Tells a broken law from rounding, which makes every float sum slightly depend on its order.

use kernelsmith_codegen::types::Scalar;

use super::function::Value;
use crate::ground::bytes::float;

/// A float may be off by this share of its own greatest magnitude. A fold written as a reduction is
/// off by far more, and this leaves room for functions that approximate.
const OWN_SHARE: f64 = 1e-4;
/// It may also be off by this many roundings of the greatest float that took part, as the correction
/// of a compensated sum is.
const ROUNDINGS: f64 = 8.0;
/// How far an operand is moved, in units of its last place, to see how much the results follow.
const NUDGE: u64 = 2;
/// The sides may differ by this many times as much as they move under all the nudges.
const NUDGE_MARGIN: f64 = 4.0;

fn epsilon(scalar: Scalar) -> f64 {
    match scalar {
        Scalar::F16 => half::f16::EPSILON.into(),
        Scalar::Bf16 => half::bf16::EPSILON.into(),
        Scalar::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// Whether rounding, overflow or NaN could account for the difference between a law's two sides.
///
/// `found` holds the two sides and then any partial results, as `evaluate` gave them for the operands.
pub fn explains(
    scalars: &[Scalar],
    operands: &[Value],
    found: &[Value],
    evaluate: impl Fn(&[Value]) -> Option<Vec<Value>>,
) -> bool {
    let number = |value: &Value, index: usize| float(scalars[index], value[index]);
    let magnitudes = |index| operands.iter().chain(found).filter_map(move |value| number(value, index)).map(f64::abs);
    let indices = || 0..scalars.len();
    if indices().flat_map(magnitudes).any(|magnitude| !magnitude.is_finite()) {
        return true;
    }
    let greatest = indices().flat_map(magnitudes).fold(0.0, f64::max);
    // An integer that differs is as far off as can be.
    let distance = |a: &Value, b: &Value, index: usize| match number(a, index).zip(number(b, index)) {
        _ if a[index] == b[index] => 0.0,
        Some((a, b)) if (a - b).is_finite() => (a - b).abs(),
        _ => f64::INFINITY,
    };
    let mut allowed: Vec<_> = indices()
        .map(|index| OWN_SHARE * magnitudes(index).fold(0.0, f64::max) + ROUNDINGS * epsilon(scalars[index]) * greatest)
        .collect();
    let is_covered = |allowed: &[f64]| indices().all(|index| distance(&found[0], &found[1], index) <= allowed[index]);

    // Cancellation can magnify rounding without limit, and rounding can turn a comparison that picks an
    // index. In both cases, the last digits of the operands move the results just as far.
    let mut nudged = operands.to_vec();
    for (operand, index) in (0..operands.len()).flat_map(|operand| indices().map(move |index| (operand, index))) {
        if is_covered(&allowed) {
            return true;
        }
        let Some(infinity) = scalars[index].infinity() else { continue };
        let bits = operands[operand][index];
        let magnitude = bits & ((1 << (8 * scalars[index].size() - 1)) - 1);
        for moved in [magnitude.saturating_sub(NUDGE), (magnitude + NUDGE).min(infinity - 1)] {
            nudged[operand][index] = bits - magnitude + moved;
            let Some(sides) = evaluate(&nudged) else { continue };
            for (index, allowed) in allowed.iter_mut().enumerate() {
                *allowed +=
                    NUDGE_MARGIN * distance(&sides[0], &found[0], index).max(distance(&sides[1], &found[1], index));
            }
        }
        nudged[operand][index] = bits;
    }
    is_covered(&allowed)
}
