use kernelsmith_kernels::random::{Key, integer};
use kernelsmith_kernels::sparse::Csr;

use crate::*;

#[test]
fn a_product_equals_the_plain_loop_on_rows_of_every_length() {
    let (height, width, mut starts) = (700, 90, vec![0]);
    for row in 0..height {
        let length = 3000 / integer(Key::new(1), row, 1, 3000) - 1;
        starts.push(starts[row] + if row == 300 { 2500 } else { length });
    }
    let draws =
        |seed, count, low, high| Vec::from_iter((0..count).map(|index| integer(Key::new(seed), index, low, high)));
    let (columns, entries, x) =
        (draws(2, starts[height], 0, width as i64), draws(3, starts[height], -9, 9), draws(4, width, -9, 9));
    let product =
        |bounds: &[usize]| (bounds[0]..bounds[1]).map(|entry| entries[entry] * x[columns[entry] as usize]).sum();
    let expected: Vec<i64> = starts.windows(2).map(product).collect();
    let matrix = Csr::new([height, width], &row(&starts), &row(&columns), &row(&entries)).unwrap();
    assert_eq!((matrix.shape(), values(matrix.spmv(&row(&x)))), ([height, width], expected));
}

#[test]
fn only_the_entries_meet_the_vector() {
    let matrix = Csr::new([3, 3], &row(&[0, 1, 1, 3]), &row(&[0, 2, 2]), &row(&[0.0, 1.0, 2.0])).unwrap();
    assert_same(&values(matrix.spmv(&row(&[f64::INFINITY, f64::NAN, 0.5]))), &[f64::NAN, 0.0, 1.5]);
    let empty = Csr::new([2, 0], &row(&[0; 3]), &row::<u8>(&[]), &row::<f32>(&[])).unwrap();
    assert_eq!(values(empty.spmv(&row(&[]))), [0.0; 2]);
}

#[test]
fn a_bad_matrix_is_refused_when_it_is_made() {
    let made = |shape, starts: &[i32], columns: &[i64]| Csr::new(shape, &row(starts), &row(columns), &row(&[1.0; 2]));
    for (matrix, cause) in [
        (made([2, 2], &[0, 2], &[0, 1]), "one more start"),
        (made([1, 2], &[0, 2], &[0]), "as long as its values"),
        (made([2, 2], &[0, 3, 2], &[0, 1]), "over the next"),
        (made([1, 2], &[0, 1], &[0, 1]), "last offset"),
        (made([1, 2], &[0, 2], &[0, 2]), "column must be in the matrix"),
        (made([1, 2], &[0, 2], &[-1, 0]), "column must be in the matrix"),
        (made([1, 2], &[0, 2], &[0, 1 << 32]), "column must be in the matrix"),
        (made([1, (1 << 32) + 1], &[0, 2], &[0, 1]), "at most 2³² columns"),
    ] {
        let message = matrix.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    let message = error(made([1, 2], &[0, 2], &[0, 1]).unwrap().spmv(&row(&[1.0; 3])));
    assert!(message.contains("[1, 2]") && message.contains("[3]"), "{message}");
}

#[test]
fn entries_in_any_order_make_the_matrix_that_they_add_up_to() {
    let draws = |seed, high| Vec::from_iter((0..3000).map(|index| integer(Key::new(seed), index, 0, high)));
    let (rows, columns, entries, x) = (draws(1, 1500), draws(2, 7), draws(3, 100), [3, -1, 4, 1, -5, 9, 2]);
    let mut expected = vec![0; 1600];
    (0..3000).for_each(|entry| expected[rows[entry] as usize] += entries[entry] * x[columns[entry] as usize]);
    let made = |shape| Csr::from_entries(shape, &row(&rows), &row(&columns), &row(&entries));
    assert_eq!(values(made([1600, 7]).unwrap().spmv(&row(&x))), expected);
    assert!(made([1400, 7]).unwrap_err().to_string().contains("row must be in the matrix"));
    assert!(made([1600, 6]).unwrap_err().to_string().contains("column must be in the matrix"));
    assert_eq!(Csr::from_entries([2, 2], &row::<u8>(&[]), &row(&[]), &row::<f32>(&[])).unwrap().shape(), [2, 2]);
}
