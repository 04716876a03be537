//! Messages that MPI takes from a card's memory, with a stand-in for an MPI that can.

use std::process::Command;

use kernelsmith::Cluster;
use kernelsmith::prelude::*;

use crate::kernels::{bits, expect_as_alone, split, total, waves};
use crate::launch;

fn messages_on_cards() -> i32 {
    let program = libloading::os::unix::Library::this();
    // SAFETY: the stand-in defines this `int`, and only this thread changes it.
    unsafe { **program.get::<*const i32>(b"messages_on_cards").unwrap() }
}

#[test]
fn an_mpi_that_takes_a_cards_memory_is_given_it() {
    if launch::is_rank() {
        let device = Cluster::new().cuda_aware().halo_steps(3).open().unwrap();
        expect_as_alone(&device, |device| {
            let x = split(device, &[40, 40], 1);
            Ok((bits(&waves(&x, &x, 7).run()?.0), bits(&(x.t() + &x).run()?), total::on(&x).value()?.to_bits()))
        });
        return assert_eq!(messages_on_cards() > 0, device.is_cuda());
    }
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (folder.path().join("cuda_aware.c"), folder.path().join("cuda_aware.so"));
    std::fs::write(&source, include_str!("cuda_aware.c")).unwrap();
    let built = Command::new("mpicc").args(["-shared", "-fPIC", "-o"]).args([&library, &source]).status();
    assert!(built.unwrap().success());
    let name = "cluster::cuda_aware::an_mpi_that_takes_a_cards_memory_is_given_it";
    launch::expect_passed(&launch::run_with(name, 2, &folder, &[format!("LD_PRELOAD={}", library.display())]), 2);
}

on_ranks!(
    [2],
    fn any_other_is_refused() {
        let (plain, aware) = (Device::cluster().unwrap(), Cluster::new().cuda_aware().open());
        let program = libloading::os::unix::Library::this();
        // SAFETY: an MPI that has this function gives it this type.
        let can =
            unsafe { program.get::<extern "C" fn() -> i32>(b"MPIX_Query_cuda_support") }.is_ok_and(|ask| ask() != 0);
        assert_eq!(aware.is_err_and(|error| error.to_string().contains("cuda_aware")), plain.is_cuda() && !can);
    }
);
