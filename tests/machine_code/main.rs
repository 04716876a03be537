//! Looks for bugs of ptxas in our machine code, with no card: two kernels that differ in meaning must not
//! compile to the same instructions. docs/machine-code.md is the manual.

mod chain;
mod fingerprint;
mod operations;
#[path = "../../benches/shared/toolchain.rs"]
mod toolchain;

use std::collections::HashMap;

use anyhow::{Context, Result};
use chain::{Chain, PRELUDE};
use fingerprint::fingerprint;
use toolchain::Instruction;

const ARCHITECTURES: [u32; 3] = [80, 90, 120];
/// NVRTC's start-up and the operations' source then cost little for each kernel.
const KERNELS_PER_MODULE: usize = 500;

/// The instructions of each chain's kernel. `operations` is the CUDA C that the kernels call.
fn compile(operations: &str, chains: &[Chain], architecture: u32) -> Result<Vec<Vec<Instruction>>> {
    let name = |index: usize| format!("chain_{index}");
    let kernels = String::from_iter(chains.iter().enumerate().map(|(index, chain)| chain.cuda_kernel(&name(index))));
    let cubin = toolchain::compile(&format!("{operations}{PRELUDE}{kernels}"), architecture)?.cubin;
    let mut code = toolchain::disassemble(&cubin)?;
    (0..chains.len()).map(|index| code.remove(&name(index)).context("a kernel is missing")).collect()
}

/// Describes each chain that has the instructions of an earlier one, and another meaning.
fn clashes(operations: &str, chains: &[Chain], architecture: u32) -> Result<Vec<String>> {
    let (mut clashes, mut first_with_code) = (Vec::new(), HashMap::new());
    for module in chains.chunks(KERNELS_PER_MODULE) {
        for (chain, instructions) in module.iter().zip(compile(operations, module, architecture)?) {
            let twin: &Chain = first_with_code.entry(fingerprint(&instructions)).or_insert(chain);
            if let Some(difference) = chain.difference_from(twin) {
                let code = Vec::from_iter(instructions.iter().map(Instruction::to_string)).join("; ");
                clashes.push(format!("sm_{architecture}: `{chain}` and `{twin}`: {difference}. Both are {code}"));
            }
        }
    }
    let (kernels, codes) = (chains.len(), first_with_code.len());
    println!("sm_{architecture}: {kernels} kernels, {codes} different codes, {} clashes", clashes.len());
    Ok(clashes)
}

fn assert_no_clash(chains: &[Chain]) -> Result<()> {
    let (operations, mut found) = (operations::cuda_source()?, Vec::new());
    for architecture in ARCHITECTURES {
        found.extend(clashes(&operations, chains, architecture)?);
    }
    assert!(found.is_empty(), "kernels that differ in meaning have the same instructions:\n{}", found.join("\n"));
    Ok(())
}

/// Every workaround rests on `opaque`, which hides nothing once its empty `asm` statements are gone.
fn without_workarounds() -> Result<String> {
    Ok(operations::cuda_source()?.replace(r#"asm("" : "+r"(word))"#, "{}").replace(r#"asm("" : "+l"(word));"#, "{}"))
}

fn negations_in_extremes() -> Vec<Chain> {
    let alphabets: [&[&str]; 4] = [
        &["abs", "min", "max_with_0"],
        &["neg", "max", "if_greater"],
        &["times_minus_one", "min", "if_less"],
        &["not_plus_one", "abs", "max_swapped", "clamp"],
    ];
    alphabets.iter().flat_map(|names| Chain::all_over("i32", names)).collect()
}

fn widened_negations() -> Vec<Chain> {
    let alphabets: [(&str, &[&str]); 3] = [
        ("i16", &["neg", "abs", "as_i32", "as_i16"]),
        ("i16", &["zero_minus", "saturating_neg", "as_i32"]),
        ("u16", &["times_minus_one", "as_i16", "as_i32"]),
    ];
    alphabets.iter().flat_map(|(start, names)| Chain::all_over(start, names)).collect()
}

#[test]
fn a_negation_survives_two_minimums_or_maximums() -> Result<()> {
    assert_no_clash(&negations_in_extremes())
}

#[test]
fn a_16_bit_negation_wraps_before_it_is_widened() -> Result<()> {
    assert_no_clash(&widened_negations())
}

/// If a newer NVRTC makes this fail, ptxas may have been mended. Older ones still need the workarounds.
#[test]
fn both_bugs_are_found_without_the_workarounds() -> Result<()> {
    for chains in [negations_in_extremes(), widened_negations()] {
        let found = clashes(&without_workarounds()?, &chains, 90)?;
        println!("{}", found.first().context("ptxas's bug went unnoticed")?);
    }
    Ok(())
}

#[test]
fn random_chains_that_differ_in_meaning_differ_in_code() -> Result<()> {
    let seeds = std::env::var("KERNELSMITH_CHAIN_SEEDS").unwrap_or("0..2".into());
    let (first, end) = seeds.split_once("..").context("KERNELSMITH_CHAIN_SEEDS must be a range, such as 0..100")?;
    let mut chains = Vec::from_iter((first.parse()?..end.parse()?).flat_map(Chain::all_from_seed));
    chains.sort_by_cached_key(Chain::to_string);
    chains.dedup_by_key(|chain| chain.to_string());
    assert_no_clash(&chains)
}

/// A float instruction may turn a NaN into any other, and Rust promises that these change the sign bit alone.
#[test]
fn a_float_changes_sign_with_no_float_instruction() -> Result<()> {
    let names = ["neg", "abs", "with_plus", "with_minus", "flip_top_bit", "clear_top_bit"];
    let chains = Vec::from_iter(
        ["f32", "f64"].into_iter().flat_map(|ty| names.map(|name| Chain::all_over(ty, &[name]))).flatten(),
    );
    for architecture in ARCHITECTURES {
        for (chain, instructions) in chains.iter().zip(compile(&operations::cuda_source()?, &chains, architecture)?) {
            let arithmetic = instructions.iter().find(|instruction| instruction.opcode.starts_with(['F', 'D']));
            assert!(arithmetic.is_none(), "for sm_{architecture}, `{chain}` has {}", arithmetic.unwrap());
        }
    }
    Ok(())
}
