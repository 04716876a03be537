//! The one struct that a kernel takes. Each field is declared and filled by the same call, so the
//! two sides cannot drift apart. Every field is a whole number of 8-byte words.

use smallvec::SmallVec;

use super::streams::{Access, Streams};
use crate::Unsupported;
use crate::cuda::Module;
use crate::encoding::{AxisCode, FaultLog};
use crate::fusion::{Edge, Input, Job, Operand, Stepwise};
use crate::types::Type;

/// The largest argument that every driver accepts.
const MAX_BYTES: usize = 4096;

pub struct Params {
    /// Whether indices have 64 bits, and not 32.
    pub wide: bool,
    words: SmallVec<[u64; 48]>,
    pub guarded: bool,
    scratch_word: Option<usize>,
    /// The word that holds the number of a time block's first step.
    first_step_word: Option<usize>,
    /// The word that holds the address of each output that the fusion does not compute, and that output's number.
    extra_outputs: SmallVec<[(usize, usize); 2]>,
    /// The first of the words that differ from launch to launch, and their values for each launch.
    rounds: (usize, Vec<Vec<u64>>),
    /// The first word of each input, and then of each output.
    places: SmallVec<[u16; 8]>,
    /// The module, and the declarations of the fields so far. They exist only while source is being generated.
    declaring: Option<Box<(Module, String)>>,
}

impl Params {
    pub fn new(job: &Job, module: Option<Module>) -> Self {
        let declaring = module.map(|module| Box::new((module, String::new())));
        let guarded = job.fusion.is_guarded();
        let mut params = Self {
            wide: false,
            words: SmallVec::new(),
            guarded,
            scratch_word: None,
            first_step_word: None,
            extra_outputs: SmallVec::new(),
            rounds: (0, Vec::new()),
            places: SmallVec::new(),
            declaring,
        };
        if guarded {
            params.field(|_| "FaultLog log;".into(), [0; FaultLog::WORDS]);
        }
        params
    }

    /// Adds a field. `declare` gives its declaration, and is called only while source is being generated.
    pub fn field(&mut self, declare: impl FnOnce(&mut Module) -> String, words: impl IntoIterator<Item = u64>) {
        if let Some((module, text)) = self.declaring.as_deref_mut() {
            *text += &format!("    {}\n", declare(module));
        }
        self.words.extend(words);
    }

    pub fn number(&mut self, name: &str, value: usize) {
        self.field(|_| format!("usize {name};"), [value as u64]);
    }

    pub fn divisor(&mut self, name: &str, value: usize) {
        self.field(|_| format!("Divisor {name};"), self.divisor_words(value));
    }

    /// The fields of a `Divisor`, which lets a thread divide by `value` with a multiply and a shift.
    pub fn divisor_words(&self, value: usize) -> [u64; 3] {
        let value = value.max(1) as u128;
        let (shift, bits) = (value.next_power_of_two().ilog2(), if self.wide { 64 } else { 32 });
        let magic = (((1 << shift) - value) << bits) / value + 1;
        [value as u64, magic as u64, shift.into()]
    }

    /// Adds a pointer to the scratch memory, whose address is not known until the launch.
    pub fn scratch(&mut self, declaration: &str) {
        self.scratch_word = Some(self.words.len());
        self.field(|_| declaration.into(), [0]);
    }

    pub fn first_step(&mut self, job: &Job) {
        self.first_step_word = Some(self.words.len());
        self.field(|_| "usize first_step, first_row;".into(), first_step_words(job));
    }

    /// Adds what orders the faults of a stretch, if the job can have any.
    pub fn ranks(&mut self, job: &Job) {
        if let Some(stretch) = job.stretch.filter(|_| job.fusion.can_fail()) {
            let ranks = stretch.ranks.iter().map(|rank| *rank as u64);
            self.field(|_| format!("usize ranks[{}];", stretch.ranks.len()), ranks);
        }
    }

    /// Adds the address of an output that the schedule writes for itself.
    pub fn extra_output(&mut self, declaration: &str, job: &Job, output: usize) {
        self.extra_outputs.push((self.words.len(), output));
        self.field(|_| declaration.into(), [job.outputs[output]]);
    }

    /// Adds fields that differ from launch to launch. `rounds` has their words for each launch.
    pub fn rounds(&mut self, declaration: &str, rounds: Vec<Vec<u64>>) {
        let (first, words) = (self.words.len(), rounds[0].len());
        self.field(|_| declaration.into(), std::iter::repeat_n(0, words));
        self.rounds = (first, rounds);
    }

    /// Adds the fields for every input and output. They come after the schedule's own fields.
    pub fn operands(&mut self, job: &Job, streams: &Streams) -> Result<(), Unsupported> {
        let fusion = job.fusion;
        if streams.rank() > 1 {
            let extents: SmallVec<[u64; 16]> =
                streams.shape[1..].iter().flat_map(|length| self.divisor_words(*length)).collect();
            self.field(|_| format!("Divisor extent[{}];  // of each axis but the first", streams.rank() - 1), extents);
        }
        let mut layouts = streams.accesses.iter().zip(&streams.strides);
        for (index, (input, operand)) in fusion.inputs.iter().zip(job.operands).enumerate() {
            let declare = |module: &mut Module| {
                let name = fusion.input_name(index).map(|name| format!("  // {}", crate::cuda::identifier(name)));
                format!("{} in{index};{}", field_type(input, module), name.unwrap_or_default())
            };
            self.places.push(self.words.len() as u16);
            self.field(declare, input_words(index, input, operand));
            let strides = match input {
                Input::Window(..) => Some(operand.strides),
                _ if input.is_stream() => {
                    layouts.next().filter(|(access, _)| **access != Access::Dense).map(|it| &it.1[..])
                }
                _ => None,
            };
            if let Some(strides) = strides {
                self.field(
                    |_| format!("isize stride{index}[{}];", strides.len()),
                    strides.iter().map(|stride| *stride as u64),
                );
            }
        }
        for (index, (output, address)) in fusion.outputs.iter().zip(job.outputs).enumerate() {
            let element = match fusion.type_of(*output) {
                Type::View(element, _) => element,
                value => value,
            };
            self.places.push(self.words.len() as u16);
            self.field(|module| format!("{}* out{index};", module.ty(element)), [*address]);
            if let Some(strides) = streams.output_strides.get(index) {
                let words = strides.iter().map(|stride| *stride as u64);
                self.field(|_| format!("usize pitch{index}[{}];", strides.len()), words);
            }
        }
        match 8 * self.words.len() {
            bytes if bytes > MAX_BYTES => Err(Unsupported(format!(
                "its arguments take {bytes} bytes, and a launch holds {MAX_BYTES}; pass large values as arrays"
            ))),
            _ => Ok(()),
        }
    }

    pub fn rebind(&mut self, job: &Job) {
        let (inputs, outputs) = self.places.split_at(job.operands.len());
        for (index, ((input, operand), place)) in job.fusion.inputs.iter().zip(job.operands).zip(inputs).enumerate() {
            let words = &mut self.words[usize::from(*place)..];
            match input {
                Input::Array(_) | Input::View(..) | Input::Rows(_) | Input::Stepwise(..) => words[0] = operand.address,
                Input::Constant(_) | Input::Position | Input::StepNumber | Input::Window(..) | Input::Halo(..) => {
                    words.iter_mut().zip(&input_words(index, input, operand)).for_each(|(word, new)| *word = *new)
                }
            }
        }
        outputs.iter().zip(job.outputs).for_each(|(place, address)| self.words[usize::from(*place)] = *address);
        if let Some(word) = self.first_step_word {
            self.words[word..][..2].copy_from_slice(&first_step_words(job));
        }
        for &(word, output) in &self.extra_outputs {
            self.words[word] = job.outputs[output];
        }
    }

    /// Fills in what only a particular launch knows, and gives the finished words.
    pub fn complete(&mut self, launch: usize, scratch: u64, log: FaultLog) -> &[u64] {
        if let Some(round) = self.rounds.1.get(launch) {
            self.words[self.rounds.0..][..round.len()].copy_from_slice(round);
        }
        if self.guarded {
            self.words[..FaultLog::WORDS].copy_from_slice(&log.words());
        }
        if let Some(word) = self.scratch_word {
            self.words[word] = scratch;
        }
        &self.words
    }

    pub fn into_declaration(self) -> (Module, String) {
        let (module, fields) = *self.declaring.expect("made with a module");
        (module, format!("struct Params {{\n{fields}}};\nstatic_assert(sizeof(Params) == {});\n", 8 * self.words.len()))
    }
}

/// The number of a time block's first step, and that step's row in the stretch's tables.
fn first_step_words(job: &Job) -> [u64; 2] {
    [job.steps.start, job.stretch.map_or(0, |stretch| job.steps.start % stretch.length)].map(|value| value as u64)
}

fn field_type(input: &Input, module: &mut Module) -> String {
    let element = module.ty(input.element());
    match input {
        Input::Constant(_) => format!("alignas(8) {element}"),
        Input::Array(_) => format!("const {element}*"),
        Input::Position | Input::StepNumber => element,
        Input::View(_, rank) => format!("View<{element}, {rank}>"),
        Input::Rows(_) => format!("View<{element}, 2>"),
        Input::Stepwise(_, Stepwise::Table | Stepwise::Values) => format!("const {element}*"),
        Input::Stepwise(_, Stepwise::Sampled(_) | Stepwise::Updated { .. }) => "const usize*".into(),
        Input::Stepwise(_, Stepwise::Tapped { rank, .. }) => format!("Tapped<{element}, {rank}>"),
        Input::Window(_, radius) | Input::Halo(_, radius, _) => format!("Field<{element}, {}>", radius.len()),
    }
}

fn input_words(index: usize, input: &Input, operand: &Operand) -> SmallVec<[u64; 16]> {
    fn pack(bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks(8).map(|chunk| chunk.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte)))
    }
    // C gives one byte even to a value that has none in Rust, so its field takes a word.
    let bytes = if input.element().size() == 0 { &[0] } else { operand.bytes };
    let mut words = SmallVec::new();
    words.extend((!matches!(input, Input::Constant(_))).then_some(operand.address));
    match input {
        // The view's own address is zero, so that the address of an element tells its cell.
        Input::Stepwise(ty, Stepwise::Tapped { rank, .. }) => words.extend(input_words(
            index,
            &Input::View(ty.clone(), *rank),
            &Operand { address: 0, ..operand.clone() },
        )),
        Input::Array(_) | Input::Position | Input::StepNumber | Input::Stepwise(..) => {}
        Input::Constant(_) => words.extend(pack(bytes)),
        Input::View(..) | Input::Rows(_) => {
            // The schedule of a pairwise fold finds each item of a batch for itself.
            let batch = if let Input::Rows(_) = input { operand.shape.len() - 2 } else { 0 };
            words.extend(operand.shape[batch..].iter().map(|length| *length as u64));
            words.extend(operand.strides[batch..].iter().map(|stride| *stride as u64));
            // C has no empty arrays, so rank 0 keeps room for one axis.
            words.resize(words.len().max(3), 0);
            words.push(AxisCode::first_of(index).word());
        }
        Input::Window(..) | Input::Halo(..) => {
            words.push(operand.edges.iter().rev().fold(0, |word, edge| word << 8 | u64::from(edge.code())));
            let aprons = |edges: &[Edge]| edges.iter().rev().fold(0, |word, edge| word << 16 | edge.apron() as u64);
            let (first, rest) = operand.edges.split_at(operand.edges.len().min(4));
            words.extend([aprons(first), aprons(rest)]);
            words.extend(pack(bytes));
        }
    }
    words
}
