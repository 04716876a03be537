//! Takes a band of rows through every pass of a chain, while that band is in cache.

use kernelsmith_codegen::fusion::{Input, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{Shape, offset, unravel};
use smallvec::SmallVec;

use super::threads::share;
use super::{Cpu, Outcome};
use crate::Result;
use crate::backend::bands::{Bands, Link};
use crate::backend::host::frame::Scratch;
use crate::backend::{Backend, Memo, Moment, Work};
use crate::kernel::processor::second_level_cache;

/// A row with more positions than this would not stay in cache from one pass to the next.
pub const LONGEST_ROW: usize = 1 << 16;

/// Arrays of this size stay in cache from one whole pass to the next.
const SMALL_BYTES: usize = 1 << 20;

/// How many rows to take at a time, if a chain gains from that. `row_bytes` is all that it touches in one row.
pub fn band_height(rows: usize, row_bytes: usize) -> Option<usize> {
    let gains = rows.saturating_mul(row_bytes) > SMALL_BYTES && rows >= rayon::current_num_threads();
    gains.then(|| (second_level_cache() / 4 / row_bytes).max(1))
}

/// # Safety
/// As [`Backend::launch_chain`].
pub unsafe fn run(chain: &Bands, moment: Moment) -> Outcome {
    // A band is a range along one axis, and has every later axis whole.
    let rows_after = |axis: usize| chain.rows[axis + 1..].iter().product::<usize>();
    let axis = (0..chain.rows.len()).find(|axis| rows_after(*axis) <= chain.height).expect("a band has a row");
    let (length, inner) = (chain.rows[axis], rows_after(axis));
    let span = length.div_ceil(length.div_ceil(chain.height / inner));
    let (outer, bands) = (chain.rows[..axis].iter().product::<usize>(), length.div_ceil(span));

    share(outer * bands, usize::MAX, &|tasks| {
        let private = Scratch::new(chain.private_bytes.iter().map(|bytes| bytes * span * inner))?;
        // The last band along the axis may be shorter, and a memo serves only one shape.
        let mut memos: Vec<[Memo; 2]> = chain.links.iter().map(|_| [None, None]).collect();
        while let Some(task) = tasks.claim() {
            let start = task % bands * span;
            let first_row = (task / bands * length + start) * inner;
            let band = Band { chain, axis, length: span.min(length - start), first_row, private: &private.strands };
            for (link, memos) in chain.links.iter().zip(&mut memos) {
                // SAFETY: the band is this thread's alone, and the earlier links have run on it.
                unsafe { band.launch(link, moment, &mut memos[usize::from(band.length < span)])? };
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
    private: &'a [*mut u8],
}

impl Band<'_> {
    /// # Safety
    /// No other thread has these rows, and the private buffers that the link reads hold them.
    unsafe fn launch(&self, link: &Link, moment: Moment, memo: &mut Memo) -> Result<()> {
        let (job, rows) = (&link.job, self.chain.rows);
        let (corner, mut domain) = (unravel(self.first_row, rows), Shape::from_slice(job.domain));
        domain[..self.axis].fill(1);
        domain[self.axis] = self.length;

        let mut operands: SmallVec<[Operand; 4]> = job.operands.iter().cloned().collect();
        for ((operand, input), private) in operands.iter_mut().zip(&job.fusion.inputs).zip(&link.reads) {
            let unit = if *input == Input::Position { 1 } else { input.element().size() as i64 };
            if let Some(private) = private {
                operand.address = self.private[*private] as u64;
            } else if input.is_stream() {
                operand.address = operand.address.wrapping_add_signed(offset(&corner, operand.strides) as i64 * unit);
            }
        }
        let is_reduction = matches!(job.fusion.pattern, Pattern::Reduce { .. });
        let results = if is_reduction { job.sequences().count() } else { job.count() };
        let skipped = results / rows.iter().product::<usize>() * self.first_row;
        let mut outputs = SmallVec::<[u64; 4]>::new();
        for ((address, output), private) in job.outputs.iter().zip(&job.fusion.outputs).zip(&link.writes) {
            let own = address + (skipped * job.fusion.type_of(*output).size()) as u64;
            outputs.push(private.map_or(own, |private| self.private[private] as u64));
        }
        let part = Job { domain: &domain, operands: &operands, outputs: &outputs, ..job.clone() };
        // SAFETY: it is the band's part of a good job, and each private buffer has room for a band.
        Cpu.launch(unsafe { Work::new(&part, link.functions) }, moment, memo)
    }
}
