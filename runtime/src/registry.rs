//! Each kernel is lowered once, and kept for the life of the process.

use std::any::TypeId;
use std::hint::black_box;

use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::{Kernel, Options};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::cpu::entry::Host;
use crate::cpu::unwind::panics;
use crate::{Error, Result};

/// One instance of an annotated function.
pub trait Declared: 'static {
    /// From its attribute.
    const OPTIONS: Options;
    /// Called once, when it is first used.
    const DESCRIBE: fn() -> Description;
}

/// A function as both compilers see it.
pub(crate) struct Registered {
    pub kernel: Kernel,
    pub host: Host,
}

pub(crate) fn register<K: Declared>(host: Host) -> Result<&'static Registered> {
    // Generic, like `host`, so the same crate compiles both, and `abs` takes on that crate's overflow checks.
    let overflow = || black_box(i8::MIN).abs().cast_unsigned();
    find_or_lower(TypeId::of::<K>(), K::DESCRIBE, K::OPTIONS, overflow, host)
}

fn find_or_lower(
    identity: TypeId,
    describe: fn() -> Description,
    options: Options,
    overflow: fn() -> u8,
    host: Host,
) -> Result<&'static Registered> {
    static KERNELS: RwLock<FxHashMap<TypeId, &'static Registered>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));
    if let Some(registered) = KERNELS.read().get(&identity) {
        return Ok(registered);
    }
    let (description, overflow_checks) = (describe(), panics(overflow, cfg!(debug_assertions)));
    let kernel = Kernel::new(&description, options, overflow_checks)
        .map_err(|reason| Error::unsupported(description.syntax.name, reason))?;
    Ok(KERNELS.write().entry(identity).or_insert_with(|| Box::leak(Box::new(Registered { kernel, host }))))
}
