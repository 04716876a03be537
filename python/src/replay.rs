//! Replay buffers whose fields are known only at run time. `kernelsmith.ReplayBuffer` is their public form.
//!
//! Each field is kept as rows of bytes. A record is padded with empty fields to one of a few lengths, so that few
//! kernels are compiled, and a batch is still drawn in one launch.

use kernelsmith::python::library::{self, Argument, Field, Held, call};
use kernelsmith::python::run;
use kernelsmith::{Array, Device, Expr, Result};
use kernelsmith_kernels::random::Key;
use kernelsmith_kernels::replay::{PrioritizedReplayBuffer, Record, ReplayBuffer};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::Object;
use crate::random::{Keys, dtype_name, shape_of};

type Rows = Expr<'static, u8>;

/// A tuple of bytes, as a list.
trait Bytes: Record {
    const LENGTH: usize;

    fn joined(fields: &[Rows]) -> Expr<'static, Self>;
    fn listed(arrays: Self::Arrays) -> Vec<Array<u8>>;
    fn borrowed(arrays: &Self::Arrays) -> Vec<&Array<u8>>;
}

macro_rules! bytes {
    ($($index:tt $byte:ty)*) => {
        impl Bytes for ($($byte,)*) {
            const LENGTH: usize = [$($index),*].len();

            fn joined(fields: &[Rows]) -> Expr<'static, Self> {
                Expr::new(($(fields[$index].clone(),)*))
            }

            fn listed(arrays: Self::Arrays) -> Vec<Array<u8>> {
                vec![$(arrays.$index),*]
            }

            fn borrowed(arrays: &Self::Arrays) -> Vec<&Array<u8>> {
                vec![$(&arrays.$index),*]
            }
        }
    };
}

bytes!(0 u8 1 u8 2 u8 3 u8 4 u8 5 u8);
bytes!(0 u8 1 u8 2 u8 3 u8 4 u8 5 u8 6 u8 7 u8 8 u8 9 u8 10 u8 11 u8);
type Short = (u8, u8, u8, u8, u8, u8);
type Long = (u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8, u8);

struct Drawn {
    fields: Vec<Array<u8>>,
    slots: Array<usize>,
    weights: Option<Array<f32>>,
}

trait Buffer: Send {
    fn len(&self) -> Result<usize>;
    fn records(&self) -> Vec<&Array<u8>>;
    fn insert(&mut self, fields: Vec<Rows>) -> Result<()>;
    /// Only a buffer that has priorities heeds `beta`.
    fn sample(&self, size: usize, beta: f64, key: Key) -> Result<Drawn>;
    fn update_priorities(&mut self, slots: Expr<usize>, priorities: Expr<f32>) -> Result<()>;
}

enum Either<R: Record> {
    Uniform(ReplayBuffer<R>),
    Prioritized(PrioritizedReplayBuffer<R>),
}

impl<R: Bytes<Arrays: Send>> Either<R> {
    fn boxed(device: &Device, capacity: usize, fields: &[Field], alpha: Option<f64>) -> Result<Box<dyn Buffer>> {
        let widths = Vec::from_iter((0..R::LENGTH).map(|index| [fields.get(index).map_or(0, Field::bytes)]));
        let shapes = Vec::from_iter(widths.iter().map(|width| &width[..]));
        Ok(Box::new(match alpha {
            None => Self::Uniform(ReplayBuffer::new(device, capacity, &shapes)?),
            Some(alpha) => Self::Prioritized(PrioritizedReplayBuffer::new(device, capacity, &shapes, alpha)?),
        }))
    }

    fn ring(&self) -> &ReplayBuffer<R> {
        match self {
            Self::Uniform(ring) => ring,
            Self::Prioritized(buffer) => buffer.buffer(),
        }
    }
}

impl<R: Bytes<Arrays: Send>> Buffer for Either<R> {
    fn len(&self) -> Result<usize> {
        self.ring().len()
    }

    fn records(&self) -> Vec<&Array<u8>> {
        R::borrowed(self.ring().records())
    }

    fn insert(&mut self, mut fields: Vec<Rows>) -> Result<()> {
        fields.resize(R::LENGTH, fields[0].slice_axis(1, ..0));
        match self {
            Self::Uniform(ring) => ring.insert(R::joined(&fields)),
            Self::Prioritized(buffer) => buffer.insert(R::joined(&fields)),
        }
    }

    fn sample(&self, size: usize, beta: f64, key: Key) -> Result<Drawn> {
        let (records, slots, weights) = match self {
            Self::Uniform(ring) => ring.sample(size, key).map(|batch| (batch.records, batch.slots, None))?,
            Self::Prioritized(buffer) => {
                buffer.sample(size, beta, key).map(|batch| (batch.records, batch.slots, Some(batch.weights)))?
            }
        };
        Ok(Drawn { fields: R::listed(records), slots, weights })
    }

    fn update_priorities(&mut self, slots: Expr<usize>, priorities: Expr<f32>) -> Result<()> {
        match self {
            Self::Uniform(_) => Err(kernelsmith::Error::argument("this buffer has no priorities")),
            Self::Prioritized(buffer) => buffer.update_priorities(slots, priorities),
        }
    }
}

#[pyclass(frozen)]
pub struct Ring {
    /// It is locked only while the GIL is free, so the two cannot wait for each other.
    buffer: Held<Mutex<Box<dyn Buffer>>>,
    names: Vec<String>,
    fields: Vec<Field>,
    keys: Keys,
    device: Device,
}

impl Ring {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut dyn Buffer) -> Result<T> + Send) -> PyResult<T> {
        self.device()?;
        library::require_no_step(py, "a replay buffer", "use it before or after the loop")?;
        run(py, || work(&mut **self.buffer.lock()))
    }

    fn arrays<'py>(&self, py: Python<'py>, rows: Vec<Array<u8>>) -> PyResult<Vec<Object<'py>>> {
        self.fields.iter().zip(rows).map(|(field, rows)| field.array(py, rows)).collect()
    }
}

#[pymethods]
impl Ring {
    /// Each field is its name, its dtype and its shape.
    #[new]
    fn new(
        py: Python,
        capacity: usize,
        fields: Vec<(String, Object, Object)>,
        alpha: Option<f64>,
        device: Device,
        seed: Option<u64>,
    ) -> PyResult<Self> {
        let names = fields.iter().map(|(name, ..)| name.clone()).collect();
        let fields = fields.iter().map(|(_, dtype, shape)| Field::new(&dtype_name(dtype)?, shape_of(shape)?));
        let fields = fields.collect::<PyResult<Vec<_>>>()?;
        let make = match fields.len() {
            1..=Short::LENGTH => Either::<Short>::boxed,
            count if (1..=Long::LENGTH).contains(&count) => Either::<Long>::boxed,
            count => return Err(PyValueError::new_err(format!("`fields` must have 1 to 12 entries, and has {count}"))),
        };
        let buffer = Held::new(Mutex::new(run(py, || make(&device, capacity, &fields, alpha))?));
        Ok(Self { buffer, names, fields, keys: Keys::new(py, seed)?, device })
    }

    #[getter]
    fn device(&self) -> PyResult<String> {
        library::device_name(&self.device)
    }

    fn __len__(&self, py: Python) -> PyResult<usize> {
        self.with(py, |buffer| buffer.len())
    }

    /// There is a value for each field, in their order.
    fn insert(&self, py: Python, values: Vec<Object>, is_single: bool) -> PyResult<()> {
        call(|| {
            let (function, mut batches) = (if is_single { "add" } else { "extend" }, Vec::<Rows>::new());
            for ((name, field), value) in self.names.iter().zip(&self.fields).zip(&values) {
                batches.push(Argument::new(function, name, value)?.rows_of_bytes(field, is_single, &self.device)?);
                let (first, count) = (batches[0].shape()?[0], batches[batches.len() - 1].shape()?[0]);
                if count != first {
                    let message =
                        format!("`{name}` of `{function}` has {count} rows, and `{}` has {first}", self.names[0]);
                    return Err(PyValueError::new_err(message));
                }
            }
            self.with(py, |buffer| buffer.insert(batches.clone()))
        })
    }

    /// Gives the fields, the slots and any weights.
    fn sample<'py>(
        &self,
        py: Python<'py>,
        size: usize,
        beta: f64,
    ) -> PyResult<(Vec<Object<'py>>, Object<'py>, Option<Array<f32>>)> {
        call(|| {
            let key = self.keys.next(py)?;
            let Drawn { fields, slots, weights } = self.with(py, |buffer| buffer.sample(size, beta, key))?;
            Ok((self.arrays(py, fields)?, library::indices(py, slots)?, weights))
        })
    }

    /// A copy of the filled slots.
    fn records<'py>(&self, py: Python<'py>) -> PyResult<Vec<Object<'py>>> {
        let copies = self.with(py, |buffer| {
            let filled = buffer.len()?;
            buffer.records().iter().map(|field| field.slice_axis(0, ..filled)?.to_array()).collect()
        });
        call(|| self.arrays(py, copies?))
    }

    fn update_priorities(&self, py: Python, slots: &Object, priorities: &Object) -> PyResult<()> {
        call(|| {
            let argument = |name, object| Argument::array("update_priorities", name, object)?.moved_to(&self.device);
            let (slots, priorities) =
                (argument("slots", slots)?.indices()?, argument("priorities", priorities)?.expr()?);
            self.with(py, |buffer| buffer.update_priorities(slots.clone(), priorities.clone()))
        })
    }
}
