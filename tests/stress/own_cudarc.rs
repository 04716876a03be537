//! Our kernels beside a hand-written one, on the user's own context, stream and slices.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaFunction, CudaStream, CudaViewMut, DevicePtr, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::compile_ptx;
use kernelsmith::prelude::*;
use kernelsmith::{Error, Result};

use crate::child::{calls_during, parent_of};

const SQUARE: &str = r#"
extern "C" __global__ void square(float* values, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= values[i];
}"#;

#[elementwise]
fn plus(x: f32, y: f32) -> f32 {
    assert!(y > 0.0);
    x + y
}

#[elementwise]
fn halve(x: f32) -> f32 {
    x / 2.0
}

fn square(stream: &CudaStream, function: &CudaFunction, mut values: CudaViewMut<f32>) {
    let count = values.len() as i32;
    // SAFETY: the arguments are those that the kernel declares, and it checks its index.
    unsafe {
        stream.launch_builder(function).arg(&mut values).arg(&count).launch(LaunchConfig::for_num_elems(count as u32))
    }
    .unwrap();
}

fn mix(stream: &Arc<CudaStream>) -> Result<()> {
    let function = stream.context().load_module(compile_ptx(SQUARE).unwrap()).unwrap().load_function("square").unwrap();
    let device = Device::from_cuda_stream(stream.clone())?;
    let (input, mut output) = (stream.clone_htod(&[2.0, 4.0, 6.0]).unwrap(), stream.alloc_zeros(2).unwrap());
    let address = input.device_ptr(stream).0;
    let mut kept = None;
    let calls = calls_during(|| {
        let mut array = device.array_from_cuda([3], input)?;
        halve::update(&mut array)?;
        array.with_cuda_mut(|view| square(stream, &function, view))?;
        let input = array.into_cuda()?;
        halve::on(device.view_of_cuda([2], &input.slice(1..))?).run_into(device.view_mut_of_cuda([2], &mut output)?)?;
        let mut ours = halve::on(device.view_of_cuda([2], &output)?).run()?.into_cuda()?;
        square(stream, &function, ours.as_view_mut());
        kept = Some((input, ours));
        Ok(())
    })?;
    assert!(!calls.iter().any(|call| call.contains("Memcpy") || call.contains("Synchronize")), "{calls:?}");
    let (input, ours) = kept.unwrap();
    assert_eq!((input.device_ptr(stream).0, stream.clone_dtoh(&input).unwrap()), (address, vec![1.0, 4.0, 9.0]));
    assert_eq!(stream.clone_dtoh(&ours).unwrap(), [1.0, 2.25 * 2.25]);

    let (head, whole) = (input.slice(..1), device.view_of_cuda([3], &input)?);
    plus::on(device.view_of_cuda([1], &head)?, &whole).check()?;
    assert!(matches!(plus::on(&whole, 0.0).run()?.with_cuda(|_| ()), Err(Error::Fault(_))));
    assert!(device.zeros::<f32>([0])?.into_cuda()?.is_empty());

    let other = stream.context().new_stream().unwrap();
    let message = device.view_of_cuda([1], &other.alloc_zeros::<f32>(1).unwrap()).unwrap_err().to_string();
    assert!(message.contains("another stream"), "{message}");
    let message = Device::cuda(0)?.zeros::<f32>([1])?.into_cuda().unwrap_err().to_string();
    assert!(message.contains("Device::from_cuda_stream"), "{message}");
    let message = device.zeros::<Option<f32>>([1])?.with_cuda_mut(|_| ()).unwrap_err().to_string();
    assert!(message.contains("holds an enum"), "{message}");
    // SAFETY: nothing reads the memory, whose bytes are no value of this type.
    let raw = unsafe { stream.upgrade_device_ptr::<[Option<bool>; 4]>(stream.clone_htod(&[!0u32]).unwrap().leak(), 1) };
    let message = device.array_from_cuda([1], raw).unwrap_err().to_string();
    assert!(message.contains("holds an enum"), "{message}");

    // The array outlives the device's handle, and is dropped where no context is current.
    let array = device.array_from_cuda([2], ours)?;
    drop((whole, device));
    std::thread::spawn(|| drop(array)).join().unwrap();
    stream.synchronize().unwrap();
    Ok(())
}

#[test]
fn memory_passes_both_ways_with_no_copy_and_no_wait() {
    let parent = parent_of(|_| {
        let context = CudaContext::new(0).unwrap();
        [context.default_stream(), context.new_stream().unwrap()].iter().try_for_each(mix).map(|()| String::new())
    });
    let Some(parent) = parent else { return };
    parent.child("").traced().run();
}
