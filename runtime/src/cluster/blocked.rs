//! Takes several steps of a loop of maps and stencils between two exchanges of halos.
//!
//! Those steps are a *round*. A rank runs the user's loop on its own part, as if the array ended at the cuts, and so with
//! all of its device's time blocking. That spoils the rows that are near a cut. Meanwhile it is sent a halo as deep as the
//! round reaches. It then runs the same loop on a seam around each cut, and puts the seam's middle rows in their place.

use std::cell::Cell;
use std::ops::Range;
use std::slice::from_ref;
use std::sync::Arc;

use kernelsmith_codegen::fusion::Edge;
use rustc_hash::FxHashMap;

use super::holdings::{Demand, Holdings, Rows, signed};
use super::localise::{Localiser, demands};
use super::nodes::{axis_of_input, domain_of, inside};
use super::resolve::{Place, Resolver, layout_of};
use super::session::{Session, array, sliced};
use super::spread::{Split, is_held_as, is_split, share_of};
use super::store::earliest;
use crate::backend::layout::Layout;
use crate::graph::node::{Closure, Component, Components, Iteration, Kind, Node, Reading};
use crate::{Expr, Result, elementwise, runner};

/// The seams take six times as many rows as a halo has. A halo of this part of a share keeps that work small.
const ROWS_PER_HALO_ROW: usize = 48;
/// An exchange takes about as long as this many cells take a step, so a small share gains from a deeper halo.
const CELLS_PER_EXCHANGE: usize = 200_000;
/// No device gains from more steps in one pass over memory.
const MOST_STEPS: usize = 64;

#[elementwise]
fn step_of_loop(first: usize, within: usize) -> usize {
    first.wrapping_add(within)
}

pub(super) struct Blocked<'a> {
    iteration: &'a Iteration,
    /// The nodes of a step that are computed row by row, in order.
    nodes: Vec<Arc<Node>>,
    split: Split,
    /// The rows by which one step reads past a row.
    reach: usize,
    wraps: bool,
    /// How the step reads the arrays that it does not change.
    fixed: Vec<Demand>,
    can_fail: bool,
    /// The steps of every round but the first, which takes what is left over.
    depth: usize,
    /// The last round's seams. New memory would have to be cleared by the system, which takes as long as a step.
    spare_rooms: Cell<Vec<Layout>>,
}

/// The rows that a round computes again around a cut.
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
    /// It is `None` unless every row of the next state follows from nearby rows of this one.
    pub fn of(resolver: &Resolver, iteration: &'a Iteration, state: &[Component]) -> Option<Self> {
        let (Iteration { step, test: None, record: None, .. }, first) = (iteration, state[0].shape()) else {
            return None;
        };
        let (rows, rank) = (*first.first()?, first.len());
        let is_field = |shape: &[usize]| shape.len() == rank && shape[0] == rows && !shape.contains(&0);
        let split = state.iter().filter_map(|state| resolver.split(state)).find(|split| split.axis == 0)?;
        if iteration.counting.stride > 1 || !state.iter().all(|state| is_field(state.shape())) {
            return None;
        }
        // For each node that is computed by rows, how far from a row it reads.
        let mut reaches: FxHashMap<u64, usize> = step.placeholders.iter().map(|state| (state.node.id, 0)).collect();
        let (mut nodes, mut fixed, mut sides, mut is_placed, mut can_fail) =
            (Vec::new(), Vec::new(), Vec::new(), false, false);
        let mut use_outside = |input: &Component, axis: Option<usize>| {
            if input.node.loops.contains(&step.id) {
                is_placed |= axis.is_some();
                return Some(());
            }
            let found = resolver.resolved.get(&input.node.id).map_or(input, |found| &found[input.index]);
            match (resolver.facts(found).place, axis) {
                (Place::Split(split), _) if Some(split.axis) != axis => return None,
                (Place::Whole, _) if layout_of(found).is_some_and(is_split) => return None,
                (_, Some(axis)) => fixed.push((found.clone(), axis)),
                (_, None) => {}
            }
            is_placed |= axis.is_some() && layout_of(found).is_none();
            Some(())
        };
        let mut sees_rows = false;
        for node in inside(step) {
            let function = super::nodes::function_of(&node);
            can_fail |= function.is_some_and(|function| !function.kernel.sites().is_empty());
            let is_by_rows = matches!(node.kind, Kind::Pointwise { .. } | Kind::Copy) && is_field(domain_of(&node));
            // Wrong values must not be able to keep a kernel in a loop for ever.
            if matches!(node.kind, Kind::Iterate(_))
                || is_by_rows && function.is_some_and(|function| function.kernel.has_open_loop())
            {
                return None;
            }
            let mut reach = 0;
            for (number, input) in node.inputs.iter().enumerate() {
                let axis = is_by_rows.then(|| axis_of_input(&node, number, 0)).flatten();
                let before = match reaches.get(&input.node.id) {
                    Some(before) => axis.and(Some(*before))?,
                    None => use_outside(input, axis).map(|()| 0)?,
                };
                let radius = if let Reading::Window(radius) = node.reading(number) { radius } else { &[] };
                reach = reach.max(before + radius.first().filter(|_| radius.len() == rank).unwrap_or(&0));
            }
            if let (true, Kind::Pointwise { function, edges, .. }) = (is_by_rows, &node.kind) {
                if edges.iter().flat_map(|edges| &edges.kinds).any(|edge| matches!(edge, Edge::Open(_))) {
                    return None;
                }
                sides.extend(
                    edges
                        .iter()
                        .filter(|edges| edges.rank() == rank)
                        .flat_map(|edges| [edges.kinds[0], edges.kinds[1]]),
                );
                sees_rows |= function.kernel.sees_whole_array();
            }
            if is_by_rows {
                reaches.insert(node.id, reach);
                nodes.push(node);
            }
        }
        let mut reach = 0;
        for result in &step.results {
            reach =
                reach.max(reaches.get(&result.node.id).copied().or_else(|| use_outside(result, Some(0)).map(|()| 0))?);
        }
        // Rows that have wrapped round follow each other in a seam, though their positions do not.
        let wraps = sides.contains(&Edge::Wrap);
        if wraps && (is_placed || sees_rows || sides.iter().any(|side| *side != Edge::Wrap)) {
            return None;
        }
        let depth = depth(resolver.session, iteration.steps, reach, rows, first[1..].iter().product());
        let (fixed, spare_rooms) = (demands(resolver, fixed), Cell::default());
        Some(Self { iteration, nodes, split, reach, wraps, fixed, can_fail, depth, spare_rooms })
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
        let (count, halo) = (steps.div_ceil(depth), depth * self.reach);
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
            () if self.wraps => rows.start - halo..rows.end + halo,
            () => (rows.start - halo).max(0)..(rows.end + halo).min(self.split.cuts.length() as isize),
        }
    }

    /// The loop for some steps of some rows, which ends at those rows' ends.
    fn local_loop(
        &self,
        resolver: &Resolver,
        holdings: &Holdings,
        state: Vec<Layout>,
        rows: Rows,
        steps: &Range<usize>,
    ) -> Result<Components> {
        let (initial, step): (Components, _) = (state.iter().map(array).collect(), &self.iteration.step);
        let mut localiser = Localiser::new(resolver, holdings, rows);
        let closure = Closure::new(&initial, |state, within| {
            let number = step_of_loop::on(steps.start, Expr::of_node(Ok(within))).components?.remove(0);
            localiser.bind(step, state, number, Some(0));
            for node in &self.nodes {
                let input = |number: usize| localiser.get(&node.inputs[number], axis_of_input(node, number, 0));
                let inputs = (0..node.inputs.len()).map(input).collect::<Result<_>>()?;
                let edges = if let Kind::Pointwise { edges, .. } = &node.kind { edges.clone() } else { Vec::new() };
                let made = localiser.on_rows(node, 0, inputs, edges)?;
                localiser.made.insert((node.id, Some(0)), made);
            }
            step.results.iter().map(|result| localiser.get(result, Some(0))).collect()
        });
        Iteration::new(steps.len(), closure?)?.start_from(initial, Components::new())
    }

    /// Gives the state after some steps. It may overwrite the state if that `is_own`, unless it can fail. The new state is in
    /// the `destinations` if there are any, and they are split as the state is.
    pub fn take(
        &self,
        resolver: &Resolver,
        state: &[Layout],
        steps: Range<usize>,
        is_own: bool,
        destinations: Option<&[Layout]>,
    ) -> Result<Vec<Layout>> {
        let (session, split, halo) = (resolver.session, &self.split, (steps.len() * self.reach) as isize);
        let own = signed(split.cuts.share(session.rank));
        let shares =
            |arrays: &[Layout]| arrays.iter().map(|one| share_of(one, split, session.rank)).collect::<Result<Vec<_>>>();
        let changed = Vec::from_iter(state.iter().map(|layout| Demand::plain(layout, 0)));
        let demands = [&changed[..], &self.fixed].concat();

        // The seams reach two halos into the share, and the rows between them are the interior.
        let needed = self.widened(own.clone(), halo);
        let (low, high) =
            (if needed.start < own.start { halo } else { 0 }, if needed.end > own.end { halo } else { 0 });
        let is_at_hand = self.fixed.iter().all(|demand| demand.interior(own.clone(), session.rank) == own);
        let has_interior = is_at_hand && own.len() as isize > 2 * (low + high);
        let seams =
            if has_interior { vec![own.start..own.start + low, own.end - high..own.end] } else { vec![own.clone()] };
        let seams = Vec::from_iter(seams.into_iter().filter(|rows| !rows.is_empty()));

        let mut holdings = Holdings::default();
        let interior = has_interior
            .then(|| self.local_loop(resolver, &holdings, shares(state)?, own.clone(), &steps))
            .transpose()?;
        let is_in_place = is_own
            && !self.can_fail
            && !session.is_rehearsal()
            && interior.as_deref().map_or(Ok(true), runner::can_run_in_place)?;
        // Single steps may have left one array as two parts of the state.
        let is_in_place = is_in_place
            && state
                .iter()
                .enumerate()
                .all(|(part, one)| !state[..part].iter().any(|other| Arc::ptr_eq(&one.storage, &other.storage)));
        let next = match destinations
            .filter(|all| all.iter().all(|one| one.is_dense() && is_split(one) && is_held_as(one, split)))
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
        let wanted = |rank: usize| self.widened(signed(split.cuts.share(rank)), halo);
        let inner = holdings
            .fetch(session, &demands, wanted, |_| interior.map_or(Ok(()), |roots| session.compute(&roots, &targets)))?;
        // A halo that wraps round may come from another seam, so none runs until all are full.
        for Seam { rows, state, .. } in &seams {
            for halo in [rows.start..own.start, own.end..rows.end].iter().filter(|halo| !halo.is_empty()) {
                for (demand, room) in changed.iter().zip(state) {
                    session.copy(&holdings.rows(session, demand, halo)?, &sliced(room, 0, within(halo, rows))?)?;
                }
            }
        }
        holdings.release_kept();
        let mend = |Seam { middle, rows, state }: &Seam| {
            let roots = self.local_loop(resolver, &holdings, state.clone(), rows.clone(), &steps)?;
            let after = match !session.is_rehearsal() && runner::can_run_in_place(&roots)? {
                true => session.compute(&roots, state).map(|()| state.clone()),
                false => session.computed(session.local(), &roots),
            };
            after?.iter().zip(&targets).try_for_each(|(after, target)| {
                session.copy(&sliced(after, 0, within(middle, rows))?, &sliced(target, 0, within(middle, &own))?)
            })
        };
        let outcome = earliest([inner].into_iter().chain(seams.iter().map(mend)));
        self.spare_rooms.set(seams.into_iter().flat_map(|seam| seam.state).collect());
        if self.can_fail { session.settle(outcome) } else { outcome }.map(|()| next)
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
