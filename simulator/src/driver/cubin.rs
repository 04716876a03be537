//! Reads what the simulator needs from a CUBIN: its architecture and its kernels' resources.

use std::collections::BTreeMap;

use elf::ElfBytes;
use elf::endian::LittleEndian;
use elf::file::{Class, FileHeader};

use crate::error::{Result, Status, ensure};
use crate::settings::SETTINGS;

pub const HEADER_BYTES: usize = 64;

// The records of the `.nv.info` section.
const FORMAT_WITH_PAYLOAD: u8 = 4;
const ATTRIBUTE_STACK_BYTES: u8 = 0x12;
const ATTRIBUTE_REGISTERS: u8 = 0x2f;

/// What ptxas decided for a kernel, and PTX does not say.
#[derive(Clone, Copy, Default)]
pub struct Resources {
    pub registers: u32,
    pub stack_bytes: u32,
}

pub struct Cubin {
    pub architecture: u32,
    pub kernels: BTreeMap<String, Resources>,
}

fn invalid(error: elf::ParseError) -> crate::error::Error {
    Status::INVALID_IMAGE.because(format!("the CUBIN is damaged: {error}"))
}

/// The length of the image that starts with this header. Its tables come last.
pub fn image_length(header: &[u8; HEADER_BYTES]) -> Result<usize> {
    let (identity, tail) = header.split_at(elf::abi::EI_NIDENT);
    let identity = elf::file::parse_ident::<LittleEndian>(identity).map_err(invalid)?;
    let header = FileHeader::parse_tail(identity, tail).map_err(invalid)?;
    ensure!(
        header.class == Class::ELF64 && header.e_machine == elf::abi::EM_CUDA,
        INVALID_IMAGE,
        "the ELF file is not a CUBIN"
    );
    let end =
        |offset: u64, count: u16, size: u16| (offset as usize).saturating_add(usize::from(count) * usize::from(size));
    Ok(end(header.e_shoff, header.e_shnum, header.e_shentsize).max(end(
        header.e_phoff,
        header.e_phnum,
        header.e_phentsize,
    )))
}

/// Refuses a CUBIN that the card could not run.
pub fn check(image: &[u8]) -> Result<Cubin> {
    let file = ElfBytes::<LittleEndian>::minimal_parse(image).map_err(invalid)?;
    // The architecture moved up a byte in version 8 of the ABI.
    let architecture = file.ehdr.e_flags >> if file.ehdr.abiversion >= 8 { 8 } else { 0 } & 0xff;
    let card = SETTINGS.card.architecture;
    let runs = architecture / 10 == card / 10 && architecture <= card;
    ensure!(runs, INVALID_IMAGE, "the CUBIN is for sm_{architecture}, which an sm_{card} card cannot run");
    Ok(Cubin { architecture, kernels: resources(&file).map_err(invalid)? })
}

fn resources(file: &ElfBytes<LittleEndian>) -> Result<BTreeMap<String, Resources>, elf::ParseError> {
    let mut kernels = BTreeMap::<_, Resources>::new();
    let (Some(section), Some((symbols, names))) = (file.section_header_by_name(".nv.info")?, file.symbol_table()?)
    else {
        return Ok(kernels);
    };
    let mut records = file.section_data(&section)?.0;
    while let &[format, attribute, low, high, ref rest @ ..] = records {
        let length = if format == FORMAT_WITH_PAYLOAD { u16::from_le_bytes([low, high]) } else { 0 };
        let payload;
        (payload, records) = rest.split_at(rest.len().min(length.into()));
        if let (ATTRIBUTE_REGISTERS | ATTRIBUTE_STACK_BYTES, &[symbol, value]) = (attribute, payload.as_chunks().0) {
            let symbol = symbols.get(u32::from_le_bytes(symbol) as usize)?;
            let kernel = kernels.entry(names.get(symbol.st_name as usize)?.to_owned()).or_default();
            let field = if attribute == ATTRIBUTE_REGISTERS { &mut kernel.registers } else { &mut kernel.stack_bytes };
            *field = u32::from_le_bytes(value);
        }
    }
    Ok(kernels)
}
