//! How a kernel is handed to another language, which learns its types only at run time.

use crate::Value;
use crate::kernel::entry::{Combine, Fold, Pointwise};
use crate::kernel::registry::Declared;
use crate::kernel::strands::Parameters;

/// Each kernel's hidden `__export` calls one of these methods, with the text of its doc comment.
pub trait Exporter {
    fn pointwise<K: Declared + Pointwise<Arguments: Parameters>>(&mut self, doc: &'static str);
    fn reduction<K: Declared + Combine<Value: Value>>(&mut self, doc: &'static str);
    fn pairwise<K: Declared + Fold<Folded: Value>>(&mut self, doc: &'static str);
}
