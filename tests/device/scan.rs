//! Scans, against the documented order written as a recursion.

use kernelsmith::prelude::*;
use kernelsmith::{FaultKind, Result};

use crate::support::*;

/// The result for all these values: the longest power of two from the start is the first run.
fn prefix(values: &[f32]) -> f32 {
    fn pairs(run: &[f32]) -> f32 {
        if let [one] = run { *one } else { pairs(&run[..run.len() / 2]) + pairs(&run[run.len() / 2..]) }
    }
    let (mut rest, mut runs) = (values, Vec::new());
    while !rest.is_empty() {
        let (run, after) = rest.split_at(1 << rest.len().ilog2());
        runs.push(pairs(run));
        rest = after;
    }
    runs.into_iter().reduce(|a, b| a + b).expect("not empty")
}

/// Composes maps `x -> a * x + b`. It is not commutative, so it shows which operand comes first.
#[reduction(identity = (1, 0))]
fn compose(first: (u32, u8), then: (u32, u8)) -> (u32, u8) {
    (first.0.wrapping_mul(then.0), first.1.wrapping_mul(then.0 as u8).wrapping_add(then.1))
}

#[reduction(identity = 0)]
fn bounded(a: i32, b: i32) -> i32 {
    assert!(a + b < 1000);
    a + b
}

#[test]
fn a_scan_has_the_documented_order() -> Result<()> {
    let device = device();
    for length in [1, 2, 7, 513, 4096, 4097, 8192, 12_291] {
        let values = noise::<f32>(length, 1);
        let array = device.array([length], &values)?;
        let (found, shifted) = (read(total::on(&array).scan(0))?, read(total::on(&array).exclusive_scan(0))?);
        for count in (1..=length).filter(|count| count % 97 < 2 || count % 1024 < 2 || *count == length) {
            assert_eq!(found[count - 1], prefix(&values[..count]), "{count} of {length}");
        }
        assert_same(&shifted, &[&[0.0], &found[..length - 1]].concat(), length);
        total::on(&array).scan(0).check()?;
    }
    Ok(())
}

#[elementwise]
fn widened(x: f32) -> f64 {
    f64::from(x)
}

#[reduction(identity = 0.0)]
fn wide_total(a: f64, b: f64) -> f64 {
    a + b
}

#[elementwise]
fn narrowed(sum: f64, scale: f64) -> f32 {
    (sum * scale) as f32
}

#[elementwise]
fn applied(map: (u32, u8), x: u32) -> (u16, [u8; 3]) {
    (map.0.wrapping_mul(x) as u16, [map.1, 7, map.0 as u8])
}

/// A GPU must need this many temporary arrays for it, and every device must give the reference's bits.
#[track_caller]
fn assert_temporaries<T: kernelsmith::Value>(expr: Expr<T>, count: usize) -> Result<()> {
    let text = expr.explain()?;
    assert!(expr.device()? == Device::cpu() || text.contains(&format!("temporary arrays: {count} ")), "{text}");
    expr.check()
}

#[test]
fn a_map_of_a_scans_results_is_computed_as_they_are_stored() -> Result<()> {
    let device = device();
    // Whole numbers have the same sum in every order. On a GPU, this many take the longest tiles.
    let values = Vec::from_iter(integers((1 << 20) + 5, 0..9, 1).into_iter().map(|value| value as f32));
    let sums = values.iter().scan(0.0, |sum, value| Some(std::mem::replace(sum, *sum + value) * 0.5));
    let long = device.array([values.len()], &values)?;
    let halves = narrowed::on(wide_total::on(widened::on(&long)).exclusive_scan(0), 0.5).run()?;
    assert_same(&halves.to_vec()?, &Vec::from_iter(sums), values.len());

    let x = device.array([300, 40], &noise::<f32>(12_000, 2))?;
    for (view, axis) in [(x.view(), 0), (x.t(), 1)] {
        assert_temporaries(narrowed::on(wide_total::on(widened::on(view)).scan(axis), 3.0), 0)?;
    }
    let gains = device.array_from_vec([9000], (0..9000u32).map(|at| 2 * at * at + 1).collect())?;
    assert_temporaries(applied::on(compose::on((&gains, 5)).exclusive_scan(0), 11), 0)?;

    // The results are stored if something else needs them, or if the map reads another array.
    let sums = || total::on(&x).scan(0);
    assert_temporaries(squared_error::on(sums(), &x), 1)?;
    assert_temporaries(widened::on(sums().invert_axis(0)), 1)?;
    let mut wider = device.zeros::<f64>([300, 50])?;
    widened::on(sums()).run_into(wider.slice_axis_mut(1, 7..47)?)?;
    let expected = Vec::from_iter(read(sums())?.into_iter().map(f64::from));
    assert_eq!(wider.slice_axis(1, 7..47)?.to_vec()?, expected);
    let shared = sums();
    Expr::new((widened::on(shared.clone()), shared)).check()?;
    iterate(3, &x, |x, _| squared_error::on(total::on(x).scan(0), 0.5)).check()?;
    let rows = device.array([2], &[299u32, 4])?;
    iterate(3, &x, |x, _| scatter(&rows, 1.0).onto(total::on(x).scan(0))).check()
}

#[test]
fn any_axis_of_any_view_scans() -> Result<()> {
    let device = device();
    // The last two have three levels of tiles on a GPU, and strips of columns on the CPU.
    for (shape, axis) in [([37, 9, 1], 1), ([5, 1, 700], 2), ([2, 1100, 3], 1), ([1, 4200, 17], 1), ([2, 35, 1030], 1)]
    {
        let array = device.array(shape, &noise::<f32>(shape.iter().product(), 2))?;
        total::on(&array).scan(axis).check()?;
        total::on(squared_error::on(array.invert_axis(axis)?, 1.0)).exclusive_scan(axis).check()?;
    }
    Ok(())
}

#[test]
fn tuples_scan_from_left_to_right() -> Result<()> {
    let (device, length) = (device(), 5000);
    let factors: Vec<_> = integers(length, 0..1000, 3).into_iter().map(|value| 2 * value as u32 + 1).collect();
    let terms: Vec<_> = integers(length, 0..256, 4).into_iter().map(|value| value as u8).collect();
    let arrays = (device.array([length], &factors)?, device.array([length], &terms)?);
    let (_, found) = compose::on(&arrays).exclusive_scan(0).run()?;
    let running =
        factors.into_iter().zip(terms).scan((1, 0), |all, next| Some(std::mem::replace(all, compose(*all, next)).1));
    assert_same(&found.to_vec()?, &running.collect::<Vec<_>>(), "compose");
    Ok(())
}

#[reduction(identity = [0.0; 3])]
fn resultant(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

#[elementwise]
fn powers(x: f64) -> [f64; 3] {
    [1.0, x, x * x]
}

#[test]
fn short_rows_of_large_values_scan() -> Result<()> {
    // A GPU's thread holds fewer large values than small ones, so these rows outgrow a part of a warp sooner.
    for length in [16, 17, 33, 64, 65] {
        let array = device().array([5, length], &noise::<f64>(5 * length, 5))?;
        resultant::on(powers::on(&array)).scan(1).check()?;
    }
    Ok(())
}

#[test]
fn an_empty_scan_has_its_shape() -> Result<()> {
    let empty = device().zeros::<f32>([3, 0])?;
    for axis in [0, 1] {
        assert_eq!(total::on(&empty).exclusive_scan(axis).run()?.shape(), [3, 0]);
    }
    assert_eq!(total::on(&empty).scan(2).run().unwrap_err().to_string(), "shape [3, 0] has no axis 2");
    Ok(())
}

#[test]
fn a_scan_of_many_ones_does_not_drift() -> Result<()> {
    // A running sum stops at 2^24, where adding 1 changes nothing.
    let (device, length) = (device(), 4100);
    let values: Vec<_> = (0..length).map(|index| if index == 0 { 16_777_216.0 } else { 1.0 }).collect();
    let found = read(total::on(&device.array([length], &values)?).scan(0))?;
    assert_eq!(found[length - 1], 16_777_216.0 + 4098.0);
    Ok(())
}

#[test]
fn a_fault_in_a_scan_names_the_first_output_that_needs_it() -> Result<()> {
    let device = device();
    let mut values = vec![0; 2 * 9000];
    (values[9000 + 10], values[9000 + 8500], values[8999], values[0]) = (600, 600, 999, 1);
    let array = device.array([2, 9000], &values)?;
    let fault = fault_of(bounded::on(&array).scan(1));
    assert_eq!((fault.kernel, &fault.position[..]), ("bounded", &[0, 8999][..]));
    // The last element of an exclusive scan is never combined.
    assert_eq!(fault_of(bounded::on(&array).exclusive_scan(1)).position, [1, 8501]);

    let (indices, table) = (device.array([3], &[0, 0, 5])?, device.array([1], &[999])?);
    let fault = fault_of(bounded::on(take::on(&indices, &table)).exclusive_scan(0));
    assert!(matches!(fault.kind, FaultKind::Index { index: 5, .. }), "{fault}");
    Ok(())
}
