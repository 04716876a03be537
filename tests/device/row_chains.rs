//! Chains of maps and reductions along rows, which a GPU takes in one launch.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[elementwise]
fn centred(x: f32, sum: f32, length: f32) -> f32 {
    x - sum / length
}

#[elementwise]
fn spread(squares: f32, floor: f32) -> f32 {
    (0..8).fold(squares + floor, |root, _| root.sqrt() + 1.0)
}

#[elementwise]
fn scaled(x: f32, spread: f32, gain: f32, bias: f32) -> f32 {
    x / spread * gain + bias
}

#[elementwise]
fn shifted(x: f32, by: f32) -> f32 {
    x - by
}

#[reduction(identity = (f32::NEG_INFINITY, usize::MAX))]
fn argmax(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b }
}

/// A GPU must take it in this many launches, and every device must give the reference's bits.
#[track_caller]
fn assert_launches<T: kernelsmith::Value>(expr: Expr<T>, launches: usize) -> Result<()> {
    let text = expr.explain()?;
    assert!(expr.device()? == Device::cpu() || text.contains(&format!("\nlaunches: {launches}\n")), "{text}");
    expr.check()
}

#[test]
fn a_normalisation_is_one_launch_for_rows_of_any_length() -> Result<()> {
    let device = device();
    for [rows, length] in [[1100, 2], [601, 10], [37, 255], [530, 768], [3, 5000], [2, 8196], [2, 60_001]] {
        let (x, floors) =
            (device.array([rows, length], &noise(rows * length, 1))?, device.array([rows, 1], &vec![0.5; rows])?);
        let (gains, biases) = (device.array([length], &noise(length, 2))?, device.array([length], &noise(length, 3))?);
        let deviations = centred::on(&x, total::on(&x).keep_axis(1), length as f32);
        let spreads = spread::on(total::on(squared_error::on(deviations.clone(), 0.0)).keep_axis(1), &floors);
        assert_launches(Expr::new((scaled::on(deviations, spreads.clone(), &gains, &biases), spreads)), 1)?;
    }
    Ok(())
}

#[test]
fn reductions_of_one_input_share_a_launch_and_can_give_tuples() -> Result<()> {
    let device = device();
    for shape in [[3, 5, 100], [2, 1, 20_000]] {
        let x = device.array(shape, &noise(shape.iter().product(), 4))?;
        let (peaks, places) = argmax::on((&x, device.positions(shape, 2))).keep_axis(2).unzip();
        assert_launches(Expr::new((total::on(&x).axis(2), places, shifted::on(&x, peaks))), 1)?;
    }
    Ok(())
}

#[test]
fn a_chain_can_update_its_target_in_place() -> Result<()> {
    let device = device();
    for [rows, length] in [[9, 20], [3, 1500], [2, 9000]] {
        let (values, others) = (noise::<f32>(rows * length, 5), integers(rows * length, 0..9, 6));
        let x = device.array_from_vec([rows, length], others.iter().map(|value| *value as f32).collect())?;
        let mut target = device.array([rows, length], &values)?;
        shifted::update(&mut target, total::on(&x).keep_axis(1))?;
        let sums: Vec<i32> = others.chunks(length).map(|row| row.iter().sum()).collect();
        let expected = values.iter().enumerate().map(|(at, value)| value - sums[at / length] as f32);
        assert_same(&target.to_vec()?, &Vec::from_iter(expected), length);
    }
    Ok(())
}

#[test]
fn a_chain_ends_where_a_pass_does_not_fit_it() -> Result<()> {
    let device = device();
    let x = device.array([40, 6, 50], &noise(12_000, 7))?;
    let deviations = || centred::on(&x, total::on(&x).keep_axis(2), 50.0);
    assert_launches(total::on(deviations()).scan(2), 2)?;
    assert_launches(total::on(total::on(deviations()).axis(2)).axis(1), 2)?;
    assert_launches(iterate(3, &x, |x, _| centred::on(x.clone(), total::on(x).keep_axis(2), 70.0)), 3)
}

#[elementwise]
fn limited(x: i32, most: i32) -> i32 {
    assert!(x <= most);
    x
}

/// It is too costly to be computed again at each position of a row, so it has a pass of its own.
#[elementwise]
fn divisor(sum: i32, most: i32) -> i32 {
    (0..8).fold(limited(sum, most), |value, _| value.wrapping_mul(value) % 1009) | 1
}

#[reduction(identity = 0)]
fn wrapping_sum(a: i32, b: i32) -> i32 {
    a.wrapping_add(b)
}

#[gather]
fn share(x: i32, sum: i32, table: View<i32, 1>) -> i32 {
    table[[x as usize]] / sum
}

#[test]
fn a_chain_that_can_fail_is_one_launch_and_finds_the_fault_of_its_passes() -> Result<()> {
    let device = device();
    let table = device.array([4], &[100, 200, 300, 400])?;
    for [rows, length] in [[70, 12], [5, 9000]] {
        let x_with = |changes: &[(usize, usize, i32)]| {
            let mut values = vec![1; rows * length];
            changes.iter().for_each(|(row, column, value)| values[row * length + column] = *value);
            device.array_from_vec([rows, length], values)
        };
        let shares = |x| {
            let sums = divisor::on(wrapping_sum::on(limited::on(x, 50)).keep_axis(1), length as i32 + 10);
            share::on(x, sums, &table)
        };
        // A fault in an earlier pass comes first, even though it is in a later row.
        let [good, in_last, in_second, in_first] =
            [0, 2, 3, 4].map(|count| x_with(&[(2, 1, 7), (1, 9, 4), (3, 0, 40), (4, 5, 60)][..count]));
        let (good, in_last, in_second, in_first) = (good?, in_last?, in_second?, in_first?);
        assert_launches(shares(&good), 1)?;
        for (x, kernel, position) in
            [(&in_last, "share", [1, 9]), (&in_second, "divisor", [3, 0]), (&in_first, "limited", [4, 5])]
        {
            let fault = fault_of(shares(x));
            assert_eq!((fault.kernel, &fault.position[..]), (kernel, &position[..]));
        }
        assert_eq!(fault_of(limited::on(wrapping_sum::on(&in_second).axis(1), length as i32 + 10)).position, [3]);
    }
    Ok(())
}
