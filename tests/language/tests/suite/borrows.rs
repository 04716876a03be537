//! `&mut` parameters, bindings and swaps.

use std::mem;

use kernelsmith::prelude::*;

#[helper]
fn next(state: &mut u32) -> u32 {
    *state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    *state >> 24
}

#[helper]
fn order<T: Number>(low: &mut T, high: &mut T) -> bool {
    if *low <= *high {
        return false;
    }
    mem::swap(low, high);
    true
}

#[helper]
fn first(list: &[u32; 4]) -> u32 {
    list[0]
}

#[helper]
fn stir(list: &mut [u32; 4], state: &mut u32) {
    list[next(state) as usize % 4] ^= first(list) + list.len() as u32;
    list.swap(0, 3);
    let [a, .., b] = list;
    *a += 1;
    *b ^= *a / 3;
}

#[test]
fn changes_are_seen_in_rusts_order() {
    #[elementwise]
    fn each(mut state: u32) -> [u32; 4] {
        [state, next(&mut state) + state % 7 + next(&mut state), state, next(&mut { state }) + next(&mut 5) + state % 3]
    }
    assert_eq!(agree!(each, 0..20), 0);
}

#[test]
fn places_may_be_fields_and_elements() {
    #[elementwise]
    fn each(mut state: u32) -> [u32; 4] {
        let (mut list, mut pair) = ([next(&mut state), next(&mut state), 3, 200], (next(&mut state), 90));
        let mut index = state as usize % 5;
        let chosen = &mut list[index];
        // The place was chosen before the index changed.
        index = 0;
        if order(chosen, &mut pair.1) {
            *chosen += 1;
        }
        mem::swap(&mut pair.0, &mut list[index]);
        stir(&mut list, &mut state);
        let (left, right) = &mut pair;
        order(left, right);
        let (ref mut low, high) = pair;
        *low += high;
        list[1] += pair.0;
        list
    }
    assert!((1..20).contains(&agree!(each, 0..40)));
}
