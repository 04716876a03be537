//! Checks a function's signature against its pattern, and sorts its parameters into kinds.

use proc_macro2::Span;
use quote::{ToTokens, format_ident};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, GenericArgument, Ident, Lifetime, Pat, PathArguments, ReturnType, Type, parse_quote};

use crate::attribute::{Options, Pattern};
use crate::errors::Errors;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Value,
    View,
    Window,
}

pub struct Parameter {
    /// The name that the user gave it, or a made-up one if the user wrote a pattern.
    pub name: Ident,
    pub pattern: Pat,
    pub ty: Type,
    pub kind: Kind,
    /// Whether its type is a `&mut`.
    pub is_mutable: bool,
}

pub struct Signature {
    pub parameters: Vec<Parameter>,
    pub result: Type,
    /// The parameters that `update` writes to, in the order of the results.
    pub updated: Vec<usize>,
}

/// If the type is a view or a window, gives which of them it is, its element type and its rank.
pub fn borrowed(ty: &Type) -> Option<(Kind, &Type, &GenericArgument)> {
    let Type::Path(path) = bare(ty) else { return None };
    let segment = path.path.segments.last()?;
    let kind = [("View", Kind::View), ("Window", Kind::Window)].into_iter().find(|(name, _)| segment.ident == name)?.1;
    let PathArguments::AngleBracketed(list) = &segment.arguments else { return None };
    match list.args.iter().filter(|argument| !matches!(argument, GenericArgument::Lifetime(_))).collect::<Vec<_>>()[..]
    {
        [GenericArgument::Type(element), rank] => Some((kind, element, rank)),
        _ => None,
    }
}

pub fn is_scalar(name: &str) -> bool {
    "bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f16 bf16 f32 f64".split(' ').any(|known| known == name)
}

pub fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        other => other,
    }
}

/// If the type is a `&mut` to anything but a slice, gives what it refers to.
pub fn mutable_referent(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = bare(ty) else { return None };
    (reference.mutability.is_some() && !matches!(bare(&reference.elem), Type::Slice(_))).then_some(&reference.elem)
}

/// Whether the type is of this kind, or is a tuple with a member that is.
pub fn contains(ty: &Type, kind: Kind) -> bool {
    match bare(ty) {
        Type::Tuple(tuple) => tuple.elems.iter().any(|member| contains(member, kind)),
        other => borrowed(other).is_some_and(|(found, ..)| found == kind),
    }
}

/// Gives each view and window the lifetime. One that names its own keeps it, unless `replace` is set.
pub fn set_lifetime(ty: &mut Type, lifetime: &Lifetime, replace: bool) {
    struct Setter<'a>(&'a Lifetime, bool);
    impl VisitMut for Setter<'_> {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            if borrowed(ty).is_some()
                && let Type::Path(path) = ty
                && let Some(PathArguments::AngleBracketed(list)) =
                    path.path.segments.last_mut().map(|last| &mut last.arguments)
            {
                match list.args.first_mut() {
                    Some(GenericArgument::Lifetime(own)) if self.1 || own.ident == "_" => *own = self.0.clone(),
                    Some(GenericArgument::Lifetime(_)) => {}
                    _ => list.args.insert(0, GenericArgument::Lifetime(self.0.clone())),
                }
            }
            if let (Type::Reference(reference), true) = (&mut *ty, self.1) {
                reference.lifetime = Some(self.0.clone());
            }
            visit_mut::visit_type_mut(self, ty);
        }
    }
    Setter(lifetime, replace).visit_type_mut(ty);
}

pub fn parse(pattern: Pattern, options: &Options, function: &syn::Signature, errors: &mut Errors) -> Signature {
    if let Some(token) = &function.asyncness {
        errors.at(token, "a kernel cannot be `async`; remove it");
    }
    if let syn::Safety::Unsafe(token) = &function.safety {
        errors.at(token, "a kernel cannot be `unsafe`; remove it");
    }
    let mut parameters = Vec::new();
    for (index, input) in function.inputs.iter().enumerate() {
        let FnArg::Typed(input) = input else { unreachable!("a receiver has been made a plain parameter") };
        let name = match &*input.pat {
            Pat::Ident(binding) => binding.ident.clone(),
            _ => format_ident!("argument{index}", span = Span::mixed_site()),
        };
        let referent = mutable_referent(&input.ty).filter(|_| pattern == Pattern::Helper);
        match (referent, &*input.pat) {
            (None, _) => check_type(&input.ty, pattern == Pattern::Helper, errors),
            (Some(referent), Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. }) | Pat::Wild(_)) => {
                check_type(referent, false, errors);
            }
            (Some(_), other) => errors.at(other, "give this `&mut` a plain name, and take it apart with `let`"),
        }
        let kind = borrowed(&input.ty).map_or(Kind::Value, |(kind, ..)| kind);
        if pattern != Pattern::Helper
            && kind == Kind::Value
            && (contains(&input.ty, Kind::View) || contains(&input.ty, Kind::Window))
        {
            errors.at(&input.ty, "a view or window cannot be inside a tuple; make it a parameter of its own");
        }
        parameters.push(Parameter {
            name,
            pattern: (*input.pat).clone(),
            ty: (*input.ty).clone(),
            kind,
            is_mutable: referent.is_some(),
        });
    }
    let result = match &function.output {
        ReturnType::Type(_, ty) => (**ty).clone(),
        ReturnType::Default => parse_quote!(()),
    };
    check_type(&result, false, errors);
    let named =
        |name: &Ident| parameters.iter().position(|parameter| parameter.name == *name && parameter.kind == Kind::Value);
    let mut updated = Vec::new();
    for name in &options.update {
        match named(name) {
            Some(index) => updated.push(index),
            None => errors.at(name, "`update` must name a parameter that takes one value, and not a view or window"),
        }
    }
    if options.update.is_empty() {
        updated.extend(parameters.iter().position(|parameter| parameter.kind == Kind::Value));
    }
    let signature = Signature { parameters, result, updated };
    if errors.is_empty() {
        signature.check_pattern(pattern, function, errors);
    }
    signature
}

impl Signature {
    fn check_pattern(&self, pattern: Pattern, function: &syn::Signature, errors: &mut Errors) {
        let first = |kind| self.parameters.iter().find(|parameter| parameter.kind == kind);
        let (name, result) = (&function.ident, &self.result);
        if contains(result, Kind::Window) {
            return errors.at(result, "a window cannot be returned; return the values read from it");
        }
        match (pattern, first(Kind::View), first(Kind::Window)) {
            (Pattern::Helper, ..) => {}
            _ if matches!(bare(result), Type::Tuple(tuple) if tuple.elems.is_empty()) => {
                errors.at(name, "a kernel returns its result, and only the runtime writes; add a return type");
            }
            (Pattern::Reduction | Pattern::Pairwise, Some(parameter), _)
            | (Pattern::Reduction | Pattern::Pairwise, _, Some(parameter)) => {
                errors.at(&parameter.ty, "this function is given one element at a time; take the element's type");
            }
            (Pattern::Reduction, ..) if self.parameters.len() != 2 => {
                errors.at(name, "a reduction combines two values into one: `fn(a: T, b: T) -> T`");
            }
            (Pattern::Pairwise, ..) if self.parameters.len() != 3 => {
                errors.at(
                    name,
                    "a pairwise fold takes the value so far and an element of each row: `fn(acc: A, x: X, y: Y) -> A`",
                );
            }
            (Pattern::Reduction | Pattern::Pairwise, ..) => {
                let same = &self.parameters[..if pattern == Pattern::Reduction { 2 } else { 1 }];
                let text = |ty: &Type| ty.to_token_stream().to_string();
                if let Some(parameter) = same.iter().find(|parameter| text(&parameter.ty) != text(result)) {
                    errors.at(
                        &parameter.ty,
                        "this must be the function's return type; convert the input with an `#[elementwise]` kernel",
                    );
                }
            }
            (Pattern::Stencil, _, None) => {
                errors.at(name, "a stencil needs a `Window<T, N>` parameter; or use `#[elementwise]`")
            }
            (Pattern::Gather, None, _) => {
                errors.at(name, "a gather needs a `View<T, N>` parameter; or use `#[elementwise]`")
            }
            (Pattern::Elementwise | Pattern::Gather, _, Some(window)) => {
                errors.at(&window.ty, "only a stencil takes a window; mark this function `#[stencil]`");
            }
            (Pattern::Elementwise | Pattern::Stencil, ..) if contains(result, Kind::View) => {
                errors.at(result, "only a gather returns a view; mark this function `#[gather]`");
            }
            _ => {}
        }
    }
}

/// Refuses the unsupported types that people most often try, which it knows by their spelling. Trait bounds catch the
/// rest.
pub fn check_type(ty: &Type, may_borrow: bool, errors: &mut Errors) {
    if let Some((kind, element, rank)) = borrowed(ty) {
        let ranks = if kind == Kind::Window { 1..=3 } else { 0..=6 };
        match rank.to_token_stream().to_string().parse::<usize>() {
            Ok(number) if !ranks.contains(&number) => {
                errors.at(rank, format!("the rank must be {} to {}", ranks.start(), ranks.end()))
            }
            _ if matches!(bare(element), Type::Tuple(_)) => {
                errors.at(element, "tuples are stored as separate arrays; take one parameter for each member");
            }
            _ => check_type(element, false, errors),
        }
        return;
    }
    let message = match bare(ty) {
        Type::Tuple(tuple) => return tuple.elems.iter().for_each(|member| check_type(member, may_borrow, errors)),
        Type::Array(array) => return check_type(&array.elem, may_borrow, errors),
        Type::Reference(reference) => match bare(&reference.elem) {
            Type::Slice(_) => "kernels cannot take a slice; take a `View<T, 1>`",
            _ if reference.mutability.is_some() => "only a helper's parameter can be a `&mut`; return the new value",
            referent if may_borrow => return check_type(referent, true, errors),
            _ => "a kernel takes and returns values; remove the `&`",
        },
        Type::ImplTrait(_) => "kernels cannot use `impl Trait`; name a type parameter, as in `<T: Float>`",
        Type::Path(path) => match path.path.segments.last().map(|last| last.ident.to_string()).as_deref() {
            Some("Vec" | "Box" | "String") => "kernels cannot allocate; use a `View<T, 1>` or a fixed array `[T; N]`",
            Some("Result") if path.path.segments.iter().any(|segment| !segment.arguments.is_none()) => {
                "kernels have no `Result`; use an `Option`, or an enum of your own"
            }
            Some("u128" | "i128" | "char" | "str") => "kernels do not have this type; use an integer of up to 64 bits",
            Some("View" | "Window") => "this type takes an element type and a rank, as in `<f32, 2>`",
            _ => return,
        },
        Type::Infer(_) | Type::Macro(_) => return,
        _ => "kernels do not have this type; use numbers, `bool`, tuples, fixed arrays or `#[derive(Element)]` types",
    };
    errors.at(ty, message);
}
