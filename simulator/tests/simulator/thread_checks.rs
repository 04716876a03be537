//! Races and bad synchronisation are caught, and their right twins pass.

use cudarc::driver::sys::CUresult::{CUDA_ERROR_ASSERT, CUDA_ERROR_LAUNCH_FAILED as FAILED, CUDA_ERROR_LAUNCH_TIMEOUT};

use crate::child::under;
use crate::support::{check_twins, run, shape};

/// Starts with a shared array that is written and settled.
fn with_tile(body: &str) -> String {
    format!("__shared__ unsigned a[64]; a[i] = p[i]; __syncthreads(); {body}")
}

#[test]
fn a_shared_write_and_read_need_a_barrier_between() {
    let body = with_tile("a[i] = i; <<__syncthreads();|>> p[i] = a[63 - i];");
    check_twins(&body, shape(1, 64), FAILED, &["shared address 0x", "races with a"]);
}

#[test]
fn a_shared_read_and_write_need_a_barrier_between() {
    let body = with_tile("unsigned first = a[0]; <<__syncthreads();|>> if (i == 0) a[0] = 7; p[i] = first;");
    check_twins(&body, shape(1, 64), FAILED, &["shared address 0x", "races with a"]);
}

#[test]
fn the_lanes_of_a_warp_are_not_in_lockstep() {
    let body =
        with_tile("for (int n = 1; n < 4; n++) { a[i] += n; __syncwarp(); p[i] += a[i ^ 1]; <<__syncwarp();|>> }");
    check_twins(&body, shape(1, 32), FAILED, &["races with a read by"]);
}

#[test]
fn a_warp_barrier_does_not_order_other_warps() {
    check_twins(
        &with_tile("a[i] = i; __syncwarp(); p[i] = a[i ^ <<16|32>>];"),
        shape(1, 64),
        FAILED,
        &["races with a"],
    );
}

#[test]
fn races_are_judged_byte_by_byte() {
    let body =
        "if (i == 0) p[0] = 9; __syncthreads(); if (i < 2) ((char*)p)[i] = i + 1; else ((short*)p)[<<1|0>>] = 77;";
    check_twins(body, shape(1, 3), FAILED, &["global address 0x", "races with a write by thread ("]);
}

#[test]
fn blocks_race_on_global_memory() {
    check_twins(
        "<<atomicAdd(p, 1)|*p += 1>>;",
        shape(2, 1),
        FAILED,
        &["races with a write by thread (0, 0, 0) of block ("],
    );
    check_twins("p[blockIdx.x] = p[<<2|0>>] + 1;", shape(2, 1), FAILED, &["races with a"]);
}

#[test]
fn a_read_is_remembered_until_a_later_block_writes() {
    let body = "static __device__ unsigned turns, seen; unsigned turn = atomicAdd(&turns, 1);
        if (turn == 0) atomicAdd(&seen, p[0]); else if (turn == 5) p[<<1|0>>] = 1;";
    check_twins(body, shape(6, 1), FAILED, &["races with a read by thread (0, 0, 0) of block ("]);
}

#[test]
fn threads_may_store_to_one_place_only_if_they_agree() {
    check_twins("p[0] = <<1|i>>;", shape(3, 64), FAILED, &["races with a write"]);
}

#[test]
fn a_plain_read_races_with_an_atomic() {
    let body = "atomicAdd(p, 1); p[1 + i] = <<*(volatile unsigned*)p|*p>>;";
    check_twins(body, shape(1, 2), FAILED, &["races with a write"]);
}

#[test]
fn the_last_block_sees_the_others_only_after_their_fences() {
    let body = "__shared__ bool is_last;
        if (i == 0) { p[1 + blockIdx.x] = 1; <<__threadfence();|>> is_last = atomicAdd(p, 1) == gridDim.x - 1; }
        __syncthreads();
        if (is_last) { __threadfence(); atomicAdd(p + 63, p[1 + i]); if (i == 0) p[0] = 0; }";
    check_twins(body, shape(8, 8), FAILED, &["races with a write by thread (0, 0, 0) of block ("]);
}

/// Each block waits for the one with the number before its own, and adds 1 to that block's value.
fn relay(number: &str, before_read: &str, signal: &str) -> String {
    format!(
        "__shared__ unsigned shared_number; volatile unsigned* flags = p + 32;
        if (i == 0) shared_number = {number};
        __syncthreads();
        unsigned n = shared_number, value = 0;
        if (i > 0) return;
        if (n > 0) {{ while (!flags[n - 1]) {{}} {before_read} value = p[n]; }}
        p[n + 1] = value + 1; {signal}"
    )
}

const TICKET: &str = "atomicAdd(p, 1)";
const FENCE: &str = "__threadfence();";
const SIGNAL: &str = "__threadfence(); flags[n] = 1;";

#[test]
fn a_flag_needs_a_fence_before_its_write_and_after_its_read() {
    let acquiring_read = r#"<<asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(value) : "l"(flags) : "memory");|>>"#;
    for body in [
        relay(TICKET, FENCE, "<<__threadfence(); flags[n] = 1;|flags[n] = 1; __threadfence();>>"),
        relay(TICKET, FENCE, "<<__threadfence();|__threadfence_block();>> flags[n] = 1;"),
        relay(TICKET, "<<__threadfence();|>>", SIGNAL),
        relay(TICKET, acquiring_read, SIGNAL),
    ] {
        check_twins(&body, shape(24, 2), FAILED, &["races with a write by thread (0, 0, 0) of block ("]);
    }
}

#[test]
fn blocks_wait_for_each_other_only_in_the_order_that_they_started() {
    under("--instruction-limit 200000", || {
        let body = relay("<<atomicAdd(p, 1)|blockIdx.x>>", FENCE, SIGNAL);
        check_twins(&body, shape(24, 2), CUDA_ERROR_LAUNCH_TIMEOUT, &["waiting for a block that cannot start"]);
    });
}

#[test]
fn a_block_that_does_not_wait_can_overtake_the_one_before_it() {
    let source = "KERNEL k(unsigned* p) {
        unsigned n = atomicAdd(p, 1);
        __syncthreads();
        p[2 + atomicAdd(p + 1, 1)] = n;
    }";
    let finished = run(source, shape(40, 1), &[0u32; 42]).unwrap().split_off(2);
    assert!(!finished.is_sorted() && finished.iter().sum::<u32>() == 780, "{finished:?}");
}

#[test]
fn every_thread_reaches_a_barrier() {
    let phrases = ["divergent barrier", "thread (40, 0, 0) exited without reaching it"];
    check_twins("if (i < <<64|40>>) __syncthreads();", shape(1, 64), FAILED, &phrases);
}

#[test]
fn every_thread_reaches_the_same_barrier() {
    let body = "if (<<blockIdx.x|i / 32>>) { p[i] = 1; __syncthreads(); p[i] += 3; } else { atomicAdd(p + i, 1); __syncthreads(); atomicMax(p + i, 2); }";
    check_twins(body, shape(1, 64), FAILED, &["divergent barrier", "waits at another one"]);
}

#[test]
fn a_counted_barrier_gets_its_threads() {
    check_twins(r#"asm volatile("bar.sync 1, <<64|96>>;");"#, shape(1, 64), FAILED, &["waits for ever at barrier 1"]);
}

#[test]
fn a_member_mask_holds_its_own_lane() {
    let body = "p[i] = __shfl_xor_sync(<<~0u|0xffff>>, i, 1);";
    check_twins(body, shape(1, 32), FAILED, &["thread (16, 0, 0)", "0x0000ffff leaves out the thread itself"]);
}

#[test]
fn a_shuffle_reads_only_its_members() {
    check_twins(
        "if (i < 16) p[i] = __shfl_xor_sync(0xffff, i, <<8|16>>);",
        shape(1, 32),
        FAILED,
        &["no value from lane 16"],
    );
    check_twins(
        "p[i] = __shfl_down_sync(~0u, i, 1, <<16|32>>);",
        shape(1, 48),
        FAILED,
        &["thread (47, 0, 0)", "no value from lane 16"],
    );
}

#[test]
fn every_member_reaches_the_shuffle() {
    let shuffle = "if (i < 16) p[i] = __shfl_xor_sync(<<0xffff|~0u>>, i, 1);";
    check_twins(shuffle, shape(1, 32), FAILED, &["names lane 16, which has exited"]);
    check_twins(&format!("{shuffle} __syncthreads();"), shape(1, 32), FAILED, &["names lanes that never arrive"]);
}

#[test]
fn traps_and_assertions_end_the_launch() {
    check_twins("if (i == <<64|5>>) __trap();", shape(1, 64), FAILED, &["thread (5, 0, 0)", "trap"]);
    check_twins("assert(i != <<64|5>>);", shape(1, 64), CUDA_ERROR_ASSERT, &["thread (5, 0, 0)", "`i != 5` failed"]);
}

#[test]
fn an_endless_loop_meets_the_instruction_limit() {
    under("--instruction-limit 100000", || {
        let body = "while (((volatile unsigned*)p)[0] == <<1|0>>) {}";
        check_twins(body, shape(1, 1), CUDA_ERROR_LAUNCH_TIMEOUT, &["instruction limit of 100000"]);
    });
}

#[test]
fn checks_can_be_turned_off() {
    under("--allow races,uninitialised,early-exit", || {
        let source = "KERNEL k(int* p) { __shared__ int a[8]; if (threadIdx.x) return; __syncthreads(); p[0] += 1; p[1] = a[p[2]]; }";
        assert_eq!(run(source, shape(5, 2), &[0; 3]).unwrap()[0], 5);
    });
}

#[test]
fn the_seed_fixes_a_shuffled_order_of_blocks_and_warps() {
    let order = |seed: u32| {
        let child = under(&format!("--seed {seed}"), || {
            let source = r#"KERNEL k(int*) { if (threadIdx.x % 32 == 0) printf("turn %02d\n", blockIdx.x * 8 + threadIdx.x / 32); }"#;
            run(source, shape(8, 256), &[0]).unwrap();
        })?;
        Some(Vec::from_iter(child.stdout().split("turn ").skip(1).map(|rest| rest[..2].parse::<u32>().unwrap())))
    };
    let Some(mut first) = order(1) else { return };
    assert_eq!(order(1).unwrap(), first);
    assert_ne!(order(2).unwrap(), first);
    assert!(!first.is_sorted_by_key(|turn| turn / 8) && !first[..8].is_sorted());
    first.sort_unstable();
    assert_eq!(first, Vec::from_iter(0..64));
}
