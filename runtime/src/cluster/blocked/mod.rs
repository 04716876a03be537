//! Takes several steps of a loop of maps, stencils and scatters between two exchanges of halos.
//!
//! Those steps are a *round*. A rank runs the user's loop on its own part, as if the array ended at the cuts, and so with
//! all of its device's time blocking. That spoils the rows that are near a cut. Meanwhile it is sent a halo as deep as the
//! round reaches. It then runs the same loop on a seam around each cut, and puts the seam's middle rows in their place.

mod probes;
mod step;

use std::cell::Cell;
use std::ops::Range;
use std::slice::from_ref;
use std::sync::Arc;

use probes::Probes;
pub(super) use probes::{LONGEST_PROBED_ROW, Readings};
use step::Step;

use super::holdings::{Demand, Holdings, Rows, signed};
use super::localise::Localiser;
use super::resolve::{Resolver, layout_of};
use super::session::{Session, array, sliced};
use super::spread::{Split, is_held_as, is_in_one_row, is_split, rows_of, share_of};
use super::store::earliest;
use crate::api::iterate::segments::step_number;
use crate::backend::layout::Layout;
use crate::graph::node::{Closure, Component, Components, Iteration};
use crate::{Error, Expr, Result, runner};

/// The seams take six times as many rows as a halo has. A halo of this part of a share keeps that work small.
const ROWS_PER_HALO_ROW: usize = 48;
/// An exchange takes about as long as this many cells take a step, so a small share gains from a deeper halo.
const CELLS_PER_EXCHANGE: usize = 200_000;
/// No device gains from more steps in one pass over memory.
const MOST_STEPS: usize = 64;
/// This bounds the memory that a round's tapes take.
const MOST_RECORDED_STEPS: usize = 256;

/// Why a loop exchanges at every step. It follows the word "because".
pub(super) type Obstacle = &'static str;

pub(super) struct Blocked<'a> {
    iteration: &'a Iteration,
    step: Step<'a>,
    probes: Option<Probes>,
    split: Split,
    /// The steps of every round but the first, which takes what is left over.
    depth: usize,
    /// The last round's seams. New memory would have to be cleared by the system, which takes as long as a step.
    spare_rooms: Cell<Vec<Layout>>,
}

/// Some rows that a local loop is run on. Except for the whole share, they lie around a cut.
struct Seam {
    rows: Rows,
    /// Those that come out right, and are this rank's.
    middle: Rows,
    state: Vec<Layout>,
}

/// The indices that some rows have in an array of others.
fn within(rows: &Rows, all: &Rows) -> Range<usize> {
    (rows.start - all.start) as usize..(rows.end - all.start) as usize
}

impl<'a> Blocked<'a> {
    /// All ranks must call this, and they come to the same answer.
    pub fn of(resolver: &Resolver, iteration: &'a Iteration, state: &[Component]) -> Result<Result<Self, Obstacle>> {
        Ok(match (Self::without_record(resolver, iteration, state), &iteration.record) {
            (Ok(blocked), Some(record)) => {
                Probes::of(resolver, record)?.map(|own| Self { probes: Some(own), ..blocked })
            }
            (outcome, _) => outcome,
        })
    }

    fn without_record(resolver: &Resolver, iteration: &'a Iteration, state: &[Component]) -> Result<Self, Obstacle> {
        if iteration.test.is_some() {
            return Err("it tests its state before each step");
        }
        if iteration.counting.stride > 1 {
            return Err("each of its steps is the loop between two records");
        }
        let split = state.iter().filter_map(|state| resolver.split(state)).find(|split| split.axis == 0);
        let split = split.filter(|_| !state[0].shape().is_empty()).ok_or("its state is not split")?;
        let (step, shape) = (Step::of(resolver, &iteration.step)?, state[0].shape());
        let mut depth = depth(resolver.session, iteration.steps, step.reach, shape[0], shape[1..].iter().product());
        if iteration.record.is_some() {
            depth = depth.min(MOST_RECORDED_STEPS);
        }
        let longest = split.cuts.shares().map(|share| share.len()).max().unwrap_or(0);
        if step.wraps && step.scatters && longest + 2 * depth * step.reach > shape[0] {
            return Err("it scatters onto rows that wrap round, and a halo would hold some of them twice");
        }
        Ok(Self { iteration, step, probes: None, split, depth, spare_rooms: Cell::default() })
    }

    /// The state as arrays that are all split alike. They are the user's own if those are.
    pub fn start(&self, resolver: &Resolver, state: &[Component]) -> Result<Vec<Layout>> {
        let alike = |state: &Component| match layout_of(state)
            .filter(|layout| is_split(layout) && is_held_as(layout, &self.split))
        {
            Some(layout) => Ok(layout.clone()),
            None => {
                let copy = resolver.session.allocate_split(state.ty(), state.shape(), &self.split)?;
                resolver.write(from_ref(state), from_ref(&copy)).map(|()| copy)
            }
        };
        state.iter().map(alike).collect()
    }

    pub fn rounds(&self, session: &Session) -> impl Iterator<Item = Range<usize>> + use<> {
        let (steps, depth) = (self.iteration.steps, self.depth);
        let (count, halo) = (steps.div_ceil(depth), depth * self.step.reach);
        session.note(|| {
            format!(
                "loop of {steps} steps in {count} rounds of up to {depth}, with halos of {halo} rows. A round takes:"
            )
        });
        let rounds = (0..count).rev().map(move |left| steps.saturating_sub((left + 1) * depth)..steps - left * depth);
        rounds.skip(if session.is_rehearsal() { count - 1 } else { 0 })
    }

    /// The rows that those of a range follow from, over so many steps.
    fn widened(&self, rows: Rows, halo: isize) -> Rows {
        match () {
            () if rows.is_empty() => rows,
            () if self.step.wraps => rows.start - halo..rows.end + halo,
            () => (rows.start - halo).max(0)..(rows.end + halo).min(self.split.cuts.length() as isize),
        }
    }

    /// The loop for some steps of some rows, which ends at those rows' ends. Its state is followed by a trace for each tape
    /// that has cells in the middle.
    fn local_loop(
        &self,
        resolver: &Resolver,
        holdings: &Holdings,
        Seam { rows, middle, state }: &Seam,
        steps: &Range<usize>,
    ) -> Result<Components> {
        let initial: Components = state.iter().map(array).collect();
        let step = Closure::new(&initial, |state, within| {
            let number = step_number::on(steps.start, Expr::of_node(Ok(within))).components?.remove(0);
            self.step.on_rows(&mut Localiser::new(resolver, holdings, rows.clone()), rows, state, number)
        });
        let mut iteration = Iteration::new(steps.len(), step?)?;
        if let Some(probes) = &self.probes {
            let record = Closure::new(&initial, |state, _| probes.record(resolver.session, &state, rows, middle))?;
            iteration.record = Some(record).filter(|record| !record.results.is_empty());
        }
        iteration.start_from(initial, Components::new())
    }

    /// Whether a round may have to be taken again, one step at a time.
    fn can_fail(&self) -> bool {
        self.step.can_fail || self.probes.is_some()
    }

    /// Gives the state after some steps, and what the probes read at those that are recorded. It gives `None` if only single
    /// steps can tell: rows near a cut are computed from wrong values and then replaced, so a fault there may not be real.
    ///
    /// It may overwrite the state if that `is_own`, unless it can fail. The new state is in the `destinations` if there are
    /// any, and they are split as the state is.
    pub fn take(
        &self,
        resolver: &Resolver,
        state: &[Layout],
        steps: Range<usize>,
        is_own: bool,
        destinations: Option<&[Layout]>,
    ) -> Result<Option<(Vec<Layout>, Readings)>> {
        let (session, cuts) = (resolver.session, &self.split.cuts);
        let blank = |probes: &Probes| probes.blank_tapes(session, state, cuts.share(session.rank), steps.len());
        let tapes = self.probes.as_ref().map_or(Ok(Vec::new()), blank)?;
        let next = match self.advance(resolver, state, &steps, is_own, destinations, &tapes) {
            Err(Error::Fault(_)) => {
                session.recover();
                return Ok(None);
            }
            outcome => outcome?,
        };
        let is_due = |step: &usize| (steps.start + step + 1).is_multiple_of(self.iteration.every);
        let due = Vec::from_iter((0..steps.len()).filter(is_due));
        let readings =
            self.probes.as_ref().map_or(Ok(Some(Vec::new())), |own| own.read(session, cuts, &tapes, &due))?;
        Ok(readings.map(|readings| (next, readings)))
    }

    /// Gives the state after the steps, and fills this rank's tapes.
    fn advance(
        &self,
        resolver: &Resolver,
        state: &[Layout],
        steps: &Range<usize>,
        is_own: bool,
        destinations: Option<&[Layout]>,
        tapes: &[Layout],
    ) -> Result<Vec<Layout>> {
        let (session, split, halo) = (resolver.session, &self.split, (steps.len() * self.step.reach) as isize);
        let own = signed(split.cuts.share(session.rank));
        let shares =
            |arrays: &[Layout]| arrays.iter().map(|one| share_of(one, split, session.rank)).collect::<Result<Vec<_>>>();
        let changed = Vec::from_iter(state.iter().map(|layout| Demand::plain(layout, 0)));
        let demands = [&changed[..], &self.step.fixed].concat();
        let keep = |traces: &[Layout], middle: &Rows| {
            self.probes.as_ref().map_or(Ok(()), |probes| probes.keep(session, traces, middle, &own, tapes))
        };

        // The seams reach two halos into the share, and the rows between them are the interior.
        let needed = self.widened(own.clone(), halo);
        let (low, high) =
            (if needed.start < own.start { halo } else { 0 }, if needed.end > own.end { halo } else { 0 });
        let is_at_hand = self.step.fixed.iter().all(|demand| demand.interior(own.clone(), session.rank) == own);
        let has_interior = is_at_hand && own.len() as isize > 2 * (low + high);
        let seams =
            if has_interior { vec![own.start..own.start + low, own.end - high..own.end] } else { vec![own.clone()] };
        let seams = Vec::from_iter(seams.into_iter().filter(|rows| !rows.is_empty()));

        let (mut holdings, middle) = (Holdings::default(), own.start + low..own.end - high);
        let share = Seam { rows: own.clone(), middle: middle.clone(), state: shares(state)? };
        let interior = has_interior.then(|| self.local_loop(resolver, &holdings, &share, steps)).transpose()?;
        // Single steps may have left one array as two parts of the state.
        let is_apart = |(part, one): (usize, &Layout)| {
            !state[..part].iter().any(|other| Arc::ptr_eq(&one.storage, &other.storage))
        };
        let is_in_place = is_own
            && !self.can_fail()
            && !session.is_rehearsal()
            && state.iter().enumerate().all(is_apart)
            && interior.as_deref().map_or(Ok(true), runner::can_run_in_place)?;
        let next = match destinations
            .filter(|all| all.iter().all(|one| rows_of(one).as_ref() == Some(split) && !is_in_one_row(one)))
        {
            Some(destinations) => destinations.to_vec(),
            None if is_in_place => state.to_vec(),
            None => state
                .iter()
                .map(|one| session.allocate_split(&one.storage.ty, &one.shape, split))
                .collect::<Result<_>>()?,
        };
        let seams = self.open_seams(session, &mut holdings, state, seams, halo)?;
        let targets = shares(&next)?;
        let run_interior = |roots: Components| {
            let room = |trace: &Component| session.allocate(session.local(), trace.ty(), trace.shape());
            let traces: Vec<_> = roots[state.len()..].iter().map(room).collect::<Result<_>>()?;
            session.compute(&roots, &[&targets[..], &traces].concat())?;
            keep(&traces, &middle)
        };
        let wanted = |rank: usize| self.widened(signed(split.cuts.share(rank)), halo);
        let inner = holdings.fetch(session, &demands, wanted, |_| interior.map_or(Ok(()), run_interior))?;
        // A halo that wraps round may come from another seam, so none runs until all are full.
        for Seam { rows, state, .. } in &seams {
            for halo in [rows.start..own.start, own.end..rows.end].iter().filter(|halo| !halo.is_empty()) {
                for (demand, room) in changed.iter().zip(state) {
                    session.copy(&holdings.rows(session, demand, halo)?, &sliced(room, 0, within(halo, rows))?)?;
                }
            }
        }
        holdings.release_kept();
        let mend = |seam @ Seam { middle, rows, state }: &Seam| {
            let roots = self.local_loop(resolver, &holdings, seam, steps)?;
            let after = match !session.is_rehearsal() && roots.len() == state.len() && runner::can_run_in_place(&roots)?
            {
                true => session.compute(&roots, state).map(|()| state.clone()),
                false => session.computed(session.local(), &roots),
            }?;
            keep(&after[state.len()..], middle)?;
            after.iter().zip(&targets).try_for_each(|(after, target)| {
                session.copy(&sliced(after, 0, within(middle, rows))?, &sliced(target, 0, within(middle, &own))?)
            })
        };
        let outcome = earliest([inner].into_iter().chain(seams.iter().map(mend)));
        self.spare_rooms.set(seams.into_iter().flat_map(|seam| seam.state).collect());
        if self.step.can_fail { session.settle(outcome) } else { outcome }.map(|()| next)
    }

    /// Makes room for the seams with these middles, and copies this rank's rows there before the interior overwrites them.
    fn open_seams(
        &self,
        session: &Session,
        holdings: &mut Holdings,
        state: &[Layout],
        middles: Vec<Rows>,
        halo: isize,
    ) -> Result<Vec<Seam>> {
        let (own, mut spare) = (signed(self.split.cuts.share(session.rank)), self.spare_rooms.take());
        let open = |middle: Rows| {
            let rows = self.widened(middle.clone(), halo);
            let kept = rows.start.max(own.start)..rows.end.min(own.end);
            let room = |whole: &Layout| {
                let (ty, shape) = (&whole.storage.ty, [&[rows.len()], &whole.shape[1..]].concat());
                let room = match spare.iter().position(|room| room.storage.ty == *ty && room.shape[..] == shape) {
                    Some(place) => spare.swap_remove(place),
                    None => session.allocate(session.local(), ty, &shape)?,
                };
                let own_rows = sliced(whole, 0, kept.start as usize..kept.end as usize)?;
                holdings.keep(session, &own_rows, &sliced(&room, 0, within(&kept, &rows))?).map(|()| room)
            };
            Ok(Seam { state: state.iter().map(room).collect::<Result<_>>()?, middle, rows })
        };
        middles.into_iter().map(open).collect()
    }
}

/// How many steps a round takes. It is even, because most loops can then run in place.
fn depth(session: &Session, steps: usize, reach: usize, rows: usize, row: usize) -> usize {
    if let Some(chosen) = session.ranked.options.halo_steps {
        return chosen.min(steps);
    }
    if reach == 0 || session.ranks == 1 {
        return steps;
    }
    let for_latency = (CELLS_PER_EXCHANGE / (6 * reach * row)).isqrt();
    let most = (rows / session.ranks / (ROWS_PER_HALO_ROW * reach)).max(for_latency).clamp(2, MOST_STEPS) / 2 * 2;
    steps.div_ceil(steps.div_ceil(most)).next_multiple_of(2).min(steps)
}
