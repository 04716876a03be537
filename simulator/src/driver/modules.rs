//! Loads PTX: checks that the card and driver accept it, places its variables, decodes its kernels.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::cubin::{self, Cubin, Resources};
use super::{Driver, Handle, find};
use crate::card::{CONSTANT_BYTES, MAX_THREADS_PER_BLOCK, SHARED_WITHOUT_OPT_IN, warps_that_fit};
use crate::decode::{self, Linked};
use crate::error::{Result, Status, ensure};
use crate::lanes::WARP_SIZE;
use crate::memory::AllocationKind;
use crate::program::{Extent, Kernel};
use crate::ptx::{self, Operand, Space, Variable};
use crate::settings::SETTINGS;

/// For a kernel whose CUBIN was never offered.
const ASSUMED_REGISTERS: u32 = 32;

thread_local! {
    /// The CUBIN that was declined last. PTX with the same kernels then stands in for it.
    static DECLINED: RefCell<Option<Cubin>> = const { RefCell::new(None) };
}

pub struct Module {
    pub context: Handle,
    pub functions: BTreeMap<String, Handle>,
    /// The address and size of each global or constant variable.
    pub variables: BTreeMap<String, (u64, usize)>,
}

pub struct Function {
    pub context: Handle,
    pub kernel: Arc<Kernel>,
    pub architecture: u32,
    pub resources: Option<Resources>,
    pub max_dynamic_shared: u32,
    pub carveout: i32,
}

impl Function {
    pub fn registers(&self) -> u32 {
        self.resources.map_or(ASSUMED_REGISTERS, |resources| resources.registers)
    }

    pub fn local_bytes(&self) -> usize {
        self.resources.map_or(self.kernel.local_bytes, |resources| resources.stack_bytes as usize)
    }

    pub fn max_threads(&self) -> u32 {
        let by_registers = warps_that_fit(self.registers()) * WARP_SIZE as u32;
        self.kernel.max_threads.unwrap_or(u32::MAX).min(by_registers).min(MAX_THREADS_PER_BLOCK)
    }

    pub fn resident_blocks(&self, threads: u32, dynamic_shared: usize) -> u32 {
        if threads > self.max_threads() || dynamic_shared > self.max_dynamic_shared as usize {
            return 0;
        }
        SETTINGS.card.resident_blocks(threads, self.registers(), self.kernel.static_shared_bytes() + dynamic_shared)
    }
}

impl Driver {
    pub fn load_module(&mut self, context: Handle, image: &[u8]) -> Result<Handle> {
        if image.starts_with(&elf::abi::ELFMAGIC) {
            DECLINED.set(Some(cubin::check(image)?));
            return Err(Status::NO_BINARY_FOR_GPU.because("the simulator runs no machine code: load the PTX instead"));
        }
        let source = std::str::from_utf8(image)
            .map_err(|_| Status::INVALID_IMAGE.because("the image is neither PTX nor a CUBIN"))?;
        let syntax = ptx::parse(source.trim_end_matches('\0'))?;
        let architecture = check_target(syntax.target)?;
        let entries = || syntax.functions.iter().filter(|function| function.is_kernel);
        let cubin = DECLINED.take().filter(|cubin| {
            cubin.architecture == architecture && entries().all(|entry| cubin.kernels.contains_key(entry.name))
        });
        check_version(syntax.version, cubin.is_some())?;

        let handle = self.new_handle();
        self.modules.insert(handle, Module { context, functions: BTreeMap::new(), variables: BTreeMap::new() });
        let loaded = self.place_variables(handle, &syntax.variables).and_then(|addresses| {
            let linked = Linked { source: source.into(), syntax: &syntax, architecture, addresses };
            entries().try_for_each(|entry| {
                let resources = cubin.as_ref().map(|cubin| cubin.kernels[entry.name]);
                self.add_function(handle, decode::kernel(&linked, entry)?, architecture, resources)
            })
        });
        if loaded.is_err() {
            self.remove_module(handle);
        }
        loaded.map(|()| handle)
    }

    pub fn remove_module(&mut self, handle: Handle) {
        if let Some(module) = self.modules.remove(&handle) {
            for function in module.functions.values() {
                self.functions.remove(function);
            }
            module.variables.values().for_each(|&(address, _)| self.heap.free(address));
        }
    }

    pub fn module(&mut self, handle: Handle) -> Result<&mut Module> {
        find(&mut self.modules, handle, "module")
    }

    pub fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        find(&mut self.functions, handle, "function")
    }

    fn add_function(
        &mut self,
        module: Handle,
        kernel: Kernel,
        architecture: u32,
        resources: Option<Resources>,
    ) -> Result {
        let (name, shared, parameters) =
            (&kernel.name, kernel.static_shared_bytes(), Extent::end_of(&kernel.parameters));
        ensure!(
            shared <= SHARED_WITHOUT_OPT_IN as usize,
            INVALID_PTX,
            "kernel `{name}` has {shared} bytes of static shared memory, over 48 KiB"
        );
        let limit = if SETTINGS.driver >= (12, 1) { 32_764 } else { 4096 };
        ensure!(parameters <= limit, INVALID_PTX, "kernel `{name}` has {parameters} bytes of parameters, over {limit}");
        let handle = self.new_handle();
        let module = self.module(module)?;
        module.functions.insert(name.clone(), handle);
        let function = Function {
            context: module.context,
            kernel: Arc::new(kernel),
            architecture,
            resources,
            max_dynamic_shared: SHARED_WITHOUT_OPT_IN - shared as u32,
            carveout: -1,
        };
        self.functions.insert(handle, function);
        Ok(())
    }

    fn place_variables<'a>(&mut self, module: Handle, variables: &[Variable<'a>]) -> Result<FxHashMap<&'a str, u64>> {
        let constants: usize =
            variables.iter().filter(|variable| variable.space == Space::Const).map(|variable| variable.size).sum();
        ensure!(
            constants <= CONSTANT_BYTES as usize,
            INVALID_PTX,
            "the module has {constants} bytes of constants, over 64 KiB"
        );
        let context = self.module(module)?.context;
        let mut addresses = FxHashMap::default();
        let variables = variables.iter().filter(|variable| variable.space != Space::Shared);
        for variable in variables.clone() {
            let address = self.allocate(context, variable.size, AllocationKind::Module)?;
            addresses.insert(variable.name, address);
            self.module(module)?.variables.insert(variable.name.to_owned(), (address, variable.size));
        }
        for variable in variables {
            let (buffer, range) = self.heap.span(addresses[variable.name], variable.size)?;
            let slots = buffer.overwrite(range, None).chunks_exact_mut(variable.element.bytes());
            for (slot, value) in slots.zip(&variable.initialiser) {
                let bits = match *value {
                    Operand::Name(name, offset) => {
                        addresses.get(name).map(|address| address.wrapping_add_signed(offset))
                    }
                    _ => value.literal(Some(variable.element)),
                };
                let bits = bits.ok_or_else(|| {
                    Status::INVALID_PTX.because(format!("the initialiser of `{}` is not simulated", variable.name))
                })?;
                slot.copy_from_slice(&bits.to_le_bytes()[..slot.len()]);
            }
        }
        Ok(addresses)
    }
}

/// PTX runs on its target and on later cards, unless a suffix ties it to one.
fn check_target(target: &str) -> Result<u32> {
    let card = SETTINGS.card.architecture;
    let digits = target.trim_start_matches("sm_").trim_end_matches(['a', 'f']);
    let runs = |&architecture: &u32| architecture == card || architecture < card && target.ends_with(digits);
    let architecture = digits.parse().ok().filter(runs);
    architecture.ok_or_else(|| {
        Status::INVALID_PTX.because(format!("the PTX is for {target}, which an sm_{card} card cannot run"))
    })
}

/// A driver compiles PTX up to its own version, but runs any CUBIN of its major version.
fn check_version(version: (u32, u32), stands_in_for_cubin: bool) -> Result {
    let (major, minor) = SETTINGS.driver;
    let newest = match (major, minor) {
        (12, 6..) => (8, minor - 1),
        _ => (major.saturating_sub(4), minor),
    };
    ensure!(
        version <= newest || stands_in_for_cubin && version.0 == newest.0,
        UNSUPPORTED_PTX_VERSION,
        "the PTX has version {}.{}, and a CUDA {major}.{minor} driver takes at most {}.{}",
        version.0,
        version.1,
        newest.0,
        newest.1
    );
    Ok(())
}
