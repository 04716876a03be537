//! Turns users' identifiers into distinct C identifiers, changing as few as it can.

use std::collections::{HashMap, HashSet};

/// C++ keywords, the names that generated functions use unqualified, and macros in lower case.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char char8_t \
    char16_t char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr constinit \
    continue decltype default defined delete do double dynamic_cast else enum explicit export extern false fault float \
    for friend goto i8 i16 i32 i64 if inline int isize ks linux long main mutable namespace new noexcept not not_eq \
    nullptr offsetof operator or or_eq private protected public register reinterpret_cast requires restrict return \
    short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try \
    typedef typeid typename typeof u8 u16 u32 u64 union unix unsigned user using usize va_arg va_copy va_end va_start \
    virtual void volatile wchar_t while xor xor_eq";

#[derive(Default)]
pub struct Namer {
    taken: HashSet<String>,
    last_suffix: HashMap<String, usize>,
}

impl Namer {
    pub fn fresh(&mut self, name: &str) -> String {
        let stem = harmless(name);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            let suffix = self.last_suffix.entry(stem.clone()).or_insert(1);
            *suffix += 1;
            name = format!("{}_{suffix}", stem.trim_end_matches('_'));
        }
        name
    }
}

fn harmless(name: &str) -> String {
    let spell = |letter: char| match letter {
        'a'..='z' | 'A'..='Z' | '0'..='9' | '_' => letter.to_string(),
        _ => format!("u{:x}", u32::from(letter)),
    };
    let spelled: String = name.trim_start_matches("r#").chars().map(spell).collect();
    // C++ keeps leading and doubled underscores for itself.
    let name = spelled.split('_').filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_");
    let may_be_macro =
        name.starts_with("cuda") || (name.len() > 1 && !name.contains(|letter: char| letter.is_lowercase()));
    if !name.starts_with(|letter: char| letter.is_alphabetic()) {
        format!("v{name}")
    } else if may_be_macro || RESERVED.split(' ').any(|word| word == name) {
        name + "_"
    } else {
        name
    }
}
