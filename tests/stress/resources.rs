//! What a call asks of the driver and of memory, and what happens when memory runs out.

use std::alloc::System;

use cudarc::driver::CudaContext;
use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

use crate::child::{calls_during, parent_of};
use crate::kernels::*;

/// The simulator has an allocator of its own, so this counts the runtime alone.
#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

#[gather]
fn row(i: i32, table: View<i32, 2>) -> View<i32, 1> {
    table.at([i as usize])
}

#[pairwise(init = 0)]
fn quotients(sum: i32, x: i32, y: i32) -> i32 {
    sum.wrapping_add(x / y)
}

#[test]
fn a_warm_call_into_a_reused_output_only_launches() {
    let parent = parent_of(|_| {
        let device = gpu();
        let (ones, table) = (device.array([9000], &[1; 9000])?, device.array([4, 4], &[1; 16])?);
        let (mut line, mut sum, mut square) = (device.zeros([9000])?, device.zeros([])?, device.zeros([4, 4])?);
        let mut every_pattern = || {
            neighbours::on(ones.window(Boundary::Wrap)).run_into(&mut line)?;
            divide::update(&mut line, &ones)?;
            total::on(divide::on(&line, 1)).run_into(&mut sum)?;
            // This one has a temporary array, which holds the first stencil's result.
            let inner = neighbours::on(ones.window(Boundary::Wrap));
            neighbours::on(inner.window(Boundary::Wrap)).run_into(&mut line)?;
            row::on(ones.slice_axis(0, ..4)?, &table).run_into(&mut square)?;
            quotients::on(&table, &table).run_into(&mut square)
        };
        every_pattern()?;
        let cold = device.statistics();
        let calls = calls_during(|| (0..3).try_for_each(|_| every_pattern()))?;
        let warm = device.statistics();
        assert_eq!(calls, vec!["cuLaunchKernel"; 3 * cold.launches as usize]);
        assert_eq!((warm.compiles, warm.disk_hits), (cold.compiles, cold.disk_hits));
        // The simulator runs no machine code.
        assert_eq!(warm.ptx_loads, warm.compiles + warm.disk_hits);
        Ok(format!("{:?} {:?}", sum.to_vec()?, square.to_vec()?[15]))
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").traced().answer(), "[18000] 4");
}

#[test]
fn launches_that_can_fail_do_not_wait_and_a_read_waits_once() {
    let parent = parent_of(|_| {
        let waits = |calls: Vec<String>| calls.iter().filter(|call| call.ends_with("Synchronize")).count();
        let mut a = gpu().array([4], &[8; 4])?;
        let calls = calls_during(|| (0..1500).try_for_each(|_| divide::on(&a, 1).run().map(|next| a = next)))?;
        assert_eq!(waits(calls), 0);
        let calls = calls_during(|| iterate(600, &a, |a, _| divide::on(a, 1)).run().map(drop))?;
        assert_eq!(waits(calls), 0);
        assert_eq!(waits(calls_during(|| a.to_vec().map(drop))?), 1);
        Ok(format!("{:?}", a.to_vec()?))
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").traced().answer(), "[8, 8, 8, 8]");
}

/// Into new arrays and old ones, in a loop, and now and then with a fault that nobody reads.
fn ten_launches(count: &mut Array<i32>, round: i32) -> Result<()> {
    add::update(&mut *count, 2)?;
    *count = iterate(8, &*count, |count, _| divide::on(count, 1)).run()?;
    // The CPU reports the fault here, and a GPU never gets the chance.
    drop(divide::on(&*count, round % 5).run());
    Ok(())
}

#[test]
fn a_hundred_thousand_launches_leave_memory_flat() {
    let parent = parent_of(|name| {
        let (device, context) = (if name == "cpu" { Device::cpu() } else { gpu() }, CudaContext::new(0).unwrap());
        let mut count = device.zeros([1])?;
        let mut in_use_after = |rounds| {
            (0..rounds).try_for_each(|round| ten_launches(&mut count, round))?;
            let (value, host) = (count.to_vec()?[0], ALLOCATOR.stats());
            Result::<_>::Ok((value, host.bytes_allocated - host.bytes_deallocated, context.mem_get_info().unwrap().0))
        };
        let (_, host, free) = in_use_after(500)?;
        let (value, later_host, later_free) = in_use_after(10_000)?;
        assert_eq!((value, later_free), (21_000, free));
        // The 64 unread faults that are kept came early. A leak of one byte a round would be too much.
        assert!(later_host <= host + 5000, "{host} bytes grew to {later_host}");
        Ok(device.statistics().launches.to_string())
    });
    let Some(parent) = parent else { return };
    let single_steps = parent.child("cuda").env("KERNELSMITH_TUNING", "time_block_depth=1");
    assert_eq!([parent.child("cpu").answer(), single_steps.answer()], ["0", "105000"]);
}

#[track_caller]
fn assert_out_of_memory<T>(outcome: Result<T>, on: &Device, size: usize) {
    let error = outcome.map(drop).unwrap_err();
    assert!(error.to_string().contains(&format!("{size} bytes")), "{error}");
    assert!(matches!(error, Error::OutOfMemory { device, bytes, .. } if bytes == size && device == on.to_string()));
}

#[test]
fn out_of_memory_names_the_size_and_the_device_stays_usable() {
    let parent = parent_of(|_| {
        for device in both_devices() {
            let one = device.array([1], &[1])?;
            let huge = one.broadcast([1 << 36])?;
            assert_out_of_memory(device.zeros::<f64>([1 << 36]), &device, 8 << 36);
            assert_out_of_memory(add::on(&huge, 1).run(), &device, 4 << 36);
            assert_out_of_memory(total::on(neighbours::on(huge.window(Boundary::Wrap))).value(), &device, 4 << 36);
            assert_out_of_memory(huge.to_vec(), &device, 4 << 36);
            assert_out_of_memory(add::on(&huge, 1).reference(), &Device::cpu(), 4 << 36);
            smoke_test(&device)?;
        }
        let device = gpu();
        let most = device.zeros::<u8>([48 << 20])?;
        assert_out_of_memory(device.zeros::<u8>([32 << 20]), &device, 32 << 20);
        drop(most);
        Ok(device.zeros::<u8>([32 << 20])?.len().to_string())
    });
    let Some(parent) = parent else { return };
    // The limit holds even where the system promises any amount of memory.
    let child = parent.child_after("ulimit -v 16000000", "").simulator("MEMORY", "64M");
    assert_eq!(child.answer(), (32 << 20).to_string());
}

#[test]
fn an_upload_from_pinned_memory_is_over_when_the_call_returns() -> Result<()> {
    let (device, context) = (gpu(), CudaContext::new(0).unwrap());
    // SAFETY: it is filled before it is read.
    let mut pinned = unsafe { context.alloc_pinned::<i32>(3) }.unwrap();
    let data = pinned.as_mut_slice().unwrap();
    data.fill(1);
    let array = device.array([3], data)?;
    data.fill(2);
    assert_eq!(array.to_vec()?, [1; 3]);
    Ok(())
}

#[test]
fn transfers_overlap_their_chunks_and_an_upload_does_not_wait_for_the_stream() {
    let parent = parent_of(|_| {
        let (device, data) = (gpu(), chunks(3));
        let (mut small, mut large) = (Vec::new(), Vec::new());
        // Three uploads in a row need the first buffer again before anything else has made the stream run.
        (1..4).try_for_each(|value| device.array([1], &[value]).map(|array| small.push(array)))?;
        let upload = calls_during(|| device.array([data.len()], &data).map(|array| large.push(array)))?;
        let download = calls_during(|| large[0].to_vec().map(|found| assert!(found == data)))?;
        assert_eq!(small.iter().map(|array| array.to_vec()).collect::<Result<Vec<_>>>()?, [[1], [2], [3]]);
        Ok(format!("{}\n{}", upload.join(" "), download.join(" ")))
    });
    let Some(parent) = parent else { return };
    let (wait, up, down) =
        (" cuEventSynchronize", " cuMemcpyHtoDAsync cuEventRecord", "cuMemcpyDtoHAsync cuEventRecord");
    assert_eq!(
        parent.child("").traced().answer(),
        format!(
            "cuMemAllocAsync{wait}{up}{wait}{up}{wait}{up}\n{down} {down}{wait} {down}{wait}{wait} cuStreamSynchronize"
        )
    );
}

#[test]
fn transfers_reuse_their_threads() {
    let parent = parent_of(|_| {
        let (device, data) = (gpu(), chunks(3));
        let next_thread = || std::thread::spawn(|| format!("{:?}", std::thread::current().id())).join().unwrap();
        let number = |id: String| id.trim_matches(|letter: char| !letter.is_ascii_digit()).parse::<usize>().unwrap();
        let round_trip = || device.array([data.len()], &data)?.to_vec().map(|found| assert!(found == data));
        round_trip()?;
        // A helper takes its number when it is started, and the numbers rise by one for each thread.
        let before = number(next_thread());
        round_trip()?;
        Ok((number(next_thread()) - before - 1).to_string())
    });
    let Some(parent) = parent else { return };
    assert_eq!(parent.child("").answer(), "0");
}

#[test]
fn a_transfer_goes_directly_where_no_memory_can_be_pinned() {
    let parent = parent_of(|_| {
        let (device, data) = (gpu(), chunks(3));
        let mut arrays = Vec::new();
        let calls = calls_during(|| device.array([data.len()], &data).map(|array| arrays.push(array)))?;
        assert!(arrays[0].to_vec()? == data);
        Ok(calls.join(" "))
    });
    let Some(parent) = parent else { return };
    let calls = parent.child("").traced().simulator("FAIL", "cuMemHostAlloc:1:2").answer();
    assert!(calls.ends_with("cuMemHostAlloc cuMemcpyHtoDAsync cuStreamSynchronize"), "{calls}");
}

#[test]
fn a_closed_device_gives_its_pool_back() {
    let parent = parent_of(|_| {
        let device = gpu();
        smoke_test(&device)?;
        let close = || {
            drop(device);
            Ok(())
        };
        Ok(calls_during(close)?.join(" "))
    });
    let Some(parent) = parent else { return };
    let calls = parent.child("").traced().answer();
    assert!(
        calls.ends_with(
            "cuMemPoolTrimTo cuMemPoolDestroy cuStreamSynchronize cuStreamDestroy cuDevicePrimaryCtxRelease"
        ),
        "{calls}"
    );
}

#[test]
fn the_default_pool_of_the_card_is_left_alone() {
    let Some(parent) = parent_of(|_| smoke_test(&gpu()).map(|()| String::new())) else { return };
    let calls = parent.child("").traced().run().file("trace");
    assert!(calls.contains("cuMemPoolCreate") && !calls.contains("GetDefaultMemPool"), "{calls}");
}
