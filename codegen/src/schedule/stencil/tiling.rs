//! How a stencil's tile is laid over a block's threads. A tile lies within one plane.

use crate::schedule::WARP;
use crate::tuning::Tuning;

/// An array with fewer cells than this in a plane keeps the usual tile, so that small arrays share their modules.
const SMALL_PLANE: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiling {
    /// The neighbouring cells in a pack.
    pub width: usize,
    /// The packs that a thread computes.
    pub packs: usize,
    /// How many of those lie in one column, so that their neighbourhoods overlap. With 0 the tile is *flat*: it spans
    /// whole rows, and the threads count through its cells as they lie in memory.
    pub down: usize,
    /// The tile's height and width in cells, without its halo.
    pub shape: [usize; 2],
}

/// What a tiling depends on, apart from the packs that a thread computes.
pub struct Plane {
    pub rank: usize,
    pub shape: [usize; 2],
    pub threads: usize,
    /// The threads that usually lie along a row.
    pub across: usize,
    pub width: usize,
    /// The furthest that a window reads along a row.
    pub radius: usize,
}

impl Plane {
    pub fn is_flat(&self, tuning: &Tuning) -> bool {
        let [height, length] = self.shape;
        length <= tuning.stencil_flat_row && height * length >= SMALL_PLANE
    }

    /// A row of tiles covers the array and reads a halo for each. A narrower tile is taken if that is much less to cover.
    fn across(&self) -> usize {
        let covered = |across: usize| {
            let length = across * self.width;
            self.shape[1].div_ceil(length) * (length + 2 * self.radius)
        };
        if 8 * covered(WARP) < 7 * covered(self.across) { WARP } else { self.across }
    }

    pub fn tiling(&self, packs: usize, tuning: &Tuning) -> Tiling {
        let (&Self { threads, width, shape: [height, length], .. }, across) = (self, self.across());
        if self.is_flat(tuning) {
            // With a multiple of a warp's rows, every tile starts at a whole sector.
            let rows = threads * packs / length;
            return Tiling { width, packs, down: 0, shape: [rows - rows % WARP.min(1 << rows.ilog2()), length] };
        }
        let (usual_rows, few_rows) = (threads / across * packs, height.next_power_of_two());
        if self.rank > 1 && (few_rows >= usual_rows || height * length < SMALL_PLANE) {
            return Tiling { width, packs, down: packs, shape: [usual_rows, across * width] };
        }
        // The tile holds every row of a low array, and is longer for that. A ring of planes has no room to be.
        let down = packs.min(few_rows);
        let packs = if self.rank == 3 { down } else { packs };
        Tiling { width, packs, down, shape: [few_rows, threads * packs * width / few_rows] }
    }
}
