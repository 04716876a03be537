//! Slices, vectors, ndarray and printing.

use kernelsmith::prelude::*;
use kernelsmith::{ArrayViewMut, Error, Result};
use ndarray::{Array3, NewAxis, ShapeBuilder, s};

use crate::support::*;

fn cube() -> Array3<f64> {
    Array3::from_shape_fn([3, 4, 5], |(z, y, x)| (100 * z + 10 * y + x) as f64)
}

#[test]
fn every_layout_of_ndarray_goes_in_and_comes_out() -> Result<()> {
    let (device, cube) = (device(), cube());
    let fortran = Array3::from_shape_fn([3, 4, 5].f(), |at| cube[at]);
    let corner = cube.slice(s![..1, ..1, ..]);
    let views = [
        cube.view(),
        fortran.view(),
        cube.slice(s![..;-1, 1..;2, ..;-3]),
        cube.slice(s![.., 2..2, ..]),
        corner.broadcast([2, 3, 5]).unwrap(),
    ];
    for view in views {
        assert_eq!(device.array_from_ndarray(view)?.into_ndarray()?, view.into_dyn());
        assert_eq!(add_one::on(device.view_of_ndarray(&view)?).run()?.to_ndarray()?, (&view + 1.0).into_dyn());
    }
    for owned in [fortran, cube.clone().slice_move(s![1..2, .., ..])] {
        assert_eq!(device.array_from_ndarray(owned.clone())?.to_ndarray()?, owned.into_dyn());
    }
    Ok(())
}

#[test]
fn the_cpu_copies_nothing_that_it_may_keep_or_borrow() -> Result<()> {
    let (cpu, cube) = (Device::cpu(), cube());
    let start = cube.as_ptr();
    assert_eq!(cpu.view_of_ndarray(&cube)?.host_slice()?.as_ptr(), start);
    assert_eq!(cpu.view([60], cube.as_slice().unwrap())?.host_slice()?.as_ptr(), start);
    let mut array = cpu.array_from_ndarray(cube)?;
    add_one::update(&mut array)?;
    let mut elements = array.into_vec()?;
    assert_eq!((elements.as_ptr(), elements[59]), (start, 235.0));

    let (from, to) = elements.split_at_mut(30);
    add_one::on(cpu.view([30], from)?).run_into(ArrayViewMut::from_slice([30], to)?)?;
    assert_eq!(elements[30..33], [2.0, 3.0, 4.0]);
    assert!(matches!(ArrayViewMut::from_slice([7], &mut elements), Err(Error::Shape { .. })));
    Ok(())
}

#[test]
fn slicing_means_what_it_does_in_ndarray() -> Result<()> {
    let cube = cube().into_dyn();
    let array = device().array_from_ndarray(&cube)?;
    macro_rules! same {
        ($([$($entry:tt)*])*) => {$(
            assert_eq!(array.slice(s![$($entry)*])?.to_ndarray()?, cube.slice(s![$($entry)*]).into_dyn());
        )*};
    }
    same!([.., .., ..] [-1, 1..;2, ..-1;-2] [NewAxis, 0, ..;-3, -2.., NewAxis] [3.., .., 4]);
    assert_eq!(array.swap_axes(0, 2)?.to_ndarray()?, cube.t());
    assert_eq!(array.slice(s![3, .., ..]).unwrap_err().to_string(), "shape [3, 4, 5] cannot be sliced by [3, .., ..]");
    assert!(array.slice(s![-4.., .., ..]).is_err() && array.slice(s![.., ..]).is_err());
    Ok(())
}

#[test]
fn arrays_print_as_rows() -> Result<()> {
    let device = device();
    let small = device.array([2, 2, 2], &[1.0, 2.5, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0])?;
    assert_eq!(format!("{small:.1}"), format!("{:.1}", small.to_ndarray()?));
    assert_eq!(
        (device.array([], &[7])?.to_string(), device.zeros::<u8>([0, 2])?.to_string()),
        ("7".into(), "[] (shape [0, 2])".into())
    );
    let large = device.positions([2, 300], 1).run()?;
    assert_eq!(large.to_string(), "[[0, 1, 2, ..., 297, 298, 299],\n [0, 1, 2, ..., 297, 298, 299]]");
    assert!(large.t().to_string().contains(" [2, 2],\n ...,\n [297, 297],"));
    assert_eq!(format!("{large:#}"), format!("{:#}", large.to_ndarray()?));
    Ok(())
}
