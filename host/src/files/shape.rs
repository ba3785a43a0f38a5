//! What a texture file says of its texture, apart from the texels.

use tilemem::{
    Dimension, Error, Format, Quantity, ResourceDesc, ResourceLayout, Rule, Subresource,
};

use super::{Problem, Result};

/// `DDS_ALPHA_MODE`: what the alpha channel means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AlphaMode {
    /// The file does not say.
    #[default]
    Unknown = 0,
    /// Transparency, with the colours as they are.
    Straight = 1,
    /// Transparency, which the colours have been multiplied by.
    Premultiplied = 2,
    /// It is 1 everywhere.
    Opaque = 3,
    /// A fourth channel of data.
    Custom = 4,
}

impl AlphaMode {
    pub(super) fn from_number(number: u32) -> Self {
        let known = [Self::Straight, Self::Premultiplied, Self::Opaque, Self::Custom];
        known.into_iter().find(|&mode| mode as u32 == number).unwrap_or_default()
    }
}

/// A description that a file can hold, with what files add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    desc: ResourceDesc,
    layout: ResourceLayout,
    is_cube: bool,
    /// What the alpha channel means.
    pub alpha_mode: AlphaMode,
}

impl Shape {
    /// Checks a description, and keeps its format, size, mips and layers.
    pub fn new(desc: &ResourceDesc) -> Result<Self> {
        if desc.is_buffer() {
            return Err(Error::from(Rule::NotTexture).into());
        }
        if desc.sample_count > 1 {
            return Err(Problem::Unsupported("a multisampled texture in a file".into()));
        }
        // Files pad these in ways that Direct3D 12's planes do not.
        if matches!(desc.format, Format::OPAQUE_420 | Format::NV11) {
            return Err(Problem::Unsupported(format!("the format {:?} in a file", desc.format)));
        }
        let desc = ResourceDesc { alignment: 0, layout: None, flags: None, ..*desc };
        let layout = ResourceLayout::reserved(&desc).or_else(|_| ResourceLayout::new(&desc))?;
        let desc = desc.with_mip_levels(layout.desc().mip_levels);
        Ok(Self { desc, layout, is_cube: false, alpha_mode: AlphaMode::Unknown })
    }

    /// The same, as cubes of six layers each if `is_cube`.
    pub fn with_cube(self, is_cube: bool) -> Result<Self> {
        let layers = self.desc.array_size();
        if is_cube && (self.desc.dimension != Dimension::Texture2D || !layers.is_multiple_of(6)) {
            let (what, value) = (Quantity::ArraySize, layers.into());
            return Err(Error::Misaligned { what, value, unit: 6 }.into());
        }
        Ok(Self { is_cube, ..self })
    }

    /// The description, which suits a committed, placed or reserved resource alike.
    pub const fn desc(&self) -> &ResourceDesc {
        &self.desc
    }

    /// The layout as a reserved resource or, if it cannot be one, as a committed one.
    pub const fn layout(&self) -> &ResourceLayout {
        &self.layout
    }

    /// Whether the layers are the faces of cubes.
    pub const fn is_cube(&self) -> bool {
        self.is_cube
    }

    /// The bytes of all subresources, tightly packed.
    pub fn packed_bytes(&self) -> u64 {
        self.layout.subresources().map(|subresource| subresource.packed_bytes).sum()
    }

    /// Mips times layers.
    pub(super) const fn plane_subresources(&self) -> u32 {
        self.desc.mip_levels * self.desc.array_size()
    }

    /// The size of a tile in `[bytes, rows, slices]`. Only meaningful where there is a grid.
    pub(super) fn tile_size(&self) -> [u32; 3] {
        let (format, [block_width, block_height]) = (self.desc.format, self.desc.format.block());
        let [width, height, depth] =
            self.layout.tiling().map_or([0; 3], |tiling| tiling.tile_shape.0);
        [width / block_width * format.bytes_per_block().unwrap_or(0), height / block_height, depth]
    }

    /// A subresource's size in tiles, unless it is packed or the texture cannot be reserved.
    pub(super) fn grid(&self, subresource: &Subresource) -> Option<[u32; 3]> {
        self.layout.tiling().ok().and(subresource.grid).map(|grid| grid.0)
    }
}
