//! Loops that record values, against the same steps run one at a time.

use kernelsmith::prelude::*;
use kernelsmith::{Loop, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::blocking::{cross, field, mix};
use crate::support::*;

/// It is large enough to be blocked in time on every device.
const SHAPE: [usize; 2] = [270, 204];
const BLOCKED: &str = "to a pass over memory";

/// The field now, and a step ago.
type Pair<'a> = (Expr<'a, u32>, Expr<'a, u32>);

#[stencil]
fn driven(u: Window<u32, 2>, previous: u32, step: usize, last_good: usize) -> u32 {
    assert!(step <= last_good || u.position() != [2, 1]);
    mix(cross(u, previous), step as u32)
}

fn advance<'a>((u, previous): Pair<'a>, step: Expr<'a, usize>, last_good: usize) -> Pair<'a> {
    (driven::on(u.window(Boundary::Clamp), previous, step, last_good), u)
}

/// It moves with the step, and fails at one of them.
#[gather]
fn rover(x: usize, step: usize, bad_step: usize, u: View<u32, 2>) -> u32 {
    let [height, width] = u.shape();
    u[[if step == bad_step { height } else { 37 * step % height }, x * 5 % width]]
}

#[reduction(identity = 0)]
fn parity(a: u32, b: u32) -> u32 {
    a ^ b
}

/// Gives the loop's explanation.
#[track_caller]
fn assert_equal_to_single_steps(
    shape: [usize; 2],
    (steps, every): (usize, usize),
    record: impl for<'a> Fn(Pair<'a>, Expr<'a, usize>) -> Pair<'a> + Sync,
) -> Result<String> {
    let (device, cpu, case) = (device(), Device::cpu(), (shape, steps, every));
    let (mut state, mut rows) = ((field(&cpu, &shape, 1)?, field(&cpu, &shape, 2)?), [Vec::new(), Vec::new()]);
    for step in 0..steps {
        state = Expr::new(advance(Expr::new(&state).unzip(), Expr::new(step), usize::MAX)).run()?;
        if (step + 1) % every == 0 {
            let (first, second) = record(Expr::new(&state).unzip(), Expr::new(step));
            rows[0].extend(read(first)?);
            rows[1].extend(read(second)?);
        }
    }
    let start = (field(&device, &shape, 1)?, field(&device, &shape, 2)?);
    let looped = Loop::new(steps, (&start.0, &start.1), |state, step| advance(state, step, usize::MAX));
    let looped = looped.record_every(every, &record);
    // Several threads, so that there are seams whatever the machine.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let (plan, (end, traces)) = pool.install(|| Result::<_>::Ok((looped.explain()?, looped.run()?)))?;
    assert_eq!((traces.0.shape()[0], traces.1.shape()[0]), (steps / every, steps / every));
    assert_same(&traces.0.to_vec()?, &rows[0], case);
    assert_same(&traces.1.to_vec()?, &rows[1], case);
    assert_same(&end.0.to_vec()?, &state.0.to_vec()?, case);
    assert_same(&end.1.to_vec()?, &state.1.to_vec()?, case);
    Ok(plan)
}

fn roving<'a>(u: Expr<'a, u32>, step: Expr<'a, usize>, bad_step: usize) -> Expr<'a, u32> {
    rover::on(u.device().unwrap().positions([3], 0), step, bad_step, u)
}

fn probes<'a>((u, previous): Pair<'a>, step: Expr<'a, usize>) -> Pair<'a> {
    (roving(u, step, usize::MAX), previous.index_axis(0, 2).index_axis(0, 1))
}

fn frame_and_sums<'a>((u, previous): Pair<'a>, _: Expr<'a, usize>) -> Pair<'a> {
    (u.clone(), parity::on(u ^ previous).axis(1))
}

#[test]
fn random_records_equal_single_steps() -> Result<()> {
    let mut random = StdRng::seed_from_u64(3);
    for case in 0..36 {
        let shape = [random.random_range(3..9), [5, 12][case % 2]];
        let pace = (if case < 3 { 0 } else { random.random_range(1..14) }, random.random_range(1..6));
        match case % 3 {
            0 => assert_equal_to_single_steps(shape, pace, probes)?,
            1 => assert_equal_to_single_steps(shape, pace, frame_and_sums)?,
            _ => assert_equal_to_single_steps(shape, pace, |(_, previous), _| (Expr::new(7), previous.t()))?,
        };
    }
    Ok(())
}

#[test]
fn probes_leave_a_loop_blocked_as_deeply_as_it_was() -> Result<()> {
    let depth = |plan: String| plan.split(BLOCKED).next().unwrap().split_whitespace().last().unwrap().to_owned();
    let device = device();
    let start = (field(&device, &SHAPE, 1)?, field(&device, &SHAPE, 2)?);
    let bare = iterate(23, (&start.0, &start.1), |state, step| advance(state, step, usize::MAX));
    let bare = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| bare.explain())?;
    for every in [1, 3] {
        let plan = assert_equal_to_single_steps(SHAPE, (23, every), probes)?;
        assert!(plan.contains(BLOCKED) && depth(plan.clone()) == depth(bare.clone()), "{plan}{bare}");
    }
    Ok(())
}

#[test]
fn the_steps_between_frames_and_sums_are_blocked() -> Result<()> {
    let plan = assert_equal_to_single_steps(SHAPE, (20, 7), frame_and_sums)?;
    assert!(plan.contains("2 segments of 7 steps") && plan.matches(BLOCKED).count() == 2, "{plan}");
    Ok(())
}

#[test]
fn a_frame_at_every_step_is_blocked_on_the_cpu() -> Result<()> {
    let plan = assert_equal_to_single_steps(SHAPE, (5, 1), |(u, previous), _| {
        (previous.clone(), cross::on((u ^ 5).window(Boundary::Clamp), previous))
    })?;
    assert!(plan.contains(if device().is_cuda() { "it records the whole field" } else { BLOCKED }), "{plan}");
    Ok(())
}

#[test]
fn a_fault_has_its_step_and_a_record_that_is_not_due_has_none() -> Result<()> {
    let device = device();
    let start = (field(&device, &SHAPE, 1)?, field(&device, &SHAPE, 2)?);
    // With a frame, the loop is cut into segments.
    for has_frame in [false, true] {
        let looped = |last_good, bad_step| {
            let looped = Loop::new(11, (&start.0, &start.1), |state, step| advance(state, step, last_good));
            looped.record_every(4, |(u, previous), step| {
                (roving(u, step, bad_step), if has_frame { previous } else { Expr::new(0) })
            })
        };
        let fault = |last_good, bad_step| {
            let found = looped(last_good, bad_step).run().and_then(|(end, _)| end.0.to_vec()).unwrap_err();
            let kernelsmith::Error::Fault(fault) = found else { panic!("not a fault: {found}") };
            (fault.kernel, fault.step.unwrap(), fault.position.clone())
        };
        assert_eq!(looped(usize::MAX, 5).run()?.1.0.to_vec()?.len(), 6);
        assert_eq!(fault(7, 7), ("rover", 7, vec![0]));
        assert_eq!(fault(5, 7), ("driven", 6, vec![2, 1]));
        assert_eq!(fault(8, 5), ("driven", 9, vec![2, 1]));
    }
    Ok(())
}

#[test]
fn records_nest_and_may_be_written_to_a_part_of_an_array() -> Result<()> {
    let device = device();
    let (start, mut end, mut table) = (device.full([], 1u32)?, device.zeros([])?, device.zeros([4, 3])?);
    let doublings = |x| Loop::new(3, x, |x, _| x * 2).record(|x, _| x).unzip();
    let looped = Loop::new(2, &start, |x, _| doublings(x).0 + 1).record(|x, _| doublings(x).1);
    looped.check()?;
    looped.run_into((&mut end, table.slice_axis_mut(0, 1..3)?))?;
    assert_eq!((end.to_vec()?, table.to_vec()?), (vec![73], vec![0, 0, 0, 18, 36, 72, 146, 292, 584, 0, 0, 0]));
    Ok(())
}
