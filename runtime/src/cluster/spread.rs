//! How a cluster's array lies on its ranks.
//!
//! The array's layout describes all of it, as if it were in one memory. Its storage has no address, and holds a
//! [`Spread`] instead.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use kernelsmith_codegen::geometry::{Reach, Shape};

use super::session::sliced;
use crate::backend::layout::Layout;
use crate::backend::status::Status;
use crate::backend::storage::Storage;
use crate::{Device, Result};

/// Where each rank's share of an axis starts, and then the axis's length.
#[derive(Clone, PartialEq, Hash)]
pub(super) struct Cuts(Arc<[usize]>);

impl Cuts {
    /// The first ranks take what is left over.
    pub fn even(length: usize, ranks: usize) -> Self {
        Self((0..=ranks).map(|rank| rank * (length / ranks) + rank.min(length % ranks)).collect())
    }

    pub fn of_counts(counts: impl IntoIterator<Item = usize>) -> Self {
        let ends = counts.into_iter().scan(0, |end, count| {
            *end += count;
            Some(*end)
        });
        Self([0].into_iter().chain(ends).collect())
    }

    pub fn share(&self, rank: usize) -> Range<usize> {
        self.0[rank]..self.0[rank + 1]
    }

    pub fn shares(&self) -> impl Iterator<Item = Range<usize>> + Clone {
        self.0.windows(2).map(|ends| ends[0]..ends[1])
    }

    pub fn length(&self) -> usize {
        self.0[self.0.len() - 1]
    }

    pub fn owner(&self, index: usize) -> usize {
        self.0.partition_point(|start| *start <= index) - 1
    }

    /// `change` keeps their order.
    pub fn mapped(&self, change: impl Fn(usize) -> usize) -> Self {
        Self(self.0.iter().map(|start| change(*start)).collect())
    }
}

/// Which rank computes or holds each index of one axis.
#[derive(Clone, PartialEq)]
pub(super) struct Split {
    pub axis: usize,
    pub cuts: Cuts,
}

pub(super) struct Spread {
    /// This rank's elements, along one axis, on its own device.
    pub part: Layout,
    /// The elements that each rank has, which are whole rows. There are none if every rank has them all.
    pub cuts: Option<Cuts>,
    /// The elements in a row.
    pub row: usize,
    /// If the user has the array, this tells it from the others, and is the same on all ranks.
    pub name: AtomicU64,
}

pub(super) fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// The elements of its storage from a layout's lowest to its highest.
pub(super) fn span(layout: &Layout) -> Range<usize> {
    let Reach { lowest, count } = Reach::of(&layout.shape, &layout.strides);
    if count == 0 { 0..0 } else { (layout.offset + lowest) as usize..(layout.offset + lowest) as usize + count }
}

/// The same view of other memory, which has one axis and starts at the storage's element `start`.
pub(super) fn view_in(memory: &Layout, start: usize, view: &Layout) -> Layout {
    let offset = if view.count() == 0 { 0 } else { memory.offset + view.offset - start as isize };
    Layout { storage: memory.storage.clone(), offset, status: Status::Good, ..view.clone() }
}

/// The longest stride is the one that carries a view from one rank's rows to the next's.
pub(super) fn leading_axis(layout: &Layout) -> Option<usize> {
    let long = (0..layout.shape.len()).rev().filter(|axis| layout.shape[*axis] > 1 && layout.strides[*axis] != 0);
    long.max_by_key(|axis| layout.strides[*axis].unsigned_abs())
}

impl Spread {
    pub fn of(layout: &Layout) -> &Self {
        layout.storage.adopted().expect("a cluster's array has a spread")
    }

    /// The elements that a rank holds.
    pub fn held_by(&self, rank: usize) -> Range<usize> {
        self.cuts.as_ref().map_or(0..self.part.count(), |cuts| cuts.share(rank))
    }

    fn into_layout(self, cluster: &Device, shape: Shape) -> Layout {
        let (ty, count) = (self.part.storage.ty.clone(), shape.iter().product());
        // SAFETY: the runtime never takes an address in a cluster's storage for one in memory.
        Layout::dense(unsafe { Storage::foreign_of_type(cluster, ty, 0, count, Some(Box::new(self))) }, shape)
    }

    /// `local` is dense, and every rank has the same.
    pub fn replicated(cluster: &Device, local: &Layout) -> Result<Layout> {
        let part = Layout { status: Status::Good, ..local.rearranged(|view| view.reshape(&[local.count()]))? };
        Ok(Self { part, cuts: None, row: 1, name: 0.into() }.into_layout(cluster, local.shape.clone()))
    }

    /// `part` is dense, and has this rank's share of the rows.
    pub fn split(cluster: &Device, part: &Layout, rows: &Cuts) -> Result<Layout> {
        let (mut shape, row) = (part.shape.clone(), part.shape[1..].iter().product::<usize>());
        shape[0] = rows.length();
        let part = Layout { status: Status::Good, ..part.rearranged(|view| view.reshape(&[part.count()]))? };
        Ok(Self { part, cuts: Some(rows.mapped(|start| start * row)), row, name: 0.into() }.into_layout(cluster, shape))
    }
}

/// Whether a view shows elements that not every rank has.
pub(super) fn is_split(layout: &Layout) -> bool {
    Spread::of(layout).cuts.is_some() && layout.count() > 0
}

/// Whether a view of a split array stays within one of its rows. That is small enough to be sent to all ranks.
pub(super) fn is_in_one_row(layout: &Layout) -> bool {
    let (Range { start, end }, row) = (span(layout), Spread::of(layout).row);
    start / row == (end - 1) / row
}

/// For a view of a split array with more than one element: the rank that holds the first element of each index.
pub(super) fn split_of(layout: &Layout) -> Split {
    let (axis, cuts) =
        (leading_axis(layout).expect("it has elements apart"), Spread::of(layout).cuts.as_ref().expect("it is split"));
    let (length, first) = (layout.shape[axis], span(layout).start);
    let cuts = match usize::try_from(layout.strides[axis]) {
        Ok(stride) => cuts.mapped(|start| start.saturating_sub(first).div_ceil(stride).min(length)),
        // The shares must rise with the ranks, so those of a reversed view have to be sent.
        Err(_) => Cuts::even(length, cuts.shares().count()),
    };
    Split { axis, cuts }
}

/// A view of elements that this rank holds, on its own device.
pub(super) fn held(layout: &Layout, rank: usize) -> Option<Layout> {
    let (spread, span) = (Spread::of(layout), span(layout));
    let own = spread.held_by(rank);
    (overlap(&span, &own).len() == span.len()).then(|| view_in(&spread.part, own.start, layout))
}

/// This rank's share of a view that has been made to be split so.
pub(super) fn share_of(layout: &Layout, split: &Split, rank: usize) -> Result<Layout> {
    Ok(held(&sliced(layout, split.axis, split.cuts.share(rank))?, rank).expect("each rank holds its share"))
}

/// Whether every rank holds its share of a view.
pub(super) fn is_held_as(layout: &Layout, split: &Split) -> bool {
    let is_held = |(rank, share)| {
        sliced(layout, split.axis, share).is_ok_and(|share| {
            let span = span(&share);
            overlap(&span, &Spread::of(layout).held_by(rank)).len() == span.len()
        })
    };
    split.cuts.shares().enumerate().all(is_held)
}

/// The order that brings an axis to the front, or with `is_undone` the one that takes it back.
pub(super) fn to_front(axis: usize, rank: usize, is_undone: bool) -> Shape {
    let mut order: Shape = (0..rank).collect();
    if is_undone {
        order[..=axis].rotate_left(1)
    } else {
        order[..=axis].rotate_right(1)
    }
    order
}

/// The split of a dense array's first axis, if its storage has that.
pub(super) fn rows_of(layout: &Layout) -> Option<Split> {
    let (cuts, length) = (Spread::of(layout).cuts.as_ref()?, *layout.shape.first()?);
    let rows = |start: usize| (start.saturating_sub(layout.offset as usize) / (layout.count() / length)).min(length);
    let split = (is_split(layout) && layout.is_dense()).then(|| Split { axis: 0, cuts: cuts.mapped(rows) })?;
    Some(split).filter(|split| is_held_as(layout, split))
}
