//! Scans along a split axis, in the documented order.
//!
//! The result that covers `c` elements is the one that covers `c - r`, combined with the tree over the last `r`, where
//! `r` is the lowest binary digit of `c`. So a sweep up the levels leaves each such tree in place, and a sweep down
//! finishes each result. A rank does both for the trees within its share, and all ranks do the rest together in between.

use std::ops::Range;

use kernelsmith_codegen::geometry::{Shape, unravel};

use super::nodes::domain_of;
use super::resolve::Resolver;
use super::sequences::Values;
use super::session::{Session, sliced};
use super::spread::{Split, Spread, to_front};
use super::store::at_global_position;
use super::table::{Totals, aligned_runs, combined};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Components, Node};
use crate::kernel::registry::Registered;
use crate::{Error, Result};

/// One rank's results, as `[count, column]`. The first row covers the elements of all the ranks before.
struct Work<'a> {
    session: &'a Session<'a>,
    function: &'static Registered,
    /// The elements that this rank scans.
    own: Range<usize>,
    rows: Vec<Layout>,
}

impl Work<'_> {
    /// Combines the rows of these counts, `first`, `first + 2 * run` and so on, with those that are `run` before them.
    fn combine(&self, first: usize, run: usize) -> Result<()> {
        if first > self.own.end {
            return Ok(());
        }
        let every_other = |start: usize| {
            let rows = start - self.own.start..=start + (self.own.end - first) - self.own.start;
            self.rows
                .iter()
                .map(|all| all.rearranged(|view| view.slice_axis(0, rows.clone())?.step_axis(0, 2 * run)))
                .collect::<Result<Vec<_>>>()
        };
        let (left, right) = (every_other(first - run)?, every_other(first)?);
        let (session, pairs) = (self.session, combined(self.function, &left, &right)?);
        let outcome = if session.local().is_host() {
            session.compute(&pairs, &right)
        } else {
            // A card reads a strided array in packs, which here would cover elements that other threads write.
            let stored = session.computed(session.local(), &pairs);
            stored.and_then(|stored| stored.iter().zip(&right).try_for_each(|(from, to)| session.copy(from, to)))
        };
        outcome.map_err(|error| amended(error, |fault| fault.position[0] = first + 2 * run * fault.position[0]))
    }

    fn runs(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.own.len().checked_ilog2().map_or(0, |top| top + 1)).map(|level| 1 << level)
    }

    fn sweep_up(&self) -> Result<()> {
        self.runs().try_for_each(|run| self.combine(self.own.start.next_multiple_of(2 * run) + 2 * run, run))
    }

    fn sweep_down(&self) -> Result<()> {
        self.runs().rev().try_for_each(|run| self.combine(self.own.start.max(1).next_multiple_of(2 * run) + run, run))
    }

    fn row(&self, count: usize) -> Result<Vec<Layout>> {
        self.rows.iter().map(|all| sliced(all, 0, count - self.own.start..count - self.own.start + 1)).collect()
    }

    /// Finishes the results whose last tree starts before this rank's share does.
    fn join(&self, shares: &[Range<usize>]) -> Result<()> {
        let (session, columns) = (self.session, self.rows[0].shape[1]);
        let runs = Vec::from_iter(shares.iter().map(|share| aligned_runs(share.clone(), usize::MAX)));
        let own = Totals::new(session, self.function, runs[session.rank].clone(), columns)?;
        own.runs.iter().enumerate().try_for_each(|(row, run)| own.set(row, 0..columns, &self.row(run.end)?))?;
        let (counts, runs) = (Vec::from_iter(runs.iter().map(|runs| runs.len() * columns)), runs.concat());
        let gather = |own| session.gathered(own, &counts)?.rearranged(|view| view.reshape(&[runs.len(), columns]));
        let all = Totals { values: own.values.iter().map(gather).collect::<Result<_>>()?, runs, ..own };

        let lowest_digit = |count: usize| 1 << count.trailing_zeros();
        let row_of = |count: usize| all.runs.partition_point(|run| run.end < count);
        let sweep_down = |level: u32| {
            let ends =
                all.runs.iter().map(|run| run.end).filter(|end| end.trailing_zeros() == level && *end > 1 << level);
            all.combine(&Vec::from_iter(ends.map(|end| (row_of(end - (1 << level)), row_of(end)))))
        };
        let outcome = all.sweep_up(false).and_then(|()| (0..usize::BITS - 1).rev().try_for_each(sweep_down));
        outcome.map_err(|error| amended(error, |fault| fault.position[0] = all.runs[fault.position[0]].end))?;

        let ends = own.runs.iter().map(|run| run.end).filter(|end| end - lowest_digit(*end) < self.own.start);
        for count in ends.chain(Some(self.own.start).filter(|start| *start > 0)) {
            for (known, row) in all.row(row_of(count))?.iter().zip(self.row(count)?) {
                session.copy(&session.on(session.local(), known)?, &row)?;
            }
        }
        Ok(())
    }
}

impl Resolver<'_> {
    pub fn scan(
        &self,
        node: &Node,
        function: &'static Registered,
        exclusive: bool,
        split: &Split,
        fault_axis: Option<usize>,
    ) -> Result<Vec<Layout>> {
        let (session, domain, count) = (self.session, domain_of(node), node.components.len());
        let (share, order) = (split.cuts.share(session.rank), to_front(split.axis, domain.len(), false));
        let mut shape: Shape = order.iter().map(|axis| domain[*axis]).collect();
        shape[0] = share.len() + 1;
        let back =
            |layout: &Layout| layout.rearranged(|view| view.permuted_axes(&to_front(split.axis, domain.len(), true)));
        let room = |(ty, _): &(_, _)| session.allocate(session.local(), ty, &shape);
        let stored: Vec<_> = node.components.iter().map(room).collect::<Result<_>>()?;

        let values = Values::fetch(self, node, split)?;
        let shares: Vec<_> = stored.iter().map(|all| back(&sliced(all, 0, 1..shape[0])?)).collect::<Result<_>>()?;
        let outcome = match share.is_empty() {
            true => Ok(()),
            false => values.of(share.clone()).and_then(|values| session.compute(&values, &shares)),
        };
        let outcome = outcome.map_err(|error| at_global_position(error, fault_axis, share.start as isize));
        if fault_axis.is_some() { session.settle(outcome) } else { outcome }?;

        // No result of an exclusive scan covers the last element, so combining it must not be able to fail.
        let last = split.cuts.length() - usize::from(exclusive);
        let shares = Vec::from_iter(split.cuts.shares().map(|share| share.start.min(last)..share.end.min(last)));
        let columns: usize = shape[1..].iter().product();
        let rows = stored
            .iter()
            .map(|all| all.rearranged(|view| view.reshape(&[shape[0], columns])))
            .collect::<Result<_>>()?;
        let work = Work { session, function, own: shares[session.rank].clone(), rows };
        let placed = |error: Error| {
            amended(error, |fault| {
                let (index, mut position) =
                    (fault.position[0] - usize::from(!exclusive), unravel(fault.position[1], &shape[1..]).to_vec());
                position.insert(split.axis, index);
                fault.position = position;
            })
        };
        let step = |outcome: Result<()>| match function.kernel.sites().is_empty() {
            true => outcome,
            false => session.settle(outcome.map_err(placed)),
        };
        step(work.sweep_up())?;
        step(work.join(&shares))?;
        step(work.sweep_down())?;

        if exclusive && share.start == 0 && !share.is_empty() {
            let identity: Components = node.inputs[count..]
                .iter()
                .map(|one| one.clone().copied([1, columns][..].into()))
                .collect::<Result<_>>()?;
            session.compute(&identity, &work.row(0)?)?;
        }
        let first = usize::from(!exclusive);
        let result =
            |all: &Layout| Spread::split(session.cluster, &sliced(all, 0, first..first + share.len())?, &split.cuts);
        stored.iter().map(|all| session.dense(&back(&result(all)?)?)).collect()
    }
}
