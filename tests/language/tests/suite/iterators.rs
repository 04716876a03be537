//! `zip`, `skip` and `take`, the methods that search, and views of one axis.

use kernelsmith::prelude::*;
use kernelsmith::{Boundary, Error, Result};
use kernelsmith_language::device;

fn pairs() -> impl Iterator<Item = [usize; 2]> {
    [0, 1, 2, 3, 5, 9, usize::MAX].into_iter().flat_map(|a| [0, 1, 2, 4, 7, usize::MAX].map(|b| [a, b]))
}

#[helper]
fn hashed(hash: u64, word: u64) -> u64 {
    hash.wrapping_mul(1_000_003).wrapping_add(word).wrapping_add(1)
}

#[test]
fn adaptors_combine_in_any_order() {
    #[elementwise]
    fn each([a, b]: [usize; 2]) -> [u64; 6] {
        let list = [3u64, 1, 4, 1, 5, 9, 2];
        [
            list.into_iter().skip(a).take(b).rev().fold(0, hashed),
            list.iter().rev().zip(-3..a as i8).skip(b).fold(0, |hash, (x, y)| hashed(hash, x ^ y as u64)),
            (2..9u32)
                .enumerate()
                .take(a)
                .step_by(b)
                .rev()
                .fold(0, |hash, (x, y)| hashed(hash, x as u64 * 16 + y as u64)),
            (0..=u64::MAX).step_by(a.max(1)).take(b.min(3)).fold(0, hashed),
            (i8::MIN..=i8::MAX)
                .rev()
                .zip(&list)
                .zip(list.iter().skip(a))
                .fold(0, |hash, ((x, y), z)| hashed(hash, x as u64 ^ (y * z))),
            list.iter().zip([0u8; 0]).count() as u64,
        ]
    }
    assert_eq!(agree!(each, pairs()), 7);
}

#[test]
fn closures_are_called_as_often_as_in_rust() {
    #[elementwise]
    fn each([a, b]: [usize; 2]) -> [usize; 7] {
        let mut calls = 0;
        let mut seen = |item: usize| {
            calls += 1;
            item
        };
        [
            (0..9).filter(|item| seen(*item) % 3 > 0).skip(a).take(b).sum(),
            (0..9).map(|item| seen(item) + 1).take(a).enumerate().count(),
            (0..9).position(|item| seen(item) == b).unwrap_or(77),
            (1..9).find(|item| seen(*item) > a).unwrap_or(77),
            usize::from((0..5).any(|item| seen(item) == a)),
            usize::from((0..a.min(6)).all(|item| seen(item) < b)),
            calls,
        ]
    }
    assert_eq!(agree!(each, pairs()), 0);
}

#[test]
fn the_least_and_greatest_of_no_items_are_none() {
    #[elementwise]
    fn each([a, b]: [usize; 2]) -> [Option<i16>; 2] {
        let list = [-4i16, 7, -9, 300, 2];
        [list.iter().skip(a).min().copied(), list.into_iter().take(b).filter(|item| item % 2 != 0).max()]
    }
    assert_eq!(agree!(each, pairs()), 0);
}

#[test]
fn a_view_of_one_axis_is_like_a_slice() -> Result<()> {
    #[gather]
    fn each(row: usize, table: View<i32, 2>, weights: View<i32, 1>) -> [i32; 3] {
        let items = table.at([row]);
        let mut last = weights[row];
        for (index, item) in items.iter().enumerate().skip(row).step_by(2) {
            last += item * index as i32;
        }
        [items.iter().rev().zip(weights.iter()).map(|(a, b)| a * b).sum(), *items.iter().max().unwrap(), last]
    }
    let (columns, weights) = (device().array([3, 2], &[1, 4, 9, 5, 3, 6])?, device().array([2], &[10, 100])?);
    let rows = device().positions([2], 0);
    assert_eq!(each::on(rows, columns.t(), &weights).run()?.to_vec()?, [[930, 9, 16], [560, 6, 105]]);
    let beyond = each::on(2, &columns, &weights).value();
    assert!(matches!(&beyond, Err(Error::Fault(fault)) if fault.to_string().contains("weights")), "{beyond:?}");
    Ok(())
}

#[test]
fn a_stencil_finds_its_radius_through_a_zip() -> Result<()> {
    #[stencil]
    fn weighed(u: Window<i32, 1>) -> i32 {
        (-1..=5).zip([1, 10, 100]).map(|(offset, weight)| u[[offset]] * weight).sum()
    }
    let u = device().array([3], &[1, 2, 3])?;
    assert_eq!(weighed::on(u.window(Boundary::Constant(0))).run()?.to_vec()?, [210, 321, 32]);
    Ok(())
}
