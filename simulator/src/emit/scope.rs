//! The names that one pair of braces declares.

use rustc_hash::FxHashMap;

use crate::program::Register;
use crate::ptx::Space;

#[derive(Clone, Copy)]
pub enum Symbol<'a> {
    Register(Register),
    Variable(Space, u64),
    Label(usize),
    BranchTargets(&'a [&'a str]),
}

#[derive(Default)]
pub struct Scope<'a> {
    names: FxHashMap<&'a str, Symbol<'a>>,
    /// For `%r<9>`: the prefix, the first register and the count.
    pub(super) ranges: Vec<(&'a str, Register, Register)>,
}

impl<'a> Scope<'a> {
    pub fn declare(&mut self, name: &'a str, symbol: Symbol<'a>) {
        self.names.insert(name, symbol);
    }

    pub(super) fn find(&self, name: &str) -> Option<Symbol<'a>> {
        self.names.get(name).copied().or_else(|| {
            self.ranges.iter().find_map(|&(prefix, first, count)| {
                let number: Register = name.strip_prefix(prefix)?.parse().ok()?;
                (number < count).then(|| Symbol::Register(first + number))
            })
        })
    }
}
