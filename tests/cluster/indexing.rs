//! Each way to gather and to scatter by global index.

use kernelsmith::prelude::*;
use kernelsmith::{Result, map};
use kernelsmith_kernels::sparse::Csr;
use kernelsmith_kernels::{histogram, segment};

use crate::kernels::{bits, expect_as_alone, pick, sent, split, total};

fn hops(device: &Device, count: usize, limit: usize) -> Result<Array<usize>> {
    map!(device.positions([count], 0), |at| (at * at + 5) % limit).run()
}

#[helper]
fn cell_of(table: View<f32, 2>, row: usize, column: usize) -> f32 {
    table.at([row])[column]
}

#[gather]
fn through_a_helper(column: usize, row: i16, table: View<f32, 2>, weights: View<f32, 1>) -> f32 {
    let row = row as usize;
    cell_of(table, row, column) * weights[column] + table[[row, 0]]
}

#[gather]
fn adding_the_row(row: usize, table: View<f32, 1>) -> f32 {
    table[row] + row as f32
}

#[gather]
fn weighing_the_row(row: usize, table: View<f32, 1>, weights: View<f32, 1>) -> f32 {
    table[row] * weights[row]
}

#[gather]
fn adding_the_length(row: usize, table: View<f32, 1>) -> f32 {
    table[row] + table.len() as f32
}

#[gather]
fn moving_the_row(mut row: usize, table: View<f32, 1>) -> f32 {
    row /= 2;
    table[row]
}

#[gather]
fn on_the_diagonal(row: usize, table: View<f32, 2>) -> f32 {
    table[[row, row]]
}

#[gather]
fn row_before(row: usize, table: View<f32, 2>) -> View<f32, 1> {
    table.at([row.saturating_sub(1)])
}

on_ranks!(
    [3],
    fn a_gather_runs_at_the_owners_only_if_its_index_has_no_other_use() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (line, square, rows) = (split(device, &[90], 1), split(device, &[90, 90], 2), hops(device, 50, 90)?);
            let (weights, short) = (line.to_replicated()?, map!(&rows, |row| row as i16));
            let gathers = [
                (true, pick::on(&rows, &line)),
                (true, pick::on(&rows % 60, line.slice_axis(0, 20..80)?)),
                (true, through_a_helper::on(device.positions([4], 0), short.insert_axis(1), &square, &weights)),
                (false, pick::on(&rows, line.invert_axis(0)?)),
                (false, adding_the_row::on(&rows, &line)),
                (false, weighing_the_row::on(&rows, &line, &weights)),
                (false, adding_the_length::on(&rows, &line)),
                (false, moving_the_row::on(&rows, &line)),
                (false, on_the_diagonal::on(&rows, &square)),
                (false, row_before::on(&rows, &square)),
                (false, row_before::on(&rows, square.t())),
            ];
            let result = |(number, (is_at_owners, gather)): (usize, &(bool, Expr<f32>))| {
                let is_sent = gather.explain()?.contains("to the ranks that hold their rows");
                assert!(device.ranks() == 1 || is_sent == *is_at_owners, "gather {number}");
                Ok(bits(&gather.clone().run()?))
            };
            gathers.iter().enumerate().map(result).collect::<Result<Vec<_>>>()
        });
    }
);

on_ranks!(
    [5],
    fn a_row_that_all_positions_read_is_fetched() {
        let device = Device::cluster().unwrap();
        let (table, rows) = (split(&device, &[90], 1), device.full([5000], 7).unwrap());
        assert!(sent(&device, || pick::on(&rows, &table).run()).1 < 2000);
    }
);

on_ranks!(
    [1, 3],
    fn a_histogram_sends_its_bins_and_not_its_values() {
        let device = Device::cluster().unwrap();
        let x = split(&device, &[20_000], 1);
        assert!(sent(&device, || histogram::even(&x, 10, -1.0, 1.0).run()).1 < 2000);
        assert!(sent(&device, || histogram::weighted_even(&x, &x, 10, -1.0, 1.0).run()).1 < 2000);
        expect_as_alone(&device, |device| {
            let (x, labels, mut sums) =
                (split(device, &[3000, 2], 1), hops(device, 3000, 7)?, split(device, &[7, 2], 2));
            total::on(&x).scatter(&labels).update(&mut sums)?;
            let past_the_end = total::on(&x).scatter(&labels + 1).update(&mut sums).and_then(|()| device.synchronize());
            Ok((
                histogram::even(&x, 10, -0.5, 1.0).run()?.to_vec()?,
                bits(&sums),
                past_the_end.unwrap_err().to_string(),
            ))
        });
    }
);

on_ranks!(
    [3],
    fn any_order_adds_each_value_once() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            // These sums are exact, so they are the same in any order.
            let (labels, start) = (hops(device, 2000, 7)?, device.array([7], &[0.5f32; 7])?);
            let values = map!(&labels, |label| label as f32);
            let sums = total::on(values.clone()).scatter(&labels).any_order().onto(&start).run()?;
            Ok((bits(&sums), bits(&total::on(values).any_order().exclusive_scan(0).run()?)))
        });
    }
);

on_ranks!(
    [2],
    fn a_replicated_sparse_matrix_multiplies() {
        expect_as_alone(&Device::cluster().unwrap(), |device| {
            let (rows, columns) = (device.array([4], &[2, 0, 2, 1])?, device.array([4], &[0, 1, 2, 2])?);
            let (values, x) = (device.array([4], &[1f32, 2.0, 3.0, 4.0])?, split(device, &[3], 1));
            let (keys, runs) = segment::by_runs(&columns)?;
            let product =
                Csr::from_entries([3, 3], &rows, &columns, &values)?.spmv(Expr::new(&x).to_replicated()).run()?;
            Ok((bits(&product), keys.to_vec()?, bits(&segment::sum(&values, &runs).run()?)))
        });
    }
);
