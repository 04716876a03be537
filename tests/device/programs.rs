//! A cached program serves only the calls that it is right for.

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

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Wide(f64);

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Narrow(u8, u32);

#[test]
fn graphs_of_several_passes_keep_their_own_data() -> Result<()> {
    let device = device();
    for round in 1..4 {
        let (x, shift) = (device.array([4, 8], &noise(32, round))?, round as f32);
        // One plain value is used twice, and then two different ones stand in the same places.
        let shared = Expr::new(shift);
        for (first, second) in [(shared.clone(), shared), (Expr::new(shift), Expr::new(-shift))] {
            let centred = difference::on(difference::on(&x, first), total::on(&x).keep_axis(1));
            difference::on(centred.clone(), difference::on(total::on(centred).keep_axis(0), second)).check()?;
        }
        // Each result is kept, so that no later one is at the same address.
        let best = [1, 2, 2].map(|k| Expr::new(&x).top_k(k, 1).run().unwrap());
        assert_eq!(best[2].1.to_vec()?, Expr::new(&x).top_k(2, 1).reference()?.1.to_vec()?);
        let line = device.array([600], &noise(600, round))?;
        for (steps, edge) in [(3, Boundary::Wrap), (4, Boundary::Wrap), (4, Boundary::Constant(shift))] {
            iterate(steps, &line, |u, _| left_and_right::on(u.window(edge), u.window(edge))).check()?;
        }
        // These have the same size and shape, and no kernel to tell them apart.
        assert_eq!(device.array([1], &[Wide(0.5)])?.to_array()?.to_vec()?, [Wide(0.5)]);
        assert_eq!(device.array([1], &[Narrow(1, 2)])?.to_array()?.to_vec()?, [Narrow(1, 2)]);
    }
    Ok(())
}

#[test]
fn arrays_from_two_calls_of_auto_mix() -> Result<()> {
    let (first, second) = (device(), device());
    assert_eq!(first, second);
    assert_eq!(read(difference::on(&first.array([1], &[5.0])?, &second.array([1], &[2.0])?))?, [3.0]);
    assert_eq!(second.statistics().launches, 0);
    Ok(())
}
