//! Compression in one pass. A block counts what its tile keeps, and looks back for the count of the tiles before it.

use smallvec::SmallVec;

use super::glue::result_type;
use super::packing::Request;
use super::params::Params;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, moves};
use crate::cuda::{self, Module, component_suffixes};
use crate::fusion::{Fusion, Job};

/// The shared memory in which a tile's kept values are moved together. Any card lets a block have this much without
/// asking.
const STAGED_BYTES: usize = 40 << 10;
/// The bytes of inputs that a thread should hold at once.
const LOADED_BYTES: usize = 160;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Compress {
    finds_runs: bool,
    /// The first of the inputs that hold the padding.
    padding: usize,
    threads: usize,
    /// The elements in a pack.
    width: usize,
    /// The packs that a thread loads.
    packs: usize,
}

pub fn choose(
    job: &Job,
    finds_runs: bool,
    padding: usize,
    limits: &Limits,
    streams: &mut Streams,
    params: &mut Params,
) -> Choice {
    let (fusion, tuning, threads) = (job.fusion, &limits.tuning, limits.tuning.compress_threads);
    let values = &fusion.outputs[..fusion.outputs.len() - usize::from(!finds_runs)];
    // The start of each run is staged too.
    let start_size = if finds_runs { size_of::<u16>() } else { 0 };
    let size = start_size + values.iter().map(|value| cuda::size_of(fusion.type_of(*value))).sum::<usize>().max(1);
    let is_long = fusion.cost() > UNROLL_COST || fusion.has_open_loop();
    let most = [
        STAGED_BYTES / threads / size,
        LOADED_BYTES / streams.loaded_bytes(job).max(1),
        if is_long { 2 } else { tuning.compress_items },
    ];
    let items = 1 << most.into_iter().min().unwrap_or(1).max(1).ilog2();
    let width = streams.pack(job, tuning, Request::new(items, 0));
    let tiles = job.count().div_ceil(threads * items);

    params.number("count", job.count());
    params.number("capacity", job.along.k);
    params.number("tiles", tiles);
    params.extra_output("usize* total;", job, job.outputs.len() - 1);
    if finds_runs {
        params.extra_output("usize* lengths;", job, 1);
    }
    params.scratch("u64* slots;  // a counter of tickets, and then a slot for each tile");
    let spread = |entry, work: usize| Launch {
        entry,
        ..Launch::new(work.div_ceil(threads).clamp(1, 8 * limits.multiprocessors), threads)
    };
    let mut launches = SmallVec::from_iter((tiles > 1).then(|| spread(0, tiles + 1)));
    launches.extend([Launch { entry: 1, ..Launch::new(tiles, threads) }, spread(2, tiles.max(job.along.k / 8))]);
    let schedule = Schedule::Compress(Compress { finds_runs, padding, threads, width, packs: items / width });
    Choice { schedule, launches, scratch_bytes: 8 * (2 + tiles * if finds_runs { 3 } else { 1 }) }
}

impl Compress {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let mut suffixes = component_suffixes(&result_type(fusion));
        let mask = (!self.finds_runs).then(|| suffixes.pop()).flatten();
        let types = fusion.outputs.iter().map(|output| fusion.type_of(*output));
        let arrays = Vec::from_iter(types.zip(suffixes).enumerate().filter(|(_, (ty, _))| ty.size() > 0));
        let [mut members, mut put, mut copy, mut pad]: [String; 4] = Default::default();
        for (array, (ty, suffix)) in arrays {
            members += &format!("    {} out{array}[STAGED];\n", module.ty(ty));
            put += &format!("    to.out{array}[place] = result{suffix};\n");
            copy += &format!("    p.out{array}[place] = staged.out{array}[from];\n");
            pad += &format!("    p.out{array}[place] = p.in{};\n", self.padding + array);
        }
        let mut values = vec![("MEMBERS", members), ("PUT", put), ("COPY", copy), ("PAD", pad)];
        let choosing = match mask {
            Some(mask) => {
                values.push(("MASK", mask));
                include_str!("masks.cu")
            }
            None => {
                let scalar = result_type(fusion).scalar().expect("only scalars have runs");
                values.push(("BITS", format!("u{}", 8 * scalar.size())));
                values.push(("INFINITE", format!("{:#x}", scalar.infinity().unwrap_or(0))));
                include_str!("runs.cu")
            }
        };
        // Single elements go straight to their places, since neighbouring lanes then have neighbouring ones.
        let stages = self.width > 1 || self.finds_runs;
        let constants = [("WIDTH", self.width), ("PACKS", self.packs), ("STAGES", stages.into())];
        let summary =
            "A block finds what its tile keeps, looks back for the count before it, and stores those together.";
        let template = [include_str!("staging.cu"), choosing, include_str!("tile.cu")].concat();
        Parts { library: moves::LIBRARY, values, ..Parts::new(summary, self.threads, &constants, &template) }
    }
}
