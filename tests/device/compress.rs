//! Compression and runs, against the standard library's `filter` and `chunk_by`.

use half::f16;
use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::support::*;

fn kept<T: Copy>(values: &[T], mask: &[bool]) -> Vec<T> {
    values.iter().zip(mask).filter(|(_, is_kept)| **is_kept).map(|(value, _)| *value).collect()
}

fn mask(count: usize, percent: i32, seed: u64) -> Vec<bool> {
    integers(count, 0..100, seed).iter().map(|draw| *draw < percent).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
enum Shape {
    Circle { radius: f32, is_filled: bool },
    Box { sides: [f32; 3] },
}

#[test]
fn every_length_and_density_keeps_its_order() -> Result<()> {
    let device = device();
    for (length, percent) in
        [(1, 0), (1, 100), (63, 50), (512, 100), (4096, 3), (4097, 97), (20_011, 50), (150_000, 10)]
    {
        let (values, mask) = (noise::<f32>(length, 1), mask(length, percent, 2));
        let (x, on_device) = (device.array([length], &values)?, device.array([length], &mask)?);
        let expected = kept(&values, &mask);
        assert_same(&Expr::new(&x).compress(&on_device).run()?.to_vec()?, &expected, length);
        for capacity in [0, expected.len() / 2, expected.len() + 37].into_iter().filter(|_| length < 100_000) {
            let padded = Expr::new(&x).compress(&on_device).padded(capacity);
            padded.check()?;
            let (found, count) = padded.run()?;
            let padded = Vec::from_iter(expected.iter().copied().chain(std::iter::repeat(0.0)).take(capacity));
            assert_same(&found.to_vec()?, &padded, (length, capacity));
            assert_eq!((count.shape(), count.to_vec()?), (&[][..], vec![expected.len()]));
        }
    }
    Ok(())
}

#[test]
fn any_element_in_any_layout_is_kept() -> Result<()> {
    fn trial<T: Element + PartialEq + std::fmt::Debug>(make: impl Fn(usize) -> T) -> Result<()> {
        let (device, shape) = (device(), [70, 80]);
        let x = device.array(shape, &Vec::from_iter((0..5600).map(make)))?;
        let on_device = device.array(shape, &mask(5600, 40, 3))?;
        for (x, mask) in [
            (x.view(), on_device.view()),
            (x.t(), on_device.t()),
            (x.slice_axis(1, 1..)?, on_device.slice_axis(1, ..79)?),
        ] {
            assert_same(
                &Expr::new(&x).compress(&mask).run()?.to_vec()?,
                &kept(&x.to_vec()?, &mask.to_vec()?),
                x.shape(),
            );
        }
        Expr::new(&x).compress(&on_device).padded(3000).check()
    }
    trial(|index| index as u8)?;
    trial(|index| index as f64)?;
    trial(|index| [index as u8; 3])?;
    trial(|index| [index as u32; 40])?;
    trial(|index| match index % 3 {
        0 => Shape::Circle { radius: index as f32, is_filled: true },
        _ => Shape::Box { sides: [index as f32; 3] },
    })
}

#[test]
fn a_mask_broadcasts_and_tuples_move_together() -> Result<()> {
    let device = device();
    let (x, columns) = (device.array([2, 3], &[1, 2, 3, 4, 5, 6])?, device.array([3], &[true, false, true])?);
    let expr = Expr::new((add::on(&x, 10), device.positions([2, 3], 0), 7u8)).compress(&columns);
    assert_eq!(expr.clone().padded(4).explain()?.matches("compression").count(), 1);
    let (values, rows, sevens) = expr.run()?;
    assert_eq!(
        (values.to_vec()?, rows.to_vec()?, sevens.to_vec()?),
        (vec![11, 13, 14, 16], vec![0, 0, 1, 1], vec![7; 4])
    );
    assert!(matches!(Expr::new(x.t()).compress(&columns).run(), Err(Error::Shape { .. })));
    Ok(())
}

#[test]
fn a_wrong_guess_of_the_count_costs_nothing_but_time() -> Result<()> {
    let (device, length) = (device(), 1 << 18);
    // One mask holds just the positions that the runtime samples, and the other holds just the rest.
    let bytes = Vec::from_iter((0..length).map(|index| index as u8));
    let x = device.array([length], &bytes)?;
    let steps = std::iter::successors(Some(1), |step| {
        (step * 3 / 2 + 1..).find(|step| [2, 3, 5].iter().all(|prime| step % prime > 0))
    });
    let step = steps.take(99).find(|step| length.div_ceil(*step) <= length / 512).unwrap();
    for is_sampled in [false, true] {
        let mask = Vec::from_iter((0..length).map(|index| (index % step == 0) == is_sampled));
        let found = Expr::new(&x).compress(&device.array([length], &mask)?).run()?;
        assert_same(&found.to_vec()?, &kept(&bytes, &mask), is_sampled);
    }
    Ok(())
}

#[test]
fn nothing_gives_nothing_on_the_same_device() -> Result<()> {
    let device = device();
    let none = device.zeros::<f32>([3, 0])?;
    let found = Expr::new(&none).compress(true).run()?;
    assert_eq!((found.shape(), found.device()), (&[0][..], &device));
    let ((values, lengths), count) = Expr::new(&none).runs().padded(2).run()?;
    assert_eq!((values.to_vec()?, lengths.to_vec()?, count.to_vec()?), (vec![0.0; 2], vec![0; 2], vec![0]));
    Ok(())
}

#[test]
fn a_value_that_is_left_out_can_still_fail() -> Result<()> {
    let device = device();
    let mut indices = vec![0; 70_000];
    (indices[41_000], indices[69_000]) = (5, 6);
    let (indices, table) = (device.array([70_000], &indices)?, device.array([1], &[9])?);
    assert_eq!(fault_of(take::on(&indices, &table).compress(false).padded(3).unzip().0).position, [41_000]);
    assert!(matches!(take::on(&indices, &table).runs().run(), Err(Error::Fault(fault)) if fault.position == [41_000]));
    assert!(take::on(&indices, &table).slice_axis(0, ..0).compress(true).run().is_err());
    Ok(())
}

#[test]
fn runs_equal_the_standard_librarys_chunks() -> Result<()> {
    fn trial<T: Scalar>(choices: &[T], longest: i32, length: usize) -> Result<()> {
        let draws = integers(length, 0..choices.len() as i32, 4).into_iter().zip(integers(length, 1..longest + 1, 5));
        let repeated = draws.flat_map(|(choice, times)| std::iter::repeat_n(choices[choice as usize], times as usize));
        let values = Vec::from_iter(repeated.take(length));
        let is_nan = |value: &T| value.partial_cmp(value).is_none();
        let chunks = values.chunk_by(|a, b| a == b || is_nan(a) && is_nan(b));
        let expected = Vec::from_iter(chunks.map(|chunk| (format!("{:?}", chunk[0]), chunk.len())));
        let x = device().array([length], &values)?;
        let (firsts, lengths) = Expr::new(&x).runs().run()?;
        let found = firsts.to_vec()?.into_iter().map(|first| format!("{first:?}")).zip(lengths.to_vec()?);
        assert_same(&Vec::from_iter(found), &expected, (longest, length));
        [expected.len() / 2, expected.len() + 3].iter().try_for_each(|room| Expr::new(&x).runs().padded(*room).check())
    }
    let floats = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, 1.5, -1.5];
    for (longest, length) in [(1, 1), (1, 9000), (40, 4097), (12_000, 50_000)] {
        trial(&floats, longest, length)?;
        trial(&[0u8, 128, 255], longest, length)?;
    }
    trial(&floats.map(|float| float as f32), 3, 5000)?;
    trial(&floats.map(f16::from_f64), 3, 5000)?;
    trial(&[0, i64::MIN, 1 << 32], 3, 5000)?;
    trial(&[false, true], 3, 5000)
}

#[test]
fn a_frontier_is_kept_on_the_device_from_step_to_step() -> Result<()> {
    let device = device();
    let numbers = device.array([20], &Vec::from_iter(2..22u32))?;
    // Each step of this sieve keeps the primes so far, and what the next one does not divide.
    let (primes, count) = iterate(3, (&numbers, Expr::new(20usize)), |(left, count), step| {
        #[gather]
        fn stays(place: usize, count: usize, step: usize, left: View<u32, 1>) -> bool {
            place < count && (place <= step || !left[place].is_multiple_of(left[step]))
        }
        left.clone().compress(stays::on(device.positions([20], 0), count, step, left)).padded(20)
    })
    .run()?;
    assert_eq!(primes.to_vec()?[..=count.to_vec()?[0]], [2, 3, 5, 7, 11, 13, 17, 19, 0]);
    Ok(())
}
