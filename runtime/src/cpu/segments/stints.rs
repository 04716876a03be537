//! The result before each stint of the longest segments.

use kernelsmith_codegen::fusion::{SEGMENT_RADIX, SegmentResults};

use super::worker::{Fold, Worker};
use super::{Pass, STINT};
use crate::backend::host::Outcome;
use crate::backend::host::frame::{Pointers, Scratch};
use crate::kernel::unwind::catch;

/// No segment has as many stints as a number of this many digits.
const LEVELS: usize = 6;

/// Stints do not overlap, so a stint's first position over the length of a stint is a place of its own. That place holds
/// first the stint's total, and then the result at its end.
pub struct Stints(Option<Scratch>);

// SAFETY: threads write only the places of their own stints, and read only after all of those are written.
unsafe impl Sync for Stints {}

impl Stints {
    pub fn find(pass: &Pass) -> Outcome<Self> {
        let (starts, positions) = (pass.starts, pass.work.job().count());
        // Each segment that is longer than a stint holds one of these positions.
        let holders = (0..positions).step_by(STINT).map(|at| pass.last_where(|segment| starts.start(segment) <= at));
        let mut long = Vec::from_iter(holders.filter(|segment| pass.early_stints(*segment) > 0));
        long.dedup();
        if long.is_empty() {
            return Ok(Self(None));
        }
        let firsts_of = |segment: &usize| (starts.start(*segment)..).step_by(STINT).take(pass.early_stints(*segment));
        let firsts = Vec::from_iter(long.iter().flat_map(firsts_of));
        let stints = Self(Some(pass.combiner.scratch(positions / STINT + 1)?));
        pass.share(firsts.len(), firsts.len() * STINT, &|tasks| {
            let mut worker = Worker::new(pass)?;
            let mut firsts = std::iter::from_fn(|| tasks.claim()).map(|task| firsts[task]);
            // SAFETY: the stint is in the domain, and its place is its own.
            Ok(firsts.try_for_each(|first| unsafe { worker.total_of_stint(first, &stints.at(pass, first)) }))
        })?;
        pass.share(1, 0, &|_| {
            let mut folds = (0..=LEVELS).map(|_| Fold::new(pass.combiner)).collect::<Result<Vec<_>, _>>()?;
            // SAFETY: the totals of these stints were just stored.
            Ok(catch(|| long.iter().for_each(|segment| unsafe { stints.scan(pass, *segment, &mut folds) })))
        })?;
        Ok(stints)
    }

    /// The place of the stint that starts at this position.
    pub fn at(&self, pass: &Pass, first: usize) -> Pointers {
        pass.combiner.advanced(&self.0.as_ref().expect("some segment is long").strands, first / STINT)
    }

    /// Replaces the totals of a segment's stints by the results that its later stints need.
    ///
    /// # Safety
    /// Those totals are stored, and no other thread is at work.
    unsafe fn scan(&self, pass: &Pass, segment: usize, folds: &mut [Fold]) {
        folds.iter_mut().for_each(Fold::clear);
        let ((result, folds), count) =
            (folds.split_first_mut().expect("there are several"), pass.early_stints(segment));
        for stint in 0..count {
            let place = self.at(pass, pass.starts.start(segment) + stint * STINT);
            // SAFETY: the caller's promise, and each fold that is read holds a value.
            unsafe {
                folds[0].push(&place);
                for level in 0..(stint + 1).trailing_zeros() as usize / SEGMENT_RADIX.ilog2() as usize {
                    let whole = folds[level].value().expect("it was just filled");
                    folds[level + 1].push(&whole);
                    folds[level].clear();
                }
                if pass.results != SegmentResults::Totals || stint + 1 == count {
                    result.clear();
                    folds.iter().rev().filter_map(Fold::value).for_each(|fold| result.push(&fold));
                    pass.combiner.copy(&place, &result.value().expect("it has this stint"), 1);
                }
            }
        }
    }
}
