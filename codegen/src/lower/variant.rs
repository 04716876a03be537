//! Builds and takes apart the values that have variants.
//!
//! Three kinds of type are handled alike. An enum has its own variants, and a struct counts as having one. An `Option`
//! that arrays cannot hold is a tuple of a `bool` and its payload, so a tuple here is always such an `Option`.

use super::operation::cast;
use super::{Lowered, Lowerer};
use crate::ir::{Expr, ExprKind, VariantField};
use crate::operations::Operation;
use crate::syntax::Line;
use crate::types::{Constant, Enum, Scalar, Type};

pub(super) const NONE: usize = 0;
pub(super) const SOME: usize = 1;

pub(super) fn count(ty: &Type) -> usize {
    match ty {
        Type::Enum(definition) => definition.variants.len(),
        Type::Tuple(_) => 2,
        _ => 1,
    }
}

pub(super) fn of_blank(blank: &Constant) -> usize {
    blank.bits[0] as usize
}

pub(super) fn field_types(ty: &Type, variant: usize) -> Vec<Type> {
    match ty {
        Type::Enum(definition) => definition.variants[variant].fields.iter().map(|field| field.ty.clone()).collect(),
        Type::Tuple(parts) => parts[1..][..variant].to_vec(),
        _ => ty.members(),
    }
}

pub(super) fn field_named(ty: &Type, variant: usize, name: &str) -> Option<usize> {
    match ty {
        Type::Enum(definition) => definition.variants[variant].fields.iter().position(|field| field.name == name),
        _ => ty.member_named(name),
    }
}

pub(super) fn build(ty: &Type, variant: usize, fields: Vec<Expr>) -> Expr {
    let blank = || Expr::constant(Constant::blank(ty.clone(), variant));
    let members = match ty {
        Type::Enum(_) => {
            let with = |whole, (field, value)| Expr {
                ty: ty.clone(),
                kind: ExprKind::WithPayload(Box::new([whole, value]), VariantField { variant, field }),
            };
            return fields.into_iter().enumerate().filter(|(_, value)| value.ty.size() > 0).fold(blank(), with);
        }
        Type::Tuple(_) if variant == NONE => return blank(),
        Type::Tuple(_) => [vec![Expr::boolean(true)], fields].concat(),
        _ => fields,
    };
    Expr { ty: ty.clone(), kind: ExprKind::Aggregate(members) }
}

/// The fields of a value, if it holds this variant.
pub(super) fn fields(value: &Expr, variant: usize) -> Vec<Expr> {
    let field = |(field, ty)| match value.ty {
        Type::Enum(_) => Expr { ty, kind: ExprKind::Payload(Box::new(value.clone()), VariantField { variant, field }) },
        Type::Tuple(_) => value.member(1),
        _ => value.member(field),
    };
    field_types(&value.ty, variant).into_iter().enumerate().map(field).collect()
}

fn tag(value: &Expr, scalar: Scalar) -> Expr {
    Expr { ty: Type::Scalar(scalar), kind: ExprKind::Tag(Box::new(value.clone())) }
}

/// The condition under which a value holds a variant. There is none if its type has no other.
pub(super) fn test(value: &Expr, variant: usize) -> Option<Expr> {
    let definition = match &value.ty {
        _ if count(&value.ty) == 1 => return None,
        Type::Enum(definition) => definition,
        _ => return Some(if variant == SOME { value.member(0) } else { value.member(0).negated() }),
    };
    let scalar = definition.tag?.read;
    let compare = |operator, bits| Expr::predicate(operator, vec![tag(value, scalar), Expr::scalar(scalar, bits)]);
    if let Some(own) = definition.tag_of(variant) {
        return Some(compare(Operation::Eq, own));
    }
    let others = (0..definition.variants.len()).filter_map(|other| definition.tag_of(other));
    all(others.map(|other| compare(Operation::Ne, other)))
}

fn all(conditions: impl Iterator<Item = Expr>) -> Option<Expr> {
    conditions.reduce(|a, b| Expr::predicate(Operation::And, vec![a, b]))
}

impl Lowerer<'_> {
    /// Compares as a derived `==` does.
    pub(super) fn enums_equal(&mut self, definition: &Enum, sides: [&Expr; 2], line: Line) -> Lowered {
        let known = sides.iter().find_map(|side| match &side.kind {
            ExprKind::Constant(constant, _) => Some(of_blank(constant)),
            _ => None,
        });
        let has_fields = |variant: usize| !definition.variants[variant].fields.is_empty();
        let variants = || (0..definition.variants.len()).filter(|variant| known.is_none_or(|known| known == *variant));
        if let (None, Some(own), false) = (known, definition.tag, variants().any(has_fields)) {
            return Ok(Expr::predicate(Operation::Eq, sides.map(|side| tag(side, own.read)).into()));
        }
        let mut cases = Vec::new();
        for variant in variants() {
            // The first constant is known to hold the variant, and any second one is tested as a variable is.
            let settled = sides.iter().position(|side| matches!(side.kind, ExprKind::Constant(..)));
            let tests = (0..2).filter(|side| Some(*side) != settled).filter_map(|side| test(sides[side], variant));
            let equal = has_fields(variant).then(|| self.all_equal(sides.map(|side| fields(side, variant)), line));
            cases.push(all(tests.chain(equal.transpose()?)).unwrap_or(Expr::boolean(true)));
        }
        self.spend(cases.len());
        Ok(cases.into_iter().reduce(|a, b| Expr::predicate(Operation::Or, vec![a, b])).expect("an enum has a variant"))
    }

    /// Casts an enum that has no fields to an integer. Its tag is its discriminant.
    pub(super) fn discriminant(&mut self, value: Expr, ty: &Type) -> Lowered {
        let (Type::Enum(definition), Some(scalar)) = (&value.ty.clone(), ty.scalar()) else { return cast(value, ty) };
        let is_own_tag = |variant: usize| {
            definition.tag_of(variant).map(i128::from) == Some(definition.variants[variant].discriminant)
        };
        if let (Some(own), true) = (definition.tag, (0..definition.variants.len()).all(is_own_tag)) {
            return cast(tag(&value, own.read), ty);
        }
        // Some discriminants are negative, or are wider than the part of the tag that is read.
        let value = self.share("variant", value);
        let number = |variant: usize| Expr::scalar(scalar, definition.variants[variant].discriminant as u64);
        self.spend(definition.variants.len());
        Ok((1..definition.variants.len()).fold(number(0), |other, variant| {
            Expr::select(test(&value, variant).expect("it has other variants"), number(variant), other)
        }))
    }
}
