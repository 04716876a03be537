//! The CUDA version that introduced each entry point, as NVIDIA's `cudaTypedefs.h` gives it.

/// Versions rise, and are written as 1000 times the major number plus 10 times the minor. A newer form of a call
/// is listed even if it is not simulated, so that its callers never get an older signature.
#[rustfmt::skip]
pub const INTRODUCED: &[(u32, &str)] = &[
    (2000, "cuArrayDestroy cuCtxGetDevice cuCtxSynchronize cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount
            cuDeviceGetName cuEventCreate cuEventElapsedTime cuEventQuery cuEventRecord cuEventSynchronize cuInit
            cuMemFreeHost cuModuleGetFunction cuModuleLoad cuModuleLoadData cuModuleUnload cuStreamCreate
            cuStreamQuery cuStreamSynchronize"),
    (2010, "cuModuleLoadDataEx"),
    (2020, "cuDriverGetVersion cuFuncGetAttribute cuMemHostAlloc"),
    (3000, "cuFuncSetCacheConfig cuGetExportTable cuGraphicsUnmapResources cuGraphicsUnregisterResource"),
    (3010, "cuCtxGetLimit cuCtxSetLimit"),
    (3020, "cuArray3DCreate_v2 cuCtxCreate_v2 cuCtxGetCacheConfig cuCtxSetCacheConfig cuDeviceTotalMem_v2
            cuMemAlloc_v2 cuMemAllocHost_v2 cuMemFree_v2 cuMemGetAddressRange_v2 cuMemGetInfo_v2
            cuMemHostGetDevicePointer_v2 cuMemcpyDtoD_v2 cuMemcpyDtoDAsync_v2 cuMemcpyDtoH_v2 cuMemcpyDtoHAsync_v2
            cuMemcpyHtoD_v2 cuMemcpyHtoDAsync_v2 cuMemsetD16_v2 cuMemsetD16Async cuMemsetD32_v2 cuMemsetD32Async
            cuMemsetD8_v2 cuMemsetD8Async cuModuleGetGlobal_v2 cuStreamWaitEvent"),
    (4000, "cuCtxDestroy_v2 cuCtxGetCurrent cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuCtxSetCurrent cuEventDestroy_v2
            cuLaunchKernel cuMemcpyAsync cuMemcpyPeerAsync cuPointerGetAttribute cuStreamDestroy_v2"),
    (4010, "cuIpcOpenEventHandle"),
    (5000, "cuMipmappedArrayCreate cuMipmappedArrayDestroy cuMipmappedArrayGetLevel cuSurfObjectCreate
            cuSurfObjectDestroy cuTexObjectCreate cuTexObjectDestroy"),
    (5050, "cuCtxGetStreamPriorityRange cuLinkDestroy cuStreamCreateWithPriority cuStreamGetFlags
            cuStreamGetPriority"),
    (6000, "cuGetErrorName cuGetErrorString cuMemAllocManaged cuStreamAttachMemAsync"),
    (6050, "cuOccupancyMaxActiveBlocksPerMultiprocessor cuOccupancyMaxPotentialBlockSize"),
    (7000, "cuDevicePrimaryCtxRetain cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags
            cuOccupancyMaxPotentialBlockSizeWithFlags cuPointerGetAttributes"),
    (9000, "cuFuncSetAttribute"),
    (9020, "cuDeviceGetUuid cuStreamGetCtx"),
    (10000, "cuGraphChildGraphNodeGetGraph cuGraphCreate cuGraphDestroy cuGraphExecDestroy cuGraphLaunch
             cuGraphNodeFindInClone cuLaunchHostFunc cuStreamEndCapture cuStreamIsCapturing"),
    (10010, "cuStreamBeginCapture_v2 cuThreadExchangeStreamCaptureMode"),
    (10020, "cuMemAddressFree cuMemAddressReserve cuMemCreate cuMemImportFromShareableHandle cuMemMap cuMemRelease
             cuMemSetAccess cuMemUnmap cuOccupancyAvailableDynamicSMemPerBlock"),
    (11000, "cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2"),
    (11010, "cuGraphUpload"),
    (11020, "cuDeviceGetDefaultMemPool cuDeviceGetMemPool cuMemAllocAsync cuMemAllocFromPoolAsync cuMemFreeAsync
             cuMemPoolCreate cuMemPoolDestroy cuMemPoolGetAttribute cuMemPoolImportFromShareableHandle
             cuMemPoolImportPointer cuMemPoolSetAccess cuMemPoolSetAttribute cuMemPoolTrimTo"),
    (11030, "cuGraphReleaseUserObject cuGraphRetainUserObject cuUserObjectCreate cuUserObjectRelease"),
    (11040, "cuCtxCreate_v3 cuDeviceGetUuid_v2 cuGraphInstantiateWithFlags"),
    (11060, "cuLaunchKernelEx"),
    (12000, "cuGetProcAddress_v2 cuGraphAddKernelNode_v2 cuGraphExecKernelNodeSetParams_v2 cuGraphExecUpdate_v2
             cuGraphInstantiateWithParams cuKernelGetFunction cuLibraryGetGlobal cuLibraryGetKernel cuLibraryLoadData
             cuLibraryLoadFromFile cuLibraryUnload"),
    (12010, "cuCtxSetFlags"),
    (12020, "cuGraphNodeSetParams cuMemAdvise_v2 cuMemPrefetchAsync_v2"),
    (12040, "cuCtxFromGreenCtx cuDevResourceGenerateDesc cuGreenCtxCreate cuGreenCtxDestroy"),
    (12050, "cuCtxCreate_v4 cuGreenCtxStreamCreate cuStreamGetCtx_v2"),
    (12080, "cuEventElapsedTime_v2 cuStreamGetDevice"),
    (13000, "cuCtxGetDevice_v2 cuCtxSynchronize_v2"),
];
