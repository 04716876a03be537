//! How each pattern is laid over a GPU's threads.
//!
//! A schedule is a `.cu` template, and a function that picks its constants, grid and arguments for
//! a job. Templates call `load`, `evaluate` and `store`, which [`glue`] generates from the fusion.
//! Text between `«` and `»` is kept only if the fusion watches for faults.

mod gather;
mod glue;
mod map;
mod pairwise;
mod params;
mod reduce;
mod scan;
mod scatter;
mod stencil;
mod streams;
mod sweep;
mod top_k;
mod transpose;

use smallvec::SmallVec;

pub use sweep::depth as time_block_depth;

use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::encoding::FaultLog;
use crate::fusion::{Fusion, Job, Pattern};
use crate::tuning::Tuning;
use params::Params;
use streams::{Access, Streams};

/// Threads in a block, unless a schedule says otherwise. Every card that NVRTC supports allows this many, with 255 registers each.
const THREADS: usize = 256;

/// The bytes of a thread's widest load or store. No choice depends on any stricter alignment.
pub const WIDEST_ACCESS: u64 = 16;

/// Past this cost, more copies of a kernel's code cost compile time and gain no speed.
const UNROLL_COST: usize = 150;

/// The attributes of a device that launches depend on.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: usize,
    /// After opting in to more than 48 KiB.
    pub shared_bytes_per_block: usize,
    pub blocks_per_grid: usize,
    pub tuning: Tuning,
}

impl Limits {
    /// For source that is asked for where there is no GPU.
    pub const H100: Self = Self {
        multiprocessors: 132,
        shared_bytes_per_block: 232_448,
        blocks_per_grid: (1 << 31) - 1,
        tuning: Tuning::of(90),
    };
}

/// With the fusion, all that the source depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    threads: usize,
    constants: SmallVec<[(&'static str, usize); 8]>,
    accesses: SmallVec<[Access; 8]>,
    rank: usize,
    wide: bool,
}

impl Variant {
    /// A schedule's choices for each of its inputs or outputs. They shape the source, and are not declared in it.
    fn unnamed(&self) -> impl Iterator<Item = usize> {
        self.constants.iter().filter(|(name, _)| name.is_empty()).map(|(_, value)| *value)
    }

    fn constant(&self, name: &str) -> usize {
        self.constants.iter().find(|(known, _)| *known == name).expect("the schedule set it").1
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Which of the module's [`entry_names`].
    pub entry: usize,
    pub blocks: usize,
    pub threads: usize,
    pub shared_bytes: usize,
}

impl Launch {
    fn of(blocks: usize) -> Self {
        Self { entry: 0, blocks, threads: THREADS, shared_bytes: 0 }
    }
}

/// What a pattern's file decides.
struct Choice {
    constants: SmallVec<[(&'static str, usize); 8]>,
    launches: SmallVec<[Launch; 2]>,
    scratch_bytes: usize,
}

impl Choice {
    fn new(constants: &[(&'static str, usize)], launch: Launch) -> Self {
        Self { constants: constants.into(), launches: smallvec::smallvec![launch], scratch_bytes: 0 }
    }
}

/// The parts of the source that belong to a pattern.
#[derive(Default)]
struct Parts {
    summary: &'static str,
    /// Snippets that users' functions need.
    library: &'static str,
    /// Goes before `evaluate`.
    declarations: String,
    /// Parameters that `evaluate` takes besides the usual ones.
    context: &'static str,
    template: String,
}

pub struct Configuration {
    pub variant: Variant,
    pub launches: SmallVec<[Launch; 2]>,
    /// Device memory that the launches need for themselves.
    pub scratch_bytes: usize,
    params: Params,
}

impl Configuration {
    pub fn new(job: &Job, limits: Limits) -> Result<Self, Unsupported> {
        Self::with(job, limits, Params::new(job, None))
    }

    fn with(job: &Job, limits: Limits, mut params: Params) -> Result<Self, Unsupported> {
        let mut streams = Streams::new(job);
        params.wide = streams.needs_wide_indices(job);
        let Choice { constants, launches, scratch_bytes } = match job.fusion.pattern {
            Pattern::Map => transpose::choose(job, &limits.tuning, &streams, &mut params)
                .unwrap_or_else(|| map::choose(job, &limits.tuning, &mut streams, &mut params)),
            Pattern::Stencil => stencil::choose(job, limits, &mut params),
            Pattern::Gather => gather::choose(job, limits, &mut params),
            Pattern::Reduce { .. } => reduce::choose(job, limits, &mut streams, &mut params)?,
            Pattern::Scan { identity, .. } => {
                scan::choose(job, identity.is_some(), &limits.tuning, &mut streams, &mut params)?
            }
            Pattern::TopK { .. } => top_k::choose(job, limits, &mut params)?,
            Pattern::Scatter { .. } => scatter::choose(job, limits, &mut params),
            Pattern::Pairwise { .. } => pairwise::choose(job, limits, &mut params)?,
            Pattern::TimeBlock { .. } => sweep::choose(job, &limits.tuning, &mut streams, &mut params),
        };
        params.operands(job, &streams)?;
        if launches.iter().any(|launch| launch.blocks > limits.blocks_per_grid) {
            return Err(Unsupported(format!("shape {:?} needs more blocks than one launch can have", job.domain)));
        }
        let variant = Variant {
            threads: launches[0].threads,
            constants,
            rank: streams.rank(),
            accesses: streams.accesses,
            wide: params.wide,
        };
        Ok(Self { variant, launches, scratch_bytes, params })
    }

    /// Takes the data of a job that differs from its own only in plain values, in the number of its first
    /// step, and in addresses that are equal modulo [`WIDEST_ACCESS`].
    pub fn rebind(&mut self, job: &Job) {
        self.params.rebind(job);
    }

    /// The one argument of the launch with this number.
    pub fn argument(&mut self, launch: usize, scratch: u64, log: FaultLog) -> &[u64] {
        self.params.complete(launch, scratch, log)
    }
}

/// The module's kernels. They are named after the function that gives the result.
pub fn entry_names(fusion: &Fusion) -> Vec<String> {
    let named = if matches!(fusion.pattern, Pattern::Pairwise { .. }) {
        fusion.kernels().next()
    } else {
        fusion.kernels().last()
    };
    let name = named.map_or_else(|| fusion.pattern.stand_in_name().into(), |kernel| cuda::identifier(kernel.name()));
    let suffixes: &[&str] = match fusion.pattern {
        Pattern::Reduce { .. } => &["kernel", "finish_kernel"],
        Pattern::TimeBlock { .. } => &["steps_kernel"],
        Pattern::Scan { .. } => &["totals_kernel", "scan_kernel"],
        Pattern::TopK { .. } => &["select_kernel"],
        Pattern::Scatter { function: kernel } => scatter::entries(kernel),
        _ => &["kernel"],
    };
    suffixes.iter().map(|suffix| format!("{}_{suffix}", name.trim_end_matches('_'))).collect()
}

pub fn source(job: &Job, limits: Limits) -> Result<String, Unsupported> {
    let fusion = job.fusion;
    let Configuration { variant, params, .. } =
        Configuration::with(job, limits, Params::new(job, Some(Module::new(fusion.sites()))))?;
    let (mut module, params) = params.into_declaration();
    let parts = match fusion.pattern {
        Pattern::Map if variant.unnamed().next().is_some() => transpose::parts(fusion, &variant, &mut module),
        Pattern::Map => map::parts(),
        Pattern::Stencil => stencil::parts(fusion, &variant, &mut module),
        Pattern::Gather => gather::parts(fusion, &variant, &mut module),
        Pattern::Reduce { .. } => reduce::parts(fusion, &mut module),
        Pattern::Scan { identity, .. } => scan::parts(fusion, identity, &mut module),
        Pattern::TopK { largest } => top_k::parts(fusion, largest, &variant, &mut module),
        Pattern::Scatter { .. } => scatter::parts(fusion, &variant, &mut module),
        Pattern::Pairwise { .. } => pairwise::parts(fusion, &mut module),
        Pattern::TimeBlock { .. } => sweep::parts(fusion, &variant, &mut module),
    };
    // A sweep keeps its values in registers from step to step, and a scatter computes none.
    let glue = if matches!(fusion.pattern, Pattern::TimeBlock { .. } | Pattern::Scatter { .. }) {
        String::new()
    } else {
        glue::print(fusion, &variant, &parts, &mut module)
    };
    let template = entry_names(fusion)
        .iter()
        .enumerate()
        .fold(parts.template, |text, (index, name)| text.replace(&format!("$ENTRY{index}"), name));
    let schedule = keep_guards(&format!("{params}\n{}{glue}{template}", parts.declarations), fusion.is_guarded());

    let names: Vec<_> = fusion.kernels().map(|kernel| cuda::identifier(kernel.name())).collect();
    let subject = if names.is_empty() { format!("a {}", fusion.pattern.stand_in_name()) } else { names.join(", ") };
    let heading = format!("// Generated by Kernelsmith for {subject}.\n// {}\n", parts.summary);
    Ok(module.finish(&heading, &settings(fusion, &variant, &schedule), parts.library, &schedule.replace("ks::", "")))
}

fn settings(fusion: &Fusion, variant: &Variant, schedule: &str) -> String {
    let threads = variant.threads;
    let mut text =
        format!("typedef {} Index;\nconstexpr int THREADS = {threads};\n", if variant.wide { "u64" } else { "u32" });
    for (name, value) in variant.constants.iter().filter(|(name, _)| !name.is_empty()) {
        text += &format!("constexpr int {name} = {value};\n");
    }
    if schedule.contains("Faults") {
        let open_loops = fusion.kernels().any(|kernel| kernel.function.effects.open_loop);
        text += &format!("constexpr bool OPEN_LOOPS = {open_loops};\n");
    }
    text
}

fn keep_guards(text: &str, guarded: bool) -> String {
    let mut kept = String::new();
    for line in text.lines() {
        let pieces = line.split(['«', '»']).enumerate();
        let stripped: String = pieces.filter(|(index, _)| guarded || index % 2 == 0).map(|(_, piece)| piece).collect();
        if line.is_empty() || !stripped.trim().is_empty() {
            kept.extend([stripped.as_str(), "\n"]);
        }
    }
    kept
}
