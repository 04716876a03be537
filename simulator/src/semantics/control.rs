//! Branches, barriers, fences and warp collectives.

use super::transfer::take_scope;
use crate::counts::Class;
use crate::emit::{Decoded, Operation};
use crate::program::{Action, Barrier, BarrierKind, Collective, Reduction, Shuffle};

pub fn flow(op: &mut Operation) -> Decoded<Class> {
    op.take("uni");
    let name = op.name;
    match name {
        "bra" => op.jump(0, &[])?,
        "brx" if op.take("idx") => {
            let index = op.input(0)?;
            op.jump(1, &[index])?;
        }
        "ret" => op.return_to_caller(),
        "exit" => op.emit(Action::Exit, &[], &[]),
        "trap" | "brkpt" => op.emit(Action::Trap, &[], &[]),
        "nanosleep" if op.take("u32") => op.emit(Action::Sleep, &[], &[]),
        _ => return Err(op.unknown()),
    }
    Ok(Class::Control)
}

pub fn fence(op: &mut Operation) -> Decoded<Class> {
    op.take_any(&["sc", "acq_rel", "acquire", "release"]);
    let grid_wide = take_scope(op);
    op.emit(Action::Fence { grid_wide }, &[], &[]);
    Ok(Class::Barrier)
}

pub fn barrier(op: &mut Operation) -> Decoded<Class> {
    use BarrierKind::{All, Any, Arrive, Count, Sync};
    if op.take("warp") && op.take("sync") {
        let members = op.input(0)?;
        op.emit(Action::Collective(Collective::Sync), &[members], &[]);
        return Ok(Class::Barrier);
    }
    op.take("cta");
    let aligned = op.take("aligned") || op.name == "bar";
    let reduces = op.take("red");
    let kinds = [("sync", Sync), ("arrive", Arrive), ("popc", Count), ("and", All), ("or", Any)];
    let kind = op.choose(&kinds).ok_or_else(|| op.unknown())?;
    let zero = op.constant(0);
    let (mut inputs, outputs) = if reduces {
        op.take_type()?;
        (op.input_list()?, op.outputs()?)
    } else {
        ([vec![op.input(0)?], op.input_list()?, vec![zero]].concat(), Vec::new())
    };
    if inputs.len() == 2 {
        inputs.insert(1, zero);
    }
    if inputs.len() != 3 {
        return Err(op.unknown());
    }
    op.emit(Action::Barrier(Barrier { kind, aligned }), &inputs, &outputs);
    Ok(Class::Barrier)
}

pub fn collective(op: &mut Operation) -> Decoded<Class> {
    use Collective::{All, Any, Ballot, MatchAll, MatchAny, Reduce, Uniform};
    let ty = op.take_type()?;
    let outputs = op.outputs()?;
    if op.name == "activemask" {
        op.emit(Action::ActiveMask, &[], &outputs);
        return Ok(Class::Warp);
    }
    let mut inputs = op.input_list()?;
    let collective = match (op.name, inputs.len()) {
        ("shfl", 4) => {
            let modes =
                [("up", Shuffle::Up), ("down", Shuffle::Down), ("bfly", Shuffle::Butterfly), ("idx", Shuffle::Index)];
            op.choose(&modes).map(Collective::Shuffle)
        }
        ("vote", 2) => op.choose(&[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)]),
        ("match", 2) => op.choose(&[("any", MatchAny(ty)), ("all", MatchAll(ty))]),
        ("redux", 2) if !ty.is_float() => {
            op.require_architecture(80)?;
            op.choose(&Reduction::NAMES).map(|reduction| Reduce(reduction, ty))
        }
        _ => None,
    };
    let collective = collective.filter(|_| op.take("sync")).ok_or_else(|| op.unknown())?;
    inputs.rotate_right(1);
    op.emit(Action::Collective(collective), &inputs, &outputs);
    Ok(Class::Warp)
}
