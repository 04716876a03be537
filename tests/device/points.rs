//! Loops with sources and probes, which are blocked in time, against the same steps run one at a time.

use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Result};

use crate::blocking::{cross, field, mix};
use crate::support::*;

const SHAPE: [usize; 2] = [270, 204];
const STEPS: usize = 21;
const PROBES: usize = 40;
const EDGE: Boundary<u32> = Boundary::Clamp;

/// The field now, the field a step ago, and a trace.
type State<'a> = (Expr<'a, u32>, Expr<'a, u32>, Expr<'a, u32>);

/// Places all over the field, with some repeats.
struct Places {
    ys: Array<i32>,
    xs: Array<i32>,
}

impl Places {
    fn new(device: &Device) -> Result<Self> {
        let along = |axis: usize| {
            let (last, mut values) = (SHAPE[axis] as i32 - 1, integers(PROBES, 0..SHAPE[axis] as i32, axis as u64));
            values[..5].copy_from_slice(&[0, last, 77, 77, last * axis as i32]);
            device.array_from_vec([PROBES], values)
        };
        Ok(Self { ys: along(0)?, xs: along(1)? })
    }
}

/// Gives the loop's explanation.
#[track_caller]
fn assert_equal_to_single_steps(
    [shape, trace]: [&[usize]; 2],
    steps: usize,
    step: impl for<'a> Fn(State<'a>, Expr<'a, usize>, &'a Places) -> State<'a>,
) -> Result<String> {
    let device = device();
    let (start, places) =
        ((field(&device, shape, 1)?, field(&device, shape, 2)?, field(&device, trace, 3)?), Places::new(&device)?);
    let on_cpu = |array: &Array<u32>| array.to_device(&Device::cpu());
    let (mut expected, cpu_places) =
        ((on_cpu(&start.0)?, on_cpu(&start.1)?, on_cpu(&start.2)?), Places::new(&Device::cpu())?);
    for number in 0..steps {
        expected = Expr::new(step(Expr::new(&expected).unzip(), Expr::new(number), &cpu_places)).run()?;
    }
    // Several threads, so that there are seams whatever the machine.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let looped = iterate(steps, (&start.0, &start.1, &start.2), |state, number| step(state, number, &places));
    let (explanation, found) = pool.install(|| Result::<_>::Ok((looped.explain()?, looped.run()?)))?;
    assert_same(&found.2.to_vec()?, &expected.2.to_vec()?, "the trace");
    assert_same(&found.0.to_vec()?, &expected.0.to_vec()?, "the field");
    assert_same(&found.1.to_vec()?, &expected.1.to_vec()?, "the field a step ago");
    Ok(explanation)
}

#[track_caller]
fn assert_blocked(
    trace: &[usize],
    step: impl for<'a> Fn(State<'a>, Expr<'a, usize>, &'a Places) -> State<'a>,
) -> Result<()> {
    let explanation = assert_equal_to_single_steps([&SHAPE, trace], STEPS, step)?;
    assert!(explanation.contains("to a pass over memory"), "{explanation}");
    Ok(())
}

#[elementwise]
fn drive(step: usize, seed: i32) -> u32 {
    (0..9).fold(step as u32, |value, _| mix(value, seed as u32))
}

#[stencil]
fn driven(u: Window<u32, 2>, previous: u32, source: u32) -> u32 {
    mix(cross(u, previous), source)
}

#[gather]
fn probe(y: i32, x: i32, u: View<u32, 2>) -> u32 {
    u[[y as usize, x as usize]]
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[elementwise]
fn stir(a: u32, b: u32) -> u32 {
    mix(a, b)
}

#[test]
fn a_source_and_probes_are_blocked() -> Result<()> {
    assert_blocked(&[STEPS, PROBES], |(u, previous, trace), step, at| {
        let next = driven::on(u.window(EDGE), previous, drive::on(step.clone(), 5));
        (next, u.clone(), scatter(step, probe::on(&at.ys, &at.xs, u)).onto(trace))
    })
}

#[gather]
fn by_flat_index(y: i32, x: i32, u: View<u32, 1>) -> u32 {
    u[[y as usize * SHAPE[1] + x as usize]]
}

#[test]
fn a_probe_may_read_the_field_under_another_shape() -> Result<()> {
    assert_blocked(&[STEPS, PROBES], |(u, previous, trace), step, at| {
        let readings = by_flat_index::on(&at.ys, &at.xs, u.clone().reshape([SHAPE[0] * SHAPE[1]]));
        (cross::on(u.window(EDGE), previous), u, scatter(step, readings).onto(trace))
    })
}

/// It moves with the step, reads far apart and through a row, and lets the field choose among what it has read.
#[gather]
fn rover(y: i32, x: i32, step: usize, now: View<u32, 2>, before: View<u32, 2>) -> u32 {
    let [height, width] = now.shape();
    let (row, x) = (now.at([(y as usize + 37 * step) % height]), x as usize);
    let near = (0..3).fold(0, |sum, k| mix(sum, row[[(x + k) % width]]));
    let far = if x % 2 == 0 { before[[height - 1 - y as usize, x]] } else { 0 };
    if near > far { mix(near, far) } else { far }
}

#[test]
fn probes_may_move_and_read_several_cells_of_several_arrays() -> Result<()> {
    assert_blocked(&[STEPS, PROBES], |(u, previous, trace), step, at| {
        let next = cross::on(u.window(Boundary::Wrap), previous.clone());
        (next.clone(), u, scatter(step.clone(), rover::on(&at.ys, &at.xs, step, next, previous)).onto(trace))
    })
}

#[elementwise]
fn moved(place: i32, step: usize) -> usize {
    (place as usize + 11 * step) % 200
}

#[test]
fn scatters_onto_the_field_are_blocked() -> Result<()> {
    assert_blocked(&[STEPS], |(u, previous, trace), step, at| {
        let next = cross::on(u.window(Boundary::Wrap), previous);
        let next = scatter((&at.ys, &at.xs), drive::on(step.clone(), &at.xs)).onto(next);
        let next =
            parity::on(drive::on(step.clone(), &at.ys)).scatter((moved::on(&at.ys, step.clone()), &at.xs)).onto(next);
        (next.clone(), u, scatter(step, probe::on(77, 77, next)).onto(trace))
    })?;
    // A whole row is written, before the stencil reads it.
    assert_blocked(&[1], |(u, previous, unused), step, _| {
        let u = scatter(moved::on(3, step.clone()), drive::on(step, 1)).onto(u);
        (cross::on(u.window(EDGE), previous), u, unused)
    })
}

#[stencil]
fn star(u: Window<u32, 3>, previous: u32, source: u32) -> u32 {
    mix(mix(mix(mix(previous, u[[1, 0, 0]]), u[[-1, 0, 0]]), u[[0, 1, 0]]), u[[0, 0, -1]] ^ source)
}

#[gather]
fn probe_in_cube(y: i32, x: i32, u: View<u32, 3>) -> u32 {
    u[[y as usize % 90, x as usize % 20, x as usize % 64]]
}

#[test]
fn sources_and_probes_are_blocked_in_three_dimensions() -> Result<()> {
    let explanation =
        assert_equal_to_single_steps([&[90, 20, 64], &[5, PROBES]], 5, |(u, previous, trace), step, at| {
            let next = star::on(u.window(EDGE), previous, drive::on(step.clone(), 2));
            let next = parity::on(drive::on(step.clone(), 3)).scatter((77, 17, 13)).onto(next);
            (next.clone(), u, scatter(step, probe_in_cube::on(&at.ys, &at.xs, next)).onto(trace))
        })?;
    assert!(explanation.contains("to a pass over memory"), "{explanation}");
    Ok(())
}

#[test]
fn small_state_may_go_with_the_field() -> Result<()> {
    let of_probes = assert_equal_to_single_steps([&SHAPE, &[PROBES]], STEPS, |(u, previous, sums), _, at| {
        (cross::on(u.window(EDGE), previous), u.clone(), stir::on(sums, probe::on(&at.ys, &at.xs, u)))
    })?;
    let of_source = assert_equal_to_single_steps([&SHAPE, &[]], STEPS, |(u, previous, phase), _, _| {
        (driven::on(u.window(EDGE), previous, phase.clone()), u, stir::on(phase, 3))
    })?;
    for explanation in [of_probes, of_source] {
        assert!(explanation.contains("to a pass over memory") || device().is_cuda(), "{explanation}");
    }
    Ok(())
}

#[gather]
fn chaser(u: View<u32, 2>) -> u32 {
    u[[u[[1, 1]] as usize % 200, 3]]
}

#[gather]
fn quitter(u: View<u32, 2>) -> u32 {
    for x in 0..4 {
        if u[[2, x]] % 2 == 1 {
            return x as u32;
        }
    }
    9
}

#[helper]
fn side(value: u32) -> usize {
    if value.is_multiple_of(2) {
        return 0;
    }
    100
}

#[gather]
fn chooser(u: View<u32, 2>) -> u32 {
    u[[side(u[[5, 5]]), 7]]
}

#[test]
fn a_probe_that_the_field_steers_is_not_blocked() -> Result<()> {
    for (name, kind) in ["chaser", "quitter", "chooser"].into_iter().zip(0..) {
        let explanation = assert_equal_to_single_steps([&SHAPE, &[3]], 3, |(u, previous, trace), step, _| {
            let reading = [chaser::on(u.clone()), quitter::on(u.clone()), chooser::on(u.clone())][kind].clone();
            (cross::on(u.window(EDGE), previous), u, scatter(step, reading).onto(trace))
        })?;
        assert!(explanation.contains(&format!("the cells that `{name}` reads cannot be found")), "{explanation}");
    }
    let explanation = assert_equal_to_single_steps([&SHAPE, &[1]], 3, |(u, previous, unused), _, _| {
        (driven::on(u.window(EDGE), previous, probe::on(3, 3, u.clone())), u, unused)
    })?;
    assert!(explanation.contains("feeds what it has read of the field back, in `source` of `driven`"), "{explanation}");
    Ok(())
}

#[gather]
fn look_up(step: usize, table: View<u32, 1>) -> u32 {
    table[[step]]
}

#[stencil]
fn fragile(u: Window<u32, 2>, source: u32, step: usize, table: View<u32, 1>) -> u32 {
    let [y, x] = u.position();
    cross(u, if y >= 130 && x == 100 { table[[step]] } else { source })
}

#[gather]
fn falling_off(x: i32, step: usize, edge: usize, u: View<u32, 2>) -> u32 {
    u[[if step >= edge && x == 77 { 1000 + step } else { 0 }, x as usize]]
}

/// Each of four passes starts to fail at a step of its own.
#[test]
fn the_first_fault_is_that_of_single_steps() -> Result<()> {
    let device = device();
    let (start, at) = (field(&device, &SHAPE, 1)?, Places::new(&device)?);
    let cases = [
        ([9, 10, 10, 10], "look_up"),
        ([10, 9, 10, 10], "fragile"),
        ([10, 10, 9, 10], "falling_off"),
        ([10, 10, 10, 9], "scatter"),
        ([9, 9, 9, 9], "look_up"),
        ([11, 9, 9, 9], "fragile"),
    ];
    for ([source, stencil, probes, rows], kernel) in cases {
        let (first, second, trace) = (device.zeros([source])?, device.zeros([stencil])?, device.zeros([rows, PROBES])?);
        let looped = iterate(12, (&start, &trace), |(u, trace), step| {
            let next = fragile::on(u.window(EDGE), look_up::on(step.clone(), &first), step.clone(), &second);
            (next, scatter(step.clone(), falling_off::on(&at.xs, step, probes, u)).onto(trace))
        });
        assert!(looped.explain()?.contains("to a pass over memory"), "{}", looped.explain()?);
        let fault = fault_of(looped.unzip().1);
        assert_eq!((fault.kernel, fault.step), (kernel, Some(9)));
        assert!(matches!(fault.kind, FaultKind::Index { index: 9 | 1009, .. }), "{fault}");
    }
    Ok(())
}
