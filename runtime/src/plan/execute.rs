//! Walks a plan: finds memory for its slots, and hands each pass to a backend.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::fusion::{Along, Fusion, Job, Operand};
use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::schedule::Limits;
use smallvec::{SmallVec, smallvec};

use super::recipe::Sketch;
use super::{Blockable, Launch, Origin, Plan, Slot, Stage, last_uses};
use crate::cpu::{Cpu, Reference};
use crate::data::bytes::Bytes;
use crate::data::layout::{Layout, Status};
use crate::data::storage::Storage;
use crate::graph::node::{Lane, common_device};
use crate::registry::Registered;
use crate::{Device, Error, Result};

pub trait Backend {
    /// The address of an array's first element, as this backend reads it.
    fn locate(&mut self, layout: &Layout) -> Result<u64> {
        Ok(layout.address())
    }

    /// `functions` are the fusion's kernels.
    fn launch(&mut self, functions: &[&'static Registered], job: &Job, moment: Moment) -> Result<()>;

    /// A run of one launch. Those with the same number differ only in their addresses, values and edges.
    fn launch_recipe(&mut self, _number: u64, functions: &[&'static Registered], job: &Job) -> Result<()> {
        self.launch(functions, job, Moment::default())
    }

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
#[derive(Clone, Copy)]
pub struct Moment {
    /// Counts the run's launches.
    pub number: u64,
    /// Of the outermost loop.
    pub step: Option<usize>,
    /// The number of that loop's first launch.
    pub loop_start: u64,
    /// A rehearsal takes only one step of a loop, for all of them.
    pub stands_for: usize,
}

impl Default for Moment {
    fn default() -> Self {
        Self { number: 0, step: None, loop_start: 0, stands_for: 1 }
    }
}

type Layouts = SmallVec<[Layout; 1]>;

pub fn run(lanes: &[Lane]) -> Result<Layouts> {
    let mut sketch = Sketch::new();
    if let Some((recipe, device)) = sketch.recipe(lanes).zip(common_device(lanes)?) {
        let mut results = Layouts::new();
        for lane in lanes {
            let storage = Storage::uninitialised(device, lane.ty().clone(), lane.shape().iter().product())?;
            results.push(Layout::dense(storage, Shape::from_slice(lane.shape())));
        }
        let status = recipe.run(&sketch, device, |result| results[result].storage.address)?;
        results.iter_mut().for_each(|result| result.status = status.clone());
        return Ok(results);
    }
    let plan = Plan::new(lanes)?;
    let mut execution = Execution::new(&plan, Some(&plan.device));
    let status = execution.on_device()?;
    Ok(execution.results(&status))
}

pub fn run_into(lanes: &[Lane], targets: &mut [&mut Layout]) -> Result<()> {
    let device = common_device(lanes)?.unwrap_or(&targets[0].storage.device);
    for (lane, target) in lanes.iter().zip(&*targets) {
        device.require_same(&target.storage.device)?;
        if !lane.shape().iter().eq(&target.shape) {
            let message = format!("the result has shape {:?}, and its target {:?}", lane.shape(), target.shape);
            return Err(Error::shape(message, &[lane.shape(), &target.shape]));
        }
    }
    let mut sketch = Sketch::new();
    let (outcome, touched) = match sketch.recipe(lanes) {
        Some(recipe) => (recipe.run(&sketch, device, |result| targets[result].address()), false),
        None => {
            let plan = Plan { device: device.clone(), ..Plan::new(lanes)? };
            let mut execution = Execution::onto(&plan, targets);
            (execution.on_device(), execution.touched_target)
        }
    };
    conclude(outcome, targets, |error| touched || matches!(error, Error::Fault(_)))
}

/// Gives the targets their status. They keep the one that they had unless an error `spoils` them.
pub(super) fn conclude(
    outcome: Result<Status>,
    targets: &mut [&mut Layout],
    spoils: impl Fn(&Error) -> bool,
) -> Result<()> {
    let (status, outcome) = match outcome {
        Ok(status) => (status, Ok(())),
        Err(error) if spoils(&error) => (Status::Failed(Arc::new(error.clone())), Err(error)),
        Err(error) => return Err(error),
    };
    targets.iter_mut().for_each(|target| target.status = status.clone());
    outcome
}

/// Does one run's work, unless an input is known to have failed, and gives the status of what it writes.
pub(super) fn on_device<'a>(
    device: &Device,
    inputs: impl Iterator<Item = &'a Status> + Clone,
    can_fail: bool,
    work: impl FnOnce(&mut dyn Backend) -> Result<()>,
) -> Result<Status> {
    if let Some(gpu) = device.gpu() {
        return gpu.queue(inputs, can_fail, work);
    }
    Status::all_good(inputs)?;
    work(&mut Cpu).map(|()| Status::Good)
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
    fn new(plan: &'a Plan<'g>, device: Option<&'a Device>) -> Self {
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

    /// With its results in these arrays.
    pub fn onto(plan: &'a Plan<'g>, targets: &[&mut Layout]) -> Self {
        let mut execution = Self::new(plan, Some(&plan.device));
        execution.targets = targets.iter().map(|target| target.address()).collect();
        for (slot, address) in plan.results.iter().zip(&execution.targets) {
            execution.addresses[*slot] = Some(*address);
        }
        execution
    }

    pub fn on_device(&mut self) -> Result<Status> {
        let plan = self.plan;
        on_device(&plan.device, plan.arrays.iter().map(|layout| &layout.status), plan.can_fail, |backend| {
            self.run(backend)
        })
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
