//! Applies a reduction's function to runs of values in strands.

use kernelsmith_codegen::fusion::{Job, Rule, fieldwise_rules};
use kernelsmith_codegen::geometry::Sequences;
use smallvec::SmallVec;

use super::{Work, strided};
use crate::Result;
use crate::backend::host::frame::{Pointers, Scratch, advanced};
use crate::kernel::combining::Combining;
use crate::kernel::entry::{Block, BlockFn};

/// Sequences of up to this many bytes are transposed, so that each vector holds an element from each of several.
const NARROW_BYTES: usize = 256;
/// Fewer sequences than this would not fill those vectors.
const MANY: usize = 8;

/// Whether a job's function combines each scalar by itself, under a rule that passes this test.
pub fn obeys(job: &Job, test: impl Fn(&Rule) -> bool) -> bool {
    job.fusion.pattern.combiner().and_then(fieldwise_rules).is_some_and(|rules| rules.iter().all(test))
}

#[derive(Clone, Copy)]
pub struct Combiner<'a> {
    pub loops: Combining,
    /// The bytes of each component.
    pub sizes: &'a [usize],
    /// Whether [`Combiner::fold`] may leave the documented order.
    pub any_order: bool,
}

impl<'a> Combiner<'a> {
    #[inline]
    pub fn new(work: Work, sizes: &'a [usize]) -> Self {
        Self { loops: work.combining(), sizes, any_order: false }
    }

    #[inline]
    pub fn scratch(&self, values: usize) -> Result<Scratch> {
        Scratch::new(self.sizes.iter().map(|size| size * values))
    }

    #[inline]
    pub fn advanced(&self, strands: &[*mut u8], values: usize) -> Pointers {
        advanced(strands, self.sizes, values)
    }

    /// # Safety
    /// Both sides hold this many values, and each pair of strands is either the same or apart.
    #[inline]
    pub unsafe fn copy(&self, to: &[*mut u8], from: &[*mut u8], values: usize) {
        for ((to, from), size) in to.iter().zip(from).zip(self.sizes).filter(|((to, from), _)| to != from) {
            // SAFETY: the caller's promise.
            unsafe { to.copy_from_nonoverlapping(*from, values * size) };
        }
    }

    /// # Safety
    /// All three hold this many values, which is not 0. The results lie apart from the rest.
    #[inline]
    pub unsafe fn pairs(&self, results: &[*mut u8], left: &[*mut u8], right: &[*mut u8], values: usize) {
        let mut arguments = Pointers::new();
        left.iter().chain(right).for_each(|strand| arguments.push(*strand));
        // SAFETY: the caller's promise.
        unsafe { (self.loops.pairs)(&Block::of(&arguments, results, values)) }
    }

    /// # Safety
    /// As [`Combiner::pairs`], where the results are also the left side.
    #[inline]
    pub unsafe fn accumulate(&self, results: &[*mut u8], right: &[*mut u8], values: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.loops.accumulate)(&Block::of(right, results, values)) }
    }

    /// # Safety
    /// As [`Combiner::pairs`], for the strands of eight parts, one part after another.
    #[inline]
    pub unsafe fn eights(&self, parts: &[*mut u8], results: &[*mut u8], values: usize) {
        // SAFETY: the caller's promise.
        unsafe { (self.loops.eights)(&Block::of(parts, results, values)) }
    }

    /// Combines two runs. The left one may be longer, and its rest is then passed on as it is.
    ///
    /// # Safety
    /// As [`Combiner::pairs`], except that the left run may be in the results' own place.
    #[inline]
    pub unsafe fn join(
        &self,
        results: &[*mut u8],
        (left, count): (&[*mut u8], usize),
        (right, paired): (&[*mut u8], usize),
    ) {
        // SAFETY: the caller's promise.
        unsafe {
            if left == results {
                return self.accumulate(results, right, paired);
            }
            self.pairs(results, left, right, paired);
            if paired < count {
                self.copy(&self.advanced(results, paired), &self.advanced(left, paired), count - paired);
            }
        }
    }

    /// Combines the results of a reduction's tiles in adjacent pairs. Each tile has a row of `count` values.
    ///
    /// # Safety
    /// The strands hold those rows, and the outputs have room for one. They are either the first row or apart.
    #[inline]
    pub unsafe fn join_tiles(&self, strands: &[*mut u8], tiles: usize, count: usize, outputs: &[*mut u8]) {
        let of_tile = |tile: usize| self.advanced(strands, tile * count);
        // SAFETY: the caller's promise.
        unsafe {
            for gap in (0..tiles.next_power_of_two().ilog2()).map(|level| 1 << level) {
                for left in (0..tiles - gap).step_by(2 * gap) {
                    self.accumulate(&of_tile(left), &of_tile(left + gap), count);
                }
            }
            self.copy(outputs, strands, count);
        }
    }

    /// Folds a dense table of sequences by halves, into a dense table of results.
    ///
    /// # Safety
    /// Each spare has room for the table. The values lie apart from the second spare and from the target.
    pub unsafe fn fold(&self, mut values: Pointers, mut table: Sequences, spares: &[Pointers; 2], target: &[*mut u8]) {
        let (widest, mut side) = (self.sizes.iter().copied().max().unwrap_or(1), 0);
        // SAFETY: the caller's promise, and each level writes no more values than it reads.
        unsafe {
            if table.length == 1 {
                return self.copy(target, &values, table.count());
            }
            loop {
                let (Sequences { outer, length, inner }, spare) = (table, &spares[1 - side]);
                let half = length.next_power_of_two() / 2;
                if inner == 1 && outer >= MANY && length * widest <= NARROW_BYTES {
                    for ((to, from), size) in spare.iter().zip(&values).zip(self.sizes) {
                        strided::copy_rectangle((*to, outer), (*from, [1, length as isize]), *size, [length, outer]);
                    }
                    table = Sequences { outer: 1, length, inner: outer };
                } else if self.any_order && length * inner * widest >= 4 * NARROW_BYTES && length >= 64 {
                    let (left, rest) = (length / 8, length % 8);
                    self.level(self.loops.eights, 8, &values, table, spare, left);
                    for sequence in (0..outer).filter(|_| rest > 0) {
                        let last = self.advanced(&values, (sequence * length + 8 * left) * inner);
                        self.accumulate(&self.advanced(spare, sequence * left * inner), &last, rest * inner);
                    }
                    table.length = left;
                } else {
                    let is_eightfold = length == 2 * half && length >= 8;
                    let (run, parts, left) =
                        if is_eightfold { (self.loops.eights, 8, length / 8) } else { (self.loops.pairs, 2, half) };
                    if left == 1 {
                        return self.level(run, parts, &values, table, target, left);
                    }
                    // One long sequence needs no copy of the elements that have no partner.
                    if outer == 1 && length < 2 * half && values == spares[side] {
                        self.accumulate(&values, &self.advanced(&values, half * inner), (length - half) * inner);
                        table.length = half;
                        continue;
                    }
                    self.level(run, parts, &values, table, spare, left);
                    table.length = left;
                }
                values.copy_from_slice(spare);
                side = 1 - side;
            }
        }
    }

    /// Cuts each sequence into `parts` that start `left` elements apart, and combines those.
    ///
    /// # Safety
    /// `run` takes that many parts, of which only a second one may be shorter. The results have room.
    #[inline]
    unsafe fn level(
        &self,
        run: BlockFn,
        parts: usize,
        values: &[*mut u8],
        table: Sequences,
        results: &[*mut u8],
        left: usize,
    ) {
        let (Sequences { outer, length, inner }, mut arguments) = (table, SmallVec::<[*mut u8; 32]>::new());
        for part in 0..parts {
            values
                .iter()
                .zip(self.sizes)
                .for_each(|(strand, size)| arguments.push(strand.wrapping_add(part * left * inner * size)));
        }
        let (paired, pitches) = (left.min(length - left) * inner, [length * inner, left * inner]);
        // SAFETY: the caller's promise.
        unsafe {
            run(&Block { rows: outer, pitches, ..Block::of(&arguments, results, paired) });
            for ((to, from), size) in results.iter().zip(values).zip(self.sizes).filter(|_| paired < pitches[1]) {
                let (to, from) = (
                    (to.add(paired * size), pitches[1]),
                    (from.add(paired * size).cast_const(), [pitches[0] as isize, 1]),
                );
                strided::copy_rectangle(to, from, *size, [outer, pitches[1] - paired]);
            }
        }
    }
}
