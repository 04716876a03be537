//! The budgets of loops that are blocked in time. Their compulsory bytes are those of a pass over memory for each step.

use anyhow::Result;
use kernelsmith::prelude::*;
use kernelsmith::{Loop, Value, math};

use crate::counts::Counts;
use crate::table::Table;

#[stencil]
fn heat<T: Float>(a: Window<T, 3>) -> T {
    let ([i, j, k], [l, m, n], own) = (a.position(), a.shape(), a[[0, 0, 0]]);
    if i == 0 || j == 0 || k == 0 || i == l - 1 || j == m - 1 || k == n - 1 {
        return own;
    }
    let (rate, twice) = (T::of(0.125), T::of(2.0) * own);
    rate * (a[[1, 0, 0]] - twice + a[[-1, 0, 0]])
        + rate * (a[[0, 1, 0]] - twice + a[[0, -1, 0]])
        + rate * (a[[0, 0, 1]] - twice + a[[0, 0, -1]])
        + own
}

#[elementwise]
fn drive(step: usize) -> f32 {
    math::sin(0.1 * step as f32)
}

#[stencil]
fn driven(u: Window<f32, 2>, previous: f32, source: f32) -> f32 {
    let next = (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous;
    if u.position()[0] == 100 { next + source } else { next }
}

#[gather]
fn probe(row: u32, column: u32, u: View<f32, 2>) -> f32 {
    u[[row as usize, column as usize]]
}

#[stencil]
fn by_material(u: Window<f32, 2>, material: u8, rates: View<f32, 1>) -> f32 {
    u[[0, 0]] + rates[[material as usize]] * (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]] - 4.0 * u[[0, 0]])
}

#[stencil]
fn react(u: Window<f32, 2>, v: Window<f32, 2>) -> (f32, f32) {
    let (own, other) = (u[[0, 0]], v[[0, 0]]);
    let reacted = own * other * other;
    (
        own + 0.2 * (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]] - 4.0 * own) - reacted,
        other + 0.1 * (v[[1, 0]] + v[[-1, 0]] + v[[0, 1]] + v[[0, -1]] - 4.0 * other) + reacted,
    )
}

/// Its additions are checked for overflow, since the budgets are built with those checks.
#[stencil]
fn life(u: Window<u8, 2>) -> u8 {
    let (above, below) = (u[[-1, -1]] + u[[-1, 0]] + u[[-1, 1]], u[[1, -1]] + u[[1, 0]] + u[[1, 1]]);
    let neighbours = above + below + u[[0, -1]] + u[[0, 1]];
    (neighbours == 3 || (neighbours == 2 && u[[0, 0]] == 1)) as u8
}

impl Table {
    fn looped<T: Value>(&mut self, name: &'static str, expr: Expr<T>, compulsory: usize, budget: f64) -> Result<()> {
        let counts = Counts::of(&expr.device()?, expr)?;
        self.filling(name, &counts);
        self.traffic(&counts, compulsory, budget);
        Ok(())
    }
}

fn heated<T: Float>(table: &mut Table, name: &'static str, device: &Device) -> Result<()> {
    let (a, steps) = (device.zeros::<T>([512; 3])?, 6);
    let looped = iterate(steps, &a, |a, _| heat::on(a.window(Boundary::Constant(T::of(0.0)))));
    table.looped(name, looped, steps * 2 * size_of::<T>() * a.len(), 0.7)
}

pub fn run(table: &mut Table, device: &Device) -> Result<()> {
    heated::<f64>(table, "heat in 512³ f64", device)?;
    heated::<f32>(table, "heat in 512³ f32", device)?;

    let (shape, steps, still) = ([4096, 4096], 48, Boundary::Constant(0.0));
    let (u, previous) = (device.zeros(shape)?, device.zeros(shape)?);
    let places = device.array_from_vec([64], (0..64).map(|place| 61 * place).collect())?;
    let wave = || {
        Loop::new(steps, (&u, &previous), |(u, previous), step| {
            (driven::on(u.window(still), previous, drive::on(step)), u)
        })
    };
    let probed = wave().record(|(u, _), _| probe::on(&places, &places, u));
    table.looped("wave with a source and probes", probed, steps * 12 * u.len(), 0.35)?;
    let filmed = wave().record_every(24, |(u, _), _| u);
    table.looped("wave with a frame every 24 steps", filmed, steps * 12 * u.len(), 0.4)?;

    let looped =
        iterate(steps, (&u, &previous), |(u, v), _| react::on(u.window(Boundary::Wrap), v.window(Boundary::Wrap)));
    table.looped("two fields that react", looped, steps * 16 * u.len(), 0.35)?;

    let waves = u.reshape([2, 2, 2048, 2048])?;
    let looped = iterate(steps, (&waves, &waves), |(u, previous), _| (driven::on(u.window(still), previous, 0.0), u));
    table.looped("a batch of waves", looped, steps * 12 * u.len(), 0.25)?;

    let (materials, rates, cells) = (device.zeros(shape)?, device.zeros([8])?, device.zeros(shape)?);
    let looped = iterate(steps, &u, |u, _| by_material::on(u.window(still), &materials, &rates));
    table.looped("heat with a table of materials", looped, steps * 9 * u.len(), 0.5)?;
    let looped = iterate(steps, &cells, |cells, _| life::on(cells.window(Boundary::Wrap)));
    table.looped("life with overflow checks", looped, steps * 2 * cells.len(), 0.5)
}
