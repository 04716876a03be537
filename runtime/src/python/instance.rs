//! A kernel for one set of types, with all that Python needs to know of it.

use std::fmt;

use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::types::Type;

use super::nest::Nest;
use crate::api::exporter::Exporter;
use crate::api::operand::Operands;
use crate::graph::node::Components;
use crate::kernel::entry::{Combine, Fold, Host, Pointwise};
use crate::kernel::registry::{Declared, Registered, register};
use crate::kernel::strands::Parameters;
use crate::{Result, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Pointwise,
    Reduction,
    Pairwise,
}

#[derive(Clone)]
pub struct Instance {
    pub name: &'static str,
    pub doc: &'static str,
    pub pattern: Pattern,
    /// Those that a caller gives: a reduction has one, and a pairwise fold two.
    pub parameters: Vec<(&'static str, Type)>,
    /// The types of the parameters' components.
    pub components: Vec<Type>,
    pub result: Type,
    pub result_nest: Nest,
    pub register: fn() -> Result<&'static Registered>,
    /// A reduction's identity, or a fold's initial value.
    pub start: fn() -> Components,
}

/// What `export!` gathers.
#[derive(Default)]
pub struct Instances(pub(super) Vec<Instance>);

fn constants<T: Value>(value: T) -> Components {
    let mut operands = Operands::new();
    value.collect_constants(&mut operands);
    operands.finish().expect("a plain value has no error")
}

impl Instances {
    fn add(
        &mut self,
        (description, doc): (Description, &'static str),
        pattern: Pattern,
        register: fn() -> Result<&'static Registered>,
        start: fn() -> Components,
    ) {
        let Description { syntax, parameters, result, .. } = description;
        let all = syntax.parameters.iter().map(|(name, _)| *name).zip(parameters);
        let parameters: Vec<_> = match pattern {
            Pattern::Pointwise => all.collect(),
            Pattern::Reduction => vec![("values", result.clone())],
            Pattern::Pairwise => all.skip(1).collect(),
        };
        let components = parameters.iter().flat_map(|(_, ty)| ty.components()).collect();
        let (name, result_nest) = (syntax.name, Nest::of_type(&result));
        self.0.push(Instance { name, doc, pattern, parameters, components, result, result_nest, register, start });
    }
}

impl Exporter for Instances {
    fn pointwise<K: Declared + Pointwise<Arguments: Parameters>>(&mut self, doc: &'static str) {
        let register = || register::<K>(Host::pointwise::<K, ()>);
        self.add((K::DESCRIBE(), doc), Pattern::Pointwise, register, Components::new);
    }

    fn reduction<K: Declared + Combine<Value: Value>>(&mut self, doc: &'static str) {
        let register = || register::<K>(Host::combine::<K>);
        self.add((K::DESCRIBE(), doc), Pattern::Reduction, register, || constants(K::identity()));
    }

    fn pairwise<K: Declared + Fold<Folded: Value>>(&mut self, doc: &'static str) {
        let register = || register::<K>(Host::pairwise::<K>);
        self.add((K::DESCRIBE(), doc), Pattern::Pairwise, register, || constants(K::initial()));
    }
}

/// Its signature, as in Rust.
impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parameters: Vec<_> = self.parameters.iter().map(|(name, ty)| format!("{name}: {ty}")).collect();
        write!(f, "{}({}) -> {}", self.name, parameters.join(", "), self.result)
    }
}
