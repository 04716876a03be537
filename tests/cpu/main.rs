//! The CPU's schedules, against the reference. They change with an array's size, so these arrays are too large for
//! the simulator, and the tests use the CPU whichever device `KERNELSMITH_DEVICE` names.

mod arrays;
mod chains;
mod lockstep;
mod sequences;
mod stencils;
