//! Keeps what a failure can be studied with after the GPU machine is gone, and packs it beside the report.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub struct Evidence {
    pub archive: PathBuf,
    folder: TempDir,
    count: AtomicUsize,
}

/// The folder of one child process.
pub struct Exhibit {
    /// Its name in the archive.
    pub name: String,
    folder: PathBuf,
}

impl Evidence {
    /// A resumed run adds a second archive, since the first may hold the only trace of a failure.
    pub fn beside(report: &Path, is_resumed: bool) -> Result<Self> {
        let numbered = (2..).map(|number| report.with_extension(format!("{number}.tar.gz")));
        let mut names = std::iter::once(report.with_extension("tar.gz")).chain(numbered);
        let archive = names.find(|name| !is_resumed || !name.exists()).expect("the names never end");
        Ok(Self { archive, folder: TempDir::new()?, count: AtomicUsize::new(1) })
    }

    pub fn open(&self, program: &str, command: &str) -> Result<Exhibit> {
        let name = format!("{:03}-{program}", self.count.fetch_add(1, Ordering::Relaxed));
        let folder = self.folder.path().join(&name);
        fs::create_dir_all(folder.join("kernels"))?;
        fs::write(folder.join("command.txt"), command)?;
        Ok(Exhibit { name, folder })
    }

    /// Replaces the archive with one of everything so far.
    pub fn pack(&self) -> Result<()> {
        let mut tar = Command::new("tar");
        let output = tar.arg("-czf").arg(&self.archive).arg("-C").arg(self.folder.path()).arg(".").output();
        let output = output.context("cannot start `tar`")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }
}

impl Exhibit {
    pub fn log(&self) -> PathBuf {
        self.folder.join("output.log")
    }

    /// Where the child saves the CUDA C and the PTX of each module that it loads.
    pub fn kernels(&self) -> PathBuf {
        self.folder.join("kernels")
    }

    pub fn cuda_sources(&self) -> Result<Vec<String>> {
        let paths = self.kernels().read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let sources = paths.iter().filter(|path| path.extension().is_some_and(|extension| extension == "cu"));
        sources.map(|path| Ok(fs::read_to_string(path)?)).collect()
    }

    /// The kernels of a child that passed would only make the archive large, so a failure to remove them is harmless.
    pub fn discard_kernels(&self) {
        let _ = fs::remove_dir_all(self.kernels());
    }
}
