//! Shows the driver, cards, NVRTC and cache that were found, and what to install if one is missing.

fn main() {
    println!("{}", kernelsmith::doctor());
}
