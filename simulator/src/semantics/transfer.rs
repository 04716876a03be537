//! Moves, loads, stores and atomics.

use super::half;
use super::real::{Real, flushed};
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::memory::address::{from_generic, space_of, to_generic};
use crate::program::{Access, Action, Combine, Reduction, Register, Strength};
use crate::ptx::{Kind, Space, Type};

pub fn mov(op: &mut Operation) -> Decoded<Class> {
    let ty = op.take_type()?;
    let sources = read_elements(op, 1)?;
    let targets = op.elements(0)?.len();
    let width = ty.bits as usize / sources.len().max(targets).max(1);
    let values = match (&sources[..], targets) {
        (&[value], 1) => vec![value],
        (&[whole], 2 | 4) => {
            Vec::from_iter((0..targets).map(|index| op.compute([whole], move |[whole]| whole >> (index * width))))
        }
        (&[ref lower @ .., top], 1) if matches!(lower.len(), 1 | 3) => {
            let mask = Type::new(Kind::Unsigned, width as u32).mask();
            vec![
                lower
                    .iter()
                    .rfold(top, |high, &low| op.compute([high, low], move |[high, low]| high << width | low & mask)),
            ]
        }
        _ => return Err(op.unknown()),
    };
    op.write(&values)?;
    Ok(Class::Move)
}

fn read_elements(op: &mut Operation, index: usize) -> Decoded<Vec<Register>> {
    op.elements(index)?.iter().map(|element| op.read(element)).collect()
}

pub fn address_space(op: &mut Operation) -> Decoded<Class> {
    let space = op.take_space();
    let result = if op.name == "isspacep" {
        op.map(move |[address]| (space_of(address) == space).into())?
    } else if op.take_type()?.bits != 64 {
        return Err(op.unknown());
    } else if op.take("to") {
        op.map(move |[address]| from_generic(space, address))?
    } else {
        op.map(move |[address]| to_generic(space, address))?
    };
    op.write(&[result])?;
    Ok(Class::Move)
}

/// There are no caches here, so hints about them change nothing.
fn skip_cache_hints(op: &mut Operation) {
    let is_hint = |word: &str| {
        ["ca", "cg", "cs", "lu", "cv", "wb", "wt", "L1", "L2"].contains(&word.split("::").next().unwrap_or(word))
    };
    while op.take_with(|word| is_hint(word).then_some(())).is_some() {}
}

pub fn prefetch(op: &mut Operation) -> Decoded<Class> {
    skip_cache_hints(op);
    let space = op.take_space();
    let (address, _) = op.address(0, space)?;
    op.compute([address], |[address]| address);
    Ok(Class::Memory)
}

/// Takes the scope, and returns whether it reaches beyond the block.
pub fn take_scope(op: &mut Operation) -> bool {
    op.take_any(&["cta", "cluster", "gpu", "gl", "sys"]) != Some("cta")
}

/// Decodes what loads, stores and atomics share, and returns it with the address's register.
fn access(op: &mut Operation, address_index: usize) -> Decoded<(Access, Register)> {
    let is_non_coherent = op.take("nc") || op.name == "ldu";
    skip_cache_hints(op);
    let grid_wide = take_scope(op);
    let ordering = op.take_any(&["weak", "volatile", "relaxed", "acquire", "release", "acq_rel"]);
    if matches!(ordering, Some("release" | "acq_rel")) {
        op.emit(Action::Fence { grid_wide }, &[], &[]);
    }
    let strength = match ordering {
        None if is_non_coherent => Strength::NonCoherent,
        None | Some("weak") => Strength::Weak,
        Some(_) => Strength::Strong,
    };
    let space = op.take_space();
    let count = op.choose(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let (address, offset) = op.address(address_index, space)?;
    let acquires = grid_wide && matches!(ordering, Some("acquire" | "acq_rel"));
    let access = Access { space, offset, element: op.take_type()?, count, strength, acquires };
    match access.bytes() {
        1..=16 => {}
        32 => op.require_architecture(100)?,
        _ => return Err(op.unknown()),
    }
    Ok((access, address))
}

/// In machine code, parameters and the arguments of calls are operands or registers, so they do not count as
/// memory accesses.
fn class_of(access: Access) -> Class {
    if access.space == Space::Param { Class::Move } else { Class::Memory }
}

pub fn load(op: &mut Operation) -> Decoded<Class> {
    let (access, address) = access(op, 1)?;
    let outputs = op.outputs()?;
    if outputs.len() != access.count {
        return Err(op.unknown());
    }
    if let Some(offset) = op.parameter_offset(1, access.bytes()) {
        for (index, &output) in outputs.iter().enumerate() {
            op.emit(Action::Parameter(offset + index * access.element.bytes(), access.element), &[], &[output]);
        }
    } else {
        op.emit(Action::Load(access, op.used_bytes()), &[address], &outputs);
    }
    Ok(class_of(access))
}

pub fn store(op: &mut Operation) -> Decoded<Class> {
    let (access, address) = access(op, 0)?;
    let mut inputs = read_elements(op, 1)?;
    if inputs.len() != access.count || access.space == Space::Const {
        return Err(op.unknown());
    }
    inputs.insert(0, address);
    op.emit(Action::Store(access), &inputs, &[]);
    Ok(class_of(access))
}

pub fn atomic(op: &mut Operation) -> Decoded<Class> {
    let outputs = if op.name == "atom" { op.outputs()? } else { Vec::new() };
    let (access, address) = access(op, outputs.len())?;
    if access.count != 1 {
        return Err(op.unknown());
    }
    let first = op.input(outputs.len() + 1)?;
    let mut second = first;
    let ty = access.element;
    let combine: Combine = if ty.is_float() {
        float_addition(op, access)?
    } else if let Some(reduction) = op.choose(&Reduction::NAMES) {
        Box::new(move |old, a, _| reduction.apply(ty, old, a))
    } else {
        match op.take_any(&["exch", "cas", "inc", "dec"]).ok_or_else(|| op.unknown())? {
            "exch" => Box::new(|_, new, _| new),
            "inc" => Box::new(move |old, limit, _| if old >= limit & ty.mask() { 0 } else { old + 1 }),
            "dec" => Box::new(move |old, limit, _| if old == 0 || old > limit & ty.mask() { limit } else { old - 1 }),
            _ => {
                second = op.input(3)?;
                Box::new(move |old, expected, new| if old == expected & ty.mask() { new } else { old })
            }
        }
    };
    let access = Access { strength: Strength::Strong, ..access };
    op.emit(Action::Atomic(access, combine), &[address, first, second], &outputs);
    Ok(Class::Memory)
}

fn float_addition(op: &mut Operation, access: Access) -> Decoded<Combine> {
    if !op.take("add") {
        return Err(op.unknown());
    }
    let add = |a, b| (f32::read(a) + f32::read(b)).result();
    Ok(match access.element {
        Type::F64 => Box::new(|old, a, _| (f64::read(old) + f64::read(a)).result()),
        Type::F32 if access.space == Space::Shared => Box::new(move |old, a, _| add(old, a)),
        // In global memory the single-precision atomic flushes subnormals.
        Type::F32 => Box::new(move |old, a, _| flushed::<f32>(add(flushed::<f32>(old), flushed::<f32>(a)))),
        ty => {
            op.take("noftz");
            Box::new(move |old, a, _| half::binary(ty, [old, a], |a, b| a + b))
        }
    })
}

pub fn copy_async(op: &mut Operation) -> Decoded<Class> {
    op.require_architecture(80)?;
    if !op.take("async") {
        return Err(op.unknown());
    }
    let action = match op.take_any(&["commit_group", "wait_group", "wait_all"]) {
        Some("commit_group") => Action::CommitCopies,
        Some("wait_group") => Action::WaitForCopies(Some(op.literal(0)? as u32)),
        Some(_) => Action::WaitForCopies(None),
        None => return start_copy(op),
    };
    op.emit(action, &[], &[]);
    Ok(Class::Barrier)
}

fn start_copy(op: &mut Operation) -> Decoded<Class> {
    let bytes = op.literal(2)? as usize;
    let is_valid = matches!((op.take_any(&["ca", "cg"]), bytes), (Some("ca"), 4 | 8) | (Some(_), 16));
    let has_policy = op.take("L2::cache_hint");
    skip_cache_hints(op);
    let spaces = [op.take_space(), op.take_space()];
    if !is_valid || spaces != [Space::Shared, Space::Global] {
        return Err(op.unknown());
    }
    let mut inputs = Vec::new();
    for (index, space) in spaces.into_iter().enumerate() {
        let (base, offset) = op.address(index, space)?;
        inputs.push(op.compute([base], move |[base]| to_generic(space, base.wrapping_add_signed(offset))));
    }
    inputs.push(match op.operands.len() - usize::from(has_policy) {
        3 => op.constant(bytes as u64),
        _ if op.is_predicate(3) => {
            let ignores_source = op.input(3)?;
            op.compute([ignores_source], move |[ignores]| (!ignores & 1) * bytes as u64)
        }
        _ => op.input(3)?,
    });
    op.emit(Action::CopyAsync { bytes }, &inputs, &[]);
    Ok(Class::Memory)
}
