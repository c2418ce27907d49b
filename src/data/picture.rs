//! A PNG or JPEG picture as the values of an image-shaped input.

use std::path::Path;

use anyhow::{Result, bail};
use image::imageops::FilterType;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageReader, Luma, Pixel, Primitive, Rgb};

use super::encoding::Encoding;
use super::{PortSpec, source};
use crate::record::display::number;
use crate::runner::wire::Element;

const MAX_PIXELS: u64 = 128 << 20;

/// The values that black and white become.
#[derive(
    Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema,
)]
pub struct PixelRange(pub f64, pub f64);

impl PixelRange {
    pub fn is_valid(self) -> bool {
        (self.1 - self.0).is_normal()
    }

    /// A quantised input says which values it was calibrated for. A float input does not. `None`
    /// for wide integers, which take the pixels as they are stored.
    pub fn usual_for(encoding: Encoding) -> Option<Self> {
        if let Some((black, white)) = encoding.quantized_range() {
            return Some(Self(black, white));
        }
        if encoding.is_float() {
            return Some(Self(0.0, 1.0));
        }
        match encoding.element {
            Element::Int8 => Some(Self(-128.0, 127.0)),
            Element::Uint8 | Element::Int16 => Some(Self(0.0, 255.0)),
            _ => None,
        }
    }
}

impl std::str::FromStr for PixelRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let value = |text: &str| text.trim().parse().ok();
        let ends = text.split_once(',').or_else(|| text.split_once(".."));
        ends.and_then(|(black, white)| Some(Self(value(black)?, value(white)?)))
            .filter(|range| range.is_valid())
            .ok_or("write the values for black and white, such as 0,1 or -1,1 or 0,255")
    }
}

/// Where an input's shape has the parts of a picture.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    /// The width's axis follows it.
    height_axis: usize,
    channels: usize,
    pub is_planar: bool,
}

impl Layout {
    fn of(port: &PortSpec) -> Option<Self> {
        let shape = port.default_shape();
        let is_channels = |axis: usize| matches!(shape[axis], 1 | 3 | 4) && !port.is_open(axis);
        let batch = usize::from(shape.len() == 4);
        let (height_axis, channels, is_planar) = match shape.len() {
            4 if shape[0] != 1 => return None,
            3 | 4 if is_channels(batch + 2) => (batch, shape[batch + 2], false),
            3 | 4 if is_channels(batch) => (batch + 1, shape[batch], true),
            3 if shape[0] == 1 => (1, 1, true),
            _ => return None,
        };
        Some(Self {
            height_axis,
            channels,
            is_planar,
        })
    }
}

/// `None` unless `port` is a batch of one picture, as opposed to something that merely could hold one.
pub(super) fn layout_of_input(port: &PortSpec) -> Option<Layout> {
    if port.default_shape().len() == 4 {
        Layout::of(port)
    } else {
        None
    }
}

/// A picture that was made to fit an input.
pub struct Picture {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
    /// What was done to it, in words.
    pub method: String,
}

/// `shape` is that of the pictures before it. The first one sets the input's open dimensions.
pub fn read(
    path: &Path,
    port: &PortSpec,
    shape: Option<&[usize]>,
    range: Option<PixelRange>,
) -> Result<Picture> {
    let Some(layout) = Layout::of(port) else {
        bail!(
            "{} is a picture, but input {:?} has the shape {port}; a picture needs one like 1x224x224x3 or 1x3x224x224",
            path.display(),
            port.name
        );
    };
    let picture = decode(path)?;
    let axis = layout.height_axis;
    let channels = layout.channels;
    let mut own_shape = port.default_shape();
    for (axis, size) in [(axis, picture.height()), (axis + 1, picture.width())] {
        if port.is_open(axis) {
            own_shape[axis] = size as usize;
        }
    }
    let shape = shape.map_or(own_shape, <[usize]>::to_vec);
    let height = shape[axis];
    let width = shape[axis + 1];
    anyhow::ensure!(
        (1..=MAX_PIXELS).contains(&(height as u64).saturating_mul(width as u64)),
        "input {:?} has the shape {port}, which no picture can fill",
        port.name
    );

    let has_16_bits = picture.color().bytes_per_pixel() > picture.color().channel_count();
    // Transparency is dropped before resizing, so that it does not change the colours.
    let (picture, colours): (DynamicImage, _) = match (channels, has_16_bits) {
        (1, false) => (to_grey(&picture.into_rgb8()).into(), "grey"),
        (1, true) => (to_grey(&picture.into_rgb16()).into(), "16-bit grey"),
        (3, false) => (picture.into_rgb8().into(), "RGB"),
        (3, true) => (picture.into_rgb16().into(), "16-bit RGB"),
        (_, false) => (picture.into_rgba8().into(), "RGBA"),
        (_, true) => (picture.into_rgba16().into(), "16-bit RGBA"),
    };
    let resized = picture.resize_exact(width as u32, height as u32, FilterType::Triangle);
    let (pixels, brightest): (Vec<u16>, f64) = match resized.as_flat_samples_u16() {
        Some(wide) => (wide.samples.to_vec(), u16::MAX.into()),
        None => (
            resized.as_bytes().iter().map(|&it| it.into()).collect(),
            u8::MAX.into(),
        ),
    };
    let area = height * width;
    let PixelRange(black, white) = range.unwrap_or(PixelRange(0.0, brightest));
    let value = |position: usize| {
        let source = if layout.is_planar {
            position % area * channels + position / area
        } else {
            position
        };
        let value = black + f64::from(pixels[source]) * (white - black) / brightest;
        if port.encoding.is_real() {
            value
        } else {
            value.round()
        }
    };
    Ok(Picture {
        shape,
        values: (0..pixels.len()).map(value).collect(),
        method: format!(
            "pictures were resized to {width}x{height} {colours}, with values from {} to {}; --pixel-range sets other values",
            number(black),
            number(white)
        ),
    })
}

/// With the weights of Pillow, OpenCV and TensorFlow (ITU-R 601), which models are trained with.
fn to_grey<T: Primitive>(colour: &ImageBuffer<Rgb<T>, Vec<T>>) -> ImageBuffer<Luma<T>, Vec<T>>
where
    Rgb<T>: Pixel<Subpixel = T>,
{
    ImageBuffer::from_fn(colour.width(), colour.height(), |x, y| {
        let [red, green, blue] = colour
            .get_pixel(x, y)
            .0
            .map(|it| it.to_f32().unwrap_or_default());
        let grey = (0.299 * red + 0.587 * green + 0.114 * blue).round();
        Luma([T::from(grey).unwrap_or(T::DEFAULT_MAX_VALUE)])
    })
}

/// Turned upright, as a camera's note in the file asks.
fn decode(path: &Path) -> Result<DynamicImage> {
    let reader = ImageReader::new(source::open(path)?).with_guessed_format()?;
    let name = path.display();
    let damaged =
        |error| anyhow::anyhow!("{name} is damaged, or is not a PNG or JPEG picture: {error}");
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    anyhow::ensure!(
        u64::from(width) * u64::from(height) <= MAX_PIXELS,
        "{name} has {width}x{height} pixels, which is more than the limit of {MAX_PIXELS}"
    );
    anyhow::ensure!(
        !is_cut_short(&std::fs::read(path)?),
        "{name} is damaged: it ends too early"
    );
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut picture = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The JPEG decoder fills a missing end with grey, and reports nothing.
fn is_cut_short(file: &[u8]) -> bool {
    const START_OF_SCAN: u8 = 0xda;
    let Some(mut rest) = file.strip_prefix(b"\xff\xd8") else {
        return false;
    };
    // The segments before the scan are skipped, since one may hold a thumbnail with its own end.
    while let &[0xff, marker, high, low, ..] = rest
        && marker != START_OF_SCAN
        && marker != 0xff
    {
        let length = 2 + usize::from(u16::from_be_bytes([high, low]));
        rest = rest.get(length..).unwrap_or_default();
    }
    memchr::memmem::find(rest, b"\xff\xd9").is_none()
}
