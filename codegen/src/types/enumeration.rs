//! Enums, with the layout that rustc gave them.

use super::{Field, Scalar};

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Enum {
    pub name: &'static str,
    pub size: usize,
    /// A GPU holds a value as an array of these unsigned integers.
    pub word: Scalar,
    /// An enum of one variant may have no tag.
    pub tag: Option<Tag>,
    pub variants: Vec<Variant>,
}

/// The bytes that tell which variant a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag {
    pub offset: usize,
    /// Enough of the tag's low bytes to tell all variants apart.
    pub read: Scalar,
    /// The whole tag, and perhaps some padding after it. A variant's fields may lie in that padding.
    pub written: Scalar,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Variant {
    pub name: &'static str,
    /// The number that `as` gives.
    pub discriminant: i128,
    /// The bits of its tag. One variant may have none: rustc then keeps the tag inside a field of that variant, and
    /// gives the others bits that the field cannot have.
    pub tag: Option<u64>,
    pub fields: Vec<Field>,
}

impl Enum {
    /// What a read of the tag gives for a variant that has one.
    pub fn tag_of(&self, variant: usize) -> Option<u64> {
        Some(self.tag?.read.integer(self.variants[variant].tag?) as u64)
    }

    /// The variant that a read of the tag stands for.
    pub fn variant_with(&self, tag: Option<u64>) -> usize {
        let find = |tag| (0..self.variants.len()).find(|variant| self.tag_of(*variant) == tag);
        find(tag).or_else(|| find(None)).unwrap_or(0)
    }
}
