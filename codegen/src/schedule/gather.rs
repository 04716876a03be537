//! Kernels that return views. Each returned view is a row of its output, and is copied whole.

use smallvec::SmallVec;

use super::glue::result_type;
use super::params::Params;
use super::rows::{Pieces, Rows};
use super::source::Parts;
use super::{Choice, Launch, Limits, Schedule};
use crate::cuda::{self, Module, component_suffixes};
use crate::fusion::{Fusion, Job, Source};
use crate::geometry::is_dense;
use crate::types::Type;

/// The most shared memory that a block's lists of rows may take. It is under what a kernel can have without opting in.
const SHARED_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gather {
    threads: usize,
    /// The pieces that a thread loads before it stores any.
    unroll: usize,
    /// The most rows that a block lists.
    max_rows: usize,
    /// How each output that is a view is copied.
    pieces: SmallVec<[Pieces; 6]>,
}

/// The outputs that are views: the number, source, element type and rank of each.
fn views(fusion: &Fusion) -> impl Iterator<Item = (usize, Source, &Type, usize)> {
    fusion.outputs.iter().enumerate().filter_map(|(index, output)| match fusion.type_of(*output) {
        Type::View(element, rank) => Some((index, *output, &**element, *rank)),
        _ => None,
    })
}

/// The widest pieces that every row of an output allows, whichever input the row comes from.
fn widest_pieces(job: &Job, index: usize, output: Source, element_bytes: usize) -> Pieces {
    let row = job.row_shape(output);
    let mut byte_counts = job.outputs[index] as usize | (row.iter().product::<usize>() * element_bytes);
    for operand in job.fusion.view_sources(output).map(|input| &job.operands[input]) {
        let (leading, trailing) = operand.strides.split_at(operand.strides.len() - row.len());
        if !is_dense(row, trailing) {
            return Pieces::Elements;
        }
        byte_counts |=
            leading.iter().fold(operand.address as usize, |all, stride| all | (stride.unsigned_abs() * element_bytes));
    }
    Pieces::dividing(byte_counts)
}

/// The bytes of the parts in which a struct of a strided row moves.
fn part_bytes(element: &Type) -> Option<usize> {
    (element.scalar().is_none() && cuda::is_unpadded(element)).then(|| element.alignment())
}

pub fn choose(job: &Job, limits: &Limits, params: &mut Params) -> Choice {
    let (threads, unroll) = (limits.tuning.gather_threads, limits.tuning.gather_unroll);
    let (mut all_pieces, mut most_pieces, mut listed_bytes) = (SmallVec::new(), 1, 0);
    for (index, output, element, rank) in views(job.fusion) {
        let (row, pieces) = (job.row_shape(output), widest_pieces(job, index, output, element.size()));
        let part = part_bytes(element).filter(|_| pieces == Pieces::Elements);
        let length = row.iter().product::<usize>() * part.map_or(1, |bytes| element.size() / bytes);
        most_pieces = most_pieces.max(pieces.declare(index, length, element.size(), params));
        // A block lists a strided row as a whole view, and a dense one as a pointer.
        listed_bytes += match pieces {
            Pieces::Elements => {
                let extents: Vec<_> = row.iter().flat_map(|length| params.divisor_words(*length)).collect();
                params.field(|_| format!("Divisor extent{index}[{rank}];"), extents);
                job.fusion.type_of(output).size()
            }
            Pieces::Bytes(_) => size_of::<u64>(),
        };
        all_pieces.push(pieces);
    }
    let max_rows = (SHARED_BYTES / listed_bytes).clamp(1, threads);
    let blocks = Rows { count: job.count(), most_pieces, capacity: max_rows }.share(threads, limits, params);
    let schedule = Gather { threads, unroll, max_rows, pieces: all_pieces };
    Choice::one_launch(Schedule::Gather(schedule), Launch::new(blocks, threads))
}

impl Gather {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let suffixes = component_suffixes(&result_type(fusion));
        let [mut lists, mut notes, mut copies] = [const { String::new() }; 3];
        for ((index, output, element, _), pieces) in views(fusion).zip(&self.pieces) {
            let (view, share) =
                (format!("result{}", suffixes[index]), format!("p.length{index}, p.pieces{index}, share"));
            match pieces {
                Pieces::Elements => {
                    lists += &format!("    __shared__ {} rows{index}[MAX_ROWS];\n", module.ty(fusion.type_of(output)));
                    notes += &format!("        rows{index}[threadIdx.x] = {view};\n");
                    let cast = part_bytes(element).map(|bytes| format!("(Chunk<{bytes}>::Type*)")).unwrap_or_default();
                    copies += &format!("    copy_rows({cast}p.out{index}, rows{index}, {share}, p.extent{index});\n");
                }
                Pieces::Bytes(bytes) => {
                    let piece = format!("Chunk<{bytes}>::Type");
                    lists += &format!("    __shared__ const {piece}* rows{index}[MAX_ROWS];\n");
                    notes += &format!("        rows{index}[threadIdx.x] = (const {piece}*){view}.data;\n");
                    copies += &format!("    copy_rows(({piece}*)p.out{index}, rows{index}, {share});\n");
                }
            }
        }
        let summary =
            "A block finds its rows once, then all its threads copy every output in the widest pieces that fit.";
        let constants = [("UNROLL", self.unroll), ("MAX_ROWS", self.max_rows)];
        Parts {
            library: include_str!("gather.cuh"),
            values: vec![("LISTS", lists), ("NOTES", notes), ("COPIES", copies)],
            ..Parts::new(summary, self.threads, &constants, include_str!("gather.cu"))
        }
    }
}
