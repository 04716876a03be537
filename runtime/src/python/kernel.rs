//! The Python class of kernels.

use kernelsmith_codegen::types::Type;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyBool, PyDict, PyTuple};

use super::call::{Call, Signature};
use super::errors::Name;
use super::instance::{Instance, Instances, Pattern};
use super::nest::Nest;
use super::results::Results;
use super::{indexing, process, scatter};
use crate::graph::node::{Components, Node};
use crate::graph::pointwise;
use crate::graph::sequential::{Form, reduced};
use crate::ground::shape::broadcast_shapes;

const REDUCTION_OPTIONS: [&str; 3] = ["axis", "keepdims", "any_order"];

// It has no doc comment, because that would hide each kernel's own `__doc__`.
#[pyclass(name = "Kernel", module = "kernelsmith", frozen)]
pub struct PyKernel {
    instances: Vec<Instance>,
    /// Its last name is `out`.
    signature: Signature,
}

impl Instances {
    /// Instances of one name make one kernel, which picks among them by its arguments' dtypes.
    pub fn add_to(self, module: &Bound<PyModule>) -> PyResult<()> {
        for instance in self.0 {
            let name = instance.name.trim_start_matches("r#");
            let earlier = module.dict().get_item(name)?.and_then(|earlier| earlier.cast_into::<PyKernel>().ok());
            let mut instances = earlier.as_ref().map_or_else(Vec::new, |earlier| earlier.get().instances.clone());
            instances.push(instance);
            let kernel = PyKernel::new(module.py(), instances)?;
            if earlier.is_some() { module.setattr(name, kernel) } else { module.add(name, kernel) }?;
        }
        Ok(())
    }
}

impl PyKernel {
    fn new(py: Python, instances: Vec<Instance>) -> PyResult<Self> {
        let (first, last) = (&instances[0], &instances[instances.len() - 1]);
        let outline = |instance: &Instance| {
            let parameters = instance.parameters.iter();
            let kinds = parameters.map(|(name, ty)| (*name, Nest::of_type(ty), matches!(ty, Type::Window(..))));
            (instance.pattern, Vec::from_iter(kinds))
        };
        if outline(first) != outline(last) {
            return Err(PyTypeError::new_err(format!(
                "two kernels cannot be exported under one name: {first} and {last}"
            )));
        }
        let (required, is_reduction) = (first.parameters.len(), first.pattern == Pattern::Reduction);
        let own = first.parameters.iter().map(|(name, _)| keyword_for(py, name)).collect::<PyResult<Vec<_>>>()?;
        let names =
            own.into_iter().chain(REDUCTION_OPTIONS.into_iter().filter(|_| is_reduction)).chain(["out"]).collect();
        Ok(Self {
            signature: Signature { names, required, positional: required + usize::from(is_reduction) },
            instances,
        })
    }

    fn apply<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
        is_lazy: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, function) = (arguments.py(), self.__name__());
        let slots = self.signature.bind(function, arguments, keywords)?;
        let (out, options) = slots[self.signature.required..].split_last().expect("there is `out`");
        if is_lazy && out.is_some() {
            return Err(PyTypeError::new_err(format!("`{function}.on` computes nothing, so it takes no `out`")));
        }
        let call = Call::new(&self.instances, &slots)?;
        if is_lazy {
            call.require_no_foreign_work()?;
        }
        let (instance, (operands, edges)) = (call.instance, call.operands(py)?);
        let registered = (instance.register)()?;
        let roots = match instance.pattern {
            Pattern::Pointwise => pointwise::pointwise(registered, operands, edges).map(Node::all_components)?,
            Pattern::Pairwise => {
                pointwise::pairwise(registered, (instance.start)().into_iter().chain(operands).collect())?
                    .all_components()
            }
            Pattern::Reduction => {
                let [keeps, any_order] =
                    [1, 2].map(|index| options[index].as_ref().map_or(Ok(false), |flag| flag.extract::<bool>()));
                let (axes, keeps) = (axes(options[0].as_ref(), &domain(&operands), function)?, keeps?);
                let form = if options[0].is_none() && !keeps { Form::All } else { Form::Axes { axes: &axes, keeps } };
                reduced(registered, operands, (instance.start)(), form, any_order?)?
            }
        };
        let results = Results { function, roots, nest: &instance.result_nest, are_indices: false };
        if is_lazy { results.lazy(py) } else { results.deliver(py, out.as_ref(), &|object| call.known(object)) }
    }

    fn of_values<'py>(&self, method: &str, values: &Bound<'py, PyAny>) -> PyResult<Call<'_, 'py>> {
        if self.instances[0].pattern != Pattern::Reduction {
            return Err(PyTypeError::new_err(format!(
                "`{}` is no reduction, so it has no `{method}`",
                self.__name__()
            )));
        }
        Call::new(&self.instances, &[Some(values.clone())])
    }
}

/// A parameter whose name is taken in Python gets an underscore after it, as is the custom there.
fn keyword_for(py: Python, parameter: &'static str) -> PyResult<&'static str> {
    let name = parameter.trim_start_matches("r#");
    let is_taken = name == "out" || py.import("keyword")?.call_method1("iskeyword", (name,))?.is_truthy()?;
    Ok(if is_taken { format!("{name}_").leak() } else { name })
}

/// The shape that the members of a tuple broadcast to. If there is none, making the node gives the error.
fn domain(values: &Components) -> Vec<usize> {
    values.iter().fold(Vec::new(), |shape, one| broadcast_shapes(&shape, one.shape()).map_or(shape, |all| all.to_vec()))
}

/// One axis, a sequence of them, or by default all.
fn axes(given: Option<&Bound<PyAny>>, shape: &[usize], function: &str) -> PyResult<Vec<usize>> {
    let Some(given) = given else { return Ok((0..shape.len()).collect()) };
    if given.is_instance_of::<PyBool>() {
        return Err(PyTypeError::new_err(format!("`axis` of `{function}` takes integers, and was given a bool")));
    }
    let listed = given.extract().map(|axis| vec![axis]).or_else(|_| given.extract::<Vec<isize>>());
    let axes = listed.and_then(|axes| axes.into_iter().map(|axis| indexing::axis(axis, shape)).collect());
    axes.map_err(|error| Name { function, parameter: "axis" }.blame(given.py(), error))
}

#[pymethods]
impl PyKernel {
    #[pyo3(signature = (*arguments, **keywords))]
    fn __call__<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| self.apply(arguments, keywords, false))
    }

    /// Describes the call, and computes nothing. Passing the result to another kernel fuses the two.
    #[pyo3(signature = (*arguments, **keywords))]
    fn on<'py>(
        &self,
        arguments: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| self.apply(arguments, keywords, true))
    }

    /// A reduction's running result along one axis. With `exclusive`, element `i` leaves out the value at `i`.
    #[pyo3(signature = (values, axis = -1, *, exclusive = false, any_order = false, out = None))]
    fn scan<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        axis: isize,
        exclusive: bool,
        any_order: bool,
        out: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| {
            let (py, call) = (values.py(), self.of_values("scan", values)?);
            let (Instance { name, register, start, result_nest, .. }, (operands, _)) =
                (call.instance, call.operands(py)?);
            let form = Form::Scan { axis: indexing::axis(axis, &domain(&operands))?, exclusive };
            let roots = reduced(register()?, operands, start(), form, any_order)?;
            Results { function: name, roots, nest: result_nest, are_indices: false }
                .deliver(py, out, &|one| call.known(one))
        })
    }

    /// Combines each value with the target's element at its index, in order, as `numpy.add.at` does.
    /// The target is either `out`, which is changed in place, or `onto`, of which a changed copy is returned.
    #[pyo3(signature = (indices, values, *, out = None, onto = None, any_order = false))]
    fn scatter<'py>(
        &self,
        indices: &Bound<'py, PyAny>,
        values: &Bound<'py, PyAny>,
        out: Option<&Bound<'py, PyAny>>,
        onto: Option<&Bound<'py, PyAny>>,
        any_order: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        process::call(|| {
            let Some(target) = out.xor(onto) else {
                return Err(PyTypeError::new_err("`scatter` needs either `out` or `onto`, and not both"));
            };
            // The target's dtype picks the instance, since the values may be plain.
            let parameter = if out.is_some() { "out" } else { "onto" };
            let target_call = self.of_values("scatter", target).map(|call| call.renamed(parameter))?;
            let values = Call::new(std::slice::from_ref(target_call.instance), &[Some(values.clone())])?;
            let updates = scatter::Updates::new(indices, &values, any_order)?;
            if out.is_some() { updates.write(target, &target_call) } else { updates.onto(target.py(), &target_call) }
        })
    }

    #[getter]
    fn __name__(&self) -> &'static str {
        self.instances[0].name
    }

    #[getter]
    fn __doc__(&self, py: Python) -> PyResult<String> {
        let text = py.import("inspect")?.call_method1("cleandoc", (format!("\n{}", self.instances[0].doc),))?;
        let signatures: Vec<_> = self.instances.iter().map(Instance::to_string).collect();
        Ok(format!("{}\n\n{text}", signatures.join("\n")).trim_end().into())
    }

    #[getter]
    fn __signature__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (inspect, Signature { names, required, positional }) = (py.import("inspect")?, &self.signature);
        let (class, optional) = (inspect.getattr("Parameter")?, [("default", py.None())].into_py_dict(py)?);
        let parameter = |(index, name): (usize, &&str)| {
            let kind = class.getattr(if index < *positional { "POSITIONAL_OR_KEYWORD" } else { "KEYWORD_ONLY" })?;
            class.call((*name, kind), (index >= *required).then_some(&optional))
        };
        inspect.call_method1("Signature", (names.iter().enumerate().map(parameter).collect::<PyResult<Vec<_>>>()?,))
    }

    fn __repr__(&self) -> String {
        format!("<kernel {}>", Vec::from_iter(self.instances.iter().map(Instance::to_string)).join("; "))
    }
}
