//! Drivers, cards and copies of NVRTC: missing, old, new and in odd places.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use kernelsmith::{Device, Error};
use tempfile::TempDir;

use crate::child::{Child, Parent, nvrtc_folder, parent_of, simulator_folder};
use crate::kernels::{add, gpu, read, smoke_test};

/// Its children answer with the images that they offered the driver, or with why there is no GPU.
fn parent() -> Option<Parent> {
    parent_of(|_| {
        let device = Device::auto()?;
        smoke_test(&device)?;
        if let Some(reason) = device.why_no_gpu() {
            assert!(matches!(reason, Error::Unavailable { .. }), "{reason}");
            assert_eq!(Device::cuda(0).as_ref().unwrap_err().to_string(), reason.to_string());
            return Ok(reason.to_string());
        }
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        let version = ["12", "13"].into_iter().find(|major| maps.contains(&format!("libnvrtc-builtins.so.{major}")));
        // The simulator declines each CUBIN, and takes the PTX that follows in its place.
        let loads = fs::read_to_string("trace").unwrap().matches("cuModuleLoadData").count();
        Ok(format!("{} from NVRTC {}", ["PTX", "CUBIN"][loads - 1], version.unwrap()))
    })
}

/// With an empty cache, and nothing to say where NVRTC is.
fn bare(parent: &Parent) -> Child {
    let variables =
        ["KERNELSMITH_DEVICE", "KERNELSMITH_NVRTC_DIR", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"];
    let child = variables.into_iter().fold(parent.child(""), |child, name| child.env(name, ""));
    child.env("KERNELSMITH_CACHE_DIR", "cache").loader_path(&[&simulator_folder()]).traced()
}

fn with_nvrtc(parent: &Parent, major: u32) -> Child {
    bare(parent).env("KERNELSMITH_NVRTC_DIR", nvrtc_folder(major))
}

/// Links to NVRTC 13's files, as they are named in NVIDIA's wheel.
fn link_into(folder: &Path, files: &[&str]) {
    fs::create_dir_all(folder).unwrap();
    files.iter().for_each(|file| symlink(nvrtc_folder(13).join(file), folder.join(file)).unwrap());
}

#[track_caller]
fn assert_says(answer: String, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| answer.contains(phrase)), "{answer}");
}

#[test]
fn nvrtc_is_found_in_the_chosen_folder_on_the_loader_path_or_in_a_toolkit() {
    let Some(parent) = parent() else { return };
    let toolkit = TempDir::new().unwrap();
    let libraries = toolkit.path().join("lib64");
    link_into(&libraries, &["libnvrtc.so.13", "libnvrtc-builtins.so.13.0"]);
    assert_eq!(bare(&parent).env("KERNELSMITH_NVRTC_DIR", &libraries).answer(), "CUBIN from NVRTC 13");
    assert_eq!(bare(&parent).loader_path(&[&simulator_folder(), &libraries]).answer(), "CUBIN from NVRTC 13");
    assert_eq!(bare(&parent).env("CUDA_HOME", toolkit.path()).answer(), "CUBIN from NVRTC 13");
}

#[test]
fn an_nvrtc_that_hides_one_that_fits_is_named() {
    let Some(parent) = parent() else { return };
    let [simulator, old, new] = [simulator_folder(), nvrtc_folder(12), nvrtc_folder(13)];
    let old_driver = bare(&parent).simulator("DRIVER", "12.4").loader_path(&[&simulator, &new, &old]);
    assert_says(old_driver.answer(), &["hides it", "NVRTC 13.0", "off the loader path"]);
    let in_order = bare(&parent).simulator("DRIVER", "12.4").loader_path(&[&simulator, &old, &new]);
    assert_eq!(in_order.answer(), "CUBIN from NVRTC 12");
}

#[test]
fn a_cuda_12_driver_runs_cubins_from_a_newer_nvrtc_12_and_refuses_nvrtc_13() {
    let Some(parent) = parent() else { return };
    assert_eq!(with_nvrtc(&parent, 12).simulator("DRIVER", "12.0").answer(), "CUBIN from NVRTC 12");
    let refusal = with_nvrtc(&parent, 13).simulator("DRIVER", "12.8").answer();
    assert_says(refusal, &["NVRTC 13.0", "CUDA 12 driver", "nvidia-cuda-nvrtc-cu12"]);
    assert_says(with_nvrtc(&parent, 12).simulator("DRIVER", "11.8").answer(), &["CUDA 11.8", "12.0 is the oldest"]);
}

#[test]
fn a_card_newer_than_nvrtc_runs_ptx() {
    let Some(parent) = parent() else { return };
    assert_eq!(with_nvrtc(&parent, 13).simulator("CARD", "sm_200").answer(), "PTX from NVRTC 13");
    assert_eq!(with_nvrtc(&parent, 12).simulator("CARD", "sm_200").answer(), "PTX from NVRTC 12");
}

/// A system's own libraries cannot be hidden from the loader, but it stops at a broken file of the same name.
fn broken(files: impl IntoIterator<Item = String>) -> TempDir {
    let folder = TempDir::new().unwrap();
    files.into_iter().for_each(|file| fs::write(folder.path().join(file), "not a library").unwrap());
    folder
}

#[test]
fn what_is_missing_is_named_with_the_way_to_get_it() {
    let Some(parent) = parent() else { return };
    let no_driver = broken(["libcuda.so", "libcuda.so.1"].map(String::from));
    assert_says(bare(&parent).loader_path(&[no_driver.path()]).answer(), &["no NVIDIA driver", "nvidia.com/drivers"]);
    assert_says(bare(&parent).simulator("DEVICES", "0").answer(), &["no CUDA device 0", "nvidia-smi"]);

    let (empty, damaged) = (broken([]), broken(["libnvrtc.so.13".into()]));
    let chosen = |folder: &TempDir| bare(&parent).env("KERNELSMITH_NVRTC_DIR", folder.path()).answer();
    assert_says(chosen(&empty), &["not found", empty.path().to_str().unwrap(), "pip install nvidia-cuda-nvrtc"]);
    assert_says(chosen(&damaged), &["libnvrtc.so.13 cannot be used", "pip install nvidia-cuda-nvrtc"]);

    let no_nvrtc = broken(["", ".11", ".12", ".13", ".14"].map(|version| format!("libnvrtc.so{version}")));
    let answer = bare(&parent).loader_path(&[&simulator_folder(), no_nvrtc.path()]).answer();
    // The usual toolkits are searched by their full paths, so nothing can hide one.
    if ["/usr/local/cuda", "/opt/cuda"].iter().any(|toolkit| Path::new(toolkit).exists()) {
        assert_says(answer, &["NVRTC"]);
    } else {
        assert_says(answer, &["NVRTC was not found on the loader path", "pip install nvidia-cuda-nvrtc"]);
    }
}

#[test]
fn a_stub_or_mismatched_driver_is_explained() {
    let parent = parent_of(|_| match Device::cuda(0) {
        Err(Error::Unavailable { reason, .. }) => Ok(reason),
        other => panic!("{other:?}"),
    });
    let Some(parent) = parent else { return };
    assert_says(parent.child("").simulator("FAIL", "cuDriverGetVersion:1:34").answer(), &["stub", "loader path"]);
    assert_says(parent.child("").simulator("FAIL", "cuInit:1:803").answer(), &["does not match", "restart"]);
}

#[test]
fn a_failed_compile_fails_each_time_and_leaves_the_output_untouched() {
    let parent = parent_of(|_| {
        let device = gpu();
        let (input, mut output) = (device.array([2], &[1, 2])?, device.array([2], &[7, 8])?);
        for _ in 0..2 {
            let outcome = add::on(&input, 1).run_into(&mut output);
            assert!(matches!(&outcome, Err(Error::Compile { kernel, .. }) if kernel == "add"), "{outcome:?}");
            assert_eq!(output.to_vec()?, [7, 8]);
        }
        assert!(!env::current_dir().unwrap().join("cache").exists());
        device.synchronize()?;
        Ok(add::update(&mut output, 1).unwrap_err().to_string())
    });
    let Some(parent) = parent else { return };
    // NVRTC loads without its builtins, and then compiles nothing.
    let folder = broken(["libnvrtc-builtins.so.13.0".into()]);
    fs::copy(nvrtc_folder(13).join("libnvrtc.so.13"), folder.path().join("libnvrtc.so.13")).unwrap();
    let child = bare(&parent).env("KERNELSMITH_NVRTC_DIR", folder.path());
    assert_says(child.loader_path(&[&simulator_folder(), folder.path()]).answer(), &["libnvrtc-builtins"]);
}

#[test]
fn two_cards_keep_their_own_arrays() {
    let parent = parent_of(|_| {
        let (first, second) = (Device::cuda(0)?, Device::cuda(1)?);
        let (a, b) = (first.array([1], &[1])?, second.array([1], &[2])?);
        let (on_first, on_second) = (add::on(&a, 10).run()?, add::on(&b, 20).run()?);
        assert!(matches!(read(add::on(&a, &b)), Err(Error::MixedDevices { .. })));
        assert_eq!(read(add::on(&on_first.to_device(&second)?, &on_second))?, [33]);
        Ok(Device::cuda(2).unwrap_err().to_string())
    });
    let Some(parent) = parent else { return };
    assert_says(parent.child("").simulator("DEVICES", "2").answer(), &["no CUDA device 2", "sees 2"]);
}
