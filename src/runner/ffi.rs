//! Loads the runtime's library, and turns a table of C signatures into Rust functions.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Mutex;

use super::Result;

/// An object that the runtime owns.
pub type Handle = *mut c_void;

/// Never unloaded, because a runtime's threads outlive its objects. The emulator loads two.
static RUNTIMES: Mutex<Vec<libloading::Library>> = Mutex::new(Vec::new());

pub fn load_runtime(path: &str) -> Result {
    // SAFETY: the file is a pinned runtime, or one that the user named.
    let library = unsafe { libloading::Library::new(path) }.map_err(|error| {
        let cause = std::error::Error::source(&error).unwrap_or(&error);
        format!("cannot load the runtime: {cause}")
    })?;
    RUNTIMES.lock()?.push(library);
    Ok(())
}

/// The address of a function that a runtime exports.
pub fn exported(name: &str) -> Option<usize> {
    let runtimes = RUNTIMES.lock().ok()?;
    // SAFETY: the symbol is read only as an address.
    let address = |library: &libloading::Library| unsafe { library.get(name).ok().map(|it| *it) };
    runtimes.iter().find_map(address)
}

/// Defines a function for each C signature. It finds its address once, with `$find(name, slot)`,
/// and turns what the C function returns into a `Result`.
macro_rules! c_functions {
    ($find:path; $(
        fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $returned:ty)? $(= $slot:literal)?;
    )*) => {$(
        #[allow(non_snake_case, unused_parens, clippy::too_many_arguments)]
        pub unsafe fn $name($($argument: $type),*) -> Result<<($($returned)?) as Returned>::Value> {
            type Function = unsafe extern "C" fn($($type),*) $(-> $returned)?;
            static ADDRESS: std::sync::OnceLock<Option<usize>> = std::sync::OnceLock::new();
            let address = ADDRESS.get_or_init(|| $find(stringify!($name) $(, $slot)?));
            let address = address.ok_or(concat!("the runtime has no ", stringify!($name)))?;
            // SAFETY: the table gives the function's true type, and the caller vouches for the arguments.
            unsafe { std::mem::transmute::<usize, Function>(address)($($argument),*) }
                .into_result(stringify!($name))
        }
    )*};
}
pub(crate) use c_functions;

/// What a C function returns, and how that shows a failure.
pub trait Returned {
    type Value;
    fn into_result(self, function: &str) -> Result<Self::Value>;
}

macro_rules! never_fails {
    ($($type:ty),*) => {$(
        impl Returned for $type {
            type Value = Self;
            fn into_result(self, _: &str) -> Result<Self> {
                Ok(self)
            }
        }
    )*};
}
never_fails!((), i32, usize, f64, *const f32, *const c_char, Handle);

/// An object, or null for a failure.
#[repr(transparent)]
pub struct Object(Handle);

impl Returned for Object {
    type Value = Handle;
    fn into_result(self, function: &str) -> Result<Handle> {
        let object = Some(self.0).filter(|object| !object.is_null());
        Ok(object.ok_or_else(|| format!("{function} failed"))?)
    }
}

/// The value that `call` writes through its out-parameter.
pub fn written<T: Default>(call: impl FnOnce(*mut T) -> Result) -> Result<T> {
    let mut value = T::default();
    call(&mut value)?;
    Ok(value)
}

/// A C string that is never freed, since a runtime keeps some of the pointers that it is given.
pub fn leaked(text: &str) -> Result<*const c_char> {
    Ok(CString::new(text)?.into_raw())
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

/// # Safety
/// Unless `bytes` is 0, `memory` must hold that many bytes, which nothing else uses during `'a`.
pub unsafe fn memory<'a>(memory: Handle, bytes: usize) -> &'a mut [u8] {
    if bytes == 0 || memory.is_null() {
        return &mut [];
    }
    // SAFETY: the caller vouches for it.
    unsafe { std::slice::from_raw_parts_mut(memory.cast(), bytes) }
}
