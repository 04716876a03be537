//! Distances between rows, and nearest neighbours.

use kernelsmith::Device;
use kernelsmith::python::library::{Argument, Held, call, deliver};
use kernelsmith::python::run;
use kernelsmith_kernels::distance;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Object, Out};

const METRICS: [&str; 4] = ["euclidean", "sqeuclidean", "cityblock", "cosine"];

fn tables<'py>(function: &'static str, queries: &Object<'py>, points: &Object<'py>) -> PyResult<[Argument<'py>; 2]> {
    let queries = Argument::array(function, "queries", queries)?;
    let points = Argument::array(function, "points", points)?;
    points.require_device_of(&queries).map(|()| [queries, points])
}

/// The distance from each query to each point, as `scipy.spatial.distance.cdist` gives it.
///
/// Shapes (m, d) and (n, d) give (m, n). The metric is "euclidean", "sqeuclidean", "cityblock" or "cosine".
#[pyfunction]
#[pyo3(signature = (queries, points, metric = "euclidean", *, out = None))]
pub fn distances<'py>(
    py: Python<'py>,
    queries: &Object<'py>,
    points: &Object<'py>,
    metric: &str,
    out: Out<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(|| {
        let [queries, points] = tables("distances", queries, points)?;
        by_float!(queries, |T| {
            let (queries, points) = (queries.expr::<T>()?, points.expr()?);
            let all = match metric {
                "euclidean" => distance::euclidean(queries, points),
                "sqeuclidean" => distance::squared_euclidean(queries, points),
                "cityblock" => distance::manhattan(queries, points),
                "cosine" => distance::cosine(queries, points),
                _ => {
                    return Err(PyValueError::new_err(format!(
                        "`metric` is {metric:?}, and must be one of {METRICS:?}"
                    )));
                }
            };
            deliver(py, "distances", all, out)
        })
    })
}

/// The Euclidean distances and the indices of each query's `k` nearest points, nearest first.
///
/// Shapes (m, d) and (n, d) give two arrays of shape (m, k). Ties go to the lowest index. The whole table of distances is
/// never stored.
#[pyfunction]
#[pyo3(signature = (queries, points, k, *, out = None))]
pub fn nearest<'py>(
    py: Python<'py>,
    queries: &Object<'py>,
    points: &Object<'py>,
    k: usize,
    out: Out<'_, 'py>,
) -> PyResult<Object<'py>> {
    call(|| {
        let [queries, points] = tables("nearest", queries, points)?;
        by_float!(queries, |T| deliver(py, "nearest", distance::nearest(queries.expr::<T>()?, points.expr()?, k), out))
    })
}

enum Metric {
    Single(distance::Mahalanobis<f32>),
    Double(distance::Mahalanobis<f64>),
}

impl From<distance::Mahalanobis<f32>> for Metric {
    fn from(metric: distance::Mahalanobis<f32>) -> Self {
        Self::Single(metric)
    }
}

impl From<distance::Mahalanobis<f64>> for Metric {
    fn from(metric: distance::Mahalanobis<f64>) -> Self {
        Self::Double(metric)
    }
}

/// Points that are ready for queries by the distance sqrt((x - y) S (x - y)), where S is an inverse covariance.
///
/// The points have shape (n, d), and S has shape (d, d) and may be on any device. Both are read once, here. S may be
/// singular, but must have no negative eigenvalue.
#[pyclass(module = "kernelsmith", frozen)]
pub struct Mahalanobis {
    metric: Held<Metric>,
    device: Device,
}

impl Mahalanobis {
    fn queries<'py>(&self, function: &'static str, queries: &Object<'py>) -> PyResult<Argument<'py>> {
        let queries = Argument::array(function, "queries", queries)?;
        queries.require_device("points", &self.device).map(|()| queries)
    }
}

#[pymethods]
impl Mahalanobis {
    #[new]
    fn new(py: Python, points: &Object, inverse_covariance: &Object) -> PyResult<Self> {
        call(|| {
            let points = Argument::array("Mahalanobis", "points", points)?;
            let matrix = Argument::array("Mahalanobis", "inverse_covariance", inverse_covariance)?;
            by_float!(points, |T| {
                let (points, matrix) = (points.view::<T>()?, matrix.view()?);
                let metric = run(py, || distance::Mahalanobis::new(&points, &matrix))?;
                Ok(Self { metric: Held::new(metric.into()), device: points.device().clone() })
            })
        })
    }

    /// The distance from each query to each point. Queries of shape (m, d) give (m, n).
    #[pyo3(signature = (queries, *, out = None))]
    fn distances<'py>(&self, py: Python<'py>, queries: &Object<'py>, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
        call(|| match (&*self.metric, self.queries("distances", queries)?) {
            (Metric::Single(metric), queries) => deliver(py, "distances", metric.distances(queries.expr()?), out),
            (Metric::Double(metric), queries) => deliver(py, "distances", metric.distances(queries.expr()?), out),
        })
    }

    /// As `kernelsmith.nearest`, by this distance.
    #[pyo3(signature = (queries, k, *, out = None))]
    fn nearest<'py>(&self, queries: &Object<'py>, k: usize, out: Out<'_, 'py>) -> PyResult<Object<'py>> {
        let py = queries.py();
        call(|| match (&*self.metric, self.queries("nearest", queries)?) {
            (Metric::Single(metric), queries) => deliver(py, "nearest", metric.nearest(queries.expr()?, k), out),
            (Metric::Double(metric), queries) => deliver(py, "nearest", metric.nearest(queries.expr()?, k), out),
        })
    }
}
