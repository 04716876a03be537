//! The operators and methods of the kernel language, and what each can panic on.

use crate::site::Failure;
use crate::types::{Scalar, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Bool,
    Integer,
    Float,
    Half,
    Complex,
    View,
    Window,
}

impl Class {
    pub(crate) fn of(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Scalar(Scalar::Bool) => Self::Bool,
            Type::Scalar(scalar) if scalar.is_integer() => Self::Integer,
            Type::Scalar(scalar) if scalar.is_half() => Self::Half,
            Type::Scalar(_) => Self::Float,
            Type::Complex(_) => Self::Complex,
            Type::View(..) => Self::View,
            Type::Window(..) => Self::Window,
            _ => return None,
        })
    }

    fn methods(self) -> &'static str {
        match self {
            Self::Bool => "clamp max min",
            Self::Integer => {
                "abs_diff clamp count_ones count_zeros div_euclid ilog2 isqrt leading_ones leading_zeros max midpoint \
                 min overflowing_add overflowing_mul overflowing_sub pow rem_euclid reverse_bits rotate_left \
                 rotate_right saturating_add saturating_div saturating_mul saturating_pow saturating_sub swap_bytes \
                 trailing_ones trailing_zeros wrapping_add wrapping_div wrapping_div_euclid wrapping_mul wrapping_neg \
                 wrapping_pow wrapping_rem wrapping_rem_euclid wrapping_shl wrapping_shr wrapping_sub"
            }
            Self::Float => {
                "abs acos acosh asin asinh atan atan2 atanh cbrt ceil clamp copysign cos cosh div_euclid exp exp2 \
                 exp_m1 floor fract from_bits hypot is_finite is_infinite is_nan is_normal is_sign_negative \
                 is_sign_positive is_subnormal ln ln_1p log log10 log2 max midpoint min mul_add next_down next_up \
                 powf powi recip rem_euclid round round_ties_even signum sin sin_cos sinh sqrt tan tanh to_bits \
                 to_degrees to_radians trunc"
            }
            Self::Half => {
                "clamp copysign from_bits is_finite is_infinite is_nan is_normal is_sign_negative is_sign_positive \
                 max min signum to_bits"
            }
            Self::Complex => "arg conj exp inv is_finite is_nan l1_norm ln norm norm_sqr scale unscale",
            Self::View => "is_empty len shape",
            Self::Window => "position shape",
        }
    }

    fn has_method(self, name: &str) -> bool {
        lists(self.methods(), name) || (self == Self::Integer && (lists(SIGNED, name) || lists(UNSIGNED, name)))
    }

    /// The class of a type that has this method of its own. Otherwise the method is some trait's.
    pub(crate) fn with_method(ty: &Type, name: &str) -> Option<Self> {
        let others = if ty.scalar().is_some_and(Scalar::is_signed) { UNSIGNED } else { SIGNED };
        Self::of(ty).filter(|class| class.has_method(name) && !(*class == Self::Integer && lists(others, name)))
    }
}

const SIGNED: &str = "abs cast_unsigned is_negative is_positive saturating_abs saturating_add_unsigned saturating_neg \
    saturating_sub_unsigned signum unsigned_abs wrapping_abs wrapping_add_unsigned wrapping_sub_unsigned";
const UNSIGNED: &str = "cast_signed div_ceil is_multiple_of is_power_of_two next_power_of_two saturating_add_signed \
    saturating_sub_signed wrapping_add_signed wrapping_sub_signed";

fn lists(words: &str, word: &str) -> bool {
    words.split(' ').any(|listed| listed == word)
}

/// Methods and associated functions that convert their argument to their result type.
pub(crate) const CONVERSIONS: [&str; 8] = ["from", "into", "of", "from_f32", "to_f32", "to_f64", "clone", "__cast"];

/// Whether any type of the language has a method or associated function of this name.
pub fn is_method(name: &str) -> bool {
    use Class::{Complex, Float, Half, Integer, View, Window};
    CONVERSIONS.contains(&name)
        || ["at", "new"].contains(&name)
        || [Integer, Float, Half, Complex, View, Window].iter().any(|class| class.has_method(name))
}

/// Each method but `from` and `into`, with each kind of type that has it, as the runtime's checks name those.
pub fn methods_by_kind() -> Vec<(&'static str, &'static str)> {
    const ORD: &str = "clamp max min";
    const BITS: &str = "from_bits to_bits";
    const COMPLEX_BY_REFERENCE: &str = "conj inv l1_norm norm_sqr scale unscale";
    let kinds = [
        ("Signed", [Class::Integer.methods(), SIGNED], ORD),
        ("Unsigned", [Class::Integer.methods(), UNSIGNED], ORD),
        ("Ord", [ORD, ""], ""),
        ("Float", [Class::Float.methods(), "of to_f32 to_f64"], BITS),
        ("FloatBits", [BITS, ""], ""),
        ("Half", [Class::Half.methods(), "from_f32 to_f32 to_f64"], ""),
        ("Complex", [Class::Complex.methods(), ""], COMPLEX_BY_REFERENCE),
        ("ComplexByReference", [COMPLEX_BY_REFERENCE, ""], ""),
        ("NewComplex", ["new", ""], ""),
        ("Scalar", ["__cast", ""], ""),
        ("Clone", ["clone", ""], ""),
        ("Array", ["is_empty iter len", ""], ""),
        ("View", ["at", ""], ""),
        ("ViewByReference", [Class::View.methods(), ""], ""),
        ("WindowByReference", [Class::Window.methods(), ""], ""),
    ];
    let of_kind = |(kind, names, except): (_, [&'static str; 2], &'static str)| {
        let names = names.into_iter().flat_map(str::split_whitespace);
        names.filter(move |name| !lists(except, name)).map(move |name| (kind, name))
    };
    kinds.into_iter().flat_map(of_kind).collect()
}

/// An operator or method of one class of types. Operators are named as their traits' methods are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operation {
    pub class: Class,
    pub name: &'static str,
}

/// A condition under which Rust panics, as a predicate over the operation's own operands.
pub(crate) struct Check {
    pub predicate: &'static str,
    pub failure: Failure,
}

impl Operation {
    pub(crate) fn is_comparison(self) -> bool {
        ["eq", "ne", "lt", "le", "gt", "ge"].contains(&self.name)
    }

    pub(crate) fn is_method(self) -> bool {
        self.class.has_method(self.name)
    }

    /// Whether a panic in rustc's build points at the caller's line.
    pub(crate) fn tracks_caller(self, through_trait: bool) -> bool {
        if ["neg", "shl", "shr"].contains(&self.name) {
            return !through_trait;
        }
        "add sub mul div rem div_euclid rem_euclid div_ceil ilog2".split(' ').any(|name| name == self.name)
    }

    pub(crate) fn checks(self, signed: bool, overflow_checks: bool) -> Vec<Check> {
        let check = |predicate, failure| Check { predicate, failure };
        let mut checks = Vec::new();
        match (self.class, self.name) {
            (_, "clamp") => checks.push(check("bounds_cross", Failure::Argument)),
            (Class::Integer, "ilog2") => checks.push(check("lacks_logarithm", Failure::Argument)),
            (Class::Integer, "isqrt") if signed => checks.push(check("is_negative", Failure::Argument)),
            (Class::Integer, _) if self.divides() => {
                checks.push(check("divides_by_zero", Failure::DivisionByZero));
                if signed && !self.name.starts_with("wrapping") && !self.name.starts_with("saturating") {
                    checks.push(check("div_overflows", Failure::Overflow));
                }
            }
            (Class::Integer, _) if overflow_checks => {
                checks.extend(self.overflow_predicate().map(|predicate| check(predicate, Failure::Overflow)));
            }
            _ => {}
        }
        checks
    }

    /// Whether Rust leaves its last bits to the platform.
    pub(crate) fn is_approximate(self) -> bool {
        const APPROXIMATE: &str = "acos acosh arg asin asinh atan atan2 atanh cbrt cos cosh exp exp2 exp_m1 hypot ln \
            ln_1p log log10 log2 norm powf powi sin sin_cos sinh tan tanh";
        matches!(self.class, Class::Float | Class::Complex) && lists(APPROXIMATE, self.name)
    }

    pub(crate) fn divides(self) -> bool {
        self.name.split('_').any(|word| word == "div" || word == "rem")
    }

    fn overflow_predicate(self) -> Option<&'static str> {
        Some(match self.name {
            "add" => "add_overflows",
            "sub" => "sub_overflows",
            "mul" => "mul_overflows",
            "neg" | "abs" => "neg_overflows",
            "shl" | "shr" => "shift_overflows",
            "pow" => "pow_overflows",
            "next_power_of_two" => "next_power_overflows",
            _ => return None,
        })
    }

    /// Roughly the instructions that it takes.
    pub(crate) fn cost(self) -> usize {
        const SERIES: [&str; 9] = ["sin", "cos", "tan", "exp", "ln", "log", "pow", "cbrt", "hypot"];
        if SERIES.iter().any(|stem| self.name.contains(stem)) {
            40
        } else if self.divides() || self.name.ends_with("sqrt") {
            12
        } else {
            1
        }
    }
}
