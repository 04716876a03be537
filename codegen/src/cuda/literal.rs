//! Exact, typed spellings of constants.

use std::fmt::Write;

use super::{Module, Namespace};
use crate::types::{Constant, Scalar, Type};

impl Module {
    /// Spells a constant. An array becomes a table in device memory, since its indices may depend on data.
    pub(super) fn constant(&mut self, constant: &Constant, name: &str) -> String {
        if !matches!(constant.ty, Type::Array(..)) {
            return self.initializer(constant);
        }
        if !self.tables.contains_key(constant) {
            let (ty, value, name) = (self.user_type(&constant.ty), self.initializer(constant), self.namer.fresh(name));
            write!(self.items, "__device__ const {ty} {name} = {};\n\n", &value[ty.len()..]).unwrap();
            self.tables.insert(constant.clone(), format!("user::{name}"));
        }
        self.tables[constant].clone()
    }

    fn initializer(&mut self, constant: &Constant) -> String {
        if let Type::Scalar(scalar) = constant.ty {
            return spell(scalar, constant.bits[0]);
        }
        if let Type::Enum(definition) = &constant.ty {
            let mut bytes = vec![0; definition.size];
            constant.ty.write_scalars(0, &mut constant.bits.iter(), &mut bytes);
            let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
            let words = bytes.chunks(definition.word.size()).map(|bytes| spell(definition.word, word(bytes)));
            return format!("{}{{{{{}}}}}", self.user_type(&constant.ty), Vec::from_iter(words).join(", "));
        }
        let members: Vec<_> = constant.members().iter().map(|member| self.initializer(member)).collect();
        self.aggregate(Namespace::User, &constant.ty, &members)
    }
}

fn spell(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::F16 | Scalar::Bf16 => format!("ks::{}{{{bits:#06x}}}", scalar.name()),
        Scalar::F32 => {
            let value = f32::from_bits(bits as u32);
            // A compiler may read the literal as a double and then round it again. That changes a few values.
            let survives = format!("{value:?}").parse::<f64>().is_ok_and(|wide| wide as f32 == value);
            if survives && (value.is_normal() || value == 0.0) {
                format!("{value:?}f")
            } else {
                format!("__builtin_bit_cast(float, {bits:#010x}u)")
            }
        }
        Scalar::F64 => match f64::from_bits(bits) {
            value if value.is_normal() || value == 0.0 => format!("{value:?}"),
            _ => format!("__builtin_bit_cast(double, {bits:#018x}ull)"),
        },
        _ => {
            let value = scalar.integer(bits);
            let suffix = match (scalar.size(), scalar.is_signed()) {
                (1 | 2, _) => return format!("{}({value})", scalar.name()),
                (4, true) => "",
                (4, false) => "u",
                (_, true) => "ll",
                (_, false) => "ull",
            };
            // C has no negative literals, and the least value's magnitude does not fit its type.
            if scalar.is_signed() && value == scalar.range().0 {
                format!("({}{suffix} - 1)", value + 1)
            } else {
                format!("{value}{suffix}")
            }
        }
    }
}
