//! Tells when two kernels have the same instructions, whichever registers ptxas chose for them.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::toolchain::Instruction;

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn is_predicate(operand: &str) -> bool {
    operand.trim_start_matches('U').starts_with('P')
}

/// How many of the leading operands are written: predicates, or one register with any predicates around it.
fn destination_count(Instruction { opcode, operands, .. }: &Instruction) -> usize {
    let predicates_from =
        |start: usize| operands.iter().skip(start).take_while(|operand| is_predicate(operand)).count();
    match predicates_from(0) {
        _ if ["ST", "BRA", "BSSY", "BSYNC", "CALL", "RET", "EXIT"].iter().any(|stem| opcode.starts_with(stem)) => 0,
        _ if opcode.contains("SETP") || opcode.contains("PLOP") => 2,
        leading => (leading + 1 + predicates_from(leading + 1)).min(operands.len()),
    }
}

/// Names each register's content by the instruction and the operands that made it.
#[derive(Default)]
struct Registers(HashMap<String, u64>);

impl Registers {
    /// Signs, brackets and offsets stay as they are written.
    fn read(&self, operand: &str) -> u64 {
        let is_mark = |letter: char| !letter.is_ascii_alphanumeric();
        let words = operand.split(is_mark).map(|word| self.0.get(word).copied().unwrap_or_else(|| hash(word)));
        hash((Vec::from_iter(words), Vec::from_iter(operand.matches(is_mark))))
    }

    fn write(&mut self, register: &str, value: u64, is_pair: bool) {
        let Some(digits) = register.find(|letter: char| letter.is_ascii_digit()) else { return };
        self.0.insert(register.into(), value);
        if let (true, Ok(number)) = (is_pair && !is_predicate(register), register[digits..].parse::<u32>()) {
            self.0.insert(format!("{}{}", &register[..digits], number + 1), hash((value, "upper half")));
        }
    }

    /// ptxas has several ways to write one move or negation, and orders the operands of a sum or an extreme freely.
    fn compute(&self, opcode: &str, sources: &[String]) -> u64 {
        let is_sum = ["IADD3", "IADD", "VIADD", "MOV", "IMAD.MOV", "IMAD.MOV.U32"].contains(&opcode);
        let is_extreme = opcode.contains("IMNMX") && !opcode.contains("64");
        let kept = sources.iter().filter(|source| !(is_sum && *source == "RZ"));
        let mut values = Vec::from_iter(kept.map(|source| self.read(source)));
        if is_sum || is_extreme {
            values.sort_unstable();
        }
        hash((if is_sum { "sum" } else { opcode }, values))
    }
}

pub fn fingerprint(instructions: &[Instruction]) -> u64 {
    let (mut registers, mut computed) = (Registers::default(), Vec::new());
    for instruction in instructions {
        let (destinations, sources) = instruction.operands.split_at(destination_count(instruction));
        let opcode = instruction.opcode.as_str();
        let mut value = registers.compute(opcode, sources);
        if let Some(guard) = &instruction.guard {
            value = hash((
                value,
                registers.read(guard),
                Vec::from_iter(destinations.iter().map(|old| registers.read(old))),
            ));
        }
        let is_pair = opcode.starts_with('D')
            || [".64", ".WIDE", "MNMX.S64", "MNMX.U64"].iter().any(|part| opcode.contains(part));
        for (index, destination) in destinations.iter().filter(|destination| *destination != "PT").enumerate() {
            registers.write(destination, hash((value, index)), is_pair);
        }
        computed.push(value);
    }
    computed.sort_unstable();
    hash(computed)
}
