//! A scatter that overwrites. A hash table finds the last update of each row, and only that one is copied.

use smallvec::{SmallVec, smallvec};

use super::{index_bytes, values_input};
use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::schedule::glue::Evaluation;
use crate::schedule::params::Params;
use crate::schedule::rows::{Pieces, Rows};
use crate::schedule::source::Parts;
use crate::schedule::{Choice, Launch, Limits, Schedule};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Overwriting {
    threads: usize,
    /// The pieces that a thread loads before it stores any.
    unroll: usize,
    /// How each output is copied.
    pieces: SmallVec<[Pieces; 6]>,
}

pub fn choose(job: &Job, limits: &Limits, params: &mut Params) -> Choice {
    let (threads, unroll) = (limits.tuning.scatter_threads, limits.tuning.gather_unroll);
    // The table is never more than half full, which keeps its searches short.
    let slots = (2 * job.count().min(job.target_rows)).next_power_of_two();
    let (mut all_pieces, mut most_pieces) = (SmallVec::new(), 1);
    for (index, (table, target)) in job.updates().values.iter().zip(job.outputs).enumerate() {
        let (size, length) = (job.fusion.inputs[values_input(index)].element().size(), table.shape[1]);
        let byte_counts =
            (target | table.address) as usize | (length * size) | (table.strides[0].unsigned_abs() * size);
        let pieces = if length > 1 && table.strides[1] == 1 { Pieces::dividing(byte_counts) } else { Pieces::Elements };
        most_pieces = most_pieces.max(pieces.declare(index, length, size, params));
        all_pieces.push(pieces);
    }
    params.number("slots", slots);
    params.number("target_rows", job.target_rows);
    params.scratch("Index* table;");
    let copying_blocks = Rows { count: job.count(), most_pieces, capacity: threads }.share(threads, limits, params);
    let clear = Launch::new(slots.div_ceil(threads), threads);
    let claim = Launch { entry: 1, ..Launch::new(job.count().div_ceil(threads), threads) };
    let copy = Launch { entry: 2, ..Launch::new(copying_blocks, threads) };
    Choice {
        schedule: Schedule::OverwritingScatter(Overwriting { threads, unroll, pieces: all_pieces }),
        launches: smallvec![clear, claim, copy],
        scratch_bytes: slots * index_bytes(params),
    }
}

impl Overwriting {
    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let mut copies = String::new();
        for (index, pieces) in self.pieces.iter().enumerate() {
            let input = values_input(index);
            let (piece, across) = match pieces {
                Pieces::Elements => (module.ty(fusion.inputs[input].element()), format!("p.in{input}.stride[1]")),
                Pieces::Bytes(bytes) => (format!("Chunk<{bytes}>::Type"), "1".into()),
            };
            copies += &format!(
                "    place_rows(({piece}*)p.out{index}, rows, p.in{input}, {across}, p.length{index}, p.pieces{index}, share);\n"
            );
        }
        let summary =
            "A hash table finds the last update of each row. Blocks then copy those, in the widest pieces that fit.";
        Parts {
            library: include_str!("../gather.cuh"),
            evaluation: Evaluation::Nothing,
            values: vec![("COPIES", copies)],
            ..Parts::new(summary, self.threads, &[("UNROLL", self.unroll)], include_str!("overwrite.cu"))
        }
    }
}
