//! Reductions. Every level of the tree is a loop over dense strands, so each vectorises as it stands.
//!
//! The walk is a table of `outer × length × inner` positions, in the order that suits the largest input. Folding by
//! halves pairs whole rows of `inner` values, so the same loops serve a sum along rows and one down columns.

use std::ops::Range;

use kernelsmith_codegen::fusion::Operator;
use kernelsmith_codegen::geometry::Sequences;
use smallvec::SmallVec;

use super::blocks::Blocks;
use super::combiner::{Combiner, obeys};
use super::threads::{self, Deal, PARALLEL_WORK, Tasks, share_caught};
use super::walk::{Walk, kept_in};
use super::{Outcome, Work, reference};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, pointers};
use crate::kernel::processor::second_level_cache;
use crate::kernel::unwind::{Caught, catch};

/// Short sequences are folded together, this many bytes at a time.
const BATCH_BYTES: usize = 16 << 10;
/// The most bytes of a row that are taken at a time. A shorter read would end before the processor fetches ahead.
const STRIP_BYTES: usize = 64 << 10;
/// The same for a table that is in the second-level cache. Its partial results then stay in the first.
const CACHED_STRIP_BYTES: usize = 8 << 10;
/// The most bytes of one sequence that are read in one go. Memory is idle while they are folded, but cutting them
/// smaller costs more in broken reads than it saves.
const LEAF_BYTES: usize = 64 << 10;
/// A sum in any order keeps this many bytes of partial sums.
const RUNNING_SUM_BYTES: usize = 4 << 10;

/// How a reduction is cut up. A *leaf* of its tree is `height` rows of one strip of columns, and is read in one piece.
struct Plan {
    walk: Walk,
    sequences: Sequences,
    /// The user has allowed any order, or else every order gives the same bits.
    any_order: bool,
    /// The function adds floats, and the last kernel's own loop does the first two levels of that.
    sums: bool,
    /// How many rows a tile has, which is a power of two, and how many tiles a sequence has.
    tile: usize,
    tiles: usize,
    /// If this is not 0, this many whole sequences are folded at a time, and there is no tree of leaves.
    batch: usize,
    /// A power of two. It is 1 unless a strip has every column.
    height: usize,
    width: usize,
    /// A power of two. Each tile is this many tasks, which take every so many of its leaves.
    branches: usize,
}

impl Plan {
    fn new(work: Work) -> Self {
        let job = work.job();
        let any_order = job.along.any_order || obeys(job, |rule| rule.is_exact());
        let (walk, sequences) = Walk::for_reduction(work, any_order);
        let sums = obeys(job, |rule| rule.operator == Operator::Add) && walk.can_sum();
        let (Sequences { outer, length, inner }, size) =
            (sequences, walk.output_sizes.iter().copied().fold(1, usize::max));
        let tile = Sequences::TILE.max(if any_order { 1 << (LEAF_BYTES / size).max(1).ilog2() } else { 0 });
        let tiles = length.div_ceil(tile);
        let batch = if tiles == 1 { (BATCH_BYTES / size / length / inner).min(outer) } else { 0 };
        let rows = length.min(tile).next_power_of_two();
        let (leaf_bytes, tallest) = match (sums, any_order) {
            (true, true) => (RUNNING_SUM_BYTES, rows / 2),
            (true, false) => (LEAF_BYTES / 2 / walk.output_sizes.len().max(2), rows / 4),
            // A leaf that has to be copied is best read whole. Eight that need no copy are read side by side.
            (false, _) if inner == 1 && rows * size <= LEAF_BYTES => (LEAF_BYTES, rows),
            (false, _) => (LEAF_BYTES / 4, rows),
        };
        let height = 1 << (leaf_bytes / size / inner).min(tallest).max(1).ilog2();
        let is_cached = job.count().saturating_mul(size) <= second_level_cache();
        let strip_bytes = if is_cached { CACHED_STRIP_BYTES } else { STRIP_BYTES };
        let width = if height > 1 { inner } else { inner.div_ceil((inner * size).div_ceil(strip_bytes)) };
        let wanted = match work.job().count().saturating_mul(walk.work_per_position) {
            ..PARALLEL_WORK => 1,
            _ => (4 * threads::available()).div_ceil(outer * tiles * inner.div_ceil(width)),
        };
        let fewest_leaves = (length - (tiles - 1) * tile) / height;
        let branches = 1 << wanted.min(fewest_leaves / 4).max(1).ilog2();
        Self { walk, sequences, any_order, sums, tile, tiles, batch, height, width, branches }
    }

    fn strips(&self) -> usize {
        self.sequences.inner.div_ceil(self.width)
    }

    fn leaf_values(&self) -> usize {
        self.height * self.width
    }

    /// One for each tile of each strip, in the order of the walk.
    fn trees(&self) -> usize {
        self.sequences.outer * self.tiles * self.strips()
    }

    fn tree(&self, number: usize) -> Tree {
        let (Sequences { length, inner, .. }, tiles) = (self.sequences, self.tiles);
        let (outer, tile, strip) =
            (number / self.strips() / tiles, number / self.strips() % tiles, number % self.strips());
        let (rows, column) = (self.tile.min(length - tile * self.tile), strip * self.width);
        Tree {
            first: (outer * length + tile * self.tile) * inner + column,
            rows,
            leaves: rows.div_ceil(self.height),
            width: self.width.min(inner - column),
            result: tile * self.sequences.count() + outer * inner + column,
        }
    }
}

/// One tile of one strip.
struct Tree {
    /// Its first position in the walk.
    first: usize,
    rows: usize,
    leaves: usize,
    width: usize,
    /// Where its results go, in strands that have every output for one tile and then for the next.
    result: usize,
}

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let plan = kept_in(memo, || Plan::new(work));
    let combiner = Combiner { any_order: plan.any_order, ..Combiner::new(work, &plan.walk.output_sizes) };
    let outputs = pointers(work.job().outputs);
    if plan.batch > 0 {
        return fold_batches(work, plan, &combiner, &outputs);
    }
    let (tiles, count) = (plan.tiles, plan.sequences.count());
    let of_tiles = (tiles > 1).then(|| combiner.scratch(tiles * count)).transpose()?;
    let results = of_tiles.as_ref().map_or(&outputs[..], |scratch| &scratch.strands);
    let (units, leaf) = (plan.trees() * plan.branches, plan.leaf_values());
    let of_branches = (plan.branches > 1).then(|| combiner.scratch((units + 2 * plan.branches) * leaf)).transpose()?;
    let shared =
        Shared { work, plan, combiner, results, of_branches: of_branches.as_ref().map(|scratch| &scratch.strands[..]) };

    let each = (work.job().count() / units).max(1);
    let span = (plan.walk.task_length() / each).max(1);
    let total = work.job().count().saturating_mul(plan.walk.work_per_position);
    share_caught(work, Deal::InRuns(units.div_ceil(span)), total, &|tasks| shared.fold_units(tasks, span, units))?;
    // SAFETY: every unit has been folded.
    catch(|| unsafe { shared.finish(&outputs) }).map_err(|panic| reference::replay(work, [], &panic))
}

fn fold_batches(work: Work, plan: &Plan, combiner: &Combiner, outputs: &Pointers) -> Outcome {
    let (Sequences { outer, length, inner }, batch) = (plan.sequences, plan.batch);
    let (batches, values) = (outer.div_ceil(batch), batch * length * inner);
    let (span, total) = ((plan.walk.task_length() / values).max(1), work.job().count() * plan.walk.work_per_position);
    let outputs = threads::Addresses(outputs);
    share_caught(work, Deal::InRuns(batches.div_ceil(span)), total, &|tasks| {
        let (mut blocks, scratch) = (Blocks::in_order(work, &plan.walk, values)?, combiner.scratch(2 * values)?);
        let spares = [0, values].map(|start| combiner.advanced(&scratch.strands, start));
        let mut fold = |first: usize| {
            let rows = batch.min(outer - first);
            // SAFETY: these sequences are in the domain and fit the scratch, and only this batch writes their results.
            unsafe {
                let values = blocks.values(first * length * inner..(first + rows) * length * inner, &spares[0])?;
                let target = combiner.advanced(outputs.get(), first * inner);
                combiner.fold(values, Sequences { outer: rows, length, inner }, &spares, &target);
            }
            Ok(())
        };
        Ok(catch(|| tasks.units(span, batches).try_for_each(|number| fold(number * batch))).flatten())
    })
}

struct Shared<'a> {
    work: Work<'a>,
    plan: &'a Plan,
    combiner: Combiner<'a>,
    /// The results of the tiles.
    results: &'a [*mut u8],
    /// A leaf's room for the result of each branch of each tree, and then room to fold one tree's.
    of_branches: Option<&'a [*mut u8]>,
}

// SAFETY: each unit writes only its own part of the strands.
unsafe impl Sync for Shared<'_> {}

impl Shared<'_> {
    /// Folds the units that this thread claims. A unit is one branch of one tree.
    fn fold_units(&self, tasks: &Tasks, span: usize, units: usize) -> Result<Caught> {
        let (plan, combiner, leaf) = (self.plan, &self.combiner, self.plan.leaf_values());
        let levels = plan.sequences.length.min(plan.tile).div_ceil(plan.height).next_power_of_two().ilog2() as usize;
        // Three levels take eight buffers if they are folded together, and three if they are not.
        let scratch = combiner.scratch((5 + 8 * (levels / 3)) * leaf)?;
        let is_in_order = plan.sequences.inner == 1;
        let blocks = if is_in_order {
            Blocks::in_order(self.work, &plan.walk, leaf)?
        } else {
            Blocks::new(self.work, &plan.walk, leaf)?
        };
        let mut folder = Folder { plan, combiner, blocks, scratch: &scratch.strands };
        let spares = [folder.buffer(0), folder.buffer(1)];
        let mut fold = |unit: usize| {
            let (tree, branch) = (plan.tree(unit / plan.branches), unit % plan.branches);
            // SAFETY: the tree is in the domain, and only this unit writes its results.
            unsafe {
                let (values, count) = if plan.any_order && plan.sums {
                    let share = tree.leaves / plan.branches;
                    let end = if branch + 1 == plan.branches { tree.leaves } else { (branch + 1) * share };
                    folder.in_turn(&tree, branch * share..end, &spares[0])?
                } else {
                    folder.by_halves(&tree, branch, plan.branches, &spares[0], 1)?
                };
                if let Some(strands) = self.of_branches {
                    let start = unit / plan.branches * plan.branches * leaf + branch * count;
                    combiner.copy(&combiner.advanced(strands, start), &values, count);
                } else {
                    let rest = Sequences { outer: 1, length: count / tree.width, inner: tree.width };
                    combiner.fold(values, rest, &spares, &combiner.advanced(self.results, tree.result));
                }
            }
            Ok(())
        };
        Ok(catch(|| tasks.units(span, units).try_for_each(&mut fold)).flatten())
    }

    /// Joins each tree's branches, and then the tiles, in adjacent pairs.
    ///
    /// # Safety
    /// Every unit has been folded.
    unsafe fn finish(&self, outputs: &[*mut u8]) {
        let (plan, combiner) = (self.plan, &self.combiner);
        let (tiles, count) = (plan.tiles, plan.sequences.count());
        // SAFETY: the caller's promise, and each of these strands has the size that is used.
        unsafe {
            for (number, strands) in (0..plan.trees()).map_while(|number| Some((number, self.of_branches?))) {
                let (tree, part) = (plan.tree(number), |number| {
                    combiner.advanced(strands, number * plan.branches * plan.leaf_values())
                });
                let rest = Sequences { outer: 1, length: plan.branches * plan.height, inner: tree.width };
                let spares = [part(plan.trees()), part(plan.trees() + 1)];
                combiner.fold(part(number), rest, &spares, &combiner.advanced(self.results, tree.result));
            }
            combiner.join_tiles(self.results, tiles, count, outputs);
        }
    }
}

/// Folds a tree's leaves into one.
struct Folder<'a> {
    plan: &'a Plan,
    combiner: &'a Combiner<'a>,
    blocks: Blocks<'a>,
    /// Each strand is cut into buffers that hold a leaf.
    scratch: &'a [*mut u8],
}

/// Some values, and how many there are. Only a tree's last leaf may have fewer than the others.
type Folded = (Pointers, usize);

impl Folder<'_> {
    fn buffer(&self, number: usize) -> Pointers {
        self.combiner.advanced(self.scratch, number * self.plan.leaf_values())
    }

    /// It is empty for a leaf past the end.
    fn positions(&self, tree: &Tree, leaf: usize) -> Range<usize> {
        let (height, inner) = (self.plan.height, self.plan.sequences.inner);
        let first = tree.first + leaf * height * inner;
        first..first + height.min(tree.rows.saturating_sub(leaf * height)) * tree.width
    }

    /// # Safety
    /// The tree is in the domain and has this leaf, and `spare` has room for a leaf.
    unsafe fn leaf(&mut self, tree: &Tree, leaf: usize, spare: &[*mut u8]) -> Caught<Folded> {
        let positions = self.positions(tree, leaf);
        // SAFETY: the caller's promise.
        Ok((unsafe { self.blocks.values(positions.clone(), spare)? }, positions.len()))
    }

    /// Folds every `gap`-th leaf from `first` on, using the buffers from `free` on.
    ///
    /// The last step of folding by halves combines the result of the even leaves with that of the odd ones. So
    /// this can be a recursion, which needs only a few buffers for each level.
    ///
    /// # Safety
    /// As [`Folder::leaf`].
    unsafe fn by_halves(
        &mut self,
        tree: &Tree,
        first: usize,
        gap: usize,
        spare: &[*mut u8],
        free: usize,
    ) -> Caught<Folded> {
        let (count, whole) = ((tree.leaves - first).div_ceil(gap), self.plan.height * tree.width);
        let has_eight_whole = first + 7 * gap < tree.rows / self.plan.height;
        // SAFETY: the caller's promise, and no buffer is used for two things at once.
        unsafe {
            if count == 1 {
                return self.leaf(tree, first, spare);
            }
            if self.plan.sums && count <= 4 {
                return self.sum(tree, [0, 1, 2, 3].map(|part| first + part * gap), spare, free);
            }
            let levels = count.next_power_of_two().ilog2() - if self.plan.sums { 2 } else { 0 };
            if has_eight_whole && levels.is_multiple_of(3) {
                let mut parts = SmallVec::<[*mut u8; 32]>::new();
                for part in 0..8 {
                    parts.extend_from_slice(
                        &self.by_halves(tree, first + part * gap, 8 * gap, &self.buffer(free + part), free + 8)?.0,
                    );
                }
                self.combiner.eights(&parts, spare, whole);
                return Ok((Pointers::from_slice(spare), whole));
            }
            let (even, _) = self.by_halves(tree, first, 2 * gap, spare, free)?;
            let (odd, paired) = self.by_halves(tree, first + gap, 2 * gap, &self.buffer(free), free + 1)?;
            self.combiner.join(spare, (&even, whole), (&odd, paired));
        }
        Ok((Pointers::from_slice(spare), whole))
    }

    /// Gives `(a + c) + (b + d)` for the leaves `[a, b, c, d]`, of which the last one or two may be past the end.
    ///
    /// # Safety
    /// As [`Folder::by_halves`], in a plan that sums.
    unsafe fn sum(&mut self, tree: &Tree, leaves: [usize; 4], spare: &[*mut u8], free: usize) -> Caught<Folded> {
        let ([a, b, c, d], middle) = (leaves.map(|leaf| self.positions(tree, leaf)), self.buffer(free));
        let (whole, paired) = (a.len(), d.len());
        // SAFETY: the caller's promise. No leaf is longer than one before it.
        unsafe {
            self.blocks.compute(a, spare).map_err(|failed| failed.panic)?;
            if paired == 0 {
                self.blocks.add(c, spare, None)?;
                self.blocks.add(b, spare, None)?;
            } else {
                self.blocks.compute(b, &middle).map_err(|failed| failed.panic)?;
                self.blocks.add(c, spare, None)?;
                self.blocks.add(d, spare, Some(&middle))?;
                if paired < whole {
                    let rest = |strands: &[*mut u8]| self.combiner.advanced(strands, paired);
                    self.combiner.accumulate(&rest(spare), &rest(&middle), whole - paired);
                }
            }
        }
        Ok((Pointers::from_slice(spare), whole))
    }

    /// Adds these leaves in the order of their addresses, for a sum that may take any order.
    ///
    /// # Safety
    /// As [`Folder::leaf`], in a plan that sums.
    unsafe fn in_turn(&mut self, tree: &Tree, leaves: Range<usize>, spare: &[*mut u8]) -> Caught<Folded> {
        // SAFETY: the caller's promise, and no leaf is longer than the first.
        unsafe {
            let (totals, count) = self.leaf(tree, leaves.start, spare)?;
            leaves.skip(1).try_for_each(|leaf| self.blocks.add(self.positions(tree, leaf), &totals, None))?;
            Ok((totals, count))
        }
    }
}
