//! The budgets of each schedule, on the kernels that it was written for.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith_kernels::reduce::{cumulative_sum, softmax};
use kernelsmith_workloads::random;

use crate::counts::Counts;
use crate::table::Table;

#[elementwise]
fn add_one<T: Float>(x: T) -> T {
    x + T::ONE
}

#[elementwise]
fn squared_error(a: f32, b: f32) -> f32 {
    (a - b) * (a - b)
}

#[elementwise]
fn product(a: f32, b: f32) -> f32 {
    a * b
}

#[elementwise]
fn centred(x: f32, sum: f32, length: f32) -> f32 {
    x - sum / length
}

#[elementwise]
fn normalised(deviation: f32, squares: f32, gain: f32, bias: f32) -> f32 {
    deviation / (squares + 1e-5).sqrt() * gain + bias
}

#[reduction(identity = (0.0, 0.0, 0))]
fn moments(a: (f32, f32, u32), b: (f32, f32, u32)) -> (f32, f32, u32) {
    (a.0 + b.0, a.1 + b.1, a.2.wrapping_add(b.2))
}

#[reduction(identity = 0.0)]
pub fn total(a: f32, b: f32) -> f32 {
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
pub fn count(a: u32, b: u32) -> u32 {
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
pub fn laplacian(u: Window<f32, 2>) -> f32 {
    u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]] - 4.0 * u[[0, 0]]
}

#[stencil]
pub fn laplacian_3d(u: Window<f32, 3>) -> f32 {
    u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]] + u[[0, 0, 1]] + u[[0, 0, -1]] - 6.0 * u[[0, 0, 0]]
}

#[stencil]
fn dilated(u: Window<u8, 2>) -> u8 {
    u[[1, 0]].max(u[[-1, 0]]).max(u[[0, 1]]).max(u[[0, -1]])
}

#[stencil]
fn blurred(u: Window<f32, 3>) -> f32 {
    0.25 * (u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]])
}

#[elementwise]
fn brightness(r: u8, g: u8, b: u8) -> u8 {
    r.max(g).max(b)
}

#[elementwise]
fn balanced(value: u8, gain: f32) -> f32 {
    f32::from(value) * gain
}

#[pairwise(init = 0.0)]
pub fn dot(acc: f64, x: f64, y: f64) -> f64 {
    x.mul_add(y, acc)
}

#[pairwise(init = 0.0)]
fn squared_distance(acc: f64, x: f64, y: f64) -> f64 {
    (x - y).mul_add(x - y, acc)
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

fn images(table: &mut Table, device: &Device) -> Result<()> {
    let ([height, width], pixels) = ([2160, 3840], 2160 * 3840);
    let (image, gains) = (device.zeros::<u8>([height, width, 3])?, device.zeros([3])?);
    let [red, green, blue] = [0, 1, 2].map(|channel| image.index_axis(2, channel));
    let mut add = |name, counts: Counts, compulsory, budget| {
        table.filling(name, &counts);
        table.traffic(&counts, compulsory, budget);
    };
    add("three channels of bytes", Counts::of(device, brightness::on(red?, green?, blue?))?, 4 * pixels, 1.1);
    add("a gain for each channel", Counts::of(device, balanced::on(&image, &gains))?, 15 * pixels, 1.1);
    let sums = total::on(balanced::on(image.reshape([pixels, 3])?, 1.0)).axis(0);
    add("sums of three channels", Counts::of(device, sums)?, 3 * pixels, 1.1);
    let (gray, colour) = (device.zeros([height, width])?, device.zeros([height, width, 3])?);
    add("stencil on bytes", Counts::of(device, dilated::on(gray.window(Boundary::Clamp)))?, 2 * pixels, 1.3);
    add(
        "stencil on three channels",
        Counts::of(device, blurred::on(colour.window(Boundary::Clamp)))?,
        24 * pixels,
        1.3,
    );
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
    for (name, width) in [("sums of 3 columns", 3), ("sums of 24 columns", 24), ("sums of 288 columns", 288)] {
        let counts = Counts::of(device, total::on(table_of(width)?).axis(0))?;
        table.filling(name, &counts);
        table.traffic(&counts, 4 * n, 1.1);
    }
    for (name, axis) in [("tuple sums of columns", 0), ("tuple sums of rows", 1)] {
        let counts =
            Counts::of(device, moments::on((table_of(4608)?, product::on(table_of(4608)?, 2.0), 1)).axis(axis))?;
        table.filling(name, &counts);
        table.traffic(&counts, 4 * n, 1.1);
    }
    let (across, down) = (device.zeros([4608])?, device.zeros([8192, 1])?);
    for (name, vector, axis) in [("matrix times vector", &across, 1), ("vector times matrix", &down, 0)] {
        let counts = Counts::of(device, total::on(product::on(table_of(4608)?, vector)).axis(axis))?;
        table.filling(name, &counts);
        table.streaming(&counts, 4 * n, 1.1);
    }
    Ok(())
}

fn scans(table: &mut Table, device: &Device) -> Result<()> {
    let n = 8192 * 4608;
    let a = device.zeros::<f32>([n])?;
    let counts = table.kernel("scan", device, total::on(&a).exclusive_scan(0))?;
    table.streaming(&counts, 8 * n, 1.1);
    // A tile polls for earlier totals with a few lanes, and each poll would count as a full warp's narrow load.
    table.wide_among(&counts, 8.0 * n as f64);
    let counts = table.kernel("scan of f64", device, cumulative_sum(&device.zeros::<f64>([n])?, 0))?;
    table.streaming(&counts, 16 * n, 1.1);
    // Its tiles move half as many bytes as those of `f64`, and spend as many on looking back. It has only 16 KiB in flight
    // on each SM, since ptxas uses two of a thread's four loads before it issues the others.
    let counts = table.kernel("scan of f32 in f64", device, cumulative_sum(&a, 0))?;
    table.traffic(&counts, 8 * n, 1.2);
    let counts = table.kernel("row scan", device, total::on(a.reshape([n / 1024, 1024])?).scan(1))?;
    table.streaming(&counts, 8 * n, 1.02);
    let counts = table.kernel("column scan", device, total::on(a.reshape([8192, 4608])?).scan(0))?;
    table.streaming(&counts, 8 * n, 1.1);
    Ok(())
}

fn chains(table: &mut Table, device: &Device) -> Result<()> {
    for (name, [rows, length]) in [("layer norm of 768", [32_768, 768]), ("layer norm of 4,096", [16_384, 4096])] {
        let (x, gains, biases) = (device.zeros([rows, length])?, device.zeros([length])?, device.zeros([length])?);
        let deviations = centred::on(&x, total::on(&x).keep_axis(1), length as f32);
        let squares = total::on(squared_error::on(deviations.clone(), 0.0)).keep_axis(1);
        let counts = Counts::of(device, normalised::on(deviations, squares, &gains, &biases))?;
        table.filling(name, &counts);
        table.streaming(&counts, 8 * x.len(), 1.1);
        table.at_most("launches", counts.launches(), 1.0);
    }
    // The last of these is three times what shared memory holds, so most of it is read once in each of three trips.
    for (name, length, budget) in [("softmax of 32,000", 32_000, 1.1), ("softmax of 151,936", 151_936, 1.7)] {
        let x = device.zeros::<f32>([264, length])?;
        let counts = Counts::of(device, softmax(&x, 1))?;
        table.filling(name, &counts);
        table.streaming(&counts, 8 * x.len(), budget);
        table.at_most("launches", counts.launches(), 1.0);
    }
    let x = device.zeros::<f64>([264, 12_288])?;
    let counts = Counts::of(device, softmax(&x, 1))?;
    table.filling("softmax of 12,288 f64", &counts);
    table.streaming(&counts, 16 * x.len(), 1.1);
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
    let counts = Counts::during(device, || scatter(&rows, &frames).update(&mut ring))?;
    let counts = table.counted("scatter of frames", counts);
    table.streaming(&counts, 1024 * (4 + 2 * 28_224), 1.1);
    table.wide(&counts);

    let bins = (0..1 << 24).map(|update: u32| update.wrapping_mul(0x9e37_79b9) >> 24).collect();
    let (bins, mut totals) = (device.array_from_vec([1 << 24], bins)?, device.zeros([256])?);
    let counts = Counts::during(device, || count::on(1).scatter(&bins).update(&mut totals))?;
    table.filling("histogram", &counts);
    table.streaming(&counts, 4 * bins.len(), 1.1);
    let (weights, mut sums) = (device.zeros([bins.len()])?, device.zeros([256])?);
    let counts =
        Counts::during(device, || total::on(add_one::on(&weights)).scatter(&bins).any_order().update(&mut sums))?;
    table.filling("weighted histogram in any order", &counts);
    table.streaming(&counts, 8 * bins.len(), 1.1);
    table.at_most("launches", counts.launches(), 3.0);

    // Small enough for every block to run, since each launch of a sort needs all of the one before.
    let labels = device.array_from_vec([40_000], (0..40_000).map(|update| random::below(update, 2, 4096)).collect())?;
    let (weights, mut sums) = (device.zeros([40_000])?, device.zeros([4096])?);
    let counts = Counts::during(device, || total::on(&weights).scatter(&labels).update(&mut sums))?;
    table.kernel = "float sums by label";
    table.in_registers(&counts);
    table.at_most("launches", counts.launches(), 5.0);
    table.at_most("bytes per update", counts.sum("/global_bytes") / labels.len() as f64, 190.0);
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

/// A sample holds only the first tiles of a scan, which have the least to look back at. So these run every block.
pub fn whole_scans(table: &mut Table, device: &Device) -> Result<()> {
    let a = device.zeros::<f32>([1 << 23])?;
    for (name, shape) in [("every tile of a scan", [1 << 23, 1]), ("every tile of a column scan", [1 << 14, 1 << 9])] {
        let counts = Counts::of(device, total::on(a.reshape(shape)?).scan(0))?;
        table.kernel = name;
        table.traffic(&counts, 8 * a.len(), 1.1);
        table.at_most("launches", counts.launches(), 2.0);
    }
    Ok(())
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    [elementwise, images, gathers, reductions, scans, chains, selections, scatters, stencils, pairwise, warm_calls]
        .iter()
        .try_for_each(|rows| rows(table, device))
}
