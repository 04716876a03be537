//! `.npy` files and checkpoints.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use ndarray::{Array3, ShapeBuilder};

use crate::kernels::{bits, noise, split, waves};
use crate::launch::folder;

/// One path that is another file for each rank, as it would be on machines with disks of their own.
fn own_file(device: &Device) -> &'static str {
    let own = folder().join(device.rank().to_string());
    std::fs::create_dir_all(&own).unwrap();
    std::env::set_current_dir(own).unwrap();
    "own.npy"
}

on_ranks!(
    [1, 3],
    fn each_rank_reads_its_rows_in_either_order() {
        let device = Device::cluster().unwrap();
        let path = own_file(&device);
        for (shape, is_fortran) in [[7, 3, 2], [2, 1, 5], [20_000, 2, 1], [4, 0, 2], [1, 2, 2]]
            .into_iter()
            .flat_map(|shape| [(shape, false), (shape, true)])
        {
            let table = Array3::from_shape_vec(shape.set_f(is_fortran), noise(shape.iter().product(), 1)).unwrap();
            ndarray_npy::write_npy(path, &table).unwrap();
            let loaded = device.load_npy::<f32>(path).unwrap();
            assert_eq!((loaded.shape(), loaded.to_vec().unwrap()), (&shape[..], table.iter().copied().collect()));
            assert!(loaded.is_empty() || loaded.part().1.shape()[0] <= shape[0].div_ceil(device.ranks()));
        }
    }
);

on_ranks!(
    [1, 3],
    fn a_saved_file_has_the_bytes_that_one_process_writes() {
        let device = Device::cluster().unwrap();
        let (shared, own) = (folder().join("shared.npy"), folder().join(format!("{}.npy", device.rank())));
        type Viewer = fn(&Array<f32>) -> ArrayView<f32>;
        let views: [Viewer; 3] = [Array::view, Array::t, |x| x.slice_axis(0, 1..).unwrap()];
        for (shape, view) in [[1100, 1000], [2, 3]].into_iter().flat_map(|shape| views.map(|view| (shape, view))) {
            view(&split(&device, &shape, 1)).save_npy(&shared).unwrap();
            view(&split(&Device::cpu(), &shape, 1)).save_npy(&own).unwrap();
            assert!(std::fs::read(&shared).unwrap() == std::fs::read(&own).unwrap());
        }
    }
);

on_ranks!(
    [3],
    fn a_bad_file_on_one_rank_is_an_error_on_all() {
        let device = Device::cluster().unwrap();
        let (path, is_odd) = (own_file(&device), device.rank() == 1);
        let save = |length: usize| Device::cpu().zeros::<f32>([length]).unwrap().save_npy(path).unwrap();
        let error = || device.load_npy::<f32>(path).unwrap_err().to_string();
        if !is_odd {
            save(9);
        }
        assert!(error().contains(path) && error().contains("rank 1"));
        save(9 + usize::from(is_odd));
        assert!(error().contains("of shape [9], and rank 1 reads \"own.npy\", of shape [10]"));
        save(9);
        let file = std::fs::File::options().write(true).open(path).unwrap();
        file.set_len(file.metadata().unwrap().len() - u64::from(is_odd)).unwrap();
        assert!(error().contains("truncated"));

        assert!(device.load_npy::<f32>("/dev/zero").unwrap_err().to_string().contains("cannot share"));

        let x = split(&device, &[3_000_000], 1);
        assert!(x.save_npy(format!("{}.npy", device.rank())).unwrap_err().to_string().contains("disagree"));
        for path in [folder().join("missing/x.npy"), "/dev/full".into()] {
            assert!(matches!(x.save_npy(path), Err(Error::File { .. })));
        }
    }
);

on_ranks!(
    [2, 5, 1, 3],
    fn a_run_goes_on_from_its_checkpoint_on_other_ranks() {
        let start = |device: &Device| -> Result<_> { Ok((split(device, &[13, 6], 1), device.zeros([13, 6])?)) };
        let device = Device::cluster().unwrap();
        let (step, (u, previous)) = match device.load_checkpoint(folder()).unwrap() {
            Some(saved) => (saved.step(), (saved.array("u").unwrap(), saved.array("previous").unwrap())),
            None => (0, start(&device).unwrap()),
        };
        assert_eq!(step, 5 * [2, 5, 1, 3].iter().position(|ranks| *ranks == device.ranks()).unwrap());
        let (u, previous) = waves(&u, &previous, 5).run().unwrap();
        let alone = start(&Device::cpu()).unwrap();
        assert_eq!(bits(&u), bits(&waves(&alone.0, &alone.1, step + 5).run().unwrap().0));

        let save =
            |save: &mut kernelsmith::CheckpointWriter| save.array("u", &u).and(save.array("previous", &previous));
        device.save_checkpoint(folder(), step + 5, save).unwrap();
        let interrupted = device.save_checkpoint(folder(), 999, |save| {
            save.array("u", &previous)?;
            Err(Error::argument("interrupted"))
        });
        assert!(interrupted.is_err());
    }
);

on_ranks!(
    [2, 3],
    fn a_checkpoint_keeps_an_array_replicated() {
        let device = Device::cluster().unwrap();
        if let Some(saved) = device.load_checkpoint(folder()).unwrap() {
            let [x, weights] = ["x", "weights"].map(|name| saved.array::<f32>(name).unwrap());
            assert_eq!((x.is_split(), weights.is_split(), weights.to_vec().unwrap()), (true, false, noise(4, 2)));
            return;
        }
        assert_eq!(device.ranks(), 2);
        let (x, weights) = (split(&device, &[5, 4], 1), device.array([4], &noise(4, 2)).unwrap());
        device.save_checkpoint(folder(), 0, |save| save.array("x", &x).and(save.array("weights", &weights))).unwrap();
    }
);
