//! Users' arrays, pictures and texts as a model's inputs, and its outputs as arrays.
//!
//! Everything is streamed through files, so memory does not grow with the number of samples.

mod clipping;
mod data_reader;
mod encoding;
mod folder;
mod input_file;
mod labels;
mod npy;
mod npz;
mod outputs;
mod picture;
mod port;
pub mod roles;
mod samples;
mod scratch;
mod shape;
mod source;
mod transposition;

pub use encoding::Encoding;
pub use input_file::shape_in_file;
pub use labels::{ClassFolder, Labels};
pub use outputs::Outputs;
pub use picture::PixelRange;
pub use port::{PortSpec, match_ports};
pub use samples::{Samples, SeededInput, Sources};
pub use scratch::Scratch;
pub use shape::Shape;
pub use source::{digest, read_text};
pub use transposition::Transposition;
