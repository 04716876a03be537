//! The jobs of a chain of passes, which a backend takes a band of rows at a time.

use kernelsmith_codegen::fusion::Job;
use smallvec::SmallVec;

use crate::kernel::registry::Registered;

/// One pass of a chain, over all of its rows.
pub struct Link<'a> {
    pub job: Job<'a>,
    pub functions: &'a [&'static Registered],
    /// For each operand that is one of the chain's private buffers, the number of that buffer.
    pub reads: SmallVec<[Option<usize>; 4]>,
    /// The same for each output.
    pub writes: SmallVec<[Option<usize>; 4]>,
}

pub struct Bands<'a> {
    pub links: &'a [Link<'a>],
    /// The lengths of the leading axes that the jobs share. A row is one position along them.
    pub rows: &'a [usize],
    /// The most rows in a band.
    pub height: usize,
    /// Whether the last link reduces along the rows' one axis. The others then write only private buffers.
    pub folds_rows: bool,
    /// The bytes that each private buffer holds for one row. The backend finds memory for those buffers.
    pub private_bytes: &'a [usize],
}
