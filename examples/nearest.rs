//! Finds each query's nearest points. The matrix of all distances is never stored.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Parser;
use indicatif::ProgressIterator;
use kernelsmith::NpyReader;
use kernelsmith::prelude::*;
use kernelsmith_kernels::distance::nearest;
use kernelsmith_kernels::ops::cast;
use kernelsmith_kernels::random::{Key, uniforms};
use kernelsmith_workloads::options::{Common, Size};
use kernelsmith_workloads::workload::{Workload, demonstrate, expect_equal};

fn neighbours<'a>(queries: ArrayView<'a, f64>, points: ArrayView<'a, f64>, k: usize) -> Expr<'a, i64> {
    let (_distances, indices) = nearest(queries, points, k).unzip();
    cast::on(indices)
}

/// The indices of each query's k nearest points by Euclidean distance, nearest first. With no files, times that on
/// random data.
#[derive(Parser)]
struct Options {
    /// f64, (m, d)
    #[arg(long, requires = "points")]
    queries: Option<PathBuf>,
    /// f64, (n, d)
    #[arg(long, requires = "output")]
    points: Option<PathBuf>,
    #[arg(long, default_value_t = 10)]
    k: usize,
    /// i64, (m, k)
    #[arg(long, requires = "queries")]
    output: Option<PathBuf>,
    #[command(flatten)]
    common: Common,
}

fn main() -> Result<()> {
    let Options { queries, points, k, output, common } = Options::parse();
    let device = common.cluster()?;
    let (Some(queries), Some(points), Some(output)) = (queries, points, output) else {
        return demonstrate(Nearest::random(&device, common.size(), k)?, &device);
    };
    let (queries, points) = (Rows::load(&device, &queries)?, Rows::load_split(&device, &points)?);
    let (queries, points) = (queries.view(), points.view());
    // Asking for the shape refuses bad shapes or a bad k, even if there are no queries to loop over.
    let shape = neighbours(queries.clone(), points.clone(), k).shape()?.to_vec();

    // A batch is about a second's work for a CPU core, and enough queries to pay for reading the points.
    let (batch, mut found) = ((4_000_000_000 / points.len().max(1)).max(128), Vec::new());
    found.try_reserve_exact(shape[0] * k).with_context(|| format!("out of memory for a result of shape {shape:?}"))?;
    for first in (0..shape[0]).step_by(batch).progress() {
        let some = queries.slice_axis(0, first..shape[0].min(first + batch))?;
        found.extend(neighbours(some, points.clone(), k).run()?.to_vec()?);
    }
    if device.rank() == 0 {
        Device::cpu().array_from_vec(shape, found)?.save_npy(output)?;
    }
    Ok(())
}

/// A table in the C or Fortran order that its file had, because transposing it would take a second copy.
struct Rows {
    stored: Array<f64>,
    is_transposed: bool,
}

impl Rows {
    fn load(device: &Device, path: &Path) -> Result<Self> {
        let table = NpyReader::open(path)?.read::<f64>()?;
        ensure!(table.ndim() == 2, "{} has shape {:?}, and must have two axes", path.display(), table.shape());
        let is_transposed = !table.is_standard_layout();
        let table = if is_transposed { table.reversed_axes() } else { table };
        Ok(Self { stored: device.array_from_ndarray(table)?, is_transposed })
    }

    /// Each rank of a cluster reads its own share of the rows.
    fn load_split(device: &Device, path: &Path) -> Result<Self> {
        if device.ranks() == 1 {
            return Self::load(device, path);
        }
        Ok(Self { stored: kernelsmith_examples::npy::load(device, path, &["n", "d"])?, is_transposed: false })
    }

    fn view(&self) -> ArrayView<'_, f64> {
        if self.is_transposed { self.stored.t() } else { self.stored.view() }
    }
}

pub struct Nearest {
    queries: Array<f64>,
    points: Array<f64>,
    found: Array<i64>,
}

impl Nearest {
    pub fn random(device: &Device, size: Size, k: usize) -> Result<Self> {
        let (m, n, d) = if let Size::Small = size { (20, 500, 16) } else { (100, size.pick(0, 300_000), 128) };
        let queries = uniforms::<f64>(device, [m, d], Key::new(1)).run()?.to_replicated()?;
        let points = uniforms::<f64>(device, [n, d], Key::new(2)).run()?;
        let found = neighbours(queries.view(), points.view(), k).run()?;
        Ok(Self { queries, points, found })
    }

    fn k(&self) -> usize {
        self.found.shape()[1]
    }
}

impl Workload for Nearest {
    fn run(&mut self) -> Result<()> {
        Ok(neighbours(self.queries.view(), self.points.view(), self.k()).run_into(&mut self.found)?)
    }

    /// Checks the first query and the last.
    fn check(&mut self) -> Result<()> {
        let step = self.queries.shape()[0] - 1;
        let expected = neighbours(self.queries.step_axis(0, step)?, self.points.view(), self.k()).reference()?;
        expect_equal(self.found.step_axis(0, step)?, &expected)
    }

    fn work(&self) -> (usize, &'static str) {
        (3 * self.queries.shape()[0] * self.points.len(), "Gflop")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok(neighbours(self.queries.view(), self.points.view(), self.k()).cuda_source()?)
    }
}
