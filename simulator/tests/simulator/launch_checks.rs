//! Launches and modules that an H100 refuses, each beside one that it takes.

use cudarc::driver::LaunchConfig;
use cudarc::driver::sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as OPT_IN;
use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_INVALID_IMAGE, CUDA_ERROR_INVALID_PTX as INVALID_PTX, CUDA_ERROR_INVALID_VALUE as INVALID,
    CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_NOT_FOUND,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
};
use cudarc::nvrtc::Ptx;

use crate::support::{EMPTY, Gpu, assert_fails, compile, run, shape};

#[test]
fn grids_and_blocks_have_limits() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel(EMPTY);
    let launch =
        |grid_dim, block_dim| gpu.launch(&kernel, LaunchConfig { grid_dim, block_dim, shared_mem_bytes: 0 }, 0);
    launch((1, 65_535, 1), (1, 1, 1)).unwrap();
    launch((65_536, 1, 1), (1, 1, 1)).unwrap();
    launch((1, 1, 1), (16, 1, 64)).unwrap();
    for grid in [(0, 1, 1), (1, 65_536, 1), (1, 1, 65_536), (1 << 31, 1, 1)] {
        assert_fails(launch(grid, (1, 1, 1)), INVALID, &["kernel `k`", "grid"]);
    }
    for block in [(0, 1, 1), (1025, 1, 1), (1, 1, 65), (33, 32, 1)] {
        assert_fails(launch((1, 1, 1), block), INVALID, &["kernel `k`", "block"]);
    }
}

#[test]
fn a_block_keeps_to_the_launch_bounds() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel("KERNEL __launch_bounds__(128) k(int) {}");
    gpu.launch(&kernel, shape(1, 128), 0).unwrap();
    assert_fails(gpu.launch(&kernel, shape(1, 129), 0), INVALID, &["limit of 128"]);
}

#[test]
fn a_thread_has_512_kib_of_local_memory() {
    let with_kibibytes = |size: usize| {
        let source = format!("KERNEL k(int* p) {{ volatile char a[{size} << 10]; a[p[0]] = 7; p[0] = a[p[1]]; }}");
        run(&source, shape(1, 1), &[0, 0])
    };
    assert_eq!(with_kibibytes(500).unwrap(), [7, 0]);
    assert_fails(with_kibibytes(513), INVALID, &["kernel `k`", "local memory are over 512 KiB"]);
}

#[test]
fn a_block_must_fit_the_register_file() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel(
        "KERNEL k(volatile float* p) {
            float v[100];
            for (int j = 0; j < 100; j++) v[j] = p[j];
            for (int j = 0; j < 100; j++) p[j] = v[99 - j];
        }"
        .replace("for (", "_Pragma(\"unroll\") for (")
        .as_str(),
    );
    assert!((100..=128).contains(&kernel.num_regs().unwrap()));
    assert_eq!(kernel.max_threads_per_block().unwrap(), 512);
    assert_eq!(kernel.occupancy_max_active_blocks_per_multiprocessor(256, 0, None).unwrap(), 2);
    gpu.apply(&kernel, shape(1, 512), &[0f32; 100]).unwrap();
    assert_fails(gpu.apply(&kernel, shape(1, 1024), &[0f32; 100]), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, &["registers"]);
}

#[test]
fn shared_memory_over_48_kib_needs_the_opt_in() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel("KERNEL k(int i) { __shared__ volatile char fixed[1024]; fixed[i] = 1; }");
    let launch = |kib: u32| gpu.launch(&kernel, LaunchConfig { shared_mem_bytes: kib << 10, ..shape(1, 1) }, 0);
    launch(47).unwrap();
    assert_fails(launch(48), INVALID, &["dynamic shared memory"]);
    assert_fails(kernel.set_attribute(OPT_IN, 227 << 10), INVALID, &["can opt in to 231424 bytes"]);
    kernel.set_attribute(OPT_IN, 226 << 10).unwrap();
    launch(226).unwrap();
    let resident = |kib: usize| kernel.occupancy_max_active_blocks_per_multiprocessor(128, kib << 10, None).unwrap();
    assert_eq!([0, 112, 113].map(resident), [16, 2, 1]);
}

#[test]
fn static_shared_memory_ends_at_48_kib() {
    let load = |bytes: usize| {
        let source = format!("KERNEL k(int i) {{ __shared__ volatile char fixed[{bytes}]; fixed[i] = 1; }}");
        Gpu::new().load(&compile(&source, &["-arch=compute_90"]))
    };
    load(49_152).unwrap();
    assert_fails(load(49_153), INVALID_PTX, &["static shared memory"]);
}

#[test]
fn a_cubin_is_checked_before_it_is_declined() {
    let gpu = Gpu::new();
    let load = |target| gpu.context.load_module(Ptx::from_binary(compile(EMPTY, &[target]).cubin));
    assert_fails(load("-arch=sm_90"), CUDA_ERROR_NO_BINARY_FOR_GPU, &["load the PTX"]);
    assert_fails(load("-arch=sm_80"), CUDA_ERROR_INVALID_IMAGE, &["for sm_80"]);
}

#[test]
fn ptx_may_be_older_than_the_card_and_driver_but_not_newer() {
    let gpu = Gpu::new();
    let load = |version: &str, target: &str| {
        gpu.context.load_module(Ptx::from_src(format!(".version {version} .target {target} .address_size 64")))
    };
    load("7.0", "sm_75").unwrap();
    load("8.0", "sm_90a").unwrap();
    assert_fails(load("8.7", "sm_120"), INVALID_PTX, &["for sm_120"]);
    assert_fails(load("9.1", "sm_90"), CUDA_ERROR_UNSUPPORTED_PTX_VERSION, &["version 9.1"]);
}

#[test]
fn what_is_not_simulated_is_refused_when_the_module_loads() {
    let gpu = Gpu::new();
    let load = |body: &str| {
        let source = format!(
            "__device__ int f(int n) {{ return n < 2 ? n : f(n - 1) * f(n - 2); }} KERNEL k(int* p) {{ {body} }}"
        );
        gpu.load(&compile(&source, &["-arch=compute_75"]))
    };
    assert_fails(load("").unwrap().load_function("other"), CUDA_ERROR_NOT_FOUND, &["`other`"]);
    assert_fails(load(r#"asm volatile("pmevent 1;");"#), INVALID_PTX, &["kernel `k`", "`pmevent`", "PTX line"]);
    assert_fails(load(r#"asm("prmt.b32.f4e %0, 1, 2, 3;" : "=r"(*p));"#), INVALID_PTX, &["`prmt.b32.f4e`"]);
    assert_fails(load(r#"asm volatile("cp.async.wait_all;");"#), INVALID_PTX, &["needs sm_80"]);
    assert_fails(load("*p = f(*p);"), INVALID_PTX, &["recursive"]);
    assert_fails(gpu.context.load_module(Ptx::from_src("int main() {}")), INVALID_PTX, &["expected `.version`"]);
}
