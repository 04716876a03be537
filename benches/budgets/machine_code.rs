//! What ptxas and nvdisasm say about a module, compiled for sm_90.

use anyhow::{Result, ensure};

use crate::toolchain::{self, Compiled, Instruction};

#[derive(Default)]
pub struct MachineCode {
    pub spilled_bytes: f64,
    /// Local memory for arrays that did not stay in registers, and for spills.
    pub stack_bytes: f64,
    /// Loads of one byte from global memory.
    pub byte_loads: f64,
    pub wide_loads: f64,
    /// The most that one thread has asked of global memory before it uses any of it.
    pub bytes_in_flight: f64,
}

/// The numbers of the registers that it names.
fn registers_of(instruction: &Instruction) -> Vec<usize> {
    let words =
        instruction.operands.iter().flat_map(|operand| operand.split(|letter: char| !letter.is_ascii_alphanumeric()));
    words.filter_map(|word| word.strip_prefix('R')?.parse().ok()).collect()
}

/// The total over a module's functions, from lines such as "128 bytes stack frame, 0 bytes spill stores".
fn bytes_of(what: &str, log: &str) -> Result<f64> {
    let figure = |before: &str| before.strip_suffix(" bytes ")?.split_whitespace().last()?.parse().ok();
    let figures: Vec<f64> = log.split(what).filter_map(figure).collect();
    ensure!(!figures.is_empty(), "ptxas said nothing of {what}: {log}");
    Ok(figures.iter().sum())
}

impl MachineCode {
    pub fn of(sources: &[String]) -> Result<Self> {
        let mut code = Self::default();
        sources.iter().try_for_each(|source| code.add(source))?;
        Ok(code)
    }

    fn add(&mut self, source: &str) -> Result<()> {
        let Compiled { cubin, log } = toolchain::compile(source, 90)?;
        self.spilled_bytes += bytes_of("spill stores", &log)?;
        self.stack_bytes += bytes_of("stack frame", &log)?;

        // The registers that loads are on their way to, in the order of the code.
        let mut waiting: Vec<usize> = Vec::new();
        for instruction in toolchain::disassemble(&cubin)?.values().flatten() {
            let (opcode, registers) = (&instruction.opcode, registers_of(instruction));
            if opcode.starts_with("EXIT") || registers.iter().any(|register| waiting.contains(register)) {
                waiting.clear();
            }
            if opcode.starts_with("LDG") {
                let words = if opcode.contains(".128") { 4 } else { 1 + usize::from(opcode.contains(".64")) };
                waiting.extend(registers.first().into_iter().flat_map(|first| *first..first + words));
                self.byte_loads += f64::from(opcode.contains(".U8") || opcode.contains(".S8"));
                self.wide_loads += f64::from(words == 4);
                self.bytes_in_flight = self.bytes_in_flight.max(4.0 * waiting.len() as f64);
            }
        }
        Ok(())
    }
}
