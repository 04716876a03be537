//! Takes the interpreter through the turns of loops.

use std::ops::Range;

use kernelsmith_codegen::fusion::Job;

use super::{Bound, Interpreter, Mode, StepNumbers};
use crate::Result;
use crate::backend::{Backend, Part, Wavefront, Work};
use crate::ground::interruption;
use crate::program::{Blocking, Command, Loop, Pass, Record, Stop};

/// A loop that is running.
pub(super) struct Frame<'a> {
    pub looped: &'a Loop,
    /// The turn being taken. In a rehearsal it stands for all the turns in this range.
    pub turns: Range<usize>,
    phase: Phase<'a>,
    /// The commands after the loop.
    resume: &'a [Command],
}

/// Which of a loop's lists of commands is being run.
#[derive(Clone, Copy)]
enum Phase<'a> {
    Test(&'a Stop),
    Body,
    Record(&'a Record),
    Exit,
}

impl Frame<'_> {
    /// The first of the loop's own steps in this turn.
    fn first_step(&self) -> usize {
        self.turns.start * self.looped.steps_per_turn()
    }

    /// The user's number for that step. A record belongs to the last step of a segment.
    fn step_number(&self) -> usize {
        let stride = self.looped.counting.stride;
        self.first_step() * stride + if matches!(self.phase, Phase::Record(_)) { stride - 1 } else { 0 }
    }

    /// How many times the present turns go through the present phase.
    fn times(&self) -> usize {
        match self.phase {
            Phase::Test(_) | Phase::Body => self.turns.len(),
            Phase::Record(record) => record.due_in(self.turns.clone()),
            Phase::Exit => 1,
        }
    }
}

/// Each method that moves a loop on gives the commands to go on with.
impl<'a> Interpreter<'a> {
    pub(super) fn start_loop(
        &mut self,
        looped: &'a Loop,
        resume: &'a [Command],
        numbers: &mut StepNumbers,
        mode: &mut Mode,
    ) -> Result<&'a [Command]> {
        if let Mode::Run { backend, .. } = mode {
            if let Blocking::Wavefront { steps, wavefront, parts } = &looped.blocking
                && self.in_wavefronts(looped, *steps, wavefront, parts, numbers, *backend)?
            {
                return Ok(resume);
            }
            if looped.stop.is_some() {
                backend.begin_tests()?;
            }
        }
        // The initial state is never written, so a loop can start again after a wavefront's fault.
        self.rename(&looped.enter);
        self.start_turn(looped, 0, resume, numbers, mode)
    }

    /// Call this when the innermost loop has come to the end of a list of commands.
    pub(super) fn next_phase(&mut self, numbers: &mut StepNumbers, mode: &mut Mode) -> Result<&'a [Command]> {
        let frame = self.frames.pop().expect("a loop is running");
        let Frame { looped, resume, ref turns, .. } = frame;
        numbers.pop();
        let due =
            looped.record.as_ref().filter(|record| !record.commands.is_empty() && record.due_in(turns.clone()) > 0);
        match (frame.phase, due) {
            (Phase::Test(stop), _) => {
                if let Mode::Run { backend, .. } = mode
                    // SAFETY: the test's commands have written the flag, or it is a part of the state.
                    && unsafe { backend.test(self.addresses[stop.flag])? }
                {
                    return self.end_loop(looped, turns.start, resume, numbers, mode);
                }
                Ok(self.enter(Frame { phase: Phase::Body, ..frame }, numbers))
            }
            (Phase::Body, Some(record)) => Ok(self.enter(Frame { phase: Phase::Record(record), ..frame }, numbers)),
            (Phase::Body | Phase::Record(_), _) => {
                self.rename(&looped.rotate);
                self.start_turn(looped, turns.end, resume, numbers, mode)
            }
            (Phase::Exit, _) => Ok(resume),
        }
    }

    fn enter(&mut self, frame: Frame<'a>, numbers: &mut StepNumbers) -> &'a [Command] {
        let commands = match frame.phase {
            Phase::Test(stop) => &stop.test,
            Phase::Body => &frame.looped.body,
            Phase::Record(record) => &record.commands,
            Phase::Exit => &frame.looped.stop.as_ref().expect("only a loop with a test has an exit").exit,
        };
        numbers.push(frame.step_number().to_le_bytes());
        self.frames.push(frame);
        commands
    }

    fn start_turn(
        &mut self,
        looped: &'a Loop,
        turn: usize,
        resume: &'a [Command],
        numbers: &mut StepNumbers,
        mode: &mut Mode,
    ) -> Result<&'a [Command]> {
        let all = looped.turns();
        let is_over = turn == all || matches!(mode, Mode::Run { backend, .. } if backend.is_past_stop());
        let end = match mode {
            _ if is_over => return self.end_loop(looped, turn, resume, numbers, mode),
            Mode::Run { .. } => interruption::poll().map(|()| turn + 1)?,
            // Taking more than one turn of each inner loop would be exponential in their depth.
            Mode::Rehearse(_) if !self.frames.is_empty() => all,
            // The first turn reads the arguments, and the last may take fewer steps.
            Mode::Rehearse(_) if turn == 0 || turn + 1 == all => turn + 1,
            Mode::Rehearse(_) => all - 1,
        };
        let mut step = turn * looped.steps_per_turn();
        if let Blocking::Merged { stretch, .. } = looped.blocking {
            self.stretches += u64::from(step.is_multiple_of(stretch));
            step -= step % stretch;
        }
        self.find_rows(looped, step);
        let phase = looped.stop.as_ref().map_or(Phase::Body, Phase::Test);
        Ok(self.enter(Frame { looped, turns: turn..end, phase, resume }, numbers))
    }

    /// `launched` is how many turns the backend has been given.
    fn end_loop(
        &mut self,
        looped: &'a Loop,
        launched: usize,
        resume: &'a [Command],
        numbers: &mut StepNumbers,
        mode: &mut Mode,
    ) -> Result<&'a [Command]> {
        if looped.stop.is_none() {
            return Ok(resume);
        }
        let taken = if let Mode::Run { backend, .. } = mode { backend.end_tests(launched)? } else { launched };
        if taken != launched {
            // The later turns did nothing, so the state is still where the last real one left it.
            self.rename(&looped.enter);
            (0..taken).for_each(|_| self.rename(&looped.rotate));
        }
        Ok(self.enter(Frame { looped, turns: taken..taken, phase: Phase::Exit, resume }, numbers))
    }

    /// Has a record write to the first row of each trace that is due at this step or later.
    fn find_rows(&mut self, looped: &Loop, step: usize) {
        let Some(Record { every, rows, traces, .. }) = &looped.record else { return };
        for (row, trace) in rows.iter().zip(traces) {
            self.addresses[*row] = self.addresses[*trace] + (step / every * self.program.buffers[*row].bytes()) as u64;
        }
    }

    /// How many launches the present turns of the running loops make of a pass. In a run it is 0 or 1.
    #[inline]
    pub(super) fn times(&self, pass: &Pass) -> usize {
        let Some((innermost, outer)) = self.frames.split_last() else { return 1 };
        let Range { start, end } = innermost.turns;
        let own = match (pass.first_steps, pass.turns) {
            (_, Some(turns)) => turns.before(end) - turns.before(start),
            (Some(first_steps), None) => (start..end.min(first_steps)).len(),
            (None, None) => innermost.times(),
        };
        outer.iter().fold(own, |times, frame| times.saturating_mul(frame.times()))
    }

    /// Whether a loop that has a test can keep the present launches from doing anything.
    pub(super) fn is_gated(&self) -> bool {
        self.frames.iter().any(|frame| frame.looped.stop.is_some() && !matches!(frame.phase, Phase::Exit))
    }

    /// The step that a fault in this job is put down to, as in a [`Moment`](crate::backend::Moment).
    #[inline]
    pub(super) fn counted_step(&self, job: &Job) -> Option<usize> {
        let outermost = self.frames.first()?;
        let segment = self.frames.get(1).filter(|inner| inner.looped.counting.is_segment);
        let step = outermost.looped.counting.first + outermost.step_number() + segment.map_or(0, Frame::step_number);
        let stretch = job.stretch.filter(|stretch| stretch.is_outermost);
        Some(step - stretch.map_or(0, |stretch| segment.unwrap_or(outermost).first_step() % stretch.length))
    }

    /// Runs a whole loop, `together` steps at a time. Gives `false` if a kernel failed.
    fn in_wavefronts(
        &mut self,
        looped: &'a Loop,
        together: usize,
        wavefront: &Wavefront,
        parts: &[Part],
        outer: &StepNumbers,
        backend: &mut dyn Backend,
    ) -> Result<bool> {
        self.rename(&looped.enter);
        for first in (0..looped.steps).step_by(together) {
            interruption::poll()?;
            let steps = first..looped.steps.min(first.saturating_add(together));
            let numbered = |step: usize| outer.iter().copied().chain([step.to_le_bytes()]).collect();
            let numbers: Vec<StepNumbers> = steps.clone().map(numbered).collect();
            let mut passes = Vec::new();
            for (step, numbers) in steps.zip(&numbers) {
                let is_due = |pass: &Pass| pass.first_steps.is_none_or(|end| step < end) && !pass.has_nothing_to_do();
                let record = looped.record.iter().filter(|record| record.due_in(step..step + 1) > 0);
                let commands = looped.body.iter().chain(record.flat_map(|record| &record.commands));
                self.find_rows(looped, step);
                for (pass, part) in commands.filter_map(Command::pass).zip(parts).filter(|(pass, _)| is_due(pass)) {
                    let mut bound = Bound::empty(pass);
                    self.bind(&mut bound, numbers);
                    self.note_writes(&bound);
                    passes.push((bound, part));
                }
                self.rename(&looped.rotate);
            }
            let jobs: Vec<_> = passes.iter().map(|(bound, _)| bound.job(0..1)).collect();
            // SAFETY: as in `send`, for passes that are taken in order. A wavefront keeps that order at each row.
            let works: Vec<_> = jobs
                .iter()
                .zip(&passes)
                .map(|(job, (bound, part))| (unsafe { Work::new(job, &bound.pass.functions) }, *part))
                .collect();
            if !works.is_empty() && !backend.launch_wavefront(&works, wavefront)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
