//! Scatters whose updates are stored.
//!
//! Long rows are dealt out among the threads, and each takes its rows' updates in order. Short rows go to private bins
//! if their order cannot matter, and otherwise to one thread.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith_codegen::fusion::Operand;

use super::blocks::BLOCK;
use super::private_bins::{Bins, PrivateBins};
use super::threads::{self, PARALLEL_WORK, share};
use super::{Outcome, Work, reference, strided};
use crate::Result;
use crate::backend::Memo;
use crate::backend::host::frame::{Pointers, Scratch, advanced, pointers};
use crate::backend::host::scatter_rows;
use crate::kernel::scattering::{Rows, Runs, Singles};
use crate::kernel::unwind::catch;

/// Only rows of at least this size are shared between threads. Shorter ones would share cache lines, and take
/// no longer to write than to skip.
const SHARED_ROW_BYTES: usize = 256;
/// The updates that a thread claims at once, when it has private bins.
const TASK: usize = 4 * BLOCK;

pub fn run(work: Work, memo: &mut Memo) -> Outcome {
    let job = work.job();
    if !job.fusion.can_fail() {
        return apply(work, memo).map(drop);
    }
    // The target changes as the scatter runs, so a fault can only be replayed from a copy. A copy of a large target
    // would cost more than the slow path does.
    let cells = job.target_rows * job.updates().values[0].shape[1];
    if cells / 64 > job.count() {
        return reference::run(work);
    }
    let backup = Bins::copy_of_target(work, cells)?;
    if apply(work, memo)? {
        return Ok(());
    }
    backup.restore(work);
    reference::run(work)
}

/// Gives `false` if the function failed.
fn apply(work: Work, memo: &mut Memo) -> Outcome<bool> {
    let job = work.job();
    let (rows, tables, sizes) = (scatter_rows(work), job.updates().values, work.output_sizes());
    let row_bytes: usize = tables.iter().zip(&sizes).map(|(table, size)| table.shape[1] * size).sum();
    let amount = rows.len().saturating_mul(3 * row_bytes);
    if row_bytes < SHARED_ROW_BYTES && amount >= PARALLEL_WORK {
        let known = memo.get_or_insert_with(|| Box::new(PrivateBins::new(work)));
        let (bins, cells): (&Option<PrivateBins>, _) =
            (known.downcast_ref().expect("the memo is this backend's"), job.target_rows * tables[0].shape[1]);
        if let Some((bins, threads @ 2..)) = bins.as_ref().map(|bins| (bins, bins.threads(job.count(), cells))) {
            let next = AtomicUsize::new(0);
            return bins.run(work, threads, cells, &|bins| {
                let tasks = std::iter::repeat_with(|| next.fetch_add(TASK, Ordering::Relaxed));
                let tasks = tasks.take_while(|first| *first < rows.len());
                // SAFETY: the bins are like the target, and are this thread's.
                unsafe { combine(work, bins, &mut tasks.map(|first| first..rows.len().min(first + TASK))) }
            });
        }
    }

    let threads = if row_bytes >= SHARED_ROW_BYTES && amount >= PARALLEL_WORK { threads::available() } else { 1 };
    let failures = AtomicUsize::new(0);
    share(threads, amount, &|tasks| {
        while let Some(thread) = tasks.claim() {
            // Rows are dealt to threads by a hash, which is even whatever their spacing.
            let owns = |row: usize| {
                threads == 1 || ((row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * threads) >> 32 == thread
            };
            if job.fusion.pattern.combiner().is_some() {
                let span = if threads == 1 { rows.len() } else { 1 };
                let own = (0..rows.len()).step_by(span).filter(|update| owns(rows[*update]));
                // SAFETY: these updates' rows of the target are this thread's.
                let succeeded = unsafe { combine(work, &pointers(job.outputs), &mut own.map(|at| at..at + span))? };
                failures.fetch_add(usize::from(!succeeded), Ordering::Relaxed);
            } else {
                for ((table, target), size) in tables.iter().zip(pointers(job.outputs)).zip(&sizes) {
                    // SAFETY: these are the job's own rows, table and target.
                    unsafe { overwrite(rows, table, target, *size, |row| row < job.target_rows && owns(row)) };
                }
            }
        }
        Ok(())
    })?;
    Ok(failures.into_inner() == 0)
}

/// # Safety
/// The table holds a row for each of `rows`. A row that `owns` accepts is inside the target, and no other thread
/// writes it.
unsafe fn overwrite(rows: &[usize], table: &Operand, target: *mut u8, size: usize, owns: impl Fn(usize) -> bool) {
    // When the size and the length are constants, copying a row of one element compiles to one move.
    macro_rules! each_row {
        ($size:expr, $length:expr) => {
            for (update, &row) in rows.iter().enumerate().filter(|(_, row)| owns(**row)) {
                let from =
                    (table.address as *const u8).wrapping_offset(update as isize * table.strides[0] * $size as isize);
                // SAFETY: the row was checked against the target, and is this thread's.
                unsafe { strided::copy(target.add(row * $length * $size), 1, from, table.strides[1], $size, $length) };
            }
        };
    }
    match (size, table.shape[1]) {
        (4, 1) => each_row!(4, 1),
        (8, 1) => each_row!(8, 1),
        (size, length) => each_row!(size, length),
    }
}

/// Takes some ranges of the updates, in order. It gives `false` if the function failed.
///
/// # Safety
/// The targets are laid out as the job's own, and no other thread uses the rows that these updates go to.
unsafe fn combine(work: Work, targets: &[*mut u8], ranges: &mut dyn Iterator<Item = Range<usize>>) -> Result<bool> {
    let (tables, sizes, loops) = (work.job().updates().values, work.output_sizes(), work.combining().scatter);
    let (pitch, target_rows) = (tables[0].shape[1], work.job().target_rows);
    let (together, scratch) = ((BLOCK / pitch).max(1), Scratch::new(sizes.iter().map(|size| size * BLOCK))?);
    let batch = |update: usize, rows: &[usize], column: usize| {
        let width = BLOCK.min(pitch - column);
        let dense = |((table, strand), size): ((&Operand, &*mut u8), &usize)| {
            let (start, [down, across]) = (table.address as *mut u8, [table.strides[0], table.strides[1]]);
            if (across == 1 || pitch == 1) && (down == pitch as isize || rows.len() == 1) {
                return start.wrapping_offset((update as isize * down + column as isize) * *size as isize);
            }
            let axes = if pitch == 1 { 1 } else { 2 };
            let layout = (&table.shape[..axes], &table.strides[..axes]);
            // SAFETY: the values are in the table, and no more than the scratch holds.
            unsafe { strided::gather(*strand, start, *size, layout, update * pitch + column, rows.len() * width) };
            *strand
        };
        let values: &Pointers = &tables.iter().zip(&scratch.strands).zip(&sizes).map(dense).collect();
        // SAFETY: the rows were checked against the target, and the caller promised the rest.
        unsafe {
            match pitch {
                1 => {
                    _ = (loops.singles)(&Singles {
                        targets,
                        target_rows,
                        values,
                        step: 1,
                        rows: Rows::Wide(rows),
                        skips: true,
                    })
                }
                _ => (loops.runs)(&Runs {
                    targets: &advanced(targets, &sizes, column),
                    target_rows,
                    values,
                    rows,
                    pitch,
                    width,
                }),
            }
        }
    };
    let outcome = catch(|| {
        for range in ranges {
            for (update, rows) in range.clone().step_by(together).zip(scatter_rows(work)[range].chunks(together)) {
                (0..pitch).step_by(BLOCK).for_each(|column| batch(update, rows, column));
            }
        }
    });
    Ok(outcome.is_ok())
}
