//! What ptxas and nvdisasm say about a module, compiled for sm_90.

use std::ffi::{CStr, CString};
use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cudarc::nvrtc::{result, sys};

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

/// The CUBIN, and ptxas's account of it.
fn compile(source: &str) -> Result<(Vec<u8>, String)> {
    let program = result::create_program(&CString::new(source)?, None)?;
    // SAFETY: the program is live until it is destroyed, and each buffer has the size that NVRTC gave for it.
    unsafe {
        result::compile_program(
            program,
            &["--gpu-architecture=sm_90", "--std=c++17", "--fmad=false", "--ptxas-options=-v", "--no-cache"],
        )?;
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program, &raw mut size).result()?;
        let mut cubin = vec![0u8; size];
        sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result()?;
        let log = CStr::from_ptr(result::get_program_log(program)?.as_ptr()).to_string_lossy().into_owned();
        result::destroy_program(program)?;
        Ok((cubin, log))
    }
}

fn disassemble(cubin: &[u8]) -> Result<String> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(cubin)?;
    let program = std::env::var_os("NVDISASM").context("NVDISASM is not set; use scripts/budgets")?;
    let output = Command::new(program).arg("--print-code").arg(file.path()).output()?;
    ensure!(output.status.success(), "nvdisasm failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

/// An instruction's opcode, and the registers that it names.
fn parse(line: &str) -> Option<(&str, Vec<usize>)> {
    let instruction = line.split_once("*/")?.1;
    let opcode = instruction.split_whitespace().find(|word| !word.starts_with('@'))?;
    let words = instruction.split(|letter: char| !letter.is_ascii_alphanumeric());
    Some((opcode, words.filter_map(|word| word.strip_prefix('R')?.parse().ok()).collect()))
}

/// The total over a module's functions, from lines such as "128 bytes stack frame, 0 bytes spill stores".
fn bytes_of(what: &str, log: &str) -> Result<f64> {
    let figure = |before: &str| before.strip_suffix(" bytes ")?.split_whitespace().last()?.parse().ok();
    let figures: Vec<f64> = log.split(what).filter_map(figure).collect();
    ensure!(!figures.is_empty(), "ptxas said nothing of {what}: {log}");
    Ok(figures.iter().sum())
}

impl MachineCode {
    pub fn of(source: &str) -> Result<Self> {
        let (cubin, log) = compile(source)?;
        let mut code = Self {
            spilled_bytes: bytes_of("spill stores", &log)?,
            stack_bytes: bytes_of("stack frame", &log)?,
            byte_loads: 0.0,
            wide_loads: 0.0,
            bytes_in_flight: 0.0,
        };

        // The registers that loads are on their way to, in the order of the code.
        let mut waiting: Vec<usize> = Vec::new();
        for (opcode, registers) in disassemble(&cubin)?.lines().filter_map(parse) {
            if opcode.starts_with("EXIT") || registers.iter().any(|register| waiting.contains(register)) {
                waiting.clear();
            }
            if opcode.starts_with("LDG") {
                let words = if opcode.contains(".128") { 4 } else { 1 + usize::from(opcode.contains(".64")) };
                waiting.extend(registers.first().into_iter().flat_map(|first| *first..first + words));
                code.byte_loads += f64::from(opcode.contains(".U8") || opcode.contains(".S8"));
                code.wide_loads += f64::from(words == 4);
                code.bytes_in_flight = code.bytes_in_flight.max(4.0 * waiting.len() as f64);
            }
        }
        Ok(code)
    }
}
