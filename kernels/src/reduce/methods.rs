//! The reductions, as methods.

use kernelsmith::AnyFloat;
use kernelsmith::prelude::*;

use super::Over;

mod sealed {
    pub trait Sealed {}
}

macro_rules! methods {
    ($($function:ident $function_over:ident($($parameter:ident)?): $bound:ident -> $result:ty;)*) => {$(
        #[doc = concat!("The [`", stringify!($function), "`](super::", stringify!($function), ") of every element, with rank 0.")]
        fn $function(self $(, $parameter: usize)?) -> Expr<'a, $result>
        where
            T: $bound,
        {
            self.$function_over(Over::All $(, $parameter)?)
        }

        #[doc = concat!("The [`", stringify!($function), "`](super::", stringify!($function), ") over some axes.")]
        fn $function_over(self, over: Over $(, $parameter: usize)?) -> Expr<'a, $result>
        where
            T: $bound,
        {
            super::$function(self, over $(, $parameter)?)
        }
    )*};
}

/// The functions of this module, as methods of arrays, views and expressions. This trait is sealed.
///
/// ```
/// use kernelsmith::prelude::*;
/// use kernelsmith_kernels::reduce::{Over, Reduce};
///
/// let x = Device::auto()?.array([2, 2], &[1.0, 3.0, 8.0, 4.0])?;
/// assert_eq!((&x * &x).sum().value()?, 90.0);
/// assert_eq!((&x - x.mean_over(Over::KeepAxis(1))).run()?.to_vec()?, [-1.0, 1.0, 2.0, -2.0]);
/// # Ok::<(), kernelsmith::Error>(())
/// ```
pub trait Reduce<'a, T: Scalar>: Operand<T> + Sized + sealed::Sealed + 'a {
    methods! {
        sum sum_over(): Number -> T;
        product product_over(): Number -> T;
        mean mean_over(): AnyFloat -> T;
        variance variance_over(ddof): AnyFloat -> T;
        min min_over(): Scalar -> T;
        max max_over(): Scalar -> T;
        argmin argmin_over(): Scalar -> usize;
        argmax argmax_over(): Scalar -> usize;
    }

    /// The [`cumulative_sum`](super::cumulative_sum) along an axis.
    fn cumulative_sum(self, axis: usize) -> Expr<'a, T>
    where
        T: Number,
    {
        super::cumulative_sum(self, axis)
    }

    /// The [`softmax`](super::softmax()) along an axis.
    fn softmax(self, axis: usize) -> Expr<'a, T>
    where
        T: AnyFloat,
    {
        super::softmax(self, axis)
    }
}

macro_rules! operands {
    ($($operand:ty),*) => {$(
        impl<'a, T> sealed::Sealed for $operand {}
        impl<'a, T: Scalar> Reduce<'a, T> for $operand {}
    )*};
}
operands!(&'a Array<T>, ArrayView<'a, T>, &'a ArrayView<'_, T>, Expr<'a, T>, &'a Expr<'_, T>);
