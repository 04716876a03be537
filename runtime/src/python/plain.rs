//! Python's numbers, tuples and dicts as the plain values of kernels.
//!
//! As in NumPy, a Python number has no dtype of its own, and takes its parameter's. A NumPy float must have that dtype
//! already. Nothing becomes an integer unless it is one.

use half::{bf16, f16};
use kernelsmith_codegen::types::{Constant, Enum, Field, Scalar, Type};
use pyo3::exceptions::{PyOverflowError, PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyComplex, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::dtype::{Dtype, Shown};
use super::errors::{Name, class_name};
use crate::ground::bytes::{self, Bytes};

pub fn bytes_of(object: &Bound<PyAny>, ty: &Type, name: Name) -> PyResult<Bytes> {
    let mut bits = Vec::new();
    push_bits(object, ty, name, &mut bits)?;
    Ok(written(ty, &bits))
}

/// The value that `zeros` fills an array with.
pub fn zero(ty: &Type) -> Bytes {
    written(ty, &Constant::zero(ty.clone()).bits)
}

fn written(ty: &Type, bits: &[u64]) -> Bytes {
    let mut bytes = Bytes::zeroed(ty.size());
    ty.write_scalars(0, &mut bits.iter(), bytes.as_mut_slice());
    bytes
}

/// The dtype of a NumPy scalar.
fn stated_type(object: &Bound<PyAny>) -> Option<Type> {
    let name = object.getattr(intern!(object.py(), "dtype")).and_then(|dtype| dtype.getattr("name")).ok()?;
    Dtype::named(&name.extract::<String>().ok()?).map(Dtype::ty)
}

/// The type that NumPy would give a number, where no parameter says what is wanted.
pub fn natural_type(object: &Bound<PyAny>) -> Option<Type> {
    match () {
        () if object.is_exact_instance_of::<PyFloat>() => Some(Type::Scalar(Scalar::F64)),
        () if object.is_exact_instance_of::<PyBool>() => Some(Type::BOOL),
        () if object.is_instance_of::<PyInt>() => Some(Type::Scalar(Scalar::I64)),
        () if object.is_exact_instance_of::<PyComplex>() => Some(Type::Complex(Scalar::F64)),
        () => stated_type(object),
    }
}

fn mismatch(object: &Bound<PyAny>, wanted: &str, name: Name) -> PyErr {
    let is_list = object.is_instance_of::<PyList>();
    let advice = if is_list { "make an array of it with `numpy.asarray`" } else { "nothing is converted for you" };
    PyTypeError::new_err(format!(
        "{name} takes {wanted}, and was given a value of type {}; {advice}",
        class_name(object)
    ))
}

fn push_bits(object: &Bound<PyAny>, ty: &Type, name: Name, bits: &mut Vec<u64>) -> PyResult<()> {
    match ty {
        Type::Scalar(_) | Type::Complex(_) => push_number(object, ty, name, bits),
        Type::Enum(definition) => push_variant(object, definition, name, bits),
        Type::Struct(definition) if let Ok(entries) = object.cast::<PyDict>() => {
            let fields = &definition.fields;
            let values: Vec<_> = fields.iter().filter_map(|field| entries.get_item(field.name).ok()?).collect();
            if values.len() != fields.len() || entries.len() != fields.len() {
                let (names, given) = (Vec::from_iter(fields.iter().map(|field| field.name)), entries.keys());
                return Err(PyTypeError::new_err(format!("{name} needs the keys {names:?}, and was given {given}")));
            }
            push_fields(&values, fields, name, bits)
        }
        _ => {
            let types = ty.members();
            let members = items(object).filter(|members| members.len() == types.len());
            let wanted = || format!("{}, or a tuple of the {} members of one `{ty}`", Shown(ty), types.len());
            let members = members.ok_or_else(|| mismatch(object, &wanted(), name))?;
            members.iter().zip(&types).try_for_each(|(member, ty)| push_bits(member, ty, name, bits))
        }
    }
}

/// The items of a tuple or a list.
pub fn items<'py>(object: &Bound<'py, PyAny>) -> Option<Vec<Bound<'py, PyAny>>> {
    let of_tuple = object.cast::<PyTuple>().ok().map(|tuple| tuple.iter().collect());
    of_tuple.or_else(|| object.cast::<PyList>().ok().map(|list| list.iter().collect()))
}

fn push_fields(values: &[Bound<PyAny>], fields: &[Field], name: Name, bits: &mut Vec<u64>) -> PyResult<()> {
    values.iter().zip(fields).try_for_each(|(value, field)| push_bits(value, &field.ty, name, bits))
}

/// A variant is its name, or a tuple of its name and its fields. An `Option` is `None` or its payload.
fn push_variant(object: &Bound<PyAny>, definition: &Enum, name: Name, bits: &mut Vec<u64>) -> PyResult<()> {
    let names = Vec::from_iter(definition.variants.iter().map(|variant| variant.name));
    let (held, values) = if names == ["None", "Some"] {
        if object.is_none() { (0, Vec::new()) } else { (1, vec![object.clone()]) }
    } else {
        let mut values = items(object).filter(|items| !items.is_empty()).unwrap_or_else(|| vec![object.clone()]);
        let first = values.remove(0);
        let text = first.cast::<PyString>().map_err(|_| mismatch(object, &format!("one of {names:?}"), name))?;
        let held = names.iter().position(|known| text == *known);
        let unknown = || PyValueError::new_err(format!("{name} takes one of {names:?}, and was given {first:?}"));
        (held.ok_or_else(unknown)?, values)
    };
    let count = definition.variants[held].fields.len();
    if values.len() != count {
        let variant = names[held];
        return Err(PyTypeError::new_err(format!("{name} needs a tuple of {variant:?} and its {count} fields")));
    }
    bits.push(held as u64);
    for (index, variant) in definition.variants.iter().enumerate() {
        if index == held {
            push_fields(&values, &variant.fields, name, bits)?;
        } else {
            bits.extend(variant.fields.iter().flat_map(|field| field.ty.scalars()).map(|_| 0));
        }
    }
    Ok(())
}

fn push_number(object: &Bound<PyAny>, ty: &Type, name: Name, bits: &mut Vec<u64>) -> PyResult<()> {
    let natural = natural_type(object);
    let is_integer = natural.as_ref().and_then(Type::scalar).is_some_and(Scalar::is_integer);
    let is_weak_real = object.is_exact_instance_of::<PyFloat>() || is_integer && object.is_instance_of::<PyInt>();
    let is_same = natural.as_ref() == Some(ty);
    let too_large = || PyOverflowError::new_err(format!("{name} takes {}, which cannot hold {object}", Shown(ty)));
    let float = |scalar: Scalar, value: PyResult<f64>| {
        let value = value.map_err(|_| too_large())?;
        let rounded = match scalar {
            Scalar::F16 => f16::from_f64(value).to_bits().into(),
            Scalar::Bf16 => bf16::from_f64(value).to_bits().into(),
            Scalar::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        };
        let overflows = value.is_finite() && bytes::float(scalar, rounded).is_some_and(f64::is_infinite);
        if overflows { Err(too_large()) } else { Ok(rounded) }
    };
    match *ty {
        Type::Scalar(Scalar::Bool) if is_same => bits.push(object.is_truthy()?.into()),
        Type::Scalar(scalar) if scalar.is_integer() && is_integer => {
            let ((least, greatest), value) = (scalar.range(), object.extract::<i64>().map(i128::from));
            let value = value.or_else(|_| object.extract::<u64>().map(i128::from)).ok();
            bits.push(value.filter(|value| (least..=greatest).contains(value)).ok_or_else(too_large)? as u64);
        }
        Type::Scalar(scalar) if scalar.infinity().is_some() && (is_same || is_weak_real) => {
            bits.push(float(scalar, object.extract())?);
        }
        Type::Complex(scalar) if is_same || is_weak_real || object.is_exact_instance_of::<PyComplex>() => {
            for part in ["real", "imag"] {
                bits.push(float(scalar, object.getattr(part)?.extract())?);
            }
        }
        _ => return Err(mismatch(object, &Shown(ty).to_string(), name)),
    }
    Ok(())
}
