//! Lazy expressions.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::boundary::windows;
use super::operand::{Operands, Targets};
use crate::api::value::{Arrays, Computed};
use crate::graph::node::{Components, Node, common_device};
use crate::{Array, Boundaries, Device, Element, Error, Operand, Result, Target, Value, Windows, planner, runner};

/// Work that has been described, with a `T` at each position. Nothing is computed until it is run.
///
/// Passing it to another kernel fuses the two, unless storing it is cheaper than computing it again.
/// A mistake in describing it, such as shapes that do not broadcast, is returned when it is used.
/// A clone is cheap, and is still computed once. `'a` is the borrow of the arrays that it reads.
///
/// ```
/// # use kernelsmith::prelude::*;
/// #[elementwise]
/// fn add(a: i32, b: i32) -> i32 {
///     a + b
/// }
///
/// let x = Device::auto()?.array([2], &[1, 2])?;
/// let next = add::on(&x, 1);
/// assert_eq!(add::on(next.clone(), next).run()?.to_vec()?, [4, 6]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[must_use = "nothing is computed until `run`, `run_into` or `value` is called"]
pub struct Expr<'a, T> {
    pub(crate) components: Result<Components>,
    borrow: PhantomData<&'a ()>,
    value: PhantomData<fn() -> T>,
}

impl<T> Expr<'_, T> {
    pub(crate) fn of_components(components: Result<Components>) -> Self {
        Self { components, borrow: PhantomData, value: PhantomData }
    }

    pub(crate) fn of_node(node: Result<Arc<Node>>) -> Self {
        Self::of_components(node.map(Node::all_components))
    }

    fn borrowed(&self) -> Result<&Components> {
        self.components.as_ref().map_err(Error::clone)
    }
}

impl<'a, T: Value> Expr<'a, T> {
    /// Makes an expression of any operand. Use it to start a chain that a loop extends, or to run a tuple of
    /// results in one pass.
    pub fn new(operand: impl Operand<T> + 'a) -> Self {
        Self::of_components(Operands::of(operand))
    }

    /// An expression that gives this error when it is used, for a function of your own that checks its arguments.
    pub fn failed(error: Error) -> Self {
        Self::of_components(Err(error))
    }

    /// The device that it runs on. That is the CPU if it is made of plain values alone.
    ///
    /// # Errors
    /// If shapes or devices do not agree.
    pub fn device(&self) -> Result<Device> {
        Ok(common_device(self.borrowed()?)?.cloned().unwrap_or_else(Device::cpu))
    }

    /// Computes it into new arrays, on the device of its inputs. On a GPU this only queues the work.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// let x = device.array([2], &[1.0, 2.0])?;
    /// assert_eq!(double::on(&x).run()?.to_vec()?, [2.0, 4.0]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If shapes or devices do not agree, or memory runs out. A [`Fault`](crate::Fault) comes back
    /// from here or, at the latest, from the first read of the result or of anything computed from it.
    pub fn run(self) -> Result<T::Arrays> {
        Ok(T::Arrays::assemble(&mut Computed::new(runner::run(&self.components?)?)))
    }

    /// Computes it into existing arrays of the same shape.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// # let x = device.array([2], &[1.0, 2.0])?;
    /// let mut y = device.zeros(x.shape())?;
    /// double::on(&x).run_into(&mut y)?;
    /// assert_eq!(y.to_vec()?, [2.0, 4.0]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::run`]. After a fault, the target reports that fault until it is overwritten.
    pub fn run_into(self, mut target: impl Target<T>) -> Result<()> {
        runner::run_into(&self.components?, &mut Targets::of(&mut target))
    }

    /// Computes an expression with one element, and brings that to the host.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// let x = Device::auto()?.array([2], &[5, 7])?;
    /// assert_eq!(Expr::new(x.index_axis(0, 1)?).value()?, 7);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::run`], and if there is not exactly one element.
    pub fn value(self) -> Result<T> {
        if let Some(shape) = self
            .borrowed()?
            .iter()
            .map(|component| component.shape())
            .find(|shape| shape.iter().any(|length| *length != 1))
        {
            return Err(Error::shape(
                format!("`value` needs exactly one element, and the shape is {shape:?}; use `run`"),
                &[shape],
            ));
        }
        self.run()?.only_value()
    }

    /// Computes it on the host, by plain loops over your own functions as rustc built them.
    /// The arrays are on the CPU.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// # let x = device.array([2], &[1.0, 2.0])?;
    /// let y = double::on(&x).reference()?;
    /// assert_eq!((y.device(), y.to_vec()?), (&Device::cpu(), vec![2.0, 4.0]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::run`].
    pub fn reference(&self) -> Result<T::Arrays> {
        Ok(T::Arrays::assemble(&mut Computed::new(runner::reference(self.borrowed()?)?)))
    }

    /// Runs it on its device, and compares every bit with [`Expr::reference`]. Any NaN equals any other.
    ///
    /// It also tries the function of each reduction and scan on the data. That function must be
    /// associative and have the stated identity, and a reduction's must be commutative too.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// # let x = device.array([2], &[1.0, 2.0])?;
    /// double::on(&x).check()?;
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::run`]. It gives [`Error::Mismatch`] for the first value that differs, and
    /// [`Error::BrokenLaw`] for a function that breaks one of those laws by more than rounding explains.
    pub fn check(&self) -> Result<()> {
        runner::check(self.borrowed()?, None)
    }

    /// As [`Expr::check`], but a float may be off by `tolerance` times the greater of 1 and the
    /// reference's magnitude. For kernels that use `powi`, transcendental functions or fast math.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// #[elementwise]
    /// fn grow(x: f32) -> f32 {
    ///     x.exp()
    /// }
    ///
    /// grow::on(&Device::auto()?.array([2], &[1.0, 2.0])?).check_within(1e-6)?;
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// As [`Expr::check`].
    pub fn check_within(&self, tolerance: f64) -> Result<()> {
        runner::check(self.borrowed()?, Some(tolerance))
    }

    /// Says what running it takes: each pass, what was fused into it, its traffic and its checks,
    /// on a GPU each launch, and on a cluster each message.
    /// The text is for people, and may change.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// # let x = device.array([2], &[1.0, 2.0])?;
    /// assert!(double::on(&x).explain()?.contains("double"));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If shapes or devices do not agree, or its GPU could not run it.
    pub fn explain(&self) -> Result<String> {
        let (roots, device) = (self.borrowed()?, self.device()?);
        runner::distributor(&device).map_or_else(|| planner::explain(roots), |cluster| cluster.explain(&device, roots))
    }

    /// The CUDA C that it compiles to. This needs no GPU: for arrays on the CPU it is an H100's source.
    ///
    /// Work that takes several passes gives one module for each, and the whole is still valid CUDA C.
    ///
    /// ```
    /// # use kernelsmith::prelude::*;
    /// # #[elementwise] fn double(x: f32) -> f32 { 2.0 * x }
    /// # let device = Device::auto()?;
    /// # let x = device.array([2], &[1.0, 2.0])?;
    /// assert!(double::on(&x).cuda_source()?.contains("__global__"));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    ///
    /// # Errors
    /// If shapes or devices do not agree, or a GPU could not run it.
    pub fn cuda_source(&self) -> Result<String> {
        planner::cuda_source(&runner::on_one_device(self.borrowed()?)?)
    }
}

impl<'a, T: Element> Expr<'a, T> {
    /// The shape of the result.
    ///
    /// # Errors
    /// If shapes or devices do not agree.
    pub fn shape(&self) -> Result<&[usize]> {
        Ok(self.borrowed()?[0].shape())
    }

    /// The neighbourhood of each cell, for a stencil's [`Window`](crate::Window) parameter.
    pub fn window(&self, boundaries: impl Boundaries<T>) -> Windows<'a, T> {
        windows(self.clone(), &boundaries)
    }
}

macro_rules! tuple {
    ($(($member:ident $other:ident $index:tt))*) => {
        impl<'a, $($member: Value),*> Expr<'a, ($($member,)*)> {
            /// An expression for each member. Used together, they are still computed once.
            pub fn unzip(mut self) -> ($(Expr<'a, $member>,)*) {
                let mut take = |count| self.components.as_mut().map(|components| components.drain(..count).collect()).map_err(|error| error.clone());
                ($(Expr::of_components(take($member::COMPONENT_COUNT)),)*)
            }
        }
    };
}
for_tuples!(tuple);

/// The expression owns the array, so a function can return work on a table that it has made.
impl<T: Element> From<Array<T>> for Expr<'_, T> {
    fn from(array: Array<T>) -> Self {
        Self::of_node(Ok(Node::array(&array.layout)))
    }
}

impl<T> Clone for Expr<'_, T> {
    fn clone(&self) -> Self {
        Self::of_components(self.components.clone())
    }
}

impl<T> fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.components {
            Ok(components) => {
                let components: Vec<_> =
                    components.iter().map(|component| format!("{}{:?}", component.ty(), component.shape())).collect();
                write!(f, "Expr({})", components.join(", "))
            }
            Err(error) => write!(f, "Expr(invalid: {error})"),
        }
    }
}
