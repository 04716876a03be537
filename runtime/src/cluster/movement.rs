//! Makes a cluster's arrays, and moves their elements between ranks with no kernel.

use kernelsmith_codegen::geometry::Shape;
use kernelsmith_codegen::types::Type;

use super::holdings::{Demand, Holdings, signed};
use super::session::{Session, array, sliced};
use super::spread::{Cuts, Split, Spread, held, is_split, overlap, share_of, span, split_of, to_front, view_in};
use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::{Device, Result};

impl Session<'_> {
    /// A new array that is split so. Its storage has the split axis first.
    pub(super) fn allocate_split(&self, ty: &Type, shape: &[usize], split: &Split) -> Result<Layout> {
        let mut own: Shape = to_front(split.axis, shape.len(), false).iter().map(|axis| shape[*axis]).collect();
        own[0] = split.cuts.share(self.rank).len();
        let whole = Spread::split(self.cluster, &self.allocate(self.local(), ty, &own)?, &split.cuts)?;
        whole.rearranged(|view| view.permuted_axes(&to_front(split.axis, shape.len(), true)))
    }

    /// A new dense array. It is split as the storage of one of the views is, if that has its size, and otherwise evenly.
    pub(super) fn allocate_like<'l>(
        &self,
        (ty, shape): &(Type, Shape),
        mut views: impl Iterator<Item = &'l Layout>,
    ) -> Result<Layout> {
        let (count, rows) = (shape.iter().product::<usize>(), shape.first().copied().unwrap_or(0));
        if count == 0 || rows == 0 {
            return Spread::replicated(self.cluster, &self.allocate(self.local(), ty, shape)?);
        }
        let alike = views.find_map(|view| {
            let Spread { cuts, row, .. } = Spread::of(view);
            cuts.as_ref()
                .filter(|cuts| (cuts.length(), *row) == (count, count / rows))
                .map(|cuts| cuts.mapped(|start| start / row))
        });
        self.allocate_split(ty, shape, &Split { axis: 0, cuts: alike.unwrap_or_else(|| Cuts::even(rows, self.ranks)) })
    }

    /// A new array in row-major order, unless this one is.
    pub(super) fn dense(&self, layout: &Layout) -> Result<Layout> {
        if layout.is_dense() {
            self.reshape(layout, &layout.storage.ty, &layout.shape)
        } else {
            self.redistribute(layout, 0)
        }
    }

    /// A copy of a view of a split array, which is split evenly along an axis. Every rank may send to every other.
    pub(super) fn redistribute(&self, layout: &Layout, axis: usize) -> Result<Layout> {
        let (ty, new) = (&layout.storage.ty, Split { axis, cuts: Cuts::even(layout.shape[axis], self.ranks) });
        let copy = self.allocate_split(ty, &layout.shape, &new)?;
        let (share, old) = (share_of(&copy, &new, self.rank)?, split_of(layout));
        let (demands, mut holdings) = ([Demand::plain(layout, old.axis)], Holdings::default());
        let cuts = if old.axis == axis { &new.cuts } else { &old.cuts };
        holdings.fetch(self, &demands, |rank| signed(cuts.share(rank)), |_| ())?;
        let own = holdings.view(self, &sliced(layout, old.axis, cuts.share(self.rank))?)?;
        if old.axis == axis {
            return self.copy(&own, &share).map(|()| copy);
        }
        let others = || (0..self.ranks).filter(|rank| *rank != self.rank);
        let from = |rank: usize| sliced(&share, old.axis, old.cuts.share(rank));
        let sends: Vec<_> =
            others().map(|rank| Ok((rank, sliced(&own, axis, new.cuts.share(rank))?))).collect::<Result<_>>()?;
        let receipts: Vec<_> = others().map(|rank| Ok((rank, ty.clone(), from(rank)?.shape))).collect::<Result<_>>()?;
        let keep = || self.copy(&sliced(&own, axis, new.cuts.share(self.rank))?, &from(self.rank)?);
        let (received, kept) = self.exchange(&sends, (self.local(), &receipts), keep)?;
        others().zip(&received).try_for_each(|(rank, block)| self.copy(block, &from(rank)?)).and(kept).map(|()| copy)
    }

    /// This rank's elements of a view's span, and how many of them each rank has.
    fn contributions(&self, layout: &Layout) -> Result<(Layout, Vec<usize>)> {
        let (spread, span) = (Spread::of(layout), span(layout));
        let (held, counts) =
            (spread.held_by(self.rank), (0..self.ranks).map(|rank| overlap(&span, &spread.held_by(rank)).len()));
        let own = overlap(&span, &held);
        let own = if own.is_empty() { 0..0 } else { own.start - held.start..own.end - held.start };
        Ok((sliced(&spread.part, 0, own)?, counts.collect()))
    }

    /// The same view of a replicated array. All of its span is sent, so its strides stay as they are.
    pub(super) fn replicate(&self, layout: &Layout) -> Result<Layout> {
        if !is_split(layout) {
            return Ok(layout.clone());
        }
        let (own, counts) = self.contributions(layout)?;
        let span_here = Spread::replicated(self.cluster, &self.on(self.local(), &self.gathered(&own, &counts)?)?)?;
        Ok(view_in(&span_here, span(layout).start, layout))
    }

    /// The whole of a view, on the local device.
    pub(super) fn whole(&self, layout: &Layout) -> Result<Layout> {
        Ok(held(&self.replicate(layout)?, self.rank).expect("every rank holds it"))
    }

    /// # Safety
    /// The layout is dense, and the host has room for its elements at this address.
    pub(super) unsafe fn read(&self, layout: &Layout, to: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            if is_split(layout) {
                self.contributions(layout).and_then(|(own, counts)| self.gather_to(&own, &counts, to as u64))
            } else {
                self.whole(layout)?.read(to)
            }
        }
    }

    /// Some elements of a dense array, on rank 0's host. The other ranks get an empty array.
    pub(super) fn on_first_rank(&self, layout: &Layout) -> Result<Layout> {
        let (demands, mut holdings) = ([Demand::plain(layout, 0)], Holdings::default());
        let wanted = |rank: usize| if rank == 0 { 0..layout.shape[0] } else { 0..0 };
        holdings.fetch(self, &demands, |rank| signed(wanted(rank)), |_| ())?;
        self.on(&Device::CPU, &holdings.view(self, &sliced(layout, 0, wanted(self.rank))?)?)
    }

    /// All of a dense array's bytes, as an array of another shape whose elements may be smaller. Each rank keeps its part
    /// if that is a whole number of the new rows.
    pub(super) fn reshape(&self, layout: &Layout, ty: &Type, shape: &[usize]) -> Result<Layout> {
        let (Spread { part, cuts, .. }, count) = (Spread::of(layout), shape.iter().product::<usize>());
        let members = layout.storage.ty.size() / ty.size();
        let retyped = |local: &Layout, shape: &[usize]| {
            let (device, owner) = (&local.storage.device, Some(Box::new(local.storage.clone()) as _));
            // SAFETY: these are the same bytes, which the owner keeps.
            let storage = unsafe {
                Storage::foreign_of_type(device, ty.clone(), local.address(), local.count() * members, owner)
            };
            Layout::dense(storage, shape.into())
        };
        let Some((cuts, rows)) = cuts.as_ref().zip(shape.first()).filter(|_| count > 0) else {
            return Spread::replicated(self.cluster, &retyped(&self.on(self.local(), &self.whole(layout)?)?, shape));
        };
        let (cuts, row) = (cuts.mapped(|start| start * members), count / rows);
        let with_rows = |rows: usize| [&[rows], &shape[1..]].concat();
        if cuts.shares().all(|share| share.start.is_multiple_of(row)) {
            let rows = cuts.mapped(|start| start / row);
            return Spread::split(self.cluster, &retyped(part, &with_rows(rows.share(self.rank).len())), &rows);
        }
        let flat = Spread::split(self.cluster, &retyped(part, &[part.count() * members]), &cuts)?;
        let (rows, mut holdings) = (Cuts::even(*rows, self.ranks), Holdings::default());
        let elements = |rank: usize| rows.share(rank).start * row..rows.share(rank).end * row;
        holdings.fetch(self, &[Demand::plain(&flat, 0)], |rank| signed(elements(rank)), |_| ())?;
        let own =
            self.computed(self.local(), &[array(&holdings.view(self, &sliced(&flat, 0, elements(self.rank))?)?)])?;
        let own = own[0].rearranged(|view| view.reshape(&with_rows(rows.share(self.rank).len())))?;
        Spread::split(self.cluster, &own, &rows)
    }
}
