//! Graphs, as cudarc captures them and as a program builds them node by node.

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUresult::{
    CUDA_ERROR_CAPTURED_EVENT, CUDA_ERROR_ILLEGAL_ADDRESS, CUDA_ERROR_INVALID_HANDLE, CUDA_ERROR_INVALID_VALUE,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
};
use cudarc::driver::sys::{CUgraphInstantiate_flags as Flags, CUstreamCaptureMode};
use cudarc::driver::{CudaStream, PushKernelArg, result, sys};

use crate::support::{Gpu, assert_fails, compile, shape};

const MODE: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
/// The number that it leaves tells which calls were made, and in what order.
const APPEND: &str = "KERNEL append(int* number, int digit) { *number = 10 * *number + digit; }";

fn gpu_and_stream() -> (Gpu, Arc<CudaStream>) {
    let gpu = Gpu::new();
    // SAFETY: each test uses one stream.
    unsafe { gpu.context.disable_event_tracking() };
    let stream = gpu.context.new_stream().unwrap();
    (gpu, stream)
}

#[test]
fn captured_work_runs_only_when_its_graph_is_launched() {
    let (gpu, stream) = gpu_and_stream();
    let append = gpu.load(&compile(APPEND, &["-arch=sm_90"])).unwrap().load_function("append").unwrap();
    let mut number = stream.clone_htod(&[7]).unwrap();
    stream.begin_capture(MODE).unwrap();
    for digit in [1, 2] {
        // SAFETY: the arguments are the kernel's.
        unsafe { stream.launch_builder(&append).arg(&mut number).arg(&digit).launch(shape(1, 1)) }.unwrap();
    }
    let graph = stream.end_capture(Flags(0)).unwrap().unwrap();
    assert_eq!(stream.clone_dtoh(&number).unwrap(), [7]);
    (0..2).for_each(|_| graph.launch().unwrap());
    assert_eq!(stream.clone_dtoh(&number).unwrap(), [71212]);
    drop(number);
    graph.launch().unwrap();
    assert_fails(stream.synchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, &["append", "freed"]);
}

#[test]
fn a_wait_spoils_a_capture() {
    let (gpu, stream) = gpu_and_stream();
    assert_fails(gpu.stream.begin_capture(MODE), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &["default stream"]);
    stream.begin_capture(MODE).unwrap();
    assert_fails(stream.synchronize(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, &["being captured"]);
    assert_fails(stream.end_capture(Flags(0)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, &["invalid"]);

    stream.begin_capture(MODE).unwrap();
    assert_fails(stream.record_event(None).unwrap().synchronize(), CUDA_ERROR_CAPTURED_EVENT, &["being captured"]);
    assert_fails(stream.end_capture(Flags(0)), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, &["invalid"]);
    stream.synchronize().unwrap();
}

#[test]
fn nodes_keep_only_the_order_that_they_are_given_and_can_be_updated() {
    let (gpu, stream) = gpu_and_stream();
    let (number, ptx) =
        (stream.clone_htod(&[0]).unwrap(), CString::new(compile(APPEND, &["-arch=sm_90"]).ptx).unwrap());
    // SAFETY: each handle is live where it is used, or is meant to be refused, and each argument outlives its call.
    unsafe {
        let module = result::module::load_data(ptx.as_ptr().cast()).unwrap();
        let (mut address, mut digit) = (gpu.address(&number), 0);
        let digit = &raw mut digit;
        let mut arguments = [(&raw mut address).cast::<c_void>(), digit.cast()];
        let mut parameters: sys::CUDA_KERNEL_NODE_PARAMS = std::mem::zeroed();
        parameters.func = result::module::get_function(module, c"append".into()).unwrap();
        parameters.kernelParams = arguments.as_mut_ptr();
        (parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ) = (1, 1, 1);
        (parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ) = (1, 1, 1);

        let (mut graph, mut nodes) = (null_mut(), [null_mut(); 3]);
        sys::cuGraphCreate(&raw mut graph, 0).result().unwrap();
        // The second node follows the first, and the third follows nothing.
        for (index, dependencies) in [0, 1, 0].into_iter().enumerate() {
            let first = nodes[0];
            digit.write(index as i32 + 1);
            sys::cuGraphAddKernelNode_v2(&raw mut nodes[index], graph, &first, dependencies, &parameters)
                .result()
                .unwrap();
        }
        let executable = result::graph::instantiate(graph, Flags(0)).unwrap();
        result::graph::launch(executable, stream.cu_stream()).unwrap();
        digit.write(9);
        sys::cuGraphExecKernelNodeSetParams_v2(executable, nodes[1], &parameters).result().unwrap();
        result::graph::launch(executable, stream.cu_stream()).unwrap();
        assert_eq!(stream.clone_dtoh(&number).unwrap(), [312_319]);

        parameters.blockDimX = 2000;
        let updated = sys::cuGraphExecKernelNodeSetParams_v2(executable, nodes[1], &parameters);
        assert_fails(updated.result(), CUDA_ERROR_INVALID_VALUE, &["the block [2000, 1, 1]"]);
        result::module::unload(module).unwrap();
        assert_fails(result::graph::launch(executable, stream.cu_stream()), CUDA_ERROR_INVALID_HANDLE, &["unloaded"]);
        result::graph::exec_destroy(executable).unwrap();
        result::graph::destroy(graph).unwrap();
    }
}
