//! The loops over segments that are compiled anew for each `#[reduction]`, under the same rules as those in `entry`.

use std::marker::PhantomData;

use kernelsmith_codegen::fusion::SEGMENT_RADIX;
use pulp::{Simd, WithSimd};

use super::entry::{Combine, in_turn};
use super::processor::dispatch;
use super::strands::{Argument, Cell, Output};

/// The most elements of one segment that these loops take. That is two levels of the documented order.
pub const PIECE: usize = SEGMENT_RADIX * SEGMENT_RADIX;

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
    /// Where each one ends among the values. None is longer than [`PIECE`].
    pub ends: &'a [u32],
    /// They have room for a result for each piece, or for each value if it is a scan.
    pub results: &'a [*mut u8],
    /// Whether a scan starts each piece with the identity, and leaves out its last value.
    pub is_exclusive: bool,
    /// The result of all that comes before the piece in its segment.
    pub before: Option<&'a [*mut u8]>,
    /// Where a scan stores the total of the piece alone, if that is needed.
    pub total: Option<&'a [*mut u8]>,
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

impl<K: Combine, const SCANS: bool> WithSimd for Loop<'_, K, SCANS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Pieces { values, ends, results, is_exclusive, before, total } = *self.0;
        // SAFETY: see `Loop`.
        unsafe {
            let (values, results) = (K::Value::reader(&mut in_turn(values)), K::Value::writer(&mut in_turn(results)));
            let before =
                before.map(|before| K::Value::read(K::Value::reader(&mut in_turn(before)), 0, Cell::default()));
            let (shift, mut next) = (usize::from(SCANS && is_exclusive), 0);
            for (piece, end) in ends.iter().enumerate() {
                let (mut first, mut sum) = (next, None);
                next = *end as usize;
                if !SCANS && first == next {
                    K::identity().write(results, piece);
                } else if shift == 1 && first < next {
                    K::identity().write(results, first);
                }
                while first + shift < next {
                    let end = (first + SEGMENT_RADIX).min(next - shift);
                    let is_last = end + shift == next;
                    let carry = match sum {
                        Some(sum) if SCANS || is_last => Some(after::<K>(before, sum)),
                        _ => before,
                    };
                    let mut running = K::Value::read(values, first, Cell::default());
                    loop {
                        if SCANS {
                            after::<K>(carry, running).write(results, first + shift);
                        }
                        first += 1;
                        if first == end {
                            break;
                        }
                        running = K::combine(running, K::Value::read(values, first, Cell::default()));
                    }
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
