//! The `KERNELSMITH_SIM_*` variables, read once per process.

use std::fs::File;
use std::io::Write;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::card::{CARDS, Card};
use crate::error::Status;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::from_environment);

pub struct Settings {
    pub card: &'static Card,
    pub devices: u32,
    pub memory: usize,
    /// Major and minor CUDA version.
    pub driver: (u32, u32),
    pub seed: u64,
    pub sampled_blocks: Option<u64>,
    /// Warp-level instructions that one block may execute.
    pub instruction_limit: u64,
    pub allowed: Allowed,
    pub failure: Option<Failure>,
    pub report: Option<Log>,
    pub summary: Option<Log>,
    pub trace: Option<Log>,
}

/// Undefined behaviour that a GPU lets pass, and the user has chosen to let pass too.
#[derive(Clone, Copy, Default)]
pub struct Allowed {
    pub races: bool,
    pub uninitialised: bool,
    pub early_exit: bool,
}

/// Makes the `nth` call fail, counting from 1 the calls whose names start with `prefix`.
pub struct Failure {
    pub prefix: String,
    pub nth: u64,
    pub status: Status,
}

/// A file of lines that several processes share.
pub struct Log(File);

impl Settings {
    fn from_environment() -> Self {
        let card = variable("CARD", |name| CARDS.iter().find(|card| card.target() == name));
        let card = card.unwrap_or(&CARDS[0]);
        let sampled_blocks = variable("SAMPLE", number);
        let mut allowed = variable("ALLOW", Allowed::parse).unwrap_or_default();
        // The blocks that a sample skips leave their outputs unwritten.
        allowed.uninitialised |= sampled_blocks.is_some();
        Self {
            card,
            devices: visible_devices(variable("DEVICES", number).unwrap_or(1)),
            memory: variable("MEMORY", byte_count).unwrap_or(card.memory_gib << 30),
            driver: variable("DRIVER", version).unwrap_or((13, 0)),
            seed: variable("SEED", number).unwrap_or(0),
            sampled_blocks,
            instruction_limit: variable("INSTRUCTION_LIMIT", number).unwrap_or(200_000_000),
            allowed,
            failure: variable("FAIL", Failure::parse),
            report: variable("REPORT", Log::open),
            summary: variable("SUMMARY", Log::open),
            trace: variable("TRACE", Log::open),
        }
    }
}

/// A bad value ends the process: a driver error would look like a machine with no GPU, and a
/// program that then falls back to the CPU would pass untested.
fn variable<T>(name: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let name = format!("KERNELSMITH_SIM_{name}");
    let text = std::env::var(&name).ok().filter(|text| !text.is_empty())?;
    parse(&text).or_else(|| {
        eprintln!("simulator: cannot use {name}={text}; see `scripts/simulate --help`");
        std::process::exit(2)
    })
}

/// As with NVIDIA's driver, the list ends at its first entry that is not a device.
fn visible_devices(installed: u32) -> u32 {
    let Ok(list) = std::env::var("CUDA_VISIBLE_DEVICES") else {
        return installed;
    };
    let entries = list.split(',').map_while(|entry| number::<u32>(entry.trim()));
    installed.min(entries.take_while(|&ordinal| ordinal < installed).count() as u32)
}

fn number<T: FromStr>(text: &str) -> Option<T> {
    text.parse().ok()
}

pub fn version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_once('.')?;
    Some((number(major)?, number(minor)?))
}

fn byte_count(text: &str) -> Option<usize> {
    let (digits, shift) = [("K", 10), ("M", 20), ("G", 30), ("", 0)]
        .into_iter()
        .find_map(|(unit, shift)| Some((text.strip_suffix(unit)?, shift)))?;
    number::<usize>(digits)?.checked_mul(1 << shift)
}

impl Allowed {
    fn parse(list: &str) -> Option<Self> {
        let mut allowed = Self::default();
        for name in list.split(',') {
            match name {
                "races" => allowed.races = true,
                "uninitialised" => allowed.uninitialised = true,
                "early-exit" => allowed.early_exit = true,
                _ => return None,
            }
        }
        Some(allowed)
    }
}

impl Failure {
    /// Parses `[NAME:]N[:CODE]`.
    fn parse(text: &str) -> Option<Self> {
        let (prefix, rest) = if text.starts_with("cu") { text.split_once(':')? } else { ("", text) };
        let (nth, status) = match rest.split_once(':') {
            Some((nth, code)) => (nth, Status(number(code)?)),
            None => (rest, Status::UNKNOWN),
        };
        // An unknown code would be an invalid value of the caller's enum.
        status.describe()?;
        Some(Self { prefix: prefix.to_owned(), nth: number(nth).filter(|&nth| nth > 0)?, status })
    }
}

impl Log {
    fn open(path: &str) -> Option<Self> {
        File::options().append(true).create(true).open(path).ok().map(Self)
    }

    pub fn append(&self, line: impl std::fmt::Display) {
        // A single write in append mode keeps the lines of several processes whole.
        if let Err(error) = (&self.0).write_all(format!("{line}\n").as_bytes()) {
            eprintln!("simulator: cannot write a log line: {error}");
        }
    }
}
