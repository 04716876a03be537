//! How each operation and cast is spelled. C's own operator is used only where it means what Rust's does.

use crate::ir::Expr;
use crate::operations::{Class, Operation};
use crate::types::Scalar;

pub enum Spelling {
    Infix(&'static str),
    Prefix(&'static str),
    Function(String),
    Member(&'static str),
}

fn symbol(name: &str) -> Option<&'static str> {
    const SYMBOLS: [(&str, &str); 16] = [
        ("add", "+"),
        ("sub", "-"),
        ("mul", "*"),
        ("div", "/"),
        ("rem", "%"),
        ("bitand", "&"),
        ("bitor", "|"),
        ("bitxor", "^"),
        ("and", "&&"),
        ("or", "||"),
        ("eq", "=="),
        ("ne", "!="),
        ("lt", "<"),
        ("le", "<="),
        ("gt", ">"),
        ("ge", ">="),
    ];
    SYMBOLS.iter().find(|(method, _)| *method == name).map(|(_, symbol)| *symbol)
}

/// `is_constant` tells whether the CUDA compiler can work out every operand.
pub fn spell(
    operation: Operation,
    operands: &[Expr],
    result: Option<Scalar>,
    fast_math: bool,
    is_constant: bool,
) -> Spelling {
    let Operation { class, name } = operation;
    let support = |prefix: &str| Spelling::Function(format!("ks::{prefix}_{name}"));
    match (class, name) {
        (Class::Bool, "not") => Spelling::Prefix("!"),
        (Class::Bool, "bitand" | "min") => Spelling::Infix("&&"),
        (Class::Bool, "bitor" | "max") => Spelling::Infix("||"),
        (Class::Bool, "bitxor") => Spelling::Infix("!="),
        (Class::Bool, "clamp" | "bounds_cross") => support("int"),
        (Class::Bool, _) => Spelling::Infix(symbol(name).expect("a logical operator or a comparison")),
        (Class::Integer, _) => integer(operation, operands, is_constant),
        (Class::Float, _) => {
            let owner = if name == "from_bits" { result } else { operands[0].ty.scalar() };
            float(name, owner == Some(Scalar::F32), fast_math)
        }
        (Class::Half, "from_bits") => {
            Spelling::Function(format!("ks::half_from_bits<ks::{}>", result.expect("a half").name()))
        }
        (Class::Half, _) => support("half"),
        (Class::Complex, _) => support("complex"),
        (Class::View, _) => support("view"),
        (Class::Window, _) => Spelling::Member(name),
    }
}

fn integer(operation: Operation, operands: &[Expr], is_constant: bool) -> Spelling {
    let scalar = operands[0].ty.scalar().expect("an integer");
    let (name, full_width) = (operation.name, scalar.size() >= 4);
    let plain = name.trim_start_matches("wrapping_");
    let native = match plain {
        "add" | "sub" | "mul" => full_width && !scalar.is_signed(),
        "div" | "rem" => full_width && operands[1].integer().is_some_and(|divisor| divisor > 0),
        "bitand" | "bitor" | "bitxor" => full_width,
        _ => operation.is_comparison(),
    };
    // Whatever would panic has been checked, so the wrapping form serves both profiles.
    let wraps = "add sub mul div rem neg abs shl shr pow div_euclid rem_euclid".split(' ').any(|other| other == name);
    match symbol(plain) {
        None if is_constant && full_width && matches!(name, "min" | "max") => Spelling::Function(format!("::{name}")),
        Some(symbol) if native => Spelling::Infix(symbol),
        _ if wraps => Spelling::Function(format!("ks::int_wrapping_{name}")),
        _ => Spelling::Function(format!("ks::int_{name}")),
    }
}

/// What an operation may be replaced by, as an operand of `consumer`.
///
/// C's `-` and `fabs` are free inside another instruction, but may turn a NaN into any other. They serve wherever
/// the consumer cannot tell one NaN from another.
pub fn as_operand_of(consumer: Operation, operation: Operation) -> Operation {
    const SEE_BITS: [&str; 9] =
        ["abs", "clamp", "copysign", "is_sign_negative", "is_sign_positive", "neg", "next_down", "next_up", "to_bits"];
    let is_numeric = consumer.class == Class::Float && !SEE_BITS.contains(&consumer.name);
    match (operation.class, operation.name) {
        (Class::Float, "neg") if is_numeric => Operation { name: "numeric_neg", ..operation },
        (Class::Float, "abs") if is_numeric => Operation { name: "numeric_abs", ..operation },
        _ => operation,
    }
}

/// Whether the optimiser could make a signed `min` or `max` of this comparison and a choice that depends on it.
pub fn orders_signed_integers(operation: Operation, operands: &[Expr]) -> bool {
    ["lt", "le", "gt", "ge"].contains(&operation.name) && operands[0].ty.scalar().is_some_and(Scalar::is_signed)
}

/// Whether the optimiser could move a negation across this cast, and into 16 bits.
pub fn crosses_16_bits(from: Scalar, to: Scalar) -> bool {
    from.is_integer() && to.is_integer() && (from.size() == 2 || to.size() == 2)
}

/// Whether this build's std has a short formula that overflows or cancels, which a kernel must then do too.
fn is_a_formula_in_std(name: &str) -> bool {
    let nearly_one = 1f64.next_down();
    match name {
        "asinh" => f64::MAX.asinh().is_infinite(),
        "acosh" => f64::MAX.acosh().is_infinite(),
        "atanh" => (nearly_one.atanh() + (-nearly_one).atanh()).abs() > 1e-6,
        _ => false,
    }
}

fn float(name: &'static str, single: bool, fast_math: bool) -> Spelling {
    let library = match name {
        _ if is_a_formula_in_std(name) => return Spelling::Function(format!("ks::float_{name}")),
        "numeric_abs" => "fabs",
        "exp_m1" => "expm1",
        "ln" => "log",
        "ln_1p" => "log1p",
        "max" => "fmax",
        "min" => "fmin",
        "mul_add" => "fma",
        "powf" => "pow",
        "rem" => "fmod",
        "round_ties_even" => "rint",
        "acos" | "acosh" | "asin" | "asinh" | "atan" | "atan2" | "atanh" | "cbrt" | "ceil" | "cos" | "cosh" | "exp"
        | "exp2" | "floor" | "hypot" | "log10" | "log2" | "round" | "sin" | "sinh" | "sqrt" | "tan" | "tanh"
        | "trunc" => name,
        "numeric_neg" => return Spelling::Prefix("-"),
        "div" if fast_math && single => return Spelling::Function("__fdividef".into()),
        _ => return symbol(name).map_or_else(|| Spelling::Function(format!("ks::float_{name}")), Spelling::Infix),
    };
    let approximate = fast_math && ["cos", "exp", "log", "log10", "log2", "sin", "tan"].contains(&library);
    Spelling::Function(match (single, approximate) {
        (true, _) if fast_math && library == "sqrt" => "ks::float_fast_sqrt".into(),
        (true, true) => format!("__{library}f"),
        (true, false) => format!("::{library}f"),
        (false, _) => format!("::{library}"),
    })
}

/// Converts `value` as `as` does. `target` is the C name of `to`.
pub fn cast(from: Scalar, to: Scalar, target: &str, value: &str) -> String {
    match (from, to) {
        _ if from.is_half() => cast(Scalar::F32, to, target, &format!("ks::half_to_f32({value})")),
        _ if to.is_half() && from != Scalar::F32 => cast(Scalar::F32, to, target, &format!("float({value})")),
        _ if to.is_half() => format!("ks::half_from_f32<{target}>({value})"),
        _ if from.is_float() && to.is_integer() => format!("ks::float_to_int<{target}>({value})"),
        _ => format!("{target}({value})"),
    }
}
