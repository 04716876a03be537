//! Counts of the values that fall in each bin, and sums of their weights.
//!
//! As in NumPy, a bin holds its lower edge and not its upper one, but the last holds both. NaNs and values
//! outside the edges are not counted. The input may have any shape.
//!
//! Weights broadcast to the input's shape, and each bin adds its own in row-major order. Floats are added in `f64`, and
//! each sum is then rounded to their type. Integers are added in their own type.
//!
//! ```
//! use kernelsmith::prelude::*;
//! use kernelsmith_kernels::histogram;
//!
//! let device = Device::auto()?;
//! let x = device.array([5], &[0.0, 1.0, 1.5, 3.0, 9.0])?;
//! assert_eq!(histogram::even(&x, 3, 0.0, 3.0).run()?.to_vec()?, [1, 2, 1]);
//! assert_eq!(histogram::between(&x, &device.array([3], &[0.0, 2.0, 10.0])?).run()?.to_vec()?, [3, 2]);
//! # Ok::<(), kernelsmith::Error>(())
//! ```

use kernelsmith::prelude::*;
use kernelsmith::{Error, Indices, Result, Scatter};

use crate::arguments::{checked, shaped};
use crate::index::{Side, insertion_point};
use crate::ops::{cast, less};
use crate::reduce::total;

#[derive(Clone, Copy, Element)]
struct Spacing {
    low: f64,
    high: f64,
    width: f64,
    per_unit: f64,
}

#[elementwise]
fn spacing(low: f64, high: f64, bins: usize) -> Spacing {
    assert!(low <= high && (high - low).is_finite(), "a histogram's range must be finite, with `low <= high`");
    let (low, high) = if low == high { (low - 0.5, high + 0.5) } else { (low, high) };
    Spacing { low, high, width: (high - low) / bins as f64, per_unit: bins as f64 / (high - low) }
}

/// The edge that `numpy.linspace` gives, in the values' own precision if they are floats. Its number is a whole one.
#[helper]
fn edge<T: Number>(number: f64, bins: f64, spacing: Spacing) -> f64 {
    let exact = if number == bins { spacing.high } else { number * spacing.width + spacing.low };
    if T::IS_FLOAT { cast(cast::<T, f64>(exact)) } else { exact }
}

/// The bin that a value's distance from the low end suggests, or `bins` if it is in none. It also says whether the
/// edges agree, since rounding can put the estimate on the wrong side of one.
///
/// It has no branch and no cast to an integer, so that the CPU takes it in vectors.
#[elementwise]
fn likely_bin<T: Number>(value: T, bins: f64, spacing: Spacing) -> (usize, bool) {
    /// A whole number that is added to this ends up in the low bits.
    const SHIFTER: f64 = (1u64 << 52) as f64;
    let (x, last) = (cast::<f64, T>(value), bins - 1.0);
    let is_inside = (x >= edge::<T>(0.0, bins, spacing)) & (x <= edge::<T>(bins, bins, spacing));
    let estimate = ((x - spacing.low) * spacing.per_unit).floor();
    let estimate = if estimate > 0.0 { estimate } else { 0.0 };
    let bin = if estimate < last { estimate } else { last };
    let agrees = (x >= edge::<T>(bin, bins, spacing)) & ((bin == last) | (x < edge::<T>(bin + 1.0, bins, spacing)));
    let number = (if is_inside { bin } else { bins } + SHIFTER).to_bits() ^ SHIFTER.to_bits();
    (number as usize, agrees | !is_inside)
}

/// The bin that holds a value. If none does, the result is `bins`.
#[elementwise]
fn even_bin<T: Number>(value: T, (likely, is_right): (usize, bool), bins: f64, spacing: Spacing) -> usize {
    if is_right {
        return likely;
    }
    let (x, mut bin) = (cast::<f64, T>(value), likely as i64 as f64);
    while x < edge::<T>(bin, bins, spacing) {
        bin -= 1.0;
    }
    while bin + 1.0 < bins && x >= edge::<T>(bin + 1.0, bins, spacing) {
        bin += 1.0;
    }
    bin as usize
}

#[gather]
fn bin_between<T: Scalar>(value: T, edges: View<T, 1>) -> usize {
    let bins = edges.len().wrapping_sub(1);
    let bin = insertion_point(value, Side::Right, edges).wrapping_sub(1).min(bins);
    if value == edges[bins] { bins.wrapping_sub(1) } else { bin }
}

/// The counts of `bins` bins of one width, from `low` to `high`: `numpy.histogram(x, bins, (low, high))`.
///
/// The ends are single values, which may be computed, as by [`min`](crate::reduce::min) and
/// [`max`](crate::reduce::max). Equal ends are moved 0.5 apart each. Ends that are out of order or not finite are a
/// fault.
pub fn even<'a, T: Number>(
    x: impl Operand<T> + 'a,
    bins: usize,
    low: impl Operand<f64> + 'a,
    high: impl Operand<f64> + 'a,
) -> Expr<'a, usize> {
    checked(|| count(even_bins(x, bins, low, high)?, bins))
}

/// As [`even`], but each bin has the sum of its values' weights: `numpy.histogram(x, bins, (low, high), weights=..)`.
pub fn weighted_even<'a, T: Number, W: Number>(
    x: impl Operand<T> + 'a,
    weights: impl Operand<W> + 'a,
    bins: usize,
    low: impl Operand<f64> + 'a,
    high: impl Operand<f64> + 'a,
) -> Expr<'a, W> {
    checked(|| Ok(weigh_inside(even_bins(x, bins, low, high)?, Expr::new(weights), bins)))
}

fn even_bins<'a, T: Number>(
    x: impl Operand<T> + 'a,
    bins: usize,
    low: impl Operand<f64> + 'a,
    high: impl Operand<f64> + 'a,
) -> Result<Expr<'a, usize>> {
    let (spacing, shape) = shaped(spacing::on(low, high, bins))?;
    if !shape.is_empty() {
        return Err(Error::shape(format!("a histogram's ends must have rank 0, and have shape {shape:?}"), &[&shape]));
    }
    if bins == 0 {
        return Err(Error::argument("a histogram needs at least one bin"));
    }
    let (x, bins) = (Expr::new(x), bins as f64);
    Ok(even_bin::on(x.clone(), likely_bin::on(x.clone(), bins, spacing.clone()), bins, spacing))
}

/// The counts between each edge and the next: `numpy.histogram(x, edges)`. An edge below the one before it is a fault.
pub fn between<'a, T: Scalar>(x: impl Operand<T> + 'a, edges: impl Operand<T> + 'a) -> Expr<'a, usize> {
    checked(|| by_edges(Expr::new(x), Expr::new(edges), count))
}

/// As [`between`], but each bin has the sum of its values' weights: `numpy.histogram(x, edges, weights=..)`.
pub fn weighted_between<'a, T: Scalar, W: Number>(
    x: impl Operand<T> + 'a,
    weights: impl Operand<W> + 'a,
    edges: impl Operand<T> + 'a,
) -> Expr<'a, W> {
    checked(|| by_edges(Expr::new(x), Expr::new(edges), |each, bins| Ok(weigh_inside(each, Expr::new(weights), bins))))
}

/// `fill` is given the bin of each value, and the number of bins.
fn by_edges<'a, T: Scalar, Sum: Element>(
    x: Expr<'a, T>,
    edges: Expr<'a, T>,
    fill: impl FnOnce(Expr<'a, usize>, usize) -> Result<Expr<'a, Sum>>,
) -> Result<Expr<'a, Sum>> {
    #[gather]
    fn if_rising<T: Scalar, Sum: Element>(sum: Sum, bin: usize, edges: View<T, 1>) -> Sum {
        assert!(edges[bin] <= edges[bin + 1], "a histogram's edges must not fall");
        sum
    }
    let (edges, shape) = shaped(edges)?;
    let [length @ (2..)] = shape[..] else {
        let message = format!("a histogram needs a row of at least two edges, and was given shape {shape:?}");
        return Err(Error::shape(message, &[&shape]));
    };
    let (bins, device) = (length - 1, edges.device()?);
    Ok(if_rising::on(fill(bin_between::on(x, edges.clone()), bins)?, device.positions([bins], 0), edges))
}

/// How often each number from 0 to `length - 1` occurs: `numpy.bincount(x.ravel(), minlength=length)`.
///
/// The result's shape must be known before it is computed, so a number outside that range is a fault.
///
/// ```
/// # use kernelsmith::prelude::*;
/// # use kernelsmith_kernels::histogram::{bincount, weighted_bincount};
/// let device = Device::auto()?;
/// let (labels, weights) = (device.array([3], &[2, 0, 2])?, device.array([3], &[0.5, 1.0, 2.0])?);
/// assert_eq!(bincount(&labels, 4).run()?.to_vec()?, [1, 0, 2, 0]);
/// assert_eq!(weighted_bincount(&labels, &weights, 3).run()?.to_vec()?, [1.0, 0.0, 2.5]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub fn bincount<'a, I: Integer + Indices>(x: impl Operand<I> + 'a, length: usize) -> Expr<'a, usize> {
    checked(|| count_all(Expr::new(x), length))
}

/// As [`bincount`], but each number has the sum of its weights.
pub fn weighted_bincount<'a, I: Integer + Indices, W: Number>(
    x: impl Operand<I> + 'a,
    weights: impl Operand<W> + 'a,
    length: usize,
) -> Expr<'a, W> {
    weigh(Expr::new(x), None, Expr::new(weights), length)
}

// A GPU counts with atomic additions in shared memory. Those are fastest for 32 bits, so there is a narrow count too.

#[reduction(identity = 0)]
fn narrow_count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[reduction(identity = 0)]
fn wide_count(a: usize, b: usize) -> usize {
    a.wrapping_add(b)
}

fn zeros<T: Number>(length: usize) -> Expr<'static, T> {
    Expr::new(T::ZERO).broadcast([length])
}

fn count_all<I: Integer + Indices>(bin_of_each: Expr<'_, I>, bins: usize) -> Result<Expr<'_, usize>> {
    Ok(match u32::try_from(bin_of_each.shape()?.iter().product::<usize>()) {
        Ok(_) => cast::on(narrow_count::on(1).scatter(bin_of_each).onto(zeros(bins))),
        Err(_) => wide_count::on(1).scatter(bin_of_each).onto(zeros(bins)),
    })
}

/// Counts the values in each bin. Those that are in no bin go to one extra counter, which the result leaves out.
fn count(bin_of_each: Expr<'_, usize>, bins: usize) -> Result<Expr<'_, usize>> {
    Ok(count_all(bin_of_each, bins.saturating_add(1))?.slice_axis(0, ..bins))
}

/// A GPU adds one bin's floats one after another, so the values that are in no bin are left out, and not collected.
/// The CPU would stumble over that choice at each value, so it does collect floats, whose sum cannot fail.
fn weigh_inside<'a, W: Number>(bin_of_each: Expr<'a, usize>, weights: Expr<'a, W>, bins: usize) -> Expr<'a, W> {
    if W::IS_FLOAT && bin_of_each.device().is_ok_and(|device| !device.is_cuda()) {
        return weigh(bin_of_each, None, weights, bins.saturating_add(1)).slice_axis(0, ..bins);
    }
    weigh(bin_of_each.clone(), Some(less::on(bin_of_each, bins)), weights, bins)
}

fn weigh<'a, I: Indices, W: Number>(
    bin_of_each: Expr<'a, I>,
    mask: Option<Expr<'a, bool>>,
    weights: Expr<'a, W>,
    bins: usize,
) -> Expr<'a, W> {
    fn sums<'a, S: Number>(updates: Scatter<'a, S>, mask: Option<Expr<'a, bool>>, bins: usize) -> Expr<'a, S> {
        mask.into_iter().fold(updates, Scatter::only_where).onto(zeros(bins))
    }
    if const { W::IS_FLOAT } {
        return cast::on(sums(total::on(cast::on::<f64, W>(weights)).scatter(bin_of_each), mask, bins));
    }
    sums(total::on(weights).scatter(bin_of_each), mask, bins)
}
