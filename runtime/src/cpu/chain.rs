//! Takes a band of rows through every pass of a chain, while that band is in cache.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{Sequences, Shape, Strides, is_dense, offset, unravel};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::combiner::Combiner;
use super::threads::{Deal, share};
use super::{Cpu, Outcome, ahead};
use crate::Result;
use crate::backend::bands::{Bands, Link};
use crate::backend::host::frame::{Scratch, advanced, pointers};
use crate::backend::{Backend, Memo, Moment, Work};
use crate::kernel::processor::second_level_cache;

/// A row with more positions than this would not stay in cache from one pass to the next.
pub const LONGEST_ROW: usize = 1 << 16;

/// Arrays of this size stay in cache from one whole pass to the next.
const SMALL_BYTES: usize = 1 << 20;

const TILE: usize = Sequences::TILE;
/// Each band that is folded leaves a row of results, which are folded in their turn. So a band has at least this many
/// rows, and a thread folds the results of this many bands while they are in cache.
const FOLDED_ROWS: usize = 8;
/// The most bytes in such a band, which then stays in the third-level cache at least.
const FOLDED_BAND_BYTES: usize = 2 << 20;
/// The rows of such a band lie far apart, and shorter ones would be read too slowly.
const SHORTEST_FOLDED_ROW: usize = 4 << 10;

/// How many rows to take at a time, if a chain gains from that. `row_bytes` is all that it touches in one row.
pub fn band_height(rows: usize, row_bytes: usize) -> Option<usize> {
    let gains = rows.saturating_mul(row_bytes) > SMALL_BYTES && rows >= rayon::current_num_threads();
    gains.then(|| (second_level_cache() / 4 / row_bytes).max(1))
}

/// The same for a chain that folds its rows, where `row_bytes` are those that it would otherwise read twice.
pub fn folded_band_height(rows: usize, row_bytes: usize) -> Option<usize> {
    let height = (second_level_cache() / 4 / row_bytes.max(1)).max(FOLDED_ROWS);
    let suits = row_bytes >= SHORTEST_FOLDED_ROW && height * row_bytes <= FOLDED_BAND_BYTES;
    (suits && rows >= 2 * FOLDED_ROWS * height * rayon::current_num_threads()).then_some(height)
}

/// # Safety
/// As [`Backend::launch_chain`].
pub unsafe fn run(chain: &Bands, moment: Moment) -> Outcome {
    // SAFETY: the caller's promise.
    unsafe { if chain.folds_rows { fold_rows(chain, moment) } else { in_ranges(chain, moment) } }
}

/// Folding by halves ends by combining the even rows with the odd ones, and so on. So a band that has every so many of
/// a tile's rows is a whole branch of that tree, and the branches' results are folded by halves in their turn.
///
/// # Safety
/// As [`run`].
unsafe fn fold_rows(chain: &Bands, moment: Moment) -> Outcome {
    let (last, length) = (chain.links.last().expect("a chain has passes"), chain.rows[0]);
    let (tiles, tile_length) = (length.div_ceil(TILE), |tile: usize| TILE.min(length - tile * TILE));
    let branches = length.min(TILE).div_ceil(chain.height).next_power_of_two().max(FOLDED_ROWS);
    // A bough is every so many of the branches, and is one task.
    let boughs = branches / FOLDED_ROWS;
    let (of_boughs, of_tiles) = (Results::new(last, tiles * boughs)?, Results::new(last, tiles)?);

    share(Deal::InRuns(tiles * boughs), usize::MAX, &|tasks| {
        let private = Scratch::new(chain.private_bytes.iter().map(|bytes| bytes * chain.height))?;
        let (of_branches, mut memos) = (Results::new(last, FOLDED_ROWS)?, FxHashMap::<_, Memo>::default());
        while let Some(task) = tasks.claim() {
            let (tile, bough) = (task / boughs, task % boughs);
            let band = |branch: usize| {
                let length = tile_length(tile).saturating_sub(branch).div_ceil(branches);
                Band {
                    chain,
                    axis: 0,
                    length,
                    first_row: tile * TILE + branch,
                    gap: branches,
                    private: &private.strands,
                }
            };
            let own = (bough..branches.min(tile_length(tile))).step_by(boughs);
            for (place, branch) in own.clone().enumerate() {
                let results = of_branches.row(place);
                band(if branch + boughs < branches { branch + boughs } else { bough + 1 }).send_for();
                for (number, link) in chain.links.iter().enumerate() {
                    let (band, results) = (band(branch), (number + 1 == chain.links.len()).then_some(&results[..]));
                    // SAFETY: the band is this thread's alone, and the earlier links have run on it.
                    unsafe { band.launch(link, results, moment, memos.entry((number, band.length)).or_default())? };
                }
            }
            let memo = memos.entry((chain.links.len(), own.len())).or_default();
            // SAFETY: those branches have been written, and the bough's row is this task's.
            unsafe { of_branches.fold(0..own.len(), &of_boughs.row(task), moment, memo)? };
        }
        ahead::set_errand(std::iter::empty(), 0);
        Ok(())
    })?;

    for tile in 0..tiles {
        let written = tile * boughs..tile * boughs + boughs.min(tile_length(tile));
        // SAFETY: those boughs have been written.
        unsafe { of_boughs.fold(written, &of_tiles.row(tile), moment, &mut None)? };
    }
    // SAFETY: the link is a checked job, every tile has its row, and the outputs have room for one.
    unsafe {
        let combiner = Combiner::new(Work::new(&last.job, last.functions), &of_tiles.sizes);
        combiner.join_tiles(&of_tiles.memory.strands, tiles, of_tiles.columns, &pointers(last.job.outputs));
    }
    Ok(())
}

/// Rows of partial results, of the link that folds a chain's rows.
struct Results<'a> {
    link: &'a Link<'a>,
    /// A reduction with the link's function, which computes nothing first.
    joining: Fusion,
    sizes: Vec<usize>,
    columns: usize,
    memory: Scratch,
}

// SAFETY: each row is written by one thread, and is read by others only after that has finished.
unsafe impl Sync for Results<'_> {}

impl<'a> Results<'a> {
    fn new(link: &'a Link<'a>, rows: usize) -> Result<Self> {
        let (fusion, columns) = (link.job.fusion, link.job.sequences().count());
        let types = fusion.outputs.iter().map(|output| fusion.type_of(*output));
        let sizes: Vec<_> = types.clone().map(Type::size).collect();
        let memory = Scratch::new(sizes.iter().map(|size| size * rows * columns))?;
        Ok(Self {
            link,
            joining: Fusion::passing(fusion.pattern, types.cloned().map(Input::Array)),
            sizes,
            columns,
            memory,
        })
    }

    fn row(&self, number: usize) -> SmallVec<[u64; 4]> {
        advanced(&self.memory.strands, &self.sizes, number * self.columns).iter().map(|strand| *strand as u64).collect()
    }

    /// Folds some rows by halves, unless there are none.
    ///
    /// # Safety
    /// They have been written, and the target is a row that no other thread uses. The memo is for this many rows.
    unsafe fn fold(&self, rows: Range<usize>, target: &[u64], moment: Moment, memo: &mut Memo) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let (domain, strides) = ([rows.len(), self.columns], [self.columns as isize, 1]);
        let operand = |address| Operand { address, shape: &domain, strides: &strides, ..Operand::default() };
        let operands: Vec<_> = self.row(rows.start).into_iter().map(operand).collect();
        let job = Job { along: Along::axes(0..1), ..Job::new(&self.joining, &domain, &operands, target) };
        // SAFETY: the caller's promise.
        Cpu.launch(unsafe { Work::new(&job, &self.link.functions[self.link.job.fusion.steps.len()..]) }, moment, memo)
    }
}

/// # Safety
/// As [`run`].
unsafe fn in_ranges(chain: &Bands, moment: Moment) -> Outcome {
    // A band is a range along one axis, and has every later axis whole.
    let rows_after = |axis: usize| chain.rows[axis + 1..].iter().product::<usize>();
    let axis = (0..chain.rows.len()).find(|axis| rows_after(*axis) <= chain.height).expect("a band has a row");
    let (length, inner) = (chain.rows[axis], rows_after(axis));
    let span = length.div_ceil(length.div_ceil(chain.height / inner));
    let (outer, bands) = (chain.rows[..axis].iter().product::<usize>(), length.div_ceil(span));

    share(Deal::InRuns(outer * bands), usize::MAX, &|tasks| {
        let private = Scratch::new(chain.private_bytes.iter().map(|bytes| bytes * span * inner))?;
        // The last band along the axis may be shorter, and a memo serves only one shape.
        let mut memos: Vec<[Memo; 2]> = chain.links.iter().map(|_| [None, None]).collect();
        let band = |task: usize| {
            let start = task % bands * span;
            let first_row = (task / bands * length + start) * inner;
            Band { chain, axis, length: span.min(length - start), first_row, gap: 1, private: &private.strands }
        };
        while let Some(task) = tasks.claim() {
            band((task + 1) % (outer * bands)).send_for();
            let band = band(task);
            for (link, memos) in chain.links.iter().zip(&mut memos) {
                // SAFETY: the band is this thread's alone, and the earlier links have run on it.
                unsafe { band.launch(link, None, moment, &mut memos[usize::from(band.length < span)])? };
            }
        }
        ahead::set_errand(std::iter::empty(), 0);
        Ok(())
    })
}

struct Band<'a> {
    chain: &'a Bands<'a>,
    axis: usize,
    /// Its length along that axis.
    length: usize,
    first_row: usize,
    /// How far apart its rows are along that axis.
    gap: usize,
    private: &'a [*mut u8],
}

impl Band<'_> {
    /// Has this band's part of each large dense array fetched, while the band before it is computed.
    fn send_for(&self) {
        let (chain, mut arrays) = (self.chain, SmallVec::<[(u64, usize); 4]>::new());
        let (count, inner) =
            (chain.rows.iter().product::<usize>(), chain.rows[self.axis + 1..].iter().product::<usize>());
        let mut positions = 0;
        for Link { job, reads, writes, .. } in chain.links {
            let (fusion, row) = (job.fusion, job.count() / count);
            positions += if fusion.steps.is_empty() { 0 } else { row * self.length * inner };
            for ((operand, input), private) in job.operands.iter().zip(&fusion.inputs).zip(reads) {
                if private.is_none() && matches!(input, Input::Array(_)) && is_dense(job.domain, operand.strides) {
                    arrays.push((operand.address, row * input.element().size()));
                }
            }
            for ((address, output), private) in job.outputs.iter().zip(&fusion.outputs).zip(writes) {
                if private.is_none() && !matches!(fusion.pattern, Pattern::Reduce { .. }) {
                    arrays.push((*address, row * fusion.type_of(*output).size()));
                }
            }
        }
        arrays.sort_unstable();
        arrays.dedup();
        arrays.retain(|(_, row_bytes)| ahead::is_far(count * *row_bytes));
        let (runs, rows) = if self.gap == 1 { (1, self.length * inner) } else { (self.length, 1) };
        let of_array = |&(address, row_bytes): &(u64, usize)| {
            let start =
                move |run: usize| (address as *const u8).wrapping_add((self.first_row + run * self.gap) * row_bytes);
            (0..runs).map(move |run| (start(run), rows * row_bytes))
        };
        ahead::set_errand(arrays.iter().flat_map(of_array), positions);
    }

    /// `results` stand in for the outputs of a link that folds the rows.
    ///
    /// # Safety
    /// No other thread has these rows, and the private buffers that the link reads hold them.
    unsafe fn launch(&self, link: &Link, results: Option<&[u64]>, moment: Moment, memo: &mut Memo) -> Result<()> {
        let (job, rows) = (&link.job, self.chain.rows);
        let (corner, mut domain) = (unravel(self.first_row, rows), Shape::from_slice(job.domain));
        domain[..self.axis].fill(1);
        domain[self.axis] = self.length;

        let spread = |operand: &Operand| {
            let along =
                |(axis, stride): (usize, &isize)| if axis == self.axis { stride * self.gap as isize } else { *stride };
            operand.strides.iter().enumerate().map(along).collect()
        };
        let spread: SmallVec<[Strides; 4]> = job.operands.iter().filter(|_| self.gap > 1).map(spread).collect();
        let mut operands: SmallVec<[Operand; 4]> = job.operands.iter().cloned().collect();
        for (index, ((operand, input), private)) in
            operands.iter_mut().zip(&job.fusion.inputs).zip(&link.reads).enumerate()
        {
            let unit = if *input == Input::Position { 1 } else { input.element().size() as i64 };
            if let Some(private) = private {
                operand.address = self.private[*private] as u64;
            } else if input.is_stream() {
                operand.address = operand.address.wrapping_add_signed(offset(&corner, operand.strides) as i64 * unit);
                operand.strides = spread.get(index).map_or(operand.strides, |strides| strides);
            }
        }
        let is_reduction = matches!(job.fusion.pattern, Pattern::Reduce { .. });
        let count = if is_reduction { job.sequences().count() } else { job.count() };
        let skipped = count / rows.iter().product::<usize>() * self.first_row;
        let mut outputs = SmallVec::<[u64; 4]>::new();
        for ((address, output), private) in job.outputs.iter().zip(&job.fusion.outputs).zip(&link.writes) {
            let own = address + (skipped * job.fusion.type_of(*output).size()) as u64;
            outputs.push(private.map_or(own, |private| self.private[private] as u64));
        }
        let part = Job { domain: &domain, operands: &operands, outputs: results.unwrap_or(&outputs), ..job.clone() };
        // SAFETY: it is the band's part of a good job, and each private buffer has room for a band.
        Cpu.launch(unsafe { Work::new(&part, link.functions) }, moment, memo)
    }
}
