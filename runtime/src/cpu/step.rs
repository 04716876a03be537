//! Chooses among a kernel's loops, and calls them on a run of positions.

use kernelsmith_codegen::fusion::{Input, Source};
use kernelsmith_codegen::types::Type;

use super::Work;
use super::stencil::Stencil;
use crate::backend::host::frame::Numbering;
use crate::kernel::entry::{Block, Fast};
use crate::kernel::pointwise::Loops;
use crate::kernel::registry::Registered;

/// The lockstep form keeps each variable on the stack, once for each member of a team.
const MAX_LOCKSTEP_BYTES: usize = 1024;
/// How many elements the strand of a repeated value has. Each piece costs a few instructions to start.
pub const PIECE: usize = 128;
/// The most positions on which two loops are raced.
const SAMPLE: usize = 1024;

/// One kernel of a pass.
pub struct Step {
    /// Its place among the fusion's steps.
    pub number: usize,
    pub function: &'static Registered,
    pub loops: Loops,
    pub stencil: Option<Stencil>,
    /// As in a [`Block`].
    piece: usize,
    advances: Vec<usize>,
}

impl Step {
    /// `is_uniform` tells whether an input has the same value at every position.
    pub fn new(work: Work, number: usize, is_uniform: impl Fn(usize) -> bool) -> Self {
        let (function, arguments) = (work.functions()[number], &work.job().fusion.steps[number].arguments);
        let suits = |loops: &Loops| {
            let mut fixed = arguments.iter().enumerate().filter(|(component, _)| loops.is_fixed(*component));
            fixed.all(|(_, source)| source.input().is_some_and(&is_uniform))
        };
        let mut loops = match function.host.fast {
            Fast::Pointwise { usual, stepwise } => stepwise.filter(suits).unwrap_or(usual),
            Fast::Combine(combining) => Loops::only(combining.pairs),
            Fast::Pairwise(_) => unreachable!("only the first step can be a fold"),
        };
        let (inputs, operands) = (&work.job().fusion.inputs, work.job().operands);
        let is_strided_view = |input: usize| {
            matches!(inputs[input], Input::View(..))
                && operands[input].strides.last().is_some_and(|stride| *stride != 1)
        };
        if !arguments.iter().filter_map(|source| source.input()).any(is_strided_view) {
            loops.vector = loops.dense.unwrap_or(loops.vector);
        }
        loops.lockstep.take_if(|_| function.kernel.variable_bytes() > MAX_LOCKSTEP_BYTES);
        let (stencil, advances) = (Stencil::of(work, number, &loops), Vec::new());
        Self { number, function, loops, stencil, piece: usize::MAX, advances }
    }

    /// How many elements it needs in the strand of an argument that repeats.
    pub fn needs(&self, component: usize) -> usize {
        match self.loops {
            _ if self.loops.is_fixed(component) => 1,
            Loops { takes_pieces: true, .. } => PIECE,
            _ => usize::MAX,
        }
    }

    /// Settles how it reads its arguments, once the length of each strand is known.
    pub fn fit(&mut self, work: Work, numbering: &Numbering) {
        let fusion = work.job().fusion;
        for (component, source) in fusion.steps[self.number].arguments.iter().enumerate() {
            let is_whole = numbering.longest[numbering.value(*source)] == usize::MAX && !self.loops.is_fixed(component);
            self.advances.push(if is_whole { fusion.type_of(*source).size() } else { 0 });
            if numbering.longest[numbering.value(*source)] == PIECE && !self.loops.is_fixed(component) {
                self.piece = PIECE;
            }
        }
        // The summing loop has one more argument, which has the results' type. That may repeat, or may not.
        let own = self.advances.clone();
        self.advances.extend(self.function.kernel.results.iter().map(|_| 0));
        self.advances.extend(own.into_iter().chain(self.function.kernel.results.iter().map(Type::size)));
    }

    /// # Safety
    /// The block is one that [`Loops::summing`] could take. Its last strands hold a piece if they `repeat`.
    #[inline]
    pub unsafe fn add_to_results(&self, block: Block, repeat: bool) {
        let (repeating, advancing) = self.advances.split_at(self.advances.len() / 2);
        let (piece, advances) = if repeat { (PIECE, repeating) } else { (self.piece, advancing) };
        // SAFETY: the caller's promise.
        unsafe { self.loops.summing.expect("the walk has checked")(&Block { piece, advances, ..block }) }
    }

    /// Whether the job's outputs are this step's results, and replace just the argument that its in-place loop expects.
    pub fn updates_in_place(&self, work: Work) -> bool {
        let (job, step) = (work.job(), &work.job().fusion.steps[self.number]);
        let address_of = |source: &Source| {
            let input = source.input().filter(|input| matches!(job.fusion.inputs[*input], Input::Array(_)))?;
            Some(job.operands[input].address)
        };
        let replaces = |(output, address): (&Source, &u64)| match *output {
            Source::Step { step: number, component } if number == self.number => {
                let readers =
                    step.arguments.iter().enumerate().filter(|(_, source)| address_of(source) == Some(*address));
                readers.map(|(argument, _)| argument).eq([self.loops.updated_component + component])
            }
            Source::Step { .. } | Source::Input(_) => false,
        };
        self.loops.updating.is_some()
            && job.outputs.len() == step.kernel.results.len()
            && job.fusion.outputs.iter().zip(job.outputs).all(replaces)
    }

    /// # Safety
    /// The block is one that [`Loops::vector`] could take, or [`Loops::updating`] if `in_place` is set.
    #[inline]
    pub unsafe fn run_in_vectors(&self, block: &Block, in_place: bool) {
        let block = &Block { piece: self.piece, advances: &self.advances, ..*block };
        let Loops { vector, updating, lockstep, .. } = self.loops;
        let run = match (updating.filter(|_| in_place), lockstep) {
            (Some(updating), _) => updating,
            (None, None) => vector,
            (None, Some(lockstep)) => {
                let sample = Block { rows: 1, length: block.length.min(SAMPLE), ..*block };
                let pick = |is_lockstep: bool| if is_lockstep { lockstep } else { vector };
                // SAFETY: it is a part of the block, whose arguments stay as they are.
                let trial = |is_lockstep| unsafe { pick(is_lockstep)(&sample) };
                pick(self.function.race.prefers_lockstep(block.rows * block.length, sample.length, trial))
            }
        };
        // SAFETY: the caller's promise.
        unsafe { run(block) }
    }
}
