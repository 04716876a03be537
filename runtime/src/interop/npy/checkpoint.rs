//! The state of a long run, in a folder.
//!
//! Each save is a folder of `.npy` files, and the file `latest` names the one that counts. That file is replaced last and
//! in one step, so a save that is interrupted leaves the one before it whole. `docs/interop.md` has the format.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::NpyElement;
use crate::graph::node::Kind;
use crate::runner::{self, Spreading, distributor};
use crate::{Array, ArrayView, Device, Error, Expr, Operand, Result};

const LATEST: &str = "latest";
const FORMAT: &str = "kernelsmith checkpoint, version ";
const VERSION: &str = "1";
const REPLICATED: &str = "replicated ";
const SAVE_PREFIX: &str = "kernelsmith-save-";

/// The last whole save in a folder. [`Device::load_checkpoint`] gives one. Needs the feature `npy`.
#[derive(Debug)]
pub struct Checkpoint {
    device: Device,
    folder: PathBuf,
    /// How many saves the folder had before this one.
    number: u64,
    step: usize,
    /// The names of the arrays that every rank of a cluster held whole.
    replicated: Vec<String>,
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
    ///     device.save_checkpoint(&folder, step + 100, |save| save.array("u", &u))?;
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
        let save =
            Checkpoint { device: self.clone(), folder: folder.as_ref().into(), number, step, replicated: Vec::new() };
        let on_disk = |purpose: &str, work: &dyn Fn() -> io::Result<()>| {
            let work = || work().map(|()| String::new()).map_err(|error| Error::file("write", folder.as_ref(), error));
            once(self, &format!("{purpose} a checkpoint of step {step}"), work).map(drop)
        };
        on_disk("begins", &|| save.begin())?;
        let mut writer = CheckpointWriter { save, files: Vec::new() };
        let outcome = write(&mut writer);
        match distributor(self) {
            Some(cluster) => cluster.meet(self, "has added all the arrays to a checkpoint", outcome.err())?,
            None => outcome?,
        }
        on_disk("ends", &|| writer.save.commit(&writer.files))
    }

    /// The last whole save in a folder. There is none if the folder does not exist, or has had none. Needs the feature
    /// `npy`.
    ///
    /// # Errors
    /// [`Error::File`] if its file `latest` cannot be read, is not a checkpoint's, is of a later version, or has been lost.
    pub fn load_checkpoint(&self, folder: impl AsRef<Path>) -> Result<Option<Checkpoint>> {
        let (folder, path) = (folder.as_ref().to_owned(), folder.as_ref().join(LATEST));
        if folder.as_os_str().is_empty() {
            return Err(Error::argument("a checkpoint's folder has an empty path; write \".\" for the current one"));
        }
        let refusal = |reason: String| Error::file("read", &path, reason);
        let text = once(self, &format!("looks for a checkpoint in {folder:?}"), || match fs::read_to_string(&path) {
            // Only the first save can be left without that file. Starting afresh would remove any later one.
            Err(error) if error.kind() == ErrorKind::NotFound => match saves(&folder).find(|(number, _)| *number > 0) {
                Some((_, save)) => {
                    Err(refusal(format!("it is missing, and {save:?} is not; restore it or remove that")))
                }
                None => Ok(String::new()),
            },
            Ok(text) if text.is_empty() => Err(refusal("it is empty".into())),
            outcome => outcome.map_err(|error| refusal(error.to_string())),
        })?;
        if text.is_empty() {
            return Ok(None);
        }
        let fields = |name: &'static str| text.lines().filter_map(move |line| line.strip_prefix(name));
        let field = |name| fields(name).next().unwrap_or_default();
        let replicated = fields(REPLICATED).map(String::from).collect();
        match (field(FORMAT), field("save ").parse(), field("step ").parse()) {
            (VERSION, Ok(_), Ok(_)) if !text.ends_with('\n') => Err(refusal("its last line is cut short".into())),
            (VERSION, Ok(number), Ok(step)) => {
                Ok(Some(Checkpoint { device: self.clone(), folder, number, step, replicated }))
            }
            ("" | VERSION, ..) => Err(refusal("it does not describe a checkpoint".into())),
            (version, ..) => Err(refusal(format!("it is of version {version}, and this release reads {VERSION}"))),
        }
    }
}

/// The saves in a folder, with their numbers.
fn saves(folder: &Path) -> impl Iterator<Item = (u64, PathBuf)> {
    let numbered = |entry: fs::DirEntry| {
        Some((entry.file_name().to_str()?.strip_prefix(SAVE_PREFIX)?.parse().ok()?, entry.path()))
    };
    fs::read_dir(folder).into_iter().flatten().flatten().filter_map(numbered)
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
    /// On a cluster the array is split, unless a cluster had it replicated when it was saved.
    ///
    /// # Errors
    /// As [`Device::load_npy`], whose file is missing if no array was saved under this name.
    pub fn array<T: NpyElement>(&self, name: &str) -> Result<Array<T>> {
        let is_replicated = self.replicated.iter().any(|other| other == name);
        self.device.load_npy_as(&self.file(name)?, if is_replicated { Spreading::Replicated } else { Spreading::Split })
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
        // It is written inside the save, so that what an interruption leaves of it is removed with that.
        let draft = self.own_folder().join(LATEST);
        let mut file = File::create(&draft)?;
        writeln!(file, "{FORMAT}{VERSION}\nsave {}", self.number)?;
        self.replicated.iter().try_for_each(|name| writeln!(file, "{REPLICATED}{name}"))?;
        writeln!(file, "step {}", self.step)?;
        file.sync_all()?;
        sync_folder(&self.own_folder())?;
        sync_folder(&self.folder)?;
        fs::rename(draft, self.folder.join(LATEST))?;
        sync_folder(&self.folder)?;
        // The save is whole by now. Whatever cannot be removed is tried again after the next one.
        for (_, earlier) in saves(&self.folder).filter(|(number, _)| *number != self.number) {
            if let Err(error) = fs::remove_dir_all(&earlier) {
                tracing::warn!(target: "kernelsmith", %error, ?earlier, "could not remove an earlier save");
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
    /// Adds an array to the save. It may be a view or an expression, such as one field of an array of structs.
    ///
    /// # Errors
    /// If the name is used twice or has anything but letters, digits, `_` and `-`, if the array is on another device, and
    /// as [`Array::save_npy`].
    pub fn array<T: NpyElement>(&mut self, name: &str, array: impl Operand<T>) -> Result<()> {
        let (file, own, array) = (self.save.file(name)?, &self.save.device, Expr::new(array));
        // The disk is asked, because on some the names `T` and `t` are one file.
        once(own, &format!("adds `{name}` to a checkpoint"), || match file.exists() {
            true => Err(Error::argument(format!("the checkpoint already has an array `{name}`"))),
            false => Ok(String::new()),
        })?;
        let other = array.device()?;
        if other != *own {
            return Err(Error::argument(format!("the checkpoint is of {own}, and the array `{name}` is on {other}")));
        }
        let roots = array.components?;
        let layout = match &roots[0].node.kind {
            Kind::Array(layout) => layout.clone(),
            _ => runner::run(&roots)?.remove(0),
        };
        let is_replicated = distributor(own).is_some_and(|cluster| !cluster.is_split(&layout));
        ArrayView::<T>::new(layout).save_npy(&file)?;
        self.save.replicated.extend(is_replicated.then(|| name.to_owned()));
        self.files.push(file);
        Ok(())
    }
}
