//! Takes a band of rows through every pass of a chain, while that band is in cache.

use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{Sequences, Shape, Strides, offset, unravel};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::combiner::Combiner;
use super::threads::{Addresses, Deal, share};
use super::{Cpu, Outcome};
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
/// Each band that is folded leaves a row of results, so these bands are larger. They stay in the third-level cache.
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
    let height = super::walk::knob("FOLD", FOLDED_BAND_BYTES) / row_bytes.max(1);
    let gains = row_bytes >= SHORTEST_FOLDED_ROW && height >= 8 && rows >= 4 * height * rayon::current_num_threads();
    gains.then_some(height)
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
    let (fusion, columns, tiles) = (last.job.fusion, last.job.sequences().count(), length.div_ceil(TILE));
    let (types, branches) = (
        fusion.outputs.iter().map(|output| fusion.type_of(*output)),
        length.min(TILE).div_ceil(chain.height).next_power_of_two(),
    );
    let sizes: Vec<_> = types.clone().map(Type::size).collect();
    let scratch = Scratch::new(sizes.iter().map(|size| size * (branches + 1) * tiles * columns))?;
    let strands = Addresses(&scratch.strands);
    let row = |number: usize| advanced(strands.get(), &sizes, number * columns);
    let (addresses, tile_length) = (
        |number| row(number).iter().map(|strand| *strand as u64).collect::<Vec<_>>(),
        |tile: usize| TILE.min(length - tile * TILE),
    );

    share(Deal::InRuns(tiles * branches), usize::MAX, &|tasks| {
        let private = Scratch::new(chain.private_bytes.iter().map(|bytes| bytes * chain.height))?;
        let mut memos = FxHashMap::<_, Memo>::default();
        while let Some(task) = tasks.claim() {
            let (tile, branch, results) = (task / branches, task % branches, addresses(task));
            let (length, first_row) =
                (tile_length(tile).saturating_sub(branch).div_ceil(branches), tile * TILE + branch);
            let band = Band { chain, axis: 0, length, first_row, gap: branches, private: &private.strands };
            for (number, link) in chain.links.iter().enumerate().filter(|_| length > 0) {
                let results = (number + 1 == chain.links.len()).then_some(&results[..]);
                // SAFETY: the band is this thread's alone, and the earlier links have run on it.
                unsafe { band.launch(link, results, moment, memos.entry((number, length)).or_default())? };
            }
        }
        Ok(())
    })?;

    let (joining, function) =
        (Fusion::passing(fusion.pattern, types.cloned().map(Input::Array)), &last.functions[fusion.steps.len()..]);
    for tile in 0..tiles {
        let (domain, strides) = ([branches.min(tile_length(tile)), columns], [columns as isize, 1]);
        let operand = |address| Operand { address, shape: &domain, strides: &strides, ..Operand::default() };
        let (operands, results): (Vec<_>, _) =
            (addresses(tile * branches).into_iter().map(operand).collect(), addresses(tiles * branches + tile));
        let job = Job { along: Along::axes(0..1), ..Job::new(&joining, &domain, &operands, &results) };
        // SAFETY: the tile's branches have been written, and it has a row of its own for its results.
        let work = unsafe { Work::new(&job, function) };
        Cpu.launch(work, moment, &mut None)?;
        if tile + 1 == tiles {
            // SAFETY: every tile has its row, and the link's outputs have room for one.
            unsafe {
                Combiner::new(work, &sizes).join_tiles(
                    &row(tiles * branches),
                    tiles,
                    columns,
                    &pointers(last.job.outputs),
                )
            };
        }
    }
    Ok(())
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
        while let Some(task) = tasks.claim() {
            let start = task % bands * span;
            let first_row = (task / bands * length + start) * inner;
            let band =
                Band { chain, axis, length: span.min(length - start), first_row, gap: 1, private: &private.strands };
            for (link, memos) in chain.links.iter().zip(&mut memos) {
                // SAFETY: the band is this thread's alone, and the earlier links have run on it.
                unsafe { band.launch(link, None, moment, &mut memos[usize::from(band.length < span)])? };
            }
        }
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
