//! Views of expressions, `onto`, and reductions over several axes.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use ndarray::{ArrayD, Axis, Slice, Zip};
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use crate::model::*;
use crate::support::*;

/// It is too costly to compute twice.
#[elementwise]
fn scramble(x: i32) -> i32 {
    (0..9).fold(x, |x, round| (x ^ x >> 7).wrapping_mul(31).wrapping_add(round))
}

#[elementwise]
fn divide(a: i32, b: i32) -> i32 {
    a / b
}

#[elementwise]
fn plus_position(x: i32, position: usize) -> i32 {
    x.wrapping_add(position as i32)
}

#[stencil]
fn step_right(u: Window<i32, 1>) -> i32 {
    mix(u[[0]], u[[1]])
}

#[elementwise]
fn twice(x: f32) -> f32 {
    2.0 * x
}

type Pair<'a> = (Expr<'a, i32>, ArrayD<i32>);

fn model_mix(a: &ArrayD<i32>, b: &ArrayD<i32>) -> ArrayD<i32> {
    Zip::from(a).and_broadcast(b).map_collect(|a, b| mix(*a, *b))
}

fn grow<'a>(random: &mut StdRng, (expr, model): Pair<'a>) -> Result<Pair<'a>> {
    let (shape, rank) = (model.shape().to_vec(), model.ndim());
    let axis = random.random_range(0..rank.max(1));
    Ok(match random.random_range(0..16) {
        0 => (scramble::on(expr), model.mapv(scramble)),
        1 => (divide::on(expr, 3), model.mapv(|x| x / 3)),
        2 => {
            let other: Vec<_> =
                shape[axis.min(rank)..].iter().map(|length| if random.random() { *length } else { 1 }).collect();
            let other = random_model(random, &other);
            (mix::on(expr, Expr::from(upload(&other)?)), model_mix(&model, &other))
        }
        3 if rank > 0 => {
            let sums = ArrayD::from_shape_fn(&shape[..], |at| plus_position(model[&at], at[axis]));
            (plus_position::on(expr, device().positions(&shape, axis)), sums)
        }
        4 if rank > 0 => {
            let mirrored = Change::Invert(axis);
            (mix::on(mirrored.of_expr(&expr), expr), model_mix(&mirrored.of_model(model.clone()), &model))
        }
        5 => {
            let mut axes: Vec<_> = (0..rank).filter(|_| random.random()).collect();
            axes.shuffle(random);
            let (sums, all) = (model_total(&model, &axes), wrapping_total::on(expr.clone()));
            if random.random() {
                return Ok((mix::on(expr, all.keep_axes(&axes)), model_mix(&model, &sums)));
            }
            let left = (0..rank).rev().filter(|axis| axes.contains(axis));
            (all.axes(&axes), left.fold(sums, |sums, axis| sums.remove_axis(Axis(axis))))
        }
        6 if rank > 0 => {
            let next = |at: &mut ndarray::IxDyn| at[rank - 1] = (at[rank - 1] + 1) % shape[rank - 1];
            let stepped = ArrayD::from_shape_fn(&shape[..], |mut at| mix(model[&at], model[(next(&mut at), at).1]));
            (step_right::on(expr.window(Boundary::Wrap)), stepped)
        }
        7 if rank < 4 => {
            let wider = [&[3][..], &shape].concat();
            (expr.broadcast(&wider), model.broadcast(wider).expect("it fits").to_owned())
        }
        8 if rank < 4 => {
            let corner: Vec<_> = shape.iter().map(|_| random.random_range(0..3)).collect();
            let larger: Vec<_> =
                shape.iter().zip(&corner).map(|(length, low)| length + low + random.random_range(0..2)).collect();
            let mut target = random_model(random, &larger);
            let pasted = expr.onto(Expr::from(upload(&target)?), &corner);
            target
                .slice_each_axis_mut(|it| Slice::from(corner[it.axis.0]..corner[it.axis.0] + shape[it.axis.0]))
                .assign(&model);
            (pasted, target)
        }
        9 if rank > 0 => {
            let mirrored = Change::Invert(axis);
            let step = |model: ArrayD<i32>, _| model_mix(&mirrored.of_model(model.mapv(scramble)), &model);
            (iterate(3, expr, |u, _| mix::on(mirrored.of_expr(&scramble::on(u.clone())), u)), (0..3).fold(model, step))
        }
        _ => {
            let change = Change::random(random, &shape);
            (change.of_expr(&expr), change.of_model(model))
        }
    })
}

#[test]
fn random_programs_of_views_equal_ndarray() -> Result<()> {
    for (seed, mut random) in seeds(600, 10) {
        let rank = random.random_range(0..4);
        let shape = random_shape(&mut random, rank);
        let model = random_model(&mut random, &shape);
        let mut pairs = vec![(mix::on(Expr::from(upload(&model)?), 1), model.mapv(|x| mix(x, 1)))];
        for _ in 0..random.random_range(1..8) {
            pairs.push(grow(&mut random, pairs[pairs.len() - 1].clone())?);
        }
        // A second result is sometimes on the way to the first, and sometimes the same.
        let (last, other) = (&pairs[pairs.len() - 1], &pairs[random.random_range(0..pairs.len())]);
        if random.random_bool(0.3) {
            let found = Expr::new((&last.0, &other.0)).run()?;
            assert_same(&found.0.to_vec()?, &elements(&last.1), seed);
            assert_same(&found.1.to_vec()?, &elements(&other.1), seed);
        } else {
            assert_eq!(last.0.shape()?, last.1.shape(), "seed {seed}");
            assert_same(&read(last.0.clone())?, &elements(&last.1), seed);
        }
    }
    Ok(())
}

#[track_caller]
fn assert_passes<T: kernelsmith::Value>(expr: Expr<T>, passes: usize) -> Result<()> {
    let text = expr.explain()?;
    assert_eq!(text.matches(" over [").count(), passes, "{text}");
    expr.check()
}

#[test]
fn a_view_is_folded_into_the_inputs_or_reads_what_is_stored() -> Result<()> {
    let x = device().array([6, 40], &noise(240, 1))?;
    let y = twice::on(&x);
    assert_passes(y.t(), 1)?;
    assert_passes(twice::on(y.slice_axis(1, 3..).t()).index_axis(0, 2), 1)?;
    assert_passes(total::on(y.step_axis(1, 2).invert_axis(0)).axis(0), 1)?;
    // What is seen in two ways is computed once.
    assert_passes(y.slice_axis(1, 1..) - y.slice_axis(1, ..39), 2)?;
    assert_passes(x.t() / total::on(&x).axis(0).insert_axis(1), 2)?;
    assert_passes(squared_distance::on(y.t(), y.t()), 2)
}

#[test]
fn repeated_differences_take_a_pass_each() -> Result<()> {
    let cubes: Vec<f32> = (0..50u16).map(|n| f32::from(n).powi(3)).collect();
    let x = device().array([50], &cubes)?;
    let differences =
        |order: usize| (0..order).fold(Expr::new(&x), |y, done| y.slice_axis(0, 1..) - y.slice_axis(0, ..49 - done));
    assert_eq!(read(differences(3))?, [6.0; 47]);
    assert_passes(differences(40), 40)
}

#[test]
fn a_view_hides_no_fault_and_moves_none() -> Result<()> {
    let divisors = device().array([2, 3], &[1, 1, 0, 0, 1, 1])?;
    let quotients = divide::on(6, &divisors);
    for view in [quotients.t(), quotients.index_axis(1, 1), quotients.slice_axis(0, ..0)] {
        assert_eq!(fault_of(view).position, [0, 2]);
    }
    Ok(())
}

#[test]
fn a_transpose_inside_a_loop_does_not_overwrite_what_it_reads() -> Result<()> {
    let mut model = ArrayD::from_shape_fn(&[70, 70][..], |at| (at[0] * 100 + at[1]) as i32);
    let start = upload(&model)?;
    let (mixed, turned) = iterate(5, (&start, &start), |(a, b), _| (mix::on(a.t(), 1), b.t())).run()?;
    assert_same(&turned.to_vec()?, &elements(&model.clone().reversed_axes()), "alone");
    (0..5).for_each(|_| model = model.t().mapv(|x| mix(x, 1)));
    assert_same(&mixed.to_vec()?, &elements(&model), "fused");
    Ok(())
}

#[test]
fn a_few_cells_of_a_field_are_probes_that_keep_a_loop_blocked() -> Result<()> {
    let (device, steps) = (device(), 12);
    let (u, trace) = (device.array([384, 512], &noise::<f32>(384 * 512, 2))?, device.zeros::<f32>([steps, 3])?);
    let run = iterate(steps, (&u, &u, &trace), |(u, previous, trace), step| {
        let next = wave::on(u.window(Boundary::Clamp), previous);
        (next.clone(), u, scatter(step, next.index_axis(0, 7).slice_axis(0, 100..103)).onto(trace))
    });
    assert!(run.explain()?.contains("to a pass over memory"), "{}", run.explain()?);
    let (last, _, trace) = run.run()?;
    assert_eq!(trace.index_axis(0, steps - 1)?.to_vec()?, last.index_axis(0, 7)?.slice_axis(0, 100..103)?.to_vec()?);
    Ok(())
}

#[test]
fn several_axes_are_reduced_in_row_major_order() -> Result<()> {
    let x = device().array([5, 3, 40, 70], &noise::<f32>(42_000, 3))?;
    let rows = x.permuted_axes([1, 0, 2, 3])?.to_array()?.into_shape([3, 14_000])?;
    assert_eq!(read(total::on(&x).axes([3, 0, 2]))?, read(total::on(&rows).axis(1))?);
    assert_eq!(read(total::on(&x).axes([1, 2]))?, read(total::on(x.reshape([5, 120, 70])?).axis(1))?);
    assert_passes(total::on(twice::on(&x)).keep_axes([0, 3]), 1)
}

#[test]
fn mistakes_name_the_shapes() -> Result<()> {
    let x = device().zeros::<f32>([2, 3])?;
    let y = twice::on(&x);
    for (expr, words) in [
        (y.index_axis(1, 3), "index 3 is out of range for axis 1 of shape [2, 3]"),
        (y.t().slice_axis(1, 1..3), "1..3 is not a range within axis 1 of shape [3, 2]"),
        (y.broadcast([3, 3]), "shape [2, 3] does not broadcast to [3, 3]"),
        (y.clone().onto(&x, [0, 1]), "a block of shape [2, 3] does not fit at [0, 1] in shape [2, 3]"),
        (total::on(&x).axes([1, 1]), "[1, 1] names axis 1 of shape [2, 3] twice"),
        (total::on(&x).axes([0, 2]), "shape [2, 3] has no axis 2"),
    ] {
        let error = expr.run().expect_err(words);
        assert!(matches!(error, Error::Shape { .. }) && error.to_string().contains(words), "{error}");
    }
    Ok(())
}
