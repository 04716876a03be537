//! Inlines calls, so that the machine needs no call stack.

use crate::emit::{Builder, Decoded, Frame, Scope, Symbol};
use crate::program::{Access, Action, Guard, Register, Strength};
use crate::ptx::{Kind, Operand, Space, Type};

impl<'a> Builder<'a> {
    pub fn call(&mut self, operands: &[Operand], guard: Option<Guard>) -> Decoded {
        use Operand::{List, Name};
        let (results, name, arguments): (&[_], _, &[_]) = match operands {
            [List(results), Name(name, 0), List(arguments)] => (results, name, arguments),
            [List(results), Name(name, 0)] => (results, name, &[]),
            [Name(name, 0), List(arguments)] => (&[], name, arguments),
            [Name(name, 0)] => (&[], name, &[]),
            _ => return Err("only direct calls are simulated".into()),
        };
        let (results, arguments) = (self.variables(results)?, self.variables(arguments)?);
        match (*name, &arguments[..]) {
            ("vprintf", &[format, values]) => {
                let inputs = [self.read_argument(format, 64), self.read_argument(values, 64)];
                self.emit(Action::Print, guard, &inputs, &[]);
                Ok(())
            }
            ("__assertfail", &[text, file, line, ..]) => {
                let inputs = [(text, 64), (file, 64), (line, 32)].map(|(at, bits)| self.read_argument(at, bits));
                self.emit(Action::FailedAssertion, guard, &inputs, &[]);
                Ok(())
            }
            _ => self.inline(name, &[results, arguments].concat(), guard),
        }
    }

    fn inline(&mut self, name: &str, addresses: &[u64], guard: Option<Guard>) -> Decoded {
        let function = self.module.syntax.functions.iter().find(|function| function.name == name);
        let function = function.ok_or_else(|| format!("the module does not define `{name}`"))?;
        if self.frames.iter().any(|frame| frame.name == name) {
            return Err(format!("`{name}` is recursive, which is not simulated"));
        }
        if addresses.len() != function.results.len() + function.parameters.len() {
            return Err(format!("the call does not match the parameters of `{name}`"));
        }
        let mut scope = Scope::default();
        for (formal, &address) in function.results.iter().chain(&function.parameters).zip(addresses) {
            scope.declare(formal.name, Symbol::Variable(Space::Param, address));
        }
        let return_label = self.new_label();
        if let Some(guard) = guard {
            self.jump(&[return_label], Some(Guard { negated: !guard.negated, ..guard }), &[]);
        }
        self.frames.push(Frame { name: function.name, first_scope: self.scopes.len(), return_label });
        self.scope(scope, &function.body)?;
        self.frames.pop();
        self.place_label(return_label);
        Ok(())
    }

    fn variables(&mut self, operands: &[Operand]) -> Decoded<Vec<u64>> {
        let mut address = |operand: &Operand| {
            if let Operand::Name(name, 0) = operand
                && let Symbol::Variable(Space::Param, address) = self.symbol(name)?
            {
                return Ok(address);
            }
            Err("a call's arguments must be `.param` variables".into())
        };
        operands.iter().map(&mut address).collect()
    }

    fn read_argument(&mut self, address: u64, bits: u32) -> Register {
        let element = Type::new(Kind::Unsigned, bits);
        let access =
            Access { space: Space::Param, offset: 0, element, count: 1, strength: Strength::Weak, acquires: false };
        let (address, value) = (self.constant(address), self.new_register());
        self.emit(Action::Load(access, u32::MAX), None, &[address], &[value]);
        value
    }
}
