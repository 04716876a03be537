//! Looks for cliffs in the traffic of each streaming pattern, over the shapes, layouts and types of the CPU's sweep.

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use indicatif::ProgressIterator;
use kernelsmith::prelude::*;

use crate::cell::{Cell, Layout, Pattern, Shape, Type};
use crate::counts::Counts;
use crate::items::{Item, KEPT, Particle};

/// A cell is a cliff if it moves over this many times the sectors that its layout forces.
const LIMIT: f64 = 1.5;
/// The bytes that a small cell may waste. An H100 moves them in under a twentieth of the time that a launch takes.
const SMALL_EXCESS: f64 = (256 << 10) as f64;
const SECTOR: usize = 32;
/// A scatter adds into this many places.
const BINS: usize = 1000;

/// Each filter is a list with commas.
#[derive(Args)]
pub struct Filters {
    /// Count only these patterns
    #[arg(long, value_delimiter = ',', requires = "cliffs")]
    pattern: Vec<Pattern>,
    /// Count only these shapes
    #[arg(long, value_delimiter = ',', requires = "cliffs")]
    shape: Vec<Shape>,
    /// Count only these layouts of the main input
    #[arg(long, value_delimiter = ',', requires = "cliffs")]
    layout: Vec<Layout>,
    /// Count only these element types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',', requires = "cliffs")]
    ty: Vec<Type>,
}

fn or_all<V: ValueEnum>(chosen: &[V]) -> &[V] {
    if chosen.is_empty() { V::value_variants() } else { chosen }
}

impl Filters {
    /// A pairwise fold does not stream, and a struct has no top-k.
    pub fn cells(&self) -> Vec<Cell> {
        let mut cells = Vec::new();
        for &pattern in or_all(&self.pattern).iter().filter(|pattern| **pattern != Pattern::Pairwise) {
            for &shape in or_all(&self.shape) {
                for &layout in or_all(&self.layout) {
                    cells.extend(or_all(&self.ty).iter().map(|&ty| Cell { pattern, shape, layout, ty }));
                }
            }
        }
        cells.retain(|cell| cell.is_worth_timing() && (cell.pattern, cell.ty) != (Pattern::TopK, Type::Struct));
        cells
    }
}

/// Every 41st cell. That number shares no factor with the lengths of the lists, so all of their values are met.
pub fn short_list() -> Vec<Cell> {
    let all = Filters { pattern: Vec::new(), shape: Vec::new(), layout: Vec::new(), ty: Vec::new() };
    all.cells().into_iter().step_by(41).collect()
}

/// Why a cell is known to be over the limit, and the ratio that it may not pass.
fn known_cliff(cell: Cell, forced: f64) -> Option<(&'static str, f64)> {
    let Cell { pattern, shape, layout, ty } = cell;
    match (pattern, layout, ty) {
        _ if shape == Shape::Small => Some(("it is too small to stream", 1.0 + SMALL_EXCESS / forced)),
        (Pattern::ReduceAll, Layout::Transposed, Type::F32 | Type::F64 | Type::Struct) => {
            Some(("the documented order of a sum of floats runs across memory", 8.1))
        }
        (Pattern::Gather1, _, Type::Struct) => Some(("a kernel reads a struct from a view one field at a time", 2.4)),
        (Pattern::TopK, Layout::Transposed, Type::U8) if shape == Shape::Square => {
            Some(("a warp reads 32 bytes of a column, which half of the time lie in two sectors", 1.85))
        }
        _ => None,
    }
}

/// The distance between neighbours in a row of the main input, in elements.
fn column_stride(Cell { shape, layout, .. }: Cell) -> usize {
    match layout {
        Layout::Dense | Layout::Row | Layout::Column => 1,
        Layout::Transposed => shape.lengths()[0],
        Layout::Stepped => 2,
        Layout::Interleaved => 3,
    }
}

/// The bytes of the sectors that any schedule must move. The gaps of a stepped input share its sectors. The counts
/// assume no cache, so a broadcast input counts as if it were dense. A gather's places are data, so each row or element
/// that it fetches takes sectors of its own.
fn forced_bytes(cell: Cell, size: usize) -> usize {
    let [rows, columns] = cell.shape.lengths();
    let (count, stride, sectors) = (rows * columns, column_stride(cell), |bytes: usize| bytes.next_multiple_of(SECTOR));
    let (dense, index) = (count * size, size_of::<u32>());
    let input = if cell.layout == Layout::Transposed { dense } else { dense * stride };
    let row = sectors(columns * (stride * size).min(SECTOR));
    match cell.pattern {
        Pattern::Map => input + 2 * dense,
        Pattern::ReduceAll => input + SECTOR,
        Pattern::Reduce0 => input + sectors(columns * size),
        Pattern::Reduce1 => input + sectors(rows * size),
        Pattern::Scan0 | Pattern::Scan1 | Pattern::Stencil => input + dense,
        Pattern::Gather0 => rows * (index + row) + dense,
        Pattern::Gather1 => (count * SECTOR).min(rows * row * columns.div_ceil(32)) + count * index + dense,
        Pattern::Scatter => input + count * index + 2 * BINS * size,
        Pattern::TopK => input + sectors(rows * KEPT * size) + sectors(rows * KEPT * size_of::<usize>()),
        Pattern::Pairwise => unreachable!("it does not stream"),
    }
}

/// The bytes that a cell moves, those that its layout forces, and those of its kernels' stack frames.
fn measure<T: Item>(device: &Device, cell: Cell, random: &[u32]) -> Result<[f64; 3]> {
    let shape @ [rows, columns] = cell.shape.lengths();
    let stored = device.zeros::<T>(match cell.layout {
        Layout::Dense => vec![rows, columns],
        Layout::Transposed => vec![columns, rows],
        Layout::Stepped => vec![rows, 2 * columns],
        Layout::Interleaved => vec![rows, columns, 3],
        Layout::Row => vec![1, columns],
        Layout::Column => vec![rows, 1],
    })?;
    let a = match cell.layout {
        Layout::Dense => stored.view(),
        Layout::Transposed => stored.t(),
        Layout::Stepped => stored.step_axis(1, 2)?,
        Layout::Interleaved => stored.index_axis(2, 0)?,
        Layout::Row | Layout::Column => stored.broadcast(shape)?,
    };
    let (count, limit) = match cell.pattern {
        Pattern::Gather0 => (rows, rows),
        Pattern::Gather1 => (columns, columns),
        Pattern::Scatter => (rows * columns, BINS),
        _ => (0, 1),
    };
    let indices = device.array_from_vec([count], random[..count].iter().map(|it| it % limit as u32).collect())?;
    let other = device.zeros::<T>(if cell.pattern == Pattern::Map { vec![rows, columns] } else { vec![BINS] })?;
    let counts = Counts::of_launches(device, || {
        let expr = match cell.pattern {
            Pattern::Map => T::map(a, other.view()),
            Pattern::ReduceAll => T::total(a).all(),
            Pattern::Reduce0 => T::total(a).axis(0),
            Pattern::Reduce1 => T::total(a).axis(1),
            Pattern::Scan0 => T::total(a).scan(0),
            Pattern::Scan1 => T::total(a).scan(1),
            Pattern::Stencil => T::stencil(a),
            Pattern::Gather0 => T::take_rows(indices.view(), a),
            Pattern::Gather1 => T::take_columns(device.positions([rows, 1], 0), indices.view(), a),
            // A sum of floats in order sorts its updates, which is not streaming. It has a budget of its own.
            Pattern::Scatter => T::total(a).scatter(indices.reshape(shape)?).any_order().onto(&other),
            Pattern::TopK => T::TOP_K.expect("only numbers are given")(a),
            Pattern::Pairwise => unreachable!("it does not stream"),
        };
        expr.run().map(drop)
    })?;
    Ok([counts.sum("/global_bytes"), forced_bytes(cell, size_of::<T>()) as f64, counts.sum("/stack_bytes")])
}

/// Prints the cells, worst first, and gives the number that missed their budget.
pub fn run(device: &Device, cells: &[Cell]) -> Result<usize> {
    ensure!(!cells.is_empty(), "no cell passes all of these filters");
    let random: Vec<_> = (0..4_000_000).map(|index| crate::harness::hash(index, 3)).collect();
    let mut results = Vec::new();
    for &cell in cells.iter().progress() {
        let bytes = match cell.ty {
            Type::U8 => measure::<u8>(device, cell, &random),
            Type::I16 => measure::<i16>(device, cell, &random),
            Type::F32 => measure::<f32>(device, cell, &random),
            Type::F64 => measure::<f64>(device, cell, &random),
            Type::Struct => measure::<Particle>(device, cell, &random),
        };
        let [moved, forced, stack] = bytes.context(cell)?;
        results.push((cell, moved / forced, forced, stack));
    }
    results.sort_by(|a, b| b.1.total_cmp(&a.1));
    println!("\n{:<12}{:<8}{:<13}{:<7}{:>14}", "pattern", "shape", "layout", "type", "over forced");
    let mut missed = 0;
    for &(cell, ratio, forced, stack) in &results {
        let note = match known_cliff(cell, forced) {
            _ if stack > 0.0 => "MISSED: it uses local memory",
            _ if ratio <= LIMIT => "",
            Some((cause, most)) if ratio <= most => cause,
            _ => "MISSED",
        };
        missed += usize::from(note.starts_with("MISSED"));
        println!("{}", format!("{cell}{ratio:>14.2}  {note}").trim_end());
    }
    let (count, cliffs) = (results.len(), results.iter().filter(|(_, ratio, ..)| *ratio > LIMIT).count());
    println!("{cliffs} of {count} cells move over {LIMIT} times the sectors that their layout forces.");
    Ok(missed)
}
