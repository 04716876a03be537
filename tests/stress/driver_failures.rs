//! Fails each driver call of each workload in turn.

use kernelsmith::Error;
use kernelsmith::prelude::*;
use kernelsmith_workloads::add_one::AddOne;
use kernelsmith_workloads::fdtd::{Edges, Fdtd};
use kernelsmith_workloads::mahalanobis::Mahalanobis;
use kernelsmith_workloads::masks::{Lookups, Storage};
use kernelsmith_workloads::options::Size;
use kernelsmith_workloads::replay::Replay;
use kernelsmith_workloads::workload::Make;
use tempfile::TempDir;

use crate::child::parent_of;
use crate::kernels::*;

/// A step that fails is tried once more, on the same device and arrays.
fn retried<T>(errors: &mut usize, mut step: impl FnMut() -> anyhow::Result<T>) -> T {
    step().unwrap_or_else(|error| {
        assert!(
            matches!(error.downcast_ref(), Some(Error::Driver { name, .. }) if name == "CUDA_ERROR_UNKNOWN"),
            "{error}"
        );
        *errors += 1;
        step().expect("the retry")
    })
}

/// Answers with the number of errors that it met.
fn run_to_the_end(make: Make) -> String {
    let mut errors = 0;
    let device = retried(&mut errors, || Ok(Device::cuda(0)?));
    let mut workload = retried(&mut errors, || make(&device, Size::Small));
    retried(&mut errors, || workload.run());
    retried(&mut errors, || workload.check());
    retried(&mut errors, || Ok(device.synchronize()?));
    errors.to_string()
}

/// The runtime selects its context at the start of each thing that it asks of the driver.
fn is_part_of_a_release(calls: &[&str]) -> Vec<bool> {
    let releases = [
        "cuMemFreeAsync",
        "cuMemFreeHost",
        "cuEventDestroy",
        "cuGraphDestroy",
        "cuGraphExecDestroy",
        "cuMemPoolDestroy",
        "cuModuleUnload",
        "cuStreamDestroy",
        "cuDevicePrimaryCtxRelease",
    ];
    let requests = calls.chunk_by(|_, next| *next != "cuCtxSetCurrent");
    requests.flat_map(|request| vec![releases.contains(request.last().unwrap()); request.len()]).collect()
}

fn fail_each_call(make: Make) {
    fail_each_call_of(|| run_to_the_end(make), "cuLaunchKernel");
}

/// `work` answers with the number of errors that it met, and must make the `expected` call.
fn fail_each_call_of(work: impl FnOnce() -> String, expected: &str) {
    let Some(parent) = parent_of(|_| Ok(work())) else { return };
    // The first child fills it, so that the rest compile nothing.
    let cache = TempDir::new().unwrap();
    let child = || parent.child("").env("KERNELSMITH_CACHE_DIR", cache.path());
    assert_eq!(child().answer(), "0");
    let trace = child().traced().run().file("trace");
    let calls = Vec::from_iter(trace.lines());
    assert!(calls.contains(&expected));
    for ((number, call), is_release) in (1..).zip(&calls).zip(is_part_of_a_release(&calls)) {
        let errors = child().simulator("FAIL", &number.to_string()).answer();
        assert_eq!(errors, if is_release { "0" } else { "1" }, "errors when call {number}, {call}, fails");
    }
}

#[test]
fn add_one() {
    fail_each_call(|device, size| Ok(Box::new(AddOne::random(device, size)?)));
}

#[test]
fn replay() {
    fail_each_call(|device, size| Ok(Box::new(Replay::random(device, size)?)));
}

#[test]
fn fdtd() {
    fail_each_call(|device, _| Ok(Box::new(Fdtd::new(device, [6, 7], 5, Edges::Symmetric)?)));
}

#[test]
fn mahalanobis() {
    fail_each_call(|device, _| Ok(Box::new(Mahalanobis::new(device, [3, 5, 4])?)));
}

#[test]
fn masks() {
    fail_each_call(|device, size| Ok(Box::new(Lookups::random(device, size, Storage::Dense)?)));
}

#[test]
fn staged_transfers() {
    let work = || {
        let (mut errors, data) = (0, chunks(2));
        let device = retried(&mut errors, || Ok(Device::cuda(0)?));
        let array = retried(&mut errors, || Ok(device.array([data.len()], &data)?));
        assert!(retried(&mut errors, || Ok(array.to_vec()?)) == data);
        errors.to_string()
    };
    fail_each_call_of(work, "cuEventSynchronize");
}

#[test]
fn graphs() {
    let work = || {
        let mut errors = 0;
        let device = retried(&mut errors, || Ok(Device::cuda(0)?));
        let start = retried(&mut errors, || Ok(device.array([1], &[5])?));
        // The second and third runs make a graph each, and the fourth updates one.
        let ends = [(); 4].map(|()| retried(&mut errors, || Ok(crate::graphs::stirred(2, &start, 9).run()?)));
        assert_eq!(retried(&mut errors, || Ok(ends[3].to_vec()?)), [21]);
        errors.to_string()
    };
    fail_each_call_of(work, "cuGraphExecKernelNodeSetParams");
}

#[elementwise]
fn never_ends(mut x: i32) -> i32 {
    while x != 0 {
        x = x.wrapping_mul(3);
    }
    x
}

/// A watchdog's timeout breaks the whole context, so here the driver allows no retry until it is closed.
#[test]
fn a_broken_context_gives_errors_closes_cleanly_and_opens_again() {
    let parent = parent_of(|_| {
        let device = gpu();
        let one = device.array([1], &[1])?;
        for outcome in [read(never_ends::on(&one)).map(drop), smoke_test(&device), device.synchronize()] {
            assert!(matches!(&outcome, Err(Error::Driver { name, .. }) if name.ends_with("TIMEOUT")), "{outcome:?}");
        }
        drop((device, one));
        smoke_test(&gpu()).map(|()| String::new())
    });
    let Some(parent) = parent else { return };
    let complaints = parent.child("").simulator("INSTRUCTION_LIMIT", "100000").run().output.stderr;
    let complaints = String::from_utf8(complaints).unwrap();
    assert_eq!(complaints.lines().count(), 1, "only the timeout, and no second release: {complaints}");
}
