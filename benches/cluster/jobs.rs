//! One job for each kind of work that sends messages. Each is written as it would be for one device.

use anyhow::Result;
use clap::ValueEnum;
use kernelsmith::prelude::*;
use kernelsmith::{Loop, map};
use kernelsmith_kernels::random::{Key, integers};
use kernelsmith_kernels::{distance, histogram, index};
use kernelsmith_workloads::fdtd::{Edges, simulate};
use kernelsmith_workloads::random::uniform;

use crate::timer::{Figures, measure};

#[derive(Clone, Copy, Debug, ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Job {
    FdtdLarge,
    #[value(name = "wave_3d")]
    Wave3d,
    DrivenWave,
    Jacobi,
    Sum,
    Nearest,
    Histogram,
    WeightedHistogram,
    IntegerScan,
    FloatScan,
    GatherRows,
    GatherElements,
    ScatterElements,
}

const STEPS: usize = 100;
const GRID: [usize; 2] = [4096, 4096];
const LENGTH: usize = 30_000_000;
const BINS: usize = 256;
const ZERO: Boundary<f32> = Boundary::Constant(0.0);

#[stencil]
fn wave_2d(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[stencil]
fn wave_3d(u: Window<f32, 3>, previous: f32) -> f32 {
    (u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]] + u[[0, 0, 1]] + u[[0, 0, -1]]) / 3.0 - previous
}

#[stencil]
fn relax(u: Window<f32, 2>) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 4.0
}

#[gather]
fn probe(y: usize, x: usize, u: View<f32, 2>) -> f32 {
    u[[y, x]]
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

fn split(device: &Device, shape: &[usize]) -> Result<Array<f32>> {
    Ok(uniform(device, shape, 1)?)
}

fn indices(device: &Device, count: usize, limit: usize, seed: u64) -> Result<Array<usize>> {
    Ok(integers(device, [count], Key::new(seed), 0, limit).run()?)
}

fn wave(device: &Device, shape: &[usize]) -> Result<Figures> {
    let (u, previous) = (split(device, shape)?, uniform(device, shape, 2)?);
    let mut end = (device.zeros(shape)?, device.zeros(shape)?);
    let work = match shape.len() {
        2 => simulate(&u, &previous, STEPS, Edges::Symmetric),
        _ => iterate(STEPS, (&u, &previous), |(u, previous), _| (wave_3d::on(u.window(ZERO), previous), u)),
    };
    let ((), figures) = measure(device, || work.clone().run_into(&mut end))?;
    Figures { share_bytes: 4 * size_of::<f32>() * u.part().1.len(), ..figures }.giving(&end.0)
}

fn driven_wave(device: &Device) -> Result<Figures> {
    let (u, previous) = (split(device, &GRID)?, device.zeros(GRID)?);
    let places = |seed| Ok::<_, anyhow::Error>(indices(device, 100, GRID[0], seed)?.to_replicated()?);
    let (ys, xs) = (places(1)?, places(2)?);
    let work = Loop::new(STEPS, (&u, &previous), |(u, previous), step| {
        let source = total::on(map!(step, |step| (step as f32 * 0.3).sin())).scatter((2040, 5));
        (source.onto(wave_2d::on(u.window(ZERO), previous)), u)
    })
    .record(|(u, _), _| probe::on(&ys, &xs, u));
    let (((u, _), trace), figures) = measure(device, || work.clone().run())?;
    figures.giving(&u)?.giving(&trace)
}

fn jacobi(device: &Device) -> Result<Figures> {
    let u = split(device, &GRID)?;
    let work = Loop::new(STEPS / 4, &u, |u, _| relax::on(u.window(ZERO)))
        .until(|u, _| map!(total::on(u.clone() * u).all(), |energy| energy < 1.0));
    let ((u, _), figures) = measure(device, || work.clone().run())?;
    figures.giving(&u)
}

fn timed(device: &Device, work: Expr<f32>) -> Result<Figures> {
    let (result, figures) = measure(device, || work.clone().run())?;
    figures.giving(&result)
}

impl Job {
    pub fn run(self, device: &Device) -> Result<Figures> {
        let long = || split(device, &[LENGTH]);
        match self {
            Self::FdtdLarge => wave(device, &GRID),
            Self::Wave3d => wave(device, &[384; 3]),
            Self::DrivenWave => driven_wave(device),
            Self::Jacobi => jacobi(device),
            Self::Sum => timed(device, total::on(&long()?).all()),
            Self::Nearest => {
                let (queries, points) = (split(device, &[100, 32])?.to_replicated()?, split(device, &[500_000, 32])?);
                timed(device, distance::nearest(&queries, &points, 10).unzip().0)
            }
            Self::Histogram => timed(device, map!(histogram::even(&long()?, BINS, 0.0, 1.0), |count| count as f32)),
            Self::WeightedHistogram => {
                let x = long()?;
                timed(device, histogram::weighted_even(&x, &x, BINS, 0.0, 1.0))
            }
            Self::IntegerScan => {
                let x = map!(&long()?, |x| x.to_bits()).run()?;
                let (sums, figures) = measure(device, || count::on(&x).scan(0).run())?;
                figures.giving(map!(&sums, |sum| sum as f32))
            }
            Self::FloatScan => timed(device, total::on(&long()?).scan(0)),
            Self::GatherRows => {
                timed(device, index::take(&split(device, &[200_000, 128])?, &indices(device, 50_000, 200_000, 1)?, 0))
            }
            Self::GatherElements => timed(device, index::take(&long()?, &indices(device, LENGTH / 10, LENGTH, 1)?, 0)),
            Self::ScatterElements => {
                let (places, values) = (indices(device, LENGTH / 10, LENGTH, 1)?, split(device, &[LENGTH / 10])?);
                let mut x = long()?;
                measure(device, || total::on(&values).scatter(&places).update(&mut x))?.1.giving(&x)
            }
        }
    }
}
