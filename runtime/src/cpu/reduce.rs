//! Reductions. Every level of the tree is a loop over dense strands, so each vectorises as it stands.

use std::ops::Range;

use kernelsmith_codegen::geometry::Sequences;

use super::blocks::{BLOCK, Blocks};
use super::threads::{PARALLEL_WORK, Tasks, share_caught};
use super::walk::Walk;
use super::{Outcome, Work, reference};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, Scratch, advanced, pointers};
use crate::kernel::combining::Combining;
use crate::kernel::entry::{Block, BlockFn};
use crate::kernel::unwind::{Caught, catch};

const TILE: usize = Sequences::TILE;

struct Tree<'a> {
    work: Work<'a>,
    sequences: Sequences,
    sizes: &'a [usize],
    pairs: BlockFn,
    eights: BlockFn,
    /// Where the tiles' results go. Each strand has one row for each tile, and a row holds all the outputs.
    partials: &'a [u64],
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let (job, sequences) = (work.job(), work.job().sequences());
    // Vectors run along a sequence if it is long and dense, or if there are few sequences. Otherwise each
    // vector holds one element from each of several sequences.
    let along = sequences.count() < 16 || (sequences.inner == 1 && sequences.length >= 64);
    let walk = Walk::kept_in(memo, || Walk::sequences(work, along));
    let Combining { pairs, eights, .. } = work.combining();
    let mut tree = Tree { work, sequences, sizes: &walk.output_sizes, pairs, eights, partials: job.outputs };
    let scratch = (sequences.tiles() > 1).then(|| tree.scratch(sequences.tiles() * sequences.count())).transpose()?;
    let partials: Vec<_> = scratch.iter().flat_map(|scratch| &scratch.strands).map(|strand| *strand as u64).collect();
    if scratch.is_some() {
        tree.partials = &partials;
    }

    let each = walk.work_per_position;
    let width = if along {
        1
    } else {
        (sequences.count() * sequences.tiles())
            .div_ceil(2 * rayon::current_num_threads())
            .clamp(64, BLOCK)
            .min(sequences.count())
    };
    let units = sequences.count().div_ceil(width) * sequences.tiles();
    let span = (PARALLEL_WORK / 2 / each / (width * sequences.length.min(TILE))).max(1);

    share_caught(work, units.div_ceil(span), job.count().saturating_mul(each), &|tasks| {
        tree.fold_units(walk, tasks, span, units, width)
    })?;
    if sequences.tiles() == 1 {
        return Ok(());
    }
    catch(|| tree.combine_tiles()).map_err(|panic| reference::replay(work, [], &panic))
}

impl Tree<'_> {
    fn scratch(&self, values: usize) -> Result<Scratch> {
        Scratch::new(self.sizes.iter().map(|size| size * values))
    }

    fn advanced(&self, strands: &[*mut u8], values: usize) -> Pointers {
        advanced(strands, self.sizes, values)
    }

    fn partials_at(&self, tile: usize, output: usize) -> Pointers {
        let (mut strands, values) = (Pointers::new(), tile * self.sequences.count() + output);
        for (strand, size) in self.partials.iter().zip(self.sizes) {
            strands.push((*strand as *mut u8).wrapping_add(values * size));
        }
        strands
    }

    /// # Safety
    /// Both sides hold this many values, and each pair of strands is either the same or apart.
    unsafe fn copy(&self, to: &[*mut u8], from: &[*mut u8], values: usize) {
        for ((to, from), size) in to.iter().zip(from).zip(self.sizes).filter(|((to, from), _)| to != from) {
            // SAFETY: the caller's promise that both hold this many.
            unsafe { to.copy_from_nonoverlapping(*from, values * size) };
        }
    }

    /// Combines `parts` runs of `length` values, which start `stride` values apart.
    ///
    /// # Safety
    /// `run` takes that many parts. Each part holds `length` values, and `results` has room for them.
    unsafe fn apply(
        &self,
        run: BlockFn,
        values: &[*mut u8],
        parts: usize,
        stride: usize,
        results: &[*mut u8],
        length: usize,
    ) {
        let mut arguments = Pointers::new();
        for part in 0..parts {
            for (strand, size) in values.iter().zip(self.sizes) {
                arguments.push(strand.wrapping_add(part * stride * size));
            }
        }
        // SAFETY: the caller's promise that every part holds `length` values.
        unsafe { run(&Block::of(&arguments, results, length)) }
    }

    /// Folds the units that this thread claims. A unit is one tile of each of `width` neighbouring sequences.
    fn fold_units(&self, walk: &Walk, tasks: &Tasks, span: usize, units: usize, width: usize) -> Result<Caught> {
        let Sequences { length, .. } = self.sequences;
        let longest = if width == 1 { length.min(TILE) } else { width };
        let levels = if width == 1 { 2 } else { 2 * length.min(TILE).next_power_of_two().ilog2() as usize };
        let (mut blocks, scratch) = (Blocks::new(self.work, walk, longest)?, self.scratch(levels * longest)?);
        let mut folder = Folder { tree: self, blocks: &mut blocks, scratch: &scratch.strands, longest };
        let mut fold = |unit: usize| {
            let (output, tile) = (unit / self.sequences.tiles() * width, unit % self.sequences.tiles());
            let (elements, target) = (tile * TILE..length.min((tile + 1) * TILE), self.partials_at(tile, output));
            let width_here = width.min(self.sequences.count() - output);
            // SAFETY: these elements of these outputs are in the domain, and only this unit writes their partials.
            unsafe {
                let result = if width == 1 {
                    folder.along(output * length + elements.start..output * length + elements.end)?
                } else {
                    folder.across(elements, 1, output..output + width_here, &target)?
                };
                self.copy(&target, &result, width_here);
            }
            Ok(())
        };
        Ok(catch(|| tasks.units(span, units).try_for_each(&mut fold)).and_then(|outcome| outcome))
    }

    fn combine_tiles(&self) {
        let (tiles, count) = (self.sequences.tiles(), self.sequences.count());
        for gap in (0..tiles.next_power_of_two().ilog2()).map(|level| 1 << level) {
            for left in (0..tiles - gap).step_by(2 * gap) {
                let row = self.partials_at(left, 0);
                // SAFETY: each row of partials holds every output.
                unsafe { self.apply(self.pairs, &row, 2, gap * count, &row, count) };
            }
        }
        let outputs = pointers(self.work.job().outputs);
        // SAFETY: as above.
        unsafe { self.copy(&outputs, &self.partials_at(0, 0), count) };
    }
}

struct Folder<'a, 'b> {
    tree: &'a Tree<'a>,
    blocks: &'a mut Blocks<'b>,
    /// Each strand is cut into buffers of `longest` values.
    scratch: &'a [*mut u8],
    longest: usize,
}

impl Folder<'_, '_> {
    fn buffer(&self, number: usize) -> Pointers {
        self.tree.advanced(self.scratch, number * self.longest)
    }

    /// Folds one tile by halves, back and forth between two buffers.
    ///
    /// # Safety
    /// The positions are in the domain, and no more than a buffer holds.
    unsafe fn along(&mut self, positions: Range<usize>) -> Caught<Pointers> {
        let (tree, mut length, mut side) = (self.tree, positions.len(), 0);
        // SAFETY: a tile is at most `longest` long, and each level writes fewer values than it reads.
        unsafe {
            let mut values = self.blocks.values(positions, &self.buffer(0))?;
            while length > 1 {
                side = 1 - side;
                let (next, half) = (self.buffer(side), length.next_power_of_two() / 2);
                if length == 2 * half && length >= 8 {
                    length /= 8;
                    tree.apply(tree.eights, &values, 8, length, &next, length);
                } else {
                    let paired = length - half;
                    tree.apply(tree.pairs, &values, 2, half, &next, paired);
                    tree.copy(&tree.advanced(&next, paired), &tree.advanced(&values, paired), half - paired);
                    length = half;
                }
                values = next;
            }
            Ok(values)
        }
    }

    /// Folds every `gap`-th of these elements, for many outputs at once.
    ///
    /// The last step of folding by halves combines the result of the even elements with that of the odd ones.
    /// So this can be a recursion, which needs only two buffers for each level.
    ///
    /// # Safety
    /// These elements of these outputs are in the domain, and `spare` has room for each output.
    unsafe fn across(
        &mut self,
        elements: Range<usize>,
        gap: usize,
        outputs: Range<usize>,
        spare: &[*mut u8],
    ) -> Caught<Pointers> {
        let row = elements.start * self.tree.sequences.count();
        // SAFETY: each level has two buffers of its own, as wide as the outputs.
        unsafe {
            if elements.len() <= gap {
                return self.blocks.values(row + outputs.start..row + outputs.end, spare);
            }
            let level = 2 * gap.ilog2() as usize;
            let even = self.across(elements.clone(), 2 * gap, outputs.clone(), &self.buffer(level))?;
            let odd =
                self.across(elements.start + gap..elements.end, 2 * gap, outputs.clone(), &self.buffer(level + 1))?;
            let mut arguments = even;
            arguments.extend_from_slice(&odd);
            (self.tree.pairs)(&Block::of(&arguments, spare, outputs.len()));
        }
        Ok(Pointers::from_slice(spare))
    }
}
