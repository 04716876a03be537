//! Looks for speed cliffs on the CPU. It times each pattern over shapes, layouts and types, beside a plain parallel
//! loop, and prints the worst cells first. Run it with `scripts/bench --cliffs`.

mod cell;
mod items;
mod matrix;
mod plain;
mod trial;

use anyhow::{Context, Result, ensure};
use cell::{Cell, Layout, Pattern, Shape, Type};
use clap::{Parser, ValueEnum};
use indicatif::ProgressIterator;
use items::Particle;
use trial::{Clock, Times, measure};

/// A cell is a cliff if it takes over this many times as long as the plain loop.
const LIMIT: f64 = 1.5;

/// Times each pattern beside a plain loop. A ratio is our time over the loop's. Each filter is a list with commas.
#[derive(Parser)]
struct Options {
    /// Time only these patterns
    #[arg(long, value_delimiter = ',')]
    pattern: Vec<Pattern>,
    /// Time only these shapes
    #[arg(long, value_delimiter = ',')]
    shape: Vec<Shape>,
    /// Time only these layouts of the main input
    #[arg(long, value_delimiter = ',')]
    layout: Vec<Layout>,
    /// Time only these element types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    ty: Vec<Type>,
    /// Compare CPU time in place of wall time, which suits a busy machine with RAYON_NUM_THREADS=1
    #[arg(long)]
    cpu_time: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn or_all<V: ValueEnum>(chosen: &[V]) -> &[V] {
    if chosen.is_empty() { V::value_variants() } else { chosen }
}

impl Options {
    fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for &pattern in or_all(&self.pattern) {
            for &shape in or_all(&self.shape) {
                for &layout in or_all(&self.layout) {
                    cells.extend(or_all(&self.ty).iter().map(|&ty| Cell { pattern, shape, layout, ty }));
                }
            }
        }
        cells.retain(|cell| cell.is_worth_timing());
        cells
    }
}

fn print(mut results: Vec<(Cell, Times)>) {
    results.sort_by(|a, b| b.1.ratio().total_cmp(&a.1.ratio()));
    println!(
        "{:<12}{:<8}{:<13}{:<7}{:>12}{:>12}{:>9}",
        "pattern", "shape", "layout", "type", "ours, µs", "plain, µs", "ratio"
    );
    for (cell, times) in &results {
        println!("{cell}{:>12.1}{:>12.1}{:>9.2}", times.ours * 1e6, times.plain * 1e6, times.ratio());
    }
    let (count, cliffs) = (results.len(), results.iter().filter(|(_, times)| times.ratio() > LIMIT).count());
    let mean = (results.iter().map(|(_, times)| times.ratio().ln()).sum::<f64>() / count as f64).exp();
    println!(
        "{cliffs} of {count} cells take over {LIMIT} times as long as the plain loop. The geometric mean is {mean:.2}."
    );
}

fn main() -> Result<()> {
    let options = Options::parse();
    let clock = if options.cpu_time { Clock::Cpu } else { Clock::Wall };
    let mut results = Vec::new();
    for cell in options.cells().into_iter().progress() {
        let times = match cell.ty {
            Type::U8 => measure::<u8>(cell, clock),
            Type::I16 => measure::<i16>(cell, clock),
            Type::F32 => measure::<f32>(cell, clock),
            Type::F64 => measure::<f64>(cell, clock),
            Type::Struct => measure::<Particle>(cell, clock),
        };
        results.extend(times.context(cell)?.map(|times| (cell, times)));
    }
    ensure!(!results.is_empty(), "no cell passes all of these filters");
    print(results);
    Ok(())
}
