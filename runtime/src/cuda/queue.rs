//! Puts one run's launches on the stream: one by one at first, and in batches that become graphs once it is warm.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::{Configuration, WIDEST_ACCESS};
use kernelsmith_codegen::tuning::Tuning;

use super::driver::DeviceMemory;
use super::ledger::Run;
use super::module::{Call, Module};
use super::stopping::Watch;
use super::{Handle, State};
use crate::Result;
use crate::backend::report::Context;
use crate::backend::{Backend, Memo, Moment, Work};

/// A first run is taken to be warm after this many launches, since it is then in a long loop.
const WARM_LAUNCHES: usize = 1024;

pub(super) struct Queue<'a> {
    pub handle: &'a Handle,
    pub state: &'a mut State,
    pub run: Run,
    pub launches: usize,
    /// One for each running loop that has a test, from the outermost in.
    pub watches: Vec<Watch>,
    /// Whether its launches are held back in the state's batch.
    is_warm: bool,
    /// How many batches it has flushed.
    batches: usize,
    /// Whether any of its launches has reached the stream.
    has_sent: bool,
}

/// All that a job's launches need. It is this backend's memo.
struct Prepared {
    configuration: Configuration,
    /// A memo can outlive its device, and must not keep that open.
    module: Weak<Module>,
    context: Option<Arc<Context>>,
    /// What the configuration depends on, among all that can change from one job of a pass to the next.
    alignments: Vec<u8>,
    steps: usize,
}

fn alignments(job: &Job) -> impl Iterator<Item = u8> {
    let addresses = job.operands.iter().map(|operand| &operand.address).chain(job.outputs);
    addresses.map(|address| (address % WIDEST_ACCESS) as u8)
}

impl Prepared {
    fn suits(&self, job: &Job) -> bool {
        self.steps == job.steps.len()
            && alignments(job).eq(self.alignments.iter().copied())
            && self.configuration.suits(job)
    }
}

impl<'a> Queue<'a> {
    #[inline]
    pub fn new(handle: &'a Handle, state: &'a mut State, run: Run) -> Self {
        Self { handle, state, run, launches: 0, watches: Vec::new(), is_warm: false, batches: 0, has_sent: false }
    }

    #[inline]
    fn tuning(&self) -> &'a Tuning {
        &self.handle.gpu.driver.limits.tuning
    }

    #[cold]
    fn prepare(&mut self, job: &Job) -> Result<Prepared> {
        let (configuration, module) =
            self.handle.gpu.modules.find(job, !self.watches.is_empty(), &self.handle.account)?;
        if configuration.scratch_bytes > self.state.scratch.bytes() {
            self.flush()?;
            self.state.scratch =
                DeviceMemory::new(&self.handle.gpu.driver, configuration.scratch_bytes.next_power_of_two())?;
        }
        let (module, alignments) = (Arc::downgrade(&module), alignments(job).collect());
        Ok(Prepared { configuration, module, context: None, alignments, steps: job.steps.len() })
    }

    /// # Safety
    /// `prepared` was made for this work's job, or has been bound to it since.
    unsafe fn send(&mut self, prepared: &mut Prepared, module: &Module, work: Work, moment: Moment) -> Result<()> {
        let (job, gate, scratch) = (work.job(), self.gate_address(), self.state.scratch.address());
        let context = || prepared.context.get_or_insert_with(|| Arc::new(Context::new(job))).clone();
        let (log, configuration) = (self.state.ledger.log(&mut self.run, context, moment), &mut prepared.configuration);
        for number in 0..configuration.launches.len() {
            let launch = configuration.launches[number];
            tracing::trace!(target: "kernelsmith", kernel = job.fusion.name(), shape = ?job.domain, blocks = launch.blocks, threads = launch.threads, "launch");
            let (call, is_guarded) = (Call { gate, ..module.call(launch)? }, configuration.is_guarded());
            // SAFETY: the argument holds a checked job's addresses, and scratch and a ring that are large enough.
            unsafe { self.make(call, configuration.argument(number, scratch, log), is_guarded)? };
        }
        if self.state.batch.len() >= self.tuning().graph_batch { self.flush() } else { Ok(()) }
    }

    /// Makes one launch, or holds it back if the run is warm.
    ///
    /// # Safety
    /// As for [`Call::launch`], and the memory that it uses is freed only after a flush.
    #[inline]
    pub unsafe fn make(&mut self, call: Call, argument: &[u64], is_guarded: bool) -> Result<()> {
        if self.is_warm {
            self.state.batch.push(call, argument, is_guarded);
        } else {
            // SAFETY: the caller's promise.
            unsafe { call.launch(&self.handle.gpu.driver, argument)? };
            self.has_sent = true;
            self.handle.account.launches.fetch_add(1, Relaxed);
        }
        self.launches += 1;
        Ok(())
    }

    /// # Safety
    /// Nothing that the batch's launches use has been freed.
    unsafe fn send_batch(&mut self) -> Result<()> {
        let (driver, fewest) = (&self.handle.gpu.driver, self.tuning().graph_launches);
        let State { ledger, batch, graphs, .. } = &mut *self.state;
        if batch.len() < fewest || driver.is_being_captured()? {
            for (call, argument) in batch.launches() {
                // SAFETY: the caller's promise, and each was made from a checked job.
                unsafe { call.launch(driver, argument)? };
                self.has_sent = true;
            }
        } else {
            if batch.refer_to_mailbox(ledger.ring_address()) {
                ledger.post(&self.run)?;
            }
            // SAFETY: as above, and a device keeps its modules for longer than its graphs.
            unsafe { graphs.launch(driver, batch, self.batches)? };
            (self.batches, self.has_sent) = (self.batches + 1, true);
        }
        self.handle.account.launches.fetch_add(batch.len() as u64, Relaxed);
        Ok(())
    }
}

impl Backend for Queue<'_> {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()> {
        if !self.watches.is_empty() && self.can_leave_out_launches()? {
            return Ok(());
        }
        if self.run.is_due_for_a_look(moment) {
            self.flush()?;
            self.state.ledger.stop_at_fault(&self.run)?;
        }
        let has_run_before = self.run.is_at_start() && memo.is_some();
        self.is_warm |= (has_run_before || self.launches >= WARM_LAUNCHES) && self.tuning().graph_launches > 0;
        let job = work.job();
        let prepared = match memo.as_mut().and_then(|memo| memo.downcast_mut::<Prepared>()) {
            Some(known) if known.suits(job) => {
                known.configuration.rebind(job);
                known
            }
            _ => memo.insert(Box::new(self.prepare(job)?)).downcast_mut().expect("just made"),
        };
        let module = prepared.module.upgrade().expect("a memo is only used with its own device");
        let expected = self.consult_reference(work, moment, &module)?;
        // SAFETY: it was just made for this job, or bound to it.
        unsafe { self.send(prepared, &module, work, moment)? };
        expected.map_or(Ok(()), |expected| self.compare(work, &module, expected))
    }

    fn begin_tests(&mut self) -> Result<()> {
        self.open_gate()
    }

    unsafe fn test(&mut self, flag: u64) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.close_gate_if(flag) }
    }

    fn is_past_stop(&self) -> bool {
        self.watches.last().is_some_and(Watch::has_stopped)
    }

    fn end_tests(&mut self, _launched: usize) -> Result<usize> {
        self.leave_gate()
    }

    fn lend(&mut self, bytes: usize) -> Result<Option<u64>> {
        if self.state.spares.must_make_room_for(bytes) {
            self.flush()?;
        }
        self.state.spares.lend(&self.handle.gpu.driver, bytes)
    }

    fn take_back(&mut self, address: u64) {
        self.state.spares.take_back(address);
    }

    fn has_sent_nothing(&self) -> bool {
        !self.has_sent
    }

    #[inline]
    fn flush(&mut self) -> Result<()> {
        if self.state.batch.len() == 0 {
            return Ok(());
        }
        // SAFETY: memory is freed during a run only after a flush.
        let outcome = unsafe { self.send_batch() };
        self.state.batch.clear();
        outcome
    }
}
