//! The methods of fixed arrays.

use std::array::{self, from_fn};

use kernelsmith::prelude::*;
use kernelsmith_language::{device, words};

fn lists<const N: usize>(count: usize) -> impl Iterator<Item = [i32; N]> {
    let mut word = words(N as u64);
    (0..count).map(move |_| array::from_fn(|_| word() as i32))
}

#[test]
fn arrays_are_built_in_rising_order() {
    #[elementwise]
    fn each(list: [i32; 3]) -> [[i32; 3]; 2] {
        let mut total = 0i32;
        let running = list.map(|item| {
            total = total.wrapping_add(item);
            total
        });
        let none: [i32; 0] = array::from_fn(|index| list[index + 9]);
        array::from_fn(|row| from_fn(|column| (running[column] >> row) / (list[row] | 1) + none.len() as i32))
    }
    assert_eq!(agree!(each, lists(50)), 0);
}

#[test]
fn the_index_of_from_fn_is_checked_only_where_it_can_fail() -> kernelsmith::Result<()> {
    #[elementwise]
    fn within(list: [i32; 3]) -> [i32; 2] {
        array::from_fn(|index| list[index])
    }
    #[elementwise]
    fn beyond(list: [i32; 3]) -> [i32; 4] {
        array::from_fn(|index| list[index])
    }
    #[elementwise]
    fn moved(list: [i32; 3]) -> [i32; 3] {
        array::from_fn(|mut index| {
            index += 1;
            list[index]
        })
    }
    assert!(!within::on(&device().array([1], &[[1, 2, 3]])?).cuda_source()?.contains("fault"));
    assert_eq!([agree!(within, lists(1)), agree!(beyond, lists(1)), agree!(moved, lists(1))], [0, 1, 1]);
    Ok(())
}

#[test]
fn swaps_check_both_indices() {
    #[elementwise]
    fn each(mut list: [i32; 5]) -> [i32; 5] {
        let [first, second, ..] = list;
        list.swap(first as usize, second as usize);
        list.reverse();
        list[2] = i32::from(list.contains(&3));
        list
    }
    assert!((10..190).contains(&agree!(each, lists(200))));
}

#[test]
fn a_nan_is_not_contained() {
    #[elementwise]
    fn each(x: f32) -> bool {
        [f32::NAN, -0.0, 2.0].contains(&x)
    }
    assert_eq!(agree!(each, [f32::NAN, 0.0, 2.0, 3.0]), 0);
}

#[test]
fn arrays_of_any_length_are_sorted() {
    #[elementwise]
    fn sorted<const N: usize>(mut list: [i32; N]) -> [i32; N] {
        list.sort_unstable();
        list
    }
    fn compare<const N: usize>() {
        kernelsmith_language::agree(&lists::<N>(40).collect::<Vec<_>>(), sorted, |lists| sorted::on(lists));
    }
    #[elementwise]
    #[expect(clippy::stable_sort_primitive)]
    fn narrow(list: [i32; 4]) -> [i8; 4] {
        let (mut bytes, mut odd) = (list.map(|item| item as i8), list.map(|item| item & 1 == 1));
        bytes.sort();
        odd.sort();
        bytes[usize::from(odd[1])] ^= 1;
        bytes
    }
    compare::<1>();
    compare::<9>();
    compare::<45>();
    assert_eq!(agree!(narrow, lists(40)), 0);
}
