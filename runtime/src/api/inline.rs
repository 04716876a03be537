//! What `map!` expands to.
//!
//! The macro writes two closures that capture nothing. One is the user's, and the other describes it. Such a closure has
//! no size and a type of its own, so that type can stand for the kernel, as the hidden struct of an attribute does.

use std::any::TypeId;
use std::marker::PhantomData;

use kernelsmith_codegen::Options;
use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::types::Type;

use super::call::Call;
use crate::ground::describe::Describe;
use crate::kernel::entry::{Fixed, Plain, Plainness, Pointwise};
use crate::kernel::registry::Declared;
use crate::kernel::rules::methods::{Impossible, Unproven};
use crate::kernel::rules::probes::Probe as TypeOf;
use crate::kernel::strands::Parameters;
use crate::{Element, Expr, Operand, Value};

/// The parts of a description that a closure cannot write, because it cannot name its own types.
pub struct Outline {
    pub identity: TypeId,
    pub parameters: Vec<Type>,
    pub result: Type,
}

/// A closure's parameters, as nested pairs.
pub trait Outlined: Parameters + 'static {
    fn push_types(types: &mut Vec<Type>);
}

impl Outlined for () {
    fn push_types(_: &mut Vec<Type>) {}
}

impl<First: Value + Describe, Rest: Outlined> Outlined for (First, Rest) {
    fn push_types(types: &mut Vec<Type>) {
        types.push(First::ty());
        Rest::push_types(types);
    }
}

/// The closure's operands as nested pairs, followed by what it captures. rustc infers `Types`, which has the type of
/// each parameter. `Earlier` says which of the operands before these are plain values.
pub trait Arguments<Types, Earlier> {
    /// This is `Types` again. It carries the bounds, so that rustc reports a bad operand only once.
    type Parameters: Outlined;
    type Fixed: Fixed;

    fn add_to<'a>(self, call: Call<'a, Earlier>) -> Call<'a, Self::Fixed>
    where
        Self: 'a;
}

impl<F: Fixed> Arguments<(), F> for () {
    type Parameters = ();
    type Fixed = F;

    fn add_to<'a>(self, call: Call<'a, F>) -> Call<'a, F>
    where
        Self: 'a,
    {
        call
    }
}

/// This is [`Operand`] with a second impl that never holds. With one alone, rustc would take anything that is no operand
/// for a plain value, and would then find mistakes in the closure too.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed where a kernel takes `{T}`",
    label = "expected a plain value, or an `&Array`, `ArrayView` or `Expr`",
    note = "borrow an array with `&`; element types are never converted for you"
)]
pub trait Supplies<T> {
    type Plainness: Plainness;

    fn add_to<'a, F: Fixed>(self, call: Call<'a, F>) -> Call<'a, (F, Self::Plainness)>
    where
        Self: 'a;
}

#[diagnostic::do_not_recommend]
impl<T: Value, O: Operand<T>> Supplies<T> for O {
    type Plainness = O::Plainness;

    fn add_to<'a, F: Fixed>(self, call: Call<'a, F>) -> Call<'a, (F, O::Plainness)>
    where
        Self: 'a,
    {
        call.operand(self)
    }
}

#[diagnostic::do_not_recommend]
impl<O: Impossible> Supplies<Unproven> for O {
    type Plainness = Plain<false>;

    fn add_to<'a, F: Fixed>(self, _: Call<'a, F>) -> Call<'a, (F, Plain<false>)>
    where
        Self: 'a,
    {
        unreachable!("no type is `Impossible`")
    }
}

impl<T: Storable, Types, F: Fixed, O: Supplies<T>, Rest> Arguments<(T, Types), F> for (O, Rest)
where
    Rest: Arguments<Types, (F, O::Plainness)>,
{
    type Parameters = (T, Rest::Parameters);
    type Fixed = Rest::Fixed;

    fn add_to<'a>(self, call: Call<'a, F>) -> Call<'a, Self::Fixed>
    where
        Self: 'a,
    {
        self.1.add_to(self.0.add_to(call))
    }
}

/// A captured value, and the arguments after it. Unlike an operand, it means to the kernel what it means to Rust.
pub struct Captured<T, Rest>(pub T, pub Rest);

#[diagnostic::on_unimplemented(
    message = "a kernel cannot capture `{Self}`",
    label = "not a number, `bool`, fixed array, `Option` or derived type",
    note = "give an array as an operand, with a parameter of its own; write `*` before a reference"
)]
pub trait Capturable: Element {}

#[diagnostic::do_not_recommend]
impl<T: Element> Capturable for T {}

impl<T: Capturable, Types, F: Fixed, Rest> Arguments<(T, Types), F> for Captured<T, Rest>
where
    Rest: Arguments<Types, (F, Plain<true>)>,
{
    type Parameters = (T, Rest::Parameters);
    type Fixed = Rest::Fixed;

    fn add_to<'a>(self, call: Call<'a, F>) -> Call<'a, Self::Fixed>
    where
        Self: 'a,
    {
        self.1.add_to(call.operand::<T, T>(self.0))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be stored in an array",
    label = "not a number, `bool`, tuple, fixed array, derived type or `Option` of an element",
    note = "for a struct or enum of your own, add `#[derive(Clone, Copy, Element)]`"
)]
pub trait Storable: Value + Describe {}

#[diagnostic::do_not_recommend]
impl<T: Value + Describe> Storable for T {}

/// The kernel whose function is the closure `F`, and whose description is given by the closure `D`.
struct Kernel<const DEBUG: bool, P, R, F, D>(PhantomData<fn(P, F, D) -> R>);

/// Makes another value of a closure that [`closure`] was given.
#[inline(always)]
fn remade<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a kernel cannot capture a variable for the message of an assertion") };
    // SAFETY: the type has no bytes, and this is a copy of a value of it that has existed.
    unsafe { std::mem::zeroed() }
}

impl<const DEBUG: bool, P: Parameters, R: Value, F: Fn(P) -> R + Copy, D> Pointwise for Kernel<DEBUG, P, R, F, D> {
    type Arguments = P;
    type Output = R;

    #[inline(always)]
    fn call(arguments: P) -> R {
        remade::<F>()(arguments)
    }
}

// SAFETY: only `Closure::apply` uses this type, and its caller promises that `D` describes `F`. No parameter is a view.
unsafe impl<const DEBUG: bool, P: Outlined, R: Storable, F: 'static, D> Declared for Kernel<DEBUG, P, R, F, D>
where
    D: Fn(TypeOf<P>, TypeOf<R>, Outline) -> Description + Copy + 'static,
{
    const OPTIONS: Options = Options { radius: None, fast_math: false };
    const DEBUG: bool = DEBUG;
    const DESCRIBE: fn() -> Description = || {
        let mut parameters = Vec::new();
        P::push_types(&mut parameters);
        remade::<D>()([], [], Outline { identity: TypeId::of::<Self>(), parameters, result: R::ty() })
    };
}

/// A call that has everything but the promise that [`Closure::apply`] asks for.
pub struct Closure<'a, Plainness, R> {
    call: Call<'a, Plainness>,
    apply: unsafe fn(Call<'a, Plainness>) -> Expr<'a, R>,
}

/// rustc checks the arguments in order, so the operands give the closures their types. The description comes before the
/// function, since its proofs hold only if it knows no more about those types than the function does.
pub fn closure<'a, const DEBUG: bool, Types, A, R, D, F>(arguments: A, _: D, _: F) -> Closure<'a, A::Fixed, R>
where
    A: Arguments<Types, ()> + 'a,
    R: Storable,
    D: Fn(TypeOf<A::Parameters>, TypeOf<R>, Outline) -> Description + Copy + 'static,
    F: Fn(A::Parameters) -> R + Copy + 'static,
{
    Closure { call: arguments.add_to(Call::new()), apply: Call::apply::<Kernel<DEBUG, A::Parameters, R, F, D>, R> }
}

impl<'a, Plainness, R> Closure<'a, Plainness, R> {
    /// # Safety
    /// The first closure that [`closure`] was given describes the second.
    pub unsafe fn apply(self) -> Expr<'a, R> {
        // SAFETY: the caller's promise, and the operands have given the parameters their types.
        unsafe { (self.apply)(self.call) }
    }
}

/// Gives the copy of a closure's body the result type of the closure itself.
pub fn returning<R>(_: TypeOf<R>, _: impl FnOnce() -> R) {}
