//! Passes that can all be finished for one row before any of them starts the next.

use kernelsmith_codegen::geometry::Shape;

use super::{BufferId, BufferIds, Pass};

/// Maps, reductions and scans whose domains start with the same axes. A *row* is one position along those axes,
/// and what a pass computes for a row depends only on what the earlier passes computed for that row.
///
/// None of the passes can fail.
pub struct Chain {
    /// The lengths of the axes that the passes share.
    pub rows: Shape,
    pub passes: Vec<Pass>,
    /// The buffers that nothing outside the chain reads. They are never allocated.
    pub private: BufferIds,
    /// How many rows to take through all the passes at a time.
    pub band: usize,
    /// Whether the last pass is a reduction over the rows. The rows then have one axis, and every other pass writes
    /// only private buffers.
    pub folds_rows: bool,
}

impl Chain {
    pub fn row_count(&self) -> usize {
        self.rows.iter().product()
    }

    /// The number of a buffer among the private ones.
    pub fn private_number(&self, buffer: BufferId) -> Option<usize> {
        self.private.iter().position(|private| *private == buffer)
    }
}
