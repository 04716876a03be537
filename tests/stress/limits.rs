//! What is past a limit is refused by name, and what is within one fits every card.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::child::parent_of;
use crate::kernels::*;

#[gather]
fn plane(i: i32, table: View<i32, 3>) -> View<i32, 2> {
    table.at([i as usize])
}

#[pairwise(init = 0)]
fn dot(sum: i32, x: i32, y: i32) -> i32 {
    sum.wrapping_add(x.wrapping_mul(y))
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, shape: &[usize], phrase: &str) {
    let error = outcome.map(drop).unwrap_err();
    assert!(error.to_string().contains(phrase), "{error}");
    assert!(matches!(&error, Error::Shape { shapes, .. } if shapes[0] == shape), "{error}");
}

#[test]
fn shapes_that_overflow_are_refused() -> Result<()> {
    const LARGE: usize = 1 << 32;
    for device in both_devices() {
        let (one, empty) = (device.array([1, 1, 1], &[0])?, device.zeros::<i32>([0])?);
        for shape in [[LARGE, LARGE, 1], [usize::MAX, 2, 1], [0, LARGE, LARGE], [1 << 20, 1 << 20, 2]] {
            assert_refused(device.zeros::<u8>(shape), &shape, "too large");
            assert_refused(device.array::<u8>(shape, &[]), &shape, "too large");
            assert_refused(device.positions(shape, 0).run(), &shape, "too large");
            assert_refused(one.broadcast(shape), &shape, "too large");
            assert_refused(empty.reshape(shape), &shape, "too large");
        }
        let scalar = one.reshape([])?;
        let tall = scalar.broadcast([LARGE, 1])?;
        assert_refused(add::on(&tall, tall.t()).run(), &[LARGE, LARGE], "too large");
        assert_refused(dot::on(&tall, &tall).run(), &[LARGE, LARGE], "too large");
        let planes = plane::on(scalar.broadcast([LARGE])?, one.broadcast([1, LARGE, 1])?);
        assert_refused(planes.run(), &[LARGE, LARGE, 1], "too large");
        assert_eq!(device.statistics().launches, 0);
    }
    Ok(())
}

#[test]
fn ranks_over_six_are_refused() -> Result<()> {
    for device in both_devices() {
        let (six, table) = (device.zeros::<i32>([1; 6])?, device.zeros::<i32>([1; 3])?);
        assert_refused(device.zeros::<i32>([1; 7]), &[1; 7], "the limit is 6");
        assert_refused(device.positions([1; 7], 0).run(), &[1; 7], "the limit is 6");
        assert_refused(six.insert_axis(0), &[1; 7], "the limit is 6");
        assert_refused(six.broadcast([1; 7]), &[1; 7], "the limit is 6");
        assert_refused(six.reshape([1; 7]), &[1; 7], "the limit is 6");
        assert_refused(plane::on(&six, &table).run(), &[1; 8], "the limit is 6");
    }
    Ok(())
}

#[stencil(radius = 32_768)]
fn at_the_limit(u: Window<i32, 3>, by: isize) -> i32 {
    u[[by, by, by]]
}

const FAR: usize = 1_000_000_000_000;

#[stencil]
fn looped_far(u: Window<i32, 1>) -> i32 {
    let mut sum = 0;
    for offset in 0..FAR as isize {
        sum ^= u[[offset]];
    }
    sum
}

#[test]
fn radii_past_the_limit_are_refused_and_the_limit_itself_runs() -> Result<()> {
    for device in both_devices() {
        let line = device.array([3], &[1, 2, 3])?;
        let error = looped_far::on(line.window(Boundary::Wrap)).run().unwrap_err();
        assert!(matches!(&error, Error::Unsupported { reason, .. } if reason.contains("limit is 32768")), "{error}");
        assert_eq!(read(at_the_limit::on(line.reshape([1, 3, 1])?.window(Boundary::Wrap), 32_768))?, [3, 1, 2]);
    }
    Ok(())
}

macro_rules! corners {
    ($($name:ident $radius:literal)*) => {
        $(#[stencil]
        fn $name(u: Window<f64, 2>) -> f64 {
            u[[-$radius, -$radius]] - u[[$radius, $radius]]
        })*

        fn every_radius(u: &Array<f64>) -> Vec<(usize, Expr<'_, f64>)> {
            vec![$(($radius, $name::on(u.window(Boundary::Wrap)))),*]
        }
    };
}
corners!(near 16 middling 24 far 56 too_far 100);

#[test]
fn tiles_shrink_to_fit_the_card_and_large_ones_opt_in() {
    const SHAPE: [usize; 2] = [9, 70];
    let parent = parent_of(|_| {
        let [height, width] = SHAPE;
        let cell = |y: usize, x: usize| ((y % height) * width + x % width).pow(2) as f64;
        let cells = || (0..height).flat_map(|y| (0..width).map(move |x| (y, x)));
        let u = gpu().array_from_vec(SHAPE, cells().map(|(y, x)| cell(y, x)).collect())?;
        for (radius, corners) in every_radius(&u) {
            let difference =
                |(y, x)| cell(y + 99 * height - radius, x + 99 * width - radius) - cell(y + radius, x + radius);
            assert_eq!(read(corners)?, Vec::from_iter(cells().map(difference)), "radius {radius}");
        }
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    // The most shared memory that a block may have, from the CUDA programming guide's table.
    for (card, most) in [("sm_75", 64 << 10), ("sm_86", 99 << 10), ("sm_90", 227 << 10)] {
        let launches =
            parent.child("").simulator("CARD", card).simulator("REPORT", "report").run().json_lines("report");
        let largest = launches.iter().map(|launch| launch["shared_bytes"].as_u64().unwrap()).max().unwrap();
        assert!((48 << 10) < largest && largest <= most, "{largest} bytes on {card}");
    }
}

type Flags = (u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8);

#[elementwise]
fn shifts(x: u8) -> Flags {
    (x, x >> 1, x >> 2, x >> 3, x >> 4, x >> 5, x >> 6, x >> 7, x << 1, x << 2, x << 3, x << 4)
}

#[reduction(identity = (0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))]
fn first_of_twelve(a: Flags, b: Flags) -> Flags {
    if a.0 > b.0 { a } else { b }
}

#[reduction(identity = [0; 16])]
fn first_of_widest(a: [u64; 16], b: [u64; 16]) -> [u64; 16] {
    if a[0] > b[0] { a } else { b }
}

#[reduction(identity = [0; 17])]
fn first_of_too_wide(a: [u64; 17], b: [u64; 17]) -> [u64; 17] {
    if a[0] > b[0] { a } else { b }
}

#[test]
fn the_widest_reductions_fit_in_shared_memory() -> Result<()> {
    let device = gpu();
    let bytes = device.array_from_vec([8200], (0..8200).map(|at| (at % 201) as u8).collect())?;
    assert_eq!(first_of_twelve::on(shifts::on(&bytes)).value()?, shifts(200));
    let rows = device.array_from_vec([300], (0..300).map(|at| [at % 201; 16]).collect())?;
    assert_eq!(first_of_widest::on(&rows).value()?, [200; 16]);
    let error = first_of_too_wide::on(&device.zeros([300])?).value().unwrap_err();
    assert!(matches!(&error, Error::Unsupported { reason, .. } if reason.contains("136 bytes")), "{error}");
    Ok(())
}

#[elementwise]
fn through_a_huge_table(i: usize, j: usize) -> u64 {
    let mut table = [0u64; 70_000];
    table[i] = 1;
    table[j]
}

#[test]
fn local_arrays_that_no_card_can_hold_are_refused() -> Result<()> {
    let error = through_a_huge_table::on(&gpu().zeros([1])?, 0).run().unwrap_err();
    assert!(matches!(&error, Error::Unsupported { reason, .. } if reason.contains("local arrays")), "{error}");
    Ok(())
}
