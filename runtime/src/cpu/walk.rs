//! How a pass is walked: the order of its positions, and how each input is read in that order.
//!
//! None of this depends on an address, so it is worked out once and kept as the pass's memo.

use kernelsmith_codegen::fusion::{Fusion, Input, Pattern, Source};
use kernelsmith_codegen::geometry::{Sequences, Shape, Strides, collapse, is_dense};
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::blocks::BLOCK;
use super::placing::Placing;
use super::step::Step;
use super::threads::PARALLEL_WORK;
use super::{Work, ahead, strided};
use crate::backend::Memo;
use crate::backend::host::frame::Numbering;
use crate::ground::host_memory::CACHE_LINE;

/// Rows at least this long are taken one at a time, so that those with unit stride need no copy.
const LONG_ROW: usize = 256;
/// Blocks of small elements are made longer, until their scratch takes this much of the first-level cache.
const SCRATCH_BYTES: usize = 16 << 10;
/// A band of a transposed stream reads this many bytes at each position of its rows, if it can.
pub const BAND_DEPTH_BYTES: usize = 4 * CACHE_LINE;
/// A band that has whole rows should stay in the second-level cache.
const BAND_BYTES: usize = 256 << 10;

/// What a memo holds, which is made there if this is the pass's first job.
#[inline]
pub fn kept_in<T: 'static>(memo: &mut Memo, make: impl FnOnce() -> T) -> &T {
    memo.get_or_insert_with(|| Box::new(make())).downcast_ref().expect("the memo is this backend's")
}

pub struct Walk {
    /// The domain in the walk's order, with axes merged where every stream allows it.
    pub shape: Shape,
    pub streams: Vec<Stream>,
    pub numbering: Numbering,
    /// The steps to run.
    pub steps: Vec<Step>,
    /// The steps whose results are the same at every position. Each is run once, to fill its strands.
    pub uniform_steps: Vec<Step>,
    /// The most positions in a block that needs scratch.
    pub block: usize,
    /// The axis along which a transposed stream is dense, if there is one and the rows are long.
    pub crossing: Option<usize>,
    pub outputs: Vec<Output>,
    /// The bytes that each output takes at a position.
    pub output_sizes: SmallVec<[usize; 4]>,
    /// It is set if the outputs are not dense.
    pub placing: Option<Placing>,
    /// For a stencil over a batch of volumes, the cells in each.
    pub volume: Option<usize>,
    /// If every output can be written where it belongs, nothing else passes through scratch.
    pub is_lean: bool,
    /// The work at each position, in about the time that a byte of traffic takes.
    pub work_per_position: usize,
    /// Whether its arrays are too large for the cache, and its kernels cheap enough to wait for them.
    pub fetches_ahead: bool,
    /// Whether a block can fail and then be replayed, for which its inputs must be as they were.
    pub may_replay: bool,
}

pub struct Output {
    pub source: Source,
    /// Its number among the frame's values.
    pub value: usize,
    /// A loop computes it, and so could write it straight to its place.
    pub is_computed: bool,
}

/// An input that has a value of its own at each position.
pub struct Stream {
    pub input: usize,
    pub access: Access,
    pub size: usize,
    pub strides: Strides,
    /// Whether every row has the same values.
    pub is_periodic: bool,
}

impl Stream {
    #[inline]
    pub fn stride_in_row(&self) -> isize {
        self.strides[self.strides.len() - 1]
    }

    /// If each element of a row is in a cache line of its own, an axis whose neighbours share those lines.
    pub fn crossing(&self) -> Option<usize> {
        let bytes = |stride: isize| stride.unsigned_abs() * self.size;
        let is_scattered = self.access == Access::Strided && bytes(self.stride_in_row()) >= CACHE_LINE;
        self.strides.iter().position(|stride| is_scattered && (1..CACHE_LINE).contains(&bytes(*stride)))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Dense,
    /// The same at every position.
    Uniform,
    Strided,
    /// Its values are its offsets.
    Position,
}

impl Walk {
    /// Positions count through the domain's axes in this order.
    pub fn new(work: Work, order: impl Iterator<Item = usize> + Clone) -> Self {
        let job = work.job();
        let inputs = || (0..job.operands.len()).filter(|input| job.fusion.inputs[*input].is_stream());
        let mut strides: SmallVec<[Strides; 4]> =
            inputs().map(|input| order.clone().map(|axis| job.operands[input].strides[axis]).collect()).collect();
        let shape = collapse(&order.map(|axis| job.domain[axis]).collect::<Shape>(), &mut strides);
        let stream = |(input, strides): (usize, Strides)| {
            let access = match job.fusion.inputs[input] {
                Input::Position => Access::Position,
                _ if is_dense(&shape, &strides) => Access::Dense,
                _ if strides.iter().all(|stride| *stride == 0) => Access::Uniform,
                _ => Access::Strided,
            };
            let is_periodic = strides[..strides.len() - 1].iter().all(|stride| *stride == 0);
            Stream { input, access, size: job.fusion.inputs[input].element().size(), strides, is_periodic }
        };
        let streams: Vec<_> = inputs().zip(strides).map(stream).collect();

        // A pairwise fold has loops of its own, and only what follows it is run here.
        let (fusion, mut numbering) = (job.fusion, Numbering::new(work));
        let first_step = usize::from(matches!(fusion.pattern, Pattern::Pairwise { .. }));
        let is_uniform = |input: usize| match &fusion.inputs[input] {
            Input::Constant(_) => true,
            _ => streams.iter().any(|stream| stream.input == input && stream.access == Access::Uniform),
        };
        let mut steps: Vec<_> =
            (first_step..fusion.steps.len()).map(|step| Step::new(work, step, is_uniform)).collect();
        // A block never spans two long rows.
        let has_long_rows = shape.len() > 1 && shape[shape.len() - 1] >= LONG_ROW;
        let in_row = |input: usize| {
            streams.iter().find(|stream| stream.input == input && has_long_rows).map(Stream::stride_in_row)
        };
        let repeats = |input: usize| is_uniform(input) || in_row(input) == Some(0);
        for (index, input) in fusion.inputs.iter().enumerate() {
            let is_output = fusion.outputs.contains(&Source::Input(index));
            if !is_output && (repeats(index) || !input.is_stream()) {
                numbering.longest[index] = 1;
            }
        }
        for step in &steps {
            for (component, source) in fusion.steps[step.number].arguments.iter().enumerate() {
                if let Some(input) = source.input().filter(|input| repeats(*input)) {
                    numbering.longest[input] = numbering.longest[input].max(step.needs(component));
                }
            }
        }
        steps.iter_mut().for_each(|step| step.fit(work, &numbering));
        let uniform_steps = take_uniform_steps(fusion, &mut steps, is_uniform);
        let output = |&source: &Source| {
            let is_result = matches!(source, Source::Step { step, .. } if step >= first_step);
            Output {
                source,
                value: numbering.value(source),
                is_computed: is_result && !matches!(fusion.type_of(source), Type::View(..)),
            }
        };
        let outputs: Vec<_> = fusion.outputs.iter().map(output).collect();

        let results: usize = fusion.steps.iter().map(|step| step.kernel.results.len()).sum();
        let is_copied = |stream: &&Stream| {
            let is_in_place =
                stream.access == Access::Dense || (stream.access == Access::Strided && in_row(stream.input) == Some(1));
            !is_in_place && numbering.longest[stream.input] == usize::MAX
        };
        let is_filled = |input: &usize| {
            matches!(fusion.inputs[*input], Input::Constant(_)) && numbering.longest[*input] == usize::MAX
        };
        let copied = streams
            .iter()
            .filter(is_copied)
            .map(|stream| stream.input)
            .chain((0..fusion.inputs.len()).filter(is_filled));
        let is_lean = (0..outputs.len()).all(|index| !fusion.outputs[..index].contains(&fusion.outputs[index]))
            && outputs.iter().filter(|output| output.is_computed).count() == results
            && copied.clone().next().is_none();
        // A stencil's calls are costly to start, and its results mostly go straight to their place.
        let passing = fusion.steps.len() - usize::from(fusion.pattern == Pattern::Stencil);
        let computed = fusion.steps[..passing].iter().flat_map(|step| &step.kernel.results);
        let scratch_bytes: usize =
            copied.map(|input| fusion.inputs[input].element()).chain(computed).map(Type::size).sum();
        let block = (SCRATCH_BYTES / scratch_bytes.max(1)).clamp(BLOCK, 4 * BLOCK) / BLOCK * BLOCK;
        let crossing = streams.iter().find_map(Stream::crossing).filter(|_| shape[shape.len() - 1] >= LONG_ROW);

        let output_sizes = work.output_sizes();
        let read: usize = fusion.inputs.iter().map(|input| input.element().size()).sum();
        // A cheap kernel is vectorised. A high cost usually means a loop, which takes far longer than the cost
        // says.
        let cost = fusion.cost().min(1000);
        let work_per_position = (read + 2 * output_sizes.iter().sum::<usize>() + cost * cost / 16).max(1);
        let fetches_ahead = ahead::is_far(job.count().saturating_mul(read + output_sizes.iter().sum::<usize>()))
            && crossing.is_none()
            && steps.iter().all(|step| step.loops.lockstep.is_none() && step.stencil.is_none());
        Self {
            shape,
            streams,
            steps,
            uniform_steps,
            block,
            crossing,
            numbering,
            outputs,
            output_sizes,
            placing: Placing::of(job),
            volume: job.grid().filter(|grid| grid.len() > 3).map(|grid| grid[1..].iter().product()),
            is_lean,
            work_per_position,
            fetches_ahead,
            may_replay: fusion.can_fail(),
        }
    }

    pub fn row_major(work: Work) -> Self {
        Self::new(work, 0..work.job().domain.len())
    }

    /// A walk that takes one whole sequence after another.
    pub fn along_sequences(work: Work) -> Self {
        let axes = work.job().along.axes.clone();
        Self::new(work, (0..axes.start).chain(axes.end..work.job().domain.len()).chain(axes))
    }

    /// A walk in which the largest input is read as densely as the order of the results allows. It comes with the
    /// shape of the sequences in that walk.
    pub fn for_reduction(work: Work, any_order: bool) -> (Self, Sequences) {
        let (job, own) = (work.job(), work.job().sequences());
        let (rank, axes) = (job.domain.len(), job.along.axes.clone());
        let varies = |input: usize, axis: &usize| job.domain[*axis] > 1 && job.operands[input].strides[*axis] != 0;
        let densest = |input: usize| {
            let varying = (0..rank).rev().filter(|axis| varies(input, axis));
            varying.min_by_key(|axis| job.operands[input].strides[*axis].unsigned_abs())
        };
        let count =
            |input: usize| (0..rank).filter(|axis| varies(input, axis)).map(|axis| job.domain[axis]).product::<usize>();
        let arrays = job.fusion.streams().filter(|(_, input)| **input != Input::Position).map(|(input, _)| input);
        let largest = arrays.max_by_key(|input| (count(*input), densest(*input)));
        let mut along: Shape = axes.clone().collect();
        if let Some(input) = largest.filter(|_| any_order) {
            let stride = |axis: &usize| job.operands[input].strides[*axis].unsigned_abs();
            along.sort_by_key(|axis| std::cmp::Reverse(if stride(axis) == 0 { usize::MAX } else { stride(axis) }));
        }
        // The other axes keep their order, and this many of them come before the sequence's own.
        let others: Shape = (0..axes.start).chain(axes.end..rank).collect();
        let (before, sequences) = match largest.and_then(densest) {
            Some(axis) if axis < axes.start => (0, Sequences { outer: 1, inner: own.count(), ..own }),
            Some(axis) if axis < axes.end => (others.len(), Sequences { outer: own.count(), inner: 1, ..own }),
            _ => (axes.start, own),
        };
        (Self::new(work, others[..before].iter().chain(&along).chain(&others[before..]).copied()), sequences)
    }

    /// The bytes from each position of an input to the next, if that is the same everywhere and above zero.
    pub fn steady_step(&self, input: usize) -> Option<usize> {
        let stream = self.streams.iter().find(|stream| stream.input == input)?;
        match (stream.access, &stream.strides[..]) {
            (Access::Dense, _) => Some(stream.size),
            (Access::Strided, &[stride @ (1..)]) => Some(stride as usize * stream.size),
            _ => None,
        }
    }

    /// Whether [`Blocks::add`](super::blocks::Blocks::add) can be used.
    pub fn can_sum(&self) -> bool {
        self.steps.last().is_some_and(|last| {
            let results =
                (0..last.function.kernel.results.len()).map(|component| Source::Step { step: last.number, component });
            last.loops.summing.is_some() && results.eq(self.outputs.iter().map(|output| output.source))
        })
    }

    /// How many rows a band of the transposed streams has, if its rows have this many positions.
    pub fn band_height(&self, width: usize) -> usize {
        let crossing =
            self.streams.iter().filter(|stream| self.crossing.is_some() && stream.crossing() == self.crossing);
        let height = |stream: &Stream| {
            let step = stream.strides[stream.crossing().expect("it was tested")].unsigned_abs() * stream.size;
            (BAND_DEPTH_BYTES / step).min(BAND_BYTES / stream.size / width)
        };
        crossing.map(height).min().map_or(0, |height| if height < 4 { 0 } else { 1 << height.ilog2() })
    }

    /// How many positions make a task that is worth handing out, in a pass that takes them in order.
    #[inline]
    pub fn task_length(&self) -> usize {
        let bands =
            if self.crossing.is_some() { 4 * self.band_height(self.row_length()) * self.row_length() } else { 0 };
        (PARALLEL_WORK / 2 / self.work_per_position).max(bands).max(1)
    }

    #[inline]
    pub fn row_length(&self) -> usize {
        self.shape[self.shape.len() - 1]
    }

    /// How many of the `most` positions from `first` on to take together. A block ends with a row if it can.
    #[inline]
    pub fn stretch(&self, first: usize, most: usize) -> usize {
        let most = self.volume.map_or(most, |volume| most.min(volume - first % volume));
        match self.row_length() {
            _ if self.shape.len() == 1 => most,
            row @ LONG_ROW.. => most.min(row - first % row),
            _ if most < self.block => most,
            row => most - (first + most) % row,
        }
    }

    /// The offset of a run's first element, in elements, if the whole run lies in one row.
    #[inline]
    pub fn start_in_row(&self, stream: &Stream, first: usize, length: usize) -> Option<isize> {
        let (mut rest, mut start) = (first, 0);
        for (extent, stride) in self.shape[1..].iter().zip(&stream.strides[1..]).rev() {
            (rest, start) = (rest / extent, start + (rest % extent) as isize * stride);
        }
        (first % self.row_length() + length <= self.row_length()).then(|| start + rest as isize * stream.strides[0])
    }

    /// Gives the address of a run of a stream's values, if they are dense in memory and need no copy.
    #[inline]
    pub fn find(&self, work: Work, stream: &Stream, first: usize, length: usize) -> Option<*mut u8> {
        let start = match stream.access {
            Access::Dense => first as isize,
            Access::Strided if stream.stride_in_row() == 1 => self.start_in_row(stream, first, length)?,
            Access::Strided | Access::Uniform | Access::Position => return None,
        };
        Some((work.job().operands[stream.input].address as *mut u8).wrapping_offset(start * stream.size as isize))
    }

    /// Copies a run of a stream to a dense strand.
    ///
    /// # Safety
    /// The walk is for this work. The positions are in the domain, and the strand has room for them.
    pub unsafe fn fetch(&self, work: Work, stream: &Stream, first: usize, length: usize, strand: *mut u8) {
        let address = work.job().operands[stream.input].address;
        if stream.access != Access::Position {
            // SAFETY: the caller's promise, and the strides walk the array over the domain.
            return unsafe {
                strided::gather(
                    strand,
                    address as *const u8,
                    stream.size,
                    (&self.shape, &stream.strides),
                    first,
                    length,
                )
            };
        }
        let [down, across] = strided::last_two(&stream.strides).map(|stride| stride as usize);
        strided::for_each_rectangle(&self.shape, &stream.strides, first, length, |done, start, [rows, columns]| {
            let (to, first) =
                (strand.cast::<usize>().wrapping_add(done), (address as usize).wrapping_add_signed(start));
            // SAFETY: the caller's promise.
            unsafe {
                if columns < 8 && rows > columns {
                    (0..columns).for_each(|x| {
                        count_up(to.add(x), columns, first.wrapping_add(x.wrapping_mul(across)), down, rows)
                    });
                } else {
                    (0..rows).for_each(|y| {
                        count_up(to.add(y * columns), 1, first.wrapping_add(y.wrapping_mul(down)), across, columns)
                    });
                }
            }
        });
    }
}

/// Takes out the steps that read nothing which varies, such as the quotient in `a / b * &x`. Only those that cannot fail,
/// and that serve a later step, are taken.
fn take_uniform_steps(fusion: &Fusion, steps: &mut Vec<Step>, is_uniform: impl Fn(usize) -> bool) -> Vec<Step> {
    let mut taken = Vec::new();
    let can_take = |step: &mut Step| {
        let is_same = |source: &Source| match *source {
            Source::Input(input) => is_uniform(input),
            Source::Step { step, .. } => taken.contains(&step),
        };
        let is_own = |source: &Source| matches!(source, Source::Step { step: number, .. } if *number == step.number);
        let is_taken = step.number + 1 < fusion.steps.len()
            && step.function.kernel.sites().is_empty()
            && fusion.steps[step.number].arguments.iter().all(is_same)
            && !fusion.outputs.iter().any(is_own);
        taken.extend(is_taken.then_some(step.number));
        is_taken
    };
    steps.extract_if(.., can_take).collect()
}

/// Writes `count` numbers that change by `step`, `stride` places apart. A step down has wrapped around.
///
/// # Safety
/// There is room for them.
#[inline(always)]
unsafe fn count_up(to: *mut usize, stride: usize, mut number: usize, step: usize, count: usize) {
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe { to.add(index * stride).write(number) };
        number = number.wrapping_add(step);
    }
}
