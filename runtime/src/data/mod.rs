//! Arrays, their elements and their memory.

pub mod array;
pub mod bytes;
pub mod convert;
pub mod element;
pub mod host_memory;
pub mod layout;
mod print;
pub mod storage;
pub mod value;
