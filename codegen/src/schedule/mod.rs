//! How each pattern is laid over a GPU's threads.
//!
//! A schedule is a struct of choices, such as tile sizes, and a `.cu` template. Its `choose` function makes
//! the choices for a job, and gives the launches and their arguments. Its `parts` method turns the choices into
//! source. That method never sees the job, so the fusion and the choices are enough to key a compiled module.
//!
//! Templates call `load`, `evaluate` and `store`, which `glue` generates from the fusion. Some words recur:
//!
//! - A *stream* is an input that has a value of its own at each position.
//! - A *pack* is a few neighbouring elements that one memory access moves.
//! - A *lane* is a thread's place in its warp.
//! - An *SM* is one of a card's streaming multiprocessors.

mod chain;
mod compress;
mod gather;
mod glue;
mod kept;
mod map;
mod moves;
mod packing;
mod pairwise;
mod params;
mod reduce;
mod rows;
mod scan;
mod scatter;
mod segments;
mod sort;
mod source;
mod stencil;
mod streams;
mod stretch;
mod template;
mod time_block;
mod top_k;
mod transpose;

use smallvec::SmallVec;

pub use chain::is_worth_merging;
pub use scan::can_take_maps as scan_can_take_maps;
pub use source::source;
pub use time_block::depth as time_block_depth;

use crate::Unsupported;
use crate::encoding::FaultLog;
use crate::fusion::{Job, Links, Pattern, ScanLink};
use crate::tuning::Tuning;
use params::Params;
use streams::{Addressing, Streams};

/// The threads in a warp.
const WARP: usize = 32;

/// The bytes of a thread's widest load or store. No choice depends on any stricter alignment.
pub const WIDEST_ACCESS: u64 = 16;

/// Past this cost, more copies of a kernel's code add to the compile time and gain no speed.
const UNROLL_COST: usize = 150;

/// The attributes of a device that launches depend on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// The most that a block can have once its kernel has opted in to more than 48 KiB.
    pub shared_bytes_per_block: usize,
    pub blocks_per_grid: usize,
    pub tuning: Tuning,
}

impl Limits {
    /// These stand in when source is asked for on a machine that has no GPU.
    pub const H100: Self = Self {
        multiprocessors: 132,
        shared_bytes_per_block: 232_448,
        blocks_per_grid: (1 << 31) - 1,
        tuning: Tuning::of(90),
    };
}

/// One schedule, with the choices that were made for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Schedule {
    Map(map::Map),
    Transpose(transpose::Transpose),
    Stencil(stencil::Stencil),
    Gather(gather::Gather),
    Reduce(reduce::Reduce),
    Scan(scan::Scan),
    Segments(segments::Segments),
    Compress(compress::Compress),
    Chain(chain::Chain),
    TopK(top_k::TopK),
    Sort(sort::Sort),
    OverwritingScatter(scatter::Overwriting),
    AtomicScatter(scatter::Atomic),
    SortedScatter(scatter::Sorted),
    Pairwise(pairwise::Pairwise),
    TimeBlock(time_block::TimeBlock),
    Stretch(stretch::Stretch),
}

/// Everything but the fusion that a module's source depends on. The two together are the module's cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    schedule: Schedule,
    addressing: Addressing,
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Which kernel to launch, as an index into the module's [`Configuration::entry_names`].
    pub entry: usize,
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Launch {
    /// A launch of the module's first kernel, with no dynamic shared memory.
    fn new(blocks: usize, threads: usize) -> Self {
        Self { entry: 0, blocks, threads, shared_bytes: 0 }
    }
}

/// What a schedule's `choose` decides.
struct Choice {
    schedule: Schedule,
    launches: SmallVec<[Launch; 2]>,
    scratch_bytes: usize,
}

impl Choice {
    fn one_launch(schedule: Schedule, launch: Launch) -> Self {
        Self { schedule, launches: smallvec::smallvec![launch], scratch_bytes: 0 }
    }
}

/// How to run one job on a GPU.
pub struct Configuration {
    pub variant: Variant,
    pub launches: SmallVec<[Launch; 2]>,
    /// The device memory that the launches need for themselves.
    pub scratch_bytes: usize,
    params: Params,
}

impl Configuration {
    pub fn new(job: &Job, limits: Limits) -> Result<Self, Unsupported> {
        Self::with(job, &limits, Params::new(job, None))
    }

    fn with(job: &Job, limits: &Limits, mut params: Params) -> Result<Self, Unsupported> {
        let (mut streams, tuning) = (Streams::new(job), &limits.tuning);
        params.wide = streams.needs_wide_indices(job);
        let Choice { schedule, launches, scratch_bytes } = match job.fusion.pattern {
            Pattern::Map if job.stretch.is_some() => stretch::choose(job, &mut params),
            Pattern::Map => transpose::choose(job, tuning, &mut streams, &mut params)
                .unwrap_or_else(|| map::choose(job, limits, &mut streams, &mut params)),
            Pattern::Stencil => stencil::choose(job, limits, &mut streams, &mut params),
            Pattern::Gather => gather::choose(job, limits, &mut params),
            Pattern::Reduce { .. } => reduce::choose(job, limits, &mut streams, &mut params)?,
            Pattern::Scan { identity, .. } | Pattern::Chain(Links { scan: Some(ScanLink { identity, .. }), .. }) => {
                scan::choose(job, identity, limits, &mut streams, &mut params)?
            }
            Pattern::Segments { results, offsets, .. } => segments::choose(job, results, offsets, tuning, &mut params)?,
            Pattern::Compress { finds_runs, padding } => {
                compress::choose(job, finds_runs, padding, limits, &mut streams, &mut params)
            }
            Pattern::Chain(links) => chain::choose(job, links, limits, &mut streams, &mut params),
            Pattern::TopK { largest } if job.along.k > top_k::MAX_K => sort::choose(job, largest, limits, &mut params),
            Pattern::TopK { largest } => top_k::choose(job, largest, limits, &mut streams, &mut params),
            Pattern::Sort => sort::choose(job, false, limits, &mut params),
            Pattern::Scatter { .. } | Pattern::Binning { .. } => {
                scatter::choose(job, limits, &mut streams, &mut params)
            }
            Pattern::Pairwise { left, right } => pairwise::choose(job, left, right, limits, &mut params)?,
            Pattern::TimeBlock { .. } => time_block::choose(job, limits, &mut streams, &mut params),
        };
        params.operands(job, &streams)?;
        if launches.iter().any(|launch| launch.blocks > limits.blocks_per_grid) {
            return Err(Unsupported(format!("shape {:?} needs more blocks than one launch can have", job.domain)));
        }
        let (rank, Streams { accesses, packing, .. }) = (streams.rank(), streams);
        let addressing =
            Addressing { rank, accesses, wide: params.wide, packing, places_outputs: !job.output_strides.is_empty() };
        Ok(Self { variant: Variant { schedule, addressing }, launches, scratch_bytes, params })
    }

    /// Whether another job's arrays lie beside each other as this one's did, wherever its loads rely on that.
    #[inline]
    pub fn suits(&self, job: &Job) -> bool {
        self.variant.addressing.packing.as_ref().is_none_or(|packing| packing.suits(job))
    }

    /// Takes on the data of another job that it [suits](Self::suits). That job may differ from its own only in plain values, in the number of
    /// its first step, and in addresses that are equal modulo [`WIDEST_ACCESS`].
    pub fn rebind(&mut self, job: &Job) {
        self.params.rebind(job);
    }

    /// Whether the argument starts with a [`FaultLog`].
    pub fn is_guarded(&self) -> bool {
        self.params.guarded
    }

    /// The words of the one argument that the launch with this number takes.
    pub fn argument(&mut self, launch: usize, scratch: u64, log: FaultLog) -> &[u64] {
        self.params.complete(launch, scratch, log)
    }
}
