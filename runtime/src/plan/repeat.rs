//! Runs a loop: several steps to a pass where the backend can, and otherwise one step at a time.

use smallvec::SmallVec;

use super::execute::{Backend, Execution, Moment};
use super::rotation::Rotation;
use super::{Blockable, Launch, Loop, Stage};
use crate::Result;
use crate::data::bytes::Bytes;

impl<'g> Execution<'_, 'g> {
    pub fn repeat(&mut self, looped: &Loop<'g>, backend: &mut dyn Backend) -> Result<()> {
        if let Some(Ok((launch, depth))) = backend.limits().map(|limits| looped.on_gpu(self.plan, limits)) {
            return self.in_merged_launches(looped, &launch, depth, backend);
        }
        let start = Rotation::new(self.plan, looped);
        let end = start.clone().after(looped.steps);
        let (mut buffers, mut scratch) = (Vec::new(), Vec::new());
        for (buffer, &slot) in end.buffers.iter().enumerate() {
            buffers.push(match looped.state.iter().position(|state| end.buffer_of[*state] == buffer) {
                _ if end.is_initial(buffer) => self.address(looped.initial[buffer], backend)?,
                Some(lane) => self.addresses[looped.outputs[lane]].expect("allocated"),
                None => {
                    let (address, storage) = self.allocate(slot)?;
                    scratch.push(storage);
                    address
                }
            });
        }
        // The initial state is never written, so after a fault the steps can be taken again in order.
        let blocking = looped.blockable(self.plan).and_then(|step| Ok((backend.sweep_depth(&step)?, step)));
        if !blocking
            .map_or(Ok(false), |(depth, step)| self.sweep(looped, start.clone(), &buffers, depth, &step, backend))?
        {
            self.step_by_step(looped, start, &buffers, backend)?;
        }
        for (&slot, copy) in looped.state.iter().zip(&looped.keep) {
            if end.is_initial(end.buffer_of[slot]) {
                self.addresses[slot] = Some(buffers[end.buffer_of[slot]]);
                self.launch(copy, backend)?;
            }
        }
        Ok(())
    }

    /// Tiles overlap, so no launch can write what it reads. They alternate between the outputs and a spare state.
    fn in_merged_launches(
        &mut self,
        looped: &Loop<'g>,
        launch: &Launch<'g>,
        depth: usize,
        backend: &mut dyn Backend,
    ) -> Result<()> {
        let launches = looped.steps.div_ceil(depth);
        let outputs: Vec<_> = looped.outputs.iter().map(|slot| self.addresses[*slot].expect("allocated")).collect();
        let spare = looped
            .state
            .iter()
            .filter(|_| launches > 1)
            .map(|slot| self.allocate(*slot))
            .collect::<Result<Vec<_>>>()?;
        let sides = [outputs, spare.iter().map(|(address, _)| *address).collect()];
        for (slot, origin) in looped.state.iter().zip(&looped.initial) {
            self.addresses[*slot] = Some(self.address(*origin, backend)?);
        }
        let outer = self.moment.stands_for;
        for number in 0..self.turns(launches) {
            let side = &sides[(launches - 1 - number) % 2];
            looped.outputs.iter().zip(side).for_each(|(slot, address)| self.addresses[*slot] = Some(*address));
            self.launch_steps(launch, number * depth..looped.steps.min((number + 1) * depth), backend)?;
            looped.state.iter().zip(side).for_each(|(slot, address)| self.addresses[*slot] = Some(*address));
        }
        self.moment.stands_for = outer;
        Ok(())
    }

    /// How many of a loop's turns to take.
    fn turns(&mut self, all: usize) -> usize {
        if self.device.is_some() {
            return all;
        }
        self.moment.stands_for = self.moment.stands_for.saturating_mul(all);
        1
    }

    /// Points the loop's slots at their buffers for the next step.
    fn turn(&mut self, looped: &Loop, rotation: &mut Rotation, buffers: &[u64]) {
        rotation.assign();
        for slot in looped.state.iter().chain(looped.body.iter().flat_map(Stage::outputs)) {
            self.addresses[*slot] = Some(buffers[rotation.buffer_of[*slot]]);
        }
        rotation.advance();
    }

    fn step_by_step(
        &mut self,
        looped: &Loop<'g>,
        mut rotation: Rotation,
        buffers: &[u64],
        backend: &mut dyn Backend,
    ) -> Result<()> {
        let (outermost, Moment { number: loop_start, stands_for: outer, .. }) = (self.steps.is_empty(), self.moment);
        for step in 0..self.turns(looped.steps) {
            if outermost {
                self.moment = Moment { step: Some(step), loop_start, ..self.moment };
            }
            self.turn(looped, &mut rotation, buffers);
            self.steps.push((looped.id, Bytes::of(&step)));
            looped.body.iter().try_for_each(|stage| self.stage(stage, backend))?;
            self.steps.pop();
        }
        self.moment.step.take_if(|_| outermost);
        self.moment.stands_for = outer;
        Ok(())
    }

    /// Gives `false` if a kernel failed.
    fn sweep(
        &mut self,
        looped: &Loop<'g>,
        mut rotation: Rotation,
        buffers: &[u64],
        depth: usize,
        step: &Blockable,
        backend: &mut dyn Backend,
    ) -> Result<bool> {
        let depth = looped.steps.div_ceil(looped.steps.div_ceil(depth));
        for first in (0..looped.steps).step_by(depth) {
            let numbered =
                |number: usize| self.steps.iter().cloned().chain([(looped.id, Bytes::of(&number))]).collect();
            let numbers: Vec<SmallVec<[_; 1]>> = (first..looped.steps.min(first + depth)).map(numbered).collect();
            let mut bound = Vec::new();
            for numbers in &numbers {
                self.turn(looped, &mut rotation, buffers);
                for launch in looped.launches() {
                    bound.push(self.bind(launch, numbers, backend)?);
                }
            }
            bound.iter().for_each(|bound| self.touched_target |= self.writes_target(bound));
            if !backend.sweep(&bound, step)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
