//! Times products, histograms, images and loops.

use crate::jobs::Job;

pub const JOBS: &[Job] = &[];
