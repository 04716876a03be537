//! Finds the queued frees that may overtake a stream's next item of work.
//!
//! Frees run late, as all work does, which would hide a use after free. So while an item runs, the
//! memory of every free that is not ordered after it counts as gone.

use std::collections::BTreeMap;

use super::queues::Work;
use super::{Driver, Handle};

impl Driver {
    /// The addresses that other streams are to free without waiting for the first item in this stream's queue.
    pub fn frees_that_may_overtake(&self, stream: Handle) -> Vec<u64> {
        let others = || self.streams.iter().filter(|&(&other, _)| other != stream);
        if others().all(|(_, other)| other.queued_frees == 0) {
            return Vec::new();
        }
        // For each stream that waits for the item, this counts its items that do not.
        let mut unordered = BTreeMap::from([(stream, self.streams[&stream].finished)]);
        loop {
            let waits_for_item = |work: &Work| match work {
                Work::Wait(mark) => unordered.get(&mark.stream).is_some_and(|&count| mark.items > count),
                _ => false,
            };
            let waiting = others().filter_map(|(&handle, other)| {
                Some((handle, other.finished + other.queue.iter().position(waits_for_item)?))
            });
            let found = BTreeMap::from_iter(waiting.chain([(stream, unordered[&stream])]));
            if found == unordered {
                break;
            }
            unordered = found;
        }
        let work = others().flat_map(|(handle, other)| {
            other.queue.iter().take(unordered.get(handle).map_or(usize::MAX, |count| count - other.finished))
        });
        work.filter_map(|work| if let Work::Free(address) = work { Some(*address) } else { None }).collect()
    }
}
