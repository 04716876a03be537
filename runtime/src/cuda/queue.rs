//! Puts one run's launches on the stream.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::{Configuration, WIDEST_ACCESS};

use super::driver::DeviceMemory;
use super::ledger::Run;
use super::module::Module;
use super::{Handle, State};
use crate::Result;
use crate::backend::report::Context;
use crate::backend::{Backend, Memo, Moment, Work};

pub(super) struct Queue<'a> {
    pub handle: &'a Handle,
    pub state: &'a mut State,
    pub run: Run,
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

impl Queue<'_> {
    #[cold]
    fn prepare(&mut self, job: &Job) -> Result<Prepared> {
        let (configuration, module) = self.handle.gpu.modules.find(job, &self.handle.account)?;
        if configuration.scratch_bytes > self.state.scratch.bytes() {
            self.state.scratch =
                DeviceMemory::new(&self.handle.gpu.driver, configuration.scratch_bytes.next_power_of_two())?;
        }
        let (module, alignments) = (Arc::downgrade(&module), alignments(job).collect());
        Ok(Prepared { configuration, module, context: None, alignments, steps: job.steps.len() })
    }

    /// # Safety
    /// `prepared` was made for this work's job, or has been bound to it since.
    unsafe fn send(&mut self, prepared: &mut Prepared, module: &Module, work: Work, moment: Moment) -> Result<()> {
        let (job, State { ledger, scratch, .. }) = (work.job(), &mut *self.state);
        let context = || prepared.context.get_or_insert_with(|| Arc::new(Context::new(job))).clone();
        let (log, configuration) = (ledger.log(&mut self.run, context, moment), &mut prepared.configuration);
        for number in 0..configuration.launches.len() {
            let launch = configuration.launches[number];
            tracing::trace!(target: "kernelsmith", kernel = job.fusion.name(), shape = ?job.domain, blocks = launch.blocks, threads = launch.threads, "launch");
            // SAFETY: the argument holds a checked job's addresses, and scratch and a ring that are large enough.
            unsafe { module.launch(launch, configuration.argument(number, scratch.address(), log))? };
            self.handle.account.launches.fetch_add(1, Relaxed);
        }
        Ok(())
    }
}

impl Backend for Queue<'_> {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()> {
        self.state.ledger.stop_at_fault(&self.run, moment)?;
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

    fn lend(&mut self, bytes: usize) -> Result<Option<u64>> {
        self.state.spares.lend(&self.handle.gpu.driver, bytes)
    }

    fn take_back(&mut self, address: u64) {
        self.state.spares.take_back(address);
    }
}
