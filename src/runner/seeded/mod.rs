//! Seeded inputs that suit a tensor's type and its role in the graph.
//!
//! The samples go through four kinds of values in turn. The first is the most ordinary, since it
//! is the one that is timed.

use fastrand::Rng;
use half::{bf16, f16};

use super::wire::{Element, GraphTask, Role, Rows, RuntimePort, Seeding};

/// Stands in every element of a string input.
pub const TEXT: &str = "The quick brown fox jumps over the lazy dog.";

/// How many samples it takes to see each kind of values once.
pub const KINDS: u64 = 4;

/// A picture of flat colours has this many tiles along each side.
const TILES: usize = 8;

/// Decides the values of one sample of one input, on every device and runtime.
#[derive(Clone, Copy)]
pub struct Seed {
    /// The input's place in its signature.
    pub position: usize,
    pub sample: u64,
    pub role: Role,
    pub seeding: Seeding,
}

/// Gives the value at each place of a tensor, when it is called with the places in order.
type Values = Box<dyn FnMut(usize) -> f64>;

/// Fills the input at `position` for one sample of `task`.
pub fn fill_for(
    bytes: &mut [u8],
    task: &GraphTask,
    port: &RuntimePort,
    position: usize,
    sample: u64,
) {
    let input = task.inputs.get(&port.name);
    let seed = Seed {
        position,
        sample,
        role: input.map(|input| input.role).unwrap_or_default(),
        seeding: task.seeding,
    };
    write(bytes, port, seed);
}

pub fn write(bytes: &mut [u8], port: &RuntimePort, seed: Seed) {
    let mut random = Rng::with_seed(seed.position as u64 + (seed.sample << 32));
    let kind = seed.sample % KINDS;
    let is_fallback = seed.seeding == Seeding::Positive;
    let is_float = matches!(
        port.element,
        Element::Float64 | Element::Float32 | Element::Float16 | Element::Bfloat16
    );
    let is_narrow = matches!(
        port.element,
        Element::Int16 | Element::Uint16 | Element::Int8 | Element::Uint8
    );
    let tokens = Tokens::of(&port.shape);
    let values: Values = match seed.role {
        Role::Ids { rows, .. } | Role::Positions { rows } if is_fallback => {
            Box::new(move |_| rows.last.min(1).max(rows.first) as f64)
        }
        Role::Ids { rows, padding } => ids(rows, padding, tokens, kind, random),
        Role::Positions { rows } => positions(rows, tokens, kind, random),
        Role::Mask { kept, .. } if is_fallback => Box::new(move |_| kept as f64),
        Role::Mask { kept, hidden } => Box::new(move |place| {
            let is_padding = tokens.is_padding(place, kind);
            (if is_padding { hidden } else { kept }) as f64
        }),
        Role::Plain | Role::Positive | Role::Picture { .. } => {
            if is_narrow {
                // Quantised values and pixels use their whole range.
                return random.fill(bytes);
            }
            if is_float {
                floats(&port.shape, seed, random)
            } else {
                unknown_integers(tokens, is_fallback, random)
            }
        }
    };
    store(bytes, port.element, values);
}

/// A tensor as rows of tokens.
#[derive(Clone, Copy)]
struct Tokens {
    /// The tokens in one row.
    length: usize,
}

impl Tokens {
    /// They lie along the last axis that is longer than 1. The first of several is the batch.
    fn of(shape: &[usize]) -> Self {
        let mut sizes = shape.iter().skip(usize::from(shape.len() > 1));
        let length = sizes.rfind(|&&size| size > 1).copied().unwrap_or(1);
        Self { length }
    }

    /// The rows are in turn full, right-padded, left-padded, and mostly right-padded. At least one
    /// token is always kept.
    fn is_padding(self, place: usize, kind: u64) -> bool {
        let column = place % self.length;
        match kind {
            0 => false,
            1 => column >= (self.length * 2 / 3).max(1),
            2 => column < self.length.div_ceil(3).min(self.length - 1),
            _ => column >= self.length.div_ceil(4),
        }
    }
}

/// Ids from the whole table. Each row also holds the first id and the last two, where vocabularies
/// keep their special tokens and where a narrow type is least exact.
fn ids(rows: Rows, padding: Option<i64>, tokens: Tokens, kind: u64, mut random: Rng) -> Values {
    let last = rows.last.max(rows.first);
    let edges = [last.saturating_sub(1).max(rows.first), last, rows.first];
    Box::new(move |place| {
        let column = place % tokens.length;
        let id = if let Some(padding) = padding
            && tokens.is_padding(place, kind)
        {
            padding
        } else if tokens.length > 2 * edges.len() {
            let edge = [0, tokens.length / 2, tokens.length - 1];
            let edge = edge.iter().position(|&at| at == column);
            edge.map_or_else(|| random.i64(rows.first..=last), |edge| edges[edge])
        } else if kind > 0 && place == 0 {
            // A short row has no room for them all, so they take turns.
            edges[kind as usize - 1]
        } else {
            random.i64(rows.first..=last)
        };
        // A row of nothing but padding would leave the model no token.
        let is_stray_padding = padding == Some(id) && !tokens.is_padding(place, kind);
        (if is_stray_padding { last } else { id }) as f64
    })
}

/// A run that in turn begins at the first row, ends at the last, and lies between the two.
fn positions(rows: Rows, tokens: Tokens, kind: u64, mut random: Rng) -> Values {
    let count = rows.last.abs_diff(rows.first).saturating_add(1);
    let latest_start = count.saturating_sub(tokens.length as u64);
    let start = match kind {
        0 => 0,
        1 => latest_start,
        _ => random.u64(..=latest_start),
    };
    Box::new(move |place| {
        let step = (start + (place % tokens.length) as u64) % count;
        rows.first as f64 + step as f64
    })
}

/// They may be indices, lengths or masks, and only 0 and 1 are valid as all three. A mask that
/// hides a row's first token may leave that token nothing to attend to.
fn unknown_integers(tokens: Tokens, is_all_ones: bool, mut random: Rng) -> Values {
    Box::new(move |place| f64::from(random.bool() || place % tokens.length == 0 || is_all_ones))
}

/// No magnitude is so large that fp16 overflows in a healthy model, or so small that its square
/// underflows.
fn floats(shape: &[usize], seed: Seed, mut random: Rng) -> Values {
    let is_positive = seed.role == Role::Positive || seed.seeding == Seeding::Positive;
    let kind = seed.sample % KINDS;
    let (low, high) = if let Role::Picture { is_planar } = seed.role {
        // Models take pixels from -1 to 1, from 0 to 1 or from 0 to 255. Positive values suit all.
        match kind {
            0 => (0.1, 1.0),
            1 => return tiles(shape, is_planar, random),
            2 => (0.02, 0.3),
            _ => (if is_positive { 0.5 } else { -1.0 }, 1.0),
        }
    } else if is_positive {
        match kind {
            0 => (0.1, 1.0),
            1 => (0.1, 3.0),
            2 => (0.02, 0.3),
            _ => (0.5, 1.0),
        }
    } else {
        match kind {
            0 => (-1.0, 1.0),
            1 => return standardized(random),
            2 => (-0.1, 0.1),
            _ => (0.0, 1.0),
        }
    };
    Box::new(move |_| f64::from(low + random.f32() * (high - low)))
}

/// A bell from -3 to 3, with a deviation of 1.
fn standardized(mut random: Rng) -> Values {
    let mut signed = move || f64::from(random.f32()) * 2.0 - 1.0;
    Box::new(move |_| signed() + signed() + signed())
}

/// Tiles of one colour each, with a little grain. Noise alone turns grey in the first layers of a
/// model, and reaches none of the large activations that a photo does.
fn tiles(shape: &[usize], is_planar: bool, mut random: Rng) -> Values {
    let (height, width, channels) = match *shape {
        [_, channels, height, width] if is_planar => (height, width, channels),
        [_, height, width, channels] => (height, width, channels),
        _ => (1, 1, 1),
    };
    let colours = Vec::from_iter((0..TILES * TILES * channels).map(|_| random.f32()));
    Box::new(move |place| {
        let (pixel, channel) = if is_planar {
            (place, place / (height * width) % channels)
        } else {
            (place / channels, place % channels)
        };
        let row = pixel / width % height * TILES / height;
        let column = pixel % width * TILES / width;
        let colour = colours[(row * TILES + column) * channels + channel];
        f64::from(0.02 + 0.88 * colour + 0.1 * random.f32())
    })
}

fn store(bytes: &mut [u8], element: Element, values: Values) {
    fn each<const WIDTH: usize>(
        bytes: &mut [u8],
        mut values: Values,
        encode: impl Fn(f64) -> [u8; WIDTH],
    ) {
        for (place, word) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            *word = encode(values(place));
        }
    }
    // An integer's lowest bytes are the same whether its type is signed or not.
    match element {
        Element::Float64 => each(bytes, values, f64::to_le_bytes),
        Element::Float32 => each(bytes, values, |it| (it as f32).to_le_bytes()),
        Element::Float16 => each(bytes, values, |it| f16::from_f64(it).to_le_bytes()),
        Element::Bfloat16 => each(bytes, values, |it| bf16::from_f64(it).to_le_bytes()),
        Element::Int64 | Element::Uint64 => each(bytes, values, |it| (it as i64).to_le_bytes()),
        Element::Int32 | Element::Uint32 => {
            each(bytes, values, |it| (it as i64 as u32).to_le_bytes());
        }
        Element::Int16 | Element::Uint16 => {
            each(bytes, values, |it| (it as i64 as u16).to_le_bytes());
        }
        Element::Int8 | Element::Uint8 | Element::Bool => {
            each(bytes, values, |it| [it as i64 as u8]);
        }
        Element::String | Element::Opaque => bytes.fill(0),
    }
}

#[cfg(test)]
mod tests;
