//! What the caller asks for: `D3D12_RESOURCE_DESC` and its parts.

use crate::Format;
use crate::error::{Error, Quantity, Result};
use crate::units::{Elements, Texels};

/// `D3D12_RESOURCE_DIMENSION`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Dimension {
    /// Plain bytes.
    Buffer = 1,
    /// A row of texels, or an array of them.
    Texture1D = 2,
    /// An image, or an array of them. A cube is an array of six.
    Texture2D = 3,
    /// A volume.
    Texture3D = 4,
}

/// `D3D12_TEXTURE_LAYOUT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum TextureLayout {
    /// The device's choice. Map gives no pointer to it.
    Unknown = 0,
    /// Rows one after another: every buffer, cross-adapter textures and frame buffers.
    RowMajor = 1,
    /// 64 KB tiles of the standard shapes, arranged inside as the device likes.
    UndefinedSwizzle64Kb = 2,
    /// 64 KB tiles in the standard swizzle. Map shows the swizzled bytes.
    StandardSwizzle64Kb = 3,
}

impl TextureLayout {
    pub(crate) const fn is_64kb(self) -> bool {
        matches!(self, Self::UndefinedSwizzle64Kb | Self::StandardSwizzle64Kb)
    }
}

bitflags::bitflags! {
    /// `D3D12_RESOURCE_FLAGS`. Nothing is rendered here, but the creation rules depend on them.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct ResourceFlags: u16 {
        /// The texture can be a render target.
        const ALLOW_RENDER_TARGET = 0x1;
        /// The texture can be a depth buffer.
        const ALLOW_DEPTH_STENCIL = 0x2;
        /// Shaders can write the resource.
        const ALLOW_UNORDERED_ACCESS = 0x4;
        /// Shaders cannot read the resource.
        const DENY_SHADER_RESOURCE = 0x8;
        /// The resource lies in a cross-adapter heap.
        const ALLOW_CROSS_ADAPTER = 0x10;
        /// Several queues can use the texture at once.
        const ALLOW_SIMULTANEOUS_ACCESS = 0x20;
        /// Only a video decoder reads the texture.
        const VIDEO_DECODE_REFERENCE_ONLY = 0x40;
        /// Only a video encoder reads the texture.
        const VIDEO_ENCODE_REFERENCE_ONLY = 0x80;
        /// The buffer holds an acceleration structure.
        const RAYTRACING_ACCELERATION_STRUCTURE = 0x100;
        /// Ask for the least alignment, 8 bytes for a buffer, in place of naming one.
        const USE_TIGHT_ALIGNMENT = 0x400;
    }
}

/// `D3D12_RESOURCE_DESC`. It is checked when it is used, not when it is built.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct ResourceDesc {
    /// Buffer or texture.
    pub dimension: Dimension,
    /// `UNKNOWN` for a buffer.
    pub format: Format,
    /// Texels across, or the bytes of a buffer.
    pub width: u64,
    /// Texels down.
    pub height: u32,
    /// The depth of a volume, and otherwise the number of array layers.
    pub depth_or_array_size: u32,
    /// 0 asks for the full chain.
    pub mip_levels: u32,
    /// Samples in a texel.
    pub sample_count: u32,
    /// Placement alignment in bytes. 0 asks for the default.
    pub alignment: u32,
    /// `None` is `RowMajor` for a buffer, `UndefinedSwizzle64Kb` for a reserved texture, and
    /// otherwise `Unknown`.
    pub layout: Option<TextureLayout>,
    /// `None` is the flags that the rest of the description needs, and no others.
    pub flags: Option<ResourceFlags>,
}

impl ResourceDesc {
    const fn new(dimension: Dimension, format: Format, width: u64, height: u32) -> Self {
        Self {
            dimension,
            format,
            width,
            height,
            depth_or_array_size: 1,
            mip_levels: 1,
            sample_count: 1,
            alignment: 0,
            layout: None,
            flags: None,
        }
    }

    /// A buffer of `size` bytes.
    pub const fn buffer(size: u64) -> Self {
        Self::new(Dimension::Buffer, Format::UNKNOWN, size, 1)
    }

    /// A 1D texture with one mip.
    pub const fn texture_1d(format: Format, width: u32) -> Self {
        Self::new(Dimension::Texture1D, format, width as u64, 1)
    }

    /// A 2D texture with one mip.
    pub const fn texture_2d(format: Format, width: u32, height: u32) -> Self {
        Self::new(Dimension::Texture2D, format, width as u64, height)
    }

    /// A volume with one mip.
    pub const fn texture_3d(format: Format, width: u32, height: u32, depth: u32) -> Self {
        let slice = Self::new(Dimension::Texture3D, format, width as u64, height);
        Self { depth_or_array_size: depth, ..slice }
    }

    /// The same with this many array layers.
    pub const fn with_array_size(self, layers: u32) -> Self {
        Self { depth_or_array_size: layers, ..self }
    }

    /// The same with this many mips; 0 is the full chain.
    pub const fn with_mip_levels(self, mip_levels: u32) -> Self {
        Self { mip_levels, ..self }
    }

    /// The same with this many samples in a texel.
    pub const fn with_sample_count(self, sample_count: u32) -> Self {
        Self { sample_count, ..self }
    }

    /// The same with this placement alignment.
    pub const fn with_alignment(self, alignment: u32) -> Self {
        Self { alignment, ..self }
    }

    /// The same with this layout.
    pub const fn with_layout(self, layout: TextureLayout) -> Self {
        Self { layout: Some(layout), ..self }
    }

    /// The same with these flags.
    pub const fn with_flags(self, flags: ResourceFlags) -> Self {
        Self { flags: Some(flags), ..self }
    }

    /// Whether this describes a buffer.
    #[inline]
    pub const fn is_buffer(&self) -> bool {
        matches!(self.dimension, Dimension::Buffer)
    }

    /// Whether this describes a 3D texture.
    #[inline]
    pub const fn is_volume(&self) -> bool {
        matches!(self.dimension, Dimension::Texture3D)
    }

    /// The depth in texels: 1 unless this is a volume.
    #[inline]
    pub const fn depth(&self) -> u32 {
        if self.is_volume() { self.depth_or_array_size } else { 1 }
    }

    /// The number of mips in a texture's full chain, which `mip_levels = 0` stands for.
    #[inline]
    pub const fn full_mip_levels(&self) -> u32 {
        (self.width as u32 | self.height | self.depth() | 1).ilog2() + 1
    }

    /// The number of array layers: 1 for a volume.
    #[inline]
    pub const fn array_size(&self) -> u32 {
        if self.is_volume() { 1 } else { self.depth_or_array_size }
    }

    /// The size of a texture's mip in texels.
    #[inline]
    pub(crate) fn mip_texels(&self, mip: u32) -> Texels {
        Texels([self.width as u32, self.height, self.depth()]).mip(mip)
    }
}

/// `D3D12_BOX`: the texels from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TexelBox {
    /// Left, top and front.
    pub start: [u32; 3],
    /// Right, bottom and back.
    pub end: [u32; 3],
}

impl TexelBox {
    /// A rectangle of a 2D texture.
    pub const fn rect(x: u32, y: u32, width: u32, height: u32) -> Self {
        Self { start: [x, y, 0], end: [x.saturating_add(width), y.saturating_add(height), 1] }
    }

    /// Whether it ends where it starts, or before, on some axis.
    #[inline]
    pub fn is_empty(&self) -> bool {
        (0..3).any(|axis| self.end[axis] <= self.start[axis])
    }

    /// Checks a box against an image of `elements` blocks, and returns its corner and size in
    /// blocks. `None` is the whole image. Even an empty box must lie within it.
    #[inline]
    pub fn locate(
        area: Option<Self>,
        elements: impl Into<Elements>,
        block: [u32; 2],
    ) -> Result<(Elements, Elements)> {
        use Quantity::{BoxBack, BoxBottom, BoxFront, BoxLeft, BoxRight, BoxTop};
        let elements = elements.into();
        let Some(Self { start, end }) = area else { return Ok((Elements::default(), elements)) };
        let start = element_at(Texels(start), [BoxLeft, BoxTop, BoxFront], elements, block)?;
        let end = element_at(Texels(end), [BoxRight, BoxBottom, BoxBack], elements, block)?;
        Ok((start, Elements(core::array::from_fn(|axis| end[axis].saturating_sub(start[axis])))))
    }
}

/// The element whose corner `point` is. It must be one's corner, in an image of `size`.
#[inline]
pub(crate) fn element_at(
    point: Texels,
    names: [Quantity; 3],
    size: Elements,
    block: [u32; 2],
) -> Result<Elements> {
    let element = point.to_elements(block);
    let (corner, limit) = (element.to_texels(block), size.to_texels(block));
    for (axis, unit) in [block[0], block[1], 1].into_iter().enumerate() {
        let (what, value) = (names[axis], point[axis]);
        what.at_most(value, limit[axis])?;
        if value != corner[axis] {
            return Err(Error::Misaligned { what, value: value.into(), unit: unit.into() });
        }
    }
    Ok(element)
}
