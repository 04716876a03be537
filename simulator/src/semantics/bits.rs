//! Logic, shifts and bit fields.

use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::Register;
use crate::ptx::Type;

pub fn decode(op: &mut Operation) -> Decoded<Class> {
    let ty = op.take_type()?;
    let result = match op.name {
        "and" => op.map(|[a, b]| a & b)?,
        "or" => op.map(|[a, b]| a | b)?,
        "xor" => op.map(|[a, b]| a ^ b)?,
        "not" => op.map(|[a]| !a)?,
        "cnot" => op.map(move |[a]| u64::from(a & ty.mask() == 0))?,
        "lop3" => op.map(|[a, b, c, table]| look_up(table, [c, b, a]))?,
        // Counts are clamped to the width, not wrapped.
        "shl" => op.map(|[a, count]| a.unbounded_shl(count as u32))?,
        "shr" if ty.is_signed() => op.map(move |[a, count]| (ty.extend(a) as i64 >> (count as u32).min(63)) as u64)?,
        "shr" => op.map(move |[a, count]| (a & ty.mask()).unbounded_shr(count as u32))?,
        "shf" => funnel_shift(op)?,
        "popc" => op.map(move |[a]| (a & ty.mask()).count_ones().into())?,
        "clz" => op.map(move |[a]| ((a & ty.mask()).leading_zeros() + ty.bits - 64).into())?,
        "brev" => op.map(move |[a]| a.reverse_bits() >> (64 - ty.bits))?,
        "bfind" => {
            let as_shift = op.take("shiftamt");
            op.map(move |[a]| {
                let magnitude = if ty.value(a) < 0 { !a } else { a } & ty.mask();
                let position = magnitude.checked_ilog2();
                position.map_or(u32::MAX, |at| if as_shift { ty.bits - 1 - at } else { at }).into()
            })?
        }
        "bfe" => op.map(move |[a, start, length]| extract(ty, a, start as u8, length as u8))?,
        "bfi" => op.map(|[field, base, start, length]| {
            let start = u32::from(start as u8);
            let mask = low_bits((length as u8).into()).unbounded_shl(start);
            base & !mask | field.unbounded_shl(start) & mask
        })?,
        "bmsk" => {
            let limit = count_limit(op)?;
            op.map(move |[start, length]| low_bits(limit(length)) << limit(start))?
        }
        "szext" => {
            let limit = count_limit(op)?;
            op.map(move |[a, length]| extract(ty, a, 0, limit(length) as u8))?
        }
        "prmt" => op.map(|[a, b, selectors]| permute(join(a, b), selectors))?,
        _ => return Err(op.unknown()),
    };
    op.write(&[result])?;
    Ok(if ty.bits == 1 { Class::Compare } else { Class::Integer })
}

fn low_bits(count: u32) -> u64 {
    !u64::MAX.unbounded_shl(count)
}

fn join(low: u64, high: u64) -> u64 {
    low & low_bits(32) | high << 32
}

/// `inputs` go from the least significant bit of the table's index to the most.
fn look_up(table: u64, inputs: [u64; 3]) -> u64 {
    let matches = |row: usize| {
        (0..3).fold(u64::MAX, |all, bit| all & if row >> bit & 1 == 1 { inputs[bit] } else { !inputs[bit] })
    };
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |any, row| any | matches(row))
}

/// How `.clamp` or `.wrap` brings a count into range.
fn count_limit(op: &mut Operation) -> Decoded<impl Fn(u64) -> u32 + Copy + use<>> {
    let mask = op.choose(&[("clamp", u32::MAX), ("wrap", 31)]).ok_or_else(|| op.unknown())?;
    Ok(move |count: u64| (count as u32 & mask).min(32))
}

fn funnel_shift(op: &mut Operation) -> Decoded<Register> {
    let limit = count_limit(op)?;
    match op.take_any(&["l", "r"]) {
        Some("l") => op.map(move |[low, high, count]| join(low, high) << limit(count) >> 32),
        Some(_) => op.map(move |[low, high, count]| join(low, high) >> limit(count)),
        None => Err(op.unknown()),
    }
}

fn extract(ty: Type, value: u64, start: u8, length: u8) -> u64 {
    let shifted = (ty.value(value) >> start.min(64)) as u64;
    if length == 0 { 0 } else { Type::new(ty.kind, u32::from(length).min(64)).extend(shifted) }
}

/// Each selector's low three bits choose a byte, and its fourth spreads that byte's sign.
fn permute(bytes: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |result, index| {
        let selector = selectors >> (4 * index);
        let byte = (bytes >> (8 * (selector & 7))) as u8;
        let byte = if selector & 8 == 0 { byte } else { (byte as i8 >> 7) as u8 };
        result | u64::from(byte) << (8 * index)
    })
}
