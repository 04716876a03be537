//! The five workloads, and the further benchmarks that the peers also run.

use anyhow::{Result, ensure};
use kernelsmith::prelude::*;
use kernelsmith_workloads::fdtd::{Edges, Fdtd};
use kernelsmith_workloads::mahalanobis::Mahalanobis;
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::random;
use kernelsmith_workloads::workload::{Make, Workload};

#[elementwise]
fn squared_error(a: f32, b: f32) -> f32 {
    (a - b) * (a - b)
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

pub struct SquaredError {
    a: Array<f32>,
    b: Array<f32>,
    any_order: bool,
    loss: f32,
}

impl SquaredError {
    pub fn random(device: &Device, size: Size, any_order: bool) -> Result<Box<dyn Workload>> {
        let field = |seed| random::uniform(device, &[size.pick(20_000, 10_000_000)], seed);
        Ok(Box::new(Self { a: field(1)?, b: field(2)?, any_order, loss: 0.0 }))
    }

    fn loss(&self) -> Expr<'_, f32> {
        let terms = total::on(squared_error::on(&self.a, &self.b));
        if self.any_order { terms.any_order() } else { terms }.all()
    }
}

impl Workload for SquaredError {
    fn run(&mut self) -> Result<()> {
        self.loss = self.loss().value()?;
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        // At a GPU's sizes the host reference takes too long, so the CPU path stands in.
        let expected = if self.a.device().is_cuda() {
            let [a, b] = [&self.a, &self.b].map(|field| field.to_device(&Device::cpu()));
            total::on(squared_error::on(&a?, &b?)).value()?
        } else {
            self.loss().reference()?.to_vec()?[0]
        };
        let tolerance = if self.any_order { 1e-5 * expected } else { 0.0 };
        ensure!((self.loss - expected).abs() <= tolerance, "the sum is {}, and should be {expected}", self.loss);
        Ok(())
    }

    fn work(&self) -> (usize, &'static str) {
        (8 * self.a.len(), "GB")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(self.loss().cuda_source()?)
    }
}

const OTHERS: [(&str, Make); 2] = [
    ("squared_error", |device, size| SquaredError::random(device, size, false)),
    ("fdtd_large", |device, size| {
        let (shape, steps) =
            if matches!(size, Size::Small) { ([200, 200], 25) } else { ([size.pick(0, 4096), 4096], 100) };
        Ok(Box::new(Fdtd::new(device, shape, steps, Edges::Symmetric)?))
    }),
];

/// The examples' own small sizes are too small for a time block, and fill no whole number of large pairwise tiles.
const RESIZED: [(&str, Make); 2] = [
    ("fdtd", |device, size| {
        let shape = if matches!(size, Size::Small) { [100, 200] } else { Fdtd::shape(size) };
        Ok(Box::new(Fdtd::new(device, shape, 20, Edges::Symmetric)?))
    }),
    ("mahalanobis", |device, size| match size {
        Size::Small => Ok(Box::new(Mahalanobis::new(device, [100, 384, 128])?)),
        Size::Full(_) => Ok(Box::new(Mahalanobis::random(device, size)?)),
    }),
];

/// At any size, each of these can take the same tuned path on a GPU.
pub fn all() -> Vec<(&'static str, Make)> {
    let resized = |usual: (&'static str, Make)| RESIZED.into_iter().find(|(name, _)| *name == usual.0).unwrap_or(usual);
    kernelsmith_workloads::ALL.into_iter().map(resized).chain(OTHERS).collect()
}
