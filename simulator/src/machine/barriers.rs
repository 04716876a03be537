//! Barriers among the threads of a block.

use super::warp::{Path, Warp};
use super::{Machine, Outcome};
use crate::error::Status;
use crate::lanes::{Mask, WARP_SIZE, first_lane, true_lanes};
use crate::program::{Action, Barrier, BarrierKind, Step};

const BARRIERS: u32 = 16;

/// Lanes that wait at a barrier.
struct Waiter<'a> {
    warp: usize,
    path: Path,
    step: &'a Step,
    barrier: Barrier,
    number: u32,
    /// How many threads the barrier waits for. Zero means the whole block.
    expected: u32,
}

impl Waiter<'_> {
    fn thread(&self) -> usize {
        self.warp * WARP_SIZE + first_lane(self.path.mask)
    }
}

/// The barrier's number and its thread count.
fn operands(warp: &Warp, step: &Step, mask: Mask) -> [u32; 2] {
    [0, 1].map(|index| warp.row(step.inputs[index])[first_lane(mask)] as u32)
}

impl<'a> Machine<'a> {
    pub(super) fn arrive(&mut self, warp: &mut Warp, path: Path, barrier: Barrier) -> Outcome {
        let steps = &self.kernel.steps;
        let [number, expected] = operands(warp, &steps[path.position], path.mask);
        if number >= BARRIERS || !(expected as usize).is_multiple_of(WARP_SIZE) {
            let message = format!("there is no barrier {number} for {expected} threads");
            return Err(self.fault(warp.first_thread + first_lane(path.mask), Status::LAUNCH_FAILED, message));
        }
        if barrier.kind == BarrierKind::Arrive {
            self.races.order.fence(warp.first_thread, path.mask, false);
            warp.arrivals.push((number, path.mask));
            warp.advance(steps, path.position, path.mask);
        } else {
            warp.at_barrier.push(path);
        }
        Ok(())
    }

    /// Opens the barriers that are complete. It is a fault if nothing can move after that.
    pub(super) fn release_barriers(&mut self, warps: &mut [Warp]) -> Outcome {
        let mut waiters = self.waiters(warps);
        waiters.sort_by_key(|waiter| waiter.number);
        for group in waiters.chunk_by(|a, b| a.number == b.number) {
            if is_complete(group, warps) {
                self.release(group, warps)?;
            }
        }
        if warps.iter().all(|warp| warp.ready.is_empty()) {
            for warp in warps.iter() {
                self.check_no_collective_waits(warp)?;
            }
            if let Some(waiter) = waiters.first() {
                let message = format!("waits for ever at barrier {}, which too few threads reach", waiter.number);
                return self.divergent(waiter, message);
            }
        }
        Ok(())
    }

    fn waiters(&self, warps: &[Warp]) -> Vec<Waiter<'a>> {
        let mut waiters = Vec::new();
        for (index, warp) in warps.iter().enumerate() {
            for &path in &warp.at_barrier {
                let step = &self.kernel.steps[path.position];
                if let Action::Barrier(barrier) = step.action {
                    let [number, expected] = operands(warp, step, path.mask);
                    waiters.push(Waiter { warp: index, path, step, barrier, number, expected });
                }
            }
        }
        waiters
    }

    fn release(&mut self, group: &[Waiter], warps: &mut [Warp]) -> Outcome {
        let arrived: u32 = group.iter().map(|waiter| waiter.path.mask.count_ones()).sum();
        if group[0].expected == 0 {
            self.check_convergence(group, warps)?;
            self.races.order.block_barrier();
        } else {
            for waiter in group {
                self.races.order.partial_barrier(waiter.warp * WARP_SIZE, waiter.path.mask);
            }
        }
        let votes = |waiter: &Waiter| true_lanes(warps[waiter.warp].row(waiter.step.inputs[2])) & waiter.path.mask;
        let voters = group.iter().filter(|waiter| !waiter.step.outputs.is_empty());
        let votes: u32 = voters.map(|waiter| votes(waiter).count_ones()).sum();
        for waiter in group {
            let warp = &mut warps[waiter.warp];
            if let Some(&output) = waiter.step.outputs.first() {
                let result = match waiter.barrier.kind {
                    BarrierKind::All => u64::from(votes == arrived),
                    BarrierKind::Any => u64::from(votes != 0),
                    _ => u64::from(votes),
                };
                warp.write(output, &[result; WARP_SIZE], waiter.path.mask);
            }
            warp.at_barrier.retain(|path| path.mask != waiter.path.mask);
            warp.advance(&self.kernel.steps, waiter.path.position, waiter.path.mask);
        }
        for warp in warps {
            warp.arrivals.retain(|&(number, _)| number != group[0].number);
        }
        Ok(())
    }

    fn check_convergence(&mut self, group: &[Waiter], warps: &[Warp]) -> Outcome {
        let first = &group[0];
        let elsewhere = |other: &&Waiter| other.path.position != first.path.position && other.barrier.aligned;
        if let Some(other) = group.iter().find(elsewhere) {
            let (thread, line) = (self.thread_name(other.thread()), other.step.line);
            return self.divergent(first, format!("{thread} waits at another one, on PTX line {line}"));
        }
        if let Some(warp) = warps.iter().find(|warp| warp.alive != warp.present).filter(|_| !self.allowed.early_exit) {
            let thread = self.thread_name(warp.first_thread + first_lane(warp.present & !warp.alive));
            return self.divergent(first, format!("{thread} exited without reaching it"));
        }
        Ok(())
    }

    fn divergent(&mut self, waiter: &Waiter, reason: String) -> Outcome {
        self.line = waiter.step.line;
        Err(self.fault(waiter.thread(), Status::LAUNCH_FAILED, format!("divergent barrier: {reason}")))
    }
}

/// A warp counts as 32 threads once all its live lanes have arrived.
fn is_complete(group: &[Waiter], warps: &[Warp]) -> bool {
    let mut arrived: [Mask; WARP_SIZE] = [0; WARP_SIZE];
    for waiter in group {
        arrived[waiter.warp] |= waiter.path.mask;
    }
    let whole_warps = warps.iter().zip(arrived).filter(|(warp, waiting)| {
        let passed = warp.arrivals.iter().filter(|arrival| arrival.0 == group[0].number);
        let lanes = passed.fold(*waiting, |lanes, arrival| lanes | arrival.1);
        lanes != 0 && warp.alive & !lanes == 0
    });
    match group[0].expected {
        0 => whole_warps.count() >= warps.iter().filter(|warp| warp.alive != 0).count(),
        expected => whole_warps.count() * WARP_SIZE >= expected as usize,
    }
}
