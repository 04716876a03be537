//! Whether the work that wrote an array succeeded.
//!
//! The CPU knows at once. A GPU does not wait for its work, so each run that can fail is given a
//! record in device memory, and an array lists the records that it depends on. An epoch is the time
//! between two readings of those records.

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
        let serial = |error: &&Error| if let Error::Fault(fault) = error { Some(fault.history.serial) } else { None };
        errors.min_by_key(serial).cloned().map_or(Ok(()), Err)
    }
}

/// A set of records, with a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Records(pub [u64; RECORDS / 64]);

impl Records {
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

/// The records that an array's contents depend on.
pub struct Pending {
    epoch: Arc<Epoch>,
    pub records: Records,
    /// The records whose faults only kept a scatter from writing to the array. The array is good again once
    /// those faults have been reported.
    spared: Records,
}

impl Pending {
    pub fn new(epoch: Arc<Epoch>, records: Records) -> Self {
        Self { epoch, records, spared: Records::default() }
    }

    pub fn is_settled(&self) -> bool {
        self.epoch.get().is_some()
    }

    /// The earliest of its faults, once its epoch has ended.
    pub fn known_fault(&self) -> Option<&Error> {
        let is_over = |record: usize, error: &Error| {
            self.spared.contains(record) && matches!(error, Error::Fault(fault) if fault.history.reported.load(Relaxed))
        };
        let mut faults = self.epoch.get()?.iter();
        faults
            .find(|(record, error)| self.records.contains(*record) && !is_over(*record, error))
            .map(|(_, error)| error)
    }

    /// The status for the targets of a scatter, given the statuses of all its inputs and those that
    /// the targets had before.
    pub fn sparing<'a>(
        &self,
        inputs: impl Iterator<Item = &'a Status>,
        targets: impl Iterator<Item = &'a Status>,
    ) -> Self {
        let current = |status: &'a Status| match status {
            Status::Pending(pending) if Arc::ptr_eq(&pending.epoch, &self.epoch) => Some(pending),
            _ => None,
        };
        let inherited = inputs.filter_map(current).map(|input| input.records).fold(Records::default(), Records::and);
        let spoiling = targets.filter_map(current).map(|target| target.records.without(target.spared));
        Self { epoch: self.epoch.clone(), records: self.records, spared: spoiling.fold(inherited, Records::without) }
    }
}
