//! Each job is written as a user would write it, and is not tuned to suit the library.

#![allow(clippy::needless_range_loop, reason = "users write their kernels with indices")]

mod arc_distance;
mod atax;
mod azimint_hist;
mod conv2d;
mod cumsum;
mod fdtd_2d;
mod gemm;
mod hdiff;
mod heat_3d;
mod jacobi_2d;
mod mandelbrot;
mod nbody;
mod rgb_to_gray;
mod softmax;
mod spmv;
mod transpose;

use crate::harness::{Bench, Report};

pub struct Job {
    pub name: &'static str,
    /// A variant is another way to write the job. It helps with diagnosis, and runs only if it is named.
    pub variants: &'static [&'static str],
    pub run: fn(&Bench) -> kernelsmith::Result<Report>,
}

pub const JOBS: &[Job] = &[
    Job { name: "jacobi_2d", variants: &[], run: jacobi_2d::run },
    Job { name: "heat_3d", variants: &[], run: heat_3d::run },
    Job { name: "fdtd_2d", variants: &[], run: fdtd_2d::run },
    Job { name: "hdiff", variants: &["staged"], run: hdiff::run },
    Job { name: "conv2d", variants: &["library", "view"], run: conv2d::run },
    Job { name: "softmax", variants: &[], run: softmax::run },
    Job { name: "atax", variants: &[], run: atax::run },
    Job { name: "gemm", variants: &[], run: gemm::run },
    Job { name: "arc_distance", variants: &["std"], run: arc_distance::run },
    Job { name: "mandelbrot", variants: &[], run: mandelbrot::run },
    Job { name: "nbody", variants: &["loop"], run: nbody::run },
    Job { name: "spmv", variants: &[], run: spmv::run },
    Job { name: "azimint_hist", variants: &[], run: azimint_hist::run },
    Job { name: "cumsum", variants: &[], run: cumsum::run },
    Job { name: "rgb_to_gray", variants: &["pixels"], run: rgb_to_gray::run },
    Job { name: "transpose", variants: &[], run: transpose::run },
];
