//! Whether rustc's build checks an operation for overflow, when crates differ in their `overflow-checks`.

use super::{Lowered, Lowerer, unsupported};
use crate::operations::{Form, Operation};
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    /// Whether rustc's build checks this operation for overflow.
    ///
    /// Code from std takes the setting of the crate that compiles it, which is the caller's. The user's own operators
    /// are checked only if both the function's crate and the caller's have the setting. `accumulates` tells whether the
    /// operation is a part of `sum` or `product`.
    pub(super) fn checks_overflow(&mut self, operation: Operation, accumulates: bool) -> Lowered<bool> {
        let description = self.description;
        let own = *self.overflow_checks.get_or_insert_with(description.overflow_checks);
        let callers = self.mode.overflow_checks.unwrap_or_else(|| *self.program.callers_overflow_checks);
        if own == callers || operation.form() == Form::Method {
            return Ok(callers);
        }
        let integer_argument = description.type_arguments.iter().filter_map(Type::scalar).any(Scalar::is_integer);
        let unknown = if accumulates {
            // rustc may reuse either crate's copy of std's code.
            "`sum` or `product`"
        } else if callers && (description.syntax.borrows || integer_argument) {
            // An operator that is a call of std's trait is checked, and a built-in one is not. The tree does not say
            // which is which.
            "operators"
        } else {
            return Ok(false);
        };
        unsupported(format!(
            "`{}` and its caller are built with different `overflow-checks`, so the checks of its {unknown} are not \
             known; give both crates one setting, or use `wrapping_*`",
            description.syntax.name
        ))
    }
}
