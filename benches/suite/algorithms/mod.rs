//! The library's algorithms. They are timed as the suite's jobs are, but count towards no mean.

mod dense;
mod sorting;
mod sparse;

use crate::jobs::Job;

pub fn all() -> Vec<&'static Job> {
    [sorting::JOBS, sparse::JOBS, dense::JOBS].into_iter().flatten().collect()
}
