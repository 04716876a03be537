//! Gathers by global index, from arrays that are split.
//!
//! A kernel may work its indices out in any way, so only running it shows what it reads. It runs on the host, with each
//! read of a split array looked up among the elements that have been fetched. All ranks then ask each other for what is
//! missing, until none needs any more.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use kernelsmith_codegen::fusion::Input;
use kernelsmith_codegen::geometry::Shape;
use rustc_hash::FxHashMap;

use super::holdings::{Holdings, signed};
use super::localise::{Localiser, demands_of};
use super::resolve::{Resolver, layout_of};
use super::session::{Parcel, Session, sliced};
use super::spread::{Split, Spread, is_split, share_of};
use super::store::at_global_position;
use super::table::{array_of, numbers};
use crate::backend::host::conclude;
use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::backend::{Backend, Memo, Moment, Work};
use crate::graph::node::{Node, Reading};
use crate::reference::remote::Find;
use crate::reference::{self, Reference};
use crate::{Device, Result, runner};

/// A row is fetched in chunks of about this many bytes, since a kernel that reads one element often reads the next.
const CHUNK_BYTES: usize = 256;
/// A card's part is copied to the host once it has been asked for more chunks than this.
const MOST_SINGLE_READS: usize = 64;
/// The arrays are given addresses from here on, so far apart, where no memory is.
const FIRST_ADDRESS: u64 = 1 << 60;
const ADDRESS_ROOM: u64 = 1 << 53;

/// One split storage, as far as this rank has it.
struct Table {
    layout: Layout,
    address: u64,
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
    fn size(&self) -> usize {
        self.layout.storage.ty.size()
    }

    fn chunk(&self, element: usize) -> Range<usize> {
        let (row, length) = (Spread::of(&self.layout).row, (CHUNK_BYTES / self.size()).max(1));
        let start = element - element % row % length;
        start..(start + length).min((element / row + 1) * row)
    }

    fn find(&mut self, address: usize) -> Option<*const u8> {
        let (size, element) = (self.size(), (address - self.address as usize) / self.size());
        if self.own.contains(&element) && self.part.storage.device.is_host() {
            return Some((self.part.address() as *const u8).wrapping_add((element - self.own.start) * size));
        }
        let start = self.chunk(element).start;
        let found = self.chunks.entry(start).or_insert_with(|| {
            self.wanted.push(start);
            None
        });
        found.map(|chunk| (chunk as *const u8).wrapping_add((element - start) * size))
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

/// The reference backend, with the tables behind the addresses that they have been given.
struct Remote<'a> {
    session: &'a Session<'a>,
    tables: &'a [Rc<RefCell<Table>>],
}

impl Remote<'_> {
    /// Gives `false` if no rank wants anything.
    fn serve(&self) -> Result<bool> {
        let is_wanting = self.tables.iter().any(|table| !table.borrow().wanted.is_empty());
        let is_any = self.session.greatest(is_wanting.into())? > 0;
        self.tables
            .iter()
            .filter(|_| is_any)
            .try_for_each(|table| table.borrow_mut().exchange(self.session))
            .map(|()| is_any)
    }
}

impl Backend for Remote<'_> {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()> {
        let find = |(input, address): (usize, u64)| {
            let table = self.tables.get((address.checked_sub(FIRST_ADDRESS)? / ADDRESS_ROOM) as usize)?.clone();
            Some((input, Rc::new(move |address| table.borrow_mut().find(address)) as Find))
        };
        let is_view = |input: &usize| matches!(work.job().fusion.inputs[*input], Input::View(..));
        let views =
            (0..work.job().operands.len()).filter(is_view).map(|input| (input, work.job().operands[input].address));
        let finds = Vec::from_iter(views.filter_map(find));
        if finds.is_empty() {
            return Reference::default().launch(work, moment, memo);
        }
        // SAFETY: each table gives elements of its own storage, and moves none of them until it is next served.
        conclude(unsafe { reference::remote::run(work, &finds, &mut || self.serve().map(drop)) }, work, moment)
    }
}

impl Resolver<'_> {
    /// Computes a kernel of which some views are split. With no split of its own, every rank computes all of it.
    pub fn gather_remotely(&self, node: &Arc<Node>, split: Option<Split>) -> Result<Vec<Layout>> {
        let session = self.session;
        let mut tables = Vec::<Rc<RefCell<Table>>>::new();
        let views = (0..node.inputs.len()).filter(|input| matches!(node.reading(*input), Reading::View(_)));
        for layout in views.filter_map(|input| layout_of(&node.inputs[input])).filter(|layout| is_split(layout)) {
            if !tables.iter().any(|table| Arc::ptr_eq(&table.borrow().layout.storage, &layout.storage)) {
                let (spread, address) = (Spread::of(layout), FIRST_ADDRESS + tables.len() as u64 * ADDRESS_ROOM);
                let (part, own, (chunks, wanted, received)) =
                    (spread.part.clone(), spread.held_by(session.rank), Default::default());
                tables.push(Rc::new(RefCell::new(Table {
                    layout: layout.clone(),
                    address,
                    part,
                    own,
                    chunks,
                    wanted,
                    received,
                })));
            }
        }
        let stand_in = |view: &Layout| {
            let table = tables
                .iter()
                .map(|table| table.borrow())
                .find(|table| Arc::ptr_eq(&table.layout.storage, &view.storage))?;
            let (ty, count) = (view.storage.ty.clone(), view.storage.bytes / table.size());
            // SAFETY: only the backend below is given it, and that diverts every read.
            let storage = unsafe { Storage::foreign_of_type(&Device::CPU, ty, table.address, count, None) };
            Some(Ok(Layout { storage, ..view.clone() }))
        };
        let mut holdings = Holdings::default();
        let rows = split.as_ref().map_or(0..1, |split| split.cuts.share(session.rank));
        if let Some(Split { axis, cuts }) = &split {
            let demands = demands_of(self, node, *axis);
            holdings.fetch(session, &demands, |rank| signed(cuts.share(rank)), |_| ())?;
        }
        let room = |(ty, shape): &(_, Shape)| match &split {
            Some(split) => session.allocate_split(ty, shape, split),
            None => Spread::replicated(session.cluster, &session.allocate(session.local(), ty, shape)?),
        };
        let results: Vec<_> = node.components.iter().map(room).collect::<Result<_>>()?;
        if session.is_rehearsal() {
            session.note(|| {
                format!(
                    "messages: fetches what `{}` reads of split arrays, in chunks of up to {CHUNK_BYTES} bytes",
                    node.name()
                )
            });
            return results.iter().map(|result| session.dense(result)).collect();
        }

        let cpu = Device::CPU;
        let compute = || {
            let mut localiser = Localiser::new(self, &holdings, signed(rows.clone()));
            (localiser.stand_in, localiser.device) = (&stand_in, &cpu);
            let roots = match &split {
                Some(split) => localiser.part(node, split.axis)?,
                None => localiser.whole(node)?,
            };
            for (computed, result) in runner::run_on(Remote { session, tables: &tables }, &roots)?.iter().zip(&results)
            {
                let share = split
                    .as_ref()
                    .map_or_else(|| session.whole(result), |split| share_of(result, split, session.rank))?;
                session.copy(&session.on(session.local(), computed)?, &share)?;
            }
            Ok(())
        };
        let outcome = if rows.is_empty() { Ok(()) } else { compute() };
        // The other ranks may still need this one's elements, even if it has failed.
        tables.iter().for_each(|table| table.borrow_mut().wanted.clear());
        while !session.has_shared_error() && (Remote { session, tables: &tables }).serve()? {}
        let placed = |error| at_global_position(error, split.as_ref().map(|split| split.axis), rows.start as isize);
        session.settle(if session.has_shared_error() { outcome } else { outcome.map_err(placed) })?;
        results.iter().map(|result| session.dense(result)).collect()
    }
}
