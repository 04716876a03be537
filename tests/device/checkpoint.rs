//! Saving a run's state, and going on from it.

use std::fs;
use std::path::Path;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

fn save(device: &Device, folder: &Path, step: usize) -> Result<()> {
    let values = device.full([2], step)?;
    device.save_checkpoint(folder, step, |save| save.array("values", &values))
}

fn saved(device: &Device, folder: &Path) -> (usize, Vec<usize>) {
    let checkpoint = device.load_checkpoint(folder).unwrap().unwrap();
    (checkpoint.step(), checkpoint.array("values").unwrap().to_vec().unwrap())
}

fn names(folder: &Path) -> Vec<String> {
    let mut names =
        Vec::from_iter(fs::read_dir(folder).unwrap().map(|one| one.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn an_interrupted_save_leaves_the_last_one_whole() {
    let (device, parent) = (Device::auto().unwrap(), tempfile::tempdir().unwrap());
    let folder = &parent.path().join("new/run");
    assert!(device.load_checkpoint(folder).unwrap().is_none());
    save(&device, folder, 5).unwrap();
    fs::write(folder.join("kernelsmith-save-notes"), "the user's own").unwrap();

    let stopped = device.save_checkpoint(folder, 6, |save| {
        let other = device.zeros::<usize>([1])?;
        save.array("values", other.view()).and(save.array("extra", other.view()))?;
        Err(Error::argument("stopped"))
    });
    assert_eq!((stopped.is_err(), saved(&device, folder)), (true, (5, vec![5, 5])));

    save(&device, folder, 7).unwrap();
    assert_eq!(saved(&device, folder), (7, vec![7, 7]));
    assert_eq!(names(folder), ["kernelsmith-save-1", "kernelsmith-save-notes", "latest"]);
    assert_eq!(names(&folder.join("kernelsmith-save-1")), ["values.npy"]);
}

#[test]
fn version_1_of_the_format_is_read() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("kernelsmith-save-7")).unwrap();
    ndarray_npy::write_npy(folder.path().join("kernelsmith-save-7/values.npy"), &ndarray::array![3u64, 4]).unwrap();
    fs::write(
        folder.path().join("latest"),
        "kernelsmith checkpoint, version 1\nsave 7\nreplicated values\nstep 4000\n",
    )
    .unwrap();
    assert_eq!(saved(&Device::auto().unwrap(), folder.path()), (4000, vec![3, 4]));
}

#[test]
fn a_file_that_is_no_checkpoints_is_not_replaced() {
    let (device, folder) = (Device::auto().unwrap(), tempfile::tempdir().unwrap());
    let later = "kernelsmith checkpoint, version 2\nsave 0\nstep 0\n";
    let short = "kernelsmith checkpoint, version 1\nsave 0\nstep 40";
    for (text, cause) in [("", "empty"), ("my notes", "does not describe"), (later, "version 2"), (short, "cut short")]
    {
        fs::write(folder.path().join("latest"), text).unwrap();
        assert!(save(&device, folder.path(), 1).unwrap_err().to_string().contains(cause));
        assert_eq!(fs::read_to_string(folder.path().join("latest")).unwrap(), text);
    }
}

#[test]
fn a_name_is_no_path_and_is_used_once() {
    let (device, folder) = (Device::auto().unwrap(), tempfile::tempdir().unwrap());
    let values = device.zeros::<u8>([1]).unwrap();
    for (name, cause) in [("../u", "must be letters"), ("", "must be letters"), ("u", "already has")] {
        let outcome = device
            .save_checkpoint(&folder, 0, |save| save.array("u", values.view()).and(save.array(name, values.view())));
        assert!(outcome.unwrap_err().to_string().contains(cause));
    }
}

#[test]
fn a_save_that_has_lost_its_description_is_not_removed() {
    let (device, folder) = (Device::auto().unwrap(), tempfile::tempdir().unwrap());
    (0..2).for_each(|step| save(&device, folder.path(), step).unwrap());
    fs::remove_file(folder.path().join("latest")).unwrap();
    assert!(save(&device, folder.path(), 2).unwrap_err().to_string().contains("it is missing"));
    assert_eq!(names(folder.path()), ["kernelsmith-save-1"]);
    assert!(save(&device, Path::new(""), 2).unwrap_err().to_string().contains("empty path"));
}

#[test]
fn an_expression_is_saved_as_its_values() -> Result<()> {
    let (device, folder) = (Device::auto()?, tempfile::tempdir().unwrap());
    let pairs = device.array([2], &[[1usize, 2], [3, 4]])?;
    device.save_checkpoint(&folder, 9, |save| save.array("values", kernelsmith::map!(&pairs, |pair| pair[1])))?;
    assert_eq!(saved(&device, folder.path()), (9, vec![2, 4]));
    Ok(())
}
