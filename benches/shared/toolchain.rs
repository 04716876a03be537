//! Compiles CUDA C to machine code with NVRTC, and reads that code with nvdisasm. Neither needs a card.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::fmt;
use std::io::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use cudarc::nvrtc::{result, sys};

pub struct Compiled {
    pub cubin: Vec<u8>,
    /// Holds ptxas's account of each function's registers, stack frame and spills.
    pub log: String,
}

/// Uses the runtime's options. The architecture is a number such as 90.
pub fn compile(source: &str, architecture: u32) -> Result<Compiled> {
    let target = format!("--gpu-architecture=sm_{architecture}");
    let program = result::create_program(&CString::new(source)?, None)?;
    // SAFETY: the program is live until it is destroyed, and each buffer has the size that NVRTC gave for it.
    unsafe {
        let outcome = result::compile_program(
            program,
            &[&target, "--std=c++17", "--fmad=false", "--ptxas-options=-v", "--no-cache"],
        );
        let log = CStr::from_ptr(result::get_program_log(program)?.as_ptr()).to_string_lossy().into_owned();
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
        let mut compiled = Compiled { cubin: vec![0u8; size], log };
        ensure!(outcome.is_ok(), "NVRTC failed: {}", compiled.log);
        sys::nvrtcGetCUBIN(program, compiled.cubin.as_mut_ptr().cast()).result()?;
        result::destroy_program(program)?;
        Ok(compiled)
    }
}

pub struct Instruction {
    /// The predicate that it runs under, such as `@!P0`.
    pub guard: Option<String>,
    /// With its modifiers, such as `LDG.E.128`.
    pub opcode: String,
    pub operands: Vec<String>,
}

impl Instruction {
    /// Reads a line such as `/*0040*/ @P0 IADD3 R5, -R0.reuse, RZ, RZ ;`. The hint `.reuse` changes no value.
    fn parse(line: &str) -> Option<Self> {
        let text = line.split_once("*/")?.1.split_once(';')?.0.replace(".reuse", "");
        let mut words = text.split([' ', ',']).filter(|word| !word.is_empty()).map(String::from).peekable();
        Some(Self {
            guard: words.next_if(|word| word.starts_with('@')),
            opcode: words.next()?,
            operands: words.collect(),
        })
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.guard.iter().try_for_each(|guard| write!(f, "{guard} "))?;
        write!(f, "{} {}", self.opcode, self.operands.join(", "))
    }
}

/// Each kernel's instructions by its name, without the padding after its end.
pub fn disassemble(cubin: &[u8]) -> Result<BTreeMap<String, Vec<Instruction>>> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(cubin)?;
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/nvdisasm");
    let output = Command::new(program).args(["--print-code", "--no-dataflow"]).arg(file.path()).output()?;
    ensure!(output.status.success(), "nvdisasm failed: {}", String::from_utf8_lossy(&output.stderr));
    let kernel = |section: &str| {
        let (name, code) = section.split_once(':')?;
        let mut instructions = Vec::from_iter(code.lines().filter_map(Instruction::parse));
        // The padding is a branch to itself, and then NOPs.
        instructions.truncate(instructions.iter().rposition(|instruction| instruction.opcode != "NOP")?);
        Some((name.into(), instructions))
    };
    Ok(String::from_utf8(output.stdout)?.split("\n.text.").skip(1).filter_map(kernel).collect())
}
