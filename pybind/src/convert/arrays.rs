//! Whether an array means the texels that a copy will take it for.
//!
//! Bytes and one-dimensional buffers are raw. An array of more dimensions says what it holds, and
//! one that is transposed, channels-first or of the wrong type would give wrong texels silently.

use pyo3::buffer::ElementType;
use tilemem::{Elements, Format, Pitch, ResourceLayout, RowBytes, TileRegionSize};

use super::Buffer;
use crate::error::{Error, Result};

/// The texels at the caller's end of a copy.
pub struct ArrayShape {
    /// How many tiles or layers deep, down and across, outermost first.
    repeats: [u64; 3],
    elements: Elements,
    /// With all its samples.
    element_bytes: u32,
    samples: u32,
    /// `None` if the elements are only bytes.
    format: Option<Format>,
    pitch: Pitch,
}

impl ArrayShape {
    /// A tightly packed box of elements of no known format.
    pub fn new(elements: Elements, element_bytes: u32) -> Self {
        let (repeats, pitch) = ([1; 3], Pitch::TIGHT);
        Self { repeats, elements, element_bytes, samples: 1, format: None, pitch }
    }

    /// A box of `size` in a subresource of a texture.
    pub fn of_box(layout: &ResourceLayout, subresource: u32, size: RowBytes) -> Result<Self> {
        let (part, desc) = (layout.subresource(subresource)?, layout.desc());
        let RowBytes([row_bytes, rows, slices]) = size;
        let elements = Elements([row_bytes / part.element_bytes, rows, slices]);
        // A plane's own format is typeless, whatever the plane holds.
        let format = if part.plane == 0 { desc.format } else { Format::R8_UINT };
        let shape = Self::new(elements, part.element_bytes).with_format(format);
        Ok(Self { samples: desc.sample_count, ..shape })
    }

    /// The tiles of a region, one after another. `None` for a buffer, whose tiles have no shape.
    pub fn of_tiles(layout: &ResourceLayout, size: TileRegionSize) -> Result<Option<Self>> {
        if layout.desc().is_buffer() {
            return Ok(None);
        }
        let tile = layout.tiling()?.tile_shape.to_elements(layout.desc().format.block());
        let tile = Self::of_box(layout, 0, tile.to_bytes(layout.subresource(0)?.element_bytes))?;
        let repeats = match size {
            TileRegionSize::Run(count) => [1, 1, count],
            TileRegionSize::Box([width, height, depth]) => [depth, height, width],
        };
        Ok(Some(Self { repeats: repeats.map(u64::from), ..tile }))
    }

    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    pub fn with_pitch(self, pitch: Pitch) -> Self {
        Self { pitch, ..self }
    }

    /// Checks a buffer of two dimensions or more.
    pub(super) fn check(&self, array: &Buffer) -> Result {
        if self.elements.count() == 0 {
            return Ok(());
        }
        self.check_type(array)?;
        match self.pitch {
            Pitch::TIGHT => self.check_shape(array.shape(), array.item_bytes()),
            _ => self.check_pitch(array.shape(), array.item_bytes()),
        }
    }

    fn check_type(&self, array: &Buffer) -> Result {
        let codes = array.format().to_bytes();
        let foreign_order: &[u8] = if cfg!(target_endian = "little") { b">!" } else { b"<" };
        if array.item_bytes() > 1 && array.type_codes().any(|code| foreign_order.contains(&code)) {
            return Err(Error::invalid(
                "the array has the other byte order; convert it with astype(dtype.newbyteorder())",
            ));
        }
        let Some(format) = self.format else { return Ok(()) };
        // A complex number is a pair of floats.
        let (is_float, bits) = match (ElementType::from_format(array.format()), codes) {
            (ElementType::Float { bytes }, _) => (true, 8 * bytes as u64),
            (ElementType::SignedInteger { bytes }, _) => (false, 8 * bytes as u64),
            (_, [.., b'Z', _]) => (true, 4 * array.item_bytes()),
            (_, [.., b'g']) => (true, 8 * array.item_bytes()),
            // Unsigned integers and records are views of the bits.
            _ => return Ok(()),
        };
        let name = format!("{format:?}");
        let fits = match (is_float, name.contains("_FLOAT")) {
            _ if name.ends_with("_TYPELESS") => true,
            (true, true) => name[1..].starts_with(&bits.to_string()),
            (is_float, holds_floats) => !is_float && !holds_floats,
        };
        let kind = if is_float { "float" } else { "int" };
        fits.then_some(()).ok_or_else(|| {
            Error::invalid(format!(
                "the array holds {kind}{bits}, which {name} does not; convert the values, or pass \
                 an unsigned view of their bits"
            ))
        })
    }

    fn check_shape(&self, shape: &[isize], item_bytes: u64) -> Result {
        let Elements([width, height, depth]) = self.elements;
        let sides = [depth, height, width].map(u64::from);
        let in_a_row = [1, 1, self.repeats.into_iter().fold(1, u64::saturating_mul)];
        let matches = |repeats: [u64; 3]| {
            let mut axes = without_ones(repeats.into_iter().chain(sides)).peekable();
            let mut given = without_ones(counts(shape)).peekable();
            while axes.next_if(|count| given.peek() == Some(count)).is_some() {
                given.next();
            }
            // What is left is an element's channels, or else whole rows or tiles as plain bytes.
            (axes.peek().is_none() || item_bytes == 1 && given.clone().count() == 1)
                && bytes_of(axes, self.element_bytes.into()) == bytes_of(given, item_bytes)
        };
        if matches(self.repeats) || matches(in_a_row) {
            return Ok(());
        }
        let channels = u64::from(self.element_bytes / self.samples).div_ceil(item_bytes.max(1));
        let wanted = without_ones([in_a_row[2], sides[0]])
            .chain([sides[1], sides[2]])
            .chain(without_ones([self.samples.into(), channels]));
        let unit = match self.format.map(Format::block) {
            Some([1, 1]) | None => String::new(),
            Some([width, height]) => format!(", counted in blocks of {width}x{height} texels"),
        };
        let items = match u64::from(self.element_bytes).is_multiple_of(item_bytes) {
            true => String::new(),
            false => format!(", with elements of {} bytes, not {item_bytes}", self.element_bytes),
        };
        Err(Error::invalid(format!(
            "the array has shape {}, but the copy needs {}{unit}{items}",
            tuple(counts(shape)),
            tuple(wanted)
        )))
    }

    /// With a pitch the array may be larger than the box, but its rows must be that far apart.
    fn check_pitch(&self, shape: &[isize], item_bytes: u64) -> Result {
        let ([row, slice], _) = self.pitch.measure(self.elements.to_bytes(self.element_bytes))?;
        let Elements([_, rows, slices]) = self.elements;
        for (name, pitch, count) in [("rows", row, rows), ("slices", slice, slices)] {
            let is_a_step = |axis| bytes_of(counts(&shape[axis..]), item_bytes) == pitch;
            if count > 1 && !(1..shape.len()).any(is_a_step) {
                return Err(Error::invalid(format!(
                    "the array has shape {}, so its {name} are not {pitch} bytes apart",
                    tuple(counts(shape))
                )));
            }
        }
        Ok(())
    }
}

fn counts(shape: &[isize]) -> impl Iterator<Item = u64> + Clone {
    shape.iter().map(|&count| count as u64)
}

fn without_ones(
    axes: impl IntoIterator<Item = u64, IntoIter: Clone>,
) -> impl Iterator<Item = u64> + Clone {
    axes.into_iter().filter(|&count| count != 1)
}

fn bytes_of(axes: impl Iterator<Item = u64>, item_bytes: u64) -> u64 {
    axes.fold(item_bytes, u64::saturating_mul)
}

fn tuple(axes: impl Iterator<Item = u64>) -> String {
    format!("({})", axes.map(|count| count.to_string()).collect::<Vec<_>>().join(", "))
}
