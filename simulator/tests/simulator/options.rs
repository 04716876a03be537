//! `scripts/simulate` and its options.

use cudarc::driver::sys::CUdevice_attribute::{
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
};
use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_INVALID_DEVICE, CUDA_ERROR_NO_DEVICE, CUDA_ERROR_OUT_OF_MEMORY,
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
};
use cudarc::driver::{CudaContext, PushKernelArg};
use serde_json::json;

use crate::child::{simulate, try_under, under};
use crate::support::{EMPTY, Gpu, assert_fails, compile, run, shape};

const STORE: &str = "KERNEL k(int* p) { *p = 1; }";

#[test]
fn the_script_is_quiet_and_passes_on_the_status() {
    let child = simulate(&["--report", "empty", "sh", "-c", "echo kept > here; exit 7"]);
    assert_eq!(child.output.status.code(), Some(7));
    assert_eq!([child.stdout(), child.file("empty"), child.file("here")], ["", "", "kept\n"]);
    assert_eq!(simulate(&["--no-such-option", "true"]).output.status.code(), Some(2));
}

#[test]
fn a_bad_setting_ends_the_process() {
    let Some(child) = try_under("--card sm_1", || drop(CudaContext::new(0))) else { return };
    assert_eq!(child.output.status.code(), Some(2));
    assert!(child.stderr().contains("KERNELSMITH_SIM_CARD=sm_1"));
}

#[test]
fn it_poses_as_each_card() {
    for card in ["sm_75", "sm_80", "sm_90", "sm_120"] {
        under(&format!("--card {card}"), || {
            let expected = match std::env::var("KERNELSMITH_SIM_CARD").unwrap().as_str() {
                "sm_75" => ((7, 5), 40, 64),
                "sm_80" => ((8, 0), 108, 163),
                "sm_90" => ((9, 0), 132, 227),
                _ => ((12, 0), 170, 99),
            };
            let context = CudaContext::new(0).unwrap();
            let sms = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).unwrap();
            let shared = context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN).unwrap();
            assert_eq!((context.compute_capability().unwrap(), sms, shared >> 10), expected);
            assert!(context.name().unwrap().contains("simulated"));
        });
    }
}

/// The newest cards get their PTX from a different compiler, and so does CUDA 12.
#[test]
fn the_kernels_of_this_suite_run_from_the_other_compilers() {
    let program = std::env::current_exe().unwrap();
    for options in [["--card", "sm_120"], ["--driver", "12.9"]] {
        let suites = [program.to_str().unwrap(), "programs::", "math::", "instructions::", "memory_checks::"];
        let child = simulate(&[&options[..], &suites].concat());
        assert!(child.output.status.success(), "{options:?}: {}", child.stdout());
    }
}

#[test]
fn an_older_driver_takes_newer_code_only_as_a_cubin() {
    under("--driver 12.4", || {
        let gpu = Gpu::new();
        gpu.load(&compile(EMPTY, &["-arch=sm_90"])).unwrap();
        assert_fails(
            gpu.load(&compile(EMPTY, &["-arch=compute_90"])),
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            &["8.8", "at most 8.4"],
        );
    });
}

#[test]
fn a_cuda_12_driver_takes_nothing_from_nvrtc_13() {
    under("--driver 12.9 --nvrtc 13", || {
        assert_fails(
            Gpu::new().load(&compile(EMPTY, &["-arch=sm_90"])),
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
            &["at most 8.8"],
        );
    });
}

#[test]
fn memory_runs_out_and_comes_back() {
    under("--memory 1M", || {
        let gpu = Gpu::new();
        let most = gpu.stream.alloc_zeros::<u8>(700 << 10).unwrap();
        assert_fails(gpu.stream.alloc_zeros::<u8>(700 << 10), CUDA_ERROR_OUT_OF_MEMORY, &["331776 free"]);
        drop(most);
        gpu.stream.alloc_zeros::<u8>(1 << 20).unwrap();
    });
}

#[test]
fn two_devices_do_not_share_memory() {
    under("--devices 2", || {
        assert_fails(CudaContext::new(2), CUDA_ERROR_INVALID_DEVICE, &["no device 2"]);
        let foreign = CudaContext::new(1).unwrap().default_stream().alloc_zeros::<i32>(1).unwrap();
        let gpu = Gpu::new();
        assert_fails(
            gpu.launch(&gpu.kernel(STORE), shape(1, 1), gpu.address(&foreign)),
            CUDA_ERROR_ILLEGAL_ADDRESS,
            &["another device"],
        );
    });
}

#[test]
fn a_machine_may_have_a_driver_and_no_device() {
    under("--devices 0", || assert_fails(CudaContext::new(0), CUDA_ERROR_NO_DEVICE, &[]));
}

#[test]
fn cuda_visible_devices_hides_cards() {
    under("--devices 3 env CUDA_VISIBLE_DEVICES=2,-1,0", || assert_eq!(CudaContext::device_count().unwrap(), 1));
}

#[test]
fn the_chosen_call_fails_and_no_other() {
    under("--fail cuMemAlloc:2:2", || {
        let gpu = Gpu::new();
        gpu.stream.alloc_zeros::<u8>(1).unwrap();
        assert_fails(gpu.stream.alloc_zeros::<u8>(1), CUDA_ERROR_OUT_OF_MEMORY, &["on request"]);
        gpu.stream.alloc_zeros::<u8>(1).unwrap();
    });
}

#[test]
fn a_tidy_program_leaks_nothing() {
    let Some(child) =
        under("--summary summary --trace trace", || assert_eq!(run(STORE, shape(1, 1), &[0]).unwrap(), [1]))
    else {
        return;
    };
    let summary = &child.json_lines("summary")[0];
    assert_eq!(
        summary["leaked"],
        json!({"allocations": 0, "bytes": 0, "modules": 0, "streams": 0, "events": 0, "pools": 0})
    );
    assert_eq!([&summary["calls"]["cuLaunchKernel"], &summary["calls"]["cuModuleLoadData"]], [1, 2]);
    let trace = child.file("trace");
    let transfers =
        Vec::from_iter(trace.lines().filter(|call| call.starts_with("cuMemcpy") || call.starts_with("cuLaunch")));
    assert_eq!(transfers, ["cuMemcpyHtoDAsync", "cuLaunchKernel", "cuMemcpyDtoHAsync"]);
}

#[test]
fn leaks_and_unawaited_faults_are_told_at_exit() {
    let child = under("--summary summary", || {
        let gpu = Gpu::new();
        let (kernel, buffer) = (gpu.kernel(STORE), gpu.stream.alloc_zeros::<i32>(3).unwrap());
        // SAFETY: the simulator stops the kernel at its null pointer.
        unsafe { gpu.stream.launch_builder(&kernel).arg(&0u64).launch(shape(1, 1)) }.unwrap();
        let stream = cudarc::driver::result::stream::create(cudarc::driver::result::stream::StreamKind::NonBlocking);
        assert!(stream.is_ok());
        std::mem::forget((kernel, buffer));
    });
    let Some(child) = child else { return };
    let leaked = json!({"allocations": 1, "bytes": 12, "modules": 1, "streams": 1, "events": 2, "pools": 0});
    assert_eq!(child.json_lines("summary")[0]["leaked"], leaked);
    assert!(child.stderr().contains("null pointer"), "{}", child.stderr());
}

#[test]
fn a_kernel_prints() {
    let source = r#"KERNEL k(int* p) { printf("[%3d %s %.2f %llx %c 5%%]", *p, "text", 1.5f, 1ull << 40, 'z'); }"#;
    let Some(child) = under("", || drop(run(source, shape(1, 1), &[-7]).unwrap())) else { return };
    assert!(child.stdout().contains("[ -7 text 1.50 10000000000 z 5%]"), "{}", child.stdout());
}
