//! Whole kernels that use calls, tables, divergence, shared memory and warp collectives.

use cudarc::driver::{DeviceRepr, LaunchConfig};

use crate::support::{Gpu, run, shape};

/// Runs `body` with `i` as each thread's index, and compares what each leaves in `p[i]`.
#[track_caller]
fn check_threads(declarations: &str, body: &str, threads: u32, expected: impl Fn(u32) -> u32) {
    let source = format!("{declarations} KERNEL k(unsigned* p) {{ unsigned i = p[threadIdx.x]; {body} }}");
    let indices = Vec::from_iter(0..threads);
    assert_eq!(run(&source, shape(1, threads), &indices).unwrap(), Vec::from_iter((0..threads).map(expected)));
}

#[test]
fn every_thread_of_a_three_dimensional_grid_runs_once() {
    let source = "KERNEL k(unsigned* p) {
        unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        unsigned i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        p[i] += i;
    }";
    let config = LaunchConfig { grid_dim: (2, 3, 4), block_dim: (5, 3, 7), shared_mem_bytes: 0 };
    assert_eq!(run(source, config, &[1u32; 2520]).unwrap(), Vec::from_iter(1..=2520));
}

#[test]
fn a_struct_parameter_is_indexed_at_run_time() {
    #[repr(C)]
    struct Parameters {
        out: u64,
        table: [i16; 8],
        bias: i8,
    }
    // SAFETY: it has the layout of the kernel's struct.
    unsafe impl DeviceRepr for Parameters {}
    for qualifier in ["", "const __grid_constant__"] {
        let gpu = Gpu::new();
        let kernel = gpu.kernel(&format!(
            "struct P {{ int* out; short table[8]; signed char bias; }};
            __device__ __noinline__ int pick(const P& p, int i) {{ return p.table[i]; }}
            KERNEL k({qualifier} P p) {{ int i = threadIdx.x; p.out[i] = p.table[i] * 100 + pick(p, 7 - i) + p.bias; }}"
        ));
        let out = gpu.stream.alloc_zeros::<i32>(8).unwrap();
        let table = [1, -2, 3, -4, 5, -6, 7, -8];
        gpu.launch(&kernel, shape(1, 8), Parameters { out: gpu.address(&out), table, bias: -9 }).unwrap();
        let expected = Vec::from_iter((0..8).map(|i| i32::from(table[i] * 100 + table[7 - i] - 9)));
        assert_eq!(gpu.stream.clone_dtoh(&out).unwrap(), expected);
    }
}

#[test]
fn calls_pass_structs_and_pointers_to_every_space() {
    let declarations = "struct Pair { unsigned char small; unsigned long long large; };
        __constant__ unsigned constants[4] = {10, 20, 30};
        __device__ unsigned globals[2] = {100, 200};
        __device__ unsigned* second = &globals[1];
        __device__ __noinline__ unsigned get(const unsigned* from) { return *from; }
        __device__ __noinline__ Pair swap(Pair in) { if (in.small & 1) return in; return {(unsigned char)in.large, in.small}; }";
    let body = "__shared__ unsigned tile[40]; unsigned own[4] = {i, i + 1, i + 2, i + 3}; tile[i] = 2 * i;
        const unsigned* places[4] = {&constants[i / 4 % 4], second, &tile[i], &own[i % 4]};
        p[i] = get(places[i % 4]) + 1000 * swap({(unsigned char)i, 7}).small;";
    check_threads(declarations, body, 40, |i| {
        [[10, 20, 30, 0][i as usize / 4 % 4], 200, 2 * i, i + 3][i as usize % 4] + 1000 * if i % 2 == 1 { i } else { 7 }
    });
}

#[test]
fn lanes_meet_again_after_loops_of_different_lengths() {
    let body = "unsigned steps = 0;
        for (unsigned n = i + 1; n != 1; steps++) { if (n % 2) n = 3 * n + 1; else n /= 2; }
        p[i] = __popc(__activemask()) * 1000 + __shfl_xor_sync(~0u, steps, 1);";
    let steps = |start: u32| {
        std::iter::successors(Some(start), |&n| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 })).count()
            as u32
            - 1
    };
    check_threads("", body, 64, |i| 32_000 + steps((i ^ 1) + 1));
}

#[test]
fn an_indexed_branch_sends_each_lane_its_own_way() {
    let body = r#"unsigned r; asm("{ targets: .branchtargets a, b, c; brx.idx %1, targets;"
        "c: mov.u32 %0, 30; bra end; a: mov.u32 %0, 10; bra end; b: mov.u32 %0, 20; end: }" : "=r"(r) : "r"(i % 3)); p[i] = r;"#;
    check_threads("", body, 32, |i| 10 + i % 3 * 10);
}

#[test]
fn shuffles_follow_their_segments() {
    let body = "p[i] = __shfl_up_sync(~0u, i, 3, 8) | __shfl_down_sync(~0u, i, 5, 16) << 8
        | __shfl_sync(~0u, i, 6, 4) << 16 | __shfl_xor_sync(~0u, i, 9) << 24;";
    check_threads("", body, 64, |i| {
        let (up, down) = (if i % 8 >= 3 { i - 3 } else { i }, if i % 16 < 11 { i + 5 } else { i });
        up | down << 8 | (i / 4 * 4 + 2) << 16 | (i ^ 9) << 24
    });
}

#[test]
fn shuffles_in_two_branches_pair_up() {
    let body = "if (i % 2) p[i] = __shfl_xor_sync(~0u, i * 2, 1); else p[i] = 1000 + __shfl_xor_sync(~0u, i * 3, 1);";
    check_threads("", body, 32, |i| if i % 2 == 1 { (i - 1) * 3 } else { 1000 + (i + 1) * 2 });
}

#[test]
fn votes_matches_and_reductions_span_their_masks() {
    check_threads("", "p[i] = __ballot_sync(0xffffu << (i & 16), i % 4 == 0);", 32, |i| 0x1111 << (i & 16));
    let votes = "p[i] = __all_sync(~0u, i < 40) + 2 * __any_sync(~0u, i == 70) + 4 * __uni_sync(~0u, i < 40);";
    check_threads("", votes, 96, |i| [5, 0, 6][i as usize / 32]);
    check_threads("", "p[i] = __match_any_sync(~0u, i % 2);", 32, |i| 0x5555_5555 << (i % 2));
    check_threads("", "int same; p[i] = __match_all_sync(~0u, i < 40, &same) / 2 + same;", 64, |i| {
        if i < 32 { 1 << 31 } else { 0 }
    });
    check_threads("", "p[i] = __reduce_add_sync(~0u, i) + __reduce_min_sync(~0u, (int)i - 6);", 32, |_| 490);
}

#[test]
fn barriers_reduce_predicates() {
    let body =
        "p[i] = __syncthreads_count(i % 3 == 0) * 100 + __syncthreads_and(i < 99) * 10 + __syncthreads_or(i == 99);";
    check_threads("", body, 100, |_| 3401);
}

#[test]
fn a_named_barrier_hands_data_from_producers_to_consumers() {
    let body = r#"__shared__ unsigned tile[32];
        if (i < 32) { tile[i] = i * i; asm volatile("bar.arrive 1, 64;" ::: "memory"); }
        else if (i < 64) { asm volatile("bar.sync 1, 64;" ::: "memory"); p[i] = tile[63 - i]; }"#;
    check_threads("", body, 96, |i| if (32..64).contains(&i) { (63 - i).pow(2) } else { i });
}

#[test]
fn a_spin_lock_lets_every_thread_through() {
    let source = "KERNEL k(unsigned* p) {
        while (atomicCAS(p, 0, 1)) {}
        __threadfence(); p[1] += 1; __threadfence();
        atomicExch(p, 0);
    }";
    assert_eq!(run(source, shape(3, 40), &[0u32, 0]).unwrap(), [0, 120]);
}

#[test]
fn atomics_combine_across_blocks() {
    let source = "KERNEL k(unsigned long long* p) {
        long long i = blockIdx.x * blockDim.x + threadIdx.x;
        atomicAdd(p, i); atomicMin(p + 1, (i + 5) << 40); atomicMin((long long*)p + 2, -i); atomicXor(p + 3, i + 1);
        atomicAdd((double*)p + 4, 0.5); atomicAdd((float*)(p + 5), 0.25f);
        atomicInc((unsigned*)(p + 6), 6); atomicDec((unsigned*)(p + 7), 6);
    }";
    let expected =
        [19_900, 5 << 40, -199i64 as u64, 200, 100f64.to_bits(), 50f32.to_bits().into(), 200 % 7, 7 - 200 % 7];
    assert_eq!(run(source, shape(4, 50), &[0, u64::MAX, 0, 0, 0, 0, 0, 0]).unwrap(), expected);
}

#[test]
fn vectors_pass_through_static_and_dynamic_shared_memory() {
    let source = "KERNEL k(uint4* p) {
        __shared__ uchar4 bytes[64]; extern __shared__ uint4 wide[];
        unsigned i = threadIdx.x; uint4 v = p[i];
        wide[i] = v; bytes[i] = make_uchar4(v.x, v.y, v.z, v.w);
        __syncthreads();
        v = wide[63 - i]; uchar4 b = bytes[63 - i];
        p[i] = make_uint4(v.w, b.z, v.y, b.x);
    }";
    let config = LaunchConfig { shared_mem_bytes: 1024, ..shape(1, 64) };
    assert_eq!(run(source, config, &Vec::from_iter(0..256u32)).unwrap(), Vec::from_iter((0..256).rev()));
}

#[test]
fn a_load_that_is_widened_across_a_gap_keeps_its_values() {
    let body = "__shared__ uint4 a[32]; a[i] = make_uint4(i, 2 * i, 0, 100 * i); __syncthreads();
        p[i] = a[i ^ 1].x + a[i ^ 1].y * a[i ^ 1].w;";
    check_threads("", body, 32, |i| (i ^ 1) + 200 * (i ^ 1).pow(2));
}

#[test]
fn asynchronous_copies_fill_with_zeros_past_their_source() {
    let body = r#"__shared__ uint4 tile[8];
        if (i < 8) asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;"
            :: "r"((unsigned)__cvta_generic_to_shared(tile + i)), "l"(p + 4 * i), "r"(i % 5 * 4) : "memory");
        asm volatile("cp.async.wait_all;" ::: "memory");
        __syncthreads();
        p[i] = ((unsigned*)tile)[i];"#;
    check_threads("", body, 32, |i| if i % 4 < i / 4 % 5 { i } else { 0 });
}

#[test]
fn an_allocation_of_six_gibibytes_is_cheap() {
    let gpu = Gpu::new();
    let buffer = gpu.stream.alloc_zeros::<u8>(6 << 30).unwrap();
    let kernel = gpu.kernel("KERNEL k(char* p) { p[(size_t)threadIdx.x << 30 | 1] += threadIdx.x; }");
    gpu.launch(&kernel, shape(1, 6), gpu.address(&buffer)).unwrap();
    assert_eq!(gpu.stream.clone_dtoh(&buffer.slice(5 << 30..(5 << 30) + 3)).unwrap(), [0, 5, 0]);
}

#[test]
fn an_upload_writes_its_runs_of_zeros_too() {
    let gpu = Gpu::new();
    let mut buffer = gpu.stream.clone_htod(&vec![9u8; 100_000]).unwrap();
    let mut expected = vec![0; 100_000];
    (expected[0], expected[70_000]) = (9, 1);
    gpu.stream.memcpy_htod(&expected[1..], &mut buffer.slice_mut(1..)).unwrap();
    assert!(gpu.stream.clone_dtoh(&buffer).unwrap() == expected);
}
