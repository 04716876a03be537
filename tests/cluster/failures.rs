//! Whatever goes wrong on one rank ends in an error on all of them.

use kernelsmith::prelude::*;
use kernelsmith::{Cluster, Error};

use crate::kernels::{below, expect_as_alone, pick, split, total, waves};
use crate::launch;

#[track_caller]
fn expect_error<T>(outcome: kernelsmith::Result<T>, words: &str) {
    let text = outcome.err().expect("it fails").to_string();
    assert!(text.contains(words), "{text}");
}

fn still_works(device: &Device) {
    expect_as_alone(device, |device| total::on(&split(device, &[50], 1)).value());
}

on_ranks!(
    [3],
    fn a_fault_has_its_global_position_on_every_rank() {
        let device = Device::cluster().unwrap();
        let rising = kernelsmith::map!(device.positions([9, 2], 0), |row| row as f32).run().unwrap();
        let place = |outcome: kernelsmith::Result<_>| match outcome {
            Err(Error::Fault(fault)) => (fault.position.clone(), fault.step),
            other => panic!("{:?}", other.map(|_: Array<f32>| ())),
        };
        assert_eq!(place(below::on(&rising, 4.5).run()), (vec![5, 0], None));
        assert_eq!(place(iterate(9, &rising, |x, _| below::on(x + 1.0, 12.5)).run()), (vec![8, 0], Some(4)));
        assert_eq!(place(pick::on(device.positions([9], 0), &split(&device, &[7], 1)).run()), (vec![7], None));
        still_works(&device);
    }
);

on_ranks!(
    [3],
    fn ranks_that_disagree_are_told_so() {
        let device = Device::cluster().unwrap();
        let odd = usize::from(device.rank() == 2);
        expect_error(device.zeros::<f32>([4 + odd]), "rank 0 makes zeros of f32[4], and rank 2 makes zeros of f32[5]");
        expect_error(device.array_from_part(device.local().zeros::<f32>([2, 3 + odd]).unwrap()), "disagree");
        let x = split(&device, &[9, 9], 1);
        expect_error(waves(&x, &x, 4 + odd).run(), "disagree");
        expect_error(if odd == 1 { x.to_vec().map(drop) } else { total::on(&x).value().map(drop) }, "disagree");
        expect_error(Cluster::new().halo_steps(1 + odd).open(), "disagree");
        expect_error((&x + odd as f32).run(), "other plain values");
        expect_error(device.array([2], &[0, odd]), "other elements");
        expect_error(device.array([1], &[Some(odd as u8)]), "other elements");
        still_works(&device);
    }
);

on_ranks!(
    [2],
    fn a_rank_that_skips_a_call_causes_no_wrong_result() {
        let device = Device::cluster().unwrap();
        let arrays = [1f32, 2.0, 3.0].map(|value| device.full([8], value).unwrap());
        // The calls differ only in their arrays, and each meets the other rank's next.
        for array in &arrays[device.rank()..][..2] {
            expect_error(total::on(array).value(), "disagree");
        }
        still_works(&device);
    }
);

on_ranks!(
    [3],
    fn an_error_in_one_ranks_closure_reaches_all() {
        let device = Device::cluster().unwrap();
        let x = split(&device, &[9], 1);
        let own = || if device.rank() == 1 { Err(Error::argument("its own")) } else { Ok(()) };
        let words = if device.rank() == 1 { "its own" } else { "rank 1 has failed" };
        expect_error(device.time(|| own().and_then(|()| total::on(&x).value())), words);
        expect_error(device.time(|| total::on(&x).value().and(own())), words);
        expect_error(
            device.save_checkpoint(launch::folder(), 1, |save| own().and_then(|()| save.array("x", &x))),
            "its own",
        );
        expect_error(device.save_checkpoint(launch::folder(), 2, |save| save.array("x", &x).and(own())), "its own");
        assert!(device.load_checkpoint(launch::folder()).unwrap().is_none());
        still_works(&device);
    }
);

on_ranks!(
    [2],
    fn ranks_on_different_clusters_are_told_so() {
        let devices = [Device::cluster().unwrap(), Device::cluster().unwrap()];
        expect_error(devices[devices[0].rank()].zeros::<f32>([4]), "disagree");
        expect_error(
            if devices[0].rank() == 0 { Device::cluster().map(drop) } else { devices[0].synchronize() },
            "disagree",
        );
        // One rank keeps the earlier clusters for longer than the other does.
        let kept = Some(devices).filter(|devices| devices[0].rank() == 0);
        let later = Device::cluster().unwrap();
        still_works(&later);
        drop(later);
        if kept.is_some() {
            expect_error(Device::cluster(), "rank 1 has left");
        }
    }
);

on_ranks!(
    [1, 3],
    fn a_scan_gives_the_fault_that_its_lowest_result_needs() {
        #[reduction(identity = 0)]
        fn bounded(a: u32, b: u32) -> u32 {
            assert!(a + b < 256);
            a + b
        }
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let x = device.full([40], 60)?;
            Ok([bounded::on(&x).scan(0), bounded::on(&x).exclusive_scan(0)]
                .map(|scan| scan.run().unwrap_err().to_string()))
        });
    }
);

on_ranks!(
    [3],
    fn one_rank_runs_out_of_memory() {
        let device = Device::cluster().unwrap();
        let rows = device.local().zeros::<f64>([if device.rank() == 1 { 1 << 19 } else { 0 }, 1]).unwrap();
        let rows = device.array_from_part(rows).unwrap();
        let outcome = (rows.broadcast([1 << 19, 1 << 20]).unwrap() + 1.0).run();
        assert!(matches!(&outcome, Err(Error::OutOfMemory { device, .. }) if device.contains("rank 1")), "{outcome:?}");
        still_works(&device);
    }
);

on_ranks!(
    [3],
    fn a_rank_that_leaves_is_missed() {
        let device = Device::cluster().unwrap();
        let x = split(&device, &[9], 1);
        if device.rank() != 1 {
            expect_error(total::on(&x).value(), "rank 1 has left");
            expect_error(x.to_vec(), "rank 1 has left");
        }
    }
);

on_ranks!(
    [3],
    fn a_rank_that_panics_is_missed() {
        let outcome = std::panic::catch_unwind(|| {
            let device = Device::cluster().unwrap();
            let x = split(&device, &[9], 1);
            assert_ne!(device.rank(), 2);
            expect_error(total::on(&x).value(), "rank 2 has panicked");
        });
        assert!(outcome.is_ok() || outcome.unwrap_err().downcast::<String>().unwrap().contains("left != right"));
    }
);

#[test]
fn a_rank_that_exits_or_is_killed_ends_the_job() {
    const NAME: &str = "cluster::failures::a_rank_that_exits_or_is_killed_ends_the_job";
    if launch::is_rank() {
        let device = Device::cluster().unwrap();
        if device.rank() == 1 {
            if device.ranks() == 2 { std::process::exit(3) } else { std::process::abort() }
        }
        return still_works(&device);
    }
    for ranks in [2, 3] {
        let output = launch::run(NAME, ranks, &tempfile::tempdir().unwrap());
        assert!(!matches!(output.status.code(), Some(0 | 124)), "{}", launch::printed(&output));
    }
}
