//! What an array's class offers besides `__dlpack__`: DLPack's table of C functions, and PyTorch's lazy flags.

use std::ptr::{NonNull, null_mut};

use dlpack_ffi::{DLDevice, DLManagedTensorVersioned, DLPACK_MAJOR_VERSION, DLPackExchangeAPI};
use pyo3::exceptions::PyBufferError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyDict};

#[derive(Clone, Copy)]
pub struct Producer {
    table: Option<&'static DLPackExchangeAPI>,
    /// Whether its arrays can stand for other values than their memory holds, as PyTorch's can.
    has_flags: bool,
    /// Whether it is NumPy's class of masked arrays.
    has_mask: bool,
}

impl Producer {
    /// Looking for an attribute that is missing takes as long as a small kernel does, so each class is asked once.
    pub fn of(object: &Bound<PyAny>) -> PyResult<Self> {
        static KNOWN: PyOnceLock<Py<PyDict>> = PyOnceLock::new();
        let (py, class) = (object.py(), object.get_type());
        let known = KNOWN.get_or_init(py, || PyDict::new(py).unbind()).bind(py);
        let (address, has_flags, has_mask): (usize, bool, bool) = match known.get_item(&class)? {
            Some(entry) => entry.extract()?,
            None => {
                let address = table_of(&class).map_or(0, |table| table.as_ptr() as usize);
                let entry = (address, class.hasattr("is_neg")?, class.hasattr("harden_mask")?);
                known.set_item(&class, entry).map(|()| entry)?
            }
        };
        // SAFETY: it is null, or is from `table_of`, and DLPack has a table live for as long as the process does.
        Ok(Self { table: unsafe { (address as *const DLPackExchangeAPI).as_ref() }, has_flags, has_mask })
    }

    /// DLPack would lose these flags. PyTorch's own `__dlpack__` overlooks the last, and its table all three.
    pub fn require_plain(self, object: &Bound<PyAny>) -> PyResult<()> {
        let py = object.py();
        let problem = match () {
            () if self.has_mask => "it has a mask, which kernels would ignore; call `filled`",
            () if !self.has_flags => return Ok(()),
            () if object.getattr(intern!(py, "requires_grad"))?.is_truthy()? => {
                "it requires a gradient, which kernels do not compute; call `detach`"
            }
            () if object.call_method0(intern!(py, "is_conj"))?.is_truthy()? => {
                "it is conjugated lazily; call `resolve_conj`"
            }
            () if object.call_method0(intern!(py, "is_neg"))?.is_truthy()? => {
                "it is negated lazily; call `resolve_neg`"
            }
            () => return Ok(()),
        };
        Err(PyBufferError::new_err(problem))
    }

    /// Tells PyTorch that a tensor is being changed, so that it refuses a gradient that needs the old values.
    pub fn note_write(self, object: &Bound<PyAny>) -> PyResult<()> {
        static INCREMENT: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        if self.has_flags {
            INCREMENT.import(object.py(), "torch.autograd.graph", "increment_version")?.call1((object,))?;
        }
        Ok(())
    }

    /// The object's tensor, with no stream ordered. The caller must call its deleter. This is several times as fast as
    /// `__dlpack__`, which is left to explain any failure.
    pub fn tensor(self, object: &Bound<PyAny>) -> Option<NonNull<DLManagedTensorVersioned>> {
        let (export, mut tensor) = (self.table?.managed_tensor_from_py_object_no_sync?, null_mut());
        // SAFETY: the object is of the class that the table came from, and the GIL is held.
        let code = unsafe { export(object.as_ptr().cast(), &raw mut tensor) };
        drop(PyErr::take(object.py()));
        NonNull::new(tensor).filter(|_| code == 0)
    }

    /// The stream on which the library is working now. The legacy default stream may be 0.
    pub fn stream(self, py: Python, device: DLDevice) -> Option<u64> {
        let (ask, mut stream) = (self.table?.current_work_stream?, null_mut());
        // SAFETY: the pointer is to a live handle, and the GIL is held.
        let code = unsafe { ask(device.device_type, device.device_id, &raw mut stream) };
        drop(PyErr::take(py));
        (code == 0).then_some(stream as u64)
    }
}

fn table_of(class: &Bound<PyAny>) -> Option<NonNull<DLPackExchangeAPI>> {
    let capsule = class.getattr("__dlpack_c_exchange_api__").ok()?.cast_into::<PyCapsule>().ok()?;
    let table = capsule.pointer_checked(Some(c"dlpack_exchange_api")).ok()?.cast::<DLPackExchangeAPI>();
    // SAFETY: a capsule of that name holds a table, whose header every version has.
    (unsafe { (*table.as_ptr()).header.version.major } == DLPACK_MAJOR_VERSION).then_some(table)
}
