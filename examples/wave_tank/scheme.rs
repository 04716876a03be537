//! Leapfrog steps of ∂²u/∂t² + 2σ ∂u/∂t = c² ∇²u + f, second order in space and time.
//!
//! Every array has the grid's shape and no kernel can fail, so `iterate` takes several steps in each pass over memory.

use kernelsmith::prelude::*;

/// What each cell is made of.
pub struct Medium {
    /// (c Δt / Δx)². Where it is 0, the cell is a wall.
    pub stiffness: Array<f32>,
    /// σ Δt.
    pub damping: Array<f32>,
    /// The amplitude of f Δt².
    pub push: Array<f32>,
}

/// The height now, the height a step ago, and the tape.
pub type State = (Array<f32>, Array<f32>, Array<f32>);

/// A phase is in fixed point, so it wraps exactly however long the run is.
pub const TURN: f32 = 4_294_967_296.0;

/// A sine that swells over its first three periods. A call of `sin` at every cell would cost more than the step itself.
#[helper]
pub fn drive(step: u32, phase_per_step: u32) -> f32 {
    let half_turns = step.wrapping_mul(phase_per_step).cast_signed() as f32 / (TURN / 2.0);
    let square = half_turns * half_turns;
    let sine =
        half_turns * (1.0 - square) * (3.141_527 + square * (-2.024_77 + square * (0.517_49 - square * 0.063_69)));
    let swell = (step.cast_signed() as f32 * phase_per_step.cast_signed() as f32 * (1.0 / (3.0 * TURN))).min(1.0);
    sine * swell * swell * (3.0 - 2.0 * swell)
}

#[elementwise]
fn step_number(since_start: usize, start: u32) -> u32 {
    start.wrapping_add(since_start as u32)
}

#[stencil]
fn leap(
    u: Window<f32, 2>,
    previous: f32,
    (stiffness, damping, push): (f32, f32, f32),
    step: u32,
    phase_per_step: u32,
) -> f32 {
    let here = u[[0, 0]];
    let laplacian = (u[[-1, 0]] + u[[1, 0]]) + (u[[0, -1]] + u[[0, 1]]) - 4.0 * here;
    let force = push * drive(step, phase_per_step);
    (2.0 * here - (1.0 - damping) * previous + stiffness * laplacian + force) / (1.0 + damping)
}

/// A chart recorder: the tape moves one cell left at each step, and is written at one column. Scattering each
/// reading into a trace would be simpler, but would hold the loop to one step for each pass.
#[stencil]
fn record(tape: Window<f32, 2>, height: f32, pen: usize) -> f32 {
    let moved = tape[[0, 1]];
    if tape.position()[1] == pen { height } else { moved }
}

/// Takes the steps with these numbers. The heights that column `pen` had before each are then on the tape, ending at
/// that column.
pub fn advance<'a>(
    state: &'a State,
    medium: &'a Medium,
    steps: std::ops::Range<u32>,
    phase_per_step: u32,
    pen: usize,
) -> Expr<'a, (f32, f32, f32)> {
    let (still, cells) = (Boundary::Constant(0.0), (&medium.stiffness, &medium.damping, &medium.push));
    iterate(steps.len(), (&state.0, &state.1, &state.2), |(u, previous, tape), step| {
        let next = leap::on(u.window(still), previous, cells, step_number::on(step, steps.start), phase_per_step);
        (next, u.clone(), record::on(tape.window(still), u, pen))
    })
}
