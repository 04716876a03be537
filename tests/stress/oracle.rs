//! `KERNELSMITH_CHECK`, and the warning of a debug build.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::child::{calls_during, parent_of};
use crate::kernels::{add, both_devices, divide, fault_in, gpu, neighbours, read, total};

/// The attributes take this for std's macro, so these kernels mean one thing on the host and another on a
/// GPU, as they would after a bug in a compiler.
mod miscompiled {
    use kernelsmith::prelude::*;

    macro_rules! matches {
        ($value:expr, $pattern:pat) => {
            std::matches!($value, $pattern) && false
        };
    }

    #[elementwise]
    pub fn flag(x: i32) -> i32 {
        if matches!(x, 7) { 1 } else { 0 }
    }

    #[elementwise]
    pub fn strict(x: i32) -> i32 {
        assert!(!matches!(x, 7));
        x
    }

    #[elementwise]
    pub fn approximate(x: i32) -> f32 {
        if matches!(x, 7) { 5.0 } else { (x as f32).sin() }
    }

    #[stencil]
    pub fn count(u: Window<i32, 1>) -> i32 {
        u[[0]].wrapping_add(if matches!(u[[0]], 2) { 5 } else { 1 })
    }
}

#[test]
fn a_mismatch_names_the_kernel_the_position_the_card_and_nvrtc() {
    let parent = parent_of(|role| {
        let device = gpu();
        let (harmless, x) = (device.array([2, 2], &[1, 2, 3, 4])?, device.array([2, 2], &[1, 2, 7, 4])?);
        let outcome = match role {
            "second launch" => miscompiled::flag::on(&harmless).run().and_then(|_| miscompiled::flag::on(&x).run()),
            "fault" => miscompiled::strict::on(&x).run(),
            "time block" => {
                iterate(6, &device.zeros([2000])?, |u, _| miscompiled::count::on(u.window(Boundary::Wrap))).run()
            }
            _ => miscompiled::flag::on(&x).run(),
        };
        assert!(matches!(outcome, Ok(_) | Err(Error::Mismatch { .. })));
        Ok(outcome.map_or_else(|error| error.to_string(), |_| "unnoticed".into()))
    });
    let Some(parent) = parent else { return };
    let answer = |mode, role| parent.child(role).env("KERNELSMITH_CHECK", mode).answer();
    let message = "result 0 of `flag` differs from the host reference at [1, 0]: cuda:0 (H100 (simulated)), sm_90, \
                   with NVRTC 13.0 gave 1, and the reference 0";
    assert_eq!([answer("first", ""), answer("all", "second launch")], [message; 2]);
    assert_eq!([answer("", ""), answer("first", "second launch")], ["unnoticed"; 2]);
    let fault = answer("first", "fault");
    assert!(
        fault.contains("`strict`") && fault.contains("[1, 0]") && fault.ends_with("the reference no fault"),
        "{fault}"
    );
    assert!(answer("first", "time block").ends_with("gave 10, and the reference 6"));
}

#[test]
fn an_approximate_kernel_only_warns_and_a_bad_setting_is_refused() {
    let parent = parent_of(|_| {
        let run = || read(miscompiled::approximate::on(&Device::cuda(0)?.array([2], &[1, 7])?));
        Ok(run().map_or_else(|error| error.to_string(), |values| values[1].to_string()))
    });
    let Some(parent) = parent else { return };
    let finished = parent.child("").env("KERNELSMITH_CHECK", "all").run();
    let stderr = String::from_utf8_lossy(&finished.output.stderr);
    assert!(
        finished.file("answer") == "5" && stderr.contains("`approximate` differs from the host reference at [1]"),
        "{stderr}"
    );
    assert!(parent.child("").env("KERNELSMITH_CHECK", "yes").answer().ends_with("it must be off, first or all"));
}

#[pairwise(init = 0)]
fn gap(sum: i32, x: i32, y: i32) -> i32 {
    sum.wrapping_add(x.wrapping_sub(y).wrapping_abs())
}

#[gather]
fn row(i: usize, table: View<i32, 2>) -> View<i32, 1> {
    table.at([i])
}

#[test]
fn no_pattern_raises_a_false_alarm() {
    let parent = parent_of(|_| {
        let device = gpu();
        let x = device.array_from_vec([30, 20], (0..600).map(|i| i * 7 % 31 - 9).collect())?;
        let (picks, mut target) = (device.array([3], &[4usize, 0, 4])?, x.to_array()?);
        add::on(x.t().invert_axis(1)?, x.index_axis(1, 3)?).run()?;
        add::update(&mut target, &x)?;
        total::on(&x).axis(0).run()?;
        total::on(&x).exclusive_scan(1).run()?;
        total::on(row::on(&picks, &x)).scatter(&picks).update(&mut target)?;
        scatter(&picks, 1).update(&mut target)?;
        Expr::new(&x).top_k(3, 0).run()?;
        gap::on(&x, &x).bottom_k(2, 0).run()?;
        let line = x.reshape([600])?;
        iterate(40, (&line, &line), |(u, v), _| (add::on(neighbours::on(u.window(Boundary::Constant(3))), v), u))
            .run()?;
        // A fault that both sides find is left for a read to report, and nothing after it is checked.
        let failed = divide::on(100, &x).run()?;
        Ok(format!("{:?}", fault_in(read(total::on(&failed).axis(1))).position))
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").env("KERNELSMITH_CHECK", "all").answer(), parent.child("").answer());
}

#[reduction(identity = 0)]
fn sum_of_squares(acc: i32, x: i32) -> i32 {
    acc + x * x
}

#[test]
fn a_debug_build_warns_once_of_a_broken_law() {
    let parent = parent_of(|role| {
        let device = &both_devices()[usize::from(role == "gpu")];
        let (zeros, x, mut sum) = (device.zeros([4])?, device.array([4], &[1, 2, 3, 4])?, device.zeros([])?);
        [&zeros, &x, &x].into_iter().try_for_each(|values| sum_of_squares::on(values).run().map(drop))?;
        total::on(&x).run_into(&mut sum)?;
        let warm: Result<_> =
            if device.is_cuda() { calls_during(|| total::on(&x).run_into(&mut sum)) } else { Ok(Vec::new()) };
        Ok(warm?.join(" "))
    });
    let Some(parent) = parent else { return };
    for (role, warm_calls) in [("cpu", ""), ("gpu", "cuLaunchKernel")] {
        let finished = parent.child(role).traced().run();
        let stderr = String::from_utf8_lossy(&finished.output.stderr);
        assert_eq!(stderr.matches("warning").count(), usize::from(cfg!(debug_assertions)), "{stderr}");
        assert!(!cfg!(debug_assertions) || stderr.contains("`sum_of_squares` is not associative"), "{stderr}");
        assert_eq!(finished.file("answer"), warm_calls);
    }
}
