//! Overwriting. A hash table finds the last update of each row, and only that one is copied.

use crate::cuda::Module;
use crate::fusion::{Fusion, Job};
use crate::schedule::gather::{STRIDED, share_rows};
use crate::schedule::params::Params;
use crate::schedule::{Choice, Launch, Limits, Parts, THREADS, Variant};

pub fn choose(job: &Job, limits: Limits, params: &mut Params) -> Choice {
    let slots = (2 * job.count().min(job.target_rows)).next_power_of_two();
    let mut choice = Choice::new(&[("UNROLL", limits.tuning.gather_unroll)], Launch::of(slots.div_ceil(THREADS)));
    let mut most_pieces = 1;
    for (index, (table, target)) in job.updates().values.iter().zip(job.outputs).enumerate() {
        let (size, length) = (job.fusion.inputs[index + 1].element().size(), table.shape[1]);
        let multiples =
            16 | (target | table.address) as usize | (length * size) | (table.strides[0].unsigned_abs() * size);
        let bytes = if length > 1 && table.strides[1] == 1 { 1 << multiples.trailing_zeros() } else { STRIDED };
        let pieces = if bytes == STRIDED { length } else { length * size / bytes };
        params.field(|_| format!("Divisor pieces{index};"), params.divisor_words(pieces));
        params.field(|_| format!("usize length{index};"), [pieces as u64]);
        choice.constants.push(("", bytes));
        most_pieces = most_pieces.max(pieces);
    }
    params.number("slots", slots);
    params.scratch("Index* table;");
    choice.launches.push(Launch { entry: 1, ..Launch::of(job.count().div_ceil(THREADS)) });
    choice
        .launches
        .push(Launch { entry: 2, ..Launch::of(share_rows(job.count(), most_pieces, THREADS, limits, params)) });
    Choice { scratch_bytes: slots * if params.wide { 8 } else { 4 }, ..choice }
}

pub fn parts(fusion: &Fusion, variant: &Variant, module: &mut Module) -> Parts {
    let copy = |(index, bytes): (usize, usize)| {
        let (values, element) = (format!("p.in{}", index + 1), fusion.inputs[index + 1].element());
        let (piece, across) = match bytes {
            STRIDED => (module.ty(element), format!("{values}.stride[1]")),
            _ => (format!("Chunk<{bytes}>::Type"), "1".into()),
        };
        format!(
            "    place_rows(({piece}*)p.out{index}, rows, {values}, {across}, p.length{index}, p.pieces{index}, share);\n"
        )
    };
    Parts {
        summary: "A hash table finds the last update of each row. Blocks then copy those, in the widest pieces that fit.",
        library: include_str!("../gather.cuh"),
        template: include_str!("overwrite.cu")
            .replace("$COPIES\n", &variant.unnamed().enumerate().map(copy).collect::<String>()),
        ..Parts::default()
    }
}
