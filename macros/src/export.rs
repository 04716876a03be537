//! Finds the kernels in the text that Python's `compile` was given, and exports them.

use std::path::Path;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::parse::{Parse, ParseStream, Parser};
use syn::{GenericParam, Generics, Ident, Item, ItemFn, LitStr, Token, TypeParamBound, WherePredicate};

const PATTERNS: [&str; 5] = ["elementwise", "gather", "pairwise", "reduction", "stencil"];
/// The types that a generic kernel is compiled for, by its bound. The first bound that it has counts. A call that has only
/// plain values takes the first instance that accepts them.
const TYPES_BY_BOUND: [(&str, &[&str]); 6] = [
    ("Float", &["f64", "f32"]),
    ("AnyFloat", &["f64", "f32"]),
    ("Integer", &["i64", "i32"]),
    ("Number", &["i64", "i32", "f64", "f32"]),
    ("Scalar", &["i64", "i32", "f64", "f32"]),
    ("Element", &["i64", "i32", "f64", "f32"]),
];
/// A kernel that would have more gets none unasked, because each takes time to compile.
const MAX_INSTANCES: usize = 8;

/// The input is `module, "file", instances..`, where each instance is as `export!` takes it.
pub fn file(input: TokenStream) -> syn::Result<TokenStream> {
    let parse = |input: ParseStream| {
        let (module, _, path, _): (Ident, Token![,], LitStr, Token![,]) =
            (input.parse()?, input.parse()?, input.parse()?, input.parse()?);
        Ok((module, path, input.parse_terminated(syn::Type::parse, Token![,])?))
    };
    let (module, path, chosen) = parse.parse2(input)?;
    let folder = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
    let text = std::fs::read_to_string(Path::new(&folder).join(path.value()))
        .map_err(|error| syn::Error::new(path.span(), error))?;
    let is_chosen =
        |name: &Ident| chosen.iter().any(|ty| matches!(ty, syn::Type::Path(ty) if ty.path.segments[0].ident == *name));
    // rustc reports a syntax error itself, with its place.
    let items = syn::parse_file(&text).map(|file| file.items).unwrap_or_default();
    let exports = items.iter().filter_map(kernel).filter(|kernel| !is_chosen(&kernel.sig.ident)).map(|kernel| {
        let (name, instances) = (&kernel.sig.ident, instances(&kernel.sig.generics));
        let conditions = kernel.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let instances =
            instances.iter().map(|types| if types.is_empty() { quote!(#name) } else { quote!(#name<#(#types),*>) });
        quote!(#(#conditions)* ::kernelsmith::python::export!(#module, #(#instances),*)?;)
    });
    Ok(quote!({ #(#exports)* ::kernelsmith::python::export!(#module, #chosen) }))
}

fn kernel(item: &Item) -> Option<&ItemFn> {
    let Item::Fn(function) = item else { return None };
    let mut names = function.attrs.iter().filter_map(|attribute| attribute.path().segments.last());
    names.any(|name| PATTERNS.iter().any(|pattern| name.ident == pattern)).then_some(function)
}

/// The type arguments of each instance.
fn instances(generics: &Generics) -> Vec<Vec<Ident>> {
    let mut instances = vec![Vec::new()];
    for parameter in &generics.params {
        let types = match parameter {
            GenericParam::Lifetime(_) => continue,
            GenericParam::Type(parameter) => types_for(parameter, generics),
            GenericParam::Const(_) => &[],
        };
        let longer = |known: &Vec<Ident>, ty: &str| [&known[..], &[Ident::new(ty, Span::call_site())]].concat();
        instances = instances.iter().flat_map(|known| types.iter().map(move |ty| longer(known, ty))).collect();
        if instances.len() > MAX_INSTANCES {
            return Vec::new();
        }
    }
    instances
}

fn types_for(parameter: &syn::TypeParam, generics: &Generics) -> &'static [&'static str] {
    let predicates = generics.where_clause.iter().flat_map(|clause| &clause.predicates);
    let later = predicates.filter_map(|predicate| match predicate {
        WherePredicate::Type(syn::PredicateType { bounded_ty: syn::Type::Path(ty), bounds, .. }) => {
            ty.path.is_ident(&parameter.ident).then_some(bounds)
        }
        _ => None,
    });
    let bounds: Vec<_> = parameter.bounds.iter().chain(later.flatten()).collect();
    let has = |name: &str| {
        let is_named = |path: &syn::Path| path.segments.last().is_some_and(|last| last.ident == name);
        bounds.iter().any(|bound| matches!(bound, TypeParamBound::Trait(bound) if is_named(&bound.path)))
    };
    TYPES_BY_BOUND.iter().find(|(bound, _)| has(bound)).map_or(&[], |(_, types)| types)
}
