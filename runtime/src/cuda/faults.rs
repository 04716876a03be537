//! Learns of faults without waiting for each launch.
//!
//! A run that can fail takes a record from a ring in device memory (see `support/fault.cuh` in the
//! code generator). Its results carry that record's number, and those of their inputs. Whenever the
//! host has to wait anyway it fetches the ring, which settles every record in use and ends an epoch.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use kernelsmith_codegen::schedule::FaultLog;
use smallvec::SmallVec;

use super::driver::{DeviceMemory, Download, Driver};
use crate::data::layout::Status;
use crate::fault::{Context, Report};
use crate::plan::Moment;
use crate::{Error, Result};

const RECORDS: usize = 256;
const WORDS: usize = 8;
/// How many unread faults wait for `synchronize`. Later ones are only reported by their own results.
const MAX_UNREAD: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
struct Records([u64; RECORDS / 64]);

impl Records {
    fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    fn contains(self, record: usize) -> bool {
        self.0[record / 64] >> (record % 64) & 1 == 1
    }
}

/// Once it has ended, the faults in it, by rising record.
type Epoch = OnceLock<Vec<(usize, Error)>>;

/// The records that an array's contents depend on.
pub struct Pending {
    epoch: Arc<Epoch>,
    records: Records,
    /// Those among them whose faults only keep a scatter from happening. The array is good once they are reported.
    spared: Records,
}

impl Pending {
    fn is_settled(&self) -> bool {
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

    /// As the status of a scatter's targets, given those of all its inputs and those that the targets had.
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

pub struct Run {
    record: Option<usize>,
    upstream: Records,
    /// Each launch, or in a loop each launch of the first step.
    launches: SmallVec<[(Moment, Arc<Context>); 1]>,
    /// Its caller was given an error in place of its results.
    abandoned: bool,
}

pub struct Ledger {
    driver: Arc<Driver>,
    /// A header, the records, and a spare one that is never written.
    ring: DeviceMemory,
    epoch: Arc<Epoch>,
    /// By record.
    runs: Vec<Run>,
    unread: Vec<Error>,
}

impl Ledger {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let ring = driver.allocate(8 * WORDS * (RECORDS + 2))?;
        driver.fill(ring.address(), 0xff, ring.bytes())?;
        Ok(Self { driver: driver.clone(), ring, epoch: Arc::default(), runs: Vec::new(), unread: Vec::new() })
    }

    /// Fails if an input is known to have failed.
    pub fn begin<'a>(&mut self, inputs: impl Iterator<Item = &'a Status> + Clone, can_fail: bool) -> Result<Run> {
        if can_fail && self.runs.len() == RECORDS {
            self.settle(None)?;
        }
        self.hand_over(Status::all_good(inputs.clone()))?;
        let mut upstream = Records::default();
        for status in inputs {
            if let Status::Pending(pending) = status
                && !pending.is_settled()
            {
                upstream = upstream.and(pending.records);
            }
        }
        Ok(Run { record: can_fail.then_some(self.runs.len()), upstream, launches: SmallVec::new(), abandoned: false })
    }

    pub(crate) fn log(&self, run: &mut Run, context: impl FnOnce() -> Arc<Context>, moment: Moment) -> FaultLog {
        if run.record.is_some() && moment.step.is_none_or(|step| step == 0) {
            run.launches.push((moment, context()));
        }
        let watched = run.record.is_some() || run.upstream != Records::default();
        let ring = if watched { self.ring.address() } else { 0 };
        FaultLog { ring, record: run.record.unwrap_or(RECORDS) as u64, launch: moment.number, upstream: run.upstream.0 }
    }

    pub fn end(&mut self, run: Run, completed: bool) -> Status {
        let mut records = run.upstream;
        if let Some(record) = run.record {
            records.0[record / 64] |= 1 << (record % 64);
            self.runs.push(Run { abandoned: !completed, ..run });
        }
        if records == Records::default() {
            Status::Good
        } else {
            Status::Pending(Arc::new(Pending { epoch: self.epoch.clone(), records, spared: Records::default() }))
        }
    }

    /// Makes a copy, and learns in the same wait whether its bytes are good.
    pub fn read(&mut self, download: Download, pending: &Pending) -> Result<()> {
        if pending.is_settled() {
            self.driver.download([download])?
        } else {
            self.settle(Some(download))?
        }
        self.hand_over(pending.known_fault().cloned().map_or(Ok(()), Err))
    }

    pub fn wait_for_all(&mut self) -> Result<()> {
        self.settle(None)?;
        self.hand_over(self.unread.first().cloned().map_or(Ok(()), Err))
    }

    /// A fault that its result has reported is not reported again by `synchronize`.
    fn hand_over(&mut self, outcome: Result<()>) -> Result<()> {
        if let Err(Error::Fault(fault)) = &outcome {
            fault.history.reported.store(true, Relaxed);
            self.unread.retain(|error| !matches!(error, Error::Fault(other) if Arc::ptr_eq(other, fault)));
        }
        outcome
    }

    /// Waits for the stream, and ends the epoch. If a driver call fails, nothing changes.
    fn settle(&mut self, also: Option<Download>) -> Result<()> {
        if self.runs.is_empty() {
            return self.driver.download(also);
        }
        let mut words = vec![[0u64; WORDS]; 1 + self.runs.len()];
        let bytes = size_of_val(&words[..]);
        // SAFETY: the vector has this size, and is left alone until the copy is over.
        let records = unsafe { Download::new(words.as_mut_ptr().cast(), self.ring.address(), bytes) };
        self.driver.download(also.into_iter().chain([records]))?;
        let mut faults: Vec<(usize, Error)> = Vec::new();
        for (record, (run, words)) in self.runs.iter().zip(&words[1..]).enumerate() {
            // What is computed from a failed result may fail in any way, and means nothing.
            if words[0] != u64::MAX
                && !run.abandoned
                && !faults.iter().any(|(earlier, _)| run.upstream.contains(*earlier))
            {
                faults.push((record, run.explain(words)));
            }
        }
        if words[0] != [u64::MAX; WORDS] {
            self.driver.fill(self.ring.address(), 0xff, self.ring.bytes())?;
        }
        self.unread.extend(faults.iter().map(|(_, error)| error.clone()).take(MAX_UNREAD - self.unread.len()));
        std::mem::take(&mut self.epoch).get_or_init(|| faults);
        self.runs.clear();
        Ok(())
    }
}

impl Run {
    fn explain(&self, words: &[u64; WORDS]) -> Error {
        let listed =
            |number| self.launches.iter().rfind(|(moment, _)| moment.number <= number).expect("it was launched");
        let (mut moment, mut context) = (listed(words[0]).0, &listed(words[0]).1);
        if moment.number != words[0] {
            // It is from a later step of the loop whose first step ends with this launch.
            let (period, distance) = (moment.number + 1 - moment.loop_start, words[0] - moment.loop_start);
            context = &listed(moment.loop_start + distance % period).1;
            moment.step = Some((distance / period) as usize);
        }
        let payload = |word: usize| usize::from(words[word] as u16);
        let (site, kernel) = (context.fusion.sites()[payload(1) - 1], payload(2) - 1);
        let place = site.tracked.then_some((site.file, site.line, site.column));
        let site = context.fusion.kernels().nth(kernel).expect("one of the fusion's").locate(site.failure, place);
        let index = (4..WORDS).rev().fold(0, |index, word| index << 16 | payload(word) as u64);
        context.error(Report { key: words[1] >> 16, kernel, site, origin: payload(3), index }, moment.step)
    }
}
