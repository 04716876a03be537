//! Replay buffers for reinforcement learning, which stay on their device.
//!
//! [`ReplayBuffer`] draws uniformly, and [`PrioritizedReplayBuffer`] by priority. The same [`Key`] gives the same
//! batch on every device. Only [`ReplayBuffer::len`] and [`ReplayBuffer::is_empty`] bring data to the host.
//!
//! ```
//! # use kernelsmith::prelude::*;
//! use kernelsmith_kernels::{random::Key, replay::ReplayBuffer};
//!
//! let device = Device::auto()?;
//! let mut rewards = ReplayBuffer::<(f32,)>::new(&device, 2, &[&[]])?;
//! rewards.insert((&device.array([3], &[1.0, 2.0, 3.0])?,))?;
//! // The ring holds two, so the oldest has gone.
//! assert!(!rewards.sample(10, Key::new(7))?.records.0.to_vec()?.contains(&1.0));
//! # Ok::<(), kernelsmith::Error>(())
//! ```
//!
//! # Errors
//! A call that is refused, or whose arguments hold a fault, leaves the buffer as it was. A GPU finds a fault late. It
//! reports it once, from the next read of the buffer or of a batch, or from a later call. Until then it skips every
//! insert and update, so the buffer holds what it would on the CPU after stopping at the error.
//!
//! Only a call that runs out of memory, or meets a driver's error, can be left half done.

mod prioritized;
mod record;
mod sum_tree;

use std::fmt;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::random::{self, Key};
pub use prioritized::{PrioritizedReplayBuffer, WeightedBatch};
pub use record::Record;

/// A ring of records. Once it is full, each new record replaces the oldest.
///
/// A record is a tuple, and each field is an array with a row of its own shape for each slot.
///
/// ```
/// use kernelsmith::prelude::*;
/// use kernelsmith_kernels::{random::Key, replay::ReplayBuffer};
///
/// let device = Device::auto()?;
/// let mut buffer = ReplayBuffer::<(u8, f32)>::new(&device, 1000, &[&[2, 2], &[]])?;
/// let (frames, rewards) = (device.array([1, 2, 2], &[1, 2, 3, 4])?, device.array([1], &[0.5])?);
/// buffer.insert((&frames, &rewards))?;
///
/// let (frames, rewards) = buffer.sample(3, Key::new(7))?.records;
/// assert_eq!((frames.shape(), rewards.to_vec()?), (&[3, 2, 2][..], vec![0.5; 3]));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub struct ReplayBuffer<R: Record> {
    records: R::Arrays,
    row_shapes: Vec<Vec<usize>>,
    /// The serial number of the record in each slot, counting from 1. It is written by the same scatter as the records,
    /// so it shows whether that scatter happened.
    serials: Array<u64>,
    /// The two numbers at [`INSERTED`] and [`GREATEST`]. They are kept on the device, because only it knows whether an
    /// insert failed. Every change reads and writes this array, so a fault in one stops every part of each later one.
    tallies: Array<u64>,
}

/// The tally of records ever inserted.
const INSERTED: usize = 0;
/// The tally of the greatest mass, or priority to the power alpha, in a [`PrioritizedReplayBuffer`]. It holds the bits
/// of an `f64`, which for positive numbers sort as the numbers do.
const GREATEST: usize = 1;

/// Records drawn from a [`ReplayBuffer`].
#[non_exhaustive]
pub struct Batch<R: Record> {
    /// Where each one came from.
    pub slots: Array<usize>,
    /// An array for each field, with a row for each draw.
    pub records: R::Arrays,
}

/// The slot and serial of each new record.
#[gather]
fn place(position: usize, capacity: u64, tallies: View<u64, 1>) -> (usize, u64) {
    let earlier = tallies[INSERTED] + position as u64;
    ((earlier % capacity) as usize, earlier + 1)
}

#[gather]
fn count_inserted(added: u64, tallies: View<u64, 1>, serials: View<u64, 1>) -> u64 {
    let inserted = tallies[INSERTED] + added;
    let last = (inserted - 1) as usize % serials.len();
    assert!(serials[last] == inserted, "an earlier fault kept these records out of the replay buffer");
    inserted
}

#[gather]
fn draw_slot(position: usize, key: Key, capacity: usize, tallies: View<u64, 1>) -> usize {
    let filled = capacity.min(tallies[INSERTED] as usize);
    assert!(filled > 0, "cannot sample an empty replay buffer");
    random::integer(key, position, 0, filled)
}

/// Tallies only rise, so a scatter of the maximum can update them. That takes a GPU fewer launches than overwriting.
#[reduction(identity = 0)]
fn raise(a: u64, b: u64) -> u64 {
    a.max(b)
}

impl<R: Record> ReplayBuffer<R> {
    /// An empty buffer, given the shape of each field in one record. A single number has the shape `&[]`.
    ///
    /// # Errors
    /// If the capacity is 0, there is not one shape for each field, a shape has over five axes, or memory runs out.
    pub fn new(device: &Device, capacity: usize, row_shapes: &[&[usize]]) -> Result<Self> {
        if capacity == 0 {
            return Err(Error::argument("a replay buffer's capacity must be at least 1"));
        }
        if row_shapes.len() != R::FIELDS {
            let message =
                format!("a record of {} fields needs as many shapes, and was given {row_shapes:?}", R::FIELDS);
            return Err(Error::shape(message, row_shapes));
        }
        Ok(Self {
            records: R::zeros(device, capacity, row_shapes)?,
            row_shapes: row_shapes.iter().map(|shape| shape.to_vec()).collect(),
            serials: device.zeros([capacity])?,
            tallies: device.array([2], &[0, 1f64.to_bits()])?,
        })
    }

    /// The number of slots.
    pub fn capacity(&self) -> usize {
        self.serials.len()
    }

    /// The number of filled slots, which are the first ones. This waits for the device.
    ///
    /// # Errors
    /// A fault in an earlier call that has not been reported yet.
    pub fn len(&self) -> Result<usize> {
        Ok(self.capacity().min(self.tallies.to_vec()?[INSERTED] as usize))
    }

    /// Whether no slot is filled. This waits for the device.
    ///
    /// # Errors
    /// As [`Self::len`].
    pub fn is_empty(&self) -> Result<bool> {
        Ok(self.len()? == 0)
    }

    /// An array for each field, with a row for each slot. Record `n`, counting from 0, goes to slot `n % capacity`.
    /// Unfilled slots hold zeros.
    pub fn records(&self) -> &R::Arrays {
        &self.records
    }

    /// Adds a batch in place: a tuple of arrays, views or expressions, each with a row for each record.
    /// Of a batch that is larger than the ring, the last records stay.
    ///
    /// # Errors
    /// If a field has the wrong shape or device, or holds a fault. Nothing is broadcast.
    pub fn insert(&mut self, records: impl Operand<R>) -> Result<()> {
        self.write(Expr::new(records)).map(drop)
    }

    /// Writes a batch, and gives its size and the new count of all records. Any fault in the write passes to whatever
    /// reads that count. An empty batch gives `None`.
    fn write(&mut self, records: Expr<R>) -> Result<Option<(usize, Array<u64>)>> {
        let added = self.batch_size(&R::shapes(records.clone())?)?;
        if added == 0 {
            return Ok(None);
        }
        let (slots, serials) = place::on(self.positions(added), self.capacity() as u64, &self.tallies).unzip();
        scatter(slots, (serials, records)).update((&mut self.serials, &mut self.records))?;
        let inserted = count_inserted::on(added as u64, &self.tallies, &self.serials).run()?;
        raise::on(&inserted).scatter(INSERTED).update(&mut self.tallies)?;
        Ok(Some((added, inserted)))
    }

    fn batch_size(&self, shapes: &[Vec<usize>]) -> Result<usize> {
        let size = shapes[0].first().copied().unwrap_or(1);
        for (field, (shape, row)) in shapes.iter().zip(&self.row_shapes).enumerate() {
            let expected = [&[size], &row[..]].concat();
            if *shape != expected {
                let message =
                    format!("field {field} of a batch of {size} must have shape {expected:?}, and has shape {shape:?}");
                return Err(Error::shape(message, &[shape, &expected]));
            }
        }
        Ok(size)
    }

    /// Draws `size` records from the filled slots, independently and so with repeats, in one launch.
    ///
    /// Give each call a key of its own, such as [`random::split`]`(key, step)`.
    ///
    /// # Errors
    /// If memory runs out. Drawing from an empty buffer is a fault.
    pub fn sample(&self, size: usize, key: Key) -> Result<Batch<R>> {
        self.take(draw_slot::on(self.positions(size), key, self.capacity(), &self.tallies))
    }

    fn take(&self, slots: Expr<usize>) -> Result<Batch<R>> {
        R::take(&self.records, slots).map(|(slots, records)| Batch { slots, records })
    }

    fn device(&self) -> &Device {
        self.tallies.device()
    }

    fn positions(&self, count: usize) -> Expr<'static, usize> {
        self.device().positions([count], 0)
    }
}

impl<R: Record> fmt::Debug for ReplayBuffer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ReplayBuffer({} of {:?} on {})", self.capacity(), self.row_shapes, self.device())
    }
}

impl<R: Record> fmt::Debug for Batch<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("slots", &self.slots).finish_non_exhaustive()
    }
}
