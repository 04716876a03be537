//! Runs the functions that `generator/` writes. A failure lists a seed and its three arguments.

#![allow(unused, arithmetic_overflow, unconditional_panic, irrefutable_let_patterns, invalid_nan_comparisons)]
#![allow(overlapping_range_endpoints, non_contiguous_range_endpoints, unused_comparisons, clippy::all)]

use std::ops::{Add, AddAssign, Mul, Neg, RangeInclusive};

use kernelsmith::prelude::*;
use kernelsmith_language::{agree, bits, choose, digest, real, words};

/// rustc reorders and pads these fields.
#[derive(Clone, Copy, PartialEq, Element)]
struct Record {
    small: i8,
    real: f64,
    list: [u32; 2],
}

#[helper]
impl Record {
    fn new(word: u32) -> Self {
        Self { small: word as i8, real: word.into(), list: [word, !word] }
    }

    fn abs(&self) -> f64 {
        self.real.abs() + f64::from(self.small)
    }
}

#[helper]
impl Add for Record {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { small: self.small.wrapping_sub(other.small), real: self.real + other.real, ..other }
    }
}

#[helper]
impl AddAssign<u32> for Record {
    fn add_assign(&mut self, amount: u32) {
        self.list[0] += amount;
    }
}

#[helper]
impl Mul<Record> for f64 {
    type Output = Record;

    fn mul(self, record: Record) -> Record {
        Record { real: self * record.real, ..record }
    }
}

#[helper]
impl Neg for Record {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.list.reverse();
        self
    }
}

/// rustc keeps the tag in the `bool`.
#[derive(Clone, Copy, PartialEq, Element)]
enum Shape {
    Empty,
    Dot { at: i16 },
    Bar(f64, bool),
}

#[helper]
impl Shape {
    fn grow(&mut self, amount: i16) -> i16 {
        match self {
            Self::Empty => *self = Self::Dot { at: amount },
            Self::Dot { at } => return replace(at, amount),
            Self::Bar(_, flag) => *flag ^= amount > 2,
        }
        1
    }
}

#[helper]
fn replace<T: Copy>(place: &mut T, value: T) -> T {
    let old = *place;
    *place = value;
    old
}

const RECORD: Record = Record { small: -3, real: 0.1, list: [7, u32::MAX] };
const TABLE: [i16; 5] = [3, -1, 0, i16::MIN, 90];
const INPUTS_PER_SEED: usize = 32;

fn compare(seeds: RangeInclusive<u64>, function: fn([u64; 4]) -> u64, on: fn(&Array<[u64; 4]>) -> Expr<u64>) {
    let of_seed = |seed| {
        let mut word = words(seed);
        (0..INPUTS_PER_SEED).map(move |_| [seed, word(), word(), word()])
    };
    let inputs: Vec<_> = seeds.flat_map(of_seed).collect();
    let faults = agree(&inputs, function, on);
    println!("{} inputs, {faults} faults", inputs.len());
}

/// Each input differs from the one before in one word at most, so that neighbours often take the same path.
fn compare_runs(seed: u64, function: fn([u64; 3]) -> u64, on: fn(&Array<[u64; 3]>) -> Expr<u64>) {
    let (mut word, mut input) = (words(seed), [0; 4]);
    let next = |_| {
        input[word() as usize % 4] = word();
        [input[0], input[1], input[2]]
    };
    agree(&Vec::from_iter((0..3 * INPUTS_PER_SEED).map(next)), function, on);
}

include!(concat!(env!("OUT_DIR"), "/random.rs"));
