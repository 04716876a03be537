//! Fetches the rows that a rank needs and does not hold: halos, and whatever two arrays' splits differ by.

use std::ops::Range;
use std::sync::Arc;

use kernelsmith_codegen::fusion::Edge;
use smallvec::smallvec;

use super::session::{Session, array, sliced};
use super::spread::{Cuts, Spread, leading_axis, overlap, span, view_in};
use crate::Result;
use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::graph::node::{Component, Kind, Node};
use crate::ground::bytes::Bytes;
use crate::kernel::window::fold_index;

/// Indices of a split axis. They may run past its ends, where a boundary then says what they stand for.
pub(super) type Rows = Range<isize>;

pub(super) fn signed(rows: Range<usize>) -> Rows {
    rows.start as isize..rows.end as isize
}

/// How some work reads one of a cluster's arrays.
#[derive(Clone)]
pub(super) struct Demand {
    pub layout: Layout,
    /// The array's axis that the work is split along.
    pub axis: usize,
    /// How many more rows it reads than it computes, before them and after them.
    pub margins: [isize; 2],
    pub edges: [Edge; 2],
    /// The values beyond constant edges.
    pub outside: Option<[Bytes; 2]>,
}

enum Segment {
    Inside(Range<usize>),
    /// So many rows beyond the low or the high edge.
    Constant(usize, usize),
}

impl Demand {
    /// It reads just the rows that are computed, which wrap round if they run past the ends.
    pub fn plain(layout: &Layout, axis: usize) -> Self {
        Self { layout: layout.clone(), axis, margins: [0; 2], edges: [Edge::Wrap; 2], outside: None }
    }

    fn segments(&self, rows: &Rows) -> Vec<Segment> {
        let (length, mut segments) = (self.layout.shape[self.axis] as isize, Vec::new());
        let (mut at, end) =
            (rows.start - self.margins[0], if rows.is_empty() { isize::MIN } else { rows.end + self.margins[1] });
        while at < end {
            let (side, is_inside) = (usize::from(at >= 0), (0..length).contains(&at));
            let count = if is_inside { end.min(length) - at } else { 1 } as usize;
            let first = if is_inside { at } else { fold_index(self.edges[side], at, length) } as usize;
            match (segments.last_mut(), !is_inside && self.edges[side] == Edge::Constant) {
                (Some(Segment::Constant(known, rows)), true) if *known == side => *rows += 1,
                (_, true) => segments.push(Segment::Constant(side, 1)),
                (Some(Segment::Inside(earlier)), false) if earlier.end == first => earlier.end += count,
                (_, false) => segments.push(Segment::Inside(first..first + count)),
            }
            at += count as isize;
        }
        segments
    }

    /// The elements of its storage that computing these rows reads.
    fn spans(&self, rows: Rows) -> impl Iterator<Item = Range<usize>> {
        self.segments(&rows).into_iter().filter_map(|segment| match segment {
            Segment::Inside(rows) => sliced(&self.layout, self.axis, rows).ok().as_ref().map(span),
            Segment::Constant(..) => None,
        })
    }

    /// Those of these rows that a rank can compute from its own part, as it lies.
    pub fn interior(&self, rows: Rows, rank: usize) -> Rows {
        let (spread, length) = (Spread::of(&self.layout), self.layout.shape[self.axis] as isize);
        let held = match sliced(&self.layout, self.axis, 0..1).map(|first| signed(span(&first))) {
            _ if spread.cuts.is_none() || self.layout.count() == 0 => 0..length,
            Ok(first) if leading_axis(&self.layout) == Some(self.axis) => {
                let (own, stride) = (signed(spread.held_by(rank)), self.layout.strides[self.axis]);
                let (below, above) = (first.start - own.start, own.end - first.end);
                let (behind, ahead) = if stride > 0 { (below, above) } else { (above, below) };
                (-behind.div_euclid(stride.abs())).max(0)..(ahead.div_euclid(stride.abs()) + 1).min(length)
            }
            _ => 0..0,
        };
        rows.start.max(held.start + self.margins[0])..rows.end.min(held.end - self.margins[1])
    }
}

/// Elements of one storage, along one axis, on the local device.
struct Piece {
    storage: Arc<Storage>,
    elements: Range<usize>,
    memory: Layout,
    /// It is a copy of this rank's own elements.
    is_kept: bool,
}

/// What a rank has of split arrays besides its own parts. Where there are both, a piece counts.
#[derive(Default)]
pub(super) struct Holdings(Vec<Piece>);

/// Sorted, with those that touch joined.
fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|later, earlier| {
        let touches = later.start <= earlier.end;
        earlier.end = if touches { earlier.end.max(later.end) } else { earlier.end };
        touches
    });
    ranges
}

impl Holdings {
    /// Copies some of this rank's own rows, which are about to be overwritten, and takes them from `room` from now on. Both
    /// are dense.
    pub fn keep(&mut self, session: &Session, rows: &Layout, room: &Layout) -> Result<()> {
        let (elements, memory) = (span(rows), room.rearranged(|view| view.reshape(&[room.count()]))?);
        session.copy(&self.elements(session, rows, elements.clone())?, &memory)?;
        self.0.push(Piece { storage: rows.storage.clone(), elements, memory, is_kept: true });
        Ok(())
    }

    /// Leaves the rooms that were given to `keep` free to be written.
    pub fn release_kept(&mut self) {
        self.0.retain(|piece| !piece.is_kept);
    }

    /// Fetches what the demands read when each rank computes its `rows`, and calls `meanwhile` until that has come.
    pub fn fetch<T>(
        &mut self,
        session: &Session,
        demands: &[Demand],
        rows: impl Fn(usize) -> Rows,
        meanwhile: impl FnOnce(&Self) -> T,
    ) -> Result<T> {
        let (mut sends, mut receipts, mut coming, mut is_any) = (Vec::new(), Vec::new(), Vec::new(), false);
        for (number, Demand { layout, .. }) in demands.iter().enumerate() {
            let is_alike = |other: &&Demand| Arc::ptr_eq(&other.layout.storage, &layout.storage);
            let Some(cuts) = Spread::of(layout)
                .cuts
                .as_ref()
                .filter(|_| !demands[..number].iter().any(|earlier| is_alike(&earlier)))
            else {
                continue;
            };
            for rank in 0..session.ranks {
                let wanted =
                    merged(demands.iter().filter(is_alike).flat_map(|demand| demand.spans(rows(rank))).collect());
                for (owner, elements) in wanted.iter().flat_map(|elements| owners(cuts, elements)) {
                    is_any |= owner != rank;
                    if owner == session.rank && rank != session.rank {
                        sends.push((rank, self.elements(session, layout, elements)?));
                    } else if rank == session.rank && owner != session.rank {
                        receipts.push((owner, layout.storage.ty.clone(), smallvec![elements.len()]));
                        coming.push((layout.storage.clone(), elements));
                    }
                }
            }
        }
        if !is_any {
            return Ok(meanwhile(self));
        }
        let (received, outcome) = session.exchange(&sends, (session.local(), &receipts), || meanwhile(self))?;
        self.0.extend(coming.into_iter().zip(received).map(|((storage, elements), memory)| Piece {
            storage,
            elements,
            memory,
            is_kept: false,
        }));
        Ok(outcome)
    }

    /// Some elements of a layout's storage. They are copied only if they lie in several places.
    fn elements(&self, session: &Session, layout: &Layout, wanted: Range<usize>) -> Result<Layout> {
        let spread = Spread::of(layout);
        let pieces = self.0.iter().filter(|piece| Arc::ptr_eq(&piece.storage, &layout.storage));
        let places = pieces
            .map(|piece| (piece.elements.clone(), &piece.memory))
            .chain([(spread.held_by(session.rank), &spread.part)]);
        let from = |at: usize| {
            let (held, memory) = places.clone().find(|(held, _)| held.contains(&at)).expect("it has been fetched");
            sliced(memory, 0, at - held.start..held.end.min(wanted.end) - held.start)
        };
        let first = if wanted.is_empty() { sliced(&spread.part, 0, 0..0)? } else { from(wanted.start)? };
        if first.count() == wanted.len() {
            return Ok(first);
        }
        let (all, mut done) = (session.allocate(session.local(), &layout.storage.ty, &[wanted.len()])?, 0);
        while done < wanted.len() {
            let next = from(wanted.start + done)?;
            session.copy(&next, &sliced(&all, 0, done..done + next.count())?)?;
            done += next.count();
        }
        Ok(all)
    }

    /// A view of a cluster's array, on the local device.
    pub fn view(&self, session: &Session, layout: &Layout) -> Result<Layout> {
        let span = span(layout);
        Ok(view_in(&self.elements(session, layout, span.clone())?, span.start, layout))
    }

    /// All that a demand reads for these rows, as one array on the local device.
    pub fn rows(&self, session: &Session, demand: &Demand, rows: &Rows) -> Result<Layout> {
        let (Demand { layout, axis, margins, outside, .. }, segments) = (demand, demand.segments(rows));
        if let [Segment::Inside(rows)] = &segments[..] {
            return self.view(session, &sliced(layout, *axis, rows.clone())?);
        }
        let (ty, mut shape, mut done) = (&layout.storage.ty, layout.shape.clone(), 0);
        shape[*axis] = (rows.len() as isize + margins[0] + margins[1]) as usize;
        let all = session.allocate(session.local(), ty, &shape)?;
        for segment in segments {
            let (count, values) = match segment {
                Segment::Inside(rows) => (rows.len(), array(&self.view(session, &sliced(layout, *axis, rows)?)?)),
                Segment::Constant(side, count) => {
                    let value = outside.as_ref().expect("a constant edge has a value")[side].clone();
                    shape[*axis] = count;
                    let value = Node::leaf(Kind::Constant(value), ty.clone(), smallvec![], None, Vec::new());
                    (count, Component::of(value).copied(shape.clone())?)
                }
            };
            session.compute(&[values], &[sliced(&all, *axis, done..done + count)?])?;
            done += count;
        }
        Ok(all)
    }
}

/// The ranks that hold some elements, each with those that it holds.
pub(super) fn owners(cuts: &Cuts, elements: &Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let (cuts, elements) = (cuts.clone(), elements.clone());
    let ranks = if elements.is_empty() { 0..0 } else { cuts.owner(elements.start)..cuts.owner(elements.end - 1) + 1 };
    ranks.map(move |rank| (rank, overlap(&cuts.share(rank), &elements))).filter(|(_, held)| !held.is_empty())
}
