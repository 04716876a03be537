//! Runs gathers on the host, with each read of some arrays looked up in place of being made.

use kernelsmith_codegen::fusion::Input;

use crate::backend::host::conclude;
use crate::backend::layout::Layout;
use crate::backend::storage::Storage;
use crate::backend::{Backend, Memo, Moment, Work};
use crate::reference::remote::{Find, Run};
use crate::reference::{self, Reference};
use crate::{Device, Result};

/// The arrays are given addresses from here on, so far apart, where no memory is.
const FIRST_ADDRESS: u64 = 1 << 60;
const ADDRESS_ROOM: u64 = 1 << 53;

/// An array that stands for the one with this number. Only a [`Diverted`] may be given it, and only as a gather's view.
pub(super) fn stand_in(number: usize, like: &Layout) -> Layout {
    let (ty, address) = (like.storage.ty.clone(), FIRST_ADDRESS + number as u64 * ADDRESS_ROOM);
    let count = like.storage.bytes / ty.size();
    // SAFETY: that backend diverts every read.
    Layout { storage: unsafe { Storage::foreign_of_type(&Device::CPU, ty, address, count, None) }, ..like.clone() }
}

/// The reference backend, with something behind each stand-in.
pub(super) struct Diverted<'a> {
    /// For each stand-in, it takes the offset of an element in bytes.
    finds: &'a [Find],
    fetch: &'a dyn Fn() -> Result<()>,
}

impl<'a> Diverted<'a> {
    /// `fetch` is called when a pass has wanted elements that were not found.
    ///
    /// # Safety
    /// Each `find` gives elements of its stand-in's type, which stay where they are until `fetch` is called.
    pub unsafe fn new(finds: &'a [Find], fetch: &'a dyn Fn() -> Result<()>) -> Self {
        Self { finds, fetch }
    }
}

impl Backend for Diverted<'_> {
    fn launch(&mut self, work: Work, moment: Moment, memo: &mut Memo) -> Result<()> {
        let by_address = |(input, address): (usize, u64)| {
            let find = self.finds.get((address.checked_sub(FIRST_ADDRESS)? / ADDRESS_ROOM) as usize)?.clone();
            let find = move |address: usize| -> Run { find(address % ADDRESS_ROOM as usize) };
            Some((input, std::rc::Rc::new(find) as Find))
        };
        let is_view = |input: &usize| matches!(work.job().fusion.inputs[*input], Input::View(..));
        let views =
            (0..work.job().operands.len()).filter(is_view).map(|input| (input, work.job().operands[input].address));
        let finds = Vec::from_iter(views.filter_map(by_address));
        if finds.is_empty() {
            return Reference::default().launch(work, moment, memo);
        }
        // SAFETY: `new` was promised that.
        conclude(unsafe { reference::remote::run(work, &finds, self.fetch) }, work, moment)
    }
}
