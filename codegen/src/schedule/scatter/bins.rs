//! Generates the code for *bins*, which hold a word for each scalar of a value, so that atomic instructions can reach it.

use std::cmp::Reverse;

use crate::cuda::{Module, component_suffixes, member_suffix};
use crate::fusion::{Operator, Rule};
use crate::types::{Scalar, Type};

/// The narrowest word that atomic instructions take.
pub const WORD_BYTES: usize = 4;

fn word_bytes(rule: &Rule) -> usize {
    rule.scalar.size().max(WORD_BYTES)
}

/// The bytes of one bin.
pub fn bin_bytes(rules: &[Rule]) -> usize {
    rules.iter().map(word_bytes).sum()
}

/// The text that follows a stored value to select each of its scalars.
fn scalar_suffixes(ty: &Type) -> Vec<String> {
    if ty.scalar().is_some() {
        return vec![String::new()];
    }
    let of_member = |(index, member): (usize, Type)| {
        scalar_suffixes(&member).into_iter().map(move |rest| member_suffix(ty, index) + &rest)
    };
    (0..).map_while(|index| Some((index, ty.member(index)?))).flat_map(of_member).collect()
}

/// The C type of a rule's word. Only a minimum or a maximum depends on the sign.
fn word_type(rule: &Rule) -> String {
    match rule.scalar {
        Scalar::F32 => "float".into(),
        Scalar::F64 => "double".into(),
        scalar => {
            let is_signed = scalar.is_signed() && matches!(rule.operator, Operator::Min | Operator::Max);
            format!("{}{}", if is_signed { 'i' } else { 'u' }, 8 * word_bytes(rule))
        }
    }
}

/// The bits of the word that leaves any other unchanged.
fn identity(rule: &Rule) -> String {
    let (bits, width) = (rule.identity(), 8 * word_bytes(rule));
    let extended = if rule.scalar.is_signed() { rule.scalar.integer(bits) as u64 } else { bits };
    format!("u{width}({:#x}u)", extended & u64::MAX >> (64 - width))
}

/// The statement that combines a scalar into the word at `place`, unless it would change nothing.
fn atomic(rule: &Rule, place: &str, scalar: &str, is_shared: &str) -> String {
    let (word, is_float) = (word_type(rule), rule.scalar.is_float());
    let call = match rule.operator {
        Operator::Add if is_float => format!("atomic_sum<{is_shared}>({place}, {scalar})"),
        Operator::Min | Operator::Max if is_float => {
            let function = if rule.operator == Operator::Min { "fmin" } else { "fmax" };
            format!("atomic_update({place}, [&]({word} old) {{ return {function}(old, {scalar}); }})")
        }
        operator => format!("atomic{operator:?}({place}, {word}({scalar}))"),
    };
    format!("if (bits_as<u{}>({word}({scalar})) != {}) {call};", 8 * word_bytes(rule), identity(rule))
}

/// Defines `Bins`, and also `add_to_target`, which does nothing unless `reaches_target` is set.
pub fn declarations(value: &Type, rules: &[Rule], reaches_target: bool, module: &mut Module) -> String {
    let components = value.components().into_iter().zip(component_suffixes(value)).enumerate();
    let scalars = components.flat_map(|(output, (ty, component))| {
        scalar_suffixes(&ty)
            .into_iter()
            .map(move |rest| (format!("p.out{output}[cell]{rest}"), format!("value{component}{rest}")))
    });
    // The longest words come first, so that all of them are aligned.
    let mut fields: Vec<_> = rules.iter().zip(scalars).collect();
    fields.sort_by_key(|(rule, _)| Reverse(word_bytes(rule)));
    let [mut members, mut starts, mut clears, mut adds, mut reads, mut direct] = [const { String::new() }; 6];
    let mut before = 0;
    for (number, (rule, (target, scalar))) in fields.into_iter().enumerate() {
        let word = word_type(rule);
        members += &format!("    {word}* words{number};\n");
        starts += &format!("        words{number} = ({word}*)((u8*)memory + usize(count) * {before});\n");
        clears += &format!("        words{number}[bin] = bits_as<{word}>({});\n", identity(rule));
        adds += &format!("        {}\n", atomic(rule, &format!("words{number} + bin"), &scalar, "IS_SHARED"));
        reads += &format!("        {scalar} = {}(words{number}[bin]);\n", module.ty(&Type::Scalar(rule.scalar)));
        if reaches_target {
            direct += &format!("    {}\n", atomic(rule, &format!("({word}*)&{target}"), &scalar, "false"));
        }
        before += word_bytes(rule);
    }
    format!(
        "// An array of words for each scalar of a value.\nstruct Bins {{\n{members}\n    \
         __device__ Bins(void* memory, Index count) {{\n{starts}    }}\n\n    \
         __device__ void clear(Index bin) const {{\n{clears}    }}\n\n    \
         template <bool IS_SHARED>\n    __device__ __forceinline__ void add(Index bin, Result value) const {{\n{adds}    }}\n\n    \
         __device__ Result read(Index bin) const {{\n        Result value = {{}};\n{reads}        return value;\n    }}\n}};\n\n\
         __device__ __forceinline__ void add_to_target(const Params& p, Index cell, Result value) {{\n{direct}}}\n\n"
    )
}
