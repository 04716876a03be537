//! Work that has been described and not yet done. Making a node checks all that shapes can prove.

pub mod compress;
pub mod iterate;
pub mod lens;
pub mod node;
pub mod place;
pub mod pointwise;
pub mod reshape;
pub mod scatter;
pub mod segments;
pub mod sequential;
pub mod structure;
pub mod view;
pub mod windows;
