//! Picks the support code that a module needs.
//!
//! A library is a series of snippets. Each starts with a `//: name` line, and comes after the
//! snippets that it mentions. A snippet in a schedule's library replaces the common one of that name.

use std::collections::HashSet;

const LIBRARY: &str = concat!(
    include_str!("support/values.cuh"),
    include_str!("support/integer.cuh"),
    include_str!("support/float.cuh"),
    include_str!("support/half.cuh"),
    include_str!("support/complex.cuh"),
    include_str!("support/range.cuh"),
    include_str!("support/fault.cuh"),
    include_str!("support/view.cuh"),
    include_str!("support/memory.cuh"),
);

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    code.flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'))
}

/// The snippets that these texts mention, and all that those mention in turn.
pub fn needed_by(texts: &[&str], extra_library: &str) -> String {
    let mut mentioned: HashSet<_> = texts.iter().flat_map(|text| identifiers(text)).collect();
    let snippets = [LIBRARY, extra_library].into_iter().flat_map(|library| library.split("//: ").skip(1));
    let (mut needed, mut found) = (Vec::new(), HashSet::new());
    for (name, code) in snippets.filter_map(|snippet| snippet.split_once('\n')).collect::<Vec<_>>().into_iter().rev() {
        if mentioned.contains(name) && found.insert(name) {
            mentioned.extend(identifiers(code));
            needed.push(code.trim_end());
        }
    }
    needed.into_iter().rev().flat_map(|code| [code, "\n\n"]).collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::operator::{Spelling, spell};
    use super::*;
    use crate::ir::Expr;
    use crate::operations::Operation;
    use crate::types::{Scalar, Type};

    #[test]
    fn every_operation_has_the_support_functions_that_its_spelling_names() {
        let scalars = [Scalar::Bool, Scalar::I8, Scalar::U8, Scalar::F16, Scalar::F32].map(Type::Scalar);
        let others = [Type::Complex(Scalar::F32), Type::View(Arc::new(Type::BOOL), 1)];
        for operation in Operation::ALL.iter().filter(|operation| operation.signature().is_some()) {
            for owner in scalars.iter().chain(&others).filter(|owner| operation.is_defined_for(owner)) {
                if let Spelling::Function(name) = spell(*operation, owner, &[Expr::unit(), Expr::unit()], true, false)
                    && name.starts_with("ks::")
                {
                    let function = identifiers(&name["ks::".len()..]).next().unwrap();
                    assert_ne!(needed_by(&[function], ""), "", "`{name}` is not written, for `{owner}`");
                }
            }
        }
    }
}
