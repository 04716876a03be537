//! The loops over segments that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;
use std::ops::Range;

use kernelsmith_codegen::fusion::SEGMENT_RADIX;
use pulp::{Simd, WithSimd};

use super::entry::{Combine, in_turn};
use super::processor::dispatch;
use super::strands::{Argument, Cell, Output};
use crate::ground::host_memory::{CACHE_LINE, prefetch_far};

/// The most elements of one segment that these loops take. That is two levels of the documented order.
pub const PIECE: usize = SEGMENT_RADIX * SEGMENT_RADIX;

/// Each step of a fold waits for the one before it, so this many whole runs are folded side by side.
const ABREAST: usize = 4;
/// Larger values would not stay in registers.
const ABREAST_BYTES: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct Segmenting {
    pub totals: unsafe fn(&Pieces),
    pub scan: unsafe fn(&Pieces),
}

impl Segmenting {
    pub fn of<K: Combine>() -> Self {
        Self {
            totals: |pieces| dispatch(Loop::<K, false>(pieces, PhantomData)),
            scan: |pieces| dispatch(Loop::<K, true>(pieces, PhantomData)),
        }
    }
}

/// Whole segments that lie end to end, or else one piece of a longer segment.
pub(crate) struct Pieces<'a> {
    pub values: &'a [*mut u8],
    /// Where each one ends, if the first starts at `start`. None is longer than [`PIECE`].
    pub ends: &'a [usize],
    pub start: usize,
    /// They have room for a result for each piece, or for each value if it is a scan.
    pub results: &'a [*mut u8],
    /// Whether a scan starts each piece with the identity, and leaves out its last value.
    pub is_exclusive: bool,
    /// The result of all that comes before the piece in its segment.
    pub before: Option<&'a [*mut u8]>,
    /// Where a scan stores the total of the piece alone, if that is needed.
    pub total: Option<&'a [*mut u8]>,
    /// Arrays that will be needed next, as an address and the bytes that go with each value. They are fetched a run at a
    /// time, because memory would otherwise stand idle while the values are folded.
    pub ahead: &'a [(*const u8, usize)],
}

/// Asks for the memory that goes with the run of values at `first`, and gives where the next run starts.
#[inline(always)]
fn fetch_run(ahead: &[(*const u8, usize)], first: usize) -> usize {
    for (start, step) in ahead {
        let mut byte = first * step;
        while byte < (first + SEGMENT_RADIX) * step {
            prefetch_far(start.wrapping_add(byte));
            byte += CACHE_LINE;
        }
    }
    first + SEGMENT_RADIX
}

/// Made only from pieces whose strands have the function's types, and hold all that they reach.
struct Loop<'a, K, const SCANS: bool>(&'a Pieces<'a>, PhantomData<K>);

#[inline(always)]
fn after<K: Combine>(earlier: Option<K::Value>, later: K::Value) -> K::Value {
    match earlier {
        Some(earlier) => K::combine(earlier, later),
        None => later,
    }
}

/// Folds the values at these places from left to right, and shows `visit` each running result.
///
/// # Safety
/// There is at least one place, and each holds a value.
#[inline(always)]
unsafe fn fold_run<K: Combine>(
    values: <K::Value as Argument>::Reader,
    places: Range<usize>,
    visit: impl Fn(usize, K::Value),
) -> K::Value {
    // SAFETY: the caller's promise.
    let value = |place| unsafe { K::Value::read(values, place, Cell::default()) };
    let (mut place, mut running) = (places.start, value(places.start));
    loop {
        visit(place, running);
        place += 1;
        if place == places.end {
            return running;
        }
        running = K::combine(running, value(place));
        // Unrolled, this would be two loops, and the end of each would be mispredicted.
        std::hint::black_box(());
    }
}

impl<K: Combine, const SCANS: bool> WithSimd for Loop<'_, K, SCANS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Pieces { values, ends, start, results, is_exclusive, before, total, ahead } = *self.0;
        // SAFETY: see `Loop`.
        unsafe {
            let (values, results) = (K::Value::reader(&mut in_turn(values)), K::Value::writer(&mut in_turn(results)));
            let before =
                before.map(|before| K::Value::read(K::Value::reader(&mut in_turn(before)), 0, Cell::default()));
            let (shift, mut next, mut fetched) = (usize::from(SCANS && is_exclusive), 0, 0);
            let longest_plain = if before.is_none() && total.is_none() && shift == 0 { SEGMENT_RADIX } else { 0 };
            for (piece, end) in ends.iter().enumerate() {
                let (mut first, mut sum) = (next, None);
                next = *end - start;
                // Most rows of most matrices are a single run, and would take longer to set up than to fold.
                if (next - first).wrapping_sub(1) < longest_plain {
                    if fetched < next {
                        fetched = fetch_run(ahead, fetched);
                    }
                    let folded = fold_run::<K>(values, first..next, |place, running| {
                        if SCANS {
                            running.write(results, place);
                        }
                    });
                    if !SCANS {
                        folded.write(results, piece);
                    }
                    continue;
                }
                if !SCANS && first == next {
                    K::identity().write(results, piece);
                } else if shift == 1 && first < next {
                    K::identity().write(results, first);
                }
                while const { !SCANS && size_of::<K::Value>() <= ABREAST_BYTES }
                    && first + ABREAST * SEGMENT_RADIX < next
                {
                    let value = |run: usize, place: usize| {
                        K::Value::read(values, first + run * SEGMENT_RADIX + place, Cell::default())
                    };
                    let mut folds: [_; ABREAST] = std::array::from_fn(|run| value(run, 0));
                    for place in 1..SEGMENT_RADIX {
                        for (run, fold) in folds.iter_mut().enumerate() {
                            *fold = K::combine(*fold, value(run, place));
                        }
                    }
                    for fold in folds {
                        (sum, fetched) = (Some(after::<K>(sum, fold)), fetch_run(ahead, fetched));
                    }
                    first += ABREAST * SEGMENT_RADIX;
                }
                while first + shift < next {
                    let end = (first + SEGMENT_RADIX).min(next - shift);
                    let is_last = end + shift == next;
                    if fetched < end {
                        fetched = fetch_run(ahead, fetched);
                    }
                    let carry = match sum {
                        Some(sum) if SCANS || is_last => Some(after::<K>(before, sum)),
                        _ => before,
                    };
                    let running = fold_run::<K>(values, first..end, |place, running| {
                        if SCANS {
                            after::<K>(carry, running).write(results, place + shift);
                        }
                    });
                    first = end;
                    if !is_last {
                        sum = Some(after::<K>(sum, running));
                    } else if !SCANS {
                        after::<K>(carry, running).write(results, piece);
                    } else if let Some(total) = total {
                        after::<K>(sum, running).write(K::Value::writer(&mut in_turn(total)), 0);
                    }
                }
            }
        }
    }
}
