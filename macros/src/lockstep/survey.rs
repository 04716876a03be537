//! What can be told about a body from its syntax alone.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Local, Pat, Stmt, Type, parse_quote};

use super::name;
use crate::body::{assigned_place, context, peeled};

/// Each variable deepens the nesting of every later segment.
const MAX_VARIABLES: usize = 64;

#[derive(Clone)]
pub struct Binding {
    pub name: Ident,
    pub is_mutable: bool,
}

/// The variables that a pattern declares.
pub fn bindings(pattern: &Pat) -> Vec<Binding> {
    let mut collector = Bindings::default();
    collector.visit_pat_mut(&mut pattern.clone());
    collector.0
}

#[derive(Default)]
struct Bindings(Vec<Binding>);

impl VisitMut for Bindings {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.0.push(Binding { name: binding.ident.clone(), is_mutable: binding.mutability.is_some() });
        visit_mut::visit_pat_ident_mut(self, binding);
    }
}

pub fn declared_in(body: &Block) -> Vec<Binding> {
    let mut collector = Bindings::default();
    collector.visit_block_mut(&mut body.clone());
    collector.0
}

pub fn is_same(a: &Ident, b: &Ident) -> bool {
    a.unraw() == b.unraw()
}

/// All the tokens, without the brackets between them.
pub fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let open = |token| if let TokenTree::Group(group) = token { flattened(group.stream()) } else { vec![token] };
    tokens.into_iter().flat_map(open).collect()
}

pub fn mentions(tokens: &impl ToTokens, words: &[&str]) -> bool {
    let is_listed =
        |token: &TokenTree| matches!(token, TokenTree::Ident(word) if words.iter().any(|listed| word == listed));
    flattened(tokens.to_token_stream()).iter().any(is_listed)
}

pub fn mentions_any(expr: &impl ToTokens, names: &[Ident]) -> bool {
    let is_listed =
        |token: &TokenTree| matches!(token, TokenTree::Ident(word) if names.iter().any(|name| is_same(name, word)));
    flattened(expr.to_token_stream()).iter().any(is_listed)
}

/// Whether some expression inside this one passes a test.
fn any_part(expr: &Expr, test: impl Fn(&Expr) -> bool) -> bool {
    struct Search<F>(F, bool);
    impl<F: Fn(&Expr) -> bool> VisitMut for Search<F> {
        fn visit_expr_mut(&mut self, expr: &mut Expr) {
            self.1 |= self.0(expr);
            visit_mut::visit_expr_mut(self, expr);
        }

        fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
            self.1 |= self.0(&parse_quote!(#invocation));
        }
    }
    let mut search = Search(test, false);
    search.visit_expr_mut(&mut expr.clone());
    search.1
}

/// A macro counts too, since its arguments are not looked into.
pub fn has_no_jump(expr: &Expr) -> bool {
    !any_part(expr, |part| {
        matches!(part, Expr::Return(_) | Expr::Break(_) | Expr::Continue(_) | Expr::Macro(_) | Expr::Let(_))
    })
}

/// Whether an expression can be evaluated twice. Only an assignment can change a variable, or a method that is called
/// on a mutable one.
pub fn has_no_effect(expr: &Expr, mutable: &[Ident]) -> bool {
    fn is_part_of(place: &Expr, variables: &[Ident]) -> bool {
        match place {
            Expr::Field(syn::ExprField { base: expr, .. })
            | Expr::Index(syn::ExprIndex { expr, .. })
            | Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Group(syn::ExprGroup { expr, .. }) => is_part_of(expr, variables),
            other => matches!(other, Expr::Path(_)) && mentions_any(other, variables),
        }
    }
    let is_assignment = |part: &Expr| match part {
        Expr::MethodCall(call) => is_part_of(&call.receiver, mutable),
        other => assigned_place(other).is_some(),
    };
    has_no_jump(expr) && !any_part(expr, is_assignment)
}

/// Whether a body has nothing that the lockstep form could get wrong: no jump hidden in a macro, no two labels of one
/// name, no pattern that binds a name twice, no `?`, `let else` or named closure, and not too many variables.
pub fn is_plain(body: &Block) -> bool {
    #[derive(Default)]
    struct Search {
        labels: Vec<Ident>,
        is_odd: bool,
    }
    impl VisitMut for Search {
        fn visit_macro_mut(&mut self, invocation: &mut syn::Macro) {
            self.is_odd |= mentions(&invocation.tokens, &["return", "break", "continue", "let", "for"]);
            self.is_odd |= flattened(invocation.tokens.clone()).iter().any(|token| token.to_string() == "?");
        }

        fn visit_label_mut(&mut self, label: &mut syn::Label) {
            self.is_odd |= self.labels.contains(&label.name.ident);
            self.labels.push(label.name.ident.clone());
        }

        fn visit_expr_try_mut(&mut self, _: &mut syn::ExprTry) {
            self.is_odd = true;
        }

        fn visit_local_mut(&mut self, local: &mut Local) {
            let is_closure = |init: &syn::LocalInit| matches!(peeled(&mut init.expr.clone()), Expr::Closure(_));
            self.is_odd |= local.init.as_ref().is_some_and(|init| init.diverge.is_some() || is_closure(init));
            self.is_odd |= flattened(local.pat.to_token_stream()).iter().any(|token| token.to_string() == "|");
            visit_mut::visit_local_mut(self, local);
        }
    }
    let mut search = Search::default();
    search.visit_block_mut(&mut body.clone());
    !search.is_odd && declared_in(body).len() <= MAX_VARIABLES
}

/// Whether a `let` gives its variables values at once, which cannot be references into a segment.
pub fn can_be_stored(local: &Local) -> bool {
    local.init.as_ref().is_some_and(|init| matches!(local.pat, Pat::Type(_)) || !mentions(&init.expr, &["iter"]))
}

pub fn has_semicolon(statement: &Stmt) -> bool {
    !matches!(statement, Stmt::Expr(_, None) | Stmt::Macro(syn::StmtMacro { semi_token: None, .. }))
}

/// The range that a chain of an iterator's methods starts from.
pub fn range_of(items: &Expr) -> Option<&syn::ExprRange> {
    match items {
        Expr::Range(range) => Some(range),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => range_of(expr),
        Expr::MethodCall(call) => range_of(&call.receiver),
        _ => None,
    }
}

/// Puts something else in the place of that range, and gives the range.
pub fn replace_range(items: &mut Expr, replacement: Expr) -> Option<Expr> {
    match items {
        Expr::Range(_) => Some(std::mem::replace(items, replacement)),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => {
            replace_range(expr, replacement)
        }
        Expr::MethodCall(call) => replace_range(&mut call.receiver, replacement),
        _ => None,
    }
}

/// Makes each subscript of an array parameter read the argument where it stands, unless the body reuses its name.
pub fn index_in_place(body: &mut Block, parameter: &Ident, index: usize, ty: &Type) {
    struct Rewriter<'a>(&'a Ident, Expr);
    impl VisitMut for Rewriter<'_> {
        fn visit_expr_index_mut(&mut self, subscript: &mut syn::ExprIndex) {
            visit_mut::visit_expr_index_mut(self, subscript);
            let is_parameter = |word: &Ident| word == self.0 && context(word.span()) == context(self.0.span());
            if matches!(&*subscript.expr, Expr::Path(path) if path.path.get_ident().is_some_and(is_parameter)) {
                *subscript.expr = self.1.clone();
            }
        }
    }
    if !declared_in(body).iter().any(|binding| is_same(&binding.name, parameter)) {
        let (team, member) = (name("team"), name("member"));
        Rewriter(parameter, parse_quote!((*unsafe { #team.argument::<#ty>(#index, #member) }))).visit_block_mut(body);
    }
}
