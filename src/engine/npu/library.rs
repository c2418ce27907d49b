//! What a shared library's own tables say: its processor, its needs and its exports.

use std::collections::BTreeSet;
use std::path::Path;

use object::{Architecture, Endianness, Object, ObjectSymbol, elf, read::elf::Dyn};

use crate::device::Arch;
use crate::model::file::Mapped;

pub struct Library {
    /// `None` for another processor, such as an NPU's own.
    pub arch: Option<Arch>,
    pub needed_libraries: Vec<String>,
    pub exported: BTreeSet<String>,
    /// The symbols without which it cannot be loaded.
    pub needed_symbols: BTreeSet<String>,
}

impl Library {
    /// `None` for a file that is no 64-bit ELF library.
    pub fn read(path: &Path) -> Option<Self> {
        let bytes = Mapped::open(path).ok()?;
        let file = object::read::elf::ElfFile64::<Endianness>::parse(&*bytes).ok()?;
        let mut exported = BTreeSet::new();
        let mut needed_symbols = BTreeSet::new();
        for symbol in file.dynamic_symbols() {
            let name = symbol.name().unwrap_or_default().to_owned();
            if !symbol.is_undefined() {
                exported.insert(name);
            } else if !symbol.is_weak() {
                needed_symbols.insert(name);
            }
        }
        let endian = file.endian();
        let sections = file.elf_section_table();
        let (entries, names) = sections.dynamic(endian, &*bytes).ok()??;
        let names = sections.strings(endian, &*bytes, names).ok()?;
        let needed = entries
            .iter()
            .filter(|entry| entry.d_tag(endian) == elf::DT_NEEDED);
        let needed = needed.filter_map(|entry| entry.string(endian, names).ok());
        Some(Self {
            arch: match file.architecture() {
                Architecture::Aarch64 => Some(Arch::Arm64),
                Architecture::X86_64 => Some(Arch::X86_64),
                _ => None,
            },
            needed_libraries: needed
                .map(|name| String::from_utf8_lossy(name).into())
                .collect(),
            exported,
            needed_symbols,
        })
    }
}
