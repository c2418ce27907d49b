//! A bundle's `decode` signature as a plain model, fed token by token as the engine feeds it.
#![allow(unsafe_code)]

use std::fs::File;
use std::ops::Range;
use std::os::fd::AsRawFd;

use half::f16;

use super::super::compiled::CompiledSession;
use super::super::model::Model;
use super::super::options;
use crate::runner::Result;
use crate::runner::graph::Session;
use crate::runner::wire::{Backend, Element, GraphTask, Job, LogitsTask, RuntimePort};

const SIGNATURE: &str = "decode";
/// What the engine writes into a mask for a hidden position. It is finite in fp16.
const HIDDEN: f32 = -45824.0;

pub struct Decoder {
    session: CompiledSession,
    /// One for each input.
    feeds: Vec<Feed>,
    logits: usize,
    position: usize,
}

/// What goes into an input at each step.
enum Feed {
    Token,
    Position,
    /// The last `window` positions are visible.
    Mask {
        window: usize,
    },
    /// The range of the cache that this step writes, and the end of the part that is in use.
    CacheRange,
    Embedding(CompiledSession),
    /// A cache or a recurrent state, which the output at this position gives for the next step.
    State {
        output: usize,
    },
}

impl Decoder {
    pub fn open(job: &Job, task: &LogitsTask) -> Result<Self> {
        let bundle = map(&job.model)?;
        let mut session = open_section(job, bundle, &task.decoder, Some(SIGNATURE))?;
        let mut feeds = Vec::new();
        for port in session.inputs() {
            feeds.push(match task.embedders.iter().find(|it| it.0 == port.name) {
                Some((_, place)) => {
                    let mut on_cpu = job.clone();
                    on_cpu.backend = Backend::Cpu;
                    Feed::Embedding(open_section(&on_cpu, bundle, place, None)?)
                }
                None => Feed::of(port, &session, task)?,
            });
        }
        for (input, feed) in feeds.iter().enumerate() {
            let name = &session.inputs()[input].name;
            let is_cache = name.contains("_k_") || name.contains("_v_");
            // The CPU can update a cache in place, which saves copying all of it for each token.
            if let (Feed::State { output }, true) = (feed, is_cache && job.backend == Backend::Cpu)
            {
                session.share_buffer(input, *output);
            }
        }
        let logits = session.outputs().iter().position(|it| it.name == "logits");
        Ok(Self {
            logits: logits.ok_or("the decode signature has no output named logits")?,
            session,
            feeds,
            position: 0,
        })
    }

    /// Empties the context.
    pub fn reset(&mut self) -> Result {
        self.position = 0;
        for (input, feed) in self.feeds.iter().enumerate() {
            if let Feed::State { .. } = feed {
                self.session.write(input, &|bytes| {
                    bytes.fill(0);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }

    /// Adds a token to the context, and gives the logits of the next one.
    pub fn step(&mut self, token: i32) -> Result<Vec<f32>> {
        let position = self.position;
        let place = i32::try_from(position)?;
        for (input, feed) in self.feeds.iter().enumerate() {
            let element = self.session.inputs()[input].element;
            let write = |fill: &dyn Fn(&mut [u8]) -> Result| self.session.write(input, fill);
            match feed {
                Feed::Token => write(&|bytes| write_integers(bytes, &[token]))?,
                Feed::Position => write(&|bytes| write_integers(bytes, &[place]))?,
                Feed::CacheRange => {
                    write(&|bytes| write_integers(bytes, &[place, place + 1, place + 1]))?
                }
                Feed::Mask { window } => {
                    let visible = (position + 1).saturating_sub(*window)..position + 1;
                    write(&|bytes| write_mask(bytes, element, &visible))?
                }
                Feed::Embedding(embedder) => {
                    embedder.write(0, &|bytes| write_integers(bytes, &[token]))?;
                    embedder.submit()?;
                    let row = embedder.copy_output(0)?;
                    write(&|bytes| copy_exactly(bytes, &row))?
                }
                Feed::State { .. } => {}
            }
        }
        self.session.submit()?;
        let logits = self.session.copy_output(self.logits)?;
        for (input, feed) in self.feeds.iter().enumerate() {
            if let Feed::State { output } = feed {
                self.session.swap_buffers(input, *output);
            }
        }
        self.position += 1;
        floats(&logits, self.session.outputs()[self.logits].element)
    }
}

impl Feed {
    /// Goes by the names that Google's converters give.
    fn of(port: &RuntimePort, session: &CompiledSession, task: &LogitsTask) -> Result<Self> {
        let name = port.name.as_str();
        let is_twin = |it: &RuntimePort| it.name == name && it.shape == port.shape;
        if let Some(output) = session.outputs().iter().position(is_twin) {
            return Ok(Self::State { output });
        }
        if name.contains("mask") {
            return Self::of_mask(port, session.inputs(), task);
        }
        match (name, port.element) {
            ("tokens" | "token_ids", Element::Int32) => Ok(Self::Token),
            ("input_pos" | "positions", Element::Int32) => Ok(Self::Position),
            ("param_tensor", Element::Int32) => Ok(Self::CacheRange),
            _ => Err(format!("the decode signature has an unknown input, {name}").into()),
        }
    }

    fn of_mask(port: &RuntimePort, inputs: &[RuntimePort], task: &LogitsTask) -> Result<Self> {
        if !port.name.contains("local") {
            return Ok(Self::Mask { window: usize::MAX });
        }
        let mut masks = inputs.iter().filter(|it| it.name.contains("mask"));
        if masks.any(|other| other.shape != port.shape) {
            return Err("the model keeps its sliding window in a ring buffer".into());
        }
        let window = task.sliding_window;
        let window = window.ok_or("the bundle does not state the size of its sliding window")?;
        Ok(Self::Mask {
            window: window as usize,
        })
    }
}

/// The whole file, mapped until the process ends.
fn map(path: &str) -> Result<&'static [u8]> {
    let file = File::open(path)?;
    let length = usize::try_from(file.metadata()?.len())?;
    let descriptor = file.as_raw_fd();
    // SAFETY: the map is private, read-only and never removed.
    unsafe {
        let anywhere = std::ptr::null_mut();
        let start = libc::mmap(
            anywhere,
            length,
            libc::PROT_READ,
            libc::MAP_PRIVATE,
            descriptor,
            0,
        );
        if start == libc::MAP_FAILED {
            return Err(std::io::Error::last_os_error().into());
        }
        Ok(std::slice::from_raw_parts(start.cast(), length))
    }
}

fn open_section(
    job: &Job,
    bundle: &'static [u8],
    place: &Range<u64>,
    signature: Option<&str>,
) -> Result<CompiledSession> {
    let section = bundle.get(usize::try_from(place.start)?..usize::try_from(place.end)?);
    let model = Model::of_bytes(job, section.ok_or("the bundle is cut short")?)?;
    let signature = model.signature(signature)?;
    let mut options = options::of(job);
    let only_this = format!("selected_signature_keys = [{:?}]\n", signature.key);
    options.push(("runtime_options_string", only_this));
    let compiled = model.compile_with(job, options)?;
    CompiledSession::open(&compiled, &signature, &GraphTask::default())
}

/// Zeros follow the values.
fn write_integers(bytes: &mut [u8], values: &[i32]) -> Result {
    let values = Vec::from_iter(values.iter().flat_map(|value| value.to_le_bytes()));
    bytes.fill(0);
    let length = values.len().min(bytes.len());
    copy_exactly(&mut bytes[..length], &values)
}

fn copy_exactly(input: &mut [u8], values: &[u8]) -> Result {
    if input.len() != values.len() {
        return Err("an input of the decode signature has an unexpected size".into());
    }
    input.copy_from_slice(values);
    Ok(())
}

fn write_mask(bytes: &mut [u8], element: Element, visible: &Range<usize>) -> Result {
    let (shown, hidden): (&[u8], &[u8]) = match element {
        Element::Bool => (&[1], &[0]),
        Element::Float16 => (&[0; 2], &f16::from_f32(HIDDEN).to_le_bytes()),
        Element::Float32 => (&[0; 4], &HIDDEN.to_le_bytes()),
        _ => return Err("the attention mask is of an unknown type".into()),
    };
    if visible.end * shown.len() > bytes.len() {
        return Err("the text is longer than the attention mask".into());
    }
    for (position, value) in bytes.chunks_exact_mut(shown.len()).enumerate() {
        let is_visible = visible.contains(&position);
        value.copy_from_slice(if is_visible { shown } else { hidden });
    }
    Ok(())
}

pub fn floats(bytes: &[u8], element: Element) -> Result<Vec<f32>> {
    match element {
        Element::Float32 => {
            let values = bytes.as_chunks().0.iter();
            Ok(values.map(|value| f32::from_le_bytes(*value)).collect())
        }
        Element::Float16 => {
            let values = bytes.as_chunks().0.iter();
            Ok(values
                .map(|value| f16::from_le_bytes(*value).to_f32())
                .collect())
        }
        _ => Err("the logits are quantised".into()),
    }
}
