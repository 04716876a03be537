//! Walks a plan: finds memory for its slots, and hands each pass to a backend.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::fusion::{Along, Fusion, Job, Operand};
use kernelsmith_codegen::schedule::Limits;
use smallvec::{SmallVec, smallvec};

use super::{Blockable, Launch, Origin, Plan, Slot, Stage, last_uses};
use crate::cpu::{Cpu, Reference};
use crate::data::bytes::Bytes;
use crate::data::layout::{Layout, Status};
use crate::data::storage::Storage;
use crate::graph::node::Lane;
use crate::registry::Registered;
use crate::{Device, Error, Result};

pub trait Backend {
    /// The address of an array's first element, as this backend reads it.
    fn locate(&mut self, layout: &Layout) -> Result<u64> {
        Ok(layout.address())
    }

    /// `functions` are the fusion's kernels.
    fn launch(&mut self, functions: &[&'static Registered], job: &Job, moment: Moment) -> Result<()>;

    /// A GPU's limits. A backend that has them is given several steps of a loop in one launch.
    fn limits(&self) -> Option<Limits> {
        None
    }

    /// How many steps [`Backend::sweep`] should be given at once, or why it should not be called.
    fn sweep_depth(&self, _: &Blockable) -> Result<usize, &'static str> {
        Err("this device takes them one at a time")
    }

    /// Runs the passes of several steps together. Gives `false` if a kernel failed.
    fn sweep(&mut self, _passes: &[Bound], _: &Blockable) -> Result<bool> {
        Ok(false)
    }
}

/// A launch with its data.
pub struct Bound<'a> {
    pub functions: &'a [&'static Registered],
    fusion: &'a Fusion,
    domain: &'a [usize],
    along: &'a Along,
    operands: SmallVec<[Operand<'a>; 4]>,
    outputs: SmallVec<[u64; 4]>,
}

impl Bound<'_> {
    pub fn job(&self) -> Job<'_> {
        Job { along: self.along.clone(), ..Job::new(self.fusion, self.domain, &self.operands, &self.outputs) }
    }
}

/// When in a run a launch happens.
#[derive(Clone, Copy, Default)]
pub struct Moment {
    /// Counts the run's launches.
    pub number: u64,
    /// Of the outermost loop.
    pub step: Option<usize>,
    /// The number of that loop's first launch.
    pub loop_start: u64,
}

type Layouts = SmallVec<[Layout; 1]>;

pub fn run(lanes: &[Lane]) -> Result<Layouts> {
    let plan = Plan::new(lanes)?;
    let mut execution = Execution::new(&plan, Some(&plan.device));
    let status = execution.on_device()?;
    Ok(execution.results(&status))
}

pub fn run_into(lanes: &[Lane], targets: &mut [&mut Layout]) -> Result<()> {
    let mut plan = Plan::new(lanes)?;
    if lanes.iter().all(|lane| lane.node.device.is_none()) {
        plan.device = targets[0].storage.device.clone();
    }
    let mut execution = Execution::new(&plan, Some(&plan.device));
    for ((lane, target), slot) in lanes.iter().zip(&*targets).zip(&plan.results) {
        plan.device.require_same(&target.storage.device)?;
        if *lane.shape() != target.shape {
            let message = format!("the result has shape {:?}, and its target {:?}", lane.shape(), target.shape);
            return Err(Error::shape(message, &[lane.shape(), &target.shape]));
        }
        execution.addresses[*slot] = Some(target.address());
    }
    execution.targets = targets.iter().map(|target| target.address()).collect();
    let (status, outcome) = match execution.on_device() {
        Ok(status) => (status, Ok(())),
        Err(error) if execution.touched_target || matches!(error, Error::Fault(_)) => {
            (Status::Failed(Arc::new(error.clone())), Err(error))
        }
        Err(error) => return Err(error),
    };
    targets.iter_mut().for_each(|target| target.status = status.clone());
    outcome
}

pub fn reference(lanes: &[Lane]) -> Result<Layouts> {
    let (plan, cpu) = (Plan::new(lanes)?, Device::cpu());
    let mut execution = Execution::new(&plan, Some(&cpu));
    let mut backend = Reference::new(&plan.arrays)?;
    execution.run(&mut backend)?;
    Ok(execution.results(&Status::Good))
}

/// Shows a backend each pass once, with no memory behind it.
pub(super) fn rehearse(plan: &Plan, backend: &mut dyn Backend) -> Result<()> {
    Execution::new(plan, None).run(backend)
}

pub(super) struct Execution<'a, 'g> {
    pub plan: &'a Plan<'g>,
    /// Where slots go. `None` in a rehearsal.
    pub device: Option<&'a Device>,
    pub addresses: SmallVec<[Option<u64>; 4]>,
    storages: SmallVec<[Option<Arc<Storage>>; 4]>,
    /// What one stage needs for itself. A loop's steps all use the same.
    pub spare: Option<Arc<Storage>>,
    /// The step number of each running loop, by id.
    pub steps: Vec<(u64, Bytes)>,
    pub moment: Moment,
    targets: SmallVec<[u64; 4]>,
    pub touched_target: bool,
}

impl<'a, 'g> Execution<'a, 'g> {
    pub fn new(plan: &'a Plan<'g>, device: Option<&'a Device>) -> Self {
        let (addresses, storages) = (smallvec![None; plan.slots.len()], smallvec![None; plan.slots.len()]);
        let (steps, targets) = (Vec::new(), SmallVec::new());
        Self {
            plan,
            device,
            addresses,
            storages,
            spare: None,
            steps,
            moment: Moment::default(),
            targets,
            touched_target: false,
        }
    }

    pub fn on_device(&mut self) -> Result<Status> {
        let plan = self.plan;
        let statuses = plan.arrays.iter().map(|layout| &layout.status);
        if let Some(gpu) = plan.device.gpu() {
            return gpu.queue(statuses, plan.can_fail, |backend| self.run(backend));
        }
        Status::all_good(statuses)?;
        self.run(&mut Cpu).map(|()| Status::Good)
    }

    fn results(&mut self, status: &Status) -> Layouts {
        let result = |slot: &Slot| {
            let storage = self.storages[*slot].take().expect("results are kept");
            Layout { status: status.clone(), ..Layout::dense(storage, self.plan.slots[*slot].1.clone()) }
        };
        self.plan.results.iter().map(result).collect()
    }

    pub fn allocate(&self, slot: Slot) -> Result<(u64, Option<Arc<Storage>>)> {
        let Some(device) = self.device else { return Ok((0, None)) };
        let (ty, shape) = self.plan.slots[slot];
        Storage::uninitialised(device, ty.clone(), shape.iter().product())
            .map(|storage| (storage.address, Some(storage)))
    }

    fn run(&mut self, backend: &mut dyn Backend) -> Result<()> {
        let plan = self.plan;
        let last = last_uses(&plan.stages, plan.slots.len());
        for (index, stage) in plan.stages.iter().enumerate() {
            for &slot in stage.outputs() {
                if self.addresses[slot].is_none() {
                    let (address, storage) = self.allocate(slot)?;
                    (self.addresses[slot], self.storages[slot]) = (Some(address), storage);
                }
            }
            self.stage(stage, backend)?;
            let mut release = |slot: Slot| {
                if last[slot] == Some(index) && !plan.results.contains(&slot) {
                    self.storages[slot] = None;
                }
            };
            stage.outputs().iter().copied().for_each(&mut release);
            stage.for_each_read(&mut release);
        }
        Ok(())
    }

    pub fn stage(&mut self, stage: &Stage<'g>, backend: &mut dyn Backend) -> Result<()> {
        match stage {
            Stage::Launch(launch) => self.launch(launch, backend),
            Stage::Loop(looped) => self.repeat(looped, backend),
            Stage::Scatter(scattering) => self.scatter(scattering, backend),
            Stage::Slabs(slabs) => self.slabs(slabs, backend),
        }
    }

    pub fn address(&self, origin: Origin, backend: &mut dyn Backend) -> Result<u64> {
        match origin {
            Origin::Array(layout) => backend.locate(layout),
            Origin::Slot(slot) => Ok(self.addresses[slot].expect("written by an earlier stage")),
            Origin::Nowhere | Origin::Step(_) => Ok(0),
        }
    }

    /// `steps` holds the step number of each running loop.
    pub fn bind<'b>(
        &self,
        launch: &'b Launch<'g>,
        steps: &'b [(u64, Bytes)],
        backend: &mut dyn Backend,
    ) -> Result<Bound<'b>> {
        let mut operands = SmallVec::new();
        for feed in &launch.feeds {
            let bytes = match feed.origin {
                Origin::Step(id) => {
                    steps.iter().find(|(running, _)| *running == id).expect("inside its loop").1.as_slice()
                }
                _ => feed.bytes,
            };
            let address = self.address(feed.origin, backend)?;
            operands.push(Operand { address, shape: feed.shape, strides: &feed.strides, bytes, edges: feed.edges });
        }
        let outputs = launch.outputs.iter().map(|slot| self.addresses[*slot].expect("allocated")).collect();
        Ok(Bound {
            functions: &launch.functions,
            fusion: &launch.fusion,
            domain: launch.domain,
            along: &launch.along,
            operands,
            outputs,
        })
    }

    pub fn writes_target(&self, bound: &Bound) -> bool {
        bound.outputs.iter().any(|address| self.targets.contains(address))
    }

    pub fn launch(&mut self, launch: &Launch<'g>, backend: &mut dyn Backend) -> Result<()> {
        self.launch_steps(launch, 0..1, backend)
    }

    pub fn launch_steps(&mut self, launch: &Launch<'g>, steps: Range<usize>, backend: &mut dyn Backend) -> Result<()> {
        if launch.has_nothing_to_do() {
            return Ok(());
        }
        self.touched_target |= {
            let bound = self.bind(launch, &self.steps, backend)?;
            backend.launch(&launch.functions, &Job { steps, ..bound.job() }, self.moment)?;
            self.writes_target(&bound)
        };
        self.moment.number += 1;
        Ok(())
    }
}
