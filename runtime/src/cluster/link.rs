//! The boundary with MPI.
//!
//! No rank may wait for a message that another will never send. So every step that communicates starts with a *roll
//! call*, which is the same collective operation whatever the step is. A rank that has failed, that is at some other step
//! or that is leaving answers it too, and all ranks then learn of that together.

use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};

use mpi::ffi::{self, MPI_Comm, MPI_Request};
use mpi::topology::{Communicator, SimpleCommunicator};
use mpi::traits::AsRaw;
use mpi::{Threading, environment};
use parking_lot::{Mutex, MutexGuard};

use crate::{Error, Result};

/// MPI counts in an `int`, so a longer message is sent in pieces.
const LONGEST_PIECE: usize = 1 << 30;
/// A rank that has waited this long for a roll call starts to sleep, which leaves its core to the ranks that are late.
const PATIENCE: Duration = Duration::from_micros(500);

/// What one rank says at a roll call. All ranks hear the greatest of each word.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Answer {
    step: u64,
    /// Its greatest is the least step, so the two are equal only if all ranks are at the same one.
    inverse_step: u64,
    pub has_failed: u64,
    /// One more than twice the number of a rank that is leaving, and one more again if it is panicking.
    leaver: u64,
    pub number: u64,
}

impl Answer {
    pub fn at(step: u64) -> Self {
        Self { step, inverse_step: !step, ..Self::default() }
    }

    pub fn is_unanimous(&self) -> bool {
        self.step == !self.inverse_step
    }
}

/// Bytes that go to or come from one rank.
pub struct Message {
    pub rank: usize,
    pub address: u64,
    pub bytes: usize,
}

enum State {
    Open,
    /// This rank has answered its last roll call, which the others may not have reached yet.
    Leaving(MPI_Request, Box<[Answer; 2]>),
    /// Some rank has left, and this is what every later step gives.
    Ended(Error),
}

struct Channel {
    /// A duplicate, so that no message meets one of the user's.
    communicator: MPI_Comm,
    rank: usize,
    state: Mutex<State>,
}

// SAFETY: MPI's handles belong to the process, and the lock keeps two threads from calling on one channel at once.
unsafe impl Send for Channel {}
// SAFETY: as above.
unsafe impl Sync for Channel {}

/// Every channel that some rank may still answer on.
static CHANNELS: Mutex<Vec<Arc<Channel>>> = Mutex::new(Vec::new());

/// This rank's place in a channel, which it leaves when the last cluster that uses it is dropped.
struct Seat {
    channel: Arc<Channel>,
    ranks: usize,
    rank_on_machine: usize,
    /// How many calls the ranks have finished together. It is held for a whole call, so that two threads' messages do not mix.
    turn: Mutex<u64>,
}

/// All clusters of the whole job share one seat. So ranks that call on different ones still meet, and learn of that.
static WORLD: Mutex<Weak<Seat>> = Mutex::new(Weak::new());
/// Ranks that have no such seat meet here. It is left only when MPI ends, so none waits for a rank that has exited.
static LOBBY: Mutex<Option<Link>> = Mutex::new(None);

pub struct Link {
    seat: Arc<Seat>,
    pub rank: usize,
    pub ranks: usize,
    /// This rank's number among those of its machine.
    pub rank_on_machine: usize,
    pub messages: AtomicU64,
    pub bytes: AtomicU64,
}

/// Starts MPI unless the user has, and then ends it when the process exits.
pub fn start() -> Result<()> {
    extern "C" fn finalize() {
        // A thread that is still inside a step could not answer for this rank. The launcher then ends the job.
        if !environment::is_finalized() && CHANNELS.lock().iter().all(|channel| !channel.state.is_locked()) {
            // SAFETY: MPI was started here, and has not been ended.
            unsafe { ffi::MPI_Finalize() };
        }
    }
    if environment::is_finalized() {
        return Err(Error::Unavailable { reason: "MPI has been finalized, and cannot be started again".into() });
    }
    if let Some(universe) = mpi::initialize_with_threading(Threading::Serialized) {
        std::mem::forget(universe);
        // SAFETY: the function lasts as long as the process.
        unsafe { libc::atexit(finalize) };
    }
    Ok(())
}

/// Whether this MPI says that it can take a GPU's memory. The standard has no way to ask, but Open MPI and MPICH share one.
pub fn is_cuda_aware() -> bool {
    // SAFETY: in those that have a function of this name, it takes nothing and gives an `int`.
    unsafe {
        let query = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
        !query.is_null() && std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(query)() != 0
    }
}

/// MPI calls this as soon as it is asked to end, whoever asks.
extern "C" fn leave_all(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    let channels = std::mem::take(&mut *CHANNELS.lock());
    channels.iter().for_each(|channel| channel.leave());
    for channel in channels {
        let ended = State::Ended(Error::Unavailable { reason: "MPI has been finalized".into() });
        if let State::Leaving(request, _answers) = std::mem::replace(&mut *channel.state.lock(), ended) {
            wait(&mut [request], true);
        }
    }
    0
}

/// Keeps that hook off any duplicate of the communicator. MPICH takes a null pointer for this, and Open MPI does not.
///
/// # Safety
/// The last pointer can be written.
unsafe extern "C" fn copy_nothing(
    _: MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    is_copied: *mut c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe { is_copied.write(0) };
    0
}

/// Ranks may outnumber cores, and MPI's own waits would then spin on the core that a late rank needs.
fn wait(requests: &mut [MPI_Request], may_sleep: bool) {
    let start = Instant::now();
    while !are_done(requests) {
        match may_sleep && start.elapsed() > PATIENCE {
            true => std::thread::sleep(Duration::from_micros(20)),
            false => std::thread::yield_now(),
        }
    }
}

fn are_done(requests: &mut [MPI_Request]) -> bool {
    let mut are_done = 0;
    // SAFETY: the requests are live or null.
    unsafe {
        ffi::MPI_Testall(requests.len() as c_int, requests.as_mut_ptr(), &raw mut are_done, ffi::RSMPI_STATUSES_IGNORE)
    };
    are_done != 0
}

/// # Safety
/// `post` starts an operation, and writes its request.
unsafe fn request(post: impl FnOnce(*mut MPI_Request) -> c_int) -> MPI_Request {
    let mut request = MaybeUninit::uninit();
    post(request.as_mut_ptr());
    // SAFETY: the caller's promise. A channel's errors end the job, so the call has succeeded.
    unsafe { request.assume_init() }
}

impl Channel {
    /// # Safety
    /// The answers stay where they are until the request is done. The second then holds what all ranks have said.
    unsafe fn call_roll(&self, answers: *mut [Answer; 2]) -> MPI_Request {
        let (own, words) = (answers.cast::<Answer>(), (size_of::<Answer>() / size_of::<u64>()) as c_int);
        // SAFETY: the caller's promise.
        unsafe {
            let (ty, greatest) = (ffi::RSMPI_UINT64_T, ffi::RSMPI_MAX);
            request(|to| ffi::MPI_Iallreduce(own.cast(), own.add(1).cast(), words, ty, greatest, self.communicator, to))
        }
    }

    /// This does not wait, since the other ranks may be busy on another channel.
    fn leave(&self) {
        let mut state = self.state.lock();
        if let State::Open = *state {
            let leaver = 2 * self.rank as u64 + 1 + u64::from(std::thread::panicking());
            let mut answers = Box::new([Answer { leaver, ..Answer::default() }; 2]);
            // SAFETY: the state keeps the box until the request is done.
            *state = State::Leaving(unsafe { self.call_roll(&raw mut *answers) }, answers);
        }
    }

    /// Frees a channel that all ranks have left.
    fn retire(self: &Arc<Self>) -> bool {
        let is_over = Arc::strong_count(self) == 1
            && match &mut *self.state.lock() {
                State::Leaving(request, _) => are_done(std::slice::from_mut(request)),
                state => matches!(state, State::Ended(_)),
            };
        if is_over {
            // SAFETY: nothing uses it again.
            unsafe { ffi::MPI_Comm_free(&mut { self.communicator }) };
        }
        is_over
    }
}

impl Link {
    /// Every rank of the communicator must call this.
    pub fn over(communicator: SimpleCommunicator) -> Self {
        static HOOK: Once = Once::new();
        // SAFETY: MPI is running, and the callback lasts as long as the process.
        HOOK.call_once(|| unsafe {
            let mut key = 0;
            ffi::MPI_Comm_create_keyval(Some(copy_nothing), Some(leave_all), &raw mut key, null_mut());
            ffi::MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, null_mut());
        });
        let (rank, ranks) = (communicator.rank() as usize, communicator.size() as usize);
        let rank_on_machine = communicator.split_shared(0).rank() as usize;
        let channel = Arc::new(Channel { communicator: communicator.as_raw(), rank, state: Mutex::new(State::Open) });
        std::mem::forget(communicator);
        // SAFETY: the communicator is live. No rank could be told of an error in MPI itself, so one must end the job.
        unsafe { ffi::MPI_Comm_set_errhandler(channel.communicator, ffi::RSMPI_ERRORS_ARE_FATAL) };
        let mut channels = CHANNELS.lock();
        channels.retain(|channel| !channel.retire());
        channels.push(channel.clone());
        Self::at(Arc::new(Seat { channel, ranks, rank_on_machine, turn: Mutex::new(0) }))
    }

    fn at(seat: Arc<Seat>) -> Self {
        let (rank, ranks, rank_on_machine) = (seat.channel.rank, seat.ranks, seat.rank_on_machine);
        Self { seat, rank, ranks, rank_on_machine, messages: 0.into(), bytes: 0.into() }
    }

    /// A link to the whole job, if this rank has one already.
    pub fn beside_earlier() -> Option<Self> {
        WORLD.lock().upgrade().map(Self::at)
    }

    /// A new link to the whole job. Every rank must call this.
    pub fn over_world() -> Result<Self> {
        let new = || Self::over(SimpleCommunicator::world().duplicate());
        LOBBY.lock().get_or_insert_with(new).roll_call(Answer::default())?;
        let link = new();
        *WORLD.lock() = Arc::downgrade(&link.seat);
        Ok(link)
    }

    /// Whether this rank knows that another has left.
    pub fn has_ended(&self) -> bool {
        matches!(*self.channel().state.lock(), State::Ended(_))
    }

    pub fn turn(&self) -> MutexGuard<'_, u64> {
        self.seat.turn.lock()
    }

    fn channel(&self) -> &Channel {
        &self.seat.channel
    }

    fn count(&self, bytes: usize) {
        if self.ranks > 1 {
            self.messages.fetch_add(1, Relaxed);
            self.bytes.fetch_add(bytes as u64, Relaxed);
        }
    }

    /// Gives the greatest of each word of the ranks' answers, unless one has left.
    pub fn roll_call(&self, answer: Answer) -> Result<Answer> {
        let mut state = self.channel().state.lock();
        if let State::Ended(error) = &*state {
            return Err(error.clone());
        }
        let mut answers = [answer; 2];
        self.count(size_of::<Answer>());
        // SAFETY: it is waited for at once.
        wait(&mut [unsafe { self.channel().call_roll(&raw mut answers) }], true);
        let Some(leaver) = answers[1].leaver.checked_sub(1) else { return Ok(answers[1]) };
        let how =
            if leaver % 2 == 1 { "has panicked" } else { "has left the cluster, perhaps after an error of its own" };
        let error = Error::Cluster { reason: format!("rank {} {how}", leaver / 2) };
        *state = State::Ended(error.clone());
        Err(error)
    }

    /// Sends and receives, and calls `meanwhile` while that is under way. Messages between two ranks keep their order.
    ///
    /// # Safety
    /// A roll call has just passed, and the ranks' lists match. The memory can be read and written as the lists say.
    pub unsafe fn exchange<T>(&self, sends: &[Message], receives: &[Message], meanwhile: impl FnOnce() -> T) -> T {
        /// Even a panic must not free memory that MPI is still using.
        struct UnderWay(Vec<MPI_Request>);

        impl Drop for UnderWay {
            fn drop(&mut self) {
                wait(&mut self.0, false);
            }
        }
        let pieces = |&Message { rank, address, bytes }: &Message| {
            let piece = move |at: usize| {
                ((address + at as u64) as *mut c_void, LONGEST_PIECE.min(bytes - at) as c_int, rank as c_int)
            };
            (0..bytes).step_by(LONGEST_PIECE).map(piece)
        };
        let (_busy, channel, mut under_way) =
            (self.channel().state.lock(), self.channel().communicator, UnderWay(Vec::new()));
        // SAFETY: the caller's promise.
        unsafe {
            for (to, bytes, rank) in receives.iter().flat_map(pieces) {
                under_way.0.push(request(|own| ffi::MPI_Irecv(to, bytes, ffi::RSMPI_UINT8_T, rank, 0, channel, own)));
            }
            for (from, bytes, rank) in sends.iter().flat_map(pieces) {
                self.count(bytes as usize);
                under_way.0.push(request(|own| ffi::MPI_Isend(from, bytes, ffi::RSMPI_UINT8_T, rank, 0, channel, own)));
            }
        }
        are_done(&mut under_way.0);
        meanwhile()
    }

    /// Writes every rank's bytes, one after another. `counts` says how many each has.
    ///
    /// # Safety
    /// A roll call has just passed, and all ranks have the same counts. Both addresses are the host's, with that room.
    pub unsafe fn gather(&self, own: u64, counts: &[usize], to: u64) {
        let starts = Vec::from_iter(counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count))));
        let (total, nothing) = (counts.iter().sum::<usize>(), 0u8);
        // An empty slice of bytes has the address 1, which to Open MPI means `MPI_IN_PLACE`.
        let own = if counts[self.rank] == 0 { &raw const nothing as u64 } else { own };
        if total == 0 {
            return;
        }
        if total > LONGEST_PIECE {
            let send = |rank| Message { rank, address: own, bytes: counts[self.rank] };
            let receive = |rank: usize| Message { rank, address: to + starts[rank] as u64, bytes: counts[rank] };
            let (sends, receives): (Vec<_>, Vec<_>) = (0..self.ranks).map(|rank| (send(rank), receive(rank))).unzip();
            // SAFETY: the caller's promise.
            return unsafe { self.exchange(&sends, &receives, || ()) };
        }
        let [counts, starts] = [counts, &starts].map(|list| Vec::from_iter(list.iter().map(|entry| *entry as c_int)));
        let (_busy, channel) = (self.channel().state.lock(), self.channel().communicator);
        self.count(counts[self.rank] as usize);
        // SAFETY: the caller's promise, and it is waited for at once.
        unsafe {
            let (own, to, ty) = (own as *const c_void, to as *mut c_void, ffi::RSMPI_UINT8_T);
            let (count, counts, starts) = (counts[self.rank], counts.as_ptr(), starts.as_ptr());
            wait(&mut [request(|at| ffi::MPI_Iallgatherv(own, count, ty, to, counts, starts, ty, channel, at))], false);
        }
    }

    /// Gives each rank its own entry of every rank's list. A roll call must just have passed.
    pub fn deal(&self, numbers: &[usize]) -> Vec<usize> {
        assert_eq!(numbers.len(), self.ranks);
        let (_busy, mut dealt) = (self.channel().state.lock(), vec![0usize; self.ranks]);
        self.count(size_of_val(numbers));
        // SAFETY: both lists have a word for each rank, and it is waited for at once.
        unsafe {
            let (from, to, ty) = (numbers.as_ptr().cast(), dealt.as_mut_ptr().cast(), ffi::RSMPI_UINT64_T);
            wait(
                &mut [request(|at| ffi::MPI_Ialltoall(from, 1, ty, to, 1, ty, self.channel().communicator, at))],
                false,
            );
        }
        dealt
    }

    /// Gives every rank's bytes. A roll call must just have passed.
    pub fn share(&self, own: &[u8]) -> Vec<Vec<u8>> {
        let counts = self.deal(&vec![own.len(); self.ranks]);
        let mut all = vec![0u8; counts.iter().sum()];
        // SAFETY: all ranks have just learnt the same counts.
        unsafe { self.gather(own.as_ptr() as u64, &counts, all.as_mut_ptr() as u64) };
        let mut rest = &all[..];
        counts.iter().map(|count| rest.split_off(..*count).expect("it was counted").to_vec()).collect()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.channel.leave();
    }
}
