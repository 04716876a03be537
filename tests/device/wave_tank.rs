//! The scheme of the `wave_tank` example, against exact solutions.

#[path = "../../examples/wave_tank/scheme.rs"]
mod scheme;

use std::f64::consts::PI;

use kernelsmith::prelude::*;
use scheme::{Medium, State, advance, drive};

fn uniform_medium(device: &Device, shape: [usize; 2], stiffness: f64, damping: f64) -> Medium {
    let filled = |value: f64| device.array_from_vec(shape, vec![value as f32; shape[0] * shape[1]]).unwrap();
    Medium { stiffness: filled(stiffness), damping: filled(damping), push: filled(0.0) }
}

/// The greatest error at time 0.75, in a unit square with fixed edges and a wave speed of 1.
fn standing_wave_error(intervals: u32, decay: f64) -> f64 {
    let (device, cell, side) = (Device::auto().unwrap(), 1.0 / f64::from(intervals), intervals as usize - 1);
    let (time_step, steps, frequency) =
        (cell / 2.0, 3 * intervals as usize / 2, (5.0 * PI * PI - decay * decay).sqrt());
    let exact = |time: f64| {
        let mode = |waves: f64, index: usize| (waves * PI * (index + 1) as f64 * cell).sin();
        let height =
            |at| mode(1.0, at / side) * mode(2.0, at % side) * (-decay * time).exp() * (frequency * time).cos();
        Vec::from_iter((0..side * side).map(|at| height(at) as f32))
    };
    let field = |time| device.array_from_vec([side; 2], exact(time)).unwrap();
    let state: State = (field(0.0), field(-time_step));
    let medium = uniform_medium(&device, [side; 2], 0.25, decay * time_step);
    let found = advance(&state, &medium, 0..steps, 0.0, [0, 0]).run().unwrap().0.0.to_vec().unwrap();
    found.iter().zip(exact(0.75)).map(|(found, exact)| f64::from(found - exact).abs()).fold(0.0, f64::max)
}

#[test]
fn halving_the_cell_and_the_step_quarters_the_error() {
    for decay in [0.0, 1.0] {
        let errors = [8, 16, 32].map(|intervals| standing_wave_error(intervals, decay));
        for order in [errors[0] / errors[1], errors[1] / errors[2]].map(f64::log2) {
            assert!((1.9..2.1).contains(&order), "order {order}, from {errors:?} with decay {decay}");
        }
    }
}

#[test]
fn the_drive_is_a_sine_once_it_has_swelled() {
    let periods_per_step = 1.0 / 64.0;
    assert_eq!(drive(0, periods_per_step), 0.0);
    for step in (192..256).chain(900_000_000..900_000_064) {
        let sine = (2.0 * PI * (step % 64) as f64 / 64.0).sin();
        assert!((f64::from(drive(step, periods_per_step)) - sine).abs() < 1e-7, "step {step}");
    }
}

#[test]
fn the_tank_is_blocked_in_time() {
    let (device, shape) = (Device::auto().unwrap(), [700, 1120]);
    let state: State = (device.zeros(shape).unwrap(), device.zeros(shape).unwrap());
    let medium = uniform_medium(&device, shape, 0.25, 0.0);
    let plan = advance(&state, &medium, 0..1000, 0.01, [350, 1000]).explain().unwrap();
    assert!(plan.contains("to a pass over memory"), "{plan}");
}
