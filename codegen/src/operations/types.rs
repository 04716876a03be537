//! The types that have an operation, and the types that it takes and gives.

use std::sync::Arc;

use crate::types::{Scalar, Type};

/// A set of types that have the same methods, and on which rustc finds those methods in the same way.
///
/// The runtime's proof of method calls has a marker type of the same name for each kind that has methods.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Signed,
    Unsigned,
    /// `bool` and the integers, for what they get from `Ord` and `PartialOrd`.
    Ord,
    /// `f32`, `f64` and any type parameter that is bounded by the `Float` trait.
    Float,
    /// `f32` and `f64`, for the methods that the `Float` trait lacks.
    FloatBits,
    Half,
    Complex,
    /// Complex numbers, for the methods that take `&self`.
    ComplexByReference,
    /// Complex numbers, for `new`, which has no receiver and asks nothing of the parts' type.
    NewComplex,
    Scalar,
    /// Every type.
    Clone,
    /// Arrays, for the methods of their slices that take `&self`.
    Array,
    /// Arrays, for the methods of their slices that take `&mut self`.
    ArrayByMutable,
    ArrayByValue,
    /// Arrays of integers or of `bool`.
    SortableArray,
    /// Arrays of numbers.
    SearchableArray,
    Option,
    OptionByReference,
    OptionByMutable,
    OptionOfScalar,
    OptionOfReference,
    OptionOfOption,
    View,
    /// Views of one axis.
    Line,
    /// Views, for the methods that take `&self`.
    ViewByReference,
    WindowByReference,
}

impl Kind {
    pub(crate) fn includes(self, ty: &Type) -> bool {
        let class = Class::of(ty);
        let is_signed = ty.scalar().is_some_and(Scalar::is_signed);
        match self {
            Self::Bool => class == Some(Class::Bool),
            Self::Signed => is_signed,
            Self::Unsigned => class == Some(Class::Integer) && !is_signed,
            Self::Ord => matches!(class, Some(Class::Bool | Class::Integer)),
            Self::Float | Self::FloatBits => class == Some(Class::Float),
            Self::Half => class == Some(Class::Half),
            Self::Complex | Self::ComplexByReference | Self::NewComplex => class == Some(Class::Complex),
            Self::Scalar => ty.scalar().is_some(),
            Self::Clone => true,
            Self::Array | Self::ArrayByMutable | Self::ArrayByValue | Self::SortableArray | Self::SearchableArray => {
                matches!(ty, Type::Array(..))
            }
            // The methods of an `Option` never reach the IR, in which it has no type of its own.
            Self::Option
            | Self::OptionByReference
            | Self::OptionByMutable
            | Self::OptionOfScalar
            | Self::OptionOfReference
            | Self::OptionOfOption => false,
            Self::Line => matches!(ty, Type::View(_, 1)),
            Self::View | Self::ViewByReference => class == Some(Class::View),
            Self::WindowByReference => class == Some(Class::Window),
        }
    }
}

/// A set of types whose operations are spelled alike in CUDA C. A type is in at most one class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Bool,
    Integer,
    Float,
    Half,
    Complex,
    View,
    Window,
}

impl Class {
    pub fn of(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Scalar(Scalar::Bool) => Self::Bool,
            Type::Scalar(scalar) if scalar.is_integer() => Self::Integer,
            Type::Scalar(scalar) if scalar.is_half() => Self::Half,
            Type::Scalar(_) => Self::Float,
            Type::Complex(_) => Self::Complex,
            Type::View(..) => Self::View,
            Type::Window(..) => Self::Window,
            Type::Tuple(_) | Type::Array(..) | Type::Struct(_) | Type::Enum(_) => return None,
        })
    }
}

/// The type of an operand or a result, in terms of `T`, the type that the operation belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// `T` itself.
    Own,
    /// `T` or, if that is complex, the type of its parts.
    OwnOrPart,
    /// The type of a complex `T`'s parts.
    Part,
    /// The signed integer that corresponds to an integer `T`.
    Signed,
    /// The unsigned integer that corresponds to an integer `T`, or that holds the bits of a float `T`.
    Unsigned,
    AnyInteger,
    Exactly(Scalar),
    /// A `usize` for each axis of `T`.
    Coordinates,
    Pair(&'static [Slot; 2]),
}

impl Slot {
    pub fn admits(self, ty: &Type, owner: &Type) -> bool {
        let is_part = || matches!(owner, Type::Complex(part) if ty.scalar() == Some(*part));
        let is_counterpart = |side: usize| {
            let counterpart = owner.scalar().map(|scalar| signed_and_unsigned(scalar)[side]);
            counterpart.is_some() && counterpart == ty.scalar()
        };
        match self {
            Self::Own => ty == owner,
            Self::OwnOrPart => ty == owner || is_part(),
            Self::Part => is_part(),
            Self::Signed => is_counterpart(0),
            Self::Unsigned => is_counterpart(1),
            Self::AnyInteger => ty.scalar().is_some_and(Scalar::is_integer),
            Self::Exactly(scalar) => ty.scalar() == Some(scalar),
            Self::Coordinates => matches!(owner, Type::View(_, rank) | Type::Window(_, rank)
                if *ty == Type::Array(Arc::new(Type::USIZE), *rank)),
            Self::Pair(slots) => matches!(ty, Type::Tuple(parts)
                if parts.len() == 2 && slots.iter().zip(&**parts).all(|(slot, part)| slot.admits(part, owner))),
        }
    }
}

fn signed_and_unsigned(scalar: Scalar) -> [Scalar; 2] {
    match (scalar, scalar.size()) {
        (Scalar::Isize | Scalar::Usize, _) => [Scalar::Isize, Scalar::Usize],
        (_, 1) => [Scalar::I8, Scalar::U8],
        (_, 2) => [Scalar::I16, Scalar::U16],
        (_, 4) => [Scalar::I32, Scalar::U32],
        _ => [Scalar::I64, Scalar::U64],
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Signature {
    /// A method's receiver comes first.
    pub operands: &'static [Slot],
    pub result: Slot,
}

impl Signature {
    /// The signature of a test of two values of one type.
    pub const RELATION: Self = Self::new(&[Slot::Own, Slot::Own], Slot::Exactly(Scalar::Bool));

    pub const fn new(operands: &'static [Slot], result: Slot) -> Self {
        Self { operands, result }
    }
}
