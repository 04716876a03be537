//! Runs a loop on a cluster, in rounds or one step at a time.

use std::ops::Range;
use std::slice::from_ref;
use std::sync::Arc;

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use super::blocked::{Blocked, LONGEST_PROBED_ROW, Readings};
use super::nodes::captured;
use super::resolve::{Place, Resolver, layout_of};
use super::session::array;
use super::spread::{Spread, is_split};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node};
use crate::ground::bytes::Bytes;
use crate::ground::next_serial;
use crate::{Device, Result};

pub(super) fn constant(number: usize) -> Component {
    Component::of(Node::leaf(Kind::Constant(Bytes::of(&number)), Type::USIZE, Shape::new(), None, Vec::new()))
}

/// A loop that is under way.
struct Running<'a> {
    iteration: &'a Iteration,
    /// The types and shapes of its traces, and what their rows hold where no step writes.
    outlines: &'a [(Type, Shape)],
    blanks: &'a [Component],
    state: Components,
    /// They are made at the first record, which shows whether its rows are split.
    traces: Vec<Layout>,
}

impl Resolver<'_> {
    /// `inputs` are those of the loop's node, resolved.
    pub fn iterate(&mut self, node: &Arc<Node>, iteration: &Iteration, inputs: &[Component]) -> Result<Vec<Layout>> {
        let (initial, blanks) = inputs.split_at(iteration.step.placeholders.len());
        let mut is_whole = initial.iter().all(|state| self.facts(state).place == Place::Whole);
        for outer in captured(iteration) {
            // What is the same at every step is computed once.
            let mut found = self.standing_for(&outer).clone();
            let facts = self.facts(&found);
            if !found.node.is_leaf() && (facts.fault_axis.is_some() || matches!(facts.place, Place::Split(_))) {
                found = self.stored_for_all(&outer, &found)?;
                self.resolved.entry(outer.node.id).and_modify(|known| known[outer.index] = found.clone());
            }
            layout_of(&found).map(|layout| crate::backend::status::Status::all_good([&layout.status])).transpose()?;
            is_whole &= !layout_of(&found).is_some_and(is_split);
        }
        let outcome = if is_whole && !node.inputs.iter().filter_map(layout_of).any(is_split) {
            self.compute_whole(&node.clone().all_components(), true)
        } else {
            let stored = |state: &Component| match layout_of(state) {
                Some(layout) if layout.is_dense() => Ok(state.clone()),
                _ => self.with_row_sent(array(&self.store(from_ref(state))?[0])),
            };
            let (outlines, state) =
                (&node.components[initial.len()..], initial.iter().map(stored).collect::<Result<_>>()?);
            let outlines = &outlines[..outlines.len() - usize::from(iteration.test.is_some())];
            self.run_loop(node.id, Running { iteration, outlines, blanks, state, traces: Vec::new() })
        };
        self.has_segment_failed = outcome.is_err() && iteration.counting.is_segment;
        outcome
    }

    fn run_loop(&mut self, id: u64, mut running: Running) -> Result<Vec<Layout>> {
        let (session, Iteration { steps, test, .. }) = (self.session, running.iteration);
        let destinations = self.destinations.take_if(|(wanted, _)| *wanted == id).map(|(_, targets)| targets);
        let taken = match Blocked::of(self, running.iteration, &running.state)? {
            Ok(blocked) => self.take_rounds(&mut running, &blocked, destinations).map(|()| *steps)?,
            Err(obstacle) => {
                let bound = if test.is_some() { "up to " } else { "" };
                session.note(|| format!("loop of {bound}{steps} steps, one at a time because {obstacle}. Each takes:"));
                let count = if session.is_rehearsal() { running.iteration.every.min(*steps) } else { *steps };
                self.take_steps(&mut running, 0..count)?
            }
        };
        session.note(|| "end of the loop".into());
        if running.traces.is_empty() {
            running.traces = self.make_traces(&running, |_| true)?;
        }
        let count = test.as_ref().map(|_| self.store_whole(&[constant(taken)])).transpose()?;
        let state = running.state.iter().map(|state| layout_of(state).expect("it is stored").clone());
        Ok(state.chain(running.traces).chain(count.into_iter().flatten()).collect())
    }

    fn take_rounds(
        &mut self,
        running: &mut Running,
        blocked: &Blocked,
        destinations: Option<Vec<Layout>>,
    ) -> Result<()> {
        let mut state = blocked.start(self, &std::mem::take(&mut running.state))?;
        for (number, round) in blocked.rounds(self.session).enumerate() {
            let destinations = destinations.as_deref().filter(|_| number == 0).map(|all| &all[..state.len()]);
            state = match blocked.take(self, &state, round.clone(), number > 0, destinations)? {
                Some((next, readings)) => {
                    running.state = next.iter().map(array).collect();
                    self.record_round(running, round, &readings)?;
                    next
                }
                None => {
                    running.state = state.iter().map(array).collect();
                    self.take_steps(running, round)?;
                    blocked.start(self, &running.state)?
                }
            };
            running.state.clear();
        }
        running.state = state.iter().map(array).collect();
        Ok(())
    }

    /// Does the rest of the record's work at each step of a round, now that its probes have been read.
    fn record_round(&mut self, running: &mut Running, round: Range<usize>, readings: &Readings) -> Result<()> {
        let Iteration { record: Some(_), every, .. } = running.iteration else { return Ok(()) };
        let due = round.filter(|step| (step + 1).is_multiple_of(*every)).enumerate();
        for (row, step) in due.take(if self.session.is_rehearsal() { 1 } else { usize::MAX }) {
            for (node, values) in readings {
                let at_step = |(values, (_, shape)): (&Layout, &(Type, Shape))| {
                    Ok(array(&values.rearranged(|view| view.index_axis(0, row)?.reshape(shape))?))
                };
                self.resolved.insert(node.id, values.iter().zip(&node.components).map(at_step).collect::<Result<_>>()?);
            }
            let outcome = self.at_step(running, step, |this, running, number| this.record(running, step, number));
            readings.iter().for_each(|(node, _)| drop(self.resolved.remove(&node.id)));
            outcome?;
        }
        Ok(())
    }

    /// Gives the number of the first step that it has not taken.
    fn take_steps(&mut self, running: &mut Running, steps: Range<usize>) -> Result<usize> {
        for step in steps.clone() {
            if !self.at_step(running, step, |this, running, number| this.take_step(running, step, number))? {
                return Ok(step);
            }
        }
        Ok(steps.end)
    }

    /// Does some of a step's work, and says in any fault which step that was. The work is given the number that the user's
    /// closures are told, and keeps it up to date.
    fn at_step<T>(
        &mut self,
        running: &mut Running,
        step: usize,
        work: impl FnOnce(&mut Self, &mut Running, &mut usize) -> Result<T>,
    ) -> Result<T> {
        let (counting, since) = (running.iteration.counting, next_serial());
        self.has_segment_failed = false;
        let mut number = step * counting.stride;
        let outcome = work(self, running, &mut number);
        self.forget_since(since);
        let within = self.has_segment_failed;
        outcome.map_err(|error| {
            amended(error, |fault| {
                fault.step = Some(counting.first + number + fault.step.filter(|_| within).unwrap_or(0))
            })
        })
    }

    /// Gives `false` if the test stops the loop.
    fn take_step(&mut self, running: &mut Running, step: usize, number: &mut usize) -> Result<bool> {
        let (session, Iteration { test, .. }) = (self.session, running.iteration);
        if let Some(test) = test {
            let flag = self.call(test, &running.state, *number).and_then(|flag| self.store(&flag))?;
            let flag = session.on(&Device::CPU, &session.whole(&flag[0])?)?;
            // SAFETY: it is a `bool` on the host, which only a rehearsal has not computed.
            let stops = !session.is_rehearsal() && unsafe { *(flag.address() as *const bool) };
            session.agree_on(stops)?;
            if stops {
                return Ok(false);
            }
        }
        let next = self.call(&running.iteration.step, &running.state, *number)?;
        let next = self.store_unless_dense(&next)?;
        running.state = next.iter().map(|layout| self.with_row_sent(array(layout))).collect::<Result<_>>()?;
        self.record(running, step, number).map(|()| true)
    }

    /// Writes a row of each trace, if one is due after this step.
    fn record(&mut self, running: &mut Running, step: usize, number: &mut usize) -> Result<()> {
        let Iteration { counting, record, every, .. } = running.iteration;
        let Some(record) = record.as_ref().filter(|_| (step + 1).is_multiple_of(*every)) else { return Ok(()) };
        *number += counting.stride - 1;
        let rows = self.call(record, &running.state, *number)?;
        if running.traces.is_empty() {
            let is_long = |row: &Component| row.shape().iter().product::<usize>() > LONGEST_PROBED_ROW;
            running.traces =
                self.make_traces(running, |part| is_long(&rows[part]) && self.split(&rows[part]).is_some())?;
        }
        let place = |trace: &Layout| trace.rearranged(|view| view.index_axis(0, step / every));
        self.write(&rows, &running.traces.iter().map(place).collect::<Result<Vec<_>>>()?)
    }

    /// Resolves a closure's results for a state and a step.
    fn call(&mut self, closure: &Closure, state: &[Component], number: usize) -> Result<Components> {
        let placeholders = || closure.placeholders.iter().chain([&closure.step_number]).map(|one| one.node.id);
        let values = state.iter().cloned().chain([constant(number)]);
        self.resolved.extend(placeholders().zip(values).map(|(id, value)| (id, smallvec![value])));
        let results = self.resolve(&closure.results);
        placeholders().for_each(|id| drop(self.resolved.remove(&id)));
        results
    }

    /// A trace whose rows are long and split is itself split, by steps.
    fn make_traces(&self, running: &Running, has_split_rows: impl Fn(usize) -> bool) -> Result<Vec<Layout>> {
        let session = self.session;
        let make = |(part, outline @ (ty, shape)): (usize, &(Type, Shape))| {
            let trace = match has_split_rows(part) {
                true => session.allocate_like(outline, [].into_iter())?,
                false => Spread::replicated(session.cluster, &session.allocate(session.local(), ty, shape)?)?,
            };
            if let Some(blank) = running.blanks.get(part) {
                let own = Spread::of(&trace).part.clone();
                session.compute(&[blank.clone().copied(own.shape.clone())?], &[own])?;
            }
            Ok(trace)
        };
        running.outlines.iter().enumerate().map(make).collect()
    }
}
