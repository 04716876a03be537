//! Puts one run's launches on the stream.

use std::sync::Arc;

use kernelsmith_codegen::fusion::Job;
use kernelsmith_codegen::schedule::{Configuration, Limits};

use super::faults::Run;
use super::{Driver, State, name_of, unsupported};
use crate::Result;
use crate::fault::Context;
use crate::plan::{Backend, Moment};
use crate::registry::Registered;

/// They are all forgotten when there are more.
const MAX_RECIPES: usize = 1024;

pub struct Queue<'a> {
    pub driver: &'a Arc<Driver>,
    pub(super) state: &'a mut State,
    pub run: Run,
}

/// All that a job's launches need, which a later job of the same recipe can use again.
pub struct Prepared {
    configuration: Configuration,
    module: usize,
    context: Option<Arc<Context>>,
    /// The low byte of each address.
    alignments: Vec<u8>,
}

fn alignments(job: &Job) -> impl Iterator<Item = u8> {
    job.operands.iter().map(|operand| &operand.address).chain(job.outputs).map(|address| *address as u8)
}

impl Queue<'_> {
    fn prepare(&mut self, job: &Job) -> Result<Prepared> {
        let configuration =
            Configuration::new(job, self.driver.limits).map_err(|reason| unsupported(job.fusion, reason))?;
        let module = self.state.modules.find(job, &configuration)?;
        if configuration.scratch_bytes > self.state.scratch.bytes() {
            self.state.scratch = self.driver.allocate(configuration.scratch_bytes.next_power_of_two())?;
        }
        Ok(Prepared { configuration, module, context: None, alignments: Vec::new() })
    }

    fn send(&mut self, prepared: &mut Prepared, job: &Job, moment: Moment) -> Result<()> {
        let (State { modules, ledger, scratch, launches, .. }, configuration) =
            (&mut *self.state, &mut prepared.configuration);
        let context = || prepared.context.get_or_insert_with(|| Arc::new(Context::new(job))).clone();
        let log = ledger.log(&mut self.run, context, moment);
        for number in 0..configuration.launches.len() {
            let launch = configuration.launches[number];
            tracing::trace!(target: "kernelsmith", kernel = name_of(job.fusion), shape = ?job.domain, blocks = launch.blocks, threads = launch.threads, "launch");
            modules.loaded[prepared.module].launch(launch, configuration.argument(number, scratch.address(), log))?;
            *launches += 1;
        }
        Ok(())
    }
}

impl Backend for Queue<'_> {
    fn limits(&self) -> Option<Limits> {
        Some(self.driver.limits)
    }

    fn launch(&mut self, _: &[&'static Registered], job: &Job, moment: Moment) -> Result<()> {
        let mut prepared = self.prepare(job)?;
        self.send(&mut prepared, job, moment)
    }

    fn launch_recipe(&mut self, number: u64, _: &[&'static Registered], job: &Job) -> Result<()> {
        let mut recipes = std::mem::take(&mut self.state.recipes);
        let outcome =
            match recipes.get_mut(&number).filter(|known| alignments(job).eq(known.alignments.iter().copied())) {
                Some(known) => {
                    known.configuration.rebind(job);
                    self.send(known, job, Moment::default())
                }
                None => self.prepare(job).and_then(|prepared| {
                    if recipes.len() == MAX_RECIPES {
                        recipes.clear();
                    }
                    let prepared = Prepared { alignments: alignments(job).collect(), ..prepared };
                    self.send(recipes.entry(number).insert_entry(prepared).into_mut(), job, Moment::default())
                }),
            };
        self.state.recipes = recipes;
        outcome
    }
}
