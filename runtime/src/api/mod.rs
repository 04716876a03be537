//! The public API: arrays, expressions, and the methods of a device.

pub mod array;
pub mod boundary;
pub mod call;
pub mod cast;
pub mod compress;
mod device;
pub mod exporter;
pub mod expr;
pub mod indices;
pub mod inline;
pub mod iterate;
pub mod operand;
mod operators;
mod parts;
mod print;
pub mod reduction;
mod reshape;
pub mod scatter;
pub mod segments;
pub mod slice;
mod sort;
mod top_k;
pub mod value;
pub mod view_mut;
mod views;
