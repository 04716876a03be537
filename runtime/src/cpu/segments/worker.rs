//! One thread's share of a pass over segments.

use std::ops::Range;

use kernelsmith_codegen::fusion::SegmentResults;
use smallvec::SmallVec;

use super::stints::Stints;
use super::{Pass, Place, STINT};
use crate::Result;
use crate::backend::host::frame::{Pointers, Scratch, pointers};
use crate::backend::host::starts::Starts;
use crate::cpu::ahead::Lead;
use crate::cpu::blocks::Blocks;
use crate::cpu::combiner::Combiner;
use crate::kernel::segmenting::{PIECE, Pieces};
use crate::kernel::unwind::{Caught, catch};

/// The most elements, and the most segments, that one call of a loop takes. That is a piece, with the value that an
/// exclusive scan spares. More would crowd a gather's table out of the first cache.
const BATCH: usize = PIECE + 1;

/// Values that are combined from left to right, one call at a time.
pub struct Fold<'a> {
    combiner: Combiner<'a>,
    room: Scratch,
    is_empty: bool,
}

impl<'a> Fold<'a> {
    pub fn new(combiner: Combiner<'a>) -> Result<Self> {
        Ok(Self { combiner, room: combiner.scratch(1)?, is_empty: true })
    }

    pub fn clear(&mut self) {
        self.is_empty = true;
    }

    pub fn value(&self) -> Option<Pointers> {
        (!self.is_empty).then(|| Pointers::from_slice(&self.room.strands))
    }

    /// # Safety
    /// The strands hold a value, and are not this fold's own.
    pub unsafe fn push(&mut self, value: &[*mut u8]) {
        // SAFETY: the caller's promise, and the room holds a value unless it is empty.
        unsafe {
            match std::mem::take(&mut self.is_empty) {
                true => self.combiner.copy(&self.room.strands, value, 1),
                false => self.combiner.accumulate(&self.room.strands, value, 1),
            }
        }
    }
}

/// What only a segment of several pieces needs.
struct Long<'a> {
    /// The pieces so far in a stint.
    pieces: Fold<'a>,
    /// All that comes before a piece.
    before: Fold<'a>,
    total: Scratch,
}

pub struct Worker<'a> {
    pass: &'a Pass<'a>,
    blocks: Blocks<'a>,
    leads: SmallVec<[Lead; 4]>,
    values: Scratch,
    ends: Vec<usize>,
    long: Option<Long<'a>>,
}

/// The memory to fetch while the values from this position on are folded.
fn ahead_of(leads: &[Lead], first: usize) -> SmallVec<[(*const u8, usize); 4]> {
    leads.iter().map(|lead| (lead.start.wrapping_add((first + BATCH) * lead.step), lead.step)).collect()
}

/// The first of these segments that together are no longer than a piece. It gives where they start and where each ends,
/// counted from one place. `spare` holds those ends if they are not a part of the offsets.
fn batch_of<'a>(starts: Starts<'a>, segments: Range<usize>, spare: &'a mut Vec<usize>) -> (usize, &'a [usize]) {
    let (own, most) = (segments.start % starts.per_line(), segments.len().min(BATCH));
    let (start, in_line) = (starts.offsets[own], &starts.offsets[own + 1..]);
    if in_line.len() >= most {
        return (start, &in_line[..in_line[..most].partition_point(|end| end - start <= PIECE)]);
    }
    let line_length = starts.offsets[starts.per_line()];
    let later_lines = (1..).flat_map(|line| starts.offsets[1..].iter().map(move |end| line * line_length + end));
    spare.clear();
    spare.extend(in_line.iter().copied().chain(later_lines).take(most).take_while(|end| end - start <= PIECE));
    (start, spare)
}

impl<'a> Worker<'a> {
    pub fn new(pass: &'a Pass<'a>) -> Result<Self> {
        let (combiner, positions) = (pass.combiner, pass.work.job().count());
        let long = || -> Result<_> {
            Ok(Long { pieces: Fold::new(combiner)?, before: Fold::new(combiner)?, total: combiner.scratch(1)? })
        };
        let mut blocks = Blocks::in_order(pass.work, pass.walk, BATCH.min(positions))?;
        let mut leads = blocks.take_leads();
        // A store has to read its line first.
        if pass.walk.fetches_ahead && pass.results != SegmentResults::Totals {
            let outputs = pass.work.job().outputs.iter().zip(&pass.walk.output_sizes);
            leads.extend(outputs.map(|(address, step)| Lead { start: *address as *const u8, step: *step }));
        }
        Ok(Self {
            pass,
            blocks,
            leads,
            values: combiner.scratch(BATCH.min(positions))?,
            ends: Vec::new(),
            long: (positions > PIECE).then(long).transpose()?,
        })
    }

    /// Computes the results from one place up to another.
    ///
    /// # Safety
    /// No other thread has any of them, and `stints` is for this pass.
    pub unsafe fn take(&mut self, mut from: Place, to: Place, stints: &Stints) -> Caught {
        while (from.segment, from.done) < (to.segment, to.done) {
            let (start, end) = (self.pass.starts.start(from.segment), self.pass.starts.start(from.segment + 1));
            if end - start <= PIECE {
                // SAFETY: the caller's promise.
                from.segment += unsafe { self.take_short(from.segment..to.segment, start)? };
                continue;
            }
            let is_last = from.done / STINT == self.pass.early_stints(from.segment);
            let first = start + from.done;
            if is_last || self.pass.results != SegmentResults::Totals {
                let before = (from.done > 0).then(|| stints.at(self.pass, first - STINT));
                // SAFETY: the caller's promise.
                unsafe {
                    self.take_stint(from.segment, first..if is_last { end } else { first + STINT }, before, is_last)?
                };
            }
            from = if is_last {
                Place { segment: from.segment + 1, done: 0 }
            } else {
                Place { done: from.done + STINT, ..from }
            };
        }
        Ok(())
    }

    /// Takes as many of these segments as make a batch, and gives their number.
    ///
    /// # Safety
    /// As [`Worker::take`]. The first segment is short, and starts at `start`.
    unsafe fn take_short(&mut self, segments: Range<usize>, start: usize) -> Caught<usize> {
        let Pass { starts, combiner, results, work, walk } = self.pass;
        let (origin, ends) = batch_of(*starts, segments.clone(), &mut self.ends);
        let end = ends[ends.len() - 1] - origin;
        // The search for a batch's end jumps about in the offsets, so the processor does not fetch them by itself.
        if walk.fetches_ahead {
            let later = segments.start % starts.per_line() + BATCH;
            Lead { start: starts.offsets.as_ptr().cast(), step: size_of::<usize>() }.fetch(later..later + ends.len());
        }
        let (loops, is_total) = (combiner.loops.segments, *results == SegmentResults::Totals);
        let outputs = combiner.advanced(&pointers(work.job().outputs), if is_total { segments.start } else { start });
        // SAFETY: the caller's promise, and the scratch has room for a batch.
        unsafe {
            let values = if end > 0 {
                self.blocks.values(start..start + end, &self.values.strands)?
            } else {
                self.values.strands.clone()
            };
            let is_exclusive = *results == SegmentResults::Exclusive;
            let pieces = Pieces {
                values: &values,
                ends,
                start: origin,
                results: &outputs,
                is_exclusive,
                before: None,
                total: None,
                ahead: &ahead_of(&self.leads, start),
            };
            catch(|| (if is_total { loops.totals } else { loops.scan })(&pieces))?;
        }
        Ok(ends.len())
    }

    /// Computes the results in one stint of a segment. `earlier` is the result before it, unless it is the first.
    ///
    /// # Safety
    /// As [`Worker::take`].
    unsafe fn take_stint(
        &mut self,
        segment: usize,
        positions: Range<usize>,
        earlier: Option<Pointers>,
        ends_segment: bool,
    ) -> Caught {
        let Pass { combiner, results, work, .. } = self.pass;
        let (Long { pieces, before, total }, loops) = (self.long.as_mut().expect("it is long"), combiner.loops);
        let output = |place: usize| combiner.advanced(&pointers(work.job().outputs), place);
        let end = positions.end - if ends_segment { results.spared() } else { 0 };
        pieces.clear();
        for first in (positions.start..end).step_by(PIECE) {
            let (ends, is_last) = ([(end - first).min(PIECE)], first + PIECE >= end);
            // A value that is never combined is still computed, in case that fails.
            let computed = first..if is_last { positions.end } else { first + PIECE };
            // SAFETY: the caller's promise, and each fold is given a value that is not its own.
            unsafe {
                let values = self.blocks.values(computed, &self.values.strands)?;
                let alone = Pieces {
                    values: &values,
                    ends: &ends,
                    start: 0,
                    results: &total.strands,
                    is_exclusive: false,
                    before: None,
                    total: None,
                    ahead: &ahead_of(&self.leads, first),
                };
                catch(|| {
                    if *results == SegmentResults::Totals && !is_last {
                        (loops.segments.totals)(&alone);
                        return pieces.push(&total.strands);
                    }
                    before.clear();
                    earlier.iter().chain(&pieces.value()).for_each(|value| before.push(value));
                    let before = before.value();
                    let piece = Pieces { before: before.as_deref(), ..alone };
                    if *results == SegmentResults::Totals {
                        return (loops.segments.totals)(&Pieces { results: &output(segment), ..piece });
                    }
                    if *results == SegmentResults::Exclusive && before.is_none() {
                        (loops.identity)(&output(first));
                    }
                    let wanted = (!is_last).then_some(&total.strands[..]);
                    (loops.segments.scan)(&Pieces {
                        results: &output(first + results.spared()),
                        total: wanted,
                        ..piece
                    });
                    wanted.into_iter().for_each(|total| pieces.push(total));
                })?;
            }
        }
        Ok(())
    }

    /// # Safety
    /// A whole stint from this position on is in the domain, and `to` has room for a value.
    pub unsafe fn total_of_stint(&mut self, first: usize, to: &[*mut u8]) -> Caught {
        let (Long { pieces, total, .. }, combiner) = (self.long.as_mut().expect("it is long"), self.pass.combiner);
        pieces.clear();
        // SAFETY: the caller's promise.
        unsafe {
            for first in (first..first + STINT).step_by(PIECE) {
                let values = self.blocks.values(first..first + PIECE, &self.values.strands)?;
                let (ends, results) = (&[PIECE][..], &total.strands[..]);
                catch(|| {
                    (combiner.loops.segments.totals)(&Pieces {
                        values: &values,
                        ends,
                        start: 0,
                        results,
                        is_exclusive: false,
                        before: None,
                        total: None,
                        ahead: &ahead_of(&self.leads, first),
                    });
                    pieces.push(results);
                })?;
            }
            combiner.copy(to, &pieces.value().expect("a stint has pieces"), 1);
        }
        Ok(())
    }
}
