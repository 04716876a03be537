//! One device, many threads.

use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::time::Duration;
use std::{io, thread};

use kernelsmith::Result;
use kernelsmith::prelude::*;

use crate::child::parent_of;
use crate::kernels::*;

fn on_eight_threads(work: impl Fn(i32) -> Result<()> + Sync) -> Result<()> {
    let (start, work) = (&Barrier::new(8), &work);
    let begin = |number| {
        start.wait();
        work(number)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..8).map(|number| scope.spawn(move || begin(number))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn a_kernel_that_eight_threads_ask_for_compiles_once() {
    let parent = parent_of(|_| {
        let device = gpu();
        on_eight_threads(|_| smoke_test(&device))?;
        let statistics = device.statistics();
        Ok(format!("{:?}", (statistics.compiles, statistics.disk_hits, statistics.launches)))
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").env("KERNELSMITH_CACHE_DIR", "cache").answer(), "(1, 0, 8)");
}

/// Each thread has faults of its own, and sums that use the device's one scratch buffer.
fn work_and_fail(ones: &Array<i32>, number: i32, finished: &mpsc::Sender<Array<i32>>) -> Result<()> {
    let mut divisors = [1; 8];
    divisors[number as usize] = 0;
    let divisors = ones.device().array([8], &divisors)?;
    for round in 0..12 {
        let failed = divide::on(round, &divisors).run();
        let healthy = divide::on(round, add::on(&divisors, 1)).run()?;
        assert_eq!(total::on(add::on(ones, number + round)).value()?, 9000 * (1 + number + round));
        assert_eq!(healthy.to_vec()?[number as usize], round);
        assert_eq!(fault_in(failed.and_then(|failed| failed.to_vec())).position, [number as usize]);
        finished.send(healthy).unwrap();
    }
    Ok(())
}

#[test]
fn eight_threads_share_a_device_and_others_drop_its_arrays() {
    let parent = parent_of(|_| {
        for device in both_devices() {
            let (ones, (finished, arrays)) = (device.array([9000], &[1; 9000])?, mpsc::channel());
            // Each array ends on a thread that has never called the driver.
            let drop_elsewhere = |array: Array<i32>| thread::spawn(move || drop(array)).join().unwrap();
            let dropper = thread::spawn(move || arrays.into_iter().map(drop_elsewhere).count());
            on_eight_threads(|number| work_and_fail(&ones, number, &finished))?;
            drop(finished);
            assert_eq!(dropper.join().unwrap(), 8 * 12);
            device.synchronize()?;
            drop(device);
            drop_elsewhere(ones);
        }
        Ok(String::new())
    });
    let Some(parent) = parent else { return };
    assert_eq!(String::from_utf8(parent.child("").run().output.stderr).unwrap(), "");
}

/// Holds the thread that compiles at its log event, until another thread has launched on the same device.
#[test]
fn a_compile_holds_up_no_other_launch() {
    struct Gate(mpsc::Sender<()>, Arc<Mutex<mpsc::Receiver<()>>>);
    impl io::Write for Gate {
        fn write(&mut self, event: &[u8]) -> io::Result<usize> {
            if String::from_utf8_lossy(event).contains("kernel=\"neighbours\" time") {
                self.0.send(()).unwrap();
                self.1.lock().unwrap().recv_timeout(Duration::from_secs(120)).expect("the other thread is held up");
            }
            Ok(event.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let parent = parent_of(|_| {
        let ((compiling, has_started), (finished, may_go_on)) = (mpsc::channel(), mpsc::channel());
        let may_go_on = Arc::new(Mutex::new(may_go_on));
        tracing_subscriber::fmt().with_writer(move || Gate(compiling.clone(), may_go_on.clone())).init();
        let device = gpu();
        let x = device.array([3], &[1, 2, 3])?;
        thread::scope(|scope| {
            let slow = scope.spawn(|| read(neighbours::on(x.window(Boundary::Wrap))));
            has_started.recv().unwrap();
            smoke_test(&device)?;
            finished.send(()).unwrap();
            Ok(format!("{:?}", slow.join().unwrap()?))
        })
    });
    let Some(parent) = parent else { return };
    assert_eq!(
        parent.child("").env("KERNELSMITH_CACHE_BYTES", "0").env("KERNELSMITH_CACHE_DIR", "cache").answer(),
        "[5, 4, 3]"
    );
}
