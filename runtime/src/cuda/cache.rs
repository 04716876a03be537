//! Keeps compiled modules on disk. An entry that is damaged or cannot be read is a miss, which only costs a
//! compile.
//!
//! An entry's file is named after its key. The file holds, in order: a SHA-256 of the key and of the rest of
//! the file, the CUBIN's length as eight little-endian bytes, the CUBIN, and the PTX.

use std::ffi::CString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use super::nvrtc::{Binary, Compiler};

const DEFAULT_CAPACITY: u64 = 256 << 20;
const ENTRY: &str = ".kernel";
const PARTIAL: &str = ".kernel-partial";
/// A partial file this old belongs to a process that was killed.
const ABANDONED: Duration = Duration::from_secs(3600);

pub struct Cache {
    pub folder: PathBuf,
    pub capacity: u64,
}

pub fn key(compiler: &Compiler, source: &str) -> String {
    let settings = format!("{} {:?} {:?}\n", env!("CARGO_PKG_VERSION"), compiler.nvrtc.version, compiler.options);
    Sha256::new()
        .chain_update(settings)
        .chain_update(source)
        .finalize()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn checksum(key: &str, body: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(body).finalize().into()
}

/// An entry is code that will run, so nobody else may have written it.
#[cfg(unix)]
fn is_ours(metadata: &fs::Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    // SAFETY: `geteuid` has no preconditions.
    metadata.uid() == unsafe { libc::geteuid() } && metadata.mode() & 0o022 == 0
}

#[cfg(not(unix))]
fn is_ours(_: &fs::Metadata) -> bool {
    true
}

impl Cache {
    pub fn from_environment() -> Option<Self> {
        let chosen = std::env::var_os("KERNELSMITH_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let capacity = std::env::var("KERNELSMITH_CACHE_BYTES").ok().and_then(|bytes| bytes.parse().ok());
        let folder = chosen.or_else(|| Some(dirs::cache_dir()?.join("kernelsmith")))?;
        Some(Self { folder, capacity: capacity.unwrap_or(DEFAULT_CAPACITY) })
    }

    fn path(&self, key: &str) -> PathBuf {
        self.folder.join(format!("{key}{ENTRY}"))
    }

    pub fn get(&self, key: &str) -> Option<Binary> {
        // Opening a pipe would wait for ever.
        let path = Some(self.path(key)).filter(|path| path.is_file())?;
        let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
        file.metadata().ok().filter(is_ours)?;
        file.read_to_end(&mut bytes).ok()?;
        let (_, body) = bytes.split_first_chunk().filter(|(sum, body)| **sum == checksum(key, body))?;
        let (length, images) = body.split_first_chunk()?;
        let (cubin, ptx) = images.split_at_checked(u64::from_le_bytes(*length) as usize)?;
        // Eviction goes by this time.
        let _ = file.set_modified(SystemTime::now());
        Some(Binary { cubin: cubin.into(), ptx: CString::new(ptx).ok()? })
    }

    fn partial_file(&self) -> io::Result<NamedTempFile> {
        let mut folder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folder, 0o700);
        folder.recursive(true).create(&self.folder)?;
        tempfile::Builder::new().suffix(PARTIAL).tempfile_in(&self.folder)
    }

    /// Gives the number of entries and their size in bytes. It fails if the cache cannot be written to.
    pub fn usage(&self) -> io::Result<(usize, u64)> {
        self.partial_file()?;
        self.entries().map(|entries| (entries.len(), entries.iter().map(|(_, bytes, _)| bytes).sum()))
    }

    pub fn put(&self, key: &str, binary: &Binary) -> io::Result<()> {
        let body = [&(binary.cubin.len() as u64).to_le_bytes(), &binary.cubin[..], binary.ptx.as_bytes()].concat();
        let mut file = self.partial_file()?;
        file.write_all(&[&checksum(key, &body), &body[..]].concat())?;
        file.persist(self.path(key))?;
        self.evict()
    }

    /// Lists the entries, each with the time of its last use and its size. It removes abandoned partial files,
    /// and leaves alone any file that is not the cache's own.
    fn entries(&self) -> io::Result<Vec<(SystemTime, u64, PathBuf)>> {
        let mut entries = Vec::new();
        for entry in self.folder.read_dir()?.flatten() {
            let Ok((used, bytes)) = entry.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len())))
            else {
                continue;
            };
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.strip_suffix(ENTRY).is_some_and(|key| key.len() == 64) {
                entries.push((used, bytes, entry.path()));
            } else if name.ends_with(PARTIAL) && used.elapsed().is_ok_and(|age| age > ABANDONED) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(entries)
    }

    /// Removes the entries that were used longest ago.
    fn evict(&self) -> io::Result<()> {
        let mut entries = self.entries()?;
        entries.sort_unstable();
        let mut total = 0;
        for (_, bytes, path) in entries.into_iter().rev() {
            total += bytes;
            if total > self.capacity {
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}
