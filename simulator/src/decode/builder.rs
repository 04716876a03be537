//! Walks a function's statements and collects the steps.

use rustc_hash::FxHashMap;

use super::calls::Frame;
use super::symbols::{Scope, Symbol};
use super::{Decoded, Linked, Operation};
use crate::counts::Class;
use crate::memory::address::PARAMETERS;
use crate::program::{Action, Edge, Extent, Guard, Preset, Register, Step};
use crate::ptx::{Function, Instruction, Space, Statement};
use crate::semantics;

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
    /// From a pragma, for the next load.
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

    pub fn kernel(&mut self, function: &'a Function<'a>) -> Decoded {
        let mut scope = Scope::default();
        for parameter in &function.parameters {
            let extent = Extent::after(&self.parameters, parameter.size, parameter.alignment);
            scope.declare(parameter.name, Symbol::Variable(Space::Param, PARAMETERS + extent.offset as u64));
            self.parameters.push(extent);
        }
        self.scope(scope, &function.body)?;
        self.emit(Action::Exit, None, &[], &[]);
        Ok(())
    }

    pub fn scope(&mut self, mut scope: Scope<'a>, statements: &'a [Statement<'a>]) -> Decoded {
        // A branch may name a label that comes later.
        for statement in statements {
            match statement {
                Statement::Label(name) => scope.declare(name, Symbol::Label(self.new_label())),
                Statement::BranchTargets(name, labels) => scope.declare(name, Symbol::BranchTargets(labels)),
                _ => {}
            }
        }
        self.scopes.push(scope);
        let local_in_use = self.local_in_use;
        for statement in statements {
            match statement {
                Statement::Registers(name, count, ty) => self.declare_registers(name, *count, *ty),
                Statement::Variable(variable) => self.declare_variable(variable)?,
                Statement::Label(name) => {
                    let label = self.label(name)?;
                    self.place_label(label);
                }
                Statement::BranchTargets(..) => {}
                Statement::UsedBytes(mask) => self.used_bytes = Some(*mask),
                Statement::Scope(inner) => self.scope(Scope::default(), inner)?,
                Statement::Instruction(instruction) => self.instruction(instruction)?,
            }
        }
        self.local_in_use = local_in_use;
        self.scopes.pop();
        Ok(())
    }

    fn instruction(&mut self, instruction: &'a Instruction<'a>) -> Decoded {
        self.line = instruction.line;
        let guard = match instruction.guard {
            Some((name, negated)) => Some(Guard { predicate: self.register(name)?, negated }),
            None => None,
        };
        let class = if matches!(instruction.opcode, "call" | "call.uni") {
            self.call(&instruction.operands, guard)?;
            Class::Control
        } else {
            let mut operation = Operation::new(self, instruction, guard);
            let class = semantics::decode(&mut operation)?;
            operation.finish()?;
            class
        };
        if let Some(last) = self.steps.last_mut() {
            last.class = Some(class);
        }
        self.used_bytes = None;
        Ok(())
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
