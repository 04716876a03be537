//! Scans of very many sequences that lie side by side. Each vector holds an element of several.

use kernelsmith_codegen::geometry::Sequences;

use super::Scan;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Pointers;
use crate::cpu::blocks::Blocks;
use crate::cpu::threads::{self, Deal};
use crate::kernel::unwind::{Caught, catch};

/// The fewest bytes of a row that are worth a thread of their own, and the most that are taken at a time.
const STRIP_BYTES: std::ops::Range<usize> = 2 << 10..8 << 10;

impl Scan<'_> {
    pub fn in_strips(&self) -> Outcome {
        let Sequences { outer, length, inner } = self.sequences;
        let bytes = self.row_bytes();
        let wanted = threads::available().div_ceil(outer).min(bytes / STRIP_BYTES.start);
        let width = inner.div_ceil(bytes.div_ceil(STRIP_BYTES.end).max(wanted)).next_multiple_of(8).min(inner);
        let (strips, span) = (inner.div_ceil(width), (self.walk.task_length() / (length * width)).max(1));
        self.share(Deal::InRuns((outer * strips).div_ceil(span)), &|tasks| {
            let mut blocks = Blocks::new(self.work, self.walk, width)?.in_bands_of(width)?;
            let scratch = self.combiner.scratch((3 + length.ilog2() as usize) * width)?;
            let mut take = |unit: usize| {
                let (first, column) = (unit / strips * length * inner, unit % strips * width);
                // SAFETY: the strip is in the domain, and is this unit's alone.
                unsafe { self.strip(&mut blocks, first + column, width.min(inner - column), &scratch.strands) }
            };
            Ok(catch(|| tasks.units(span, outer * strips).try_for_each(&mut take)).flatten())
        })
    }

    /// # Safety
    /// The strip starts at `first` and is this thread's. The scratch has a row for each level of the tree, and two more.
    unsafe fn strip(&self, blocks: &mut Blocks, first: usize, width: usize, scratch: &[*mut u8]) -> Caught {
        let (Sequences { length, inner, .. }, combiner) = (self.sequences, &self.combiner);
        let buffer = |number: usize| combiner.advanced(scratch, number * width);
        let (of_level, result) =
            (|level: usize| buffer(2 + level), |count: usize| self.output(first + (count - 1 + self.shift) * inner));
        let row = |count: usize| first + (count - 1) * inner..first + (count - 1) * inner + width;
        let (mut single, mut previous) = (Pointers::new(), Pointers::new());
        // SAFETY: the caller's promise, and each level's buffer holds the total of its latest run.
        unsafe {
            self.start(first, 1, width);
            for count in 1..=length - self.shift {
                let (levels, target) =
                    (if self.is_running { 0 } else { count.trailing_zeros() as usize }, result(count));
                let mut run = blocks.values(row(count), &if levels == 0 { of_level(0) } else { buffer(0) })?;
                for level in 0..levels {
                    let next = if level + 1 == levels { of_level(levels) } else { buffer(1 - level % 2) };
                    combiner.pairs(
                        &next,
                        &if level == 0 { std::mem::take(&mut single) } else { of_level(level) },
                        &run,
                        width,
                    );
                    run = next;
                }
                match count - (1 << levels) {
                    0 => combiner.copy(&target, &run, width),
                    _ if levels == 0 => combiner.pairs(&target, &previous, &run, width),
                    before => combiner.pairs(&target, &result(before), &run, width),
                }
                (single, previous) = (run, target);
            }
            if self.shift == 1 {
                blocks.values(row(length), &buffer(0))?;
            }
        }
        Ok(())
    }
}
