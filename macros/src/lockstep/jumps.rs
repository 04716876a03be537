//! Turns the jumps that leave a segment into numbers, which the team then acts on.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprForLoop, Lifetime, Stmt, Type, parse_quote};

use super::name;

/// A loop around a segment.
#[derive(Clone)]
pub struct Loop {
    /// The label that the user gave it.
    pub written: Option<Lifetime>,
    pub label: Lifetime,
}

/// A jump out of a segment. A loop is named by how many others are around it.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Return,
    Break(usize),
    Continue(usize),
}

impl Exit {
    /// It is never 0, which stands for no jump.
    pub fn number(self) -> u32 {
        match self {
            Self::Return => 1,
            Self::Break(depth) => 2 + 2 * depth as u32,
            Self::Continue(depth) => 3 + 2 * depth as u32,
        }
    }

    /// The arm of a `match` that makes the whole team take this jump.
    pub fn arm(self, loops: &[Loop]) -> TokenStream {
        let (number, count) = (self.number(), name("count"));
        let (jump, depth) = match self {
            Self::Return => return quote!(#number => return #count,),
            Self::Break(depth) => (quote!(break), depth),
            Self::Continue(depth) => (quote!(continue), depth),
        };
        let label = &loops[depth].label;
        quote!(#number => #jump #label,)
    }
}

pub fn segment_label() -> Lifetime {
    Lifetime::new("'__segment", Span::mixed_site())
}

pub struct Exits<'a> {
    result: &'a Type,
    loops: &'a [Loop],
    /// Whether the segment ends the body of the innermost loop, so that `continue` only has to leave the segment.
    ends_turn: bool,
    /// Whether a result is kept until the loop is over. Storing it under a mask at every turn is slow.
    defers_result: bool,
    /// Whether the innermost loop's value is the kernel's result.
    pub break_gives_result: bool,
    pub taken: Vec<Exit>,
    /// The loops and labelled blocks inside the segment that are around the present expression.
    inner: Vec<(bool, Option<Lifetime>)>,
    is_understood: bool,
}

impl<'a> Exits<'a> {
    pub fn new(result: &'a Type, loops: &'a [Loop], ends_turn: bool, defers_result: bool) -> Self {
        let (taken, inner) = Default::default();
        Self { result, loops, ends_turn, defers_result, break_gives_result: false, taken, inner, is_understood: true }
    }

    pub fn rewrite(&mut self, statements: &mut [Stmt]) -> Option<()> {
        statements.iter_mut().for_each(|statement| self.visit_stmt_mut(statement));
        self.is_understood.then_some(())
    }

    /// The depth of the loop that a jump goes to, unless it stays inside the segment.
    fn target(&mut self, label: Option<&Lifetime>) -> Option<usize> {
        let is_named = |own: &Option<Lifetime>| {
            own.as_ref().is_some_and(|own| Some(&own.ident) == label.map(|label| &label.ident))
        };
        if self.inner.iter().any(|(is_loop, own)| if label.is_some() { is_named(own) } else { *is_loop }) {
            return None;
        }
        let depth = self.loops.iter().rposition(|around| label.is_none() || is_named(&around.written));
        self.is_understood &= depth.is_some();
        depth
    }

    fn leave(&mut self, exit: Exit, before: TokenStream) -> Expr {
        if !self.taken.contains(&exit) {
            self.taken.push(exit);
        }
        let (number, variable, label) = (exit.number(), name("exit"), segment_label());
        parse_quote!(({ #before #variable = #number; break #label; }))
    }

    fn give(&mut self, value: &Expr) -> Expr {
        let (given, ty, team, member, deferred) =
            (name("given"), self.result, name("team"), name("member"), name("value"));
        let keep = match self.defers_result {
            true => quote!(#deferred = ::core::mem::MaybeUninit::new(#given);),
            false => quote!(unsafe { #team.finish(#member, #given) };),
        };
        self.leave(Exit::Return, quote!(let #given: #ty = #value; #keep))
    }

    fn replacement(&mut self, expr: &Expr) -> Option<Expr> {
        let innermost = self.loops.len().checked_sub(1);
        Some(match expr {
            Expr::Return(syn::ExprReturn { expr: Some(value), .. }) => self.give(value),
            Expr::Break(jump) => match (self.target(jump.label.as_ref())?, &jump.expr) {
                (depth, None) => self.leave(Exit::Break(depth), TokenStream::new()),
                (depth, Some(value)) => {
                    self.is_understood &= self.break_gives_result && Some(depth) == innermost;
                    self.give(value)
                }
            },
            Expr::Continue(jump) => match (self.target(jump.label.as_ref())?, segment_label()) {
                (depth, label) if self.ends_turn && Some(depth) == innermost => parse_quote!((break #label)),
                (depth, _) => self.leave(Exit::Continue(depth), TokenStream::new()),
            },
            Expr::Return(_) => {
                self.is_understood = false;
                return None;
            }
            _ => return None,
        })
    }
}

impl VisitMut for Exits<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let label = |label: &Option<syn::Label>| label.as_ref().map(|label| label.name.clone());
        let entered = match expr {
            Expr::Closure(_) | Expr::Const(_) => return,
            Expr::ForLoop(repeat) => {
                // What is looped over is evaluated outside the loop.
                self.visit_expr_mut(&mut repeat.expr);
                self.inner.push((true, label(&repeat.label)));
                self.visit_block_mut(&mut repeat.body);
                self.inner.pop();
                return;
            }
            Expr::While(repeat) => Some((true, label(&repeat.label))),
            Expr::Loop(repeat) => Some((true, label(&repeat.label))),
            Expr::Block(block) if block.label.is_some() => Some((false, label(&block.label))),
            _ => None,
        };
        let depth = self.inner.len();
        self.inner.extend(entered);
        visit_mut::visit_expr_mut(self, expr);
        self.inner.truncate(depth);
        if let Some(replacement) = self.replacement(expr) {
            *expr = replacement;
        }
    }
}

/// Whether a member may leave a `for` before its last turn.
pub fn ends_early(repeat: &ExprForLoop) -> bool {
    let own = [Loop { written: repeat.label.as_ref().map(|label| label.name.clone()), label: segment_label() }];
    let ty = parse_quote!(());
    let mut exits = Exits::new(&ty, &own, true, false);
    exits.rewrite(&mut repeat.body.stmts.clone()).is_none() || !exits.taken.is_empty()
}
