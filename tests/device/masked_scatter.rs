//! Scatters that leave some updates out.

use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::model::wrapping_total;
use crate::support::*;

#[test]
fn each_kind_of_scatter_skips_what_its_mask_says() -> Result<()> {
    let device = device();
    for [count, rows, length] in
        [[9, 1, 1], [700, 256, 1], [40_000, 256, 1], [3000, 70_000, 1], [600, 8, 80], [5, 0, 2]]
    {
        let indices = integers(count, -(rows as i32 / 2) - 1..rows as i32 + 2, 1);
        let mask: Vec<_> = indices
            .iter()
            .zip(integers(count, 0..4, 2))
            .map(|(index, coin)| coin > 0 && (0..rows as i32).contains(index))
            .collect();
        let (floats, row) = (noise::<f32>(count * length, 3), &[length][..usize::from(length > 1)]);
        let (mut last, mut sums, mut counts) =
            (vec![0.0; rows * length], vec![0.0; rows * length], vec![0; rows * length]);
        for (update, column) in
            (0..count).filter(|update| mask[*update]).flat_map(|update| (0..length).map(move |column| (update, column)))
        {
            let (place, value) = (indices[update] as usize * length + column, floats[update * length + column]);
            (last[place], sums[place], counts[place]) = (value, sums[place] + value, counts[place] + 1);
        }

        let (indices, mask) = (device.array([count], &indices)?, device.array([count], &mask)?);
        let (values, shape) = (device.array([&[count], row].concat(), &floats)?, [&[rows], row].concat());
        let (zeros, mut bins) = (device.zeros::<f32>(&shape)?, device.zeros::<i32>(&shape)?);
        assert_same(&read(scatter(&indices, &values).only_where(&mask).onto(&zeros))?, &last, (count, rows));
        assert_same(&read(total::on(&values).scatter(&indices).only_where(&mask).onto(&zeros))?, &sums, (count, rows));
        wrapping_total::on(1).scatter(&indices).only_where(&mask).update(&mut bins)?;
        assert_same(&bins.to_vec()?, &counts, (count, rows));
    }
    Ok(())
}

#[test]
fn masks_broadcast_with_indices_of_several_axes_and_with_each_other() -> Result<()> {
    let device = device();
    let (rows, columns) = (device.array([3, 1], &[0, 5, 1])?, device.array([3], &[1, 0, -1])?);
    let (has_row, has_column) =
        (device.array([3, 1], &[true, false, true])?, device.array([3], &[true, false, false])?);
    let marks = scatter((&rows, &columns), 7).only_where(&has_row).only_where(&has_column);
    assert_eq!(read(marks.onto(&device.zeros([2, 2])?))?, [0, 7, 0, 7]);
    Ok(())
}

#[test]
fn an_index_that_is_kept_is_still_checked() -> Result<()> {
    let device = device();
    for count in [4, 5000] {
        // The index that is one too high must not pass for one that is left out.
        let (mut indices, mut mask) = (vec![1; count], vec![true; count]);
        (indices[1], mask[1], indices[3]) = (9, false, 2);
        let (indices, mask, mut bins) =
            (device.array([count], &indices)?, device.array([count], &mask)?, device.zeros([2])?);
        let outcome = wrapping_total::on(1).scatter(&indices).only_where(&mask).update(&mut bins);
        let Err(Error::Fault(fault)) = outcome.and_then(|()| bins.to_vec()) else { panic!("it should fail") };
        assert_eq!((&fault.position[..], bins.to_vec()?), (&[3][..], vec![0, 0]));
    }
    Ok(())
}

#[test]
fn a_masked_source_drives_a_loop() -> Result<()> {
    let device = device();
    let u = device.zeros::<f32>([128, 512])?;
    let (rows, is_on) = (device.array([3], &[5, 128, 100])?, device.array([3], &[true, false, true])?);
    let driven = iterate(6, (&u, &u), |(u, previous), _| {
        (total::on(1.0).scatter((&rows, 9)).only_where(&is_on).onto(wave::on(u.window(Boundary::Wrap), previous)), u)
    });
    let account = driven.explain()?;
    assert!(account.contains("to a pass over memory"), "{account}");
    driven.check()
}
