//! Random types, and literals of them.

use std::fmt;

use crate::Generator;

pub const INTEGERS: &str = "i8 i16 i32 i32 i64 isize u8 u16 u32 u64 usize";
pub const USIZE: Ty = Ty::Integer("usize");
pub const U32: Ty = Ty::Integer("u32");

#[derive(Clone, PartialEq)]
pub enum Ty {
    Bool,
    Integer(&'static str),
    Float(&'static str),
    Tuple(Vec<Ty>),
    Array(Box<Ty>, usize),
    /// The struct of this name in `random.rs`.
    Record,
    /// The enum of this name in `random.rs`.
    Shape,
    Option(Box<Ty>),
}

impl Ty {
    pub fn is_signed(&self) -> bool {
        matches!(self, Self::Integer(name) if name.starts_with('i'))
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Self::Integer(_) | Self::Float(_))
    }

    /// What comes before the fields of each variant, their types, and what comes after them.
    pub fn variants(&self) -> Vec<(&'static str, Vec<Ty>, &'static str)> {
        match self {
            Self::Option(payload) => vec![("None", vec![], ""), ("Some(", vec![(**payload).clone()], ")")],
            Self::Shape => vec![
                ("Shape::Empty", vec![], ""),
                ("Shape::Dot { at: ", vec![Self::Integer("i16")], " }"),
                ("Shape::Bar(", vec![Self::Float("f64"), Self::Bool], ")"),
            ],
            _ => Vec::new(),
        }
    }

    /// What selects each member, and its type.
    pub fn members(&self) -> Vec<(String, Ty)> {
        match self {
            Self::Tuple(parts) => parts.iter().enumerate().map(|(at, part)| (format!(".{at}"), part.clone())).collect(),
            Self::Array(element, length) => (0..*length).map(|at| (format!("[{at}]"), (**element).clone())).collect(),
            Self::Record => vec![
                (".small".into(), Self::Integer("i8")),
                (".real".into(), Self::Float("f64")),
                (".list".into(), Self::Array(Box::new(U32), 2)),
            ],
            _ => Vec::new(),
        }
    }

    /// A value or a pattern, from one for each member.
    pub fn assemble(&self, parts: &[String]) -> String {
        match self {
            Self::Tuple(_) => format!("({},)", parts.join(", ")),
            Self::Array(..) => format!("[{}]", parts.join(", ")),
            _ => format!("Record {{ small: {}, real: {}, list: {} }}", parts[0], parts[1], parts[2]),
        }
    }

    /// A scalar made from a `u64`.
    pub fn decoded(&self, word: &str) -> String {
        match self {
            Self::Bool => format!("{word} & 1 == 1"),
            Self::Float(name) => format!("real({word}) as {name}"),
            _ => format!("{word} as {self}"),
        }
    }

    /// A `u64` for each scalar in a value.
    pub fn words(&self, value: &str) -> Vec<String> {
        match self {
            Self::Bool | Self::Integer(_) => vec![format!("{value} as u64")],
            Self::Float(_) => vec![format!("bits({value} as f64)")],
            Self::Shape | Self::Option(_) => {
                let arm = |(index, (before, fields, after)): (usize, (&str, Vec<Ty>, &str))| {
                    let names: Vec<_> = (0..fields.len()).map(|field| format!("field{field}")).collect();
                    let words: Vec<_> = fields.iter().zip(&names).flat_map(|(ty, name)| ty.words(name)).collect();
                    format!("{before}{}{after} => digest([{index}, {}]),", names.join(", "), words.join(", "))
                };
                vec![format!(
                    "match {value} {{ {} }}",
                    String::from_iter(self.variants().into_iter().enumerate().map(arm))
                )]
            }
            _ => self.members().iter().flat_map(|(suffix, ty)| ty.words(&format!("{value}{suffix}"))).collect(),
        }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Integer(name) | Self::Float(name) => f.write_str(name),
            Self::Tuple(parts) => f.write_str(&self.assemble(&parts.iter().map(Self::to_string).collect::<Vec<_>>())),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Record => f.write_str("Record"),
            Self::Shape => f.write_str("Shape"),
            Self::Option(payload) => write!(f, "Option<{payload}>"),
        }
    }
}

impl Generator {
    pub fn integer(&mut self) -> Ty {
        if self.one_in(3) { Ty::Integer(self.word(INTEGERS)) } else { self.favourite.clone() }
    }

    pub fn number(&mut self) -> Ty {
        if self.one_in(4) { Ty::Float(self.word("f32 f64")) } else { self.integer() }
    }

    pub fn scalar(&mut self) -> Ty {
        if self.one_in(8) { Ty::Bool } else { self.number() }
    }

    pub fn ty(&mut self) -> Ty {
        match self.below(20) {
            0 | 1 => Ty::Tuple(vec![self.scalar(), self.ty()]),
            2 | 3 => Ty::Array(Box::new(self.scalar()), 1 + self.below(3)),
            4 => Ty::Array(Box::new(self.ty()), 2),
            5 | 6 => Ty::Record,
            7 => Ty::Shape,
            8 => Ty::Option(Box::new(self.scalar())),
            9 => Ty::Option(Box::new(self.ty())),
            _ => self.scalar(),
        }
    }

    /// It has a suffix only if `typed` is set. Otherwise its type is left to inference.
    pub fn literal(&mut self, ty: &Ty, typed: bool) -> String {
        let digits = match ty {
            Ty::Bool => return self.word("true false").into(),
            Ty::Integer(_) if self.one_in(10) => return format!("{ty}::{}", self.word("MIN MAX")),
            Ty::Float(_) if self.one_in(8) => {
                return format!("{ty}::{}", self.word("MIN MAX NAN INFINITY NEG_INFINITY EPSILON MIN_POSITIVE"));
            }
            Ty::Float(_) => self.word("0.0 -0.0 1.0 0.1 -2.5 3.0 1e10 1e-40 16777217.0 0.3 255.5"),
            Ty::Integer("i64" | "u64") if self.one_in(6) => "5000000000",
            _ if ty.is_signed() && self.one_in(4) => self.word("-1 -2 -7 -100"),
            _ => self.word("0 1 1 2 2 3 4 5 7 8 31 0x40 100"),
        };
        if typed { format!("{digits}{ty}") } else { digits.into() }
    }
}
