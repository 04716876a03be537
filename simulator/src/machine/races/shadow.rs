//! Keeps a cell for each piece of memory that has been touched.

use rustc_hash::FxHashMap;

use super::Visit;
use super::order::{Order, Time};
use super::stamps::{Cell, Conflict, Judge, Stamp};
use crate::lanes::{Lanes, first_lane, lanes_of, lanes_where};

const PAGE_BYTES: u64 = 1024;

#[derive(Default)]
pub struct Shadow {
    pages: FxHashMap<u64, Page>,
}

/// A cell covers as many bytes as the narrowest access to its page.
struct Page {
    cell_shift: u32,
    cells: Vec<Cell>,
}

impl Shadow {
    pub fn record(
        &mut self,
        order: &Order,
        visit: Visit,
        time: Time,
        addresses: &Lanes,
    ) -> Result<(), (usize, Conflict)> {
        let shift = visit.bytes.ilog2();
        let mut remaining = visit.mask;
        while remaining != 0 {
            let number = addresses[first_lane(remaining)] / PAGE_BYTES;
            let on_page = remaining & lanes_where(addresses, |address| address / PAGE_BYTES == number);
            remaining &= !on_page;
            let page = self.pages.entry(number).or_insert_with(|| Page::new(shift));
            if page.cell_shift > shift {
                page.refine(shift);
            }
            for part in 0..visit.bytes >> page.cell_shift {
                for lane in lanes_of(on_page) {
                    let cell = &mut page.cells[((addresses[lane] % PAGE_BYTES) >> page.cell_shift) as usize + part];
                    let new = Stamp::new(time, visit.strength, visit.first_thread + lane);
                    let judge = Judge { order, is_shared: visit.is_shared, new };
                    let verdict = match visit.changes {
                        Some(changes) => judge.write(cell, changes >> lane & 1 == 1),
                        None => judge.read(cell),
                    };
                    if let Err(earlier) = verdict {
                        return Err((lane, judge.conflict(cell, earlier)));
                    }
                }
            }
        }
        Ok(())
    }
}

impl Page {
    fn new(cell_shift: u32) -> Self {
        Self { cell_shift, cells: vec![Cell::default(); PAGE_BYTES as usize >> cell_shift] }
    }

    #[cold]
    fn refine(&mut self, cell_shift: u32) {
        let copies = 1 << (self.cell_shift - cell_shift);
        self.cells = self.cells.iter().flat_map(|&cell| std::iter::repeat_n(cell, copies)).collect();
        self.cell_shift = cell_shift;
    }
}
