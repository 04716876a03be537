//! Shares cards with the other libraries of a Python process.
//!
//! All work goes on the legacy default stream of a card's primary context. PyTorch and CuPy use that stream unless they
//! are told otherwise, and so does every other compiled module, so most programs need no event and no wait.

use std::any::Any;
use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{CudaContext, DriverError, result};
use parking_lot::Mutex;
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCFunction;

use crate::cuda::{PIP_FOLDERS, failed, find_card};
use crate::{Device, Result};

/// The number that DLPack and the CUDA array interface have for the legacy default stream. It is the driver's too.
pub const LEGACY_STREAM: u64 = 1;

/// Whatever keeps some memory alive.
pub type Owner = Box<dyn Any + Send + Sync>;

/// The cards that are open, with their ordinals. They stay open.
static CARDS: Mutex<Vec<(usize, Device)>> = Mutex::new(Vec::new());
static IS_OPEN: AtomicBool = AtomicBool::new(false);
/// This process is a fork of one that had opened a card.
static IS_LOST: AtomicBool = AtomicBool::new(false);
/// Memory that nothing refers to any more, and that queued work may still use.
static RETIRED: Mutex<Vec<Retired>> = Mutex::new(Vec::new());

thread_local! {
    /// The context that was current when this thread opened the module's first card, in a call that began with none.
    static BEFORE_FIRST_CARD: Cell<Option<sys::CUcontext>> = const { Cell::new(None) };
}

struct Retired {
    _owner: Owner,
    until: Until,
}

enum Until {
    NextCall,
    Passed(Event),
    /// Another library may have queued work on a stream that no longer exists, so only the whole card can be asked.
    Idle(Device),
}

pub fn is_open() -> bool {
    IS_OPEN.load(Relaxed)
}

pub fn note_fork() {
    IS_LOST.store(is_open(), Relaxed);
}

pub fn require_usable(device: &Device) -> PyResult<()> {
    if device.is_cuda() { require_no_fork() } else { Ok(()) }
}

fn require_no_fork() -> PyResult<()> {
    if IS_LOST.load(Relaxed) {
        return Err(PyRuntimeError::new_err(
            "CUDA cannot be used in a fork of a process that has used it; use multiprocessing's 'spawn' method",
        ));
    }
    Ok(())
}

pub fn open(py: Python, ordinal: usize) -> PyResult<Device> {
    require_no_fork()?;
    note_pip_folders(py)?;
    let mut cards = CARDS.lock();
    if let Some((_, device)) = cards.iter().find(|(known, _)| *known == ordinal) {
        return Ok(device.clone());
    }
    find_card(ordinal)?;
    let before = CurrentContext::note();
    let context = CudaContext::new(ordinal).map_err(failed("make a context"))?;
    let device = Device::from_cuda_stream(context.default_stream())?;
    cards.push((ordinal, device.clone()));
    drop(cards);
    if !IS_OPEN.swap(true, Relaxed) {
        BEFORE_FIRST_CARD.set(Some(before.0));
        // Otherwise the arguments of a module's last call would never go back to their library.
        let release = PyCFunction::new_closure(py, None, None, |_, _| drop(Visit::begin()))?;
        py.import("gc")?.getattr("callbacks")?.call_method1("append", (release,))?;
    }
    Ok(device)
}

/// NVIDIA's wheels for CUDA 13 share a folder, and those for CUDA 12 each have their own.
pub fn note_pip_folders(py: Python) -> PyResult<()> {
    if PIP_FOLDERS.get().is_some() {
        return Ok(());
    }
    let package = py.import("importlib.util")?.call_method1("find_spec", ("nvidia",))?;
    let mut folders = Vec::new();
    for root in package.getattr("submodule_search_locations").iter().flat_map(|roots| roots.try_iter()).flatten() {
        let root: PathBuf = root?.extract()?;
        folders.extend(["cu13/lib", "cu13/bin/x86_64", "cuda_nvrtc/lib", "cuda_nvrtc/bin"].map(|part| root.join(part)));
    }
    PIP_FOLDERS.get_or_init(|| folders);
    Ok(())
}

/// The card that has this address.
pub fn owning(py: Python, address: u64) -> PyResult<Device> {
    require_no_fork()?;
    find_card(0)?;
    let (mut ordinal, attribute) = (0i32, sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
    // SAFETY: that attribute is an `int`, and the driver only looks the address up.
    match unsafe { sys::cuPointerGetAttribute((&raw mut ordinal).cast(), attribute, address) } {
        CUresult::CUDA_SUCCESS => open(py, ordinal as usize),
        _ => Err(PyValueError::new_err(format!("the address {address:#x} is not in any GPU's memory"))),
    }
}

/// `None` for the CPU. A card that a Rust author has opened for themselves has a stream of its own, and is refused.
pub fn ordinal_of(device: &Device) -> PyResult<Option<usize>> {
    if !device.is_cuda() {
        return Ok(None);
    }
    require_no_fork()?;
    let ordinal = CARDS.lock().iter().find(|(_, known)| known == device).map(|(ordinal, _)| Some(*ordinal));
    ordinal.ok_or_else(|| {
        PyValueError::new_err(format!(
            "{device} was not opened through Python; take the device from an argument, or as a `Device` parameter"
        ))
    })
}

/// Waits for all cards, and gives the earliest fault that nothing has reported yet.
pub fn synchronize(py: Python) -> PyResult<()> {
    let cards = if IS_LOST.load(Relaxed) { Vec::new() } else { CARDS.lock().clone() };
    let outcome = super::run(py, || cards.iter().try_for_each(|(_, device)| device.synchronize()));
    drop(Visit::begin());
    outcome
}

/// CUDA's runtime takes a thread's current context to be its current card, which a call must leave as it was.
struct CurrentContext(sys::CUcontext);

impl CurrentContext {
    fn note() -> Self {
        Self(result::ctx::get_current().ok().flatten().unwrap_or(std::ptr::null_mut()))
    }
}

impl Drop for CurrentContext {
    fn drop(&mut self) {
        // SAFETY: it is null, or was current on this thread a moment ago.
        let _ = unsafe { result::ctx::set_current(self.0) };
    }
}

/// It lasts for one call from Python. It first releases the memory that the cards have finished with.
pub struct Visit(Option<CurrentContext>);

impl Visit {
    #[inline]
    pub fn begin() -> Self {
        Self((is_open() && !IS_LOST.load(Relaxed)).then(|| {
            let context = CurrentContext::note();
            release_finished();
            context
        }))
    }
}

impl Drop for Visit {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_none() && is_open() {
            self.0 = BEFORE_FIRST_CARD.take().map(CurrentContext);
        }
    }
}

fn release_finished() {
    // An owner may retire more memory when it is dropped, so the lock is not held meanwhile.
    let (mut retired, mut is_behind) = (std::mem::take(&mut *RETIRED.lock()), false);
    retired.retain(|Retired { until, .. }| match until {
        Until::NextCall => false,
        // Events pass in order, so a long queue costs one question.
        Until::Passed(event) => {
            is_behind = is_behind || !event.has_passed();
            is_behind
        }
        Until::Idle(device) => {
            make_current(device);
            wait_without_gil(result::ctx::synchronize);
            false
        }
    });
    if !retired.is_empty() {
        RETIRED.lock().splice(..0, retired);
    }
}

/// Takes memory that another library has given back. That may happen on any thread, even in one of CUDA's callbacks,
/// where the driver must not be called.
pub fn retire(owner: Owner, device: Device, was_on_other_stream: bool) {
    if IS_LOST.load(Relaxed) {
        return std::mem::forget(owner);
    }
    let until = if was_on_other_stream { Until::Idle(device) } else { Until::NextCall };
    RETIRED.lock().push(Retired { _owner: owner, until });
}

fn make_current(device: &Device) {
    device.card().expect("only a card has streams").make_current();
}

/// An error leaves nothing to wait for, and the next call on that card reports it.
fn wait_without_gil(wait: impl Fn() -> Result<(), DriverError> + Sync) {
    let _ = Python::try_attach(|py| py.detach(&wait)).unwrap_or_else(&wait);
}

/// A point in a stream.
struct Event(sys::CUevent, Device);

// SAFETY: the driver's handles may be used from any thread, and it locks for itself.
unsafe impl Send for Event {}
// SAFETY: as above.
unsafe impl Sync for Event {}

impl Event {
    /// # Safety
    /// The stream is a live one of this card.
    unsafe fn at_end_of(stream: u64, device: &Device) -> Result<Self, DriverError> {
        make_current(device);
        let event = Self(result::event::create(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING)?, device.clone());
        // SAFETY: the caller's promise, and the event was just made.
        unsafe { result::event::record(event.0, stream as sys::CUstream) }.map(|()| event)
    }

    /// # Safety
    /// The stream is live.
    unsafe fn hold_back(&self, stream: u64) -> Result<(), DriverError> {
        // SAFETY: the caller's promise, and the event is live.
        unsafe { sys::cuStreamWaitEvent(stream as sys::CUstream, self.0, 0) }.result()
    }

    fn has_passed(&self) -> bool {
        make_current(&self.1);
        // SAFETY: the event is live.
        unsafe { sys::cuEventQuery(self.0) != CUresult::CUDA_ERROR_NOT_READY }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once, and the driver keeps it until the stream has passed it.
        let _ = unsafe { result::event::destroy(self.0) };
    }
}

/// Has work that is queued on `later` from now on wait for all that is queued on `earlier`.
///
/// # Safety
/// Both are live streams of this card.
pub unsafe fn order_streams(device: &Device, earlier: u64, later: u64) -> Result<()> {
    if earlier == later {
        return Ok(());
    }
    // SAFETY: the caller's promise.
    unsafe { Event::at_end_of(earlier, device).and_then(|event| event.hold_back(later)) }
        .map_err(failed("order two streams"))
}

/// Another library's memory on a card. When the loan ends, the lender's later work is put after the runtime's, and the
/// memory is kept until the card has finished with it.
pub struct Loan {
    owner: Option<Owner>,
    device: Device,
    /// The stream that the lender works on, if it has told.
    stream: Option<u64>,
}

impl Loan {
    /// # Safety
    /// The stream belongs to this card, and lives for as long as the owner does.
    pub unsafe fn of(owner: Owner, device: &Device, stream: Option<u64>) -> Owner {
        Box::new(Self { owner: Some(owner), device: device.clone(), stream })
    }

    fn fence(&self) -> Result<Event, DriverError> {
        // SAFETY: every card has a legacy stream, and `of` was promised the other.
        unsafe {
            let event = Event::at_end_of(LEGACY_STREAM, &self.device)?;
            self.stream.filter(|stream| *stream != LEGACY_STREAM).map(|stream| event.hold_back(stream)).transpose()?;
            Ok(event)
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        if IS_LOST.load(Relaxed) {
            return std::mem::forget(self.owner.take());
        }
        match self.stream.and_then(|_| self.fence().ok()) {
            Some(event) => {
                let retired = self.owner.take().map(|owner| Retired { _owner: owner, until: Until::Passed(event) });
                RETIRED.lock().extend(retired);
            }
            // Only the host can hold back work on a stream that is not known.
            None => {
                make_current(&self.device);
                // SAFETY: every card has a legacy stream.
                wait_without_gil(|| unsafe { result::stream::synchronize(LEGACY_STREAM as sys::CUstream) });
            }
        }
    }
}

/// Arrays that a Python object holds. Python may drop them at any time, and freeing them selects their card's context.
pub struct Held<T>(ManuallyDrop<T>);

impl<T> Held<T> {
    /// Takes the value over.
    pub fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for Held<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Held<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T> Drop for Held<T> {
    fn drop(&mut self) {
        let _context = (is_open() && !IS_LOST.load(Relaxed)).then(CurrentContext::note);
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.0) }
    }
}
