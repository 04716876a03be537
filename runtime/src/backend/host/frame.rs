//! One thread's strands for a fusion: where each input and intermediate value is, and scratch for it.

use std::ops::Range;

use kernelsmith_codegen::fusion::{Input, Source};
use kernelsmith_codegen::geometry::is_dense;
use kernelsmith_codegen::types::Type;
use smallvec::SmallVec;

use super::strided;
use crate::Result;
use crate::backend::Work;
use crate::backend::host::strided::{PREFETCHED_BYTES, lines};
use crate::ground::host_memory::{CACHE_LINE, HostMemory, prefetch};
use crate::kernel::entry::{Block, BlockFn, Grid};
use crate::kernel::strands::{Row, Whole};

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
    /// For each step, the values that it is given and those that it computes.
    steps: Vec<(Vec<usize>, Range<usize>)>,
    grid: Grid,
}

impl Numbering {
    pub fn new(work: Work) -> Self {
        let (fusion, operands) = (work.job().fusion, work.job().operands);
        let types =
            fusion.inputs.iter().map(Input::element).chain(fusion.steps.iter().flat_map(|step| &step.kernel.results));
        let sizes = types.map(|ty| if matches!(ty, Type::View(..)) { size_of::<Row>() } else { ty.size() }).collect();
        let mut numbering = Self { sizes, steps: Vec::new(), grid: Grid { shape: [1; 3], radius: [0; 3] } };
        for step in &fusion.steps {
            let first = numbering.steps.last().map_or(operands.len(), |(_, results)| results.end);
            let arguments = step.arguments.iter().map(|source| numbering.value(*source)).collect();
            numbering.steps.push((arguments, first..first + step.kernel.results.len()));
        }
        for (input, operand) in fusion.inputs.iter().zip(operands) {
            let (Input::Window(_, radius), grid) = (input, &mut numbering.grid) else { continue };
            for (axis, (length, radius)) in (3 - radius.len()..).zip(operand.shape.iter().zip(*radius)) {
                (grid.shape[axis], grid.radius[axis]) = (*length, grid.radius[axis].max(*radius));
            }
        }
        numbering
    }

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
    _wholes: Vec<Whole<'a>>,
}

impl<'a> Frame<'a> {
    /// Makes a frame with scratch memory for `capacity` positions. The scratch of a constant input is filled
    /// here, once.
    #[inline]
    pub fn new(work: Work<'a>, numbering: &'a Numbering, capacity: usize) -> Result<Self> {
        let scratch = Scratch::new(numbering.sizes.iter().map(|size| size * capacity))?;
        let (mut pointers, mut wholes) = (Pointers::from_slice(&scratch.strands), Vec::new());
        for (index, (input, operand)) in work.job().fusion.inputs.iter().zip(work.job().operands).enumerate() {
            match input {
                // SAFETY: the strand has room for `capacity` of these.
                Input::Constant(_) => unsafe {
                    strided::copy(pointers[index], 1, operand.bytes.as_ptr(), 0, numbering.sizes[index], capacity)
                },
                Input::View(..) => wholes.push(Whole { operand, input: index, radius: &[] }),
                Input::Window(_, radius) => wholes.push(Whole { operand, input: index, radius }),
                Input::Array(_) | Input::Position | Input::Rows(_) => {}
                Input::Halo(..) | Input::StepNumber | Input::Stepwise(..) => {
                    unreachable!("the host takes a time block one kernel at a time")
                }
            }
        }
        wholes.iter().for_each(|whole| pointers[whole.input] = std::ptr::from_ref(whole).cast_mut().cast());
        Ok(Self { work, numbering, pointers, scratch, _wholes: wholes })
    }

    #[inline]
    pub fn arguments(&self, step: usize) -> Pointers {
        let mut arguments = Pointers::new();
        self.numbering.steps[step].0.iter().for_each(|value| arguments.push(self.pointers[*value]));
        arguments
    }

    #[inline]
    pub fn results(&self, step: usize) -> &[*mut u8] {
        &self.pointers[self.numbering.steps[step].1.clone()]
    }

    /// # Safety
    /// `run` is the step's own, and its argument and result strands hold `length` values.
    pub unsafe fn call(&self, step: usize, run: BlockFn, first: usize, length: usize) {
        let arguments = self.arguments(step);
        // SAFETY: the caller's promise.
        unsafe {
            run(&Block {
                arguments: &arguments,
                results: self.results(step),
                first,
                length,
                grid: &self.numbering.grid,
            })
        }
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
            Type::View(element, rank) => {
                // SAFETY: the strand of a view holds rows.
                let (rows, shape) =
                    (unsafe { std::slice::from_raw_parts(from.cast::<Row>(), length) }, job.row_shape(output));
                let strides = |input: usize| &job.operands[input].strides[job.operands[input].strides.len() - rank..];
                let dense = job.fusion.view_sources(output).all(|input| is_dense(shape, strides(input)));
                let usual_source = job.fusion.view_sources(output).next();
                for (index, row) in rows.iter().enumerate() {
                    // The row's size comes from the kernel's description, which a macro that hides
                    // code from the attribute could make untrue.
                    assert!(
                        usual_source == Some(row.input)
                            || job.fusion.view_sources(output).any(|input| input == row.input)
                    );
                    let to = to.wrapping_add(index * size);
                    if dense {
                        if let Some(later) = rows.get(index + ROWS_AHEAD) {
                            lines(later.data, size.min(PREFETCHED_BYTES)).for_each(prefetch);
                        }
                        // SAFETY: a view's indices were checked, so the row is inside its array.
                        unsafe { to.copy_from_nonoverlapping(row.data, size) };
                    } else {
                        // SAFETY: as above.
                        unsafe {
                            strided::gather(
                                to,
                                row.data,
                                element.size(),
                                (shape, strides(row.input)),
                                0,
                                size / element.size(),
                            )
                        };
                    }
                }
            }
            // SAFETY: the caller's promise.
            _ => unsafe { to.copy_from_nonoverlapping(from, size * length) },
        }
    }
}

/// How many rows ahead a gather prefetches. Its rows lie far apart, so the processor cannot guess the next
/// ones.
const ROWS_AHEAD: usize = 8;
