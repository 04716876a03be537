//! Random programs give the same bits, or the same fault, on a cluster as in one process.

use kernelsmith::prelude::*;
use kernelsmith::{Cluster, Error, Loop, Result, map};
use kernelsmith_kernels::distance::squared_euclidean;
use kernelsmith_kernels::random::{Key, uniforms};
use rand::prelude::*;
use typed_arena::Arena;

use crate::kernels::{Bits, below, bits, noise, pick, total};

#[stencil]
fn line(u: Window<f32, 1>, other: f32) -> f32 {
    0.3 * (u[[-3]] + u[[1]] - u[[0]]) + 0.1 * other
}

#[stencil]
fn placed_line(u: Window<f32, 1>, other: f32) -> f32 {
    0.4 * (u[[1]] - u[[-1]]) + 0.1 * other + u.position()[0] as f32 / u.shape()[0] as f32
}

#[stencil]
fn plane(u: Window<f32, 2>, other: f32) -> f32 {
    0.2 * (u[[-1, 0]] + u[[2, 1]] + u[[0, -1]] - u[[1, 0]]) + 0.1 * other
}

#[stencil]
fn placed_plane(u: Window<f32, 2>, other: f32) -> f32 {
    let ([row, column], [rows, _]) = (u.position(), u.shape());
    if row + 1 == rows || row == column { other } else { 0.4 * (u[[1, 0]] + u[[-1, 1]]) }
}

#[stencil]
fn volume(u: Window<f32, 3>, other: f32) -> f32 {
    0.2 * (u[[-1, 0, 0]] + u[[1, 0, 1]] + u[[0, -1, 0]]) + 0.1 * other
}

#[gather]
fn row(index: usize, table: View<f32, 2>) -> View<f32, 1> {
    table.at([index])
}

#[elementwise]
fn hop(position: usize, stride: usize, length: usize) -> usize {
    position.wrapping_mul(stride).wrapping_add(3) % length
}

#[reduction(identity = 0)]
fn count(a: i32, b: i32) -> i32 {
    a.wrapping_add(b)
}

type Floats<'a> = Expr<'a, f32>;

/// Its choices follow from the seed alone, so every device is given the same program.
struct Author<'a> {
    device: &'a Device,
    arrays: &'a Arena<Array<f32>>,
    random: StdRng,
    story: String,
}

fn with(shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    [&shape[..axis], &[length], &shape[axis + 1..]].concat()
}

fn inserted(shape: &[usize], axis: usize, length: usize) -> Vec<usize> {
    [&shape[..axis], &[length], &shape[axis..]].concat()
}

/// One of the stencils of up to so many axes.
fn stencil<'a>(choice: usize, rank: usize, edges: [Boundary<f32>; 3], u: &Floats<'a>, other: Floats<'a>) -> Floats<'a> {
    let [low, high, rest] = edges;
    match (rank, choice % 5) {
        (3.., 0 | 1) => volume::on(u.window([(low, high), (rest, rest), (high, high)]), other),
        (2.., 0 | 2) => plane::on(u.window([(low, high), (rest, rest)]), other),
        (2.., 1 | 3) => placed_plane::on(u.window([(low, high), (rest, rest)]), other),
        (_, 0 | 1) => placed_line::on(u.window([(low, high)]), other),
        _ => line::on(u.window([(low, high)]), other),
    }
}

impl<'a> Author<'a> {
    fn under(&mut self, limit: usize) -> usize {
        self.random.random_range(0..limit)
    }

    /// A length for another axis beside these. Some are longer than a reduction's tile.
    fn length(&mut self, beside: &[usize]) -> usize {
        match (beside.iter().product::<usize>(), self.under(6)) {
            (..8, 0) => 8000 + self.under(20_000),
            (..200, 1 | 2) => 20 + self.under(100),
            (..5000, _) => 1 + self.under(9),
            _ => 1 + self.under(2),
        }
    }

    fn edges(&mut self) -> [Boundary<f32>; 3] {
        let all =
            [Boundary::Constant(0.5), Boundary::Clamp, Boundary::ReflectHalf, Boundary::ReflectWhole, Boundary::Wrap];
        let (low, high, rest) = (self.under(5), self.under(5), self.under(5));
        [low, if low == 4 { low } else { high }, rest].map(|kind| all[kind])
    }

    fn keep(&self, array: Array<f32>) -> Floats<'a> {
        Expr::new(&*self.arrays.alloc(array))
    }

    fn replicated(&mut self, shape: &[usize]) -> Result<Floats<'a>> {
        let values = noise(shape.iter().product(), self.random.random());
        Ok(self.keep(self.device.array(shape, &values)?))
    }

    fn leaf(&mut self, shape: &[usize]) -> Result<Floats<'a>> {
        let (device, seed, choice) = (self.device, self.random.random::<u32>(), self.under(8));
        self.story += &format!("leaf{choice}{shape:?} ");
        let whole = Device::cpu().array(shape, &noise(shape.iter().product(), seed))?;
        Ok(match choice {
            0 => self.replicated(shape)?,
            1 => uniforms(device, shape, Key::new(seed.into())),
            2..5 => {
                let mut uneven = StdRng::seed_from_u64(seed.into());
                let mut cuts = Vec::from_iter((1..device.ranks()).map(|_| uneven.random_range(0..=shape[0])));
                cuts.extend([0, shape[0]]);
                cuts.sort_unstable();
                let own = whole.slice_axis(0, cuts[device.rank()]..cuts[device.rank() + 1])?.to_array()?;
                self.keep(device.array_from_part(own)?)
            }
            _ => self.keep(whole.to_device(device)?.to_split()?),
        })
    }

    /// Indices below a length, of which now and then a few are one too large.
    fn indices(&mut self, shape: &[usize], length: usize) -> Expr<'a, usize> {
        let (flat, excess) = (self.device.positions([shape.iter().product()], 0), usize::from(self.under(12) == 0));
        hop::on(flat, 1 + self.under(7), length + excess).reshape(shape)
    }

    fn floats(&mut self, shape: &[usize], depth: usize) -> Result<Floats<'a>> {
        if depth == 0 {
            return self.leaf(shape);
        }
        let (rank, choice, depth) = (shape.len(), self.under(29), depth - 1);
        let (axis, extra) = (self.under(rank), self.length(shape));
        let length = shape[axis];
        self.story += &format!("({choice} axis {axis} extra {extra} {shape:?}: ");
        let made = match choice {
            0 | 1 => self.floats(shape, depth)? * 0.7 - self.floats(shape, depth)?,
            2 => self.floats(shape, depth)? + self.replicated(&with(shape, axis, 1))?,
            3 => self.floats(&with(shape, axis, length + 3), depth)?.slice_axis(axis, 2..length + 2),
            4 => self.floats(&with(shape, axis, 2 * length), depth)?.step_axis(axis, 2),
            5 => self.floats(shape, depth)?.invert_axis(axis),
            6 => self.floats(&Vec::from_iter(shape.iter().rev().copied()), depth)?.t(),
            7 => self.floats(&[shape.iter().product()], depth)?.reshape(shape),
            8 if rank < 3 => self.floats(&inserted(shape, axis, extra), depth)?.index_axis(axis, extra / 2),
            9 | 10 => stencil(self.under(5), rank, self.edges(), &self.floats(shape, depth)?, self.leaf(shape)?),
            11 | 22 if rank == 1 => line::on(self.floats(&[length + 4], depth)?.window(Boundary::Valid), 1.0),
            11 | 22 if rank == 2 => {
                plane::on(self.floats(&[shape[0] + 3, shape[1] + 2], depth)?.window(Boundary::Valid), self.leaf(shape)?)
            }
            11 | 22 => volume::on(
                self.floats(&[shape[0] + 2, shape[1] + 1, shape[2] + 1], depth)?.window(Boundary::Valid),
                1.0,
            ),
            12 if rank < 3 => {
                let axis = self.under(rank + 1);
                total::on(self.floats(&inserted(shape, axis, extra), depth)?).axis(axis)
            }
            13 => {
                let values = self.floats(shape, depth)?;
                let sums = if extra.is_multiple_of(2) {
                    total::on(values.clone()).all()
                } else {
                    total::on(values.clone()).keep_axis(axis)
                };
                values - 0.01 * sums
            }
            14 if extra.is_multiple_of(2) => total::on(self.floats(shape, depth)?).scan(axis),
            14 => total::on(self.floats(shape, depth)?).exclusive_scan(axis),
            15 => {
                // Rounding makes ties.
                let rounded = map!(self.floats(&with(shape, axis, length + extra), depth)?, |x| (8.0 * x).round());
                let best =
                    if extra.is_multiple_of(2) { rounded.top_k(length, axis) } else { rounded.bottom_k(length, axis) };
                let (values, places) = best.unzip();
                map!(values, places, |value, place| value / 8.0 + place as f32 / 1024.0)
            }
            16 if rank == 2 => row::on(self.indices(&shape[..1], extra), self.floats(&[extra, shape[1]], depth)?),
            16 => pick::on(self.indices(shape, 3 * extra), self.floats(&[3 * extra], depth)?),
            17 => {
                let count = self.length(&shape[1..]);
                let (indices, values) = (self.indices(&[count], shape[0]), self.floats(&with(shape, 0, count), depth)?);
                let updates = if axis == 0 { total::on(values).scatter(indices) } else { scatter(indices, values) };
                updates.onto(self.floats(shape, depth)?)
            }
            18 if rank == 2 && axis == 0 => {
                squared_euclidean(self.floats(&[shape[0], 3], depth)?, self.replicated(&[shape[1], 3])?)
            }
            18 if rank == 2 => squared_euclidean(self.replicated(&[shape[0], 3])?, self.floats(&[shape[1], 3], depth)?),
            19 => self
                .floats(&with(shape, axis, length.div_ceil(2)), depth)?
                .onto(self.floats(shape, depth)?, with(&vec![0; rank], axis, length / 3)),
            20 => {
                let stored = self.floats(shape, depth)?.run()?;
                self.keep(stored)
            }
            21 => {
                let mut target = self.leaf(&with(shape, axis, length + 2))?.run()?;
                self.floats(shape, depth)?.run_into(target.slice_axis_mut(axis, 1..=length)?)?;
                self.keep(target).slice_axis(axis, ..length)
            }
            23 => {
                let whole = map!(self.floats(shape, depth)?, |x| (100.0 * x) as i32);
                let sums = if extra.is_multiple_of(2) {
                    count::on(whole).scan(axis)
                } else {
                    count::on(whole).exclusive_scan(axis)
                };
                map!(sums, |sum| sum as f32 / 1024.0)
            }
            24 => {
                let updates = self.length(&shape[1..]);
                let values = map!(self.floats(&with(shape, 0, updates), depth)?, |x| (100.0 * x) as i32);
                let before = map!(self.leaf(shape)?, |x| (100.0 * x) as i32);
                map!(count::on(values).scatter(self.indices(&[updates], shape[0])).onto(before), |sum| sum as f32
                    / 1024.0)
            }
            25 if axis == 0 => self.floats(shape, depth)?.to_replicated(),
            _ => self.looped(shape, depth)?,
        };
        self.story += ") ";
        Ok(made)
    }

    fn looped(&mut self, shape: &[usize], depth: usize) -> Result<Floats<'a>> {
        let (kind, steps, choice, edges) = (self.under(8), self.under(13), self.under(5), self.edges());
        self.story += &format!("loop{kind} of {steps} stencil{choice} {edges:?} ");
        let state = (self.floats(shape, depth)?, self.leaf(shape)?);
        let medium = if steps.is_multiple_of(2) { state.1.clone() } else { self.leaf(shape)? };
        let (rank, source, limit) = (shape.len(), self.under(shape[0]), 1.0 + self.under(8) as f32);
        let sources = self.indices(&[3], shape[0]);
        let step = |(u, previous): (Floats<'a>, Floats<'a>), step: Expr<'a, usize>| {
            let (next, time) = (stencil(choice, rank, edges, &u, previous), map!(step, |step| step as f32 / 2.0));
            let next = match kind {
                0 => scatter(source, time).onto(next),
                1 => stencil(choice + 1, rank, edges, &medium, next) + time,
                2 => below::on(next + time * medium.clone(), limit),
                3 => stencil(choice + 1, rank, edges, &next, medium.clone()),
                4 => total::on(time)
                    .scatter(sources.clone())
                    .only_where(map!(sources.clone(), |row| row != source))
                    .onto(next),
                _ => next,
            };
            (next, u)
        };
        Ok(match self.under(7) {
            3 => {
                let (every, points) = (1 + self.under(3), self.indices(&[4], shape[0]));
                let probes = |(u, previous): (Floats<'a>, Floats<'a>), _| match rank {
                    1 => pick::on(points.clone(), u) + previous.index_axis(0, source),
                    2 => row::on(points.clone(), previous),
                    _ => u.index_axis(2, 0).index_axis(1, 0).step_axis(0, 3),
                };
                let (state, trace) = Loop::new(steps, state, step).record_every(every, probes).unzip();
                state.unzip().0 + total::on(trace).all()
            }
            0 => {
                let (state, trace) = Loop::new(steps, state, step).record(|(u, _), _| u.index_axis(0, source)).unzip();
                state.unzip().0 + total::on(trace).axis(0)
            }
            1 => {
                let (state, frames) = Loop::new(steps, state, step).record_every(2, |(u, _), _| u).unzip();
                state.unzip().1 + total::on(frames).all()
            }
            2 => {
                let (state, taken) = Loop::new(steps, state, step)
                    .until(|(u, _), _| map!(total::on(u).all(), |sum| sum.abs() > limit))
                    .unzip();
                map!(state.unzip().0, taken, |u, taken| u + taken as f32)
            }
            _ => {
                let (u, previous) = iterate(steps, state, step).unzip();
                u - previous
            }
        })
    }
}

impl Drop for Author<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("the program was {}", self.story);
        }
    }
}

fn outcome(device: &Device, seed: u64) -> (String, Result<Bits>) {
    let arrays = Arena::new();
    let mut author =
        Author { device, arrays: &arrays, random: StdRng::seed_from_u64(seed), story: format!("seed {seed}: ") };
    let mut shape = Vec::new();
    for _ in 0..=author.under(3) {
        shape.push(author.length(&shape));
    }
    let depth = 1 + author.under(3);
    let finish = |program: Floats| if seed % 13 == 12 { program.reference() } else { program.run() };
    let result = author.floats(&shape, depth).and_then(finish).and_then(|result| {
        device.synchronize()?;
        Ok(bits(&result))
    });
    // A card keeps a fault until something waits for it.
    let _ = device.synchronize();
    (author.story.clone(), result)
}

/// `KERNELSMITH_TEST_SEEDS` may give another range, such as `100..5000`.
fn seeds(device: &Device) -> std::ops::Range<u64> {
    let usual = if device.is_cuda() { "0..8" } else { "0..100" };
    let range = std::env::var("KERNELSMITH_TEST_SEEDS").unwrap_or(usual.into());
    let (first, end) = range.split_once("..").unwrap();
    first.parse().unwrap()..end.parse().unwrap()
}

on_ranks!(
    [1, 2, 3, 5],
    fn random_programs_equal_one_process() {
        let depths = [1, 3, 12].map(|steps| Cluster::new().halo_steps(steps).open().unwrap());
        let devices = [&depths[..], &[Device::cluster().unwrap()]].concat();
        let (mut refused, mut faults, mut wrong, seeds) = (0, 0, Vec::new(), seeds(&devices[0]));
        for seed in seeds.clone() {
            let device = &devices[seed as usize % 4];
            let (story, found) = outcome(device, seed);
            // The ranks take turns to judge, since each has the whole result.
            if seed as usize / 4 % device.ranks() != device.rank() {
                continue;
            }
            let expected = outcome(&Device::cpu(), seed).1;
            match (found, expected) {
                (Ok(found), Ok(expected)) if found == expected => {}
                (Err(Error::Unsupported { reason, .. }), _) if reason.contains("cluster") => refused += 1,
                (Err(found @ Error::Fault(_)), Err(expected)) if found.to_string() == expected.to_string() => {
                    faults += 1
                }
                (found, expected) => wrong.push(format!("{story}gave {:?} for {:?}", found.err(), expected.err())),
            }
        }
        assert!(wrong.is_empty(), "{} differ:\n{}", wrong.len(), wrong.join("\n"));
        println!("seeds {seeds:?} on {}: {refused} refused, {faults} faults", devices[0]);
        assert!(refused <= 1 + seeds.count() / 20);
    }
);
