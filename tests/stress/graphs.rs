//! Warm programs of many launches, which are replayed as CUDA graphs.

use cudarc::driver::CudaContext;
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use kernelsmith::prelude::*;
use kernelsmith::{Loop, Result};

use crate::child::{calls_during, parent_of};
use crate::kernels::*;

#[elementwise]
fn stir(value: i32, sum: i32, step: usize, last_good: usize) -> i32 {
    assert!(step <= last_good);
    (value.wrapping_mul(3) ^ sum).wrapping_add(step as i32) % 1000
}

/// Its reduction keeps it from being blocked, so it has two launches for each step.
pub fn stirred(steps: usize, start: &Array<i32>, last_good: usize) -> Expr<'_, i32> {
    iterate(steps, start, move |values, step| stir::on(values.clone(), total::on(values).all(), step, last_good))
}

fn by_hand(steps: usize, mut values: Vec<i32>) -> Vec<i32> {
    for step in 0..steps {
        let sum = values.iter().sum();
        values.iter_mut().for_each(|value| *value = stir(*value, sum, step, step));
    }
    values
}

#[test]
fn a_warm_loop_that_can_fail_takes_a_few_driver_calls() {
    let parent = parent_of(|_| {
        let device = gpu();
        let (start, mut end) = (device.array([3], &[1, 2, 3])?, device.zeros([3])?);
        let mut run = || stirred(300, &start, 1000).run_into(&mut end);
        (0..2).try_for_each(|_| run())?;
        let (launches, calls) = (device.statistics().launches, calls_during(run)?);
        assert_eq!(device.statistics().launches - launches, 600);
        assert_eq!(end.to_vec()?, by_hand(300, vec![1, 2, 3]));
        Ok(calls.join(" "))
    });
    let Some(parent) = parent else { return };
    let child = || parent.child("").traced();
    assert_eq!(child().answer(), "cuMemsetD32Async cuGraphLaunch cuGraphLaunch cuGraphLaunch");
    assert_eq!(child().env("KERNELSMITH_TUNING", "graph_launches=0").answer(), ["cuLaunchKernel"; 600].join(" "));
}

#[test]
fn a_replay_takes_new_arrays_and_values_and_keeps_each_fault_to_its_own_run() -> Result<()> {
    let device = gpu();
    let start = |round: i32| device.array([3], &[round, 2, 3]);
    let last_good = |round: i32| if round % 3 == 2 { 20 * round as usize } else { 1000 };
    let runs = (0..9).map(|round| stirred(200, &start(round)?, last_good(round)).run());
    for (round, end) in (0..).zip(runs.collect::<Result<Vec<_>>>()?) {
        match last_good(round) {
            1000 => assert_eq!(end.to_vec()?, by_hand(200, vec![round, 2, 3])),
            last_good => assert_eq!(fault_in(end.to_vec()).step, Some(last_good + 1)),
        }
    }
    Ok(())
}

/// A scatter must not follow the rows that a failed input has left behind, and must write when its input is good.
#[test]
fn a_replay_knows_which_of_its_inputs_have_failed() -> Result<()> {
    let device = gpu();
    let (ones, counts) = (device.array([2], &[1, 1])?, device.zeros::<i32>([4])?);
    let mut runs = Vec::new();
    for divisor in [1, 1, 0, 1, 0, 1] {
        let rows = divide::on(&ones, divisor).run()?;
        let looped = iterate(5, &counts, |counts, _| total::on(1).scatter(&rows).onto(counts));
        runs.push((divisor, looped.run()?));
    }
    for (divisor, counts) in runs {
        match divisor {
            0 => assert_eq!(fault_in(counts.to_vec()).kernel, "divide"),
            _ => assert_eq!(counts.to_vec()?, [0, 10, 0, 0]),
        }
    }
    Ok(())
}

#[elementwise]
fn has_reached(step: usize, last: usize) -> bool {
    step >= last
}

/// It has no limit worth the name, and every step after the last one would fail.
pub fn stirred_until(steps: usize, start: &Array<i32>) -> Expr<'_, (i32, usize)> {
    Loop::new(1 << 40, start, |values, step| stir::on(values.clone(), total::on(values).all(), step, steps - 1))
        .until(|_, step| has_reached::on(step, steps))
}

#[test]
fn a_loop_with_a_test_is_replayed_and_seldom_waited_for() {
    let parent = parent_of(|_| {
        let (device, steps) = (gpu(), 1000);
        let (start, mut end) = (device.array([3], &[1, 2, 3])?, (device.zeros([3])?, device.zeros([])?));
        let mut run = || stirred_until(steps, &start).run_into(&mut end);
        (0..2).try_for_each(|_| run())?;
        let (launches, calls) = (device.statistics().launches, calls_during(run)?);
        assert_eq!((end.0.to_vec()?, end.1.to_vec()?), (by_hand(steps, vec![1, 2, 3]), vec![steps]));

        // A step and its test take four launches, and at most two rounds of 512 are launched in vain.
        assert!((4 * steps..4 * steps + 1040).contains(&((device.statistics().launches - launches) as usize)));
        let count = |name: &str| calls.iter().filter(|call| call.contains(name)).count();
        assert!(count("cuStreamSynchronize") <= 2 && count("cuEventSynchronize") < steps / 40, "{calls:?}");
        assert!(count("cuGraphLaunch") > 0 && count("cuLaunchKernel") < 8, "{calls:?}");
        Ok(String::new())
    });
    parent.map(|parent| parent.child("").traced().run());
}

#[test]
fn steps_that_are_not_taken_are_not_held_against_the_reference() {
    let parent = parent_of(|_| {
        let (end, steps) = stirred_until(3, &gpu().array([3], &[1, 2, 3])?).run()?;
        assert_eq!((end.to_vec()?, steps.to_vec()?), (by_hand(3, vec![1, 2, 3]), vec![3]));
        Ok(String::new())
    });
    parent.map(|parent| parent.child("").env("KERNELSMITH_CHECK", "all").run());
}

#[test]
fn a_loop_with_a_test_is_refused_while_its_stream_is_captured() -> Result<()> {
    let stream = CudaContext::new(0).unwrap().new_stream().unwrap();
    let device = Device::from_cuda_stream(stream.clone())?;
    let (start, mut end) = (device.array([3], &[1, 2, 3])?, (device.zeros([3])?, device.zeros([])?));
    stirred_until(2, &start).run_into(&mut end)?;
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED).unwrap();
    let error = stirred_until(2, &start).run_into(&mut end).unwrap_err().to_string();
    assert!(error.contains("being captured"), "{error}");
    stream.end_capture(CUgraphInstantiate_flags(0)).unwrap();
    assert_eq!(end.1.to_vec()?, [2]);
    Ok(())
}
