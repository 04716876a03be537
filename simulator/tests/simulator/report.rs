//! The report's counts, against figures worked out by hand.

use serde_json::{Value, json};

use crate::child::under;
use crate::support::{Gpu, run, shape};

/// One line for each body, run by `blocks` blocks of 64 threads over 4,096 floats.
fn report(options: &str, blocks: u32, bodies: &[&str]) -> Option<Vec<Value>> {
    let child = under(&format!("--report report {options}"), || {
        for body in bodies {
            let source = format!("KERNEL k(float* p) {{ unsigned i = blockIdx.x * 64 + threadIdx.x; {body} }}");
            run(&source, shape(blocks, 64), &[1f32; 4096]).unwrap();
        }
    });
    Some(child?.json_lines("report"))
}

fn column(lines: &[Value], field: &str) -> Value {
    lines.iter().map(|line| line.pointer(field).unwrap().clone()).collect()
}

#[test]
fn global_bytes_are_the_sectors_of_each_warps_access() {
    let bodies = [
        "p[i] += 1;",
        "p[2048 + i] = p[i + 1];",
        "p[2048 + i] = p[i * 8];",
        "p[2048 + i] = p[0];",
        "((float4*)p)[512 + i] = ((float4*)p)[i];",
        "if (i == 0) atomicAdd(p, 1);",
    ];
    let Some(lines) = report("", 2, &bodies) else { return };
    assert_eq!(column(&lines, "/global_load_bytes"), json!([512, 640, 4096, 128, 2048, 0]));
    assert_eq!(column(&lines, "/global_store_bytes"), json!([512, 512, 512, 512, 2048, 0]));
    assert_eq!(column(&lines, "/global_bytes"), json!([1024, 1152, 4608, 640, 4096, 32]));
    assert_eq!(lines[0]["global_loads_by_width"], json!({"4": 4}));
    assert_eq!(lines[4]["global_stores_by_width"], json!({"16": 4}));
    assert_eq!(json!([lines[0]["kernel"], lines[0]["grid"], lines[0]["block"]]), json!(["k", [2, 1, 1], [64, 1, 1]]));
}

/// Each of the two warps waits once for the other, so one of them has to wait whichever goes first.
#[test]
fn a_warp_that_sleeps_between_its_polls_gives_up_its_turn() {
    let meeting = |pause: &str| {
        format!(
            "volatile float* flags = p; if (i % 32 == 0) {{ flags[i] = 2; while (flags[32 - i] != 2) {{ {pause} }} }}"
        )
    };
    let Some(lines) = report("", 1, &[&meeting(""), &meeting("__nanosleep(100);")]) else { return };
    let [spinning, sleeping] = [0, 1].map(|line| lines[line]["global_loads_by_width"]["4"].as_u64().unwrap());
    assert!(spinning > 256 && (3..=4).contains(&sleeping), "{spinning} and {sleeping} polls");
}

#[test]
fn bank_conflicts_show_as_wavefronts_beyond_the_minimum() {
    let store = |ty: &str, index: &str| {
        format!(r#"__shared__ {ty} a[2112]; a[{index}] = {ty}(); asm volatile("" :: "l"(a) : "memory");"#)
    };
    let bodies = [
        store("float", "i"),
        store("float", "i * 32"),
        store("float", "i * 33"),
        store("float", "0"),
        store("double", "i"),
        store("double", "i * 2"),
        store("float4", "i"),
        store("float4", "0"),
    ];
    let Some(lines) = report("", 1, &bodies.each_ref().map(String::as_str)) else { return };
    assert_eq!(column(&lines, "/shared_wavefronts"), json!([2, 64, 2, 2, 4, 8, 8, 4]));
    assert_eq!(column(&lines, "/shared_wavefronts_min"), json!([2, 2, 2, 2, 4, 4, 8, 4]));
    assert_eq!(lines[0]["shared_bytes"], 2112 * 4);
}

#[test]
fn instructions_are_counted_by_class_for_warps_and_threads() {
    let body = "float x = __shfl_xor_sync(~0u, p[i], 1);
        if (i < 40) x = fma((double)x, 3.0, 1.0) * 7.0;
        p[i] = x + (float)(i / blockDim.x);";
    let Some(lines) = report("", 1, &[body]) else { return };
    let counts = |level: &str| {
        json!(["fp64", "fp32", "integer_division", "memory", "warp"].map(|class| &lines[0][level][class]))
    };
    assert_eq!(counts("warp_instructions"), json!([4, 2, 2, 4, 2]));
    assert_eq!(counts("thread_instructions"), json!([80, 64, 64, 128, 64]));
    assert_eq!(lines[0]["shuffles"], 2);
}

#[test]
fn a_sample_counts_a_grid_that_is_too_large_to_run() {
    let child = under("--report report --sample 8", || {
        let gpu = Gpu::new();
        // SAFETY: only the simulator reads the unwritten memory.
        let buffer = unsafe { gpu.stream.alloc::<f32>(1 << 32) }.unwrap();
        let kernel = gpu.kernel("KERNEL k(float* p) { p[(size_t)blockIdx.x * 256 + threadIdx.x] += 1; }");
        gpu.launch(&kernel, shape(1 << 24, 256), gpu.address(&buffer)).unwrap();
    });
    let Some(line) = child.map(|child| child.json_lines("report").remove(0)) else { return };
    assert_eq!(
        [&line["blocks_run"], &line["global_bytes"], &line["thread_instructions"]["fp32"]],
        [8u64, 8 << 32, 1 << 32]
    );
}
