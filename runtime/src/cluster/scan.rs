//! Scans along a split axis, in the documented order.
//!
//! The result that covers `c` elements is the one that covers `c - r`, combined with the tree over the last `r`, where
//! `r` is the lowest binary digit of `c`. So a sweep up the levels leaves each such tree in place, and a sweep down
//! finishes each result. A rank does both for the trees within its share, and all ranks do the rest together in between.
//!
//! Where the order cannot matter, each rank scans its own share, and then puts the total of the earlier ones before it.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::fusion::fieldwise_rules;
use kernelsmith_codegen::geometry::{Shape, unravel};

use super::nodes::domain_of;
use super::resolve::Resolver;
use super::sequences::Values;
use super::session::{Session, array, sliced};
use super::spread::{Cuts, Split, Spread, to_front};
use super::store::at_global_position;
use super::table::{Totals, aligned_runs, combined};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::graph::sequential::{Form, reduced};
use crate::kernel::registry::Registered;
use crate::{Device, Error, Fault, Result};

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

    /// Finishes the results, where each rank has scanned its own elements. `cuts` says how many those are.
    fn put_earlier_before(&self, cuts: &Cuts, identity: &[Component]) -> Result<()> {
        let (session, columns, count) = (self.session, self.rows[0].shape[1], self.rows[0].shape[0] - 1);
        let lasts = Cuts::of_counts(cuts.shares().map(|share| usize::from(!share.is_empty())));
        let counts = Vec::from_iter(lasts.shares().map(|last| last.len() * columns));
        let earlier = lasts.share(session.rank).start;
        let gather = |own: &Layout| {
            let all = session.gathered(&sliced(own, 0, count.max(1)..count + 1)?, &counts)?;
            all.rearranged(|view| view.reshape(&[lasts.length(), columns])?.slice_axis(0, ..earlier))
        };
        let totals: Vec<_> = self.rows.iter().map(gather).collect::<Result<_>>()?;
        if earlier == 0 || count == 0 {
            return Ok(());
        }
        let form = Form::Scan { axis: 0, exclusive: false };
        let running = reduced(self.function, totals.iter().map(array).collect(), identity.into(), form, true)?;
        let (mut before, mut own) = (Vec::new(), Vec::new());
        for (running, all) in session.computed(&Device::CPU, &running)?.iter().zip(&self.rows) {
            let total = session.on(session.local(), &sliced(running, 0, earlier - 1..earlier)?)?;
            session.copy(&total, &sliced(all, 0, 0..1)?)?;
            before.push(total.rearranged(|view| view.broadcast(&[count, columns]))?);
            own.push(sliced(all, 0, 1..count + 1)?);
        }
        session.compute(&combined(self.function, &before, &own)?, &own)
    }
}

/// Whether the operands may be grouped in any way.
fn is_order_free(node: &Node, function: &Registered) -> bool {
    let any_order = matches!(node.kind, Kind::Sequential { any_order: true, .. }) && function.kernel.sites().is_empty();
    any_order || fieldwise_rules(&function.kernel).is_some_and(|rules| rules.iter().all(|rule| rule.is_exact()))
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
        // No result of an exclusive scan covers the last element, so combining it must not be able to fail.
        let (mut last, mut lowest) = (split.cuts.length() - usize::from(exclusive), None);
        // The sweeps may meet a later result's fault first. So the elements before it are scanned again, until none fails.
        loop {
            match (self.scan_first(last, node, function, exclusive, split, fault_axis)?, lowest) {
                (Ok(results), None) => return Ok(results),
                (Ok(_), Some(fault)) => return Err(Error::Fault(fault)),
                (Err(fault), _) => {
                    (last, lowest) = (fault.position[split.axis] - usize::from(exclusive), Some(fault));
                }
            }
        }
    }

    /// Combines only the elements before `last`. A fault of the function itself is given apart from other errors.
    fn scan_first(
        &self,
        last: usize,
        node: &Node,
        function: &'static Registered,
        exclusive: bool,
        split: &Split,
        fault_axis: Option<usize>,
    ) -> Result<Result<Vec<Layout>, Arc<Fault>>> {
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
        let (is_order_free, identity) = (is_order_free(node, function), &node.inputs[count..]);
        let start = |values: Components| match is_order_free {
            true => reduced(function, values, identity.into(), Form::Scan { axis: split.axis, exclusive: false }, true),
            false => Ok(values),
        };
        let outcome = match share.is_empty() {
            true => Ok(()),
            false => values.of(share.clone()).and_then(start).and_then(|roots| session.compute(&roots, &shares)),
        };
        let outcome = outcome.map_err(|error| at_global_position(error, fault_axis, share.start as isize));
        if fault_axis.is_some() { session.settle(outcome) } else { outcome }?;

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
        let sweep =
            || step(work.sweep_up()).and_then(|()| step(work.join(&shares))).and_then(|()| step(work.sweep_down()));
        match if is_order_free { work.put_earlier_before(&split.cuts, identity) } else { sweep() } {
            Err(Error::Fault(fault)) => {
                session.recover();
                return Ok(Err(fault));
            }
            outcome => outcome?,
        }

        if exclusive && share.start == 0 && !share.is_empty() {
            let identity: Components =
                identity.iter().map(|one| one.clone().copied([1, columns][..].into())).collect::<Result<_>>()?;
            session.compute(&identity, &work.row(0)?)?;
        }
        let first = usize::from(!exclusive);
        let result =
            |all: &Layout| Spread::split(session.cluster, &sliced(all, 0, first..first + share.len())?, &split.cuts);
        stored.iter().map(|all| session.dense(&back(&result(all)?)?)).collect::<Result<_>>().map(Ok)
    }
}
