//! Time blocking: a block holds a tile in registers for several steps of a loop.
//!
//! With each step, the cells at the tile's rim go stale by as far as the step reads. So tiles overlap by a
//! *halo*, and only their middles are stored. Every grid is seen as two-dimensional, with a leading axis of length 1.

mod step;
mod tile;

use smallvec::SmallVec;

pub use tile::depth;

use super::params::Params;
use super::streams::Streams;
use super::{Choice, Launch, Schedule, WARP, WIDEST_ACCESS};
use crate::fusion::Job;
use crate::geometry::padded;
use crate::tuning::Tuning;
use tile::{Tile, periodic, reach};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TimeBlock {
    rank: usize,
    tile: Tile,
    /// For each stream, whether its rows can be loaded in packs.
    loads_packs: SmallVec<[bool; 16]>,
    /// Whether the rows of every output can be stored in packs.
    stores_packs: bool,
}

pub fn choose(job: &Job, tuning: &Tuning, streams: &mut Streams, params: &mut Params) -> Choice {
    let (fusion, tile) = (job.fusion, Tile::new(job.fusion, job.domain.len(), tuning).expect("`depth` accepted it"));
    let (shape, size, reach) = (padded::<_, 2>(job.domain, 1), tile.shape(), reach(job.fusion));
    // Along x the halo is a multiple of 8 cells. Rows then start on whole memory sectors, and packs stay aligned.
    let halo = [job.steps.len() * reach[0], (job.steps.len() * reach[1]).next_multiple_of(8)];
    let counts = [0, 1].map(|axis| shape[axis].div_ceil(size[axis] - 2 * halo[axis]));
    let periodic = periodic(job).expect("`depth` accepted it").map(usize::from);
    params.field(|_| "Extent extent;".into(), shape.into_iter().chain(halo).chain(periodic).map(|value| value as u64));
    params.divisor("tiles_x", counts[1]);
    params.first_step(job);
    params.number("steps", job.steps.len());

    let packs = |address: u64, [row, column]: [isize; 2]| {
        shape[1].is_multiple_of(tile.columns)
            && column == 1
            && row % tile.columns as isize == 0
            && address.is_multiple_of(WIDEST_ACCESS)
    };
    let mut loads_packs = SmallVec::new();
    for (index, _) in fusion.streams() {
        let strides = padded(job.operands[index].strides, 0);
        params.field(|_| format!("isize stride{index}[2];"), strides.map(|stride| stride as u64));
        loads_packs.push(packs(job.operands[index].address, strides));
    }
    let stores_packs = job.outputs.iter().all(|address| packs(*address, [0, 1]));
    streams.forget();
    let launch =
        Launch { shared_bytes: tile.shared_bytes(fusion), ..Launch::new(counts[0] * counts[1], WARP * tile.warps) };
    Choice::one_launch(
        Schedule::TimeBlock(TimeBlock { rank: job.domain.len(), tile, loads_packs, stores_packs }),
        launch,
    )
}
