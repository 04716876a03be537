//! Single expressions that each exercise one schedule, on arrays well beyond any card's L2 cache.

use anyhow::{Result, ensure};
use kernelsmith::prelude::*;
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::random;
use kernelsmith_workloads::workload::{Make, Workload};

#[elementwise]
fn scale(x: f32) -> f32 {
    2.0 * x
}

#[elementwise]
fn add(a: f32, b: f32) -> f32 {
    a + b
}

#[elementwise]
fn nudge(x: f32, total: f32) -> f32 {
    x - 1e-6 * total
}

#[gather]
fn random_row(position: usize, table: View<f32, 2>) -> View<f32, 1> {
    table.at([random::below(position, 1, table.shape()[0] as u32) as usize])
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

/// Its argument is a value from 0 up to 1.
#[elementwise]
fn bin(x: f32, bins: u32) -> u32 {
    (x * bins as f32) as u32
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[elementwise]
fn is_low(x: f32) -> bool {
    x < 0.5
}

/// Offsets that are 20 apart on average.
#[elementwise]
fn spaced(segment: usize, length: usize) -> usize {
    (20 * segment + segment % 19 * segment % 19).min(length)
}

#[elementwise]
fn as_float(count: u32) -> f32 {
    count as f32
}

#[elementwise]
fn share(x: f32, total: f32, gain: f32) -> f32 {
    x / total * gain
}

#[elementwise]
fn multiply(a: f32, b: f32) -> f32 {
    a * b
}

#[elementwise]
fn as_byte(x: f32) -> u8 {
    (256.0 * x) as u8
}

#[elementwise]
fn of_byte(x: u8) -> f32 {
    f32::from(x)
}

#[stencil]
fn dilate(u: Window<u8, 2>) -> f32 {
    f32::from(u[[1, 0]].max(u[[-1, 0]]).max(u[[0, 1]]).max(u[[0, -1]]))
}

#[stencil]
fn diffuse(u: Window<f32, 1>) -> f32 {
    0.25 * (u[[-1]] + u[[1]]) + 0.5 * u[[0]]
}

#[stencil]
fn wave(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[stencil]
fn wave_in_medium(u: Window<f32, 2>, previous: f32, stiffness: f32) -> f32 {
    2.0 * u[[0, 0]] - previous + 0.5 * stiffness * (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]] - 4.0 * u[[0, 0]])
}

#[stencil]
fn laplacian(u: Window<f32, 3>) -> f32 {
    u[[1, 0, 0]] + u[[-1, 0, 0]] + u[[0, 1, 0]] + u[[0, -1, 0]] + u[[0, 0, 1]] + u[[0, 0, -1]] - 6.0 * u[[0, 0, 0]]
}

#[stencil]
fn heat(u: Window<f32, 3>) -> f32 {
    u[[0, 0, 0]] + 0.125 * laplacian(u)
}

#[pairwise(init = 0.0)]
fn dot<T: Float>(acc: T, x: T, y: T) -> T {
    x.mul_add(y, acc)
}

#[pairwise(init = 0.0)]
fn squared_distance(acc: f64, x: f64, y: f64) -> f64 {
    (x - y).mul_add(x - y, acc)
}

#[elementwise]
fn fingerprint<T: Float>(position: usize, value: T) -> u64 {
    let bits = value.to_f64().to_bits();
    (bits ^ bits >> 32).wrapping_mul(2 * position as u64 + 1)
}

#[reduction(identity = 0)]
fn wrapping_sum(a: u64, b: u64) -> u64 {
    a.wrapping_add(b)
}

/// A digest of an array, which changes if any one value does.
fn digest<T: Float>(values: &Array<T>) -> Result<u64> {
    let positions = values.device().positions([values.len()], 0);
    Ok(wrapping_sum::on(fingerprint::on(positions, values.reshape([values.len()])?)).value()?)
}

type Build<T> = for<'a> fn(&'a [Array<T>]) -> Expr<'a, T>;
/// Each axis's small length, and its full one.
type Axes<'a> = &'a [(usize, usize)];

struct Single<T> {
    inputs: Vec<Array<T>>,
    output: Array<T>,
    build: Build<T>,
}

fn single<T: Float>(device: &Device, size: Size, inputs: &[Axes], build: Build<T>) -> Result<Box<dyn Workload>> {
    let input = |(seed, axes): (u32, &Axes)| {
        let shape = axes.iter().map(|(small, full)| if matches!(size, Size::Small) { *small } else { *full });
        random::uniform(device, &Vec::from_iter(shape), seed)
    };
    let inputs = (1..).zip(inputs).map(input).collect::<Result<Vec<_>, _>>()?;
    let output = device.zeros(build(&inputs).shape()?)?;
    Ok(Box::new(Single { inputs, output, build }))
}

impl<T: Float> Workload for Single<T> {
    fn run(&mut self) -> Result<()> {
        Ok((self.build)(&self.inputs).run_into(&mut self.output)?)
    }

    /// Compares with the CPU path, because the host reference would take minutes.
    fn check(&mut self) -> Result<()> {
        let inputs = self.inputs.iter().map(|input| input.to_device(&Device::cpu())).collect::<Result<Vec<_>, _>>()?;
        ensure!(digest(&self.output)? == digest(&(self.build)(&inputs).run()?)?, "its bits are not the CPU path's");
        Ok(())
    }

    fn work(&self) -> (usize, &'static str) {
        (self.inputs.iter().chain([&self.output]).map(|array| array.len() * size_of::<T>()).sum(), "GB")
    }

    fn cuda_source(&self) -> Result<String> {
        Ok((self.build)(&self.inputs).cuda_source()?)
    }
}

pub struct Probe {
    pub name: &'static str,
    /// The first word of the tuning table's entries that it depends on.
    pub schedule: &'static str,
    /// Whether memory should be all that limits it.
    pub is_streaming: bool,
    pub make: Make,
}

const fn streaming(name: &'static str, schedule: &'static str, make: Make) -> Probe {
    Probe { name, schedule, is_streaming: true, make }
}

const fn computing(name: &'static str, schedule: &'static str, make: Make) -> Probe {
    Probe { name, schedule, is_streaming: false, make }
}

const SQUARE: Axes = &[(130, 8192), (200, 8192)];
const GRID: Axes = &[(260, 4096), (136, 8192)];
const POINTS: Axes = &[(200, 300_000), (20, 128)];
const FACTOR: Axes = &[(128, 128), (20, 128)];
const FEW_POINTS: Axes = &[(50, 1000), (40, 1000)];
const LINE: Axes = &[(20_000, 1 << 26)];
const SHORT_ROWS: Axes = &[(20, 65_536), (1024, 1024)];
const TINY_ROWS: Axes = &[(300, 1 << 22), (16, 16)];
const PIXELS: Axes = &[(1500, 1 << 24), (3, 3)];
const SMALL_GRID: Axes = &[(4, 64), (8, 64)];
const EDGE: Boundary<f32> = Boundary::Constant(0.0);

fn shuffled(table: &Array<f32>) -> Expr<'_, f32> {
    random_row::on(table.device().positions([table.shape()[0]], 0), table)
}

fn shifted(steps: usize, grid: &Array<f32>) -> Expr<'_, f32> {
    iterate(steps, grid, |u, _| nudge::on(u.clone(), total::on(u).all()))
}

/// Its arrays are a table, and a gain for each column.
fn normalised(x: &[Array<f32>]) -> Expr<'_, f32> {
    share::on(&x[0], total::on(&x[0]).keep_axis(1), &x[1])
}

/// A schedule's probes stay together. Those with most to gain come first, in case a sweep runs out of time.
pub const ALL: &[Probe] = &[
    computing("wave_120_steps", "time_block", |device, size| {
        single(device, size, &[GRID; 2], |x| {
            iterate(120, (&x[0], &x[1]), |(u, previous), _| (wave::on(u.window(EDGE), previous), u)).unzip().0
        })
    }),
    computing("wave_in_medium_120_steps", "time_block", |device, size| {
        single(device, size, &[GRID; 3], |x| {
            iterate(120, (&x[0], &x[1]), |(u, previous), _| (wave_in_medium::on(u.window(EDGE), previous, &x[2]), u))
                .unzip()
                .0
        })
    }),
    computing("heat_24_steps", "time_block", |device, size| {
        single(device, size, &[&[(20, 256), (20, 512), (70, 512)]], |x| {
            iterate(24, &x[0], |u, _| heat::on(u.window(EDGE)))
        })
    }),
    computing("distance", "pairwise", |device, size| {
        single(device, size, &[&[(100, 100), (20, 128)], POINTS], |x| squared_distance::on(&x[0], &x[1]))
    }),
    computing("whitening", "pairwise", |device, size| {
        single::<f64>(device, size, &[POINTS, FACTOR], |x| dot::on(&x[0], &x[1]))
    }),
    computing("small_product", "pairwise", |device, size| {
        single::<f32>(device, size, &[FEW_POINTS; 2], |x| dot::on(&x[0], &x[1]))
    }),
    streaming("scale", "map", |device, size| single(device, size, &[SQUARE], |x| scale::on(&x[0]))),
    streaming("add", "map", |device, size| single(device, size, &[SQUARE; 2], |x| add::on(&x[0], &x[1]))),
    streaming("channel_gains", "map", |device, size| {
        single(device, size, &[PIXELS, &PIXELS[1..]], |x| multiply::on(&x[0], &x[1]))
    }),
    streaming("normalised_rows", "chain", |device, size| {
        single(device, size, &[SHORT_ROWS, &SHORT_ROWS[1..]], normalised)
    }),
    streaming("normalised_long_rows", "chain", |device, size| {
        single(device, size, &[&[(2, 4096), (9000, 16_384)], &[(9000, 16_384)]], normalised)
    }),
    streaming("matrix_vector", "reduce", |device, size| {
        single(device, size, &[SQUARE, &SQUARE[1..]], |x| total::on(multiply::on(&x[0], &x[1])).axis(1))
    }),
    streaming("sum", "reduce", |device, size| single(device, size, &[SQUARE], |x| total::on(&x[0]).all())),
    streaming("row_sums", "reduce", |device, size| single(device, size, &[SHORT_ROWS], |x| total::on(&x[0]).axis(1))),
    streaming("column_sums", "reduce", |device, size| {
        single(device, size, &[&[(130, 1024), (200, 65_536)]], |x| total::on(&x[0]).axis(0))
    }),
    streaming("tiny_row_sums", "reduce", |device, size| {
        single(device, size, &[TINY_ROWS], |x| total::on(&x[0]).axis(1))
    }),
    streaming("few_column_sums", "reduce", |device, size| {
        single(device, size, &[TINY_ROWS], |x| total::on(&x[0]).axis(0))
    }),
    // The reshape makes the bytes be stored before they are summed.
    computing("channel_sums", "reduce", |device, size| {
        single(device, size, &[&[(3 << 13, 3 << 24)]], |x| {
            total::on(of_byte::on(as_byte::on(&x[0]).reshape([x[0].len() / 3, 3]))).axis(0)
        })
    }),
    streaming("long_rows", "gather", |device, size| {
        single(device, size, &[&[(5, 10_000), (7056, 7056)]], |x| shuffled(&x[0]))
    }),
    streaming("short_rows", "gather", |device, size| {
        single(device, size, &[&[(300, 640_000), (100, 100)]], |x| shuffled(&x[0]))
    }),
    streaming("wave_step", "stencil", |device, size| {
        single(device, size, &[SQUARE; 2], |x| wave::on(x[0].window(EDGE), &x[1]))
    }),
    streaming("transposed_wave_step", "stencil", |device, size| {
        single(device, size, &[SQUARE], |x| wave::on(x[0].t().window(EDGE), 0.0))
    }),
    streaming("narrow_wave_step", "stencil", |device, size| {
        single(device, size, &[TINY_ROWS], |x| wave::on(x[0].window(EDGE), 0.0))
    }),
    computing("dilated_bytes", "stencil", |device, size| {
        single(device, size, &[SQUARE], |x| dilate::on(as_byte::on(&x[0]).window(Boundary::Clamp)))
    }),
    computing("small_wave_step", "stencil", |device, size| {
        single(device, size, &[FEW_POINTS; 2], |x| wave::on(x[0].window(EDGE), &x[1]))
    }),
    streaming("laplacian_3d", "planes", |device, size| {
        single(device, size, &[&[(20, 256), (20, 512), (70, 512)]], |x| laplacian::on(x[0].window(EDGE)))
    }),
    // A reduction in the step keeps these loops from being blocked, so each is many small launches.
    computing("small_loop_of_500_steps", "graph", |device, size| {
        single(device, size, &[SMALL_GRID], |x| shifted(500, &x[0]))
    }),
    computing("small_loop_of_3_steps", "graph", |device, size| {
        single(device, size, &[SMALL_GRID], |x| shifted(3, &x[0]))
    }),
    streaming("transposed", "transpose", |device, size| single(device, size, &[SQUARE], |x| scale::on(x[0].t()))),
    computing("diffusion_256_steps", "line", |device, size| {
        single(device, size, &[&[(2000, 1 << 25)]], |x| iterate(256, &x[0], |u, _| diffuse::on(u.window(EDGE))))
    }),
    computing("scan", "scan", |device, size| single(device, size, &[LINE], |x| total::on(&x[0]).scan(0))),
    computing("scaled_scan", "scan", |device, size| {
        single(device, size, &[LINE], |x| scale::on(total::on(&x[0]).scan(0)))
    }),
    streaming("row_scans", "scan", |device, size| single(device, size, &[SHORT_ROWS], |x| total::on(&x[0]).scan(1))),
    streaming("tiny_row_scans", "scan", |device, size| {
        single(device, size, &[TINY_ROWS], |x| total::on(&x[0]).scan(1))
    }),
    streaming("top_10", "topk", |device, size| {
        single::<f32>(device, size, &[LINE], |x| Expr::new(&x[0]).top_k(10, 0).unzip().0)
    }),
    streaming("top_10_of_rows", "topk", |device, size| {
        single::<f32>(device, size, &[SHORT_ROWS], |x| Expr::new(&x[0]).top_k(10, 1).unzip().0)
    }),
    computing("top_3_of_tiny_rows", "topk", |device, size| {
        single::<f32>(device, size, &[TINY_ROWS], |x| Expr::new(&x[0]).top_k(3, 1).unzip().0)
    }),
    streaming("top_10_of_columns", "topk", |device, size| {
        single::<f32>(device, size, &[SQUARE], |x| Expr::new(&x[0]).top_k(10, 0).unzip().0)
    }),
    computing("sort", "sort", |device, size| {
        single::<f32>(device, size, &[&[(20_000, 1 << 26)]], |x| Expr::new(&x[0]).sort_by_key(&x[0], 0))
    }),
    computing("sort_by_key", "sort", |device, size| {
        single::<f32>(device, size, &[&[(20_000, 1 << 26)]], |x| scale::on(&x[0]).sort_by_key(&x[0], 0))
    }),
    computing("sorts_of_40", "sort", |device, size| {
        single::<f32>(device, size, &[&[(50, 1 << 20), (40, 40)]], |x| Expr::new(&x[0]).sort_by_key(&x[0], 1))
    }),
    streaming("kept_half", "compress", |device, size| {
        single::<f32>(device, size, &[LINE], |x| {
            Expr::new(&x[0]).compress(is_low::on(&x[0])).padded(x[0].len() / 2).unzip().0
        })
    }),
    streaming("segment_sums", "segments", |device, size| {
        single(device, size, &[LINE], |x| {
            let offsets = spaced::on(x[0].device().positions([x[0].len().div_ceil(20) + 1], 0), x[0].len());
            kernelsmith::Segments::new(offsets, x[0].len())
                .map_or_else(Expr::failed, |cuts| total::on(&x[0]).segments(&cuts))
        })
    }),
    computing("histogram", "scatter", |device, size| {
        single(device, size, &[LINE, &[(256, 256)]], |x| {
            as_float::on(count::on(1).scatter(bin::on(&x[0], 256)).onto(bin::on(&x[1], 0)))
        })
    }),
    computing("sums_by_bin", "scatter", |device, size| {
        single(device, size, &[&[(5000, 1 << 24)], &[(4096, 4096)]], |x| {
            total::on(&x[0]).scatter(bin::on(&x[0], 4096)).onto(&x[1])
        })
    }),
];
