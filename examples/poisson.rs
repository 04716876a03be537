//! Solves Poisson's equation on the unit square by conjugate gradients, once with a stencil and once with a sparse matrix.
//!
//! The solution is 0 at the edges, and is a cubic along each axis. Second differences are exact for a cubic, so the
//! grid adds no error of its own.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::prelude::*;
use kernelsmith::{Loop, map};
use kernelsmith_kernels::reduce::Reduce;
use kernelsmith_kernels::sparse::Csr;
use kernelsmith_workloads::options::Common;
use kernelsmith_workloads::workload::print_device;

/// The residual must fall by this many factors of ten.
const DIGITS: i32 = 10;
const ALLOWED_ERROR: f64 = 1e-10;

/// The exact solution at a cell, and minus its Laplacian in units of the grid's spacing.
#[elementwise]
fn solution_and_source(row: usize, column: usize, spacing: f64) -> (f64, f64) {
    let (y, x) = ((row + 1) as f64 * spacing, (column + 1) as f64 * spacing);
    let (down, across) = (y - y * y, x - x * x * x);
    (down * across, (2.0 * across + 6.0 * x * down) * spacing * spacing)
}

#[stencil]
fn minus_laplacian(u: Window<f64, 2>) -> f64 {
    4.0 * u[[0, 0]] - u[[-1, 0]] - u[[1, 0]] - u[[0, -1]] - u[[0, 1]]
}

/// The column and the value of one of the stencil's five terms, and whether its cell is in the grid.
#[elementwise]
fn entry(cell: usize, term: usize, side: usize) -> (usize, f64, bool) {
    let (down, across) = ([0, -1, 1, 0, 0][term], [0, 0, 0, -1, 1][term]);
    let (row, column, side) = ((cell / side) as isize + down, (cell % side) as isize + across, side as isize);
    let is_inside = row >= 0 && row < side && column >= 0 && column < side;
    ((row * side + column) as usize, if term == 0 { 4.0 } else { -1.0 }, is_inside)
}

enum Matrix {
    Stencil,
    Sparse(Box<Csr<f64>>),
}

impl Matrix {
    fn sparse(device: &Device, side: usize) -> Result<Self> {
        let [cells, terms] = [0, 1].map(|axis| device.positions([side * side, 5], axis));
        let (columns, values, is_inside) = entry::on(cells.clone(), terms, side).unzip();
        let (rows, columns, values) = Expr::new((cells, columns, values)).compress(is_inside).run()?;
        Ok(Self::Sparse(Box::new(Csr::from_entries([side * side; 2], &rows, &columns, &values)?)))
    }

    fn times<'a>(&'a self, x: &Expr<'a, f64>) -> Expr<'a, f64> {
        match self {
            Self::Stencil => minus_laplacian::on(x.window(Boundary::Constant(0.0))),
            Self::Sparse(matrix) => matrix.spmv(x.clone()),
        }
    }

    /// Gives the solution and the number of steps. The device decides when to stop, and the host comes back only once
    /// for each digit, to show progress.
    fn solve(&self, b: &Array<f64>) -> Result<(Array<f64>, usize)> {
        let (mut state, mut all_steps) = (Expr::new((0.0 * b, b, b, (b * b).sum())).run()?, 0);
        let first_square = state.3.to_vec()?[0];
        for digits in (1..DIGITS + 1).progress() {
            let (x, residual, direction, square) = &state;
            let descent =
                Loop::new(b.len(), (x, residual, direction, square), |(x, residual, direction, square), _| {
                    let image = self.times(&direction);
                    let length = &square / (&direction * &image).sum();
                    let residual = residual - &length * image;
                    let next_square = (&residual * &residual).sum();
                    let next_direction = &residual + &next_square / square * &direction;
                    (x + length * direction, residual, next_direction, next_square)
                });
            let goal = first_square / 100f64.powi(digits);
            let (next, steps) = descent.until(|(.., square), _| map!(square, |square| square <= goal)).run()?;
            (state, all_steps) = (next, all_steps + steps.to_vec()?[0]);
        }
        Ok((state.0, all_steps))
    }
}

/// Solves Poisson's equation by conjugate gradients in two ways, and checks both against the exact solution.
#[derive(Parser)]
struct Options {
    /// Where to save the last solution: f64, (side, side)
    #[arg(long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { output, common } = Options::parse();
    let (device, side) = (common.device()?, common.size().pick(12, 500));
    print_device(&device);
    let [rows, columns] = [0, 1].map(|axis| device.positions([side; 2], axis));
    let (exact, source) = solution_and_source::on(rows, columns, 1.0 / (side + 1) as f64).run()?;

    let check = |name: &str, matrix: Matrix, source: &Array<f64>| {
        let ((solution, steps), time) = device.time(|| matrix.solve(source))?;
        println!("time: {:.3} s for {steps} steps with the {name}, on {side} × {side} cells", time.as_secs_f64());
        let solution = solution.reshape([side; 2])?.to_array()?;
        let error = map!(&solution, &exact, |found, exact| (found - exact).abs()).max().value()?;
        ensure!(error < ALLOWED_ERROR, "with the {name}, a cell is {error:e} from the exact solution");
        println!("check: every cell is within {error:.1e} of the exact solution");
        Ok(solution)
    };
    check("stencil", Matrix::Stencil, &source)?;
    let solution = check("sparse matrix", Matrix::sparse(&device, side)?, &source.reshape([side * side])?.to_array()?)?;
    if let Some(output) = output {
        solution.save_npy(output)?;
    }
    Ok(())
}
