//! Scans along any axis, in the one documented order.
//!
//! A long sequence takes a launch for its tiles' totals, a scan of those by the same two kernels, and a launch
//! that reads the input again and writes the results.

use super::glue::{combine, result_type};
use super::params::Params;
use super::reduce::value_size;
use super::source::Parts;
use super::streams::Streams;
use super::{Choice, Launch, Schedule, UNROLL_COST, WARP};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;
use crate::tuning::Tuning;

/// The fields of the argument that differ from launch to launch.
const ROUND: &str = "// The totals of runs of 2^level elements are scanned. At level 0 those are the input itself.
    usize level, length, limit, units;
    usize own, upper, upper_length;  // where this level's totals are among the partials, and the next level's
    Divisor tiles;";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Scan {
    /// For an exclusive scan, the first of the inputs that hold the identity's components.
    identity: Option<usize>,
    threads: usize,
    /// The warps that scan one tile.
    warps: usize,
    /// The lanes of each of those warps that work on one sequence.
    lanes: usize,
    /// The packs that a thread scans.
    packs: usize,
    /// The elements in a pack.
    width: usize,
    /// The neighbouring sequences that a warp scans side by side.
    columns: usize,
}

pub fn choose(
    job: &Job,
    identity: Option<usize>,
    tuning: &Tuning,
    streams: &mut Streams,
    params: &mut Params,
) -> Result<Choice, Unsupported> {
    let (size, Sequences { outer, length, inner }) = (value_size(job)?, job.sequences());
    let light = job.fusion.cost() <= UNROLL_COST && size <= 16 && streams.accesses.len() <= 4;
    let columns = if inner == 1 { 1 } else { inner.next_power_of_two().clamp(4, WARP) };
    // Shapes fall into a few classes, so that a new size rarely needs a new module.
    let single = outer == 1 && inner == 1;
    // A warp takes several short sequences, but only if its share of lanes holds the whole of each. A sequence
    // that needs several warps must have all of their lanes.
    let unpacked_elements = if light { 2 * tuning.scan_packs } else { 2 };
    let is_short = columns == 1 && !single && length <= tuning.scan_short_lanes * unpacked_elements;
    let lanes = if is_short { tuning.scan_short_lanes } else { WARP / columns };
    let width = if light && lanes == WARP && (single || length.is_multiple_of(4)) { streams.widen(job) } else { 1 };
    let width = if single || length.is_multiple_of(width) { width } else { streams.narrow() };
    let packs = match width {
        _ if !light => 2,
        1 => unpacked_elements,
        2..=4 => tuning.scan_packs,
        _ => 2,
    };
    let warps = if single {
        tuning.scan_warps
    } else {
        length.div_ceil(lanes * width * packs).next_power_of_two().min(tuning.scan_warps)
    };
    let (tile, team) = (warps * packs * lanes * width, warps * lanes * columns);
    let threads = if warps > 1 { team } else { WARP * tuning.scan_warps };

    // Each level scans the totals of the tiles of the level below. The launches go up the levels, and then down.
    let strips = inner.div_ceil(columns);
    let (mut up, mut down) = (Vec::new(), Vec::new());
    let (mut level, mut length, mut limit, mut own, mut upper) =
        (0, length, length - usize::from(identity.is_some()), 0, 0);
    while length > 0 {
        let upper_length = if length > tile { limit / tile } else { 0 };
        let round = |entry: usize, tiles: usize| {
            let units = outer * tiles * strips;
            let words = [level, length, limit, units, own, upper, upper_length].map(|word| word as u64);
            let launch = Launch { entry, ..Launch::new(units.div_ceil(threads / team), threads) };
            (launch, [&words[..], &params.divisor_words(tiles)].concat())
        };
        up.extend((upper_length > 0).then(|| round(0, upper_length)));
        down.push(round(1, length.div_ceil(tile)));
        (level, length, limit) = (level + tile.ilog2() as usize, upper_length, upper_length);
        (own, upper) = (upper, upper + outer * upper_length * inner);
    }
    let (launches, rounds) = up.into_iter().chain(down.into_iter().rev()).unzip();
    params.rounds(ROUND, rounds);
    params.number("elements", job.sequences().length);
    params.number("inner", inner);
    params.divisor("strips", strips);
    params.scratch("u32* partials;");

    let schedule = Schedule::Scan(Scan { identity, threads, warps, lanes, packs, width, columns });
    Ok(Choice { schedule, launches, scratch_bytes: upper * size.next_multiple_of(4) })
}

impl Scan {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let Self { identity, threads, warps, lanes, packs, width, columns } = *self;
        let first_result = match identity {
            Some(first) => module.assemble(&result_type(fusion), &mut (first..).map(|input| format!("p.in{input}"))),
            None => "{}".into(),
        };
        let summary = "A block goes up and then down each tile's tree: in registers, by shuffles, and across warps in shared memory.";
        let constants = [("WARPS", warps), ("PACKS", packs), ("LANES", lanes), ("WIDTH", width), ("COLUMNS", columns)];
        Parts {
            library: include_str!("warp.cuh"),
            declarations: format!("constexpr bool EXCLUSIVE = {};\n\n", identity.is_some()),
            values: vec![("IDENTITY", first_result)],
            ..Parts::new(summary, threads, &constants, &(combine(fusion, module) + include_str!("scan.cu")))
        }
    }
}
