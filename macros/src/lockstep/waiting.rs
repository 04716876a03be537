//! Loops that each member of a team leaves in its own time, while the others go on.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Block, Label, Lifetime, Stmt};

use super::jumps::{Exit, Exits, Loop};
use super::{End, Writer, name, size_name};

pub struct Waiting<'a> {
    /// All that comes before the loop's braces, except its label.
    pub header: TokenStream,
    /// The statements that start each turn, for the whole team.
    pub aliases: TokenStream,
    pub label: Option<&'a Label>,
    /// The loop's body, which is one segment.
    pub turn: &'a Block,
    /// Whether the value of a `break` is the kernel's result.
    pub gives_result: bool,
}

impl<'a> Waiting<'a> {
    pub fn endless(label: Option<&'a Label>, turn: &'a Block, gives_result: bool) -> Self {
        Self { header: quote!(loop), aliases: TokenStream::new(), label, turn, gives_result }
    }
}

impl Writer<'_> {
    /// As [`Writer::lifted`]. `mark` is the scope outside the loop.
    pub(super) fn waiting(
        &mut self,
        repeat: Waiting,
        mark: usize,
        rest: Option<&[Stmt]>,
    ) -> Option<(TokenStream, bool)> {
        let Waiting { header, aliases, label, turn, gives_result } = repeat;
        let [member, count, exit, numbers, running, results, value, team] =
            ["member", "count", "exit", "exits", "running", "results", "value", "team"].map(name);
        let (size, result, own) = (size_name(), self.result, Lifetime::new("'__waiting", Span::mixed_site()));
        self.waits = true;
        let loops = [&self.loops[..], &[Loop { written: label.map(|label| label.name.clone()), label: own }]].concat();
        let mut exits = Exits::new(result, &loops, true, true);
        exits.break_gives_result = gives_result;
        let code = self.member_code(&turn.stmts, End::NextTurn, &mut exits, TokenStream::new())?;
        let code = self.scope.around(quote!(if #exit == 0 { #code }), turn);
        self.scope.leave(mark);
        let (left, mut taken) = (Exit::Break(self.loops.len()), exits.taken);
        taken.retain(|exit| *exit != left);

        let returns = taken.contains(&Exit::Return);
        let only_if_returns = |tokens: TokenStream| returns.then_some(tokens);
        let declare =
            only_if_returns(quote!(let mut #results = ::kernelsmith::__private::Each::<#result, #size>::empty();));
        let load = only_if_returns(quote!(let mut #value = unsafe { *#results.slot(#member) };));
        let store = only_if_returns(quote!(unsafe { *#results.slot(#member) = #value };));
        let (returned, left) = (Exit::Return.number(), left.number());
        let deliver = only_if_returns(quote! {
            for #member in 0..#count {
                if unsafe { #numbers.get(#member) } == #returned {
                    unsafe { #team.finish(#member, #results.get(#member)) };
                }
            }
        });
        let looped = quote! {
            let mut #numbers = ::kernelsmith::__private::Each::<u32, #size>::entering(#count);
            let mut #running = (0usize, #count);
            #declare
            #header {
                #aliases
                for #member in #running.0..#running.1 {
                    let mut #exit = unsafe { #numbers.get(#member) };
                    #load
                    #code
                    #store
                    unsafe { #numbers.set(#member, #exit) };
                }
                #running = unsafe { #numbers.narrow(#running) };
                if #running.0 >= #running.1 {
                    break;
                }
            }
            #deliver
        };
        if taken.is_empty() {
            return Some((looped, false));
        }
        if let (Some(rest), [Exit::Return]) = (rest, &taken[..]) {
            let code =
                self.member_code(rest, End::Result, &mut Exits::new(result, &[], false, false), TokenStream::new())?;
            let code = self.scope.around(code, &quote!(#(#rest)*));
            let finish = quote! {
                for #member in 0..#count {
                    let mut #exit = unsafe { #numbers.get(#member) };
                    if #exit != #returned { #code }
                }
            };
            return Some((quote!(#looped #finish), true));
        }
        let decision = self.decide(&taken);
        let settle = quote! {
            for #member in 0..#count {
                let #exit = unsafe { #numbers.get(#member) };
                unsafe { #numbers.set(#member, if #exit == #left { 0 } else { #exit }) };
            }
            #count = unsafe { #numbers.agreeing(#count) };
        };
        Some((quote!(#looped #settle #decision), false))
    }
}
