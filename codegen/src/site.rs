//! The places where a kernel can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// An index into a view is out of range.
    ViewIndex,
    /// An index into a fixed array of this length is out of range.
    ArrayIndex(usize),
    /// An offset into a window is beyond the radius that the attribute states.
    Radius,
    DivisionByZero,
    Overflow,
    /// A method was given an argument that it panics on, as `clamp` does when its bounds cross.
    Argument,
    /// An `assert!` failed or a `panic!` was reached. This is its source text.
    Assertion(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub failure: Failure,
    pub file: &'static str,
    pub line: u32,
    /// This tells apart the assertions on one line. It is zero for other failures.
    pub column: u32,
    /// Whether rustc's build reports this line when it panics, and not one inside std.
    pub tracked: bool,
}
