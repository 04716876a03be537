//! Walks a plan: finds memory for its slots, and hands each pass to a backend.

use std::sync::Arc;

use kernelsmith_codegen::fusion::{Job, Operand};
use smallvec::{SmallVec, smallvec};

use super::rotation::Rotation;
use super::{Launch, Loop, Origin, Plan, Slot, Stage, last_uses};
use crate::cpu::{Cpu, Reference};
use crate::data::bytes::Bytes;
use crate::data::layout::{Layout, Status};
use crate::data::storage::Storage;
use crate::graph::node::Lane;
use crate::{Device, Error, Result};

pub trait Backend {
    /// The address of an array's first element, as this backend reads it.
    fn locate(&mut self, layout: &Layout) -> Result<u64> {
        Ok(layout.address())
    }

    fn launch(&mut self, launch: &Launch, job: &Job, moment: Moment) -> Result<()>;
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

struct Execution<'a, 'g> {
    plan: &'a Plan<'g>,
    /// Where slots go. `None` in a rehearsal.
    device: Option<&'a Device>,
    addresses: SmallVec<[Option<u64>; 4]>,
    storages: SmallVec<[Option<Arc<Storage>>; 4]>,
    /// The step number of each running loop, by id.
    steps: Vec<(u64, Bytes)>,
    moment: Moment,
    targets: SmallVec<[u64; 4]>,
    touched_target: bool,
}

impl<'a, 'g> Execution<'a, 'g> {
    fn new(plan: &'a Plan<'g>, device: Option<&'a Device>) -> Self {
        let (addresses, storages) = (smallvec![None; plan.slots.len()], smallvec![None; plan.slots.len()]);
        let (steps, targets) = (Vec::new(), SmallVec::new());
        Self { plan, device, addresses, storages, steps, moment: Moment::default(), targets, touched_target: false }
    }

    fn on_device(&mut self) -> Result<Status> {
        let plan = self.plan;
        let statuses = plan.arrays.iter().map(|layout| &layout.status);
        if let Some(gpu) = plan.device.gpu() {
            return gpu.queue(statuses, plan.can_fail, |backend| self.run(backend));
        }
        statuses.into_iter().try_for_each(Status::known_good)?;
        self.run(&mut Cpu).map(|()| Status::Good)
    }

    fn results(&mut self, status: &Status) -> Layouts {
        let result = |slot: &Slot| {
            let storage = self.storages[*slot].take().expect("results are kept");
            Layout { status: status.clone(), ..Layout::dense(storage, self.plan.slots[*slot].1.clone()) }
        };
        self.plan.results.iter().map(result).collect()
    }

    fn allocate(&self, slot: Slot) -> Result<(u64, Option<Arc<Storage>>)> {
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

    fn stage(&mut self, stage: &Stage<'g>, backend: &mut dyn Backend) -> Result<()> {
        match stage {
            Stage::Launch(launch) => self.launch(launch, backend),
            Stage::Loop(looped) => self.repeat(looped, backend),
        }
    }

    fn address(&self, origin: Origin, backend: &mut dyn Backend) -> Result<u64> {
        match origin {
            Origin::Array(layout) => backend.locate(layout),
            Origin::Slot(slot) => Ok(self.addresses[slot].expect("written by an earlier stage")),
            Origin::Nowhere | Origin::Step(_) => Ok(0),
        }
    }

    fn launch(&mut self, launch: &Launch, backend: &mut dyn Backend) -> Result<()> {
        if launch.domain.contains(&0) {
            return Ok(());
        }
        let mut operands = SmallVec::<[Operand; 4]>::new();
        for feed in &launch.feeds {
            let bytes = match feed.origin {
                Origin::Step(id) => {
                    self.steps.iter().find(|(running, _)| *running == id).expect("inside its loop").1.as_slice()
                }
                _ => feed.bytes,
            };
            let address = self.address(feed.origin, backend)?;
            operands.push(Operand { address, shape: feed.shape, strides: &feed.strides, bytes, edges: feed.edges });
        }
        let outputs: SmallVec<[u64; 4]> =
            launch.outputs.iter().map(|slot| self.addresses[*slot].expect("allocated")).collect();
        let job = Job {
            fusion: &launch.fusion,
            domain: launch.domain,
            axis: launch.axis,
            operands: &operands,
            outputs: &outputs,
        };
        backend.launch(launch, &job, self.moment)?;
        self.touched_target |= outputs.iter().any(|address| self.targets.contains(address));
        self.moment.number += 1;
        Ok(())
    }

    fn repeat(&mut self, looped: &Loop<'g>, backend: &mut dyn Backend) -> Result<()> {
        let steps = if self.device.is_some() { looped.steps } else { 1 };
        let mut rotation = Rotation::new(self.plan, looped);
        let mut end = rotation.clone();
        for _ in 0..looped.steps {
            end.assign();
            end.advance();
        }
        let (mut addresses, mut scratch) = (Vec::new(), Vec::new());
        for (buffer, &slot) in end.buffers.iter().enumerate() {
            addresses.push(match looped.state.iter().position(|state| end.buffer_of[*state] == buffer) {
                _ if end.is_initial(buffer) => self.address(looped.initial[buffer], backend)?,
                Some(lane) => self.addresses[looped.outputs[lane]].expect("allocated"),
                None => {
                    let (address, storage) = self.allocate(slot)?;
                    scratch.push(storage);
                    address
                }
            });
        }

        let outermost = self.steps.is_empty();
        for step in 0..steps {
            if outermost {
                let loop_start = if step == 0 { self.moment.number } else { self.moment.loop_start };
                self.moment = Moment { step: Some(step), loop_start, ..self.moment };
            }
            rotation.assign();
            for slot in looped.state.iter().chain(looped.body.iter().flat_map(Stage::outputs)) {
                self.addresses[*slot] = Some(addresses[rotation.buffer_of[*slot]]);
            }
            self.steps.push((looped.id, Bytes::of(&step)));
            looped.body.iter().try_for_each(|stage| self.stage(stage, backend))?;
            self.steps.pop();
            rotation.advance();
        }
        self.moment.step.take_if(|_| outermost);

        for (&slot, copy) in looped.state.iter().zip(&looped.keep) {
            if end.is_initial(end.buffer_of[slot]) {
                self.addresses[slot] = Some(addresses[end.buffer_of[slot]]);
                self.launch(copy, backend)?;
            }
        }
        Ok(())
    }
}
