//! The host's side of [`math::cast`](crate::math::cast).

use half::{bf16, f16};

/// This holds any scalar exactly, so a cast from it gives the same result as a cast from the original scalar.
pub enum Wide {
    Signed(i64),
    Unsigned(u64),
    Single(f32),
    Double(f64),
}

/// Users cannot name this, and so cannot bring it into scope.
pub trait Convert: Sized {
    #[doc(hidden)]
    fn __widen(self) -> Wide;

    #[doc(hidden)]
    fn __cast<From: Convert>(value: From) -> Self;
}

macro_rules! convert {
    ($($($ty:ident)*: $variant:ident, |$value:ident| $narrowed:expr;)*) => {$($(
        impl Convert for $ty {
            #[inline(always)]
            fn __widen(self) -> Wide {
                Wide::$variant(self as _)
            }

            convert!(@cast $value $narrowed);
        }
    )*)*};
    (@cast $value:ident $narrowed:expr) => {
        #[inline(always)]
        fn __cast<From: Convert>(value: From) -> Self {
            match value.__widen() {
                Wide::Signed($value) => $narrowed,
                Wide::Unsigned($value) => $narrowed,
                Wide::Single($value) => $narrowed,
                Wide::Double($value) => $narrowed,
            }
        }
    };
}

convert! {
    bool: Unsigned, |value| value as f64 != 0.0;
    i8 i16 i32 i64 isize: Signed, |value| value as Self;
    u8 u16 u32 u64 usize: Unsigned, |value| value as Self;
    f32: Single, |value| value as Self;
    f64: Double, |value| value as Self;
}

macro_rules! halves {
    ($($ty:ident)*) => {$(
        impl Convert for $ty {
            #[inline(always)]
            fn __widen(self) -> Wide {
                Wide::Single(self.to_f32())
            }

            convert!(@cast value Self::from_f32(value as f32));
        }
    )*};
}
halves!(f16 bf16);
