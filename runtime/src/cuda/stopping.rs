//! Learns that a loop has stopped, without waiting for each step.
//!
//! The host launches a loop's steps in *rounds*. After each round it asks for a reading of the gate, and takes the one
//! that it asked for a round earlier. So the card always has a round to work on, and at most two are launched in vain.

use kernelsmith_codegen::schedule::Launch;

use super::gate::{Gate, OPEN_ENTRY, Reading, TEST_ENTRY};
use super::queue::Queue;
use crate::backend::Backend;
use crate::{Error, Result};

/// A round has a quarter as many launches as the loop has made so far, within these bounds. It ends with a step.
const SHORTEST_ROUND: usize = 64;
const LONGEST_ROUND: usize = 512;
/// A wait for the stream costs little beside this many launches.
const LAUNCHES_WORTH_A_WAIT: usize = 4096;

/// What the host knows of a running loop that has a test.
pub struct Watch {
    knowledge: Knowledge,
    has_requested: bool,
    /// Each of these is how many launches the run had made at that time.
    loop_start: usize,
    round_start: usize,
    last_test: usize,
    last_look_for_faults: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Knowledge {
    /// A test has been launched since the gate was last seen to be open.
    Unsure,
    /// Nothing can have changed the gate since it was read.
    Read(Reading),
    /// The loop will take no more steps, and the gate has yet to say how many it took.
    Stopped,
}

impl Watch {
    pub fn has_stopped(&self) -> bool {
        !matches!(self.knowledge, Knowledge::Unsure | Knowledge::Read(Reading::Open { .. }))
    }
}

impl Queue<'_> {
    /// The gate that launches must now read, or zero if there is none.
    #[inline]
    pub fn gate_address(&self) -> u64 {
        self.watches.len().checked_sub(1).map_or(0, |innermost| self.state.gates[innermost].address())
    }

    fn watch(&mut self) -> (&mut Watch, &mut Gate) {
        let innermost = self.watches.len() - 1;
        (&mut self.watches[innermost], &mut self.state.gates[innermost])
    }

    /// # Safety
    /// The address is what this entry takes after the gate.
    unsafe fn launch_gate_kernel(&mut self, entry: usize, address: u64) -> Result<()> {
        let module = self.handle.gpu.modules.gate_kernels(&self.handle.account)?;
        let call = module.call(Launch { entry, blocks: 1, threads: 1, shared_bytes: 0 })?;
        // SAFETY: the caller's promise, and the device keeps its gates and its modules.
        unsafe { self.make(call, &[self.gate_address(), address], false) }
    }

    pub fn open_gate(&mut self) -> Result<()> {
        let driver = &self.handle.gpu.driver;
        if driver.is_being_captured()? {
            let reason = "the host must learn when the loop has stopped, and cannot while its stream is being captured";
            return Err(Error::unsupported("until", reason));
        }
        if self.state.gates.len() == self.watches.len() {
            self.state.gates.push(Gate::new(driver)?);
        }
        let (outer, is_past_stop, now) = (self.gate_address(), self.is_past_stop(), self.launches);
        self.watches.push(Watch {
            knowledge: if is_past_stop { Knowledge::Read(Reading::ClosedOutside) } else { Knowledge::Unsure },
            has_requested: false,
            loop_start: now,
            round_start: now,
            last_test: now,
            last_look_for_faults: now,
        });
        // SAFETY: it is the outer gate's address, or zero.
        if is_past_stop { Ok(()) } else { unsafe { self.launch_gate_kernel(OPEN_ENTRY, outer) } }
    }

    /// Gives `true` if the loop is known to have stopped.
    ///
    /// # Safety
    /// The launches so far leave a `bool` at this address, unless the gate is closed.
    pub unsafe fn close_gate_if(&mut self, flag: u64) -> Result<bool> {
        if self.is_past_stop() || self.stops_for_fault()? {
            return Ok(true);
        }
        // SAFETY: the caller's promise.
        unsafe { self.launch_gate_kernel(TEST_ENTRY, flag)? };
        let (now, (watch, _)) = (self.launches, self.watch());
        (watch.knowledge, watch.last_test) = (Knowledge::Unsure, now);
        if now - watch.round_start < ((watch.round_start - watch.loop_start) / 4).clamp(SHORTEST_ROUND, LONGEST_ROUND) {
            return Ok(false);
        }
        watch.round_start = now;
        self.flush()?;
        let (watch, gate) = self.watch();
        if watch.has_requested
            && let reading @ (Reading::Closed { .. } | Reading::ClosedOutside) = gate.requested()?
        {
            watch.knowledge = Knowledge::Read(reading);
            return Ok(true);
        }
        watch.has_requested = gate.request()?;
        if watch.has_requested { Ok(false) } else { self.wait_for_gate() }
    }

    /// The values after a fault mean nothing, so the test might never hold.
    fn stops_for_fault(&mut self) -> Result<bool> {
        let (now, (watch, _)) = (self.launches, self.watch());
        if now - watch.last_look_for_faults < LAUNCHES_WORTH_A_WAIT {
            return Ok(false);
        }
        watch.last_look_for_faults = now;
        self.flush()?;
        let follows_fault = self.state.ledger.follows_fault(&self.run)?;
        if follows_fault {
            self.watch().0.knowledge = Knowledge::Stopped;
        }
        Ok(follows_fault)
    }

    /// Whether the present step is known not to be taken. In a very long step, the host waits to find out.
    pub fn can_leave_out_launches(&mut self) -> Result<bool> {
        let (now, (watch, _)) = (self.launches, self.watch());
        if now - watch.last_test >= LAUNCHES_WORTH_A_WAIT { self.wait_for_gate() } else { Ok(watch.has_stopped()) }
    }

    /// Whether the next launch would do nothing. This waits for the stream unless the host knows.
    pub fn wait_for_gate(&mut self) -> Result<bool> {
        if self.watches.last().is_some_and(|watch| watch.knowledge == Knowledge::Unsure) {
            self.read_gate()?;
        }
        Ok(self.is_past_stop())
    }

    fn read_gate(&mut self) -> Result<Reading> {
        self.flush()?;
        let (handle, (watch, gate)) = (self.handle, self.watch());
        let reading = gate.read(&handle.gpu.driver)?;
        watch.knowledge = Knowledge::Read(reading);
        Ok(reading)
    }

    /// Ends the innermost loop, and gives the number of steps that it took.
    pub fn leave_gate(&mut self) -> Result<usize> {
        let reading = match self.watch().0.knowledge {
            Knowledge::Read(reading) => reading,
            Knowledge::Unsure | Knowledge::Stopped => self.read_gate()?,
        };
        self.watches.pop();
        match reading {
            Reading::Open { steps } | Reading::Closed { steps } => Ok(steps),
            Reading::ClosedOutside => {
                let (outer, _) = self.watch();
                if !outer.has_stopped() {
                    outer.knowledge = Knowledge::Stopped;
                }
                Ok(0)
            }
        }
    }
}
