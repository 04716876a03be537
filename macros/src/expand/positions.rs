//! Makes a stencil compare its position one axis at a time.
//!
//! rustc compares two small arrays as one wide integer, which no vector instruction takes. So a test such as
//! `u.position() == [5, 5]` would be made for each cell in turn. Axis by axis, most rows need no test at all.

use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{BinOp, Expr, FnArg, ItemFn, Pat, parse_quote};

use crate::body::Regroup;
use crate::crate_name::localised;
use crate::lockstep::mentions;
use crate::signature::{self, Kind};

/// The function's body with those comparisons replaced, if it has any.
pub fn compared_by_axis(function: &ItemFn) -> Option<TokenStream> {
    mentions(&function.block, &["position"]).then_some(())?;
    let window = |input: &FnArg| {
        let FnArg::Typed(input) = input else { return None };
        let (Pat::Ident(binding), Some((Kind::Window, ..))) = (&*input.pat, signature::borrowed(&input.ty)) else {
            return None;
        };
        Some(binding.ident.clone())
    };
    let windows = function.sig.inputs.iter().filter_map(window).collect();
    let (mut body, mut rewriter) = (function.block.clone(), Rewriter { windows, positions: Vec::new(), count: 0 });
    Regroup.visit_block_mut(&mut body);
    rewriter.visit_block_mut(&mut body);
    (rewriter.count > 0).then(|| body.to_token_stream())
}

/// It knows only names, so it forgets one as soon as any pattern declares it again.
struct Rewriter {
    windows: Vec<Ident>,
    /// The variables that hold a position.
    positions: Vec<Ident>,
    count: usize,
}

impl Rewriter {
    fn is_position(&self, expr: &Expr) -> bool {
        let is_among = |expr: &Expr, names: &[Ident]| matches!(expr, Expr::Path(path) if path.path.get_ident().is_some_and(|name| names.contains(name)));
        match expr {
            Expr::MethodCall(call) => call.method == "position" && is_among(&call.receiver, &self.windows),
            other => is_among(other, &self.positions),
        }
    }
}

impl VisitMut for Rewriter {
    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        self.windows.retain(|name| *name != binding.ident);
        self.positions.retain(|name| *name != binding.ident);
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        visit_mut::visit_local_mut(self, local);
        if let (Pat::Ident(binding @ syn::PatIdent { by_ref: None, .. }), Some(init)) = (&local.pat, &local.init)
            && self.is_position(&init.expr)
        {
            self.positions.push(binding.ident.clone());
        }
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        let outer = self.positions.clone();
        visit_mut::visit_block_mut(self, block);
        self.positions.retain(|name| outer.contains(name));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Binary(syn::ExprBinary { left, op: op @ (BinOp::Eq(_) | BinOp::Ne(_)), right, .. }) = expr
            && (self.is_position(left) || self.is_position(right))
        {
            let (by_axis, op) = (localised(quote!(::kernelsmith::__private::ByAxis)), *op);
            (*expr, self.count) = (parse_quote!(#by_axis(#left) #op #by_axis(#right)), self.count + 1);
        }
    }
}
