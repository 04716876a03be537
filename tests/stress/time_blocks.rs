//! Time blocks of every rank on awkward little shapes, where the cost model would choose single steps. Each launch is
//! also held against the reference's own time block.

use kernelsmith::prelude::*;
use kernelsmith::{Loop, Result};
use kernelsmith_workloads::random;

use crate::child::parent_of;
use crate::kernels::{fault_in, gpu};

const KINDS: [Boundary<u32>; 5] =
    [Boundary::Constant(9), Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole];

fn with_forced_blocks(work: impl FnOnce(&Device) -> Result<()>) {
    let Some(parent) = parent_of(|_| work(&gpu()).map(|()| String::new())) else { return };
    let tuning = "time_block_depth=3, time_block_planes_depth=3, time_block_columns=2, time_block_rows=4";
    parent.child("").env("KERNELSMITH_TUNING", tuning).env("KERNELSMITH_CHECK", "all").run();
}

#[elementwise]
fn seeded(position: usize, seed: u32) -> u32 {
    random::scramble(position, seed)
}

fn field(device: &Device, shape: &[usize], seed: u32) -> Result<Array<u32>> {
    random::array(device, shape, |position| seeded::on(position, seed))
}

#[track_caller]
fn check_blocked<T: kernelsmith::Value>(looped: Expr<T>) -> Result<()> {
    assert!(looped.explain()?.contains("to a pass over memory"), "{}", looped.explain()?);
    looped.check()
}

/// Any cell that is read from the wrong place or step changes the result.
#[helper]
fn mix(a: u32, b: u32) -> u32 {
    a.rotate_left(7).wrapping_mul(31).wrapping_add(b)
}

#[stencil]
fn star(u: Window<u32, 3>, previous: u32) -> u32 {
    let [z, y, x] = u.position();
    let place = mix(mix(z as u32, y as u32), x as u32);
    mix(mix(mix(mix(previous ^ place, u[[1, 0, 0]]), u[[-1, 0, 0]]), u[[0, 1, 0]]), u[[0, 0, -1]])
}

#[stencil]
fn corners(u: Window<u32, 3>, other: Window<u32, 3>) -> u32 {
    mix(mix(u[[1, -1, 1]], u[[0, 1, -1]]), other[[-2, 0, 0]])
}

#[test]
fn cubes_keep_every_boundary() {
    with_forced_blocks(|device| {
        let (u, previous) = (field(device, &[9, 18, 38], 1)?, field(device, &[9, 18, 38], 2)?);
        for edge in KINDS {
            check_blocked(iterate(4, (&u, &previous), |(u, previous), _| (star::on(u.window(edge), previous), u)))?;
        }
        let [constant, clamp, _, half, whole] = KINDS;
        let edges = [(constant, whole), (half, Boundary::Constant(2)), (Boundary::Constant(3), clamp)];
        check_blocked(iterate(2, &u, |u, _| corners::on(u.window(edges), previous.window(half))))?;
        // The second kernel lags behind the first, and the first takes the step's number.
        check_blocked(iterate(2, (&u, &previous), |(e, h), step| {
            let e = star::on(h.window(constant), seeded::on(step, e));
            (e.clone(), star::on(e.window(clamp), h))
        }))
    });
}

#[stencil]
fn one_sided(u: Window<u32, 2>, gain: u32) -> u32 {
    mix(mix(u[[1, 0]], u[[0, 2]]), u[[0, 0]] ^ gain)
}

#[test]
fn a_window_that_reads_one_way_is_still_mirrored() {
    with_forced_blocks(|device| {
        // Some of these leave a last tile that owns a single row or column.
        for shape in [[2, 3], [6, 57], [11, 49], [14, 113]] {
            let start = field(device, &shape, 1)?;
            for edge in [KINDS[0], KINDS[1], KINDS[4]] {
                check_blocked(iterate(5, &start, |u, _| one_sided::on(u.window(edge), 1)))?;
            }
        }
        Ok(())
    });
}

#[elementwise]
fn drive(step: usize, column: usize) -> u32 {
    (0..9).fold(step as u32, |value, _| mix(value, column as u32))
}

#[gather]
fn probe(step: usize, u: View<u32, 2>) -> u32 {
    mix(u[[step % 20, 3]], u[[7, step * 7 % 40]])
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

#[test]
fn a_long_loop_takes_several_stretches_inside_another_loop() {
    let Some(parent) = parent_of(|_| {
        let device = gpu();
        let driven = |state: (Expr<'static, u32>, Expr<'static, u32>), steps| {
            iterate(steps, state, |(u, trace), step| {
                let next = one_sided::on(u.window(KINDS[1]), drive::on(step.clone(), device.positions([40], 0)));
                let next = parity::on(drive::on(step.clone(), 1)).scatter((3, 3)).onto(next);
                (next, scatter(step.clone(), probe::on(step, u)).onto(trace))
            })
        };
        let state =
            || Result::<_>::Ok((Expr::from(field(&device, &[20, 40], 1)?), Expr::from(device.zeros::<u32>([1030])?)));
        check_blocked(driven(state()?, 1030))?;
        check_blocked(iterate(2, state()?, |state, _| driven(state, 5)))?;
        // The trace is too short for these. A fault in an inner loop names the step of the outer one.
        assert_eq!(fault_in(driven(state()?, 1040).unzip().1.run()?.to_vec()).step, Some(1030));
        let nested = iterate(2, state()?, |state, _| driven(state, 1040));
        assert_eq!(fault_in(nested.unzip().1.run()?.to_vec()).step, Some(0));
        Ok(String::new())
    }) else {
        return;
    };
    parent.child("").env("KERNELSMITH_TUNING", "time_block_depth=4").run();
}

#[stencil]
fn countdown(u: Window<u32, 3>, limits: View<u32, 1>, step: usize) -> u32 {
    assert!(u[[0, 0, 0]] > limits[[step]]);
    u[[0, 0, 0]].min(u[[1, 0, 0]].saturating_add(5)) - 1
}

#[test]
fn points_and_faults_agree_with_the_reference_at_every_launch() {
    with_forced_blocks(|device| {
        let (start, trace) = (field(device, &[20, 40], 1)?, device.zeros([7])?);
        check_blocked(iterate(7, (&start, &trace), |(u, trace), step| {
            let next = one_sided::on(u.window(KINDS[0]), drive::on(step.clone(), 2));
            let next = parity::on(drive::on(step.clone(), 1)).scatter((3, 3)).onto(next);
            (next.clone(), scatter(step.clone(), probe::on(step, next)).onto(trace))
        }))?;

        // The later plane fails a step sooner, although a block reaches it afterwards.
        let mut values = vec![100; 8 * 6 * 40];
        (values[240 + 7], values[6 * 240 + 45]) = (5, 4);
        let (cube, limits) = (device.array([8, 6, 40], &values)?, device.zeros([6])?);
        let looped = iterate(6, &cube, |u, step| countdown::on(u.window(KINDS[1]), &limits, step));
        assert!(looped.explain()?.contains("to a pass over memory"));
        let fault = fault_in(looped.run().and_then(|end| end.to_vec()));
        assert_eq!((fault.step, &fault.position[..]), (Some(4), &[6, 1, 5][..]));
        Ok(())
    });
}

#[stencil]
fn drift(u: Window<u32, 1>) -> u32 {
    mix(u[[-1]], u[[1]])
}

#[gather]
fn wanderer(step: usize, u: View<u32, 1>) -> u32 {
    assert!(step % 5 == 4);
    u[step % u.len()]
}

/// Its 1,043 steps are two stretches, and the interval shares no factor with the depth.
#[test]
fn a_record_keeps_its_pace_from_one_stretch_to_the_next() {
    with_forced_blocks(|device| {
        let u = field(device, &[300], 1)?;
        let looped = Loop::new(1043, &u, |u, _| drift::on(u.window(Boundary::Wrap)));
        check_blocked(looped.record_every(5, |u, step| (wanderer::on(step.clone(), u), step)))
    });
}
