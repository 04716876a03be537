//! Prints the IR's functions and types as CUDA C, with the support code that they call.

mod constancy;
mod function;
mod literal;
mod names;
mod operator;
mod support;

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt::Write;
use std::sync::Arc;

use crate::ir::{Mode, Validated};
use crate::site::Site;
use crate::types::{Constant, Enum, Scalar, Struct, Type};
use names::Namer;

/// A translation unit being built. Users' items go in `namespace user`, and ours in `namespace ks`.
pub struct Module {
    namer: Namer,
    sites: Vec<Site>,
    functions: HashMap<(TypeId, Mode), String>,
    structs: HashMap<Arc<Struct>, String>,
    enums: HashMap<Arc<Enum>, String>,
    tables: HashMap<Constant, String>,
    tuple_arities: Vec<usize>,
    /// The user's functions, structs and tables. Each comes after all that it uses.
    items: String,
}

/// The namespace that some text will stand in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Namespace {
    Ks,
    User,
}

/// One member of a struct as C declares it.
enum Slot {
    Field(usize),
    Padding(usize),
}

/// A struct's members in memory order. Padding is explicit, so that C's layout is rustc's.
fn slots(definition: &Struct) -> Vec<Slot> {
    let mut order: Vec<_> = (0..definition.fields.len()).collect();
    order.sort_by_key(|index| definition.fields[*index].offset);
    let (mut slots, mut end) = (Vec::new(), 0);
    for index in order {
        let field = &definition.fields[index];
        slots.extend((field.offset > end).then(|| Slot::Padding(field.offset - end)));
        slots.push(Slot::Field(index));
        end = field.offset + field.ty.size();
    }
    slots.extend((definition.size > end).then(|| Slot::Padding(definition.size - end)));
    slots
}

/// The C names of a struct's fields, in declaration order.
fn field_names(definition: &Struct) -> Vec<String> {
    let mut namer = Namer::default();
    definition.fields.iter().map(|field| namer.fresh(field.name)).collect()
}

impl Module {
    pub fn new(sites: Vec<Site>) -> Self {
        Self {
            namer: Namer::default(),
            sites,
            functions: HashMap::new(),
            structs: HashMap::new(),
            enums: HashMap::new(),
            tables: HashMap::new(),
            tuple_arities: Vec::new(),
            items: String::new(),
        }
    }

    /// The qualified name of a function, which is printed on first use.
    pub fn function(&mut self, function: &Validated) -> String {
        if !self.functions.contains_key(&function.identity) {
            let name = self.namer.fresh(function.name);
            let text = function::print(self, function, &name);
            self.items += &text;
            self.functions.insert(function.identity, format!("user::{name}"));
        }
        self.functions[&function.identity].clone()
    }

    /// The name of a type in a schedule's code.
    pub fn ty(&mut self, ty: &Type) -> String {
        self.type_in(Namespace::Ks, ty)
    }

    /// The name of a type in a user's function, struct or table.
    fn user_type(&mut self, ty: &Type) -> String {
        self.type_in(Namespace::User, ty)
    }

    fn type_in(&mut self, namespace: Namespace, ty: &Type) -> String {
        let ks = if namespace == Namespace::Ks { "" } else { "ks::" };
        let mut inner = |ty| self.type_in(namespace, ty);
        match ty {
            Type::Scalar(Scalar::F32) => "float".into(),
            Type::Scalar(Scalar::F64) => "double".into(),
            Type::Scalar(half @ (Scalar::F16 | Scalar::Bf16)) => format!("{ks}{}", half.name()),
            Type::Scalar(scalar) => scalar.name().into(),
            Type::Complex(part) => format!("{ks}Complex<{}>", self.type_in(namespace, &Type::Scalar(*part))),
            Type::Tuple(parts) if parts.is_empty() => format!("{ks}Unit"),
            Type::Tuple(parts) => {
                let parts: Vec<_> = parts.iter().map(inner).collect();
                if !self.tuple_arities.contains(&parts.len()) {
                    self.tuple_arities.push(parts.len());
                }
                format!("{ks}Tuple{}<{}>", parts.len(), parts.join(", "))
            }
            // An empty literal has no element to take a type from, so all arrays of no bytes share one type.
            Type::Array(..) if ty.size() == 0 => format!("{ks}Empty"),
            Type::Array(element, length) => format!("{ks}Array<{}, {length}>", inner(element)),
            Type::Struct(definition) => self.structure(definition),
            Type::Enum(definition) => self.enumeration(definition),
            Type::View(element, rank) => format!("{ks}View<{}, {rank}>", inner(element)),
            Type::Window(element, rank) => format!("{ks}Window<{}, {rank}>", inner(element)),
        }
    }

    fn structure(&mut self, definition: &Arc<Struct>) -> String {
        if !self.structs.contains_key(definition) {
            let (name, fields) = (self.namer.fresh(definition.name), field_names(definition));
            let mut text = format!("struct {name} {{\n");
            for (position, slot) in slots(definition).into_iter().enumerate() {
                text += &match slot {
                    Slot::Field(index) => {
                        format!("    {} {};\n", self.user_type(&definition.fields[index].ty), fields[index])
                    }
                    Slot::Padding(bytes) => format!("    u8 _padding{position}[{bytes}];\n"),
                };
            }
            write!(self.items, "{text}}};\nstatic_assert(sizeof({name}) == {});\n\n", definition.size).unwrap();
            self.structs.insert(definition.clone(), format!("user::{name}"));
        }
        self.structs[definition].clone()
    }

    /// An enum is plain words, in which the variants overlap as rustc has laid them out. A union of their fields would
    /// let the compiler assume that a `bool` is 0 or 1, when its byte may hold the tag.
    fn enumeration(&mut self, definition: &Arc<Enum>) -> String {
        if !self.enums.contains_key(definition) {
            let (name, word) = (self.namer.fresh(definition.name), definition.word);
            let count = definition.size / word.size();
            write!(self.items, "struct {name} {{\n    {} words[{count}];\n}};\n\n", word.name()).unwrap();
            self.enums.insert(definition.clone(), format!("user::{name}"));
        }
        self.enums[definition].clone()
    }

    /// Builds an aggregate from its members, given in declaration order.
    fn aggregate(&mut self, namespace: Namespace, ty: &Type, members: &[String]) -> String {
        let list = match ty {
            Type::Array(..) if ty.size() == 0 => String::new(),
            Type::Array(..) => format!("{{{}}}", members.join(", ")),
            Type::Struct(definition) => {
                let slot = |slot| if let Slot::Field(index) = slot { members[index].as_str() } else { "{}" };
                slots(definition).into_iter().map(slot).collect::<Vec<_>>().join(", ")
            }
            _ => members.join(", "),
        };
        format!("{}{{{list}}}", self.type_in(namespace, ty))
    }

    /// Builds a value from its components.
    pub fn assemble(&mut self, ty: &Type, components: &mut impl Iterator<Item = String>) -> String {
        let Type::Tuple(parts) = ty else { return components.next().expect("one value for each component") };
        let members: Vec<_> = parts.iter().map(|part| self.assemble(part, components)).collect();
        self.aggregate(Namespace::Ks, ty, &members)
    }

    fn site_number(&self, site: &Site) -> usize {
        1 + self.sites.iter().position(|known| known == site).expect("the fusion lists every site")
    }

    /// Joins the parts into one source, with only the support code that they need. `library` has further snippets of
    /// such code, which belong to the schedule.
    pub fn finish(mut self, heading: &str, settings: &str, library: &str, schedule: &str) -> String {
        self.tuple_arities.sort_unstable();
        let tuples: String = self.tuple_arities.iter().map(|arity| tuple_definition(*arity)).collect();
        let support = support::needed_by(&[&self.items, schedule], library);
        let integers = include_str!("support/integer_types.cuh");
        format!(
            "{heading}\n{integers}\nnamespace ks {{\n\n{settings}\n{tuples}{support}}}  // namespace ks\n\n\
             namespace user {{\n\n{}}}  // namespace user\n\nnamespace ks {{\n\n{schedule}\n}}  // namespace ks\n",
            self.items
        )
    }
}

/// A type's `sizeof`. It exceeds [`Type::size`] where a part has no bytes, since C gives every value at least one.
pub fn size_of(ty: &Type) -> usize {
    match ty {
        Type::Tuple(parts) if !parts.is_empty() => {
            let end = parts.iter().fold(0usize, |end, part| end.next_multiple_of(alignment_of(part)) + size_of(part));
            end.next_multiple_of(alignment_of(ty))
        }
        _ if ty.size() == 0 => 1,
        Type::Array(element, length) => size_of(element) * length,
        _ => ty.size(),
    }
}

/// Whether a type has bytes, and every one of them belongs to a scalar.
pub fn is_unpadded(ty: &Type) -> bool {
    !ty.holds_enum() && ty.scalars().into_iter().map(Scalar::size).sum::<usize>() == size_of(ty)
}

fn alignment_of(ty: &Type) -> usize {
    match ty {
        Type::Tuple(parts) => parts.iter().map(alignment_of).max().unwrap_or(1),
        _ if ty.size() == 0 => 1,
        Type::Array(element, _) => alignment_of(element),
        _ => ty.alignment(),
    }
}

fn tuple_definition(arity: usize) -> String {
    let parameters: Vec<_> = (0..arity).map(|index| format!("typename T{index}")).collect();
    let members: String = (0..arity).map(|index| format!(" T{index} _{index};")).collect();
    format!("template <{}>\nstruct Tuple{arity} {{{members} }};\n\n", parameters.join(", "))
}

/// The text that follows a value to select one of its members.
pub fn member_suffix(ty: &Type, index: usize) -> String {
    match ty {
        Type::Array(..) => format!(".at[{index}]"),
        Type::Complex(_) => [".re", ".im"][index].into(),
        Type::Struct(definition) => format!(".{}", field_names(definition)[index]),
        _ => format!("._{index}"),
    }
}

/// The text that follows a value to select each of its components.
pub fn component_suffixes(ty: &Type) -> Vec<String> {
    let Type::Tuple(parts) = ty else { return vec![String::new()] };
    let of_part = |(index, part)| component_suffixes(part).into_iter().map(move |rest| format!("._{index}{rest}"));
    parts.iter().enumerate().flat_map(of_part).collect()
}

/// Turns a Rust identifier into one that means nothing else to a CUDA compiler.
pub fn identifier(name: &str) -> String {
    Namer::default().fresh(name)
}
