//! Marks the types whose operators and methods kernels may use. The bounds in `kernel::rules` ask
//! for these traits. They are declared here because they are also supertraits of `Scalar`.

/// A number, real or complex, or a reference to one. No other crate can give these an operator
/// between them.
pub trait BuiltIn {}
/// A type whose `==` compares member by member, so long as each struct and enum in `Witness` has derived it.
/// `kernel::rules::equality` explains witnesses.
pub trait Equatable<Witness> {}
/// A type whose `<` is std's own.
pub trait Ordered {}
/// A type of the language that has methods.
pub trait Receiver {}
/// A real number or a `bool`.
pub trait Number {}

/// In the proof of a method call, this is what a decoy returns. It also stands for a receiver on
/// which no other trait can offer the method first.
pub struct Clear;
