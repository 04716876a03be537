//! How a time block sees its domain.
//!
//! Every grid is seen as three-dimensional, with leading axes of length 1. In a batch of lines or planes, the first of
//! those axes counts the items instead, and each block belongs to one item.

use crate::fusion::{Input, Job};
use crate::geometry::{Strides, collapse, padded};

#[derive(Clone, Copy)]
pub struct Grid<'a> {
    /// The rank of the windows.
    pub rank: usize,
    batch: &'a [usize],
    pub shape: [usize; 3],
}

fn window_ranks<'a>(job: &'a Job) -> impl Iterator<Item = usize> + 'a {
    job.fusion
        .inputs
        .iter()
        .filter_map(|input| if let Input::Halo(_, radius, _) = input { Some(radius.len()) } else { None })
}

impl<'a> Grid<'a> {
    /// The error says why no tile can be laid over the domain.
    pub fn of(job: &Job<'a>) -> Result<Self, &'static str> {
        let rank = window_ranks(job).next().unwrap_or(job.domain.len());
        let (batch, own) = job.domain.split_at(job.domain.len() - rank);
        if rank + usize::from(!batch.is_empty()) > 3 {
            return Err("a GPU does so only in up to three dimensions, of which a batch takes one");
        }
        if window_ranks(job).any(|other| other != rank) {
            return Err("its stencils have different ranks");
        }
        let mut shape = padded(own, 1);
        shape[0] *= batch.iter().product::<usize>();
        Ok(Self { rank, batch, shape })
    }

    pub fn has_items(self) -> bool {
        !self.batch.is_empty()
    }

    /// Turns strides along the domain's axes into those along the grid's. It gives `None` if the items are not evenly
    /// spaced.
    pub fn strides(self, strides: &[isize]) -> Option<[isize; 3]> {
        if !self.has_items() {
            return Some(padded(strides, 0));
        }
        let (outer, own) = strides.split_at(self.batch.len());
        let (mut outer, [_, row, column]) = ([Strides::from_slice(outer)], padded(own, 0));
        match collapse(self.batch, &mut outer)[..] {
            [1] => Some([0, row, column]),
            [_] => Some([outer[0][0], row, column]),
            _ => None,
        }
    }
}
