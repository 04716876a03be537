//! A reduction or top-k of a pairwise fold. The matrix is never whole: it passes through a buffer that fits in
//! cache, a slab at a time.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern, Source, Step};
use kernelsmith_codegen::geometry::{Sequences, offset, row_major};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::Launch;
use super::execute::{Backend, Execution, Moment};
use crate::Result;
use crate::data::storage::Storage;
use crate::language::describe::Describe;
use crate::registry::Registered;

/// It fits an H100's second-level cache, and a common third-level one, beside the rows being folded.
const SLAB_BYTES: usize = 20 << 20;
/// A slab with fewer rows or columns than this spends its time loading the other side's rows.
const SIDE: usize = 128;
const ALIGNMENT: usize = 256;

type Addresses = SmallVec<[u64; 4]>;

pub(super) struct Slabs<'g> {
    /// Its fusion gives the matrix, and its outputs are the stage's.
    pub fold: Launch<'g>,
    /// Reads a slab.
    pub consumer: Fusion,
    /// Joins the results of several slabs.
    joiner: Fusion,
    function: Option<&'static Registered>,
    /// The most sequences in a slab, and the most of each one's elements.
    pub slab: (usize, usize),
}

impl<'g> Slabs<'g> {
    pub fn new(mut fold: Launch<'g>, pattern: Pattern) -> Self {
        let function = pattern.combiner().and_then(|_| fold.functions.pop());
        let lanes = || fold.fusion.outputs.iter().map(|output| Input::Array(fold.fusion.type_of(*output).clone()));
        let joiner = match pattern.combiner() {
            Some(kernel) => {
                let mut pair = Fusion::passing(Pattern::Map, lanes().chain(lanes()));
                let results = (0..kernel.results.len()).map(|lane| Source::Step { step: 0, lane }).collect();
                pair.steps.push(Step { kernel, arguments: std::mem::replace(&mut pair.outputs, results) });
                pair
            }
            None => Fusion::passing(pattern, lanes().chain([Input::Array(Type::USIZE)])),
        };
        let consumer = Fusion::passing(pattern, lanes());
        let mut slabs = Self { fold, consumer, joiner, function, slab: (0, 0) };
        slabs.slab = slabs.choose_slab();
        slabs
    }

    pub fn sequences(&self) -> Sequences {
        Sequences::new(self.fold.domain, self.fold.along.axes.clone())
    }

    fn value_sizes(&self) -> impl Iterator<Item = usize> + Clone {
        self.consumer.inputs.iter().map(|input| input.element().size())
    }

    /// The bytes of one sequence's results, in each lane.
    fn result_sizes(&self) -> impl Iterator<Item = usize> + Clone {
        let index = self.function.is_none().then_some(size_of::<usize>());
        self.value_sizes().chain(index).map(|size| size * self.fold.along.rows.max(1))
    }

    fn choose_slab(&self) -> (usize, usize) {
        let (sequences, fusion, along) = (self.sequences(), &self.fold.fusion, &self.fold.along);
        let (count, length, size) = (sequences.count(), sequences.length, self.value_sizes().sum::<usize>());
        let mut room = SLAB_BYTES / size;
        if along.axes.len() == 2 {
            // One sequence runs through all rows, so a slab needs several whole ones. It stays smaller than y.
            let y = fusion.inputs.iter().rposition(|input| matches!(input, Input::Rows(_))).expect("it is a fold");
            let row_bytes = self.fold.feeds[y].shape[1] * fusion.inputs[y].element().size();
            room = room.max(self.fold.domain[1] * (row_bytes / size).min(SIDE));
        }
        // With whole rows, the first slab to fail holds the lowest failing position.
        let whole = length * count.min(SIDE) <= room || (along.axes == (1..2) && fusion.can_fail());
        let wanted = (room / count.min(SIDE)).max(Sequences::TILE).max(8 * along.rows);
        let part = match self.function {
            _ if whole => length,
            // Tiles are combined in adjacent pairs, so a power of two of them is a branch of that tree.
            Some(_) => length.min(1 << wanted.ilog2()),
            None => length.div_ceil(length.div_ceil(wanted)),
        };
        let fitting = (room / part).max(1);
        (count.min(if fitting > SIDE { fitting / SIDE * SIDE } else { fitting }), part)
    }

    /// Top-k cuts a sequence evenly, so that each part has at least k elements.
    fn parts(&self) -> impl Iterator<Item = Range<usize>> {
        let (length, part, even) = (self.sequences().length, self.slab.1, self.function.is_none());
        let count = length.div_ceil(part);
        let cut = move |number: usize| if even { number * length / count } else { length.min(number * part) };
        (0..count).map(move |number| cut(number)..cut(number + 1))
    }

    /// How many slabs' results wait to be joined at once, besides what is in the outputs.
    fn waiting(&self) -> usize {
        match self.sequences().length.div_ceil(self.slab.1) {
            1 => 0,
            parts if self.function.is_some() => parts.ilog2() as usize,
            parts => parts,
        }
    }

    /// The bytes of each lane of a slab, then of each lane of the waiting results.
    pub fn buffers(&self) -> impl Iterator<Item = usize> + Clone {
        let (sequences, part) = self.slab;
        let results = self.result_sizes().map(move |size| size * sequences * self.waiting());
        self.value_sizes()
            .map(move |size| size * sequences * part)
            .chain(results)
            .map(|bytes| bytes.next_multiple_of(ALIGNMENT))
    }
}

impl<'g> Execution<'_, 'g> {
    pub(super) fn slabs(&mut self, slabs: &Slabs<'g>, backend: &mut dyn Backend) -> Result<()> {
        if slabs.function.is_none() && slabs.fold.along.rows == 0 {
            return Ok(());
        }
        let bytes = slabs.buffers().sum();
        if let Some(device) = self.device.filter(|_| self.spare.as_ref().is_none_or(|spare| spare.bytes < bytes)) {
            self.spare = Some(Storage::uninitialised(device, u8::ty(), bytes)?);
        }
        let start = self.spare.as_ref().map_or(0, |spare| spare.address);
        let buffers: Vec<_> =
            slabs.buffers().scan(start, |next, bytes| Some(std::mem::replace(next, *next + bytes as u64))).collect();
        let (slab, waiting) = buffers.split_at(slabs.consumer.inputs.len());
        let bound = self.bind(&slabs.fold, &self.steps, backend)?;
        self.touched_target |= self.writes_target(&bound);
        let mut run = Run { slabs, whole: bound.job(), slab, waiting, backend, moment: &mut self.moment };
        let (count, most) = (slabs.sequences().count(), slabs.slab.0);
        (0..count).step_by(most).try_for_each(|first| match slabs.function {
            Some(_) => run.reduce(first..count.min(first + most)),
            None => run.select(first..count.min(first + most)),
        })
    }
}

struct Run<'a, 'g> {
    slabs: &'a Slabs<'g>,
    whole: Job<'a>,
    slab: &'a [u64],
    waiting: &'a [u64],
    backend: &'a mut dyn Backend,
    moment: &'a mut Moment,
}

fn advanced(lanes: &[u64], sizes: impl Iterator<Item = usize>, count: usize) -> Addresses {
    lanes.iter().zip(sizes).map(|(lane, size)| lane + (size * count) as u64).collect()
}

fn operands<'a>(lanes: &[u64], shape: &'a [usize], strides: &'a [isize]) -> Vec<Operand<'a>> {
    lanes.iter().map(|address| Operand { address: *address, shape, strides, ..Operand::default() }).collect()
}

impl Run<'_, '_> {
    fn launch(&mut self, functions: &[&'static Registered], job: &Job) -> Result<()> {
        self.backend.launch(functions, job, *self.moment)?;
        self.moment.number += 1;
        Ok(())
    }

    /// Computes a rectangle of the matrix into the slab, after `filled` values.
    fn fold(&mut self, sides: [Range<usize>; 2], filled: usize) -> Result<()> {
        let (origin, domain) = (sides.clone().map(|side| side.start), sides.map(|side| side.len()));
        let (fusion, mut operands) = (self.whole.fusion, self.whole.operands.to_vec());
        let first_rows = fusion.inputs.iter().position(|input| matches!(input, Input::Rows(_))).expect("it is a fold");
        let shapes = domain.map(|rows| [rows, operands[first_rows].shape[1]]);
        for (index, (input, operand)) in fusion.inputs.iter().zip(&mut operands).enumerate() {
            let skipped = match input {
                Input::Array(ty) => offset(&origin, operand.strides) * ty.size() as isize,
                Input::Position => offset(&origin, operand.strides),
                Input::Rows(ty) => {
                    operand.shape = &shapes[index - first_rows];
                    origin[index - first_rows] as isize * operand.strides[0] * ty.size() as isize
                }
                _ => 0,
            };
            operand.address = operand.address.wrapping_add_signed(skipped as i64);
        }
        let outputs = advanced(self.slab, self.slabs.value_sizes(), filled);
        self.launch(
            &self.slabs.fold.functions,
            &Job { origin: &origin, ..Job::new(fusion, &domain, &operands, &outputs) },
        )
    }

    /// Computes one slab, and what the consumer makes of it.
    fn consume(&mut self, sequences: Range<usize>, part: Range<usize>, outputs: &[u64], pitch: usize) -> Result<()> {
        let (along, width) = (Along { pitch, ..self.whole.along.clone() }, self.whole.domain[1]);
        let sides = if along.axes == (0..1) { [part.clone(), sequences] } else { [sequences, part.clone()] };
        if along.axes.len() == 2 {
            let mut next = part.start;
            while next < part.end {
                let (row, column, left) = (next / width, next % width, part.end - next);
                let rows = if column == 0 { (left / width).max(1) } else { 1 };
                let columns = left.min(width - column);
                self.fold([row..row + rows, column..column + columns], next - part.start)?;
                next += rows * columns;
            }
        } else {
            self.fold(sides.clone(), 0)?;
        }

        let (origin, domain) = (sides.clone().map(|side| side.start), sides.map(|side| side.len()));
        let strides = row_major(&domain);
        let slab = operands(self.slab, &domain, &strides);
        let job = Job { origin: &origin, along, ..Job::new(&self.slabs.consumer, &domain, &slab, outputs) };
        self.launch(self.slabs.function.as_slice(), &job)
    }

    /// Slabs' results are joined as a binary counter carries. The oldest waits in the outputs themselves.
    fn reduce(&mut self, sequences: Range<usize>) -> Result<()> {
        let slabs = self.slabs;
        let outputs = advanced(self.whole.outputs, slabs.result_sizes(), sequences.start);
        let waiting = self.waiting;
        let place = |depth: usize| match depth {
            0 => outputs.clone(),
            _ => advanced(waiting, slabs.result_sizes(), (depth - 1) * slabs.slab.0),
        };
        let rank = 2 - self.whole.along.axes.len();
        let (origin, domain) = (&[sequences.start][..rank], &[sequences.len()][..rank]);
        let mut depth = 0;
        for (number, part) in (1usize..).zip(slabs.parts()) {
            let is_last = part.end == slabs.sequences().length;
            self.consume(sequences.clone(), part, &place(depth), 0)?;
            for _ in 0..if is_last { depth } else { number.trailing_zeros() as usize } {
                let left = place(depth - 1);
                let pair = operands(&[left.clone(), place(depth)].concat(), domain, &[1][..rank]);
                let job = Job { origin, ..Job::new(&slabs.joiner, domain, &pair, &left) };
                self.launch(slabs.function.as_slice(), &job)?;
                depth -= 1;
            }
            depth += 1;
        }
        Ok(())
    }

    fn select(&mut self, sequences: Range<usize>) -> Result<()> {
        let (slabs, Along { axes, rows: k, pitch }) = (self.slabs, self.whole.along.clone());
        let (by_row, count, parts) = (axes.start == 1, sequences.len(), slabs.waiting());
        let sizes = slabs.result_sizes().map(|size| size / k);
        let outputs = advanced(self.whole.outputs, sizes.clone(), sequences.start * if by_row { k } else { 1 });
        if parts == 0 {
            return self.consume(sequences, 0..slabs.slab.1, &outputs, pitch);
        }
        for (number, part) in slabs.parts().enumerate() {
            let candidates = advanced(self.waiting, sizes.clone(), number * count * k);
            self.consume(sequences.clone(), part, &candidates, if by_row { 1 } else { count })?;
        }
        let (domain, strides, axes) = match by_row {
            true => ([count, parts, k], [k, count * k, 1], 1..3),
            false => ([parts, k, count], [count * k, count, 1], 0..2),
        };
        let strides = strides.map(|stride| stride as isize);
        let candidates = operands(self.waiting, &domain, &strides);
        let along = Along { axes, rows: k, pitch };
        self.launch(&[], &Job { along, ..Job::new(&slabs.joiner, &domain, &candidates, &outputs) })
    }
}
