//! Loops with sources and probes take many steps for each exchange.

use kernelsmith::prelude::*;
use kernelsmith::{Cluster, Error, Loop, map};

use crate::kernels::{bits, expect_as_alone, probe, sent, split, total, wave};

const SHAPE: [usize; 2] = [90, 12];

type State<'a> = (Expr<'a, f32>, Expr<'a, f32>);

/// Two sources move down the rows, and so cross every cut.
fn driven<'a>((u, previous): State<'a>, step: Expr<'a, usize>, edge: Boundary<f32>) -> State<'a> {
    let rows = map!(step.clone(), u.device().unwrap().positions([2], 0), |step, source| (7 * step + 29 * source) % 90);
    let source = total::on(map!(step, |step| step as f32 / 8.0)).scatter((rows, 5));
    (source.onto(wave::on(u.window(edge), previous)), u)
}

on_ranks!(
    [1, 2, 5],
    fn sources_and_probes_keep_their_bits_at_any_depth() {
        for (depth, every, edge) in [(4, 1, Boundary::Clamp), (7, 3, Boundary::Clamp), (3, 2, Boundary::Wrap)] {
            expect_as_alone(&Cluster::new().halo_steps(depth).open().unwrap(), |device| {
                let (u, ys) = (split(device, &SHAPE, 1), device.array([6], &[0, 17, 44, 45, 89, 44])?);
                let ((u, _), (points, column, sum)) = Loop::new(20, (&u, &u), |state, step| driven(state, step, edge))
                    .record_every(every, |(u, previous), step| {
                        let sum = total::on(probe::on(&ys, 3, previous.clone())).all();
                        (
                            probe::on(&ys, 5, u),
                            previous.index_axis(1, 4),
                            map!(sum, step, |sum, step| sum + step as f32),
                        )
                    })
                    .run()?;
                Ok([u, points, column, sum].map(|array| bits(&array)))
            });
        }
    }
);

on_ranks!(
    [2],
    fn a_driven_and_probed_loop_sends_once_in_a_round() {
        let device = Cluster::new().halo_steps(10).open().unwrap();
        let (u, ys) = (split(&device, &[4096, 128], 1), device.array([2], &[7, 4000]).unwrap());
        let run = |steps| {
            Loop::new(steps, (&u, &u), |(u, previous), _| {
                (scatter((2040, 5), 1.0).onto(wave::on(u.window(Boundary::Clamp), previous)), u)
            })
            .record(|(u, _), _| probe::on(&ys, 5, u))
        };
        // The halos and the tape each take a roll call, and then a message for each array.
        assert_eq!(sent(&device, || run(30).run()).0 - sent(&device, || run(20).run()).0, 5);
        let account = run(30).explain().unwrap();
        assert!(account.contains("in 3 rounds") && account.contains("to a pass over memory"), "{account}");
    }
);

on_ranks!(
    [3],
    fn other_probes_take_single_steps() {
        #[gather]
        fn chase(y: usize, u: View<f32, 2>) -> f32 {
            u[[if u[[y, 0]] > 0.0 { 89 - y } else { y }, 1]]
        }
        let device = Cluster::new().halo_steps(4).open().unwrap();
        expect_as_alone(&device, |device| {
            let (u, ys) = (split(device, &SHAPE, 1), device.array([3], &[0, 17, 60])?);
            let looped = || Loop::new(9, (&u, &u), |state, step| driven(state, step, Boundary::Clamp));
            let moving = looped().record(|(u, _), step| probe::on(step, 5, u));
            assert!(
                device.ranks() == 1 || moving.explain()?.contains("because its probe takes an argument that changes")
            );
            Ok([bits(&looped().record(|(u, _), _| chase::on(&ys, u)).run()?.1), bits(&moving.run()?.1)])
        });
    }
);

on_ranks!(
    [3],
    fn a_fault_in_a_source_or_a_record_has_its_step() {
        expect_as_alone(&Cluster::new().halo_steps(4).open().unwrap(), |device| {
            let u = split(device, &SHAPE, 1);
            let failure = |work: Expr<f32>| match work.run().and_then(|result| result.to_vec()) {
                Err(Error::Fault(fault)) => (fault.step, fault.to_string()),
                other => panic!("{other:?}"),
            };
            let leaving =
                iterate(12, &u, |u, step| scatter((step + 80, 0), 1.0).onto(wave::on(u.window(Boundary::Clamp), 0.0)));
            let recorded = Loop::new(12, (&u, &u), |state, step| driven(state, step, Boundary::Clamp))
                .record(|(u, _), step| map!(probe::on(50, 5, u), step, |value, step| value + (7 / (step ^ 6)) as f32));
            let found = [failure(leaving), failure(recorded.unzip().1)];
            assert_eq!([found[0].0, found[1].0], [Some(10), Some(6)]);
            Ok(found)
        });
    }
);

on_ranks!(
    [2],
    fn a_loop_is_run_into_a_row_that_one_rank_holds() {
        #[stencil]
        fn smooth(u: Window<f32, 1>, step: usize, last: usize) -> f32 {
            assert!(step <= last);
            (u[[-1]] + u[[1]]) / 2.0
        }
        expect_as_alone(&Cluster::new().halo_steps(4).open().unwrap(), |device| {
            let on_last = |shape: &[usize]| {
                let (all, is_last) = (split(device.local(), shape, 1), device.rank() + 1 == device.ranks());
                device.array_from_part(all.slice_axis(0, ..if is_last { shape[0] } else { 0 })?.to_array()?)
            };
            let (x, mut y, mut z) = (on_last(&[10])?, on_last(&[3, 10])?, on_last(&[3, 10])?);
            let looped = |last| {
                iterate(12, (&x, &x), |(u, kept), step| (smooth::on(u.window(Boundary::Clamp), step, last), kept))
            };
            looped(11).run_into((y.index_axis_mut(0, 1)?, z.index_axis_mut(0, 1)?))?;
            let results = [bits(&y), bits(&z)];
            let failed = looped(9).run_into((y.index_axis_mut(0, 1)?, z.index_axis_mut(0, 1)?));
            Ok((results, failed.unwrap_err().to_string()))
        });
    }
);
