//! Steps the two-dimensional wave equation.

use anyhow::Result;
use clap::ValueEnum;
use kernelsmith::prelude::*;

use crate::options::Size;
use crate::random;
use crate::workload::{Workload, expect_equal};

#[stencil]
fn wave<T: Float>(u: Window<T, 2>, previous: T) -> T {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / T::of(2.0) - previous
}

#[stencil]
fn wave_skipping_first<T: Float>(u: Window<T, 2>, previous: T) -> T {
    let [x, y] = u.position();
    let above = if x > 1 { u[[-1, 0]] } else { T::ZERO };
    let left = if y > 1 { u[[0, -1]] } else { T::ZERO };
    (u[[1, 0]] + above + u[[0, 1]] + left) / T::of(2.0) - previous
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Edges {
    /// Zero outside the grid
    Symmetric,
    /// No cell reads back into the first row or column. This grows without bound in long runs
    SkipFirst,
}

pub fn simulate<'a, T: Float>(u: &'a Array<T>, previous: &'a Array<T>, steps: usize, edges: Edges) -> Expr<'a, (T, T)> {
    iterate(steps, (u, previous), |(u, previous), _step| {
        let around = u.window(Boundary::Constant(T::ZERO));
        let next = match edges {
            Edges::Symmetric => wave::on(around, previous),
            Edges::SkipFirst => wave_skipping_first::on(around, previous),
        };
        (next, u)
    })
}

pub struct Fdtd {
    start: (Array<f32>, Array<f32>),
    end: (Array<f32>, Array<f32>),
    steps: usize,
    edges: Edges,
}

impl Fdtd {
    pub fn shape(size: Size) -> [usize; 2] {
        [size.pick(70, 1000), if matches!(size, Size::Small) { 90 } else { 1000 }]
    }

    pub fn new(device: &Device, shape: [usize; 2], steps: usize, edges: Edges) -> Result<Self> {
        let start = (random::uniform(device, &shape, 1)?, device.zeros(shape)?);
        Ok(Self { start, end: (device.zeros(shape)?, device.zeros(shape)?), steps, edges })
    }
}

impl Workload for Fdtd {
    fn run(&mut self) -> Result<()> {
        Ok(simulate(&self.start.0, &self.start.1, self.steps, self.edges).run_into(&mut self.end)?)
    }

    /// Checks the top rows, or all of them if that is quick. A wave moves one row a step, so a strip
    /// of the grid gives all but its last `steps` rows.
    fn check(&mut self) -> Result<()> {
        let [height, width] = [0, 1].map(|axis| self.start.0.shape()[axis]);
        let strip = height.min((25_000_000 / (width * self.steps.max(1))).max(self.steps + 8));
        let rows = if strip == height { height } else { strip - self.steps };
        let expected = if strip == height {
            simulate(&self.start.0, &self.start.1, self.steps, self.edges).reference()?.0
        } else {
            let [u, previous] = [&self.start.0, &self.start.1].map(|field| field.slice_axis(0, ..strip)?.to_array());
            simulate(&u?, &previous?, self.steps, self.edges).reference()?.0.slice_axis(0, ..rows)?.to_array()?
        };
        expect_equal(self.end.0.slice_axis(0, ..rows)?, &expected)
    }

    fn work(&self) -> (usize, &'static str) {
        (self.steps * self.start.0.len(), "Gcell")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(simulate(&self.start.0, &self.start.1, self.steps, self.edges).cuda_source()?)
    }
}
