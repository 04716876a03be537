//! The forms of a GPU's schedules that only large arrays, or unusual shapes and layouts, are given.

use kernelsmith::prelude::*;
use kernelsmith::{Result, Value};
use kernelsmith_workloads::random::{self, uniform};

use crate::child::parent_of;

/// With this, small arrays take the packs that large ones do. Every launch is also compared with the host's reference.
fn as_if_large(work: impl FnOnce(&Device) -> Result<()>) {
    let Some(parent) = parent_of(|_| work(&Device::cuda(0)?).map(|()| String::new())) else { return };
    parent.child("").env("KERNELSMITH_TUNING", "stencil_blocks_per_sm=0").env("KERNELSMITH_CHECK", "all").run();
}

/// The source must have all of these parts, which show that it takes the form under test.
#[track_caller]
fn check_form<T: Value>(expr: Expr<T>, parts: &[&str]) -> Result<()> {
    let source = expr.cuda_source()?;
    assert!(parts.iter().all(|part| source.contains(part)), "one of {parts:?} is not in:\n{source}");
    expr.check()
}

fn bytes(device: &Device, shape: &[usize]) -> Result<Array<u8>> {
    random::array(device, shape, |position| random::byte::on(position, 1))
}

#[stencil]
fn mixed(u: Window<u8, 2>, own: u8) -> u8 {
    let [row, column] = u.position();
    let cross = u[[-1, 0]].wrapping_mul(3) ^ u[[0, 2]].wrapping_mul(5) ^ u[[0, -1]].wrapping_add(own);
    cross.wrapping_add(u[[1, 1]]).wrapping_mul(7) ^ u[[-1, -2]] ^ (row + 3 * column) as u8
}

#[stencil]
fn mixed_3d(u: Window<u8, 3>) -> u8 {
    u[[-1, 0, 0]].wrapping_mul(3) ^ u[[0, 1, 1]].wrapping_mul(5) ^ u[[1, -1, -1]]
}

#[stencil]
fn shuffled<T: Scalar>(u: Window<[T; 3], 2>) -> [T; 3] {
    [u[[-1, 1]][1], u[[1, 0]][2], u[[0, -1]][0]]
}

#[elementwise]
fn pixel<T: Scalar>(a: T, b: T, c: T) -> [T; 3] {
    [a, b, c]
}

const EDGES: [Boundary<u8>; 5] =
    [Boundary::Constant(9), Boundary::Clamp, Boundary::Wrap, Boundary::ReflectHalf, Boundary::ReflectWhole];

#[test]
fn stencils_on_narrow_cells_short_rows_and_few_rows_keep_every_boundary() {
    as_if_large(|device| {
        let forms = [([35, 520], "WIDTH = 4;"), ([1500, 3], "DOWN = 0;"), ([2, 4500], "TILE_Y = 2;")];
        for (shape, form) in forms {
            let u = bytes(device, &shape)?;
            EDGES.into_iter().try_for_each(|edge| check_form(mixed::on(u.window(edge), &u), &[form]))?;
        }
        let (image, sheets) = (bytes(device, &[4, 1400, 3])?, bytes(device, &[3, 3, 1400])?);
        for edge in EDGES {
            check_form(mixed_3d::on(image.window(edge)), &["DOWN = 0;"])?;
            check_form(mixed_3d::on(sheets.window(edge)), &["TILE_Y = 4;"])?;
        }
        Ok(())
    });
}

#[elementwise]
fn as_word(byte: u8) -> i16 {
    i16::from(byte).wrapping_mul(259)
}

#[stencil]
fn far(u: Window<i16, 2>) -> i16 {
    u[[-3, 1]].wrapping_mul(3) ^ u[[3, -1]].wrapping_mul(5) ^ u[[0, 0]]
}

#[test]
fn a_stencil_reads_a_strided_array_where_it_lies() {
    as_if_large(|device| {
        let (image, tall) = (bytes(device, &[35, 520, 3])?, bytes(device, &[140, 260])?);
        let views = [(image.index_axis(2, 1)?.invert_axis(0)?, "Walk(1)"), (tall.t(), "Chunk<4>::Type, 4, Walk(2)")];
        for (view, form) in views {
            for edge in EDGES {
                let expr = mixed::on(view.window(edge), 1);
                assert!(expr.explain()?.contains("\nlaunches: 1\n"));
                check_form(expr, &[form])?;
            }
        }
        let wide = random::array(device, &[70, 270], |position| as_word::on(random::byte::on(position, 2)))?;
        check_form(far::on(wide.t().window(Boundary::Wrap)), &["Chunk<4>::Type, 2, Walk(2)"])?;
        check_form(far::on(wide.slice_axis(1, 1..)?.t().window(Boundary::Wrap)), &["i16, 1, Walk(2)"])?;
        Ok(())
    });
}

#[test]
fn a_stencil_moves_arrays_of_several_scalars_in_words() {
    as_if_large(|device| {
        let [r, g, b] = [1, 2, 3].map(|seed| random::byte::on(device.positions([35 * 520], 0), seed));
        let image = pixel::on(r, g, b).run()?;
        check_form(shuffled::on(image.reshape([35, 520])?.window(Boundary::ReflectHalf)), &["Chunk<4>::Type, 4,"])?;
        let [x, y, z] = [1, 2, 3].map(|seed| uniform::<f32>(device, &[150, 70], seed));
        let points = pixel::on(&x?, &y?, &z?).run()?;
        check_form(shuffled::on(points.t().window(Boundary::Wrap)), &["Chunk<4>::Type, 1, Walk(2)", "SPREADS = 1;"])?;
        check_form(row::on(&device.array([3], &[69, 0, 7])?, points.t()), &["copy_rows((Chunk<4>::Type*)"])
    });
}

#[gather]
fn row(index: u32, table: View<[f32; 3], 2>) -> View<[f32; 3], 1> {
    table.at([index as usize])
}

/// Bytes have many ties, which the lower index must win.
#[test]
fn top_k_takes_short_sequences_packs_and_neighbouring_sequences() -> Result<()> {
    let device = Device::cuda(0)?;
    let (short, long) = (bytes(&device, &[3001, 7])?, bytes(&device, &[2, 9000])?);
    check_form(Expr::new(&short).top_k(5, 1), &["LANES = 8;"])?;
    check_form(Expr::new(&long).bottom_k(9, 1), &["WIDTH = 4;"])?;
    check_form(Expr::new(&short).top_k(3, 0), &["GROUP = 8;"])?;
    check_form(Expr::new(uniform::<f32>(&device, &[900, 19], 1)?.t()).top_k(40, 1), &["GROUP = 8;"])
}

#[elementwise]
fn corrected(value: u8, gain: f32, offset: u8) -> f32 {
    f32::from(value ^ offset) * gain
}

#[test]
fn packs_run_across_pixels_whose_channels_have_gains_of_their_own() -> Result<()> {
    let device = Device::cuda(0)?;
    for channels in [3, 15] {
        let (image, gains) = (bytes(&device, &[7, 101, channels])?, uniform(&device, &[channels], 2)?);
        let offsets = bytes(&device, &[channels])?;
        check_form(corrected::on(&image, &gains, offsets.invert_axis(0)?), &["WIDTH = 4;", "in.phase"])?;
    }
    Ok(())
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

/// The terms are rounded, so only the documented order gives the reference's bits.
#[test]
fn short_rows_of_bytes_are_stacked_to_fill_their_packs() -> Result<()> {
    let device = Device::cuda(0)?;
    for (shape, splits) in
        [([1, 8192, 3], "SPLITS = 1;"), ([3, 16_396, 2], "SPLITS = 1;"), ([2, 8196, 21], "SPLITS = 8;")]
    {
        let table = bytes(&device, &shape)?;
        check_form(total::on(corrected::on(&table, 0.1, 0)).axis(1), &["STACKED = 4;", "WIDTH = 4;", splits])?;
    }
    let image = bytes(&device, &[9000, 3])?;
    check_form(sum::on(&image).axis(0), &["STACKED = 4;"])?;
    check_form(sum::on(image.slice_axis(0, 1..8997)?).axis(0), &["STACKED = 4;", "WIDTH = 1;"])
}

#[reduction(identity = f32::NEG_INFINITY)]
fn peak(a: f32, b: f32) -> f32 {
    a.max(b)
}

#[elementwise]
fn bin_of(byte: u8, step: u32) -> u32 {
    u32::from(byte) * step
}

#[test]
fn maxima_of_floats_take_atomics_and_an_input_that_never_changes_is_loaded_once() -> Result<()> {
    let device = Device::cuda(0)?;
    let (labels, step, values) = (bytes(&device, &[5000])?, device.array([], &[2])?, uniform(&device, &[5000], 3)?);
    let start = device.array_from_vec([600], [f32::NAN, 0.97, -1.0].repeat(200))?;
    check_form(
        peak::on(&values).scatter(bin_of::on(&labels, &step)).onto(&start),
        &["peak_atomic_kernel", "uniform.in"],
    )
}

#[reduction(identity = 0)]
fn sum(a: u8, b: u8) -> u8 {
    a.wrapping_add(b)
}

#[elementwise]
fn stirred(value: u8, sum: u8, key: u8) -> u8 {
    value.wrapping_add(sum) ^ key
}

/// A card with few SMs needs few rows before its blocks take several each.
#[test]
fn a_block_keeps_what_its_long_rows_share() {
    let parent = parent_of(|_| {
        let device = Device::cuda(0)?;
        let (x, keys) = (bytes(&device, &[165, 8200])?, bytes(&device, &[8200])?);
        check_form(stirred::on(&x, sum::on(&x).keep_axis(1), &keys), &["hold(p, in.in0", "kept1(p)"])?;
        let (x, keys) = (x.slice_axis(1, ..2100)?, keys.slice_axis(0, ..2100)?);
        check_form(sum::on(stirred::on(&x, 1, &keys)).axis(1), &["MEMBERS = 128;", "kept2(p)"])?;
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    parent.child("").simulator("CARD", "sm_75").run();
}
