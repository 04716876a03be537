//! A kernel's `printf` and `assert`.

use std::ffi::CString;
use std::io::Write;

use super::warp::Warp;
use super::{Fault, Machine, Outcome};
use crate::error::Status;
use crate::lanes::{Mask, lanes_of};
use crate::program::Step;

enum Argument {
    Integer(u64),
    Double(f64),
    Text(CString),
}

impl Machine<'_> {
    pub(super) fn failed_assertion(&mut self, warp: &mut Warp, step: &Step, lane: usize) -> Outcome<Box<Fault>> {
        let [condition, file, line] = [0, 1, 2].map(|index| warp.row(step.inputs[index])[lane]);
        let (condition, file) = (self.string(warp, lane, condition)?, self.string(warp, lane, file)?);
        let message = format!("the assertion `{condition}` failed at {file}:{}", line as u32);
        Ok(self.fault(warp.first_thread + lane, Status::ASSERT, message))
    }

    pub(super) fn print(&mut self, warp: &mut Warp, step: &Step, mask: Mask) -> Outcome {
        for lane in lanes_of(mask) {
            let [format, arguments] = [0, 1].map(|index| warp.row(step.inputs[index])[lane]);
            let format = self.string(warp, lane, format)?;
            let text = self.format(warp, lane, &format, arguments)?;
            // As in C, output that cannot be written is lost.
            let _ = std::io::stdout().write_all(text.as_bytes()).and_then(|()| std::io::stdout().flush());
        }
        Ok(())
    }

    fn format(&mut self, warp: &mut Warp, lane: usize, mut format: &str, mut next: u64) -> Outcome<String> {
        let mut text = String::new();
        while let Some((before, after)) = format.split_once('%') {
            text += before;
            let from_size = after.trim_start_matches(|flag: char| flag.is_ascii_digit() || "#-+ .".contains(flag));
            let from_letter = from_size.trim_start_matches(['h', 'l']);
            let mut rest = from_letter.chars();
            let letter = rest.next().unwrap_or('%');
            format = rest.as_str();
            let specifier = format!("%{}", &after[..after.len() - format.len()]);
            let is_integer = "cdiouxX".contains(letter);
            if !is_integer && !"aAeEfFgGps".contains(letter) {
                text += if letter == '%' { "%" } else { &specifier };
                continue;
            }
            let bytes = if is_integer && !from_size.starts_with('l') { 4 } else { 8 };
            let address = next.wrapping_add(bytes - 1) / bytes * bytes;
            next = address.wrapping_add(bytes);
            let bits =
                if bytes == 4 { self.peek::<4>(warp, lane, address)? } else { self.peek::<8>(warp, lane, address)? };
            let (specifier, argument) = match letter {
                's' => (
                    specifier.replace(['h', 'l'], ""),
                    Argument::Text(CString::new(self.string(warp, lane, bits)?).unwrap_or_default()),
                ),
                _ if is_integer || letter == 'p' => (specifier, Argument::Integer(bits)),
                _ => (specifier.replace(['h', 'l'], ""), Argument::Double(f64::from_bits(bits))),
            };
            text += &format_one(&specifier, &argument);
        }
        Ok(text + format)
    }

    fn string(&mut self, warp: &mut Warp, lane: usize, address: u64) -> Outcome<String> {
        let mut bytes = Vec::new();
        while let byte @ 1.. = self.peek::<1>(warp, lane, address + bytes.len() as u64)? {
            bytes.push(byte as u8);
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

fn format_one(specifier: &str, argument: &Argument) -> String {
    let specifier = CString::new(specifier).unwrap_or_default();
    let mut text = [0u8; 4096];
    let (target, room, specifier) = (text.as_mut_ptr().cast(), text.len(), specifier.as_ptr());
    // SAFETY: the specifier is one conversion, with no `*` or `%n`, of the argument's kind, and
    // `snprintf` writes within `room`.
    let length = unsafe {
        match argument {
            Argument::Integer(value) => libc::snprintf(target, room, specifier, *value),
            Argument::Double(value) => libc::snprintf(target, room, specifier, *value),
            Argument::Text(value) => libc::snprintf(target, room, specifier, value.as_ptr()),
        }
    };
    String::from_utf8_lossy(&text[..(length.max(0) as usize).min(room - 1)]).into_owned()
}
