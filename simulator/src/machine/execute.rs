//! The interpreter's loop.

use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::Status;
use crate::lanes::{Mask, WARP_SIZE, first_lane, lanes_of, true_lanes};
use crate::program::{Access, Action, Edge, Step, Strength};
use crate::settings::SETTINGS;

/// A warp that has polled memory this often in one turn may be waiting for another thread.
const POLLS_PER_TURN: u32 = 256;

impl Machine<'_> {
    /// Runs a warp until all its lanes have exited or wait at barriers, or its turn is over. It gives `true` in that
    /// last case, where the warp may be waiting for another.
    pub(super) fn run_warp(&mut self, warp: &mut Warp) -> Outcome<bool> {
        let mut polls = 0;
        while polls < POLLS_PER_TURN {
            match warp.next_path() {
                Some(path) => self.run_path(warp, path, &mut polls)?,
                None if self.release_collectives(warp)? => {}
                None => return Ok(false),
            }
        }
        // The lanes that are ahead may have to write what the others are waiting for. So one path, chosen at
        // random, runs out of turn.
        if let Some(path) = self.random.choice(&mut warp.ready) {
            path.rank = 0;
        }
        self.release_collectives(warp).map(|_| true)
    }

    /// Runs lanes up to the next step at which they may part, meet others or wait.
    fn run_path(&mut self, warp: &mut Warp, path: Path, polls: &mut u32) -> Outcome {
        let steps = &self.kernel.steps[..];
        for (position, step) in steps.iter().enumerate().skip(path.position) {
            let mask = match step.guard {
                None => path.mask,
                Some(guard) if guard.negated => path.mask & !true_lanes(warp.row(guard.predicate)),
                Some(guard) => path.mask & true_lanes(warp.row(guard.predicate)),
            };
            if let Some(class) = step.class {
                self.counts.count_instruction(class, mask);
            }
            if let Action::Compute(compute) = &step.action {
                let values = compute(&warp.registers, &step.inputs);
                warp.write(step.outputs[0], &values, mask);
                continue;
            }
            self.line = step.line;
            let here = Path { mask, position, rank: step.rank };
            match &step.action {
                Action::Jump(edges) => self.jump(warp, step, edges, mask)?,
                Action::Exit => warp.alive &= !mask,
                _ if mask == 0 => continue,
                &Action::Barrier(barrier) => self.arrive(warp, here, barrier)?,
                Action::Collective(_) => {
                    if self.try_collective(warp, &[here], true)? == mask {
                        continue;
                    }
                    warp.at_collective.push(here);
                }
                _ => {
                    *polls += polls_in(step);
                    self.perform(warp, step, mask)?;
                    continue;
                }
            }
            warp.advance(steps, position, path.mask & !mask);
            return self.spend(warp, path, position + 1 - path.position);
        }
        unreachable!("every kernel ends with an exit")
    }

    fn spend(&mut self, warp: &Warp, path: Path, steps: usize) -> Outcome {
        self.budget = self.budget.checked_sub(steps as u64).ok_or_else(|| {
            let limit = SETTINGS.instruction_limit;
            let message = format!(
                "the block passed the instruction limit of {limit}, and may be in an endless loop, or waiting for a block \
                 that cannot start before it ends"
            );
            self.fault(warp.first_thread + first_lane(path.mask), Status::LAUNCH_TIMEOUT, message)
        })?;
        Ok(())
    }

    fn jump(&mut self, warp: &mut Warp, step: &Step, edges: &[Edge], mask: Mask) -> Outcome {
        let along = |edge: &Edge, mask| Path { mask, position: edge.target, rank: edge.rank };
        let Some(&selector) = step.inputs.first() else {
            warp.enqueue(along(&edges[0], mask));
            return Ok(());
        };
        for lane in lanes_of(mask) {
            let index = warp.row(selector)[lane] as u32;
            let edge = edges.get(index as usize).ok_or_else(|| {
                let message = format!("branches to target {index} of {}", edges.len());
                self.fault(warp.first_thread + lane, Status::LAUNCH_FAILED, message)
            })?;
            warp.enqueue(along(edge, 1 << lane));
        }
        Ok(())
    }

    /// Performs a step after which the lanes go straight on.
    fn perform(&mut self, warp: &mut Warp, step: &Step, mask: Mask) -> Outcome {
        let mut broadcast = |value: u64| warp.write(step.outputs[0], &[value; WARP_SIZE], mask);
        match step.action {
            Action::Parameter(offset, ty) => {
                let bytes = self.launch.parameters[offset..][..ty.bytes()].iter();
                broadcast(ty.extend(bytes.rfold(0, |value, &byte| value << 8 | u64::from(byte))));
            }
            Action::ActiveMask => broadcast(mask.into()),
            Action::Clock => broadcast(SETTINGS.instruction_limit - self.budget),
            Action::Load(access, used_bytes) => self.load(warp, step, access, used_bytes, mask)?,
            Action::Store(access) => self.store(warp, step, access, mask)?,
            Action::Atomic(access, ref combine) => self.atomic(warp, step, access, combine, mask)?,
            Action::CopyAsync { bytes } => self.start_copy(warp, step, bytes, mask)?,
            Action::CommitCopies => warp.commit_copies(mask),
            Action::WaitForCopies(pending) => self.finish_copies(warp, pending, mask)?,
            Action::Fence { grid_wide } => self.races.order.fence(warp.first_thread, mask, grid_wide),
            Action::Print => self.print(warp, step, mask)?,
            Action::FailedAssertion => {
                return Err(self.failed_assertion(warp, step, first_lane(mask))?);
            }
            Action::Trap => {
                let thread = warp.first_thread + first_lane(mask);
                return Err(self.fault(thread, Status::LAUNCH_FAILED, "executes a trap"));
            }
            Action::Sleep => {}
            Action::Compute(_) | Action::Jump(_) | Action::Exit | Action::Barrier(_) | Action::Collective(_) => {
                unreachable!("`run_path` performs these")
            }
        }
        if let Action::Load(Access { acquires: true, .. }, _) | Action::Atomic(Access { acquires: true, .. }, _) =
            step.action
        {
            self.races.order.acquire();
        }
        Ok(())
    }
}

/// Other warps get on with their work while one sleeps, so a sleep counts as a whole turn of polling.
fn polls_in(step: &Step) -> u32 {
    match step.action {
        Action::Load(access, _) | Action::Atomic(access, _) => u32::from(access.strength == Strength::Strong),
        Action::Sleep => POLLS_PER_TURN,
        _ => 0,
    }
}
