//! Drawing by priority. A slot's mass is its priority to the power alpha.

use std::fmt;

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result, math};

use super::sum_tree::{Node, SumTree, leaf};
use super::{Batch, GREATEST, INSERTED, Record, ReplayBuffer, raise};
use crate::random::{self, Key};

/// A [`ReplayBuffer`] that draws slot `i` with a probability in proportion to `priority[i]` to the power `alpha`.
/// This is the proportional kind of prioritized experience replay.
///
/// A slot that is unfilled, or whose priority is 0, is never drawn. The cost of each call follows the size of its
/// batch, times the logarithm of the capacity.
///
/// ```
/// use kernelsmith::prelude::*;
/// use kernelsmith_kernels::{random::Key, replay::PrioritizedReplayBuffer};
///
/// let device = Device::auto()?;
/// let mut buffer = PrioritizedReplayBuffer::<(u8, f32)>::new(&device, 1000, &[&[2], &[]], 0.6)?;
/// buffer.insert((&device.array([2, 2], &[1, 2, 3, 4])?, &device.array([2], &[0.5, 1.5])?))?;
/// buffer.update_priorities(&device.array([2], &[0, 1])?, &device.array([2], &[0.0, 2.0])?)?;
///
/// let batch = buffer.sample(2, 0.4, Key::new(7))?;
/// assert_eq!((batch.slots.to_vec()?, batch.weights.to_vec()?), (vec![1, 1], vec![1.0, 1.0]));
/// assert_eq!(batch.records.0.to_vec()?, [3, 4, 3, 4]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub struct PrioritizedReplayBuffer<R: Record> {
    buffer: ReplayBuffer<R>,
    tree: SumTree,
    alpha: f64,
}

/// Records drawn from a [`PrioritizedReplayBuffer`].
#[non_exhaustive]
pub struct WeightedBatch<R: Record> {
    /// Where each one came from, for [`PrioritizedReplayBuffer::update_priorities`].
    pub slots: Array<usize>,
    /// An array for each field, with a row for each draw.
    pub records: R::Arrays,
    /// The importance weights: `(least / probability)` to the power `beta`, where `least` is the lowest probability
    /// of any slot that can be drawn. So none is over 1.
    pub weights: Array<f32>,
}

#[gather]
fn newest(age: usize, inserted: u64, capacity: usize, tallies: View<u64, 1>) -> (usize, Node) {
    ((inserted as usize - 1 - age) % capacity, leaf(f64::from_bits(tallies[GREATEST])))
}

/// Gives a slot with its new leaf in the tree, and a tally with the value that it must be raised to.
#[gather]
fn update_priority(
    slot: usize,
    priority: f32,
    alpha: f64,
    capacity: usize,
    tallies: View<u64, 1>,
) -> ((usize, Node), (usize, u64)) {
    assert!(slot < capacity.min(tallies[INSERTED] as usize), "a priority was given for a slot that is not filled");
    assert!((0.0..=f32::MAX).contains(&priority), "a priority cannot be negative, infinite or NaN");
    let mass = if priority > 0.0 { math::powf(priority as f64, alpha) } else { 0.0 };
    ((slot, leaf(mass)), (GREATEST, mass.to_bits()))
}

#[elementwise]
fn weigh(found: (usize, f64), beta: f64) -> (usize, f32) {
    (found.0, math::powf(found.1, beta) as f32)
}

fn require_exponent(name: &str, value: f64) -> Result<()> {
    match value {
        0.0..=1.0 => Ok(()),
        _ => Err(Error::argument(format!("{name} must be from 0 to 1, and is {value}"))),
    }
}

impl<R: Record> PrioritizedReplayBuffer<R> {
    /// An empty buffer. With an `alpha` of 0, all positive priorities are equally likely.
    ///
    /// # Errors
    /// As [`ReplayBuffer::new`], and unless `alpha` is from 0 to 1.
    pub fn new(device: &Device, capacity: usize, row_shapes: &[&[usize]], alpha: f64) -> Result<Self> {
        require_exponent("alpha", alpha)?;
        let buffer = ReplayBuffer::new(device, capacity, row_shapes)?;
        Ok(Self { buffer, tree: SumTree::new(device, capacity)?, alpha })
    }

    /// The ring itself: its length, its records, and draws that ignore the priorities.
    pub fn buffer(&self) -> &ReplayBuffer<R> {
        &self.buffer
    }

    /// As [`ReplayBuffer::insert`]. The records get the greatest priority that was ever given, or 1 if that is greater.
    ///
    /// # Errors
    /// As [`ReplayBuffer::insert`].
    pub fn insert(&mut self, records: impl Operand<R>) -> Result<()> {
        let Some((added, inserted)) = self.buffer.write(Expr::new(records))? else { return Ok(()) };
        let (buffer, capacity) = (&self.buffer, self.buffer.capacity());
        self.tree.set(newest::on(buffer.positions(added.min(capacity)), &inserted, capacity, &buffer.tallies))
    }

    /// Sets the priority of each slot. Where slots repeat, the last one wins.
    ///
    /// Nothing is added to a priority, so add a little yourself if a record with no error should still be drawn.
    /// A slot that was refilled since it was drawn takes the priority all the same.
    ///
    /// # Errors
    /// Unless both have one axis, of the same length. A slot that is not filled is a fault, and so is a priority that
    /// is negative, infinite or NaN. No priority changes then.
    pub fn update_priorities(&mut self, slots: impl Operand<usize>, priorities: impl Operand<f32>) -> Result<()> {
        let (slots, priorities) = (Expr::new(slots), Expr::new(priorities));
        let shapes = [slots.shape()?, priorities.shape()?];
        if shapes[0].len() != 1 || shapes[0] != shapes[1] {
            let message = format!("slots and priorities need one axis of the same length, and have shapes {shapes:?}");
            return Err(Error::shape(message, &shapes));
        }
        let buffer = &mut self.buffer;
        let (changes, (tally, masses)) =
            update_priority::on(slots, priorities, self.alpha, buffer.capacity(), &buffer.tallies).run()?;
        raise::on(&masses).scatter(&tally).update(&mut buffer.tallies)?;
        self.tree.set(Expr::new(&changes))
    }

    /// Draws `size` records by priority, independently and so with repeats, in two launches.
    /// With a `beta` of 1, the weights make up for the priorities in full.
    ///
    /// Give each call a key of its own, such as [`random::split`]`(key, step)`.
    ///
    /// # Errors
    /// Unless `beta` is from 0 to 1, or if memory runs out. Drawing when no slot has a positive priority is a fault.
    pub fn sample(&self, size: usize, beta: f64, key: Key) -> Result<WeightedBatch<R>> {
        self.sample_at(random::uniforms::<f64>(self.buffer.device(), [size], key), beta)
    }

    /// As [`Self::sample`], with draws of your own, such as stratified ones. The slots share the range from 0 to 1
    /// in order, each by its probability, and each fraction picks the slot that it falls in.
    ///
    /// # Errors
    /// As [`Self::sample`], and unless the fractions have one axis. A fraction outside `0.0..=1.0` is a fault.
    pub fn sample_at(&self, fractions: impl Operand<f64>, beta: f64) -> Result<WeightedBatch<R>> {
        require_exponent("beta", beta)?;
        let fractions = Expr::new(fractions);
        let shape = fractions.shape()?;
        if shape.len() != 1 {
            return Err(Error::shape(format!("fractions need one axis, and have shape {shape:?}"), &[shape]));
        }
        let (slots, weights) = weigh::on(self.tree.find(fractions), beta).run()?;
        let Batch { slots, records } = self.buffer.take(Expr::new(&slots))?;
        Ok(WeightedBatch { slots, records, weights })
    }
}

impl<R: Record> fmt::Debug for PrioritizedReplayBuffer<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PrioritizedReplayBuffer({:?}, alpha {})", self.buffer, self.alpha)
    }
}

impl<R: Record> fmt::Debug for WeightedBatch<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeightedBatch").field("slots", &self.slots).finish_non_exhaustive()
    }
}
