//! What is done to each field of a record, for each length of tuple.

use kernelsmith::prelude::*;
use kernelsmith::{Result, Value};

/// The element types of a record's fields: a tuple of 1 to 12 [`Element`]s, such as `(u8, f32, bool)` or `(f32,)`.
/// This trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the record of a replay buffer",
    label = "expected a tuple of 1 to 12 element types, such as `(u8, f32)` or `(f32,)`"
)]
pub trait Record: Fields {}

/// Users cannot name it, which seals [`Record`].
pub trait Fields: Value {
    const FIELDS: usize;

    fn zeros(device: &Device, rows: usize, row_shapes: &[&[usize]]) -> Result<Self::Arrays>;

    fn shapes(records: Expr<Self>) -> Result<Vec<Vec<usize>>>;

    /// Computes the slots, and copies their rows, in one launch.
    fn take(records: &Self::Arrays, slots: Expr<usize>) -> Result<(Array<usize>, Self::Arrays)>;
}

/// Each field's rows are flattened, so that one kernel serves fields of every rank.
fn flattened<T: Element>(field: &Array<T>) -> Result<ArrayView<'_, T>> {
    field.reshape([field.shape()[0], field.shape()[1..].iter().product()])
}

fn shaped_like<T: Element>(flat: Array<T>, field: &Array<T>) -> Result<Array<T>> {
    let shape = [&flat.shape()[..1], &field.shape()[1..]].concat();
    flat.into_shape(shape)
}

macro_rules! record {
    ($(($element:ident $field:ident $index:tt))*) => {
        impl<$($element: Element),*> Record for ($($element,)*) {}

        impl<$($element: Element),*> Fields for ($($element,)*) {
            const FIELDS: usize = [$($index),*].len();

            fn zeros(device: &Device, rows: usize, row_shapes: &[&[usize]]) -> Result<Self::Arrays> {
                Ok(($(device.zeros([&[rows], row_shapes[$index]].concat())?,)*))
            }

            fn shapes(records: Expr<Self>) -> Result<Vec<Vec<usize>>> {
                let fields = records.unzip();
                Ok(vec![$(fields.$index.shape()?.to_vec()),*])
            }

            fn take(records: &Self::Arrays, slots: Expr<usize>) -> Result<(Array<usize>, Self::Arrays)> {
                #[gather]
                #[allow(clippy::too_many_arguments, clippy::type_complexity, reason = "one for each field")]
                fn take_record<$($element: Element),*>(
                    slot: usize,
                    $($field: View<$element, 2>),*
                ) -> (usize, ($(View<$element, 1>,)*)) {
                    (slot, ($($field.at([slot]),)*))
                }
                let (slots, flat) = take_record::on(slots, $(flattened(&records.$index)?),*).run()?;
                Ok((slots, ($(shaped_like(flat.$index, &records.$index)?,)*)))
            }
        }
    };
}

macro_rules! records {
    ([$($done:tt)*] $next:tt $($rest:tt)*) => {
        record!($($done)* $next);
        records!([$($done)* $next] $($rest)*);
    };
    ([$($done:tt)*]) => {};
}

records!([] (A field0 0) (B field1 1) (C field2 2) (D field3 3) (E field4 4) (F field5 5) (G field6 6) (H field7 7)
    (I field8 8) (J field9 9) (K field10 10) (L field11 11));
