//! A reduction that has its input, and not yet its axis.

use std::fmt;

use kernelsmith_codegen::geometry::Shape;

use super::call::broadcast;
use super::node::{Kind, LaneList, Node};
use super::operand::Lanes;
use crate::cpu::entry::{Combine, Host};
use crate::data::layout::check_axis;
use crate::registry::{Declared, Registered, register};
use crate::{Expr, Operand, Result, Target, Value};

/// What `on` gives for a [`reduction`](macro@crate::reduction). Choose an axis, or use it as it is to reduce everything.
///
/// The order is fixed by the length alone, so every device gives the same bits. The sequence is cut
/// into tiles of 8,192. Each is folded by halves, and the tiles' results are combined in adjacent pairs.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[reduction(identity = 0)]
/// fn total(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// let a = Device::auto()?.array([2, 2], &[1, 2, 3, 4])?;
/// assert_eq!(total::on(&a).value()?, 10);
/// assert_eq!(total::on(&a).axis(1).run()?.to_vec()?, [3, 7]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "nothing is computed until `value` or `run` is called"]
pub struct Reduction<'a, T> {
    values: Expr<'a, T>,
    identity: T,
    function: Result<&'static Registered>,
}

pub fn reduce<'a, K: Declared + Combine>(values: impl Operand<K::Value> + 'a) -> Reduction<'a, K::Value> {
    Reduction { values: Expr::new(values), identity: K::identity(), function: register::<K>(Host::combine::<K>()) }
}

impl<'a, T: Value> Reduction<'a, T> {
    /// Reduces along one axis, which the result lacks.
    pub fn axis(self, axis: usize) -> Expr<'a, T> {
        self.over(Some(axis))
    }

    /// Reduces everything, in row-major order, to an expression of rank 0.
    pub fn all(self) -> Expr<'a, T> {
        self.over(None)
    }

    fn over(self, axis: Option<usize>) -> Expr<'a, T> {
        let mut identity = Lanes::default();
        self.identity.collect_constants(&mut identity);
        Expr::of_lanes(self.function.and_then(|function| lanes(function, self.values.lanes?, identity.finish()?, axis)))
    }

    /// Reduces everything, and brings the result to the host.
    ///
    /// # Errors
    /// As [`Expr::value`].
    pub fn value(self) -> Result<T> {
        self.all().value()
    }

    /// [`Expr::run`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::run`].
    pub fn run(self) -> Result<T::Arrays> {
        self.all().run()
    }

    /// [`Expr::run_into`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::run_into`].
    pub fn run_into(self, target: impl Target<T>) -> Result<()> {
        self.all().run_into(target)
    }

    /// [`Expr::reference`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::reference`].
    pub fn reference(&self) -> Result<T::Arrays> {
        self.clone().all().reference()
    }

    /// [`Expr::check`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::check`].
    pub fn check(&self) -> Result<()> {
        self.clone().all().check()
    }

    /// [`Expr::check_within`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::check`].
    pub fn check_within(&self, tolerance: f64) -> Result<()> {
        self.clone().all().check_within(tolerance)
    }

    /// [`Expr::explain`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::explain`].
    pub fn explain(&self) -> Result<String> {
        self.clone().all().explain()
    }

    /// [`Expr::cuda_source`] for [`Reduction::all`].
    ///
    /// # Errors
    /// As [`Expr::cuda_source`].
    pub fn cuda_source(&self) -> Result<String> {
        self.clone().all().cuda_source()
    }
}

impl<T> fmt::Debug for Reduction<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Reduction").field(&self.values).finish()
    }
}

fn lanes(
    function: &'static Registered,
    mut inputs: LaneList,
    identity: LaneList,
    axis: Option<usize>,
) -> Result<LaneList> {
    let kernel = &function.kernel;
    let domain = broadcast(kernel, kernel.parameters.iter().map(|parameter| parameter.name).zip(&inputs))?;
    let mut shape = Shape::new();
    if let Some(axis) = axis {
        check_axis(axis, &domain)?;
        shape = domain.clone();
        shape.remove(axis);
    }
    // The identity's lanes come last. They are read only if there is nothing to combine.
    inputs.extend(identity);
    let lanes = kernel.results.iter().map(|ty| (ty.clone(), shape.clone())).collect();
    Ok(Node::computed(Kind::Reduce { function, domain, axis }, inputs, lanes)?.all_lanes())
}
