//! The element types that Python's libraries have, and how the others are shown to them.

use std::fmt;

use dlpack_ffi::{DLDataType, DLDataTypeCode as Code};
use kernelsmith_codegen::types::{Scalar, Type};
use pyo3::prelude::*;

/// A dtype: its name, its type in kernels, its kind in DLPack, and its letter in NumPy's type strings.
pub struct Dtype(&'static str, Type, Code, Option<char>);

static DTYPES: [Dtype; 15] = [
    Dtype("float64", Type::Scalar(Scalar::F64), Code::kDLFloat, Some('f')),
    Dtype("float32", Type::Scalar(Scalar::F32), Code::kDLFloat, Some('f')),
    Dtype("int64", Type::Scalar(Scalar::I64), Code::kDLInt, Some('i')),
    Dtype("int32", Type::Scalar(Scalar::I32), Code::kDLInt, Some('i')),
    Dtype("int16", Type::Scalar(Scalar::I16), Code::kDLInt, Some('i')),
    Dtype("int8", Type::Scalar(Scalar::I8), Code::kDLInt, Some('i')),
    Dtype("uint64", Type::Scalar(Scalar::U64), Code::kDLUInt, Some('u')),
    Dtype("uint32", Type::Scalar(Scalar::U32), Code::kDLUInt, Some('u')),
    Dtype("uint16", Type::Scalar(Scalar::U16), Code::kDLUInt, Some('u')),
    Dtype("uint8", Type::Scalar(Scalar::U8), Code::kDLUInt, Some('u')),
    Dtype("bool", Type::BOOL, Code::kDLBool, Some('b')),
    Dtype("float16", Type::Scalar(Scalar::F16), Code::kDLFloat, Some('f')),
    Dtype("bfloat16", Type::Scalar(Scalar::Bf16), Code::kDLBfloat, None),
    Dtype("complex128", Type::Complex(Scalar::F64), Code::kDLComplex, Some('c')),
    Dtype("complex64", Type::Complex(Scalar::F32), Code::kDLComplex, Some('c')),
];

impl Dtype {
    pub fn of(ty: &Type) -> Option<&'static Self> {
        DTYPES.iter().find(|dtype| dtype.1 == *ty)
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        DTYPES.iter().find(|dtype| dtype.0 == name)
    }

    pub fn of_dlpack(DLDataType { code, bits, lanes }: DLDataType) -> Option<&'static Self> {
        DTYPES.iter().find(|dtype| (dtype.2.0, 8 * dtype.1.size(), 1) == (code.into(), bits.into(), lanes))
    }

    /// The order of the bytes must be this machine's, or not matter.
    pub fn of_type_string(text: &str) -> Option<&'static Self> {
        let (order, rest) = text.split_at_checked(1)?;
        let dtype = DTYPES.iter().find(|dtype| dtype.type_string().is_some_and(|own| own[1..] == *rest))?;
        ("<=|".contains(order) || dtype.1.size() == 1).then_some(dtype)
    }

    pub fn name(&self) -> &'static str {
        self.0
    }

    pub fn ty(&self) -> Type {
        self.1.clone()
    }

    pub fn dlpack(&self) -> DLDataType {
        DLDataType { code: self.2.0 as u8, bits: (8 * self.1.size()) as u8, lanes: 1 }
    }

    /// `None` if NumPy lacks the type.
    pub fn type_string(&self) -> Option<String> {
        Some(format!("{}{}{}", if self.1.size() == 1 { '|' } else { '<' }, self.3?, self.1.size()))
    }
}

/// How an element is seen from Python: as numbers of one dtype, along some further axes.
#[derive(PartialEq)]
pub struct Flat {
    pub ty: Type,
    pub axes: Vec<usize>,
}

impl Flat {
    /// A fixed array adds an axis, and so does a struct whose fields are alike and follow each other in memory. Any other
    /// struct or enum is left whole, and only kernels can look into it.
    #[inline]
    pub fn of(ty: &Type) -> Self {
        let whole = |ty: Type| Self { ty, axes: Vec::new() };
        let repeated = |member: &Type, count: usize| {
            let Self { ty, axes } = Self::of(member);
            Self { ty, axes: [&[count], &axes[..]].concat() }
        };
        match ty {
            Type::Scalar(Scalar::Usize) => whole(Type::Scalar(Scalar::U64)),
            Type::Scalar(Scalar::Isize) => whole(Type::Scalar(Scalar::I64)),
            Type::Array(member, count) => repeated(member, *count),
            Type::Struct(definition) => {
                let (first, count) = (&definition.fields[0].ty, definition.fields.len());
                let mut fields = definition.fields.iter().enumerate();
                let is_regular =
                    fields.all(|(place, field)| (&field.ty, field.offset) == (first, place * first.size()));
                match (is_regular && definition.size == count * first.size(), count) {
                    (true, 1) => Self::of(first),
                    (true, _) => repeated(first, count),
                    (false, _) => whole(ty.clone()),
                }
            }
            _ => whole(ty.clone()),
        }
    }

    /// A `numpy.dtype`, or the type's name if NumPy lacks it.
    pub fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match Dtype::of(&self.ty).and_then(Dtype::type_string) {
            Some(text) => py.import("numpy")?.call_method1("dtype", (text,)),
            None => Ok(Shown(&self.ty).to_string().into_pyobject(py)?.into_any()),
        }
    }
}

/// A type in Python's words.
pub struct Shown<'a>(pub &'a Type);

impl fmt::Display for Shown<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Flat { ty, axes } = Flat::of(self.0);
        match Dtype::of(&ty) {
            Some(dtype) if axes.is_empty() => f.write_str(dtype.name()),
            Some(dtype) => write!(f, "{} with last axes {axes:?}, as `{}`", dtype.name(), self.0),
            None => write!(f, "{}", self.0),
        }
    }
}
