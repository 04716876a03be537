//! Looks up a two-dimensional mask for each position in a batch, from dense, bit-packed or sparse storage.

use anyhow::Result;
use clap::ValueEnum;
use kernelsmith::prelude::*;

use crate::options::Size;
use crate::random;
use crate::workload::{Workload, expect_equal};

type Position = (i64, i64, i64);

#[helper]
fn index((board, y, x): Position) -> [usize; 3] {
    [board as usize, y as usize, x as usize]
}

#[gather]
fn dense_mask(position: Position, masks: View<bool, 5>) -> View<bool, 2> {
    masks.at(index(position))
}

#[gather]
fn packed_words(position: Position, masks: View<u16, 4>) -> View<u16, 1> {
    masks.at(index(position))
}

/// One word of a mask, from the list of its set cells.
#[gather]
fn sparse_word(
    position: Position,
    word: usize,
    masks: View<usize, 3>,
    ends: View<usize, 3>,
    cells: View<u32, 1>,
) -> u16 {
    let entries = (masks[index(position)], ends[index(position)]);
    (entries.0..entries.1).fold(0, |bits, entry| {
        let cell = cells[entry] as usize;
        bits | u16::from(cell / 16 == word) << (cell % 16)
    })
}

#[gather]
fn unpack(mask: usize, cell: usize, words: View<u16, 2>) -> bool {
    words[[mask, cell / 16]] >> (cell % 16) & 1 == 1
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Storage {
    /// A byte for each cell
    Dense,
    /// A bit for each cell
    Packed,
    /// Compressed sparse rows
    Sparse,
}

pub enum Masks {
    Dense(Array<bool>),
    Packed(Array<u16>),
    Sparse { offsets: Array<usize>, cells: Array<u32> },
}

pub struct Table {
    masks: Masks,
    /// Boards, height and width.
    shape: [usize; 3],
    /// Each cell's number within its mask.
    cells: Array<usize>,
}

fn words_in(cells: usize) -> usize {
    cells.div_ceil(16).max(1)
}

impl Table {
    /// `set_cells` lists the cells of each mask in turn.
    pub fn new<I>(device: &Device, storage: Storage, shape: [usize; 3], set_cells: impl Fn(usize) -> I) -> Result<Self>
    where
        I: Iterator<Item = usize>,
    {
        let ([boards, height, width], count) = (shape, shape.iter().product());
        let (area, words) = (height * width, words_in(height * width));
        let entries = (0..count).flat_map(|mask| set_cells(mask).map(move |cell| (mask, cell)));
        let masks = match storage {
            Storage::Dense => {
                let mut bytes = vec![false; count * area];
                entries.for_each(|(mask, cell)| bytes[mask * area + cell] = true);
                Masks::Dense(device.array_from_vec([boards, height, width, height, width], bytes)?)
            }
            Storage::Packed => {
                let mut bits = vec![0; count * words];
                entries.for_each(|(mask, cell)| bits[mask * words + cell / 16] |= 1 << (cell % 16));
                Masks::Packed(device.array_from_vec([boards, height, width, words], bits)?)
            }
            Storage::Sparse => {
                let (mut offsets, mut cells) = (vec![0], Vec::new());
                for mask in 0..count {
                    cells.extend(set_cells(mask).map(|cell| cell as u32));
                    offsets.push(cells.len());
                }
                Masks::Sparse {
                    offsets: device.array_from_vec([count + 1], offsets)?,
                    cells: device.array_from_vec([cells.len()], cells)?,
                }
            }
        };
        Self::of(device, masks, shape)
    }

    pub fn of(device: &Device, masks: Masks, shape: [usize; 3]) -> Result<Self> {
        let cells = device.positions([shape[1] * shape[2]], 0).run()?.into_shape(&shape[1..])?;
        Ok(Self { masks, shape, cells })
    }

    pub fn lookup<'a>(&'a self, positions: ArrayView<'a, i64>) -> Result<Expr<'a, bool>> {
        let columns = |positions: &ArrayView<'a, i64>| {
            let column = |number| positions.index_axis(positions.ndim() - 1, number);
            anyhow::Ok((column(0)?, column(1)?, column(2)?))
        };
        let (device, count) = (positions.device(), positions.shape()[0]);
        let words = match &self.masks {
            Masks::Dense(masks) => return Ok(dense_mask::on(columns(&positions)?, masks)),
            Masks::Packed(masks) => packed_words::on(columns(&positions)?, masks),
            Masks::Sparse { offsets, cells } => {
                let starts = offsets.slice_axis(0, ..offsets.len() - 1)?.reshape(self.shape)?;
                let ends = offsets.slice_axis(0, 1..)?.reshape(self.shape)?;
                let word = device.positions([words_in(self.cells.len())], 0);
                sparse_word::on(columns(&positions.insert_axis(1)?)?, word, starts, ends, cells)
            }
        };
        Ok(unpack::on(device.positions([count, 1, 1], 0), &self.cells, words))
    }
}

/// A position on each board in turn.
#[elementwise]
fn random_position(entry: usize, boards: usize) -> i64 {
    if entry.is_multiple_of(3) { (entry / 3 % boards) as i64 } else { random::below(entry, 2, 20) }
}

pub struct Lookups {
    table: Table,
    /// A batch of positions for each run in turn, so that none finds its masks in a cache.
    batches: Array<i64>,
    batch: usize,
    found: Array<bool>,
}

impl Lookups {
    pub fn random(device: &Device, size: Size, storage: Storage) -> Result<Self> {
        let boards = size.pick(10, 10_000);
        // One cell in each eighth of a mask.
        let set_cells =
            |mask: usize| (0..8).map(move |part| 50 * part + random::below(8 * mask + part, 1, 50) as usize);
        let table = Table::new(device, storage, [boards, 20, 20], set_cells)?;
        let batches = random::array(device, &[100, boards, 3], |entry| random_position::on(entry, boards))?;
        Ok(Self { table, batches, batch: 0, found: device.zeros([boards, 20, 20])? })
    }

    fn lookup(&self) -> Result<Expr<'_, bool>> {
        self.table.lookup(self.batches.index_axis(0, self.batch)?)
    }
}

impl Workload for Lookups {
    fn run(&mut self) -> Result<()> {
        self.batch = (self.batch + 1) % self.batches.shape()[0];
        Ok(self.table.lookup(self.batches.index_axis(0, self.batch)?)?.run_into(&mut self.found)?)
    }

    fn check(&mut self) -> Result<()> {
        expect_equal(self.found.view(), &self.lookup()?.reference()?)
    }

    fn work(&self) -> (usize, &'static str) {
        (self.found.len(), "Gcell")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(self.lookup()?.cuda_source()?)
    }
}
