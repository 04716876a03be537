//! How a fault is packed into numbers, and read back.
//!
//! `cuda/support/fault.cuh` is the device's side of this module, and the two must agree. Nothing else
//! knows the layout.

use std::ops::Range;

use crate::fusion::{Fusion, Pattern};
use crate::geometry::MAX_RANK;
use crate::site::Site;

/// The most elements in a shape. A [`Key`] has room for positions up to this.
pub const MAX_ELEMENTS: usize = 1 << 40;

/// One axis of one input of a fusion, in the single word that a view or window carries.
///
/// Generated code adds a number of axes to the word to name a later axis of the same input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AxisCode(usize);

impl AxisCode {
    /// For a fault that has nothing to do with an input.
    pub const NONE: Self = Self(0);
    const AXES: usize = (MAX_RANK + 1).next_power_of_two();

    #[inline(always)]
    pub fn first_of(input: usize) -> Self {
        Self(Self::AXES * input)
    }

    #[inline(always)]
    #[must_use]
    pub fn advanced(self, axes: usize) -> Self {
        Self(self.0 + axes)
    }

    #[inline(always)]
    pub fn input(self) -> usize {
        self.0 / Self::AXES
    }

    pub fn axis(self) -> usize {
        self.0 % Self::AXES
    }

    pub fn word(self) -> u64 {
        self.0 as u64
    }
}

/// Orders the faults of one pass. The one with the lowest encoding is reported, on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// A fault in computing the value at this row-major position. Its encoding is the position itself.
    Position(usize),
    /// A fault in a reduction's tree. Levels count from 1, and `rank` is the left operand's place among
    /// all the sequences laid end to end. For binning, the level is 1 and the rank is the update's position. For a
    /// chain, the level is the first step of the pass that failed, and the rank is the position in that pass.
    Combining { level: u32, rank: usize },
    /// A fault in a scan, by the position of the first output that needs the operation, and then by its level.
    /// Segments have these keys too, with the levels that `reference/segments.rs` gives.
    Scanning { position: usize, level: u32 },
}

impl Key {
    const LEVEL_SHIFT: u32 = 42;
    const SCANNING: u64 = 1 << 47;
    const SCAN_LEVEL_BITS: u32 = 6;

    /// It takes at most 48 bits.
    pub fn encode(self) -> u64 {
        match self {
            Self::Position(position) => position as u64,
            Self::Combining { level, rank } => u64::from(level) << Self::LEVEL_SHIFT | rank as u64,
            Self::Scanning { position, level } => {
                Self::SCANNING | (position as u64) << Self::SCAN_LEVEL_BITS | u64::from(level)
            }
        }
    }

    /// The deepest levels of a reduction reach the bit that marks a scan, so the fusion tells them apart.
    pub fn decode(key: u64, fusion: &Fusion) -> Self {
        let low = |bits: u32| key % (1 << bits);
        match (key >> Self::LEVEL_SHIFT) as u32 {
            0 => Self::Position(key as usize),
            _ if matches!(fusion.pattern, Pattern::Scan { .. } | Pattern::Segments { .. }) => Self::Scanning {
                position: ((key - Self::SCANNING) >> Self::SCAN_LEVEL_BITS) as usize,
                level: low(Self::SCAN_LEVEL_BITS) as u32,
            },
            level => Self::Combining { level, rank: low(Self::LEVEL_SHIFT) as usize },
        }
    }
}

/// Orders the faults of a whole stretch of a loop on a GPU, as single steps would meet them. `schedule/stretch.cuh` is
/// the device's side of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StretchKey {
    /// The step, counted from the stretch's first.
    pub row: usize,
    /// The place of the pass in the loop's step.
    pub rank: usize,
    /// The row-major position in that pass's domain.
    pub position: usize,
}

impl StretchKey {
    /// Each field is below its own one of these.
    pub const ROWS: usize = 1 << 10;
    pub const RANKS: usize = 1 << 6;
    pub const POSITIONS: usize = 1 << 32;

    pub fn encode(self) -> u64 {
        ((self.row * Self::RANKS + self.rank) * Self::POSITIONS + self.position) as u64
    }

    pub fn decode(key: u64) -> Self {
        let (pass, position) = (key as usize / Self::POSITIONS, key as usize % Self::POSITIONS);
        Self { row: pass / Self::RANKS, rank: pass % Self::RANKS, position }
    }
}

/// A fault as a device finds it.
#[derive(Clone, Copy, Debug)]
pub struct Report {
    /// An encoded [`Key`].
    pub key: u64,
    /// Which of the fusion's kernels failed.
    pub kernel: usize,
    pub site: Site,
    /// For a bad index or offset, the axis that it was for.
    pub axis: AxisCode,
    pub index: u64,
}

/// How many runs that can fail may be on a GPU before the host must have read any of their records.
pub const RECORDS: usize = 512;
/// The ring starts with a bit for each record, which a fault clears.
const HEADER_WORDS: usize = RECORDS / 64;
/// The order, the pass, the step, and seven words of [`Record::payload`].
const RECORD_WORDS: usize = 10;
/// The ring has one record to spare, for launches that only watch for others' faults. It is never written. The
/// mailbox follows that record.
pub const MAILBOX_OFFSET: usize = Ring::bytes_with(RECORDS + 1);
pub const RING_BYTES: usize = MAILBOX_OFFSET + size_of::<Mailbox>();
/// In place of a record's number, this sends a launch to the mailbox.
const IN_MAILBOX: u64 = u64::MAX;
const NO_STEP: u64 = u64::MAX;

/// The number of a run's record, and then its upstream bits. A graph's launches read these from device memory, so that
/// their arguments are the same at every run.
pub type Mailbox = [u64; 1 + HEADER_WORDS];

/// Where a launch reports a fault, and whose faults its inputs may hold.
#[derive(Clone, Copy, Debug, Default)]
pub struct FaultLog {
    /// The ring's address, or zero if the launch can neither fail nor follow one that failed.
    pub ring: u64,
    /// `None` if its run cannot fail.
    pub record: Option<usize>,
    /// Rises from one job of a run to the next, so that the earliest fault is kept.
    pub order: u64,
    /// This and the step are written to the record as they are, for the host to read back.
    pub pass: u64,
    pub step: Option<usize>,
    /// A bit for each record that its inputs depend on.
    pub upstream: [u64; HEADER_WORDS],
}

impl FaultLog {
    pub const WORDS: usize = 5 + HEADER_WORDS;

    #[inline]
    pub fn words(&self) -> [u64; Self::WORDS] {
        let (record, step) = (self.record.unwrap_or(RECORDS) as u64, self.step.map_or(NO_STEP, |step| step as u64));
        let [a, b, c, d, e, f, g, h] = self.upstream;
        [self.ring, record, self.order, self.pass, step, a, b, c, d, e, f, g, h]
    }

    pub fn mailbox(&self) -> Mailbox {
        let [_, record, _, _, _, upstream @ ..] = self.words();
        std::array::from_fn(|word| if word == 0 { record } else { upstream[word - 1] })
    }

    /// Changes the log at the start of a launch's argument into one that reads the mailbox of this ring.
    pub fn refer_to_mailbox(argument: &mut [u64], ring: u64) {
        argument[..2].copy_from_slice(&[ring, IN_MAILBOX]);
        argument[Self::WORDS - HEADER_WORDS..Self::WORDS].fill(0);
    }
}

/// A copy on the host of the start of a device's ring.
pub struct Ring(Vec<u64>);

/// The earliest fault of one run.
pub struct Record {
    pub pass: u64,
    pub step: Option<usize>,
    pub key: u64,
    /// The site and the kernel, both counted from 1, then the axis, and then the index from its low end.
    payload: [u16; 7],
}

impl Ring {
    /// A ring that is filled with this byte holds no fault.
    pub const CLEAR_BYTE: u8 = 0xff;

    /// The bytes from the ring's start to the end of this many records.
    pub const fn bytes_with(records: usize) -> usize {
        8 * (HEADER_WORDS + RECORD_WORDS * records)
    }

    /// The two runs of bytes that hold these records, which start and end at multiples of 64.
    pub fn bytes_of(records: Range<usize>) -> [Range<usize>; 2] {
        [records.start / 8..records.end / 8, Self::bytes_with(records.start)..Self::bytes_with(records.end)]
    }

    pub fn with_records(count: usize) -> Self {
        Self(vec![0; HEADER_WORDS + RECORD_WORDS * count])
    }

    pub fn words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    /// `None` if that run has not failed.
    pub fn record(&self, number: usize) -> Option<Record> {
        let [order, pass, step, keyed @ ..] = self.0[HEADER_WORDS..].as_chunks::<RECORD_WORDS>().0[number];
        let step = (step != NO_STEP).then_some(step as usize);
        // Each of the other words holds the key above 16 bits of payload.
        (order != u64::MAX).then(|| Record {
            pass,
            step,
            key: keyed[0] >> u16::BITS,
            payload: keyed.map(|word| word as u16),
        })
    }
}

impl Record {
    /// `fusion` is that of the pass that failed.
    pub fn report(&self, fusion: &Fusion) -> Report {
        let [site, kernel, axis, index @ ..] = self.payload.map(usize::from);
        let (site, kernel) = (fusion.sites()[site - 1], kernel - 1);
        // The host can only see the place of a tracked site, and every device must name the same line.
        let place = site.tracked.then_some((site.file, site.line, site.column));
        let site = fusion.kernels().nth(kernel).expect("one of the fusion's").locate(site.failure, place);
        let index = index.iter().rev().fold(0, |index, part| index << u16::BITS | *part as u64);
        Report { key: self.key, kernel, site, axis: AxisCode(axis), index }
    }
}
