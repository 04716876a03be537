//! Decides which memory each value of a loop's step is in, at every step.
//!
//! The step is given a few rotating buffers, which its values share as registers are shared. After
//! each turn those buffers are renamed among themselves, so that the results become the state with no
//! copy. That renaming is a permutation, so the planner can tell at once which memory the final state
//! will be in, and the loop's outputs serve as that memory from the start.
//!
//! The state is read through buffers of its own. Those first stand for the initial arrays, which are
//! never written, and later for a rotating buffer.

use kernelsmith_codegen::fusion::{Input, Pattern};
use kernelsmith_codegen::types::Type;
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocking::Roles;
use super::draft::DraftLoop;
use crate::backend::Role;
use crate::program::{Buffer, BufferId, Command, Pass, Place, Rename};

/// The buffers that one command touches.
#[derive(Default)]
pub struct Uses {
    pub reads: Vec<BufferId>,
    pub writes: Vec<BufferId>,
}

impl Uses {
    /// For each command, the buffers that it is the last to touch.
    pub fn endings(commands: &[Self]) -> Vec<Vec<BufferId>> {
        let mut seen = FxHashSet::default();
        let ending = |uses: &Self| {
            uses.writes.iter().chain(&uses.reads).copied().filter(|buffer| seen.insert(*buffer)).collect()
        };
        let mut endings: Vec<_> = commands.iter().rev().map(ending).collect();
        endings.reverse();
        endings
    }
}

/// Memory is only shared among values of one type. A loop's outputs may be the caller's own slices,
/// which must never be misaligned for a value, or hold one that is invalid for their type.
///
/// Nor is it shared between roles, because the passes of different roles do not run in the step's order.
type Class = (Type, usize, Option<Role>);

/// The rotating buffers, and which of them are free at the point that has been reached in the step.
#[derive(Default)]
struct Pool {
    all: Vec<BufferId>,
    free: FxHashMap<Class, Vec<BufferId>>,
    roles: Roles,
}

impl Pool {
    fn class(&self, buffer: BufferId, buffers: &[Buffer]) -> Class {
        (buffers[buffer].ty.clone(), buffers[buffer].count(), self.roles.get(&buffer).copied())
    }

    fn take_free(&mut self, like: BufferId, buffers: &[Buffer]) -> Option<BufferId> {
        self.free.get_mut(&self.class(like, buffers)).and_then(Vec::pop)
    }

    fn take(&mut self, like: BufferId, buffers: &mut Vec<Buffer>) -> BufferId {
        self.take_free(like, buffers).unwrap_or_else(|| {
            self.roles.extend(self.roles.get(&like).map(|role| (buffers.len(), *role)));
            buffers.push(buffers[like].clone());
            self.all.push(buffers.len() - 1);
            buffers.len() - 1
        })
    }

    fn release(&mut self, buffer: BufferId, buffers: &[Buffer]) {
        self.free.entry(self.class(buffer, buffers)).or_default().push(buffer);
    }
}

pub struct Rotation {
    /// The rotating buffer for each buffer that the draft's step writes.
    pub replacements: FxHashMap<BufferId, BufferId>,
    /// What happens after each turn.
    pub renames: Vec<Rename>,
    /// For each part of the state, the rotating buffer that holds it at the start of a turn. A part that
    /// only ever trades places with others has none.
    homes: Vec<Option<BufferId>>,
    /// For each rotating buffer, the one whose memory it takes over after a turn.
    sources: FxHashMap<BufferId, BufferId>,
    written: Vec<BufferId>,
}

/// Where a loop's memory comes from, in terms of the scope around it.
pub struct Memory {
    pub enter: Vec<Rename>,
    /// The outputs and the spare buffers that the loop writes.
    pub written: Vec<BufferId>,
    /// Each output that ends up as one of the initial arrays, with the place of that array.
    pub unchanged: Vec<(Place, BufferId)>,
    /// Whether each part of the state ends in the memory that it would start in, if that were a rotating buffer. The
    /// first turn is then like any other if the outputs are the initial arrays themselves.
    pub comes_home: bool,
}

impl DraftLoop {
    /// The part of the state that the step hands on, as it stands, to become this part.
    fn handed_on(&self, part: usize) -> Option<usize> {
        self.state.iter().position(|state| *state == self.step.results[part])
    }

    /// For how many turns a part of the state is one of the initial arrays. `None` means for ever.
    fn initial_turns(&self, part: usize) -> Option<usize> {
        let chain = std::iter::successors(Some(part), |part| self.handed_on(*part));
        Some(chain.take(self.state.len() + 1).count()).filter(|turns| *turns <= self.state.len())
    }
}

/// Follows `next` this many times, round a cycle that includes `start` or along a chain that is long enough.
fn follow(start: usize, times: usize, next: impl Fn(usize) -> usize) -> usize {
    let mut path = vec![start];
    while path.len() <= times {
        match next(path[path.len() - 1]) {
            again if again == start => break,
            further => path.push(further),
        }
    }
    path[times % path.len()]
}

impl Rotation {
    /// `uses` are those of the step's commands. Only a loop that will run as a wavefront has `roles`.
    pub fn new(draft: &mut DraftLoop, uses: &[Uses], roles: Roles, buffers: &mut Vec<Buffer>) -> Self {
        let (mut pool, endings) = (Pool { roles, ..Pool::default() }, Uses::endings(uses));
        let initial_turns: Vec<_> = (0..draft.state.len()).map(|part| draft.initial_turns(part)).collect();
        let homes: Vec<_> = draft
            .state
            .iter()
            .zip(&initial_turns)
            .map(|(state, turns)| turns.map(|_| pool.take(*state, buffers)))
            .collect();
        let mut holders: FxHashMap<_, _> =
            draft.state.iter().zip(&homes).filter_map(|(state, home)| Some((*state, (*home)?))).collect();
        let (state, results) = (&draft.state, &draft.step.results);
        for unread in state
            .iter()
            .filter(|state| !results.contains(state) && !endings.iter().any(|ending| ending.contains(state)))
        {
            pool.release(holders[unread], buffers);
        }

        let mut written = Vec::new();
        for ((command, uses), mut ending) in draft.step.commands.iter_mut().zip(uses).zip(endings) {
            ending.retain(|buffer| {
                !results.contains(buffer) && (holders.contains_key(buffer) || uses.writes.contains(buffer))
            });
            for &output in &uses.writes {
                if holders.contains_key(&output) {
                    continue;
                }
                let replaced = ending.iter().position(|input| {
                    pool.roles.get(input) == pool.roles.get(&output) && can_overwrite(command, *input, output, buffers)
                });
                let holder = match replaced.map(|index| ending.swap_remove(index)) {
                    Some(input) => {
                        if let Command::Launch(pass) = command
                            && pass.is_copy()
                        {
                            let part = state.iter().position(|state| *state == input);
                            pass.first_steps = Some(part.and_then(|part| initial_turns[part]).unwrap_or(0));
                        }
                        holders[&input]
                    }
                    None => pool.take(output, buffers),
                };
                holders.insert(output, holder);
                written.push(holder);
            }
            ending.iter().for_each(|buffer| pool.release(holders[buffer], buffers));
        }

        let moves = homes.iter().zip(results).filter_map(|(home, result)| Some(((*home)?, holders[result])));
        let sources = complete_permutation(moves.collect(), &pool, buffers);
        holders.retain(|buffer, _| !state.contains(buffer));
        let moved =
            pool.all.iter().map(|buffer| (*buffer, sources[buffer])).filter(|(buffer, source)| buffer != source);
        let handed =
            state.iter().zip(results).map(|(state, result)| (*state, holders.get(result).copied().unwrap_or(*result)));
        let renames = moved.chain(handed).map(|(buffer, from)| Rename { buffer, from: Place::Buffer(from) }).collect();
        Self { replacements: holders, renames, homes, sources, written }
    }

    /// Memory is named here by the rotating buffer that stands for it in the first turn.
    pub fn place_in_memory(&self, draft: &DraftLoop, turns: usize, buffers: &mut Vec<Buffer>) -> Memory {
        let (mut backing, mut unchanged) = (FxHashMap::default(), Vec::new());
        // Nobody can tell where a loop that has a test will end, so it copies its state to its outputs then.
        let outputs = if draft.count.is_some() { &[] } else { &draft.outputs[..] };
        for (part, (home, output)) in self.homes.iter().zip(outputs).enumerate() {
            match home.filter(|_| draft.initial_turns(part).is_some_and(|initial| initial <= turns)) {
                Some(home) => _ = backing.insert(follow(home, turns, |buffer| self.sources[&buffer]), *output),
                None => {
                    let initial = follow(part, turns, |part| draft.handed_on(part).expect("it is still initial"));
                    unchanged.push((draft.initial[initial], *output));
                }
            }
        }

        // A short loop does not reach all the memory that a long one would.
        let (is_written, mut reached) = (self.written.iter().collect::<FxHashSet<_>>(), Vec::new());
        for start in &self.written {
            let later = std::iter::successors(Some(self.sources[start]), |buffer| Some(self.sources[buffer]));
            reached.extend(
                [*start].into_iter().chain(later.take_while(|buffer| !is_written.contains(buffer))).take(turns),
            );
        }
        reached.sort_unstable();
        reached.dedup();
        let mut back = |memory: &BufferId| {
            *backing.entry(*memory).or_insert_with(|| {
                buffers.push(buffers[*memory].clone());
                buffers.len() - 1
            })
        };
        let written: Vec<_> = reached.iter().map(&mut back).collect();
        let rotating =
            reached.iter().zip(&written).map(|(buffer, from)| Rename { buffer: *buffer, from: Place::Buffer(*from) });
        let state =
            draft.state.iter().zip(&draft.initial).map(|(buffer, from)| Rename { buffer: *buffer, from: *from });
        let ends_at_home = |home: &Option<BufferId>| {
            home.is_some_and(|home| follow(home, turns, |buffer| self.sources[&buffer]) == home)
        };
        let comes_home = unchanged.is_empty() && draft.count.is_none() && self.homes.iter().all(ends_at_home);
        Memory { enter: rotating.chain(state).collect(), written, unchanged, comes_home }
    }
}

/// `sources` says where each home gets its memory from. Any other buffer keeps its own, or if a home has
/// taken that, gets the memory that a home of its class has given up.
fn complete_permutation(
    mut sources: FxHashMap<BufferId, BufferId>,
    Pool { all, roles, .. }: &Pool,
    buffers: &[Buffer],
) -> FxHashMap<BufferId, BufferId> {
    let (taken, mut given_up) =
        (sources.values().copied().collect::<FxHashSet<_>>(), Pool { roles: roles.clone(), ..Pool::default() });
    for home in all.iter().filter(|buffer| sources.contains_key(buffer) && !taken.contains(buffer)) {
        given_up.release(*home, buffers);
    }
    for buffer in all {
        sources.entry(*buffer).or_insert_with(|| match taken.contains(buffer) {
            true => given_up.take_free(*buffer, buffers).expect("a class has as many homes as results"),
            false => *buffer,
        });
    }
    sources
}

/// Whether a command reads a buffer only at the position where it writes an output like it.
fn can_overwrite(command: &Command, input: BufferId, output: BufferId, buffers: &[Buffer]) -> bool {
    let Command::Launch(pass) = command else { return false };
    let Pass { fusion, feeds, .. } = &**pass;
    let mut reads = fusion.inputs.iter().zip(feeds).filter(|(_, feed)| feed.place == Place::Buffer(input)).peekable();
    matches!(fusion.pattern, Pattern::Map | Pattern::Stencil)
        && buffers[input] == buffers[output]
        && reads.peek().is_some()
        && !pass.writes_parts()
        && reads.all(|(input, feed)| matches!(input, Input::Array(_)) && !feed.is_viewed)
}
