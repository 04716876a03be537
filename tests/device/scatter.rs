//! Scatters, against the plain loop.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result};

use crate::support::*;

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[reduction(identity = i64::MAX)]
fn least(a: i64, b: i64) -> i64 {
    a.min(b)
}

#[reduction(identity = (0.0, 0))]
fn sum_and_count(a: (f64, u8), b: (f64, u8)) -> (f64, u8) {
    assert!(a.1 < 200);
    (a.0 + b.0, a.1 + b.1)
}

#[elementwise]
fn tenfold(step: usize) -> i32 {
    step as i32 * 10
}

fn by_loop<T: Copy>(target: &[T], rows: &[i32], values: &[T], combine: impl Fn(T, T) -> T) -> Vec<T> {
    let (mut target, length) = (target.to_vec(), values.len() / rows.len());
    for (at, value) in values.iter().enumerate() {
        let place = rows[at / length] as usize * length + at % length;
        target[place] = combine(target[place], *value);
    }
    target
}

#[test]
fn updates_take_effect_in_order() -> Result<()> {
    let device = device();
    for (updates, rows, length) in
        [(1, 1, 1), (3000, 3, 1), (5000, 70_000, 1), (700, 300, 3), (90, 7, 100), (5, 2, 1100)]
    {
        let (indices, values) = (integers(updates, 0..rows as i32, 1), noise::<f32>(updates * length, 2));
        let start = noise::<f32>(rows * length, 3);
        let (at, new) = (device.array([updates], &indices)?, device.array([updates, length], &values)?);
        let mut target = device.array([rows, length], &start)?;
        total::on(&new).scatter(&at).onto(&target).check()?;
        total::on(&new).scatter(&at).update(&mut target)?;
        let summed = by_loop(&start, &indices, &values, |a, b| a + b);
        assert_same(&target.to_vec()?, &summed, (updates, rows, length));
        scatter(&at, &new).update(&mut target)?;
        assert_same(&target.to_vec()?, &by_loop(&summed, &indices, &values, |_, new| new), (updates, rows, length));
    }
    Ok(())
}

#[test]
fn no_update_is_lost() -> Result<()> {
    let device = device();
    let bins = device.zeros::<u8>([65_537])?;
    let (mut counts, mut sums) = (device.zeros([2])?, device.zeros([2])?);
    count::on(1).scatter(&bins).update(&mut counts)?;
    total::on(1.0).scatter(&bins).update(&mut sums)?;
    assert_eq!((counts.to_vec()?, sums.to_vec()?), (vec![65_537, 0], vec![65_537.0, 0.0]));
    Ok(())
}

#[test]
fn integer_instructions_combine_into_small_and_large_targets() -> Result<()> {
    let device = device();
    for rows in [5, 3000] {
        let indices = integers(2500, 0..rows as i32, 4);
        let values: Vec<i64> = integers(5000, -1000..1000, 5).into_iter().map(i64::from).collect();
        let (at, new, mut target) =
            (device.array([2500], &indices)?, device.array([2500, 2], &values)?, device.zeros([rows, 2])?);
        let lowest = least::on(&new).scatter(&at);
        assert!(lowest.clone().onto(&target).cuda_source()?.contains("atomicMin(words0"));
        lowest.update(&mut target)?;
        assert_same(&target.to_vec()?, &by_loop(&vec![0; 2 * rows], &indices, &values, i64::min), rows);
    }
    Ok(())
}

#[test]
fn records_of_any_shape_go_to_several_axes() -> Result<()> {
    let device = device();
    let (games, columns) = (device.array([2, 1], &[1u8, 0])?, device.array([2], &[2i64, 0])?);
    let frames = device.array([3, 2, 2], &(0..12u8).collect::<Vec<_>>())?;
    let mut target = (device.zeros([2, 3, 3])?, device.zeros([2, 3])?, device.zeros::<bool>([2, 3, 0])?);
    let values = (frames.permuted_axes([1, 2, 0])?, squared_error::on(3.0, 1.0), true);
    scatter((&games, &columns), values.clone()).onto(&target).check()?;
    scatter((&games, &columns), values).update(&mut target)?;
    assert_eq!(target.0.to_vec()?, [3, 7, 11, 0, 0, 0, 2, 6, 10, 1, 5, 9, 0, 0, 0, 0, 4, 8]);
    assert_eq!(target.1.to_vec()?, [4.0, 0.0, 4.0, 4.0, 0.0, 4.0]);

    scatter(1usize, 9.0).update(&mut target.1)?;
    scatter(&device.zeros::<u32>([0])?, 7.0).update(&mut target.1)?;
    assert_eq!(target.1.to_vec()?, [4.0, 0.0, 4.0, 9.0, 9.0, 9.0]);
    Ok(())
}

#[test]
fn a_bad_index_is_reported_once_and_leaves_the_target() -> Result<()> {
    let device = device();
    let (bad, good) = (device.array([4], &[0, -1, 3, 1])?, device.array([1], &[2])?);
    let mut floats = device.array([3], &[10.0, 20.0, 30.0])?;
    let mut counts = device.array([3], &[10, 20, 30])?;
    let expected = scatter(&bad, 1.0).onto(&floats).reference().unwrap_err();
    let Error::Fault(fault) = &expected else { panic!("not a fault: {expected}") };
    assert!(matches!(&fault.kind, FaultKind::Index { index: -1, shape, .. } if shape == &[3]), "{fault}");
    assert_eq!(fault.position, [1]);

    assert_eq!(scatter(&bad, 1.0).update(&mut floats).and_then(|()| floats.to_vec()), Err(expected.clone()));
    assert_eq!(
        total::on(1.0).scatter(&bad).update(&mut floats).and_then(|()| device.synchronize()),
        Err(expected.clone())
    );
    let twice =
        count::on(1).scatter(&bad).update(&mut counts).and_then(|()| count::on(1).scatter(&good).update(&mut counts));
    assert_eq!(twice.and_then(|()| counts.to_vec()), Err(expected));
    assert_eq!((floats.to_vec()?, counts.to_vec()?), (vec![10.0, 20.0, 30.0], vec![10, 20, 30]));

    scatter(&good, 1.0).update(&mut floats)?;
    assert_eq!(floats.to_vec()?, [10.0, 20.0, 1.0]);
    device.synchronize()
}

#[test]
fn a_fault_while_combining_spoils_the_target() -> Result<()> {
    let device = device();
    let indices: Vec<_> = (0..1000).map(|update| update % 3).collect();
    let (at, mut target) = (device.array([1000], &indices)?, (device.zeros([3])?, device.array([3], &[0, 5, 0])?));
    let expected = sum_and_count::on((0.5, 1)).scatter(&at).onto(&target).reference().unwrap_err();
    assert!(matches!(&expected, Error::Fault(fault) if fault.position == [3 * 195 + 1]), "{expected}");
    let found = sum_and_count::on((0.5, 1)).scatter(&at).update(&mut target).and_then(|()| target.0.to_vec());
    assert_eq!((found, target.1.to_vec()), (Err(expected.clone()), Err(expected)));
    Ok(())
}

#[test]
fn a_loop_records_into_its_state() -> Result<()> {
    let device = device();
    let trace = device.array([5], &[-1; 5])?;
    let recorded = |steps| iterate(steps, &trace, |trace, step| scatter(step.clone(), tenfold::on(step)).onto(trace));
    assert_eq!((read(recorded(4))?, trace.to_vec()?), (vec![0, 10, 20, 30, -1], vec![-1; 5]));
    // One row number and one value, and no second trace.
    assert!(recorded(4).explain()?.contains("with 12 bytes of buffers"));
    assert_eq!(fault_of(recorded(7)).step, Some(5));
    Ok(())
}

#[test]
fn wrong_shapes_are_named() -> Result<()> {
    let device = device();
    let (at, values, mut target) = (device.array([2], &[0, 1])?, device.zeros::<f32>([3])?, device.zeros([4, 2])?);
    let message = scatter(&at, &values).update(&mut target).unwrap_err().to_string();
    assert!(message.contains("broadcast to [2, 2], and was given shape [3]"), "{message}");
    let message = scatter((&at, &at, &at), 1.0).update(&mut target).unwrap_err().to_string();
    assert!(message.contains("indices for 3 axes cannot write to shape [4, 2]"), "{message}");
    Ok(())
}
