//! `on` and `update`, and the traits through which the runtime calls the function.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Expr, Type};

use super::{Checked, rewrite, with_lifetime};
use crate::attribute::Pattern;
use crate::lockstep;
use crate::signature::{Kind, Parameter, bare, borrowed, contains, is_scalar};

impl Checked<'_> {
    pub(super) fn interface(&self) -> TokenStream {
        let (host, functions) = match self.pattern {
            Pattern::Helper => return TokenStream::new(),
            Pattern::Elementwise | Pattern::Stencil | Pattern::Gather => self.pointwise(),
            Pattern::Reduction => self.reduction(),
            Pattern::Pairwise => self.pairwise(),
        };
        let (name, turbofish, fast_math) = (&self.function.sig.ident, self.turbofish(), self.options.fast_math);
        let radius = match &self.options.radius {
            Some(radius) => quote!(::core::option::Option::Some(#radius)),
            None => quote!(::core::option::Option::None),
        };
        let declared = self.implement(
            quote!(Declared),
            quote! {
                const OPTIONS: ::kernelsmith::__private::Options =
                    ::kernelsmith::__private::Options { radius: #radius, fast_math: #fast_math };
                const DEBUG: bool = ::core::cfg!(debug_assertions);
                const DESCRIBE: fn() -> ::kernelsmith::__private::Description = #name::__describe #turbofish;
            },
        );
        let export = self.export();
        // The description is of the function that the host calls, and `lifetime_check` keeps views from escaping.
        quote!(unsafe #declared #host impl #name { #functions #export })
    }

    /// The function through which another language gets the kernel. It is generic, so it costs no code until then.
    fn export(&self) -> TokenStream {
        let method = match self.pattern {
            Pattern::Reduction => quote!(reduction),
            Pattern::Pairwise => quote!(pairwise),
            _ => quote!(pointwise),
        };
        let docs = self.function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
        let lines = docs.filter_map(|attribute| attribute.meta.require_name_value().ok()).map(|doc| &doc.value);
        let (exporter, instance) = (quote!(::kernelsmith::__private::Exporter), self.instance());
        let body = quote!(#exporter::#method::<#instance>(__exporter, ::core::concat!(#(#lines, "\n"),*)));
        self.define(quote!(__export), &[quote!(__exporter: &mut impl #exporter)], quote!(()), body)
    }

    /// The `where` clause of the interface, which assumes that every type is allowed. The description already refuses a
    /// bad type with a good message, and this saves the user a second one. It works because rustc does not check a
    /// bound under `for` until the item is used.
    fn bounds(&self) -> TokenStream {
        fn assume(ty: &Type) -> TokenStream {
            match (bare(ty), borrowed(ty)) {
                (_, Some((_, element, _))) => quote!(for<'any> #element: ::kernelsmith::Element,),
                (Type::Tuple(tuple), _) => tuple.elems.iter().map(assume).collect(),
                _ if is_scalar(&ty.to_token_stream().to_string()) => TokenStream::new(),
                _ => quote!(for<'any> #ty: ::kernelsmith::Value,),
            }
        }
        let own = self.generics.where_clause.iter().flat_map(|clause| &clause.predicates);
        let types = self.signature.parameters.iter().map(|input| &input.ty).chain([&self.signature.result]);
        let assumed = types.map(assume);
        quote!(where #(#own,)* #(#assumed)*)
    }

    fn implement(&self, name: TokenStream, items: TokenStream) -> TokenStream {
        let ((generics, arguments, _), bounds) = (self.generics.split_for_impl(), self.bounds());
        quote!(impl #generics ::kernelsmith::__private::#name for __Instance #arguments #bounds { #items })
    }

    fn define(&self, name: TokenStream, inputs: &[TokenStream], result: TokenStream, body: TokenStream) -> TokenStream {
        let (visibility, generics, bounds) = (&self.function.vis, &self.generics.params, self.bounds());
        quote!(#visibility fn #name<'data, #generics>(#(#inputs),*) -> #result #bounds { #body })
    }

    fn callee(&self) -> TokenStream {
        let (name, turbofish) = (&self.function.sig.ident, self.turbofish());
        quote!(#name #turbofish)
    }

    /// The runtime's loops give views the lifetime `'static`. This compiles only if the function would take
    /// them with any lifetime, which proves that it cannot keep one.
    fn lifetime_check(&self, values: &[TokenStream]) -> Option<TokenStream> {
        let (parameters, callee) = (&self.signature.parameters, self.callee());
        let types = parameters.iter().map(|input| with_lifetime(&input.ty, "'__any"));
        let check = quote!(let _: for<'__any> fn(#(#types),*) = |#(#values),*| { #callee(#(#values),*); };);
        parameters.iter().any(|input| input.kind != Kind::Value).then_some(check)
    }

    fn pointwise(&self) -> (TokenStream, TokenStream) {
        let parameters = &self.signature.parameters;
        // The arguments are nested pairs and not one tuple, so that there is no limit on their number.
        let nest =
            |parts: Vec<TokenStream>| parts.into_iter().rev().fold(quote!(()), |rest, part| quote!((#part, #rest)));
        let types =
            nest(parameters.iter().map(|input| with_lifetime(&input.ty, "'static").into_token_stream()).collect());
        let values: Vec<_> =
            (0..parameters.len()).map(|index| quote::format_ident!("__{index}").into_token_stream()).collect();
        let (unpacked, output, callee) =
            (nest(values.clone()), with_lifetime(&self.signature.result, "'static"), self.callee());
        let (updated, lifetime_check) =
            (self.signature.updated.first().copied().unwrap_or_default(), self.lifetime_check(&values));
        let tests_position =
            self.pattern == Pattern::Stencil && lockstep::mentions(&self.function.block, &["position"]);
        // A reference to one member's variable could not outlive that member's turn.
        let lockstep = (!self.body.borrows).then(|| lockstep::form(self.function, &self.signature)).flatten();
        let (lockstep, step_like) = (lockstep.map(rewrite::guarded), self.step_like());
        let host = self.implement(
            quote!(Pointwise),
            quote! {
                type Arguments = #types;
                type Output = #output;
                const UPDATED: usize = #updated;
                const TESTS_POSITION: bool = #tests_position;
                const STEP_LIKE: u64 = #step_like;
                #lockstep

                #[inline(always)]
                fn call(#unpacked: Self::Arguments) -> Self::Output {
                    #lifetime_check
                    #callee(#(#values),*)
                }
            },
        );

        let (instance, stored) = (self.instance(), stored(&self.signature.result));
        let mut inputs: Vec<_> = parameters.iter().map(operand).collect();
        let mut passed: Vec<_> = parameters.iter().map(pass).collect();
        let apply = |passed: &[TokenStream]| {
            // The signature of `on` or `update` gives each operand its parameter's type.
            quote!({ let __call = ::kernelsmith::__private::Call::new() #(#passed)*; unsafe { __call.apply::<#instance, #stored>() } })
        };
        let mut functions =
            self.define(quote!(on), &inputs, quote!(::kernelsmith::Expr<'data, #stored>), apply(&passed));
        let updated = &self.signature.updated;
        if !updated.is_empty() && !contains(&self.signature.result, Kind::View) {
            for index in updated {
                let Parameter { name, ty, .. } = &parameters[*index];
                inputs[*index] = match updated.len() {
                    1 => quote!(#name: impl ::kernelsmith::rules::Updated<#ty, #stored> + 'data),
                    _ => quote!(#name: impl ::kernelsmith::rules::Updated<#ty, #ty> + 'data),
                };
                passed[*index] = quote!(.updated(&#name));
            }
            let names = updated.iter().map(|index| &parameters[*index].name);
            let target = if updated.len() == 1 { quote!(#(#names)*) } else { quote!((#(#names),*)) };
            let expr = apply(&passed);
            functions.extend(self.define(
                quote!(update),
                &inputs,
                quote!(::kernelsmith::Result<()>),
                quote!((#expr).run_into(#target)),
            ));
        }
        (host, functions)
    }

    /// The number of a step is a `usize`, and so are coordinates and a gather's indices. One `usize` beside other
    /// parameters is likely enough to be the step that it is worth a loop of its own.
    fn step_like(&self) -> u64 {
        let parameters = &self.signature.parameters;
        let is_usize = |index: &usize| bare(&parameters[*index].ty).to_token_stream().to_string() == "usize";
        match (0..parameters.len()).filter(is_usize).collect::<Vec<_>>()[..] {
            [index @ ..64] if parameters.len() > 1 && self.pattern != Pattern::Gather => 1 << index,
            _ => 0,
        }
    }

    fn reduction(&self) -> (TokenStream, TokenStream) {
        let (ty, callee, instance, identity) = (&self.signature.result, self.callee(), self.instance(), self.start());
        let host = self.implement(
            quote!(Combine),
            quote! {
                type Value = #ty;

                fn identity() -> #ty {
                    #identity
                }

                #[inline(always)]
                fn combine(__a: #ty, __b: #ty) -> #ty {
                    #callee(__a, __b)
                }
            },
        );
        let inputs = [quote!(values: impl ::kernelsmith::Operand<#ty> + 'data)];
        let body = quote!(::kernelsmith::__private::reduce::<#instance>(values));
        (host, self.define(quote!(on), &inputs, quote!(::kernelsmith::Reduction<'data, #ty>), body))
    }

    fn pairwise(&self) -> (TokenStream, TokenStream) {
        let (ty, callee, instance, initial) = (&self.signature.result, self.callee(), self.instance(), self.start());
        let rows = &self.signature.parameters[1..];
        let [(x, x_type), (y, y_type)] = [0, 1].map(|index| (&rows[index].name, &rows[index].ty));
        let host = self.implement(
            quote!(Fold),
            quote! {
                type Folded = #ty;
                type X = #x_type;
                type Y = #y_type;

                fn initial() -> #ty {
                    #initial
                }

                #[inline(always)]
                fn fold(__folded: #ty, __x: #x_type, __y: #y_type) -> #ty {
                    #callee(__folded, __x, __y)
                }
            },
        );
        let inputs: Vec<_> = rows.iter().map(operand).collect();
        let body = quote!(::kernelsmith::__private::pairwise::<#instance>(#x, #y));
        (host, self.define(quote!(on), &inputs, quote!(::kernelsmith::Expr<'data, #ty>), body))
    }

    /// The identity or the initial value. In a generic function, a float literal is converted to the type parameter.
    fn start(&self) -> TokenStream {
        fn is_float(expr: &Expr) -> bool {
            match expr {
                Expr::Lit(literal) => matches!(literal.lit, syn::Lit::Float(_)),
                Expr::Unary(unary) => is_float(&unary.expr),
                _ => false,
            }
        }
        let (start, ty) = (self.options.start.as_ref().expect("the pattern requires it"), &self.signature.result);
        let generic = matches!(bare(ty), Type::Path(path) if self.generics.type_params().any(|known| path.path.is_ident(&known.ident)));
        if generic && is_float(start) { quote!(<#ty as ::kernelsmith::Float>::of(#start)) } else { quote!(#start) }
    }
}

fn operand(Parameter { name, ty, .. }: &Parameter) -> TokenStream {
    match borrowed(ty) {
        Some((Kind::Window, element, _)) => quote!(#name: ::kernelsmith::Windows<'data, #element>),
        Some((_, element, _)) => quote!(#name: impl ::kernelsmith::Operand<#element> + 'data),
        None => quote!(#name: impl ::kernelsmith::Operand<#ty> + 'data),
    }
}

fn pass(Parameter { name, kind, .. }: &Parameter) -> TokenStream {
    if *kind == Kind::Window { quote!(.window(#name)) } else { quote!(.operand(#name)) }
}

/// The element type of what a kernel produces: a returned view is stored as its elements.
fn stored(result: &Type) -> TokenStream {
    match (bare(result), borrowed(result)) {
        (_, Some((_, element, _))) => element.to_token_stream(),
        (Type::Tuple(tuple), _) => {
            let members = tuple.elems.iter().map(stored);
            quote!((#(#members,)*))
        }
        _ => result.to_token_stream(),
    }
}
