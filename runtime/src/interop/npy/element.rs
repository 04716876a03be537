//! The element types of `.npy` files, and their bytes.

use std::io::{Read, Write};

use half::f16;
use ndarray_npy::npy::header::{Header, Layout};
use ndarray_npy::{ReadDataError, ReadableElement, WritableElement};
use num_complex::Complex;

use super::Attempt;
use crate::Element;

/// What a `.npy` file can hold: `bool`, an integer, `half::f16`, `f32`, `f64`, or a `Complex` of `f32` or `f64`.
///
/// `usize` is NumPy's `uint64`, and `isize` is its `int64`. NumPy has no `bf16`.
/// Needs the feature `npy`. This trait is sealed.
pub trait NpyElement: Element + Format {}

/// Users cannot name this trait. It seals [`NpyElement`], and keeps ndarray-npy out of the public bounds.
pub trait Format: Sized {
    /// The type's name in messages.
    #[doc(hidden)]
    const __NAME: &str;

    /// Reads `count` elements, which must be all that the source holds.
    #[doc(hidden)]
    fn __decode(source: &mut dyn Read, header: &Header, count: usize) -> Result<Vec<Self>, ReadDataError>;

    /// The header of a file that has its elements in row-major order.
    #[doc(hidden)]
    fn __header(shape: &[usize]) -> Attempt<Header>;

    #[doc(hidden)]
    fn __encode(sink: &mut dyn Write, elements: &[Self]) -> Attempt;
}

/// Elements are converted this many at a time, so that the array is never held twice.
pub(super) const CHUNK: usize = 8192;

fn header_for<T: WritableElement>(shape: &[usize]) -> Header {
    Header { type_descriptor: T::type_descriptor(), layout: Layout::Standard, shape: shape.into() }
}

/// These are the types that ndarray-npy knows.
macro_rules! known {
    ($($ty:ty),*) => {$(
        impl NpyElement for $ty {}

        impl Format for $ty {
            const __NAME: &str = stringify!($ty);

            #[inline]
            fn __decode(source: &mut dyn Read, header: &Header, count: usize) -> Result<Vec<Self>, ReadDataError> {
                Self::read_to_end_exact_vec(source, &header.type_descriptor, count)
            }

            #[inline]
            fn __header(shape: &[usize]) -> Attempt<Header> {
                Ok(header_for::<Self>(shape))
            }

            #[inline]
            fn __encode(sink: &mut dyn Write, elements: &[Self]) -> Attempt {
                Ok(Self::write_slice(elements, sink)?)
            }
        }
    )*};
}
known!(bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, f64, Complex<f32>, Complex<f64>);

/// Each of these passes through ndarray-npy as a known type of the same width. `$code` is its own dtype without the
/// byte order, and `$known_code` is that of the known type.
macro_rules! converted {
    ($($ty:ident $code:literal as $known:ident $known_code:literal, $from_known:expr, $to_known:expr;)*) => {$(
        impl NpyElement for $ty {}

        impl Format for $ty {
            const __NAME: &str = stringify!($ty);

            #[inline]
            fn __decode(source: &mut dyn Read, header: &Header, count: usize) -> Result<Vec<Self>, ReadDataError> {
                let dtype = &header.type_descriptor;
                let byte_order = dtype.as_string().and_then(|text| text.strip_suffix($code));
                let known_dtype = byte_order.and_then(|order| format!("'{order}{}'", $known_code).parse().ok());
                let known_dtype = known_dtype.ok_or_else(|| ReadDataError::WrongDescriptor(dtype.clone()))?;
                Ok($known::read_to_end_exact_vec(source, &known_dtype, count)?.into_iter().map($from_known).collect())
            }

            #[inline]
            fn __header(shape: &[usize]) -> Attempt<Header> {
                Ok(Header { type_descriptor: concat!("'<", $code, "'").parse()?, ..header_for::<$known>(shape) })
            }

            #[inline]
            fn __encode(sink: &mut dyn Write, elements: &[Self]) -> Attempt {
                for chunk in elements.chunks(CHUNK) {
                    $known::write_slice(&Vec::from_iter(chunk.iter().copied().map($to_known)), &mut *sink)?;
                }
                Ok(())
            }
        }
    )*};
}
converted! {
    f16 "f2" as u16 "u2", f16::from_bits, f16::to_bits;
    usize "u8" as u64 "u8", |known| known as usize, |own| own as u64;
    isize "i8" as i64 "i8", |known| known as isize, |own| own as i64;
}
