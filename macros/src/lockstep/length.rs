//! Tells the loops that rustc will unroll and vectorise around from those that it will not.

use proc_macro2::Ident;
use syn::{Expr, Lit, RangeLimits, Stmt};

use super::survey::{mentions_any, range_of};

/// rustc unrolls nested loops with literal bounds and up to this many turns in all.
const UNROLLED_TURNS: i128 = 16;

pub struct Lengths {
    /// A stencil's views, which mostly hold its weights. The checks on them keep even a short loop from being unrolled.
    pub views: Vec<Ident>,
}

impl Lengths {
    /// Whether a statement is a long loop, or an `if` around one.
    pub fn is_long(&self, statement: &Stmt) -> bool {
        match statement {
            Stmt::Expr(Expr::If(branch), _) => {
                let otherwise = branch.else_branch.as_ref().is_some_and(|(_, otherwise)| match &**otherwise {
                    Expr::Block(block) => self.any_is_long(&block.block.stmts),
                    other => self.is_long(&Stmt::Expr(other.clone(), None)),
                });
                otherwise || self.any_is_long(&branch.then_branch.stmts)
            }
            Stmt::Expr(Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_), _) => {
                self.turns(statement).is_none_or(|turns| turns > UNROLLED_TURNS)
            }
            _ => false,
        }
    }

    pub fn any_is_long(&self, statements: &[Stmt]) -> bool {
        statements.iter().any(|statement| self.is_long(statement))
    }

    /// How many times a statement runs its innermost body, if the syntax tells. A loop over an array counts as short.
    fn turns(&self, statement: &Stmt) -> Option<i128> {
        let repeat = match statement {
            Stmt::Expr(Expr::ForLoop(repeat), _) if !mentions_any(&repeat.body, &self.views) => repeat,
            Stmt::Expr(Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_), _) => return None,
            _ => return (!self.is_long(statement)).then_some(1),
        };
        let own = match range_of(&repeat.expr) {
            Some(range) => {
                let inclusive = i128::from(matches!(range.limits, RangeLimits::Closed(_)));
                integer(range.end.as_ref()?)?.saturating_sub(integer(range.start.as_ref()?)?).saturating_add(inclusive)
            }
            None => 1,
        };
        let inner = repeat.body.stmts.iter().try_fold(1, |most, statement| Some(self.turns(statement)?.max(most)))?;
        Some(own.saturating_mul(inner))
    }
}

fn integer(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Lit(syn::ExprLit { lit: Lit::Int(literal), .. }) => literal.base10_parse().ok(),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => Some(-integer(expr)?),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => integer(expr),
        _ => None,
    }
}
