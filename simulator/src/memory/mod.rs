//! Device memory: the address map, buffers that know which bytes were written, and the heap.

pub mod address;
mod buffer;
mod heap;

pub use buffer::{Buffer, Sparse};
pub use heap::{Allocation, AllocationKind, Heap};
