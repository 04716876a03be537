//! Stencils and pairwise folds over batches, and stencils with valid boundaries.

use kernelsmith::prelude::*;
use kernelsmith::{Result, Windows};
use ndarray::{ArrayD, Axis, Dimension};
use rand::RngExt;

use crate::model::*;
use crate::support::*;

const OFFSETS: [[isize; 3]; 4] = [[0, 0, 0], [-1, 0, 2], [0, 1, -1], [0, -2, 0]];
/// The furthest of those offsets to each side.
const SIDES: [[usize; 2]; 3] = [[1, 0], [2, 1], [1, 2]];

#[helper]
fn blend(cells: [i32; 4], own: i32, position: usize, length: usize) -> i32 {
    mix(mix(mix(mix(cells[0], cells[1]), cells[2]), cells[3]), mix(own, (position * 7 + length) as i32))
}

#[stencil]
fn of_line(u: Window<i32, 1>, own: i32) -> i32 {
    blend([u[[0]], u[[2]], u[[-1]], u[[0]]], own, u.position()[0], u.shape()[0])
}

#[stencil]
fn of_plane(u: Window<i32, 2>, own: i32) -> i32 {
    blend([u[[0, 0]], u[[0, 2]], u[[1, -1]], u[[-2, 0]]], own, u.position()[0], u.shape()[0])
}

#[stencil]
fn of_volume(u: Window<i32, 3>, own: i32) -> i32 {
    blend([u[[0, 0, 0]], u[[-1, 0, 2]], u[[0, 1, -1]], u[[0, -2, 0]]], own, u.position()[0], u.shape()[0])
}

/// The plain loop, with a boundary for each of the last axes.
fn expected(u: &ArrayD<i32>, own: i32, boundaries: &[Boundary<i32>]) -> ArrayD<i32> {
    let (batch, skipped) = (u.ndim() - boundaries.len(), 3 - boundaries.len());
    let cut = |axis: usize| if boundaries[axis] == Boundary::Valid { SIDES[skipped + axis] } else { [0; 2] };
    let mut shape = u.shape().to_vec();
    (0..boundaries.len())
        .for_each(|axis| shape[batch + axis] = shape[batch + axis].saturating_sub(cut(axis).iter().sum()));
    ArrayD::from_shape_fn(&shape[..], |at| {
        let cell = |offsets: [isize; 3]| {
            let (mut from, mut constant) = (at.clone(), None);
            for (axis, boundary) in boundaries.iter().enumerate() {
                let (index, length) = (
                    (at[batch + axis] + cut(axis)[0]) as isize + offsets[skipped + axis],
                    u.shape()[batch + axis] as isize,
                );
                from[batch + axis] =
                    if *boundary == Boundary::Wrap { index.rem_euclid(length) } else { index.clamp(0, length - 1) }
                        as usize;
                if let (Boundary::Constant(value), false) = (boundary, (0..length).contains(&index)) {
                    constant = Some(*value);
                }
            }
            constant.unwrap_or(u[from])
        };
        blend(OFFSETS.map(cell), own, at[batch], shape[batch])
    })
}

fn apply<'a>(u: Expr<'a, i32>, own: impl Operand<i32> + 'a, boundaries: &[Boundary<i32>]) -> Expr<'a, i32> {
    match *boundaries {
        [x] => of_line::on(u.window(x), own),
        [y, x] => of_plane::on(u.window([y, x]), own),
        [z, y, x] => of_volume::on(u.window([z, y, x]), own),
        _ => unreachable!("a stencil has up to three axes"),
    }
}

#[test]
fn random_batches_and_boundaries_equal_the_plain_loop() -> Result<()> {
    for (seed, mut random) in seeds(150, 18) {
        let (rank, batch) = (1 + seed as usize % 3, random.random_range(0..3));
        let mut shape = random_shape(&mut random, rank + batch);
        shape[batch..].iter_mut().for_each(|length| *length += random.random_range(0..5));
        let kinds = [Boundary::Valid, Boundary::Valid, Boundary::Wrap, Boundary::Clamp, Boundary::Constant(5)];
        let boundaries: Vec<_> = (0..rank).map(|_| kinds[random.random_range(0..5)]).collect();
        let model = random_model(&mut random, &shape);
        let (dense, turned) = (upload(&model)?, upload(&model.t().to_owned())?);
        let u = [Expr::new(&dense), Expr::new(turned.t()), mix::on(0, mix::on(0, &dense))][random.random_range(0..3)]
            .clone();
        let (found, wanted) = (apply(u, 3, &boundaries), expected(&model, 3, &boundaries));
        assert_eq!(found.shape()?, wanted.shape(), "seed {seed}");
        assert_same(&read(found)?, &elements(&wanted), (seed, &shape, &boundaries));
    }
    Ok(())
}

#[test]
fn large_batches_have_whole_tiles_and_many_threads() -> Result<()> {
    let mut random = seeds(1, 1).next().expect("there is one").1;
    for (shape, rank) in [(&[600, 40][..], 1), (&[2, 7000], 1), (&[2, 40, 400], 2), (&[2, 4, 36, 140], 3)] {
        for boundary in [Boundary::Valid, Boundary::Wrap] {
            let (model, boundaries) = (random_model(&mut random, shape), vec![boundary; rank]);
            let found = read(apply(upload(&model)?.into(), 3, &boundaries))?;
            assert_same(&found, &elements(&expected(&model, 3, &boundaries)), (shape, boundary));
        }
    }
    Ok(())
}

#[test]
fn a_loop_over_a_batch_equals_single_steps() -> Result<()> {
    let mut random = seeds(1, 1).next().expect("there is one").1;
    for (shape, rank) in [(&[44, 30, 40][..], 2), (&[210, 250], 1)] {
        let (model, boundaries) = (random_model(&mut random, shape), vec![Boundary::Wrap; rank]);
        let found = read(iterate(2, Expr::from(upload(&model)?), |u, _| apply(u, 1, &boundaries)))?;
        assert_same(&found, &elements(&(0..2).fold(model, |u, _| expected(&u, 1, &boundaries))), shape);
    }
    Ok(())
}

#[test]
fn a_blocked_batch_has_its_own_cells_and_faults() -> Result<()> {
    #[stencil]
    fn spread(u: Window<i32, 2>, rate: i32, fixed: Window<i32, 2>) -> i32 {
        mix(u[[0, -1]], u[[1, 0]]).wrapping_add(fixed[[0, 1]]) / rate
    }
    let mut random = seeds(1, 1).next().expect("there is one").1;
    let (u, edges) = (upload(&random_model(&mut random, &[2, 2, 100, 160]))?, [Boundary::Constant(1), Boundary::Clamp]);
    let run = |rates: [i32; 4]| -> Result<_> {
        let rates = Expr::from(device().array([2, 2, 1, 1], &rates)?);
        Ok(iterate(4, &u, |now, _| spread::on(now.window(edges), rates, u.window(edges))))
    };
    let text = run([1; 4])?.explain()?;
    assert!(text.contains("to a pass over memory"), "{text}");
    run([2, 3, 4, 5])?.check()?;
    assert_eq!(fault_of(run([2, 3, 0, 5])?).position, [1, 0, 0, 0]);
    Ok(())
}

#[test]
fn a_wide_window_reads_a_batch_with_aprons_from_memory() -> Result<()> {
    #[stencil]
    fn far(u: Window<i32, 2>) -> i32 {
        mix(u[[-150, 0]], u[[0, 400]])
    }
    let model = ArrayD::from_shape_fn(&[2, 153, 405][..], |at| flat(at.slice(), &[2, 153, 405]) as i32);
    let wanted = ArrayD::from_shape_fn(&[2, 3, 5][..], |at| mix(model[&at], model[[at[0], at[1] + 150, at[2] + 400]]));
    assert_eq!(read(far::on(upload(&model)?.window(Boundary::Valid)))?, elements(&wanted));
    Ok(())
}

#[test]
fn a_staggered_grid_with_fixed_walls_needs_no_test_of_position() -> Result<()> {
    #[stencil]
    fn pressure(p: i32, u: Window<i32, 2>, v: Window<i32, 2>) -> i32 {
        p - (u[[0, 1]] - u[[0, 0]] + v[[1, 0]] - v[[0, 0]]) / 4
    }
    #[stencil]
    fn flow(u: i32, p: Window<i32, 1>) -> i32 {
        u - (p[[1]] - p[[0]])
    }
    let ([height, width], mut random) = ([9, 45], seeds(1, 1).next().expect("there is one").1);
    let [mut p, mut u, v] =
        [[height, width], [height, width + 1], [height + 1, width]].map(|shape| random_model(&mut random, &shape));
    let on_device = (upload(&p)?, upload(&u)?, upload(&v)?);
    let found = iterate(4, (&on_device.0, &on_device.1), |(p, u), _| {
        let u = flow::on(u.slice_axis(1, 1..width), p.window(Boundary::Valid)).onto(u, [0, 1]);
        (pressure::on(p, u.window(Boundary::Valid), on_device.2.window(Boundary::Valid)), u)
    })
    .run()?;
    for _ in 0..4 {
        u.indexed_iter_mut()
            .filter(|(at, _)| (1..width).contains(&at[1]))
            .for_each(|(at, u)| *u -= p[&at] - p[[at[0], at[1] - 1]]);
        p.indexed_iter_mut()
            .for_each(|(at, p)| *p -= (u[[at[0], at[1] + 1]] - u[&at] + v[[at[0] + 1, at[1]]] - v[&at]) / 4);
    }
    assert_eq!((found.0.to_vec()?, found.1.to_vec()?), (elements(&p), elements(&u)));
    Ok(())
}

#[test]
fn stencils_of_different_ranks_meet_in_one_kernel() -> Result<()> {
    let model = random_model(&mut seeds(1, 1).next().expect("there is one").1, &[6, 50]);
    let (u, wraps) = (Expr::from(upload(&model)?), [Boundary::Wrap; 2]);
    let wanted = ndarray::Zip::from(&expected(&model, 0, &wraps))
        .and(&expected(&model, 0, &wraps[1..]))
        .map_collect(|a, b| mix(*a, *b));
    assert_eq!(read(mix::on(apply(u.clone(), 0, &wraps), apply(u, 0, &wraps[1..])))?, elements(&wanted));
    Ok(())
}

#[test]
fn a_fault_has_its_item_in_its_position() -> Result<()> {
    #[stencil]
    fn ratio(u: Window<i32, 1>) -> i32 {
        u[[0]] / u[[1]]
    }
    #[pairwise(init = 0)]
    fn ratios(sum: i32, x: i32, y: i32) -> i32 {
        sum.wrapping_add(x / y)
    }
    let mut values = [1; 24];
    values[flat(&[1, 2, 3], &[2, 3, 4])] = 0;
    let u = device().array([2, 3, 4], &values)?;
    assert_eq!(fault_of(ratio::on(u.window(Boundary::Valid))).position, [1, 2, 2]);
    assert_eq!(fault_of(ratios::on(&u, &u)).position, [1, 0, 2]);
    Ok(())
}

#[test]
fn a_pairwise_fold_broadcasts_its_leading_axes() -> Result<()> {
    #[pairwise(init = 1)]
    fn horner(sum: i32, x: i32, y: i32) -> i32 {
        mix(sum, x.wrapping_mul(y))
    }
    for (seed, mut random) in seeds(40, 5) {
        let batch: Vec<_> = (0..random.random_range(1..4)).map(|_| random.random_range(1..4)).collect();
        let [height, width, length] = [70, 90, 12].map(|most| random.random_range(1..most));
        let [x, y] = [(0, height), (random.random_range(0..=batch.len()), width)].map(|(missing, rows)| {
            let own = batch[missing..].iter().map(|length| if random.random_bool(0.7) { *length } else { 1 });
            let shape: Vec<_> = own.chain([length, rows]).collect();
            random_model(&mut random, &shape)
        });
        let turn = |model: &ArrayD<i32>| Change::Swap(model.ndim() - 2, model.ndim() - 1);
        let found =
            horner::on(turn(&x).of_expr(&upload(&x)?.into()), turn(&y).of_expr(&mix::on(0, Expr::from(upload(&-&y)?))));
        let terms = &x.clone().insert_axis(Axis(x.ndim())) * &y.clone().insert_axis(Axis(y.ndim() - 1));
        let wanted = terms.fold_axis(Axis(x.ndim() - 2), 1, |sum, term| mix(*sum, *term));
        assert_eq!(found.shape()?, wanted.shape());
        assert_same(&read(mix::on(found.clone(), 2))?, &elements(&wanted.mapv(|x| mix(x, 2))), seed);
        let last = wanted.ndim() - 1;
        assert_same(&read(wrapping_total::on(found).axis(last))?, &elements(&model_total(&wanted, &[last])), seed);
    }
    Ok(())
}

#[test]
fn mistakes_say_what_does_not_fit() -> Result<()> {
    let u = device().zeros::<i32>([2, 6, 6])?;
    let plane = |windows: Windows<i32>| of_plane::on(windows, 0).run().map(drop);
    for (outcome, words) in [
        (
            plane(u.window([Boundary::Wrap; 3])),
            "takes rank 2, and was given a radius or boundaries for 3 axes of shape [2, 6, 6]",
        ),
        (plane(u.window([(Boundary::Valid, Boundary::Wrap); 2])), "at both ends of an axis, or at neither"),
        (
            of_plane::on(u.window(Boundary::Valid), &u).run().map(drop),
            "`u` has shape [2, 3, 3], `own` has shape [2, 6, 6]",
        ),
        (
            squared_distance::on(&device().zeros::<f32>([2, 1, 1])?, &device().zeros([3, 1, 1])?).run().map(drop),
            "leading axes that broadcast",
        ),
    ] {
        let message = outcome.expect_err(words).to_string();
        assert!(message.contains(words), "{message}");
    }
    Ok(())
}
