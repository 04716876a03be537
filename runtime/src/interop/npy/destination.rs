//! Writes to a path without leaving a half-written file there.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// Calls `write` with a file whose contents end up at `path`.
///
/// A regular file is written beside its destination and then renamed over it, so a failure leaves what was there.
/// Anything else, such as a pipe, cannot be replaced and is written directly.
pub fn write_to<E: From<io::Error>>(path: &Path, write: impl FnOnce(&File) -> Result<(), E>) -> Result<(), E> {
    // This also refuses a loop of symbolic links.
    let existing = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other?),
    };
    let is_regular = existing.as_ref().is_none_or(Metadata::is_file);
    let Some((folder, target)) = follow_links(path)?.filter(|_| is_regular) else {
        return write(&File::create(path)?);
    };
    let file = match existing {
        // A temporary file starts out private, so nobody can open it before it has the old file's mode.
        Some(old) => {
            let file = tempfile::NamedTempFile::new_in(folder)?;
            inherit(file.as_file(), &old)?;
            file
        }
        None => tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?,
    };
    write(file.as_file())?;
    Ok(file.persist(target).map(drop).map_err(|failure| failure.error)?)
}

/// The folder and path at the end of a chain of symbolic links, where there may be no file yet.
///
/// It gives `None` if the chain leads through a file descriptor, as `/dev/stdout` does. Whoever holds that descriptor
/// would not see a file that replaced theirs.
fn follow_links(path: &Path) -> io::Result<Option<(PathBuf, PathBuf)>> {
    let mut path = std::path::absolute(path)?;
    loop {
        let folder = path.parent().ok_or(ErrorKind::IsADirectory)?.canonicalize()?;
        if folder.starts_with("/proc") || folder.starts_with("/dev/fd") {
            return Ok(None);
        }
        if !path.is_symlink() {
            return Ok(Some((folder, path)));
        }
        path = folder.join(path.read_link()?);
    }
}

fn inherit(file: &File, old: &Metadata) -> io::Result<()> {
    // Only root may give a file away, and only a member of a group may choose it. Other users still get to save.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(file, None, Some(old.gid()));
        let _ = fchown(file, Some(old.uid()), None);
    }
    file.set_permissions(old.permissions())
}
