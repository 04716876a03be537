//! Sorts, and top-k of a large k, against the standard library's stable sort.

use std::cmp::Ordering;
use std::fmt::Debug;

use half::{bf16, f16};
use kernelsmith::Result;
use kernelsmith::prelude::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// A type of key, with its bits, since `==` cannot tell zeros or NaNs apart.
trait Key: Scalar + Debug {
    fn of_bits(bits: u64) -> Self;
    fn bits(self) -> u64;
}

macro_rules! keys {
    ($($ty:ident: $of_bits:expr, $bits:expr;)*) => {$(
        impl Key for $ty {
            fn of_bits(bits: u64) -> Self {
                ($of_bits)(bits as _)
            }

            fn bits(self) -> u64 {
                ($bits)(self) as u64
            }
        }
    )*};
}
keys! {
    bool: |bits: u64| bits % 2 == 1, u8::from;
    u8: u8::to_le, u8::to_le;
    i8: i8::to_le, i8::to_le;
    i16: i16::to_le, i16::to_le;
    u32: u32::to_le, u32::to_le;
    i32: i32::to_le, i32::to_le;
    u64: u64::to_le, u64::to_le;
    i64: i64::to_le, i64::to_le;
    f16: f16::from_bits, f16::to_bits;
    bf16: bf16::from_bits, bf16::to_bits;
    f32: f32::from_bits, f32::to_bits;
    f64: f64::from_bits, f64::to_bits;
}

/// Keys of any bits, among which are ties, near ties, both zeros and NaNs of both signs.
fn awkward<K: Key>(count: usize, seed: u64) -> Vec<K> {
    let (mut random, sign) = (StdRng::seed_from_u64(seed), 1u64 << (8 * size_of::<K>() - 1));
    let common: u64 = random.random();
    let mut bits = || match random.random_range(0..8) {
        0 => [0, sign][random.random_range(0..2)],
        1 => [sign - 1, u64::MAX][random.random_range(0..2)] - random.random_range(0..3),
        2 | 3 => common ^ random.random_range(0..50),
        _ => random.random(),
    };
    (0..count).map(|_| K::of_bits(bits())).collect()
}

fn compare<K: Key>(a: K, b: K) -> Ordering {
    let is_nan = |key: K| key.partial_cmp(&key).is_none();
    a.partial_cmp(&b).unwrap_or(is_nan(a).cmp(&is_nan(b)))
}

/// For each position, the position that its value comes from.
fn sources<K: Key>(keys: &[K], shape: &[usize], axis: usize) -> Vec<usize> {
    let (length, inner) = (shape[axis], shape[axis + 1..].iter().product::<usize>());
    let mut sources = vec![0; keys.len()];
    for first in (0..keys.len()).filter(|position| (position / inner).is_multiple_of(length)) {
        let places: Vec<_> = (first..).step_by(inner).take(length).collect();
        let mut sorted = places.clone();
        sorted.sort_by(|a, b| compare(keys[*a], keys[*b]));
        places.into_iter().zip(sorted).for_each(|(place, source)| sources[place] = source);
    }
    sources
}

/// Checks the sorted keys, and their indices.
fn check<K: Key>(device: &Device, keys: &[K], shape: &[usize], axis: usize) -> Result<()> {
    let (array, sources) = (device.array(shape, keys)?, sources(keys, shape, axis));
    let case = (std::any::type_name::<K>(), shape, axis);
    let sorted = Vec::from_iter(read(Expr::new(&array).sort_by_key(&array, axis))?.into_iter().map(K::bits));
    assert_same(&sorted, &Vec::from_iter(sources.iter().map(|source| keys[*source].bits())), case);
    let inner: usize = shape[axis + 1..].iter().product();
    let indices = Vec::from_iter(sources.iter().map(|source| source / inner % shape[axis]));
    assert_same(&read(device.positions(shape, axis).sort_by_key(&array, axis))?, &indices, case);
    Ok(())
}

fn check_shapes<K: Key>(shapes: &[(&[usize], usize)]) -> Result<()> {
    let device = device();
    shapes.iter().try_for_each(|(shape, axis)| check(&device, &awkward::<K>(shape.iter().product(), 1), shape, *axis))
}

#[test]
fn every_type_is_sorted_stably_and_keeps_its_bits() -> Result<()> {
    let (short, long): ((&[usize], _), (&[usize], _)) = ((&[3, 700], 1), (&[20_000], 0));
    check_shapes::<bool>(&[short])?;
    check_shapes::<i8>(&[long])?;
    check_shapes::<i16>(&[short])?;
    check_shapes::<f16>(&[long])?;
    check_shapes::<bf16>(&[(&[40, 9], 1)])?;
    check_shapes::<u32>(&[short])?;
    check_shapes::<i64>(&[short])?;
    check_shapes::<f64>(&[(&[9, 40], 0), long])
}

#[test]
fn random_shapes_are_sorted_along_each_axis() -> Result<()> {
    let (device, mut random) = (device(), StdRng::seed_from_u64(2));
    for seed in 0..30 {
        let mut shape = Vec::from_iter((0..random.random_range(1..4)).map(|_| random.random_range(0..7usize)));
        let axis = random.random_range(0..shape.len());
        shape[axis] = random.random_range(0..[3, 60, 600][seed % 3]);
        check(&device, &awkward::<f32>(shape.iter().product(), seed as u64), &shape, axis)?;
    }
    check_shapes::<f32>(&[
        (&[4096], 0),
        (&[4097], 0),
        (&[16_384], 0),
        (&[2, 16_385], 1),
        (&[17_000, 3], 0),
        (&[70, 300], 0),
    ])
}

#[test]
fn digits_that_no_two_keys_differ_in_are_left_out() -> Result<()> {
    let device = device();
    for (length, mask) in [(300, 0), (300, 0xff_0000_0100), (9000, 0), (9000, 0xff), (9000, 0x0300_00ff_0000_0100)] {
        let keys = Vec::from_iter(awkward::<u64>(length, 3).into_iter().map(|key| key & mask | 1 << 20));
        check(&device, &keys, &[length], 0)?;
    }
    Ok(())
}

#[test]
fn the_threads_of_the_cpu_share_long_sequences() -> Result<()> {
    let device = Device::cpu();
    check(&device, &awkward::<f64>(150_000, 4), &[150_000], 0)?;
    check(&device, &awkward::<f32>(210_000, 5), &[70_000, 3], 0)?;
    check(&device, &awkward::<i32>(100_000, 6), &[5, 2000, 10], 1)?;
    check(&device, &awkward::<f16>(530_000, 7), &[530_000], 0)?;
    check(&device, &awkward::<u8>(100_000, 7), &[100_000], 0)
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Parcel {
    weight: f64,
    label: u8,
}

#[test]
fn values_of_any_size_follow_their_keys() -> Result<()> {
    let device = device();
    for length in [20, 900, 17_000] {
        let keys = integers(length, -300..300, 8);
        let (sources, weights) = (sources(&keys, &[length], 0), noise::<f64>(length, 9));
        let parcels = Vec::from_iter(
            weights.iter().zip(&keys).map(|(weight, key)| Parcel { weight: *weight, label: *key as u8 }),
        );
        let (key_array, weight_array) = (device.array([length], &keys)?, device.array([length], &weights)?);
        let moved = read(add_one::on(&weight_array).sort_by_key(&key_array, 0))?;
        assert_same(&moved, &Vec::from_iter(sources.iter().map(|source| weights[*source] + 1.0)), length);

        let parcel_array = device.array([length], &parcels)?;
        let all = Expr::new((&parcel_array, device.positions([length], 0), &key_array));
        let (moved, indices, sorted) = all.sort_by_key(&key_array, 0).run()?;
        assert_same(&moved.to_vec()?, &Vec::from_iter(sources.iter().map(|source| parcels[*source])), length);
        assert_same(&sorted.to_vec()?, &Vec::from_iter(sources.iter().map(|source| keys[*source])), length);
        assert_same(&indices.to_vec()?, &sources, length);
    }
    Ok(())
}

#[test]
fn keys_and_values_broadcast_and_may_be_views() -> Result<()> {
    let device = device();
    let (keys, table) = (device.array([3], &[2, 0, 1])?, device.array([3, 2], &[1, 2, 3, 4, 5, 6])?);
    assert_eq!(read(Expr::new(table.t()).sort_by_key(&keys, 1))?, [3, 5, 1, 4, 6, 2]);
    // These positions count along another axis, so they are values like any others.
    assert_eq!(read(device.positions([2, 3], 0).sort_by_key(&keys, 1))?, [0, 0, 0, 1, 1, 1]);
    assert_eq!(read(Expr::new((&keys, table.t())).sort_by_key(&keys, 1).unzip().0)?, [0, 1, 2, 0, 1, 2]);
    let message = Expr::new(&table).sort_by_key(&keys, 0).run().unwrap_err().to_string();
    assert_eq!(message, "a sort's keys have shape [3] and its values [3, 2], which do not broadcast");
    Ok(())
}

/// Its loop has no bound that the compiler can see, so a GPU computes it only once.
#[elementwise]
fn collatz_steps(start: usize) -> u16 {
    let (mut value, mut steps) = (start % 40 + 1, 0);
    while value > 1 {
        (value, steps) = (if value % 2 == 0 { value / 2 } else { 3 * value + 1 }, steps + 1);
    }
    steps
}

#[test]
fn costly_keys_are_fused() -> Result<()> {
    let device = device();
    let keys = collatz_steps::on(device.positions([17_000], 0));
    device.positions([17_000], 0).sort_by_key(keys.clone(), 0).check()?;
    keys.top_k(1100, 0).check()
}

#[test]
fn a_fault_under_a_sort_is_the_lowest() -> Result<()> {
    let device = device();
    let table = device.array([2], &[5, 3])?;
    for length in [4, 17_000] {
        let mut indices = vec![1; 2 * length];
        (indices[length + 1], indices[length + 2]) = (7, 8);
        let indices = device.array([length, 2], &indices)?;
        let keys = take::on(&indices, &table);
        assert_eq!(fault_of(keys.clone().sort_by_key(keys, 0)).position, [length / 2, 1]);
    }
    Ok(())
}

fn check_best<K: Key>(device: &Device, keys: &[K], rows: usize, k: usize) -> Result<()> {
    let length = keys.len() / rows;
    let (array, mut expected) = (device.array([rows, length], keys)?, Vec::new());
    for row in keys.chunks(length) {
        let mut order = Vec::from_iter(0..length);
        order.sort_by(|a, b| compare(row[*b], row[*a]));
        expected.extend(order[..k].iter().map(|index| (row[*index].bits(), *index)));
    }
    let (values, indices) = Expr::new(&array).top_k(k, 1).run()?;
    let found = Vec::from_iter(values.to_vec()?.into_iter().map(K::bits).zip(indices.to_vec()?));
    assert_same(&found, &expected, (std::any::type_name::<K>(), length, k));
    Ok(())
}

#[test]
fn top_k_takes_any_k() -> Result<()> {
    let device = device();
    check_best(&device, &awkward::<f32>(6000, 10), 2, 1025)?;
    for k in [1025, 9000, 30_000] {
        check_best(&device, &awkward::<f32>(60_000, 11), 2, k)?;
    }
    check_best(&device, &noise::<f64>(20_000, 12), 1, 2000)?;
    check_best(&device, &vec![7u8; 30_000], 1, 1500)?;
    let columns = device.array([17_000, 2], &noise::<f32>(34_000, 13))?;
    squared_error::on(&columns, 3.0).bottom_k(1200, 0).check()
}
