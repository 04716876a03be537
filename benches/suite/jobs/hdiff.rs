//! NPBench's hdiff (from COSMO), at its paper's size, takes a Laplacian, limited fluxes and their divergence.
//!
//! The result has the input's shape here, so the coefficients and the output carry the halo too (3% more cells).
//! The variant `staged` writes the three stages as three stencils, as the NumPy definition does.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::harness::{Bench, Report, checksum, unit};

#[helper]
fn laplacian(u: Window<f64, 3>, i: isize, j: isize) -> f64 {
    4.0 * u[[i, j, 0]] - (u[[i + 1, j, 0]] + u[[i - 1, j, 0]] + u[[i, j + 1, 0]] + u[[i, j - 1, 0]])
}

#[helper]
fn limited(flux: f64, slope: f64) -> f64 {
    if flux * slope > 0.0 { 0.0 } else { flux }
}

#[stencil]
fn diffuse(u: Window<f64, 3>, coefficient: f64) -> f64 {
    let (own, centre) = (u[[0, 0, 0]], laplacian(u, 0, 0));
    let south = limited(laplacian(u, 1, 0) - centre, u[[1, 0, 0]] - own);
    let north = limited(centre - laplacian(u, -1, 0), own - u[[-1, 0, 0]]);
    let east = limited(laplacian(u, 0, 1) - centre, u[[0, 1, 0]] - own);
    let west = limited(centre - laplacian(u, 0, -1), own - u[[0, -1, 0]]);
    own - coefficient * (south - north + east - west)
}

#[stencil]
fn laplacians(u: Window<f64, 3>) -> f64 {
    laplacian(u, 0, 0)
}

#[stencil]
fn fluxes(u: Window<f64, 3>, l: Window<f64, 3>) -> (f64, f64) {
    let (own, centre) = (u[[0, 0, 0]], l[[0, 0, 0]]);
    (limited(l[[1, 0, 0]] - centre, u[[1, 0, 0]] - own), limited(l[[0, 1, 0]] - centre, u[[0, 1, 0]] - own))
}

#[stencil]
fn divergence(x: Window<f64, 3>, y: Window<f64, 3>, own: f64, coefficient: f64) -> f64 {
    own - coefficient * (x[[0, 0, 0]] - x[[-1, 0, 0]] + y[[0, 0, 0]] - y[[0, -1, 0]])
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (n, levels) = bench.size((256, 160), (20, 60));
    let (shape, edge) = ([n + 4, n + 4, levels], Boundary::Constant(0.0));
    let (u, mut out) = (bench.uniform::<f64>(&shape, 1)?, bench.device.zeros::<f64>(shape)?);
    let coefficient = bench.array(&shape, |i| unit(i, 2))?;
    let timing = bench.time(&mut out, || match bench.variant.as_str() {
        "staged" => {
            let (x, y) = fluxes::on(u.window(edge), laplacians::on(u.window(edge)).window(edge)).unzip();
            divergence::on(x.window(edge), y.window(edge), &u, &coefficient)
        }
        _ => diffuse::on(u.window(edge), &coefficient),
    })?;
    let checksum = checksum(out.slice_axis(0, 2..n + 2)?.slice_axis(1, 2..n + 2)?)?;
    Ok(Report { timing, checksum, compulsory_bytes: 8 * u.len() + 16 * n * n * levels })
}
