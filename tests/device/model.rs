//! Random views, which are made of Kernelsmith's arrays and of ndarray's side by side.

use kernelsmith::prelude::*;
use kernelsmith::{ArrayViewMut, Result};
use ndarray::{ArrayBase, ArrayD, Axis, IxDyn, RawData, Slice};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::support::{device, integers};

/// A GPU compiles each new pass, so it gets fewer cases. `KERNELSMITH_LAYOUT_SEEDS` gives every device that many.
pub fn seeds(on_cpu: u64, on_gpu: u64) -> impl Iterator<Item = (u64, StdRng)> {
    let asked = std::env::var("KERNELSMITH_LAYOUT_SEEDS").ok().map(|count| count.parse().expect("a number"));
    (0..asked.unwrap_or(if device().is_cuda() { on_gpu } else { on_cpu }))
        .map(|seed| (seed, StdRng::seed_from_u64(seed)))
}

/// Mostly short axes. One may be long enough for the loops that take a row at a time.
pub fn random_shape(random: &mut StdRng, rank: usize) -> Vec<usize> {
    let mut shape: Vec<_> = (0..rank).map(|_| random.random_range(1..if rank > 3 { 5 } else { 9 })).collect();
    if rank > 0 && random.random_bool(0.5) {
        let axis = if random.random_bool(0.7) { rank - 1 } else { random.random_range(0..rank) };
        shape[axis] = [16, 37, 64, 160, 300][random.random_range(0..5)];
    }
    shape
}

pub fn random_model(random: &mut StdRng, shape: &[usize]) -> ArrayD<i32> {
    ArrayD::from_shape_vec(shape, integers(shape.iter().product(), -1000..1000, random.random())).expect("it fits")
}

pub fn elements<T: Copy>(model: &ArrayD<T>) -> Vec<T> {
    model.iter().copied().collect()
}

pub fn upload<T: Element>(model: &ArrayD<T>) -> Result<Array<T>> {
    device().array(model.shape(), &elements(model))
}

#[derive(Clone, Debug)]
pub enum Change {
    Transpose,
    Slice(usize, usize, usize),
    Step(usize, usize),
    Invert(usize),
    Swap(usize, usize),
    Index(usize, usize),
    Insert(usize),
    Permute(Vec<usize>),
}

impl Change {
    pub fn random(random: &mut StdRng, shape: &[usize]) -> Self {
        if shape.is_empty() {
            return Self::Insert(0);
        }
        let [axis, other] = [(); 2].map(|()| random.random_range(0..shape.len()));
        let length = shape[axis];
        match random.random_range(0..11) {
            0 => Self::Transpose,
            1 => Self::Step(axis, random.random_range(1..4)),
            2 => Self::Invert(axis),
            3 => Self::Swap(axis, other),
            4 if length > 0 => Self::Index(axis, random.random_range(0..length)),
            5 if shape.len() < 5 => Self::Insert(random.random_range(0..=shape.len())),
            6 => {
                let mut axes: Vec<_> = (0..shape.len()).collect();
                axes.shuffle(random);
                Self::Permute(axes)
            }
            _ => {
                // Every other slice starts at a multiple of four, where wide accesses are possible.
                let unit = if random.random_bool(0.5) { 4 } else { 1 };
                let [start, cut] = [(); 2].map(|()| random.random_range(0..=length.div_ceil(3)) / unit * unit);
                Self::Slice(axis, start, (length - cut).max(start))
            }
        }
    }

    pub fn of_model<S: RawData>(&self, mut model: ArrayBase<S, IxDyn>) -> ArrayBase<S, IxDyn> {
        match *self {
            Self::Transpose => return model.reversed_axes(),
            Self::Slice(axis, start, end) => model.slice_axis_inplace(Axis(axis), Slice::from(start..end)),
            Self::Step(axis, step) => model.slice_axis_inplace(Axis(axis), Slice::new(0, None, step as isize)),
            Self::Invert(axis) => model.invert_axis(Axis(axis)),
            Self::Swap(a, b) => model.swap_axes(a, b),
            Self::Index(axis, index) => model.index_axis_inplace(Axis(axis), index),
            Self::Insert(axis) => model.insert_axis_inplace(Axis(axis)),
            Self::Permute(ref axes) => return model.permuted_axes(&axes[..]),
        }
        model
    }

    pub fn of_expr<'a, T: Element>(&self, expr: &Expr<'a, T>) -> Expr<'a, T> {
        match *self {
            Self::Transpose => expr.t(),
            Self::Slice(axis, start, end) => expr.slice_axis(axis, start..end),
            Self::Step(axis, step) => expr.step_axis(axis, step),
            Self::Invert(axis) => expr.invert_axis(axis),
            Self::Swap(a, b) => expr.swap_axes(a, b),
            Self::Index(axis, index) => expr.index_axis(axis, index),
            Self::Insert(axis) => expr.insert_axis(axis),
            Self::Permute(ref axes) => expr.permuted_axes(axes),
        }
    }

    pub fn of_target<'a, T: Element>(&self, target: ArrayViewMut<'a, T>) -> Result<ArrayViewMut<'a, T>> {
        match *self {
            Self::Transpose => Ok(target.t_mut()),
            Self::Slice(axis, start, end) => target.slice_axis_mut(axis, start..end),
            Self::Step(axis, step) => target.step_axis_mut(axis, step),
            Self::Invert(axis) => target.invert_axis_mut(axis),
            Self::Swap(a, b) => target.swap_axes_mut(a, b),
            Self::Index(axis, index) => target.index_axis_mut(axis, index),
            Self::Insert(axis) => target.insert_axis_mut(axis),
            Self::Permute(ref axes) => target.permuted_axes_mut(axes),
        }
    }
}

#[elementwise]
pub fn mix(a: i32, b: i32) -> i32 {
    a.wrapping_mul(3).wrapping_sub(b)
}

#[reduction(identity = 0)]
pub fn wrapping_total(a: i32, b: i32) -> i32 {
    a.wrapping_add(b)
}

/// The sum over some axes, which keep a length of 1.
pub fn model_total(model: &ArrayD<i32>, axes: &[usize]) -> ArrayD<i32> {
    let fold = |sums: ArrayD<i32>, axis: &usize| {
        sums.fold_axis(Axis(*axis), 0, |a, b| wrapping_total(*a, *b)).insert_axis(Axis(*axis))
    };
    axes.iter().fold(model.clone(), fold)
}
