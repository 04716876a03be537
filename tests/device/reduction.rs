//! Reductions, against the documented order written out plainly.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

fn in_order<T: Copy>(values: &[T], identity: T, combine: impl Fn(T, T) -> T) -> T {
    let fold = |tile: &[T]| {
        let mut x = tile.to_vec();
        for half in (0..13).rev().map(|power| 1 << power) {
            for i in 0..half.min(x.len().saturating_sub(half)) {
                x[i] = combine(x[i], x[i + half]);
            }
        }
        x[0]
    };
    let mut level: Vec<T> = values.chunks(8192).map(fold).collect();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| pair.iter().copied().reduce(&combine).unwrap()).collect();
    }
    level.first().copied().unwrap_or(identity)
}

fn along<T: Copy>(values: &[T], shape: &[usize], axis: usize, reduce: impl Fn(&[T]) -> T) -> Vec<T> {
    let (outer, inner) = (shape[..axis].iter().product::<usize>(), shape[axis + 1..].iter().product::<usize>());
    let sequence = |output: usize| {
        (0..shape[axis]).map(move |k| values[(output / inner * shape[axis] + k) * inner + output % inner])
    };
    (0..outer * inner).map(|output| reduce(&sequence(output).collect::<Vec<_>>())).collect()
}

/// Neither associative nor commutative, so that any other tree gives another value.
#[reduction(identity = 7)]
fn mix(a: u32, b: u32) -> u32 {
    (a ^ a >> 15).wrapping_mul(0x2c1b_3c6d).wrapping_add(b.rotate_left(9))
}

#[test]
fn a_whole_sum_follows_the_documented_order() -> Result<()> {
    let device = device();
    for length in [0, 1, 2, 3, 33, 1000, 4096, 4097, 8191, 8192, 8193, 24_576, 90_001, 600_000] {
        let values = noise::<f32>(length + 1, 1);
        let array = device.array([length + 1], &values)?;
        for start in [0, 1] {
            let (sum, expected) = (
                total::on(array.slice_axis(0, start..start + length)?),
                in_order(&values[start..][..length], 0.0, total),
            );
            assert_eq!(sum.value()?.to_bits(), expected.to_bits(), "{length} from {start}");
        }
    }
    Ok(())
}

#[test]
fn every_axis_of_every_class_of_shape_uses_the_same_tree() -> Result<()> {
    let device = device();
    let shapes: [&[usize]; 13] = [
        &[1, 1],
        &[700, 3],
        &[37, 50],
        &[9, 1000],
        &[3, 5001],
        &[3, 16_400],
        &[2, 17_001],
        &[8300, 17],
        &[130, 70],
        &[5, 33, 40],
        &[2, 3, 4, 5],
        &[3, 0],
        &[40, 18_000],
    ];
    for shape in shapes {
        let values: Vec<_> =
            integers(shape.iter().product(), 0..i32::MAX, 2).into_iter().map(i32::cast_unsigned).collect();
        let array = device.array(shape, &values)?;
        for axis in 0..shape.len() {
            let expected = along(&values, shape, axis, |sequence| in_order(sequence, 7, mix));
            assert_same(&read(mix::on(&array).axis(axis))?, &expected, (shape, axis));
        }
    }
    Ok(())
}

#[test]
fn the_reference_follows_the_documented_order() -> Result<()> {
    let (shape, values) = ([2, 25_000], (0..50_000).collect::<Vec<_>>());
    let array = device().array(shape, &values)?;
    assert_eq!(mix::on(&array).reference()?.to_vec()?, [in_order(&values, 7, mix)]);
    for axis in 0..2 {
        let expected = along(&values, &shape, axis, |sequence| in_order(sequence, 7, mix));
        assert_same(&mix::on(&array).axis(axis).reference()?.to_vec()?, &expected, axis);
    }
    Ok(())
}

#[test]
fn a_strided_input_is_reduced_in_logical_order() -> Result<()> {
    let array = device().array([150, 130], &(0..19_500).collect::<Vec<u32>>())?;
    let transposed = array.t().to_vec()?;
    assert_eq!(mix::on(array.t()).value()?, in_order(&transposed, 7, mix));
    assert_eq!(read(mix::on(array.t()).axis(1))?, read(mix::on(&array).axis(0))?);
    Ok(())
}

#[test]
fn a_fused_input_needs_no_temporary() -> Result<()> {
    let (device, x, y) = (device(), noise(30_000, 1), noise(30_000, 2));
    let errors: Vec<_> = x.iter().zip(&y).map(|(x, y)| squared_error(*x, *y)).collect();
    let (x, y) = (device.array([30_000], &x)?, device.array([30_000], &y)?);
    let loss = total::on(squared_error::on(&x, &y));
    assert!(loss.explain()?.contains("temporary arrays: 0"));
    assert_eq!(loss.value()?, in_order(&errors, 0.0, total));
    assert!(device.statistics().launches <= 2);
    Ok(())
}

#[test]
fn empty_rows_give_the_identity() -> Result<()> {
    assert_eq!(read(total::on(&device().zeros([3, 0])?).axis(1))?, [0.0; 3]);
    Ok(())
}

#[test]
fn a_sum_of_ones_does_not_drift() -> Result<()> {
    let one = device().array([], &[1.0])?;
    assert_eq!(total::on(one.broadcast([(1 << 24) + 2])?).value()?, 16_777_218.0);
    Ok(())
}

/// NumPy's rules: the first NaN wins, and then the first greatest.
#[reduction(identity = (f32::NEG_INFINITY, usize::MAX))]
fn argmax(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    let tied = a.0 == b.0 || (a.0.is_nan() && b.0.is_nan());
    if (tied && a.1 < b.1) || (!tied && (a.0.is_nan() || a.0 > b.0)) { a } else { b }
}

#[test]
fn tuples_reduce_as_one_value() -> Result<()> {
    let device = device();
    let mut long = vec![0.5; 20_000];
    (long[9000], long[17_000]) = (2.0, 2.0);
    for (values, index) in
        [(vec![f32::NEG_INFINITY], 0), (vec![3.0, 3.0, 1.0], 0), (vec![1.0, f32::NAN, f32::NAN], 1), (long, 9000)]
    {
        let array = device.array([values.len()], &values)?;
        assert_eq!(argmax::on((&array, device.positions([values.len()], 0))).value()?.1, index);
    }
    Ok(())
}

#[reduction(identity = 0)]
fn brightest(a: u8, b: u8) -> u8 {
    a.max(b)
}

#[test]
fn narrow_elements_reduce_in_wide_packs() -> Result<()> {
    let mut values = vec![3; 40_000];
    values[12_345] = 200;
    assert_eq!(brightest::on(&device().array([40_000], &values)?).value()?, 200);
    Ok(())
}
