//! Faults are errors, and the same ones on every device.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result};

use crate::support::*;

#[test]
fn a_bad_index_is_named_and_the_next_launch_works() -> Result<()> {
    let device = device();
    let values = device.array([3], &[10, 20, 30])?;
    let fault = fault_of(take::on(&device.array([2], &[0, 3])?, &values));
    let FaultKind::Index { argument, axis, index, shape, .. } = &fault.kind else { panic!("{fault}") };
    assert_eq!((*argument, *axis, *index, &shape[..]), (Some("values"), 0, 3, &[3][..]));
    assert_eq!(
        (fault.kernel, fault.file, &fault.position[..], fault.step),
        ("take", "tests/device/support.rs", &[1][..], None)
    );
    assert_eq!(include_str!("support.rs").lines().nth(fault.line as usize - 1), Some("    values[[i as usize]]"));
    assert_eq!(read(take::on(&device.array([1], &[2])?, &values))?, [30]);
    device.synchronize()
}

#[test]
fn the_lowest_of_many_failing_positions_is_reported() -> Result<()> {
    let (device, mut indices) = (device(), vec![1; 200_000]);
    indices[77_777..].iter_mut().zip(5..).for_each(|(index, bad)| *index = -bad);
    let fault = fault_of(take::on(&device.array([400, 500], &indices)?, &device.array([3], &[0; 3])?));
    assert!(matches!(fault.kind, FaultKind::Index { index: -5, .. }), "{fault}");
    assert_eq!(fault.position, [155, 277]);
    Ok(())
}

#[elementwise]
fn divide(a: i32, b: i32) -> i32 {
    a / b
}

#[elementwise]
fn below(x: i32, limit: i32) -> i32 {
    assert!(x < limit, "too large");
    x
}

#[test]
fn division_and_assertions_fault() -> Result<()> {
    let a = device().array([2], &[7, i32::MIN])?;
    assert_eq!(fault_of(divide::on(&a, 0)).kind, FaultKind::DivisionByZero);
    let overflow = fault_of(divide::on(&a, -1));
    assert_eq!((overflow.kind, overflow.position), (FaultKind::Overflow, vec![1]));
    assert!(matches!(
        fault_of(below::on(&a, 7)).kind,
        FaultKind::Assertion { source: "assert!(x < limit, \"too large\")", .. }
    ));
    Ok(())
}

#[test]
fn in_a_fusion_the_lowest_position_wins_whichever_kernel_fails() -> Result<()> {
    let divisors = device().array([4], &[5, 1, 0, 0])?;
    let fault = fault_of(below::on(divide::on(10, &divisors), 10));
    assert_eq!((fault.kernel, fault.position), ("below", vec![1]));
    let fault = fault_of(below::on(divide::on(10, divisors.invert_axis(0)?), 0));
    assert_eq!((fault.kernel, fault.position), ("divide", vec![0]));
    Ok(())
}

#[test]
fn a_failed_target_reports_its_fault_until_it_is_overwritten() -> Result<()> {
    let device = device();
    let mut divisors = vec![2; 5000];
    divisors[3000] = 0;
    let (mut a, divisors) = (device.array([5000], &[1; 5000])?, device.array([5000], &divisors)?);
    // Had the earlier positions been divided already, a second look at them would find other values.
    let error = divide::update(&mut a, &divisors).and_then(|()| a.to_vec()).unwrap_err();
    assert!(matches!(&error, Error::Fault(fault) if fault.position == [3000]), "{error}");
    assert_eq!(a.to_vec(), Err(error.clone()));
    assert_eq!(read(add::on(a.slice_axis(0, ..1)?, 1)), Err(error));
    add::on(&divisors, 1).run_into(&mut a)?;
    assert_eq!(a.to_vec()?[2999..3001], [3, 1]);
    Ok(())
}

#[elementwise]
fn collatz(mut n: i32) -> i32 {
    let mut steps = 0i32;
    while n != 1 {
        n = if n & 1 == 0 { n >> 1 } else { n.wrapping_mul(3).wrapping_add(1) };
        steps = steps.wrapping_add(1);
    }
    steps
}

#[test]
fn a_fault_survives_later_launches_and_ends_their_loops() -> Result<()> {
    let device = device();
    let (indices, values) = (device.array([2], &[0, 9])?, device.array([1], &[6])?);
    let first = Error::Fault(fault_of(take::on(&indices, &values)).into());
    // The failed position holds 0, on which this loop would never end.
    assert_eq!(read(collatz::on(take::on(&indices, &values))), Err(first.clone()));
    let later = || divide::on(1, &collatz::on(&take::on(&indices, &values).run()?).run()?).run()?.to_vec();
    assert_eq!(later(), Err(first));
    device.synchronize()
}

#[test]
fn an_unread_fault_surfaces_once_at_synchronize() -> Result<()> {
    let device = device();
    let a = device.array([1], &[1])?;
    let (failed, healthy) = (divide::on(&a, 0).run().map(drop), divide::on(&a, 1).run()?);
    assert_eq!(healthy.to_vec()?, [1]);
    assert!(matches!(failed.and_then(|()| device.synchronize()), Err(Error::Fault(_))));
    device.synchronize()
}

#[test]
fn a_fault_outlasts_many_launches_after_it() -> Result<()> {
    let a = device().array([1], &[1])?;
    let failed = divide::on(&a, 0).run();
    let healthy: Vec<_> = (0..600).map(|_| divide::on(&a, 1).run()).collect::<Result<_>>()?;
    assert!(healthy.iter().step_by(50).all(|array| array.to_vec() == Ok(vec![1])));
    assert!(matches!(failed.and_then(|array| array.to_vec()), Err(Error::Fault(_))));
    Ok(())
}

#[stencil(radius = 1)]
fn reach(u: Window<i32, 2>, by: isize) -> i32 {
    100 / u[[0, by]]
}

#[test]
fn a_stencil_faults_past_its_radius_and_never_in_its_padding() -> Result<()> {
    let u = device().array([3, 5], &[1; 15])?;
    assert_eq!(read(reach::on(u.window(Boundary::Constant(0)), 0))?, [100; 15]);
    assert_eq!(fault_of(reach::on(u.window(Boundary::Constant(0)), 1)).position, [0, 4]);
    let fault = fault_of(reach::on(u.window(Boundary::Wrap), -2));
    assert!(matches!(fault.kind, FaultKind::Radius { argument: "u", axis: 1, offset: -2, radius: 1, .. }), "{fault}");
    Ok(())
}

#[test]
fn a_loop_reports_its_first_failing_step() -> Result<()> {
    let start = device().array([1, 3], &[1, 5, 3])?;
    let stepped = iterate(9, &start, |u, _| {
        let checked = below::on(u.clone(), 9);
        add::on(u, reach::on(add::on(checked, 90).window(Boundary::Clamp), 0))
    });
    let fault = fault_of(stepped);
    assert_eq!((fault.kernel, fault.step, fault.position), ("below", Some(4), vec![0, 1]));
    Ok(())
}

#[reduction(identity = 0)]
fn capped_sum(a: i32, b: i32) -> i32 {
    assert!(a + b < 20_000);
    a + b
}

#[test]
fn reductions_report_their_inputs_faults_first_and_then_their_own() -> Result<()> {
    let (device, mut values) = (device(), vec![0; 3 * 30_000]);
    values[30_000..].fill(1);
    let values = device.array([3, 30_000], &values)?;
    let fault = fault_of(capped_sum::on(&values).axis(1));
    assert_eq!((fault.kernel, fault.position), ("capped_sum", vec![1]));
    assert_eq!(fault_of(capped_sum::on(add::on(values.t(), 9000)).axis(1)).position, [0]);
    let fault = fault_of(capped_sum::on(divide::on(15_000, values.invert_axis(0)?)).all());
    assert_eq!((fault.kernel, fault.position), ("divide", vec![2, 0]));
    assert_eq!(capped_sum::on(divide::on(1, values.slice_axis(0, 1..)?.slice_axis(1, ..9001)?)).value()?, 18_002);
    Ok(())
}

#[pairwise(init = 0)]
fn quotients(acc: i32, x: i32, y: i32) -> i32 {
    acc + 100 / (x - y)
}

#[test]
fn a_pairwise_fold_reports_its_lowest_pair() -> Result<()> {
    let device = device();
    let x = device.array([20, 1], &(0..20).map(|row| 2000 - 40 * row).collect::<Vec<_>>())?;
    let y = device.array([1900, 1], &(1..=1900).collect::<Vec<_>>())?;
    assert_eq!(fault_of(quotients::on(&x, &y)).position, [3, 1879]);
    quotients::on(x.slice_axis(0, ..3)?, &y).check()
}

#[gather]
fn cell_row(i: usize, j: usize, table: View<u8, 3>) -> View<u8, 1> {
    table.at([i]).at([j])
}

#[test]
fn a_bad_row_names_the_axis_of_the_whole_argument() -> Result<()> {
    let device = device();
    let fault = fault_of(cell_row::on(1, &device.array([3], &[0, 4, 5])?, &device.zeros([2, 4, 64])?));
    assert!(
        fault
            .to_string()
            .starts_with("index 4 is out of range for axis 1 of `table`, which has length 4 (shape [2, 4, 64])"),
        "{fault}"
    );
    assert_eq!(fault_of(cell_row::on(0, device.positions([2], 0), &device.zeros([0, 4, 64])?)).position, [0]);
    Ok(())
}
