//! One instruction as `semantics` sees it: modifiers to take, operands to read, steps to emit.

use std::array::from_fn;

use super::builder::{Builder, Decoded};
use super::scope::Symbol;
use crate::lanes::{Lanes, WARP_SIZE};
use crate::memory::address::{PARAMETERS, to_generic};
use crate::program::{Action, Extent, Guard, Register};
use crate::ptx::{Instruction, Operand, Space, Type};

pub struct Operation<'a, 'b> {
    builder: &'b mut Builder<'a>,
    pub name: &'a str,
    pub operands: &'a [Operand<'a>],
    opcode: &'a str,
    /// The modifiers that have not been taken yet. If one is left over, the instruction is unknown.
    modifiers: Vec<&'a str>,
    literal_type: Option<Type>,
    guard: Option<Guard>,
    /// Registers from this one on are the instruction's own temporaries.
    first_temporary: Register,
}

impl Builder<'_> {
    /// Emits a step that applies `function` in each lane, and returns the result's register.
    /// Inactive lanes are computed too, so `function` must accept any bits.
    pub fn compute<const N: usize>(
        &mut self,
        inputs: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Register {
        let compute = move |file: &[Lanes], inputs: &[Register]| {
            let rows: [&Lanes; N] = from_fn(|index| &file[inputs[index] as usize]);
            let mut result = [0; WARP_SIZE];
            for (lane, slot) in result.iter_mut().enumerate() {
                *slot = function(from_fn(|index| rows[index][lane]));
            }
            result
        };
        let result = self.new_register();
        self.emit(Action::Compute(Box::new(compute)), None, &inputs, &[result]);
        result
    }
}

impl<'a, 'b> Operation<'a, 'b> {
    pub const CARRY: Register = Builder::CARRY;

    pub fn new(builder: &'b mut Builder<'a>, instruction: &'a Instruction<'a>, guard: Option<Guard>) -> Self {
        let mut modifiers = Vec::from_iter(instruction.opcode.split('.'));
        Self {
            name: modifiers.remove(0),
            operands: &instruction.operands,
            opcode: instruction.opcode,
            literal_type: modifiers.iter().rev().find_map(|word| Type::named(word)),
            modifiers,
            guard,
            first_temporary: builder.register_count,
            builder,
        }
    }

    pub fn finish(self) -> Decoded {
        if self.modifiers.is_empty() { Ok(()) } else { Err(self.unknown()) }
    }

    pub fn unknown(&self) -> String {
        format!("the simulator does not know the instruction `{}` with these operands", self.opcode)
    }

    pub fn require_architecture(&self, needed: u32) -> Decoded {
        if self.builder.module.architecture < needed {
            return Err(format!("`{}` needs sm_{needed}", self.opcode));
        }
        Ok(())
    }

    /// Takes the first modifier that `recognise` accepts.
    pub fn take_with<T>(&mut self, recognise: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) =
            self.modifiers.iter().enumerate().find_map(|(index, word)| Some((index, recognise(word)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub fn take(&mut self, modifier: &str) -> bool {
        self.take_any(&[modifier]).is_some()
    }

    pub fn take_any(&mut self, modifiers: &[&str]) -> Option<&'a str> {
        self.take_with(|word| modifiers.contains(&word).then_some(word))
    }

    pub fn choose<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take_with(|word| choices.iter().find(|(name, _)| *name == word).map(|&(_, value)| value))
    }

    pub fn take_type(&mut self) -> Decoded<Type> {
        self.take_with(Type::named).ok_or_else(|| self.unknown())
    }

    pub fn take_space(&mut self) -> Space {
        self.take_with(Space::named).unwrap_or(Space::Generic)
    }

    pub fn used_bytes(&self) -> u32 {
        self.builder.used_bytes.unwrap_or(u32::MAX)
    }

    pub fn is_float(&self) -> bool {
        self.literal_type.is_some_and(Type::is_float)
    }

    pub fn operand(&self, index: usize) -> Decoded<&'a Operand<'a>> {
        self.operands.get(index).ok_or_else(|| self.unknown())
    }

    /// The members of a vector or pair, or else the operand alone.
    pub fn elements(&self, index: usize) -> Decoded<&'a [Operand<'a>]> {
        Ok(match self.operand(index)? {
            Operand::List(elements) => elements,
            single => std::slice::from_ref(single),
        })
    }

    pub fn literal(&self, index: usize) -> Decoded<u64> {
        self.operand(index)?.literal(None).ok_or_else(|| self.unknown())
    }

    pub fn is_predicate(&mut self, index: usize) -> bool {
        let Some(&(Operand::Name(name, _) | Operand::Negated(name))) = self.operands.get(index) else {
            return false;
        };
        let register = self.builder.register(name);
        register.is_ok_and(|register| self.builder.predicates.iter().any(|range| range.contains(&register)))
    }

    pub fn constant(&mut self, bits: u64) -> Register {
        self.builder.constant(bits)
    }

    pub fn read(&mut self, operand: &Operand) -> Decoded<Register> {
        if let Some(bits) = operand.literal(self.literal_type) {
            return Ok(self.constant(bits));
        }
        match *operand {
            Operand::Negated(name) => {
                let predicate = self.builder.register(name)?;
                Ok(self.compute([predicate], |[predicate]| !predicate))
            }
            Operand::Name(name, offset) => match self.builder.symbol(name)? {
                Symbol::Register(register) if offset == 0 => Ok(register),
                Symbol::Variable(_, address) => Ok(self.constant(address.wrapping_add_signed(offset))),
                _ => Err(self.unknown()),
            },
            _ => Err(self.unknown()),
        }
    }

    pub fn input(&mut self, index: usize) -> Decoded<Register> {
        self.read(self.operand(index)?)
    }

    /// All the operands after the destination, which must number `N`.
    pub fn inputs<const N: usize>(&mut self) -> Decoded<[Register; N]> {
        self.input_list()?.try_into().map_err(|_| self.unknown())
    }

    pub fn input_list(&mut self) -> Decoded<Vec<Register>> {
        (1..self.operands.len()).map(|index| self.input(index)).collect()
    }

    /// The registers of the destination, with a scratch one for each `_`.
    pub fn outputs(&mut self) -> Decoded<Vec<Register>> {
        let elements = self.elements(0)?.iter();
        elements
            .map(|element| match *element {
                Operand::Name("_", 0) => Ok(self.builder.new_register()),
                Operand::Name(name, 0) => self.builder.register(name),
                _ => Err(self.unknown()),
            })
            .collect()
    }

    /// The base register and offset of `[base + offset]`.
    pub fn address(&mut self, index: usize, space: Space) -> Decoded<(Register, i64)> {
        let Operand::Address(inner) = self.operand(index)? else {
            return Err(self.unknown());
        };
        let Operand::Name(name, offset) = **inner else {
            return Ok((self.read(inner)?, 0));
        };
        let base = match self.builder.symbol(name)? {
            Symbol::Variable(home, address) if space == Space::Generic => self.constant(to_generic(home, address)),
            _ => self.read(&Operand::Name(name, 0))?,
        };
        Ok((base, offset))
    }

    /// The offset of `[parameter + offset]`, if that many bytes there are within the parameters.
    pub fn parameter_offset(&mut self, index: usize, bytes: usize) -> Option<usize> {
        if let Ok(Operand::Address(inner)) = self.operand(index)
            && let Operand::Name(name, offset) = **inner
            && let Ok(Symbol::Variable(Space::Param, address)) = self.builder.symbol(name)
        {
            let offset = address.wrapping_add_signed(offset).checked_sub(PARAMETERS)? as usize;
            let fits = offset + bytes <= Extent::end_of(&self.builder.parameters);
            return (fits && offset.is_multiple_of(bytes)).then_some(offset);
        }
        None
    }

    pub fn compute<const N: usize>(
        &mut self,
        inputs: [Register; N],
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Register {
        self.builder.compute(inputs, function)
    }

    /// Computes from all the operands after the destination.
    pub fn map<const N: usize>(
        &mut self,
        function: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Decoded<Register> {
        let inputs = self.inputs()?;
        Ok(self.compute(inputs, function))
    }

    /// Writes one value to each register of the destination.
    pub fn write(&mut self, values: &[Register]) -> Decoded {
        let outputs = self.outputs()?;
        if outputs.len() != values.len() {
            return Err(self.unknown());
        }
        // The last value was computed last, so it may go straight to its destination.
        for (&output, &value) in outputs.iter().zip(values).rev() {
            self.assign(output, value);
        }
        Ok(())
    }

    pub fn assign(&mut self, target: Register, value: Register) {
        let just_computed = self.builder.steps.last().is_some_and(|last| last.outputs[..] == [value]);
        if !(just_computed && value >= self.first_temporary) {
            self.compute([value], |[value]| value);
        }
        let last = self.builder.steps.last_mut().expect("a step computes the value");
        last.outputs[0] = target;
        last.guard = self.guard;
    }

    pub fn emit(&mut self, action: Action, inputs: &[Register], outputs: &[Register]) {
        self.builder.emit(action, self.guard, inputs, outputs);
    }

    /// Jumps to the label that an operand names, or through the list of labels that it names.
    pub fn jump(&mut self, index: usize, inputs: &[Register]) -> Decoded {
        let Operand::Name(name, 0) = *self.operand(index)? else {
            return Err(self.unknown());
        };
        let labels = match self.builder.symbol(name)? {
            Symbol::BranchTargets(names) if !inputs.is_empty() => {
                names.iter().map(|name| self.builder.label(name)).collect::<Decoded<_>>()?
            }
            _ => vec![self.builder.label(name)?],
        };
        self.builder.jump(&labels, self.guard, inputs);
        Ok(())
    }

    pub fn return_to_caller(&mut self) {
        match self.builder.frames.last() {
            Some(frame) => self.builder.jump(&[frame.return_label], self.guard, &[]),
            None => self.emit(Action::Exit, &[], &[]),
        }
    }
}
