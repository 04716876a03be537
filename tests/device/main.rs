//! The device suite. It runs unchanged on whichever device `KERNELSMITH_DEVICE` names.

mod any_order;
mod basics;
mod blocking;
mod chains;
mod faults;
mod fusion;
mod gather;
mod graph_depth;
mod interop;
mod iterate;
mod laws;
mod messages;
mod npy;
mod pairwise;
mod programs;
mod reduction;
mod rotation;
mod scan;
mod scatter;
mod slabs;
mod stencil;
mod support;
mod top_k;
mod views;
mod wave_tank;
