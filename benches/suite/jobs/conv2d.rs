//! This job follows NPBench's conv2d. It convolves a 4K `f32` frame with 7 x 7 weights that are known at run time,
//! and reads zeros outside the frame.
//!
//! The stencil is the user's own. The variant `library` calls `convolve`, and `view` passes the weights as a `View`.

use kernelsmith::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::filter::convolve;

use crate::harness::{Bench, Report, checksum, unit};

#[stencil]
fn by_value(u: Window<f32, 2>, weights: [[f32; 7]; 7]) -> f32 {
    let mut sum = 0.0;
    for i in 0..7 {
        for j in 0..7 {
            sum += weights[i][j] * u[[3 - i as isize, 3 - j as isize]];
        }
    }
    sum
}

#[stencil]
fn by_view(u: Window<f32, 2>, weights: View<f32, 2>) -> f32 {
    let mut sum = 0.0;
    for i in 0..7 {
        for j in 0..7 {
            sum += weights[[i, j]] * u[[3 - i as isize, 3 - j as isize]];
        }
    }
    sum
}

pub fn run(bench: &Bench) -> Result<Report> {
    let (shape, edge) = (bench.size([2160, 3840], [70, 200]), Boundary::Constant(0.0));
    let (image, mut out) = (bench.uniform::<f32>(&shape, 1)?, bench.device.zeros::<f32>(shape)?);
    let weights: [[f32; 7]; 7] = std::array::from_fn(|i| std::array::from_fn(|j| (unit(7 * i + j, 2) - 0.5) as f32));
    let stored = bench.device.array([7, 7], weights.as_flattened())?;
    let timing = bench.time(&mut out, || match bench.variant.as_str() {
        "library" => convolve(&image, &stored, edge),
        "view" => by_view::on(image.window(edge), &stored),
        _ => by_value::on(image.window(edge), weights),
    })?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: 8 * image.len() + 4 * 49 })
}
