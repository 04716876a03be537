//! The archives that the kit carries. The GPU's machine may have no `xz`, so they are read here.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result};
use lzma_rust2::XzReader;

pub fn unpack(archive: &Path, folder: &Path) -> Result<()> {
    File::open(archive)
        .and_then(|file| tar::Archive::new(XzReader::new(BufReader::new(file), false)).unpack(folder))
        .with_context(|| format!("{} could not be unpacked", archive.display()))
}
