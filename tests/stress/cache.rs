//! The cache of compiled modules on disk. Each child checks its results, and answers with its counts.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use tempfile::TempDir;

use crate::child::{Child, Parent, nvrtc_folder, parent_of, simulator_folder};
use crate::kernels::{gpu, read};

const COMPILED: &str = "1 compiled, 0 loaded";
const LOADED: &str = "0 compiled, 1 loaded";

/// One program as it stands after each edit. Every name and line number stays the same.
macro_rules! edition {
    ($name:ident, $constant:literal, $method:ident) => {
        mod $name {
            use kernelsmith::prelude::*;

            const AMOUNT: i32 = $constant;

            #[helper]
            fn apply(x: i32) -> i32 {
                x.$method(AMOUNT)
            }

            #[elementwise]
            pub fn adjust(x: i32) -> i32 {
                apply(x)
            }
        }
    };
}
edition!(original, 2, wrapping_add);
edition!(new_constant, 3, wrapping_add);
edition!(new_helper, 2, wrapping_mul);

fn parent() -> Option<Parent> {
    parent_of(|edition| {
        let device = gpu();
        let x = device.array([1], &[10])?;
        let (expr, expected) = match edition {
            "new constant" => (new_constant::adjust::on(&x), 13),
            "new helper" => (new_helper::adjust::on(&x), 20),
            _ => (original::adjust::on(&x), 12),
        };
        assert_eq!(read(expr)?, [expected]);
        let statistics = device.statistics();
        Ok(format!("{} compiled, {} loaded", statistics.compiles, statistics.disk_hits))
    })
}

struct Cache {
    folder: PathBuf,
    _root: TempDir,
}

impl Cache {
    fn new() -> Self {
        let root = TempDir::new().unwrap();
        Self { folder: root.path().join("cache"), _root: root }
    }

    fn serve(&self, child: Child) -> Child {
        child.env("KERNELSMITH_CACHE_DIR", &self.folder)
    }

    fn files(&self) -> Vec<PathBuf> {
        self.folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    #[track_caller]
    fn only_file(&self) -> PathBuf {
        let [file] = self.files().try_into().unwrap();
        file
    }
}

fn age(file: &Path, hours: u64) {
    File::open(file).unwrap().set_modified(SystemTime::now() - Duration::from_hours(hours)).unwrap();
}

#[test]
fn a_second_process_compiles_nothing_unless_something_changed() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    let child = |edition| cache.serve(parent.child(edition));
    for expected in [COMPILED, LOADED] {
        assert_eq!(child("original").answer(), expected);
        assert_eq!(child("new constant").answer(), expected);
        assert_eq!(child("new helper").answer(), expected);
        assert_eq!(child("original").simulator("CARD", "sm_80").answer(), expected);
        assert_eq!(
            child("original")
                .env("KERNELSMITH_NVRTC_DIR", nvrtc_folder(12))
                .loader_path(&[&simulator_folder()])
                .answer(),
            expected
        );
    }
    assert_eq!(cache.files().len(), 5);
}

#[test]
fn eight_cold_processes_all_succeed() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    let child = || cache.serve(parent.child("original")).answer();
    let answers = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(child)).map(|thread| thread.join().unwrap()));
    assert!(answers.iter().any(|answer| answer == COMPILED), "{answers:?}");
    assert_eq!(cache.files().len(), 1);
    assert_eq!(child(), LOADED);
}

#[test]
fn a_damaged_entry_is_compiled_again() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    let child = |edition| cache.serve(parent.child(edition)).answer();
    child("new helper");
    let other_entry = fs::read(cache.only_file()).unwrap();
    fs::remove_file(cache.only_file()).unwrap();
    child("original");
    let whole = fs::read(cache.only_file()).unwrap();
    let altered = |at: usize| [&whole[..at], &[whole[at] ^ 1], &whole[at + 1..]].concat();
    let truncated = whole[..whole.len() - 1].to_vec();
    for damaged in [Vec::new(), truncated, altered(33), altered(whole.len() / 2), altered(whole.len() - 9), other_entry]
    {
        fs::write(cache.only_file(), damaged).unwrap();
        assert_eq!([child("original"), child("original")], [COMPILED, LOADED]);
    }
}

/// A process that writes past this limit is killed in mid-write, unless it ignores the signal.
const SMALL_FILES: &str = "ulimit -c 0; ulimit -f 4";

#[test]
fn a_kill_during_a_write_leaves_nothing_that_is_trusted() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    let killed = cache.serve(parent.child_after(SMALL_FILES, "original")).output();
    assert!(killed.output.status.signal().is_some(), "{:?}", killed.output);
    let partial = cache.only_file();
    assert!(partial.metadata().unwrap().len() > 0);

    age(&partial, 2);
    assert_eq!(cache.serve(parent.child("original")).answer(), COMPILED);
    assert_ne!(cache.only_file(), partial);
}

#[test]
fn a_full_or_unwritable_folder_costs_only_a_compile() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    let full = || cache.serve(parent.child_after(&format!("trap '' XFSZ; {SMALL_FILES}"), "original")).answer();
    assert_eq!([full(), full()], [COMPILED; 2]);
    assert!(cache.files().is_empty());

    // Permissions would not stop root, and a file in the folder's place does.
    fs::remove_dir(&cache.folder).unwrap();
    fs::write(&cache.folder, "in the way").unwrap();
    assert_eq!(cache.serve(parent.child("original")).answer(), COMPILED);
}

#[test]
fn the_folder_is_private_and_an_entry_that_others_can_write_is_ignored() {
    let (Some(parent), home) = (parent(), Cache::new()) else { return };
    let child = || {
        let child = parent.child_after("umask 0", "original");
        child.env("KERNELSMITH_CACHE_DIR", "").env("XDG_CACHE_HOME", &home.folder).answer()
    };
    assert_eq!(child(), COMPILED);
    let folder = home.folder.join("kernelsmith");
    let entry = folder.read_dir().unwrap().next().unwrap().unwrap().path();
    assert_eq!([&folder, &entry].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);

    fs::set_permissions(&entry, Permissions::from_mode(0o666)).unwrap();
    assert_eq!([child(), child()], [COMPILED, LOADED]);
}

#[test]
fn the_entry_used_longest_ago_is_evicted_and_other_files_are_kept() {
    let (Some(parent), cache) = (parent(), Cache::new()) else { return };
    cache.serve(parent.child("original")).run();
    let oldest = cache.only_file();
    let room_for_two = oldest.metadata().unwrap().len() * 5 / 2;
    let child = |edition| cache.serve(parent.child(edition)).env("KERNELSMITH_CACHE_BYTES", room_for_two.to_string());
    child("new constant").run();
    fs::write(cache.folder.join("notes.kernel"), vec![0; 1 << 20]).unwrap();
    cache.files().iter().for_each(|file| age(file, if *file == oldest { 3 } else { 2 }));

    let answers = ["original", "new helper", "original", "new constant"].map(|edition| child(edition).answer());
    assert_eq!(answers, [LOADED, COMPILED, LOADED, COMPILED]);
    assert_eq!(cache.files().len(), 3);
    assert!(cache.folder.join("notes.kernel").exists());
}
