//! Parts of arrays as the targets of `run_into`, `update` and scatters.

use kernelsmith::prelude::*;
use kernelsmith::{ArrayViewMut, Error, Result};
use ndarray::{ArrayD, ArrayViewMutD, Axis};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::model::*;
use crate::support::*;

#[elementwise(update = (a, b))]
fn exchange(a: i32, b: i32, c: i32) -> (i32, i32) {
    (mix(b, c), a)
}

#[elementwise]
fn divide(a: i32, b: i32) -> i32 {
    a / b
}

#[stencil]
fn pulled(own: i32, u: Window<i32, 1>) -> i32 {
    mix(own, u[[-1]])
}

#[pairwise(init = 0)]
fn product(sum: i32, x: i32, y: i32) -> i32 {
    sum.wrapping_add(x.wrapping_mul(y))
}

/// An array and its model, with the views that lead to a part of them.
struct Canvas {
    array: Array<i32>,
    model: ArrayD<i32>,
    changes: Vec<Change>,
}

impl Canvas {
    fn new(random: &mut StdRng, shape: &[usize], changes: Option<Vec<Change>>) -> Result<Self> {
        let model = random_model(random, shape);
        let count = if changes.is_some() { 0 } else { random.random_range(1..4) };
        let mut canvas = Self { array: upload(&model)?, model, changes: changes.unwrap_or_default() };
        for _ in 0..count {
            let change = Change::random(random, canvas.part().shape());
            canvas.changes.push(change);
        }
        Ok(canvas)
    }

    fn part(&mut self) -> ArrayViewMutD<'_, i32> {
        self.changes.iter().fold(self.model.view_mut(), |view, change| change.of_model(view))
    }

    fn target(&mut self) -> Result<ArrayViewMut<'_, i32>> {
        self.changes.iter().try_fold(self.array.view_mut(), |view, change| change.of_target(view))
    }

    #[track_caller]
    fn compare(&self, seed: u64) -> Result<()> {
        assert_same(&self.array.to_vec()?, &elements(&self.model), (seed, self.model.shape(), &self.changes));
        Ok(())
    }
}

#[test]
fn every_pattern_writes_a_random_part_and_nothing_else() -> Result<()> {
    for (seed, mut random) in seeds(1400, 42) {
        let rank = random.random_range(1..4);
        let whole = random_shape(&mut random, rank);
        let mut canvas = Canvas::new(&mut random, &whole, None)?;
        let shape = canvas.part().shape().to_vec();
        let (model, last) = (random_model(&mut random, &shape), shape.len().wrapping_sub(1));
        let values = upload(&model)?;
        match seed % 7 {
            0 => {
                mix::update(canvas.target()?, &values)?;
                canvas.part().zip_mut_with(&model, |own, other| *own = mix(*own, *other));
            }
            1 => {
                divide::update(canvas.target()?, 3)?;
                canvas.part().mapv_inplace(|own| own / 3);
            }
            2 => {
                let mut second = match random.random() {
                    true => Canvas::new(&mut random, &whole, Some(canvas.changes.clone()))?,
                    false => Canvas::new(&mut random, &shape, Some(Vec::new()))?,
                };
                exchange::update(canvas.target()?, second.target()?, &values)?;
                ndarray::Zip::from(canvas.part())
                    .and(second.part())
                    .and(&model)
                    .for_each(|a, b, c| (*a, *b) = exchange(*a, *b, *c));
                second.compare(seed)?;
            }
            3 if !shape.is_empty() => {
                pulled::update(canvas.target()?, values.window(Boundary::Clamp))?;
                for (mut at, own) in canvas.part().indexed_iter_mut() {
                    at[last] = at[last].saturating_sub(1);
                    *own = mix(*own, model[at]);
                }
            }
            4 if !shape.is_empty() => {
                wrapping_total::on(&values).scan(0).run_into(canvas.target()?)?;
                canvas.part().assign(&model);
                canvas.part().accumulate_axis_inplace(Axis(0), |earlier, own| *own += earlier);
            }
            5 if shape.len() > 1 => {
                let (x, y) = (
                    random_model(&mut random, &[&shape[..last], &[1]].concat()),
                    random_model(&mut random, &[shape[last], 1]),
                );
                mix::on(product::on(&upload(&x)?, &upload(&y)?), &values).run_into(canvas.target()?)?;
                canvas.part().assign(&(&x * &y.t()));
                canvas.part().zip_mut_with(&model, |own, other| *own = mix(*own, *other));
            }
            _ => {
                Expr::new(&values).run_into(canvas.target()?)?;
                canvas.part().assign(&model);
            }
        }
        canvas.compare(seed)?;
    }
    Ok(())
}

#[test]
fn a_scatter_updates_a_random_part_and_nothing_else() -> Result<()> {
    for (seed, mut random) in seeds(800, 24) {
        let rank = random.random_range(1..4);
        let whole = random_shape(&mut random, rank);
        let mut canvas = Canvas::new(&mut random, &whole, None)?;
        let shape = canvas.part().shape().to_vec();
        let Some(&rows @ 1..) = shape.first() else { continue };
        let count = if random.random() { 1 + rows / 20 } else { 2 * rows };
        let (indices, model) =
            (integers(count, 0..rows as i32, seed), random_model(&mut random, &[&[count], &shape[1..]].concat()));
        let mask: Vec<_> = (0..count).map(|_| seed % 4 < 2 || random.random()).collect();
        let (on_device, values, kept) =
            (device().array([count], &indices)?, upload(&model)?, device().array([count], &mask)?);
        let updates =
            if seed % 2 == 0 { scatter(&on_device, &values) } else { wrapping_total::on(&values).scatter(&on_device) };
        if seed % 4 < 2 { updates } else { updates.only_where(&kept) }.update(canvas.target()?)?;
        for ((index, row), _) in indices.iter().zip(model.outer_iter()).zip(mask).filter(|(_, is_kept)| *is_kept) {
            let combine = |own: &mut i32, new: &i32| *own = if seed % 2 == 0 { *new } else { *own + new };
            canvas.part().index_axis_mut(Axis(0), *index as usize).zip_mut_with(&row, combine);
        }
        canvas.compare(seed)?;
    }
    Ok(())
}

#[test]
fn a_large_tile_of_narrow_or_wide_elements_is_written_by_all_threads() -> Result<()> {
    fn paste<T: Element + PartialEq + std::fmt::Debug>(value: impl Fn(usize) -> T) -> Result<()> {
        let (device, [height, width]) = (device(), [300, 512]);
        for (left, length) in [(16, 256), (3, 301), (8, 4)] {
            let mut expected = vec![value(0); height * width];
            let (mut atlas, tile) =
                (device.array([height, width], &expected)?, Vec::from_iter((1..=290 * length).map(&value)));
            Expr::new(&device.array([290, length], &tile)?)
                .run_into(atlas.slice_axis_mut(0, 10..)?.slice_axis_mut(1, left..left + length)?)?;
            expected
                .chunks_mut(width)
                .skip(10)
                .zip(tile.chunks(length))
                .for_each(|(row, new)| row[left..][..length].copy_from_slice(new));
            assert_same(&atlas.to_vec()?, &expected, (size_of::<T>(), left));
        }
        Ok(())
    }
    paste(|n| (n % 251) as u8)?;
    paste(|n| [n as f32, 1.0, 2.0])
}

#[test]
fn a_fault_in_a_part_stays_until_the_whole_is_overwritten() -> Result<()> {
    let device = device();
    let (mut table, ones) = (device.array([2, 2], &[1, 2, 3, 4])?, device.array([2], &[1, 1])?);
    let outcome = divide::update(table.index_axis_mut(1, 0)?, &device.array([2], &[1, 0])?);
    assert!(matches!(outcome.and_then(|()| table.to_vec()), Err(Error::Fault(_))));
    let outcome = Expr::new(&ones).run_into(table.index_axis_mut(1, 1)?);
    assert!(matches!(outcome.and_then(|()| table.to_vec()), Err(Error::Fault(_))));
    Expr::new(7).broadcast([2, 2]).run_into(table.t_mut())?;
    assert_eq!(table.to_vec()?, [7; 4]);

    // A GPU has not yet been asked about the fault when the second part is written.
    let outcome = divide::update(table.index_axis_mut(0, 0)?, 0)
        .and_then(|()| Expr::new(&ones).run_into(table.index_axis_mut(0, 1)?));
    assert!(matches!(outcome.and_then(|()| table.index_axis(0, 1)?.to_vec()), Err(Error::Fault(_))));
    Ok(())
}

#[test]
fn a_bad_index_leaves_a_strided_target_as_it_was() -> Result<()> {
    let device = device();
    for rows in [3, 100] {
        let mut table = device.full([rows, 2], 5)?;
        let outcome = scatter(&device.array([2], &[1, rows])?, 9).update(table.index_axis_mut(1, 1)?);
        let Err(Error::Fault(fault)) = outcome.and_then(|()| table.to_vec()) else { panic!("it should fail") };
        assert!(fault.to_string().contains(&format!("[{rows}]")), "{fault}");
        assert_eq!(table.to_vec()?, vec![5; 2 * rows]);
    }
    Ok(())
}

#[test]
fn a_view_can_be_lent_out_again_and_again() -> Result<()> {
    let mut data = [0; 6];
    let mut table = ArrayViewMut::from_slice([2, 3], &mut data)?;
    for column in 0..3 {
        mix::update(table.view_mut().index_axis_mut(1, column)?, column as i32)?;
    }
    assert_eq!(table.view().index_axis(0, 1)?.to_vec()?, [0, -1, -2]);
    assert_eq!(data, [0, -1, -2, 0, -1, -2]);
    Ok(())
}

#[test]
fn updated_parameters_may_be_apart_and_in_any_order() -> Result<()> {
    #[elementwise(update = (count, mean))]
    fn observe(mean: f32, sample: f32, count: u8) -> (u8, f32) {
        (count.wrapping_add(1), mean + (sample - mean) / f32::from(count.wrapping_add(1)))
    }
    let (mut means, mut counts) = (device().full([3000], 2.0)?, device().full([3000], 1)?);
    observe::update(&mut means, 8.0, &mut counts)?;
    assert_eq!((means.to_vec()?, counts.to_vec()?), (vec![5.0; 3000], vec![2; 3000]));
    Ok(())
}
