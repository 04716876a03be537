//! Makes a job's inputs, times it and sums its output. `peers/suite_harness.py` has the same inputs and checksum.

use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use kernelsmith::prelude::*;
use kernelsmith::{Result, Target, Value, math};
use serde::{Deserialize, Serialize};

const LEAST_RUNS: usize = 3;
const LEAST_TIME: Duration = Duration::from_secs(1);

pub struct Bench {
    /// The factor on each [`Bench::length`].
    pub times: usize,
    pub device: Device,
    /// It is empty for the form of the job that counts.
    pub variant: String,
    pub small: bool,
    pub once: bool,
    pub explain: bool,
}

/// Each time is the best of its kind. CPU time counts user and system time on all threads.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Timing {
    pub seconds: f64,
    pub cpu_seconds: f64,
}

impl Timing {
    pub fn best(self, other: Self) -> Self {
        Self { seconds: self.seconds.min(other.seconds), cpu_seconds: self.cpu_seconds.min(other.cpu_seconds) }
    }
}

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub timing: Timing,
    pub checksum: f64,
    /// Any program must read or write this many bytes, if it keeps nothing in cache between steps.
    pub compulsory_bytes: usize,
}

pub fn hash(index: usize, seed: u32) -> u32 {
    let x = (index as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9));
    let x = (x ^ (x >> 16)).wrapping_mul(0x7feb_352d);
    let x = (x ^ (x >> 15)).wrapping_mul(0x846c_a68b);
    x ^ (x >> 16)
}

/// The result lies in [0, 1), and is exact in `f32`.
pub fn unit(index: usize, seed: u32) -> f64 {
    f64::from(hash(index, seed) >> 8) / f64::from(1 << 24)
}

/// The weights have a mean of 0, so an element in the wrong place shows.
pub fn checksum<T: Number>(output: ArrayView<T>) -> Result<f64> {
    Ok(output.host_slice()?.iter().enumerate().map(|(i, x)| (unit(i, 99) - 0.5) * math::cast::<f64, T>(*x)).sum())
}

impl Bench {
    pub fn size<S>(&self, full: S, small: S) -> S {
        if self.small { small } else { full }
    }

    /// The size of the one axis along which an algorithm's data can grow.
    #[allow(dead_code, reason = "the budgets have this harness, but not the algorithms' jobs")]
    pub fn length(&self, full: usize, small: usize) -> usize {
        self.times * self.size(full, small)
    }

    pub fn array<T: Element>(&self, shape: &[usize], element: impl FnMut(usize) -> T) -> Result<Array<T>> {
        // `array_from_vec` would keep the vector's small pages, whereas NumPy's inputs get huge ones.
        self.device.array(shape, &(0..shape.iter().product()).map(element).collect::<Vec<T>>())
    }

    pub fn uniform<T: Float>(&self, shape: &[usize], seed: u32) -> Result<Array<T>> {
        self.array(shape, |i| T::of(unit(i, seed)))
    }

    /// Describes the work and runs it into `output`, both inside the timed region.
    pub fn time<'a, T: Value, A>(&self, output: &mut A, work: impl Fn() -> Expr<'a, T>) -> Result<Timing>
    where
        for<'b> &'b mut A: Target<T>,
    {
        if self.explain {
            eprintln!("{}", work().explain()?);
        }
        self.device.synchronize()?;
        self.best_of(&mut || {
            work().run_into(&mut *output)?;
            self.device.synchronize()
        })
    }

    pub fn best_of(&self, run: &mut dyn FnMut() -> Result<()>) -> Result<Timing> {
        let mut timed = || -> Result<Timing> {
            let (start, cpu_start) = (Instant::now(), ProcessTime::now());
            run()?;
            Ok(Timing { seconds: start.elapsed().as_secs_f64(), cpu_seconds: cpu_start.elapsed().as_secs_f64() })
        };
        let mut best = timed()?;
        let (start, mut runs) = (Instant::now(), 0);
        while !self.once && (runs < LEAST_RUNS || start.elapsed() < LEAST_TIME) {
            best = best.best(timed()?);
            runs += 1;
        }
        Ok(best)
    }
}
