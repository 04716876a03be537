//! Stable sorts, and top-k for a large k. A block sorts whole sequences in shared memory if they fit there. Longer ones
//! take a launch for each digit, and top-k first picks out the k items that it will sort.

pub mod radix;
pub mod sweep;

use smallvec::SmallVec;

use super::params::Params;
use super::source::Parts;
use super::{Choice, Launch, Limits, Schedule, UNROLL_COST, moves};
use crate::cuda::{self, Module};
use crate::fusion::{Fusion, Job, Pattern, Role};
use radix::{RADIX, Radix};
use sweep::{LOADS, Scratch, Sweep};

/// The threads of a block that sorts whole sequences, and the items that each holds, from the smallest tile up. The
/// larger blocks leave a thread 64 registers, which do not hold 16 items.
const SHORT_TILES: [(usize, usize); 3] = [(256, 4 * LOADS), (1024, 2 * LOADS), (1024, 3 * LOADS)];
/// The same, for keys of 64 bits.
const SHORT_WIDE_TILES: [(usize, usize); 3] = [(256, 2 * LOADS), (512, 2 * LOADS), (1024, 2 * LOADS)];
/// The static shared memory of such a block is less than this.
const SPARE_BYTES: usize = 1 << 10;
/// The fewest interleaved sequences that such a block takes if it can, so that it reads whole sectors.
const NEIGHBOURS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sort {
    radix: Radix,
    form: Form,
    cargo: Cargo,
    /// What each output of a sort is. Top-k has none.
    roles: SmallVec<[Role; 4]>,
    /// Whether other axes follow the one that is sorted.
    is_interleaved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form {
    /// Each item counts the items of its very short sequence that come before it.
    Counted,
    /// A block sorts whole sequences.
    Short,
    Long {
        /// The first launch that computes the items stores them for the others.
        keeps: bool,
        /// Only the best k items are sorted.
        selects: bool,
    },
}

/// What moves with each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cargo {
    Nothing,
    /// Its place in its sequence before the sort.
    Index,
    /// The value of this output.
    Output(usize),
}

/// The one other value moves with its key if it is small. Any more are computed at the end, from the index.
fn cargo_for(job: &Job, roles: &[Role]) -> Cargo {
    if job.fusion.pattern != Pattern::Sort {
        return if job.fusion.outputs.len() > 1 { Cargo::Output(1) } else { Cargo::Index };
    }
    let is_small = |output: usize| cuda::size_of(job.fusion.type_of(job.fusion.outputs[output])) <= size_of::<u64>();
    match Vec::from_iter((0..roles.len()).filter(|output| roles[*output] != Role::Key))[..] {
        [] => Cargo::Nothing,
        [output] if roles[output] == Role::Carried && is_small(output) => Cargo::Output(output),
        _ => Cargo::Index,
    }
}

pub fn choose(job: &Job, is_falling: bool, limits: &Limits, params: &mut Params) -> Choice {
    let (fusion, sequences, (_, key)) = (job.fusion, job.sequences(), job.fusion.ranked_output());
    let (count, length, is_sort) = (sequences.count(), sequences.length, fusion.pattern == Pattern::Sort);
    let (k, roles) = if is_sort { (length, job.roles()) } else { (job.along.k, SmallVec::new()) };
    let is_interleaved = sequences.inner > 1;
    let mut scratch = Scratch::new(length, params);
    params.number("elements", length);
    params.number("k", k);
    params.divisor("inner", sequences.inner);
    if !is_sort {
        params.number("pitch", job.along.pitch);
        params.number("first_index", job.first_index());
        params.extra_output("usize* indices;", job, 1);
    }

    if let Some((radix, form)) = short_form(job, is_falling, limits) {
        let most = if form == Form::Counted { usize::MAX } else { RADIX };
        // A block takes fewer sequences than it could, if that gives more SMs some work.
        let fewest = (radix.threads / length).max(if is_interleaved { NEIGHBOURS } else { 1 });
        let rows = (count / (limits.multiprocessors * limits.tuning.sort_blocks_per_sm)).max(fewest);
        let rows = rows.min(radix.tile() / length).min(most).min(count);
        params.number("sequences", count);
        params.divisor("length", length);
        params.divisor("rows", rows);
        let launch = Launch { shared_bytes: radix.shared_bytes(), ..Launch::new(count.div_ceil(rows), radix.threads) };
        let schedule = Sort { radix, form, cargo: Cargo::Index, roles, is_interleaved };
        return Choice::one_launch(Schedule::Sort(schedule), launch);
    }

    let cargo = cargo_for(job, &roles);
    let cargo_bytes = match cargo {
        Cargo::Nothing => 0,
        Cargo::Index if u32::try_from(length).is_ok() => size_of::<u32>(),
        Cargo::Index => size_of::<u64>(),
        Cargo::Output(output) => cuda::size_of(fusion.type_of(fusion.outputs[output])).next_power_of_two(),
    };
    let radix = sweep::radix(key, is_falling, cargo_bytes, limits);
    // Every launch must see the very keys that were counted. Those could differ between two copies of an approximate
    // function, and after a fault that ends a loop early.
    let keeps = fusion.cost() > UNROLL_COST || fusion.is_approximate() || fusion.has_open_loop();
    let (digits, selects, piece) = (key.size(), !is_sort, sweep::piece(radix, count, length, limits));
    let (blocks, mut selection) = (count * length.div_ceil(piece), Vec::new());
    if selects {
        params.number("round_counts", scratch.table(count * digits));
        let launch = |entry| Launch { entry, ..Launch::new(blocks, radix.threads) };
        selection.extend((0..digits).map(|round| (launch(3), round)).chain([(launch(4), 0)]));
    }
    let sweep =
        Sweep { radix, sequences: count, length: k, digits, starts_from_list: keeps || selects, delivers: true };
    let launches = sweep::launches(sweep.plan(selection, &mut scratch, limits, params), params);
    if selects {
        let kept = if keeps { sweep::capacity(job.count()) } else { 0 };
        params.number("input_piece", piece);
        params.number("tallies", scratch.table(2 * blocks));
        params.number("kept", scratch.take(kept * radix.item_bytes()));
        params.number("kept_capacity", kept);
    }
    let schedule = Sort { radix, form: Form::Long { keeps, selects }, cargo, roles, is_interleaved };
    Choice { schedule: Schedule::Sort(schedule), launches, scratch_bytes: scratch.bytes }
}

/// The smallest tile that holds a whole sequence, if any does.
fn short_form(job: &Job, is_falling: bool, limits: &Limits) -> Option<(Radix, Form)> {
    let ((_, key), length) = (job.fusion.ranked_output(), job.sequences().length);
    let radix = |threads, items| Radix { key, is_falling, cargo_bytes: size_of::<u16>(), threads, items };
    if length <= limits.tuning.sort_counted_row {
        return Some((radix(SHORT_TILES[0].0, 2 * LOADS), Form::Counted));
    }
    let wanted = length * job.sequences().inner.min(NEIGHBOURS);
    let tiles =
        if key.size() > 4 { SHORT_WIDE_TILES } else { SHORT_TILES }.map(|(threads, items)| radix(threads, items));
    let fitting = tiles.iter().filter(|radix| radix.shared_bytes() + SPARE_BYTES <= limits.shared_bytes_per_block);
    let radix = fitting.clone().find(|radix| radix.tile() >= wanted).or(fitting.clone().next_back())?;
    (radix.tile() >= length).then_some((*radix, Form::Short))
}

impl Sort {
    pub fn entry_suffixes(&self) -> &'static [&'static str] {
        const SELECTING: [&str; 5] = {
            let [clear, count, sort] = sweep::ENTRY_SUFFIXES;
            [clear, count, sort, "threshold_kernel", "select_kernel"]
        };
        match self.form {
            Form::Counted | Form::Short => &["rows_kernel"],
            Form::Long { selects: false, .. } => &sweep::ENTRY_SUFFIXES,
            Form::Long { selects: true, .. } => &SELECTING,
        }
    }

    pub fn parts(&self, fusion: &Fusion, module: &mut Module) -> Parts {
        let mut constants = self.radix.constants();
        constants.push(("LOADS", if fusion.cost() <= UNROLL_COST { LOADS } else { 1 }));
        constants.push(("IS_INTERLEAVED", self.is_interleaved.into()));
        let (summary, kernels) = match self.form {
            Form::Counted | Form::Short => {
                constants.push(("COUNTS", (self.form == Form::Counted).into()));
                ("A block sorts whole sequences in shared memory.", [include_str!("short.cu"), ""])
            }
            Form::Long { keeps, selects } => {
                constants.extend([("KEEPS", keeps.into()), ("SELECTS", selects.into())]);
                constants.extend([("DELIVERS", 1), ("HAS_ALL_DIGITS", 1)]);
                let selection = if selects { include_str!("select.cu") } else { "" };
                ("A radix sort reads and writes each item once for each digit.", [sweep::TEMPLATE, selection])
            }
        };
        let template = [radix::TEMPLATE, include_str!("values.cu"), kernels[0], kernels[1]].concat();
        let cargo = match self.cargo {
            Cargo::Nothing => "0".into(),
            Cargo::Index => "Cargo(element)".into(),
            Cargo::Output(output) => format!("bits_as<Cargo>({})", member(fusion, output)),
        };
        let key = member(fusion, fusion.ranked_output().0);
        Parts {
            library: moves::LIBRARY,
            declarations: self.radix.declarations(),
            values: vec![("KEY", key), ("CARGO", cargo), ("DELIVERY", self.delivery(fusion, module))],
            ..Parts::new(summary, self.radix.threads, &constants, &template)
        }
    }

    /// The body of `deliver`.
    fn delivery(&self, fusion: &Fusion, module: &mut Module) -> String {
        let mut read_as = |output: usize, part: &str| {
            format!("bits_as<{}>(item.{part})", module.ty(fusion.type_of(fusion.outputs[output])))
        };
        let computed = "result_at(p, sequence, item.cargo)";
        if fusion.pattern != Pattern::Sort {
            let index = match (self.cargo, fusion.outputs.len()) {
                (Cargo::Output(_), _) => "item.cargo".into(),
                (_, 1) => "p.first_index + item.cargo".into(),
                _ => format!("{computed}._1"),
            };
            return format!(
                "    const usize column = p.inner.split(sequence), at = (sequence * p.k + place) * p.pitch + column;\n    \
                 p.out0[at] = {}, p.indices[at] = {index};\n",
                read_as(0, "key")
            );
        }
        let computes = self.cargo == Cargo::Index && self.roles.contains(&Role::Carried);
        let mut body = format!("    Result result = {};\n", if computes { computed } else { "{}" });
        for (output, role) in self.roles.iter().enumerate() {
            let value = match role {
                Role::Key => read_as(output, "key"),
                Role::Index => "item.cargo".into(),
                Role::Carried if computes => continue,
                Role::Carried => read_as(output, "cargo"),
            };
            body += &format!("    {} = {value};\n", member(fusion, output));
        }
        body + "    store<1>(p, position_of(p, sequence, place), &result);\n"
    }
}

/// The text for one output's value in `result`.
fn member(fusion: &Fusion, output: usize) -> String {
    if fusion.outputs.len() == 1 { "result".into() } else { format!("result._{output}") }
}
