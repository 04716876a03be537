//! Merges the passes of a chain into one, which a GPU takes in one launch.

use kernelsmith_codegen::fusion::{Along, Input, Links, Pattern, Source, Step};
use kernelsmith_codegen::geometry::{Sequences, Shape, Strides, is_dense};
use kernelsmith_codegen::schedule::{Limits, is_worth_merging};
use kernelsmith_codegen::types::Type;
use rustc_hash::FxHashMap;

use crate::program::{BufferId, Chain, Command, Feed, Pass, Place, Value};

/// The bytes that global memory moves at the least.
const SECTOR: usize = 32;
/// More inputs than this could overflow a launch's arguments.
const MAX_INPUTS: usize = 32;

/// A buffer that the chain computes.
#[derive(Clone, Copy)]
struct Computed {
    source: Source,
    is_for_row: bool,
}

struct Merger {
    merged: Box<Pass>,
    links: Links,
    /// How many leading axes make up the rows.
    axes: usize,
    computed: FxHashMap<BufferId, Computed>,
}

fn row_length(pass: &Pass, axes: usize) -> usize {
    pass.domain[axes..].iter().product()
}

/// Whether passes that share this many axes can grow into a chain that a GPU merges.
pub fn can_merge(passes: &[&Pass], axes: usize, limits: &Limits) -> bool {
    merge(passes, axes, |_| false, limits).is_some()
}

pub fn adopt(chain: Chain, limits: &Limits) -> Result<Command, Box<Chain>> {
    let is_stored = |buffer: &BufferId| !chain.private.contains(buffer);
    let merged = merge(&Vec::from_iter(&chain.passes), chain.rows.len(), is_stored, limits);
    merged.filter(|merged| !is_long_product(merged)).map(Command::Launch).ok_or_else(|| Box::new(chain))
}

/// Whether a chain is a long matrix-vector product with some work on its results. A reduction's own schedule keeps a
/// tile of the vector for many rows, whereas a chain's would read all of it for each.
fn is_long_product(merged: &Pass) -> bool {
    let (links, axes) = (merged.fusion.links(), merged.along.axes.start);
    let is_shared = |(input, feed): (&Input, &Feed)| {
        let is_broadcast = |strides: &[isize]| strides.iter().all(|stride| *stride == 0);
        matches!(input, Input::Array(_)) && is_broadcast(&feed.strides[..axes]) && !is_broadcast(&feed.strides)
    };
    row_length(merged, axes) > Sequences::TILE
        && links.reductions.count_ones() == 1
        && links.row_outputs.count_ones() as usize == merged.outputs.len()
        && merged.fusion.inputs.iter().zip(&merged.feeds).any(is_shared)
}

fn merge(passes: &[&Pass], axes: usize, is_stored: impl Fn(&BufferId) -> bool, limits: &Limits) -> Option<Box<Pass>> {
    let domain: &Shape = &passes.iter().max_by_key(|pass| row_length(pass, axes))?.domain;
    let merged = Pass::new(Pattern::Map, domain);
    let mut merger = Merger { merged, links: Links::default(), axes, computed: FxHashMap::default() };
    passes.iter().try_for_each(|pass| merger.add(pass))?;
    let Merger { mut merged, mut links, computed, .. } = merger;
    for buffer in passes.iter().flat_map(|pass| &pass.outputs).filter(|buffer| is_stored(buffer)) {
        links.row_outputs |= u64::from(computed[buffer].is_for_row).checked_shl(merged.outputs.len() as u32)?;
        merged.add_output(computed[buffer].source, *buffer);
    }
    (merged.fusion.pattern, merged.along) = (Pattern::Chain(links), Along::axes(axes..domain.len()));
    let shape = [domain[..axes].iter().product(), row_length(&merged, axes)];
    let fits =
        merged.feeds.len() <= MAX_INPUTS && passes.iter().map(|pass| pass.outputs.len()).sum::<usize>() <= MAX_INPUTS;
    (fits && is_worth_merging(&merged.fusion, links, shape, limits)).then_some(merged)
}

impl Merger {
    /// Gives `None` unless the pass works on whole rows, or on one value for each row.
    fn add(&mut self, pass: &Pass) -> Option<()> {
        let length = row_length(pass, self.axes);
        let is_for_row = length == 1;
        let fits = match pass.fusion.pattern {
            Pattern::Map => is_for_row || pass.domain == self.merged.domain,
            Pattern::Reduce { .. } => {
                let reduced: usize = pass.domain[pass.along.axes.clone()].iter().product();
                !is_for_row && reduced == length && pass.domain == self.merged.domain
            }
            _ => false,
        };
        // A fault's position has the coordinates of its own pass, which must be known from the chain's.
        let drops_axes = pass.domain.len() == self.axes;
        let is_placed = !pass.fusion.can_fail() || drops_axes || pass.domain.len() == self.merged.domain.len();
        let mut results = pass.fusion.steps.iter().flat_map(|step| &step.kernel.results);
        (fits && is_placed && !results.any(|ty| matches!(ty, Type::View(..)))).then_some(())?;
        let inputs = pass.fusion.inputs.iter().zip(&pass.feeds);
        let inputs = inputs.map(|(input, feed)| self.input(pass, input, feed)).collect::<Option<Vec<_>>>()?;
        let first_step = self.merged.fusion.steps.len();
        if pass.fusion.kernels().next().is_some() {
            let bit = 1u64.checked_shl(first_step as u32)?;
            self.links.pass_starts |= bit;
            self.links.dropped_axes |= if drops_axes && pass.fusion.can_fail() { bit } else { 0 };
        }
        let moved = |source: &Source| match *source {
            Source::Input(input) => inputs[input],
            Source::Step { step, component } => Source::Step { step: first_step + step, component },
        };
        for step in &pass.fusion.steps {
            self.links.row_steps |= u64::from(is_for_row).checked_shl(self.merged.fusion.steps.len() as u32)?;
            self.merged
                .fusion
                .steps
                .push(Step { kernel: step.kernel, arguments: step.arguments.iter().map(moved).collect() });
        }
        self.merged.functions.extend(pass.functions.iter().copied());
        let results = pass.fusion.outputs.iter().map(moved);
        let Some(kernel) = pass.fusion.pattern.combiner() else {
            self.computed
                .extend(pass.outputs.iter().copied().zip(results.map(|source| Computed { source, is_for_row })));
            return Some(());
        };
        let step = self.merged.fusion.steps.len();
        self.links.reductions |= 1u64.checked_shl(step as u32)?;
        self.merged.fusion.steps.push(Step { kernel, arguments: results.collect() });
        let results = (0..).map(|component| Computed { source: Source::Step { step, component }, is_for_row: true });
        self.computed.extend(pass.outputs.iter().copied().zip(results));
        Some(())
    }

    fn input(&mut self, pass: &Pass, input: &Input, feed: &Feed) -> Option<Source> {
        let is_for_row = row_length(pass, self.axes) == 1;
        if let Place::Buffer(buffer) = feed.place
            && let Some(computed) = self.computed.get(&buffer)
        {
            // A thread has only its own elements of a row.
            let is_own = !is_for_row && is_dense(&pass.domain, &feed.strides);
            return (computed.is_for_row || is_own).then_some(computed.source);
        }
        if !input.is_stream() {
            return Some(self.merged.add_input(input.clone(), feed.clone()));
        }
        let mut strides = Strides::from_slice(&feed.strides[..if is_for_row { self.axes } else { feed.strides.len() }]);
        strides.resize(self.merged.domain.len(), 0);
        // The passes' own schedules can read a transposed array along its memory, and a chain's cannot.
        let along = strides[strides.len() - 1].unsigned_abs();
        let is_across = strides[..self.axes].iter().any(|stride| (1..along).contains(&stride.unsigned_abs()));
        if matches!(input, Input::Array(_)) && is_across && along * input.element().size() >= SECTOR {
            return None;
        }
        let mut known = self.merged.fusion.inputs.iter().zip(&self.merged.feeds);
        let is_same = |(other, fed): (&Input, &Feed)| {
            other == input
                && (fed.place, fed.start, fed.value) == (feed.place, feed.start, Value::Absent)
                && fed.strides == strides
        };
        let known = known.position(is_same).map(Source::Input);
        Some(known.unwrap_or_else(|| self.merged.add_input(input.clone(), Feed { strides, ..feed.clone() })))
    }
}
