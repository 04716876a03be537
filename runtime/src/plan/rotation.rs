//! Which buffer each slot of a loop uses at each step.
//!
//! Buffers are numbered. The first ones hold the initial state, and are never written. The numbering
//! depends on the plan alone, so a rehearsal tells which buffers the final state will be in, and the
//! loop's outputs can serve as those buffers from the start.

use kernelsmith_codegen::fusion::{Input, Pattern};

use super::{Loop, Origin, Plan, Slot, Slots, Stage, last_uses};

#[derive(Clone)]
pub struct Rotation<'a, 'g> {
    plan: &'a Plan<'g>,
    looped: &'a Loop<'g>,
    /// The state that a step drops unread.
    unread: Slots,
    /// For each stage, the slots that nothing needs after it.
    dying: Vec<Slots>,
    /// By slot.
    pub buffer_of: Vec<usize>,
    /// For each buffer, a slot of its size.
    pub buffers: Vec<Slot>,
    free: Vec<usize>,
}

impl<'a, 'g> Rotation<'a, 'g> {
    pub fn new(plan: &'a Plan<'g>, looped: &'a Loop<'g>) -> Self {
        let last = last_uses(&looped.body, plan.slots.len());
        let (mut unread, mut dying) = (Slots::new(), vec![Slots::new(); looped.body.len()]);
        let owned = looped.state.iter().chain(looped.body.iter().flat_map(Stage::outputs));
        for &slot in owned.filter(|slot| !looped.next.contains(slot)) {
            last[slot].map_or(&mut unread, |stage| &mut dying[stage]).push(slot);
        }
        let mut buffer_of = vec![usize::MAX; plan.slots.len()];
        looped.state.iter().enumerate().for_each(|(buffer, slot)| buffer_of[*slot] = buffer);
        Self { plan, looped, unread, dying, buffer_of, buffers: looped.state.to_vec(), free: Vec::new() }
    }

    pub fn is_initial(&self, buffer: usize) -> bool {
        buffer < self.looped.state.len()
    }

    /// Rehearses this many steps.
    pub fn after(mut self, steps: usize) -> Self {
        for _ in 0..steps {
            self.assign();
            self.advance();
        }
        self
    }

    /// Finds a buffer for each output of one step.
    pub fn assign(&mut self) {
        self.release(&self.unread.clone());
        for (stage, index) in self.looped.body.iter().zip(0..) {
            let mut dying = self.dying[index].clone();
            for &output in stage.outputs() {
                let overwritable = |slot: &Slot| {
                    can_overwrite(self.plan, stage, *slot, output) && !self.is_initial(self.buffer_of[*slot])
                };
                self.buffer_of[output] = match dying.iter().position(overwritable) {
                    Some(position) => self.buffer_of[dying.swap_remove(position)],
                    None => self.take(output),
                };
            }
            self.release(&dying);
        }
    }

    /// Makes the step's results the state.
    pub fn advance(&mut self) {
        let next: Slots = self.looped.next.iter().map(|slot| self.buffer_of[*slot]).collect();
        self.looped.state.iter().zip(next).for_each(|(slot, buffer)| self.buffer_of[*slot] = buffer);
    }

    fn take(&mut self, slot: Slot) -> usize {
        let fits = |buffer: &usize| self.plan.bytes(self.buffers[*buffer]) == self.plan.bytes(slot);
        match self.free.iter().rposition(fits) {
            Some(position) => self.free.remove(position),
            None => {
                self.buffers.push(slot);
                self.buffers.len() - 1
            }
        }
    }

    fn release(&mut self, slots: &[Slot]) {
        for buffer in slots.iter().map(|slot| self.buffer_of[*slot]) {
            if !self.is_initial(buffer) {
                self.free.push(buffer);
            }
        }
    }
}

/// Whether a stage reads a slot only at the position where it writes an output like it.
fn can_overwrite(plan: &Plan, stage: &Stage, slot: Slot, output: Slot) -> bool {
    let launch = match stage {
        Stage::Launch(launch) => launch,
        Stage::Scatter(scattering) => return scattering.can_take_over(slot, output),
        Stage::Loop(_) | Stage::Slabs(_) => return false,
    };
    let reads = launch.fusion.inputs.iter().zip(&launch.feeds);
    let mut reads = reads.filter(|(_, feed)| matches!(feed.origin, Origin::Slot(read) if read == slot)).peekable();
    matches!(launch.fusion.pattern, Pattern::Map | Pattern::Stencil)
        && plan.slots[slot] == plan.slots[output]
        && reads.peek().is_some()
        && reads.all(|(input, _)| matches!(input, Input::Array(_)))
}
