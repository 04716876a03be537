//! Helpers that are built without overflow checks.

#[path = "../../src/overflow.rs"]
pub mod overflow;
