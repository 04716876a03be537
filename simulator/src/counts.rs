//! What a launch did, for the report.

use serde_json::{Map, Value, json};

use crate::lanes::{Lanes, Mask, WARP_SIZE, lanes_of};

const SECTOR_BYTES: u64 = 32;
const BANKS: usize = 32;
const BANK_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Fp16,
    Fp32,
    Fp64,
    Special,
    Integer,
    IntegerDivision,
    Compare,
    Conversion,
    Move,
    Memory,
    Warp,
    Barrier,
    Control,
}

const CLASS_NAMES: [&str; 13] = [
    "fp16",
    "fp32",
    "fp64",
    "special",
    "integer",
    "integer_division",
    "compare",
    "conversion",
    "move",
    "memory",
    "warp",
    "barrier",
    "control",
];

#[derive(Default)]
pub struct Counts {
    pub global_loads: Traffic,
    pub global_stores: Traffic,
    pub global_atomics: Traffic,
    pub shuffles: u64,
    pub local_accesses: u64,
    shared_accesses: u64,
    shared_wavefronts: u64,
    shared_wavefronts_min: u64,
    warp_instructions: [u64; CLASS_NAMES.len()],
    thread_instructions: [u64; CLASS_NAMES.len()],
}

#[derive(Default)]
pub struct Traffic {
    sectors: u64,
    /// Warp-level accesses, indexed by the logarithm of the bytes per lane.
    by_width: [u64; 6],
}

impl Traffic {
    pub fn count(&mut self, addresses: &Lanes, mask: Mask, bytes: usize) {
        self.by_width[bytes.ilog2() as usize] += 1;
        self.sectors += distinct(addresses, mask, SECTOR_BYTES, &mut [0; WARP_SIZE]).count() as u64;
    }
}

/// The distinct values of `address / unit` among the given lanes.
fn distinct<'a>(addresses: &Lanes, mask: Mask, unit: u64, scratch: &'a mut Lanes) -> impl Iterator<Item = u64> + 'a {
    let units = &mut scratch[..mask.count_ones() as usize];
    for (slot, lane) in units.iter_mut().zip(lanes_of(mask)) {
        *slot = addresses[lane] / unit;
    }
    units.sort_unstable();
    units.chunk_by(u64::eq).map(|run| run[0])
}

impl Counts {
    #[inline]
    pub fn count_instruction(&mut self, class: Class, mask: Mask) {
        self.warp_instructions[class as usize] += 1;
        self.thread_instructions[class as usize] += u64::from(mask.count_ones());
    }

    /// The banks serve 128 bytes at a time, so a wide access is served for half or a quarter of a warp at a
    /// time. Those groups of lanes double in size when neighbouring lanes pair up on the same addresses.
    pub fn count_shared(&mut self, addresses: &Lanes, mask: Mask, bytes: usize) {
        let paired = |distance: usize| {
            lanes_of(mask)
                .all(|lane| mask >> (lane ^ distance) & 1 == 0 || addresses[lane] == addresses[lane ^ distance])
        };
        let mut group = BANKS * BANK_BYTES / bytes.max(BANK_BYTES);
        if group < WARP_SIZE && (paired(1) || paired(2)) {
            group *= 2;
        }
        self.shared_accesses += 1;
        for first in (0..WARP_SIZE).step_by(group) {
            let members = mask & Mask::MAX >> (WARP_SIZE - group) << first;
            // Accesses are aligned, so two that share any bank share their first.
            let mut depths = [0u8; BANKS];
            for word in distinct(addresses, members, BANK_BYTES as u64, &mut [0; WARP_SIZE]) {
                depths[word as usize % BANKS] += 1;
            }
            self.shared_wavefronts += u64::from(depths.into_iter().fold(0, u8::max));
            self.shared_wavefronts_min += u64::from(members != 0);
        }
    }

    /// The report's fields, scaled from the blocks that ran to the whole grid.
    pub fn to_json(&self, blocks_run: u64, blocks: u64) -> Value {
        let scale = |count: u64| (u128::from(count) * u128::from(blocks) / u128::from(blocks_run)) as u64;
        let bytes = |traffic: &Traffic| scale(traffic.sectors) * SECTOR_BYTES;
        let widths = |traffic: &Traffic| -> Map<_, _> {
            let used = traffic.by_width.iter().enumerate().filter(|&(_, &count)| count > 0);
            used.map(|(log, &count)| ((1 << log).to_string(), scale(count).into())).collect()
        };
        let classes = |counts: &[u64]| -> Map<_, _> {
            let scaled = counts.iter().map(|&count| scale(count));
            let named = CLASS_NAMES.into_iter().zip(scaled.clone()).chain([("total", scaled.sum())]);
            named.map(|(name, count)| (name.to_owned(), count.into())).collect()
        };
        let [loads, stores, atomics] = [&self.global_loads, &self.global_stores, &self.global_atomics];
        json!({
            "global_bytes": bytes(loads) + bytes(stores) + bytes(atomics),
            "global_load_bytes": bytes(loads),
            "global_store_bytes": bytes(stores),
            "global_atomic_bytes": bytes(atomics),
            "global_loads_by_width": widths(loads),
            "global_stores_by_width": widths(stores),
            "global_atomics_by_width": widths(atomics),
            "local_accesses": scale(self.local_accesses),
            "shared_accesses": scale(self.shared_accesses),
            "shared_wavefronts": scale(self.shared_wavefronts),
            "shared_wavefronts_min": scale(self.shared_wavefronts_min),
            "shuffles": scale(self.shuffles),
            "warp_instructions": classes(&self.warp_instructions),
            "thread_instructions": classes(&self.thread_instructions),
        })
    }
}
