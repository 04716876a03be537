//! What kernels' own code uses.

pub mod describe;
pub mod methods;
pub mod permitted;
pub mod view;
pub mod window;
