//! Reductions and scans of segments, against the documented order written as a recursion.

use kernelsmith::prelude::*;
use kernelsmith::{Error, FaultKind, Result, Segments};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::*;

/// The total of a run whose length is a power of 32.
fn of_run(run: &[f32]) -> f32 {
    if let [one] = run { *one } else { fold_of_runs(run, run.len() / 32) }
}

fn fold_of_runs(values: &[f32], length: usize) -> f32 {
    values.chunks(length).map(of_run).reduce(|a, b| a + b).expect("not empty")
}

/// The result for all these values.
fn in_order(mut values: &[f32]) -> f32 {
    let mut folds = Vec::new();
    while values.len() > 32 {
        let length = 32usize.pow((values.len() - 1).ilog(32));
        let (runs, rest) = values.split_at((values.len() - 1) / length * length);
        folds.push(fold_of_runs(runs, length));
        values = rest;
    }
    folds.extend(values.iter().copied().reduce(|a, b| a + b));
    folds.into_iter().reduce(|a, b| a + b).unwrap_or(0.0)
}

/// Composes maps `x -> a * x + b`. It is not commutative, so it shows which operand comes first.
#[reduction(identity = (1, 0))]
fn compose(first: (u64, u8), then: (u64, u8)) -> (u64, u8) {
    (first.0.wrapping_mul(then.0), first.1.wrapping_mul(then.0 as u8).wrapping_add(then.1))
}

#[elementwise]
fn affine(seed: i32) -> (u64, u8) {
    (2 * seed as u64 + 1, (seed >> 3) as u8)
}

#[reduction(identity = 0)]
fn bounded(a: i32, b: i32) -> i32 {
    assert!(a + b < 40_000);
    a + b
}

fn offsets_of(lengths: &[usize]) -> Vec<usize> {
    let ends = lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

fn cut(device: &Device, offsets: &[usize]) -> Result<Segments<'static>> {
    Segments::new(Expr::from(device.array([offsets.len()], offsets)?), offsets[offsets.len() - 1])
}

#[test]
fn segments_have_the_documented_order() -> Result<()> {
    let device = device();
    let lengths =
        [0, 1, 2, 31, 32, 33, 0, 0, 64, 65, 1023, 1024, 1025, 1056, 1057, 2049, 5, 32_768, 32_769, 32_770, 67_000, 0];
    let offsets = offsets_of(&lengths);
    let values = noise::<f32>(offsets[lengths.len()], 1);
    let (array, segments) = (device.array([values.len()], &values)?, cut(&device, &offsets)?);
    let totals = read(total::on(&array).segments(&segments))?;
    let running = read(total::on(&array).scan_segments(&segments))?;
    let shifted = read(total::on(&array).exclusive_scan_segments(&segments))?;
    for (bounds, found) in offsets.windows(2).zip(totals) {
        let (start, length) = (bounds[0], bounds[1] - bounds[0]);
        assert_eq!(found, in_order(&values[start..][..length]), "the total of {length}");
        for count in
            (1..=length).filter(|count| *count < 70 || count % 4096 < 2 || count % 997 == 0 || *count == length)
        {
            assert_eq!(running[start + count - 1], in_order(&values[start..][..count]), "{count} of {length}");
        }
        let expected = [&[0.0], &running[start..][..length]].concat();
        assert_same(&shifted[start..][..length], &expected[..length], length);
    }
    assert_same(&running, &total::on(&array).scan_segments(&segments).reference()?.to_vec()?, "the reference");
    Ok(())
}

#[test]
fn a_segment_of_four_levels_has_the_documented_order() -> Result<()> {
    let (device, length) = (device(), (1 << 20) + 2 * 32_768 + 1025);
    let values = noise::<f32>(7 + length, 2);
    let (array, segments) = (device.array([values.len()], &values)?, cut(&device, &[0, 7, 7 + length])?);
    assert_eq!(read(total::on(&array).segments(&segments))?, [in_order(&values[..7]), in_order(&values[7..])]);
    Ok(())
}

#[test]
fn random_segments_of_random_lines_equal_plain_loops() -> Result<()> {
    let (device, mut random) = (device(), StdRng::seed_from_u64(3));
    for case in 0..24 {
        let (lines, longest) = ([1, 1, 2, 7][case % 4], [1, 4, 40, 300, 3000, 9000][case % 6]);
        let mut lengths = Vec::new();
        while lengths.len() + lengths.iter().sum::<usize>() < 6000 / lines {
            let (length, repeats) = (random.random_range(0..=longest), random.random_range(1..4));
            lengths.extend(if random.random_ratio(1, 200) { vec![0; 2500] } else { vec![length; repeats] });
        }
        let offsets = offsets_of(&lengths);
        let length = offsets[lengths.len()];
        let seeds = integers(lines * length, 0..1 << 20, case as u64);
        let (mut totals, mut running, mut shifted) = (Vec::new(), Vec::new(), Vec::new());
        for (line, bounds) in (0..lines).flat_map(|line| offsets.windows(2).map(move |bounds| (line, bounds))) {
            totals.push((bounds[0]..bounds[1]).fold((1, 0), |before, index| {
                shifted.push(before);
                running.push(compose(before, affine(seeds[index * lines + line])));
                running[running.len() - 1]
            }));
        }
        let (array, segments) = (device.array([length, lines], &seeds)?, cut(&device, &offsets)?);
        let maps = || compose::on(affine::on(array.t()));
        for (expr, expected) in [
            (maps().segments(&segments), totals),
            (maps().scan_segments(&segments), running),
            (maps().exclusive_scan_segments(&segments), shifted),
        ] {
            let (scales, shifts) = expr.run()?;
            assert_eq!(scales.shape(), [lines, expected.len() / lines]);
            assert_same(&Vec::from_iter(scales.to_vec()?.into_iter().zip(shifts.to_vec()?)), &expected, case);
        }
    }
    Ok(())
}

#[reduction(identity = [0.0; 16])]
fn wide_total(a: [f64; 16], b: [f64; 16]) -> [f64; 16] {
    std::array::from_fn(|index| a[index] + b[index])
}

#[test]
fn wide_values_take_small_tiles() -> Result<()> {
    let (device, values) = (device(), noise::<f64>(16 * 2400, 4));
    let (array, segments) =
        (device.array([2400], values.as_chunks::<16>().0)?, cut(&device, &[0, 3, 2300, 2300, 2400])?);
    wide_total::on(&array).segments(&segments).check()?;
    wide_total::on(&array).scan_segments(&segments).check()
}

#[test]
fn nothing_to_combine_gives_the_identity() -> Result<()> {
    let device = device();
    let (none, three) = (device.zeros::<i32>([2, 0])?, cut(&device, &[0; 4])?);
    let (scales, _) = compose::on(affine::on(&none)).segments(&three).run()?;
    assert_eq!((scales.shape(), scales.to_vec()?), (&[2, 3][..], vec![1; 6]));
    assert_eq!(bounded::on(&none).scan_segments(&three).run()?.shape(), [2, 0]);
    assert_eq!(bounded::on(&none).segments(&cut(&device, &[0])?).run()?.shape(), [2, 0]);
    assert_eq!(bounded::on(&device.zeros([0, 4])?).segments(&cut(&device, &[0, 4])?).run()?.shape(), [0, 1]);
    Ok(())
}

#[test]
fn bad_offsets_are_faults_and_bad_shapes_are_errors() -> Result<()> {
    let device = device();
    let x = device.full([5000], 1.0)?;
    for (offsets, position, cause) in [
        ([1, 2, 3, 5000], 0, "first offset"),
        ([0, 3000, 2, 5000], 1, "over the next"),
        ([0, -7, 2, 5000], 0, "over the next"),
        ([0, 1 << 30, 1 << 30, 1 << 30], 3, "last offset"),
    ] {
        let offsets = device.array([4], &offsets)?;
        let segments = Segments::new(&offsets, 5000)?;
        for expr in [total::on(&x).segments(&segments), add::on(total::on(&x).scan_segments(&segments), 1.0)] {
            let fault = fault_of(expr);
            assert!(fault.position == [position] && fault.to_string().contains(cause), "{fault}");
        }
        assert!(segments.stored().is_err_and(|error| error.to_string().contains(cause)));
        assert!(read(total::on(&device.zeros([0])?).segments(&Segments::new(&offsets, 0)?)).is_err());
    }
    for shape in [&[0][..], &[1], &[2, 2], &[]] {
        assert!(matches!(Segments::new(&device.zeros::<u8>(shape)?, 3), Err(Error::Shape { .. })));
    }
    let error = total::on(&x).segments(&cut(&device, &[0, 4])?).run().unwrap_err().to_string();
    assert!(error.contains("cover 4 elements") && error.contains("[5000]"), "{error}");
    Ok(())
}

#[test]
fn every_device_finds_the_same_fault_in_the_function() -> Result<()> {
    let device = device();
    let segments = cut(&device, &[0, 10, 45_010, 45_100])?;
    // These pass the bound within a chunk, between chunks, between runs, and only where folds are joined.
    for each in [5000, 1000, 30, 1] {
        let x = device.full([45_100], each)?;
        for expr in [
            bounded::on(&x).segments(&segments),
            bounded::on(&x).scan_segments(&segments),
            bounded::on(&x).exclusive_scan_segments(&segments),
        ] {
            assert!(matches!(fault_of(expr).kind, FaultKind::Assertion { .. }));
        }
    }
    // An exclusive scan never combines a segment's last element, though it computes it.
    for length in [2, 33, 1025] {
        let (mut values, segments) = (vec![1; length], cut(&device, &[0, length])?);
        values[length - 1] = 40_000;
        let x = device.array([length], &values)?;
        assert_eq!(read(bounded::on(&x).exclusive_scan_segments(&segments))?[length - 1], length as i32 - 1);
        let picked = take::on(kernelsmith::math::cast::on::<i64, _>(&x), &x);
        assert_eq!(fault_of(bounded::on(picked).exclusive_scan_segments(&segments)).position, [length - 1]);
    }
    Ok(())
}

/// The greatest common divisor of divisors of 12. After a fault, a value of 0 would keep this loop from ending.
#[reduction(identity = 12)]
fn divisor(mut a: i32, mut b: i32) -> i32 {
    while a != b {
        if a > b { a -= b } else { b -= a }
    }
    a
}

#[test]
fn a_fault_does_not_keep_a_loop_from_ending() -> Result<()> {
    let device = device();
    let (table, segments) = (device.array([2], &[6, 4])?, cut(&device, &[0, 1, 4000])?);
    let mut indices = Vec::from_iter((0..4000).map(|index| index % 2));
    assert_eq!(read(divisor::on(take::on(&device.array([4000], &indices)?, &table)).segments(&segments))?, [6, 2]);
    indices[1] = 2;
    let indices = device.array([4000], &indices)?;
    assert_eq!(fault_of(divisor::on(take::on(&indices, &table)).segments(&segments)).position, [1]);
    Ok(())
}

#[test]
fn offsets_may_change_from_step_to_step() -> Result<()> {
    let device = device();
    let (x, start) = (device.array([4], &[1.0, 2.0, 4.0, 8.0])?, device.zeros::<f32>([2])?);
    let sums = iterate(3, &start, |sums, step| {
        let offsets = kernelsmith::map!(device.positions([3], 0), step, |place, step| [0, step + 1, 4][place]);
        Segments::new(offsets, 4).map_or_else(Expr::failed, |segments| sums + total::on(&x).segments(&segments))
    });
    assert_eq!(read(sums)?, [1.0 + 3.0 + 7.0, 14.0 + 12.0 + 8.0]);
    Ok(())
}
