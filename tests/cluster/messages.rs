//! What the ranks send.

use kernelsmith::Cluster;

use crate::kernels::{sent, total, waves};

on_ranks!(
    [2],
    fn messages_fall_with_the_depth_of_the_halo() {
        for depth in [1, 4, 16] {
            let device = Cluster::new().halo_steps(depth).open().unwrap();
            let u = device.zeros([200, 50]).unwrap();
            let previous = u.to_array().unwrap();
            // A round takes a roll call and a halo of each array, and the whole run takes one more roll call.
            assert_eq!(sent(&device, || waves(&u, &previous, 32).run()).0, 3 * 32 / depth as u64 + 1);
            let (account, other) = (waves(&u, &previous, 32).explain().unwrap(), 1 - device.rank());
            assert!(account.contains(&format!("message: sends {} bytes to rank {other}", depth * 50 * 4)), "{account}");
        }
    }
);

on_ranks!(
    [3],
    fn a_reductions_bytes_do_not_grow_with_the_array() {
        let device = Cluster::new().cpu().open().unwrap();
        for length in [100_003, 1_000_003, 10_000_019] {
            let x = device.zeros([length]).unwrap();
            // A tile that lies across a cut is sent to one side of it.
            let (sum, scan) = (sent(&device, || total::on(&x).value()), sent(&device, || total::on(&x).scan(0).run()));
            assert!(sum.1 < 8192 * 4 + 2000 && scan.1 < 2000, "{length}: {sum:?}, {scan:?}");
        }
    }
);
