//! The cards that the simulator can pose as, and the limits that they share.

use crate::lanes::WARP_SIZE;

pub const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const SHARED_WITHOUT_OPT_IN: u32 = 48 << 10;
pub const LOCAL_BYTES_PER_THREAD: usize = 512 << 10;
pub const CONSTANT_BYTES: u32 = 64 << 10;
const REGISTERS_PER_SM: u32 = 65_536;

pub struct Card {
    pub model: &'static str,
    /// The compute capability, as in `sm_90`.
    pub architecture: u32,
    pub memory_gib: usize,
    pub sms: u32,
    pub threads_per_sm: u32,
    blocks_per_sm: u32,
    shared_kib_per_sm: u32,
    l2_mib: u32,
    clock_mhz: u32,
    memory_clock_mhz: u32,
    bus_bits: u32,
    fp32_to_fp64_ratio: u32,
}

/// The first is the default.
#[rustfmt::skip]
pub static CARDS: [Card; 7] = [
    Card {
        model: "H100", architecture: 90, memory_gib: 80,
        sms: 132, threads_per_sm: 2048, blocks_per_sm: 32, shared_kib_per_sm: 228,
        l2_mib: 50, clock_mhz: 1980, memory_clock_mhz: 2619, bus_bits: 5120, fp32_to_fp64_ratio: 2,
    },
    Card {
        model: "T4", architecture: 75, memory_gib: 16,
        sms: 40, threads_per_sm: 1024, blocks_per_sm: 16, shared_kib_per_sm: 64,
        l2_mib: 4, clock_mhz: 1590, memory_clock_mhz: 5001, bus_bits: 256, fp32_to_fp64_ratio: 32,
    },
    Card {
        model: "A100", architecture: 80, memory_gib: 40,
        sms: 108, threads_per_sm: 2048, blocks_per_sm: 32, shared_kib_per_sm: 164,
        l2_mib: 40, clock_mhz: 1410, memory_clock_mhz: 1215, bus_bits: 5120, fp32_to_fp64_ratio: 2,
    },
    Card {
        model: "RTX 3090", architecture: 86, memory_gib: 24,
        sms: 82, threads_per_sm: 1536, blocks_per_sm: 16, shared_kib_per_sm: 100,
        l2_mib: 6, clock_mhz: 1695, memory_clock_mhz: 9751, bus_bits: 384, fp32_to_fp64_ratio: 64,
    },
    Card {
        model: "RTX 4090", architecture: 89, memory_gib: 24,
        sms: 128, threads_per_sm: 1536, blocks_per_sm: 24, shared_kib_per_sm: 100,
        l2_mib: 72, clock_mhz: 2520, memory_clock_mhz: 10501, bus_bits: 384, fp32_to_fp64_ratio: 64,
    },
    Card {
        model: "RTX 5090", architecture: 120, memory_gib: 32,
        sms: 170, threads_per_sm: 1536, blocks_per_sm: 24, shared_kib_per_sm: 100,
        l2_mib: 96, clock_mhz: 2407, memory_clock_mhz: 14001, bus_bits: 512, fp32_to_fp64_ratio: 64,
    },
    // No such card exists. It stands for any that is newer than NVRTC.
    Card {
        model: "Future", architecture: 200, memory_gib: 32,
        sms: 200, threads_per_sm: 2048, blocks_per_sm: 32, shared_kib_per_sm: 128,
        l2_mib: 96, clock_mhz: 2000, memory_clock_mhz: 14001, bus_bits: 512, fp32_to_fp64_ratio: 64,
    },
];

impl Card {
    pub fn target(&self) -> String {
        format!("sm_{}", self.architecture)
    }

    fn reserved_shared(&self) -> u32 {
        if self.architecture >= 80 { 1024 } else { 0 }
    }

    pub fn shared_with_opt_in(&self) -> u32 {
        (self.shared_kib_per_sm << 10) - self.reserved_shared()
    }

    /// How many blocks one SM holds at once.
    pub fn resident_blocks(&self, threads: u32, registers: u32, shared_bytes: usize) -> u32 {
        let warps = threads.div_ceil(WARP_SIZE as u32);
        let granule = if self.architecture >= 80 { 128 } else { 256 };
        let shared = (shared_bytes + self.reserved_shared() as usize).next_multiple_of(granule);
        let by_shared = ((self.shared_kib_per_sm as usize) << 10) / shared.max(1);
        let warp_slots = warps_that_fit(registers).min(self.threads_per_sm / WARP_SIZE as u32);
        (warp_slots / warps).min(by_shared as u32).min(self.blocks_per_sm)
    }

    /// The value of a `CUdevice_attribute`. Features that are not listed are absent, hence 0.
    pub fn attribute(&self, attribute: u32, ordinal: u32) -> u32 {
        match attribute {
            1 => MAX_THREADS_PER_BLOCK,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => SHARED_WITHOUT_OPT_IN,
            9 => CONSTANT_BYTES,
            10 => WARP_SIZE as u32,
            11 => i32::MAX as u32, // pitch
            12 | 82 => REGISTERS_PER_SM,
            13 => self.clock_mhz * 1000,
            14 => 512, // texture alignment
            16 => self.sms,
            33 => ordinal + 1, // PCI bus
            36 => self.memory_clock_mhz * 1000,
            37 => self.bus_bits,
            38 => self.l2_mib << 20,
            39 => self.threads_per_sm,
            40 => 3, // copy engines
            75 => self.architecture / 10,
            76 => self.architecture % 10,
            81 => self.shared_kib_per_sm << 10,
            87 => self.fp32_to_fp64_ratio,
            97 => self.shared_with_opt_in(),
            106 => self.blocks_per_sm,
            111 => self.reserved_shared(),
            // Overlapped copies, mapped host memory, concurrent kernels, unified addressing, stream
            // priorities, both L1 caches, managed memory (also concurrently) and memory pools.
            15 | 19 | 31 | 41 | 78 | 79 | 80 | 83 | 89 | 115 => 1,
            _ => 0,
        }
    }
}

/// Each quarter of an SM has its own register file, and hands out registers eight at a time.
pub fn warps_that_fit(registers_per_thread: u32) -> u32 {
    let per_warp = registers_per_thread.max(1).next_multiple_of(8) * WARP_SIZE as u32;
    REGISTERS_PER_SM / 4 / per_warp * 4
}
