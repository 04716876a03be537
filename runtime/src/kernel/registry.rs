//! Each kernel is lowered once, and kept for the life of the process.

use std::any::{TypeId, type_name};
use std::hint::black_box;
use std::sync::atomic::AtomicU8;

use kernelsmith_codegen::syntax::Description;
use kernelsmith_codegen::{Kernel, Options, Section};
use parking_lot::RwLock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::entry::{Fixed, Host};
use super::race::Race;
use super::unwind::panics;
use crate::{Error, Result};

/// One instance of an annotated function.
///
/// # Safety
/// Only the attributes implement it. `DESCRIBE` describes the very function that the type's
/// `Pointwise`, `Combine` or `Fold` calls, and that function keeps no view that it is given.
pub unsafe trait Declared: 'static {
    /// The options that were given to its attribute.
    const OPTIONS: Options;
    /// Whether its crate was built with debug assertions.
    const DEBUG: bool;
    /// Called once, when it is first used.
    const DESCRIBE: fn() -> Description;
}

/// A kernel in both of its forms: as IR for NVRTC, and as the loops that rustc has built.
pub(crate) struct Registered {
    pub kernel: Kernel,
    pub host: Host,
    /// Set for one of the runtime's own kernels, whose name would mean nothing to a user.
    pub built_in: Option<BuiltIn>,
    /// How many more reductions, and how many more scans, should try its laws unasked.
    pub law_trials: [AtomicU8; 2],
    pub race: Race,
    #[cfg_attr(not(feature = "mpi"), expect(dead_code))]
    recipe: Recipe,
}

/// The operation of the user's that a kernel of the runtime's own is a part of.
#[derive(Clone, Copy)]
pub(crate) enum BuiltIn {
    Scatter,
    Slice,
    Replication,
}

impl BuiltIn {
    fn of(instance: &str) -> Option<Self> {
        let modules = [
            ("kernelsmith::api::indices", Self::Scatter),
            ("kernelsmith::api::slice", Self::Slice),
            ("kernelsmith::api::parts", Self::Replication),
        ];
        modules.into_iter().find(|(module, _)| instance.contains(module)).map(|(_, operation)| operation)
    }
}

/// In a debug build, a function's laws are tried on up to this many inputs, until one has variety.
const LAW_TRIALS: u8 = 4;

/// The radius that a call has narrowed a stencil's stated one to, with leading zeros to make three axes.
pub(crate) type Narrowed = Option<[usize; 3]>;

pub(crate) fn register<K: Declared>(host: fn() -> Host) -> Result<&'static Registered> {
    register_for::<K, ()>(host, None)
}

/// A kernel is registered anew for each set of fixed parameters that its loops are compiled for, and each radius.
pub(crate) fn register_for<K: Declared, F: Fixed>(host: fn() -> Host, radius: Narrowed) -> Result<&'static Registered> {
    let key = (TypeId::of::<(K, F)>(), radius, None);
    if let Some(registered) = KERNELS.read().get(&key) {
        return Ok(registered);
    }
    // This closure is generic, as the loops in `host` are. So the same crate compiles both, and `abs`
    // takes on that crate's overflow checks.
    let overflow_checks = || panics(|| black_box(i8::MIN).abs().cast_unsigned(), cfg!(debug_assertions));
    let (describe, options, built_in) = (K::DESCRIBE, K::OPTIONS, BuiltIn::of(type_name::<K>()));
    lower(Recipe { key, describe, options, overflow_checks, is_debug: K::DEBUG }, host(), built_in)
}

type Key = (TypeId, Narrowed, Option<Section>);

static KERNELS: RwLock<FxHashMap<Key, &'static Registered>> = RwLock::new(FxHashMap::with_hasher(FxBuildHasher));

/// All that it takes to lower a kernel.
#[derive(Clone, Copy)]
struct Recipe {
    key: Key,
    describe: fn() -> Description,
    options: Options,
    overflow_checks: fn() -> bool,
    is_debug: bool,
}

fn lower(recipe: Recipe, host: Host, built_in: Option<BuiltIn>) -> Result<&'static Registered> {
    let Recipe { key: key @ (_, radius, section), describe, options, overflow_checks, is_debug } = recipe;
    let description = describe();
    let kernel = Kernel::within(radius, section, &description, options, overflow_checks)
        .map_err(|reason| Error::unsupported(description.syntax.name, reason))?;
    let law_trials = [(); 2].map(|()| AtomicU8::new(if is_debug { LAW_TRIALS } else { 0 }));
    let registered = Registered { kernel, host, built_in, law_trials, race: Race::default(), recipe };
    Ok(KERNELS.write().entry(key).or_insert_with(|| Box::leak(Box::new(registered))))
}

#[cfg(feature = "mpi")]
impl Registered {
    /// The same stencil, for a section of its arrays.
    pub fn in_section(&'static self, section: Section) -> Result<&'static Self> {
        if !self.kernel.sees_whole_array() {
            return Ok(self);
        }
        let key = (self.recipe.key.0, self.recipe.key.1, Some(section));
        let known = KERNELS.read().get(&key).copied();
        known.map_or_else(|| lower(Recipe { key, ..self.recipe }, self.host, self.built_in), Ok)
    }
}
