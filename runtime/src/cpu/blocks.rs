//! Evaluates a fusion a block at a time, so that each kernel is one loop over dense strands and its
//! intermediate values stay in cache.

use std::ops::Range;

use kernelsmith_codegen::fusion::Source;
use smallvec::SmallVec;

use super::Work;
use super::ahead::{self, Lead};
use super::placing::Placing;
use super::stencil::Run;
use super::step::PIECE;
use super::supply::Supply;
use super::walk::{Access, Walk};
use crate::Result;
use crate::backend::host::frame::{Frame, Pointers, Scratch, pointers};
use crate::kernel::unwind::{Caught, Panic, catch};

/// Any block may have this many positions.
pub const BLOCK: usize = 1024;

/// A block that panicked. No input has changed at its positions, so it can be replayed.
pub struct Failed {
    pub positions: Range<usize>,
    pub panic: Box<Panic>,
}

/// What the last step does with its results.
#[derive(Clone, Copy)]
enum Ending<'a> {
    /// It stores them in the job's outputs.
    Deliver,
    /// It stores them in other strands.
    Store,
    /// As [`Blocks::add`].
    Add(Option<&'a [*mut u8]>),
}

/// A piece of the one value that leaves every float as it is when it is added.
fn negative_zeros(size: usize) -> *mut u8 {
    #[repr(align(64))]
    struct Aligned<T>([T; PIECE]);
    static ZEROS: (Aligned<f32>, Aligned<f64>) = (Aligned([-0.0; PIECE]), Aligned([-0.0; PIECE]));
    if size == size_of::<f32>() { ZEROS.0.0.as_ptr().cast_mut().cast() } else { ZEROS.1.0.as_ptr().cast_mut().cast() }
}

pub struct Blocks<'a> {
    pub frame: Frame<'a>,
    walk: &'a Walk,
    /// The most positions in a block.
    limit: usize,
    /// Whether the last step overwrites its own argument.
    updates_in_place: bool,
    /// For each output, whether its step writes it where it belongs, and not to scratch.
    direct: SmallVec<[bool; 8]>,
    /// One for each stream.
    supplies: SmallVec<[Supply; 4]>,
    /// For each step that is a stencil, the memory for its padded copies.
    paddings: Vec<Scratch>,
    /// The inputs that are asked for ahead of each block.
    leads: SmallVec<[Lead; 4]>,
    has_errand: bool,
    /// Where a block of each output waits, if it cannot be computed in its place.
    waiting: Option<Box<Scratch>>,
}

impl<'a> Blocks<'a> {
    /// For runs of up to `longest` positions. The walk is for this work's pass.
    #[inline]
    pub fn new(work: Work<'a>, walk: &'a Walk, longest: usize) -> Result<Self> {
        let (job, capacity) = (work.job(), longest.min(walk.block));
        let (mut frame, mut supplies) = (Frame::new(work, &walk.numbering, capacity)?, SmallVec::new());
        for stream in &walk.streams {
            supplies.push(Supply::default());
            if stream.access == Access::Uniform {
                let copies = walk.numbering.copies(stream.input, capacity);
                // SAFETY: the strand has room for that many elements, and every position reads the same one.
                unsafe { walk.fetch(work, stream, 0, copies, frame.pointers[stream.input]) };
            }
        }
        for step in walk.uniform_steps.iter().filter(|_| capacity > 0) {
            // SAFETY: its inputs and the steps before it have filled their strands, and its own have this much room.
            unsafe { step.run_in_vectors(&frame.block(step.number, capacity, &[]), false) };
        }
        let mut paddings = Vec::new();
        for stencil in walk.steps.iter().filter_map(|step| step.stencil.as_ref()).filter(|stencil| stencil.pads()) {
            paddings.push(Scratch::new(stencil.padded_bytes())?);
        }

        // An output that is also an input waits in scratch until the whole block has succeeded.
        let is_input = |address: &u64| walk.streams.iter().any(|stream| job.operands[stream.input].address == *address);
        let must_wait = walk.placing.as_ref().is_some_and(|placing| !placing.is_direct);
        let room = || Scratch::new(walk.output_sizes.iter().map(|size| size * walk.block)).map(Box::new);
        let (waiting, overwrites) = (must_wait.then(room).transpose()?, !must_wait && job.outputs.iter().any(is_input));
        let updates_in_place =
            overwrites && !walk.may_replay && walk.steps.last().is_some_and(|step| step.updates_in_place(work));
        let mut direct = SmallVec::new();
        for (index, output) in walk.outputs.iter().enumerate() {
            // A sort's key has no address.
            let must_wait = overwrites && !updates_in_place && job.outputs.get(index).is_some_and(is_input);
            direct.push(output.is_computed && !must_wait);
        }
        let needs_no_scratch =
            walk.is_lean && walk.outputs.iter().zip(&direct).all(|(output, direct)| *direct == output.is_computed);
        let mut limit = if needs_no_scratch { longest } else { capacity };
        let leads = if walk.fetches_ahead { ahead::leads(job, walk) } else { SmallVec::new() };
        let errand = ahead::errand_rate();
        if let bytes @ 1.. = errand + leads.iter().map(|lead| lead.step).sum::<usize>() {
            limit = limit.min(ahead::burst(bytes));
        }
        Ok(Self {
            frame,
            walk,
            limit,
            updates_in_place,
            direct,
            supplies,
            paddings,
            leads,
            has_errand: errand > 0,
            waiting,
        })
    }

    /// As [`Blocks::new`], for a caller that takes neighbouring rows one after another, each of them whole.
    #[inline]
    pub fn in_order(work: Work<'a>, walk: &'a Walk, longest: usize) -> Result<Self> {
        Self::new(work, walk, longest)?.in_bands_of(walk.row_length())
    }

    /// For a caller that takes this many positions of a row, and then the same ones of the next row.
    #[inline]
    pub fn in_bands_of(self, width: usize) -> Result<Self> {
        if self.walk.crossing.is_some_and(|axis| axis + 2 == self.walk.shape.len()) {
            self.in_tiles_of(width)
        } else {
            Ok(self)
        }
    }

    /// The same, where the next row is the next along the walk's crossing axis.
    pub fn in_tiles_of(mut self, width: usize) -> Result<Self> {
        let (walk, width) = (self.walk, width.min(self.walk.row_length()));
        let height = walk.band_height(width);
        for (stream, supply) in walk.streams.iter().zip(&mut self.supplies) {
            if let Some(axis) = stream.crossing().filter(|axis| height > 0 && Some(*axis) == walk.crossing) {
                supply.use_bands(stream, axis, [height, width])?;
            }
        }
        Ok(self)
    }

    /// Hands over the inputs that would be asked for ahead of each block, to a caller that has a better time to ask.
    pub fn take_leads(&mut self) -> SmallVec<[Lead; 4]> {
        std::mem::take(&mut self.leads)
    }

    /// Where the outputs for these positions already are, if there is nothing to compute or gather.
    #[inline]
    fn ready(&self, first: usize, length: usize) -> Option<Pointers> {
        if !self.walk.steps.is_empty() {
            return None;
        }
        let mut strands = Pointers::new();
        for output in &self.walk.outputs {
            let stream = self.walk.streams.iter().find(|stream| output.source == Source::Input(stream.input))?;
            strands.push(self.walk.find(self.frame.work, stream, first, length)?);
        }
        Some(strands)
    }

    /// Computes a run of positions into the job's own outputs.
    ///
    /// For a pairwise fold, the frame must already point at the fold's results for this run. The run must then
    /// lie in one row, and fit one block.
    ///
    /// # Safety
    /// The positions are in the domain, and no other thread has them.
    pub unsafe fn store(&mut self, positions: Range<usize>) -> Result<(), Failed> {
        let outputs = self.frame.work.job().outputs;
        // SAFETY: the caller's promise, and the outputs cover the domain.
        unsafe {
            match &self.walk.placing {
                None => self.run(positions, 0, |output| outputs[output] as *mut u8, Ending::Deliver),
                Some(placing) => self.store_apart(placing, positions),
            }
        }
    }

    /// # Safety
    /// As [`Blocks::store`].
    unsafe fn store_apart(&mut self, placing: &Placing, mut positions: Range<usize>) -> Result<(), Failed> {
        let (outputs, walk) = (pointers(self.frame.work.job().outputs), self.walk);
        let waiting = self.waiting.as_ref().map(|scratch| Pointers::from_slice(&scratch.strands));
        let numbered = || outputs.iter().zip(&walk.output_sizes).enumerate();
        while !positions.is_empty() {
            let most = if waiting.is_some() { walk.block } else { placing.rest_of_row(positions.start) };
            let run = positions.start..positions.end.min(positions.start + most);
            // SAFETY: the caller's promise. The run fits the scratch, or else lies in one dense row of each output.
            unsafe {
                if let Some(strands) = &waiting {
                    self.compute(run.clone(), strands)?;
                    numbered().for_each(|(output, (first, size))| {
                        placing.copy(output, *first, strands[output], *size, run.clone())
                    });
                } else {
                    let places =
                        numbered().map(|(output, (first, size))| first.add(placing.offset(output, run.start) * size));
                    self.compute(run.clone(), &places.collect::<Pointers>())?;
                }
            }
            positions.start = run.end;
        }
        Ok(())
    }

    /// Computes a run of positions into other strands.
    ///
    /// # Safety
    /// The positions are in the domain, and each target has room for that many values.
    pub unsafe fn compute(&mut self, positions: Range<usize>, targets: &[*mut u8]) -> Result<(), Failed> {
        // SAFETY: the caller's promise.
        unsafe { self.run(positions.clone(), positions.start, |output| targets[output], Ending::Store) }
    }

    /// Computes a run of positions, adds each value to one of the `middle` if that is given, and adds that to a total.
    ///
    /// # Safety
    /// As [`Blocks::compute`], for a walk that [`Walk::can_sum`]. The totals and the middle hold values, and lie apart.
    pub unsafe fn add(&mut self, positions: Range<usize>, totals: &[*mut u8], middle: Option<&[*mut u8]>) -> Caught {
        // SAFETY: the caller's promise.
        let outcome =
            unsafe { self.run(positions.clone(), positions.start, |output| totals[output], Ending::Add(middle)) };
        outcome.map_err(|failed| failed.panic)
    }

    /// Gives the outputs at these positions. They are computed into `spare`, unless they are in memory already.
    ///
    /// # Safety
    /// As [`Blocks::compute`].
    pub unsafe fn values(&mut self, positions: Range<usize>, spare: &[*mut u8]) -> Caught<Pointers> {
        if let Some(ready) = self.ready(positions.start, positions.len()) {
            return Ok(ready);
        }
        // SAFETY: the caller's promise.
        unsafe { self.compute(positions, spare) }.map(|()| Pointers::from_slice(spare)).map_err(|failed| failed.panic)
    }

    /// Each target's first value is for position `start`.
    ///
    /// # Safety
    /// The positions are in the domain, no other thread has them, and the targets have room for them.
    unsafe fn run(
        &mut self,
        positions: Range<usize>,
        start: usize,
        target: impl Fn(usize) -> *mut u8,
        ending: Ending,
    ) -> Result<(), Failed> {
        let mut block = positions.start..positions.start;
        let outcome = catch(|| {
            while block.end < positions.end {
                let first = block.end;
                let length = self.walk.stretch(first, self.limit.min(positions.end - first));
                block = first..first + length;
                self.fetch_ahead(&block, ending);
                // SAFETY: the caller's promise.
                unsafe {
                    self.block(
                        first,
                        length,
                        |output, size| target(output).wrapping_add((first - start) * size),
                        (ending, first - start),
                    )
                };
            }
        });
        outcome.map_err(|panic| Failed { positions: block, panic })
    }

    #[inline]
    fn fetch_ahead(&self, block: &Range<usize>, ending: Ending) {
        if self.has_errand {
            ahead::run_errand(block.len());
        }
        self.leads.iter().for_each(|lead| lead.fetch(block.clone()));
        // A store has to read its line first.
        if matches!(ending, Ending::Deliver) && !self.leads.is_empty() && !self.updates_in_place {
            for (address, step) in self.frame.work.job().outputs.iter().zip(&self.walk.output_sizes) {
                Lead { start: *address as *const u8, step: *step }.fetch(block.clone());
            }
        }
    }

    /// # Safety
    /// As [`Blocks::run`], and the positions are no more than a block holds.
    unsafe fn block(
        &mut self,
        first: usize,
        length: usize,
        target: impl Fn(usize, usize) -> *mut u8,
        (ending, done): (Ending, usize),
    ) {
        let (frame, walk) = (&mut self.frame, self.walk);
        let outputs = || walk.outputs.iter().zip(&walk.output_sizes).enumerate();
        let supplies = walk.streams.iter().zip(&mut self.supplies);
        for (stream, supply) in supplies.filter(|(stream, _)| stream.access != Access::Uniform) {
            // SAFETY: the positions are in the domain, and no more than the scratch or a target holds.
            frame.pointers[stream.input] = unsafe {
                supply.find(frame.work, walk, stream, first, length).unwrap_or_else(|| {
                    // A plain copy needs no stop in scratch, unless that can save it from gathering again.
                    if let ([], [output]) = (&walk.steps[..], &walk.outputs[..])
                        && output.source == Source::Input(stream.input)
                        && !stream.is_periodic
                    {
                        walk.fetch(frame.work, stream, first, length, target(0, stream.size));
                        return target(0, stream.size);
                    }
                    supply.fill(frame.work, walk, stream, (first, length), frame.scratch.strands[stream.input]);
                    frame.scratch.strands[stream.input]
                })
            };
        }
        for (index, (output, size)) in outputs().filter(|(index, _)| self.direct[*index]) {
            frame.pointers[output.value] = target(index, *size);
        }
        let (mut paddings, mut first_cell) = (self.paddings.iter(), first);
        if let Some(volume) = walk.volume {
            frame.enter_volume(first / volume);
            first_cell %= volume;
        }
        for (count, step) in (1..).zip(&walk.steps) {
            if let (Ending::Add(middle), true) = (ending, count == walk.steps.len()) {
                let mut strands = Pointers::new();
                for (index, size) in walk.output_sizes.iter().enumerate() {
                    strands.push(
                        middle.map_or_else(|| negative_zeros(*size), |middle| middle[index].wrapping_add(done * size)),
                    );
                }
                // SAFETY: the caller's promise, and its inputs and the steps before it have filled their strands.
                return unsafe { step.add_to_results(frame.block(step.number, length, &strands), middle.is_none()) };
            }
            let (block, in_place) =
                (frame.block(step.number, length, &[]), self.updates_in_place && count == walk.steps.len());
            // SAFETY: its inputs and the steps before it have filled their strands.
            unsafe {
                match &step.stencil {
                    None => step.run_in_vectors(&block, in_place),
                    Some(stencil) => {
                        let padding =
                            stencil.pads().then(|| paddings.next()).flatten().map_or(&[][..], |memory| &memory.strands);
                        Run { step, stencil, in_place, padding }.take(&block, first_cell);
                    }
                }
            }
        }
        for (index, (output, size)) in outputs() {
            if frame.pointers[output.value] != target(index, *size) {
                // SAFETY: the caller's promise about the targets.
                unsafe { frame.deliver(output.source, target(index, *size), length) };
            }
        }
    }
}
