//! The state of a long run, in a folder.
//!
//! Each save is a folder of `.npy` files, and the file `latest` names the one that counts. That file is replaced last and
//! in one step, so a save that is interrupted leaves the one before it whole. `docs/interop.md` has the format.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::{NpyElement, destination};
use crate::{Array, ArrayView, Device, Error, Result};

const LATEST: &str = "latest";
const FORMAT: &str = "kernelsmith checkpoint, version ";
const VERSION: &str = "1";
const SAVE_PREFIX: &str = "kernelsmith-save-";

/// The last whole save in a folder. [`Device::load_checkpoint`] gives one. Needs the feature `npy`.
#[derive(Debug)]
pub struct Checkpoint {
    device: Device,
    folder: PathBuf,
    /// How many saves the folder had before this one.
    number: u64,
    step: usize,
}

/// Takes the arrays of a save that is under way. See [`Device::save_checkpoint`].
#[derive(Debug)]
pub struct CheckpointWriter {
    save: Checkpoint,
    files: Vec<PathBuf>,
}

impl Device {
    /// Saves arrays and a step's number in a folder, in place of the save that it had. Needs the feature `npy`.
    ///
    /// The earlier save is removed only when this one is whole and on the disk. A save can be loaded on any device, and
    /// on a cluster with any number of ranks.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// let device = Device::auto()?;
    /// let (start, mut u) = match device.load_checkpoint(&folder)? {
    ///     Some(saved) => (saved.step(), saved.array::<f32>("u")?),
    ///     None => (0, device.zeros([4])?),
    /// };
    /// for step in (start..300).step_by(100) {
    ///     u = iterate(100, &u, |u, _step| u + 1.0).run()?;
    ///     device.save_checkpoint(&folder, step + 100, |save| save.array("u", u.view()))?;
    /// }
    /// assert_eq!(device.load_checkpoint(&folder)?.unwrap().array::<f32>("u")?.to_vec()?, [300.0; 4]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::File`] if the folder cannot be written or has a file `latest` that is not a checkpoint's, and any error
    /// of `write`.
    pub fn save_checkpoint(
        &self,
        folder: impl AsRef<Path>,
        step: usize,
        write: impl FnOnce(&mut CheckpointWriter) -> Result<()>,
    ) -> Result<()> {
        let number = self.load_checkpoint(&folder)?.map_or(0, |earlier| earlier.number.wrapping_add(1));
        let save = Checkpoint { device: self.clone(), folder: folder.as_ref().into(), number, step };
        let on_disk = |purpose: &str, work: &dyn Fn() -> io::Result<()>| {
            let work = || work().map(|()| String::new()).map_err(|error| Error::file("write", folder.as_ref(), error));
            once(self, &format!("{purpose} a checkpoint of step {step}"), work).map(drop)
        };
        on_disk("begins", &|| save.begin())?;
        let mut writer = CheckpointWriter { save, files: Vec::new() };
        write(&mut writer)?;
        on_disk("ends", &|| writer.save.commit(&writer.files))
    }

    /// The last whole save in a folder. There is none if the folder does not exist, or has had none. Needs the feature
    /// `npy`.
    ///
    /// # Errors
    /// [`Error::File`] if its file `latest` cannot be read, is not a checkpoint's, or is of a later version.
    pub fn load_checkpoint(&self, folder: impl AsRef<Path>) -> Result<Option<Checkpoint>> {
        let (folder, path) = (folder.as_ref().to_owned(), folder.as_ref().join(LATEST));
        let refusal = |reason: String| Error::file("read", &path, reason);
        let text = once(self, "looks for a checkpoint", || match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
            Ok(text) if text.is_empty() => Err(refusal("it is empty".into())),
            outcome => outcome.map_err(|error| refusal(error.to_string())),
        })?;
        if text.is_empty() {
            return Ok(None);
        }
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_default();
        match (field(FORMAT), field("save ").parse(), field("step ").parse()) {
            (VERSION, Ok(number), Ok(step)) => Ok(Some(Checkpoint { device: self.clone(), folder, number, step })),
            ("" | VERSION, ..) => Err(refusal("it does not describe a checkpoint".into())),
            (version, ..) => Err(refusal(format!("it is of version {version}, and this release reads {VERSION}"))),
        }
    }
}

/// Does work on the disk, which on a cluster only rank 0 does.
#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
fn once(device: &Device, purpose: &str, work: impl FnOnce() -> Result<String>) -> Result<String> {
    #[cfg(feature = "mpi")]
    if device.as_cluster().is_some() {
        return crate::cluster::files::from_first_rank(device, purpose, work);
    }
    work()
}

impl Checkpoint {
    /// The number that was saved with the arrays.
    pub fn step(&self) -> usize {
        self.step
    }

    /// Reads one of the arrays, as [`Device::load_npy`] does. Read them all before you save in the same folder again.
    ///
    /// # Errors
    /// As [`Device::load_npy`], whose file is missing if no array was saved under this name.
    pub fn array<T: NpyElement>(&self, name: &str) -> Result<Array<T>> {
        self.device.load_npy(self.file(name)?)
    }

    fn own_folder(&self) -> PathBuf {
        self.folder.join(format!("{SAVE_PREFIX}{}", self.number))
    }

    fn file(&self, name: &str) -> Result<PathBuf> {
        if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter)) {
            return Err(Error::argument(format!(
                "an array's name must be letters, digits, `_` and `-`, and is {name:?}"
            )));
        }
        Ok(self.own_folder().join(format!("{name}.npy")))
    }

    /// A save that was interrupted may have left a folder of this number.
    fn begin(&self) -> io::Result<()> {
        if self.own_folder().exists() {
            fs::remove_dir_all(self.own_folder())?;
        }
        fs::create_dir_all(self.own_folder())
    }

    fn commit(&self, files: &[PathBuf]) -> io::Result<()> {
        files.iter().try_for_each(|file| File::options().append(true).open(file)?.sync_all())?;
        sync_folder(&self.own_folder())?;
        destination::write_to(&self.folder.join(LATEST), |mut file| {
            writeln!(file, "{FORMAT}{VERSION}\nsave {}\nstep {}", self.number, self.step)?;
            file.sync_all()
        })?;
        sync_folder(&self.folder)?;
        for entry in fs::read_dir(&self.folder)? {
            let (name, path) = entry.map(|entry| (entry.file_name(), entry.path()))?;
            let number = name.to_str().and_then(|name| name.strip_prefix(SAVE_PREFIX)?.parse::<u64>().ok());
            if number.is_some_and(|number| number != self.number) {
                fs::remove_dir_all(path)?;
            }
        }
        Ok(())
    }
}

/// Only Unix can open a folder, and there its entries are not on the disk until it is asked.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

impl CheckpointWriter {
    /// Adds an array to the save.
    ///
    /// # Errors
    /// If the name is used twice or has anything but letters, digits, `_` and `-`, if the array is on another device, and
    /// as [`Array::save_npy`].
    pub fn array<T: NpyElement>(&mut self, name: &str, array: ArrayView<T>) -> Result<()> {
        let file = self.save.file(name)?;
        if self.files.contains(&file) {
            return Err(Error::argument(format!("the checkpoint already has an array `{name}`")));
        }
        if *array.device() != self.save.device {
            let (own, other) = (&self.save.device, array.device());
            return Err(Error::argument(format!("the checkpoint is of {own}, and the array `{name}` is on {other}")));
        }
        array.save_npy(&file).map(|()| self.files.push(file))
    }
}
