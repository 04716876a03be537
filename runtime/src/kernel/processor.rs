//! What the processor offers: vector instructions and caches.

use std::sync::LazyLock;

use pulp::WithSimd;

/// Runs a loop with the best vectors of up to 256 bits. Wider ones gain nothing where memory sets the pace, and
/// each width is one more copy of every kernel to compile.
#[inline(always)]
pub fn dispatch<Loop: WithSimd>(work: Loop) -> Loop::Output {
    #[cfg(target_arch = "x86_64")]
    return match pulp::x86::V3::try_new() {
        Some(simd) => pulp::Simd::vectorize(simd, work),
        None => pulp::Simd::vectorize(pulp::Scalar::new(), work),
    };
    #[cfg(not(target_arch = "x86_64"))]
    pulp::Arch::new().dispatch(work)
}

/// The size of the vectors that [`dispatch`] and [`with_vectors`] compile for, at most.
pub const VECTOR_BYTES: usize = 32;

/// Whether the functions that [`with_vectors`] defines may be called.
#[inline]
pub fn has_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V3::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Compiles a function for the same instructions as [`dispatch`] chooses, and makes no copy for older processors.
macro_rules! with_vectors {
    ($function:item) => {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma,bmi1,bmi2,lzcnt,popcnt"))]
        $function
    };
}
pub(crate) use with_vectors;

/// The size of one core's second-level cache, in bytes.
pub fn second_level_cache() -> usize {
    static BYTES: LazyLock<usize> = LazyLock::new(|| cache_size::l2_cache_size().unwrap_or(512 << 10));
    *BYTES
}

/// Whether it pays to ask for memory that is read in order. Intel's processors stop fetching ahead at the end of each
/// 4 KiB page. AMD's run on by themselves, and gain nothing.
pub fn gains_from_prefetching() -> bool {
    #[cfg(target_arch = "x86_64")]
    {
        static IS_INTEL: LazyLock<bool> = LazyLock::new(|| std::arch::x86_64::__cpuid(0).ebx.to_le_bytes() == *b"Genu");
        *IS_INTEL
    }
    #[cfg(not(target_arch = "x86_64"))]
    false
}
