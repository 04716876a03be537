//! One type of record serves nearly every test, since each type compiles kernels of its own.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::random::{self, Key};
use kernelsmith_kernels::replay::{PrioritizedReplayBuffer, ReplayBuffer};

use crate::device;

type Transition = (u8, i64);
type Prioritized = PrioritizedReplayBuffer<Transition>;

const ROWS: &[&[usize]] = &[&[2, 3], &[]];
const KEY: Key = Key::new(11);
/// Both ends of the range, their neighbours, and the middle.
const FRACTIONS: [f64; 5] = [0.0, f64::MIN_POSITIVE, 0.5, 1.0 - f64::EPSILON / 2.0, 1.0];

fn frames_of(ids: &[i64]) -> Vec<u8> {
    ids.iter().flat_map(|id| (0..6).map(move |pixel| (id * 7 + pixel) as u8)).collect()
}

fn records(device: &Device, ids: impl Iterator<Item = i64>) -> (Array<u8>, Array<i64>) {
    let ids: Vec<_> = ids.collect();
    (device.array([ids.len(), 2, 3], &frames_of(&ids)).unwrap(), list(device, &ids))
}

/// The records' ids, once their frames are seen to be their own.
#[track_caller]
fn ids_of((frames, ids): &(Array<u8>, Array<i64>)) -> Vec<i64> {
    assert_eq!((frames.shape(), ids.ndim()), (&[ids.len(), 2, 3][..], 1));
    let ids = ids.to_vec().unwrap();
    assert_eq!(frames.to_vec().unwrap(), frames_of(&ids));
    ids
}

fn list<T: Element>(device: &Device, values: &[T]) -> Array<T> {
    device.array([values.len()], values).unwrap()
}

fn update(buffer: &mut Prioritized, slots: &[usize], priorities: &[f32]) -> Result<()> {
    let device = buffer.buffer().records().0.device().clone();
    buffer.update_priorities(&list(&device, slots), &list(&device, priorities))
}

/// Record `i` has id `i` and priority `i` of these.
fn with_priorities(device: &Device, capacity: usize, alpha: f64, priorities: &[f32]) -> Prioritized {
    let mut buffer = Prioritized::new(device, capacity, ROWS, alpha).unwrap();
    buffer.insert(&records(device, 0..priorities.len() as i64)).unwrap();
    update(&mut buffer, &Vec::from_iter(0..priorities.len()), priorities).unwrap();
    buffer
}

fn slots_at(buffer: &Prioritized, fractions: &[f64]) -> Result<Vec<usize>> {
    buffer.sample_at(&list(buffer.buffer().records().0.device(), fractions), 1.0)?.slots.to_vec()
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let message = outcome.map(drop).unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn batches_wrap_and_may_be_larger_than_the_ring() {
    let device = device();
    let mut buffer = ReplayBuffer::<Transition>::new(&device, 5, ROWS).unwrap();
    let (mut expected, mut inserted) = ([0; 5], 0);
    for size in [0, 3, 0, 4, 5, 13, 1] {
        buffer.insert(&records(&device, inserted..inserted + size)).unwrap();
        (inserted..inserted + size).for_each(|id| expected[id as usize % 5] = id);
        inserted += size;
        let filled = inserted.min(5) as usize;
        assert_eq!((buffer.len().unwrap(), buffer.is_empty().unwrap()), (filled, filled == 0));
        assert_eq!(buffer.records().1.to_vec().unwrap(), expected);
    }
    assert_eq!(ids_of(buffer.records()), expected);
}

#[test]
fn a_uniform_sample_takes_one_launch_and_draws_the_hosts_numbers() {
    let device = device();
    let mut buffer = ReplayBuffer::<Transition>::new(&device, 50, ROWS).unwrap();
    buffer.insert(&records(&device, 100..107)).unwrap();
    let before = device.statistics().launches;
    let batch = buffer.sample(300, KEY).unwrap();
    assert_eq!(device.statistics().launches - before, u64::from(device.is_cuda()));

    let expected: Vec<usize> = (0..300).map(|draw| random::integer(KEY, draw, 0, 7)).collect();
    assert_eq!(batch.slots.to_vec().unwrap(), expected);
    assert_eq!(ids_of(&batch.records), Vec::from_iter(expected.iter().map(|slot| 100 + *slot as i64)));
    assert_eq!(ids_of(&buffer.sample(0, KEY).unwrap().records), []);
}

#[test]
fn twelve_fields_may_have_any_type_and_shape() {
    let device = device();
    let rows: [&[usize]; 12] = [&[1, 2, 1, 1, 1], &[0], &[], &[], &[], &[], &[], &[], &[], &[], &[], &[]];
    let mut buffer = ReplayBuffer::new(&device, 2, &rows).unwrap();
    let (deep, hollow) = (device.array([1, 1, 2, 1, 1, 1], &[1.5, 2.5]).unwrap(), device.zeros::<u8>([1, 0]).unwrap());
    let (keys, flags, x) = (list(&device, &[KEY]), list(&device, &[true]), &list(&device, &[3u16]));
    buffer.insert((&deep, &hollow, &keys, x, x, x, x, x, x, x, x, &flags)).unwrap();
    let (deep, hollow, keys, .., flags) = buffer.sample(2, KEY).unwrap().records;
    assert_eq!((deep.shape(), hollow.shape()), (&[2, 1, 2, 1, 1, 1][..], &[2, 0][..]));
    assert_eq!(deep.to_vec().unwrap(), [1.5, 2.5, 1.5, 2.5]);
    assert_eq!((keys.to_vec().unwrap(), flags.to_vec().unwrap()), (vec![KEY; 2], vec![true; 2]));
}

#[test]
fn only_the_slot_with_a_priority_is_drawn_at_either_end_of_the_range() {
    let device = device();
    for alpha in [0.0, 0.6, 1.0] {
        let mut buffer = with_priorities(&device, 4, alpha, &[0.0, 1.0, -0.0]);
        assert_eq!(slots_at(&buffer, &FRACTIONS).unwrap(), [1; 5]);
        assert_eq!(ids_of(&buffer.sample(20, 0.5, KEY).unwrap().records), [1; 20]);
        update(&mut buffer, &[1], &[0.0]).unwrap();
        assert_refused(slots_at(&buffer, &FRACTIONS), "priorities are all zero");
        update(&mut buffer, &[2], &[1e-45]).unwrap();
        assert_eq!(slots_at(&buffer, &FRACTIONS).unwrap(), [2; 5]);
    }
}

#[test]
fn rounding_never_leads_into_an_empty_branch() {
    // Three levels, with masses so far apart that sums absorb them, and with gaps at both ends.
    let (device, mut priorities) = (device(), vec![0.0; 1100]);
    for (slot, priority) in [(40, 1e-45), (41, f32::MAX), (500, 0.1), (1023, f32::MAX), (1024, 1e30), (1060, 0.3)] {
        priorities[slot] = priority;
    }
    let mut buffer = with_priorities(&device, 1200, 1.0, &priorities);
    let drawn = slots_at(&buffer, &FRACTIONS).unwrap();
    assert!(drawn[0] == 40 && drawn.iter().all(|slot| priorities[*slot] > 0.0), "{drawn:?}");
    // Sums that were kept by subtracting would be left with nothing, or with rubbish.
    update(&mut buffer, &[40, 41, 1023, 1024], &[0.0; 4]).unwrap();
    assert_eq!(slots_at(&buffer, &[0.0, 0.249, 0.251, 1.0]).unwrap(), [500, 500, 1060, 1060]);
}

#[test]
fn draws_and_weights_follow_a_plain_model_on_every_device() {
    let (alpha, beta) = (0.6, 0.4);
    for capacity in [1, 32, 33, 1025] {
        let devices = [device(), Device::cpu()];
        let mut buffers = devices.each_ref().map(|device| Prioritized::new(device, capacity, ROWS, alpha).unwrap());
        let (mut model, mut inserted, mut greatest) = (vec![(0, 0f32); capacity], 0, 1f32);
        for (round, added) in [capacity / 2 + 1, capacity / 3, 2 * capacity + 1, 3].into_iter().enumerate() {
            let key = random::split(KEY, round);
            (inserted..inserted + added).for_each(|id| model[id % capacity] = (id as i64, greatest));
            inserted += added;
            let slots: Vec<_> = (0..40).map(|i| random::integer(key, 100 + i, 0, inserted.min(capacity))).collect();
            let priority =
                |i: usize| if i % 3 == 1 { 0.0 } else { random::uniform::<f32>(key, 200 + i) * (0.5 + round as f32) };
            let priorities: Vec<_> = (0..40).map(priority).collect();
            for (slot, priority) in slots.iter().zip(&priorities) {
                (model[*slot].1, greatest) = (*priority, greatest.max(*priority));
            }

            let [found, on_cpu] = [0, 1].map(|index| {
                let buffer = &mut buffers[index];
                buffer.insert(&records(&devices[index], (inserted - added) as i64..inserted as i64)).unwrap();
                update(buffer, &slots, &priorities).unwrap();
                let batch = buffer.sample(50, beta, key).unwrap();
                (batch.slots.to_vec().unwrap(), ids_of(&batch.records), batch.weights.to_vec().unwrap())
            });
            assert_eq!(found, on_cpu);

            let masses: Vec<_> = model.iter().map(|(_, priority)| f64::from(*priority).powf(alpha)).collect();
            let total: f64 = masses.iter().sum();
            let weight = |mass: f64| (inserted.min(capacity) as f64 * mass / total).powf(-beta);
            let heaviest = masses.iter().filter(|mass| **mass > 0.0).map(|mass| weight(*mass)).fold(0.0, f64::max);
            for draw in 0..50 {
                let mut rest = random::uniform::<f64>(key, draw) * total;
                let is_reached = |mass: &f64| {
                    rest -= mass;
                    rest < 0.0
                };
                let slot = masses.iter().position(is_reached).unwrap();
                assert_eq!((found.0[draw], found.1[draw]), (slot, model[slot].0));
                assert!((f64::from(found.2[draw]) * heaviest / weight(masses[slot]) - 1.0).abs() < 1e-6);
            }
        }
    }
}

#[test]
fn launches_follow_the_logarithm_of_the_capacity() {
    let device = device();
    for (capacity, levels) in [(32, 1), (1 << 20, 4)] {
        let mut buffer = Prioritized::new(&device, capacity, ROWS, 0.5).unwrap();
        let mut launches = |call: &dyn Fn(&mut Prioritized) -> Result<()>| {
            let before = device.statistics().launches;
            call(&mut buffer).unwrap();
            device.statistics().launches - before
        };
        let found = [
            launches(&|buffer| buffer.insert(&records(&device, 0..3))),
            launches(&|buffer| update(buffer, &[0, 2], &[0.0, 0.0])),
            launches(&|buffer| buffer.sample(2, 0.5, KEY).map(|batch| assert_eq!(ids_of(&batch.records), [1, 1]))),
        ];
        assert_eq!(found, if device.is_cuda() { [7 + 5 * levels, 3 + 5 * levels, 2] } else { [0; 3] });
    }
}

#[test]
fn a_bad_update_changes_no_priority() {
    let device = device();
    let mut buffer = with_priorities(&device, 40, 1.0, &[0.0, 1.0, 0.0]);
    let (unfilled, invalid) = ("slot that is not filled", "negative, infinite or NaN");
    let cases = [(3, 1.0, unfilled), (usize::MAX, 1.0, unfilled), (2, -1.0, invalid), (2, f32::NAN, invalid)];
    for (slot, priority, words) in cases.into_iter().chain([(2, f32::INFINITY, invalid)]) {
        let outcome = update(&mut buffer, &[0, slot], &[99.0, priority]);
        // A GPU gets as far as this insert, and must skip all of it.
        let outcome = outcome.and_then(|()| buffer.insert(&records(&device, 50..52)));
        assert_refused(outcome.and_then(|()| slots_at(&buffer, &FRACTIONS)), words);
        assert_eq!((slots_at(&buffer, &FRACTIONS).unwrap(), buffer.buffer().len().unwrap()), (vec![1; 5], 3));
    }
    // The greatest priority is still 1, and not 99.
    buffer.insert(&records(&device, 3..4)).unwrap();
    assert_eq!(slots_at(&buffer, &[0.49, 0.51]).unwrap(), [1, 3]);
    device.synchronize().unwrap();
}

#[elementwise]
fn divide(a: i64, b: i64) -> i64 {
    a / b
}

#[test]
fn a_failed_insert_fills_no_slot() {
    let device = device();
    let mut buffer = with_priorities(&device, 40, 1.0, &[1.0, 1.0]);
    let (frames, ids) = records(&device, 0..3);
    // Enough later calls make a GPU notice the fault by itself, part of the way through one of them.
    for later_calls in [0, 1, if device.is_cuda() { 60 } else { 0 }] {
        let mut calls = || {
            buffer.insert((&frames, divide::on(6, &ids)))?;
            for _ in 0..later_calls {
                update(&mut buffer, &[0], &[0.0])?;
                buffer.insert((&frames, &ids))?;
            }
            buffer.buffer().len()
        };
        assert_refused(calls(), "divide");
        assert_eq!(buffer.buffer().len().unwrap(), 2);
        assert_eq!(slots_at(&buffer, &[0.0, 1.0]).unwrap(), [0, 1]);
        assert_eq!(buffer.buffer().records().1.to_vec().unwrap()[..5], [0, 1, 0, 0, 0]);
    }
    buffer.insert(&records(&device, 7..8)).unwrap();
    assert_eq!(ids_of(&buffer.sample_at(&list(&device, &[0.0, 0.5, 1.0]), 1.0).unwrap().records), [0, 1, 7]);
    device.synchronize().unwrap();
}

#[test]
fn bad_arguments_are_refused_by_name() {
    let device = device();
    assert_refused(Prioritized::new(&device, 0, ROWS, 0.5), "capacity must be at least 1");
    assert_refused(Prioritized::new(&device, usize::MAX, ROWS, 0.5), "too large");
    assert_refused(Prioritized::new(&device, 4, &[&[2]], 0.5), "2 fields");
    assert_refused(Prioritized::new(&device, 4, ROWS, f64::NAN), "alpha must be from 0 to 1");

    let mut buffer = Prioritized::new(&device, 4, ROWS, 0.5).unwrap();
    assert_refused(buffer.buffer().sample(2, KEY).and_then(|batch| batch.records.0.to_vec()), "empty");
    assert_refused(buffer.sample(2, 0.5, KEY).and_then(|batch| batch.records.0.to_vec()), "empty");

    let (frames, ids) = records(&device, 5..7);
    assert_refused(buffer.insert((&frames, 1)), "field 1 of a batch of 2 must have shape [2], and has shape []");
    assert_refused(buffer.insert((&frames, ids.slice_axis(0, ..1).unwrap())), "has shape [1]");
    assert_refused(buffer.insert((frames.reshape([2, 3, 2]).unwrap(), &ids)), "[2, 2, 3], and has shape [2, 3, 2]");
    if device.is_cuda() {
        assert_refused(buffer.insert(&records(&Device::cpu(), 0..1)), "two devices");
    }
    assert!(buffer.buffer().is_empty().unwrap());

    buffer.insert((&frames, &ids)).unwrap();
    assert_refused(update(&mut buffer, &[0, 1], &[0.0]), "[[2], [1]]");
    assert_refused(buffer.sample(2, 1.5, KEY), "beta must be from 0 to 1");
    assert_refused(buffer.sample_at(0.5, 1.0), "one axis");
    assert_refused(slots_at(&buffer, &[f64::NAN]), "from 0 to 1");
    update(&mut buffer, &[], &[]).unwrap();
    assert_eq!(slots_at(&buffer, &[0.0, 1.0]).unwrap(), [0, 1]);
    device.synchronize().unwrap();
}
