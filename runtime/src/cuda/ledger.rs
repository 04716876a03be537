//! Learns of faults without waiting for each launch.
//!
//! A run that can fail takes a record from a ring in device memory. Its results carry that record's
//! number, and those of their inputs. Whenever the host has to wait anyway, it fetches the ring. That
//! settles every record in use, and ends an epoch.
//!
//! If the host never waits, the ring's two halves take turns. When one is full, a copy of it is queued behind its runs.
//! That copy is read only when the other half is full too, by which time the card has usually made it.

use std::sync::Arc;

use kernelsmith_codegen::encoding::{FaultLog, MAILBOX_OFFSET, Mailbox, RECORDS, RING_BYTES, Ring, StretchKey};
use smallvec::SmallVec;

use super::account::{Account, hand_over};
use super::driver::{DeviceMemory, Download, Driver};
use super::snapshot::Snapshot;
use crate::backend::Moment;
use crate::backend::report::Context;
use crate::backend::status::{Epochs, Pending, Records, Status, half_of_records};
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
    /// Its caller was given an error in place of its results, or an input of it has failed. It may then fail in any
    /// way, so its own fault is not reported.
    is_void: bool,
}

pub struct Ledger {
    driver: Arc<Driver>,
    ring: DeviceMemory,
    epochs: Arc<Epochs>,
    /// For each half, the runs that hold its records, in order.
    runs: [Vec<Run>; 2],
    /// The half that new runs go to. If the other has runs, they are older, and the snapshot has been asked for them.
    half: usize,
    snapshot: Snapshot,
    /// What the ring's mailbox holds, once the stream gets that far.
    mailbox: Mailbox,
}

impl Ledger {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let ring = DeviceMemory::new(driver, RING_BYTES)?;
        ring.fill(0..RING_BYTES, Ring::CLEAR_BYTE)?;
        let (epochs, runs, snapshot) =
            (Arc::default(), Default::default(), Snapshot::new(driver, Ring::bytes_with(RECORDS)));
        let mailbox = Mailbox::default().map(|_| u64::from_le_bytes([Ring::CLEAR_BYTE; 8]));
        Ok(Self { driver: driver.clone(), ring, epochs, runs, half: 0, snapshot, mailbox })
    }

    pub fn ring_address(&self) -> u64 {
        self.ring.address()
    }

    /// The record that the next run takes.
    fn next_record(&self) -> usize {
        half_of_records(self.half).start + self.runs[self.half].len()
    }

    /// How many records a copy of the ring needs, to hold all that are in use and the next.
    fn extent(&self) -> usize {
        if self.runs[1].is_empty() { self.next_record() + 1 } else { RECORDS }
    }

    /// Frees the other half, and makes it the present one.
    #[cold]
    fn change_halves(&mut self) -> Result<()> {
        let other = 1 - self.half;
        if !self.runs[other].is_empty() {
            let mut ring = Ring::with_records(RECORDS);
            self.snapshot.read(ring.words_mut())?;
            self.settle_half(other, &ring)?;
        }
        if !self.snapshot.request(self.ring.address())? {
            return self.settle(None);
        }
        self.half = other;
        Ok(())
    }

    /// Queues the writes that tell the launches of a graph which run they belong to.
    pub fn post(&mut self, run: &Run) -> Result<()> {
        let wanted = FaultLog { record: run.record, upstream: run.upstream.0, ..FaultLog::default() }.mailbox();
        for (index, (held, wanted)) in self.mailbox.iter_mut().zip(wanted).enumerate() {
            for shift in [0, u32::BITS] {
                let changes = (*held ^ wanted) & u64::from(u32::MAX) << shift;
                if changes != 0 {
                    self.ring.set(MAILBOX_OFFSET + 8 * index + shift as usize / 8, (wanted >> shift) as u32)?;
                    *held ^= changes;
                }
            }
        }
        Ok(())
    }

    /// Fails if an input is known to have failed. `account` is given for a run that can fail.
    pub fn begin(&mut self, inputs: &[&Status], account: Option<&Arc<Account>>) -> Result<Run> {
        let can_fail = account.is_some();
        if can_fail && self.next_record() == half_of_records(self.half).end {
            self.change_halves()?;
        }
        hand_over(Status::all_good(inputs.iter().copied()))?;
        let mut upstream = Records::default();
        for status in inputs {
            if let Status::Pending(pending) = status {
                upstream = upstream.and(pending.unsettled());
            }
        }
        Ok(Run {
            record: can_fail.then_some(self.next_record()),
            account: account.cloned(),
            upstream,
            jobs: 0,
            stretch: None,
            passes: SmallVec::new(),
            is_void: false,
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
            self.runs[self.half].push(Run { is_void: !completed, ..run });
        }
        if records == Records::default() {
            Status::Good
        } else {
            Status::Pending(Arc::new(Pending::new(self.epochs.clone(), records)))
        }
    }

    /// Whether a run that is under way, or any run that it depends on, has failed. This waits for the stream.
    pub fn follows_fault(&self, run: &Run) -> Result<bool> {
        if !run.is_watched() {
            return Ok(false);
        }
        Ok(any_failed(&self.fetch(self.extent(), None)?, run.records()))
    }

    /// The fault so far of a run that is under way. This waits for the stream.
    pub fn own_fault(&self, run: &Run) -> Result<Option<Error>> {
        run.record.map_or(Ok(None), |record| Ok(run.explain(&self.fetch(record + 1, None)?, record)))
    }

    /// Waits for the stream, and fails if the run has. A loop of millions of steps would otherwise queue them all
    /// after a fault in its first.
    #[cold]
    pub fn stop_at_fault(&self, run: &Run) -> Result<()> {
        let Some(own) = run.record else { return Ok(()) };
        let ring = self.fetch(self.extent(), None)?;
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

    /// Waits for the stream, and ends both epochs.
    pub fn settle(&mut self, also: Option<Download>) -> Result<()> {
        if self.runs.iter().all(Vec::is_empty) {
            return self.driver.download(also);
        }
        let ring = self.fetch(self.extent(), also)?;
        self.settle_half(1 - self.half, &ring)?;
        self.settle_half(self.half, &ring)?;
        self.half = 0;
        Ok(())
    }

    /// Ends a half's epoch, given a copy of the ring from after its runs. If a driver call fails, the epoch goes on.
    fn settle_half(&mut self, half: usize, ring: &Ring) -> Result<()> {
        if self.runs[half].is_empty() {
            return Ok(());
        }
        let (records, mut faults) = (half_of_records(half), Vec::<(usize, Error)>::new());
        let follows =
            |run: &Run, faults: &[(usize, Error)]| faults.iter().any(|(earlier, _)| run.upstream.contains(*earlier));
        for (record, run) in records.clone().zip(&self.runs[half]) {
            if !run.is_void && !follows(run, &faults) {
                faults.extend(run.explain(ring, record).map(|error| (record, error)));
            }
        }
        if (records.start..).take(self.runs[half].len()).any(|record| ring.record(record).is_some()) {
            // The records go last, so that a second try still finds their faults.
            Ring::bytes_of(records.clone())
                .into_iter()
                .try_for_each(|bytes| self.ring.fill(bytes, Ring::CLEAR_BYTE))?;
        }
        for (record, fault) in &faults {
            self.runs[half][record - records.start]
                .account
                .iter()
                .for_each(|account| account.note_fault(fault.clone()));
        }
        // These records will be given to other runs, which the later ones do not depend on.
        for later in &mut self.runs[1 - half] {
            later.is_void |= follows(later, &faults);
            later.upstream = later.upstream.in_halves(|other| other != half);
        }
        let mut epochs = Epochs::clone(&self.epochs);
        std::mem::take(&mut epochs[half]).get_or_init(|| faults);
        self.epochs = Arc::new(epochs);
        self.runs[half].clear();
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

    /// Whether the host should look for a fault before the next job. Until a stretch is over, a later job of it may
    /// find an earlier fault.
    #[inline]
    pub fn is_due_for_a_look(&self, next: Moment) -> bool {
        self.jobs > 0 && self.jobs.is_multiple_of(JOBS_BETWEEN_LOOKS) && self.record.is_some() && !self.continues(next)
    }

    /// Whether it has launched no job yet.
    #[inline]
    pub fn is_at_start(&self) -> bool {
        self.jobs == 0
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
