//! Tracing, dumped code and the doctor's report.

use std::fs::{self, File};

use kernelsmith::prelude::*;

use crate::child::parent_of;

#[elementwise]
fn negate(x: f32) -> f32 {
    -x
}

#[test]
fn each_step_is_traced_and_code_is_dumped() {
    let parent = parent_of(|_| {
        let log = File::create("log").unwrap();
        tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(log).init();
        let run = || negate::on(&Device::auto()?.array([2], &[1.0, 2.0])?).run()?.to_vec();
        if let Err(error) = run().and_then(|_| run()) {
            return Ok(error.to_string());
        }
        let files = fs::read_dir("dump").unwrap().map(|entry| entry.unwrap().path());
        Ok(files.map(|path| format!("{}\n{}", path.display(), fs::read_to_string(&path).unwrap())).collect())
    });
    let Some(parent) = parent else { return };
    let child = |folder| parent.child("").env("KERNELSMITH_CACHE_DIR", "cache").env("KERNELSMITH_DUMP_DIR", folder);
    let finished = child("dump").run();
    let (log, dump) = (finished.file("log"), finished.file("answer"));
    let events = [
        "chose a device device=cuda:0",
        "upload bytes=8",
        "compiled kernel=\"negate\"",
        "launch kernel=\"negate\" shape=[2]",
        "download bytes=8",
        "cache hit",
    ];
    let places = events.map(|event| log.find(event).unwrap_or_else(|| panic!("no {event} in {log}")));
    assert!(places.is_sorted(), "{log}");
    assert_eq!(dump.matches("dump/negate_kernel-").count(), 2, "{dump}");
    assert!(dump.contains("float negate(") && dump.contains(".entry negate_kernel"), "{dump}");
    let message = child("log/dump").answer();
    assert!(message.starts_with("cannot write log/dump/") && message.contains("KERNELSMITH_DUMP_DIR"), "{message}");
}

#[test]
fn the_doctor_says_what_is_there_and_what_to_install() {
    let Some(parent) = parent_of(|_| Ok(kernelsmith::doctor())) else { return };
    let child = || parent.child("").env("KERNELSMITH_DEVICE", "auto").env("KERNELSMITH_CACHE_DIR", "cache");
    let report = child().simulator("DEVICES", "2").answer();
    for finding in [
        "CUDA 13.0",
        "cuda:1 (H100 (simulated)), sm_90, 132 SMs; a test kernel is right",
        "libnvrtc.so.13",
        "cache, 1 modules",
    ] {
        assert!(report.contains(finding) && !report.contains("PROBLEM"), "{report}");
    }
    let report = child().loader_path(&[]).env("KERNELSMITH_NVRTC_DIR", ".").answer();
    for finding in ["no NVIDIA driver was found", "pip install nvidia-cuda-nvrtc", "Device::auto cpu"] {
        assert!(report.contains(finding), "{report}");
    }
}
