//! Google's library, loaded at run time.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;

use super::Outcome;

/// An object that the runtime owns.
pub type Handle = *mut c_void;

/// Never unloaded: the runtime's threads outlive its objects.
pub struct Library(ManuallyDrop<libloading::Library>);

/// Calls `$name`, whose C signature is spelled by the types given.
///
/// The signatures are those of the pinned runtime versions; `bench` hands the runner no other.
macro_rules! call {
    ($library:expr, $name:ident($($value:expr => $type:ty),* $(,)?) $(-> $result:ty)?) => {
        $library.symbol::<unsafe extern "C" fn($($type),*) $(-> $result)?>(stringify!($name))?(
            $($value),*
        )
    };
}
pub(super) use call;

impl Library {
    pub fn open(path: &str) -> Outcome<Self> {
        // SAFETY: the file is a runtime whose sha256 `bench` has checked.
        let loaded = unsafe { libloading::Library::new(path) }.map_err(|error| {
            let cause = std::error::Error::source(&error).unwrap_or(&error);
            format!("cannot load the runtime: {cause}")
        })?;
        let library = Self(ManuallyDrop::new(loaded));
        // Only the most verbose level prints the lines that say where each node went.
        // SAFETY: the function takes any level.
        unsafe { call!(library, litert_lm_set_min_log_level(0 => c_int)) };
        Ok(library)
    }

    /// # Safety
    /// `F` must be the function's true type.
    pub unsafe fn symbol<F: Copy>(&self, name: &str) -> Outcome<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.0.get::<F>(name) };
        Ok(*symbol.map_err(|_| format!("the runtime has no {name}"))?)
    }
}

/// # Safety
/// `text` must be null or a live C string.
pub unsafe fn owned_text(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}
