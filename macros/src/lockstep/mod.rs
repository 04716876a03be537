//! Writes a kernel's *lockstep form*, in which its loops run for a team of neighbouring positions together.
//!
//! rustc vectorises only an innermost loop. If a kernel has a loop of its own, the loop over positions is not the
//! innermost, and stays scalar. So this turns the two inside out. The body is cut into *segments*, which are the runs of
//! statements between its loops. Each segment becomes a loop over the team's members, and each variable that outlives
//! a segment becomes an array with a value for each member. Every member still does the same operations in the same
//! order, so the results have the same bits.
//!
//! Members may disagree about where to go next. In a loop that they leave at different times, each has a number that
//! says whether it has left. Anywhere else the team drops all members from the first that disagrees with member 0, and
//! the runtime starts again from there.
//!
//! Only loops that are statements of the body, or of an `if` or a `for` that is one, are taken. A kernel that this
//! cannot follow simply has no lockstep form.

mod jumps;
mod length;
mod scope;
mod survey;
mod waiting;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{Block, Expr, ExprForLoop, ExprIf, ItemFn, Lifetime, Stmt, Type, parse_quote};

use crate::body::Regroup;
use crate::signature::{Kind, Signature, bare, contains};
use jumps::{Exit, Exits, Loop};
use length::Lengths;
use scope::{Home, Scope};
pub use survey::{declared_in, flattened, mentions};
use waiting::Waiting;

/// A team whose members all take the same path is long, to spread the cost of each turn of a loop.
const LONG_TEAM: usize = 256;
/// A team that waits for its slowest member is shorter.
const SHORT_TEAM: usize = 64;

/// The items of `Pointwise` that make up the form, if the function has a loop that gains from it.
pub fn form(function: &ItemFn, signature: &Signature) -> Option<TokenStream> {
    let mut body = (*function.block).clone();
    Regroup.visit_block_mut(&mut body);
    let items: Vec<_> = body.stmts.extract_if(.., |statement| matches!(statement, Stmt::Item(_))).collect();
    let has_lifetimes = function.sig.generics.lifetimes().next().is_some() || contains(&signature.result, Kind::View);
    let of_kind = |kind: Kind| signature.parameters.iter().filter(move |parameter| parameter.kind == kind);
    let views = of_kind(Kind::View).filter(|_| of_kind(Kind::Window).next().is_some());
    let lengths = Lengths { views: views.map(|view| view.name.clone()).collect() };
    if has_lifetimes || !lengths.any_is_long(&body.stmts) || !survey::is_plain(&body) {
        return None;
    }
    let mut writer = Writer {
        result: &signature.result,
        lengths,
        scope: Scope::default(),
        loops: Vec::new(),
        names: 0,
        waits: false,
    };
    let parameters = writer.parameters(signature, &mut body);
    let statements = writer.block(&body.stmts, End::Result)?;
    let (team, count, size) = (name("team"), name("count"), if writer.waits { SHORT_TEAM } else { LONG_TEAM });
    let (arguments, size_name) = (writer.scope.arguments(&quote!(0)), size_name());
    Some(quote! {
        const TEAM: usize = #size;

        #[inline(always)]
        unsafe fn lockstep(#team: ::kernelsmith::__private::Team<Self>) -> usize {
            const #size_name: usize = #size;
            #(#items)*
            let mut #count = #team.count();
            #arguments
            #parameters
            #statements
            #count
        }
    })
}

/// A name that the user's code cannot see.
fn name(text: &str) -> Ident {
    format_ident!("__{text}", span = Span::mixed_site())
}

fn size_name() -> Ident {
    name("TEAM_SIZE")
}

/// What follows the last statement of a block.
#[derive(Clone, Copy, PartialEq)]
enum End {
    /// Its value is the kernel's result.
    Result,
    /// The next turn of the innermost loop.
    NextTurn,
    Other,
}

struct Writer<'a> {
    result: &'a Type,
    lengths: Lengths,
    scope: Scope,
    /// The loops that the team as a whole is in, from the outermost.
    loops: Vec<Loop>,
    names: usize,
    /// Whether any loop is one that members leave at different times.
    waits: bool,
}

impl Writer<'_> {
    fn fresh(&mut self, stem: &str) -> Ident {
        self.names += 1;
        name(&format!("{stem}{}", self.names))
    }

    /// Declares the parameters. One that can change becomes a variable that the body starts by setting.
    fn parameters(&mut self, signature: &Signature, body: &mut Block) -> TokenStream {
        let (mut shared, mut changing) = (TokenStream::new(), Vec::new());
        self.scope.parameter_count = signature.parameters.len();
        for (index, parameter) in signature.parameters.iter().enumerate() {
            let (pattern, argument) = (&parameter.pattern, scope::argument(index));
            if survey::bindings(pattern).iter().any(|binding| binding.is_mutable) {
                self.scope.declare_hidden(argument.clone());
                changing.push(parse_quote!(let #pattern = #argument;));
                continue;
            }
            if parameter.kind != Kind::Value {
                shared.extend(quote!(let #pattern = #argument;));
            }
            if matches!((bare(&parameter.ty), pattern), (Type::Array(_), syn::Pat::Ident(_))) {
                survey::index_in_place(body, &parameter.name, index, &parameter.ty);
                self.scope.declare_hidden(name("member"));
            }
            self.scope.declare_parameter(pattern, index, parameter.kind);
        }
        body.stmts.splice(..0, changing);
        shared
    }

    fn block(&mut self, statements: &[Stmt], end: End) -> Option<TokenStream> {
        let (mark, mut code, mut rest) = (self.scope.mark(), TokenStream::new(), statements);
        while let [first, after @ ..] = rest {
            let own_end = if after.is_empty() && !(end == End::Result && survey::has_semicolon(first)) {
                end
            } else {
                End::Other
            };
            if let Some(shared) = self.shared_let(first) {
                code.extend(shared);
                rest = after;
            } else if let (Stmt::Expr(expr, _), true) = (first, self.lifts(first)) {
                // What follows a loop that returns is folded into it if it can be, so that no member is dropped.
                let is_last_long = end == End::Result && !self.lengths.any_is_long(after);
                let (lifted, has_taken_rest) = self.lifted(expr, own_end, Some(after).filter(|_| is_last_long))?;
                code.extend(lifted);
                rest = if has_taken_rest { &[] } else { after };
            } else {
                let length = self.segment_length(rest);
                code.extend(self.segment(
                    &rest[..length],
                    if length == rest.len() { end } else { End::Other },
                    length < rest.len(),
                )?);
                rest = &rest[length..];
            }
        }
        self.scope.leave(mark);
        Some(code)
    }

    /// Whether a statement is one whose control flow the team takes together.
    fn lifts(&self, statement: &Stmt) -> bool {
        self.lengths.is_long(statement)
            && match statement {
                Stmt::Expr(Expr::ForLoop(repeat), _) => {
                    survey::range_of(&repeat.expr).is_some() || self.scope.is_shared(&repeat.expr)
                }
                _ => true,
            }
    }

    /// A segment ends before a long loop, and before a variable that such a loop could share.
    fn segment_length(&self, statements: &[Stmt]) -> usize {
        let Some(last_loop) = statements.iter().rposition(|statement| self.lengths.is_long(statement)) else {
            return statements.len();
        };
        let mut declared = Vec::new();
        for (index, statement) in statements[..=last_loop].iter().enumerate() {
            let is_shared = self.shared_value(statement).is_some_and(|value| !survey::mentions_any(value, &declared));
            if index > 0 && (is_shared || self.lengths.is_long(statement)) {
                return index;
            }
            if let Stmt::Local(local) = statement {
                declared.extend(survey::bindings(&local.pat).into_iter().map(|binding| binding.name));
            }
        }
        statements.len()
    }

    /// The value of a `let` whose variables are the same for every member.
    fn shared_value<'s>(&self, statement: &'s Stmt) -> Option<&'s Expr> {
        let Stmt::Local(syn::Local { pat, init: Some(init), .. }) = statement else { return None };
        let is_constant = survey::bindings(pat).iter().all(|binding| !binding.is_mutable);
        (is_constant && self.scope.is_shared(&init.expr)).then_some(&init.expr)
    }

    fn shared_let(&mut self, statement: &Stmt) -> Option<TokenStream> {
        let (_, Stmt::Local(local)) = (self.shared_value(statement)?, statement) else { return None };
        let aliases = self.declare_shared(&local.pat);
        Some(quote!(#statement #aliases))
    }

    fn declare_shared(&mut self, pattern: &syn::Pat) -> TokenStream {
        let mut aliases = TokenStream::new();
        for binding in survey::bindings(pattern) {
            let (alias, own) = (self.fresh("shared"), &binding.name);
            aliases.extend(quote!(let #alias = #own;));
            self.scope.declare(binding, Home::Shared(alias));
        }
        aliases
    }

    /// One member's run through some statements. It is a block that jumps leave, after they set `exit`.
    fn member_code(&self, statements: &[Stmt], end: End, exits: &mut Exits, after: TokenStream) -> Option<TokenStream> {
        let mut statements = statements.to_vec();
        if let Some(last) = statements.last_mut().filter(|last| !survey::has_semicolon(last)) {
            // A block's last expression has to be one statement, whatever it starts with.
            *last = if end == End::Result && !matches!(last, Stmt::Local(_)) {
                parse_quote!(return { #last };)
            } else {
                parse_quote!({ #last };)
            };
        }
        exits.rewrite(&mut statements)?;
        let label = jumps::segment_label();
        Some(quote!(#label: { #(#statements)* #after }))
    }

    fn segment(&mut self, statements: &[Stmt], end: End, outlives: bool) -> Option<TokenStream> {
        let (member, count, exit, size) = (name("member"), name("count"), name("exit"), size_name());
        let (mut arrays, mut stores, mut declared) = (TokenStream::new(), TokenStream::new(), Vec::new());
        for statement in statements.iter().filter(|_| outlives) {
            let Stmt::Local(local) = statement else { continue };
            survey::can_be_stored(local).then_some(())?;
            for binding in survey::bindings(&local.pat) {
                let (array, own) = (self.fresh("each"), &binding.name);
                arrays.extend(quote!(let mut #array = ::kernelsmith::__private::Each::<_, #size>::empty();));
                stores.extend(quote!(unsafe { #array.set(#member, #own) };));
                declared.push((binding, array));
            }
        }
        let mut exits = Exits::new(self.result, &self.loops, end == End::NextTurn, false);
        let code = self.member_code(statements, end, &mut exits, stores)?;
        let (code, taken) = (self.scope.around(code, &quote!(#(#statements)*)), exits.taken);
        declared.into_iter().for_each(|(binding, array)| self.scope.declare(binding, Home::Each(array)));
        if taken.is_empty() || end == End::Result {
            return Some(quote!(#arrays for #member in 0..#count { let mut #exit = 0u32; #code }));
        }
        let (numbers, decision) = (name("exits"), self.decide(&taken));
        Some(quote! {
            #arrays
            let mut #numbers = ::kernelsmith::__private::Each::<u32, #size>::empty();
            for #member in 0..#count {
                let mut #exit = 0u32;
                #code
                unsafe { #numbers.set(#member, #exit) };
            }
            #count = unsafe { #numbers.agreeing(#count) };
            #decision
        })
    }

    /// Makes the team jump as member 0 has.
    fn decide(&self, exits: &[Exit]) -> TokenStream {
        let (numbers, arms) = (name("exits"), exits.iter().map(|exit| exit.arm(&self.loops)));
        quote!(match unsafe { #numbers.get(0) } { #(#arms)* _ => {} })
    }

    /// Gives a value that may differ between members, and drops those from the first whose value is not member 0's.
    fn agreed(&self, value: &Expr) -> Option<TokenStream> {
        if self.scope.is_shared(value) {
            return Some(quote!((#value)));
        }
        survey::has_no_effect(value, &self.scope.mutable_names()).then_some(())?;
        let (member, count, first, other, any) =
            (name("member"), name("count"), name("first"), name("other"), name("any"));
        let own = self.scope.reading(quote!((#value)), value);
        Some(quote!({
            let #first = { let #member = 0usize; #own };
            let mut #any = 0u32;
            for #member in 1..#count {
                let #other = #own;
                #any |= ::kernelsmith::__private::differ(&#first, &#other);
            }
            if #any != 0 {
                for #member in 1..#count {
                    let #other = #own;
                    if ::kernelsmith::__private::differ(&#first, &#other) != 0 {
                        #count = #member;
                        break;
                    }
                }
            }
            #first
        }))
    }

    /// `rest` is all that follows the statement in the function, if that is one segment. The flag says that it was taken.
    fn lifted(&mut self, expr: &Expr, end: End, rest: Option<&[Stmt]>) -> Option<(TokenStream, bool)> {
        match expr {
            Expr::If(branch) => Some((self.branch(branch, end)?, false)),
            Expr::ForLoop(repeat) => self.counted(repeat, rest),
            Expr::While(syn::ExprWhile { label, cond, body, .. }) => {
                let turn = parse_quote!({ if #cond #body else { break; }; });
                self.waiting(Waiting::endless(label.as_ref(), &turn, false), self.scope.mark(), rest)
            }
            Expr::Loop(syn::ExprLoop { label, body, .. }) => {
                self.waiting(Waiting::endless(label.as_ref(), body, end == End::Result), self.scope.mark(), rest)
            }
            _ => None,
        }
    }

    fn branch(&mut self, branch: &ExprIf, end: End) -> Option<TokenStream> {
        let (condition, then) = (self.agreed(&branch.cond)?, self.block(&branch.then_branch.stmts, end)?);
        let otherwise = match branch.else_branch.as_ref().map(|(_, otherwise)| &**otherwise) {
            Some(Expr::Block(block)) => self.block(&block.block.stmts, end)?,
            Some(other) => self.block(&[Stmt::Expr(other.clone(), None)], end)?,
            None => TokenStream::new(),
        };
        let taken = name("taken");
        Some(quote!(let #taken: bool = #condition; if #taken { #then } else { #otherwise }))
    }

    fn counted(&mut self, repeat: &ExprForLoop, rest: Option<&[Stmt]>) -> Option<(TokenStream, bool)> {
        let (pattern, mut items, range) = (&repeat.pat, (*repeat.expr).clone(), name("range"));
        survey::bindings(pattern).iter().all(|binding| !binding.is_mutable).then_some(())?;
        let mut start = TokenStream::new();
        if !self.scope.is_shared(&items) {
            let bounds = survey::replace_range(&mut items, parse_quote!(#range))?;
            self.scope.is_shared(&items).then_some(())?;
            let agreed = self.agreed(&bounds)?;
            start = quote!(let #range = #agreed;);
        }
        let (mark, aliases) = (self.scope.mark(), self.declare_shared(pattern));
        let header = quote!(for #pattern in #items);
        if !self.lengths.any_is_long(&repeat.body.stmts) && jumps::ends_early(repeat) {
            let (label, turn) = (repeat.label.as_ref(), &repeat.body);
            let lifted = self.waiting(Waiting { header, aliases, label, turn, gives_result: false }, mark, rest);
            return lifted.map(|(code, has_taken_rest)| (quote!(#start #code), has_taken_rest));
        }
        let label = Lifetime::new(&format!("'{}", self.fresh("loop")), Span::mixed_site());
        self.loops.push(Loop { written: repeat.label.as_ref().map(|label| label.name.clone()), label: label.clone() });
        let body = self.block(&repeat.body.stmts, End::NextTurn)?;
        self.loops.pop();
        self.scope.leave(mark);
        Some((quote!(#start #label: #header { #aliases #body }), false))
    }
}
