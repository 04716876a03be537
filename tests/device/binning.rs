//! Scatters of many single elements into a small target, which compute their indices and values as they go.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result};

use crate::support::*;

/// Enough updates for the CPU to share them between threads.
const MANY: usize = 100_003;

#[derive(Clone, Copy, Debug, Element, PartialEq)]
struct Summary {
    seen: bool,
    lowest: i16,
    count: u64,
    highest: i32,
}

/// Its identity is wrong, which a scatter in order must not notice.
#[reduction(identity = Summary { seen: true, lowest: -5, count: 7, highest: 9 })]
fn summarise(a: Summary, b: Summary) -> Summary {
    let highest = if a.highest < b.highest { b.highest } else { a.highest };
    Summary { seen: a.seen || b.seen, lowest: a.lowest.min(b.lowest), count: b.count.wrapping_add(a.count), highest }
}

#[elementwise]
fn summary_of(x: i32) -> Summary {
    Summary { seen: x == 77, lowest: x as i16, count: 1, highest: -x }
}

/// It looks like a sum of each member, but the members cross.
#[reduction(identity = (0, 0))]
fn crossed(a: (u32, u32), b: (u32, u32)) -> (u32, u32) {
    (a.1.wrapping_add(b.1), a.0 ^ b.0)
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[reduction(identity = (0.0, f64::NEG_INFINITY))]
fn sum_and_peak(a: (f32, f64), b: (f32, f64)) -> (f32, f64) {
    (a.0 + b.0, a.1.max(b.1))
}

#[reduction(identity = 0)]
fn limited(a: u32, b: u32) -> u32 {
    assert!(a < 900);
    a + b
}

#[elementwise]
fn bin_of(x: i32, bins: i32) -> i32 {
    x % bins
}

fn by_loop<T: Copy>(mut target: Vec<T>, updates: impl Iterator<Item = (i32, T)>, combine: fn(T, T) -> T) -> Vec<T> {
    updates.for_each(|(bin, value)| target[bin as usize] = combine(target[bin as usize], value));
    target
}

#[test]
fn indices_and_values_are_not_stored() -> Result<()> {
    let device = device();
    let (x, target) = (device.zeros([5000])?, device.zeros([9])?);
    let text =
        total::on(squared_error::on(&device.zeros([5000])?, 1.0)).scatter(bin_of::on(&x, 9)).onto(&target).explain()?;
    assert!(
        text.contains("scatter over [5000]: squared_error, bin_of") && text.contains("temporary arrays: 0"),
        "{text}"
    );
    Ok(())
}

#[test]
fn float_updates_take_effect_in_order_on_every_thread() -> Result<()> {
    let device = device();
    let (xs, weights) = (integers(MANY, 0..1 << 20, 1), noise::<f32>(2 * MANY, 2));
    let (x, pairs) = (device.array([MANY], &xs)?, device.array([MANY, 2], &weights)?);
    for bins in [1, 700] {
        let start = noise::<f32>(bins as usize, 3);
        let mut sums = device.array([bins as usize], &start)?;
        total::on(pairs.index_axis(1, 1)?).scatter(bin_of::on(&x, bins)).update(&mut sums)?;
        let updates = xs.iter().zip(weights.chunks(2)).map(|(x, pair)| (x % bins, pair[1]));
        assert_same(&sums.to_vec()?, &by_loop(start, updates, total), bins);
    }
    Ok(())
}

#[test]
fn exact_functions_give_the_loops_result_from_private_bins() -> Result<()> {
    let (device, xs) = (device(), integers(MANY, 1..30_000, 4));
    let (x, start) = (device.array([MANY], &xs)?, Summary { seen: false, lowest: 20_000, count: 3, highest: -20_000 });
    for bins in [3, 20_000] {
        let target = device.array([bins as usize], &vec![start; bins as usize])?;
        let found = summarise::on(summary_of::on(&x)).scatter(bin_of::on(&x, bins)).onto(&target);
        assert!(found.cuda_source()?.contains("atomicMax"));
        let expected = by_loop(target.to_vec()?, xs.iter().map(|x| (x % bins, summary_of(*x))), summarise);
        assert_same(&read(found)?, &expected, bins);
    }
    let (values, none) = (device.array_from_vec([MANY], xs.iter().map(|x| *x as u32).collect())?, device.zeros([5])?);
    let found = crossed::on((&values, 1)).scatter(bin_of::on(&x, 5)).onto((&none, &none)).run()?;
    let expected = by_loop(vec![(0, 0); 5], xs.iter().map(|x| (x % 5, (*x as u32, 1))), crossed);
    assert_eq!((found.0.to_vec()?, found.1.to_vec()?), expected.into_iter().unzip());
    Ok(())
}

#[test]
fn transposed_values_and_pairs_of_indices_find_their_bins() -> Result<()> {
    let (device, [rows, columns]) = (device(), [150, 700]);
    let (xs, values) = (integers(rows * columns, 0..999, 5), Vec::from_iter(0..(rows * columns) as u32));
    let (x, stored) = (device.array([rows, columns], &xs)?, device.array([columns, rows], &values)?);
    let mut sums = device.zeros([4, 5])?;
    count::on(stored.t()).scatter((bin_of::on(&x, 4), bin_of::on(&x, 5))).update(&mut sums)?;
    let updates = xs.iter().enumerate().map(|(at, x)| (x % 4 * 5 + x % 5, values[at % columns * rows + at / columns]));
    assert_eq!(sums.to_vec()?, by_loop(vec![0; 20], updates, count));
    Ok(())
}

/// Sums of these subnormal numbers are exact, and a GPU's atomic addition would take them for zero.
#[test]
fn floats_in_any_order_keep_small_terms_and_untouched_zeros() -> Result<()> {
    let (device, tiny) = (device(), f32::from_bits(3));
    for (updates, bins) in [(MANY, 10), (500, 3000)] {
        let xs = integers(updates, 0..bins - 1, 6);
        let peaks: Vec<f64> = noise(updates, 7);
        let (x, peak) = (device.array([updates], &xs)?, device.array([updates], &peaks)?);
        let start = vec![(-0.0, 100.0); bins as usize];
        let (sums, highest): (Vec<f32>, Vec<f64>) = start.iter().copied().unzip();
        let mut target = (device.array([bins as usize], &sums)?, device.array([bins as usize], &highest)?);
        sum_and_peak::on((tiny, &peak)).scatter(&x).any_order().update(&mut target)?;
        let expected = by_loop(start, xs.iter().zip(&peaks).map(|(x, peak)| (*x, (tiny, *peak))), sum_and_peak);
        let found = target.0.to_vec()?.into_iter().map(f32::to_bits).zip(target.1.to_vec()?);
        let expected = expected.into_iter().map(|(sum, peak)| (sum.to_bits(), peak));
        assert_same(&Vec::from_iter(found), &Vec::from_iter(expected), bins);
    }
    Ok(())
}

#[test]
fn a_late_bad_index_leaves_the_target() -> Result<()> {
    let device = device();
    let mut indices = integers(MANY, 0..3, 8);
    (indices[MANY - 9], indices[MANY - 2]) = (-1, 3);
    let (at, good) = (device.array([MANY], &indices)?, device.zeros::<u8>([2000])?);
    let (mut floats, mut counts) = (device.array([3], &[1.0, 2.0, 3.0])?, device.array([3], &[1, 2, 3])?);
    let fault = fault_of(count::on(1).scatter(&at).onto(&counts));
    assert!(matches!(fault.kind, FaultKind::Index { index: -1, .. }) && fault.position == [MANY - 9], "{fault}");
    let outcomes = [
        count::on(1).scatter(&at).update(&mut counts).and_then(|()| counts.to_vec().map(drop)),
        limited::on(0).scatter(&at).update(&mut counts).and_then(|()| counts.to_vec().map(drop)),
        total::on(1.0).scatter(&at).update(&mut floats).and_then(|()| floats.to_vec().map(drop)),
        total::on(1.0).scatter(&at).any_order().update(&mut floats).and_then(|()| device.synchronize()),
    ];
    assert!(
        outcomes.iter().all(|outcome| matches!(outcome, Err(Error::Fault(found)) if **found == fault)),
        "{outcomes:?}"
    );
    count::on(1).scatter(&good).update(&mut counts)?;
    assert_eq!((floats.to_vec()?, counts.to_vec()?), (vec![1.0, 2.0, 3.0], vec![2001, 2, 3]));
    device.synchronize()
}

#[test]
fn a_fault_in_the_updates_comes_before_one_in_combining() -> Result<()> {
    let device = device();
    let (x, mut target) = (device.array_from_vec([5000], Vec::from_iter(0..5000))?, device.array([4], &[0, 0, 7, 0])?);
    let fault = fault_of(limited::on(1).scatter(bin_of::on(&x, 4)).onto(&target));
    assert_eq!((fault.kernel, &fault.position[..]), ("limited", &[4 * 893 + 2][..]));
    let divisors = device.array_from_vec([5000], (0..5000).map(|at| if at == 4990 { 0 } else { 4 }).collect())?;
    assert_eq!(fault_of(limited::on(1).scatter(bin_of::on(&x, &divisors)).onto(&target)).position, [4990]);
    let found = limited::on(1).scatter(bin_of::on(&x, 4)).update(&mut target).and_then(|()| target.to_vec());
    assert!(found.is_err() && target.to_vec() == found);
    Ok(())
}

#[test]
fn a_loop_bins_into_its_state_by_indices_that_read_it() -> Result<()> {
    #[gather]
    fn next_bin(x: i32, counts: View<u32, 1>) -> u32 {
        (counts[[x as usize]] + x as u32) % 7
    }
    let (device, xs) = (device(), integers(3000, 0..7, 9));
    let (x, start) = (device.array([3000], &xs)?, device.zeros([7])?);
    let found = iterate(4, &start, |counts, _| count::on(1).scatter(next_bin::on(&x, counts.clone())).onto(counts));
    let step = |counts: Vec<u32>, _| {
        by_loop(counts.clone(), xs.iter().map(|x| ((counts[*x as usize] as i32 + x) % 7, 1)), count)
    };
    assert_eq!(read(found)?, (0..4).fold(vec![0; 7], step));
    Ok(())
}

#[test]
fn short_rows_of_integers_add_up_on_every_thread() -> Result<()> {
    let (device, rows) = (device(), 40_000);
    let (xs, values) = (integers(rows, 0..6, 10), Vec::from_iter(0..3 * rows as u32));
    let mut sums = device.zeros([6, 3])?;
    count::on(&device.array([rows, 3], &values)?).scatter(&device.array([rows], &xs)?).update(&mut sums)?;
    let updates = values.iter().map(|value| (xs[*value as usize / 3] * 3 + *value as i32 % 3, *value));
    assert_eq!(sums.to_vec()?, by_loop(vec![0; 18], updates, count));
    Ok(())
}
