//! Work that has been described and not yet done.

pub mod boundary;
pub mod call;
mod compare;
pub mod expr;
pub mod indices;
pub mod iterate;
pub mod node;
pub mod operand;
pub mod reduction;
mod reshape;
pub mod scatter;
mod slice;
mod top_k;
