//! A run of bytes that knows which of them have been written.

use std::ops::Range;

use memmap2::{MmapMut, MmapOptions};

use crate::error::{Result, Status};

pub struct Buffer {
    /// The generic address of the first byte.
    pub base: u64,
    pub len: usize,
    /// The bytes, then a flag for each. Pages cost nothing until they are touched.
    map: MmapMut,
    /// Whether every byte counts as written, whatever its flag says.
    complete: bool,
    /// While the buffer has only been filled by copies that follow one another from its start, this is where
    /// they end. Their bytes have no flags yet.
    appended: Option<usize>,
}

impl Buffer {
    pub fn new(base: u64, len: usize) -> Result<Self> {
        let map = MmapOptions::new().len(2 * len).no_reserve_swap().map_anon();
        let map =
            map.map_err(|error| Status::OUT_OF_MEMORY.because(format!("the host cannot map {len} bytes: {error}")))?;
        Ok(Self { base, len, map, complete: false, appended: Some(0) })
    }

    /// Lets the host use the bytes directly, at the address that kernels use.
    pub fn expose_to_host(&mut self) {
        self.base = self.map.as_mut_ptr().expose_provenance() as u64;
        (self.complete, self.appended) = (true, None);
    }

    /// The bytes, and their flags unless all are written.
    #[inline]
    pub fn parts(&mut self) -> (&mut [u8], Option<&mut [u8]>) {
        self.stop_appending();
        let (bytes, flags) = self.map.split_at_mut(self.len);
        (bytes, (!self.complete).then_some(flags))
    }

    #[inline]
    fn stop_appending(&mut self) {
        if let Some(end) = self.appended {
            self.appended = None;
            if !self.complete {
                self.map[self.len..][..end].fill(1);
            }
        }
    }

    /// Writes bytes from the host. A new buffer that is filled in order touches no page that stays zero.
    pub fn upload(&mut self, range: Range<usize>, bytes: &Sparse) {
        if self.appended == Some(range.start) {
            (self.complete, self.appended) = (range.end == self.len, Some(range.end));
        } else {
            self.fill(range.clone(), &[0]);
        }
        for (start, chunk) in &bytes.chunks {
            self.map[range.start + start..][..chunk.len()].copy_from_slice(chunk);
        }
    }

    pub fn range(&self, address: u64, len: usize) -> Option<Range<usize>> {
        let start = address.checked_sub(self.base)? as usize;
        Some(start..start.checked_add(len)?).filter(|range| range.end <= self.len)
    }

    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        &self.map[range]
    }

    /// The flags of a range. It gives `None` if the whole range has been written.
    pub fn flags(&mut self, range: Range<usize>) -> Option<&[u8]> {
        self.stop_appending();
        Some(&self.map[self.len..][range]).filter(|flags| !self.complete && flags.contains(&0))
    }

    /// Marks a range as written, or else as `flags` say, and returns it for filling.
    pub fn overwrite(&mut self, range: Range<usize>, flags: Option<&[u8]>) -> &mut [u8] {
        self.complete |= flags.is_none() && range.len() == self.len;
        let (bytes, own_flags) = self.parts();
        match (own_flags, flags) {
            (Some(own), Some(flags)) => own[range.clone()].copy_from_slice(flags),
            (Some(own), None) => own[range.clone()].fill(1),
            (None, _) => {}
        }
        &mut bytes[range]
    }

    pub fn fill(&mut self, range: Range<usize>, pattern: &[u8]) {
        const PAGE: usize = 4096;
        let page = pattern.repeat(PAGE / pattern.len());
        let is_fresh = range.len() == self.len && !self.is_exposed() && pattern.iter().all(|&byte| byte == 0);
        // New pages are zero already, which keeps a huge zeroed allocation cheap.
        if is_fresh && let Ok(fresh) = Self::new(self.base, self.len) {
            *self = Self { complete: true, appended: None, ..fresh };
            return;
        }
        for chunk in self.overwrite(range, None).chunks_mut(PAGE) {
            chunk.copy_from_slice(&page[..chunk.len()]);
        }
    }

    pub fn forget_writes(&mut self) {
        self.map[self.len..].fill(0);
        (self.complete, self.appended) = (false, None);
    }

    fn is_exposed(&self) -> bool {
        self.base == self.map.as_ptr().addr() as u64
    }
}

/// Bytes on their way to a buffer. Runs of zeros are left out, so that a huge, mostly empty upload is cheap.
#[derive(Clone)]
pub struct Sparse {
    pub len: usize,
    chunks: Vec<(usize, Vec<u8>)>,
}

impl Sparse {
    pub fn new(bytes: &[u8]) -> Self {
        const CHUNK: usize = 16 << 10;
        static ZEROS: [u8; CHUNK] = [0; CHUNK];
        let chunks = (0..).step_by(CHUNK).zip(bytes.chunks(CHUNK)).filter(|(_, chunk)| **chunk != ZEROS);
        Self { len: bytes.len(), chunks: chunks.map(|(start, chunk)| (start, chunk.to_vec())).collect() }
    }
}
