//! PTX text as a syntax tree. Opcodes stay text here, and get their meaning in `decode`.

mod lexer;
mod parser;
mod types;

pub use parser::parse;
pub use types::{Kind, Type};

#[derive(Default)]
pub struct Module<'a> {
    pub version: (u32, u32),
    pub target: &'a str,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    /// Directives such as `.maxntid`, with their numbers.
    pub tuning: Vec<(&'a str, Vec<u32>)>,
    pub body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Generic,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub space: Space,
    pub element: Type,
    pub alignment: usize,
    /// In bytes, and 0 for an array of unstated length.
    pub size: usize,
    pub initialiser: Vec<Operand<'a>>,
}

pub enum Statement<'a> {
    /// `.reg` with one name, or with a count that stands for numbered names.
    Registers(&'a str, Option<u64>, Type),
    Variable(Variable<'a>),
    Label(&'a str),
    /// Which bytes of the next load matter: the compiler widens loads across gaps.
    UsedBytes(u32),
    BranchTargets(&'a str, Vec<&'a str>),
    Scope(Vec<Statement<'a>>),
    Instruction(Instruction<'a>),
}

pub struct Instruction<'a> {
    pub line: u32,
    /// The predicate, and whether it is negated.
    pub guard: Option<(&'a str, bool)>,
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Debug)]
pub enum Operand<'a> {
    /// A register, variable or label, plus an offset.
    Name(&'a str, i64),
    Negated(&'a str),
    /// An integer, or the bits of a single-precision literal.
    Bits(u64),
    Double(f64),
    Address(Box<Operand<'a>>),
    /// `{a, b}`, `(a, b)` or `a|b`.
    List(Vec<Operand<'a>>),
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

impl Operand<'_> {
    /// The bits of a literal that is used as the given type.
    pub fn literal(&self, used_as: Option<Type>) -> Option<u64> {
        match *self {
            Self::Bits(bits) => Some(bits),
            Self::Double(value) if used_as == Some(Type::F32) => Some((value as f32).to_bits().into()),
            Self::Double(value) => Some(value.to_bits()),
            _ => None,
        }
    }
}
