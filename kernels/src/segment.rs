//! Sums and extremes of each segment of the last axis, and [`Segments`] that come from keys.
//!
//! For a function of your own, use [`Reduction::segments`](kernelsmith::Reduction::segments), whose order these have.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::segment;
//!
//! let device = Device::auto()?;
//! let (days, rain) = (device.array([4], &[0, 0, 2, 2])?, device.array([4], &[1.5, 2.0, 0.5, 4.0])?);
//! let by_day = segment::by_sorted_keys(&days, 3)?;
//! assert_eq!(segment::sum(&rain, &by_day).run()?.to_vec()?, [3.5, 0.0, 4.5]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result, Segments};

use crate::arguments::{checked, shaped};
use crate::index::run_lengths;
use crate::ops::cast;
use crate::precision::is_half;
use crate::reduce::{greatest, least, total};

#[gather]
fn starts_segment<K: Integer>(index: usize, keys: View<K, 1>, count: usize) -> bool {
    let (before, key) = (keys[index.saturating_sub(1)], keys[index]);
    assert!(before <= key, "the keys must be sorted");
    assert!(cast::<usize, K>(key) < count, "a key must be from 0 up to the number of segments");
    (index == 0) | (before != key)
}

fn line<'a, K: Element>(function: &str, keys: impl Operand<K> + 'a) -> Result<(Expr<'a, K>, usize)> {
    let (keys, shape) = shaped(keys)?;
    match shape[..] {
        [length] => Ok((keys, length)),
        _ => Err(Error::shape(format!("`{function}` takes keys of rank 1, and was given shape {shape:?}"), &[&shape])),
    }
}

/// `count` segments, of which number `k` has the elements whose key is `k`. A key that never occurs gives an empty one.
///
/// It is a fault if the keys fall anywhere, or if one is not in `0..count`.
///
/// # Errors
/// If the keys do not have rank 1.
pub fn by_sorted_keys<'a, K: Integer>(keys: impl Operand<K> + 'a, count: usize) -> Result<Segments<'a>> {
    let (keys, length) = line("by_sorted_keys", keys)?;
    let positions = keys.device()?.positions([length], 0);
    let is_start = starts_segment::on(positions.clone(), keys.clone(), count);
    let none = Expr::new(length).broadcast([count.saturating_add(1)]);
    let starts = least::on(positions).scatter(cast::on::<usize, K>(keys)).only_where(is_start).onto(none);
    // An empty segment starts where the next one does.
    Segments::new(least::on(starts.invert_axis(0)).scan(0).invert_axis(0), length)
}

/// A segment for each run of equal keys, with each run's key. The keys may be of any type, and in any order.
///
/// The number of runs depends on the data, so on a GPU this waits.
///
/// # Errors
/// If the keys do not have rank 1, and as [`Expr::run`].
pub fn by_runs<K: Scalar>(keys: impl Operand<K>) -> Result<(Array<K>, Segments<'static>)> {
    let (keys, length) = line("by_runs", keys)?;
    let (firsts, lengths) = run_lengths(keys)?;
    let offsets = total::on(&lengths).scan(0).onto(Expr::new(0).broadcast([lengths.len() + 1]), [1]);
    Ok((firsts, Segments::new(offsets, length)?.stored()?))
}

/// For each element, the number of its segment. [`take`](crate::index::take) then spreads a result over each segment.
pub fn numbers<'a>(segments: &Segments<'a>) -> Expr<'a, usize> {
    checked(|| {
        let (length, ends) = (segments.elements(), segments.offsets().slice_axis(0, 1..));
        let ended = total::on(1).scatter(ends).onto(Expr::new(0).broadcast([length + 1]));
        Ok(total::on(ended.slice_axis(0, ..length)).scan(0))
    })
}

/// Each segment's sum, which is 0 for an empty one. `f16` and `bf16` are added in `f32`.
pub fn sum<'a, T: Number>(x: impl Operand<T> + 'a, segments: &Segments<'a>) -> Expr<'a, T> {
    if is_half::<T>() {
        return cast::on(total::on(cast::on::<f32, T>(x)).segments(segments));
    }
    total::on(x).segments(segments)
}

/// The running sum within each segment. It adds as [`sum`] does, and so ends each segment with that result.
pub fn cumulative_sum<'a, T: Number>(x: impl Operand<T> + 'a, segments: &Segments<'a>) -> Expr<'a, T> {
    if is_half::<T>() {
        return cast::on(total::on(cast::on::<f32, T>(x)).scan_segments(segments));
    }
    total::on(x).scan_segments(segments)
}

/// Each segment's least element, or NaN if it has one. An empty segment gives the type's greatest value.
pub fn min<'a, T: Scalar>(x: impl Operand<T> + 'a, segments: &Segments<'a>) -> Expr<'a, T> {
    least::on(x).segments(segments)
}

/// Each segment's greatest element, or NaN if it has one. An empty segment gives the type's least value.
pub fn max<'a, T: Scalar>(x: impl Operand<T> + 'a, segments: &Segments<'a>) -> Expr<'a, T> {
    greatest::on(x).segments(segments)
}
