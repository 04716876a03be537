//! Reductions, whole or along an axis, in the one documented order.
//!
//! A team of threads folds each tile of a sequence by halves. If there are several tiles, a second launch
//! combines their results in adjacent pairs.

use super::glue::{combine, result_type};
use super::params::Params;
use super::source::Parts;
use super::streams::{Access, Streams};
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, WARP};
use crate::Unsupported;
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job};
use crate::geometry::Sequences;

/// The most bytes in a value that threads exchange, and the most threads for a value of more than one word.
/// Within both limits, a value for each thread fits in static shared memory.
const MAX_VALUE_BYTES: usize = 128;
const MAX_THREADS_FOR_LARGE_VALUES: usize = 256;
/// The tiles that a thread of the second launch combines at once. `reduce.cu` relies on this number.
const TILES_PER_THREAD: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduce {
    threads: usize,
    /// The threads that fold one tile of one sequence.
    members: usize,
    /// The neighbouring sequences that a team folds side by side.
    columns: usize,
    /// The loads that a thread has in flight.
    items: usize,
    /// The elements in a pack.
    width: usize,
    /// The number of blocks for each SM that the compiler is told to make room for, if it is told any.
    resident_blocks: Option<usize>,
}

/// Whether the reduction is a few instructions on one dense array, with values of at most one word.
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

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Result<Choice, Unsupported> {
    let size = value_size(job)?;
    let sequences = job.sequences();
    let Sequences { outer, length, inner } = sequences;
    let (tiles, tuning) = (sequences.tiles(), &limits.tuning);
    // Only the smallest values leave static shared memory for more threads than usual.
    let threads =
        if size <= 4 { tuning.reduce_threads } else { tuning.reduce_threads.min(MAX_THREADS_FOR_LARGE_VALUES) };
    let (wide, wanted_blocks) = (tuning.reduce_columns, tuning.reduce_blocks_per_sm * limits.multiprocessors);

    // Shapes fall into a few classes, so that a new size rarely needs a new module.
    let columns = match inner {
        1 => 1,
        _ if inner < wide || (length > 32 && outer * tiles * inner / wide < wanted_blocks) => {
            tuning.reduce_narrow_columns
        }
        _ => wide,
    };
    let members = match length {
        _ if sequences.count() == 1 => threads,
        ..=32 if columns > 1 => 1,
        _ if columns > 1 => threads / columns,
        ..=8 => 1,
        9..=128 => 8,
        129..=2048 => WARP,
        _ => threads,
    };
    let light = job.fusion.cost() <= UNROLL_COST && size <= 16 && streams.accesses.len() <= 4;
    let items = match members {
        _ if !light => 2,
        _ if columns > 1 && members > 1 => tuning.reduce_column_items,
        ..WARP => tuning.reduce_short_items,
        _ => tuning.reduce_row_items,
    };
    let packs_align = outer == 1 || length.is_multiple_of(16);
    // Threads exchange packs of up to 16 values, and only small ones fit in static shared memory.
    let packs_fit = size <= 8 || job.fusion.outputs.iter().any(|output| job.fusion.type_of(*output).size() > 1);
    let width = if light && members == threads && packs_align && packs_fit { streams.widen(job) } else { 1 };

    // Left to itself, ptxas saves registers by waiting for some loads before it issues the rest. When it is told
    // how many blocks an SM should hold, it uses all the registers that so many blocks leave to each thread.
    let has_many_loads = light && (columns > 1 || members == threads);
    let resident_blocks = has_many_loads.then(|| {
        let needs_few_registers = items <= 16 && !params.wide && is_trivial(job.fusion, streams);
        if needs_few_registers { tuning.reduce_resident_threads / threads } else { 1 }
    });

    let strips = inner.div_ceil(columns);
    let units = outer * tiles * strips;
    params.number("length", length);
    params.number("inner", inner);
    params.number("units", units);
    params.number("chunks", (length.min(Sequences::TILE).next_power_of_two() / (members * items)).max(1));
    params.divisor("tiles", tiles);
    params.divisor("strips", strips);
    params.scratch("u32* partials;");

    let schedule = Schedule::Reduce(Reduce { threads, members, columns, items, width, resident_blocks });
    let mut choice = Choice::one_launch(schedule, Launch::new(units.div_ceil(threads / (members * columns)), threads));
    if tiles > 1 {
        let threads = tiles.div_ceil(TILES_PER_THREAD).next_multiple_of(WARP).min(threads);
        choice.launches.push(Launch { entry: 1, ..Launch::new(sequences.count(), threads) });
        choice.scratch_bytes = sequences.count() * tiles * size.next_multiple_of(4);
    }
    Ok(choice)
}

impl Reduce {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let summary = "MEMBERS threads fold each tile by halves: in registers, then shared memory, then by shuffles.";
        let constants = [
            ("MEMBERS", self.members),
            ("COLUMNS", self.columns),
            ("ITEMS", self.items),
            ("WIDTH", self.width),
            // `__launch_bounds__` takes 0 to mean that no number is stated.
            ("RESIDENT_BLOCKS", self.resident_blocks.unwrap_or(0)),
        ];
        Parts::new(summary, self.threads, &constants, &(combine(fusion, module) + include_str!("reduce.cu")))
    }
}
