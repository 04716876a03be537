//! Finds the module for a pass: in memory, on disk, or by compiling it.

use std::sync::Arc;
use std::time::Instant;

use kernelsmith_codegen::fusion::{Fusion, Job};
use kernelsmith_codegen::schedule::{self, Configuration, Variant};
use rustc_hash::FxHashMap;

use super::cache::{self, Cache};
use super::driver::{Driver, Module};
use super::dump::Dump;
use super::nvrtc::Compiler;
use super::{name_of, unsupported};
use crate::{Error, Result};

/// Every card gives a thread 512 KiB, and the driver keeps a little of that.
const MAX_LOCAL_BYTES: usize = 511 << 10;

pub struct Modules {
    driver: Arc<Driver>,
    compiler: Compiler,
    cache: Option<Cache>,
    dump: Dump,
    pub loaded: Vec<Module>,
    known: FxHashMap<Fusion, Vec<(Variant, usize)>>,
    pub compiles: u64,
    pub disk_hits: u64,
}

impl Modules {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        Ok(Self {
            driver: driver.clone(),
            compiler: Compiler::new(driver.architecture, driver.version)?,
            cache: Cache::from_environment(),
            dump: Dump::from_environment(),
            loaded: Vec::new(),
            known: FxHashMap::default(),
            compiles: 0,
            disk_hits: 0,
        })
    }

    /// Its place among those loaded.
    pub fn find(&mut self, job: &Job, configuration: &Configuration) -> Result<usize> {
        let variant = &configuration.variant;
        if let Some((_, index)) =
            self.known.get(job.fusion).and_then(|variants| variants.iter().find(|(known, _)| known == variant))
        {
            return Ok(*index);
        }
        let module = self.load(job)?;
        self.known.entry(job.fusion.clone()).or_default().push((variant.clone(), self.loaded.len()));
        self.loaded.push(module);
        Ok(self.loaded.len() - 1)
    }

    fn load(&mut self, job: &Job) -> Result<Module> {
        let source = schedule::source(job, self.driver.limits).map_err(|reason| unsupported(job.fusion, reason))?;
        let (key, entries) = (cache::key(&self.compiler, &source), schedule::entry_names(job.fusion));
        let (kernel, start) = (name_of(job.fusion), Instant::now());
        self.dump.save(&entries[0], &key, "cu", source.as_bytes())?;
        let binary = if let Some(binary) = self.cache.as_ref().and_then(|cache| cache.get(&key)) {
            self.disk_hits += 1;
            tracing::debug!(target: "kernelsmith", kernel, "cache hit");
            binary
        } else {
            let binary = self.compiler.compile(kernel, &source)?;
            tracing::info!(target: "kernelsmith", kernel, time = ?start.elapsed(), "compiled");
            self.compiles += 1;
            if let Some(Err(error)) = self.cache.as_ref().map(|cache| cache.put(&key, &binary)) {
                tracing::warn!(target: "kernelsmith", kernel, %error, "could not write to the cache");
            }
            binary
        };
        self.dump.save(&entries[0], &key, "ptx", binary.ptx.as_bytes())?;
        let module = self.driver.load(&binary.cubin, &binary.ptx, &entries)?;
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
