//! Scatters. Each row of the target belongs to one thread, which takes its updates in order.

use kernelsmith_codegen::fusion::Operand;

use super::blocks::BLOCK;
use super::threads::share;
use super::{Outcome, Work, reference, strided};
use crate::backend::host::frame::{Pointers, Scratch, advanced, pointers};
use crate::backend::host::scatter_rows;
use crate::kernel::scattering::Batch;

/// Only rows of at least this size are shared between threads. Shorter ones would share cache lines, and take
/// no longer to write than to skip.
const SHARED_ROW_BYTES: usize = 256;

pub fn run(work: Work) -> Outcome {
    let job = work.job();
    // The target changes as the scatter runs, so a batch that failed could not be replayed. A function that can
    // fail therefore takes the slow path.
    if job.fusion.can_fail() {
        return reference::run(work);
    }
    let (rows, tables, sizes) = (scatter_rows(work), job.updates().values, work.output_sizes());
    let row_bytes: usize = tables.iter().zip(&sizes).map(|(table, size)| table.shape[1] * size).sum();
    let threads = if row_bytes >= SHARED_ROW_BYTES { rayon::current_num_threads() } else { 1 };
    share(threads, rows.len().saturating_mul(3 * row_bytes), &|tasks| {
        while let Some(thread) = tasks.claim() {
            // Rows are dealt to threads by a hash, which is even whatever their spacing.
            let owns = |row: usize| {
                threads == 1 || ((row.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) * threads) >> 32 == thread
            };
            if job.fusion.pattern.combiner().is_some() {
                combine(work, &sizes, threads > 1, owns)?;
            } else {
                for ((table, target), size) in tables.iter().zip(pointers(job.outputs)).zip(&sizes) {
                    // SAFETY: these are the job's own rows, table and target.
                    unsafe { overwrite(rows, table, target, *size, owns) };
                }
            }
        }
        Ok(())
    })
}

/// # Safety
/// The table holds a row for each of `rows`, which are all inside the target. No other thread writes
/// a row that `owns` accepts.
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

fn combine(work: Work, sizes: &[usize], shared: bool, owns: impl Fn(usize) -> bool) -> Outcome {
    let (rows, tables, targets) = (scatter_rows(work), work.job().updates().values, pointers(work.job().outputs));
    let pitch = tables[0].shape[1];
    let together = if shared { 1 } else { (BLOCK / pitch).max(1) };
    let scratch = Scratch::new(sizes.iter().map(|size| size * BLOCK))?;
    for (number, rows) in rows.chunks(together).enumerate().filter(|(_, rows)| owns(rows[0])) {
        for column in (0..pitch).step_by(BLOCK) {
            let (update, width) = (number * together, BLOCK.min(pitch - column));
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
            let values: Pointers = tables.iter().zip(&scratch.strands).zip(sizes).map(dense).collect();
            let batch = Batch { targets: &advanced(&targets, sizes, column), values: &values, rows, pitch, width };
            // SAFETY: the rows were checked against the target, and are this thread's.
            unsafe { (work.combining().scatter.batch)(&batch) };
        }
    }
    Ok(())
}
