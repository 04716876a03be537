//! What a source and probes add to the time of a wave. Run it with `scripts/bench --sources`.

use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use kernelsmith::prelude::*;
use kernelsmith_workloads::random;
use kernelsmith_workloads::workload::{is_simulated, print_device};

const PROBES: usize = 100;
const ROUNDS: usize = 7;
/// A driven and probed wave should take at most this many times as long as a bare one.
const GOAL: f64 = 1.2;

#[helper]
fn leap(u: Window<f32, 2>, previous: f32) -> f32 {
    (u[[1, 0]] + u[[-1, 0]] + u[[0, 1]] + u[[0, -1]]) / 2.0 - previous
}

#[stencil]
fn bare(u: Window<f32, 2>, previous: f32) -> f32 {
    leap(u, previous)
}

#[helper]
fn tone(step: usize) -> f32 {
    (step as f32 * 0.3).sin()
}

#[elementwise]
fn drive(step: usize) -> f32 {
    tone(step)
}

#[gather]
fn look_up(step: usize, table: View<f32, 1>) -> f32 {
    table[[step]]
}

#[stencil]
fn given(u: Window<f32, 2>, previous: f32, source: f32) -> f32 {
    leap(u, previous) + if u.position() == [5, 5] { source } else { 0.0 }
}

#[stencil]
fn with_sine(u: Window<f32, 2>, previous: f32, step: usize) -> f32 {
    leap(u, previous) + if u.position() == [5, 5] { tone(step) } else { 0.0 }
}

#[stencil]
fn with_table(u: Window<f32, 2>, previous: f32, step: usize, table: View<f32, 1>) -> f32 {
    leap(u, previous) + if u.position() == [5, 5] { table[[step]] } else { 0.0 }
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[gather]
fn probe(y: i64, x: i64, u: View<f32, 2>) -> f32 {
    u[[y as usize, x as usize]]
}

/// Times a wave with a source and 100 probes, for each way to write the source, against a bare wave.
#[derive(Parser)]
struct Options {
    /// The cells along each side of the grid
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(8..))]
    side: u32,
    #[arg(long, default_value_t = 100)]
    steps: usize,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let (Options { side, steps, .. }, device) = (Options::parse(), Device::auto()?);
    print_device(&device);
    let (shape, edge) = ([side as usize; 2], Boundary::Constant(0.0));
    let start = (random::uniform(&device, &shape, 1)?, device.zeros(shape)?, device.zeros([steps, PROBES])?);
    let places = |seed| device.array_from_vec([PROBES], (0..PROBES).map(|i| random::below(i, seed, side)).collect());
    let (ys, xs, table) = (places(2)?, places(3)?, device.array_from_vec([steps], (0..steps).map(tone).collect())?);

    type Field<'a> = Expr<'a, f32>;
    let state = (&start.0, &start.1, &start.2);
    fn typed<'a>(
        step: impl Fn(Field<'a>, Field<'a>, Expr<'a, usize>) -> Field<'a> + 'a,
    ) -> Box<dyn Fn(Field<'a>, Field<'a>, Expr<'a, usize>) -> Field<'a> + 'a> {
        Box::new(step)
    }
    let sources = [
        ("a scatter", typed(|u, p, s| total::on(drive::on(s)).scatter((5, 5)).onto(bare::on(u.window(edge), p)))),
        ("a kernel of the step", typed(|u, p, s| given::on(u.window(edge), p, drive::on(s)))),
        ("a gather from a table", typed(|u, p, s| given::on(u.window(edge), p, look_up::on(s, &table)))),
        ("a sine in the stencil", typed(|u, p, s| with_sine::on(u.window(edge), p, s))),
        ("a table in the stencil", typed(|u, p, s| with_table::on(u.window(edge), p, s, &table))),
    ];
    let mut ways =
        vec![("none, and no probes", iterate(steps, state, |(u, p, t), _| (bare::on(u.window(edge), p), u, t)))];
    for (name, source) in sources {
        let looped = iterate(steps, state, |(u, p, trace), s| {
            (source(u.clone(), p, s.clone()), u.clone(), scatter(s, probe::on(&ys, &xs, u)).onto(trace))
        });
        ways.push((name, looped));
    }

    // The ways take turns, so that a busy moment of the machine cannot fall on one of them alone.
    let (mut end, mut best) = (Expr::new(&start).run()?, vec![Duration::MAX; ways.len()]);
    for _ in 0..if is_simulated(&device) { 1 } else { ROUNDS } {
        for ((_, way), best) in ways.iter().zip(&mut best) {
            *best = device.time(|| way.clone().run_into(&mut end))?.1.min(*best);
        }
    }
    println!("| source | time | over a bare wave |\n|---|---|---|");
    let ratio = |time: &Duration| time.div_duration_f64(best[0]);
    for ((name, _), time) in ways.iter().zip(&best) {
        println!("| {name} | {:.1} ms | {:.2} |", time.as_secs_f64() * 1e3, ratio(time));
    }
    ensure!(is_simulated(&device) || best.iter().all(|time| ratio(time) <= GOAL), "the goal of {GOAL} was missed");
    Ok(())
}
