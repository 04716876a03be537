//! The two marks that a template can hold besides CUDA C.
//!
//! `$NAME` is a hole, which a schedule fills with text. Text between `«` and `»` is kept only if the fusion
//! watches for faults.

use std::fmt;

/// A way in which a template and its values disagree.
#[derive(Debug, PartialEq, Eq)]
pub enum Mismatch {
    UnfilledHole(String),
    UnusedValue(&'static str),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnfilledHole(name) => write!(f, "its schedule gives no value for `${name}`"),
            Self::UnusedValue(name) => write!(f, "its schedule gives a value for `${name}` that fills no hole"),
        }
    }
}

/// Replaces each hole with its value. A hole that has a line to itself stands for whole lines, so its value
/// brings its own line endings and may be empty. Values are not searched for further holes.
pub fn fill(template: &str, values: &[(&'static str, String)]) -> Result<String, Mismatch> {
    let mut is_used = vec![false; values.len()];
    let mut pieces = template.split('$');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after = piece.trim_start_matches(|letter: char| matches!(letter, 'A'..='Z' | '0'..='9' | '_'));
        let hole = &piece[..piece.len() - after.len()];
        let index = values.iter().position(|(name, _)| *name == hole);
        let index = index.ok_or_else(|| Mismatch::UnfilledHole(hole.into()))?;
        is_used[index] = true;
        let starts_line = text.is_empty() || text.ends_with('\n');
        text.extend([&values[index].1, after.strip_prefix('\n').filter(|_| starts_line).unwrap_or(after)]);
    }
    match is_used.iter().position(|is_used| !is_used) {
        Some(index) => Err(Mismatch::UnusedValue(values[index].0)),
        None => Ok(text),
    }
}

/// Removes the guillemets and, unless `guarded` is set, the text between them. A line that is left blank goes too.
pub fn keep_guards(text: &str, guarded: bool) -> String {
    let mut kept = String::new();
    for line in text.lines() {
        let pieces = line.split(['«', '»']).enumerate();
        let stripped: String = pieces.filter(|(index, _)| guarded || index % 2 == 0).map(|(_, piece)| piece).collect();
        if line.is_empty() || !stripped.trim().is_empty() {
            kept.extend([stripped.as_str(), "\n"]);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(template: &str, values: &[(&'static str, &str)]) -> Result<String, Mismatch> {
        fill(template, &Vec::from_iter(values.iter().map(|(name, text)| (*name, text.to_string()))))
    }

    #[test]
    fn a_hole_is_known_by_its_whole_name() {
        let values = [("X", "a"), ("X1", "$X")];
        assert_eq!(filled("$X1 + $X.at[$X]\n", &values).unwrap(), "$X + a.at[a]\n");
    }

    #[test]
    fn a_hole_on_a_line_of_its_own_stands_for_whole_lines() {
        let values = [("NONE", ""), ("TWO", "a;\nb;\n"), ("END", "c")];
        assert_eq!(filled("{\n$NONE\n$TWO\n} $END\n", &values).unwrap(), "{\na;\nb;\n} c\n");
    }

    #[test]
    fn holes_and_values_must_match() {
        assert_eq!(filled("$A $AB", &[("A", "")]), Err(Mismatch::UnfilledHole("AB".into())));
        assert_eq!(filled("$A", &[("A", ""), ("B", "")]), Err(Mismatch::UnusedValue("B")));
        assert_eq!(filled("$A", &[("A", "first"), ("A", "second")]), Err(Mismatch::UnusedValue("A")));
    }
}
