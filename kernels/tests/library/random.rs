use std::collections::HashSet;

use half::f16;
use kernelsmith::prelude::*;
use kernelsmith_kernels::random::{self, Key};

use crate::{array, device, error, row, values};

const KEY: Key = Key::new(2024);

/// The three `philox4x32 10` lines of Random123's `kat_vectors`.
#[test]
fn philox_gives_its_published_answers() {
    #[elementwise]
    fn block(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
        random::philox(counter, key)
    }
    let counters = [[0; 4], [u32::MAX; 4], [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344]];
    let keys = [[0; 2], [u32::MAX; 2], [0xa4093822, 0x299f31d0]];
    let answers = [
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
    ];
    let device = device();
    assert_eq!(values(block::on(&device.array([3], &counters).unwrap(), &device.array([3], &keys).unwrap())), answers);
    assert_eq!(random::bits(Key::new(0), 0), answers[0]);
    assert_eq!(random::bits(Key::new(2 << 32 | 1), 4 << 32 | 3), random::philox([3, 4, 0, 0], [1, 2]));
}

/// Pearson's statistic against these probabilities.
fn chi_squared(bins: impl Iterator<Item = usize>, probabilities: &[f64]) -> f64 {
    let mut counts = vec![0.0; probabilities.len()];
    bins.for_each(|bin| counts[bin] += 1.0);
    let total: f64 = counts.iter().sum();
    counts.iter().zip(probabilities).map(|(count, p)| (count - total * p).powi(2) / (total * p)).sum()
}

/// Passed once in 1,000 trials, with 7 degrees of freedom.
const CHI_SQUARED_LIMIT: f64 = 24.32;

#[test]
fn uniforms_are_the_leading_bits_in_row_major_order() {
    let device = device();
    let (singles, doubles) = (
        values(random::uniforms::<f32>(&device, [8, 250], KEY)),
        values(random::uniforms::<f64>(&device, [2000], KEY)),
    );
    for (index, (single, double)) in singles.iter().zip(&doubles).enumerate() {
        let [high, low, ..] = random::bits(KEY, index).map(u64::from);
        assert_eq!(*single, (high >> 8) as f32 / 2f32.powi(24));
        assert_eq!(*double, (high << 21 | low >> 11) as f64 / 2f64.powi(53));
    }
    assert!(chi_squared(doubles.iter().map(|x| (x * 8.0) as usize), &[0.125; 8]) < CHI_SQUARED_LIMIT);
    assert_eq!(values(random::uniforms::<f64>(&device, [], KEY)), doubles[..1]);
}

#[test]
fn normals_follow_the_bell_curve() {
    let device = device();
    let (singles, doubles) =
        (values(random::normals::<f32>(&device, [2000], KEY)), values(random::normals::<f64>(&device, [2000], KEY)));
    assert!(singles.iter().zip(&doubles).all(|(single, double)| (f64::from(*single) - double).abs() < 1e-4));
    for (index, double) in doubles.iter().enumerate() {
        let [a, b, c, d] = random::bits(KEY, index).map(u64::from);
        let (survival, turn) = (((a << 32 | b) | 2) as f64 / 2f64.powi(64), (c << 21 | d >> 11) as f64 / 2f64.powi(53));
        let by_std = (-2.0 * survival.ln()).sqrt() * (std::f64::consts::PI * (turn - 0.5)).sin();
        assert!((double - by_std).abs() < 1e-13, "{double} is not {by_std}");
    }
    let probabilities = [0.00135, 0.0214, 0.13591, 0.34134, 0.34134, 0.13591, 0.0214, 0.00135];
    let bins = (0..100_000).map(|index| (random::normal::<f64>(KEY, index) + 4.0).clamp(0.0, 7.0) as usize);
    assert!(chi_squared(bins, &probabilities) < CHI_SQUARED_LIMIT);
}

#[test]
fn integers_cover_their_range_evenly() {
    let device = device();
    let small = values(random::integers(&device, [2000], KEY, -3i64, 5));
    assert!(chi_squared(small.iter().map(|x| (x + 3) as usize), &[0.125; 8]) < CHI_SQUARED_LIMIT);
    assert!((0..50).all(|index| random::integer(KEY, index, -128i8, -127) == -128));
    assert!(error(random::integers(&device, [2000], KEY, 5i64, 5)).contains("range of a random integer is empty"));

    // A remainder of 64 bits would make the first third of this range twice as likely as the rest.
    let span = 3u128 << 62;
    for (index, drawn) in values(random::integers(&device, [2000], KEY, i64::MIN, 1 << 62)).into_iter().enumerate() {
        let [a, b, c, d] = random::bits(KEY, index).map(u128::from);
        let offset = ((a << 32 | b) * span + (((c << 32 | d) * span) >> 64)) >> 64;
        assert_eq!(i128::from(drawn), i128::from(i64::MIN) + offset as i128);
    }
}

#[test]
fn split_keys_share_no_numbers() {
    let children = (0..20).map(|branch| random::split(KEY, branch));
    let grandchildren = children.clone().flat_map(|child| (0..20).map(move |branch| random::split(child, branch)));
    let keys: Vec<_> = children.chain(grandchildren).chain([KEY]).collect();
    let blocks: HashSet<_> = keys.iter().flat_map(|key| (0..20).map(|index| random::bits(*key, index))).collect();
    assert_eq!(blocks.len(), 20 * keys.len());
}

#[test]
fn a_loop_draws_fresh_numbers_at_each_step() {
    #[elementwise]
    fn plus(a: f32, b: f32) -> f32 {
        a + b
    }
    let device = device();
    let start = device.zeros([5]).unwrap();
    let sums =
        iterate(3, &start, |sum, step| plus::on(sum, random::uniforms(&device, [5], random::split::on(KEY, step))));
    let sum = |index| (0..3).map(|step| random::uniform::<f32>(random::split(KEY, step), index)).sum::<f32>();
    assert_eq!(values(sums), (0..5).map(sum).collect::<Vec<_>>());
}

#[test]
fn choice_draws_in_proportion_to_weights_of_any_type() {
    fn assert_proportional<T: Number>(weight_of: fn(u8) -> T) {
        let parts = [0, 1, 2, 3, 0, 0, 4, 5, 6, 7, 8, 0];
        let draws = values(random::choice(&row(&parts.map(weight_of)), [40, 50], KEY));
        assert!(draws.iter().all(|index| parts[*index] > 0));
        let probabilities = Vec::from_iter((1..=8).map(|part| f64::from(part) / 36.0));
        assert!(
            chi_squared(draws.iter().map(|index| usize::from(parts[*index]) - 1), &probabilities) < CHI_SQUARED_LIMIT
        );
    }
    // The first three totals overflow their types, and the last weights are subnormal.
    assert_proportional(|part| part * 30);
    assert_proportional(|part| f16::from_f32(f32::from(part) * 4096.0));
    assert_proportional(|part| f64::from(part) * 2e307);
    assert_proportional(|part| f64::from_bits(part.into()));
}

/// A scan adds seven weights as (4 + 2) + 1, and eight as 4 + (2 + 2). So its sum can rise at an eighth weight of 0.
/// This searches for weights with such a rise, and for a ninth weight that puts the first draw exactly there.
#[test]
fn choice_skips_a_zero_weight_at_which_rounding_raises_the_sum() {
    let trap = |seed| {
        let [a, b, c, d, e, f] = [1, 2, 3, 4, 5, 6].map(|index| random::uniform::<f64>(Key::new(seed), index));
        let (four, two) = ((1.0 + a) + (b + c), d + e);
        let (seven, eight) = ((four + two) + f, four + (two + f));
        let fraction = random::uniform::<f64>(Key::new(seed), 0);
        let last = seven / fraction - eight;
        let is_trap = seven < eight && (0.0..1.0).contains(&last) && fraction * (eight + last) == seven;
        is_trap.then_some((Key::new(seed), [1.0, a, b, c, d, e, f, 0.0, last]))
    };
    let (key, weights) = (0..10_000).find_map(trap).unwrap();
    assert_eq!(values(random::choice(&row(&weights), [], key)), [6]);
}

#[test]
fn choice_names_what_is_wrong_with_its_weights() {
    let refusal = |weights: &[f64]| error(random::choice(&row(weights), [3], KEY));
    assert!(refusal(&[1.0, -0.5]).contains("is negative"));
    assert!(refusal(&[1.0, f64::NAN]).contains("is NaN"));
    assert!(refusal(&[f64::INFINITY, 1.0]).contains("is infinite"));
    assert!(refusal(&[0.0, -0.0]).contains("all zero"));
    assert!(refusal(&[]).contains("shape [0]"));
    assert!(error(random::choice(&array([1, 1], &[1.0]), [3], KEY)).contains("shape [1, 1]"));
}
