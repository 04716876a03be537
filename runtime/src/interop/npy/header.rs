//! Reads the header of a `.npy` file in bounded time and memory.
//!
//! ndarray-npy allocates whatever length a header claims, and its parser takes time that is exponential in the depth
//! of brackets. So it is only given a header that has passed the checks here.

use std::io::{ErrorKind, Read};

use ndarray_npy::npy::header::Header;

use super::Attempt;

const MAGIC: &[u8] = b"\x93NUMPY";
/// This is all that version 1 of the format can hold. Only a structured dtype needs more.
const MAX_TEXT_BYTES: usize = 65_535;

/// Gives the header, and the number of bytes that it took up.
pub(super) fn read(source: &mut dyn Read) -> Attempt<(Header, u64)> {
    let mut bytes = Vec::new();
    (&mut *source).take(MAGIC.len() as u64).read_to_end(&mut bytes)?;
    if bytes != MAGIC {
        let cause = if bytes.is_empty() { "it is empty" } else { "it does not start with NumPy's signature" };
        return Err(format!("it is not a .npy file: {cause}").into());
    }
    let major_version = append(source, &mut bytes, 2)?[0];
    let length_field = append(source, &mut bytes, if major_version == 1 { 2 } else { 4 })?;
    let length = length_field.iter().rfold(0, |high, byte| high << 8 | usize::from(*byte));
    if length > MAX_TEXT_BYTES {
        return Err(format!("its header claims to be {length} bytes long, and the limit is {MAX_TEXT_BYTES}").into());
    }
    require_flat(append(source, &mut bytes, length)?)?;
    let header = Header::from_reader(&mut &bytes[..]).map_err(|error| format!("its header is not valid: {error}"))?;
    Ok((header, bytes.len() as u64))
}

/// Reads `count` more bytes of the header, and gives those.
fn append<'a>(source: &mut dyn Read, bytes: &'a mut Vec<u8>, count: usize) -> Attempt<&'a [u8]> {
    let start = bytes.len();
    bytes.resize(start + count, 0);
    match source.read_exact(&mut bytes[start..]) {
        Ok(()) => Ok(&bytes[start..]),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err("it is truncated inside its header".into()),
        Err(error) => Err(error.into()),
    }
}

/// The header of an array of numbers is one dictionary with one tuple in it. NumPy writes a list only for the fields
/// of a structured dtype, and square brackets elsewhere only for a unit of time.
fn require_flat(text: &[u8]) -> Attempt {
    if text.windows(2).any(|pair| pair == b"[(") {
        return Err("its dtype is structured, and only arrays of plain numbers or `bool` can be read".into());
    }
    if text.iter().filter(|byte| b"{([".contains(byte)).count() > 3 {
        return Err("its header is not valid: it has more brackets than a dtype and a shape need".into());
    }
    Ok(())
}
