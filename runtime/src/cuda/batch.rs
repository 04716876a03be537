//! Launches that have been made ready, and are not yet on the stream.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use kernelsmith_codegen::encoding::FaultLog;
use rustc_hash::FxHasher;

use super::module::Call;

#[derive(Clone, Default, PartialEq)]
pub struct Batch {
    launches: Vec<Held>,
    /// The arguments of all the launches, end to end.
    words: Vec<u64>,
}

#[derive(Clone, PartialEq)]
struct Held {
    call: Call,
    argument: Range<usize>,
    /// Whether its argument starts with a [`FaultLog`].
    is_guarded: bool,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, call: Call, argument: &[u64], is_guarded: bool) {
        self.launches.push(Held { call, argument: self.words.len()..self.words.len() + argument.len(), is_guarded });
        self.words.extend_from_slice(argument);
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.launches.len()
    }

    #[inline]
    pub fn clear(&mut self) {
        self.launches.clear();
        self.words.clear();
    }

    #[inline]
    pub fn launches(&self) -> impl Iterator<Item = (Call, &[u64])> {
        self.launches.iter().map(|held| (held.call, &self.words[held.argument.clone()]))
    }

    /// Batches that differ only in their arguments have the same outline.
    pub fn outline(&self) -> u64 {
        let mut hasher = FxHasher::default();
        self.launches.iter().for_each(|held| held.call.hash(&mut hasher));
        hasher.finish()
    }

    pub fn has_calls_of(&self, other: &Self) -> bool {
        self.launches == other.launches
    }

    /// Takes out of each argument what differs from one run to the next in its [`FaultLog`]. Gives `false` if no
    /// launch has one.
    pub fn refer_to_mailbox(&mut self, ring: u64) -> bool {
        let mut is_any_guarded = false;
        for held in self.launches.iter().filter(|held| held.is_guarded) {
            FaultLog::refer_to_mailbox(&mut self.words[held.argument.clone()], ring);
            is_any_guarded = true;
        }
        is_any_guarded
    }
}
