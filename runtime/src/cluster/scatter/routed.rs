//! A scatter whose updates are split. Each goes to the rank that holds its row.
//!
//! The ranks' shares of the updates follow each other, so taking the messages in the order of their senders keeps the
//! order of the updates.

use kernelsmith_codegen::geometry::unravel;
use smallvec::smallvec;

use crate::backend::layout::Layout;
use crate::cluster::resolve::Resolver;
use crate::cluster::routes::Routes;
use crate::cluster::session::array;
use crate::cluster::spread::{Cuts, Split, is_held_as, is_split, rows_of, share_of};
use crate::cluster::table::{array_of, numbers};
use crate::cluster::wire::amended;
use crate::graph::node::Updates;
use crate::graph::scatter::{Manner, scattered};
use crate::{Device, Result};

impl Resolver<'_> {
    /// This rank's updates on the host, as a table for their places and one for each component of their values.
    fn own_updates(&self, sources: &[Layout], rows: &[&[usize]], split: &Split) -> Result<Vec<Layout>> {
        let (session, indices) = (self.session, &sources[0].shape);
        let count = split.cuts.share(session.rank).len() * indices[1..].iter().product::<usize>();
        let table = |(stored, row): (&Layout, &&[usize])| {
            let shape = [&indices[..], row].concat();
            // Values that lack the indices' first axis go with every update, and are no larger than one.
            let is_for_all = stored.shape.len() < shape.len() || stored.shape[0] == 1;
            let all = if is_for_all { session.replicate(stored)? } else { stored.clone() };
            let mut all = all.rearranged(|view| view.broadcast(&shape))?;
            if is_split(&all) && !is_held_as(&all, split) {
                all = self.store_split(&[self.with_row_sent(array(&all))?], split)?.remove(0);
            }
            let own = session.on(&Device::CPU, &share_of(&all, split, session.rank)?)?;
            own.rearranged(|view| view.reshape(&[count, row.iter().product()]))
        };
        sources.iter().zip(rows).map(table).collect()
    }

    /// `shares` are this rank's rows of the targets, which are split so.
    pub(super) fn apply_routed(
        &self,
        updates: &Updates,
        sources: &[Layout],
        shares: &[Layout],
        split: &Split,
    ) -> Result<()> {
        let (session, indices) = (self.session, &sources[0].shape);
        let senders = rows_of(&sources[0]).unwrap_or(Split { axis: 0, cuts: Cuts::even(indices[0], session.ranks) });
        let rows = Vec::from_iter([&[][..]].into_iter().chain(shares.iter().map(|one| &one.shape[updates.axes..])));
        let mut tables = self.own_updates(sources, &rows, &senders)?;
        // A fault in the function is at its update's position, so then each update takes its number along.
        let (count, can_fail) = (tables[0].shape[0], super::can_fail(updates));
        if session.is_rehearsal() {
            let bytes = tables.iter().map(|table| table.shape[1] * table.storage.ty.size());
            let each = bytes.sum::<usize>() + usize::from(can_fail) * size_of::<usize>();
            session.note(|| {
                format!("messages: sends up to {count} updates of {each} bytes, each to the rank that holds its row")
            });
            return Ok(());
        }
        let first_update = senders.cuts.share(session.rank).start * indices[1..].iter().product::<usize>();
        tables.extend(can_fail.then(|| array_of((first_update..first_update + count).collect())));

        let cuts = split.cuts.mapped(|start| start * (updates.target_rows / split.cuts.length().max(1)));
        let owner = |place: &usize| (*place < updates.target_rows).then(|| cuts.owner(*place));
        let arrived = Routes::new(session, numbers(&tables[0]).iter().map(owner))?.send(&tables)?;
        drop(tables);

        let own = cuts.share(session.rank);
        let places = array_of(numbers(&arrived[0]).iter().map(|place| place - own.start).collect());
        let (places, values) = (session.on(session.local(), &places)?, &arrived[1..=shares.len()]);
        let as_table =
            |(share, values): (&Layout, &Layout)| share.rearranged(|view| view.reshape(&[own.len(), values.shape[1]]));
        let targets: Vec<_> = shares.iter().zip(values).map(as_table).collect::<Result<_>>()?;
        let values = values.iter().map(|values| Ok(array(&session.on(session.local(), values)?))).collect();
        let (manner, before) = (Manner { skips: false, ..Manner::of(updates) }, targets.iter().map(array).collect());
        let node = scattered(manner, 1, |_| Ok(smallvec![array(&places)]), values, before)?;
        let outcome = session.scatter_in_place(&node, targets).map_err(|error| {
            amended(error, |fault| {
                let update = numbers(&arrived[shares.len() + 1])[fault.position[0]];
                fault.position =
                    unravel(update, indices).into_iter().chain(unravel(fault.position[1], rows[1])).collect();
            })
        });
        session.settle_scatter(updates, outcome)
    }
}
