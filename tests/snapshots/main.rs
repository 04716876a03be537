//! The generated CUDA of every pattern and workload, and proof that NVRTC takes it without a warning.
//!
//! After a deliberate change, run with `INSTA_UPDATE=always` and read the difference.

#[expect(clippy::needless_return, reason = "the snapshots must show a `return`")]
mod ir;
mod plans;
use std::ffi::{CStr, CString};

use anyhow::Result;
use cudarc::nvrtc::result as nvrtc;
use kernelsmith::prelude::*;
use kernelsmith_kernels::reduce::softmax;
use kernelsmith_workloads::fdtd::{Edges, Fdtd};
use kernelsmith_workloads::masks::{Lookups, Storage};
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::workload::Workload;

fn assert_compiles_quietly(source: &str, architecture: &str) {
    let program = nvrtc::create_program(&CString::new(source).unwrap(), None).unwrap();
    let options = [&format!("--gpu-architecture={architecture}"), "--std=c++17", "--fmad=false"];
    // SAFETY: the program is live until it is destroyed, and its log ends in a NUL.
    let (outcome, log) = unsafe {
        let outcome = nvrtc::compile_program(program, &options);
        let log = CStr::from_ptr(nvrtc::get_program_log(program).unwrap().as_ptr()).to_owned();
        nvrtc::destroy_program(program).unwrap();
        (outcome, log)
    };
    assert!(outcome.is_ok() && log.is_empty(), "for {architecture}: {}", log.to_string_lossy());
}

fn assert_snapshot(name: &str, source: &str) {
    insta::with_settings!({snapshot_path => "cuda", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(name, source);
    });
    for architecture in ["sm_75", "sm_80", "sm_90", "sm_120"] {
        assert_compiles_quietly(source, architecture);
    }
}

/// Zeros that take no memory until they are touched.
fn array<T: Element>(shape: &[usize]) -> Array<T> {
    Device::cpu().zeros(shape).unwrap()
}

fn workload(name: &str) -> Result<String> {
    let (_, make) = kernelsmith_workloads::ALL.into_iter().find(|(known, _)| *known == name).unwrap();
    make(&Device::cpu(), Size::Small)?.cuda_source()
}

#[elementwise]
fn squared_error(a: f32, b: f32) -> f32 {
    square(a - b)
}

#[helper]
fn square<T: Float>(x: T) -> T {
    x * x
}

#[reduction(identity = 0.0)]
fn total(a: f32, b: f32) -> f32 {
    a + b
}

#[reduction(identity = (f32::NEG_INFINITY, usize::MAX))]
fn argmax(a: (f32, usize), b: (f32, usize)) -> (f32, usize) {
    if a.0 > b.0 || (a.0 == b.0 && a.1 < b.1) { a } else { b }
}

#[reduction(identity = 0)]
fn count(a: u32, b: u32) -> u32 {
    a.wrapping_add(b)
}

#[elementwise]
fn escape_time(re: f32, im: f32) -> u32 {
    let (mut x, mut y) = (re, im);
    for step in 0..256 {
        if x * x + y * y > 4.0 {
            return step;
        }
        (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
    }
    256
}

#[stencil]
fn blur<const R: isize>(u: Window<f32, 1>) -> f32 {
    (-R..=R).map(|dx| u[[dx]]).sum::<f32>() / (2 * R + 1) as f32
}

#[stencil]
fn laplacian(u: Window<f64, 3>) -> f64 {
    u[[-1, 0, 0]] + u[[1, 0, 0]] + u[[0, -1, 0]] + u[[0, 1, 0]] + u[[0, 0, -1]] + u[[0, 0, 1]] - 6.0 * u[[0, 0, 0]]
}

#[stencil(radius = 3)]
fn advect(u: Window<f32, 2>, wind: isize) -> f32 {
    u[[0, wind]]
}

#[gather]
fn take(i: u32, values: View<f32, 1>) -> f32 {
    values[[i as usize]]
}

#[gather]
fn rows(i: u32, table: View<f32, 2>) -> View<f32, 1> {
    table.at([i as usize])
}

#[pairwise(init = 0)]
fn hamming(acc: u32, x: u64, y: u64) -> u32 {
    acc.wrapping_add((x ^ y).count_ones())
}

macro_rules! snapshots {
    ($($name:ident: $source:expr;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            assert_snapshot(stringify!($name), &$source?);
            Ok(())
        }
    )*};
}

snapshots! {
    workload_add_one: workload("add_one");
    workload_replay: workload("replay");
    workload_fdtd: workload("fdtd");
    workload_fdtd_blocked: Fdtd::new(&Device::cpu(), [1000, 1000], 20, Edges::Symmetric)?.cuda_source();
    workload_fdtd_skip_first: Fdtd::new(&Device::cpu(), [1000, 1000], 20, Edges::SkipFirst)?.cuda_source();
    workload_mahalanobis: workload("mahalanobis");
    workload_masks: workload("masks");
    workload_masks_packed: Lookups::random(&Device::cpu(), Size::Small, Storage::Packed)?.cuda_source();
    workload_masks_sparse: Lookups::random(&Device::cpu(), Size::Small, Storage::Sparse)?.cuda_source();
    elementwise_broadcast: squared_error::on(&array(&[64, 1]), &array(&[128])).cuda_source();
    elementwise_strided: squared_error::on(array(&[64, 99]).step_axis(1, 2)?, 1.0).cuda_source();
    elementwise_transposed: squared_error::on(array(&[64, 99]).t(), &array(&[99, 64])).cuda_source();
    elementwise_wide: squared_error::on(array(&[4]).broadcast([1 << 31, 4])?, 1.0).cuda_source();
    elementwise_loop: escape_time::on(&array(&[100]), &array(&[100])).cuda_source();
    elementwise_interleaved: {
        let pairs = array(&[1000, 2]);
        squared_error::on(pairs.index_axis(1, 0)?, pairs.index_axis(1, 1)?).cuda_source()
    };
    stencil_line: blur::on::<2>(array(&[100]).window(Boundary::Wrap)).cuda_source();
    stencil_cube: laplacian::on(array(&[9, 9, 9]).window(Boundary::Clamp)).cuda_source();
    stencil_checked: advect::on(array(&[9, 9]).window(Boundary::Wrap), &array(&[9, 9])).cuda_source();
    stencil_direct: blur::on::<30_000>(array(&[100]).window(Boundary::Wrap)).cuda_source();
    gather_elements: take::on(&array(&[100]), &array(&[10])).cuda_source();
    gather_strided_rows: rows::on(&array(&[100]), array(&[10, 10]).t()).cuda_source();
    reduction_fused: total::on(squared_error::on(&array(&[100_000]), &array(&[100_000]))).cuda_source();
    reduction_rows: total::on(&array(&[100, 100])).axis(1).cuda_source();
    reduction_columns: total::on(&array(&[100, 100])).axis(0).cuda_source();
    reduction_split: total::on(&array(&[4000, 256])).axis(0).cuda_source();
    reduction_kept: total::on(squared_error::on(&array(&[4000, 1000]), &array(&[1000]))).axis(1).cuda_source();
    reduction_tuple: argmax::on((&array(&[100]), Device::cpu().positions([100], 0))).cuda_source();
    scan_long: total::on(&array(&[100_000])).scan(0).cuda_source();
    scan_columns: argmax::on((&array(&[20, 40]), 0)).exclusive_scan(0).cuda_source();
    scan_transposed: total::on(array(&[500, 40]).t()).scan(1).cuda_source();
    scan_mapped: squared_error::on(total::on(&array(&[100_000])).scan(0), 1.0).cuda_source();
    scatter_rows: scatter(&array::<u32>(&[10]), &array::<f32>(&[10, 8])).onto(&array(&[20, 8])).cuda_source();
    scatter_atomic: count::on(1).scatter(&array::<usize>(&[10])).onto(&array(&[20])).cuda_source();
    binning_atomic: count::on(1).scatter(&array::<u8>(&[100_000])).onto(&array(&[20])).cuda_source();
    binning_sorted: total::on(squared_error::on(&array(&[5000]), 1.0)).scatter(&array::<u32>(&[5000])).onto(&array(&[20])).cuda_source();
    scatter_sorted: total::on(&array(&[10])).scatter(&array::<usize>(&[10])).onto(&array(&[20])).cuda_source();
    top_k: squared_error::on(&array(&[8, 1000]), 1.0).bottom_k(10, 1).cuda_source();
    top_k_short: Expr::new(&array::<f32>(&[8000, 6])).top_k(2, 1).cuda_source();
    sort_short: Expr::new(&array::<u32>(&[8000, 60])).sort_by_key(&array::<f32>(&[8000, 60]), 1).cuda_source();
    compress: Expr::new(&array::<f32>(&[100_000])).compress(&array(&[100_000])).padded(1000).cuda_source();
    segments: {
        let offsets = array::<u32>(&[1000]);
        total::on(&array(&[100_000])).segments(&kernelsmith::Segments::new(&offsets, 100_000)?).cuda_source()
    };
    chain_short: softmax(&array::<f32>(&[64, 1000]), 1).cuda_source();
    chain_long: softmax(&array::<f32>(&[4, 20_000]), 1).cuda_source();
    pairwise_integers: hamming::on(&array(&[20, 4]), &array(&[300, 4])).cuda_source();
}
