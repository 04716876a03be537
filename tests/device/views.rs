//! Strided views, as results and as operands.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

const SHAPE: [usize; 3] = [6, 20, 40];

/// An array whose elements are their own positions.
fn numbered(device: &Device) -> Result<Array<i32>> {
    device.array(SHAPE, &(0..4800).collect::<Vec<_>>())
}

#[track_caller]
fn assert_view(view: ArrayView<i32>, shape: &[usize], source: impl Fn(&[usize]) -> [usize; 3]) -> Result<()> {
    let expected: Vec<_> = coordinates(shape).iter().map(|at| flat(&source(at), &SHAPE) as i32).collect();
    assert_eq!(view.shape(), shape);
    assert_same(&view.to_vec()?, &expected, shape);
    assert_same(&read(add::on(&view, 1))?, &expected.iter().map(|value| value + 1).collect::<Vec<_>>(), shape);
    Ok(())
}

#[test]
fn views_read_in_logical_order() -> Result<()> {
    let a = numbered(&device())?;
    assert_view(a.t(), &[40, 20, 6], |at| [at[2], at[1], at[0]])?;
    assert_view(a.permuted_axes([1, 0, 2])?, &[20, 6, 40], |at| [at[1], at[0], at[2]])?;
    assert_view(a.invert_axis(2)?.invert_axis(0)?, &SHAPE, |at| [5 - at[0], at[1], 39 - at[2]])?;
    assert_view(a.slice_axis(2, 4..36)?, &[6, 20, 32], |at| [at[0], at[1], at[2] + 4])?;
    assert_view(a.slice_axis(2, 1..)?.step_axis(1, 3)?, &[6, 7, 39], |at| [at[0], 3 * at[1], at[2] + 1])?;
    assert_view(a.index_axis(1, 7)?.insert_axis(0)?, &[1, 6, 40], |at| [at[1], 7, at[2]])?;
    assert_view(a.slice_axis(1, 2..3)?.broadcast([2, 6, 9, 40])?, &[2, 6, 9, 40], |at| [at[1], 2, at[3]])?;
    assert_view(a.reshape([120, 40])?.index_axis(1, 3)?, &[120], |at| [at[0] / 20, at[0] % 20, 3])?;
    assert_view(a.slice_axis(0, 6..)?.invert_axis(0)?, &[0, 20, 40], |_| [0; 3])
}

#[test]
fn transposed_operands_mix_with_others() -> Result<()> {
    let (device, shape) = (device(), [2, 70, 3, 130]);
    let (a, b) = (noise::<f64>(54_600, 1), noise(54_600, 2));
    let (turned, straight) = (device.array([2, 130, 3, 70], &a)?, device.array(shape, &b)?);
    let sum = |at: &Vec<usize>| a[flat(&[at[0], at[3], at[2], 69 - at[1]], turned.shape())] + b[flat(at, &shape)];
    let found = read(add::on(turned.permuted_axes([0, 3, 2, 1])?.invert_axis(1)?, &straight))?;
    assert_same(&found, &coordinates(&shape).iter().map(sum).collect::<Vec<_>>(), shape);
    Ok(())
}

#[test]
fn an_unaligned_slice_is_read_without_a_misaligned_access() -> Result<()> {
    let values = noise::<f32>(20_000, 1);
    let a = device().array([20_000], &values)?;
    for start in 1..5 {
        let expected: Vec<_> = values[start..].iter().map(|value| value + 1.0).collect();
        assert_same(&read(add::on(a.slice_axis(0, start..)?, 1.0))?, &expected, start);
    }
    Ok(())
}

#[test]
fn impossible_views_are_refused() -> Result<()> {
    let a = numbered(&device())?;
    let refusals = [
        a.slice_axis(1, 3..21),
        a.slice_axis(3, ..),
        a.step_axis(0, 0),
        a.index_axis(0, 6),
        a.permuted_axes([0, 0, 1]),
        a.broadcast([6, 21, 40]),
        a.reshape([7]),
        a.insert_axis(4),
    ];
    for refusal in refusals {
        assert!(refusal.unwrap_err().to_string().contains("[6, 20, 40]"));
    }
    assert!(a.t().reshape([4800]).unwrap_err().to_string().contains("to_array"));
    Ok(())
}

#[test]
fn an_expression_of_any_kind_can_be_reshaped() -> kernelsmith::Result<()> {
    #[elementwise]
    fn with_double(x: usize) -> [usize; 2] {
        [x, 2 * x]
    }
    let device = Device::auto()?;
    let table = device.positions([6], 0).reshape([2, 3]).run()?;
    let turned = Expr::new(table.t()).reshape([2, 3]);
    assert_eq!((turned.device()?, turned.clone().run()?.to_vec()?), (device, vec![0, 3, 1, 4, 2, 5]));
    for shape in [[4, 3], [3, 4]] {
        let pairs = with_double::on(&turned).members().reshape(shape);
        pairs.check()?;
        let pairs = pairs.run()?;
        assert_eq!((pairs.shape(), pairs.to_vec()?), (&shape[..], vec![0, 0, 3, 6, 1, 2, 4, 8, 2, 4, 5, 10]));
    }
    assert!(turned.reshape([5]).run().unwrap_err().to_string().contains("cannot reshape [2, 3] to [5]"));
    Ok(())
}

#[test]
fn a_slice_of_an_expression_equals_that_of_its_array() -> Result<()> {
    let array = device().array_from_vec([2, 5, 8], Vec::from_iter(0..80))?;
    for expr in [Expr::new(&array), add::on(&array, 0)] {
        for (axis, range) in [(0, 1..2), (1, 1..3), (1, 2..5), (2, 3..8), (2, 4..4)] {
            let (found, expected) = (expr.slice_axis(axis, range.clone()).run()?, array.slice_axis(axis, range)?);
            assert_eq!((found.shape(), found.to_vec()?), (expected.shape(), expected.to_vec()?));
        }
        assert!(expr.slice_axis(1, ..=5).run().unwrap_err().to_string().contains("0..6 is not a range within axis 1"));
        assert!(expr.slice_axis(3, ..).run().unwrap_err().to_string().contains("no axis 3"));
    }
    Ok(())
}

#[elementwise]
fn weigh<T: Number>(a: T, b: T) -> T {
    if a > b { a } else { b - a }
}

/// These are large enough for the CPU's tiles and vector copies, and no side is a multiple of a tile's.
#[test]
fn interleaved_transposed_and_broadcast_inputs_are_read_in_place() -> Result<()> {
    fn check_layouts<T: Number>(value: impl Fn(usize) -> T) -> Result<()> {
        let array =
            |shape: &[usize]| Device::cpu().array_from_vec(shape, (0..shape.iter().product()).map(&value).collect());
        let (plain, flipped, cube, column) =
            (array(&[270, 700])?, array(&[700, 270])?, array(&[2, 300, 3, 70])?, array(&[270, 1])?);
        weigh::on(flipped.t(), &plain).check()?;
        weigh::on(flipped.t().invert_axis(0)?, &column).check()?;
        weigh::on(plain.invert_axis(1)?, &column).check()?;
        Expr::new(cube.permuted_axes([0, 3, 2, 1])?).check()?;
        weigh::on(array(&[3, 1])?.view(), array(&[3, 5000])?.view()).check()?;
        (2..=5).try_for_each(|channels| {
            let image = array(&[9, 301, channels])?;
            weigh::on(image.index_axis(2, 0)?, image.index_axis(2, channels - 1)?).check()
        })
    }
    check_layouts(|at| (at * 31 % 251) as u8)?;
    check_layouts(|at| (at * 31 % 30_011) as i16)?;
    check_layouts(|at| at as f32)?;
    check_layouts(|at| at as f64)
}
