//! Leapfrog steps of ∂²u/∂t² + 2σ ∂u/∂t = c² ∇²u + f, second order in space and time.

use std::f64::consts::TAU;
use std::ops::Range;

use kernelsmith::prelude::*;
use kernelsmith::{Loop, math};

/// What each cell is made of.
pub struct Medium {
    /// (c Δt / Δx)². Where it is 0, the cell is a wall.
    pub stiffness: Array<f32>,
    /// σ Δt.
    pub damping: Array<f32>,
    /// The amplitude of f Δt².
    pub push: Array<f32>,
}

/// The height now, and the height a step ago.
pub type State = (Array<f32>, Array<f32>);

/// A sine that swells over its first three periods.
#[elementwise]
pub fn drive(step: usize, periods_per_step: f64) -> f32 {
    let periods = step as f64 * periods_per_step;
    let swell = (periods / 3.0).min(1.0);
    (math::sin(TAU * periods) * swell * swell * (3.0 - 2.0 * swell)) as f32
}

#[stencil]
fn leap(u: Window<f32, 2>, previous: f32, (stiffness, damping, push): (f32, f32, f32), drive: f32) -> f32 {
    let here = u[[0, 0]];
    let laplacian = (u[[-1, 0]] + u[[1, 0]]) + (u[[0, -1]] + u[[0, 1]]) - 4.0 * here;
    (2.0 * here - (1.0 - damping) * previous + stiffness * laplacian + push * drive) / (1.0 + damping)
}

/// Takes the steps with these numbers, and records the height at the receiver before each of them.
pub fn advance<'a>(
    state: &'a State,
    medium: &'a Medium,
    steps: Range<usize>,
    periods_per_step: f64,
    [row, column]: [usize; 2],
) -> Expr<'a, ((f32, f32), f32)> {
    let (still, cells) = (Boundary::Constant(0.0), (&medium.stiffness, &medium.damping, &medium.push));
    Loop::new(steps.len(), (&state.0, &state.1), |(u, previous), taken| {
        (leap::on(u.window(still), previous, cells, drive::on(taken + steps.start, periods_per_step)), u)
    })
    .record(|(_, previous), _| previous.index_axis(0, row).index_axis(0, column))
}
