//! A reduction or top-k of a pairwise fold.
//!
//! The fold's matrix is never whole. It passes through a buffer that fits in cache, one rectangle at a
//! time, and each such rectangle is a slab. A large matrix has too many slabs to list as commands.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Along, Fusion, Input, Job, Operand, Pattern};
use kernelsmith_codegen::geometry::{Sequences, offset, row_major};
use smallvec::SmallVec;

use super::{BufferIds, Pass};
use crate::Result;
use crate::kernel::registry::Registered;

type Addresses = SmallVec<[u64; 4]>;
type Launcher<'a> = &'a mut dyn FnMut(&[&'static Registered], &Job) -> Result<()>;

/// What is made of each sequence of the matrix.
#[derive(Clone, Copy)]
pub enum Summary {
    Reduction(&'static Registered),
    TopK,
}

pub struct Slabs {
    /// Its fusion gives the matrix, and its outputs take the results of the summary.
    pub fold: Box<Pass>,
    pub summary: Summary,
    /// Summarises one slab.
    pub consumer: Fusion,
    /// Joins the results of several slabs.
    pub joiner: Fusion,
    /// The most sequences in a slab.
    pub most_sequences: usize,
    /// The most elements of each sequence in a slab.
    pub most_elements: usize,
    /// A buffer for each component of a slab.
    pub slab: BufferIds,
    /// A buffer for each component of the results that wait to be joined, if any have to.
    pub waiting: BufferIds,
}

impl Slabs {
    pub fn sequences(&self) -> Sequences {
        Sequences::new(&self.fold.domain, self.fold.along.axes.clone())
    }

    pub fn value_sizes(&self) -> impl Iterator<Item = usize> + Clone {
        self.consumer.inputs.iter().map(|input| input.element().size())
    }

    /// The bytes of one result, in each component. Top-k gives an index beside each value.
    fn result_sizes(&self) -> impl Iterator<Item = usize> + Clone {
        self.value_sizes().chain(matches!(self.summary, Summary::TopK).then_some(size_of::<usize>()))
    }

    /// How many slabs each sequence is spread over.
    pub fn part_count(&self) -> usize {
        self.sequences().length.div_ceil(self.most_elements)
    }

    /// Top-k cuts a sequence evenly, so that each part has at least k elements.
    fn parts(&self) -> impl Iterator<Item = Range<usize>> {
        let (length, count) = (self.sequences().length, self.part_count());
        let cut = move |number: usize| match self.summary {
            Summary::TopK => number * length / count,
            Summary::Reduction(_) => length.min(number * self.most_elements),
        };
        (0..count).map(move |number| cut(number)..cut(number + 1))
    }

    /// `whole` is the fold over all of the matrix, and `addresses` are those of the program's buffers.
    pub(super) fn for_each_job(&self, whole: Job, addresses: &[u64], launch: Launcher) -> Result<()> {
        let locate = |buffers: &BufferIds| buffers.iter().map(|buffer| addresses[*buffer]).collect();
        let mut walk = Walk { slabs: self, whole, slab: locate(&self.slab), waiting: locate(&self.waiting), launch };
        let count = self.sequences().count();
        (0..count).step_by(self.most_sequences).try_for_each(|first| {
            let sequences = first..count.min(first + self.most_sequences);
            match self.summary {
                Summary::Reduction(function) => walk.reduce(function, sequences),
                Summary::TopK if self.fold.along.k == 0 => Ok(()),
                Summary::TopK => walk.select(sequences),
            }
        })
    }
}

struct Walk<'a> {
    slabs: &'a Slabs,
    whole: Job<'a>,
    slab: Addresses,
    waiting: Addresses,
    launch: Launcher<'a>,
}

fn advanced(starts: &[u64], sizes: impl Iterator<Item = usize>, count: usize) -> Addresses {
    starts.iter().zip(sizes).map(|(start, size)| start + (size * count) as u64).collect()
}

fn operands<'a>(starts: &[u64], shape: &'a [usize], strides: &'a [isize]) -> Vec<Operand<'a>> {
    starts.iter().map(|address| Operand { address: *address, shape, strides, ..Operand::default() }).collect()
}

impl Walk<'_> {
    /// Computes a rectangle of the matrix into the slab, after `filled` values.
    fn fold(&mut self, sides: [Range<usize>; 2], filled: usize) -> Result<()> {
        let (corner, domain) = (sides.clone().map(|side| side.start), sides.map(|side| side.len()));
        let (fusion, mut operands) = (self.whole.fusion, self.whole.operands.to_vec());
        let Pattern::Pairwise { left, .. } = fusion.pattern else { unreachable!("it is a fold") };
        let shapes = domain.map(|rows| [rows, operands[left].shape[1]]);
        for (index, (input, operand)) in fusion.inputs.iter().zip(&mut operands).enumerate() {
            let skipped = match input {
                Input::Array(ty) => offset(&corner, operand.strides) * ty.size() as isize,
                Input::Position => offset(&corner, operand.strides),
                Input::Rows(ty) => {
                    let side = usize::from(index != left);
                    operand.shape = &shapes[side];
                    corner[side] as isize * operand.strides[0] * ty.size() as isize
                }
                Input::Constant(_) | Input::View(..) => 0,
                Input::Window(..) | Input::Halo(..) | Input::StepNumber | Input::Stepwise(..) => {
                    unreachable!("a fold is fused with no stencil")
                }
            };
            operand.address = operand.address.wrapping_add_signed(skipped as i64);
        }
        let outputs = advanced(&self.slab, self.slabs.value_sizes(), filled);
        let job = Job { corner: &corner, ..Job::new(fusion, &domain, &operands, &outputs) };
        (self.launch)(&self.slabs.fold.functions, &job)
    }

    /// Computes one slab, and what the consumer makes of it.
    fn consume(&mut self, sequences: Range<usize>, part: Range<usize>, outputs: &[u64], pitch: usize) -> Result<()> {
        let (along, width) = (Along { pitch, ..self.whole.along.clone() }, self.whole.domain[1]);
        let sides = if along.axes == (0..1) { [part.clone(), sequences] } else { [sequences, part.clone()] };
        if along.axes.len() == 2 {
            // The one sequence runs through all rows, so a part may start and end in the middle of one.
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

        let (corner, domain) = (sides.clone().map(|side| side.start), sides.map(|side| side.len()));
        let strides = row_major(&domain);
        let slab = operands(&self.slab, &domain, &strides);
        let job = Job { corner: &corner, along, ..Job::new(&self.slabs.consumer, &domain, &slab, outputs) };
        match self.slabs.summary {
            Summary::Reduction(function) => (self.launch)(&[function], &job),
            Summary::TopK => (self.launch)(&[], &job),
        }
    }

    /// Reduces these sequences a slab at a time. Two results are joined whenever they cover equally many slabs,
    /// like the carries of a binary counter. The oldest result waits in the outputs themselves.
    fn reduce(&mut self, function: &'static Registered, sequences: Range<usize>) -> Result<()> {
        let (slabs, waiting) = (self.slabs, self.waiting.clone());
        let outputs = advanced(self.whole.outputs, slabs.result_sizes(), sequences.start);
        let place = |depth: usize| match depth {
            0 => outputs.clone(),
            _ => advanced(&waiting, slabs.result_sizes(), (depth - 1) * slabs.most_sequences),
        };
        let rank = 2 - self.whole.along.axes.len();
        let (corner, domain) = (&[sequences.start][..rank], &[sequences.len()][..rank]);
        let mut depth = 0;
        for (number, part) in (1usize..).zip(slabs.parts()) {
            let is_last = part.end == slabs.sequences().length;
            self.consume(sequences.clone(), part, &place(depth), 0)?;
            for _ in 0..if is_last { depth } else { number.trailing_zeros() as usize } {
                let left = place(depth - 1);
                let pair = operands(&[left.clone(), place(depth)].concat(), domain, &[1][..rank]);
                (self.launch)(&[function], &Job { corner, ..Job::new(&slabs.joiner, domain, &pair, &left) })?;
                depth -= 1;
            }
            depth += 1;
        }
        Ok(())
    }

    /// Each slab gives k candidates for each sequence, and one more launch chooses among those.
    fn select(&mut self, sequences: Range<usize>) -> Result<()> {
        let (slabs, Along { axes, k, pitch, .. }) = (self.slabs, self.whole.along.clone());
        let (by_row, count, parts) = (axes.start == 1, sequences.len(), slabs.part_count());
        let outputs = advanced(self.whole.outputs, slabs.result_sizes(), sequences.start * if by_row { k } else { 1 });
        if parts == 1 {
            return self.consume(sequences, 0..slabs.most_elements, &outputs, pitch);
        }
        for (number, part) in slabs.parts().enumerate() {
            let candidates = advanced(&self.waiting, slabs.result_sizes(), number * count * k);
            self.consume(sequences.clone(), part, &candidates, if by_row { 1 } else { count })?;
        }
        let (domain, strides, axes) = match by_row {
            true => ([count, parts, k], [k, count * k, 1], 1..3),
            false => ([parts, k, count], [count * k, count, 1], 0..2),
        };
        let strides = strides.map(|stride| stride as isize);
        let candidates = operands(&self.waiting, &domain, &strides);
        let along = Along { axes, ..self.whole.along.clone() };
        (self.launch)(&[], &Job { along, ..Job::new(&slabs.joiner, &domain, &candidates, &outputs) })
    }
}
