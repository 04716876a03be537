//! `#[helper]` on an `impl` block.
//!
//! A method has no name of its own that a hidden struct could share. So its description goes in a trait of the runtime,
//! which is implemented for the same type. A caller's copy finds it there, through the types that rustc has inferred.

use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{
    Attribute, Error, FnArg, GenericArgument, Generics, ImplItem, ItemFn, ItemImpl, PathArguments, ReceiverKind, Type,
    parse_quote,
};

use super::{Checked, check, inline, quiet, rewrite, with_lifetime};
use crate::attribute::{self, Options, Pattern};
use crate::body::receiver_name;
use crate::crate_name::localised;
use crate::lockstep::mentions;
use crate::markers;

/// The macros take a call of one of these names for std's, so it could not reach a helper.
const RESERVED: [&str; 4] = ["from", "into", "iter", "into_iter"];

/// `item` is the block as it was written.
pub fn expand(options: TokenStream, block: &ItemImpl, item: TokenStream) -> TokenStream {
    let mut header: Vec<_> = item.clone().into_iter().collect();
    let Some(TokenTree::Group(braces)) = header.pop() else { return item };
    let Ok((mut inside, members)) = split.parse2(braces.stream()) else { return item };
    let mut extras =
        attribute::parse(Pattern::Helper, options).err().map(Error::into_compile_error).unwrap_or_default();
    let mut trait_is_refused = false;
    for member in members {
        let Ok(mut function) = syn::parse2::<ItemFn>(member.clone()) else {
            inside.extend(member);
            continue;
        };
        let conditions = function.attrs.iter().filter(|attribute| attribute.path().is_ident("cfg"));
        let items = match (&block.trait_, markers::operators().find(|known| function.sig.ident.unraw() == known.method))
        {
            (None, _) => method(block, &function),
            (Some((path, _)), Some(known)) => operator(block, path, &known, &function),
            (Some(_), None) if std::mem::replace(&mut trait_is_refused, true) => TokenStream::new(),
            (Some((path, _)), None) => {
                let message = "of all traits, only the operators can be helpers; move these methods to a plain `impl` \
                               block, and derive `PartialEq`";
                Error::new_spanned(path, message).into_compile_error()
            }
        };
        let quiet = quiet();
        extras.extend(quote!(#(#conditions)* #quiet const _: () = { #items };));
        let member = rewrite::function(&mut function, member);
        inside.extend(inline(&function).into_iter().chain([member]));
    }
    let mut rewritten = Group::new(braces.delimiter(), inside);
    rewritten.set_span(braces.span());
    let extras = localised(extras);
    quote!(#(#header)* #rewritten #extras)
}

/// Gives a block's inner attributes, and the tokens of each item as they were written.
fn split(input: ParseStream) -> syn::Result<(TokenStream, Vec<TokenStream>)> {
    let (attributes, mut members) = (input.call(Attribute::parse_inner)?, Vec::new());
    while !input.is_empty() {
        let (mut cursor, mut tokens) = (input.cursor(), TokenStream::new());
        input.parse::<ImplItem>()?;
        while let Some((token, next)) = cursor.token_tree().filter(|_| cursor < input.cursor()) {
            tokens.extend([token]);
            cursor = next;
        }
        members.push(tokens);
    }
    Ok((quote!(#(#attributes)*), members))
}

/// The method as a function that has the block's generic parameters too, and its receiver as a plain parameter.
fn flattened(block: &ItemImpl, method: &ItemFn) -> syn::Result<ItemFn> {
    let mut function = method.clone();
    if let Some(FnArg::Receiver(receiver)) = function.sig.inputs.first() {
        let (name, span, mutability) =
            (receiver_name(receiver.self_token.span), receiver.self_token.span, &receiver.mutability);
        let own = quote_spanned!(span=> Self);
        let ty = match &receiver.kind {
            ReceiverKind::Value => own,
            ReceiverKind::Reference(and, lifetime, mutability) => quote!(#and #lifetime #mutability #own),
            _ => return Err(Error::new_spanned(receiver, "write this as `self`, `&self` or `&mut self`")),
        };
        function.sig.inputs[0] = parse_quote!(#mutability #name: #ty);
    }
    let generics = &mut function.sig.generics;
    generics.params = block.generics.params.iter().chain(&generics.params).cloned().collect();
    generics
        .make_where_clause()
        .predicates
        .extend(block.generics.where_clause.iter().flat_map(|clause| clause.predicates.clone()));
    Ok(function)
}

impl Checked<'_> {
    /// The generic parameters of an impl that holds this method's description.
    fn generics_within(&self, block: &ItemImpl) -> Generics {
        let mut generics = self.generics.clone();
        generics.params.extend(block.generics.lifetimes().cloned().map(syn::GenericParam::Lifetime));
        generics
    }

    pub(super) fn items_within(&self) -> TokenStream {
        let (shared, callee_checks) = (self.shared_items(), self.callee_checks());
        quote!(#shared const _: () = #callee_checks;)
    }
}

fn method(block: &ItemImpl, method: &ItemFn) -> TokenStream {
    let (name, visibility, owner) = (&method.sig.ident, &method.vis, &block.self_ty);
    if RESERVED.iter().any(|reserved| name.unraw() == reserved) {
        return Error::new_spanned(name, format!("kernels take `{name}` for std's method; rename this one"))
            .into_compile_error();
    }
    let takes = match method.sig.receiver().map(|receiver| &receiver.kind) {
        None => quote!(Nothing),
        Some(ReceiverKind::Reference(.., None)) => quote!(Reference),
        Some(ReceiverKind::Reference(.., Some(_))) => quote!(Mutable),
        Some(_) => quote!(Value),
    };
    // rustc names this type if the method is private where it is called.
    let (kind, marker) = (Ident::new("TheHelperOfThisName", Span::call_site()), markers::method(name));
    let (generics, _, bounds) = block.generics.split_for_impl();
    let description = flattened(block, method).and_then(|function| {
        Ok(method_description(block, &check(Pattern::Helper, Options::default(), &function, false)?))
    });
    // A refused method still gets a description, so that rustc says nothing more about its calls.
    let description = description.unwrap_or_else(|error| {
        let (error, mut generics) = (error.into_compile_error(), block.generics.clone());
        generics.params.extend::<[syn::GenericParam; 2]>([parse_quote!(__Arguments), parse_quote!(__Result)]);
        let generics = generics.split_for_impl().0;
        quote!(#error unsafe impl #generics ::kernelsmith::rules::Describes<__Code, __Arguments, __Result, ()> for #owner #bounds {})
    });
    quote! {
        #visibility struct #kind;
        pub struct __Code;

        // SAFETY: the method is in a plain `impl` block that has the same type and bounds.
        unsafe impl #generics ::kernelsmith::rules::Owns<#marker, #kind> for #owner #bounds {
            type Takes = ::kernelsmith::rules::takes::#takes;
            type Path = ::kernelsmith::rules::Named;
            type Code = __Code;
        }

        #description
    }
}

fn method_description(block: &ItemImpl, checked: &Checked) -> TokenStream {
    let mut generics = checked.generics_within(block);
    let types = checked.generics.type_params().map(|parameter| parameter.ident.to_string());
    let mut names: Vec<_> =
        types.chain(checked.generics.const_params().map(|parameter| parameter.ident.to_string())).collect();
    names.extend(block.generics.params.first().map(|_| "Self".into()));
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    // A type that tells nothing about the instance is left open, since an argument may be coerced to it.
    let mut given = |index: usize, ty: &Type, probe: fn(&Ident) -> TokenStream| {
        let (given, expected) = (format_ident!("__Given{index}"), with_lifetime(ty, "'static"));
        generics.params.push(parse_quote!(#given));
        if mentions(ty, &names) {
            let probe = probe(&given);
            generics.make_where_clause().predicates.push(parse_quote!(#probe: ::kernelsmith::rules::Passes<#expected>));
        }
        given
    };
    let parameters = &checked.signature.parameters;
    let result = given(parameters.len(), &checked.signature.result, |given| quote!([#given; 0]));
    let arguments = parameters.iter().enumerate().rev().fold(quote!(()), |rest, (index, parameter)| {
        let first = given(index, &parameter.ty, Ident::to_token_stream);
        quote!((#first, #rest))
    });
    let ((generics, _, bounds), owner) = (generics.split_for_impl(), &block.self_ty);
    let (items, instance, body) = (checked.items_within(), checked.instance(), checked.describing_block());
    quote! {
        #items

        // SAFETY: it describes the method that this code stands for.
        unsafe impl #generics ::kernelsmith::rules::Describes<__Code, #arguments, #result, #instance> for #owner #bounds {
            const IS_HELPER: bool = true;

            fn describe() -> ::kernelsmith::__private::Description #body
        }
    }
}

fn operator(block: &ItemImpl, path: &syn::Path, known: &markers::Operator, method: &ItemFn) -> TokenStream {
    let (owner, name) = (&block.self_ty, format_ident!("{}", known.method));
    let right = match &path.segments.last().expect("a path has a segment").arguments {
        PathArguments::AngleBracketed(list) if let Some(GenericArgument::Type(right)) = list.args.first() => {
            right.to_token_stream()
        }
        _ => quote!(Self),
    };
    let output = block
        .items
        .iter()
        .find_map(|item| if let ImplItem::Type(output) = item { Some(output.ty.to_token_stream()) } else { None });
    let output = output.unwrap_or(quote!(()));
    let described = flattened(block, method).and_then(|function| {
        let checked = check(Pattern::Helper, Options::default(), &function, false)?;
        Ok((checked.generics_within(block), checked.items_within(), checked.describing_block()))
    });
    let (generics, items, body) = described.unwrap_or_else(|error| {
        (block.generics.clone(), error.into_compile_error(), quote!({ ::core::unreachable!() }))
    });
    let (generics, _, bounds) = generics.split_for_impl();
    let (of_std, argument) = (format_ident!("{}", known.trait_name), known.is_binary.then(|| quote!(<#right>)));
    let proof = quote_spanned! {method.sig.ident.span()=>
        ::kernelsmith::rules::kernels_need_stds_function(<Self as #path>::#name, <Self as ::core::ops::#of_std #argument>::#name);
    };
    quote! {
        #items

        // SAFETY: the first statement compiles only if the block's trait is std's.
        unsafe impl #generics ::kernelsmith::rules::Overloads<::kernelsmith::rules::operator::#name, #right> for #owner #bounds {
            type Output = #output;

            fn describe() -> ::kernelsmith::__private::Description {
                #proof
                #body
            }
        }
    }
}
