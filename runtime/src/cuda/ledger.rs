//! Learns of faults without waiting for each launch.
//!
//! A run that can fail takes a record from a ring in device memory. Its results carry that record's
//! number, and those of their inputs. Whenever the host has to wait anyway, it fetches the ring. That
//! settles every record in use, and ends an epoch.

use std::sync::Arc;

use kernelsmith_codegen::encoding::{FaultLog, RECORDS, RING_BYTES, Ring, StretchKey};
use smallvec::SmallVec;

use super::account::{Account, hand_over};
use super::driver::{DeviceMemory, Download, Driver};
use crate::backend::Moment;
use crate::backend::report::Context;
use crate::backend::status::{Epoch, Pending, Records, Status};
use crate::{Error, Result};

/// A long run looks for a fault of its own after this many jobs. Each look waits for the stream.
const JOBS_BETWEEN_LOOKS: u64 = 4096;

pub struct Run {
    /// Only a run that can fail has a record, and an account for its fault to go to.
    record: Option<usize>,
    account: Option<Arc<Account>>,
    upstream: Records,
    /// How many jobs it has launched, with all those of a stretch counted as one.
    jobs: u64,
    /// The stretch that its last job was in.
    stretch: Option<u64>,
    /// What it takes to explain a fault in each of its passes, by their rising numbers.
    passes: SmallVec<[(u64, Arc<Context>); 1]>,
    /// Its caller was given an error in place of its results.
    abandoned: bool,
}

pub struct Ledger {
    driver: Arc<Driver>,
    ring: DeviceMemory,
    epoch: Arc<Epoch>,
    /// The runs that hold a record, in the order of their records.
    runs: Vec<Run>,
}

impl Ledger {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let ring = DeviceMemory::new(driver, RING_BYTES)?;
        ring.fill(Ring::CLEAR_BYTE)?;
        Ok(Self { driver: driver.clone(), ring, epoch: Arc::default(), runs: Vec::new() })
    }

    /// Fails if an input is known to have failed. `account` is given for a run that can fail.
    pub fn begin(&mut self, inputs: &[&Status], account: Option<&Arc<Account>>) -> Result<Run> {
        let can_fail = account.is_some();
        if can_fail && self.runs.len() == RECORDS {
            self.settle(None)?;
        }
        hand_over(Status::all_good(inputs.iter().copied()))?;
        let mut upstream = Records::default();
        for status in inputs {
            if let Status::Pending(pending) = status
                && !pending.is_settled()
            {
                upstream = upstream.and(pending.records);
            }
        }
        Ok(Run {
            record: can_fail.then_some(self.runs.len()),
            account: account.cloned(),
            upstream,
            jobs: 0,
            stretch: None,
            passes: SmallVec::new(),
            abandoned: false,
        })
    }

    /// What the next job of a run needs, to report a fault or to learn of an earlier one.
    pub fn log(&self, run: &mut Run, context: impl FnOnce() -> Arc<Context>, moment: Moment) -> FaultLog {
        if run.record.is_some()
            && let Err(place) = run.passes.binary_search_by_key(&moment.pass, |(pass, _)| *pass)
        {
            run.passes.insert(place, (moment.pass, context()));
        }
        run.jobs += u64::from(!run.continues(moment));
        run.stretch = moment.stretch;
        let ring = if run.is_watched() { self.ring.address() } else { 0 };
        FaultLog {
            ring,
            record: run.record,
            order: run.jobs,
            pass: moment.pass,
            step: moment.step,
            upstream: run.upstream.0,
        }
    }

    pub fn end(&mut self, run: Run, completed: bool) -> Status {
        let records = run.records();
        if run.record.is_some() {
            self.runs.push(Run { abandoned: !completed, ..run });
        }
        if records == Records::default() {
            Status::Good
        } else {
            Status::Pending(Arc::new(Pending::new(self.epoch.clone(), records)))
        }
    }

    /// Whether a run that is under way, or any run that it depends on, has failed. This waits for the stream.
    pub fn follows_fault(&self, run: &Run) -> Result<bool> {
        if !run.is_watched() {
            return Ok(false);
        }
        Ok(any_failed(&self.fetch(self.runs.len() + 1, None)?, run.records()))
    }

    /// The fault so far of a run that is under way. This waits for the stream.
    pub fn own_fault(&self, run: &Run) -> Result<Option<Error>> {
        run.record.map_or(Ok(None), |record| Ok(run.explain(&self.fetch(record + 1, None)?, record)))
    }

    /// Now and then, waits for the stream and fails if the run has. A loop of millions of steps would otherwise
    /// queue them all after a fault in its first.
    #[inline]
    pub fn stop_at_fault(&self, run: &Run, next: Moment) -> Result<()> {
        // Until a stretch is over, a later job of it may find an earlier fault.
        let is_due = run.jobs > 0 && run.jobs.is_multiple_of(JOBS_BETWEEN_LOOKS) && !run.continues(next);
        let Some(own) = run.record.filter(|_| is_due) else { return Ok(()) };
        let ring = self.fetch(own + 1, None)?;
        // After an input's fault the run's own means nothing, and the first read reports the input's.
        if any_failed(&ring, run.upstream) {
            return Ok(());
        }
        hand_over(run.explain(&ring, own).map_or(Ok(()), Err))
    }

    /// Makes a copy, and learns in the same wait whether its bytes are good.
    pub fn read(&mut self, download: Download, pending: &Pending) -> Result<()> {
        if pending.is_settled() {
            self.driver.download([download])?
        } else {
            self.settle(Some(download))?
        }
        hand_over(pending.known_fault().cloned().map_or(Ok(()), Err))
    }

    /// Waits for the stream, and copies the first records of the ring.
    fn fetch(&self, records: usize, also: Option<Download>) -> Result<Ring> {
        let mut ring = Ring::with_records(records);
        let words = ring.words_mut();
        // SAFETY: the ring on the device has at least these words, and they are left alone until the copy is over.
        let download = unsafe { Download::new(words.as_mut_ptr().cast(), self.ring.address(), size_of_val(words)) };
        self.driver.download(also.into_iter().chain([download]))?;
        Ok(ring)
    }

    /// Waits for the stream, and ends the epoch. If a driver call fails, nothing changes.
    pub fn settle(&mut self, also: Option<Download>) -> Result<()> {
        if self.runs.is_empty() {
            return self.driver.download(also);
        }
        let (ring, mut faults) = (self.fetch(self.runs.len(), also)?, Vec::<(usize, Error)>::new());
        for (record, run) in self.runs.iter().enumerate() {
            // A run whose input had already failed may fail in any way, so its own fault is not reported.
            if !run.abandoned && !faults.iter().any(|(earlier, _)| run.upstream.contains(*earlier)) {
                faults.extend(run.explain(&ring, record).map(|error| (record, error)));
            }
        }
        if !ring.is_clear() {
            self.ring.fill(Ring::CLEAR_BYTE)?;
        }
        faults.iter().for_each(|(record, fault)| {
            self.runs[*record].account.iter().for_each(|account| account.note_fault(fault.clone()))
        });
        std::mem::take(&mut self.epoch).get_or_init(|| faults);
        self.runs.clear();
        Ok(())
    }
}

/// The copy of the ring must reach as far as the last of these records.
fn any_failed(ring: &Ring, records: Records) -> bool {
    (0..RECORDS).any(|record| records.contains(record) && ring.record(record).is_some())
}

impl Run {
    /// Its own record, and those of all that it depends on.
    fn records(&self) -> Records {
        self.record.map_or(self.upstream, |record| self.upstream.with(record))
    }

    fn continues(&self, moment: Moment) -> bool {
        moment.stretch.is_some() && moment.stretch == self.stretch
    }

    fn is_watched(&self) -> bool {
        self.record.is_some() || self.upstream != Records::default()
    }

    fn explain(&self, ring: &Ring, record: usize) -> Option<Error> {
        let record = ring.record(record)?;
        let (_, context) = self.passes.iter().find(|(pass, _)| *pass == record.pass).expect("it was launched");
        // Several jobs of a stretch may have failed. The record names any of them, and its key names the earliest.
        let is_earliest = |other: &&Arc<Context>| {
            other.stretch.as_ref().zip(context.stretch.as_ref()).is_some_and(|(other_stretch, stretch)| {
                other_stretch.looped == stretch.looped
                    && other_stretch.ranks.contains(&StretchKey::decode(record.key).rank)
                    && other.fusion.can_fail()
                    && !other.fusion.is_traced()
            })
        };
        let context = self.passes.iter().map(|(_, other)| other).find(is_earliest).unwrap_or(context);
        Some(context.error(record.report(&context.fusion), record.step))
    }
}
