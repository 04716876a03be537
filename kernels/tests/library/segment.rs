use kernelsmith::Segments;
use kernelsmith_kernels::segment;

use crate::*;

#[test]
fn sorted_keys_give_a_segment_for_every_key() {
    for (length, count) in [(0, 0), (0, 3), (1, 1), (50, 200), (5000, 40), (5000, 3000)] {
        let keys = Vec::from_iter((0..length).map(|index| (index * index * count / (length * length + 9)) as i16));
        let on_device = row(&keys);
        let segments = segment::by_sorted_keys(&on_device, count).unwrap();
        let expected = Vec::from_iter((0..=count).map(|key| keys.partition_point(|other| (*other as usize) < key)));
        assert_eq!(values(segments.offsets()), expected);
        assert_eq!(values(segment::numbers(&segments)), Vec::from_iter(keys.iter().map(|key| *key as usize)));
    }
}

#[test]
fn bad_keys_name_their_cause() {
    for (keys, cause) in [([0, 2, 1], "sorted"), ([0, 1, 3], "number of segments"), ([-1, 0, 1], "number of segments")]
    {
        let (keys, x) = (row(&keys), row(&[1.0; 3]));
        let message = error(segment::sum(&x, &segment::by_sorted_keys(&keys, 3).unwrap()));
        assert!(message.contains(cause), "{message}");
    }
    assert!(segment::by_sorted_keys(&array([1, 1], &[0]), 1).unwrap_err().to_string().contains("rank 1"));
    assert!(segment::by_sorted_keys(&row(&[0]), usize::MAX).is_err());
}

#[test]
fn runs_of_any_keys_are_segments() {
    let (keys, segments) = segment::by_runs(&row(&[2.5, 2.5, -1.0, 2.5, f64::NAN, f64::NAN])).unwrap();
    assert_same(&keys.to_vec().unwrap(), &[2.5, -1.0, 2.5, f64::NAN]);
    assert_eq!(values(segment::cumulative_sum(&row(&[1, 2, 3, 4, 5, 6]), &segments)), [1, 3, 3, 4, 5, 11]);
    assert_eq!(segment::by_runs(&row::<u8>(&[])).unwrap().1.count(), 0);
}

#[test]
fn extremes_keep_nan_and_sums_keep_the_sign_of_zero() {
    let (x, offsets) = (row(&[3.0, f32::NAN, 1.0, -0.0, 5.0, -2.0]), row(&[0u8, 3, 3, 4, 6]));
    let segments = Segments::new(&offsets, 6).unwrap();
    assert_same(&values(segment::min(&x, &segments)), &[f32::NAN, f32::INFINITY, -0.0, -2.0]);
    assert_same(&values(segment::max(&x, &segments)), &[f32::NAN, f32::NEG_INFINITY, -0.0, 5.0]);
    assert_same(&values(segment::sum(&x, &segments)), &[f32::NAN, 0.0, -0.0, 3.0]);
}

#[test]
fn halves_are_added_in_a_wider_type() {
    let terms = [2048.0, 1.0, 1.0].map(half::f16::from_f32);
    let offsets = row(&[0, 3]);
    assert_eq!(values(segment::sum(&row(&terms), &Segments::new(&offsets, 3).unwrap()))[0].to_f32(), 2050.0);
}
