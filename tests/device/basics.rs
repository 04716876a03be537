//! Arrays, elementwise kernels, broadcasting, tuples and `update`.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::support::*;

#[test]
fn a_kernel_runs_updates_and_is_still_a_function() -> Result<()> {
    let mut a = device().array([2, 2], &[1.0, 2.0, 3.0, 4.0])?;
    let b = add_one::on(&a).run()?;
    assert_eq!((b.shape(), b.to_vec()?), (&[2, 2][..], vec![2.0, 3.0, 4.0, 5.0]));
    add_one::update(&mut a)?;
    assert_eq!(a.to_vec()?, [2.0, 3.0, 4.0, 5.0]);
    assert_eq!(add_one(1.0), 2.0);
    add_one::on(&a).check()?;
    assert!(add_one::on(&a).cuda_source()?.contains("double add_one(double x)"));
    Ok(())
}

#[test]
fn every_length_around_a_block_is_covered() -> Result<()> {
    let device = device();
    for length in [0, 1, 2, 3, 255, 1023, 1024, 1025, 2047, 2048, 2049, 4097, 100_003] {
        let values = noise::<f64>(length, 1);
        let expected: Vec<_> = values.iter().map(|x| x + 1.0).collect();
        let mut array = device.array([length], &values)?;
        assert_same(&read(add_one::on(&array))?, &expected, length);
        add_one::update(&mut array)?;
        assert_same(&array.to_vec()?, &expected, length);
    }
    assert!(device.statistics().compiles + device.statistics().disk_hits <= 2);
    Ok(())
}

#[test]
fn an_empty_map_keeps_its_shape_and_launches_nothing() -> Result<()> {
    let device = device();
    let result = add_one::on(&device.zeros([3, 0, 2])?).run()?;
    assert_eq!((result.shape(), result.to_vec()?), (&[3, 0, 2][..], vec![]));
    assert_eq!(device.statistics().launches, 0);
    Ok(())
}

#[test]
fn operands_broadcast_by_numpys_rules() -> Result<()> {
    let device = device();
    let cases: [[&[usize]; 3]; 8] = [
        [&[], &[], &[]],
        [&[5], &[], &[5]],
        [&[70, 1], &[1, 64], &[70, 64]],
        [&[9, 600], &[600], &[9, 600]],
        [&[2000, 3], &[3], &[2000, 3]],
        [&[4, 1, 301], &[5, 1], &[4, 5, 301]],
        [&[2, 1, 3, 1, 2, 4], &[3, 1, 5, 1, 4], &[2, 3, 3, 5, 2, 4]],
        [&[1, 3], &[0, 1], &[0, 3]],
    ];
    for [left, right, shape] in cases {
        let [a, b] = [(left, 1), (right, 2)].map(|(shape, seed)| integers(shape.iter().product(), -99..99, seed));
        let pick = |values: &[i32], own: &[usize], at: &[usize]| {
            let at: Vec<_> = at[at.len() - own.len()..].iter().zip(own).map(|(index, length)| index % length).collect();
            values[flat(&at, own)]
        };
        let expected: Vec<_> = coordinates(shape).iter().map(|at| pick(&a, left, at) + pick(&b, right, at)).collect();
        let sum = add::on(&device.array(left, &a)?, &device.array(right, &b)?).run()?;
        assert_eq!(sum.shape(), shape);
        assert_same(&sum.to_vec()?, &expected, shape);
    }
    Ok(())
}

#[test]
fn plain_values_take_the_parameters_type() -> Result<()> {
    let a = device().array([2], &[1.0, 5.0])?;
    assert_eq!(read(squared_error::on(&a, 2.0))?, [1.0, 9.0]);
    assert_eq!(squared_error::on(5.0, 2.0).value()?, 9.0);
    Ok(())
}

#[elementwise]
fn split((a, b): (u8, f64), scale: f32) -> (f32, (bool, i16)) {
    (a as f32 * scale, (b > 0.0, a as i16 - 200))
}

#[test]
fn a_tuple_is_stored_as_a_tuple_of_arrays() -> Result<()> {
    let (device, length) = (device(), 5000);
    let (a, b): (Vec<_>, _) = ((0..length).map(|i| i as u8).collect(), noise(length, 3));
    let pair = (device.array([length], &a)?, device.array([length], &b)?);
    let (scaled, (positive, shifted)) = split::on(&pair, 0.5).run()?;
    assert_same(&scaled.to_vec()?, &a.iter().map(|a| f32::from(*a) / 2.0).collect::<Vec<_>>(), "scaled");
    assert_same(&positive.to_vec()?, &b.iter().map(|b| *b > 0.0).collect::<Vec<_>>(), "positive");
    assert_same(&shifted.to_vec()?, &a.iter().map(|a| i16::from(*a) - 200).collect::<Vec<_>>(), "shifted");

    let (scaled, rest) = split::on((&pair.0, -1.0), 2.0).unzip();
    assert_eq!(read(add::on(scaled, 1.0))?[..3], [1.0, 3.0, 5.0]);
    assert_eq!(read(rest.unzip().0)?, vec![false; length]);
    Ok(())
}

#[elementwise(update = y)]
fn axpy(a: f32, x: f32, y: f32) -> f32 {
    a * x + y
}

#[elementwise]
fn exchange((a, b): (i32, i32)) -> (i32, i32) {
    (b, a + b)
}

#[test]
fn update_writes_to_the_named_parameter() -> Result<()> {
    let device = device();
    let (x, mut y) = (device.array([3], &[1.0, 2.0, 3.0])?, device.array([2, 3], &[10.0; 6])?);
    axpy::update(2.0, &x, &mut y)?;
    assert_eq!(y.to_vec()?, [12.0, 14.0, 16.0, 12.0, 14.0, 16.0]);

    let (mut a, mut b) = (device.array([2], &[1, 2])?, device.array([2], &[10, 20])?);
    exchange::update((&mut a, &mut b))?;
    assert_eq!((a.to_vec()?, b.to_vec()?), (vec![10, 20], vec![11, 22]));
    Ok(())
}

#[test]
fn a_target_of_the_wrong_shape_is_refused_and_untouched() -> Result<()> {
    let device = device();
    let (wide, mut narrow) = (device.zeros([2, 3])?, device.array([3], &[1.0, 2.0, 3.0])?);
    let error = axpy::update(2.0, &wide, &mut narrow).unwrap_err();
    assert!(matches!(&error, Error::Shape { shapes, .. } if *shapes == [vec![2, 3], vec![3]]), "{error}");
    assert_eq!(narrow.to_vec()?, [1.0, 2.0, 3.0]);
    squared_error::on(3.0, device.zeros([3])?.view()).run_into(&mut narrow)?;
    assert_eq!(narrow.to_vec()?, [9.0; 3]);
    Ok(())
}

#[test]
fn shape_errors_name_the_shapes() -> Result<()> {
    let device = device();
    let (a, b) = (device.zeros([2, 3])?, device.zeros([4])?);
    let message = |error: Error| error.to_string();
    assert_eq!(
        message(total::on(squared_error::on(&a, &b)).value().unwrap_err()),
        "the arguments of `squared_error` do not broadcast: `a` has shape [2, 3], `b` has shape [4]"
    );
    assert_eq!(message(device.array([2, 2], &[1]).unwrap_err()), "shape [2, 2] has 4 elements, but 1 were given");
    assert_eq!(message(total::on(&a).axis(2).run().unwrap_err()), "shape [2, 3] has no axis 2");
    assert!(message(squared_error::on(&a, 0.0).value().unwrap_err()).contains("[2, 3]"));
    assert!(message(device.zeros::<u8>([1; 7]).unwrap_err()).contains("rank 7"));
    assert!(message(device.zeros::<u8>([usize::MAX, 2]).unwrap_err()).contains("too large"));
    Ok(())
}

#[test]
fn positions_are_coordinates() -> Result<()> {
    let device = device();
    for shape in [&[7][..], &[3, 1200], &[5, 4, 3], &[1, 6]] {
        for axis in 0..shape.len() {
            let expected: Vec<_> = coordinates(shape).iter().map(|at| at[axis] + 1).collect();
            assert_same(&read(add::on(device.positions(shape, axis), 1))?, &expected, (shape, axis));
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Particle {
    alive: bool,
    position: [f32; 3],
    mass: f64,
}

#[elementwise]
fn drift(particle: Particle, by: Particle) -> Particle {
    let mut moved = Particle { mass: particle.mass + by.mass, ..particle };
    for axis in 0..3 {
        moved.position[axis] += by.position[axis];
    }
    moved
}

#[test]
fn structs_are_elements_and_arguments() -> Result<()> {
    let particle = |i: usize| Particle { alive: i.is_multiple_of(3), position: [i as f32, 1.0, -2.0], mass: i as f64 };
    let (particles, by): (Vec<_>, _) = ((0..3000).map(particle).collect(), particle(7));
    let expected: Vec<_> = particles.iter().map(|particle| drift(*particle, by)).collect();
    assert_same(&read(drift::on(&device().array([3000], &particles)?, by))?, &expected, "particles");
    Ok(())
}

/// Users rely on these traits, and a new private field could take the automatic ones away unseen.
const _: fn() = || {
    use kernelsmith::{ArrayViewMut, Fault, Reduction, Scatter, Statistics, Windows};

    fn shared<T: std::fmt::Debug + Send + Sync + Unpin>() {}
    shared::<(Device, Statistics, Error, Fault, Array<f32>, ArrayView<f32>, ArrayViewMut<f32>)>();
    shared::<(Expr<f32>, Reduction<f32>, Scatter<f32>, Windows<f32>, Boundary<f32>)>();
};

#[test]
fn expressions_cross_threads() -> Result<()> {
    let a = device().array([1], &[1.0])?;
    let expr = add_one::on(&a);
    let values = std::thread::scope(|scope| {
        [0, 1].map(|_| scope.spawn(|| expr.clone().value())).map(|thread| thread.join().unwrap())
    });
    assert_eq!(values, [Ok(2.0), Ok(2.0)]);
    Ok(())
}

#[test]
fn devices_do_not_mix() -> Result<()> {
    let (device, cpu) = (device(), Device::cpu());
    let (here, there) = (device.array([1], &[1])?, cpu.array([1], &[2])?);
    let mixed = add::on(&here, &there).value();
    assert!(if device.is_cuda() { matches!(mixed, Err(Error::MixedDevices { .. })) } else { mixed == Ok(3) });
    assert_eq!(add::on(&here, &there.to_device(&device)?).value()?, 3);
    Ok(())
}
