//! Finds a binning pass's updates, a run at a time. What is in memory already is read where it lies.

use std::mem::MaybeUninit;
use std::ops::Range;

use kernelsmith_codegen::fusion::{Fusion, Input, Job, Pattern, Source};
use kernelsmith_codegen::geometry::{Strides, collapse};
use smallvec::SmallVec;

use crate::Result;
use crate::backend::Work;
use crate::backend::host::frame::{Pointers, Scratch};
use crate::cpu::blocks::Blocks;
use crate::cpu::walk::Walk;
use crate::ground::host_memory::CACHE_LINE;
use crate::kernel::registry::BuiltIn;
use crate::kernel::scattering::Rows;
use crate::kernel::unwind::Caught;

/// Values that are further apart than this many bytes are copied together first.
const FURTHEST_APART: usize = 48;

/// Where the strand of the rows, or of one component of the values, comes from.
#[derive(Clone, Copy)]
enum Origin {
    /// This input, whose elements are this many apart.
    Array { input: usize, step: usize },
    /// This input's plain value.
    Constant(usize),
    /// This output of the map.
    Computed(usize),
}

/// How a pass's updates are found. It holds no address.
pub struct Recipe {
    /// A map that computes whatever is not in memory.
    map: Fusion,
    walk: Walk,
    /// The origin and size of each component of the values, and then of the rows.
    strands: Vec<(Origin, usize)>,
    /// The distance between values, in elements. All components share it.
    pub step: usize,
}

/// The updates at a run of positions.
pub struct Run<'a> {
    pub values: Pointers,
    pub rows: Rows<'a>,
}

pub struct Reader<'a> {
    recipe: &'a Recipe,
    blocks: Blocks<'a>,
    job: &'a Job<'a>,
    spare: &'a Scratch,
    constants: Scratch,
}

/// The loop that combines checks each row for itself, and reads indices of 32 and 64 bits. So this takes off the last
/// steps if they only widen and check the indices, and gives what they started from.
fn unchecked_rows(work: Work, map: &mut Fusion) -> Source {
    let mut rows = work.job().fusion.binned_row();
    while let Source::Step { step, .. } = rows
        && step + 1 == map.steps.len()
        && matches!(work.functions()[step].built_in, Some(BuiltIn::Scatter))
        && let [index] | [index, _] = map.steps[step].arguments[..]
    {
        // A negative index of 32 bits must stay out of range when it is read as unsigned.
        let size = map.type_of(index).size();
        if size != size_of::<usize>() && (size != size_of::<u32>() || work.job().target_rows > 1 << 31) {
            break;
        }
        map.steps.pop();
        rows = index;
    }
    rows
}

/// Where a value is, if a loop can read it without computing or copying anything.
fn in_memory(job: &Job, source: Source) -> Option<Origin> {
    let input = source.input()?;
    match job.fusion.inputs[input] {
        Input::Constant(_) => Some(Origin::Constant(input)),
        Input::Array(ref ty) => {
            let mut strides = [Strides::from_slice(job.operands[input].strides)];
            let is_line = collapse(job.domain, &mut strides).len() == 1;
            let step = usize::try_from(strides[0][0]).ok()?;
            (is_line && (step == 1 || step * ty.size() <= FURTHEST_APART)).then_some(Origin::Array { input, step })
        }
        _ => None,
    }
}

impl Recipe {
    pub fn new(work: Work) -> Self {
        let job = work.job();
        let mut map = Fusion { pattern: Pattern::Map, outputs: SmallVec::new(), ..job.fusion.clone() };
        let (values, rows) = (&job.fusion.outputs[..job.outputs.len()], unchecked_rows(work, &mut map));
        let steps = values.iter().map(|value| match in_memory(job, *value) {
            Some(Origin::Array { step, .. }) => step,
            Some(Origin::Constant(_)) if values.len() == 1 => 0,
            _ => 1,
        });
        let step = steps.reduce(|a, b| if a == b { a } else { 1 }).unwrap_or(1);
        let mut strand = |source: Source, wanted: usize| {
            let suits = |origin: &Origin| !matches!(origin, Origin::Array { step, .. } if *step != wanted);
            let origin = in_memory(job, source).filter(suits).unwrap_or_else(|| {
                map.outputs.push(source);
                Origin::Computed(map.outputs.len() - 1)
            });
            (origin, job.fusion.type_of(source).size())
        };
        let mut strands: Vec<_> = values.iter().map(|value| strand(*value, step)).collect();
        strands.push(strand(rows, 1));

        // The map must not fetch an array that only the combining loop reads.
        let is_read = |map: &Fusion, input| {
            map.steps.iter().flat_map(|step| &step.arguments).chain(&map.outputs).any(|read| *read == input)
        };
        for input in 0..map.inputs.len() {
            if let (Input::Array(ty), false) = (&map.inputs[input], is_read(&map, Source::Input(input))) {
                map.inputs[input] = Input::View(ty.clone(), job.domain.len());
            }
        }
        let outputs = vec![0; map.outputs.len()];
        let mapping = Job::new(&map, job.domain, job.operands, &outputs);
        // SAFETY: these are the work's own inputs and steps, and making a walk writes no output.
        let walk = Walk::row_major(unsafe { Work::new(&mapping, &work.functions()[..map.steps.len()]) });
        Self { map, walk, strands, step }
    }

    /// The bytes of cache that one update takes.
    pub fn bytes_per_update(&self) -> usize {
        self.strands.iter().map(|(_, size)| size * self.step.max(1)).sum()
    }

    pub fn work_per_update(&self) -> usize {
        self.walk.work_per_position + 2 * self.bytes_per_update()
    }

    /// Lends a reader for runs of up to `longest` positions. The recipe is for this work's pass.
    pub fn with_reader<T>(&self, work: Work, longest: usize, visit: impl FnOnce(&mut Reader) -> T) -> Result<T> {
        let job = work.job();
        let spare = Scratch::new(self.map.outputs.iter().map(|output| self.map.type_of(*output).size() * longest))?;
        let copies = |origin: &Origin| if matches!(origin, Origin::Constant(_)) { longest } else { 0 };
        let constants = Scratch::new(self.strands.iter().map(|(origin, size)| size * copies(origin)))?;
        for ((origin, size), strand) in self.strands.iter().zip(&constants.strands) {
            if let Origin::Constant(input) = origin {
                let value = job.operands[*input].bytes.as_ptr();
                // SAFETY: the strand has room for this many copies of the value.
                unsafe { crate::cpu::strided::copy(*strand, 1, value, 0, *size, longest) };
            }
        }
        let outputs: SmallVec<[u64; 4]> = spare.strands.iter().map(|strand| *strand as u64).collect();
        let mapping = Job::new(&self.map, job.domain, job.operands, &outputs);
        // SAFETY: these are the work's own inputs and steps. The map is only ever asked for runs that fit its outputs.
        let mapping = unsafe { Work::new(&mapping, &work.functions()[..self.map.steps.len()]) };
        let blocks = Blocks::new(mapping, &self.walk, longest)?;
        Ok(visit(&mut Reader { recipe: self, blocks, job, spare: &spare, constants }))
    }
}

impl Reader<'_> {
    /// With `warm`, what is in memory is also brought into this core's cache.
    ///
    /// # Safety
    /// The positions are in the domain, and no more than the reader was made for.
    pub unsafe fn read(&mut self, positions: Range<usize>, warm: bool) -> Caught<Run<'_>> {
        let mut computed = Pointers::new();
        if !self.recipe.map.outputs.is_empty() || !self.recipe.map.steps.is_empty() {
            // SAFETY: the caller's promise.
            computed = unsafe { self.blocks.values(positions.clone(), &self.spare.strands)? };
        }
        let mut values = Pointers::new();
        for (&(origin, size), constant) in self.recipe.strands.iter().zip(&self.constants.strands) {
            values.push(match origin {
                Origin::Constant(_) => *constant,
                Origin::Computed(output) => computed[output],
                Origin::Array { input, step } => {
                    let first =
                        (self.job.operands[input].address as *mut u8).wrapping_add(positions.start * step * size);
                    let span = if warm { ((positions.len() - 1) * step + 1) * size } else { 0 };
                    // A processor may drop a burst of prefetches, so these are real reads.
                    for offset in (0..span).step_by(CACHE_LINE) {
                        // SAFETY: the byte lies between two elements of one array, and its value is not used.
                        unsafe { first.add(offset).cast::<MaybeUninit<u8>>().read_volatile() };
                    }
                    first
                }
            });
        }
        let (rows, count) = (values.pop().expect("the rows come last"), positions.len());
        // SAFETY: the strand holds an integer of this size for each position.
        let rows = unsafe {
            match self.recipe.strands[values.len()].1 == size_of::<usize>() {
                true => Rows::Wide(std::slice::from_raw_parts(rows.cast(), count)),
                false => Rows::Narrow(std::slice::from_raw_parts(rows.cast(), count)),
            }
        };
        Ok(Run { values, rows })
    }
}
