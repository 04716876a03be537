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
use super::module::Module;
use super::nvrtc::Compiler;
use crate::{Error, Result};

/// Every card gives a thread 512 KiB, and the driver keeps a little of that.
const MAX_LOCAL_BYTES: usize = 511 << 10;

/// It is locked while its module is compiled, so only the threads that need that very module wait.
type Shelf = Arc<Mutex<Option<Arc<Module>>>>;

pub struct Modules {
    driver: Arc<Driver>,
    compiler: Compiler,
    cache: Option<Cache>,
    dump: Dump,
    shelves: Mutex<FxHashMap<Fusion, Vec<(Variant, Shelf)>>>,
}

impl Modules {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let compiler = Compiler::new(driver.architecture, driver.version)?;
        let (cache, dump) = (Cache::from_environment(), Dump::from_environment());
        Ok(Self { driver: driver.clone(), compiler, cache, dump, shelves: Mutex::default() })
    }

    pub fn nvrtc_version(&self) -> (i32, i32) {
        self.compiler.nvrtc.version
    }

    /// How to launch a job, and the module to launch it from.
    pub fn find(&self, job: &Job, account: &Account) -> Result<(Configuration, Arc<Module>)> {
        let configuration = Configuration::new(job, self.driver.limits)
            .map_err(|reason| Error::unsupported(job.fusion.name(), reason))?;
        let shelf = self.shelf(job.fusion, &configuration.variant);
        let module = match &mut *shelf.lock() {
            Some(module) => module.clone(),
            empty => empty.insert(Arc::new(self.load(job, &configuration, account)?)).clone(),
        };
        Ok((configuration, module))
    }

    fn shelf(&self, fusion: &Fusion, variant: &Variant) -> Shelf {
        let mut shelves = self.shelves.lock();
        if let Some((_, shelf)) =
            shelves.get(fusion).and_then(|variants| variants.iter().find(|(known, _)| known == variant))
        {
            return shelf.clone();
        }
        let shelf = Shelf::default();
        shelves.entry(fusion.clone()).or_default().push((variant.clone(), shelf.clone()));
        shelf
    }

    fn load(&self, job: &Job, configuration: &Configuration, account: &Account) -> Result<Module> {
        let source = schedule::source(job, self.driver.limits)
            .map_err(|reason| Error::unsupported(job.fusion.name(), reason))?;
        let (key, entries) = (cache::key(&self.compiler, &source), configuration.entry_names(job.fusion));
        let (kernel, start) = (job.fusion.name(), Instant::now());
        self.dump.save(&entries[0], &key, "cu", source.as_bytes())?;
        let binary = if let Some(binary) = self.cache.as_ref().and_then(|cache| cache.get(&key)) {
            account.disk_hits.fetch_add(1, Relaxed);
            tracing::debug!(target: "kernelsmith", kernel, "cache hit");
            binary
        } else {
            let binary = self.compiler.compile(kernel, &source)?;
            tracing::info!(target: "kernelsmith", kernel, time = ?start.elapsed(), "compiled");
            account.compiles.fetch_add(1, Relaxed);
            if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(&key, &binary)) {
                tracing::warn!(target: "kernelsmith", kernel, %error, "could not write to the cache");
            }
            binary
        };
        self.dump.save(&entries[0], &key, "ptx", binary.ptx.as_bytes())?;
        let module = Module::load(&self.driver, &binary, &entries)?;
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
