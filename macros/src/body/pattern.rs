//! Describes the patterns of `let`, `match`, `for` and parameters.

use kernelsmith_codegen::operations::Operation;
use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::{Expr, ExprPath, Ident, Lit, Pat, RangeLimits, Token, parse_quote};

use super::{Describer, Role, extent, is_capitalised, optional, variant, wrap_place};
use crate::element::member_name;
use crate::signature::{check_type, mutable_referent};

/// An expression that patterns are matched against.
pub struct Subject {
    /// Whether it may depend on data.
    dynamic: bool,
    /// Whether it is a `&mut`.
    is_mutable: bool,
    /// The probe of its type, once a pattern has needed that.
    probe: Option<Ident>,
}

impl Subject {
    /// Rewrites the expression, after its last pattern has been described.
    pub fn finish(self, expr: &mut Expr) {
        if let Some(probe) = &self.probe {
            wrap_place(expr, "see_result", Some(probe));
        }
    }
}

/// Writes a pattern around one of its parts, with all its other parts left out.
type Frame = Box<dyn Fn(TokenStream) -> TokenStream>;

struct Context<'a> {
    refutable: bool,
    /// Whether a struct or a variant here may be one of several.
    has_choice: bool,
    dynamic: bool,
    /// Whether a plain name here binds a `&mut`.
    is_mutable: bool,
    /// The pattern of a parameter or of a `for` has no subject.
    subject: Option<&'a mut Subject>,
    /// The patterns around this place, outermost first.
    frames: Vec<Frame>,
    /// The names bound so far, with their numbers. The alternatives of an `|` bind the same names, and share those
    /// numbers.
    bound: Vec<(Ident, usize)>,
}

impl<'a> Context<'a> {
    fn new(refutable: bool, dynamic: bool, subject: Option<&'a mut Subject>) -> Self {
        let is_mutable = subject.as_ref().is_some_and(|subject| subject.is_mutable);
        Self { refutable, has_choice: refutable, dynamic, is_mutable, subject, frames: Vec::new(), bound: Vec::new() }
    }
}

impl Describer {
    pub(super) fn subject(&mut self, expr: &mut Expr) -> (TokenStream, Subject) {
        let (reads, is_mutable) = (self.scopes.dynamic_reads, self.is_mutable_reference(expr));
        (self.referent(expr), Subject { dynamic: self.scopes.dynamic_reads != reads, is_mutable, probe: None })
    }

    /// Describes a pattern that always matches, in which each name must therefore be a new variable.
    pub(super) fn binding(&mut self, pattern: &mut Pat, dynamic: bool) -> TokenStream {
        self.pattern(pattern, &mut Context::new(false, dynamic, None))
    }

    /// Does what `binding` does, for a pattern that has a subject.
    pub(super) fn irrefutable(&mut self, pattern: &mut Pat, subject: &mut Subject) -> TokenStream {
        self.pattern(pattern, &mut Context::new(false, subject.dynamic, Some(subject)))
    }

    pub(super) fn refutable(&mut self, pattern: &mut Pat, subject: &mut Subject) -> TokenStream {
        self.pattern(pattern, &mut Context::new(true, subject.dynamic, Some(subject)))
    }

    fn pattern(&mut self, pattern: &mut Pat, context: &mut Context) -> TokenStream {
        match pattern {
            Pat::Wild(_) => quote!(P::Any),
            Pat::Ident(binding) => self.name(binding, context),
            Pat::Paren(paren) => self.pattern(&mut paren.pat, context),
            Pat::Reference(reference) => {
                let was_mutable = std::mem::replace(&mut context.is_mutable, false);
                let tree = self.framed(&mut reference.pat, context, Box::new(|part| quote!(&#part)));
                context.is_mutable = was_mutable;
                tree
            }
            Pat::Type(typed) => {
                // If the value was refused, that has been reported. Checking its type would report the same mistake
                // again.
                if self.errors.is_empty() {
                    let ty = mutable_referent(&typed.ty).filter(|_| context.is_mutable).unwrap_or(&typed.ty);
                    check_type(ty, true, &mut self.errors);
                }
                self.pattern(&mut typed.pat, context)
            }
            Pat::Tuple(tuple) => self.members(&mut tuple.elems, context, |list| quote!((#list))),
            Pat::Slice(slice) => self.members(&mut slice.elems, context, |list| quote!([#list])),
            Pat::TupleStruct(syn::PatTupleStruct { qself, path, elems, .. }) => {
                let path = ExprPath { attrs: Vec::new(), qself: qself.clone(), path: path.clone() };
                let blank = self.blank_here(&path, context);
                let members = self.members(elems, context, move |list| quote!(#path(#list)));
                quote!(P::Constructor(#blank, &#members))
            }
            Pat::Struct(syn::PatStruct { qself, path, fields, .. }) => {
                let path = ExprPath { attrs: Vec::new(), qself: qself.clone(), path: path.clone() };
                let blank = self.blank_here(&path, context);
                let fields = fields.iter_mut().map(|field| {
                    field.colon_token.get_or_insert_default();
                    let (name, member, path) = (member_name(&field.member), field.member.clone(), path.clone());
                    let pattern = self.framed(
                        &mut field.pat,
                        context,
                        Box::new(move |part| quote!(#path { #member: #part, .. })),
                    );
                    quote!((#name, #pattern))
                });
                quote!(P::Constructor(#blank, &P::Fields(&[#(#fields),*])))
            }
            Pat::Or(or) => {
                context.has_choice = true;
                let cases = or.cases.iter_mut().map(|case| self.pattern(case, context));
                quote!(P::Either(&[#(#cases),*]))
            }
            Pat::Lit(literal) => self.compare([(Operation::Eq, Expr::Lit(literal.clone()))]),
            Pat::Path(path) => self.named_value(path, context),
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

    fn framed(&mut self, part: &mut Pat, context: &mut Context, frame: Frame) -> TokenStream {
        context.frames.push(frame);
        let tree = self.pattern(part, context);
        context.frames.pop();
        tree
    }

    /// A probe for the type of what is matched at this place. After the copy, the subject's type is matched again,
    /// against a pattern that binds just that part.
    fn probe_here(&mut self, span: Span, context: &mut Context) -> Option<Ident> {
        let subject = context.subject.as_mut()?;
        let (whole, probe) = (subject.probe.get_or_insert_with(|| self.scratch(span)).clone(), self.new_probe(span));
        let pattern = context.frames.iter().rev().fold(quote!(__part), |part, frame| frame(part));
        let share = subject.is_mutable.then(|| quote!(&*));
        self.checks.push(quote! {
            if let #pattern = #share ::kernelsmith::rules::value(#whole) {
                ::kernelsmith::rules::see(#probe, __part);
            }
        });
        Some(probe)
    }

    /// The constant that tells which variant a path names, where the pattern may fail.
    fn blank_here(&mut self, path: &ExprPath, context: &mut Context) -> TokenStream {
        let probe = context.has_choice.then(|| self.probe_here(extent(path).0, context)).flatten();
        optional(probe.map(|probe| self.blank_of(&probe, path)))
    }

    /// Describes a constant, or a variant that has no fields.
    fn named_value(&mut self, path: &ExprPath, context: &mut Context) -> TokenStream {
        let name = &path.path.segments.last().expect("a path has a segment").ident;
        // Not every `Option` has an `==`.
        if name == "None" {
            let blank = self.blank_here(path, context);
            return quote!(P::Constructor(#blank, &P::Members(&[], &[])));
        }
        let Some(probe) = self.probe_here(name.span(), context) else {
            return self.compare([(Operation::Eq, Expr::Path(path.clone()))]);
        };
        let value = quote_spanned!(name.span()=> ::kernelsmith::rules::typed_as(&#probe, #path));
        self.constants.push(quote_spanned!(name.span()=> ::kernelsmith::rules::constant(&#value)));
        let index = self.constants.len() - 1;
        quote!(P::Compare(&[(s::Operation::Eq, s::Bound::Constant(#index))]))
    }

    fn name(&mut self, binding: &mut syn::PatIdent, context: &mut Context) -> TokenStream {
        let name = &binding.ident;
        let is_alias = context.is_mutable || (binding.by_ref.is_some() && binding.mutability.is_some());
        if is_alias && context.subject.is_none() {
            return self.refuse(&*binding, "only `let` and `match` can bind with `ref mut`; bind by value");
        }
        self.borrows |= binding.by_ref.is_some();
        let plain = binding.subpat.is_none() && binding.mutability.is_none() && binding.by_ref.is_none();
        if context.refutable && plain {
            // Only rustc knows whether a name is a constant or a new variable. The case of its first letter decides
            // which to assume, and the copy fails to compile if that assumption is wrong.
            if is_capitalised(name) {
                return self.named_value(&parse_quote!(#name), context);
            }
            binding.subpat = Some((Token![@](name.span()), parse_quote!(_)));
        }
        let known = context.bound.iter().find(|(other, _)| other == name).map(|(_, number)| *number);
        let (role, form) = if is_alias { (Role::Mutable, quote!(Alias)) } else { (Role::Value, quote!(Bind)) };
        let dynamic = context.dynamic || binding.mutability.is_some();
        let number = known.unwrap_or_else(|| self.scopes.declare(name, dynamic, role));
        context.bound.push((name.clone(), number));
        let inner = match &mut binding.subpat {
            Some((_, inner)) if matches!(**inner, Pat::Rest(_)) => {
                self.refuse(inner, "bind each element that you need, and skip the rest with `..`")
            }
            Some((_, inner)) => self.pattern(inner, context),
            None => quote!(P::Any),
        };
        quote!(P::#form(#number, &#inner))
    }

    /// `enclose` writes the pattern around a list of members.
    fn members(
        &mut self,
        members: &mut Punctuated<Pat, Token![,]>,
        context: &mut Context,
        enclose: impl Fn(TokenStream) -> TokenStream + Clone + 'static,
    ) -> TokenStream {
        let (mut sides, mut side, count) = ([Vec::new(), Vec::new()], 0, members.len());
        for (index, member) in members.iter_mut().enumerate() {
            if matches!(member, Pat::Rest(_)) {
                side = 1;
                continue;
            }
            let (enclose, others) =
                (enclose.clone(), vec![quote!(_); if side == 0 { index } else { count - 1 - index }]);
            let frame = move |part| {
                enclose(if side == 0 { quote!(#(#others,)* #part, ..) } else { quote!(.., #part, #(#others),*) })
            };
            sides[side].push(self.framed(member, context, Box::new(frame)));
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
