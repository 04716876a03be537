//! A *gate* is the device memory that says whether a loop has stopped, and after how many steps.
//!
//! Each kernel inside a loop that has a test is *gated*: it starts by reading the gate, and returns if that is closed.
//! So the host can launch steps before it knows that they will be taken. A schedule needs to know nothing of this.

use std::sync::Arc;

use super::driver::{DeviceMemory, Download, Driver};
use super::snapshot::Snapshot;
use crate::Result;

pub const SOURCE: &str = include_str!("gate.cu");
/// Each takes the gate's address, and then that of the outer gate or of the test's flag.
pub const ENTRIES: [&str; 2] = ["open_gate_kernel", "test_kernel"];
pub const OPEN_ENTRY: usize = 0;
pub const TEST_ENTRY: usize = 1;

/// The words of `Gate` in the source.
type Words = [u64; 2];

/// What a gate held at some time.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Open {
        steps: usize,
    },
    Closed {
        steps: usize,
    },
    /// The loop is in a step that is not taken, of a loop around it.
    ClosedOutside,
}

impl Reading {
    fn of([position, steps]: Words) -> Self {
        match position {
            0 => Self::Open { steps: steps as usize },
            1 => Self::Closed { steps: steps as usize },
            _ => Self::ClosedOutside,
        }
    }
}

pub struct Gate {
    memory: DeviceMemory,
    snapshot: Snapshot,
}

impl Gate {
    pub fn new(driver: &Arc<Driver>) -> Result<Self> {
        let bytes = size_of::<Words>();
        Ok(Self { memory: DeviceMemory::new(driver, bytes)?, snapshot: Snapshot::new(driver, bytes) })
    }

    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Waits for the stream.
    pub fn read(&self, driver: &Driver) -> Result<Reading> {
        let mut words = Words::default();
        // SAFETY: both sides have these bytes, and the words are left alone until the copy is over.
        driver.download([unsafe { Download::new(words.as_mut_ptr().cast(), self.address(), size_of::<Words>()) }])?;
        Ok(Reading::of(words))
    }

    /// Queues a reading. It gives `false` if the system has no memory to pin.
    pub fn request(&mut self) -> Result<bool> {
        self.snapshot.request(self.memory.address())
    }

    /// Gives the reading that was last requested, and waits for no later work.
    pub fn requested(&self) -> Result<Reading> {
        let mut words = Words::default();
        self.snapshot.read(&mut words).map(|()| Reading::of(words))
    }
}

/// A module's source, with each of its kernels gated.
///
/// No launch changes its own gate, so either all of its threads return or none does.
pub fn gated(source: &str) -> String {
    const KERNEL: &str = "extern \"C\" __global__";
    const PARAMETER: &str = ", const u64* __restrict__ gate_is_closed) {\n    if (*gate_is_closed) return;";
    let mut pieces = source.split(KERNEL);
    let before = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(before, |text, kernel| {
        let (heading, body) = kernel.split_once('{').expect("a kernel has a body");
        text + KERNEL + heading.trim_end().strip_suffix(')').expect("its parameters come last") + PARAMETER + body
    })
}
