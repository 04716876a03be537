use kernelsmith_kernels::histogram::{between, even};
use kernelsmith_kernels::reduce::{Over, max, min};

use crate::{array, error, row, values};

/// In `f64`, 0.3 is below the edge 3 × 0.1. In `f32` the two are equal.
#[test]
fn edges_round_as_numpys_do() {
    let hundredths = Vec::from_iter((0..=100).map(|step| f64::from(step) / 100.0));
    let (doubles, singles) = (row(&hundredths), row(&Vec::from_iter(hundredths.iter().map(|x| *x as f32))));
    assert_eq!(values(even(&doubles, 10, 0.0, 1.0)), [10, 10, 11, 9, 10, 11, 10, 9, 10, 11]);
    assert_eq!(values(even(&singles, 10, 0.0, 1.0)), [10, 10, 10, 10, 10, 10, 10, 10, 10, 11]);
    assert_eq!(values(even(&singles, 6, 0.1, 0.7)), [10, 10, 10, 10, 10, 11]);
}

#[test]
fn only_values_between_the_edges_count() {
    let x = array([3, 3], &[0.0, 1.0, 1.0, 2.0, 3.0, 3.0, 4.0, f64::NAN, -1.0]);
    assert_eq!(values(even(&x, 2, 0.0, 3.0)), [3, 3]);
    assert_eq!(values(between(&x, &row(&[0.0, 1.0, 1.0, 3.0, 3.0]))), [1, 0, 3, 2]);
    assert_eq!(values(even(&row::<f64>(&[]), 2, 0.0, 3.0)), [0, 0]);
    let same = row(&[2.0, 2.0]);
    assert_eq!(values(even(&same, 3, min(&same, Over::All), max(&same, Over::All))), [0, 2, 0]);
}

#[test]
fn no_count_is_lost_to_the_atomics() {
    let counts = even(kernelsmith::Expr::from(row(&vec![1u8; 65_537])), 2, 0.5, 2.5);
    assert!(counts.cuda_source().unwrap().contains("atomicAdd"));
    assert_eq!(counts.run().unwrap().to_vec().unwrap(), [65_537, 0]);
}

#[test]
fn bad_bins_are_errors() {
    let x = array([3, 3], &[1.0; 9]);
    assert!(error(even(&x, 0, 0.0, 1.0)).contains("at least one bin"));
    assert!(error(even(&x, 2, 1.0, 0.0)).contains("range must be finite"));
    assert!(error(even(&x, 2, 0.0, f64::INFINITY)).contains("range must be finite"));
    assert!(error(even(&x, 2, &x, 1.0)).contains("rank 0"));
    assert!(error(between(&x, &row(&[0.0, 2.0, 1.0, 3.0, 4.0]))).contains("must not fall"));
    assert!(error(between(&x, &row(&[0.0]))).contains("two edges"));
}
