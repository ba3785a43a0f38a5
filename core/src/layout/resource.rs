//! Where the bytes of each subresource lie.
//!
//! A resource is its planes one after another, and a plane is its layers. A layer is its standard
//! mips, each a grid of whole tiles, and then the tail: the packed mips, row-major and unpadded.
//! A mip is packed when it is smaller than a tile on some axis.

use super::footprint::PITCH_ALIGNMENT;
use super::{
    Dimension, MAX_RESOURCE_SIZE, ResourceDesc, ResourceFlags, SMALL_ALIGNMENT, TILE_SIZE,
    TextureLayout, rules, tile_shape,
};
use crate::Format;
use crate::error::{Quantity, Result};
use crate::units::{Elements, RowBytes, Texels, Tiles, align};

/// A valid description with its defaults filled in, and the arrangement that follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ResourceLayout {
    desc: ResourceDesc,
    /// Kept because nearly every call needs it, and nearly every format has no other plane.
    first_plane: Layer,
    stored_bytes: u64,
}

/// What all layers of a plane have in common.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Layer {
    standard_mips: u32,
    standard_tiles: u32,
    bytes: u64,
}

/// The size and place of one subresource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Subresource {
    /// Its mip level.
    pub mip: u32,
    /// Its array layer.
    pub layer: u32,
    /// Its plane.
    pub plane: u32,
    /// The format of its plane.
    pub format: Format,
    /// Its size in texels. For a buffer this and `elements` are `[1, 1, 1]`.
    pub texels: Texels,
    /// Its size in elements.
    pub elements: Elements,
    /// Bytes in an element, with all its samples.
    pub element_bytes: u32,
    /// Its size in tiles, or `None` if it is stored row-major.
    pub grid: Option<Tiles>,
    /// Where it starts in the resource's memory.
    pub offset: u64,
    /// The bytes that it takes there, with padding.
    pub stored_bytes: u64,
    /// The bytes of its data when tightly packed.
    pub packed_bytes: u64,
}

impl Subresource {
    /// Bytes in a tightly packed row of elements.
    #[inline]
    pub const fn row_bytes(&self) -> u32 {
        self.size().0[0]
    }

    /// What a copy of all of it moves.
    #[inline]
    pub const fn size(&self) -> RowBytes {
        self.elements.to_bytes(self.element_bytes)
    }
}

/// `D3D12_RESOURCE_ALLOCATION_INFO`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct AllocationInfo {
    /// The bytes to set aside in a heap: a multiple of the alignment.
    pub size: u64,
    /// What the offset in the heap must be a multiple of.
    pub alignment: u64,
}

impl AllocationInfo {
    /// `GetResourceAllocationInfo`: room for these resources, placed one after another.
    pub fn of(descs: &[ResourceDesc]) -> Result<Self> {
        let layout = |desc| rules::check_asked_alignment(desc).and(ResourceLayout::new(desc));
        Self::of_layouts(descs.iter().map(layout), |_, _| ())
    }

    /// `GetResourceAllocationInfo1`: the same, and tells `place` each resource's offset and room.
    pub fn of_layouts(
        layouts: impl IntoIterator<Item = Result<ResourceLayout>>,
        mut place: impl FnMut(u64, Self),
    ) -> Result<Self> {
        let (mut end, mut alignment) = (0, 1);
        for layout in layouts {
            let next = layout?.allocation_info();
            let offset = align(end, next.alignment);
            end = offset + next.size;
            Quantity::ResourceSize.at_most(end, MAX_RESOURCE_SIZE)?;
            place(offset, next);
            alignment = next.alignment.max(alignment);
        }
        Ok(Self { size: align(end, alignment), alignment })
    }
}

impl ResourceLayout {
    /// Checks the description of a committed or placed resource.
    pub fn new(desc: &ResourceDesc) -> Result<Self> {
        Self::of(desc, false)
    }

    /// Checks the description of a reserved resource, as far as that needs no device.
    pub fn reserved(desc: &ResourceDesc) -> Result<Self> {
        Self::of(desc, true)
    }

    fn of(desc: &ResourceDesc, reserved: bool) -> Result<Self> {
        if desc.is_buffer() {
            Self::of_buffer(desc, reserved)
        } else {
            Self::of_texture(desc, reserved)
        }
    }

    pub(crate) fn of_buffer(desc: &ResourceDesc, reserved: bool) -> Result<Self> {
        let (desc, bytes) = (rules::resolve_buffer(desc, reserved)?, desc.width);
        let standard_tiles = bytes.div_ceil(TILE_SIZE) as u32;
        let first_plane = Layer { standard_mips: 1, standard_tiles, bytes };
        Ok(Self { desc, first_plane, stored_bytes: bytes })
    }

    pub(crate) fn of_texture(desc: &ResourceDesc, reserved: bool) -> Result<Self> {
        let desc = rules::resolve_texture(desc, reserved)?;
        let mut layout = Self { desc, first_plane: Layer::default(), stored_bytes: 0 };
        layout.first_plane = layout.measure_layer(0);
        layout.stored_bytes = layout.plane_offset(desc.format.plane_count());
        Quantity::ResourceSize.at_most(layout.stored_bytes, MAX_RESOURCE_SIZE)?;
        Ok(layout)
    }

    /// The description, with its mip count, alignment, layout and flags resolved.
    #[inline]
    pub const fn desc(&self) -> &ResourceDesc {
        &self.desc
    }

    /// The resolved layout.
    #[inline]
    pub fn texture_layout(&self) -> TextureLayout {
        self.desc.layout.unwrap_or(TextureLayout::Unknown)
    }

    /// The resolved flags.
    #[inline]
    pub fn flags(&self) -> ResourceFlags {
        self.desc.flags.unwrap_or_default()
    }

    /// Whether the arrangement of its bytes is the device's own affair.
    #[inline]
    pub fn is_opaque(&self) -> bool {
        matches!(
            self.texture_layout(),
            TextureLayout::Unknown | TextureLayout::UndefinedSwizzle64Kb
        )
    }

    /// For a texture: whether it is row-major without being cross-adapter.
    #[inline]
    pub(crate) fn is_frame_buffer(&self) -> bool {
        self.texture_layout() == TextureLayout::RowMajor
            && !self.flags().contains(ResourceFlags::ALLOW_CROSS_ADAPTER)
    }

    /// The bytes that the resource really takes, not rounded to its alignment.
    #[inline]
    pub const fn stored_bytes(&self) -> u64 {
        self.stored_bytes
    }

    /// The size and alignment that Direct3D reports.
    pub fn allocation_info(&self) -> AllocationInfo {
        let alignment = u64::from(self.desc.alignment);
        AllocationInfo { size: align(self.stored_bytes(), alignment), alignment }
    }

    /// Mips times layers times planes.
    #[inline]
    pub const fn subresource_count(&self) -> u32 {
        self.desc.mip_levels * self.desc.array_size() * self.desc.format.plane_count()
    }

    /// `D3D12CalcSubresource`, with its arguments checked.
    pub fn subresource_index(&self, mip: u32, layer: u32, plane: u32) -> Result<u32> {
        let desc = &self.desc;
        Quantity::Mip.below(mip, desc.mip_levels)?;
        Quantity::Layer.below(layer, desc.array_size())?;
        Quantity::Plane.below(plane, desc.format.plane_count())?;
        Ok(mip + desc.mip_levels * (layer + desc.array_size() * plane))
    }

    /// The subresource with this index.
    #[inline]
    pub fn subresource(&self, index: u32) -> Result<Subresource> {
        Quantity::Subresource.below(index, self.subresource_count())?;
        if index == 0 {
            return Ok(self.mip(0, 0));
        }
        let (mips, layers) = (self.desc.mip_levels, self.desc.array_size());
        let (mip, layer, plane) = (index % mips, index / mips % layers, index / mips / layers);
        let layer_offset = self.plane_offset(plane) + u64::from(layer) * self.layer(plane).bytes;
        let larger_mips: u64 = (0..mip).map(|larger| self.mip(plane, larger).stored_bytes).sum();
        Ok(Subresource { layer, offset: layer_offset + larger_mips, ..self.mip(plane, mip) })
    }

    /// All subresources, in index order.
    pub fn subresources(&self) -> impl Iterator<Item = Subresource> + '_ {
        (0..self.subresource_count()).filter_map(|index| self.subresource(index).ok())
    }

    /// The row pitch of a subresource that is stored row-major.
    #[inline]
    pub(crate) fn row_pitch(&self, row_bytes: u32) -> u64 {
        match self.texture_layout() {
            // So that a buffer over the same memory sees the texture's copyable footprint.
            TextureLayout::RowMajor if !self.is_frame_buffer() => {
                align(row_bytes.into(), PITCH_ALIGNMENT)
            }
            _ => row_bytes.into(),
        }
    }

    pub(crate) const fn standard_mips(&self) -> u32 {
        self.first_plane.standard_mips
    }

    /// The tiles of one layer, without its tail.
    pub(crate) const fn standard_tiles(&self) -> u32 {
        self.first_plane.standard_tiles
    }

    /// The tiles of one layer, with its tail.
    pub(crate) const fn layer_tiles(&self) -> u32 {
        self.first_plane.bytes.div_ceil(TILE_SIZE) as u32
    }

    /// A mip of a plane, as if it were at the start of the resource.
    #[inline]
    pub(super) fn mip(&self, plane: u32, mip: u32) -> Subresource {
        let desc = &self.desc;
        if desc.is_buffer() {
            return self.whole_buffer();
        }
        let crate::Plane { format, subsampling } = desc.format.plane(plane);
        // Each texel of a chroma plane stands for a block of the image's texels.
        let texels = Texels(desc.mip_texels(mip).to_elements(subsampling).0);
        let elements = texels.to_elements(format.block());
        let element_bytes = format.element_bytes() * desc.sample_count;

        let row_major = self.texture_layout() == TextureLayout::RowMajor
            || desc.dimension == Dimension::Texture1D
            || u64::from(desc.alignment) == SMALL_ALIGNMENT;
        let grid = tile_shape(format, desc.dimension, desc.sample_count)
            .filter(|tile| !row_major && (0..3).all(|axis| texels[axis] >= tile[axis]))
            .map(|tile| texels.to_tiles(tile));
        let stored_bytes = match grid {
            Some(grid) => grid.count() * TILE_SIZE,
            None => {
                self.row_pitch(elements[0] * element_bytes) * u64::from(elements[1] * elements[2])
            }
        };
        Subresource {
            mip,
            layer: 0,
            plane,
            format,
            texels,
            elements,
            element_bytes,
            grid,
            offset: 0,
            stored_bytes,
            packed_bytes: elements.count() * u64::from(element_bytes),
        }
    }

    #[inline]
    fn whole_buffer(&self) -> Subresource {
        let size = self.desc.width;
        Subresource {
            mip: 0,
            layer: 0,
            plane: 0,
            format: Format::UNKNOWN,
            texels: Texels([1; 3]),
            elements: Elements([1; 3]),
            element_bytes: 1,
            grid: Some(Tiles([size.div_ceil(TILE_SIZE) as u32, 1, 1])),
            offset: 0,
            stored_bytes: size,
            packed_bytes: size,
        }
    }

    pub(crate) fn plane_offset(&self, plane: u32) -> u64 {
        let one_layer: u64 = (0..plane).map(|earlier| self.layer(earlier).bytes).sum();
        one_layer * u64::from(self.desc.array_size())
    }

    fn layer(&self, plane: u32) -> Layer {
        if plane == 0 { self.first_plane } else { self.measure_layer(plane) }
    }

    fn measure_layer(&self, plane: u32) -> Layer {
        let mut layer = Layer::default();
        for mip in (0..self.desc.mip_levels).map(|mip| self.mip(plane, mip)) {
            layer.bytes += mip.stored_bytes;
            if let Some(grid) = mip.grid {
                layer.standard_mips += 1;
                layer.standard_tiles += grid.count() as u32;
            }
        }
        if self.texture_layout().is_64kb() || layer.standard_mips > 0 {
            layer.bytes = align(layer.bytes, TILE_SIZE);
        }
        layer
    }
}
