//! Stencils over random shapes, layouts and boundaries. Each kernel takes another path through the CPU's loops.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::arrays::*;

const MOST: usize = 60_000;

#[helper]
fn weigh(sum: u32, value: u32) -> u32 {
    sum.wrapping_mul(31).wrapping_add(value)
}

#[stencil]
fn cross(u: Window<u32, 2>, own: u32) -> u32 {
    weigh(weigh(weigh(weigh(own, u[[0, 1]]), u[[0, -1]]), u[[1, 0]]), u[[-1, 0]])
}

#[stencil]
fn held_rim(u: Window<u32, 2>, v: Window<u8, 2>) -> u32 {
    let ([y, x], [height, width]) = (u.position(), u.shape());
    if y == 0 || x == 0 || y == height - 1 || x == width - 1 {
        weigh(u[[0, 0]], (x + 3 * y) as u32)
    } else {
        weigh(u[[1, -1]], weigh(v[[-2, 2]] as u32, x as u32))
    }
}

#[stencil]
fn box_of(u: Window<u32, 2>, weights: [u32; 7]) -> u32 {
    let mut sum = 0;
    for dy in -2..=2 {
        for dx in 0..7 {
            sum = weigh(sum, weights[dx].wrapping_mul(u[[dy, dx as isize - 3]]));
        }
    }
    sum
}

#[stencil]
fn corners(u: Window<u32, 3>) -> u32 {
    weigh(weigh(u[[1, 1, 1]], u[[-1, 0, -2]]), u[[0, -1, 0]])
}

#[stencil(radius = 300)]
fn line(u: Window<u32, 1>) -> u32 {
    let (radius, mut sum) = (u.radius()[0] as isize, 0);
    for offset in (-radius..=radius).step_by(1 + radius as usize / 4) {
        sum = weigh(sum, u[[offset]]);
    }
    sum
}

fn boundaries<T: Sample, const N: usize>(cases: &mut Cases) -> [(Boundary<T>, Boundary<T>); N] {
    let mut side = || {
        let constant = Boundary::Constant(T::from_random(cases.below(200) as u32));
        [constant, Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole][cases.below(5)]
    };
    std::array::from_fn(|_| (side(), side()))
}

#[test]
fn planes_read_the_same_neighbours_in_every_layout() -> Result<()> {
    for seed in seeds(12) {
        let mut cases = Cases::new(seed);
        let shape = cases.shape(2, MOST);
        let (u, v, own) = (cases.stored(&shape)?, cases.stored(&shape)?, cases.stored(&shape)?);
        let (sides, byte_sides) = (boundaries::<u32, 2>(&mut cases), boundaries::<u8, 2>(&mut cases));
        let (view, case) = (u.view()?, (seed, &u, sides));
        agrees(cross::on(view.window(sides), own.view()?), case);
        agrees(held_rim::on(view.window(sides), v.view()?.window(byte_sides)), case);
        agrees(box_of::on(view.window(sides), [3, 1, 4, 1, 5, 9, 2]), case);
        agrees(iterate(5, &view, |u, _| cross::on(u.window(sides), u.clone())), case);

        let mut updated = own.view()?.to_array()?;
        let expected = cross::on(view.window(sides), &updated).reference()?;
        cross::update(view.window(sides), &mut updated)?;
        assert!(updated.to_vec()? == expected.to_vec()?, "an update of {case:?}");
    }
    Ok(())
}

#[test]
fn lines_and_volumes_read_the_same_neighbours_in_every_layout() -> Result<()> {
    for seed in seeds(12) {
        let mut cases = Cases::new(seed);
        let (length, shape) = (cases.shape(1, MOST), cases.shape(3, 4 * MOST));
        let (short, cube) = (cases.stored(&length)?, cases.stored(&shape)?);
        let (ends, faces) = (boundaries::<u32, 1>(&mut cases), boundaries::<u32, 3>(&mut cases));
        let radius = [0, 1, 5, 300][cases.below(4)];
        agrees(line::on(short.view()?.window(ends).within([radius])), (seed, &short, ends, radius));
        agrees(corners::on(cube.view()?.window(faces)), (seed, &cube, faces));
    }
    Ok(())
}

#[test]
fn planes_too_large_for_the_cache_are_taken_in_tiles() -> Result<()> {
    let cube = Cases::new(0).dense::<u32>(&[5, 301, 500])?;
    agrees(corners::on(cube.window(Boundary::ReflectWhole)), "a volume");
    Ok(())
}

#[gather]
fn probe(cell: usize, u: View<u32, 3>) -> u32 {
    u[[cell % 40, cell * 7 % 300, cell * 11 % 260]]
}

#[stencil]
fn spread(u: Window<u32, 3>, own: u32) -> u32 {
    weigh(weigh(u[[1, 2, 0]], u[[-1, -2, 1]]), own)
}

#[test]
fn a_loop_over_large_planes_is_blocked_in_strips() -> Result<()> {
    let (cube, clamp, wrap) = (Cases::new(0).dense::<u32>(&[40, 300, 260])?, Boundary::Clamp, Boundary::Wrap);
    let cells = || Device::cpu().positions([900], 0);
    for sides in [[Boundary::ReflectWhole; 3], [wrap, clamp, wrap], [clamp, wrap, clamp]] {
        let start = (&cube, &Device::cpu().zeros::<u32>([900])?);
        // Single steps stand in for the reference, which would take minutes.
        let mut expected = (cube.to_array()?, start.1.to_array()?);
        for _ in 0..5 {
            expected = (spread::on(expected.0.window(sides), 3).run()?, probe::on(cells(), &expected.0).run()?);
        }
        let found = iterate(5, start, |(u, _), _| (spread::on(u.window(sides), 3), probe::on(cells(), u))).run()?;
        assert!(found.0.to_vec()? == expected.0.to_vec()? && found.1.to_vec()? == expected.1.to_vec()?, "{sides:?}");
    }
    Ok(())
}
