//! The program's own panic hook sees the program's panics, and none of ours.

use std::panic;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernelsmith::prelude::*;

use crate::child::parent_of;
use crate::kernels::{fault_in, read};

static SEEN: AtomicUsize = AtomicUsize::new(0);

#[elementwise]
fn increment(x: i32) -> i32 {
    x + 1
}

#[elementwise]
fn decrement(x: i32) -> i32 {
    x - 1
}

#[elementwise]
fn inverse(x: i32) -> i32 {
    let small = 100 / (x + 9);
    small + 100 / x
}

/// The line of the second division above.
const SECOND_DIVISION: u32 = line!() - 4;

#[test]
fn a_later_hook_sees_no_probe_and_no_fault() {
    let parent = parent_of(|role| {
        let x = Device::cpu().array([1], &[0])?;
        assert_eq!(read(increment::on(&x))?, [1]);
        let earlier = (role == "wrapping").then(panic::take_hook);
        panic::set_hook(Box::new(move |info| {
            SEEN.fetch_add(1, Ordering::Relaxed);
            earlier.iter().for_each(|earlier| earlier(info));
        }));
        assert_eq!(read(decrement::on(&x))?, [-1]);
        assert_eq!(fault_in(inverse::on(&x).run()).line, SECOND_DIVISION);
        let before = SEEN.load(Ordering::Relaxed);
        assert!(panic::catch_unwind(|| panic!("the program's own")).is_err());
        Ok(format!("{before}, then {}", SEEN.load(Ordering::Relaxed)))
    });
    let Some(parent) = parent else { return };
    for role in ["replacing", "wrapping"] {
        assert_eq!(parent.child(role).answer(), "0, then 1", "with a {role} hook");
    }
}

#[test]
fn a_kernel_can_first_run_and_fail_while_the_thread_unwinds() {
    struct Checkpoint<'a>(&'a mut String);
    impl Drop for Checkpoint<'_> {
        fn drop(&mut self) {
            let x = Device::cpu().array([1], &[0]).unwrap();
            *self.0 = format!("{:?} {}", read(increment::on(&x)), fault_in(inverse::on(&x).run()).line);
        }
    }
    let parent = parent_of(|_| {
        let mut answer = String::new();
        let unwound = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let _checkpoint = Checkpoint(&mut answer);
            panic!("unrelated");
        }));
        assert!(unwound.is_err());
        Ok(answer)
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").answer(), format!("Ok([1]) {SECOND_DIVISION}"));
}
