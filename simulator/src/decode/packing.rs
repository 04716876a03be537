//! Lets short-lived registers share rows. PTX names thousands, and a row for each would push a
//! block's warps out of the host's cache.

use super::flow::basic_blocks;
use crate::program::{Preset, Register, Step};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// The one basic block that uses the register, if that block also writes it before reading it.
    confined_to: Option<usize>,
    last_step: Option<usize>,
    row: Option<Register>,
}

/// Renumbers the registers, and returns how many rows they need.
pub fn pack(steps: &mut [Step], presets: &mut [(Register, Preset)], count: Register) -> usize {
    let mut usages = survey(steps, count);
    let mut rows = 0;
    let mut new_row = || {
        rows += 1;
        rows - 1
    };
    for (register, _) in presets {
        let usage = &mut usages[*register as usize];
        *register = *usage.row.insert(new_row());
    }
    let mut free = Vec::new();
    for (position, step) in steps.iter_mut().enumerate() {
        let mut released = Vec::new();
        let guard = step.guard.as_mut().map(|guard| &mut guard.predicate);
        for register in guard.into_iter().chain(&mut step.inputs).chain(&mut step.outputs) {
            let usage = &mut usages[*register as usize];
            let confined = usage.confined_to.is_some();
            *register = *usage.row.get_or_insert_with(|| free.pop_if(|_| confined).unwrap_or_else(&mut new_row));
            if confined && usage.last_step.take_if(|last| *last == position).is_some() {
                released.push(*register);
            }
        }
        free.append(&mut released);
    }
    rows as usize
}

fn survey(steps: &[Step], count: Register) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); count as usize];
    for block in basic_blocks(steps) {
        for position in block.clone() {
            let step = &steps[position];
            let reads = step.guard.iter().map(|guard| &guard.predicate).chain(&step.inputs);
            let writes = step.outputs.iter().map(|register| (register, step.guard.is_none()));
            for (&register, overwrites) in reads.map(|register| (register, false)).chain(writes) {
                let usage = &mut usages[register as usize];
                let confined = match usage.last_step.replace(position) {
                    None => overwrites,
                    Some(_) => usage.confined_to == Some(block.start),
                };
                usage.confined_to = confined.then_some(block.start);
            }
        }
    }
    usages
}
