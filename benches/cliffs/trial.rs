//! Times one cell both ways, and checks that both give the same result.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use kernelsmith::ArrayViewMut;
use kernelsmith::prelude::*;
use kernelsmith_workloads::random;

use crate::cell::{Cell, Pattern};
use crate::items::Item;
use crate::matrix::{Matrix, stored_shape};
use crate::plain;

/// A scatter adds into this many places.
pub const BINS: usize = 1000;
/// The second operand of a pairwise fold has this many rows.
pub const PARTNERS: usize = 16;

const LEAST_ROUNDS: usize = 3;
const LEAST_TIME: Duration = Duration::from_millis(30);

/// These are a pattern's other operands, which are always dense.
pub struct Inputs<T> {
    pub second: Vec<T>,
    pub indices: Vec<u32>,
}

#[derive(Clone, Copy)]
pub enum Clock {
    Wall,
    Cpu,
}

/// Each time is the best of its runs, in seconds.
pub struct Times {
    pub ours: f64,
    pub plain: f64,
}

impl Times {
    pub fn ratio(&self) -> f64 {
        self.ours / self.plain
    }
}

impl Clock {
    fn time(self, work: &mut dyn FnMut() -> kernelsmith::Result<()>) -> Result<f64> {
        let (cpu_start, start) = (ProcessTime::now(), Instant::now());
        work()?;
        let elapsed = match self {
            Self::Wall => start.elapsed(),
            Self::Cpu => cpu_start.elapsed(),
        };
        Ok(elapsed.as_secs_f64())
    }
}

fn integers(count: usize, seed: u32, limit: usize) -> impl Iterator<Item = u32> {
    (0..count).map(move |index| random::below(index, seed, limit as u32) as u32)
}

fn describe<'a, T: Item>(
    device: &Device,
    pattern: Pattern,
    a: ArrayView<'a, T>,
    Inputs { second, indices }: &'a Inputs<T>,
) -> kernelsmith::Result<Expr<'a, T>> {
    let [rows, columns] = [a.shape()[0], a.shape()[1]];
    Ok(match pattern {
        Pattern::Map => T::map(a, device.view([rows, columns], second)?),
        Pattern::ReduceAll => T::total(a).all(),
        Pattern::Reduce0 => T::total(a).axis(0),
        Pattern::Reduce1 => T::total(a).axis(1),
        Pattern::Scan0 => T::total(a).scan(0),
        Pattern::Scan1 => T::total(a).scan(1),
        Pattern::Stencil => T::stencil(a),
        Pattern::Gather0 => T::take_rows(device.view([rows], indices)?, a),
        Pattern::Gather1 => T::take_columns(device.positions([rows, 1], 0), device.view([columns], indices)?, a),
        Pattern::Scatter => {
            T::total(a).scatter(device.view([rows, columns], indices)?).onto(device.view([BINS], second)?)
        }
        Pattern::Pairwise => T::pairwise(a, device.view([PARTNERS, columns], second)?),
        Pattern::TopK => T::TOP_K.expect("the caller leaves out types with no top-k")(a),
    })
}

/// Gives nothing if the type does not have the cell's pattern.
pub fn measure<T: Item>(cell: Cell, clock: Clock) -> Result<Option<Times>> {
    let (pattern, shape @ [rows, columns], device) = (cell.pattern, cell.shape.lengths(), Device::cpu());
    if pattern == Pattern::TopK && T::TOP_K.is_none() {
        return Ok(None);
    }
    // Sums of such small integers are exact in `f32`, so every order of addition gives the same result.
    let limit = if pattern == Pattern::TopK { 1 << 15 } else { 4 };
    let values = |count, seed| integers(count, seed, limit).map(T::from_integer).collect::<Vec<_>>();
    let (second, indices) = match pattern {
        Pattern::Map => (values(rows * columns, 2), Vec::new()),
        Pattern::Pairwise => (values(PARTNERS * columns, 2), Vec::new()),
        Pattern::Gather0 => (Vec::new(), integers(rows, 3, rows).collect()),
        Pattern::Gather1 => (Vec::new(), integers(columns, 3, columns).collect()),
        Pattern::Scatter => (vec![T::default(); BINS], integers(rows * columns, 3, BINS).collect()),
        _ => (Vec::new(), Vec::new()),
    };
    let (data, inputs) = (values(stored_shape(cell.layout, shape).iter().product(), 1), Inputs { second, indices });
    let matrix = Matrix::new(&data, cell.layout, shape);
    let view = matrix.view(&device)?;
    let work = || describe(&device, pattern, view.clone(), &inputs);

    let out_shape = work()?.shape()?.to_vec();
    let mut found = vec![T::default(); out_shape.iter().product()];
    let mut expected = found.clone();
    let (mut best, start, mut rounds) = (Times { ours: f64::INFINITY, plain: f64::INFINITY }, Instant::now(), 0);
    // The two take turns, so that a change in the machine's speed affects both.
    while rounds < LEAST_ROUNDS || start.elapsed() < LEAST_TIME {
        let ours = clock.time(&mut || work()?.run_into(ArrayViewMut::from_slice(&out_shape, &mut found)?))?;
        let plain = clock.time(&mut || {
            plain::run(pattern, matrix, &inputs, &mut expected);
            Ok(())
        })?;
        (best, rounds) = (Times { ours: best.ours.min(ours), plain: best.plain.min(plain) }, rounds + 1);
    }
    ensure!(found == expected, "the result differs from the plain loop's");
    Ok(Some(best))
}
