//! One thread's strands for a fusion: where each input and intermediate value is, and scratch for it.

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
    pub fn new(bytes: impl Iterator<Item = usize> + Clone) -> Result<Self> {
        // The extra line keeps strands whose size is a power of two out of each other's cache sets.
        let padded = bytes.map(|bytes| bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE);
        let memory = HostMemory::new(padded.clone().sum())?;
        let starts =
            padded.scan(memory.pointer(), |next, bytes| Some(std::mem::replace(next, next.wrapping_add(bytes))));
        Ok(Self { strands: starts.collect(), _memory: memory })
    }
}

/// Each strand, so many values on.
pub fn advanced(strands: &[*mut u8], sizes: &[usize], values: usize) -> Pointers {
    let mut strands = Pointers::from_slice(strands);
    strands.iter_mut().zip(sizes).for_each(|(strand, size)| *strand = strand.wrapping_add(values * size));
    strands
}

pub fn pointers(addresses: &[u64]) -> Pointers {
    addresses.iter().map(|address| *address as *mut u8).collect()
}

/// The bytes that one value takes in a strand.
pub fn strand_size(ty: &Type) -> usize {
    if matches!(ty, Type::View(..)) { size_of::<Row>() } else { ty.size() }
}

pub struct Frame<'a> {
    pub work: Work<'a>,
    /// Where each value's strand is: first the inputs, and then each step's results.
    pub pointers: Pointers,
    pub scratch: Scratch,
    first_components: SmallVec<[usize; 4]>,
    grid: Grid,
    _wholes: Vec<Whole<'a>>,
}

impl<'a> Frame<'a> {
    /// With scratch for `capacity` positions. Constants fill theirs once and for all.
    pub fn new(work: Work<'a>, capacity: usize) -> Result<Self> {
        let (fusion, operands) = (work.job().fusion, work.job().operands);
        let results = fusion.steps.iter().flat_map(|step| &step.kernel.results);
        let types = fusion.inputs.iter().map(Input::element).chain(results);
        let scratch = Scratch::new(types.map(|ty| strand_size(ty) * capacity))?;
        let first_components = fusion
            .steps
            .iter()
            .scan(operands.len(), |next, step| Some(std::mem::replace(next, *next + step.kernel.results.len())));

        let (mut pointers, mut grid) = (scratch.strands.clone(), Grid { shape: [1; 3], radius: [0; 3] });
        let mut wholes = Vec::new();
        for (index, (input, operand)) in fusion.inputs.iter().zip(operands).enumerate() {
            match input {
                // SAFETY: the strand has room for `capacity` of these.
                Input::Constant(ty) => unsafe {
                    strided::copy(pointers[index], 1, operand.bytes.as_ptr(), 0, ty.size(), capacity)
                },
                Input::View(..) => wholes.push(Whole { operand, input: index, radius: &[] }),
                Input::Window(_, radius) => {
                    wholes.push(Whole { operand, input: index, radius });
                    for (axis, (length, radius)) in (3 - radius.len()..).zip(operand.shape.iter().zip(*radius)) {
                        (grid.shape[axis], grid.radius[axis]) = (*length, grid.radius[axis].max(*radius));
                    }
                }
                _ => {}
            }
        }
        wholes.iter().for_each(|whole| pointers[whole.input] = std::ptr::from_ref(whole).cast_mut().cast());
        Ok(Self { work, pointers, scratch, first_components: first_components.collect(), grid, _wholes: wholes })
    }

    pub fn value(&self, source: Source) -> usize {
        match source {
            Source::Input(input) => input,
            Source::Step { step, component } => self.first_components[step] + component,
        }
    }

    pub fn arguments(&self, step: usize) -> Pointers {
        let mut arguments = Pointers::new();
        for source in &self.work.job().fusion.steps[step].arguments {
            arguments.push(self.pointers[self.value(*source)]);
        }
        arguments
    }

    pub fn results(&self, step: usize) -> &[*mut u8] {
        &self.pointers[self.first_components[step]..][..self.work.job().fusion.steps[step].kernel.results.len()]
    }

    /// # Safety
    /// `run` is the step's own, and its argument and result strands hold `length` values.
    pub unsafe fn call(&self, step: usize, run: BlockFn, first: usize, length: usize) {
        let arguments = self.arguments(step);
        // SAFETY: the caller's promise.
        unsafe { run(&Block { arguments: &arguments, results: self.results(step), first, length, grid: &self.grid }) }
    }

    /// Copies an output's `length` values to where they belong, unless they were computed there.
    ///
    /// # Safety
    /// They have been computed, and `to` has room for them.
    pub unsafe fn deliver(&self, output: Source, to: *mut u8, length: usize) {
        let (job, from) = (self.work.job(), self.pointers[self.value(output)]);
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

/// Rows lie far apart, so the processor cannot guess the next ones.
const ROWS_AHEAD: usize = 8;
