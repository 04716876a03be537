//! One thread's strands for a fusion: where each input and intermediate value is, and scratch for it.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Operand, Source};
use kernelsmith_codegen::geometry::padded;
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::rows::copy_rows;
use super::strided;
use crate::Result;
use crate::backend::Work;
use crate::ground::host_memory::{CACHE_LINE, HostMemory};
use crate::kernel::entry::{Block, BlockFn};
use crate::kernel::strands::{Cells, Row, Whole};

pub type Pointers = SmallVec<[*mut u8; 8]>;

/// Scratch for several strands, in one allocation.
pub struct Scratch {
    pub strands: Pointers,
    _memory: HostMemory,
}

impl Scratch {
    #[inline]
    pub fn new(bytes: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        // The extra line keeps strands whose size is a power of two out of each other's cache sets.
        let padded = bytes.map(|bytes| bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE);
        let memory = HostMemory::new(padded.clone().sum())?;
        let (mut strands, mut next) = (Pointers::new(), memory.pointer());
        for bytes in padded {
            strands.push(next);
            next = next.wrapping_add(bytes);
        }
        Ok(Self { strands, _memory: memory })
    }
}

/// Each strand, so many values on.
#[inline]
pub fn advanced(strands: &[*mut u8], sizes: &[usize], values: usize) -> Pointers {
    let mut advanced = Pointers::new();
    for (strand, size) in strands.iter().zip(sizes) {
        advanced.push(strand.wrapping_add(values * size));
    }
    advanced
}

#[inline]
pub fn pointers(addresses: &[u64]) -> Pointers {
    let mut pointers = Pointers::new();
    addresses.iter().for_each(|address| pointers.push(*address as *mut u8));
    pointers
}

/// How a fusion's values are numbered: first its inputs, and then each step's results. It holds no
/// address, so one serves every job of a pass.
pub struct Numbering {
    /// The bytes that each value takes at a position.
    sizes: Vec<usize>,
    /// For each value, the most elements that any loop reads from its strand. Few are needed of one that repeats.
    pub longest: Vec<usize>,
    /// For each step, the values that it is given and those that it computes.
    steps: Vec<(Vec<usize>, Range<usize>)>,
}

impl Numbering {
    pub fn new(work: Work) -> Self {
        let (fusion, operands) = (work.job().fusion, work.job().operands);
        let types =
            fusion.inputs.iter().map(Input::element).chain(fusion.steps.iter().flat_map(|step| &step.kernel.results));
        let sizes =
            types.map(|ty| if matches!(ty, Type::View(..)) { size_of::<Row>() } else { ty.size() }).collect::<Vec<_>>();
        let mut numbering = Self { longest: vec![usize::MAX; sizes.len()], sizes, steps: Vec::new() };
        for step in &fusion.steps {
            let first = numbering.steps.last().map_or(operands.len(), |(_, results)| results.end);
            let arguments = step.arguments.iter().map(|source| numbering.value(*source)).collect();
            numbering.steps.push((arguments, first..first + step.kernel.results.len()));
        }
        numbering
    }

    /// How many values a strand needs, to serve this many positions.
    #[inline]
    pub fn copies(&self, value: usize, positions: usize) -> usize {
        self.longest[value].min(positions)
    }

    #[inline]
    pub fn value(&self, source: Source) -> usize {
        match source {
            Source::Input(input) => input,
            Source::Step { step, component } => self.steps[step].1.start + component,
        }
    }
}

pub struct Frame<'a> {
    pub work: Work<'a>,
    pub numbering: &'a Numbering,
    /// Where each value's strand is.
    pub pointers: Pointers,
    pub scratch: Scratch,
    /// The strands of the step that is about to run.
    gathered: Pointers,
    wholes: Vec<Whole<'a>>,
}

fn whole<'a>(work: Work, operand: &'a Operand<'a>, input: usize, radius: &'a [usize]) -> Whole<'a> {
    let [planes, rows, _] = padded(operand.strides, 0);
    // The stencils of one pass that have windows of one rank all have the same section.
    let mut sections = work.functions().iter().filter_map(|function| function.kernel.section());
    let section = sections.find(|(_, rank)| *rank == radius.len()).map(|(section, _)| section);
    Whole {
        operand,
        input,
        radius,
        section,
        cells: Cells { origin: operand.address as *const u8, pitches: [planes, rows] },
    }
}

impl<'a> Frame<'a> {
    /// Makes a frame with scratch memory for `capacity` positions. The scratch of a constant input is filled
    /// here, once.
    #[inline]
    pub fn new(work: Work<'a>, numbering: &'a Numbering, capacity: usize) -> Result<Self> {
        let scratch = Scratch::new(
            (0..numbering.sizes.len()).map(|value| numbering.sizes[value] * numbering.copies(value, capacity)),
        )?;
        let (mut pointers, mut wholes) = (Pointers::from_slice(&scratch.strands), Vec::new());
        for (index, (input, operand)) in work.job().fusion.inputs.iter().zip(work.job().operands).enumerate() {
            match input {
                // SAFETY: the strand has room for `capacity` of these.
                Input::Constant(_) => unsafe {
                    strided::copy(
                        pointers[index],
                        1,
                        operand.bytes.as_ptr(),
                        0,
                        numbering.sizes[index],
                        numbering.copies(index, capacity),
                    )
                },
                Input::View(..) => wholes.push(whole(work, operand, index, &[])),
                Input::Window(_, radius) => wholes.push(whole(work, operand, index, radius)),
                Input::Array(_) | Input::Position | Input::Rows(_) => {}
                Input::Halo(..) | Input::StepNumber | Input::Stepwise(..) => {
                    unreachable!("the host takes a time block one kernel at a time")
                }
            }
        }
        wholes.iter().for_each(|whole| pointers[whole.input] = std::ptr::from_ref(whole).cast_mut().cast());
        Ok(Self { work, numbering, pointers, scratch, gathered: Pointers::new(), wholes })
    }

    /// A cell has only three coordinates, so the windows over a batch of volumes are moved to each volume in turn.
    pub fn enter_volume(&mut self, item: usize) {
        for whole in self.wholes.iter_mut().filter(|whole| !whole.radius.is_empty()) {
            let skipped = item as isize * whole.operand.strides[0] * self.numbering.sizes[whole.input] as isize;
            whole.cells.origin = (whole.operand.address as *const u8).wrapping_offset(skipped);
        }
        self.wholes.iter().for_each(|whole| self.pointers[whole.input] = std::ptr::from_ref(whole).cast_mut().cast());
    }

    #[inline]
    pub fn arguments(&self, step: usize) -> Pointers {
        let mut arguments = Pointers::new();
        self.numbering.steps[step].0.iter().for_each(|value| arguments.push(self.pointers[*value]));
        arguments
    }

    /// A block of one row for a step. Its list of arguments is kept here, since moving one costs as much as making it.
    /// The `extra` strands follow the step's own arguments.
    #[inline]
    pub fn block(&mut self, step: usize, length: usize, extra: &[*mut u8]) -> Block<'_> {
        let ((arguments, results), pointers) = (&self.numbering.steps[step], &self.pointers[..]);
        let count = arguments.len() + extra.len();
        if self.gathered.len() < count {
            self.gathered.resize(count, std::ptr::null_mut());
        }
        let gathered = &mut self.gathered[..count];
        gathered.iter_mut().zip(arguments).for_each(|(strand, value)| *strand = pointers[*value]);
        gathered[arguments.len()..].iter_mut().zip(extra).for_each(|(strand, extra)| *strand = *extra);
        Block::of(gathered, &pointers[results.clone()], length)
    }

    #[inline]
    pub fn results(&self, step: usize) -> &[*mut u8] {
        &self.pointers[self.numbering.steps[step].1.clone()]
    }

    /// Runs a step at one position.
    ///
    /// # Safety
    /// `run` is the step's own, and its argument and result strands hold a value.
    pub unsafe fn call(&self, step: usize, run: BlockFn, coordinates: &[usize]) {
        let arguments = self.arguments(step);
        // SAFETY: the caller's promise.
        unsafe { run(&Block { corner: padded(coordinates, 0), ..Block::of(&arguments, self.results(step), 1) }) }
    }

    /// Copies an output's `length` values to where they belong, unless they were computed there.
    ///
    /// # Safety
    /// The values have been computed, and `to` has room for them.
    pub unsafe fn deliver(&self, output: Source, to: *mut u8, length: usize) {
        let (job, from) = (self.work.job(), self.pointers[self.numbering.value(output)]);
        let size = self.work.output_size(output);
        match job.fusion.type_of(output) {
            _ if from == to || size == 0 => {}
            // SAFETY: the strand of a view holds rows, and the caller promised the room.
            Type::View(..) => unsafe { copy_rows(job, output, std::slice::from_raw_parts(from.cast(), length), to) },
            // SAFETY: the caller's promise.
            _ => unsafe { to.copy_from_nonoverlapping(from, size * length) },
        }
    }
}
