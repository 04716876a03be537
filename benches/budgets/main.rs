//! What stands in for time where there is no GPU: counts of traffic and instructions at full size, held against
//! budgets. Run it with `scripts/budgets`.

#[path = "../cliffs/cell.rs"]
mod cell;
mod counts;
#[path = "../suite/harness.rs"]
mod harness;
#[expect(dead_code, reason = "the plain loops are not built here")]
#[path = "../cliffs/items.rs"]
mod items;
#[expect(dead_code, reason = "the variants of jobs are not counted")]
#[path = "../suite/jobs/mod.rs"]
mod jobs;
mod library;
mod loops;
mod machine_code;
mod parts;
mod schedules;
mod sorting;
mod sparse;
mod suite;
mod sweep;
mod table;
#[path = "../shared/toolchain.rs"]
mod toolchain;

use anyhow::{Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use table::Table;

/// With no option it counts every schedule, and a few cells of the sweep.
#[derive(Parser)]
#[group(skip)]
struct Options {
    /// Count only the schedules
    #[arg(long)]
    schedules: bool,
    /// Count only the library's algorithms
    #[arg(long)]
    algorithms: bool,
    /// Count only these jobs of the suite, or all of them if none is named
    #[arg(long, value_name = "NAME", num_args = 0..)]
    suite: Option<Vec<String>>,
    /// Count only the sweep of shapes, layouts and types, with every cell that passes the filters
    #[arg(long)]
    cliffs: bool,
    #[command(flatten)]
    filters: sweep::Filters,
    /// The script passes this for a run that takes no sample.
    #[arg(long, hide = true)]
    whole: bool,
    /// The script passes this for a run that takes a small sample, since a loop's blocks run for long.
    #[arg(long, hide = true)]
    loops: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (options, mut table, device) = (Options::parse(), Table::default(), Device::cuda(0)?);
    let is_part = options.schedules || options.algorithms || options.suite.is_some() || options.cliffs;
    let is_all = !(is_part || options.whole || options.loops);
    if !options.cliffs {
        println!("| kernel | measure | count | budget |\n|---|---|---|---|");
    }
    if options.whole && !options.algorithms {
        schedules::whole_scans(&mut table, &device)?;
    }
    if options.whole && !options.schedules {
        sparse::run(&mut table, &device)?;
    }
    if options.loops {
        loops::run(&mut table, &device)?;
    }
    if is_all || options.schedules && !options.whole {
        schedules::run(&mut table, &device)?;
        parts::run(&mut table, &device)?;
    }
    if is_all || options.algorithms && !options.whole {
        [library::run, sorting::run].iter().try_for_each(|rows| rows(&mut table, &device))?;
    }
    if let Some(names) = &options.suite {
        suite::run(&mut table, &device, names)?;
    }
    if is_all || options.cliffs {
        table.missed += sweep::run(&device, &if is_all { sweep::short_list() } else { options.filters.cells() })?;
    }
    ensure!(table.missed == 0, "{} budgets were missed", table.missed);
    Ok(())
}
