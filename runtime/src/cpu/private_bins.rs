//! Gives each thread of a scatter its own copy of the target, where the order of the updates cannot matter.

use std::sync::atomic::{AtomicBool, Ordering};

use kernelsmith_codegen::fusion::{Rule, fieldwise_rules};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::threads::{self, share};
use super::{Outcome, Work, strided};
use crate::Result;
use crate::backend::host::frame::{Scratch, pointers};
use crate::ground::bytes::write_element;
use crate::kernel::scattering::Runs;
use crate::kernel::unwind::catch;

/// Filling and merging a thread's bins pays only if it has this many updates for each of them.
const UPDATES_PER_CELL: usize = 2;

/// Memory that is laid out as a scatter's target is.
pub struct Bins {
    scratch: Scratch,
    sizes: SmallVec<[usize; 4]>,
    cells: usize,
}

// SAFETY: it owns the memory that its strands point to.
unsafe impl Send for Bins {}

impl Bins {
    fn new(work: Work, cells: usize) -> Result<Self> {
        let sizes = SmallVec::from_slice(&work.output_sizes()[..work.job().outputs.len()]);
        Ok(Self { scratch: Scratch::new(sizes.iter().map(|size| size * cells))?, sizes, cells })
    }

    /// `cells` is the number of elements in the work's target.
    pub fn copy_of_target(work: Work, cells: usize) -> Result<Self> {
        let copy = Self::new(work, cells)?;
        copy.transfer(&copy.scratch.strands, &pointers(work.job().outputs));
        Ok(copy)
    }

    /// Writes a copy back to the target that it was made of.
    pub fn restore(&self, work: Work) {
        self.transfer(&pointers(work.job().outputs), &self.scratch.strands);
    }

    fn transfer(&self, to: &[*mut u8], from: &[*mut u8]) {
        for ((to, from), size) in to.iter().zip(from).zip(&self.sizes) {
            // SAFETY: one side is these bins and the other is the target, and both have this many cells.
            unsafe { to.copy_from_nonoverlapping(*from, size * self.cells) };
        }
    }
}

/// The proof that a scatter may take its updates in any order.
pub struct PrivateBins {
    /// With no rules, the function's stated identity fills new bins.
    rules: Option<Vec<Rule>>,
}

impl PrivateBins {
    pub fn new(work: Work) -> Option<Self> {
        let function = work.job().fusion.pattern.combiner()?;
        work.job().is_order_free().then(|| Self { rules: fieldwise_rules(function) })
    }

    /// How many threads are worth their bins.
    pub fn threads(&self, updates: usize, cells: usize) -> usize {
        threads::available().min(updates / (UPDATES_PER_CELL * cells).max(1))
    }

    /// Calls `fill` on up to this many threads, each with bins of its own, and then combines those into the target.
    /// The calls share the updates out among themselves. It gives `false` if one of them did, or if the function
    /// failed. The target then means nothing.
    pub fn run(
        &self,
        work: Work,
        threads: usize,
        cells: usize,
        fill: &(dyn Fn(&[*mut u8]) -> Result<bool> + Sync),
    ) -> Outcome<bool> {
        let (filled, succeeded) = (Mutex::new(Vec::new()), AtomicBool::new(true));
        share(threads, usize::MAX, &|tasks| {
            let outcome = match tasks.claim() {
                None => true,
                Some(0) => fill(&pointers(work.job().outputs))?,
                Some(_) => {
                    let bins = self.empty(work, cells)?;
                    let outcome = fill(&bins.scratch.strands)?;
                    filled.lock().push(bins);
                    outcome
                }
            };
            succeeded.fetch_and(outcome, Ordering::Relaxed);
            Ok(())
        })?;
        let merge = |bins: &Bins| {
            let (targets, values) = (&pointers(work.job().outputs), &bins.scratch.strands);
            // SAFETY: the bins are one row that is as long as the target, and every other thread has finished.
            catch(|| unsafe {
                (work.combining().scatter.runs)(&Runs {
                    targets,
                    target_rows: 1,
                    values,
                    rows: &[0],
                    pitch: 0,
                    width: cells,
                })
            })
        };
        Ok(succeeded.into_inner() && filled.into_inner().iter().try_for_each(merge).is_ok())
    }

    fn empty(&self, work: Work, cells: usize) -> Result<Bins> {
        let (bins, identity) = (Bins::new(work, cells)?, Bins::new(work, 1)?);
        if let Some(rules) = &self.rules {
            let (fusion, strands) = (work.job().fusion, &identity.scratch.strands);
            let identities: Vec<_> = rules.iter().map(|rule| rule.identity()).collect();
            let mut bits = identities.iter();
            for (output, strand) in fusion.outputs.iter().zip(strands) {
                // SAFETY: the strand has room for one value, and the rules are for the value's scalars, in order.
                unsafe { write_element(fusion.type_of(*output), *strand, &mut bits) };
            }
        } else {
            // SAFETY: the strands have room for one value.
            unsafe { (work.combining().identity)(&identity.scratch.strands) };
        }
        for ((to, from), size) in bins.scratch.strands.iter().zip(&identity.scratch.strands).zip(&bins.sizes) {
            // SAFETY: the bins have room for this many copies.
            unsafe { strided::copy(*to, 1, *from, 0, *size, cells) };
        }
        Ok(bins)
    }
}
