//! What a texture file says of its texture, apart from the texels.

use tilemem::{
    Dimension, Error, Format, Quantity, ResourceDesc, ResourceLayout, Rule, Subresource, Texels,
};

use super::{
    AlphaMode, ChannelCode, ColorSpace, Orientation, Problem, Result, Swizzle, TextureFormat,
};

/// A description that a file can hold, with what files add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    format: TextureFormat,
    desc: ResourceDesc,
    layout: ResourceLayout,
    is_cube: bool,
    /// What the alpha channel means.
    pub alpha_mode: AlphaMode,
    /// Which stored channel gives each channel of a colour.
    pub swizzle: Swizzle,
    /// Which way the stored axes run.
    pub orientation: Orientation,
    /// The code that a DDS file gave its channels. `swizzle` says the same, where a swizzle can.
    pub channel_code: Option<ChannelCode>,
    /// A colour space that the format does not tell.
    pub color_space: Option<ColorSpace>,
}

impl Shape {
    /// Checks a description, and keeps its format, size, mips and layers.
    pub fn new(desc: &ResourceDesc) -> Result<Self> {
        Self::with_format(desc, desc.format.into())
    }

    /// As [`new`](Self::new), with any format in place of the description's.
    pub fn with_format(desc: &ResourceDesc, format: TextureFormat) -> Result<Self> {
        if desc.is_buffer() {
            return Err(Error::from(Rule::NotTexture).into());
        }
        if desc.sample_count > 1 {
            return Err(Problem::Unsupported("a multisampled texture in a file".into()));
        }
        // Files pad these in ways that Direct3D 12's planes do not.
        if matches!(format.dxgi(), Some(Format::OPAQUE_420 | Format::NV11)) {
            return Err(Problem::Unsupported(format!("the format {format} in a file")));
        }
        let desc = ResourceDesc { alignment: 0, layout: None, flags: None, ..*desc };
        let desc = ResourceDesc { format: format.dxgi().unwrap_or(Format::UNKNOWN), ..desc };
        let layout = match format.dxgi() {
            Some(_) => ResourceLayout::reserved(&desc).or_else(|_| ResourceLayout::new(&desc))?,
            None => ResourceLayout::new(&ResourceDesc { format: Format::R8_TYPELESS, ..desc })?,
        };
        Ok(Self {
            format,
            desc: desc.with_mip_levels(layout.desc().mip_levels),
            layout,
            is_cube: false,
            alpha_mode: AlphaMode::Unknown,
            swizzle: Swizzle::IDENTITY,
            orientation: Orientation::default(),
            channel_code: None,
            color_space: None,
        })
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

    /// The same with another format and number of mips.
    pub(super) fn changed(self, format: TextureFormat, mip_levels: u32) -> Result<Self> {
        let Self { desc, layout, .. } =
            Self::with_format(&self.desc.with_mip_levels(mip_levels), format)?;
        Ok(Self { format, desc, layout, ..self })
    }

    /// The format of its texels.
    pub const fn format(&self) -> TextureFormat {
        self.format
    }

    /// The description, which suits a committed, placed or reserved resource alike. Its format is
    /// `UNKNOWN` if Direct3D lacks the texture's, which [`resource_desc`](Self::resource_desc) checks.
    pub const fn desc(&self) -> &ResourceDesc {
        &self.desc
    }

    /// The description, or an error that names a format that no resource can have.
    pub fn resource_desc(&self) -> Result<&ResourceDesc> {
        self.format.dxgi().map(|_| &self.desc).ok_or(Problem::NoResource(self.format))
    }

    /// The layout as a reserved resource or, if it cannot be one, as a committed one. For a format
    /// that Direct3D lacks it only numbers the subresources; [`subresource`](Self::subresource)
    /// has their sizes.
    pub const fn layout(&self) -> &ResourceLayout {
        &self.layout
    }

    /// Whether the layers are the faces of cubes.
    pub const fn is_cube(&self) -> bool {
        self.is_cube
    }

    /// The size of mip 0.
    pub const fn size(&self) -> Texels {
        Texels([self.desc.width as u32, self.desc.height, self.desc.depth()])
    }

    /// 1, 2 or 3.
    pub const fn axes(&self) -> usize {
        self.desc.dimension as usize - Dimension::Buffer as usize
    }

    /// The size of the subresource with this index.
    pub fn subresource(&self, index: u32) -> tilemem::Result<Subresource> {
        let subresource = self.layout.subresource(index)?;
        let (None, Some(element_bytes)) = (self.format.dxgi(), self.format.bytes_per_block())
        else {
            return Ok(subresource);
        };
        let elements = subresource.texels.to_elements(self.format.block());
        let packed_bytes = elements.count() * u64::from(element_bytes);
        Ok(Subresource {
            format: Format::UNKNOWN,
            elements,
            element_bytes,
            grid: None,
            offset: 0,
            stored_bytes: packed_bytes,
            packed_bytes,
            ..subresource
        })
    }

    /// All subresources, in index order.
    pub fn subresources(&self) -> impl Iterator<Item = Subresource> {
        (0..self.layout.subresource_count()).filter_map(|index| self.subresource(index).ok())
    }

    /// The bytes of all subresources, tightly packed.
    pub fn packed_bytes(&self) -> u64 {
        self.subresources().map(|subresource| subresource.packed_bytes).sum()
    }

    /// The texels in an element of a subresource.
    pub fn block(&self, subresource: &Subresource) -> [u32; 2] {
        if self.format.dxgi().is_some() { subresource.format.block() } else { self.format.block() }
    }

    /// Whether the swizzle changes any channel, given those that the format has.
    pub(super) fn is_swizzled(&self) -> bool {
        let channels = self.format.channels();
        self.swizzle.resolved(channels) != Swizzle::IDENTITY.resolved(channels)
    }

    /// Refuses a channel code that no swizzle can stand for, on behalf of `holder`.
    pub(super) fn check_code_is_swizzle(&self, holder: &'static str) -> Result {
        match self.channel_code.filter(|code| code.swizzle().is_none()) {
            Some(code) => {
                Err(Problem::CannotHold(holder, format!("the channel code {}", code.name())))
            }
            None => Ok(()),
        }
    }

    /// Refuses a colour space that the format does not tell, on behalf of `holder`.
    pub(super) fn check_usual_colors(&self, holder: &'static str) -> Result {
        self.color_space.map_or(Ok(()), |space| Err(Problem::CannotHold(holder, space.to_string())))
    }

    /// Mips times layers.
    pub(super) const fn plane_subresources(&self) -> u32 {
        self.desc.mip_levels * self.desc.array_size()
    }

    /// The size of a tile in `[bytes, rows, slices]`. Only meaningful where there is a grid.
    pub(super) fn tile_size(&self) -> [u32; 3] {
        let tile = self.layout.tiling().map_or(Texels::default(), |tiling| tiling.tile_shape);
        tile.to_elements(self.format.block()).to_bytes(self.format.bytes_per_block().unwrap_or(0)).0
    }

    /// A subresource's size in tiles, unless it is packed or the texture cannot be reserved.
    pub(super) fn grid(&self, subresource: &Subresource) -> Option<[u32; 3]> {
        self.layout.tiling().ok().and(subresource.grid).map(|grid| grid.0)
    }
}
