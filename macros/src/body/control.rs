//! Statements, branches, loops and jumps.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{Attribute, Block, Expr, Item, Lifetime, Pat, Stmt};

use super::{Describer, Subject, peeled, unit};

#[derive(PartialEq)]
pub enum Target {
    Loop,
    Block,
    Closure,
}

#[derive(Default)]
pub struct Jumps {
    count: usize,
    enclosing: Vec<(Target, Option<Lifetime>, usize)>,
}

impl Describer {
    pub(super) fn block(&mut self, block: &mut Block) -> TokenStream {
        let mark = self.scopes.mark();
        let mut parts: Vec<_> = block.stmts.iter_mut().map(|statement| self.statement(statement)).collect();
        self.scopes.leave(mark);
        parts.extend(matches!(block.stmts.last(), Some(Stmt::Expr(_, Some(_)))).then(unit));
        quote!(E::Block(&[#(#parts),*]))
    }

    fn statement(&mut self, statement: &mut Stmt) -> TokenStream {
        match statement {
            Stmt::Local(local) => self.local(local),
            Stmt::Expr(expr, _) => {
                // Attributes belong to whichever expression starts the statement.
                let leading = |input: syn::parse::ParseStream| {
                    Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?).0)
                };
                self.refuse_conditional(
                    &syn::parse::Parser::parse2(leading, expr.to_token_stream()).unwrap_or_default(),
                );
                self.expr(expr)
            }
            Stmt::Macro(invocation) => {
                self.refuse_conditional(&invocation.attrs);
                let (tree, replacement) = self.invocation(&invocation.mac);
                *statement = Stmt::Expr(replacement, invocation.semi_token);
                tree
            }
            Stmt::Item(Item::Fn(function)) => {
                self.refuse(&function.sig.ident, "move this function out of the kernel, and mark it `#[helper]`")
            }
            Stmt::Item(item) => self
                .refuse(item, "move this item out of the kernel, or a `const` or `use` to the top level of its body"),
        }
    }

    pub(super) fn refuse_conditional(&mut self, attributes: &[Attribute]) {
        if let Some(attribute) = attributes.iter().find(|attribute| attribute.path().is_ident("cfg")) {
            self.refuse(attribute, "kernels cannot hold `#[cfg]`; write `if cfg!(...)`");
        }
    }

    fn local(&mut self, local: &mut syn::Local) -> TokenStream {
        self.refuse_conditional(&local.attrs);
        let Some(init) = &mut local.init else {
            let pattern = self.binding(&mut local.pat, true);
            return quote!(E::Let(&#pattern, ::core::option::Option::None));
        };
        if let (Pat::Ident(syn::PatIdent { ident, by_ref: None, subpat: None, .. }), Expr::Closure(_)) =
            (&local.pat, peeled(&mut init.expr))
        {
            return self.named_closure(ident, &mut init.expr);
        }
        let (value, mut subject) = self.subject(&mut init.expr);
        let tree = if let Some((_, otherwise)) = &mut init.diverge {
            let (otherwise, pattern) = (self.expr(otherwise), self.refutable(&mut local.pat, &mut subject));
            quote!(E::LetElse(&#pattern, &#value, &#otherwise))
        } else {
            let pattern = self.irrefutable(&mut local.pat, &mut subject);
            quote!(E::Let(&#pattern, ::core::option::Option::Some(&#value)))
        };
        subject.finish(&mut init.expr);
        tree
    }

    /// Describes something that `break`, `continue` or `return` can refer to.
    pub(super) fn jump_target(
        &mut self,
        target: Target,
        label: Option<&syn::Label>,
        describe: impl FnOnce(&mut Self, usize) -> TokenStream,
    ) -> TokenStream {
        self.jumps.count += 1;
        let (number, mark) = (self.jumps.count, self.scopes.mark());
        self.jumps.enclosing.push((target, label.map(|label| label.name.clone()), number));
        let tree = describe(self, number);
        self.jumps.enclosing.pop();
        self.scopes.leave(mark);
        tree
    }

    /// The number of the target that a jump goes to. A jump that has none needs no error here, since rustc refuses it.
    fn destination(&self, label: Option<&Lifetime>) -> usize {
        let wanted = |(target, name, _): &&(Target, Option<Lifetime>, usize)| match label {
            Some(label) => name.as_ref().is_some_and(|name| name.ident == label.ident),
            None => *target == Target::Loop,
        };
        self.jumps.enclosing.iter().rfind(wanted).map_or(0, |(.., number)| *number)
    }

    fn optional(&mut self, value: Option<&mut Box<Expr>>) -> TokenStream {
        value.map_or_else(unit, |value| self.expr(value))
    }

    pub(super) fn control(&mut self, expr: &mut Expr) -> TokenStream {
        match expr {
            Expr::Block(syn::ExprBlock { label: None, block, .. }) => self.block(block),
            Expr::Block(block) => self.jump_target(Target::Block, block.label.as_ref(), |this, label| {
                let body = this.block(&mut block.block);
                quote!(E::Labelled(#label, &#body))
            }),
            Expr::If(branch) => {
                let otherwise = branch.else_branch.as_mut().map(|(_, otherwise)| otherwise);
                self.branch(&mut branch.cond, &mut branch.then_branch, |this| this.optional(otherwise))
            }
            Expr::Match(matching) => {
                let (value, mut subject) = self.subject(&mut matching.expr);
                let arms: Vec<_> = matching
                    .arms
                    .iter_mut()
                    .map(|arm| {
                        self.refuse_conditional(&arm.attrs);
                        self.arm(&mut arm.pat, &mut subject, |this| this.expr(&mut arm.body))
                    })
                    .collect();
                subject.finish(&mut matching.expr);
                quote!(E::Match(&#value, &[#(#arms),*]))
            }
            Expr::Loop(endless) => self.jump_target(Target::Loop, endless.label.as_ref(), |this, label| {
                let body = this.block(&mut endless.body);
                quote!(E::Loop(#label, &#body))
            }),
            Expr::While(repeat) => self.jump_target(Target::Loop, repeat.label.as_ref(), |this, label| {
                let unit = unit();
                let body = this.branch(&mut repeat.cond, &mut repeat.body, |_| quote!(E::Break(#label, &#unit)));
                quote!(E::Loop(#label, &#body))
            }),
            Expr::ForLoop(repeat) => self.for_loop(repeat),
            Expr::Break(jump) => {
                let (label, value) = (self.destination(jump.label.as_ref()), self.optional(jump.expr.as_mut()));
                quote!(E::Break(#label, &#value))
            }
            Expr::Continue(jump) => {
                let label = self.destination(jump.label.as_ref());
                quote!(E::Continue(#label))
            }
            Expr::Return(jump) => {
                let value = self.optional(jump.expr.as_mut());
                match self.enclosing_closure() {
                    Some(label) => quote!(E::Break(#label, &#value)),
                    None => quote!(E::Return(&#value)),
                }
            }
            other => self.refuse(&*other, advice(other)),
        }
    }

    /// The label of the closure that a `return` here would leave, if there is one.
    pub(super) fn enclosing_closure(&self) -> Option<usize> {
        self.jumps.enclosing.iter().rfind(|(target, ..)| *target == Target::Closure).map(|(.., label)| *label)
    }

    fn branch(
        &mut self,
        condition: &mut Expr,
        then: &mut Block,
        otherwise: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        if let Expr::Let(test) = peeled(condition) {
            let (value, mut subject) = self.subject(&mut test.expr);
            let (arm, otherwise) = (self.arm(&mut test.pat, &mut subject, |this| this.block(then)), otherwise(self));
            subject.finish(&mut test.expr);
            return match_or(&value, &arm, &otherwise);
        }
        let (condition, then, otherwise) = (self.expr(condition), self.block(then), otherwise(self));
        quote!(E::If(&#condition, &#then, &#otherwise))
    }

    pub(super) fn arm(
        &mut self,
        pattern: &mut Pat,
        subject: &mut Subject,
        body: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let mark = self.scopes.mark();
        let (pattern, guard) = match pattern {
            Pat::Guard(guarded) => {
                let (pattern, guard) = (self.refutable(&mut guarded.pat, subject), self.expr(&mut guarded.guard));
                (pattern, quote!(::core::option::Option::Some(#guard)))
            }
            plain => (self.refutable(plain, subject), quote!(::core::option::Option::None)),
        };
        let body = body(self);
        self.scopes.leave(mark);
        quote!(s::Arm { pattern: #pattern, guard: #guard, body: #body })
    }
}

/// The tree of a `match` that has this one arm, and gives `otherwise` for every other value.
pub(super) fn match_or(value: &TokenStream, arm: &TokenStream, otherwise: &TokenStream) -> TokenStream {
    quote!(E::Match(&#value, &[#arm, s::Arm { pattern: P::Any, guard: ::core::option::Option::None, body: #otherwise }]))
}

fn advice(expr: &Expr) -> &'static str {
    match expr {
        Expr::Lit(_) => "kernels have no strings; use numbers",
        Expr::Closure(_) => "a closure can only be named by a plain `let`, or given to a method such as `map`",
        Expr::Range(_) => "a range can only be looped over where it is written; use `for`, or `sum` or `fold` on it",
        Expr::RawAddr(_) => "kernels have no pointers; use a reference",
        Expr::Unsafe(_) => "kernels cannot hold `unsafe`; remove it",
        Expr::Let(_) => "kernels cannot chain `let` conditions; nest the `if`s",
        _ => "kernels cannot hold this expression; compute it outside and pass its value in",
    }
}
