use kernelsmith::{Target, prelude::*};

fn main() {
    let mut array = Device::cpu().array([1], &[1u64]).unwrap();
    Target::<u64>::push_targets(&mut &mut array, &mut Default::default());
}
