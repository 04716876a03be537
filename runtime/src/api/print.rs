//! Arrays as text, laid out as ndarray and NumPy do it.

use std::fmt::{self, Display, Write};

use crate::{ArrayView, Element, Result};

/// A larger array shows only the ends of its long axes.
const WHOLE: usize = 500;
const END: usize = 3;

pub fn print<T: Element + Display>(array: &ArrayView<T>, f: &mut fmt::Formatter) -> fmt::Result {
    let elided = array.len() > WHOLE && !f.alternate();
    let mut shown = Vec::new();
    match collect(array, elided, &mut shown) {
        Ok(()) if array.is_empty() => write!(f, "[] (shape {:?})", array.shape()),
        Ok(()) => nest(array.shape(), 0, elided, &mut shown.iter(), f),
        Err(error) => write!(f, "<{error}>"),
    }
}

fn is_cut(length: usize, elided: bool) -> bool {
    elided && length > 2 * END + 1
}

/// Reads only the elements that are shown.
fn collect<T: Element>(array: &ArrayView<T>, elided: bool, shown: &mut Vec<T>) -> Result<()> {
    match *array.shape() {
        _ if !array.shape().iter().any(|length| is_cut(*length, elided)) => shown.extend(array.to_vec()?),
        [length] => [0, length - END]
            .into_iter()
            .try_for_each(|at| collect(&array.slice_axis(0, at..at + END)?, false, shown))?,
        [length, ..] => {
            let (head, tail) = if is_cut(length, elided) { (END, length - END) } else { (0, 0) };
            (0..head).chain(tail..length).try_for_each(|index| collect(&array.index_axis(0, index)?, elided, shown))?;
        }
        [] => unreachable!("it has no axis to cut"),
    }
    Ok(())
}

fn nest<'a, T: Display + 'a>(
    shape: &[usize],
    depth: usize,
    elided: bool,
    shown: &mut impl Iterator<Item = &'a T>,
    f: &mut fmt::Formatter,
) -> fmt::Result {
    let [length, inner @ ..] = shape else { return shown.next().expect("it was read").fmt(f) };
    let gap = if inner.is_empty() { " ".into() } else { "\n".repeat(inner.len()) + &" ".repeat(depth + 1) };
    let cut = is_cut(*length, elided);
    f.write_char('[')?;
    for index in 0..if cut { 2 * END } else { *length } {
        match index {
            0 => {}
            END if cut => write!(f, ",{gap}...,{gap}")?,
            _ => write!(f, ",{gap}")?,
        }
        nest(inner, depth + 1, elided, shown, f)?;
    }
    f.write_char(']')
}
