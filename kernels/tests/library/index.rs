use kernelsmith_kernels::index::{Side, searchsorted, take};

use crate::{array, assert_same, error, positions, row, values};

#[test]
fn searchsorted_has_two_sides_and_puts_nan_last() {
    let sorted = row(&[0.0, 2.0, 2.0, f64::INFINITY, f64::NAN, f64::NAN]);
    let wanted = row(&[-1.0, -0.0, 2.0, 3.0, f64::INFINITY, f64::NAN]);
    assert_eq!(values(searchsorted(&sorted, &wanted, Side::Left)), [0, 0, 1, 3, 3, 4]);
    assert_eq!(values(searchsorted(&sorted, &wanted, Side::Right)), [0, 1, 3, 3, 4, 6]);
    assert_eq!(values(searchsorted(&row(&[]), &wanted, Side::Right)), [0; 6]);
    assert!(error(searchsorted(&array([1, 1], &[0.0]), &wanted, Side::Left)).contains("[1, 1]"));
}

#[test]
fn take_picks_along_each_axis_of_each_rank() {
    let picks = [1, -1, 0, -2];
    let indices = array([4], &picks);
    let lengths = &[3, 2, 4, 2, 3, 2];
    let cases = (1..=6).flat_map(|rank| (0..rank).map(move |axis| (&lengths[..rank], axis)));
    for (shape, axis) in cases.filter(|(shape, axis)| *axis < 2 || shape.len() == 4) {
        let place = |position: &[usize]| position.iter().zip(shape).fold(0, |place, (at, length)| place * length + at);
        let x = array(shape, &Vec::from_iter(0..shape.iter().product()));
        let mut taken_shape = shape.to_vec();
        taken_shape[axis] = picks.len();
        let source = |mut position: Vec<usize>| {
            position[axis] = i64::rem_euclid(picks[position[axis]], shape[axis] as i64) as usize;
            place(&position)
        };
        let taken = take(&x, &indices, axis);
        assert_eq!(taken.shape().unwrap(), taken_shape);
        assert_eq!(
            values(taken),
            Vec::from_iter(positions(&taken_shape).into_iter().map(source)),
            "{shape:?}, axis {axis}"
        );
    }
}

#[test]
fn the_indices_axes_replace_the_axis() {
    let (x, square, none) = (array([2, 3], &[0usize, 1, 2, 3, 4, 5]), array([2, 2], &[2i64, 0, 1, 1]), row::<i64>(&[]));
    assert_eq!(take(&x, &square, 1).shape().unwrap(), [2, 2, 2]);
    assert_eq!(values(take(&x, &square, 1)), [2, 0, 1, 1, 5, 3, 4, 4]);
    assert_eq!(values(take(x.t(), -1i64, 0)), [2, 5]);
    assert_eq!(take(&x, &none, 0).run().unwrap().shape(), [0, 3]);
}

#[test]
fn take_names_a_bad_index() {
    let x = row(&[10usize, 20, 30]);
    assert!(error(take(&x, &row(&[0i64, 3, 0, 0]), 0)).contains("index 3 is out of range"));
    assert!(error(take(&x, &row(&[-4i64, 0, 0, 0]), 0)).contains("index -4 is out of range"));
    assert!(error(take(&x, &row(&[u64::MAX]), 0)).contains("out of range"));
    assert!(error(take(&x, 0i64, 1)).contains("axis 1"));
}

#[test]
fn masks_and_runs_match_numpy() {
    use kernelsmith_kernels::index::*;
    let x = array([2, 4], &[0.0, -0.0, f32::NAN, f32::NAN, 2.5, 2.5, 0.0, -1.0]);
    let mask = array([2, 4], &[false, true, true, false, true, false, false, true]);
    assert_same(&compress(&mask, &x).unwrap().to_vec().unwrap(), &[-0.0, f32::NAN, 2.5, -1.0]);
    assert_same(&compress(mask.t(), x.t()).unwrap().to_vec().unwrap(), &[2.5, -0.0, f32::NAN, -1.0]);
    assert_eq!(nonzero(&x).unwrap().to_vec().unwrap(), [2, 3, 4, 5, 7]);
    assert_eq!(nonzero(mask.t()).unwrap().to_vec().unwrap(), [1, 2, 4, 7]);
    let (firsts, lengths) = run_lengths(&x).unwrap();
    assert_same(&firsts.to_vec().unwrap(), &[0.0, f32::NAN, 2.5, 0.0, -1.0]);
    assert_eq!(lengths.to_vec().unwrap(), [2, 2, 2, 1, 1]);

    assert_same(&values(compress_padded(&mask, &x, 5).unzip().0), &[-0.0, f32::NAN, 2.5, -1.0, 0.0]);
    let (places, count) = nonzero_padded(&x, 3).unzip();
    assert_eq!((values(places), values(count)), (vec![2, 3, 4], vec![5]));
    assert_eq!(values(run_lengths_padded(&x, 6).unzip().0.unzip().1), [2, 2, 2, 1, 1, 0]);

    assert_eq!(nonzero(&row::<u8>(&[])).unwrap().shape(), [0]);
    assert_eq!(nonzero(&array([], &[3])).unwrap().to_vec().unwrap(), [0]);
    let message = compress(&row(&[true; 4]), &x).unwrap_err().to_string();
    assert!(message.contains("[2, 4]") && message.contains("[4]"), "{message}");
}

#[test]
fn unique_counts_as_a_sorted_map_does() {
    use kernelsmith_kernels::index::{unique, unique_padded};
    let numbers = Vec::from_iter((0..6000i32).map(|index| index * index % 1009 - 500));
    let mut expected = std::collections::BTreeMap::<_, usize>::new();
    numbers.iter().for_each(|number| *expected.entry(*number).or_default() += 1);
    let (found, counts) = unique(array([60, 100], &numbers).t()).unwrap();
    assert!(found.to_vec().unwrap().into_iter().zip(counts.to_vec().unwrap()).eq(expected));

    let x = row(&[f64::NAN, -0.0, 1.0, 0.0, -f64::NAN, f64::NEG_INFINITY, 0.0]);
    let (found, counts) = unique_padded(&x, 5).unzip().0.unzip();
    assert_same(&values(found), &[f64::NEG_INFINITY, -0.0, 1.0, f64::NAN, 0.0]);
    assert_eq!(values(counts), [1, 3, 1, 2, 0]);
    assert_eq!(unique(&array::<u8>([2, 0], &[])).unwrap().0.shape(), [0]);
}
