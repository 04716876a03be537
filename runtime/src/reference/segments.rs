//! The documented order within a segment.
//!
//! A run of level `l` has 32^`l` elements, and its total is the fold of 32 runs of the level below. For each level,
//! `folds` holds the fold of the whole runs so far in the present run of the level above. A result joins those folds,
//! from the highest level down.

use kernelsmith_codegen::encoding::{Key, Report};
use kernelsmith_codegen::fusion::{SEGMENT_RADIX, SegmentResults};

use super::Plain;
use super::values::Values;
use crate::backend::host::Outcome;
use crate::backend::host::frame::Pointers;
use crate::backend::host::starts::Starts;

/// No array has as many elements as a run of this level.
const LEVELS: u32 = 9;
/// In a fault's key, a fold has its own level. Joining that fold to those above it has this less its level.
const JOINING: u32 = 32;

/// How many whole runs of a level there are in the present run of the level above, after this many elements.
fn digit(elements: usize, level: u32) -> usize {
    elements / SEGMENT_RADIX.pow(level) % SEGMENT_RADIX
}

impl Plain<'_> {
    /// The identity's components are the inputs from `identity` on.
    pub(super) fn segments(&mut self, results: SegmentResults, identity: usize) -> Outcome {
        self.find_fault_in_input()?;
        let (work, starts) = (self.0.work, Starts::of(self.0.work));
        let identity: Pointers =
            work.job().operands[identity..].iter().map(|it| it.bytes.as_ptr().cast_mut()).collect();
        let folds = Values::new(work, LEVELS as usize + 1)?;
        for segment in 0..starts.count() {
            let (start, end) = (starts.start(segment), starts.start(segment + 1));
            // SAFETY: the segment's positions are in the domain, and the job has the outputs that its results name.
            unsafe {
                match results {
                    SegmentResults::Totals if start == end => folds.copy(&folds.output(segment), &identity),
                    SegmentResults::Exclusive if start < end => folds.copy(&folds.output(start), &identity),
                    _ => {}
                }
                for position in start..end.saturating_sub(results.spared()) {
                    self.take_in(&folds, start, position)?;
                    match results {
                        SegmentResults::Totals if position + 1 < end => {}
                        SegmentResults::Totals => join(&folds, start, position, segment)?,
                        _ => join(&folds, start, position, position + results.spared())?,
                    }
                }
            }
        }
        Ok(())
    }

    /// Moves each run that ended just before this position up a level, and then folds the position's own value in.
    ///
    /// # Safety
    /// The position is in the domain, and those from `start` up to it have been taken in.
    unsafe fn take_in(&mut self, folds: &Values, start: usize, position: usize) -> Result<(), Report> {
        let (before, spare) = (position - start, folds.at(LEVELS as usize));
        let fold = |level: u32, from: &Pointers, is_first: bool, position: usize| {
            let own = folds.at(level as usize);
            // SAFETY: `from` holds a value, and so does the level unless this is its first.
            unsafe {
                if is_first {
                    folds.copy(&own, from);
                    return Ok(());
                }
                folds.combine(&own, &own, from, Key::Scanning { position, level }.encode())
            }
        };
        for level in (1..LEVELS).take_while(|level| before > 0 && digit(before, level - 1) == 0) {
            fold(level, &folds.at(level as usize - 1), digit(before, level) == 1, position - 1)?;
        }
        // SAFETY: the caller's promise, and the spare has room for a value.
        unsafe { self.compute(position, &spare)? };
        fold(0, &spare, digit(before, 0) == 0, position)
    }
}

/// Stores the result that ends with this position.
///
/// # Safety
/// The position has just been taken in, and the job has this output.
unsafe fn join(folds: &Values, start: usize, position: usize, output: usize) -> Result<(), Report> {
    let mut levels = (0..LEVELS).rev().filter(|level| *level == 0 || digit(position - start, *level) > 0);
    let result = folds.output(output);
    // SAFETY: the caller's promise, and each of these levels holds a value.
    unsafe {
        folds.copy(&result, &folds.at(levels.next().expect("level 0 is among them") as usize));
        levels.try_for_each(|level| {
            let key = Key::Scanning { position, level: JOINING - level };
            folds.combine(&result, &result, &folds.at(level as usize), key.encode())
        })
    }
}
