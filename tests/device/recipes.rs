//! A remembered plan serves only the calls that it is right for.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[elementwise]
fn difference(a: f32, b: f32) -> f32 {
    a - b
}

#[stencil]
fn left_and_right(u: Window<f32, 1>, v: Window<f32, 1>) -> f32 {
    u[[-1]] + 2.0 * v[[1]]
}

/// The reference plans anew each time.
#[test]
fn calls_that_look_alike_keep_their_own_data() -> Result<()> {
    let device = device();
    let (a, b) = (device.array([16], &noise(16, 1))?, device.array([16], &noise(16, 2))?);
    let part = |start: usize| a.slice_axis(0, start..start + 8);
    for round in [1.0, 2.0] {
        for (x, y) in [(&a, &a), (&a, &b), (&b, &a), (&b, &b)] {
            difference::on(x, y).check()?;
            difference::on(difference::on(x, round), y).check()?;
            difference::on(x, y.invert_axis(0)?).check()?;
        }
        // The second is aligned differently, and the third is in the same place as its partner.
        [4, 1, 0].into_iter().try_for_each(|start| difference::on(part(start)?, part(0)?).check())?;
        for edges in [[Boundary::Constant(round), Boundary::Wrap], [Boundary::Clamp, Boundary::Constant(-round)]] {
            left_and_right::on(a.window(edges[0]), a.window(edges[1])).check()?;
        }
        let square = || total::on(a.reshape([4, 4]).unwrap());
        let forms =
            [square().axis(0), square().axis(1), square().keep_axis(1), square().scan(1), square().exclusive_scan(1)];
        forms.iter().try_for_each(Expr::check)?;
        let (first, second) = (difference::on(&a, round), difference::on(&b, 3.0));
        Expr::new((&first, &second)).check()?;
        Expr::new((&second, &first)).check()?;
    }
    Ok(())
}

#[test]
fn the_kernel_that_was_described_first_still_fails_first() -> Result<()> {
    let device = device();
    let (bad, worse, table) = (device.array([1], &[5])?, device.array([1], &[7])?, device.array([1], &[1])?);
    let (early, late) = (take::on(&bad, &table), take::on(&worse, &table));
    let later = take::on(&bad, &table);
    assert_ne!(fault_of(add::on(&early, &late)), fault_of(add::on(&later, &late)));
    Ok(())
}
