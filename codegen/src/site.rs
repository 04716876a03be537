//! The places where a kernel can fail.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    ViewIndex,
    /// With the array's length.
    ArrayIndex(usize),
    Radius,
    DivisionByZero,
    Overflow,
    /// A method that panics on such an argument, as `clamp` does when its bounds cross.
    Argument,
    /// With the source text of the `assert!` or `panic!`.
    Assertion(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub failure: Failure,
    pub file: &'static str,
    pub line: u32,
    /// Tells assertions on one line apart. Zero for other failures.
    pub column: u32,
    /// Whether rustc's build reports this line when it panics, and not one inside std.
    pub tracked: bool,
}
