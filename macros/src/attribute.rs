//! The options inside an attribute's parentheses.

use kernelsmith_codegen::MAX_RADIUS;
use proc_macro2::{Span, TokenStream};
use syn::parse::Parser;
use syn::{Expr, Ident};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pattern {
    Elementwise,
    Stencil,
    Gather,
    Reduction,
    Pairwise,
    Helper,
}

impl Pattern {
    pub fn name(self) -> &'static str {
        ["elementwise", "stencil", "gather", "reduction", "pairwise", "helper"][self as usize]
    }

    fn options(self) -> &'static [&'static str] {
        match self {
            Self::Elementwise | Self::Gather => &["update", "fast_math"],
            Self::Stencil => &["radius", "update", "fast_math"],
            Self::Reduction => &["identity", "fast_math"],
            Self::Pairwise => &["init", "fast_math"],
            Self::Helper => &[],
        }
    }
}

#[derive(Default)]
pub struct Options {
    /// A reduction's identity, or a pairwise fold's initial value.
    pub start: Option<Expr>,
    pub radius: Option<Expr>,
    /// The parameters that `update` writes to, if any are named.
    pub update: Vec<Ident>,
    pub fast_math: bool,
}

pub fn parse(pattern: Pattern, tokens: TokenStream) -> syn::Result<Options> {
    let (mut options, mut seen) = (Options::default(), Vec::new());
    let parser = syn::meta::parser(|meta| {
        let Some(&name) = pattern.options().iter().find(|name| meta.path.is_ident(name)) else {
            return Err(meta.error(match pattern.options() {
                [] => format!("`#[{}]` takes no options", pattern.name()),
                names => format!("unknown option; `#[{}]` takes `{}`", pattern.name(), names.join("`, `")),
            }));
        };
        if seen.contains(&name) {
            return Err(meta.error(format!("`{name}` is given twice; remove one")));
        }
        seen.push(name);
        if name != "fast_math" && !meta.input.peek(syn::Token![=]) {
            return Err(meta.error(format!("`{name}` needs a value; write `{name} = ...`")));
        }
        match name {
            "fast_math" => options.fast_math = true,
            "update" => options.update = names(meta.value()?)?,
            "radius" => options.radius = Some(meta.value()?.parse()?),
            _ => options.start = Some(meta.value()?.parse()?),
        }
        Ok(())
    });
    parser.parse2(tokens)?;
    if let Some(Expr::Lit(syn::ExprLit { lit: syn::Lit::Int(radius), .. })) = &options.radius
        && radius.base10_parse::<usize>()? > MAX_RADIUS
    {
        return Err(syn::Error::new_spanned(radius, format!("the radius is at most {MAX_RADIUS}; use a `#[gather]`")));
    }
    let missing = match (pattern, &options.start) {
        (Pattern::Reduction, None) => {
            "a reduction needs its result for empty input; write `#[reduction(identity = ...)]`"
        }
        (Pattern::Pairwise, None) => "a pairwise fold needs a value to start from; write `#[pairwise(init = ...)]`",
        _ => return Ok(options),
    };
    Err(syn::Error::new(Span::call_site(), missing))
}

/// One name, or several different ones in parentheses.
fn names(input: syn::parse::ParseStream) -> syn::Result<Vec<Ident>> {
    if !input.peek(syn::token::Paren) {
        return Ok(vec![input.parse()?]);
    }
    let list;
    let parentheses = syn::parenthesized!(list in input);
    let names: Vec<Ident> = list.parse_terminated(syn::parse::Parse::parse, syn::Token![,])?.into_iter().collect();
    if names.is_empty() || (1..names.len()).any(|count| names[..count].contains(&names[count])) {
        return Err(syn::Error::new(parentheses.span.join(), "`update` needs one parameter or more, each named once"));
    }
    Ok(names)
}
