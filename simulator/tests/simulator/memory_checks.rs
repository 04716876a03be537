//! Each misuse of memory is caught, and its right twin passes.

use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_ILLEGAL_ADDRESS as ILLEGAL, CUDA_ERROR_INVALID_VALUE as INVALID, CUDA_ERROR_LAUNCH_FAILED as FAILED,
    CUDA_ERROR_MISALIGNED_ADDRESS as MISALIGNED, CUDA_ERROR_OUT_OF_MEMORY,
};
use cudarc::driver::{LaunchConfig, result};

use crate::support::{Gpu, assert_fails, check_twins, shape};

const INCREMENT: &str = "KERNEL k(int* p) { p[threadIdx.x] += 1; }";

#[test]
fn global_bounds_are_exact() {
    let phrases = ["thread (63, 0, 0)", "4-byte write at global address 0x", "offset 256 in 256 bytes"];
    check_twins("p[i + <<0|1>>] = i;", shape(1, 64), ILLEGAL, &phrases);
    check_twins("p[9] = ((char*)p)[i - <<0|1>>];", shape(1, 1), ILLEGAL, &["1-byte read", "offset -1 in"]);
}

#[test]
fn a_vector_may_not_hang_over_the_end() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel("KERNEL k(int4* p) { p[1] = p[0]; }");
    gpu.apply(&kernel, shape(1, 1), &[0; 8]).unwrap();
    assert_fails(gpu.apply(&kernel, shape(1, 1), &[0; 7]), ILLEGAL, &["16-byte write", "offset 16 in 28 bytes"]);
}

#[test]
fn a_shared_array_may_not_overrun_into_the_next() {
    let body = "__shared__ int a[32], b[32]; a[i] = b[i] = i; __syncthreads(); p[i] = a[i + <<0|1>>] + b[31 - i];";
    check_twins(body, shape(1, 32), ILLEGAL, &["thread (31, 0, 0)", "shared address 0x", "offset 128 in 128 bytes"]);
}

#[test]
fn dynamic_shared_memory_ends_where_the_launch_says() {
    let config = LaunchConfig { shared_mem_bytes: 128, ..shape(1, 32) };
    check_twins("extern __shared__ int a[]; a[i + <<0|1>>] = i;", config, ILLEGAL, &["offset 128 in 128 bytes"]);
}

#[test]
fn local_memory_has_bounds() {
    let body = "int a[8]; for (int j = 0; j < 8; j++) a[j] = p[j]; p[9] = a[p[8] + <<7|8>>];";
    check_twins(body, shape(1, 1), ILLEGAL, &["local address 0x", "out of bounds"]);
}

#[test]
fn accesses_are_naturally_aligned() {
    check_twins(
        "*(uint4*)(p + <<4|2>>) = make_uint4(i, 1, 2, 3);",
        shape(1, 1),
        MISALIGNED,
        &["16-byte write", "misaligned"],
    );
}

#[test]
fn a_shared_pointer_is_not_a_global_one() {
    let body = r#"__shared__ unsigned a[1]; asm volatile("st.global.u32 [%0], 1;" :: "l"(<<p|a>>));"#;
    check_twins(body, shape(1, 1), ILLEGAL, &["not in the instruction's address space"]);
}

#[test]
fn only_pinned_host_memory_is_reachable() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel(INCREMENT);
    // SAFETY: the element is written before it is read.
    let mut pinned = unsafe { gpu.context.alloc_pinned::<i32>(1) }.unwrap();
    pinned.as_mut_slice().unwrap()[0] = 4;
    gpu.launch(&kernel, shape(1, 1), pinned.as_ptr().unwrap().addr()).unwrap();
    assert_eq!(pinned.as_slice().unwrap(), [5]);
    let ordinary = Box::new(4);
    assert_fails(gpu.launch(&kernel, shape(1, 1), (&raw const *ordinary).addr()), ILLEGAL, &["host pointer"]);
}

#[test]
fn shared_memory_starts_unwritten_in_each_block() {
    let body = "__shared__ int a[32]; if (<<true|blockIdx.x == 0>>) a[i] = i; __syncthreads(); p[blockIdx.x * 32 + i] = a[31 - i];";
    check_twins(body, shape(2, 32), FAILED, &["block (1, 0, 0)", "uninitialised"]);
}

#[test]
fn the_gaps_that_a_widened_load_spans_may_be_unwritten() {
    let body = "__shared__ uint4 a[32]; a[i].x = a[i].y = a[i].w = i; __syncthreads();
        p[i] = a[i ^ 1].x + a[i ^ 1].y + a[i ^ 1].w + <<0|a[i ^ 1].z>>;";
    check_twins(body, shape(1, 32), FAILED, &["uninitialised"]);
    let body = r#"__shared__ uint4 a[32]; a[i].x = a[i].y = a[i].z = i; uint4 v;
        asm volatile("ld.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "l"(a + i) : "memory");
        p[i] = v.x + <<v.z|v.w>>;"#;
    check_twins(body, shape(1, 32), FAILED, &["uninitialised"]);
}

#[test]
fn unwritten_global_bytes_stay_unreadable_through_a_copy() {
    let gpu = Gpu::new();
    // SAFETY: the simulator refuses to read the unwritten part.
    let mut buffer = unsafe { gpu.stream.alloc::<i32>(4) }.unwrap();
    gpu.stream.memset_zeros(&mut buffer.slice_mut(..3)).unwrap();
    let copy = gpu.stream.clone_dtod(&buffer).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&copy.slice(..3)).unwrap(), [0; 3]);
    assert_fails(gpu.stream.clone_dtoh(&copy), FAILED, &["byte 12 of the 16", "uninitialised"]);
    let kernel = gpu.kernel(INCREMENT);
    gpu.launch(&kernel, shape(1, 3), gpu.address(&copy)).unwrap();
    assert_fails(gpu.launch(&kernel, shape(1, 4), gpu.address(&copy)), FAILED, &["thread (3, 0, 0)", "uninitialised"]);
}

#[test]
fn an_asynchronous_copy_lands_only_when_its_group_is_awaited() {
    let body = r#"__shared__ unsigned a[2][32];
        for (int j = 0; j < 2; j++) asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.commit_group;"
            :: "r"((unsigned)__cvta_generic_to_shared(&a[j][i])), "l"(p + i) : "memory");
        asm volatile("cp.async.wait_group 1;" ::: "memory");
        p[32 + i] = a[<<0|1>>][i];"#;
    check_twins(body, shape(1, 32), FAILED, &["shared address 0x", "uninitialised"]);
}

#[test]
fn a_launch_may_not_write_what_it_reads_through_the_read_only_cache() {
    check_twins(
        "p[i] = __ldg(p + i + <<32|0>>) + 1;",
        shape(1, 32),
        FAILED,
        &["write at global address 0x", "ld.global.nc"],
    );
    let body = "p[i] = 1; __syncthreads(); p[i + 32] = __ldg(p + (i ^ 1) + <<16|0>>);";
    check_twins(body, shape(1, 16), FAILED, &["read at global address 0x", "ld.global.nc"]);
}

#[test]
fn freed_memory_is_gone_and_the_error_is_sticky() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel(INCREMENT);
    let buffer = gpu.stream.alloc_zeros::<i32>(1).unwrap();
    let address = gpu.address(&buffer);
    gpu.launch(&kernel, shape(1, 1), address).unwrap();
    drop(buffer);
    assert_fails(gpu.launch(&kernel, shape(1, 1), address), ILLEGAL, &[&format!("{address:#x}"), "freed"]);
    assert_fails(gpu.stream.alloc_zeros::<i32>(1), ILLEGAL, &["kernel `k`"]);
    Gpu::new().stream.alloc_zeros::<i32>(1).unwrap();
}

#[test]
fn memory_is_freed_once_and_from_its_start() {
    let gpu = Gpu::new();
    let stream = gpu.stream.cu_stream();
    // SAFETY: the simulator checks each address.
    unsafe {
        let address = result::malloc_async(stream, 8).unwrap();
        assert_fails(result::free_async(address + 4, stream), INVALID, &["does not start an allocation"]);
        result::free_async(address, stream).unwrap();
        assert_fails(result::free_async(address, stream), INVALID, &["was freed"]);
        gpu.stream.synchronize().unwrap();
        assert_fails(result::free_sync(address), INVALID, &["was freed"]);
    }
}

#[test]
fn copies_and_allocations_have_limits() {
    let gpu = Gpu::new();
    let buffer = gpu.stream.alloc_zeros::<u8>(8).unwrap();
    // SAFETY: the simulator checks each range.
    unsafe {
        result::memcpy_htod_sync(gpu.address(&buffer), &[1u8; 8]).unwrap();
        assert_fails(result::memcpy_htod_sync(gpu.address(&buffer), &[1u8; 9]), INVALID, &["out of bounds"]);
        assert_fails(result::malloc_sync(0), INVALID, &["0 bytes"]);
        assert_fails(result::malloc_sync(81 << 30), CUDA_ERROR_OUT_OF_MEMORY, &["cannot allocate"]);
    }
}
