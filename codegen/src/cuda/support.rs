//! Picks the support code that a module needs.
//!
//! A library is a series of snippets. Each starts with a `//: name` line, and comes after the
//! snippets that it mentions.

use std::collections::HashSet;

const LIBRARY: &str = concat!(
    include_str!("support/values.cuh"),
    include_str!("support/integer.cuh"),
    include_str!("support/float.cuh"),
    include_str!("support/half.cuh"),
    include_str!("support/complex.cuh"),
    include_str!("support/range.cuh"),
    include_str!("support/fault.cuh"),
    include_str!("support/view.cuh"),
    include_str!("support/memory.cuh"),
);

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().map(|line| line.split("//").next().unwrap_or_default());
    code.flat_map(|line| line.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_'))
}

pub fn needed_by(texts: &[&str], extra_library: &str) -> String {
    let mut mentioned: HashSet<_> = texts.iter().flat_map(|text| identifiers(text)).collect();
    let snippets = [LIBRARY, extra_library].into_iter().flat_map(|library| library.split("//: ").skip(1));
    let mut needed = Vec::new();
    for (name, code) in snippets.filter_map(|snippet| snippet.split_once('\n')).collect::<Vec<_>>().into_iter().rev() {
        if mentioned.contains(name) {
            mentioned.extend(identifiers(code));
            needed.push(code.trim_end());
        }
    }
    needed.into_iter().rev().flat_map(|code| [code, "\n\n"]).collect()
}
