//! Times compaction, segments and sparse matrices.

use crate::jobs::Job;

pub const JOBS: &[Job] = &[];
