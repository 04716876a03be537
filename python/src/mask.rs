//! Tables of masks. `kernelsmith.Masks` is their public form.

use kernelsmith::python::library::{Argument, Held, call, deliver};
use kernelsmith::python::run;
use kernelsmith::{Device, Error, Expr};
use kernelsmith_kernels::mask::{Format, Masks};
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;

use crate::{Object, Out};

#[pyclass(frozen)]
pub struct MaskTable {
    masks: Held<Masks>,
    device: Device,
}

fn format(storage: &str) -> PyResult<Format> {
    match storage {
        "packed" => Ok(Format::Packed),
        "sparse" => Ok(Format::Sparse),
        _ => Err(PyValueError::new_err(format!("`storage` is {storage:?}, and must be \"packed\" or \"sparse\""))),
    }
}

fn table_and_mask(shape: &[usize], table_rank: usize) -> PyResult<(&[usize], &[usize])> {
    shape.split_at_checked(table_rank).filter(|_| table_rank > 0).ok_or_else(|| {
        PyValueError::new_err(format!("`table_rank` is {table_rank}, and must count 1 or more of the axes {shape:?}"))
    })
}

/// The row-major place of some coordinates.
fn place(coordinates: &[i64], shape: &[usize]) -> Option<usize> {
    coordinates.iter().zip(shape).try_fold(0usize, |place, (coordinate, length)| {
        place.checked_mul(*length)?.checked_add(usize::try_from(*coordinate).ok().filter(|at| at < length)?)
    })
}

#[pymethods]
impl MaskTable {
    #[staticmethod]
    fn of_dense(
        py: Python,
        dense: &Object,
        table_rank: usize,
        storage: &str,
        device: Option<Device>,
    ) -> PyResult<Self> {
        call(|| {
            let (dense, format) = (Argument::array("Masks", "masks", dense)?.view::<bool>()?, format(storage)?);
            let (table, mask) = table_and_mask(dense.shape(), table_rank)?;
            let (device, area) = (device.unwrap_or_else(|| dense.device().clone()), mask.iter().product::<usize>());
            let masks = run(py, || {
                let cells = dense.host_slice()?;
                Masks::from_cells(&device, format, table, mask, |number| {
                    cells[number * area..][..area]
                        .iter()
                        .enumerate()
                        .filter_map(|(cell, is_set)| is_set.then_some(cell))
                })
            });
            Ok(Self { masks: Held::new(masks?), device })
        })
    }

    #[staticmethod]
    fn of_cells(
        cells: &Object,
        shape: Vec<usize>,
        table_rank: usize,
        storage: &str,
        device: Option<Device>,
    ) -> PyResult<Self> {
        call(|| {
            let (py, cells, format) =
                (cells.py(), Argument::array("Masks", "cells", cells)?.view::<i64>()?, format(storage)?);
            let (table, mask) = table_and_mask(&shape, table_rank)?;
            if !matches!(cells.shape(), [_, rank] if *rank == shape.len()) {
                let message = format!("`cells` must have shape (count, {}), and has {:?}", shape.len(), cells.shape());
                return Err(PyValueError::new_err(message));
            }
            let device = device.unwrap_or_else(|| cells.device().clone());
            let masks = run(py, || {
                let places = |cell: &[i64]| {
                    let places = place(&cell[..table_rank], table).zip(place(&cell[table_rank..], mask));
                    places.ok_or_else(|| {
                        Error::argument(format!("`cells` holds {cell:?}, which is outside shape {shape:?}"))
                    })
                };
                let mut places = cells.host_slice()?.chunks(shape.len()).map(places).collect::<Result<Vec<_>, _>>()?;
                places.sort_unstable();
                let mut rest = &places[..];
                Masks::from_cells(&device, format, table, mask, |number| {
                    let own = rest.iter().take_while(|(owner, _)| *owner == number).count();
                    rest.split_off(..own).unwrap_or_default().iter().map(|(_, cell)| *cell)
                })
            });
            Ok(Self { masks: Held::new(masks?), device })
        })
    }

    #[getter]
    fn shapes(&self) -> (&[usize], &[usize]) {
        (self.masks.table_shape(), self.masks.mask_shape())
    }

    #[getter]
    fn device(&self) -> PyResult<String> {
        kernelsmith::python::library::device_name(&self.device)
    }

    fn lookup<'py>(&self, py: Python<'py>, indices: Vec<Object<'py>>, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
        call(|| {
            let index = |index| {
                let index = Argument::new("lookup", "positions", index)?;
                index.require_device("masks", &self.device).and_then(|()| index.indices())
            };
            let (indices, table) = (indices.iter().map(index).collect::<PyResult<Vec<_>>>()?, self.masks.table_shape());
            fn found<'a, const N: usize>(masks: &'a Masks, indices: &[Expr<'a, usize>]) -> Expr<'a, bool> {
                masks.lookup::<usize, N>(std::array::from_fn(|axis| indices[axis].clone()))
            }
            let found = match indices.len() {
                count if count != table.len() => {
                    return Err(PyIndexError::new_err(format!("a table of shape {table:?} was given {count} indices")));
                }
                1 => found::<1>(&self.masks, &indices),
                2 => found::<2>(&self.masks, &indices),
                3 => found::<3>(&self.masks, &indices),
                4 => found::<4>(&self.masks, &indices),
                5 => found::<5>(&self.masks, &indices),
                _ => found::<6>(&self.masks, &indices),
            };
            deliver(py, "lookup", found, out)
        })
    }
}
