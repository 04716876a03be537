//! Lets the language that embeds the runtime end a long loop early, as Ctrl-C does in Python.

use std::sync::OnceLock;

use super::error::Result;

/// It is called between the turns of every loop, so it must be quick. An error ends the run.
pub static CHECK: OnceLock<fn() -> Result<()>> = OnceLock::new();

#[inline]
pub fn poll() -> Result<()> {
    CHECK.get().map_or(Ok(()), |check| check())
}
