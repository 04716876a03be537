//! Closures that have names.

use kernelsmith::prelude::*;
use kernelsmith::{Boundary, Result};
use kernelsmith_language::device;

#[test]
fn closures_read_and_change_what_they_capture() {
    #[elementwise]
    fn each(x: i32) -> [i32; 4] {
        let (scale, mut calls) = (x + 1, 0);
        let scaled = |value: i32| value * scale;
        // The closure keeps the variable that was in scope where it was written.
        let scale = 100;
        let mut counted = |(a, b): (i32, i32), limit| {
            calls += 1;
            if a > limit {
                return calls;
            }
            scaled(a) + scaled(b) / x
        };
        let first = counted((x, 2), 3) - counted((1, x), scale);
        [first, calls, (0..3).map(scaled).sum(), [1, 2].map(&scaled)[1]]
    }
    assert_eq!(agree!(each, -3..7), 1);
}

#[test]
fn the_place_of_a_compound_assignment_may_hold_a_closure() {
    #[elementwise]
    fn each(n: usize) -> [u8; 4] {
        let mut counts = [0; 4];
        counts[(0..n).filter(|item| item % 2 == 0).count()] += 1;
        counts[(0..n).map(usize::isqrt).sum::<usize>() % 4] |= 8;
        counts
    }
    assert_eq!(agree!(each, 0..8), 1);
}

#[test]
fn a_stencil_finds_its_radius_through_a_closure() -> Result<()> {
    #[stencil]
    fn spread(u: Window<i32, 1>) -> i32 {
        let mirrored = |distance: isize| -distance;
        let across = |distance: isize| u[[distance]] - u[[mirrored(distance)]];
        across(1) + 10 * across(2)
    }
    let u = device().array([5], &[1, 2, 4, 8, 16])?;
    assert_eq!(spread::on(u.window(Boundary::Constant(0))).run()?.to_vec()?, [42, 83, 156, -8, -48]);
    Ok(())
}
