//! Takes a race out of LiteRT's WebGPU delegate while a bundle is checked.
//!
//! After each step of a language model, the delegate starts a thread that records the commands for the
//! step after next, which uses the same one of the two caches. It binds the next step's cache without
//! waiting for that thread. A thread that starts late records the wrong cache, and a token is lost from
//! the context. On a busy CPU this spoils most launches, so repeating them is not enough.
//!
//! LiteRT-LM has no setting for it. So on Linux our programs supply `pthread_create`, which passes every
//! call on to the C library. During a check, it also waits until that one thread has done its work.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicBool, Ordering};

static IS_PREVENTED: AtomicBool = AtomicBool::new(false);

/// Call this only after the timed work, since it makes each step slower.
pub(super) fn prevent_from_now_on() {
    IS_PREVENTED.store(true, Ordering::Relaxed);
}

/// Belongs beside the `main` of each program that serves as a runner. It is not a function of this
/// crate, because every program that links the crate would then have it.
#[doc(hidden)]
#[macro_export]
macro_rules! supply_pthread_create {
    () => {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn pthread_create(
            thread: *mut libc::pthread_t,
            attributes: *const libc::pthread_attr_t,
            routine: $crate::runner::webgpu_race::glibc::Routine,
            argument: *mut libc::c_void,
        ) -> libc::c_int {
            // SAFETY: the arguments are those of a call to `pthread_create`.
            unsafe {
                $crate::runner::webgpu_race::glibc::create(thread, attributes, routine, argument)
            }
        }
    };
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub mod glibc {
    use std::ffi::{c_int, c_void};
    use std::ptr::null_mut;
    use std::sync::OnceLock;
    use std::sync::atomic::Ordering;
    use std::sync::mpsc::{Sender, channel};

    use libc::{pthread_attr_t, pthread_t};

    use crate::runner::ffi::owned_text;

    /// A part of the name of the delegate's function that starts the thread.
    const STARTER: &str = "PrepareCommandBuffersFromCached";
    /// Enough to get past our own functions, even if none of them is inlined.
    const FRAMES: usize = 6;

    /// `pthread_exit` unwinds through it.
    pub type Routine = unsafe extern "C-unwind" fn(*mut c_void) -> *mut c_void;
    type Create =
        unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Routine, *mut c_void) -> c_int;

    struct Awaited {
        routine: Routine,
        argument: *mut c_void,
        /// Dropping it ends the wait.
        _is_running: Sender<()>,
    }

    /// # Safety
    /// As for `pthread_create`.
    pub unsafe fn create(
        thread: *mut pthread_t,
        attributes: *const pthread_attr_t,
        routine: Routine,
        argument: *mut c_void,
    ) -> c_int {
        let Some(create) = create_of_libc() else {
            return libc::ENOSYS;
        };
        if !super::IS_PREVENTED.load(Ordering::Relaxed) || !is_called_by_starter() {
            // SAFETY: the caller vouches for the arguments.
            return unsafe { create(thread, attributes, routine, argument) };
        }

        let (sender, receiver) = channel();
        let awaited = Box::into_raw(Box::new(Awaited {
            routine,
            argument,
            _is_running: sender,
        }));
        // SAFETY: the new thread owns `awaited`, or we take it back if there is no thread.
        let status = unsafe {
            let status = create(thread, attributes, run_awaited, awaited.cast());
            if status != 0 {
                drop(Box::from_raw(awaited));
            }
            status
        };
        let _ = receiver.recv();
        status
    }

    /// It is looked up once, since that takes the loader's lock.
    fn create_of_libc() -> Option<Create> {
        static CREATE: OnceLock<Option<Create>> = OnceLock::new();
        // SAFETY: the next definition is the C library's, which has this type.
        *CREATE.get_or_init(|| unsafe {
            let address = libc::dlsym(libc::RTLD_NEXT, c"pthread_create".as_ptr());
            std::mem::transmute::<*mut c_void, Option<Create>>(address)
        })
    }

    /// # Safety
    /// `awaited` must be a boxed [`Awaited`].
    unsafe extern "C-unwind" fn run_awaited(awaited: *mut c_void) -> *mut c_void {
        // SAFETY: the caller vouches for it.
        unsafe {
            let awaited = Box::from_raw(awaited.cast::<Awaited>());
            (awaited.routine)(awaited.argument)
        }
    }

    fn is_called_by_starter() -> bool {
        /// Finding a name among the runtime's symbols takes milliseconds, so the place is remembered.
        static PLACE_IN_STARTER: OnceLock<usize> = OnceLock::new();
        let mut frames = [null_mut(); FRAMES];
        // SAFETY: the array has room for that many addresses.
        unsafe { libc::backtrace(frames.as_mut_ptr(), FRAMES as c_int) };
        if let Some(place) = PLACE_IN_STARTER.get() {
            return frames.iter().any(|frame| frame.addr() == *place);
        }
        let Some(frame) = frames.iter().find(|it| name_at(**it).contains(STARTER)) else {
            return false;
        };
        PLACE_IN_STARTER.get_or_init(|| frame.addr());
        true
    }

    fn name_at(address: *const c_void) -> String {
        // SAFETY: all zeros is a valid `Dl_info`, and its name is then null or a live C string.
        unsafe {
            let mut symbol: libc::Dl_info = std::mem::zeroed();
            libc::dladdr(address, &mut symbol);
            owned_text(symbol.dli_sname)
        }
    }
}
