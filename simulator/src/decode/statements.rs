//! Walks a function's statements, and has `semantics` emit the steps of each instruction.

use crate::counts::Class;
use crate::emit::{Builder, Decoded, Operation, Scope, Symbol};
use crate::memory::address::PARAMETERS;
use crate::program::{Action, Extent, Guard};
use crate::ptx::{Function, Instruction, Space, Statement};
use crate::semantics;

impl<'a> Builder<'a> {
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
}
