//! What a pass over segments is asked for. A segment is a run of neighbours along the domain's last axis.

/// The documented order folds this many values from left to right, then this many of those results, and so on.
pub const SEGMENT_RADIX: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SegmentResults {
    /// One result for each segment.
    Totals,
    /// One for each element, which includes that element.
    Inclusive,
    /// One for each element, which stops just before that element.
    Exclusive,
}

impl SegmentResults {
    /// How many elements at the end of a segment are never combined.
    pub fn spared(self) -> usize {
        usize::from(self == Self::Exclusive)
    }
}
