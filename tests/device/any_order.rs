//! The opt-in that frees a reduction, scan or scatter from its documented order.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

/// Composes the maps `x -> m x + c`. That is exactly associative, and not commutative.
#[reduction(identity = (1, 0))]
fn compose(a: (u32, u32), b: (u32, u32)) -> (u32, u32) {
    (a.0.wrapping_mul(b.0), a.1.wrapping_mul(b.0).wrapping_add(b.1))
}

/// Small whole numbers, whose sums are exact in every order.
fn whole(count: usize, seed: u64) -> Vec<f32> {
    integers(count, -50..50, seed).into_iter().map(|value| value as f32).collect()
}

#[test]
fn exact_sums_are_the_same_in_any_order() -> Result<()> {
    let device = device();
    for [rows, columns] in [[1, 1], [3, 9001], [1100, 37]] {
        let values = whole(rows * columns, 1);
        let array = device.array([rows, columns], &values)?;
        let sum = || total::on(&array).any_order();
        let of_rows: Vec<f32> = values.chunks(columns).map(|row| row.iter().sum()).collect();
        let of_columns: Vec<f32> = (0..columns).map(|column| values[column..].iter().step_by(columns).sum()).collect();
        assert_eq!(sum().value()?, values.iter().sum());
        assert_same(&read(sum().axis(1))?, &of_rows, columns);
        assert_same(&read(sum().axis(0))?, &of_columns, columns);

        let bins = integers(rows * columns, 0..5, 2);
        let (at, mut sums, mut expected) = (device.array([rows, columns], &bins)?, device.zeros([5])?, [0.0; 5]);
        sum().scatter(&at).update(&mut sums)?;
        bins.iter().zip(&values).for_each(|(bin, value)| expected[*bin as usize] += value);
        assert_eq!(sums.to_vec()?, expected);
    }
    Ok(())
}

#[test]
fn a_scan_in_any_order_keeps_earlier_elements_on_the_left() -> Result<()> {
    let device = device();
    let [factors, terms] =
        [3, 4].map(|seed| Vec::from_iter(integers(20_000, 0..999, seed).into_iter().map(|value| 2 * value as u32 + 1)));
    let maps = (device.array([20_000], &factors)?, device.array([20_000], &terms)?);
    let mut running = (1, 0);
    let expected = factors.iter().zip(&terms).map(|(factor, term)| {
        running = compose(running, (*factor, *term));
        running.1
    });
    assert_same(&compose::on(&maps).any_order().scan(0).run()?.1.to_vec()?, &Vec::from_iter(expected), "scan");
    Ok(())
}

#[test]
fn any_order_is_explained_and_has_a_program_of_its_own() -> Result<()> {
    let device = device();
    let (values, at) = (device.array([50_000], &noise::<f32>(50_000, 5))?, device.zeros::<u8>([50_000])?);
    let sum = total::on(&values);
    let free = [sum.clone().any_order().all(), sum.clone().scatter(&at).any_order().onto(&values)];
    for (free, fixed) in free.into_iter().zip([sum.clone().all(), sum.scatter(&at).onto(&values)]) {
        assert!(free.explain()?.contains("in any order") && !fixed.explain()?.contains("in any order"));
        free.check_within(1e-2)?;
        fixed.check()?;
    }
    Ok(())
}
