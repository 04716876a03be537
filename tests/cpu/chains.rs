//! A sum down the columns, of terms that depend on a sum along each row. The CPU reads such a matrix once.

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::arrays::*;

#[elementwise]
fn product(a: f64, b: f64) -> f64 {
    a * b
}

#[reduction(identity = 0.0)]
fn total(a: f64, b: f64) -> f64 {
    a + b
}

#[test]
fn a_chain_that_folds_its_rows_keeps_the_order() -> Result<()> {
    // The number of threads decides whether a chain gains, so it is fixed.
    let threads = rayon::ThreadPoolBuilder::new().num_threads(2).build().expect("two threads");
    threads.install(|| {
        // The second shape has a tile of three rows after a whole one.
        for shape in [[1001, 2100], [4099, 520]] {
            let mut cases = Cases::new(1);
            let (matrix, vector) = (cases.dense::<f64>(&shape)?, cases.dense::<f64>(&shape[1..])?);
            let along_rows = total::on(product::on(&matrix, &vector)).keep_axis(1);
            let down_columns = total::on(product::on(along_rows, &matrix)).axis(0);
            assert!(down_columns.explain()?.contains("chain"), "{}", down_columns.explain()?);
            agrees(down_columns, shape);
        }
        Ok(())
    })
}
