//! Scatters by global index.

mod bins;
mod routed;

use std::slice::from_ref;
use std::sync::Arc;

use smallvec::smallvec;

use super::holdings::{Rows, signed};
use super::resolve::{Place, Resolver};
use super::session::{Session, array, wait_if_pending};
use super::spread::{Cuts, Split, is_split, rows_of, share_of};
use crate::backend::layout::Layout;
use crate::graph::node::{Component, Components, Node, Updates};
use crate::graph::scatter::{Manner, scattered};
use crate::runner::{self, Destination};
use crate::{Expr, Result, elementwise};

/// The place of an update among `count` of the target's `all`, which start at `first` and may wrap round. It is `count`
/// for any other update, which is then left out.
#[elementwise]
fn place_within(place: usize, first: usize, count: usize, all: usize) -> usize {
    let ahead = place.wrapping_sub(first).wrapping_add(if place < first { all } else { 0 });
    if place < all { ahead.min(count) } else { count }
}

/// The same scatter, for targets that are some rows of an array that has `length`. `sources` are its places and values.
pub(super) fn onto_rows(
    updates: &Updates,
    sources: &[Component],
    targets: Components,
    rows: &Rows,
    length: usize,
) -> Result<Arc<Node>> {
    let (places, each) = (Expr::of_components(Ok(smallvec![sources[0].clone()])), updates.target_rows / length);
    let first = rows.start.rem_euclid(length as isize) as usize * each;
    let places = place_within::on(places, first, rows.len() * each, updates.target_rows).components;
    let manner = Manner { skips: true, ..Manner::of(updates) };
    scattered(manner, updates.axes, |_| places, Ok(sources[1..].into()), targets)
}

/// Whether a scatter's own function can fail.
fn can_fail(updates: &Updates) -> bool {
    updates.function.is_some_and(|function| !function.kernel.sites().is_empty())
}

impl Session<'_> {
    /// Runs a scatter of the local device, which is onto these very arrays.
    fn scatter_in_place(&self, node: &Node, mut targets: Vec<Layout>) -> Result<()> {
        if self.is_rehearsal() {
            self.note(|| format!("`{}` updates this rank's rows in place", node.name()));
            return Ok(());
        }
        runner::scatter_into(node, &mut Vec::from_iter(targets.iter_mut().map(Destination::whole)))?;
        wait_if_pending(&targets)
    }

    /// Gives a fault of the scatter's own function to all ranks.
    fn settle_scatter(&self, updates: &Updates, outcome: Result<()>) -> Result<()> {
        if can_fail(updates) { self.settle(outcome) } else { outcome }
    }
}

impl Resolver<'_> {
    /// `inputs` are those of the scatter's node. The results are new arrays.
    pub fn scatter_onto(&self, updates: &Updates, inputs: &[Component]) -> Result<Vec<Layout>> {
        let (session, (sources, targets)) = (self.session, inputs.split_at(inputs.len().div_ceil(2)));
        let is_replicated = targets.iter().all(|target| self.split(target).is_none());
        let split = targets.iter().filter_map(|target| self.split(target)).find(|split| split.axis == 0);
        let split = split.unwrap_or_else(|| Split { axis: 0, cuts: Cuts::even(targets[0].shape()[0], session.ranks) });
        let copy = |target: &Component| {
            let copy = session.allocate_split(target.ty(), target.shape(), &split)?;
            self.write(from_ref(target), from_ref(&copy)).map(|()| copy)
        };
        if let Some(bins) = self.scatter_to_bins(updates, sources, targets)? {
            return if is_replicated { Ok(bins) } else { bins.iter().map(|bins| copy(&array(bins))).collect() };
        }
        let sources = self.store_unless_dense(sources)?;
        let copies: Vec<_> = targets.iter().map(copy).collect::<Result<_>>()?;
        self.apply(updates, &sources, &copies, &split)?;
        copies.iter().map(|copy| if is_replicated { session.replicate(copy) } else { Ok(copy.clone()) }).collect()
    }

    /// The same in place. The places and values are computed first, and `spoils` is set once the targets may have been
    /// changed.
    pub fn scatter_into(
        &self,
        updates: &Updates,
        inputs: &[Component],
        targets: &[Layout],
        spoils: &mut bool,
    ) -> Result<()> {
        let (session, sources) = (self.session, &inputs[..inputs.len().div_ceil(2)]);
        let splits = Vec::from_iter(targets.iter().map(rows_of));
        let split = splits[0].as_ref().filter(|_| splits.iter().all(|other| *other == splits[0]));
        let is_local = sources.iter().all(|source| self.facts(source).place == Place::Whole)
            && targets.iter().all(|target| target.is_dense() && target.count() > 0 && !is_split(target));
        if is_local {
            let sources = self.store_unless_dense(sources)?;
            let own: Vec<_> = targets.iter().map(|target| session.whole(target)).collect::<Result<_>>()?;
            *spoils = true;
            return self.apply_whole(updates, &sources, own, &signed(0..targets[0].shape[0]), targets[0].shape[0]);
        }
        if let Some(split) = split.filter(|_| !self.suits_bins(updates, sources, targets[0].count())) {
            let sources = self.store_unless_dense(sources)?;
            *spoils = true;
            return self.apply(updates, &sources, targets, split);
        }
        for (result, target) in self.scatter_onto(updates, inputs)?.iter().zip(targets) {
            self.write(&[self.with_row_sent(array(result))?], from_ref(target))?;
        }
        Ok(())
    }

    /// Each rank holds its share of the targets.
    fn apply(&self, updates: &Updates, sources: &[Layout], targets: &[Layout], split: &Split) -> Result<()> {
        let (session, indices) = (self.session, &sources[0].shape);
        let shares: Vec<_> = targets.iter().map(|all| share_of(all, split, session.rank)).collect::<Result<_>>()?;
        if sources.iter().any(is_split) && !indices.is_empty() && !indices.contains(&0) {
            return self.apply_routed(updates, sources, &shares, split);
        }
        self.apply_whole(updates, sources, shares, &signed(split.cuts.share(session.rank)), split.cuts.length())
    }

    /// Every rank goes through all the updates, and takes those of its own rows.
    fn apply_whole(
        &self,
        updates: &Updates,
        sources: &[Layout],
        shares: Vec<Layout>,
        rows: &Rows,
        length: usize,
    ) -> Result<()> {
        let session = self.session;
        let sources: Components = sources.iter().map(|one| Ok(array(&session.whole(one)?))).collect::<Result<_>>()?;
        let outcome = match shares.iter().all(|share| share.count() == 0) {
            true => Ok(()),
            false => onto_rows(updates, &sources, shares.iter().map(array).collect(), rows, length)
                .and_then(|node| session.scatter_in_place(&node, shares)),
        };
        session.settle_scatter(updates, outcome)
    }
}
