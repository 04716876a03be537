//! Splits PTX into words, strings and punctuation.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub line: u32,
}

pub fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut line = 1;
    while let Some(first) = rest.chars().next() {
        let through = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let (length, is_token) = match first {
            '/' if rest.starts_with("//") => (through("\n", 2), false),
            '/' if rest.starts_with("/*") => (through("*/", 2), false),
            '"' => (through("\"", 1), true),
            _ if is_word_character(first) => (word_length(rest), true),
            _ => (first.len_utf8(), !first.is_whitespace()),
        };
        let text;
        (text, rest) = rest.split_at(length);
        if is_token {
            tokens.push(Token { text, line });
        } else {
            line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        }
    }
    tokens
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$' | '%' | '.')
}

/// An opcode keeps its modifiers, but directives part at each dot, as in `.reg.b32`.
fn word_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut length = 1;
    loop {
        match bytes[length..] {
            [b'.', ..] if bytes[0] == b'.' => return length,
            [b':', b':', ..] => length += 2,
            [byte, ..] if is_word_character(byte.into()) => length += 1,
            _ => return length,
        }
    }
}
