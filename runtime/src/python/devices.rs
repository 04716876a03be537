//! Devices by the names that PyTorch gives them.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::gpu;
use crate::Device;

/// The object is a name, or anything that prints as one, as a `torch.device` does.
pub fn named(object: &Bound<PyAny>) -> PyResult<Device> {
    let name = object.str()?.to_string();
    let choice = || std::env::var("KERNELSMITH_DEVICE").ok().filter(|choice| !choice.is_empty());
    let name = if name == "auto" { choice().unwrap_or(name) } else { name };
    match name.as_str() {
        "auto" => Ok(gpu::open(object.py(), 0).unwrap_or_else(|_| Device::cpu())),
        "cpu" => Ok(Device::cpu()),
        "cuda" => gpu::open(object.py(), 0),
        _ => match name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
            Some(ordinal) => gpu::open(object.py(), ordinal),
            None => Err(PyValueError::new_err(format!("the device is {name:?}; it must be auto, cpu, cuda or cuda:N"))),
        },
    }
}

/// "cpu", or a name such as "cuda:0".
pub fn name_of(device: &Device) -> PyResult<String> {
    Ok(gpu::ordinal_of(device)?.map_or("cpu".into(), |ordinal| format!("cuda:{ordinal}")))
}
