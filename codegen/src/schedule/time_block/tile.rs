//! The shape of a time block's tile, and how many steps such a tile can take.

use crate::Kernel;
use crate::cuda;
use crate::fusion::{Edge, Fusion, Input, Job, Source};
use crate::geometry::padded;
use crate::schedule::{Limits, WARP};
use crate::tuning::Tuning;

/// The most that a step may cost. Its code is repeated for each of a thread's cells.
const MAX_COST: usize = 200;
/// The steps of one launch, if a step reads no neighbours. Such a tile could otherwise run for any time.
const MAX_DEPTH: usize = 256;

/// A thread holds `rows` by `columns` cells. A warp spans the tile's width, and warps are stacked.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub warps: usize,
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    /// Gives each thread the most cells whose values fit in about half of its 128 registers.
    pub fn new(fusion: &Fusion, rank: usize, tuning: &Tuning) -> Result<Self, &'static str> {
        let held = fusion.inputs.iter().filter(|input| matches!(input, Input::Array(_)));
        let (warps, rows, columns) = match (rank, held.map(|input| input.element().size().max(4)).sum::<usize>()) {
            (_, 33..) => return Err("its arrays are too many to hold in registers"),
            (1, ..=16) => (1, 1, tuning.line_cells),
            (1, _) => (1, 1, tuning.line_cells / 2),
            (2, ..=8) => (tuning.time_block_warps, tuning.time_block_rows, tuning.time_block_columns),
            (2, ..=16) => (tuning.time_block_heavy_warps, tuning.time_block_rows / 2, tuning.time_block_columns),
            (2, _) => (tuning.time_block_heavy_warps, tuning.time_block_rows / 4, tuning.time_block_columns),
            _ => return Err("a GPU does so only in one and two dimensions"),
        };
        Ok(Self { warps, rows, columns })
    }

    pub fn shape(&self) -> [usize; 2] {
        [self.warps * self.rows, WARP * self.columns]
    }

    pub fn shared_bytes(&self, fusion: &Fusion) -> usize {
        let largest = halos(fusion).map(|(index, ..)| cuda::size_of(fusion.inputs[index].element())).max();
        largest.unwrap_or(0) * self.shape()[0] * (self.shape()[1] + 1)
    }
}

/// The inputs that are windows: the number of each, the value that it looks at, and its radius.
pub fn halos(fusion: &Fusion) -> impl Iterator<Item = (usize, Source, [usize; 2])> {
    fusion.inputs.iter().enumerate().filter_map(|(index, input)| match input {
        Input::Halo(_, radius, source) => Some((index, *source, padded(radius, 0))),
        Input::Constant(_)
        | Input::Array(_)
        | Input::Position
        | Input::View(..)
        | Input::Window(..)
        | Input::Rows(_)
        | Input::StepNumber => None,
    })
}

/// How far one step carries a value, along each axis.
pub fn reach(fusion: &Fusion) -> [usize; 2] {
    fn of(source: Source, fusion: &Fusion, steps: &[[usize; 2]]) -> [usize; 2] {
        match source {
            Source::Step { step, .. } => steps[step],
            Source::Input(input) => match halos(fusion).find(|(index, ..)| *index == input) {
                Some((_, source, radius)) => [0, 1].map(|axis| radius[axis] + of(source, fusion, steps)[axis]),
                None => [0; 2],
            },
        }
    }
    let furthest = |sources: &[Source], steps: &[[usize; 2]]| {
        [0, 1].map(|axis| sources.iter().map(|source| of(*source, fusion, steps)[axis]).max().unwrap_or(0))
    };
    let mut steps = Vec::new();
    for step in &fusion.steps {
        steps.push(furthest(&step.arguments, &steps));
    }
    furthest(&fusion.outputs, &steps)
}

/// For each axis, whether every window wraps at both of its ends. Gives `None` if only some of them wrap.
pub fn periodic(job: &Job) -> Option<[bool; 2]> {
    let axis = |axis: usize| {
        let sides = || halos(job.fusion).flat_map(|(index, ..)| &job.operands[index].edges[2 * axis..][..2]);
        let wraps = sides().any(|edge| *edge == Edge::Wrap);
        sides().all(|edge| (*edge == Edge::Wrap) == wraps).then_some(wraps)
    };
    Some(padded(&(0..job.domain.len()).map(axis).collect::<Option<Vec<_>>>()?, false))
}

/// The most steps that one launch should take, or why this schedule cannot run them.
pub fn depth(job: &Job, limits: Limits) -> Result<usize, String> {
    let (fusion, tile) = (job.fusion, Tile::new(job.fusion, job.domain.len(), &limits.tuning)?);
    let (shape, size) = (padded::<_, 2>(job.domain, 1), tile.shape());
    if let Some(kernel) = fusion.kernels().find(|kernel| kernel.function.effects.guarded()) {
        let name = kernel.name();
        return Err(match kernel.sites().first() {
            Some(site) => format!("`{name}` can fail, at {}:{}", site.file, site.line),
            None => format!("`{name}` has a loop whose length depends on its data"),
        });
    }
    if fusion.cost() > MAX_COST || fusion.inputs.len() > 32 {
        let longest = fusion.kernels().max_by_key(|kernel| kernel.cost()).map_or("a copy", |kernel| kernel.name());
        return Err(format!("its step is too long to unroll over a tile, and `{longest}` is the longest part"));
    }
    if shape[0] < size[0] || shape[1] < size[1] {
        return Err("its arrays are smaller than a tile".into());
    }
    periodic(job).ok_or("only some of the edges along an axis wrap")?;
    let halo = match job.domain.len() {
        1 => [0, size[1] * limits.tuning.line_depth / 512],
        _ => size.map(|side| side * limits.tuning.time_block_depth / 64),
    };
    let steps = halo.into_iter().zip(reach(fusion)).map(|(halo, reach)| halo.checked_div(reach).unwrap_or(MAX_DEPTH));
    let near = halos(fusion).all(|(_, _, radius)| radius[0] <= tile.rows.min(2) && radius[1] <= tile.columns);
    let depth = steps.min().filter(|depth| near && *depth >= 2).ok_or_else(|| {
        let widest = |kernel: &&Kernel| kernel.parameters.iter().flat_map(|parameter| &parameter.radius).max().copied();
        let name = fusion.kernels().max_by_key(widest).map_or("a copy", |kernel| kernel.name());
        format!("its step reads too far for a tile in registers, and `{name}` reads furthest")
    })?;
    if tile.shared_bytes(fusion) > limits.shared_bytes_per_block {
        return Err("a tile does not fit in this card's shared memory".into());
    }
    Ok(depth)
}
