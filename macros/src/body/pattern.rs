//! Describes the patterns of `let`, `match`, `for` and parameters.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::{Expr, Ident, Lit, Pat, RangeLimits, Token, parse_quote};

use super::{Describer, variant};
use crate::element::member_name;
use crate::signature::check_type;

struct Context {
    refutable: bool,
    dynamic: bool,
    /// The names bound so far, with their numbers. The alternatives of an `|` bind the same names, and share those
    /// numbers.
    bound: Vec<(Ident, usize)>,
}

impl Describer {
    /// Describes a pattern that always matches, in which each name must therefore be a new variable.
    pub(super) fn binding(&mut self, pattern: &mut Pat, dynamic: bool) -> TokenStream {
        self.pattern(pattern, &mut Context { refutable: false, dynamic, bound: Vec::new() })
    }

    pub(super) fn refutable(&mut self, pattern: &mut Pat, dynamic: bool) -> TokenStream {
        self.pattern(pattern, &mut Context { refutable: true, dynamic, bound: Vec::new() })
    }

    fn pattern(&mut self, pattern: &mut Pat, context: &mut Context) -> TokenStream {
        match pattern {
            Pat::Wild(_) => quote!(P::Any),
            Pat::Ident(binding) => self.name(binding, context),
            Pat::Paren(paren) => self.pattern(&mut paren.pat, context),
            Pat::Reference(reference) => self.pattern(&mut reference.pat, context),
            Pat::Type(typed) => {
                // If the value was refused, that has been reported. Checking its type would report the same mistake
                // again.
                if self.errors.is_empty() {
                    check_type(&typed.ty, true, &mut self.errors);
                }
                self.pattern(&mut typed.pat, context)
            }
            Pat::Tuple(tuple) => self.members(&mut tuple.elems, context),
            Pat::TupleStruct(tuple) => self.members(&mut tuple.elems, context),
            Pat::Slice(slice) => self.members(&mut slice.elems, context),
            Pat::Struct(structure) => {
                let fields = structure.fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    let (name, pattern) = (member_name(&field.member), self.pattern(&mut field.pat, context));
                    quote!((#name, #pattern))
                });
                quote!(P::Fields(&[#(#fields),*]))
            }
            Pat::Or(or) => {
                let cases = or.cases.iter_mut().map(|case| self.pattern(case, context));
                quote!(P::Either(&[#(#cases),*]))
            }
            Pat::Lit(literal) => self.compare([(Operation::Eq, Expr::Lit(literal.clone()))]),
            Pat::Path(path) => self.compare([(Operation::Eq, Expr::Path(path.clone()))]),
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { Operation::Le } else { Operation::Lt };
                let bounds = [(Operation::Ge, &range.start), (below, &range.end)];
                self.compare(bounds.into_iter().filter_map(|(test, bound)| Some((test, (**bound.as_ref()?).clone()))))
            }
            other => {
                self.refuse(other, "kernels cannot hold this pattern; use a literal, a range, a constant or a name")
            }
        }
    }

    fn name(&mut self, binding: &mut syn::PatIdent, context: &mut Context) -> TokenStream {
        let name = &binding.ident;
        if binding.by_ref.is_some() && binding.mutability.is_some() {
            return self.refuse(&*binding, "kernels cannot borrow mutably; bind by value");
        }
        self.borrows |= binding.by_ref.is_some();
        let plain = binding.subpat.is_none() && binding.mutability.is_none() && binding.by_ref.is_none();
        if context.refutable && plain {
            // Only rustc knows whether a name is a constant or a new variable. The case of its first letter decides
            // which to assume, and the copy fails to compile if that assumption is wrong.
            if name.to_string().starts_with(char::is_uppercase) {
                return self.compare([(Operation::Eq, parse_quote!(#name))]);
            }
            binding.subpat = Some((Token![@](name.span()), parse_quote!(_)));
        }
        let known = context.bound.iter().find(|(other, _)| other == name).map(|(_, number)| *number);
        let number =
            known.unwrap_or_else(|| self.scopes.declare(name, context.dynamic || binding.mutability.is_some()));
        context.bound.push((name.clone(), number));
        let inner = match &mut binding.subpat {
            Some((_, inner)) if matches!(**inner, Pat::Rest(_)) => {
                self.refuse(inner, "bind each element that you need, and skip the rest with `..`")
            }
            Some((_, inner)) => self.pattern(inner, context),
            None => quote!(P::Any),
        };
        quote!(P::Bind(#number, &#inner))
    }

    fn members(&mut self, members: &mut Punctuated<Pat, Token![,]>, context: &mut Context) -> TokenStream {
        let (mut sides, mut side) = ([Vec::new(), Vec::new()], 0);
        for member in members {
            match member {
                Pat::Rest(_) => side = 1,
                _ => sides[side].push(self.pattern(member, context)),
            }
        }
        let [front, back] = sides;
        quote!(P::Members(&[#(#front),*], &[#(#back),*]))
    }

    fn compare(&mut self, tests: impl IntoIterator<Item = (Operation, Expr)>) -> TokenStream {
        let tests = tests.into_iter().map(|(test, bound)| {
            let text = bound.to_token_stream().to_string().replace(' ', "");
            let (sign, unsigned) = text.strip_prefix('-').map_or(("", &text[..]), |rest| ("-", rest));
            let bound = match syn::parse_str::<Lit>(unsigned) {
                Ok(Lit::Int(integer)) if !integer.suffix().starts_with('f') => {
                    let value = format!("{sign}{}", integer.base10_digits()).parse::<i128>().unwrap_or_default();
                    quote!(s::Bound::Integer(#value))
                }
                Ok(Lit::Float(float)) => {
                    let text = format!("{sign}{}", float.base10_digits());
                    quote!(s::Bound::Float(#text))
                }
                _ => {
                    let (index, _) = self.hoist(&bound);
                    quote!(s::Bound::Constant(#index))
                }
            };
            let test = variant(test);
            quote!((#test, #bound))
        });
        quote!(P::Compare(&[#(#tests),*]))
    }
}
