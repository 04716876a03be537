//! DLPack's capsules, in both directions.

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use dlpack_ffi::{
    DLDevice, DLDeviceType, DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_IS_COPIED,
    DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION, DLPackVersion, DLTensor,
};
use kernelsmith_codegen::geometry::MAX_RANK;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyCapsule, PyDict, PyMemoryView};
use pyo3::{ffi, intern};

use super::cuda_interface;
use super::dtype::{Dtype, Shown};
use super::foreign::Foreign;
use super::gpu::{self, LEGACY_STREAM, Loan, Owner};
use super::producer::Producer;
use super::shared::Shared;
use crate::Device;
use crate::backend::layout::Layout;

/// The names of a capsule before and after a consumer has taken its tensor.
const LEGACY_NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];
const VERSIONED_NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];
const READ_ONLY: u64 = DLPACK_FLAG_BITMASK_READ_ONLY as u64;
const IS_COPIED: u64 = DLPACK_FLAG_BITMASK_IS_COPIED as u64;

/// A tensor whose deleter is still to be called.
enum Managed {
    Legacy(NonNull<DLManagedTensor>),
    Versioned(NonNull<DLManagedTensorVersioned>),
}

// SAFETY: DLPack lets a deleter be called on any thread, with or without the GIL.
unsafe impl Send for Managed {}
// SAFETY: nothing writes to the tensor's description.
unsafe impl Sync for Managed {}

impl Managed {
    /// Takes the tensor out of a capsule that has not been used.
    ///
    /// # Safety
    /// The pointer is to a live capsule.
    unsafe fn take(capsule: *mut ffi::PyObject) -> Option<Self> {
        // SAFETY: the caller's promise. None of these calls raises an exception once the name is known to match.
        let take = |[fresh, used]: [&'static CStr; 2]| unsafe {
            (ffi::PyCapsule_IsValid(capsule, fresh.as_ptr()) != 0).then(|| {
                let tensor = ffi::PyCapsule_GetPointer(capsule, fresh.as_ptr());
                ffi::PyCapsule_SetName(capsule, used.as_ptr());
                NonNull::new_unchecked(tensor)
            })
        };
        let versioned = take(VERSIONED_NAMES).map(|tensor| Self::Versioned(tensor.cast()));
        versioned.or_else(|| take(LEGACY_NAMES).map(|tensor| Self::Legacy(tensor.cast())))
    }

    /// A legacy tensor has no flags.
    fn contents(&self) -> PyResult<(DLTensor, Option<u64>)> {
        // SAFETY: the tensor lives until its deleter is called. Under another major version, only that and the version
        // are where they are expected.
        unsafe {
            match self {
                Self::Legacy(tensor) => Ok((tensor.as_ref().dl_tensor, None)),
                Self::Versioned(tensor) => match (*tensor.as_ptr()).version.major {
                    DLPACK_MAJOR_VERSION => Ok((tensor.as_ref().dl_tensor, Some(tensor.as_ref().flags))),
                    major => Err(PyBufferError::new_err(format!("it is in version {major} of DLPack, and not 1"))),
                },
            }
        }
    }
}

impl Drop for Managed {
    fn drop(&mut self) {
        // SAFETY: this is the one call of the deleter, which every version has in the same place.
        unsafe {
            match *self {
                Self::Legacy(tensor) => (*tensor.as_ptr()).deleter.map(|delete| delete(tensor.as_ptr())),
                Self::Versioned(tensor) => (*tensor.as_ptr()).deleter.map(|delete| delete(tensor.as_ptr())),
            };
        }
    }
}

/// Gives the ordinal of a card, or `None` for the host.
fn card_of(DLDevice { device_type, device_id }: DLDevice) -> PyResult<Option<usize>> {
    match (device_type, usize::try_from(device_id)) {
        (DLDeviceType::kDLCPU | DLDeviceType::kDLCUDAHost, _) => Ok(None),
        (DLDeviceType::kDLCUDA | DLDeviceType::kDLCUDAManaged, Ok(ordinal)) => Ok(Some(ordinal)),
        (DLDeviceType(kind), _) => Err(PyBufferError::new_err(format!(
            "it is on DLPack's device ({kind}, {device_id}), which is neither the CPU nor a CUDA GPU"
        ))),
    }
}

pub fn card_of_pair((kind, device_id): (u32, i32)) -> PyResult<Option<usize>> {
    card_of(DLDevice { device_type: DLDeviceType(kind), device_id })
}

pub fn pair_of_device(device: &Device) -> PyResult<(u32, i32)> {
    Ok(gpu::ordinal_of(device)?.map_or((DLDeviceType::kDLCPU.0, 0), |card| (DLDeviceType::kDLCUDA.0, card as i32)))
}

/// Gives the object's tensor, and its card if it is on one. Work on the legacy stream then waits for its producer.
fn take_tensor(object: &Bound<PyAny>, export: &Bound<PyAny>, producer: Producer) -> PyResult<(Managed, Option<usize>)> {
    let is_on_host =
        |managed: &Managed| managed.contents().is_ok_and(|(tensor, _)| matches!(card_of(tensor.device), Ok(None)));
    if let Some(managed) = producer.tensor(object).map(Managed::Versioned).filter(is_on_host) {
        return Ok((managed, None));
    }
    let card = match object.getattr_opt(intern!(object.py(), "__dlpack_device__"))? {
        Some(device) => card_of_pair(device.call0()?.extract()?)?,
        None => None,
    };
    let capsule = ask_for_capsule(export, card.is_some())?;
    // SAFETY: it is a live capsule.
    let managed = capsule.cast::<PyCapsule>().ok().and_then(|capsule| unsafe { Managed::take(capsule.as_ptr()) });
    Ok((managed.ok_or_else(|| PyBufferError::new_err("its `__dlpack__` gave no unused DLPack capsule"))?, card))
}

/// `export` is the object's `__dlpack__`.
pub fn import(object: &Bound<PyAny>, export: &Bound<PyAny>) -> PyResult<Shared> {
    let (py, producer) = (object.py(), Producer::of(object)?);
    producer.require_plain(object)?;
    let (managed, card) = take_tensor(object, export, producer)?;
    let (tensor, flags) = managed.contents()?;
    if card_of(tensor.device)? != card {
        return Err(PyBufferError::new_err("its capsule is not on the device that `__dlpack_device__` gave"));
    }
    let device = card.map_or(Ok(Device::cpu()), |ordinal| gpu::open(py, ordinal))?;
    let dtype = Dtype::of_dlpack(tensor.dtype).ok_or_else(|| {
        let dlpack_ffi::DLDataType { code, bits, lanes } = tensor.dtype;
        PyTypeError::new_err(format!("kernels have no type for DLPack's code {code}, of {bits} bits and {lanes} lanes"))
    })?;
    let rank = usize::try_from(tensor.ndim).ok().filter(|rank| *rank == 0 || !tensor.shape.is_null());
    let rank = rank.ok_or_else(|| PyBufferError::new_err("its capsule has no shape"))?;
    // SAFETY: a list that is not null has an entry for each axis, and lives as long as the tensor.
    let list = |start: *mut i64| (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start, rank) });
    let owner: Owner = match card {
        // SAFETY: the stream is the producer's, which is kept alive with its tensor.
        Some(_) => unsafe {
            let stream = producer.stream(py, tensor.device).map(|stream| stream.max(LEGACY_STREAM));
            let stream = stream.or_else(|| cuda_interface::stated_stream(object));
            Loan::of(Box::new((managed, object.clone().unbind())), &device, stream)
        },
        None => Box::new(managed),
    };
    let (address, shape) = ((tensor.data as u64).wrapping_add(tensor.byte_offset), list(tensor.shape).unwrap_or(&[]));
    let foreign = Foreign { device, ty: dtype.ty(), address, shape, strides: list(tensor.strides) };
    let is_writable = flags.map_or_else(|| !is_read_only(object), |flags| flags & (READ_ONLY | IS_COPIED) == 0);
    // SAFETY: that is what the producer has promised, and the owner holds its tensor.
    Ok(Shared { layout: unsafe { foreign.into_layout(owner)? }, is_writable })
}

fn ask_for_capsule<'py>(export: &Bound<'py, PyAny>, is_on_card: bool) -> PyResult<Bound<'py, PyAny>> {
    static FOR_HOST: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
    let py = export.py();
    let version = || [("max_version", (DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION))].into_py_dict(py);
    let stream = is_on_card.then(|| [("stream", LEGACY_STREAM)].into_py_dict(py)).transpose()?;
    let options = match &stream {
        Some(stream) => version().and_then(|options| options.update(stream.as_mapping()).map(|()| options))?,
        None => FOR_HOST.get_or_try_init(py, || version().map(Bound::unbind))?.bind(py).clone(),
    };
    match export.call((), Some(&options)) {
        // A producer from before DLPack 1.0 does not take a version.
        Err(error) if error.is_instance_of::<PyTypeError>(py) => export.call((), stream.as_ref()),
        outcome => outcome,
    }
}

/// A legacy capsule cannot say this, so the object's other protocols are asked. JAX's arrays need that.
fn is_read_only(object: &Bound<PyAny>) -> bool {
    let by_buffer = PyMemoryView::from(object).and_then(|view| view.getattr("readonly")?.is_truthy());
    by_buffer.unwrap_or_else(|_| cuda_interface::says_read_only(object))
}

/// What an exported tensor points into.
struct Export {
    layout: Layout,
    shape: [i64; MAX_RANK],
    strides: [i64; MAX_RANK],
    is_on_other_stream: bool,
}

/// # Safety
/// `context` is from [`export`], and is not used again.
unsafe fn release(context: *mut c_void) {
    // SAFETY: the caller's promise.
    let Export { layout, is_on_other_stream, .. } = *unsafe { Box::from_raw(context.cast::<Export>()) };
    if layout.storage.device.is_cuda() {
        let device = layout.storage.device.clone();
        gpu::retire(Box::new(layout), device, is_on_other_stream);
    }
}

/// These need no GIL, because an array holds no Python object that cannot be dropped without it.
///
/// # Safety
/// The tensor is from `export`, and is not used again.
unsafe extern "C" fn delete_legacy(tensor: *mut DLManagedTensor) {
    // SAFETY: `export` made both boxes, and a deleter is called once.
    unsafe { release(Box::from_raw(tensor).manager_ctx) }
}

/// # Safety
/// As for [`delete_legacy`].
unsafe extern "C" fn delete_versioned(tensor: *mut DLManagedTensorVersioned) {
    // SAFETY: as above.
    unsafe { release(Box::from_raw(tensor).manager_ctx) }
}

/// # Safety
/// Only Python calls it, for a capsule that `export` has made.
unsafe extern "C" fn destroy_capsule(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, which is still whole.
    drop(unsafe { Managed::take(capsule) });
}

/// What a consumer has asked for, and been given.
pub struct Terms {
    pub is_versioned: bool,
    pub is_copy: bool,
    pub is_on_other_stream: bool,
}

pub fn export<'py>(py: Python<'py>, array: Shared, terms: Terms) -> PyResult<Bound<'py, PyCapsule>> {
    let (Shared { layout, is_writable }, Terms { is_versioned, is_copy, is_on_other_stream }) = (array, terms);
    let dtype = Dtype::of(&layout.storage.ty).ok_or_else(|| {
        let ty = Shown(&layout.storage.ty);
        PyBufferError::new_err(format!("DLPack has no type for `{ty}`; take its fields apart with a kernel"))
    })?;
    let (kind, device_id) = pair_of_device(&layout.storage.device)?;
    let (data, ndim) = (if layout.count() == 0 { 0 } else { layout.address() }, layout.shape.len() as i32);
    let shape = std::array::from_fn(|axis| layout.shape.get(axis).map_or(0, |length| *length as i64));
    let strides = std::array::from_fn(|axis| layout.strides.get(axis).map_or(0, |stride| *stride as i64));
    let context = Box::into_raw(Box::new(Export { layout, shape, strides, is_on_other_stream }));
    // SAFETY: the box was just made.
    let (shape, strides) = unsafe { ((&raw mut (*context).shape).cast(), (&raw mut (*context).strides).cast()) };
    let (device, dtype) = (DLDevice { device_type: DLDeviceType(kind), device_id }, dtype.dlpack());
    let dl_tensor = DLTensor { data: data as *mut c_void, device, ndim, dtype, shape, strides, byte_offset: 0 };
    let manager_ctx = context.cast();
    let (tensor, name) = if is_versioned {
        let version = DLPackVersion { major: DLPACK_MAJOR_VERSION, minor: DLPACK_MINOR_VERSION };
        let flags = if is_writable { 0 } else { READ_ONLY } | if is_copy { IS_COPIED } else { 0 };
        let tensor =
            DLManagedTensorVersioned { version, manager_ctx, deleter: Some(delete_versioned), flags, dl_tensor };
        (NonNull::from(Box::leak(Box::new(tensor))).cast(), VERSIONED_NAMES[0])
    } else {
        let tensor = DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete_legacy) };
        (NonNull::from(Box::leak(Box::new(tensor))).cast(), LEGACY_NAMES[0])
    };
    // SAFETY: the tensor is of the kind that the name says, and the destructor deletes it unless a consumer has taken it.
    unsafe { PyCapsule::new_with_pointer_and_destructor(py, tensor, name, Some(destroy_capsule)) }
}
