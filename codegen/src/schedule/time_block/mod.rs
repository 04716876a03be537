//! Time blocking: a block holds a tile in registers for several steps of a loop.
//!
//! With each step, the cells at the tile's rim go stale by as far as the step reads. So tiles overlap by a
//! *halo*, and only their middles are stored. In three dimensions a block streams planes through its tile, and each
//! step works a few planes behind the step before.

mod grid;
mod reach;
mod step;
mod tile;

use smallvec::SmallVec;

pub use tile::depth;

use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Limits, Schedule, WARP, WIDEST_ACCESS};
use crate::fusion::{Fusion, Input, Job, Pattern, Stepwise};
use crate::geometry::padded;
use reach::Boundaries;
use tile::{Cover, Step, Tile};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TimeBlock {
    rank: usize,
    has_items: bool,
    tile: Tile,
    boundaries: Boundaries,
    /// In three dimensions each step has code of its own, and this is their number. It is otherwise 1.
    levels: usize,
    /// One for each input.
    loads: SmallVec<[Load; 16]>,
    /// Whether the rows of every array of the state can be stored in packs.
    stores_packs: bool,
}

/// How an array or a table is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Load {
    /// It has the same value at every cell.
    Uniform,
    Elements,
    Packs,
}

fn state_count(fusion: &Fusion) -> usize {
    let Pattern::TimeBlock { state } = fusion.pattern else { unreachable!("it is a time block") };
    state
}

/// An input's strides along the domain's axes. A table has one more before those, from step to step.
fn cell_strides<'a>(job: &Job<'a>, input: usize) -> &'a [isize] {
    let strides = job.operands[input].strides;
    &strides[strides.len().saturating_sub(job.domain.len())..]
}

fn is_uniform(job: &Job, input: usize) -> bool {
    input >= state_count(job.fusion) && cell_strides(job, input).iter().all(|stride| *stride == 0)
}

/// The inputs that list points, at which a value is read or written.
fn point_lists(fusion: &Fusion) -> impl Iterator<Item = usize> {
    let is_list = |input: &Input| matches!(input, Input::Stepwise(_, Stepwise::Sampled(_) | Stepwise::Updated { .. }));
    (0..fusion.inputs.len()).filter(move |input| is_list(&fusion.inputs[*input]))
}

/// The cells that each entry of a list of points stands for.
fn update_length(job: &Job, list: usize) -> usize {
    match job.fusion.inputs[list] {
        Input::Stepwise(_, Stepwise::Updated { values, .. }) => job.operands[values].shape[2],
        _ => 1,
    }
}

pub fn choose(job: &Job, limits: &Limits, streams: &mut Streams, params: &mut Params) -> Choice {
    let (fusion, stretch) = (job.fusion, job.stretch.expect("a time block has one"));
    // The last launch of a loop may take fewer steps. It keeps the tile of the others, and so shares their module.
    let whole = Job { steps: 0..stretch.depth, ..job.clone() };
    let step = Step::new(&whole, limits).expect("`depth` accepted it");
    let Cover { tile, halo, middle, counts, shared_bytes, .. } =
        step.best_at(stretch.depth).expect("`depth` found one");
    let (grid, shape) = (step.grid, step.grid.shape);
    let extent = shape.into_iter().chain(middle).chain(halo.map(|[low, _]| low));
    params.field(|_| "Extent extent;".into(), extent.map(|value| value as u64));
    params.divisor("tiles_y", counts[1]);
    params.divisor("tiles_x", counts[2]);
    params.first_step(job);
    params.number("steps", job.steps.len());
    params.ranks(job);

    let packs = |address: u64, strides: &[isize]| {
        let [plane, row, column] = padded(strides, 0);
        shape[2].is_multiple_of(tile.pack())
            && column == 1
            && [plane, row].iter().all(|stride| stride % tile.pack() as isize == 0)
            && address.is_multiple_of(WIDEST_ACCESS)
    };
    let mut loads = SmallVec::new();
    for (index, (input, operand)) in fusion.inputs.iter().zip(job.operands).enumerate() {
        let words = |strides: &[isize]| strides.iter().map(|stride| *stride as u64).collect::<SmallVec<[_; 4]>>();
        let in_grid = || grid.strides(cell_strides(job, index)).expect("`depth` accepted it");
        match input {
            Input::Stepwise(_, Stepwise::Sampled(_) | Stepwise::Updated { .. }) => {
                let length = update_length(job, index);
                let divisors = [length, shape[1], shape[2]].map(|value| params.divisor_words(value));
                let sizes = [operand.strides[0] as u64, (operand.shape[1] * length) as u64];
                params.field(|_| format!("Points points{index};"), sizes.into_iter().chain(divisors.concat()));
            }
            Input::Stepwise(_, Stepwise::Values) => {
                params.field(|_| format!("isize stride{index}[3];"), words(operand.strides));
            }
            Input::Stepwise(_, Stepwise::Table) | Input::Array(_) | Input::Position => {
                params.field(|_| format!("isize stride{index}[3];"), words(&in_grid()));
                if !input.is_stream() {
                    params.field(|_| format!("isize per_step{index};"), words(&operand.strides[..1]));
                }
            }
            _ => {}
        }
        loads.push(match input {
            Input::Array(_) | Input::Stepwise(_, Stepwise::Table) if is_uniform(job, index) => Load::Uniform,
            Input::Array(_) if packs(operand.address, &in_grid()) => Load::Packs,
            _ => Load::Elements,
        });
    }
    let stores_packs = job.outputs[..state_count(fusion)].iter().all(|address| packs(*address, &[1]));
    streams.forget();
    let (rank, boundaries) = (grid.rank, step.boundaries);
    let levels = if rank == 3 { job.steps.len() } else { 1 };
    let launch = Launch { shared_bytes, ..Launch::new(counts.iter().product(), WARP * tile.warps) };
    Choice::one_launch(
        Schedule::TimeBlock(TimeBlock {
            rank,
            has_items: grid.has_items(),
            tile,
            boundaries,
            levels,
            loads,
            stores_packs,
        }),
        launch,
    )
}
