use kernelsmith_kernels::index::{Side, searchsorted, take};

use crate::{array, error, positions, row, values};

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
