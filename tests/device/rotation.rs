//! A loop's buffers rotate among its outputs and its spare memory, and no value is ever lost or misread.

use kernelsmith::prelude::*;
use kernelsmith::{ArrayViewMut, Result};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

const CELLS: usize = 5;
type Cells = [u32; CELLS];

#[elementwise]
fn blend(a: u32, b: u32) -> u32 {
    a.rotate_left(3).wrapping_add(b)
}

#[stencil]
fn shift(u: Window<u32, 1>, b: u32) -> u32 {
    u[[1]].wrapping_mul(5) ^ b
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    Blend,
    Shift,
    /// Writes the second operand's first cell over the last two of the first.
    Scatter,
    /// Three shifts in an inner loop.
    Nested,
}

impl Operation {
    fn on_device<'a>(self, a: Expr<'a, u32>, b: Expr<'a, u32>, last_two: &'a Array<usize>) -> Expr<'a, u32> {
        match self {
            Self::Blend => blend::on(a, b),
            Self::Shift => shift::on(a.window(Boundary::Wrap), b),
            Self::Scatter => scatter(last_two, b.slice_axis(0, ..1)).onto(a),
            Self::Nested => iterate(3, a, |u, _| shift::on(u.window(Boundary::Wrap), b)),
        }
    }

    fn on_host(self, a: Cells, b: Cells) -> Cells {
        match self {
            Self::Blend => std::array::from_fn(|i| blend(a[i], b[i])),
            Self::Shift => std::array::from_fn(|i| a[(i + 1) % CELLS].wrapping_mul(5) ^ b[i]),
            Self::Scatter => std::array::from_fn(|i| if i >= CELLS - 2 { b[0] } else { a[i] }),
            Self::Nested => (0..3).fold(a, |u, _| Self::Shift.on_host(u, b)),
        }
    }
}

/// Each step computes a few values from the state and from each other, and then picks any four of all
/// those, so the state may be handed on, swapped, dropped or repeated.
#[test]
fn random_steps_equal_a_plain_loop() -> Result<()> {
    let device = device();
    let last_two = device.array([2], &[CELLS - 1, CELLS - 2])?;
    for seed in 0..if device.is_cuda() { 40 } else { 600 } {
        let mut random = StdRng::seed_from_u64(seed);
        let kinds = [Operation::Blend, Operation::Shift, Operation::Scatter, Operation::Nested];
        let known = 4 + random.random_range(0..5);
        let mut pick = |bound: usize| random.random_range(0..bound);
        let operations: Vec<_> = (4..known).map(|known| (kinds[pick(4)], pick(known), pick(known))).collect();
        let (next, steps): ([usize; 4], _) = (std::array::from_fn(|_| pick(known)), 1 + pick(9));
        let start: [Cells; 4] = std::array::from_fn(|_| std::array::from_fn(|_| pick(1000) as u32));

        let expected = (0..steps).fold(start, |state, _| {
            let mut values = state.to_vec();
            operations.iter().for_each(|(operation, a, b)| values.push(operation.on_host(values[*a], values[*b])));
            next.map(|index| values[index])
        });
        let [a, b, c, d] = start.map(|cells| device.array([CELLS], &cells).unwrap());
        let found = iterate(steps, (&a, &b, &c, &d), |state, _| {
            let mut values = <[_; 4]>::from(state).to_vec();
            for (operation, a, b) in &operations {
                values.push(operation.on_device(values[*a].clone(), values[*b].clone(), &last_two));
            }
            <(_, _, _, _)>::from(next.map(|index| values[index].clone()))
        });
        let read_all = |arrays: [&Array<u32>; 4]| arrays.map(|array| array.to_vec().unwrap());
        let found: [_; 4] = found.run()?.into();
        assert_eq!(read_all(found.each_ref()), expected, "seed {seed}: {steps} steps of {operations:?}, then {next:?}");
        assert_eq!(read_all([&a, &b, &c, &d]), start, "seed {seed} wrote to its initial state");
    }
    Ok(())
}

#[elementwise]
fn level(alive: bool) -> u8 {
    if alive { 200 } else { 100 }
}

#[stencil]
fn mean_over(u: Window<u8, 1>, divisor: u8) -> u8 {
    (u[[-1]] / 2 + u[[1]] / 2) / divisor
}

#[stencil]
fn falls(u: Window<u8, 1>) -> bool {
    u[[-1]] > u[[1]]
}

#[test]
fn a_target_never_holds_a_value_of_another_type() -> Result<()> {
    let (start, mut cells) = (Device::cpu().array([4], &[true, false, true, true])?, [false; 4]);
    let looped = iterate(1, &start, |alive, _| {
        falls::on(mean_over::on(level::on(alive).window(Boundary::Wrap), 0).window(Boundary::Wrap))
    });
    assert!(looped.run_into(ArrayViewMut::from_slice([4], &mut cells)?).is_err());
    assert_eq!(std::hint::black_box(cells).map(u8::from), [0; 4]);
    Ok(())
}

#[elementwise]
fn grey(pixel: [u8; 4]) -> f32 {
    f32::from(pixel[0]) + f32::from(pixel[1])
}

#[stencil]
fn smooth(u: Window<f32, 1>) -> f32 {
    (u[[-1]] + u[[1]]) / 2.0
}

#[stencil]
fn paint(u: Window<f32, 1>) -> [u8; 4] {
    [u[[1]] as u8; 4]
}

/// A debug build checks the alignment of every pointer that a kernel reads through.
#[test]
fn a_target_is_never_scratch_for_a_type_that_it_is_misaligned_for() -> Result<()> {
    let start = Device::cpu().array([64], &[[9u8; 4]; 64])?;
    let mut bytes = vec![0u8; 4 + 64 * 4];
    for lead in 0..4 {
        let pixels = &mut bytes[lead..].as_chunks_mut::<4>().0[..64];
        iterate(1, &start, |pixels, _| {
            paint::on(smooth::on(grey::on(pixels).window(Boundary::Clamp)).window(Boundary::Clamp))
        })
        .run_into(ArrayViewMut::from_slice([64], pixels)?)?;
        assert_eq!(pixels, [[18; 4]; 64]);
    }
    Ok(())
}
