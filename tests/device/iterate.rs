//! Time stepping, against the same steps run one at a time.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[test]
fn the_wave_equals_plain_loops() -> Result<()> {
    let (device, [height, width]) = (device(), [45, 71]);
    let start = noise::<f32>(height * width, 1);
    let (u, previous) = (device.array([height, width], &start)?, device.zeros([height, width])?);
    let (mut now, mut before) = (start.clone(), vec![0.0; start.len()]);
    for steps in 0..6 {
        let edge = Boundary::Constant(0.0);
        let state =
            iterate(steps, (&u, &previous), |(u, previous), _step| (wave::on(u.window(edge), previous), u)).run()?;
        assert_same(&state.0.to_vec()?, &now, steps);
        assert_same(&state.1.to_vec()?, &before, steps);

        let at = |y: usize, x: usize| if y < height && x < width { now[y * width + x] } else { 0.0 };
        let cell = |y: usize, x: usize| {
            (at(y + 1, x) + at(y.wrapping_sub(1), x) + at(y, x + 1) + at(y, x.wrapping_sub(1))) / 2.0
                - before[y * width + x]
        };
        let next = (0..height * width).map(|position| cell(position / width, position % width)).collect();
        before = std::mem::replace(&mut now, next);
    }
    assert_same(&u.to_vec()?, &start, "the initial state");
    Ok(())
}

#[stencil]
fn spread(u: Window<u32, 1>, gain: u32, step: usize) -> u32 {
    u[[-1]].wrapping_mul(gain).wrapping_add(u[[1]]) ^ step as u32
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[elementwise]
fn stir(a: u32, b: u32) -> u32 {
    a.wrapping_mul(5).wrapping_add(b)
}

type Fields<'a> = (Expr<'a, u32>, Expr<'a, u32>, Expr<'a, u32>);

/// Two kernels that depend on each other's neighbours, a captured array, the step number and a reduction.
fn busy_step<'a>((e, h, trace): Fields<'a>, step: Expr<'a, usize>, gains: &'a Array<u32>) -> Fields<'a> {
    let smoothed = spread::on(gains.window(Boundary::Clamp), 3, 0);
    let e = stir::on(e, spread::on(h.window(Boundary::Wrap), smoothed, step.clone()));
    let h = stir::on(h, spread::on(e.window(Boundary::ReflectWhole), gains, step));
    let trace = stir::on(trace, parity::on(h.clone()).all());
    (e, h, trace)
}

#[test]
fn a_step_may_hold_several_kernels() -> Result<()> {
    let device = device();
    let field = |seed| device.array([300], &integers(300, 0..1000, seed).iter().map(|x| *x as u32).collect::<Vec<_>>());
    let (gains, start) = (field(1)?, (field(2)?, field(3)?, device.zeros([])?));
    let mut state = Expr::new(&start).run()?;
    for step in 0..5 {
        state = Expr::new(busy_step(Expr::new(&state).unzip(), Expr::new(step), &gains)).run()?;
    }
    let looped = iterate(5, (&start.0, &start.1, &start.2), |state, step| busy_step(state, step, &gains));
    looped.check()?;
    let mut found = (device.zeros([300])?, device.zeros([300])?, device.zeros([])?);
    looped.run_into(&mut found)?;
    assert_eq!(
        (found.0.to_vec()?, found.1.to_vec()?, found.2.to_vec()?),
        (state.0.to_vec()?, state.1.to_vec()?, state.2.to_vec()?)
    );
    Ok(())
}

#[test]
fn state_may_be_kept_swapped_shared_or_replaced() -> Result<()> {
    let device = device();
    let [a, b, c] = [1, 2, 3].map(|value| device.array([1], &[value]).unwrap());
    for steps in 0..5 {
        let rotated = iterate(steps, (&a, &b, &c), |(a, b, c), _| (b, c, a)).value()?;
        assert_eq!(rotated, [(1, 2, 3), (2, 3, 1), (3, 1, 2)][steps % 3]);

        let shared = iterate(steps, (&a, &b, &c), |(a, b, _), _| (add::on(a.clone(), b), a.clone(), a)).value()?;
        assert_eq!(shared, (0..steps).fold((1, 2, 3), |(a, b, _), _| (a + b, a, a)));

        let replaced = iterate(steps, (&a, &b, &c), |(a, b, _), _| (add::on(a, b), &c, 9)).value()?;
        assert_eq!(replaced, (0..steps).fold((1, 2, 3), |(a, b, _), _| (a + b, 3, 9)));
    }
    Ok(())
}

#[test]
fn loops_nest_and_feed_other_kernels() -> Result<()> {
    let start = device().array([1], &[1usize])?;
    let nested = iterate(3, add::on(&start, 1), |outer, i| {
        iterate(4, outer.clone(), |inner, j| add::on(add::on(inner, outer), add::on(i, j)))
    });
    let expected = (0..3).fold(2, |outer, i| (0..4).fold(outer, |inner, j| inner + outer + i + j));
    assert_eq!(add::on(nested, 1000).value()?, expected + 1000);
    Ok(())
}

#[test]
fn misuse_is_refused() -> Result<()> {
    let device = device();
    let (short, long) = (device.zeros::<i32>([1])?, device.zeros([4])?);
    assert!(iterate(2, &short, |a, _| add::on(a, &long)).run().unwrap_err().to_string().contains("shape [1] into [4]"));
    let mut escaped = None;
    iterate(1, &short, |a, _| escaped.insert(a).clone()).run()?;
    assert!(escaped.unwrap().run().unwrap_err().to_string().contains("outside the step"));
    Ok(())
}
