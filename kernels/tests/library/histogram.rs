use kernelsmith_kernels::histogram::{between, bincount, even, weighted_between, weighted_bincount, weighted_even};
use kernelsmith_kernels::random::{Key, integer, uniform};
use kernelsmith_kernels::reduce::{Over, max, min};

use crate::{array, assert_same, error, row, values};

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

#[test]
fn weights_go_to_the_bins_that_their_values_are_counted_in() {
    let x = array([3, 3], &[0.0, 1.0, 1.0, 2.0, 3.0, 3.0, 4.0, f64::NAN, -1.0]);
    assert_eq!(values(weighted_even(&x, &row(&[1, 10, 100]), 2, 0.0, 3.0)), [111, 111]);
    let weights = array([3, 3], &[1.0, 2.0, 4.0, 8.0, 16.0, 32.0, f32::NAN, f32::NAN, f32::NAN]);
    assert_eq!(values(weighted_between(&x, &weights, &row(&[0.0, 1.0, 1.0, 3.0, 3.0]))), [1.0, 0.0, 14.0, 48.0]);
    assert_eq!(values(weighted_even(&row::<f64>(&[]), 1.0, 2, 0.0, 3.0)), [0.0, 0.0]);
    assert!(error(weighted_even(&x, &row(&[1, 2]), 2, 0.0, 3.0)).contains("was given shape [2]"));
}

#[test]
fn bincount_is_the_plain_loop() {
    let labels = Vec::from_iter((0..3000i16).map(|index| index % 7 * (index % 3)));
    // Added in `f32`, the first weight would swallow all the others of its bin.
    let weights = Vec::from_iter((0..3000).map(|index| if index == 0 { 1e8f32 } else { 1.0 }));
    let (mut counts, mut sums) = ([0; 14], [0.0; 14]);
    for (label, weight) in labels.iter().zip(&weights) {
        counts[*label as usize] += 1;
        sums[*label as usize] += f64::from(*weight);
    }
    assert_eq!(values(bincount(&row(&labels), 14)), counts);
    assert_eq!(values(weighted_bincount(&row(&labels), &row(&weights), 14)), sums.map(|sum| sum as f32));
    assert_eq!(values(bincount(&row::<u8>(&[]), 2)), [0, 0]);
    assert!(error(bincount(&row(&[0, -1]), 2)).contains("-1"));
    assert!(error(weighted_bincount(&row(&[2u8]), 1, 2)).contains("index 2"));
}

/// The values lie on the edges and beside them. In the last two cases many edges round to the same `f32`.
#[test]
fn random_values_go_to_the_last_bin_whose_edge_is_not_above_them() {
    let cases = [(1, 0.0, 1.0), (7, -0.7, 0.0), (100, -3.3, 9.1), (41, 1e6, 1e6 + 0.5), (300, 1.0, 1.000_001)];
    for (seed, (bins, low, high)) in (0..).zip(cases) {
        let edge = |k: usize| if k == bins { high } else { k as f64 * ((high - low) / bins as f64) + low } as f32;
        let (key, edges) = (Key::new(seed), Vec::from_iter((0..=bins).map(edge)));
        let shape = [integer(key, 0, 30usize, 40), integer(key, 1, 35usize, 45)];
        let value = |index: usize| {
            let near = edges[integer(key, 2 * index + 2, 0, bins + 1)];
            [near, near.next_up(), near.next_down(), 0.0, -0.0, f32::NAN, f32::INFINITY]
                [integer(key, 2 * index + 3, 0, 7)]
        };
        let x = Vec::from_iter((0..shape[0] * shape[1]).map(value));
        let weights = Vec::from_iter((0..x.len()).map(|index| uniform::<f64>(key, index) - 0.5));
        let (mut counts, mut sums) = (vec![0; bins], vec![0.0; bins]);
        for (x, weight) in x.iter().zip(&weights).filter(|(x, _)| (edges[0]..=edges[bins]).contains(x)) {
            let bin = edges[..bins].iter().rposition(|edge| edge <= x).unwrap();
            counts[bin] += 1;
            sums[bin] += weight;
        }
        let (x, weights) = (array(shape, &x), array(shape, &weights));
        assert_eq!(values(even(&x, bins, low, high)), counts);
        assert_eq!(values(weighted_even(&x, &weights, bins, low, high)), sums);
    }
}

#[test]
fn a_weight_that_is_nan_spoils_only_its_own_bin() {
    let (labels, weights) = (row(&[0, 1, 1, 3]), row(&[-0.0, f64::NAN, 1.0, 2.0]));
    assert_same(&values(weighted_bincount(&labels, &weights, 4)), &[0.0, f64::NAN, 0.0, 2.0]);
}
