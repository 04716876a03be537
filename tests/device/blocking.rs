//! Loops that are large enough to be blocked in time, against the same steps run one at a time.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

type Pair<'a> = (Expr<'a, u32>, Expr<'a, u32>);

const KINDS: [Boundary<u32>; 5] =
    [Boundary::Constant(9), Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole];

pub fn field(device: &Device, shape: &[usize], seed: u64) -> Result<Array<u32>> {
    let values = integers(shape.iter().product(), 0..i32::MAX, seed);
    device.array_from_vec(shape, values.into_iter().map(i32::cast_unsigned).collect())
}

/// `step` is also given a captured array of the same shape.
#[track_caller]
fn assert_blocked(
    shape: &[usize],
    steps: usize,
    step: impl for<'a> Fn(Pair<'a>, Expr<'a, usize>, &'a Array<u32>) -> Pair<'a>,
) -> Result<()> {
    let device = device();
    let (start, captured) = ((field(&device, shape, 1)?, field(&device, shape, 2)?), field(&device, shape, 3)?);
    let mut expected = Expr::new(&start).run()?;
    for number in 0..steps {
        expected = Expr::new(step(Expr::new(&expected).unzip(), Expr::new(number), &captured)).run()?;
    }
    // Several threads, so that there are seams whatever the machine.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let looped = iterate(steps, (&start.0, &start.1), |state, number| step(state, number, &captured));
    let (explanation, found) = pool.install(|| Result::<_>::Ok((looped.explain()?, looped.run()?)))?;
    // A GPU gains nothing on a cube as small as a test's. The stress tests make it block those.
    let is_too_small = device.is_cuda() && shape.len() == 3 && explanation.contains("cost model");
    assert!(explanation.contains("to a pass over memory") || is_too_small, "{explanation}");
    assert_same(&found.0.to_vec()?, &expected.0.to_vec()?, shape);
    assert_same(&found.1.to_vec()?, &expected.1.to_vec()?, shape);
    Ok(())
}

/// Any cell that is read from the wrong place or step changes the result.
#[helper]
pub fn mix(a: u32, b: u32) -> u32 {
    a.rotate_left(7).wrapping_mul(31).wrapping_add(b)
}

#[stencil]
pub fn cross(u: Window<u32, 2>, previous: u32) -> u32 {
    mix(mix(mix(mix(previous, u[[1, 0]]), u[[-1, 0]]), u[[0, 1]]), u[[0, -1]])
}

#[test]
fn a_wave_is_blocked_with_every_boundary() -> Result<()> {
    for (edge, width) in KINDS.into_iter().zip([203, 204, 232, 225, 224]) {
        assert_blocked(&[289, width], 19, |(u, previous), _, _| (cross::on(u.window(edge), previous), u))?;
    }
    Ok(())
}

#[stencil]
fn skewed(own: u32, other: Window<u32, 2>, gain: u32, step: usize) -> u32 {
    let [row, column] = other.position();
    mix(mix(mix(own, other[[-1, 2]]), other[[1, -1]]) ^ gain, mix(mix(row as u32, column as u32), step as u32))
}

#[elementwise]
fn shift(x: u32, by: usize) -> u32 {
    mix(x, by as u32)
}

#[test]
fn coupled_fields_are_blocked_with_all_that_a_step_may_use() -> Result<()> {
    let [constant, clamp, wrap, half, whole] = KINDS;
    let cases = [
        ([(constant, half), (whole, Boundary::Constant(4))], [clamp, half]),
        ([(wrap, wrap), (clamp, whole)], [wrap, constant]),
        ([(whole, clamp), (wrap, wrap)], [half, wrap]),
    ];
    for (edges, others) in cases {
        assert_blocked(&[260, 190], 7, |(e, h), step, gains| {
            let column = gains.device().positions([190], 0);
            let e = skewed::on(shift::on(e, column), h.window(edges), gains, step.clone());
            let first_column = gains.slice_axis(1, ..1).unwrap();
            (e.clone(), skewed::on(h, e.window(others), first_column, step))
        })?;
    }
    Ok(())
}

#[stencil]
fn wide(u: Window<u32, 2>, previous: u32) -> u32 {
    (-2..=2).fold(previous, |sum, y| (-2..=2).fold(sum, |sum, x| mix(sum, u[[y, x]])))
}

#[test]
fn corners_are_read_across_two_boundaries() -> Result<()> {
    let edges = [(Boundary::Constant(1), KINDS[3]), (KINDS[4], Boundary::Constant(2))];
    assert_blocked(&[241, 228], 6, |(u, previous), _, _| (wide::on(u.window(edges), previous), u))
}

#[test]
fn an_axis_that_wraps_on_one_side_only_is_still_right() -> Result<()> {
    let (device, edges) = (device(), [(KINDS[2], KINDS[1]), (KINDS[4], KINDS[2])]);
    let start = field(&device, &[400, 300], 1)?;
    iterate(5, &start, |u, _| cross::on(u.window(edges), 1)).check()
}

#[stencil]
fn line(u: Window<u32, 1>, previous: u32, weights: Window<u32, 1>) -> u32 {
    mix(mix(mix(previous, u[[3]]), u[[-2]]), weights[[1]])
}

#[test]
fn lines_are_blocked() -> Result<()> {
    for edge in KINDS {
        assert_blocked(&[60_001], 9, |(u, previous), _, weights| {
            (line::on(u.window(edge), previous, weights.window(edge)), u)
        })?;
    }
    Ok(())
}

#[stencil]
fn star(u: Window<u32, 3>, previous: u32) -> u32 {
    mix(mix(mix(mix(previous, u[[1, 0, 0]]), u[[-1, 0, 0]]), u[[0, 1, 0]]), u[[0, 0, -1]])
}

#[test]
fn cubes_are_blocked() -> Result<()> {
    assert_blocked(&[90, 20, 33], 6, |(u, previous), _, _| (star::on(u.window(Boundary::Wrap), previous), u))
}

#[stencil]
fn countdown(u: Window<u32, 2>) -> u32 {
    assert!(u[[0, 0]] > 0);
    u[[0, 0]].min(u[[1, 0]].saturating_add(5)) - 1
}

#[test]
fn a_blocked_loop_reports_its_first_fault() -> Result<()> {
    let mut values = vec![100; 400 * 300];
    (values[10 * 300 + 7], values[390 * 300 + 5]) = (6, 4);
    let start = device().array([400, 300], &values)?;
    let fault = fault_of(iterate(12, &start, |u, _| countdown::on(u.window(Boundary::Clamp))));
    assert_eq!((fault.step, fault.position), (Some(4), vec![390, 5]));
    Ok(())
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[test]
fn explain_says_why_a_loop_is_not_blocked() -> Result<()> {
    let start = device().zeros::<u32>([400, 300])?;
    let looped = iterate(5, &start, |u, _| cross::on(u.window(Boundary::Wrap), parity::on(u.clone()).all()));
    assert!(looped.explain()?.contains("not blocked in time, because its step"));
    Ok(())
}
