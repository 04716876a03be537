//! The loops that a Rust programmer would write with rayon, compiled for the same vector instructions as the kernels.
//!
//! They know the layout's step as a constant, and add in any order. They do not tile or prefetch.

use rayon::prelude::*;

use crate::cell::{Layout, Pattern};
use crate::items::{Item, KEPT};
use crate::matrix::{ANY_STEP, Matrix};
use crate::trial::{BINS, Inputs, PARTNERS};

/// A task covers about this many elements of the input.
const TASK: usize = 1 << 16;
/// A sum keeps this many partial results, so that it vectorises.
const PARTIAL_SUMS: usize = 32;

pub fn run<T: Item>(pattern: Pattern, a: Matrix<T>, inputs: &Inputs<T>, out: &mut [T]) {
    match (a.layout, pattern) {
        (Layout::Transposed, Pattern::ReduceAll) => run(pattern, a.untransposed(), inputs, out),
        (Layout::Transposed, Pattern::Reduce0) => run(Pattern::Reduce1, a.untransposed(), inputs, out),
        (Layout::Transposed, Pattern::Reduce1) => run(Pattern::Reduce0, a.untransposed(), inputs, out),
        (Layout::Transposed, _) => Loops::<T, ANY_STEP>(a).run(pattern, inputs, out),
        (Layout::Column, _) => Loops::<T, 0>(a).run(pattern, inputs, out),
        (Layout::Dense | Layout::Row, _) => Loops::<T, 1>(a).run(pattern, inputs, out),
        (Layout::Stepped, _) => Loops::<T, 2>(a).run(pattern, inputs, out),
        (Layout::Interleaved, _) => Loops::<T, 3>(a).run(pattern, inputs, out),
    }
}

/// The closure must be `#[inline(always)]`, or it is compiled without the vector instructions.
#[inline(always)]
fn vectorised(work: impl FnOnce()) {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        return simd.vectorize(work);
    }
    work();
}

/// Shares `out` between threads. The closure behind `dyn` keeps rayon from being compiled again for each loop.
fn in_chunks<T: Send>(out: &mut [T], length: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    out.par_chunks_mut(length).enumerate().for_each(|(index, chunk)| work(index * length, chunk));
}

/// Calls `work(row, first_column, length, done)` for each part of a row among `count` positions from `first` on.
#[inline(always)]
fn for_runs(columns: usize, first: usize, count: usize, mut work: impl FnMut(usize, usize, usize, usize)) {
    let (mut row, mut column, mut done) = (first / columns, first % columns, 0);
    while done < count {
        let length = (columns - column).min(count - done);
        work(row, column, length, done);
        (row, column, done) = (row + 1, 0, done + length);
    }
}

#[inline(always)]
fn add_to<T: Item>(sums: &mut [T], values: impl Iterator<Item = T>) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum = sum.plus(value);
    }
}

/// Runs the body on the threads' chunks of an output, with vector instructions.
macro_rules! parallel {
    ($out:expr, $length:expr, |$first:ident, $chunk:ident| $body:expr) => {
        in_chunks($out, $length, &|$first, $chunk| {
            vectorised(
                #[inline(always)]
                || $body,
            )
        })
    };
}

/// Runs the body on each part of a row among some positions.
macro_rules! runs {
    ($columns:expr, $first:expr, $count:expr, |$($name:pat_param),*| $body:expr) => {
        for_runs($columns, $first, $count, #[inline(always)] |$($name),*| $body)
    };
}

#[derive(Clone, Copy)]
struct Loops<'a, T, const STEP: usize>(Matrix<'a, T>);

impl<T: Item, const STEP: usize> Loops<'_, T, STEP> {
    fn run(self, pattern: Pattern, inputs: &Inputs<T>, out: &mut [T]) {
        let flat = Self(self.0.flattened());
        match pattern {
            Pattern::Map => flat.map(&inputs.second, out),
            Pattern::ReduceAll => flat.reduce_all(out),
            Pattern::Reduce0 => self.reduce_columns(out),
            Pattern::Reduce1 => self.reduce_rows(out),
            Pattern::Scan0 => self.scan_columns(out),
            Pattern::Scan1 => self.scan_rows(out),
            Pattern::Stencil => self.stencil(out),
            Pattern::Gather0 => self.take_rows(&inputs.indices, out),
            Pattern::Gather1 => self.take_columns(&inputs.indices, out),
            Pattern::Scatter => flat.scatter(&inputs.indices, out),
            Pattern::Pairwise => self.pairwise(&inputs.second, out),
            Pattern::TopK => self.top_k(out),
        }
    }

    fn rows_per_task(self) -> usize {
        TASK.div_ceil(self.0.columns)
    }

    fn map(self, second: &[T], out: &mut [T]) {
        parallel!(out, TASK, |first, out| runs!(self.0.columns, first, out.len(), |row, column, length, done| {
            let pairs = self.0.run::<STEP>(row, column, length).zip(&second[first + done..][..length]);
            for (out, (a, b)) in out[done..][..length].iter_mut().zip(pairs) {
                *out = a.plus(*b);
            }
        }));
    }

    #[inline(always)]
    fn sum(self, row: usize, first: usize, length: usize) -> T {
        let (whole, mut total) = (length - length % PARTIAL_SUMS, T::default());
        if whole > 0 {
            let mut sums = [T::default(); PARTIAL_SUMS];
            for start in (first..first + whole).step_by(PARTIAL_SUMS) {
                add_to(&mut sums, self.0.run::<STEP>(row, start, PARTIAL_SUMS));
            }
            total = sums.into_iter().fold(total, T::plus);
        }
        self.0.run::<STEP>(row, first + whole, length - whole).fold(total, T::plus)
    }

    fn reduce_all(self, out: &mut [T]) {
        let count = self.0.rows * self.0.columns;
        let mut sums = vec![T::default(); count.div_ceil(TASK)];
        parallel!(&mut sums, 1, |task, sum| {
            let mut total = T::default();
            runs!(self.0.columns, task * TASK, TASK.min(count - task * TASK), |row, column, length, _| {
                total = total.plus(self.sum(row, column, length));
            });
            sum[0] = total;
        });
        out[0] = sums.into_iter().fold(T::default(), T::plus);
    }

    fn reduce_rows(self, out: &mut [T]) {
        parallel!(out, self.rows_per_task(), |first, out| for (row, out) in (first..).zip(out) {
            *out = self.sum(row, 0, self.0.columns);
        });
    }

    /// Threads share the columns if there are many, and otherwise each sums its own rows.
    fn reduce_columns(self, out: &mut [T]) {
        let Matrix { rows, columns, .. } = self.0;
        let add_rows = |rows: std::ops::Range<usize>, first: usize, sums: &mut [T]| {
            sums.fill(T::default());
            vectorised(
                #[inline(always)]
                || {
                    for row in rows {
                        add_to(sums, self.0.run::<STEP>(row, first, sums.len()));
                    }
                },
            );
        };
        if columns >= TASK {
            return in_chunks(out, TASK / 16, &|first, sums| add_rows(0..rows, first, sums));
        }
        let height = self.rows_per_task();
        let mut parts = vec![Vec::new(); rows.div_ceil(height)];
        in_chunks(&mut parts, 1, &|task, part| {
            part[0] = vec![T::default(); columns];
            add_rows(task * height..rows.min((task + 1) * height), 0, &mut part[0]);
        });
        out.fill(T::default());
        for part in parts {
            add_to(out, part.into_iter());
        }
    }

    /// Each row takes one thread, however long it is.
    fn scan_rows(self, out: &mut [T]) {
        let columns = self.0.columns;
        parallel!(out, self.rows_per_task() * columns, |first, out| runs!(
            columns,
            first,
            out.len(),
            |row, _, _, done| {
                let mut sum = T::default();
                for (out, value) in out[done..][..columns].iter_mut().zip(self.0.run::<STEP>(row, 0, columns)) {
                    sum = sum.plus(value);
                    *out = sum;
                }
            }
        ));
    }

    /// This takes one thread, since each row needs the one above it.
    fn scan_columns(self, out: &mut [T]) {
        let columns = self.0.columns;
        parallel!(out, out.len(), |_first, out| {
            let zeros = vec![T::default(); columns];
            let mut above = &zeros[..];
            for (row, sums) in out.chunks_exact_mut(columns).enumerate() {
                for ((sum, above), value) in sums.iter_mut().zip(above).zip(self.0.run::<STEP>(row, 0, columns)) {
                    *sum = above.plus(value);
                }
                above = sums;
            }
        });
    }

    fn stencil(self, out: &mut [T]) {
        let (a, last_row, last_column) = (self.0, self.0.rows - 1, self.0.columns - 1);
        parallel!(out, TASK, |first, out| runs!(a.columns, first, out.len(), |row, column, length, done| {
            let (up, down, out) = (row.saturating_sub(1), last_row.min(row + 1), &mut out[done..][..length]);
            for index in [0, length - 1] {
                let own = column + index;
                let beside = a.at::<STEP>(row, own.saturating_sub(1)).plus(a.at::<STEP>(row, last_column.min(own + 1)));
                out[index] = a.at::<STEP>(up, own).plus(a.at::<STEP>(down, own)).plus(beside);
            }
            let inner = length.saturating_sub(2);
            let vertical = a.run::<STEP>(up, column + 1, inner).zip(a.run::<STEP>(down, column + 1, inner));
            let horizontal = a.run::<STEP>(row, column, inner).zip(a.run::<STEP>(row, column + 2, inner));
            for (out, ((up, down), (left, right))) in out[1..].iter_mut().zip(vertical.zip(horizontal)) {
                *out = up.plus(down).plus(left.plus(right));
            }
        }));
    }

    fn take_rows(self, rows: &[u32], out: &mut [T]) {
        parallel!(out, TASK, |first, out| runs!(self.0.columns, first, out.len(), |row, column, length, done| {
            for (out, value) in out[done..].iter_mut().zip(self.0.run::<STEP>(rows[row] as usize, column, length)) {
                *out = value;
            }
        }));
    }

    fn take_columns(self, columns: &[u32], out: &mut [T]) {
        parallel!(out, TASK, |first, out| runs!(self.0.columns, first, out.len(), |row, column, length, done| {
            for (out, column) in out[done..].iter_mut().zip(&columns[column..][..length]) {
                *out = self.0.at::<STEP>(row, *column as usize);
            }
        }));
    }

    /// Each task has bins of its own.
    fn scatter(self, labels: &[u32], out: &mut [T]) {
        let mut parts = vec![T::default(); labels.len().div_ceil(TASK) * BINS];
        parallel!(&mut parts, BINS, |start, bins| {
            let first = start / BINS * TASK;
            runs!(self.0.columns, first, TASK.min(labels.len() - first), |row, column, length, done| {
                for (label, value) in labels[first + done..].iter().zip(self.0.run::<STEP>(row, column, length)) {
                    bins[*label as usize] = bins[*label as usize].plus(value);
                }
            });
        });
        out.fill(T::default());
        for part in parts.chunks(BINS) {
            add_to(out, part.iter().copied());
        }
    }

    /// The second operand is transposed first, so that the vectors run across its rows.
    fn pairwise(self, second: &[T], out: &mut [T]) {
        let columns = self.0.columns;
        let across: Vec<[T; PARTNERS]> =
            (0..columns).map(|column| std::array::from_fn(|row| second[row * columns + column])).collect();
        parallel!(out, self.rows_per_task() * PARTNERS, |first, out| {
            for (row, out) in (first / PARTNERS..).zip(out.as_chunks_mut::<PARTNERS>().0) {
                let mut sums = [T::default(); PARTNERS];
                for (x, partners) in self.0.run::<STEP>(row, 0, columns).zip(&across) {
                    add_to(&mut sums, partners.iter().map(|y| x.plus(*y)));
                }
                *out = sums;
            }
        });
    }

    /// No input is below zero, so the list can start as zeros.
    fn top_k(self, out: &mut [T]) {
        parallel!(out, self.rows_per_task() * KEPT, |first, out| {
            for (row, out) in (first / KEPT..).zip(out.as_chunks_mut::<KEPT>().0) {
                let mut best = [T::default(); KEPT];
                for mut value in self.0.run::<STEP>(row, 0, self.0.columns) {
                    if value > best[KEPT - 1] {
                        for kept in &mut best {
                            (*kept, value) = if value > *kept { (value, *kept) } else { (*kept, value) };
                        }
                    }
                }
                *out = best;
            }
        });
    }
}
