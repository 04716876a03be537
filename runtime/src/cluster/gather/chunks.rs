//! The general way to gather from arrays that are split.
//!
//! A kernel may work its indices out in any way, so only running it shows what it reads. It runs on the host, with each
//! read of a split array looked up among the elements that have been fetched. All ranks then ask each other for what is
//! missing, until none needs any more.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::split_views;
use crate::backend::layout::Layout;
use crate::cluster::diverted::{Diverted, stand_in};
use crate::cluster::holdings::{Holdings, signed};
use crate::cluster::localise::{Localiser, demands_of};
use crate::cluster::resolve::Resolver;
use crate::cluster::session::{Parcel, Session, sliced};
use crate::cluster::spread::{Split, Spread, share_of};
use crate::cluster::store::at_global_position;
use crate::cluster::table::{array_of, numbers};
use crate::graph::node::Node;
use crate::reference::remote::{Find, Run};
use crate::runner::OnHost;
use crate::{Device, Result};

/// A table is fetched in chunks of about this many bytes, since a kernel that reads one element often reads the next.
const CHUNK_BYTES: usize = 256;
/// A card's part is copied to the host once it has been asked for more chunks than this.
const MOST_SINGLE_READS: usize = 64;

/// One split storage, as far as this rank has it.
struct Table {
    layout: Layout,
    /// The elements in a row of the storage, and the most in a chunk.
    row: usize,
    longest: usize,
    /// This rank's own elements, on the host if they are or have been copied there.
    part: Layout,
    own: Range<usize>,
    /// By a chunk's first element. One that is wanted and has not come has no address.
    chunks: FxHashMap<usize, Option<u64>>,
    wanted: Vec<usize>,
    /// What holds the chunks.
    received: Vec<Layout>,
}

impl Table {
    fn new(layout: &Layout, rank: usize) -> Self {
        let (spread, (chunks, wanted, received)) = (Spread::of(layout), Default::default());
        let (part, own, longest) = (spread.part.clone(), spread.held_by(rank), CHUNK_BYTES / layout.storage.ty.size());
        Self { layout: layout.clone(), row: spread.row, longest: longest.max(1), part, own, chunks, wanted, received }
    }

    fn size(&self) -> usize {
        self.layout.storage.ty.size()
    }

    /// A chunk lies within one rank's share, and is a run of short rows or a part of a long one.
    fn chunk(&self, element: usize) -> Range<usize> {
        let cuts = Spread::of(&self.layout).cuts.as_ref().expect("it is split");
        let (share, row) = (cuts.share(cuts.owner(element)), element - element % self.row);
        let (first, end, length) = match self.longest / self.row {
            0 => (row, row + self.row, self.longest),
            rows => (share.start, share.end, rows * self.row),
        };
        let start = element - (element - first) % length;
        start..end.min(start + length)
    }

    fn find(&mut self, offset: usize) -> Run {
        let (size, element) = (self.size(), offset / self.size());
        if self.own.contains(&element) && self.part.storage.device.is_host() {
            let first = (self.part.address() as *const u8).wrapping_add(offset - self.own.start * size);
            return Run { first: Some(first), length: self.own.end - element };
        }
        let Range { start, end } = self.chunk(element);
        let found = self.chunks.entry(start).or_insert_with(|| {
            self.wanted.push(start);
            None
        });
        Run {
            first: found.map(|chunk| (chunk as *const u8).wrapping_add(offset - start * size)),
            length: end - element,
        }
    }

    fn room_for(&self, session: &Session, chunks: &[usize]) -> Result<Layout> {
        session.allocate(
            &Device::CPU,
            &self.layout.storage.ty,
            &[chunks.iter().map(|start| self.chunk(*start).len()).sum()],
        )
    }

    /// Some of this rank's chunks, one after another.
    fn answer(&mut self, session: &Session, chunks: &[usize]) -> Result<Layout> {
        if chunks.len() > MOST_SINGLE_READS {
            self.part = session.on(&Device::CPU, &self.part)?;
        }
        let answer = self.room_for(session, chunks)?;
        let mut to = answer.address() as *mut u8;
        for chunk in chunks.iter().map(|start| self.chunk(*start)) {
            // SAFETY: the answer has room for every chunk.
            unsafe { sliced(&self.part, 0, chunk.start - self.own.start..chunk.end - self.own.start)?.read(to)? };
            to = to.wrapping_add(chunk.len() * self.size());
        }
        Ok(answer)
    }

    /// Asks for the chunks that are wanted, and answers the other ranks. A rank on a card also asks itself.
    fn exchange(&mut self, session: &Session) -> Result<()> {
        let (cuts, mut asked) =
            (Spread::of(&self.layout).cuts.clone().expect("it is split"), vec![Vec::new(); session.ranks]);
        self.wanted.drain(..).for_each(|start| asked[cuts.owner(start)].push(start));
        let counts = session.dealt(&Vec::from_iter(asked.iter().map(Vec::len)))?;
        let ranks = || 0..session.ranks;
        let questions = Vec::from_iter(ranks().map(|rank| (rank, array_of(asked[rank].clone()))));
        let heard = Vec::from_iter(ranks().map(|rank| (rank, array_of(vec![0; counts[rank]]))));
        session.deliver(&questions, &heard, || ())?;
        let answers: Vec<Parcel> = heard
            .iter()
            .map(|(rank, list)| Ok((*rank, self.answer(session, numbers(list))?)))
            .collect::<Result<_>>()?;
        let rooms: Vec<Parcel> =
            ranks().map(|rank| Ok((rank, self.room_for(session, &asked[rank])?))).collect::<Result<_>>()?;
        session.deliver(&answers, &rooms, || ())?;
        for (asked, (_, room)) in asked.into_iter().zip(rooms) {
            let mut address = room.address();
            for start in asked {
                self.chunks.insert(start, Some(address));
                address += (self.chunk(start).len() * self.size()) as u64;
            }
            self.received.push(room);
        }
        Ok(())
    }
}

type Tables = Vec<Rc<RefCell<Table>>>;

/// Gives `false` if no rank wants anything.
fn serve(session: &Session, tables: &Tables) -> Result<bool> {
    let is_wanting = tables.iter().any(|table| !table.borrow().wanted.is_empty());
    let is_any = session.greatest(is_wanting.into())? > 0;
    tables.iter().filter(|_| is_any).try_for_each(|table| table.borrow_mut().exchange(session)).map(|()| is_any)
}

impl Resolver<'_> {
    /// With no split, the results are replicated and every rank computes all of them.
    pub(super) fn gather_by_chunks(&self, node: &Arc<Node>, split: Option<&Split>, results: &[Layout]) -> Result<()> {
        let (session, mut tables, mut holdings) = (self.session, Tables::new(), Holdings::default());
        let number_of = |tables: &Tables, view: &Layout| {
            tables.iter().position(|table| Arc::ptr_eq(&table.borrow().layout.storage, &view.storage))
        };
        for (_, layout) in split_views(node) {
            if number_of(&tables, layout).is_none() {
                tables.push(Rc::new(RefCell::new(Table::new(layout, session.rank))));
            }
        }
        let rows = split.map_or(0..1, |split| split.cuts.share(session.rank));
        if let Some(Split { axis, cuts }) = split {
            holdings.fetch(session, &demands_of(self, node, *axis), |rank| signed(cuts.share(rank)), |_| ())?;
        }
        if session.is_rehearsal() {
            let name = node.name();
            session.note(|| {
                format!("messages: runs `{name}` on the host, and fetches what it reads in chunks of up to {CHUNK_BYTES} bytes")
            });
            return Ok(());
        }

        let (cpu, stand_in) = (Device::CPU, |view: &Layout| Some(Ok(stand_in(number_of(&tables, view)?, view))));
        let find = |table: Rc<RefCell<Table>>| Rc::new(move |offset| table.borrow_mut().find(offset)) as Find;
        let (finds, fetch) = (Vec::from_iter(tables.iter().cloned().map(find)), || serve(session, &tables).map(drop));
        let compute = || {
            let mut localiser = Localiser::new(self, &holdings, signed(rows.clone()));
            (localiser.stand_in, localiser.device) = (&stand_in, &cpu);
            let roots = match split {
                Some(split) => localiser.part(node, split.axis)?,
                None => localiser.whole(node)?,
            };
            // SAFETY: each table gives elements of its own storage, and moves none of them until it is next served.
            let computed = OnHost::new(&roots)?.run(&mut unsafe { Diverted::new(&finds, &fetch) })?;
            computed.iter().zip(results).try_for_each(|(computed, result)| {
                let share =
                    split.map_or_else(|| session.whole(result), |split| share_of(result, split, session.rank))?;
                session.copy(&session.on(session.local(), computed)?, &share)
            })
        };
        let outcome = if rows.is_empty() { Ok(()) } else { compute() };
        // The other ranks may still need this one's elements, even if it has failed.
        tables.iter().for_each(|table| table.borrow_mut().wanted.clear());
        while !session.has_shared_error() && serve(session, &tables)? {}
        let placed = |error| at_global_position(error, split.map(|split| split.axis), rows.start as isize);
        session.settle(if session.has_shared_error() { outcome } else { outcome.map_err(placed) })
    }
}
