//! Finds the module for a job: in memory, on disk, or by compiling it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use kernelsmith_codegen::fusion::{Fusion, Job};
use kernelsmith_codegen::schedule::{self, Configuration, Variant};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::account::Account;
use super::cache::{self, Cache};
use super::driver::Driver;
use super::dump::Dump;
use super::gate;
use super::module::Module;
use super::nvrtc::Compiler;
use crate::{Error, Result};

/// Every card gives a thread 512 KiB, and the driver keeps a little of that.
const MAX_LOCAL_BYTES: usize = 511 << 10;

/// It is locked while its module is compiled, so only the threads that need that very module wait.
type Shelf = Arc<Mutex<Option<Arc<Module>>>>;

/// A variant's plain module, and its gated one.
type Pair = [Shelf; 2];

fn take_or_make(shelf: &Shelf, make: impl FnOnce() -> Result<Module>) -> Result<Arc<Module>> {
    Ok(match &mut *shelf.lock() {
        Some(module) => module.clone(),
        empty => empty.insert(Arc::new(make()?)).clone(),
    })
}

pub struct Modules {
    driver: Arc<Driver>,
    compiler: Compiler,
    cache: Option<Cache>,
    dump: Dump,
    shelves: Mutex<FxHashMap<Fusion, Vec<(Variant, Pair)>>>,
    gate_kernels: Shelf,
}

impl Modules {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let compiler = Compiler::new(driver.architecture, driver.version)?;
        let (cache, dump) = (Cache::from_environment(), Dump::from_environment());
        Ok(Self {
            driver: driver.clone(),
            compiler,
            cache,
            dump,
            shelves: Mutex::default(),
            gate_kernels: Shelf::default(),
        })
    }

    pub fn nvrtc_version(&self) -> (i32, i32) {
        self.compiler.nvrtc.version
    }

    /// How to launch a job, and the module to launch it from.
    pub fn find(&self, job: &Job, is_gated: bool, account: &Account) -> Result<(Configuration, Arc<Module>)> {
        let unsupported = |reason| Error::unsupported(job.fusion.name(), reason);
        let configuration = Configuration::new(job, self.driver.limits).map_err(unsupported)?;
        let module = take_or_make(&self.shelf(job.fusion, &configuration.variant, is_gated), || {
            let source = schedule::source(job, self.driver.limits).map_err(unsupported)?;
            let source = if is_gated { gate::gated(&source) } else { source };
            self.load(job.fusion.name(), &source, &configuration.entry_names(job.fusion), account)
        })?;
        Ok((configuration, module))
    }

    /// The kernels that open and close gates.
    pub fn gate_kernels(&self, account: &Account) -> Result<Arc<Module>> {
        take_or_make(&self.gate_kernels, || self.load("until", gate::SOURCE, &gate::ENTRIES.map(String::from), account))
    }

    fn shelf(&self, fusion: &Fusion, variant: &Variant, is_gated: bool) -> Shelf {
        let mut shelves = self.shelves.lock();
        if let Some((_, pair)) =
            shelves.get(fusion).and_then(|variants| variants.iter().find(|(known, _)| known == variant))
        {
            return pair[usize::from(is_gated)].clone();
        }
        let pair = Pair::default();
        shelves.entry(fusion.clone()).or_default().push((variant.clone(), pair.clone()));
        pair[usize::from(is_gated)].clone()
    }

    fn load(&self, kernel: &str, source: &str, entries: &[String], account: &Account) -> Result<Module> {
        let (key, start) = (cache::key(&self.compiler, source), Instant::now());
        self.dump.save(&entries[0], &key, "cu", source.as_bytes())?;
        let binary = if let Some(binary) = self.cache.as_ref().and_then(|cache| cache.get(&key)) {
            account.disk_hits.fetch_add(1, Relaxed);
            tracing::debug!(target: "kernelsmith", kernel, "cache hit");
            binary
        } else {
            let binary = self.compiler.compile(kernel, source)?;
            tracing::info!(target: "kernelsmith", kernel, time = ?start.elapsed(), "compiled");
            account.compiles.fetch_add(1, Relaxed);
            if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(&key, &binary)) {
                tracing::warn!(target: "kernelsmith", kernel, %error, "could not write to the cache");
            }
            binary
        };
        self.dump.save(&entries[0], &key, "ptx", binary.ptx.as_bytes())?;
        let module = Module::load(&self.driver, &binary, entries)?;
        account.ptx_loads.fetch_add(module.is_from_ptx.into(), Relaxed);
        match module.local_bytes()? {
            ..=MAX_LOCAL_BYTES => Ok(module),
            bytes => Err(Error::unsupported(
                kernel,
                format!(
                    "its local arrays take {bytes} bytes, and the limit on a GPU is {MAX_LOCAL_BYTES}; pass them as views"
                ),
            )),
        }
    }
}
