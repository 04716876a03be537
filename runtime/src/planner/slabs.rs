//! Chooses the size of the slabs in which a pairwise fold feeds a reduction or top-k.

use kernelsmith_codegen::fusion::{Fusion, Input, Pattern, Source, Step};
use kernelsmith_codegen::geometry::Sequences;
use kernelsmith_codegen::types::Type;
use smallvec::smallvec;

use super::draft::Draft;
use crate::program::{Buffer, BufferIds, Command, Pass, Slabs, Summary};

/// A slab of this size fits an H100's second-level cache, or a common CPU's third-level one, beside the rows
/// that are being folded.
const SLAB_BYTES: usize = 20 << 20;
/// A slab with fewer rows or columns than this spends its time loading the other side's rows.
const SIDE: usize = 128;

/// `pass` is wired as the reduction or top-k, and its steps are the fold and what is fused with it.
pub fn cut_into_slabs(mut pass: Box<Pass>, fold_pattern: Pattern, draft: &mut Draft) -> Command {
    let pattern = std::mem::replace(&mut pass.fusion.pattern, fold_pattern);
    let types: Vec<_> = pass.fusion.outputs.iter().map(|output| pass.fusion.type_of(*output).clone()).collect();
    let values = || types.iter().cloned().map(Input::Array);
    let (summary, joiner) = match pattern.combiner() {
        Some(kernel) => {
            let mut pair = Fusion::passing(Pattern::Map, values().chain(values()));
            let results = (0..types.len()).map(|component| Source::Step { step: 0, component }).collect();
            pair.steps.push(Step { kernel, arguments: std::mem::replace(&mut pair.outputs, results) });
            (Summary::Reduction(pass.functions.pop().expect("the reduction's own")), pair)
        }
        None => (Summary::TopK, Fusion::passing(pattern, values().chain([Input::Array(Type::USIZE)]))),
    };
    let (most_sequences, most_elements) = choose_size(&pass, summary, types.iter().map(Type::size).sum());
    let (consumer, slab, waiting) = (Fusion::passing(pattern, values()), BufferIds::new(), BufferIds::new());
    let mut slabs = Slabs { fold: pass, summary, consumer, joiner, most_sequences, most_elements, slab, waiting };

    // A reduction's oldest result waits in the outputs, and each carry of its binary counter needs one more.
    let (waiting_types, waiting_results) = match (slabs.part_count(), summary) {
        (1, _) => (Vec::new(), 0),
        (parts, Summary::Reduction(_)) => (types.clone(), parts.ilog2() as usize),
        (parts, Summary::TopK) => ([&types[..], &[Type::USIZE]].concat(), parts * slabs.fold.along.k),
    };
    let mut buffers = |types: Vec<Type>, each: usize| {
        types.into_iter().map(|ty| draft.new_buffer(Buffer { ty, shape: smallvec![most_sequences, each] })).collect()
    };
    (slabs.slab, slabs.waiting) = (buffers(types, most_elements), buffers(waiting_types, waiting_results));
    Command::Slabs(Box::new(slabs))
}

/// The most sequences in a slab, and the most of each one's elements. `size` is the bytes of one value.
fn choose_size(fold: &Pass, summary: Summary, size: usize) -> (usize, usize) {
    let (fusion, along) = (&fold.fusion, &fold.along);
    let sequences = Sequences::new(&fold.domain, along.axes.clone());
    let (count, length, mut room) = (sequences.count(), sequences.length, SLAB_BYTES / size);
    if let (2, Pattern::Pairwise { right, .. }) = (along.axes.len(), fusion.pattern) {
        // One sequence runs through all rows, so a slab needs several whole ones. It stays smaller than
        // the right operand.
        let row_bytes = fold.feeds[right].shape[1] * fusion.inputs[right].element().size();
        room = room.max(fold.domain[1] * (row_bytes / size).min(SIDE));
    }
    // With whole rows, the first slab to fail holds the lowest failing position.
    let whole = length * count.min(SIDE) <= room || (along.axes == (1..2) && fusion.can_fail());
    let wanted = (room / count.min(SIDE)).max(Sequences::TILE).max(8 * along.k);
    let part = match summary {
        _ if whole => length,
        // A reduction combines its tiles in adjacent pairs. So a slab whose length is a power of two is a whole
        // branch of that tree.
        Summary::Reduction(_) => length.min(1 << wanted.ilog2()),
        Summary::TopK => length.div_ceil(length.div_ceil(wanted)),
    };
    let fitting = (room / part).max(1);
    (count.min(if fitting > SIDE { fitting / SIDE * SIDE } else { fitting }), part)
}
