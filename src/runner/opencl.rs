//! Asks OpenCL for the GPU's name, which the runtime does not log.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::ptr::null_mut;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::Result;
use super::ffi::{Handle, Returned, c_functions, written};
use super::wire::{Gpu, is_software_driver};

const DEVICE_TYPE_CPU: u64 = 2;
const DEVICE_TYPE_GPU: u64 = 4;
const DEVICE_TYPE: u32 = 0x1000;
const DEVICE_NAME: u32 = 0x102B;
const DRIVER_VERSION: u32 = 0x102D;
const DEVICE_VERSION: u32 = 0x102F;

#[repr(transparent)]
pub struct Status(i32);

impl Returned for Status {
    type Value = ();
    fn into_result(self, function: &str) -> Result {
        match self.0 {
            0 => Ok(()),
            code => Err(format!("{function} failed with {code}").into()),
        }
    }
}

c_functions! { find;
    fn clGetPlatformIDs(room: u32, platforms: *mut Handle, count: *mut u32) -> Status;
    fn clGetDeviceIDs(platform: Handle, kind: u64, room: u32, devices: *mut Handle, count: *mut u32) -> Status;
    fn clGetDeviceInfo(device: Handle, what: u32, room: usize, value: Handle, size: *mut usize) -> Status;
}

/// Looks only in a library that the runtime has loaded. A Pixel's hands its functions out by name.
fn find(function: &str) -> Option<usize> {
    type Loader = unsafe extern "C" fn(*const c_char) -> usize;
    // SAFETY: nothing is loaded anew, the runtime never unloads the library, and `Loader` is the
    // type that the runtime itself uses.
    unsafe {
        let library = ["libOpenCL-pixel.so", "libOpenCL-car.so", "libOpenCL.so"]
            .into_iter()
            .find_map(|name| Library::open(Some(name), RTLD_LAZY | libc::RTLD_NOLOAD).ok())?;
        match library.get::<Loader>("loadOpenCLPointer") {
            Ok(load) => Some(load(CString::new(function).ok()?.as_ptr())).filter(|&at| at != 0),
            Err(_) => library.get::<usize>(function).ok().map(|symbol| *symbol),
        }
    }
}

/// The first platform's first GPU, which is the one that the runtime takes.
pub fn gpu() -> Result<Gpu> {
    // SAFETY: each call is told how much room its result has.
    unsafe {
        let platform = written(|out| clGetPlatformIDs(1, out, null_mut()))?;
        let device = written(|out| clGetDeviceIDs(platform, DEVICE_TYPE_GPU, 1, out, null_mut()))?;
        let kind: u64 = written(|out: *mut u64| {
            clGetDeviceInfo(device, DEVICE_TYPE, 8, out.cast(), null_mut())
        })?;
        let text = |what| -> Result<String> {
            let mut text = [0_u8; 1024];
            clGetDeviceInfo(
                device,
                what,
                text.len(),
                text.as_mut_ptr().cast(),
                null_mut(),
            )?;
            Ok(CStr::from_bytes_until_nul(&text)?
                .to_string_lossy()
                .trim()
                .to_owned())
        };
        let name = text(DEVICE_NAME)?;
        let driver = format!("{} ({})", text(DEVICE_VERSION)?, text(DRIVER_VERSION)?);
        let software =
            kind & DEVICE_TYPE_CPU != 0 || is_software_driver(&format!("{name} {driver}"));
        Ok(Gpu {
            name,
            driver,
            software,
        })
    }
}
