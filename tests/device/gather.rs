//! Gathers of elements and of whole rows.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::support::*;

#[gather]
fn sample(i: u32, frames: View<u8, 4>, rewards: View<f32, 1>) -> (View<u8, 3>, f32) {
    (frames.at([i as usize]), rewards[[i as usize]])
}

fn bytes(count: usize) -> Vec<u8> {
    integers(count, 0..256, 1).into_iter().map(|value| value as u8).collect()
}

#[test]
fn rows_of_every_size_come_in_one_launch() -> Result<()> {
    let device = device();
    for (batch, row) in [
        (0, [2, 3, 4]),
        (1, [1, 1, 1]),
        (700, [1, 1, 3]),
        (300, [1, 5, 2]),
        (90, [3, 4, 5]),
        (70, [1, 20, 20]),
        (5, [4, 84, 84]),
        (4, [3, 41, 43]),
        (3, [2, 0, 2]),
    ] {
        let size: usize = row.iter().product();
        let (frames, rewards) = (bytes(11 * size), noise(11, 2));
        let indices: Vec<_> = integers(batch, 0..11, 3).into_iter().map(i32::cast_unsigned).collect();
        let stored = (
            device.array([batch], &indices)?,
            device.array([11, row[0], row[1], row[2]], &frames)?,
            device.array([11], &rewards)?,
        );
        let launches = device.statistics().launches;
        let (rows, values) = sample::on(&stored.0, &stored.1, &stored.2).run()?;
        assert!(device.statistics().launches - launches <= 1);
        assert_eq!((rows.shape(), values.shape()), (&[batch, row[0], row[1], row[2]][..], &[batch][..]));
        assert_same(
            &rows.to_vec()?,
            &indices.iter().flat_map(|i| &frames[*i as usize * size..][..size]).copied().collect::<Vec<_>>(),
            row,
        );
        assert_same(&values.to_vec()?, &indices.iter().map(|i| rewards[*i as usize]).collect::<Vec<_>>(), row);
    }
    Ok(())
}

#[gather]
fn planes(i: usize, table: View<i32, 3>) -> View<i32, 2> {
    table.at([i])
}

#[test]
fn rows_of_strided_views_are_copied_in_logical_order() -> Result<()> {
    let device = device();
    let table = device.array([6, 10, 12], &integers(720, 0..1000, 4))?;
    let indices = device.array([2, 2], &[4, 0, 4, 2])?;
    for view in
        [table.t(), table.invert_axis(0)?, table.invert_axis(2)?, table.slice_axis(2, 1..)?, table.slice_axis(1, 1..4)?]
    {
        let expected =
            [4, 0, 4, 2].map(|index| view.index_axis(0, index)?.to_vec()).into_iter().collect::<Result<Vec<_>>>()?;
        let found = planes::on(&indices, &view).run()?;
        assert_eq!(found.shape(), [2, 2, view.shape()[1], view.shape()[2]]);
        assert_same(&found.to_vec()?, &expected.concat(), &view);
    }
    Ok(())
}

#[helper]
fn last_row(table: View<i32, 2>) -> View<i32, 1> {
    table.at([table.shape()[0] - 1])
}

#[gather]
fn either(first: bool, a: View<i32, 2>, b: View<i32, 2>) -> View<i32, 1> {
    if first { a.at([0]) } else { last_row(b) }
}

#[test]
fn a_returned_view_may_come_from_either_argument() -> Result<()> {
    let device = device();
    let (choice, a, b) =
        (device.array([2], &[false, true])?, device.array([1, 2], &[1, 2])?, device.array([2, 2], &[3, 4, 5, 6])?);
    assert_eq!(read(either::on(&choice, &a, &b))?, [5, 6, 1, 2]);
    assert_eq!(read(either::on(&choice, &a, b.t()))?, [4, 6, 1, 2]);
    assert!(either::on(&choice, &a, b.slice_axis(1, 1..)?).run().unwrap_err().to_string().contains("different shapes"));
    Ok(())
}

#[test]
fn gathers_compose_with_other_kernels() -> Result<()> {
    let device = device();
    let (indices, values) = (device.array([3], &[1, -1, 0])?, device.array([3], &[10, 20, 30])?);
    assert_eq!(read(add::on(take::on(add::on(&indices, 1), add::on(&values, 1)), 100))?, [131, 111, 121]);

    let (rows, frames, rewards) =
        (device.array([2], &[1, 1])?, device.array([2, 1, 1, 2], &[1, 2, 3, 4])?, device.array([2], &[0.5, 1.5])?);
    let (frames, rewards) = sample::on(&rows, &frames, &rewards).unzip();
    assert_eq!(read(add::on(frames, 1))?, [4, 5, 4, 5]);
    assert_eq!(total::on(rewards).value()?, 3.0);
    Ok(())
}
