//! Reductions, whole or along an axis, in the one documented order.

use super::glue::{combine, result_type};
use super::params::Params;
use super::streams::{Access, Streams};
use super::{Choice, Launch, Limits, Parts, THREADS, UNROLL_COST};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;

/// So that a value for each thread fits in static shared memory.
const MAX_VALUE_BYTES: usize = 128;

/// Leaves each thread 48 registers, which hold all the loads of a trivial reduction.
const TRIVIAL_RESIDENT_THREADS: usize = 1280;

/// Whether it is a few instructions on one dense array, with values of at most one word.
fn is_trivial(fusion: &Fusion, streams: &Streams) -> bool {
    let is_narrow = fusion.inputs.iter().all(|input| input.element().size() <= 4) && result_type(fusion).size() <= 4;
    is_narrow && fusion.cost() <= 4 && !fusion.is_guarded() && streams.accesses[..] == [Access::Dense]
}

/// The bytes of a value that threads exchange.
pub fn value_size(job: &Job) -> Result<usize, Unsupported> {
    match cuda::size_of(&result_type(job.fusion)) {
        size @ ..=MAX_VALUE_BYTES => Ok(size),
        size => {
            Err(Unsupported(format!("it combines values of {size} bytes, and the limit on a GPU is {MAX_VALUE_BYTES}")))
        }
    }
}

pub fn choose(job: &Job, limits: Limits, streams: &mut Streams, params: &mut Params) -> Result<Choice, Unsupported> {
    let size = value_size(job)?;
    let sequences = job.sequences();
    let Sequences { outer, length, inner } = sequences;
    let (tiles, tuning) = (sequences.tiles(), &limits.tuning);
    // Only the smallest values leave static shared memory for more threads than usual.
    let threads = if size <= 4 { tuning.reduce_threads } else { tuning.reduce_threads.min(THREADS) };
    let wide = tuning.reduce_columns;

    // Few classes of shape, so that a new size rarely compiles.
    let columns = match inner {
        1 => 1,
        _ if inner < wide || (length > 32 && outer * tiles * inner / wide < 4 * limits.multiprocessors) => 8,
        _ => wide,
    };
    let members = match length {
        _ if sequences.count() == 1 => threads,
        ..=32 if columns > 1 => 1,
        _ if columns > 1 => threads / columns,
        ..=8 => 1,
        9..=128 => 8,
        129..=2048 => 32,
        _ => threads,
    };
    let light = job.fusion.cost() <= UNROLL_COST && size <= 16 && streams.accesses.len() <= 4;
    let items = match members {
        _ if !light => 2,
        _ if columns > 1 && members > 1 => tuning.reduce_column_items,
        ..32 => 4,
        _ => tuning.reduce_row_items,
    };
    let packs_align = outer == 1 || length.is_multiple_of(16);
    // Threads exchange packs of up to 16 values, and only small ones fit in static shared memory.
    let packs_fit = size <= 8 || job.fusion.outputs.iter().any(|output| job.fusion.type_of(*output).size() > 1);
    let width = if light && members == threads && packs_align && packs_fit { streams.widen(job) } else { 1 };

    // Left to itself, ptxas saves registers by waiting for some loads before it issues the rest. A stated number
    // of blocks for each SM lets it use all the registers that those leave. 0 states none.
    let has_many_loads = light && (columns > 1 || members == threads);
    let resident_blocks = match has_many_loads {
        true if items <= 16 && !params.wide && is_trivial(job.fusion, streams) => TRIVIAL_RESIDENT_THREADS / threads,
        true => 1,
        false => 0,
    };

    let strips = inner.div_ceil(columns);
    let units = outer * tiles * strips;
    params.number("length", length);
    params.number("inner", inner);
    params.number("units", units);
    params.number("chunks", (length.min(Sequences::TILE).next_power_of_two() / (members * items)).max(1));
    params.divisor("tiles", tiles);
    params.divisor("strips", strips);
    params.scratch("u32* partials;");

    let constants = [
        ("MEMBERS", members),
        ("COLUMNS", columns),
        ("ITEMS", items),
        ("WIDTH", width),
        ("RESIDENT_BLOCKS", resident_blocks),
    ];
    let mut choice =
        Choice::new(&constants, Launch { threads, ..Launch::of(units.div_ceil(threads / (members * columns))) });
    if tiles > 1 {
        let threads = tiles.div_ceil(8).next_multiple_of(32).min(threads);
        choice.launches.push(Launch { entry: 1, threads, ..Launch::of(sequences.count()) });
        choice.scratch_bytes = sequences.count() * tiles * size.next_multiple_of(4);
    }
    Ok(choice)
}

pub fn parts(fusion: &Fusion, module: &mut Module) -> Parts {
    let template = combine(fusion, module) + include_str!("reduce.cu");
    Parts {
        summary: "MEMBERS threads fold each tile by halves: in registers, then shared memory, then by shuffles.",
        template,
        ..Parts::default()
    }
}
