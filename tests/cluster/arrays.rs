//! How arrays lie on the ranks, and the work that users bring.

use kernelsmith::mpi::topology::Color;
use kernelsmith::mpi::traits::{Communicator, CommunicatorCollectives};
use kernelsmith::prelude::*;
use kernelsmith::{Cluster, Error, mpi};
use kernelsmith_kernels::distance::nearest;
use kernelsmith_kernels::sort::sort;

use crate::kernels::{bits, expect_as_alone, noise, split, total, waves};

on_ranks!(
    [3],
    fn each_rank_holds_its_own_rows() {
        let device = Device::cluster().unwrap();
        let rank = device.rank();
        let numbers = device.positions([7, 2], 0).run().unwrap();
        let (first, own) = numbers.part();
        assert_eq!((first, own.shape(), own.device()), ([0, 3, 5][rank], &[[3, 2, 2][rank], 2][..], device.local()));
        assert_eq!(own.to_vec().unwrap()[..4], [first, first, first + 1, first + 1]);
        let whole = numbers.to_replicated().unwrap();
        assert_eq!((whole.part().1.shape(), whole.is_split(), numbers.is_split()), (&[7, 2][..], false, true));
        assert!(device.array_from_part(whole).unwrap_err().to_string().contains("one rank's own"));

        let joined = device.array_from_part(device.local().full([[2, 0, 1][rank]], rank).unwrap()).unwrap();
        assert_eq!((joined.to_vec().unwrap(), joined.to_string()), (vec![0, 0, 2], "[0, 0, 2]".into()));
        if device.is_cuda() {
            assert!(device.to_string().contains(&format!("cuda:{}", rank % 2)), "{device}");
        }
    }
);

on_ranks!(
    [3],
    fn a_cluster_takes_the_users_communicator() {
        let universe = mpi::initialize().unwrap();
        let world = universe.world();
        let own = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
        let device = Cluster::new().open_on(&own).unwrap();
        assert_eq!(device.ranks(), [2, 1, 2][world.rank() as usize]);
        let length = 100 * device.ranks();
        expect_as_alone(&device, |device| total::on(&split(device, &[length], 1)).value());
        world.barrier();
    }
);

on_ranks!(
    [2, 5],
    fn long_sums_and_scans_keep_their_order() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let x = split(device, &[70_001], 1);
            Ok((total::on(&x).value()?.to_bits(), bits(&total::on(&x).scan(0).run()?)))
        });
    }
);

on_ranks!(
    [2, 5],
    fn waves_keep_their_bits_at_any_depth() {
        for (rows, depth) in [(3, 4), (11, 7), (200, 4)] {
            expect_as_alone(&Cluster::new().halo_steps(depth).open().unwrap(), |device| {
                let (u, previous) = waves(&split(device, &[rows, 40], 1), &device.zeros([rows, 40])?, 21).run()?;
                Ok((bits(&u), bits(&previous)))
            });
        }
    }
);

on_ranks!(
    [3],
    fn nearest_takes_split_points_or_split_queries() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (few, many) = (device.array([7, 5], &noise(35, 1))?, split(device, &[300, 5], 2));
            let (distances, indices) = nearest(&few, &many, 120).run()?;
            Ok((bits(&distances), indices.to_vec()?, nearest(&many, &few, 2).run()?.1.to_vec()?))
        });
    }
);

on_ranks!(
    [3],
    fn updates_in_place_reach_their_owners() {
        #[elementwise]
        fn halve(x: f32) -> f32 {
            x / 2.0
        }
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (mut x, places) = (split(device, &[9, 2], 1), device.array([5], &[8, 0, 8, 4, 8])?.to_split()?);
            total::on(&split(device, &[5, 2], 2)).scatter(&places).update(&mut x)?;
            halve::update(x.slice_axis_mut(0, 2..)?)?;
            assert!(scatter(9, 0f32).update(&mut x).and_then(|()| device.synchronize()).is_err());
            total::on(&x).scan(0).check()?;
            Ok(bits(&x))
        });
    }
);

on_ranks!(
    [2],
    fn what_needs_a_whole_array_is_refused_by_name() {
        let device = Device::cluster().unwrap();
        let (x, column) = (split(&device, &[6, 6], 1), split(&device, &[6], 2));
        let mask = kernelsmith::map!(&x, |x| x > 0.0);
        for (outcome, cause) in [
            (sort(&x, 0).run().err(), "sorted along its split axis"),
            (Expr::new(&x).compress(mask).run().err(), "cannot be compressed"),
            ((&x + &column).run().err(), "every rank would need all of it"),
            (nearest(&x, &x, 1).run().err(), "every rank would need all of it"),
        ] {
            let Some(error @ Error::Unsupported { .. }) = outcome else { panic!("{cause}: {outcome:?}") };
            assert!(error.to_string().contains(cause) && error.to_string().contains("to_replicated"), "{error}");
        }
        expect_as_alone(&device, |device| {
            let x = split(device, &[6, 6], 1);
            Ok((bits(&sort(&x, 1).run()?), bits(&sort(&x.to_replicated()?, 0).run()?)))
        });
    }
);

on_ranks!(
    [3],
    fn a_valid_stencil_keeps_its_aprons_wherever_its_centres_go() {
        #[stencil]
        fn cross(u: Window<f32, 2>, other: f32) -> f32 {
            u[[-1, 0]] + u[[1, 0]] - u[[0, -1]] * u[[0, 1]] + other
        }
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (low, square, other) =
                (split(device, &[3, 9], 1), split(device, &[9, 9], 2), split(device, &[7, 7], 3));
            let valid = |u: Expr<f32>| cross::on(u.window(Boundary::Valid), 1.0).run().map(|result| bits(&result));
            let turned = cross::on(square.t().window(Boundary::Valid), &other);
            turned.check()?;
            Ok([
                valid(Expr::new(&low))?,
                valid(&low * 2.0)?,
                valid(Expr::new(square.index_axis(0, 4)?.reshape([3, 3])?))?,
            ])
        });
    }
);

on_ranks!(
    [3],
    fn a_loop_replicates_what_its_next_step_needs_whole() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (matrix, start) = (split(device, &[7, 7], 1), device.array([7], &noise(7, 2))?);
            Ok(bits(&iterate(3, &start, |v, _| total::on(&matrix * v).axis(1).to_replicated()).run()?))
        });
    }
);
