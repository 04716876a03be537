//! The one table of operations. `row.rs` explains its columns.
//!
//! To add a method, add its row here. Unless the row names an operator or a function of CUDA's library,
//! also write its support function in `cuda/support`, for each class of type that has it.

use Operation::{
    AddOverflows, BoundsCross, DivOverflows, DividesByZero, IsNegative, LacksLogarithm, MulOverflows, NegOverflows,
    NextPowerOverflows, PowOverflows, ShiftOverflows, SubOverflows,
};

use super::row::IntegerOperator::{FullWidth, FullWidthUnsigned, Never, PositiveDivisor};
use super::row::{Check, DIVISION_COST, Form, Row, SERIES_COST, comparison, internal, lowered_away, method, operator};
use super::types::Kind::{
    Array, Bool, Complex, ComplexByReference, Float, FloatBits, Half, NewComplex, Signed, Unsigned, View,
    ViewByReference, WindowByReference,
};
use super::types::Slot::{AnyInteger, Coordinates, Exactly, Own, OwnOrPart, Pair, Part};
use super::types::{Kind, Signature, Slot};
use crate::site::Failure;
use crate::types::Scalar;

const INTEGERS: &[Kind] = &[Signed, Unsigned];
const BITS: &[Kind] = &[Bool, Signed, Unsigned];
const ORDERED: &[Kind] = &[Kind::Ord, Float, Half];
const NUMBERS: &[Kind] = &[Signed, Unsigned, Float, Half, Complex];

const fn takes(operands: &'static [Slot], result: Slot) -> Signature {
    Signature::new(operands, result)
}

const BOOL: Slot = Exactly(Scalar::Bool);
const U32: Slot = Exactly(Scalar::U32);
const UNARY: Signature = takes(&[Own], Own);
const BINARY: Signature = takes(&[Own, Own], Own);
const TERNARY: Signature = takes(&[Own, Own, Own], Own);
const ARITHMETIC: Signature = takes(&[OwnOrPart, OwnOrPart], Own);
const OVERFLOWING: Signature = takes(&[Own, Own], Pair(&[Own, BOOL]));
const WITH_U32: Signature = takes(&[Own, U32], Own);
const WITH_SIGNED: Signature = takes(&[Own, Slot::Signed], Own);
const WITH_UNSIGNED: Signature = takes(&[Own, Slot::Unsigned], Own);
const COUNT: Signature = takes(&[Own], U32);
const TEST: Signature = takes(&[Own], BOOL);
const RELATION: Signature = Signature::RELATION;

/// A check that rustc makes only in a build with `overflow-checks`.
const fn overflow(predicate: Operation) -> Check {
    Check { predicate, failure: Failure::Overflow, is_optional: true }
}

const fn bad_argument(predicate: Operation) -> Check {
    Check { predicate, failure: Failure::Argument, is_optional: false }
}

const fn checked(operation: Operation, name: &'static str, kinds: &'static [Kind]) -> Row {
    lowered_away(Form::Checked(operation), name, kinds)
}

const BY_ZERO: Check = Check { predicate: DividesByZero, failure: Failure::DivisionByZero, is_optional: false };
/// Dividing the least integer by -1 panics in every build.
const DIVISION: &[Check] = &[BY_ZERO, Check { is_optional: false, ..overflow(DivOverflows) }];

macro_rules! table {
    ($($(#[$note:meta])* $variant:ident = $row:expr,)*) => {
        /// An operator or method of the kernel language, or a predicate that tells whether one would panic.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Operation {
            $($(#[$note])* $variant,)*
        }

        impl Operation {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant,)*];

            pub(super) fn row(self) -> &'static Row {
                static ROWS: &[Row] = &[$($row,)*];
                &ROWS[self as usize]
            }
        }
    };
}

table! {
    // Operators.
    Add = operator("add", NUMBERS, ARITHMETIC)
        .checks(&[overflow(AddOverflows)]).tracked().symbol("+", FullWidthUnsigned).wraps(),
    Sub = operator("sub", NUMBERS, ARITHMETIC)
        .checks(&[overflow(SubOverflows)]).tracked().symbol("-", FullWidthUnsigned).wraps(),
    Mul = operator("mul", NUMBERS, ARITHMETIC)
        .checks(&[overflow(MulOverflows)]).tracked().symbol("*", FullWidthUnsigned).wraps(),
    Div = operator("div", NUMBERS, ARITHMETIC)
        .checks(DIVISION).tracked().cost(DIVISION_COST).symbol("/", PositiveDivisor).wraps().fast("__fdividef"),
    Rem = operator("rem", NUMBERS, ARITHMETIC)
        .checks(DIVISION).tracked().cost(DIVISION_COST).symbol("%", PositiveDivisor).wraps().library("fmod"),
    Neg = operator("neg", &[Signed, Float, Half, Complex], UNARY)
        .checks(&[overflow(NegOverflows)]).tracked_unless_through_trait().sees_nan_bits().wraps(),
    Not = operator("not", BITS, UNARY).bool_symbol("!"),
    BitAnd = operator("bitand", BITS, BINARY).symbol("&", FullWidth).bool_symbol("&&"),
    BitOr = operator("bitor", BITS, BINARY).symbol("|", FullWidth).bool_symbol("||"),
    BitXor = operator("bitxor", BITS, BINARY).symbol("^", FullWidth).bool_symbol("!="),
    Shl = operator("shl", INTEGERS, takes(&[Own, AnyInteger], Own))
        .checks(&[overflow(ShiftOverflows)]).tracked_unless_through_trait().wraps(),
    Shr = operator("shr", INTEGERS, takes(&[Own, AnyInteger], Own))
        .checks(&[overflow(ShiftOverflows)]).tracked_unless_through_trait().wraps(),
    /// `&&`, when its right side has no effect and cannot fail.
    And = operator("and", &[Bool], BINARY).bool_symbol("&&"),
    /// `||`, when its right side has no effect and cannot fail.
    Or = operator("or", &[Bool], BINARY).bool_symbol("||"),
    Eq = comparison("eq", "=="),
    Ne = comparison("ne", "!="),
    Lt = comparison("lt", "<"),
    Le = comparison("le", "<="),
    Gt = comparison("gt", ">"),
    Ge = comparison("ge", ">="),

    // Methods that integers and floats share.
    Abs = method("abs", &[Signed, Float], UNARY).checks(&[overflow(NegOverflows)]).sees_nan_bits().wraps(),
    Clamp = method("clamp", ORDERED, TERNARY).checks(&[bad_argument(BoundsCross)]).sees_nan_bits(),
    DivEuclid = method("div_euclid", &[Signed, Unsigned, Float], BINARY)
        .checks(DIVISION).tracked().cost(DIVISION_COST).wraps(),
    RemEuclid = method("rem_euclid", &[Signed, Unsigned, Float], BINARY)
        .checks(DIVISION).tracked().cost(DIVISION_COST).wraps(),
    Max = method("max", ORDERED, BINARY).bool_symbol("||").library("fmax"),
    Min = method("min", ORDERED, BINARY).bool_symbol("&&").library("fmin"),
    Midpoint = method("midpoint", &[Signed, Unsigned, Float], BINARY),
    Signum = method("signum", &[Signed, Float, Half], UNARY),

    // Methods of every integer.
    AbsDiff = method("abs_diff", INTEGERS, takes(&[Own, Own], Slot::Unsigned)),
    CountOnes = method("count_ones", INTEGERS, COUNT),
    CountZeros = method("count_zeros", INTEGERS, COUNT),
    LeadingOnes = method("leading_ones", INTEGERS, COUNT),
    LeadingZeros = method("leading_zeros", INTEGERS, COUNT),
    TrailingOnes = method("trailing_ones", INTEGERS, COUNT),
    TrailingZeros = method("trailing_zeros", INTEGERS, COUNT),
    Ilog2 = method("ilog2", INTEGERS, COUNT).checks(&[bad_argument(LacksLogarithm)]).tracked(),
    Isqrt = method("isqrt", INTEGERS, UNARY).checks(&[bad_argument(IsNegative)]).cost(DIVISION_COST),
    OverflowingAdd = method("overflowing_add", INTEGERS, OVERFLOWING),
    OverflowingMul = method("overflowing_mul", INTEGERS, OVERFLOWING),
    OverflowingSub = method("overflowing_sub", INTEGERS, OVERFLOWING),
    Pow = method("pow", INTEGERS, WITH_U32).checks(&[overflow(PowOverflows)]).cost(SERIES_COST).wraps(),
    ReverseBits = method("reverse_bits", INTEGERS, UNARY),
    SwapBytes = method("swap_bytes", INTEGERS, UNARY),
    RotateLeft = method("rotate_left", INTEGERS, WITH_U32),
    RotateRight = method("rotate_right", INTEGERS, WITH_U32),
    SaturatingAdd = method("saturating_add", INTEGERS, BINARY),
    SaturatingMul = method("saturating_mul", INTEGERS, BINARY),
    SaturatingSub = method("saturating_sub", INTEGERS, BINARY),
    SaturatingDiv = method("saturating_div", INTEGERS, BINARY).checks(&[BY_ZERO]).cost(DIVISION_COST),
    SaturatingPow = method("saturating_pow", INTEGERS, WITH_U32).cost(SERIES_COST),
    WrappingAdd = method("wrapping_add", INTEGERS, BINARY).symbol("+", FullWidthUnsigned),
    WrappingSub = method("wrapping_sub", INTEGERS, BINARY).symbol("-", FullWidthUnsigned),
    WrappingMul = method("wrapping_mul", INTEGERS, BINARY).symbol("*", FullWidthUnsigned),
    WrappingDiv = method("wrapping_div", INTEGERS, BINARY)
        .checks(&[BY_ZERO]).cost(DIVISION_COST).symbol("/", PositiveDivisor),
    WrappingRem = method("wrapping_rem", INTEGERS, BINARY)
        .checks(&[BY_ZERO]).cost(DIVISION_COST).symbol("%", PositiveDivisor),
    WrappingDivEuclid = method("wrapping_div_euclid", INTEGERS, BINARY).checks(&[BY_ZERO]).cost(DIVISION_COST),
    WrappingRemEuclid = method("wrapping_rem_euclid", INTEGERS, BINARY).checks(&[BY_ZERO]).cost(DIVISION_COST),
    WrappingNeg = method("wrapping_neg", INTEGERS, UNARY),
    WrappingPow = method("wrapping_pow", INTEGERS, WITH_U32).cost(SERIES_COST),
    WrappingShl = method("wrapping_shl", INTEGERS, WITH_U32),
    WrappingShr = method("wrapping_shr", INTEGERS, WITH_U32),

    // Methods of signed integers.
    CastUnsigned = method("cast_unsigned", &[Signed], takes(&[Own], Slot::Unsigned)),
    UnsignedAbs = method("unsigned_abs", &[Signed], takes(&[Own], Slot::Unsigned)),
    IsNegative = method("is_negative", &[Signed], TEST),
    IsPositive = method("is_positive", &[Signed], TEST),
    SaturatingAbs = method("saturating_abs", &[Signed], UNARY),
    SaturatingNeg = method("saturating_neg", &[Signed], UNARY),
    WrappingAbs = method("wrapping_abs", &[Signed], UNARY),
    SaturatingAddUnsigned = method("saturating_add_unsigned", &[Signed], WITH_UNSIGNED),
    SaturatingSubUnsigned = method("saturating_sub_unsigned", &[Signed], WITH_UNSIGNED),
    WrappingAddUnsigned = method("wrapping_add_unsigned", &[Signed], WITH_UNSIGNED),
    WrappingSubUnsigned = method("wrapping_sub_unsigned", &[Signed], WITH_UNSIGNED),

    // Methods of unsigned integers.
    CastSigned = method("cast_signed", &[Unsigned], takes(&[Own], Slot::Signed)),
    DivCeil = method("div_ceil", &[Unsigned], BINARY).checks(&[BY_ZERO]).tracked().cost(DIVISION_COST),
    IsMultipleOf = method("is_multiple_of", &[Unsigned], RELATION),
    IsPowerOfTwo = method("is_power_of_two", &[Unsigned], TEST),
    NextPowerOfTwo = method("next_power_of_two", &[Unsigned], UNARY).checks(&[overflow(NextPowerOverflows)]),
    SaturatingAddSigned = method("saturating_add_signed", &[Unsigned], WITH_SIGNED),
    SaturatingSubSigned = method("saturating_sub_signed", &[Unsigned], WITH_SIGNED),
    WrappingAddSigned = method("wrapping_add_signed", &[Unsigned], WITH_SIGNED),
    WrappingSubSigned = method("wrapping_sub_signed", &[Unsigned], WITH_SIGNED),

    // Methods of floats that give the same bits everywhere.
    Ceil = method("ceil", &[Float], UNARY).library("ceil"),
    Floor = method("floor", &[Float], UNARY).library("floor"),
    Round = method("round", &[Float], UNARY).library("round"),
    Trunc = method("trunc", &[Float], UNARY).library("trunc"),
    RoundTiesEven = method("round_ties_even", &[Float], UNARY).library("rint"),
    Copysign = method("copysign", &[Float, Half], BINARY).sees_nan_bits(),
    Fract = method("fract", &[Float], UNARY),
    Recip = method("recip", &[Float], UNARY),
    ToDegrees = method("to_degrees", &[Float], UNARY),
    ToRadians = method("to_radians", &[Float], UNARY),
    FromBits = method("from_bits", &[FloatBits, Half], takes(&[Slot::Unsigned], Own)),
    ToBits = method("to_bits", &[FloatBits, Half], takes(&[Own], Slot::Unsigned)).sees_nan_bits(),
    IsFinite = method("is_finite", &[Float, Half, Complex], TEST),
    IsNan = method("is_nan", &[Float, Half, Complex], TEST),
    IsInfinite = method("is_infinite", &[Float, Half], TEST),
    IsNormal = method("is_normal", &[Float, Half], TEST),
    IsSignNegative = method("is_sign_negative", &[Float, Half], TEST).sees_nan_bits(),
    IsSignPositive = method("is_sign_positive", &[Float, Half], TEST).sees_nan_bits(),
    IsSubnormal = method("is_subnormal", &[Float], TEST),
    MulAdd = method("mul_add", &[Float], TERNARY).library("fma"),
    NextDown = method("next_down", &[Float], UNARY).sees_nan_bits(),
    NextUp = method("next_up", &[Float], UNARY).sees_nan_bits(),
    Sqrt = method("sqrt", &[Float], UNARY).cost(DIVISION_COST).library("sqrt").fast("ks::float_fast_sqrt"),

    // Methods of floats whose last bits Rust leaves to the platform.
    Acos = method("acos", &[Float], UNARY).approximate().library("acos"),
    Acosh = method("acosh", &[Float], UNARY).approximate().library("acosh"),
    Asin = method("asin", &[Float], UNARY).approximate().library("asin"),
    Asinh = method("asinh", &[Float], UNARY).approximate().library("asinh"),
    Atan = method("atan", &[Float], UNARY).approximate().library("atan"),
    Atanh = method("atanh", &[Float], UNARY).approximate().library("atanh"),
    Cbrt = method("cbrt", &[Float], UNARY).approximate().library("cbrt"),
    Cosh = method("cosh", &[Float], UNARY).approximate().library("cosh"),
    Exp2 = method("exp2", &[Float], UNARY).approximate().library("exp2"),
    Sinh = method("sinh", &[Float], UNARY).approximate().library("sinh"),
    Tanh = method("tanh", &[Float], UNARY).approximate().library("tanh"),
    Cos = method("cos", &[Float], UNARY).approximate().library("cos").fast("__cosf"),
    Log10 = method("log10", &[Float], UNARY).approximate().library("log10").fast("__log10f"),
    Log2 = method("log2", &[Float], UNARY).approximate().library("log2").fast("__log2f"),
    Sin = method("sin", &[Float], UNARY).approximate().library("sin").fast("__sinf"),
    Tan = method("tan", &[Float], UNARY).approximate().library("tan").fast("__tanf"),
    Atan2 = method("atan2", &[Float], BINARY).approximate().library("atan2"),
    Hypot = method("hypot", &[Float], BINARY).approximate().library("hypot"),
    Exp = method("exp", &[Float, Complex], UNARY).approximate().library("exp").fast("__expf"),
    ExpM1 = method("exp_m1", &[Float], UNARY).approximate().library("expm1"),
    Ln = method("ln", &[Float, Complex], UNARY).approximate().library("log").fast("__logf"),
    Ln1p = method("ln_1p", &[Float], UNARY).approximate().library("log1p"),
    Log = method("log", &[Float], BINARY).approximate(),
    Powf = method("powf", &[Float], BINARY).approximate().library("pow"),
    Powi = method("powi", &[Float], takes(&[Own, Exactly(Scalar::I32)], Own)).approximate(),
    SinCos = method("sin_cos", &[Float], takes(&[Own], Pair(&[Own, Own]))).approximate(),

    // Methods of complex numbers.
    Arg = method("arg", &[Complex], takes(&[Own], Part)).approximate(),
    Norm = method("norm", &[Complex], takes(&[Own], Part)).approximate(),
    Conj = method("conj", &[ComplexByReference], UNARY),
    Inv = method("inv", &[ComplexByReference], UNARY),
    L1Norm = method("l1_norm", &[ComplexByReference], takes(&[Own], Part)),
    NormSqr = method("norm_sqr", &[ComplexByReference], takes(&[Own], Part)),
    Scale = method("scale", &[ComplexByReference], takes(&[Own, Part], Own)),
    Unscale = method("unscale", &[ComplexByReference], takes(&[Own, Part], Own)),

    // Methods of views and windows. An array's `len` and `is_empty` become constants.
    IsEmpty = method("is_empty", &[Array, ViewByReference], TEST),
    Len = method("len", &[Array, ViewByReference], takes(&[Own], Exactly(Scalar::Usize))),
    Position = method("position", &[WindowByReference], takes(&[Own], Coordinates)),
    Shape = method("shape", &[ViewByReference, WindowByReference], takes(&[Own], Coordinates)),

    // Calls that lowering turns into something else.
    /// It lists no types, because the macros prove that a call of it is std's in a way of its own.
    From = lowered_away(Form::Conversion, "from", &[]),
    /// It lists no types, for the same reason as `from`.
    Into = lowered_away(Form::Conversion, "into", &[]),
    Clone = lowered_away(Form::Conversion, "clone", &[Kind::Clone]),
    Of = lowered_away(Form::Conversion, "of", &[Float]),
    FromF32 = lowered_away(Form::Conversion, "from_f32", &[Half]),
    ToF32 = lowered_away(Form::Conversion, "to_f32", &[Float, Half]),
    ToF64 = lowered_away(Form::Conversion, "to_f64", &[Float, Half]),
    Cast = lowered_away(Form::Conversion, "__cast", &[Kind::Scalar]),
    At = lowered_away(Form::Construct, "at", &[View]),
    Radius = lowered_away(Form::Construct, "radius", &[WindowByReference]),
    New = lowered_away(Form::Construct, "new", &[NewComplex]),
    Iter = lowered_away(Form::IteratorSource, "iter", &[Array, Kind::Line]),

    // Methods of integers that give `None` where another operation would panic.
    CheckedAdd = checked(Operation::Add, "checked_add", INTEGERS),
    CheckedSub = checked(Operation::Sub, "checked_sub", INTEGERS),
    CheckedMul = checked(Operation::Mul, "checked_mul", INTEGERS),
    CheckedDiv = checked(Operation::Div, "checked_div", INTEGERS),
    CheckedRem = checked(Operation::Rem, "checked_rem", INTEGERS),
    CheckedNeg = checked(Operation::Neg, "checked_neg", INTEGERS),
    CheckedShl = checked(Operation::Shl, "checked_shl", INTEGERS),
    CheckedShr = checked(Operation::Shr, "checked_shr", INTEGERS),
    CheckedPow = checked(Operation::Pow, "checked_pow", INTEGERS),
    CheckedDivEuclid = checked(Operation::DivEuclid, "checked_div_euclid", INTEGERS),
    CheckedRemEuclid = checked(Operation::RemEuclid, "checked_rem_euclid", INTEGERS),
    CheckedIlog2 = checked(Operation::Ilog2, "checked_ilog2", INTEGERS),
    CheckedAbs = checked(Operation::Abs, "checked_abs", &[Signed]),
    CheckedIsqrt = checked(Operation::Isqrt, "checked_isqrt", &[Signed]),
    CheckedNextPowerOfTwo = checked(Operation::NextPowerOfTwo, "checked_next_power_of_two", &[Unsigned]),

    // Methods of `Option`, and those of `bool` that give one.
    Then = lowered_away(Form::Optional, "then", &[Bool]).closures(&[0]),
    ThenSome = lowered_away(Form::Optional, "then_some", &[Bool]),
    IsSome = lowered_away(Form::Optional, "is_some", &[Kind::OptionByReference]),
    IsNone = lowered_away(Form::Optional, "is_none", &[Kind::OptionByReference]),
    IsSomeAnd = lowered_away(Form::Optional, "is_some_and", &[Kind::Option]).closures(&[1]),
    IsNoneOr = lowered_away(Form::Optional, "is_none_or", &[Kind::Option]).closures(&[1]),
    Unwrap = lowered_away(Form::Optional, "unwrap", &[Kind::Option]),
    Expect = lowered_away(Form::Optional, "expect", &[Kind::Option]),
    UnwrapOr = lowered_away(Form::Optional, "unwrap_or", &[Kind::Option]),
    UnwrapOrDefault = lowered_away(Form::Optional, "unwrap_or_default", &[Kind::OptionOfScalar]),
    UnwrapOrElse = lowered_away(Form::Optional, "unwrap_or_else", &[Kind::Option]).closures(&[0]),
    MapOr = lowered_away(Form::Optional, "map_or", &[Kind::Option]).closures(&[1]),
    MapOrElse = lowered_away(Form::Optional, "map_or_else", &[Kind::Option]).closures(&[0, 1]),
    AndOption = lowered_away(Form::Optional, "and", &[Kind::Option]),
    AndThen = lowered_away(Form::Optional, "and_then", &[Kind::Option]).closures(&[1]),
    OrOption = lowered_away(Form::Optional, "or", &[Kind::Option]),
    OrElse = lowered_away(Form::Optional, "or_else", &[Kind::Option]).closures(&[0]),
    XorOption = lowered_away(Form::Optional, "xor", &[Kind::Option]),
    Filter = lowered_away(Form::Optional, "filter", &[Kind::Option]).closures(&[1]),
    Zip = lowered_away(Form::Optional, "zip", &[Kind::Option]),
    Copied = lowered_away(Form::Optional, "copied", &[Kind::OptionOfReference]),
    Flatten = lowered_away(Form::Optional, "flatten", &[Kind::OptionOfOption]),
    Take = lowered_away(Form::Optional, "take", &[Kind::OptionByMutable]),
    Replace = lowered_away(Form::Optional, "replace", &[Kind::OptionByMutable]),
    /// Arrays have it too.
    Map = lowered_away(Form::Optional, "map", &[Kind::Option, Kind::ArrayByValue]).closures(&[1]),

    // Methods of arrays.
    Contains = lowered_away(Form::OverElements, "contains", &[Kind::SearchableArray]),
    Reverse = lowered_away(Form::OverElements, "reverse", &[Kind::ArrayByMutable]),
    Swap = lowered_away(Form::OverElements, "swap", &[Kind::ArrayByMutable]),
    Sort = lowered_away(Form::OverElements, "sort", &[Kind::SortableArray]),
    SortUnstable = lowered_away(Form::OverElements, "sort_unstable", &[Kind::SortableArray]),

    // The predicates of checks. Each takes the operands of the operation that it guards.
    AddOverflows = internal("add_overflows", INTEGERS, RELATION),
    SubOverflows = internal("sub_overflows", INTEGERS, RELATION),
    MulOverflows = internal("mul_overflows", INTEGERS, RELATION),
    NegOverflows = internal("neg_overflows", &[Signed], TEST),
    DivOverflows = internal("div_overflows", &[Signed], RELATION),
    DividesByZero = internal("divides_by_zero", INTEGERS, RELATION),
    ShiftOverflows = internal("shift_overflows", INTEGERS, takes(&[Own, AnyInteger], BOOL)),
    PowOverflows = internal("pow_overflows", INTEGERS, takes(&[Own, U32], BOOL)),
    NextPowerOverflows = internal("next_power_overflows", &[Unsigned], TEST),
    LacksLogarithm = internal("lacks_logarithm", INTEGERS, TEST),
    BoundsCross = internal("bounds_cross", ORDERED, takes(&[Own, Own, Own], BOOL)),

    // C's own `-` and `fabs`, which may turn a NaN into any other. The CUDA printer uses them where that cannot show.
    NumericNeg = internal("numeric_neg", &[Float], UNARY).symbol("-", Never),
    NumericAbs = internal("numeric_abs", &[Float], UNARY).library("fabs"),
}
