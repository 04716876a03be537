//! Saves generated code for people to read.

use std::fs;
use std::path::PathBuf;

use crate::{Error, Result};

pub struct Dump(Option<PathBuf>);

impl Dump {
    pub fn from_environment() -> Self {
        Self(std::env::var_os("KERNELSMITH_DUMP_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from))
    }

    /// The file is named after `entry`, which is a C identifier. A part of the cache's key is added, to tell
    /// apart the variants of one kernel.
    pub fn save(&self, entry: &str, key: &str, extension: &str, text: &[u8]) -> Result<()> {
        let Some(folder) = &self.0 else { return Ok(()) };
        let path = folder.join(format!("{entry:.200}-{key:.12}.{extension}"));
        let saved = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
        saved.map_err(|error| Error::file("write", &path, format!("{error}; check KERNELSMITH_DUMP_DIR")))
    }
}
