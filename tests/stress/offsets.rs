//! Offsets and positions past 2³², on arrays whose pages are almost never touched.

use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Result, Segments};
use ndarray::{Array2, Array3, Axis, s};

use crate::child::parent_of;
use crate::kernels::*;

/// Just over 2³¹, so the third row starts past 2³².
const PITCH: usize = 192 * 11_184_811;

#[elementwise]
fn add_bytes(a: u8, b: u8) -> u8 {
    a.wrapping_add(b)
}

#[stencil]
fn plus_left(u: Window<u8, 2>, x: u8) -> u8 {
    u[[0, -1]].wrapping_add(x)
}

#[stencil]
fn plus_previous_plane(u: Window<u8, 3>, x: u8) -> u8 {
    u[[-1, 0, 0]].wrapping_add(x)
}

#[reduction(identity = 0)]
fn byte_sum(a: u8, b: u8) -> u8 {
    a.wrapping_add(b)
}

#[gather]
fn byte(i: usize, bytes: View<u8, 1>) -> u8 {
    bytes[[i]]
}

#[gather]
fn row(i: u8, table: View<u8, 2>) -> View<u8, 1> {
    table.at([i as usize % table.shape()[0]])
}

#[pairwise(init = 0)]
fn dot(sum: u8, x: u8, y: u8) -> u8 {
    sum.wrapping_add(x.wrapping_mul(y))
}

/// Expected values are worked out in wide integers, and wrapped at the end.
#[track_caller]
fn assert_wide<'a>(expr: Expr<u8>, expected: impl IntoIterator<Item = &'a usize>) {
    assert!(expr.cuda_source().unwrap().contains("typedef u64 Index"), "it should take the 64-bit form");
    assert_eq!(read(expr).unwrap(), Vec::from_iter(expected.into_iter().map(|value| *value as u8)));
}

#[test]
fn every_pattern_reads_a_small_view_whose_offsets_pass_32_bits() -> Result<()> {
    let model = Array2::from_shape_fn([3, 32], |(y, x)| 1 + 34 * y + x * x % 31);
    for device in both_devices() {
        let mut bytes = vec![0; 3 * PITCH];
        model.indexed_iter().for_each(|((y, x), value)| bytes[y * PITCH + x] = *value as u8);
        let whole = device.array_from_vec([3, PITCH], bytes)?;
        let far = whole.slice_axis(1, ..32)?;
        let (near, column) = (far.to_array()?, far.index_axis(1, 0)?);

        assert_wide(add_bytes::on(&far, 1), &(&model + 1));
        assert_wide(add_bytes::on(far.invert_axis(0)?.t(), 1), &(&model.slice(s![..;-1, ..]).t() + 1));
        let left = Array2::from_shape_fn([3, 32], |(y, x)| model[[y, (x + 31) % 32]]);
        assert_wide(plus_left::on(near.window(Boundary::Wrap), &far), &(left + &model));
        assert_wide(byte_sum::on(&far).axis(0), &model.sum_axis(Axis(0)));
        assert_wide(byte_sum::on(&far).axis(1), &model.sum_axis(Axis(1)));
        assert_wide(byte_sum::on(far.broadcast([101, 3, 32])?).all(), [&(101 * model.sum())]);
        let mut running = model.clone();
        running.accumulate_axis_inplace(Axis(0), |above, sum| *sum += above);
        assert_wide(byte_sum::on(&far).scan(0), &running);
        assert_wide(Expr::new(&far).top_k(1, 0).unzip().0, model.row(2));
        assert_wide(Expr::new(far.invert_axis(0)?).sort_by_key(far.invert_axis(0)?, 0), &model);
        let (long, mut rising) = (whole.slice_axis(1, ..17_000)?, Array2::zeros([3, 17_000]));
        rising.slice_mut(s![.., ..32]).assign(&model);
        rising.rows_mut().into_iter().for_each(|mut row| row.as_slice_mut().unwrap().sort());
        assert_wide(Expr::new(&long).sort_by_key(&long, 1), &rising);
        assert_wide(Expr::new(&long).top_k(1100, 1).unzip().0, rising.slice(s![.., -1100..;-1]));
        let is_third = Vec::from_iter((0..32).map(|x| x % 3 == 0));
        let is_third = device.array([32], &is_third)?;
        assert_wide(Expr::new(&far).compress(&is_third).padded(33).unzip().0, model.slice(s![.., ..;3]));
        let firsts = Vec::from_iter(model.as_slice().unwrap().chunk_by(|a, b| a == b).map(|run| run[0]));
        assert_wide(Expr::new(&far).runs().padded(firsts.len()).unzip().0.unzip().0, &firsts);
        let offsets = device.array([3], &[0, 5, 32])?;
        let sums = Array2::from_shape_fn([3, 2], |(y, part)| model.slice(s![y, [0..5, 5..32][part].clone()]).sum());
        assert_wide(byte_sum::on(&far).segments(&Segments::new(&offsets, 32)?), &sums);
        let chosen = model.select(Axis(0), &model.column(0).mapv(|i| i % 3).to_vec());
        assert_wide(row::on(&column, &far), &chosen);
        assert_wide(row::on(&column, far.invert_axis(1)?), chosen.slice(s![.., ..;-1]));
        assert_wide(add_bytes::on(dot::on(&far, &far), &column), &(model.dot(&model.t()) + model.column(0)));

        let squares = whole.reshape([3, PITCH / 16, 16])?.slice_axis(1, ..16)?.permuted_axes([0, 2, 1])?;
        let cell = |(z, y, x): (usize, usize, usize)| model.get([z % 3, 16 * x + y]).copied().unwrap_or(0);
        assert_wide(add_bytes::on(&squares, 1), &(Array3::from_shape_fn([3, 16, 16], cell) + 1));
        let sums = Array3::from_shape_fn([3, 16, 16], |(z, y, x)| cell((z, y, x)) + cell((z + 2, y, x)));
        assert_wide(plus_previous_plane::on(squares.window(Boundary::Wrap), &squares), &sums);

        let spaced = whole.reshape([3 * PITCH])?.step_axis(0, PITCH / 192)?;
        let (sums, steps) = (device.zeros(spaced.shape())?, 3);
        let tripled = spaced.to_vec()?.into_iter().map(|byte| steps * usize::from(byte)).collect::<Vec<_>>();
        assert_eq!(tripled[384], steps * model[[2, 0]]);
        assert_wide(iterate(steps, &sums, |sums, _| add_bytes::on(sums, &spaced)), &tripled);

        let bytes = byte::on(2 * PITCH + 1, whole.reshape([3 * PITCH])?);
        assert_eq!(usize::from(bytes.value()?), model[[2, 1]]);
        let fault = fault_in(byte::on(3 * PITCH, whole.reshape([3 * PITCH])?).value());
        assert!(matches!(fault.kind, FaultKind::Index { index, .. } if index as usize == 3 * PITCH), "{fault}");
    }
    Ok(())
}

#[reduction(identity = 0)]
fn word_sum(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[test]
fn every_scatter_writes_past_32_bits() {
    let parent = parent_of(|_| {
        for device in both_devices() {
            let far = 2 * PITCH + 1;
            let (at, mut bytes) = (device.array([3], &[far, 1, far])?, device.zeros([3 * PITCH])?);
            scatter(&at, &device.array([3], &[1, 2, 3])?).update(&mut bytes)?;
            byte_sum::on(10).scatter(&at).update(&mut bytes)?;
            assert_eq!(read(byte::on(&at, &bytes))?, [23, 12, 23]);
            let mut words = device.zeros([3, PITCH / 4])?;
            word_sum::on(5).scatter((&device.array([2], &[2, 2])?, 1)).update(&mut words)?;
            assert_eq!(words.slice_axis(1, 1..2)?.to_vec()?, [0, 0, 10]);
        }
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    parent.child("").simulator("ALLOW", "races").run();
}

#[test]
fn zeros_on_the_cpu_take_no_memory_until_they_are_touched() {
    let parent = parent_of(|_| {
        let zeros = Device::cpu().zeros::<u8>([5 << 30])?;
        assert_eq!(byte::on((5 << 30) - 1, &zeros).value()?, 0);
        let status = std::fs::read_to_string("/proc/self/status").unwrap();
        Ok(status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap().trim().into())
    });
    let Some(parent) = parent else { return };
    let peak_kibibytes: usize = parent.child("").answer().parse().unwrap();
    assert!(peak_kibibytes < 256 << 10, "{peak_kibibytes} KiB");
}

#[reduction(identity = (0, usize::MAX))]
fn argmax(a: (u8, usize), b: (u8, usize)) -> (u8, usize) {
    if b.0 > a.0 || (b.0 == a.0 && b.1 < a.1) { b } else { a }
}

/// `STRESS_LENGTH=2147483649` gives the full size, which takes minutes. Add `--allow races` to the
/// simulator, whose race check would need tens of gigabytes.
#[test]
fn the_argmax_of_bytes_with_only_the_last_set_is_the_last_position() -> Result<()> {
    let length = std::env::var("STRESS_LENGTH").map_or((1 << 15) + 1, |length| length.parse().unwrap());
    for device in both_devices() {
        let mut bytes = vec![0; length];
        bytes[length - 1] = 1;
        let bytes = device.array_from_vec([length], bytes)?;
        assert_eq!(argmax::on((&bytes, device.positions([length], 0))).value()?, (1, length - 1));
    }
    Ok(())
}

/// `STRESS_LENGTH=4294967299` gives the full size, on the device that `KERNELSMITH_DEVICE` names.
#[test]
fn places_counts_and_offsets_reach_the_end_of_a_long_line() -> Result<()> {
    let length = std::env::var("STRESS_LENGTH").map_or((1 << 15) + 3, |length| length.parse().unwrap());
    let (device, mut bytes) = (Device::auto()?, vec![0u8; length]);
    (bytes[0], bytes[length - 1]) = (9, 7);
    let bytes = device.array_from_vec([length], bytes)?;
    let places = device.positions([length], 0).compress(kernelsmith::math::cast::on::<bool, u8>(&bytes)).run()?;
    assert_eq!(places.to_vec()?, [0, length - 1]);
    assert_eq!(Expr::new(&bytes).runs().run()?.1.to_vec()?, [1, length - 2, 1]);
    let offsets = device.array([3], &[0, length - 1, length])?;
    assert_eq!(read(byte_sum::on(&bytes).segments(&Segments::new(&offsets, length)?))?, [9, 7]);
    assert_eq!(read(Expr::new(&bytes).sort_by_key(&bytes, 0).slice_axis(0, length - 3..))?, [0, 7, 9]);
    Ok(())
}

const SIDE: usize = 200_000;

/// Past 2³² it fails, with an index that tells which position it was evaluated for.
#[gather]
fn tell_position(y: usize, x: usize, value: u8, table: View<u8, 2>) -> u8 {
    let position = y * SIDE + x;
    value ^ table[[if position >> 32 == 0 { 0 } else { position }, 0]]
}

#[gather]
fn tell_position_by_row(y: usize, x: usize, table: View<u8, 2>) -> View<u8, 1> {
    let position = y * SIDE + x;
    table.at([if position >> 32 == 0 { 0 } else { position }])
}

/// All of 10¹⁰ positions would take hours, so the simulator runs a few blocks and checks their accesses.
#[test]
fn every_pattern_counts_positions_past_32_bits() {
    let parent = parent_of(|_| {
        let (device, shape) = (gpu(), [SIDE / 4, SIDE]);
        let (table, grid, rows) = (device.zeros([1, 1])?, device.zeros(shape)?, device.zeros([SIDE, 1])?);
        let [y, x] = [0, 1].map(|axis| device.positions(shape, axis));
        let tell = |values| tell_position::on(&y, &x, values, &table);
        let patterns = [
            tell(Expr::new(&grid)),
            tell(plus_left::on(grid.window(Boundary::Wrap), 1)),
            tell(dot::on(rows.slice_axis(0, ..SIDE / 4)?, &rows)),
            byte_sum::on(tell(Expr::new(&grid))).all(),
            byte_sum::on(tell(Expr::new(&grid))).axis(0),
            tell_position_by_row::on(&y, &x, &table),
        ];
        for expr in patterns {
            let fault = fault_in(expr.run().and_then(|_| device.synchronize()));
            let position = fault.position[0] * SIDE + fault.position[1];
            assert!(position >> 32 > 0, "{fault}");
            assert!(matches!(fault.kind, FaultKind::Index { index, .. } if index as usize == position), "{fault}");
        }
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    parent.child("").simulator("SAMPLE", "16").simulator("ALLOW", "races").run();
}
