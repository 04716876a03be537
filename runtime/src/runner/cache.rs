//! Keeps programs by the structure of their graphs, because planning takes longer than a small call's work.
//!
//! Each thread has a cache of its own, so a warm call takes no lock for it.

use std::cell::{Cell, RefCell};
use std::hash::Hasher;
use std::rc::Rc;

use kernelsmith_codegen::schedule::WIDEST_ACCESS;
use kernelsmith_codegen::types::Type;
use rustc_hash::{FxHashMap, FxHasher};

use crate::backend::Memo;
use crate::graph::node::Component;
use crate::graph::structure::Structure;
use crate::planner::{Target, plan};
use crate::program::{Arguments, Program};
use crate::{Device, Result};

/// A cache starts afresh when its structures pass this many words, which is about 10,000 passes.
const MAX_WORDS: usize = 1 << 18;
/// What a program takes besides its passes is counted as this many words.
const OVERHEAD_WORDS: usize = 64;
/// How many alignments of its arguments a program remembers having loaded modules for.
const MAX_ALIGNMENTS: usize = 64;

pub struct Cached {
    pub program: Program,
    /// The part of the structure that is not in the words.
    types: Vec<Type>,
    memos: Cell<Vec<Memo>>,
    loaded_alignments: RefCell<Vec<u64>>,
}

#[derive(Default)]
struct Cache {
    programs: FxHashMap<Box<[usize]>, Rc<Cached>>,
    words: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// `structure` has read the roots. This adds to its words what the plan needs to know of the device.
#[inline]
pub(super) fn program_for(roots: &[Component], structure: &mut Structure, device: &Device) -> Rc<Cached> {
    structure.words.push(match device.card() {
        Some(card) => !(card.serial() as usize),
        // The depth of a wavefront depends on how many threads share it.
        None if structure.has_loop => rayon::current_num_threads(),
        None => 0,
    });
    // A destructor of a thread-local value may run a kernel after the cache has gone.
    let known = CACHE.try_with(|cache| cache.borrow().programs.get(&structure.words[..]).cloned()).ok().flatten();
    known.filter(|known| known.types == structure.types).unwrap_or_else(|| plan_and_keep(roots, structure, device))
}

#[cold]
fn plan_and_keep(roots: &[Component], structure: &Structure, device: &Device) -> Rc<Cached> {
    let (program, types) = (plan(roots, structure, Target::of(device)), structure.types.clone());
    let cached = Rc::new(Cached { program, types, memos: Cell::default(), loaded_alignments: RefCell::default() });
    let words = structure.words.len() + OVERHEAD_WORDS;
    let _ = CACHE.try_with(|cache| {
        let cache = &mut *cache.borrow_mut();
        if words <= MAX_WORDS {
            if cache.words + words > MAX_WORDS {
                *cache = Cache::default();
            }
            cache.words += words;
            cache.programs.insert(structure.words[..].into(), cached.clone());
        }
    });
    cached
}

impl Cached {
    /// Lends a memo for each pass. While a thread waits for others, rayon may give it a task that runs
    /// this same program, and that run then starts with empty memos.
    #[inline]
    pub fn with_memos<T>(&self, run: impl FnOnce(&mut [Memo]) -> T) -> T {
        let mut memos = self.memos.take();
        if memos.is_empty() {
            memos.resize_with(self.program.pass_count, || None);
        }
        let outcome = run(&mut memos);
        self.memos.set(memos);
        outcome
    }

    /// Calls `load` unless it has succeeded for arguments that were aligned in the same way.
    #[inline]
    pub fn once_for_alignment(&self, arguments: Arguments, load: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut hasher = FxHasher::default();
        arguments.arrays.iter().chain(arguments.targets).for_each(|address| hasher.write_u64(address % WIDEST_ACCESS));
        let alignment = hasher.finish();
        if !self.loaded_alignments.borrow().contains(&alignment) {
            load()?;
            let known = &mut *self.loaded_alignments.borrow_mut();
            known.insert(0, alignment);
            known.truncate(MAX_ALIGNMENTS);
        }
        Ok(())
    }
}
