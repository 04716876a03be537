//! Ranks values of any scalar type by their bits.

use kernelsmith_codegen::types::Scalar;

/// Maps a value's bits to an integer of the same width that is lower for a better value.
#[derive(Clone, Copy)]
pub struct Order {
    infinity: Option<u64>,
    flipped: u64,
}

impl Order {
    pub fn new(scalar: Scalar, largest: bool) -> Self {
        let sign = 1 << (8 * scalar.size() - 1);
        let flipped = if scalar.is_signed() { sign } else { 0 } ^ if largest { u64::MAX } else { 0 };
        Self { infinity: scalar.infinity(), flipped }
    }
}

/// The bits of a value. Ranks are found at the value's own width, so that a vector holds as many as it can.
pub trait Bits: Copy + Ord + Send + Sync + Into<u64> {
    /// An integer with room for a rank and then a byte.
    type Key: Copy + Ord + Into<u128>;
    const WORST_KEY: Self::Key;

    fn rank(self, order: Order) -> Self;
    /// The value that has this rank. That of the zeros gives the positive one, and that of the NaNs gives one of them.
    fn unranked(self, order: Order) -> Self;
    /// Whether it is a NaN or a negative zero, whose bits its rank does not tell.
    fn is_lost_in_rank(self, order: Order) -> bool;
    fn saturating_from(rank: u64) -> Self;
    fn key(self, place: u8) -> Self::Key;
}

macro_rules! bits {
    ($($bits:ident $key:ident),*) => {$(
        impl Bits for $bits {
            type Key = $key;
            const WORST_KEY: $key = $key::MAX;

            #[inline(always)]
            fn rank(self, order: Order) -> Self {
                let (sign, magnitude) = (!(Self::MAX >> 1), self & Self::MAX >> 1);
                order.flipped as Self
                    ^ match order.infinity {
                        None => self,
                        Some(infinity) if magnitude > infinity as Self => Self::MAX,
                        Some(_) if self == magnitude => sign + magnitude,
                        Some(_) => sign - magnitude,
                    }
            }

            #[inline(always)]
            fn unranked(self, order: Order) -> Self {
                let (sign, rising) = (!(Self::MAX >> 1), self ^ order.flipped as Self);
                match order.infinity {
                    None => rising,
                    Some(_) if rising >= sign => rising - sign,
                    Some(_) => sign | (sign - rising),
                }
            }

            #[inline(always)]
            fn is_lost_in_rank(self, order: Order) -> bool {
                let (sign, magnitude) = (!(Self::MAX >> 1), self & Self::MAX >> 1);
                order.infinity.is_some_and(|infinity| (magnitude > infinity as Self) | (self == sign))
            }

            #[inline(always)]
            fn saturating_from(rank: u64) -> Self {
                rank.min(Self::MAX.into()) as Self
            }

            #[inline(always)]
            fn key(self, place: u8) -> $key {
                $key::from(self) << 8 | $key::from(place)
            }
        }
    )*};
}
bits!(u8 u32, u16 u32, u32 u64, u64 u128);

/// Evaluates an expression with `$bits` as the type of [`Bits`] that has this size.
macro_rules! by_width {
    ($size:expr, |$bits:ident| $body:expr) => {
        by_width!($size, $bits, $body; 1 u8, 2 u16, 4 u32, 8 u64)
    };
    ($size:expr, $bits:ident, $body:expr; $($bytes:literal $ty:ty),*) => {
        match $size {
            $($bytes => {
                type $bits = $ty;
                $body
            })*
            _ => unreachable!("no scalar has another size"),
        }
    };
}
pub(super) use by_width;
