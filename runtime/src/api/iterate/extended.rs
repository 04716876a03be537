//! Loops that stop on a test, or that record values as they go.

use std::fmt;
use std::marker::PhantomData;

use super::{State, described, segments};
use crate::api::operand::Operands;
use crate::graph::node::{Closure, Components, Iteration};
use crate::{Expr, Operand, Result, Value};

/// A loop as [`iterate`](crate::iterate) takes it, which is still to be given a test, a record or both.
///
/// Each method gives an [`Expr`] whose first member is the final state. The closures are all given placeholders for the
/// state and for the step's number. To test or record something that a step computes on the way, make it a part of
/// the state.
///
/// ```
/// use kernelsmith::{Loop, map, prelude::*};
///
/// let guess = Device::auto()?.full([], 1f64)?;
/// let newton = Loop::new(100, &guess, |x, _step| map!(x, |x| (x + 2.0 / x) / 2.0));
/// let (root, steps) = newton.until(|x, _step| map!(x, |x| (x * x - 2.0).abs() < 1e-9)).value()?;
/// assert_eq!((root as f32, steps), (std::f32::consts::SQRT_2, 4));
/// # Ok::<(), kernelsmith::Error>(())
/// ```
#[must_use = "a loop describes nothing until it is given a test or a record"]
pub struct Loop<'a, S, Step> {
    steps: usize,
    initial: S,
    step: Step,
    borrow: PhantomData<&'a ()>,
}

impl<'a, S, Step, Next> Loop<'a, S, Step>
where
    S: State<'a>,
    Step: Fn(S::Placeholders, Expr<'a, usize>) -> Next,
    Next: Operand<S::Value> + 'a,
{
    /// Takes the same arguments as [`iterate`](crate::iterate). For a loop with a test, `steps` is the limit.
    ///
    /// The closure only describes a step. It may be called a few times, and must describe the same work each time.
    pub fn new(steps: usize, initial: S, step: Step) -> Self {
        Self { steps, initial, step, borrow: PhantomData }
    }

    /// Stops before the first step at which the test holds, or at the limit. It gives the final state, and the number
    /// of steps that were taken.
    ///
    /// The test sees the state before each step, and gives one `bool`. So a test that holds at once takes no steps,
    /// and the state that reaches the limit is not tested. A step that is not taken cannot fail. Every device that
    /// computes the same bits stops at the same step.
    ///
    /// A GPU runs the test itself, and the host does not wait for each step. But running the expression does wait for
    /// the loop to end, so it is an error to do that while the device's stream is being captured.
    ///
    /// ```
    /// use kernelsmith::{Loop, map, prelude::*};
    ///
    /// let start = Device::auto()?.full([], 27u64)?;
    /// let collatz = Loop::new(usize::MAX, &start, |n, _| map!(n, |n| if n % 2 == 0 { n / 2 } else { 3 * n + 1 }));
    /// assert_eq!(collatz.until(|n, _| map!(n, |n| n == 1)).value()?, (1, 111));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn until<Stops: Operand<bool> + 'a>(
        self,
        test: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Stops,
    ) -> Expr<'a, (S::Value, usize)> {
        self.extended(|plain, initial, _| {
            plain.with_test(described::<S, _, _>(&initial, test)?)?.start_from(initial, Components::new())
        })
    }

    /// Records a value after each step. It gives the final state, and a *trace* that has a row for each step.
    ///
    /// The closure sees the state after a step, with that step's number. Its value may have any shape, and a tuple gives
    /// a trace for each member. Probes of a few cells leave the loop blocked in time.
    ///
    /// ```
    /// use kernelsmith::{Loop, prelude::*};
    ///
    /// let start = Device::auto()?.array([2], &[1, 5])?;
    /// let (_, trace) = Loop::new(3, &start, |x, _| x * 2).record(|x, _| x.index_axis(0, 1)).run()?;
    /// assert_eq!(trace.to_vec()?, [10, 20, 40]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn record<R: Value, Row: Operand<R> + 'a>(
        self,
        value: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Row,
    ) -> Expr<'a, (S::Value, R)> {
        self.record_every(1, value)
    }

    /// As [`Loop::record`], but only after each `every` steps, so that the trace has `steps / every` rows.
    ///
    /// The value is computed at those steps alone. The steps between them can be blocked in time, whatever it is.
    ///
    /// ```
    /// use kernelsmith::{Loop, prelude::*};
    ///
    /// let start = Device::auto()?.array([2], &[0, 100])?;
    /// let (last, frames) = Loop::new(25, &start, |x, _| x + 1).record_every(10, |x, _| x).run()?;
    /// assert_eq!((frames.shape(), frames.to_vec()?), (&[2, 2][..], vec![10, 110, 20, 120]));
    /// assert_eq!(last.to_vec()?, [25, 125]);
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn record_every<R: Value, Row: Operand<R> + 'a>(
        self,
        every: usize,
        value: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Row,
    ) -> Expr<'a, (S::Value, R)> {
        self.extended(|plain, initial, step| {
            let whole = plain.with_record(described::<S, _, _>(&initial, value)?, every)?;
            segments::start_recording(whole, initial, step)
        })
    }

    /// Does both [`Loop::record_every`] and [`Loop::until`]. It gives the final state, the trace, and the number of steps.
    ///
    /// The trace has the rows that reaching the limit would fill. Those past the last step hold `blank`.
    ///
    /// ```
    /// use kernelsmith::{Loop, map, prelude::*};
    ///
    /// let start = Device::auto()?.full([], 40)?;
    /// let halving = Loop::new(5, &start, |x, _| x / 2);
    /// let (_, trace, steps) = halving.record_until(1, -1, |x, _| x, |x, _| map!(x, |x| x % 2 == 1)).run()?;
    /// assert_eq!((trace.to_vec()?, steps.to_vec()?), (vec![20, 10, 5, -1, -1], vec![3]));
    /// # Ok::<(), kernelsmith::Error>(())
    /// ```
    pub fn record_until<R: Value, Row: Operand<R> + 'a, Stops: Operand<bool> + 'a>(
        self,
        every: usize,
        blank: R,
        value: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Row,
        test: impl FnOnce(S::Placeholders, Expr<'a, usize>) -> Stops,
    ) -> Expr<'a, (S::Value, R, usize)> {
        self.extended(|plain, initial, _| {
            let mut blanks = Operands::new();
            blank.collect_constants(&mut blanks);
            let recording = plain.with_record(described::<S, _, _>(&initial, value)?, every)?;
            recording.with_test(described::<S, _, _>(&initial, test)?)?.start_from(initial, blanks.finish()?)
        })
    }

    /// `finish` is given the plain loop, the initial state, and a way to describe the step again.
    fn extended<T>(
        self,
        finish: impl FnOnce(Iteration, Components, segments::Step) -> Result<Components>,
    ) -> Expr<'a, T> {
        let Self { steps, initial, step, .. } = self;
        let step = |state, number| {
            Operands::of(step(S::placeholders(Expr::of_components(Ok(state))), Expr::of_node(Ok(number))))
        };
        Expr::of_components(
            Operands::of(initial)
                .and_then(|initial| finish(Iteration::new(steps, Closure::new(&initial, step)?)?, initial, &step)),
        )
    }
}

impl<S, Step> fmt::Debug for Loop<'_, S, Step> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loop").field("steps", &self.steps).finish_non_exhaustive()
    }
}
