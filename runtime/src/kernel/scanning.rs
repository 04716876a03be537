//! The loops of a scan, which take three levels of its tree at a time, in registers.
//!
//! An octet is eight neighbouring elements of a sequence. One loop finds the total of each octet. Once those totals
//! have been scanned, the other loop finds the results inside each octet, and no octet waits for another.

use std::marker::PhantomData;

use super::entry::{Combine, in_turn};
use super::processor::{has_vectors, with_vectors};
use super::strands::{Argument, Cell, Output};

#[derive(Clone, Copy)]
pub(crate) struct Scanning {
    /// Writes the total of each whole octet.
    pub total: unsafe fn(&Octets),
    /// Writes the results, given the scanned totals. The results may replace the values.
    pub spread: unsafe fn(&Octets),
    /// Writes the results with no tree and no totals, by combining each element with the result before it.
    pub running: unsafe fn(&Octets),
}

/// Some sequences, or a part of one. Its loops are safe to call if the strands have the function's types, and hold
/// all that these sizes reach.
pub(crate) struct Octets<'a> {
    pub values: &'a [*mut u8],
    pub results: &'a [*mut u8],
    pub totals: &'a [*mut u8],
    /// For a part of a sequence, the result just before it.
    pub before: Option<&'a [*mut u8]>,
    pub length: usize,
    /// The distance between a sequence's elements, and between its totals.
    pub stride: usize,
    pub sequences: usize,
    /// The distance between sequences, in the values and the results, and in the totals.
    pub pitches: [usize; 2],
}

impl Scanning {
    pub fn of<K: Combine>() -> Self {
        if has_vectors() {
            return Self { total: fast::<K, Total>, spread: fast::<K, Spread>, running: fast::<K, Running> };
        }
        Self { total: plain::<K, Total>, spread: plain::<K, Spread>, running: plain::<K, Running> }
    }
}

trait Loop {
    /// # Safety
    /// As [`Octets`]. `combine` is the function.
    unsafe fn run<V: Output>(octets: &Octets, combine: impl Fn(V, V) -> V + Copy);
}

with_vectors! {
    /// These loops are scalar, but the function may need the instructions that come with the vectors.
    ///
    /// # Safety
    /// As [`Octets`], on a processor that [`has_vectors`].
    unsafe fn fast<K: Combine, L: Loop>(octets: &Octets) {
        // SAFETY: the caller's promise.
        unsafe { L::run(octets, K::combine) }
    }
}

/// This calls the function through a pointer, so that old processors cost no more copies of it.
///
/// # Safety
/// As [`Octets`].
unsafe fn plain<K: Combine, L: Loop>(octets: &Octets) {
    // SAFETY: the caller's promise.
    unsafe { L::run(octets, std::hint::black_box(K::combine as fn(_, _) -> _)) }
}

struct Strands<V: Output>(V::Reader, PhantomData<V>);

impl<V: Output> Strands<V> {
    /// # Safety
    /// These are strands of `V`.
    #[inline(always)]
    unsafe fn new(strands: &[*mut u8]) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { V::reader(&mut in_turn(strands)) }, PhantomData)
    }

    /// # Safety
    /// They hold a value at this index.
    #[inline(always)]
    unsafe fn at(&self, index: usize) -> V {
        // SAFETY: the caller's promise.
        unsafe { <V as Argument>::read(self.0, index, Cell::default()) }
    }
}

struct Total;

impl Loop for Total {
    #[inline(always)]
    unsafe fn run<V: Output>(octets: &Octets, combine: impl Fn(V, V) -> V + Copy) {
        let Octets { length, stride, sequences, pitches, .. } = *octets;
        // SAFETY: the caller's promise.
        unsafe {
            let (values, totals) = (Strands::<V>::new(octets.values), V::writer(&mut in_turn(octets.totals)));
            for sequence in 0..sequences {
                for octet in 0..length / 8 {
                    let first = sequence * pitches[0] + 8 * octet * stride;
                    macro_rules! pair {
                        ($at:expr) => {
                            combine(values.at(first + $at * stride), values.at(first + ($at + 1) * stride))
                        };
                    }
                    let total = combine(combine(pair!(0), pair!(2)), combine(pair!(4), pair!(6)));
                    total.write(totals, sequence * pitches[1] + octet * stride);
                }
            }
        }
    }
}

struct Running;

impl Loop for Running {
    #[inline(always)]
    unsafe fn run<V: Output>(octets: &Octets, combine: impl Fn(V, V) -> V + Copy) {
        let Octets { length, stride, sequences, pitches: [pitch, _], .. } = *octets;
        // SAFETY: the caller's promise.
        unsafe {
            let (values, results) = (Strands::<V>::new(octets.values), V::writer(&mut in_turn(octets.results)));
            let before = octets.before.map(|before| Strands::<V>::new(before).at(0));
            for sequence in 0..sequences {
                let mut result = values.at(sequence * pitch);
                if let Some(before) = before {
                    result = combine(before, result);
                }
                result.write(results, sequence * pitch);
                for element in 1..length {
                    result = combine(result, values.at(sequence * pitch + element * stride));
                    result.write(results, sequence * pitch + element * stride);
                }
            }
        }
    }
}

struct Spread;

impl Loop for Spread {
    #[inline(always)]
    unsafe fn run<V: Output>(octets: &Octets, combine: impl Fn(V, V) -> V + Copy) {
        let Octets { length, stride, sequences, pitches, .. } = *octets;
        // SAFETY: the caller's promise.
        unsafe {
            let (values, totals) = (Strands::<V>::new(octets.values), Strands::<V>::new(octets.totals));
            let results = V::writer(&mut in_turn(octets.results));
            let before = octets.before.map(|before| Strands::<V>::new(before).at(0));
            // This computes the first `count` results of an octet, and nothing else that could fail.
            macro_rules! octet {
                ($sequence:expr, $octet:expr, $before:expr, $count:expr) => {
                    'octet: {
                        let (first, before, count) = ($sequence * pitches[0] + 8 * $octet * stride, $before, $count);
                        macro_rules! joined {
                            ($run:expr) => {
                                if let Some(before) = before { combine(before, $run) } else { $run }
                            };
                        }
                        macro_rules! take {
                            ($at:expr) => {
                                if count == $at { break 'octet } else { values.at(first + $at * stride) }
                            };
                        }
                        macro_rules! put {
                            ($at:expr, $result:expr) => {{
                                let result = $result;
                                result.write(results, first + $at * stride);
                                result
                            }};
                        }
                        let x0 = values.at(first);
                        put!(0, joined!(x0));
                        let two = combine(x0, take!(1));
                        let second = put!(1, joined!(two));
                        let x2 = take!(2);
                        put!(2, combine(second, x2));
                        let four = combine(two, combine(x2, take!(3)));
                        let fourth = put!(3, joined!(four));
                        let x4 = take!(4);
                        put!(4, combine(fourth, x4));
                        let sixth = put!(5, combine(fourth, combine(x4, take!(5))));
                        put!(6, combine(sixth, take!(6)));
                        if count == 8 {
                            put!(7, totals.at($sequence * pitches[1] + $octet * stride));
                        }
                    }
                };
            }
            // Very short sequences would spend most of their time on the tests below.
            if length <= 4 && before.is_none() {
                for sequence in 0..sequences {
                    octet!(sequence, 0, None::<V>, length.clamp(1, 4));
                }
                return;
            }
            for sequence in 0..sequences {
                let mut octet = 0;
                while 8 * octet < length {
                    let total_before = |octet: usize| totals.at(sequence * pitches[1] + (octet - 1) * stride);
                    octet!(
                        sequence,
                        octet,
                        if octet == 0 { before } else { Some(total_before(octet)) },
                        8.min(length - 8 * octet)
                    );
                    octet += 1;
                    while octet < length / 8 {
                        octet!(sequence, octet, Some(total_before(octet)), 8);
                        octet += 1;
                    }
                }
            }
        }
    }
}
