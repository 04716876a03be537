//! The forms of calls for which stream 0 means the calling thread's own stream.

use super::{Out, copies, functions, graphs, memory, pools, streams};
use crate::driver::Handle;
use crate::driver::queues::{NULL_STREAM, PER_THREAD_STREAM};
use crate::error::Status;

macro_rules! per_thread {
    ($($name:ident = $module:ident::$plain:ident($($argument:ident: $type:ty),*);)*) => {$(
        /// # Safety
        /// As for the plain form of the call.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> Status {
            let plain: unsafe extern "C" fn($($type),*) -> Status = $module::$plain;
            let previous = NULL_STREAM.replace(PER_THREAD_STREAM);
            // SAFETY: the caller's promise.
            let status = unsafe { plain($($argument),*) };
            NULL_STREAM.set(previous);
            status
        }
    )*};
}

per_thread! {
    cuMemcpyHtoD_v2_ptds = copies::cuMemcpyHtoD_v2(target: u64, source: *const u8, len: usize);
    cuMemcpyHtoDAsync_v2_ptsz = copies::cuMemcpyHtoDAsync_v2(
        target: u64, source: *const u8, len: usize, stream: Handle
    );
    cuMemcpyDtoH_v2_ptds = copies::cuMemcpyDtoH_v2(target: *mut u8, source: u64, len: usize);
    cuMemcpyDtoHAsync_v2_ptsz = copies::cuMemcpyDtoHAsync_v2(target: *mut u8, source: u64, len: usize, stream: Handle);
    cuMemcpyAsync_ptsz = copies::cuMemcpyAsync(target: u64, source: u64, len: usize, stream: Handle);
    cuMemcpyDtoD_v2_ptds = copies::cuMemcpyDtoD_v2(target: u64, source: u64, len: usize);
    cuMemcpyDtoDAsync_v2_ptsz = copies::cuMemcpyDtoDAsync_v2(target: u64, source: u64, len: usize, stream: Handle);
    cuMemcpyPeerAsync_ptsz = copies::cuMemcpyPeerAsync(
        target: u64, target_context: Handle, source: u64, source_context: Handle, len: usize, stream: Handle
    );
    cuMemsetD8_v2_ptds = copies::cuMemsetD8_v2(target: u64, value: u8, count: usize);
    cuMemsetD8Async_ptsz = copies::cuMemsetD8Async(target: u64, value: u8, count: usize, stream: Handle);
    cuMemsetD16_v2_ptds = copies::cuMemsetD16_v2(target: u64, value: u16, count: usize);
    cuMemsetD16Async_ptsz = copies::cuMemsetD16Async(target: u64, value: u16, count: usize, stream: Handle);
    cuMemsetD32_v2_ptds = copies::cuMemsetD32_v2(target: u64, value: u32, count: usize);
    cuMemsetD32Async_ptsz = copies::cuMemsetD32Async(target: u64, value: u32, count: usize, stream: Handle);
    cuLaunchKernel_ptsz = functions::cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        dynamic_shared: u32, stream: Handle, arguments: *const *const u8, extra: usize
    );
    cuLaunchKernelEx_ptsz = functions::cuLaunchKernelEx(
        config: Option<&functions::LaunchConfig>, function: Handle, arguments: *const *const u8, extra: usize
    );
    cuGraphLaunch_ptsz = graphs::cuGraphLaunch(executable: Handle, stream: Handle);
    cuGraphUpload_ptsz = graphs::cuGraphUpload(executable: Handle, stream: Handle);
    cuStreamIsCapturing_ptsz = graphs::cuStreamIsCapturing(stream: Handle, status: Out<u32>);
    cuStreamBeginCapture_v2_ptsz = graphs::cuStreamBeginCapture_v2(stream: Handle, mode: u32);
    cuStreamEndCapture_ptsz = graphs::cuStreamEndCapture(stream: Handle, graph: Out<Handle>);
    cuStreamAttachMemAsync_ptsz = memory::cuStreamAttachMemAsync(stream: Handle, address: u64, len: usize, flags: u32);
    cuMemPrefetchAsync_v2_ptsz = memory::cuMemPrefetchAsync_v2(
        address: u64, len: usize, location: u64, flags: u32, stream: Handle
    );
    cuMemFreeAsync_ptsz = memory::cuMemFreeAsync(address: u64, stream: Handle);
    cuMemAllocAsync_ptsz = pools::cuMemAllocAsync(address: Out<u64>, len: usize, stream: Handle);
    cuMemAllocFromPoolAsync_ptsz = pools::cuMemAllocFromPoolAsync(
        address: Out<u64>, len: usize, pool: Handle, stream: Handle
    );
    cuStreamGetFlags_ptsz = streams::cuStreamGetFlags(stream: Handle, flags: Out<u32>);
    cuStreamGetPriority_ptsz = streams::cuStreamGetPriority(stream: Handle, priority: Out<i32>);
    cuStreamGetCtx_ptsz = streams::cuStreamGetCtx(stream: Handle, context: Out<Handle>);
    cuStreamGetCtx_v2_ptsz = streams::cuStreamGetCtx_v2(
        stream: Handle, context: Out<Handle>, green_context: Out<Handle>
    );
    cuStreamGetDevice_ptsz = streams::cuStreamGetDevice(stream: Handle, device: Out<u32>);
    cuStreamSynchronize_ptsz = streams::cuStreamSynchronize(stream: Handle);
    cuStreamQuery_ptsz = streams::cuStreamQuery(stream: Handle);
    cuStreamWaitEvent_ptsz = streams::cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32);
    cuLaunchHostFunc_ptsz = streams::cuLaunchHostFunc(stream: Handle, function: extern "C" fn(usize), data: usize);
    cuEventRecord_ptsz = streams::cuEventRecord(event: Handle, stream: Handle);
}
