//! Lifts the small passes of a blocked loop on a GPU, so that one launch of each serves a whole stretch of steps.
//!
//! A lifted pass has the step as its first axis, and each buffer that it writes becomes a table. That only works for
//! a pass that takes nothing from the step before. The exception is a *tally*: a part of the state that nothing
//! reads, and that scatters add to. Its updates are laid end to end, which keeps their order.
//!
//! The passes of the loop's record are lifted too, and their tables are copied to the traces after each stretch.

use kernelsmith_codegen::encoding::StretchKey;
use kernelsmith_codegen::fusion::{Input, Pattern, Source, Stepwise, Stretch, Tap};
use kernelsmith_codegen::geometry::{Shape, is_dense};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::blocking::{LocalStep, is_scatter, subject};
use super::draft::DraftLoop;
use super::lower::copy;
use crate::backend::{Part, Role};
use crate::program::{Buffer, BufferId, Feed, Pass, Place, Turns, Value};

/// A stretch is cut short where its tables and tapes would take more than this.
const TABLE_BYTES: usize = 16 << 20;
/// Generated code has a bit for each input of a pass that reads the field.
const MAX_TAPPED_INPUTS: usize = 31;
/// Until the length of a stretch is known, this stands for it in shapes.
const STEPS: usize = usize::MAX;

/// What a loop's body needs besides its time block.
#[derive(Default)]
#[expect(clippy::vec_box, reason = "Each pass ends up in a command, which holds it in a box.")]
pub struct Lifted {
    pub before: Vec<Box<Pass>>,
    pub after: Vec<Box<Pass>>,
    /// The time block's outputs after those of the state.
    pub tapes: Vec<BufferId>,
    pub tables: Vec<BufferId>,
    /// Those of the loop's outputs that are not a part of the field.
    pub outputs: Vec<BufferId>,
}

#[expect(clippy::vec_box, reason = "Each pass ends up in a command, which holds it in a box.")]
pub struct Lifter<'a> {
    draft: &'a DraftLoop,
    buffers: &'a [Buffer],
    /// The tables and tapes, which are numbered on from `buffers`.
    new: Vec<Buffer>,
    /// The table for each small buffer that a step writes.
    tables: FxHashMap<BufferId, BufferId>,
    /// The initial array behind each small part of the state that never changes.
    unchanged: FxHashMap<BufferId, Place>,
    /// The loop's output for each buffer that holds a tally.
    tallies: FxHashMap<BufferId, BufferId>,
    /// The copies that give the small outputs their initial values.
    copies: Vec<Box<Pass>>,
    /// Each of these passes has its rank.
    before: Vec<(Box<Pass>, usize)>,
    after: Vec<(Box<Pass>, usize)>,
    scatters: Vec<Box<Pass>>,
    tapes: Vec<BufferId>,
}

fn with_steps(steps: usize, shape: &[usize]) -> Shape {
    [steps].iter().chain(shape).copied().collect()
}

impl<'a> Lifter<'a> {
    /// Fails if a small part of the state is neither unchanged nor a tally.
    pub fn new(draft: &'a DraftLoop, local: &LocalStep, buffers: &'a [Buffer]) -> Result<Self, String> {
        let (new, tables, unchanged, tallies, copies, before, after, scatters, tapes) = Default::default();
        let mut lifter =
            Self { draft, buffers, new, tables, unchanged, tallies, copies, before, after, scatters, tapes };
        let readers = |buffer: BufferId| {
            draft.passes().filter(move |pass| pass.feeds.iter().any(|feed| feed.place == Place::Buffer(buffer)))
        };
        for (part, &state) in draft.state.iter().enumerate().filter(|(_, state)| local.roles[state] != Role::Field) {
            let (result, output) = (draft.step.results[part], draft.outputs[part]);
            lifter.copies.push(copy(draft.initial[part], output, &buffers[output]));
            if result == state {
                lifter.unchanged.insert(state, draft.initial[part]);
                continue;
            }
            // Each scatter comes after a copy of what it adds to.
            let mut held = state;
            while held != result {
                let is_result = draft.step.results.contains(&held);
                match readers(held).collect::<Vec<_>>()[..] {
                    [copy]
                        if !is_result
                            && copy.is_copy()
                            && copy.outputs.len() == 1
                            && buffers[copy.outputs[0]] == buffers[held] =>
                    {
                        held = copy.outputs[0];
                        lifter.tallies.insert(held, output);
                    }
                    _ => break,
                }
            }
            if held != result || readers(held).next().is_some() {
                let shape = &buffers[state].shape;
                return Err(format!(
                    "its state of shape {shape:?} changes, and not only by scatters, which a GPU cannot block"
                ));
            }
        }
        Ok(lifter)
    }

    /// Whether an input comes from a small pass of the step.
    pub fn changes(&self, feed: &Feed) -> bool {
        matches!(feed.place, Place::Buffer(buffer) if self.tables.contains_key(&buffer))
    }

    /// Where an array that never changes is, as the scope around the loop sees it.
    pub fn outside(&self, place: Place) -> Place {
        if let Place::Buffer(buffer) = place { self.unchanged.get(&buffer).copied().unwrap_or(place) } else { place }
    }

    /// An input with the step as a further, first axis. Its strides walk this shape.
    pub fn by_step(&self, feed: &Feed, shape: &[usize]) -> Feed {
        let (place, stride) = match feed.place {
            Place::Buffer(buffer) if self.changes(feed) => {
                (Place::Buffer(self.tables[&buffer]), self.buffers[buffer].count())
            }
            place => (self.outside(place), 0),
        };
        let strides = [stride as isize].iter().chain(&feed.strides).copied().collect();
        Feed { place, start: feed.start, shape: with_steps(STEPS, shape), strides, ..Feed::default() }
    }

    fn new_buffer(&mut self, ty: &Type, steps: usize, shape: &[usize]) -> BufferId {
        self.new.push(Buffer { ty: ty.clone(), shape: with_steps(steps, shape) });
        self.buffers.len() + self.new.len() - 1
    }

    /// For each view of the field that the pass reads, gives the field's buffer and the list of the cells to keep.
    pub fn add(&mut self, pass: &Pass, part: &Part, rank: usize) -> Result<Vec<(BufferId, Feed)>, String> {
        let refusal = |what: &str| Err(format!("{} {what}, which a GPU cannot block", subject(pass)));
        let to_tallies =
            pass.outputs.iter().all(|output| self.tallies.contains_key(output)) && !pass.outputs.is_empty();
        if pass.fusion.kernels().any(|kernel| kernel.has_open_loop()) {
            return refusal("has a loop whose length depends on its data");
        }
        if pass.is_copy() && to_tallies {
            return Ok(Vec::new());
        }
        if is_scatter(pass) && to_tallies && !pass.fusion.can_fail() {
            self.add_tally(pass, rank);
            return Ok(Vec::new());
        }
        if pass.fusion.pattern != Pattern::Map || pass.has_nothing_to_do() {
            return refusal(&format!("is a small {} in its step", pass.fusion.pattern.noun()));
        }

        let mut lifted = Pass::new(Pattern::Map, &with_steps(STEPS, &pass.domain));
        (lifted.fusion.steps, lifted.functions) = (pass.fusion.steps.clone(), pass.functions.clone());
        for ((input, feed), origin) in pass.fusion.inputs.iter().zip(&pass.feeds).zip(&part.origins) {
            let (input, feed) = match (input, origin) {
                (Input::View(ty, rank), Some(origin)) if origin.role == Role::Field => {
                    if part.inputs_from(Role::Observer).next().is_some()
                        || pass.feeds.len() > MAX_TAPPED_INPUTS
                        || ty.size() == 0
                    {
                        return refusal("reads both the field and what was read of it");
                    }
                    let tapped = Stepwise::Tapped { rank: *rank, reads: origin.reads.max(1), tap: Tap::Ignored };
                    (Input::Stepwise(ty.clone(), tapped), Feed { place: Place::Nowhere, ..feed.clone() })
                }
                _ if input.is_stream() => (input.clone(), self.by_step(feed, &pass.domain)),
                _ if self.changes(feed) => return refusal("reads a small array that changes through a view"),
                _ if feed.value == (Value::StepNumber { depth: self.draft.depth }) => {
                    let strides = (0..=pass.domain.len()).map(|axis| isize::from(axis == 0)).collect();
                    (Input::Position, Feed { shape: lifted.domain.clone(), strides, ..feed.clone() })
                }
                _ => (input.clone(), Feed { place: self.outside(feed.place), ..feed.clone() }),
            };
            lifted.add_input(input, feed);
        }
        let taps: Vec<_> = part.inputs_from(Role::Field).map(|(input, _)| input).collect();
        let lists: Vec<_> = taps.iter().map(|input| self.trace(&lifted, *input, part.stays_put, rank)).collect();
        let mut sampled = Vec::new();
        for (input, list) in taps.into_iter().zip(lists) {
            let Place::Buffer(field) = pass.feeds[input].place else { unreachable!("the field is in buffers") };
            let tape = self.new_buffer(&self.buffers[field].ty, STEPS, &list.shape[1..]);
            set_tap(&mut lifted, input, Tap::Replayed);
            lifted.feeds[input].place = Place::Buffer(tape);
            self.tapes.push(tape);
            sampled.push((field, list));
        }
        for (source, output) in pass.fusion.outputs.iter().zip(&pass.outputs) {
            let Buffer { ty, shape } = &self.buffers[*output];
            let table = self.new_buffer(ty, STEPS, shape);
            self.tables.insert(*output, table);
            lifted.add_output(*source, table);
        }
        if part.role == Role::Prelude { &mut self.before } else { &mut self.after }.push((lifted, rank));
        Ok(sampled)
    }

    /// Adds the pass that finds the cells which an observer reads through one input, and gives their list.
    fn trace(&mut self, observer: &Pass, input: usize, stays_put: bool, rank: usize) -> Feed {
        let (mut tracer, steps) = (Box::new(observer.clone()), if stays_put { 1 } else { STEPS });
        let count = set_tap(&mut tracer, input, Tap::Traced) * observer.domain[1..].iter().product::<usize>();
        let cells = self.new_buffer(&Type::USIZE, steps, &[count]);
        (tracer.domain[0], tracer.outputs) = (steps, smallvec![cells]);
        self.before.push((tracer, rank));
        let strides = smallvec![if stays_put { 0 } else { count as isize }, 1];
        Feed { place: Place::Buffer(cells), shape: smallvec![STEPS, count], strides, ..Feed::default() }
    }

    fn add_tally(&mut self, pass: &Pass, rank: usize) {
        if pass.has_nothing_to_do() {
            return;
        }
        let mut scatter = Box::new(pass.clone());
        scatter.domain = with_steps(STEPS, &pass.domain);
        scatter.outputs = pass.outputs.iter().map(|output| self.tallies[output]).collect();
        for (input, feed) in pass.fusion.inputs.iter().zip(&mut scatter.feeds) {
            let table = self.by_step(feed, &feed.shape);
            let place = if is_dense(&with_steps(2, &feed.shape), &table.strides) {
                table.place
            } else {
                let (dense, mut copy) =
                    (self.new_buffer(input.element(), STEPS, &feed.shape), Pass::new(Pattern::Map, &table.shape));
                copy.add_input(Input::Array(input.element().clone()), table);
                copy.add_output(Source::Input(0), dense);
                self.after.push((copy, rank));
                Place::Buffer(dense)
            };
            *feed = Feed::dense(place, &feed.shape);
        }
        self.scatters.push(scatter);
    }

    /// Copies the rows that are due, from a record's table for a stretch of this length. The record's own buffer then
    /// stands for the first of those rows in the trace.
    fn copy_to_trace(&self, row: BufferId, length: usize) -> Box<Pass> {
        let (buffer, every) = (&self.buffers[row], self.draft.every);
        let shape = with_steps(length / every, &buffer.shape);
        let mut due = Feed::dense(Place::Buffer(self.tables[&row]), &shape);
        (due.start, due.strides[0]) = (((every - 1) * buffer.bytes()) as isize, (every * buffer.count()) as isize);
        let mut copy = Pass::new(Pattern::Map, &shape);
        let source = copy.add_input(Input::Array(buffer.ty.clone()), due);
        copy.add_output(source, row);
        copy
    }

    /// The steps in a stretch, if each time block takes `depth` of them.
    pub fn length(&self, depth: usize) -> Result<usize, String> {
        let tables = self.new.iter().filter(|table| table.shape[0] == STEPS);
        let per_step: usize = tables.map(|table| table.ty.size() * table.shape[1..].iter().product::<usize>()).sum();
        let most = (TABLE_BYTES / per_step.max(1)).clamp(depth, StretchKey::ROWS);
        // A stretch ends with a time block, and holds a whole number of a trace's rows.
        let unit = (depth..=StretchKey::ROWS).step_by(depth).find(|steps| steps.is_multiple_of(self.draft.every));
        let length = match unit {
            _ if self.draft.steps <= most => self.draft.steps,
            Some(unit) => (most / unit).max(1) * unit,
            None => return Err("its records do not fall in step with its time blocks".into()),
        }
        .min(self.draft.steps);
        let positions = |(pass, _): &(Box<Pass>, usize)| pass.domain[1..].iter().product::<usize>();
        match self.before.iter().chain(&self.after).map(positions).max() {
            Some(most) if most > StretchKey::POSITIONS / StretchKey::ROWS => {
                Err("its small passes are too large".into())
            }
            _ => Ok(length),
        }
    }

    /// Gives the passes their sizes and their turns, and gives the buffers that must be added to the program's.
    pub fn finish(mut self, stretch: &Stretch, time_block: &mut Pass) -> (Lifted, Vec<Buffer>) {
        let (steps, length) = (self.draft.steps, stretch.length);
        resize(time_block, length);
        self.new.iter_mut().for_each(|table| table.shape[0] = table.shape[0].min(length));
        let mut lifted = Lifted {
            outputs: self.copies.iter().map(|copy| copy.outputs[0]).collect(),
            tables: (self.buffers.len()..).take(self.new.len()).collect(),
            tapes: std::mem::take(&mut self.tapes),
            before: std::mem::take(&mut self.copies),
            after: Vec::new(),
        };
        lifted.before.iter_mut().for_each(|copy| copy.turns = Some(Turns { first: 0, every: 1, count: 1 }));

        // The last stretch may be shorter, and then has passes of its own.
        let (whole, every) = (steps / length, length.div_ceil(stretch.depth));
        for (length, first, count) in [(length, 0, whole), (steps % length, whole * every, 1)] {
            let sized = |pass: &Pass, rank: Option<usize>, turn: usize| {
                let mut pass = Box::new(pass.clone());
                resize(&mut pass, length);
                pass.turns = Some(Turns { first: first + turn, every, count });
                pass.stretch = rank.map(|rank| {
                    let is_recorded = rank >= self.draft.step.commands.len() && !pass.fusion.is_traced();
                    let every = if is_recorded { self.draft.every } else { 1 };
                    Box::new(Stretch { ranks: vec![rank], every, ..stretch.clone() })
                });
                pass
            };
            let Some(last) = length.div_ceil(stretch.depth).checked_sub(1) else { continue };
            lifted.before.extend(self.before.iter().map(|(pass, rank)| sized(pass, Some(*rank), 0)));
            lifted.after.extend(self.after.iter().map(|(pass, rank)| sized(pass, Some(*rank), last)));
            let rows = self.draft.record.results.iter().map(|row| self.copy_to_trace(*row, length));
            lifted.after.extend(rows.map(|copy| sized(&copy, None, last)));
            // A scatter does nothing if a pass before it has failed, so it must follow all that check its rows.
            for mut scatter in self.scatters.iter().map(|scatter| sized(scatter, None, last)) {
                scatter.feeds.iter_mut().for_each(|feed| feed.shape[0] *= length);
                lifted.after.push(scatter);
            }
        }
        (lifted, self.new)
    }
}

/// Gives the input's `reads`.
fn set_tap(pass: &mut Pass, input: usize, new: Tap) -> usize {
    let Input::Stepwise(_, Stepwise::Tapped { reads, tap, .. }) = &mut pass.fusion.inputs[input] else {
        unreachable!("a view of the field is tapped")
    };
    *tap = new;
    *reads
}

fn resize(pass: &mut Pass, steps: usize) {
    let shapes = pass.feeds.iter_mut().map(|feed| &mut feed.shape).chain([&mut pass.domain]);
    shapes.flat_map(|shape| shape.first_mut()).filter(|length| **length == STEPS).for_each(|length| *length = steps);
}
