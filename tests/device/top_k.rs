//! Top-k, against a stable sort.

use half::f16;
use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[test]
fn the_best_come_first_and_ties_go_to_the_lowest_index() -> Result<()> {
    let device = device();
    for (length, k, spread) in
        [(1, 1, 5), (40, 40, 5), (3000, 1, 9), (140_000, 7, 20_000), (2500, 100, 300), (1100, 1024, 50)]
    {
        let values = integers(length, -spread..spread, 1);
        let mut order: Vec<_> = (0..length).collect();
        order.sort_by_key(|index| std::cmp::Reverse(values[*index]));
        let (best, indices) = Expr::new(&device.array([length], &values)?).top_k(k, 0).run()?;
        assert_same(&indices.to_vec()?, &order[..k], (length, k));
        assert_same(&best.to_vec()?, &order[..k].iter().map(|index| values[*index]).collect::<Vec<_>>(), (length, k));
    }
    Ok(())
}

#[test]
fn nan_is_largest_and_the_zeros_are_equal() -> Result<()> {
    let device = device();
    let values = [0.0, -f64::NAN, f64::NEG_INFINITY, -0.0, f64::INFINITY, f64::NAN, -1.0];
    let (wide, narrow) = (device.array([7], &values)?, device.array([7], &values.map(f16::from_f64))?);
    let (smallest, indices) = Expr::new(&wide).bottom_k(7, 0).run()?;
    assert_eq!(indices.to_vec()?, [2, 6, 0, 3, 4, 1, 5]);
    assert!(smallest.to_vec()?[3].is_sign_negative());
    assert_eq!(Expr::new(&narrow).top_k(6, 0).run()?.1.to_vec()?, [1, 5, 4, 0, 3, 6]);
    Expr::new(&narrow).top_k(6, 0).check()
}

#[test]
fn any_axis_of_a_fused_value_is_ranked() -> Result<()> {
    let device = device();
    let array = device.array([3, 1200, 5], &noise::<f32>(18_000, 2))?;
    for (axis, k) in [(0, 2), (1, 9), (2, 5), (1, 0)] {
        squared_error::on(&array, 3.0).bottom_k(k, axis).check()?;
    }
    let flags = device.array([2, 3], &[false, true, true, false, false, false])?;
    assert_eq!(Expr::new(&flags).top_k(2, 1).run()?.1.to_vec()?, [1, 2, 0, 1]);
    let message = Expr::new(&flags).top_k(3, 0).run().unwrap_err().to_string();
    assert_eq!(message, "k is 3, and axis 0 of shape [2, 3] has only 2 elements");
    Ok(())
}

#[test]
fn a_fault_under_top_k_is_the_lowest() -> Result<()> {
    let device = device();
    let (indices, table) = (device.array([2, 2], &[0, 7, 8, 0])?, device.array([1], &[1])?);
    assert_eq!(fault_of(take::on(&indices, &table).top_k(1, 0).unzip().0).position, [0, 1]);
    Ok(())
}
