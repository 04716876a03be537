//! A report on what this machine offers.

use crate::cuda::{Cache, Driver, Nvrtc, survey};
use crate::{Device, Result, elementwise};

/// The driver's version and the card's architecture that are assumed when there is none, so that NVRTC can
/// still be looked for.
const ASSUMED: (i32, i32) = (13_000, 90);

/// Says which driver, cards, NVRTC and cache were found, and what to install if one is missing. It also runs a
/// small kernel on each card. The text is for people, and may change.
///
/// ```
/// println!("{}", kernelsmith::doctor());
/// ```
#[must_use]
pub fn doctor() -> String {
    let mut lines = vec![("kernelsmith".into(), env!("CARGO_PKG_VERSION").into())];
    let mut add = |name: &str, finding: Result<String>| {
        lines.push((String::from(name), finding.unwrap_or_else(|error| format!("PROBLEM: {error}"))));
    };
    let found = survey();
    add("driver", found.clone().map(|(version, _)| format!("CUDA {}.{}", version / 1000, version % 1000 / 10)));
    let (mut version, mut architecture) = ASSUMED;
    // With no card, asking for the first one gives the advice.
    for ordinal in 0..found.map_or(0, |(_, cards)| cards.max(1)) {
        let card = Driver::open(ordinal, None).map(|card| {
            if ordinal == 0 {
                (version, architecture) = (card.version, card.architecture);
            }
            let test = try_kernel(ordinal)
                .map_or_else(|error| format!("PROBLEM: {error}"), |()| "a test kernel is right".into());
            format!("{}, sm_{}, {} SMs; {test}", card.name, card.architecture, card.limits.multiprocessors)
        });
        add("card", card);
    }
    let nvrtc = Nvrtc::find(architecture, version / 1000);
    add(
        "NVRTC",
        nvrtc.map(|Nvrtc { version: (major, minor), path, .. }| format!("{major}.{minor}, {}", path.display())),
    );
    add(
        "cache",
        Ok(Cache::from_environment()
            .map_or_else(|| "none; set KERNELSMITH_CACHE_DIR".into(), |cache| describe(&cache))),
    );
    add("CPU", Ok(format!("{} threads", rayon::current_num_threads())));
    add("Device::auto", Device::auto().map(|device| device.to_string()));
    lines.iter().map(|(name, finding): &(String, String)| format!("{name:<13}{finding}")).collect::<Vec<_>>().join("\n")
}

fn try_kernel(ordinal: usize) -> Result<()> {
    #[elementwise]
    fn third(position: usize) -> f32 {
        position as f32 / 3.0
    }
    third::on(Device::cuda(ordinal)?.positions([1000], 0)).check()
}

fn describe(cache: &Cache) -> String {
    let folder = cache.folder.display();
    match cache.usage() {
        Ok((modules, bytes)) => format!("{folder}, {modules} modules, {bytes} of {} bytes", cache.capacity),
        Err(error) => {
            format!("PROBLEM: {folder} cannot be written, so every run compiles: {error}; set KERNELSMITH_CACHE_DIR")
        }
    }
}
