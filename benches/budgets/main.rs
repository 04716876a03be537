//! What stands in for time where there is no GPU: counts of traffic and instructions for each
//! schedule at full size, held against budgets. Run it with `scripts/budgets`.

mod counts;
mod machine_code;
#[path = "../shared/toolchain.rs"]
mod toolchain;

use anyhow::{Result, ensure};
use counts::{Counts, driver_calls_during};
use kernelsmith::prelude::*;
use kernelsmith_workloads::random;

#[elementwise]
fn add_one<T: Float>(x: T) -> T {
    x + T::ONE
}

#[elementwise]
fn squared_error(a: f32, b: f32) -> f32 {
    (a - b) * (a - b)
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = (f32::NEG_INFINITY, usize::MAX))]
fn argmax(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b }
}

#[reduction(identity = 0)]
fn brightest(a: u8, b: u8) -> u8 {
    a.max(b)
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[gather]
fn frames(i: i64, obs: View<u8, 2>, action: View<f32, 2>, reward: View<f32, 1>) -> (View<u8, 1>, View<f32, 1>, f32) {
    (obs.at([i as usize]), action.at([i as usize]), reward[[i as usize]])
}

#[gather]
fn masks(i: i64, table: View<bool, 2>) -> View<bool, 1> {
    table.at([i as usize])
}

#[stencil]
fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[stencil]
fn laplacian(u: Window<f32, 2>) -> f32 {
    u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]] - 4.0 * u[[0, 0]]
}

#[stencil]
fn laplacian_3d(u: Window<f32, 3>) -> f32 {
    u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]] + u[[0, 0, 1]] + u[[0, 0, -1]] - 6.0 * u[[0, 0, 0]]
}

#[pairwise(init = 0.0)]
fn dot(acc: f64, x: f64, y: f64) -> f64 {
    x.mul_add(y, acc)
}

#[pairwise(init = 0.0)]
fn squared_distance(acc: f64, x: f64, y: f64) -> f64 {
    (x - y).mul_add(x - y, acc)
}

#[derive(Default)]
struct Table {
    kernel: &'static str,
    missed: usize,
}

impl Table {
    fn row(&mut self, measure: &str, value: f64, relation: &str, budget: f64, met: bool) {
        let value = (value * 1000.0).round() / 1000.0;
        println!("| {} | {measure} | {value} | {relation} {budget} |{}", self.kernel, if met { "" } else { " MISSED" });
        self.missed += usize::from(!met);
    }

    fn at_most(&mut self, measure: &str, value: f64, budget: f64) {
        self.row(measure, value, "≤", budget, value <= budget);
    }

    fn at_least(&mut self, measure: &str, value: f64, budget: f64) {
        self.row(measure, value, "≥", budget, value >= budget);
    }

    /// Runs an expression, and adds the rows that hold for every kernel.
    fn kernel<T: kernelsmith::Value>(
        &mut self,
        kernel: &'static str,
        device: &Device,
        expr: Expr<T>,
    ) -> Result<Counts> {
        Ok(self.counted(kernel, Counts::of(device, expr)?))
    }

    fn counted(&mut self, kernel: &'static str, counts: Counts) -> Counts {
        self.kernel = kernel;
        self.in_registers(&counts);
        self.at_most("bank conflicts", counts.sum("/shared_wavefronts") - counts.sum("/shared_wavefronts_min"), 0.0);
        self.at_most("integer divisions", counts.sum("/thread_instructions/integer_division"), 0.0);
        let waves = counts.main("/grid/0") / (132.0 * counts.main("/resident_blocks"));
        self.row(
            "waves of blocks",
            waves,
            "a last wave 75% full, or ≥",
            4.0,
            waves >= 4.0 || waves - (waves.ceil() - 1.0) >= 0.75,
        );
        counts
    }

    /// None of these kernels has an array of its own, so none has any use for local memory.
    fn in_registers(&mut self, counts: &Counts) {
        self.at_most("spilled bytes", counts.code.spilled_bytes, 0.0);
        self.at_most("bytes of stack frame", counts.code.stack_bytes, 0.0);
    }

    fn traffic(&mut self, counts: &Counts, compulsory: usize, budget: f64) {
        self.at_most("bytes over compulsory", counts.sum("/global_bytes") / compulsory as f64, budget);

        // These counts have no budget. They are printed for comparison with `peers/numba_counts.py`.
        println!(
            "| {} | instructions for each compulsory KiB | {:.0} | |",
            self.kernel,
            counts.instructions() * 1024.0 / compulsory as f64
        );
    }

    /// An H100's SM issues 128 instructions a clock, and its share of memory moves about 15 bytes.
    fn stencil(&mut self, counts: &Counts, compulsory: usize) {
        self.traffic(counts, compulsory, 1.3);
        self.at_most("instructions per compulsory byte", counts.instructions() / compulsory as f64, 8.5);
    }

    fn streaming(&mut self, counts: &Counts, compulsory: usize, budget: f64) {
        self.traffic(counts, compulsory, budget);
        let resident = counts.main("/resident_blocks") * counts.main("/block/0");
        self.at_least("KiB in flight per SM", resident * counts.code.bytes_in_flight / 1024.0, 32.0);
    }

    fn wide(&mut self, counts: &Counts) {
        self.at_least("share of bytes in 128-bit accesses", counts.share_in_wide_accesses(), 0.95);
        self.at_least("128-bit loads in machine code", counts.code.wide_loads, 1.0);
    }

    fn overlapped(&mut self, counts: &Counts) {
        self.at_least("resident blocks, so that loads overlap arithmetic", counts.main("/resident_blocks"), 2.0);
    }

    fn pairwise(&mut self, counts: &Counts, useful: usize) {
        let useful = useful as f64;
        self.at_most("FP64 executed over useful", counts.sum("/thread_instructions/fp64") / useful, 1.1);
        self.at_least("useful share of instructions", useful / counts.instructions(), 0.65);
        self.at_most("wavefronts per useful instruction", counts.sum("/shared_wavefronts") / (useful / 32.0), 0.25);
        self.overlapped(counts);
    }

    fn warm<T: Element>(&mut self, kernel: &'static str, device: &Device, expr: Expr<T>) -> Result<()> {
        let mut output = expr.clone().run()?;
        let compiles = device.statistics().compiles;
        let calls = driver_calls_during(|| expr.run_into(&mut output))?;
        self.kernel = kernel;
        self.at_most("warm call: compiles", (device.statistics().compiles - compiles) as f64, 0.0);
        let others = calls.iter().filter(|call| !["cuCtxSetCurrent", "cuLaunchKernel"].contains(&call.as_str()));
        self.at_most("warm call: allocations, memsets, waits and other driver calls", others.count() as f64, 0.0);
        Ok(())
    }
}

fn elementwise(table: &mut Table, device: &Device) -> Result<()> {
    let (n, side) = (10_000_000, 4096);
    let (a, b, c) = (device.zeros::<f64>([n])?, device.zeros::<f32>([2 * n])?, device.zeros::<f32>([2 * n])?);
    let counts = table.kernel("add_one", device, add_one::on(&a))?;
    table.streaming(&counts, 16 * n, 1.02);
    table.wide(&counts);
    let counts = table.kernel("fused chain", device, add_one::on(squared_error::on(add_one::on(&b), &c)))?;
    table.streaming(&counts, 24 * n, 1.02);
    table.wide(&counts);
    let square = device.zeros::<f32>([side, side])?;
    let counts = table.kernel("transposed input", device, add_one::on(square.t()))?;
    table.streaming(&counts, 8 * side * side, 1.1);
    Ok(())
}

fn gathers(table: &mut Table, device: &Device) -> Result<()> {
    let indices = |count: usize, rows: u32| {
        device.array_from_vec([count], (0..count).map(|i| random::below(i, 1, rows)).collect())
    };
    let (obs, action, reward) = (device.zeros([2000, 28_224])?, device.zeros([2000, 6])?, device.zeros([2000])?);
    let counts = table.kernel("gather of frames", device, frames::on(&indices(2048, 2000)?, &obs, &action, &reward))?;
    table.streaming(&counts, 2048 * (8 + 2 * (28_224 + 28)), 1.1);
    table.wide(&counts);
    table.at_most("launches", counts.launches(), 1.0);
    let counts =
        table.kernel("gather of masks", device, masks::on(&indices(10_000, 50_000)?, &device.zeros([50_000, 400])?))?;
    table.streaming(&counts, 10_000 * 808, 1.1);
    table.wide(&counts);
    Ok(())
}

fn reductions(table: &mut Table, device: &Device) -> Result<()> {
    let n = 8192 * 4608;
    let a = device.zeros::<f32>([n + 1])?;
    let counts = table.kernel("full reduction", device, total::on(a.slice_axis(0, ..n)?).all())?;
    table.streaming(&counts, 4 * n, 1.02);
    table.at_most("launches", counts.launches(), 2.0);
    table.at_most("byte loads in machine code", counts.code.byte_loads, 0.0);
    let positions = device.positions([n], 0);
    let counts = table.kernel("argmax", device, argmax::on((a.slice_axis(0, ..n)?, positions)).all())?;
    table.streaming(&counts, 4 * n, 1.02);
    table.at_most("byte loads in machine code", counts.code.byte_loads, 0.0);
    let counts = table.kernel("maximum of bytes", device, brightest::on(&device.zeros([n])?).all())?;
    table.traffic(&counts, n, 1.02);
    let counts = table.kernel("unaligned reduction", device, total::on(a.slice_axis(0, 1..)?).all())?;
    table.streaming(&counts, 4 * n, 1.3);
    let table_of = |width: usize| a.slice_axis(0, ..n)?.reshape([n / width, width]);
    let counts = table.kernel("row reduction", device, total::on(table_of(1024)?).axis(1))?;
    table.streaming(&counts, 4 * n, 1.1);
    let counts = table.kernel("column reduction", device, total::on(table_of(4608)?).axis(0))?;
    table.streaming(&counts, 4 * n, 1.1);
    Ok(())
}

fn scans(table: &mut Table, device: &Device) -> Result<()> {
    let n = 8192 * 4608;
    let a = device.zeros::<f32>([n])?;
    let counts = table.kernel("scan", device, total::on(&a).exclusive_scan(0))?;
    table.streaming(&counts, 8 * n, 1.6);
    table.wide(&counts);
    let counts = table.kernel("row scan", device, total::on(a.reshape([n / 1024, 1024])?).scan(1))?;
    table.streaming(&counts, 8 * n, 1.02);
    let counts = table.kernel("column scan", device, total::on(a.reshape([8192, 4608])?).scan(0))?;
    table.streaming(&counts, 8 * n, 1.6);
    Ok(())
}

fn selections(table: &mut Table, device: &Device) -> Result<()> {
    let scores = device.zeros::<f32>([36_864, 1024])?;
    let counts = table.kernel("top 10 of rows", device, Expr::new(&scores).top_k(10, 1))?;
    table.streaming(&counts, 36_864 * (4 * 1024 + 12 * 10), 1.1);
    let counts = table.kernel("top 10 of all", device, Expr::new(scores.reshape([scores.len()])?).top_k(10, 0))?;
    table.streaming(&counts, 4 * scores.len(), 1.1);
    Ok(())
}

fn scatters(table: &mut Table, device: &Device) -> Result<()> {
    let rows = device.array_from_vec([1024], (0..1024u32).map(|update| 7 * update % 2000).collect())?;
    let (frames, mut ring) = (device.zeros::<u8>([1024, 28_224])?, device.zeros([2000, 28_224])?);
    let source = scatter(&rows, &frames).onto(&ring).cuda_source()?;
    let counts = Counts::during(device, &source, || scatter(&rows, &frames).update(&mut ring))?;
    let counts = table.counted("scatter of frames", counts);
    table.streaming(&counts, 1024 * (4 + 2 * 28_224), 1.1);
    table.wide(&counts);

    // The indices are read to check them, and their rows are written and read again.
    let (bins, mut totals) = (device.zeros::<u32>([20_000_000])?, device.zeros([256])?);
    let source = count::on(1).scatter(&bins).onto(&totals).cuda_source()?;
    let counts = Counts::during(device, &source, || count::on(1).scatter(&bins).update(&mut totals))?;
    let counts = table.counted("histogram", counts);
    table.at_most("bytes per update", counts.sum("/global_bytes") / bins.len() as f64, 22.0);

    // Small enough for every block to run, since each launch of a sort needs all of the one before.
    let labels = device.array_from_vec([40_000], (0..40_000).map(|update| random::below(update, 2, 4096)).collect())?;
    let (weights, mut sums) = (device.zeros([40_000])?, device.zeros([4096])?);
    let source = total::on(&weights).scatter(&labels).onto(&sums).cuda_source()?;
    let counts = Counts::during(device, &source, || total::on(&weights).scatter(&labels).update(&mut sums))?;
    table.kernel = "float sums by label";
    table.in_registers(&counts);
    table.at_most("launches", counts.launches(), 6.0);
    table.at_most("bytes per update", counts.sum("/global_bytes") / labels.len() as f64, 240.0);
    Ok(())
}

fn stencils(table: &mut Table, device: &Device) -> Result<()> {
    let (edge, cells) = (Boundary::Constant(0.0), 4096 * 4096);
    let (u, previous) = (device.zeros([4096, 4096])?, device.zeros([4096, 4096])?);
    let counts = table.kernel("5-point stencil", device, laplacian::on(u.window(edge)))?;
    table.stencil(&counts, 8 * cells);
    let counts = table.kernel("wave step", device, wave::on(u.window(edge), &previous))?;
    table.streaming(&counts, 12 * cells, 1.3);
    let counts = table.kernel("7-point stencil", device, laplacian_3d::on(u.reshape([256; 3])?.window(edge)))?;
    table.stencil(&counts, 8 * cells);
    let steps = iterate(100, (&u, &previous), |(u, previous), _| (wave::on(u.window(edge), previous), u));
    let (counts, updates) = (table.kernel("iterated wave", device, steps)?, 100.0 * cells as f64);
    table.at_most("bytes per cell and step", counts.sum("/global_bytes") / updates, 3.0);
    table.at_most(
        "wavefronts and shuffles per cell and step",
        (counts.sum("/shared_wavefronts") + counts.sum("/shuffles")) / updates,
        0.12,
    );
    table.at_most("instructions per cell and step", counts.instructions() / updates, 18.0);
    table.overlapped(&counts);
    Ok(())
}

fn pairwise(table: &mut Table, device: &Device) -> Result<()> {
    let (queries, points, factor) =
        (device.zeros([100, 128])?, device.zeros([300_000, 128])?, device.zeros([128, 128])?);
    let counts = table.kernel("pairwise distance", device, squared_distance::on(&queries, &points))?;
    table.pairwise(&counts, 2 * 100 * 300_000 * 128);
    let counts = table.kernel("whitening", device, dot::on(&points, &factor))?;
    table.pairwise(&counts, 300_000 * 128 * 128);
    let counts = table.kernel("10 nearest", device, squared_distance::on(&queries, &points).bottom_k(10, 1))?;
    table.pairwise(&counts, 2 * 100 * 300_000 * 128);
    Ok(())
}

fn warm_calls(table: &mut Table, device: &Device) -> Result<()> {
    let (field, rows) = (device.zeros::<f32>([256, 256])?, device.zeros([16, 8])?);
    table.warm("add_one", device, add_one::on(&rows))?;
    table.warm("gather of masks", device, masks::on(&device.zeros([10])?, &device.zeros([10, 400])?))?;
    table.warm("full reduction", device, total::on(&field).all())?;
    table.warm("5-point stencil", device, laplacian::on(field.window(Boundary::Constant(0.0))))?;
    table.warm("pairwise distance", device, squared_distance::on(&rows, &rows))
}

fn main() -> Result<()> {
    let (mut table, device) = (Table::default(), Device::cuda(0)?);
    println!("| kernel | measure | count | budget |\n|---|---|---|---|");
    [elementwise, gathers, reductions, scans, selections, scatters, stencils, pairwise, warm_calls]
        .iter()
        .try_for_each(|rows| rows(&mut table, &device))?;
    ensure!(table.missed == 0, "{} budgets were missed", table.missed);
    Ok(())
}
