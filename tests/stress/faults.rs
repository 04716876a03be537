//! Faults that meet other faults, and loops that meet what a fault left behind.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::child::parent_of;
use crate::kernels::*;

/// An array whose update failed at this position, with the error ignored.
fn failed_at(device: &Device, position: usize) -> Result<Array<i32>> {
    let (mut target, mut divisors) = (device.zeros([8])?, [1; 8]);
    divisors[position] = 0;
    drop(divide::update(&mut target, &device.array([8], &divisors)?));
    Ok(target)
}

#[test]
fn of_two_failed_inputs_the_earlier_is_reported() -> Result<()> {
    for device in both_devices() {
        for settled in 0..3 {
            let settle_if = |moment| {
                if settled == moment {
                    drop(device.synchronize())
                }
            };
            let earlier = failed_at(&device, 5)?;
            settle_if(1);
            let later = failed_at(&device, 2)?;
            settle_if(2);
            for sum in [add::on(&later, &earlier), add::on(&earlier, &later)] {
                assert_eq!(fault_in(sum.reference()).position, [5], "{device}");
                assert_eq!(fault_in(read(sum)).position, [5], "{device}");
            }
        }
    }
    Ok(())
}

#[test]
fn unread_faults_surface_at_synchronize_in_order_and_once() -> Result<()> {
    let device = gpu();
    let arrays = [6, 1, 4, 3].map(|position| failed_at(&device, position).unwrap());
    drop(divide::on(1, &arrays[0]).run()?);
    assert_eq!(fault_in(arrays[2].to_vec()).position, [4]);
    assert_eq!([(); 3].map(|()| fault_in(device.synchronize()).position[0]), [6, 1, 3]);
    device.synchronize()?;
    assert_eq!(fault_in(arrays[1].to_vec()).position, [1]);
    smoke_test(&device)
}

#[test]
fn an_unread_fault_outlasts_its_array_and_many_launches() -> Result<()> {
    let device = gpu();
    let (mut overwritten, one) = (failed_at(&device, 7)?, device.array([8], &[1; 8])?);
    for _ in 0..600 {
        divide::on(&one, 1).run_into(&mut overwritten)?;
    }
    assert_eq!(overwritten.to_vec()?, [1; 8]);
    drop(overwritten);
    assert_eq!(fault_in(device.synchronize()).position, [7]);
    device.synchronize()
}

/// The host reads half of the records at a time, so a chain of runs may span several readings.
#[test]
fn a_fault_is_handed_down_a_long_chain_and_to_nothing_else() -> Result<()> {
    for (before, after) in [(0, 300), (255, 2), (256, 255), (300, 600), (511, 3)] {
        let device = gpu();
        let mut good = device.array([8], &[1; 8])?;
        (0..before).try_for_each(|_| divide::update(&mut good, 1))?;
        let mut spoilt = failed_at(&device, 6);
        for _ in 0..after {
            // Each link would fail by itself, at another position, if its input were trusted.
            spoilt = spoilt.and_then(|earlier| divide::on(earlier.view(), 0).run());
            divide::update(&mut good, 1)?;
        }
        assert_eq!(fault_in(spoilt.and_then(|last| last.to_vec())).position, [6], "{before} and {after}");
        assert_eq!(good.to_vec()?, [1; 8]);
        device.synchronize()?;
    }
    Ok(())
}

#[test]
fn a_fault_reaches_an_empty_result_and_another_device() -> Result<()> {
    for device in both_devices() {
        let failed = failed_at(&device, 3)?;
        let nothing = failed.slice_axis(0, ..0)?;
        let outcomes = [
            nothing.to_vec(),
            read(add::on(&nothing, 1)),
            read(total::on(&nothing).all()),
            failed.to_device(&gpu()).and_then(|moved| moved.to_vec()),
        ];
        assert_eq!(outcomes.map(|outcome| fault_in(outcome).position[0]), [3; 4], "{device}");
    }
    Ok(())
}

/// Euclid's algorithm by subtraction, which never ends if one side is 0.
#[helper]
fn subtract_until_equal(mut a: i32, mut b: i32) -> i32 {
    while a != b {
        if a > b { a = a.wrapping_sub(b) } else { b = b.wrapping_sub(a) }
    }
    a
}

#[gather]
fn take(i: i32, values: View<i32, 1>) -> i32 {
    values[[i as usize]]
}

#[reduction(identity = 1)]
fn common_divisor(a: i32, b: i32) -> i32 {
    subtract_until_equal(a, b)
}

#[reduction(identity = 1)]
fn only_divisor(a: i32, b: i32) -> i32 {
    assert!(a == b);
    if a == b { subtract_until_equal(a, b) } else { 0 }
}

#[pairwise(init = 6)]
fn fold_divisors(divisor: i32, x: i32, y: i32) -> i32 {
    [6, 6][x as usize] / y * subtract_until_equal(divisor, 6) / 6
}

#[elementwise]
fn divisor_with_six(x: i32) -> i32 {
    subtract_until_equal(x, 6)
}

#[test]
fn no_loop_runs_on_what_a_fault_in_the_same_pass_left_behind() {
    let parent = parent_of(|_| {
        for device in both_devices() {
            let six = device.array([1], &[6])?;
            for (length, bad) in [(2, 1), (100, 37), (5000, 4001), (20_000, 9000)] {
                let indices = device.array_from_vec([length], (0..length).map(|at| i32::from(at == bad)).collect())?;
                assert_eq!(fault_in(common_divisor::on(take::on(&indices, &six)).value()).position, [bad]);
                assert_eq!(fault_in(only_divisor::on(add::on(&indices, 6)).value()).kernel, "only_divisor");
            }
            let (x, y) = (device.array([2, 2], &[0, 0, 0, 1])?, device.array([2, 2], &[1, 1, 0, 1])?);
            assert_eq!(fault_in(read(fold_divisors::on(&x, &y))).position, [0, 1]);
            let y = device.array([2, 2], &[1, 1, 1, 0])?;
            assert_eq!(fault_in(read(divisor_with_six::on(fold_divisors::on(&x, &y)))).position, [0, 1]);
        }
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    parent.child("").simulator("INSTRUCTION_LIMIT", "2000000").run();
}
