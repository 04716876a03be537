//! The types and constants of the kernel language.

mod enumeration;
mod scalars;

use std::fmt;
use std::sync::Arc;

pub use enumeration::{Enum, Tag, Variant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    Isize,
    U8,
    U16,
    U32,
    U64,
    Usize,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 15] = [
            "bool", "i8", "i16", "i32", "i64", "isize", "u8", "u16", "u32", "u64", "usize", "f16", "bf16", "f32", "f64",
        ];
        NAMES[self as usize]
    }

    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::Isize | Self::Usize | Self::F64 => 8,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::Isize)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64 | Self::Usize)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// The bits of positive infinity, for a type that has it.
    pub fn infinity(self) -> Option<u64> {
        match self {
            Self::F16 => Some(0x7c00),
            Self::Bf16 => Some(0x7f80),
            Self::F32 => Some(f32::INFINITY.to_bits().into()),
            Self::F64 => Some(f64::INFINITY.to_bits()),
            _ => None,
        }
    }

    /// The widest unsigned integer that fits in this many bytes.
    pub fn unsigned_within(bytes: usize) -> Self {
        match bytes {
            ..2 => Self::U8,
            2..4 => Self::U16,
            4..8 => Self::U32,
            _ => Self::U64,
        }
    }

    /// The least and greatest value of an integer type.
    pub fn range(self) -> (i128, i128) {
        let bits = 8 * self.size();
        if self.is_signed() { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
    }

    /// The integer that these bits stand for. Bits beyond the type's width are ignored.
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.size();
        if self.is_signed() { ((bits << unused) as i64 >> unused).into() } else { (bits << unused >> unused).into() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Scalar(Scalar),
    /// A complex number with parts of this type. The real part comes first.
    Complex(Scalar),
    Tuple(Arc<[Type]>),
    Array(Arc<Type>, usize),
    Struct(Arc<Struct>),
    /// An enum that arrays can hold. Any other `Option` is a tuple of a `bool` and its payload, which is zero in `None`.
    Enum(Arc<Enum>),
    /// A view, with its element type and its rank.
    View(Arc<Type>, usize),
    /// A window, with its element type and its rank.
    Window(Arc<Type>, usize),
}

/// A user's struct, with the layout that rustc gave it.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Struct {
    pub name: &'static str,
    pub size: usize,
    /// The fields are in declaration order, which need not be their order in memory.
    pub fields: Vec<Field>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: &'static str,
    pub offset: usize,
    pub ty: Type,
}

impl Type {
    pub const BOOL: Self = Self::Scalar(Scalar::Bool);
    pub const USIZE: Self = Self::Scalar(Scalar::Usize);

    pub fn unit() -> Self {
        Self::Tuple(Arc::new([]))
    }

    pub fn is_unit(&self) -> bool {
        matches!(self, Self::Tuple(parts) if parts.is_empty())
    }

    #[inline]
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            _ => None,
        }
    }

    /// Whether a value of one type can stand for one of the other. That is equality, but for one case: the
    /// literal `[]` has no element to take a type from, so all empty arrays agree.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Array(a, length), Self::Array(b, other)) => length == other && (*length == 0 || a.agrees_with(b)),
            (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len() && a.iter().zip(&**b).all(|(a, b)| a.agrees_with(b)),
            _ => self == other,
        }
    }

    /// The types of an aggregate's members, in declaration order. Other types have none.
    pub fn members(&self) -> Vec<Type> {
        match self {
            Self::Complex(part) => vec![Self::Scalar(*part); 2],
            Self::Tuple(parts) => parts.to_vec(),
            Self::Array(element, length) => vec![(**element).clone(); *length],
            Self::Struct(definition) => definition.fields.iter().map(|field| field.ty.clone()).collect(),
            Self::Scalar(_) | Self::Enum(_) | Self::View(..) | Self::Window(..) => Vec::new(),
        }
    }

    /// The type of one member, if there is such a member. A long array's members are not listed to find it.
    pub fn member(&self, index: usize) -> Option<Type> {
        match self {
            Self::Array(element, length) => (index < *length).then(|| (**element).clone()),
            other => other.members().into_iter().nth(index),
        }
    }

    pub fn member_named(&self, name: &str) -> Option<usize> {
        match self {
            Self::Complex(_) => ["re", "im"].iter().position(|part| *part == name),
            Self::Tuple(_) => name.parse().ok(),
            Self::Struct(definition) => definition.fields.iter().position(|field| field.name == name),
            _ => None,
        }
    }

    /// The parts of a value that are stored in arrays of their own. A tuple is flattened into its members' components,
    /// and any other type is one component.
    pub fn components(&self) -> Vec<Type> {
        match self {
            Self::Tuple(parts) => parts.iter().flat_map(Self::components).collect(),
            other => vec![other.clone()],
        }
    }

    /// The bytes that a value takes in memory. A tuple is laid out as C lays out a struct.
    #[inline]
    pub fn size(&self) -> usize {
        // Every call of a kernel asks for sizes, and a recursive function cannot be inlined.
        self.scalar().map_or_else(|| self.size_of_any(), Scalar::size)
    }

    fn size_of_any(&self) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Complex(part) => 2 * part.size(),
            Self::Array(element, length) => element.size() * length,
            Self::Struct(definition) => definition.size,
            Self::Enum(definition) => definition.size,
            Self::Tuple(parts) => parts
                .iter()
                .fold(0usize, |end, part| end.next_multiple_of(part.alignment()) + part.size())
                .next_multiple_of(self.alignment()),
            Self::View(_, rank) | Self::Window(_, rank) => 16 + 16 * rank.max(&1),
        }
    }

    pub fn alignment(&self) -> usize {
        match self {
            Self::Scalar(scalar) | Self::Complex(scalar) => scalar.size(),
            Self::Array(element, _) => element.alignment(),
            Self::Tuple(_) | Self::Struct(_) => self.members().iter().map(Self::alignment).max().unwrap_or(1),
            Self::Enum(definition) => definition.word.size(),
            Self::View(..) | Self::Window(..) => 8,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => f.write_str(scalar.name()),
            Self::Complex(part) => write!(f, "Complex<{}>", part.name()),
            Self::Tuple(parts) => write!(f, "({})", parts.iter().map(Self::to_string).collect::<Vec<_>>().join(", ")),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Struct(definition) => f.write_str(definition.name),
            Self::Enum(definition) => f.write_str(definition.name),
            Self::View(element, rank) => write!(f, "View<{element}, {rank}>"),
            Self::Window(element, rank) => write!(f, "Window<{element}, {rank}>"),
        }
    }
}

/// A value known when the kernel is described.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant {
    pub ty: Type,
    /// The bits of each of its type's [scalars](Type::scalars).
    pub bits: Arc<[u64]>,
}

impl Constant {
    pub fn scalar(scalar: Scalar, bits: u64) -> Self {
        Self { ty: Type::Scalar(scalar), bits: Arc::new([bits]) }
    }

    /// The value whose scalars are all zero. For an enum, that is its first variant.
    pub fn zero(ty: Type) -> Self {
        Self { bits: vec![0; ty.scalars().len()].into(), ty }
    }

    /// A variant of an enum, whose fields are all zero. A struct counts as having one variant.
    pub fn blank(ty: Type, variant: usize) -> Self {
        let bits = (0..ty.scalars().len()).map(|index| if index == 0 { variant as u64 } else { 0 }).collect();
        Self { ty, bits }
    }

    pub fn integer(&self) -> Option<i128> {
        self.ty.scalar().filter(|scalar| scalar.is_integer()).map(|scalar| scalar.integer(self.bits[0]))
    }

    /// An aggregate's members, in declaration order.
    pub fn members(&self) -> Vec<Constant> {
        let mut rest = &self.bits[..];
        let take = |ty: Type| {
            let (bits, after) = rest.split_at(ty.scalars().len());
            rest = after;
            Constant { ty, bits: bits.into() }
        };
        self.ty.members().into_iter().map(take).collect()
    }
}
