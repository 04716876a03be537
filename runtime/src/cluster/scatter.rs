//! Scatters by global index. Each update goes to the rank that holds its row.
//!
//! The ranks' shares of the updates follow each other, so taking the messages in the order of their senders keeps the
//! order of the updates.

use std::slice::from_ref;

use kernelsmith_codegen::geometry::{Shape, unravel};

use super::resolve::{Resolver, layout_of};
use super::session::{Parcel, array, sliced, wait_if_pending};
use super::spread::{Cuts, Split, Spread, held, is_held_as, is_split, share_of};
use super::table::{array_of, numbers, take_rows};
use super::wire::amended;
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Updates};
use crate::graph::scatter::{Manner, scattered};
use crate::runner::{self, Destination};
use crate::{Device, Result};

/// Some updates, on the host: the row of each, its number among all updates, and then each component of its values.
type Batch = Vec<Layout>;

/// The split of a dense array's first axis, if its storage has that.
fn rows_of(layout: &Layout) -> Option<Split> {
    let (cuts, row) = (Spread::of(layout).cuts.as_ref()?, layout.count() / layout.shape[0].max(1));
    let rows = |start: usize| (start.saturating_sub(layout.offset as usize) / row).min(layout.shape[0]);
    let split = (is_split(layout) && layout.is_dense()).then(|| Split { axis: 0, cuts: cuts.mapped(rows) })?;
    Some(split).filter(|split| is_held_as(layout, split))
}

impl Resolver<'_> {
    /// `inputs` are those of the scatter's node. The results are new arrays.
    pub fn scatter_onto(&self, updates: &Updates, inputs: &[Component]) -> Result<Vec<Layout>> {
        let (sources, targets) = inputs.split_at(inputs.len().div_ceil(2));
        let (batch, is_whole) = self.compute_updates(updates, sources, targets)?;
        let rows = targets[0].shape()[0];
        let split = targets.iter().filter_map(|target| self.split(target)).find(|split| split.axis == 0);
        let is_replicated = targets.iter().all(|target| self.split(target).is_none());
        let split = split.unwrap_or_else(|| Split { axis: 0, cuts: Cuts::even(rows, self.session.ranks) });
        let copy = |target: &Component| {
            let copy = self.session.allocate_split(target.ty(), target.shape(), &split)?;
            self.write(from_ref(target), from_ref(&copy)).map(|()| copy)
        };
        let copies: Vec<_> = targets.iter().map(copy).collect::<Result<_>>()?;
        self.apply(updates, sources[0].shape(), batch, is_whole, &copies, &split)?;
        copies.iter().map(|copy| if is_replicated { self.session.replicate(copy) } else { Ok(copy.clone()) }).collect()
    }

    /// The same in place. `spoils` is set once the targets may have been changed.
    pub fn scatter_into(
        &self,
        updates: &Updates,
        inputs: &[Component],
        targets: &[Layout],
        spoils: &mut bool,
    ) -> Result<()> {
        let (sources, before) = inputs.split_at(inputs.len().div_ceil(2));
        let splits = Vec::from_iter(targets.iter().map(rows_of));
        if let Some(split) = splits[0].as_ref().filter(|_| splits.iter().all(|other| *other == splits[0])) {
            let (batch, is_whole) = self.compute_updates(updates, sources, before)?;
            *spoils = true;
            return self.apply(updates, sources[0].shape(), batch, is_whole, targets, split);
        }
        for (result, target) in self.scatter_onto(updates, inputs)?.iter().zip(targets) {
            self.write(&[self.with_row_sent(array(result))?], from_ref(target))?;
        }
        Ok(())
    }

    /// This rank's updates, and whether every rank has them all.
    fn compute_updates(
        &self,
        updates: &Updates,
        sources: &[Component],
        targets: &[Component],
    ) -> Result<(Batch, bool)> {
        let (session, indices) = (self.session, sources[0].shape());
        let stored = self.store(sources)?;
        let is_whole = !stored.iter().any(is_split) || indices.is_empty() || indices.contains(&0);
        let split = (!is_whole)
            .then(|| rows_of(&stored[0]).unwrap_or(Split { axis: 0, cuts: Cuts::even(indices[0], session.ranks) }));
        let each = indices.iter().skip(1).product::<usize>();
        let own = split
            .as_ref()
            .map_or(0..indices.iter().product(), |split| split.cuts.mapped(|start| start * each).share(session.rank));
        let rows = [&[][..]].into_iter().chain(targets.iter().map(|target| &target.shape()[updates.axes..]));
        let mut batch = Batch::new();
        for (stored, row) in stored.iter().zip(rows) {
            let shape = [&indices[..], row].concat();
            // Values that lack the indices' first axis go with every update, and are no larger than one.
            let stored = if stored.shape.len() < shape.len() || split.is_none() {
                session.replicate(stored)?
            } else {
                stored.clone()
            };
            let all = array(
                &self
                    .with_row_sent(array(&stored))
                    .map(|one| layout_of(&one).expect("it is stored").clone())?
                    .rearranged(|view| view.broadcast(&shape))?,
            );
            let local = match &split {
                Some(split) => share_of(&self.store_split(&[all], split)?[0], split, session.rank)?,
                None => held(layout_of(&all).expect("it is stored"), session.rank).expect("it is replicated"),
            };
            batch.push(
                session
                    .on(&Device::CPU, &local)?
                    .rearranged(|view| view.reshape(&[own.len(), row.iter().product()]))?,
            );
        }
        batch.insert(1, array_of(if session.is_rehearsal() { Vec::new() } else { own.collect() }));
        Ok((batch, is_whole))
    }

    /// Each rank holds its share of the targets.
    fn apply(
        &self,
        updates: &Updates,
        indices: &Shape,
        batch: Batch,
        is_whole: bool,
        targets: &[Layout],
        split: &Split,
    ) -> Result<()> {
        let session = self.session;
        if session.is_rehearsal() {
            let bytes: usize = batch[2..].iter().map(|values| values.shape[1] * values.storage.ty.size()).sum();
            let each = bytes + 2 * size_of::<usize>();
            session.note(|| match is_whole {
                true => "scatter: each rank takes the updates of its own rows".into(),
                false => format!(
                    "messages: sends up to {} updates of {each} bytes, each to the rank that holds its row",
                    batch[0].shape[0]
                ),
            });
            return Ok(());
        }
        let cuts = split.cuts.mapped(|start| start * (updates.target_rows / split.cuts.length().max(1)));
        let mut by_rank = vec![Vec::new(); session.ranks];
        for (update, row) in numbers(&batch[0]).iter().enumerate().filter(|(_, row)| **row < updates.target_rows) {
            by_rank[cuts.owner(*row)].push(update);
        }
        let taken =
            |rank: usize| batch.iter().map(|all| take_rows(session, all, &by_rank[rank])).collect::<Result<Batch>>();
        let own = if is_whole { taken(session.rank)? } else { self.route(&batch, &by_rank, taken)? };

        let first = cuts.share(session.rank).start;
        let rows = session.on(session.local(), &array_of(numbers(&own[0]).iter().map(|row| row - first).collect()))?;
        let values = own[2..].iter().map(|values| Ok(array(&session.on(session.local(), values)?))).collect();
        let as_table = |(target, values): (&Layout, &Layout)| {
            share_of(target, split, session.rank)?
                .rearranged(|view| view.reshape(&[cuts.share(session.rank).len(), values.shape[1]]))
        };
        let mut shares: Vec<_> = targets.iter().zip(&own[2..]).map(as_table).collect::<Result<_>>()?;
        let manner = Manner { function: updates.function, any_order: updates.any_order, skips: false };
        let node = scattered(
            manner,
            1,
            |_| Ok(smallvec::smallvec![array(&rows)]),
            values,
            shares.iter().map(array).collect(),
        )?;
        let outcome = runner::scatter_into(&node, &mut Vec::from_iter(shares.iter_mut().map(Destination::whole)));
        let outcome = outcome.and_then(|()| wait_if_pending(&shares)).map_err(|error| {
            amended(error, |fault| {
                let within = unravel(fault.position[1], &targets[0].shape[updates.axes..]);
                fault.position =
                    unravel(numbers(&own[1])[fault.position[0]], indices).into_iter().chain(within).collect();
            })
        });
        if updates.function.is_some_and(|function| !function.kernel.sites().is_empty()) {
            session.settle(outcome)
        } else {
            outcome
        }
    }

    /// Gives the updates that all ranks have for this one.
    fn route(&self, batch: &Batch, by_rank: &[Vec<usize>], taken: impl Fn(usize) -> Result<Batch>) -> Result<Batch> {
        let session = self.session;
        let coming = Cuts::of_counts(session.dealt(&Vec::from_iter(by_rank.iter().map(Vec::len)))?);
        let room = |like: &Layout| {
            session.allocate(&Device::CPU, &like.storage.ty, &[&[coming.length()], &like.shape[1..]].concat())
        };
        let (own, mut sends, mut rooms) =
            (batch.iter().map(room).collect::<Result<Batch>>()?, Vec::<Parcel>::new(), Vec::<Parcel>::new());
        for rank in 0..session.ranks {
            for (part, all) in taken(rank)?.into_iter().zip(&own) {
                let room = sliced(all, 0, coming.share(rank))?;
                if rank == session.rank {
                    session.copy(&part, &room)?;
                } else {
                    sends.push((rank, part));
                    rooms.push((rank, room));
                }
            }
        }
        session.deliver(&sends, &rooms, || own)
    }
}
