//! The runtime's types and traits for checking method calls, made from the code generator's list of methods.

use std::collections::BTreeMap;

use kernelsmith_codegen::operations::{Kind, Operation};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

/// The name of the module of decoys for each number of arguments after the receiver. `body/proof.rs` explains decoys.
pub const ARITIES: [&str; 3] = ["no_argument", "one_argument", "two_arguments"];

pub fn expand() -> TokenStream {
    let mut methods: Vec<_> = Operation::provable().collect();
    methods.sort_by_key(|method| method.name());
    let mut markers = TokenStream::new();
    let mut steps = BTreeMap::from([("AnyValue", vec![format_ident!("contains")])]);
    for method in methods {
        let (name, kinds) = (format_ident!("{}", method.name()), method.kinds());
        // This is the last step of method look-up at which another trait could offer the same name.
        let step = match kinds[0] {
            Kind::Clone => "AnyValue",
            Kind::Array | Kind::ComplexByReference | Kind::ViewByReference | Kind::WindowByReference => {
                "BeforeReference"
            }
            Kind::Bool
            | Kind::Signed
            | Kind::Unsigned
            | Kind::Ord
            | Kind::Float
            | Kind::FloatBits
            | Kind::Half
            | Kind::Complex
            | Kind::NewComplex
            | Kind::Scalar
            | Kind::View => "BeforeValue",
        };
        let kinds = kinds.iter().map(|kind| Ident::new(&format!("{kind:?}"), Span::call_site()));
        markers.extend(quote!(pub struct #name; #(impl super::Of<super::kind::#kinds> for #name {})*));
        steps.entry(step).or_default().push(name);
    }
    let rivals = ARITIES.iter().enumerate().map(|(arity, module)| {
        let (module, parameters) = (format_ident!("{module}"), vec![quote!(_: ()); arity]);
        let parameters = quote!(#(#parameters),*);
        let decoys = steps.iter().map(|(step, names)| {
            let (decoy, step) = (format_ident!("KernelLanguage{step}"), format_ident!("{step}"));
            quote! {
                pub trait #decoy: Sized { #(fn #names(self, #parameters) -> Clear { Clear })* }
                impl<T: super::super::#step> #decoy for T {}
            }
        });
        quote!(pub mod #module { use super::super::Clear; #(#decoys)* })
    });
    quote! {
        #[allow(non_camel_case_types)]
        pub mod method { #markers }
        #[allow(clippy::wrong_self_convention, clippy::new_ret_no_self)]
        pub mod rivals { #(#rivals)* }
    }
}
