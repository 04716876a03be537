//! Whether the work that wrote an array succeeded.
//!
//! The CPU knows at once. A GPU does not wait for its work, so each run that can fail is given a
//! record in device memory, and an array lists the records that it depends on. The records are in two
//! halves, so that one can be read while runs fill the other. An epoch is the time between two readings of a half.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use kernelsmith_codegen::encoding::RECORDS;

use crate::{Error, Result};

#[derive(Clone, Default)]
pub enum Status {
    #[default]
    Good,
    Failed(Arc<Error>),
    /// It may have failed, and the GPU has not been asked yet.
    Pending(Arc<Pending>),
}

impl Status {
    /// Fails if any of these is already known to have failed. Of several faults it gives the one that
    /// happened first, as a program does that stops at its first error.
    pub fn all_good<'a>(statuses: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let errors = statuses.into_iter().filter_map(|status| match status {
            Self::Good => None,
            Self::Failed(error) => Some(&**error),
            Self::Pending(pending) => pending.known_fault(),
        });
        errors.min_by_key(|error| serial(error)).cloned().map_or(Ok(()), Err)
    }
}

/// Faults are numbered in the order that they happened.
fn serial(error: &Error) -> Option<u64> {
    if let Error::Fault(fault) = error { Some(fault.history.serial) } else { None }
}

/// A set of records, with a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Records(pub [u64; RECORDS / 64]);

/// The numbers of the records in one half.
pub fn half_of_records(half: usize) -> Range<usize> {
    half * RECORDS / 2..(half + 1) * RECORDS / 2
}

impl Records {
    /// Those that are in the halves that `keeps` accepts.
    #[inline]
    pub fn in_halves(mut self, keeps: impl Fn(usize) -> bool) -> Self {
        for (half, words) in self.0.chunks_mut(RECORDS / 128).enumerate() {
            if !keeps(half) {
                words.fill(0);
            }
        }
        self
    }

    pub fn with(mut self, record: usize) -> Self {
        self.0[record / 64] |= 1 << (record % 64);
        self
    }

    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    pub fn contains(self, record: usize) -> bool {
        self.0[record / 64] >> (record % 64) & 1 == 1
    }
}

/// This is set when the epoch ends. It then lists the epoch's faults, in order of their records.
pub type Epoch = OnceLock<Vec<(usize, Error)>>;

/// The present epoch of each half.
pub type Epochs = [Arc<Epoch>; 2];

/// The records that an array's contents depend on.
pub struct Pending {
    epochs: Arc<Epochs>,
    records: Records,
    /// The records whose faults only kept a scatter from writing to the array. The array is good again once
    /// those faults have been reported.
    spared: Records,
}

impl Pending {
    pub fn new(epochs: Arc<Epochs>, records: Records) -> Self {
        Self { epochs, records, spared: Records::default() }
    }

    /// Those of its records that the host has not read yet.
    #[inline]
    pub fn unsettled(&self) -> Records {
        self.records.in_halves(|half| self.epochs[half].get().is_none())
    }

    pub fn is_settled(&self) -> bool {
        self.unsettled() == Records::default()
    }

    /// The earliest of its faults, among the epochs that have ended. The older epoch always ends first.
    pub fn known_fault(&self) -> Option<&Error> {
        let is_over = |record: usize, error: &Error| {
            self.spared.contains(record) && matches!(error, Error::Fault(fault) if fault.history.reported.load(Relaxed))
        };
        let faults = self.epochs.iter().filter_map(|epoch| epoch.get()).flatten();
        let own = faults.filter(|(record, error)| self.records.contains(*record) && !is_over(*record, error));
        own.map(|(_, error)| error).min_by_key(|error| serial(error))
    }

    /// The status for the targets of a scatter, given the statuses of all its inputs and those that
    /// the targets had before.
    pub fn sparing<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Status>,
        targets: impl Iterator<Item = &'a Status>,
    ) -> Self {
        let current = |status: &'a Status| {
            let Status::Pending(other) = status else { return None };
            Some((other.records.in_halves(|half| Arc::ptr_eq(&other.epochs[half], &self.epochs[half])), other.spared))
        };
        let inherited = inputs.filter_map(current).map(|(records, _)| records).fold(Records::default(), Records::and);
        let spoiling = targets.filter_map(current).map(|(records, spared)| records.without(spared));
        Self { epochs: self.epochs.clone(), records: self.records, spared: spoiling.fold(inherited, Records::without) }
    }
}
