//! Tells whether a benchmark ran the code that its speed depends on, and not a more general form of its schedule.
//!
//! A small size can miss that code, and a rehearsal would then check something else than a GPU runs.

use kernelsmith_codegen::tuning::Tuning;

/// With this, small problems take the pairwise and stencil tiles that large ones do.
pub const LARGEST_TILES: &str = "pairwise_blocks_per_sm=0,stencil_blocks_per_sm=0";

/// Each tuned path of a benchmark, with the lines of CUDA C that only a module on that path has all of.
fn paths_of(benchmark: &str, tuning: Tuning) -> Vec<(&'static str, Vec<String>)> {
    let entry = |name: &str| format!(" {name}(const __grid_constant__");
    let constant = |name: &str, value: usize| format!("constexpr int {name} = {value};");
    let tile = |kernel: &str, rows, columns| vec![entry(kernel), constant("ROWS", rows), constant("COLUMNS", columns)];
    match benchmark {
        "add_one" => vec![("128-bit accesses", vec![entry("add_one_kernel"), constant("WIDTH", 2)])],
        "squared_error" => vec![("128-bit accesses", vec![entry("total_kernel"), constant("WIDTH", 4)])],
        "replay" | "masks" => vec![("the gather in 128-bit pieces", vec!["copy_rows((Chunk<16>::Type*)".into()])],
        "fdtd" | "fdtd_large" => vec![("the time block", vec![entry("wave_steps_kernel")])],
        "mahalanobis" => vec![
            (
                "the large tile of distances",
                tile("squared_distance_kernel", tuning.pairwise_rows, tuning.pairwise_columns),
            ),
            (
                "the large tile of whitening",
                tile("dot_kernel", tuning.pairwise_cheap_rows, tuning.pairwise_cheap_columns),
            ),
        ],
        _ => Vec::new(),
    }
}

/// The names of the benchmark's tuned paths that some of these modules take, and of those that none does.
pub fn taken_and_missed(benchmark: &str, tuning: Tuning, sources: &[String]) -> [Vec<&'static str>; 2] {
    let is_taken =
        |(_, lines): &(_, Vec<String>)| sources.iter().any(|source| lines.iter().all(|line| source.contains(line)));
    let (taken, missed): (Vec<_>, _) = paths_of(benchmark, tuning).into_iter().partition(is_taken);
    [taken, missed].map(|paths| paths.into_iter().map(|(name, _)| name).collect())
}
