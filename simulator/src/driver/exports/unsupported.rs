//! Calls that are not simulated, and say so. They exist because `cuda.core` refuses a driver that lacks any of them.

use crate::driver::calls::call_early;
use crate::error::Status;

/// A C caller removes its own arguments, so a function that reads none can stand for any signature.
macro_rules! unsupported {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Status {
            let name = super::lookup::base_name(stringify!($name));
            call_early(name, |_| Err(Status::NOT_SUPPORTED.because(format!("{name} is not simulated"))))
        }
    )*};
}

unsupported! {
    cuArray3DCreate_v2 cuArrayDestroy cuMipmappedArrayCreate cuMipmappedArrayDestroy cuMipmappedArrayGetLevel
    cuTexObjectCreate cuTexObjectDestroy cuSurfObjectCreate cuSurfObjectDestroy
    cuGraphicsUnmapResources cuGraphicsUnregisterResource
    cuGreenCtxCreate cuGreenCtxDestroy cuGreenCtxStreamCreate cuCtxFromGreenCtx cuDevResourceGenerateDesc
    cuIpcOpenEventHandle cuMemPoolImportFromShareableHandle cuMemPoolImportPointer cuMemPoolSetAccess
    cuMemCreate cuMemRelease cuMemAddressReserve cuMemAddressFree cuMemMap cuMemUnmap cuMemSetAccess
    cuMemImportFromShareableHandle
    cuGraphNodeSetParams cuGraphInstantiateWithParams cuGraphExecUpdate_v2 cuGraphNodeFindInClone
    cuGraphChildGraphNodeGetGraph cuGraphRetainUserObject cuGraphReleaseUserObject cuUserObjectCreate
    cuUserObjectRelease cuLinkDestroy
}
