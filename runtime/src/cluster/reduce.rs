//! Reductions along a split axis, in the documented order.
//!
//! That order is a tree over tiles. A rank reduces each subtree that lies within its own share, and all ranks then put
//! the rest of the tree together. A tile that lies across ranks is folded by halves, which pairs elements of different
//! ranks. So those ranks deal its sequences out among themselves.

use std::ops::Range;

use kernelsmith_codegen::geometry::{Sequences, Shape, row_major, unravel};
use smallvec::smallvec;

use super::holdings::owners;
use super::nodes::domain_of;
use super::resolve::Resolver;
use super::sequences::Values;
use super::session::{array, sliced};
use super::spread::{Cuts, Split, Spread, overlap};
use super::store::{at_global_position, earliest};
use super::table::{Totals, aligned_runs};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Kind, Node};
use crate::graph::reshape::reshaped;
use crate::graph::sequential::{Form, reduced};
use crate::kernel::registry::Registered;
use crate::{Device, Error, Result};

const TILE: usize = Sequences::TILE;
/// Values that cannot be reduced as they are computed are stored first. A share is taken in about this many pieces, so
/// that storing them takes little memory.
const PIECES: usize = 16;
/// No piece needs to be shorter than this many tiles.
const SHORTEST_PIECE: usize = 16;

/// A tile that lies across a cut, with the ranks that share it and their elements.
type SharedTile = (usize, Vec<(usize, Range<usize>)>);

/// The values that some rank computes: those of some sequences, for one node of the tree.
struct Contribution {
    tiles: Range<usize>,
    columns: Range<usize>,
}

/// The domain is seen as `[outer, length, inner]`. Each pair of an outer and an inner index is a *column*.
struct Reduction<'a> {
    resolver: &'a Resolver<'a>,
    node: &'a Node,
    function: &'static Registered,
    fault_axis: Option<usize>,
    outer: usize,
    inner: usize,
    /// The elements of a sequence for each index of the split axis.
    row: usize,
    /// The elements of a sequence that each rank has.
    cuts: Cuts,
    values: Values<'a>,
}

impl Reduction<'_> {
    fn columns(&self) -> usize {
        self.outer * self.inner
    }

    fn elements(&self, tiles: &Range<usize>) -> Range<usize> {
        tiles.start * TILE..self.cuts.length().min(tiles.end * TILE)
    }

    /// The tiles that lie within a rank's share.
    fn own_tiles(&self, rank: usize) -> Range<usize> {
        let Range { start, end } = self.cuts.share(rank);
        let last = if end == self.cuts.length() { end.div_ceil(TILE) } else { end / TILE };
        if start == end { 0..0 } else { start.div_ceil(TILE)..last.max(start.div_ceil(TILE)) }
    }

    /// The tiles that a rank has only a part of.
    fn shared_tiles(&self, rank: usize) -> Vec<SharedTile> {
        let share = self.cuts.share(rank);
        let mut tiles = if share.is_empty() { Vec::new() } else { vec![share.start / TILE, (share.end - 1) / TILE] };
        tiles.dedup();
        tiles.retain(|tile| !self.own_tiles(rank).contains(tile));
        tiles.into_iter().map(|tile| (tile, owners(&self.cuts, &self.elements(&(tile..tile + 1))).collect())).collect()
    }

    /// The columns of a shared tile that one of its ranks folds.
    fn dealt(&self, sharers: &[(usize, Range<usize>)], rank: usize) -> Range<usize> {
        Cuts::even(self.columns(), sharers.len()).share(sharers.partition_point(|(other, _)| *other < rank))
    }

    fn contributions(&self, rank: usize) -> Vec<Contribution> {
        let own = aligned_runs(self.own_tiles(rank), usize::MAX)
            .into_iter()
            .map(|tiles| Contribution { tiles, columns: 0..self.columns() });
        let shared = |(tile, sharers): (usize, Vec<_>)| Contribution {
            tiles: tile..tile + 1,
            columns: self.dealt(&sharers, rank),
        };
        own.chain(self.shared_tiles(rank).into_iter().map(shared)).collect()
    }

    /// The rows that have these elements, and the values there.
    fn rows(&self, elements: &Range<usize>) -> Result<(Range<usize>, Components)> {
        let rows = elements.start / self.row..elements.end.div_ceil(self.row);
        Ok((rows.clone(), self.values.of(rows)?))
    }

    /// Those elements, stored as `[outer, length, inner]`.
    fn stored(&self, elements: &Range<usize>) -> Result<Vec<Layout>> {
        let (session, (rows, values)) = (self.resolver.session, self.rows(elements)?);
        let stored = session
            .computed(session.local(), &values)
            .map_err(|error| at_global_position(error, self.fault_axis, rows.start as isize))?;
        let (shape, first) = ([self.outer, rows.len() * self.row, self.inner], elements.start - rows.start * self.row);
        stored
            .iter()
            .map(|one| one.rearranged(|view| view.reshape(&shape)?.slice_axis(1, first..first + elements.len())))
            .collect()
    }

    /// Reduces some axes, whose other positions are the columns from `first_column` on.
    fn fold(
        &self,
        values: Components,
        axes: Range<usize>,
        first_column: usize,
        first_row: usize,
    ) -> Result<Vec<Layout>> {
        let (session, identity) = (self.resolver.session, self.node.inputs[values.len()..].into());
        let roots =
            reduced(self.function, values, identity, Form::Axes { axes: &Vec::from_iter(axes), keeps: false }, false)?;
        session.computed(session.local(), &roots).map_err(|error| match &error {
            Error::Fault(fault) if fault.kernel == self.function.kernel.name() => {
                let place: isize = fault
                    .position
                    .iter()
                    .zip(row_major(roots[0].shape()))
                    .map(|(at, stride)| *at as isize * stride)
                    .sum();
                self.in_column(error, first_column + place as usize)
            }
            _ => at_global_position(error, self.fault_axis, first_row as isize),
        })
    }

    /// A fault of the function itself is at the position of its result.
    fn in_column(&self, error: Error, column: usize) -> Error {
        let others: Shape =
            [&domain_of(self.node)[..self.axes().start], &domain_of(self.node)[self.axes().end..]].concat().into();
        amended(error, |fault| fault.position = unravel(column, &others).to_vec())
    }

    fn axes(&self) -> Range<usize> {
        let Kind::Sequential { axes, .. } = &self.node.kind else { unreachable!("it is a reduction") };
        axes.clone()
    }

    /// The total of each column, for runs that make one node of the tree.
    fn total(&self, totals: &Totals) -> Result<Vec<Layout>> {
        let column = |error: &Error| if let Error::Fault(fault) = error { fault.position[1] } else { 0 };
        totals.sweep_up(true).map_err(|error| self.in_column(error.clone(), column(&error)))?;
        totals.row(totals.runs.len() - 1)
    }

    fn reduce_own(&self, tiles: Range<usize>) -> Result<Vec<Layout>> {
        let longest = (self.own_tiles(self.resolver.session.rank).len() / PIECES).max(SHORTEST_PIECE);
        let totals = Totals::new(self.resolver.session, self.function, aligned_runs(tiles, longest), self.columns())?;
        let reduce = |(number, run): (usize, &Range<usize>)| {
            let elements = self.elements(run);
            let folded = if elements.start.is_multiple_of(self.row) && elements.end.is_multiple_of(self.row) {
                self.rows(&elements).and_then(|(rows, values)| self.fold(values, self.axes(), 0, rows.start))
            } else {
                self.fold(self.stored(&elements)?.iter().map(array).collect(), 1..2, 0, 0)
            };
            totals.set(number, 0..self.columns(), &folded?)
        };
        earliest(totals.runs.iter().enumerate().map(reduce))?;
        self.total(&totals)
    }

    /// This rank's elements of a shared tile, as `[column, length]`.
    fn by_column(&self, elements: &Range<usize>) -> Result<Vec<Layout>> {
        let turned = |stored: &Layout| {
            let turned = array(&stored.rearranged(|view| view.permuted_axes(&[0, 2, 1]))?);
            Ok(reshaped(turned, &[self.columns(), elements.len()])?.remove(0))
        };
        let turned: Vec<Component> = self.stored(elements)?.iter().map(turned).collect::<Result<_>>()?;
        self.resolver.session.computed(self.resolver.session.local(), &turned)
    }

    /// `parts` has this rank's elements of each tile that it shares. It gives the totals of the columns that it is dealt.
    fn reduce_shared(&self, parts: &[Vec<Layout>]) -> Result<Vec<Vec<Layout>>> {
        let (session, types) = (self.resolver.session, &self.function.kernel.results);
        let (tiles, mut sends, mut receipts) = (self.shared_tiles(session.rank), Vec::new(), Vec::new());
        for ((_, sharers), part) in tiles.iter().zip(parts) {
            for (rank, elements) in sharers.iter().filter(|(rank, _)| *rank != session.rank) {
                for (own, ty) in part.iter().zip(types) {
                    sends.push((*rank, sliced(own, 0, self.dealt(sharers, *rank))?));
                    receipts.push((
                        *rank,
                        ty.clone(),
                        smallvec![self.dealt(sharers, session.rank).len(), elements.len()],
                    ));
                }
            }
        }
        let mut received = match (0..session.ranks).any(|rank| !self.shared_tiles(rank).is_empty()) {
            true => session.exchange(&sends, (session.local(), &receipts), || ())?.0.into_iter(),
            false => Vec::new().into_iter(),
        };
        let fold = |((tile, sharers), part): (&SharedTile, &Vec<Layout>)| {
            let (all, columns) = (self.elements(&(*tile..tile + 1)), self.dealt(sharers, session.rank));
            let room = |ty| session.allocate(session.local(), ty, &[columns.len(), all.len()]);
            let whole: Vec<_> = types.iter().map(room).collect::<Result<_>>()?;
            for (rank, elements) in sharers {
                for (whole, own) in whole.iter().zip(part) {
                    let block = if *rank == session.rank {
                        sliced(own, 0, columns.clone())?
                    } else {
                        received.next().expect("it was asked for")
                    };
                    session.copy(&block, &sliced(whole, 1, elements.start - all.start..elements.end - all.start)?)?;
                }
            }
            self.fold(whole.iter().map(array).collect(), 1..2, columns.start, 0)
        };
        tiles.iter().zip(parts).map(fold).collect()
    }

    /// Gives every rank all the nodes that the ranks have computed.
    fn gather(&self, own: &[Vec<Layout>]) -> Result<Totals<'_>> {
        let session = self.resolver.session;
        let contributions = Vec::from_iter((0..session.ranks).map(|rank| self.contributions(rank)));
        let counts =
            Vec::from_iter(contributions.iter().map(|own| own.iter().map(|one| one.columns.len()).sum::<usize>()));
        let mut all = Vec::new();
        for (component, ty) in self.function.kernel.results.iter().enumerate() {
            let (joined, mut done) = (session.allocate(&Device::CPU, ty, &[counts[session.rank]])?, 0);
            for values in own.iter().map(|values| &values[component]) {
                let values = session.on(&Device::CPU, values)?.rearranged(|view| view.reshape(&[values.count()]))?;
                session.copy(&values, &sliced(&joined, 0, done..done + values.count())?)?;
                done += values.count();
            }
            all.push(session.gathered(&joined, &counts)?);
        }
        let mut runs = Vec::from_iter(contributions.iter().flatten().map(|one| one.tiles.clone()));
        runs.sort_unstable_by_key(|run| run.start);
        runs.dedup();
        let (totals, mut done) = (Totals::new(session, self.function, runs, self.columns())?, 0);
        for Contribution { tiles, columns } in contributions.into_iter().flatten() {
            let values: Vec<_> =
                all.iter().map(|all| sliced(all, 0, done..done + columns.len())).collect::<Result<_>>()?;
            done += columns.len();
            totals.set(totals.runs.partition_point(|run| run.start < tiles.start), columns, &values)?;
        }
        Ok(totals)
    }
}

impl Resolver<'_> {
    /// The results are replicated.
    pub fn reduce(
        &self,
        node: &Node,
        function: &'static Registered,
        split: &Split,
        fault_axis: Option<usize>,
    ) -> Result<Vec<Layout>> {
        let (session, Kind::Sequential { domain, axes, .. }) = (self.session, &node.kind) else {
            unreachable!("it is a reduction")
        };
        let [outer, row, inner] =
            [0..axes.start, split.axis + 1..axes.end, axes.end..domain.len()].map(|some| domain[some].iter().product());
        let (cuts, values) = (split.cuts.mapped(|start| start * row), Values::fetch(self, node, split)?);
        let reduction = Reduction { resolver: self, node, function, fault_axis, outer, inner, row, cuts, values };
        let settled = |outcome: Result<()>| if fault_axis.is_some() { session.settle(outcome) } else { outcome };

        let share = reduction.cuts.share(session.rank);
        let shared = reduction
            .shared_tiles(session.rank)
            .into_iter()
            .map(|(tile, _)| overlap(&reduction.elements(&(tile..tile + 1)), &share));
        let parts = Vec::from_iter(shared.map(|elements| reduction.by_column(&elements)));
        let own = Vec::from_iter(
            aligned_runs(reduction.own_tiles(session.rank), usize::MAX)
                .into_iter()
                .map(|tiles| reduction.reduce_own(tiles)),
        );
        settled(earliest(parts.iter().chain(&own).map(|outcome| outcome.as_ref().map(drop).map_err(Error::clone))))?;

        let mut own: Vec<_> = own.into_iter().flatten().collect();
        settled(
            reduction.reduce_shared(&Vec::from_iter(parts.into_iter().flatten())).map(|shared| own.extend(shared)),
        )?;
        let total = reduction.gather(&own).and_then(|totals| reduction.total(&totals));
        let total = if function.kernel.sites().is_empty() { total } else { session.settle(total) }?;
        let result = |(total, (_, shape)): (&Layout, &(_, Shape))| {
            Spread::replicated(
                session.cluster,
                &session.on(session.local(), total)?.rearranged(|view| view.reshape(shape))?,
            )
        };
        total.iter().zip(&node.components).map(result).collect()
    }
}
