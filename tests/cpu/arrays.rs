//! Arrays of random shapes and layouts.

use std::fmt::Debug;

use kernelsmith::Result;
use kernelsmith::prelude::*;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

/// An element that can be made from random bits.
pub trait Sample: Element + PartialEq + Debug {
    fn from_random(bits: u32) -> Self;
}

macro_rules! samples {
    ($($ty:ty: |$bits:ident| $value:expr),* $(,)?) => {$(
        impl Sample for $ty {
            fn from_random($bits: u32) -> Self {
                $value
            }
        }
    )*};
}

// The floats have mixed signs and sizes, so that a sum in any other order has other bits.
samples! {
    u8: |bits| bits as u8,
    i16: |bits| bits as i16,
    u32: |bits| bits,
    f32: |bits| (bits as i32 >> (bits % 11)) as f32 / 1e6,
    f64: |bits| f64::from(bits as i32 >> (bits % 11)) / 1e6,
    [u16; 3]: |bits| [bits as u16, (bits >> 8) as u16, (bits >> 16) as u16],
}

pub struct Cases(StdRng);

/// An array, and a way to see it with some shape.
pub struct Stored<T: Element> {
    array: Array<T>,
    layout: Layout,
}

#[derive(Debug)]
struct Layout {
    shape: Vec<usize>,
    /// Where each of the view's axes is in memory.
    places: Vec<usize>,
    steps: Vec<usize>,
    inverted: Option<usize>,
}

impl Cases {
    pub fn new(seed: u64) -> Self {
        Self(StdRng::seed_from_u64(seed))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0.random_range(0..limit)
    }

    /// A shape of up to `most` elements. Its lengths are of all magnitudes, and are often next to a power of two.
    pub fn shape(&mut self, rank: usize, most: usize) -> Vec<usize> {
        let mut left = most >> [0, 0, 2, 7][self.below(4)];
        let mut length = |is_last: bool| {
            let rough = if is_last { left } else { left >> self.below(left.ilog2() as usize + 1) };
            let length = match self.below(3) {
                0 => (1 << rough.ilog2()) + self.below(3) - 1,
                _ => rough - self.below(rough.div_ceil(2)),
            };
            left = (left / length.max(1)).max(1);
            length.max(1)
        };
        let mut shape: Vec<_> = (1..=rank).map(|count| length(count == rank)).collect();
        shape.shuffle(&mut self.0);
        shape
    }

    pub fn dense<T: Sample>(&mut self, shape: &[usize]) -> Result<Array<T>> {
        let values = (0..shape.iter().product()).map(|_| T::from_random(self.0.random())).collect();
        Device::cpu().array_from_vec(shape, values)
    }

    /// It is dense, or its axes are in any order, and one of them may be stepped, inverted or broadcast.
    pub fn stored<T: Sample>(&mut self, shape: &[usize]) -> Result<Stored<T>> {
        let (rank, axis) = (shape.len(), self.below(shape.len()));
        let (mut places, mut steps, mut inverted) = (Vec::from_iter(0..rank), vec![1; rank], None);
        if self.below(3) == 0 {
            places.shuffle(&mut self.0);
        }
        match self.below(8) {
            0 => steps[axis] = 0,
            1 => steps[axis] = 2 + self.below(4),
            2 => steps[rank - 1] = 2 + self.below(3),
            3 => inverted = Some(axis),
            _ => {}
        }
        let mut in_memory = vec![0; rank];
        (0..rank).for_each(|axis| in_memory[places[axis]] = (shape[axis] - 1) * steps[axis] + 1);
        Ok(Stored { array: self.dense(&in_memory)?, layout: Layout { shape: shape.to_vec(), places, steps, inverted } })
    }
}

impl<T: Element> Stored<T> {
    pub fn view(&self) -> Result<ArrayView<'_, T>> {
        let Layout { shape, places, steps, inverted } = &self.layout;
        let mut view = self.array.permuted_axes(places)?;
        for (axis, step) in steps.iter().enumerate() {
            view = view.step_axis(axis, *step.max(&1))?;
        }
        if let Some(axis) = inverted {
            view = view.invert_axis(*axis)?;
        }
        view.broadcast(shape)
    }
}

impl<T: Element> Debug for Stored<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {:?}", std::any::type_name::<T>(), self.layout)
    }
}

/// Asserts that the CPU gives the reference's values, or its error. `check` would refuse a function that breaks the laws.
#[track_caller]
pub fn agrees<T: Element + PartialEq + Debug>(expr: Expr<T>, case: impl Debug) {
    let expected = expr.reference().and_then(|array| array.to_vec());
    match (expr.run().and_then(|array| array.to_vec()), expected) {
        (Ok(found), Ok(expected)) => {
            assert_eq!(found.len(), expected.len(), "lengths for {case:?}");
            if let Some(at) = (0..found.len()).find(|at| found[*at] != expected[*at]) {
                panic!("for {case:?}, element {at} is {:?} and should be {:?}", found[at], expected[at]);
            }
        }
        (found, expected) => {
            assert!(matches!(expected, Err(kernelsmith::Error::Fault(_))), "{case:?} gave {:?}", found.err());
            assert_eq!(found.err(), expected.err(), "{case:?}");
        }
    }
}

/// The seeds to try. `KERNELSMITH_LAYOUT_SEEDS` can ask for more than the usual number.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..std::env::var("KERNELSMITH_LAYOUT_SEEDS").map_or(usual, |count| count.parse().expect("a number of seeds"))
}
