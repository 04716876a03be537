//! Scans along any axis, in the one documented order.
//!
//! A long sequence takes a launch for its tiles' totals, a scan of those by the same two kernels, and a launch
//! that reads the input again and writes the results.

use super::glue::{combine, result_type};
use super::params::Params;
use super::reduce::value_size;
use super::streams::Streams;
use super::{Choice, Launch, Parts, THREADS, UNROLL_COST};
use crate::Unsupported;
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;
use crate::tuning::Tuning;

const ROUND: &str = "// The totals of runs of 2^level elements are scanned. At level 0 those are the input itself.
    usize level, length, limit, units;
    usize own, upper, upper_length;  // where this level's totals are among the partials, and the next level's
    Divisor tiles;";

pub fn choose(
    job: &Job,
    exclusive: bool,
    tuning: &Tuning,
    streams: &mut Streams,
    params: &mut Params,
) -> Result<Choice, Unsupported> {
    let (size, Sequences { outer, length, inner }) = (value_size(job)?, job.sequences());
    let light = job.fusion.cost() <= UNROLL_COST && size <= 16 && streams.accesses.len() <= 4;
    let columns = if inner == 1 { 1 } else { inner.next_power_of_two().clamp(4, 32) };
    // Few classes of shape, so that a new size rarely compiles.
    let single = outer == 1 && inner == 1;
    let lanes = if columns == 1 && length <= 64 && !single { 8 } else { 32 / columns };
    let width = if light && lanes == 32 && (single || length.is_multiple_of(4)) { streams.widen(job) } else { 1 };
    let width = if single || length.is_multiple_of(width) { width } else { streams.narrow() };
    let packs = match width {
        _ if !light => 2,
        1 => 2 * tuning.scan_packs,
        2..=4 => tuning.scan_packs,
        _ => 2,
    };
    let warps = if single { 8 } else { length.div_ceil(lanes * width * packs).next_power_of_two().min(8) };
    let (tile, team) = (warps * packs * lanes * width, warps * lanes * columns);
    let threads = if warps > 1 { team } else { THREADS };

    let strips = inner.div_ceil(columns);
    let (mut up, mut down) = (Vec::new(), Vec::new());
    let (mut level, mut length, mut limit, mut own, mut upper) = (0, length, length - usize::from(exclusive), 0, 0);
    while length > 0 {
        let upper_length = if length > tile { limit / tile } else { 0 };
        let round = |entry: usize, tiles: usize| {
            let units = outer * tiles * strips;
            let words = [level, length, limit, units, own, upper, upper_length].map(|word| word as u64);
            let launch = Launch { entry, threads, ..Launch::of(units.div_ceil(threads / team)) };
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

    let constants = [("WARPS", warps), ("PACKS", packs), ("LANES", lanes), ("WIDTH", width), ("COLUMNS", columns)];
    Ok(Choice { constants: constants[..].into(), launches, scratch_bytes: upper * size.next_multiple_of(4) })
}

/// `identity` is the first input that holds the identity, if the scan is exclusive.
pub fn parts(fusion: &Fusion, identity: Option<usize>, module: &mut Module) -> Parts {
    let exclusive = identity.is_some();
    let mut identity = (identity.unwrap_or_default()..).map(|input| format!("p.in{input}"));
    let first = if exclusive { module.assemble(&result_type(fusion), &mut identity) } else { "{}".into() };
    Parts {
        summary: "Each tile is swept up and down: in registers, by shuffles, and across warps in shared memory.",
        library: include_str!("warp.cuh"),
        declarations: format!("constexpr bool EXCLUSIVE = {exclusive};\n\n"),
        template: combine(fusion, module) + &include_str!("scan.cu").replace("$IDENTITY", &first),
        ..Parts::default()
    }
}
