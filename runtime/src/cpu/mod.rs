//! The CPU backend: vectorised loops over blocks of positions, on all cores.
//!
//! These loops cannot tell which position failed first. So a block that fails is replayed by the
//! reference backend, one position at a time.

mod ahead;
mod binning;
mod blocks;
mod chain;
mod combiner;
mod compress;
mod map;
mod order;
mod pairwise;
mod placing;
mod points;
mod private_bins;
mod reduce;
mod scan;
mod scatter;
mod segments;
mod sort;
mod stencil;
mod step;
mod steps;
mod supply;
mod threads;
mod top_k;
mod walk;
mod wavefront;

use kernelsmith_codegen::fusion::Pattern;

pub use chain::{LONGEST_ROW, band_height, folded_band_height};
pub use wavefront::{Footprint, depth as wavefront_depth};

use crate::backend::bands::Bands;
use crate::backend::host::{Outcome, Stopped, conclude, strided};
use crate::backend::{Backend, Memo, Moment, Part, Wavefront, Work};
use crate::{Result, reference};

pub struct Cpu;

impl Backend for Cpu {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()> {
        let job = work.job();
        tracing::trace!(target: "kernelsmith", kernel = job.fusion.name(), shape = ?job.domain, "pass on the CPU");
        if reference::laws::are_due(work) {
            reference::laws::warn_if_broken(work)?;
        }
        let outcome = match job.fusion.pattern {
            Pattern::Map | Pattern::Stencil | Pattern::Gather => map::run(work, memo),
            Pattern::Reduce { .. } => reduce::run(work, memo),
            Pattern::Scan { .. } => scan::run(work, memo),
            Pattern::Segments { results, .. } => segments::run(work, results, memo),
            Pattern::Compress { finds_runs, padding } => compress::run(work, finds_runs, padding, memo),
            Pattern::TopK { largest } => top_k::run(work, largest, memo),
            Pattern::Sort => sort::run(work, memo),
            Pattern::Scatter { .. } => scatter::run(work, memo),
            Pattern::Binning { .. } => binning::run(work, memo),
            Pattern::Pairwise { left, right } => pairwise::run(work, [left, right], memo),
            Pattern::TimeBlock { .. } | Pattern::Chain(_) => unreachable!("only a GPU is given merged passes"),
        };
        conclude(outcome, work, moment)
    }

    unsafe fn launch_chain(&mut self, chain: &Bands, moment: Moment) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { chain::run(chain, moment) }.map_err(|stopped| match stopped {
            Stopped::Fault(_) => unreachable!("each launch has made its fault into an error"),
            Stopped::Other(error) => *error,
        })
    }

    fn launch_wavefront(&mut self, passes: &[(Work, &Part)], wavefront: &Wavefront) -> Result<bool> {
        steps::run(passes, wavefront).or_else(|stopped| match stopped {
            Stopped::Fault(_) => Ok(false),
            Stopped::Other(error) => Err(*error),
        })
    }
}
