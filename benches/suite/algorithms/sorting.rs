//! Times sorts, top-k and neighbours.

use crate::jobs::Job;

pub const JOBS: &[Job] = &[];
