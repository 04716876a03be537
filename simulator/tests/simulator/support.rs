//! Compiles and runs test kernels.

use std::ffi::{CStr, CString};
use std::sync::Arc;

use cudarc::driver::{
    CudaContext, CudaFunction, CudaModule, CudaStream, DeviceRepr, DriverError, LaunchConfig, PushKernelArg, sys,
};
use cudarc::nvrtc::{self, Ptx};

/// The status, and the message that `cuGetErrorString` gives for it.
#[derive(Debug)]
pub struct Failure(pub sys::CUresult, pub String);

pub type Outcome<T = ()> = Result<T, Failure>;

impl From<DriverError> for Failure {
    fn from(error: DriverError) -> Self {
        Self(error.0, error.error_string().unwrap().to_str().unwrap().to_owned())
    }
}

/// Asserts a failure with the given status, whose message holds each of the phrases.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, impl Into<Failure>>, status: sys::CUresult, phrases: &[&str]) {
    let Err(failure) = outcome else { panic!("expected {status:?} with {phrases:?}") };
    let failure = failure.into();
    assert_eq!(failure.0, status, "{}", failure.1);
    for phrase in phrases {
        assert!(failure.1.contains(phrase), "`{phrase}` is not in: {}", failure.1);
    }
}

pub struct Compiled {
    pub ptx: String,
    /// Empty for a `compute_` target.
    pub cubin: Vec<u8>,
}

/// `KERNEL` in the source stands for `extern "C" __global__ void`.
pub fn compile(source: &str, options: &[&str]) -> Compiled {
    let source = CString::new(format!("#define KERNEL extern \"C\" __global__ void\n{source}")).unwrap();
    let program = nvrtc::result::create_program(&source, None).unwrap();
    // SAFETY: the program is live until the last call, and the CUBIN's buffer has the size asked for.
    unsafe {
        if nvrtc::result::compile_program(program, options).is_err() {
            let log = nvrtc::result::get_program_log(program).unwrap();
            panic!("{}", CStr::from_ptr(log.as_ptr()).to_string_lossy());
        }
        let ptx = nvrtc::result::get_ptx(program).unwrap();
        let mut size = 0;
        nvrtc::sys::nvrtcGetCUBINSize(program, &mut size).result().unwrap();
        let mut cubin = vec![0u8; size];
        if size > 0 {
            nvrtc::sys::nvrtcGetCUBIN(program, cubin.as_mut_ptr().cast()).result().unwrap();
        }
        nvrtc::result::destroy_program(program).unwrap();
        Compiled { ptx: CStr::from_ptr(ptx.as_ptr()).to_str().unwrap().to_owned(), cubin }
    }
}

pub fn shape(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

/// A context of its own, so that one test's sticky error reaches no other.
pub struct Gpu {
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
}

impl Gpu {
    pub fn new() -> Self {
        assert!(std::env::var_os("KERNELSMITH_NVRTC_DIR").is_some(), "run these tests under scripts/simulate");
        let context = CudaContext::new_non_primary(0, 0).unwrap();
        Self { stream: context.default_stream(), context }
    }

    /// Offers the CUBIN first, if there is one, as a program for real cards would.
    pub fn load(&self, compiled: &Compiled) -> Outcome<Arc<CudaModule>> {
        if !compiled.cubin.is_empty() {
            match self.context.load_module(Ptx::from_binary(compiled.cubin.clone())) {
                Err(DriverError(sys::CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU)) => {}
                outcome => return Ok(outcome?),
            }
        }
        Ok(self.context.load_module(Ptx::from_src(&compiled.ptx))?)
    }

    /// The kernel named `k`, compiled for this card.
    pub fn kernel(&self, source: &str) -> CudaFunction {
        let (major, minor) = self.context.compute_capability().unwrap();
        let compiled = compile(source, &[&format!("-arch=sm_{major}{minor}"), "--fmad=false"]);
        self.load(&compiled).unwrap().load_function("k").unwrap()
    }

    pub fn launch(&self, kernel: &CudaFunction, config: LaunchConfig, argument: impl DeviceRepr) -> Outcome {
        // SAFETY: each test passes the one argument that its kernel takes, and the simulator
        // stops a kernel that misbehaves.
        unsafe { self.stream.launch_builder(kernel).arg(&argument).launch(config) }?;
        Ok(self.stream.synchronize()?)
    }

    /// Runs a kernel whose one parameter points at `data`, and returns what it leaves there.
    pub fn apply<T: DeviceRepr>(&self, kernel: &CudaFunction, config: LaunchConfig, data: &[T]) -> Outcome<Vec<T>> {
        let buffer = self.stream.clone_htod(data)?;
        self.launch(kernel, config, self.address(&buffer))?;
        Ok(self.stream.clone_dtoh(&buffer)?)
    }

    pub fn address<T>(&self, buffer: &cudarc::driver::CudaSlice<T>) -> u64 {
        cudarc::driver::DevicePtr::device_ptr(buffer, &self.stream).0
    }
}

/// Compiles the kernel `k` and applies it to `data`.
pub fn run<T: DeviceRepr>(source: &str, config: LaunchConfig, data: &[T]) -> Outcome<Vec<T>> {
    let gpu = Gpu::new();
    gpu.apply(&gpu.kernel(source), config, data)
}

/// Runs two kernels on `unsigned p[64] = {}`, with `i` as the thread's index in its block. Where
/// `body` has `<<right|wrong>>`, one takes each side. Only the wrong one may fail, with a message
/// that names the kernel, a thread and each of the phrases.
#[track_caller]
pub fn check_twins(body: &str, config: LaunchConfig, status: sys::CUresult, phrases: &[&str]) {
    let (before, rest) = body.split_once("<<").unwrap();
    let (choices, after) = rest.split_once(">>").unwrap();
    let (right, wrong) = choices.split_once('|').unwrap();
    let outcome = |choice| {
        let source = format!("KERNEL k(unsigned* p) {{ int i = threadIdx.x; {before}{choice}{after} }}");
        run(&source, config, &[0u32; 64])
    };
    outcome(right).unwrap();
    assert_fails(outcome(wrong), status, &[&["kernel `k`, block (", "thread ("], phrases].concat());
}

pub const EMPTY: &str = "KERNEL k(int) {}";
