//! Copies the views that a gather has returned.

use std::mem::MaybeUninit;

use kernelsmith_codegen::fusion::{Job, Source};
use kernelsmith_codegen::geometry::is_dense;

use super::strided::{self, PREFETCHED_BYTES, ROWS_AHEAD, by_size, lines};
use crate::ground::host_memory::prefetch;
use crate::kernel::strands::Row;

/// A strided row of up to this many elements is copied by a loop of its own, since a call would cost more.
const SHORT_ROW: usize = 16;

/// # Safety
/// The job's kernel returned these rows for this output, they are not empty, and `to` has room for them.
pub unsafe fn copy_rows(job: &Job, output: Source, rows: &[Row], to: *mut u8) {
    let (shape, mut sources) = (job.row_shape(output), job.fusion.view_sources(output));
    let strides = |input: usize| &job.operands[input].strides[job.operands[input].strides.len() - shape.len()..];
    let usual = sources.next().expect("a view has a source");
    // The row's size comes from the kernel's description, which a macro that hides code from the attribute could
    // make untrue.
    let is_listed = |row: &Row| row.input == usual || job.fusion.view_sources(output).any(|input| input == row.input);
    assert!(rows.iter().all(is_listed));
    let (size, count) = (job.fusion.inputs[usual].element().size(), shape.iter().product::<usize>());
    let (bytes, is_alike) = (size * count, sources.all(|input| strides(input) == strides(usual)));
    let targets = rows.iter().enumerate().map(|(index, row)| (index, row, to.wrapping_add(index * bytes)));

    // SAFETY: a view's indices were checked, so each row is inside its array.
    unsafe {
        if is_alike && is_dense(shape, strides(usual)) {
            by_size!(bytes, |Word| targets.for_each(|(_, row, to)| move_word::<Word>(to, row.data)), {
                for (index, row, to) in targets {
                    if let Some(later) = rows.get(index + ROWS_AHEAD) {
                        lines(later.data, bytes.min(PREFETCHED_BYTES)).for_each(prefetch);
                    }
                    to.copy_from_nonoverlapping(row.data, bytes);
                }
            });
            return;
        }
        if let (true, &[stride], ..=SHORT_ROW) = (is_alike, strides(usual), count) {
            by_size!(
                size,
                |Word| {
                    for (_, row, to) in targets {
                        (0..count).for_each(|at| {
                            move_word::<Word>(to.add(at * size), row.data.offset(at as isize * stride * size as isize))
                        });
                    }
                    return;
                },
                {}
            );
        }
        for (_, row, to) in targets {
            strided::gather(to, row.data, size, (shape, strides(row.input)), 0, count);
        }
    }
}

/// # Safety
/// Both hold a `Word`.
#[inline(always)]
unsafe fn move_word<Word>(to: *mut u8, from: *const u8) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<Word>().write_unaligned(from.cast::<Word>().read_unaligned()) }
}
