//! Other values in the tuning table give other code, and the same bits.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use kernelsmith_codegen::tuning::BASE;
use kernelsmith_workloads::random::{self, uniform};

use crate::child::parent_of;

#[elementwise]
fn scale(x: f32, by: f32) -> f32 {
    x * by + 1.0
}

#[elementwise]
fn as_float(x: u32) -> f32 {
    x as f32
}

#[gather]
fn row(i: i64, table: View<f32, 2>) -> View<f32, 1> {
    table.at([i as usize])
}

#[reduction(identity = 0.0)]
fn sum(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[stencil]
fn smooth(u: Window<f32, 2>) -> f32 {
    0.3 * u[[-1, 0]] + 0.2 * u[[1, 1]] + 0.5 * u[[0, -1]]
}

#[stencil]
fn smooth_3d(u: Window<f32, 3>) -> f32 {
    0.3 * u[[-1, 0, 1]] + 0.7 * u[[1, -1, 0]]
}

#[stencil]
fn automaton(u: Window<u8, 1>) -> u8 {
    u[[-1]].wrapping_mul(3) ^ u[[1]]
}

#[pairwise(init = 0.0)]
fn dot(acc: f64, x: f64, y: f32) -> f64 {
    x.mul_add(y as f64, acc)
}

#[pairwise(init = 0.0)]
fn weighted(acc: f32, x: u8, y: f32) -> f32 {
    acc + x as f32 * y
}

/// Checks every schedule against the host reference, and answers with the constants of each one's source.
fn check_every_schedule(device: &Device) -> Result<String> {
    let (field, cube) = (uniform::<f32>(device, &[130, 200], 1)?, uniform::<f32>(device, &[11, 20, 70], 2)?);
    let indices = random::array(device, &[50], |position| random::below::on(position, 3, 130))?;
    let bytes = random::array(device, &[100, 40], |position| random::byte::on(position, 4))?;
    let (points, others) = (uniform::<f64>(device, &[190, 19], 5)?, field.slice_axis(0, ..125)?);
    let edge = Boundary::ReflectHalf;
    let cases = [
        constants(scale::on(&field, 3.0))?,
        constants(scale::on(field.t(), 3.0))?,
        constants(row::on(&indices, &field))?,
        constants(sum::on(&field).all())?,
        constants(sum::on(&field).axis(0))?,
        constants(sum::on(&field).scan(0))?,
        constants(Expr::new(&field).top_k(3, 1).unzip().1)?,
        constants(sum::on(1.0).scatter(&indices).onto(&field))?,
        constants(smooth::on(field.window(edge)))?,
        constants(smooth_3d::on(cube.window(edge)))?,
        constants(iterate(14, &field, |u, _| smooth::on(u.window(edge))))?,
        constants(iterate(5, bytes.reshape([4000])?, |u, _| automaton::on(u.window(Boundary::Wrap))))?,
        constants(dot::on(&points, others.slice_axis(1, ..19)?))?,
        constants(weighted::on(&bytes, others.slice_axis(1, ..40)?))?,
    ];
    Ok(cases.join("\n"))
}

/// Checks the forms of the schedules that `check_every_schedule` misses, on shapes that span several tiles.
fn check_other_forms(device: &Device) -> Result<()> {
    let (field, long) = (uniform::<f32>(device, &[130, 264], 1)?, uniform::<f32>(device, &[2, 20_000], 2)?);
    let (narrow, wide) = (field.slice_axis(1, ..12)?, uniform::<f64>(device, &[70, 264], 3)?);
    let indices = random::array(device, &[3000], |position| random::below::on(position, 4, 130))?;
    let edge = Boundary::ReflectHalf;
    scale::on(narrow.t(), 3.0).check()?;
    sum::on(&narrow).axis(0).check()?;
    sum::on(&narrow).axis(1).check()?;
    sum::on(field.slice_axis(1, ..60)?).scan(1).check()?;
    scale::on(sum::on(&long).scan(1), 3.0).check()?;
    Expr::new(&long).top_k(40, 1).check()?;
    Expr::new(&field).top_k(2, 0).check()?;
    Expr::new(&long).sort_by_key(&long, 1).check()?;
    Expr::new(&narrow).sort_by_key(&narrow, 1).check()?;
    scale::on(&long, sum::on(&long).keep_axis(1)).check()?;
    scale::on(&field, sum::on(&field).keep_axis(1)).check()?;
    let offsets = device.array([5], &[0, 7, 7, 15_000, 20_000])?;
    sum::on(&long).scan_segments(&kernelsmith::Segments::new(&offsets, 20_000)?).check()?;
    Expr::new(&long).runs().padded(30_000).check()?;
    smooth::on(field.t().window(edge)).check()?;
    as_float::on(count::on(1).scatter(&indices).onto(&device.zeros([130, 9])?)).check()?;
    sum::on(0.1).scatter(&indices).onto(&narrow).check()?;
    scatter(indices.slice_axis(0, ..130)?, &field).onto(&field).check()?;
    iterate(9, &field, |u, _| smooth::on(u.window(edge))).check()?;
    iterate(5, (&field, &field, &field), |(u, v, w), _| (smooth::on(w.window(edge)), u, v)).check()?;
    dot::on(wide.slice_axis(1, ..40)?, field.slice_axis(1, ..40)?).check()
}

fn constants<T: Element>(expr: Expr<T>) -> Result<String> {
    expr.check()?;
    Ok(expr.cuda_source()?.lines().filter(|line| line.starts_with("constexpr int")).collect())
}

#[test]
fn overrides_change_every_schedule_and_no_bit() {
    let Some(parent) = parent_of(|_| check_every_schedule(&Device::cuda(0)?)) else { return };
    // They share a cache, so a module that was not keyed by its tuning would be launched with the wrong grid.
    let [smaller, larger] = [
        "map_threads=128, map_unroll=1, transpose_height=16, transpose_width=32, gather_unroll=1, reduce_threads=128, \
         reduce_row_items=4, reduce_column_items=4, stencil_cells=2, stencil_width=32, planes_cells=2, planes_depth=4, \
         time_block_warps=4, time_block_rows=4, time_block_depth=4, line_depth=16, pairwise_stage_bytes=32, \
         pairwise_unroll=2, scan_packs=2, topk_unroll=4, scatter_items=4",
        "map_threads=512, map_unroll=8, transpose_height=64, gather_unroll=8, reduce_threads=512, reduce_row_items=16, \
         reduce_column_items=32, stencil_cells=16, stencil_width=128, planes_cells=16, planes_width=128, \
         time_block_rows=12, time_block_depth=10, line_cells=32, stencil_blocks_per_sm=0, pairwise_blocks_per_sm=0, pairwise_rows=13, \
         pairwise_columns=4, pairwise_cheap_rows=12, scan_packs=8, topk_unroll=16, scatter_items=16",
    ]
    .map(|overrides| parent.child("").env("KERNELSMITH_TUNING", overrides).answer());
    assert_eq!(smaller.lines().count(), 14);
    smaller.lines().zip(larger.lines()).for_each(|(smaller, larger)| assert_ne!(smaller, larger));
    // Only large problems take the largest pairwise tiles otherwise.
    assert!(larger.contains("COLUMNS = 8;"), "{larger}");
    assert!(larger.contains("ROWS = 13;constexpr int COLUMNS = 4;"), "{larger}");
}

#[test]
fn the_least_and_the_greatest_value_of_every_entry_change_no_bit() {
    let parent = parent_of(|_| {
        let device = Device::cuda(0)?;
        check_other_forms(&device)?;
        check_every_schedule(&device)
    });
    let Some(parent) = parent else { return };
    let [least, greatest] = [<[usize]>::first, <[usize]>::last].map(|pick| {
        let mut tuning = BASE;
        let settings =
            tuning.entries().into_iter().map(|(name, _, allowed)| format!("{name}={}", pick(allowed).unwrap()));
        parent.child("").env("KERNELSMITH_TUNING", settings.collect::<Vec<_>>().join(",")).answer()
    });
    assert_eq!(least.lines().count(), 14);
    least.lines().zip(greatest.lines()).for_each(|(least, greatest)| assert_ne!(least, greatest));
}

#[test]
fn a_bad_override_is_named() {
    let parent = parent_of(|_| match Device::cuda(0) {
        Err(Error::Unavailable { reason, .. }) => Ok(reason),
        other => panic!("{other:?}"),
    });
    let Some(parent) = parent else { return };
    for (overrides, problem) in [
        ("map_unroll=4,tile=2", "there is no entry \"tile\"; there are: map_threads, map_unroll,"),
        ("map_unroll=3", "map_unroll is \"3\", and must be one of [1, 2, 4, 8]"),
        ("map_unroll=many", "map_unroll is \"many\", and must be one of"),
        ("map_unroll", "\"map_unroll\" is not NAME=VALUE"),
    ] {
        let reason = parent.child("").env("KERNELSMITH_TUNING", overrides).answer();
        assert!(reason.starts_with(&format!("KERNELSMITH_TUNING cannot be used: {problem}")), "{reason}");
    }
}
