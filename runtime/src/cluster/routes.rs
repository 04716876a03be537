//! Sends each row of some tables on the host to a rank of its own, and brings answers back.

use super::session::{Parcel, Session, sliced};
use super::spread::Cuts;
use super::table::copy_rows;
use crate::backend::layout::Layout;
use crate::{Device, Result};

pub(super) struct Routes<'a> {
    session: &'a Session<'a>,
    /// For each rank, the rows that go to it, in their order.
    going: Vec<Vec<usize>>,
    /// Where each rank's rows lie among those that come to this one.
    coming: Cuts,
}

impl<'a> Routes<'a> {
    /// Takes the rank of each row, or `None` for one that is left out. All ranks must call this.
    pub fn new(session: &'a Session<'a>, ranks: impl Iterator<Item = Option<usize>>) -> Result<Self> {
        let mut going = vec![Vec::new(); session.ranks];
        for (row, rank) in ranks.enumerate() {
            rank.into_iter().for_each(|rank| going[rank].push(row));
        }
        let coming = Cuts::of_counts(session.dealt(&Vec::from_iter(going.iter().map(Vec::len)))?);
        Ok(Self { session, going, coming })
    }

    /// How many rows come to this rank.
    pub fn arrivals(&self) -> usize {
        self.coming.length()
    }

    fn room(&self, like: &Layout, rows: usize) -> Result<Layout> {
        self.session.allocate(&Device::CPU, &like.storage.ty, &[&[rows], &like.shape[1..]].concat())
    }

    fn other_ranks(&self) -> impl Iterator<Item = usize> {
        (0..self.session.ranks).filter(|rank| *rank != self.session.rank)
    }

    /// Gives the rows that all ranks have for this one, in the order of those ranks. The tables are dense.
    pub fn send(&self, tables: &[Layout]) -> Result<Vec<Layout>> {
        let (session, mut sends, mut rooms) = (self.session, Vec::<Parcel>::new(), Vec::<Parcel>::new());
        let fill = |table: &Layout, rank: usize, room: &Layout| {
            copy_rows(session, (table, self.going[rank].iter().copied()), (room, 0..))
        };
        let send = |table: &Layout| {
            let arrived = self.room(table, self.arrivals())?;
            fill(table, session.rank, &sliced(&arrived, 0, self.coming.share(session.rank))?);
            for rank in self.other_ranks() {
                let leaving = self.room(table, self.going[rank].len())?;
                fill(table, rank, &leaving);
                sends.push((rank, leaving));
                rooms.push((rank, sliced(&arrived, 0, self.coming.share(rank))?));
            }
            Ok(arrived)
        };
        let arrived = tables.iter().map(send).collect::<Result<_>>()?;
        session.deliver(&sends, &rooms, || arrived)
    }

    /// `answers` has a row for each that came. The answer to each row that was sent is written to that row of `to`.
    pub fn answer(&self, answers: &Layout, to: &Layout) -> Result<()> {
        let (session, theirs) = (self.session, |rank: usize| sliced(answers, 0, self.coming.share(rank)));
        let place =
            |rank: usize, rows: &Layout| copy_rows(session, (rows, 0..), (to, self.going[rank].iter().copied()));
        let sends: Vec<Parcel> = self.other_ranks().map(|rank| Ok((rank, theirs(rank)?))).collect::<Result<_>>()?;
        let room = |rank: usize| Ok((rank, self.room(answers, self.going[rank].len())?));
        let (rooms, own): (Vec<Parcel>, _) =
            (self.other_ranks().map(room).collect::<Result<_>>()?, theirs(session.rank)?);
        session.deliver(&sends, &rooms, || place(session.rank, &own))?;
        rooms.iter().for_each(|(rank, rows)| place(*rank, rows));
        Ok(())
    }
}
