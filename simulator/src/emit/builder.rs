//! Collects a kernel's steps, labels and registers.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::scope::Scope;
use crate::program::{Action, Edge, Extent, Guard, Preset, Register, Step};
use crate::ptx::Module;

pub type Decoded<T = ()> = Result<T, String>;

/// A module whose global and constant variables have their addresses.
pub struct Linked<'a> {
    pub source: Arc<str>,
    pub syntax: &'a Module<'a>,
    pub architecture: u32,
    pub addresses: FxHashMap<&'a str, u64>,
}

/// A function that is being inlined.
pub struct Frame<'a> {
    pub name: &'a str,
    /// The scopes before this one are the callers', and hidden.
    pub first_scope: usize,
    pub return_label: usize,
}

pub struct Builder<'a> {
    pub module: &'a Linked<'a>,
    pub steps: Vec<Step>,
    /// The position of each label. Until `flow` links them, edges hold indices into this.
    pub labels: Vec<usize>,
    pub register_count: Register,
    pub predicates: Vec<std::ops::Range<Register>>,
    pub presets: FxHashMap<Preset, Register>,
    pub parameters: Vec<Extent>,
    pub shared: Vec<Extent>,
    /// Shared variables by their declaration's address, so that inlining does not copy them.
    pub shared_addresses: FxHashMap<usize, u64>,
    pub local_bytes: usize,
    pub local_in_use: usize,
    pub scopes: Vec<Scope<'a>>,
    pub frames: Vec<Frame<'a>>,
    pub line: u32,
    /// The mask of bytes that the next load really uses, if a pragma has given one.
    pub used_bytes: Option<u32>,
}

impl<'a> Builder<'a> {
    /// The register that holds the carry flag.
    pub const CARRY: Register = 0;

    pub fn new(module: &'a Linked<'a>) -> Self {
        Self {
            module,
            steps: Vec::new(),
            labels: Vec::new(),
            register_count: Self::CARRY + 1,
            predicates: Vec::new(),
            presets: FxHashMap::default(),
            parameters: Vec::new(),
            shared: vec![Extent::default()],
            shared_addresses: FxHashMap::default(),
            local_bytes: 0,
            local_in_use: 0,
            scopes: Vec::new(),
            frames: Vec::new(),
            line: 0,
            used_bytes: None,
        }
    }

    pub fn emit(&mut self, action: Action, guard: Option<Guard>, inputs: &[Register], outputs: &[Register]) {
        let (inputs, outputs) = (inputs.into(), outputs.into());
        self.steps.push(Step { action, guard, inputs, outputs, class: None, rank: 0, line: self.line });
    }

    pub fn jump(&mut self, labels: &[usize], guard: Option<Guard>, inputs: &[Register]) {
        let edges = labels.iter().map(|&target| Edge { target, rank: 0 }).collect();
        self.emit(Action::Jump(edges), guard, inputs, &[]);
    }

    pub fn new_label(&mut self) -> usize {
        self.labels.push(0);
        self.labels.len() - 1
    }

    /// Paths merge only at jumps, so falling into a label is a jump too.
    pub fn place_label(&mut self, label: usize) {
        self.jump(&[label], None, &[]);
        self.labels[label] = self.steps.len();
    }

    pub fn new_register(&mut self) -> Register {
        self.register_count += 1;
        self.register_count - 1
    }

    pub fn preset(&mut self, preset: Preset) -> Register {
        if let Some(&register) = self.presets.get(&preset) {
            return register;
        }
        let register = self.new_register();
        self.presets.insert(preset, register);
        register
    }

    pub fn constant(&mut self, bits: u64) -> Register {
        self.preset(Preset::Constant(bits))
    }
}
