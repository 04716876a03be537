//! Times products, histograms, images and loops.

use kernelsmith::prelude::*;
use kernelsmith::{Loop, Result, map};
use kernelsmith_kernels::filter::median_filter;
use kernelsmith_kernels::histogram::{self, weighted_even};
use kernelsmith_kernels::linalg::matmul;
use kernelsmith_kernels::reduce::Reduce;
use kernelsmith_kernels::sample;

use crate::harness::{Bench, Report, checksum, hash};
use crate::jobs::Job;

pub const JOBS: &[Job] = &[
    Job { name: "batched_matmul", variants: &[], run: batched_matmul },
    Job { name: "bincount", variants: &[], run: bincount },
    Job { name: "weighted_histogram", variants: &[], run: weighted_histogram },
    Job { name: "bilinear", variants: &[], run: bilinear },
    Job { name: "median_3x3", variants: &[], run: |bench| median(bench, 3, 2048) },
    Job { name: "median_5x5", variants: &[], run: |bench| median(bench, 5, 1024) },
    Job { name: "median_11x11", variants: &[], run: |bench| median(bench, 11, 512) },
    Job { name: "conjugate_gradients", variants: &["operators"], run: conjugate_gradients },
    Job { name: "recorded_wave", variants: &[], run: recorded_wave },
];

/// Times work that gives one array of this shape.
fn report<'a, T: Number>(
    bench: &Bench,
    shape: &[usize],
    bytes_read: usize,
    work: impl Fn() -> Expr<'a, T>,
) -> Result<Report> {
    let mut out = bench.device.zeros::<T>(shape)?;
    let timing = bench.time(&mut out, work)?;
    Ok(Report { timing, checksum: checksum(out.view())?, compulsory_bytes: bytes_read + size_of::<T>() * out.len() })
}

fn batched_matmul(bench: &Bench) -> Result<Report> {
    let shape = [bench.length(64, 3), bench.size(256, 40), bench.size(256, 40)];
    let (a, b) = (bench.uniform::<f32>(&shape, 1)?, bench.uniform::<f32>(&shape, 2)?);
    report(bench, &shape, 8 * a.len(), || matmul(&a, &b))
}

fn bincount(bench: &Bench) -> Result<Report> {
    let labels = bench.array(&[bench.length(1 << 24, 20_000)], |i| (hash(i, 1) % 1000) as i32)?;
    report(bench, &[1000], 4 * labels.len(), || histogram::bincount(&labels, 1000))
}

/// A quarter of the values lie outside the bins.
fn weighted_histogram(bench: &Bench) -> Result<Report> {
    let shape = [bench.length(1 << 23, 20_000)];
    let (x, weights) = (bench.uniform::<f64>(&shape, 1)?, bench.uniform::<f64>(&shape, 2)?);
    report(bench, &[384], 16 * x.len(), || weighted_even(&x, &weights, 384, 0.125, 0.875))
}

/// Turns an image about its centre, so that the corners are read beyond its edges.
fn bilinear(bench: &Bench) -> Result<Report> {
    let side = bench.size(2048, 64);
    let (shape, centre) = ([bench.times * side, side], side as f64 / 2.0);
    let turned = |down: f64, across: f64| {
        let offset = move |index: usize| index as f64 - centre;
        bench.array(&shape, |i| (centre + down * offset(i / side) + across * offset(i % side)) as f32)
    };
    let (image, y, x) = (bench.uniform::<f32>(&shape, 1)?, turned(0.96, -0.28)?, turned(0.28, 0.96)?);
    report(bench, &shape, 12 * image.len(), || sample::bilinear(&image, &y, &x, Boundary::Clamp))
}

fn median(bench: &Bench, size: usize, side: usize) -> Result<Report> {
    let image = bench.uniform::<f32>(&[bench.length(side, 40), bench.size(side, 40)], 1)?;
    report(bench, image.shape(), 4 * image.len(), || median_filter(&image, [size; 2], Boundary::Clamp))
}

#[stencil]
fn minus_laplacian(u: Window<f64, 2>) -> f64 {
    4.0 * u[[0, 0]] - (u[[-1, 0]] + u[[1, 0]] + u[[0, -1]] + u[[0, 1]])
}

#[elementwise]
fn plus_multiple(x: f64, factor: f64, y: f64) -> f64 {
    x + factor * y
}

#[elementwise]
fn advance(x: f64, p: f64, r: f64, length: f64, kept: f64) -> (f64, f64) {
    (x + length * p, r + kept * p)
}

/// Solves Poisson's equation until the residual has fallen by a factor of 10⁸. The variant `operators` has no kernels of
/// its own for the updates.
fn conjugate_gradients(bench: &Bench) -> Result<Report> {
    let b = bench.uniform::<f64>(&[bench.length(400, 12), bench.size(400, 12)], 1)?;
    let (zero, mut out) =
        (bench.device.zeros::<f64>(b.shape())?, (bench.device.zeros(b.shape())?, bench.device.zeros([])?));
    let timing = bench.time(&mut out, || {
        let start = (&b * &b).sum();
        let descent = Loop::new(100_000, (&zero, &b, &b, start.clone()), |(x, r, p, square), _| {
            let image = minus_laplacian::on(p.window(Boundary::Constant(0.0)));
            let length = &square / (&p * &image).sum();
            let has_kernels = bench.variant.is_empty();
            let r = if has_kernels { plus_multiple::on(r, -&length, image) } else { r - &length * image };
            let next = (&r * &r).sum();
            let (x, p) = match has_kernels {
                true => advance::on(x, p, r.clone(), length, &next / square).unzip(),
                false => (x + length * &p, &r + &next / square * p),
            };
            (x, r, p, next)
        });
        let (state, steps) = descent.until(|(.., square), _| map!(square, start, |a, b| a <= 1e-16 * b)).unzip();
        Expr::new((state.unzip().0, steps))
    })?;
    Ok(Report { timing, checksum: checksum(out.0.view())?, compulsory_bytes: 48 * b.len() * out.1.to_vec()?[0] })
}

#[stencil]
fn leap(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) * 0.5 - previous
}

#[gather]
fn probe(y: u32, x: u32, u: View<f32, 2>) -> f32 {
    u[[y as usize, x as usize]]
}

/// A wave that is probed at some points after each step.
fn recorded_wave(bench: &Bench) -> Result<Report> {
    let (side, steps, probes) = bench.size((2048, 200, 100), (64, 10, 8));
    let shape = [bench.times * side, side];
    let (u, still) = (bench.uniform::<f32>(&shape, 1)?, bench.device.zeros::<f32>(shape)?);
    let places = |seed| bench.array(&[probes], |i| hash(i, seed) % side as u32);
    let (ys, xs, field) = (places(2)?, places(3)?, || bench.device.zeros(u.shape()));
    let mut out = ((field()?, field()?), bench.device.zeros([steps, probes])?);
    let timing = bench.time(&mut out, || {
        Loop::new(steps, (&u, &still), |(u, previous), _| (leap::on(u.window(Boundary::Constant(0.0)), previous), u))
            .record(|(u, _), _| probe::on(&ys, &xs, u))
    })?;
    Ok(Report { timing, checksum: checksum(out.1.view())?, compulsory_bytes: 12 * u.len() * steps })
}
