//! Finds the elements of vector loads that nothing reads.
//!
//! Compilers load a struct's padding along with its fields, and that is no fault of the kernel.

use rustc_hash::FxHashSet;

use crate::program::{Action, Step};

pub fn mark_dead_elements(steps: &mut [Step]) {
    let read = FxHashSet::from_iter(steps.iter().flat_map(|step| step.inputs.iter().copied()));
    for step in steps {
        // If no part of a load is used, it must be a volatile one, which is made for its own sake.
        if let Action::Load(access, used_bytes) = &mut step.action
            && step.outputs.iter().any(|output| read.contains(output))
        {
            let width = access.element.bytes();
            for (index, output) in step.outputs.iter().enumerate() {
                if !read.contains(output) {
                    *used_bytes &= !(((1 << width) - 1) << (index * width));
                }
            }
        }
    }
}
