//! Kernels that return views, which are copied whole.

use super::glue::result_type;
use super::params::Params;
use super::{Choice, Launch, Limits, Parts, THREADS, Variant};
use crate::cuda::{Module, lane_suffixes};
use crate::fusion::{Fusion, Job, Source};
use crate::geometry::is_dense;
use crate::types::Type;

/// For the block's list of rows.
const SHARED_BYTES: usize = 32 << 10;
/// The piece size of a field whose rows are copied element by element.
pub const STRIDED: usize = 0;

/// The outputs that are views: their number, source, element type and rank.
fn fields(fusion: &Fusion) -> impl Iterator<Item = (usize, Source, &Type, usize)> {
    fusion.outputs.iter().enumerate().filter_map(|(index, output)| match fusion.type_of(*output) {
        Type::View(element, rank) => Some((index, *output, &**element, *rank)),
        _ => None,
    })
}

/// The widest access that every row of a field allows.
fn piece_bytes(job: &Job, index: usize, output: Source, element: usize) -> usize {
    let row = job.row_shape(output);
    let mut multiples = 16 | job.outputs[index] as usize | (row.iter().product::<usize>() * element);
    for operand in job.fusion.view_sources(output).map(|input| &job.operands[input]) {
        let (leading, trailing) = operand.strides.split_at(operand.strides.len() - row.len());
        if !is_dense(row, trailing) {
            return STRIDED;
        }
        multiples |=
            leading.iter().fold(operand.address as usize, |all, stride| all | (stride.unsigned_abs() * element));
    }
    1 << multiples.trailing_zeros()
}

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let mut choice = Choice::new(&[("UNROLL", limits.tuning.gather_unroll)], Launch::of(0));
    let (mut most_pieces, mut entry_bytes) = (1, 0);
    for (index, output, element, rank) in fields(job.fusion) {
        let (row, bytes) = (job.row_shape(output), piece_bytes(job, index, output, element.size()));
        let length: usize = row.iter().product();
        let pieces = if bytes == STRIDED { length } else { length * element.size() / bytes };
        params.field(|_| format!("Divisor pieces{index};"), params.divisor_words(pieces));
        params.field(|_| format!("usize length{index};"), [pieces as u64]);
        if bytes == STRIDED {
            let extents: Vec<_> = row.iter().flat_map(|length| params.divisor_words(*length)).collect();
            params.field(|_| format!("Divisor extent{index}[{rank}];"), extents);
        }
        choice.constants.push(("", bytes));
        most_pieces = most_pieces.max(pieces);
        entry_bytes += if bytes == STRIDED { job.fusion.type_of(output).size() } else { 8 };
    }
    let capacity = (SHARED_BYTES / entry_bytes).clamp(1, THREADS);
    choice.constants.push(("MAX_ROWS", capacity));

    choice.launches[0].blocks = share_rows(job.count(), most_pieces, capacity, limits, params);
    choice
}

/// Short rows share a block, up to its capacity, and a long row is split between blocks. Returns the number of blocks.
pub fn share_rows(count: usize, most_pieces: usize, capacity: usize, limits: Limits, params: &mut Params) -> usize {
    let unroll = limits.tuning.gather_unroll;
    let spread = count.div_ceil(limits.tuning.gather_blocks_per_sm * limits.multiprocessors);
    let rows = (THREADS * unroll / most_pieces).min(spread.max(THREADS.div_ceil(most_pieces))).clamp(1, capacity);
    let groups = count.div_ceil(rows);
    let parts = most_pieces.div_ceil(THREADS * unroll).min((1 << 30) / groups).max(1);
    params.number("count", count);
    params.number("rows", rows);
    params.divisor("parts", parts);
    groups * parts
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let suffixes = lane_suffixes(&result_type(fusion));
    let [mut lists, mut notes, mut copies] = [const { String::new() }; 3];
    for ((index, output, ..), bytes) in fields(fusion).zip(variant.unnamed()) {
        let (view, share) = (format!("result{}", suffixes[index]), format!("p.length{index}, p.pieces{index}, share"));
        if bytes == STRIDED {
            lists += &format!("    __shared__ {} rows{index}[MAX_ROWS];\n", module.ty(fusion.type_of(output)));
            notes += &format!("        rows{index}[threadIdx.x] = {view};\n");
            copies += &format!("    copy_rows(p.out{index}, rows{index}, {share}, p.extent{index});\n");
        } else {
            let piece = format!("Chunk<{bytes}>::Type");
            lists += &format!("    __shared__ const {piece}* rows{index}[MAX_ROWS];\n");
            notes += &format!("        rows{index}[threadIdx.x] = (const {piece}*){view}.data;\n");
            copies += &format!("    copy_rows(({piece}*)p.out{index}, rows{index}, {share});\n");
        }
    }
    Parts {
        summary: "A block finds its rows once, then all its threads copy every field in the widest pieces that fit.",
        library: include_str!("gather.cuh"),
        template: include_str!("gather.cu")
            .replace("$LISTS\n", &lists)
            .replace("$NOTES\n", &notes)
            .replace("$COPIES\n", &copies),
        ..Parts::default()
    }
}
