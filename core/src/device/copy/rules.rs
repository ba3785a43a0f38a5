//! Direct3D's rules for each kind of copy.

use super::{Boxes, DST, Place, SRC, Shape, Step};
use crate::Format;
use crate::device::Resource;
use crate::error::{Error, Quantity, Result, Rule};
use crate::layout::{
    Footprint, ResourceFlags, TILE_SIZE, TexelBox, TileRegion, TileRuns, element_at,
};
use crate::units::{Elements, RowBytes, Texels};

bitflags::bitflags! {
    /// `D3D12_TILE_COPY_FLAGS`. With no direction, the copy is from tiles to the buffer.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct TileCopyFlags: u8 {
        /// A promise that no unfinished work uses the destination. It changes no result.
        const NO_HAZARD = 1;
        /// From the buffer to tiles.
        const LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE = 2;
        /// From tiles to the buffer.
        const SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER = 4;
        /// Not Direct3D's: write past the CPU's cache however small the copy, as suits one of
        /// many. It changes no result.
        const BYPASS_CACHE = 0x80;
    }
}

impl TileCopyFlags {
    #[inline]
    pub(crate) const fn is_to_tiles(self) -> bool {
        self.contains(Self::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE)
    }
}

/// `D3D12_TEXTURE_COPY_LOCATION`.
#[derive(Clone, Copy, Debug)]
pub enum CopyLocation<'a, 'd> {
    /// A subresource of a texture.
    Subresource(&'a Resource<'d>, u32),
    /// An image in a buffer.
    Footprint(&'a Resource<'d>, Footprint),
}

/// What the rules need to know of a location.
struct Image {
    format: Format,
    elements: Elements,
    /// Depth-stencil and multisampled textures are copied only whole on lesser devices.
    whole_only: bool,
}

impl<'a, 'd> CopyLocation<'a, 'd> {
    pub(crate) fn resource(self) -> &'a Resource<'d> {
        let (Self::Subresource(resource, _) | Self::Footprint(resource, _)) = self;
        resource
    }

    fn image(self) -> Result<Image> {
        let (layout, desc) = (self.resource().layout(), self.resource().desc());
        let capabilities = &self.resource().0.device.options.capabilities;
        match self {
            Self::Subresource(_, index) => {
                Rule::NotTexture.broken_if(desc.is_buffer())?;
                let subresource = layout.subresource(index)?;
                let depth_stencil = layout.flags().contains(ResourceFlags::ALLOW_DEPTH_STENCIL);
                let whole_only =
                    !capabilities.partial_copies && (depth_stencil || desc.sample_count > 1);
                Ok(Image { format: subresource.format, elements: subresource.elements, whole_only })
            }
            Self::Footprint(_, footprint) => {
                Rule::NotBuffer.broken_if(!desc.is_buffer())?;
                let elements = footprint.check(desc.width, capabilities.unrestricted_pitch)?;
                Ok(Image { format: footprint.format, elements, whole_only: false })
            }
        }
    }

    fn place(self, image: &Image, corner: Elements) -> Result<Place> {
        Ok(match self {
            Self::Subresource(texture, index) => {
                Place::of(texture.layout(), &texture.layout().subresource(index)?, corner)
            }
            Self::Footprint(_, Footprint { offset, row_pitch, .. }) => {
                let corner = corner.to_bytes(image.format.element_bytes());
                Place::linear(offset, row_pitch.into(), image.elements[1]).at(corner)
            }
        })
    }
}

pub(crate) fn tiles<'d>(
    tiled: &Resource<'d>,
    region: &TileRegion,
    buffer: &Resource<'d>,
    offset: u64,
    flags: TileCopyFlags,
) -> Result<Shape> {
    let from_tiles = flags.contains(TileCopyFlags::SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER);
    Rule::CopyDirection.broken_if(from_tiles && flags.is_to_tiles())?;
    let runs = tiled.layout().standard_runs(region)?;
    let len = u64::from(runs.len()) * TILE_SIZE;
    buffer.check_bytes(offset, len, Quantity::BufferEnd)?;
    let start = u64::from(region.start.x) * TILE_SIZE;
    Rule::CopyOverlaps.broken_if(tiled == buffer && start.abs_diff(offset) < len)?;
    Ok(tiles_shape(tiled, runs, if flags.is_to_tiles() { DST } else { SRC }, offset))
}

/// A copy between checked `runs` of a resource at one end, and the bytes from `offset` at the other.
#[inline]
pub(crate) fn tiles_shape(
    tiled: &Resource,
    runs: TileRuns,
    tiled_end: usize,
    offset: u64,
) -> Shape {
    if !tiled.desc().is_buffer() {
        return Shape::boxes(Boxes::Tiles { runs, tiled_end, offset });
    }
    // A buffer's tiles are one row, so they are plain bytes.
    let mut offsets = [offset; 2];
    offsets[tiled_end] = runs.get(0).map_or(0, |first| u64::from(first) * TILE_SIZE);
    let len = (u64::from(runs.len()) * TILE_SIZE).min(tiled.desc().width - offsets[tiled_end]);
    Shape::Bytes { offsets, len }
}

pub(crate) fn buffer_region<'d>(
    dst: &Resource<'d>,
    to: u64,
    src: &Resource<'d>,
    from: u64,
    len: u64,
) -> Result<Shape> {
    dst.check_bytes(to, len, Quantity::DestinationEnd)?;
    src.check_bytes(from, len, Quantity::SourceEnd)?;
    Rule::CopyOverlaps.broken_if(dst == src && to.abs_diff(from) < len)?;
    Ok(Shape::Bytes { offsets: [to, from], len })
}

/// The corner of a box of a texture, and its size.
#[inline]
pub(crate) fn texels(
    texture: &Resource,
    index: u32,
    area: Option<TexelBox>,
) -> Result<(Place, RowBytes)> {
    Rule::NotTexture.broken_if(texture.desc().is_buffer())?;
    let subresource = texture.layout().subresource(index)?;
    let (corner, size) = TexelBox::locate(area, subresource.elements, subresource.format.block())?;
    let size = size.to_bytes(subresource.element_bytes);
    Ok((Place::of(texture.layout(), &subresource, corner), size))
}

pub(crate) fn texture_region<'d>(
    dst: CopyLocation<'_, 'd>,
    dst_point: Texels,
    src: CopyLocation<'_, 'd>,
    src_box: Option<TexelBox>,
) -> Result<Shape> {
    use Quantity::{CopyDepth, CopyHeight, CopyWidth, DestinationX, DestinationY, DestinationZ};
    let (dst_image, src_image) = (dst.image()?, src.image()?);
    let (dst_desc, src_desc) = (dst.resource().desc(), src.resource().desc());
    check_formats(dst_image.format, src_image.format)?;
    if dst_desc.format.has_stencil() && src_desc.format.has_stencil() {
        check_formats(dst_desc.format, src_desc.format)?;
    }
    Quantity::SampleCount.exactly(dst_desc.sample_count, src_desc.sample_count)?;
    if src_box.is_some_and(|area| area.is_empty()) {
        return Ok(Shape::NOTHING);
    }

    let (src_corner, size) =
        TexelBox::locate(src_box, src_image.elements, src_image.format.block())?;
    let names = [DestinationX, DestinationY, DestinationZ];
    let dst_corner = element_at(dst_point, names, dst_image.elements, dst_image.format.block())?;
    for (axis, name) in [CopyWidth, CopyHeight, CopyDepth].into_iter().enumerate() {
        name.at_most(size[axis], dst_image.elements[axis] - dst_corner[axis])?;
    }
    let partial = |image: &Image| image.whole_only && size != image.elements;
    Rule::WholeSubresourceOnly.broken_if(partial(&dst_image) || partial(&src_image))?;

    let (to, from) = (dst.place(&dst_image, dst_corner)?, src.place(&src_image, src_corner)?);
    let bytes = size.to_bytes(src_image.format.element_bytes() * src_desc.sample_count);
    if dst.resource() == src.resource() {
        Rule::CopyOverlaps.broken_if(match (dst, src) {
            (CopyLocation::Subresource(_, a), CopyLocation::Subresource(_, b)) => {
                a == b
                    && (0..3).all(|axis| dst_corner[axis].abs_diff(src_corner[axis]) < size[axis])
            }
            _ => spans_meet(to, from, bytes),
        })?;
    }
    Ok(Shape::boxes(Boxes::One(Step { places: [to, from], size: bytes })))
}

/// Whether two linear boxes of `size` meet, each taken from its first byte to its last.
fn spans_meet(a: Place, b: Place, size: RowBytes) -> bool {
    let [a, b] = [a, b].map(|place| match place {
        Place::Linear { offset, pitch } => offset..offset + Place::span_of(pitch, size),
        Place::Tiled { .. } => 0..0,
    });
    a.start < b.end && b.start < a.end
}

/// One shape for each plane.
pub(crate) fn whole_resource<'d>(
    dst: &Resource<'d>,
    src: &Resource<'d>,
) -> Result<impl ExactSizeIterator<Item = Shape> + use<>> {
    let (to, from) = (*dst.desc(), *src.desc());
    Rule::CopyOverlaps.broken_if(dst == src)?;
    let counts = |desc: &crate::ResourceDesc| {
        (desc.dimension, desc.depth_or_array_size, desc.mip_levels, desc.sample_count)
    };
    Rule::CopyResourceShape.broken_if(counts(&to) != counts(&from))?;
    check_formats(to.format, from.format)?;
    if to.is_buffer() {
        Quantity::BufferSize.exactly(to.width, from.width)?;
    }
    let mut mips =
        dst.layout().subresources().zip(src.layout().subresources()).take(to.mip_levels as usize);
    Rule::CopyResourceShape.broken_if(mips.any(|(to, from)| {
        to.elements != from.elements
            || to.format.block() == from.format.block() && to.texels != from.texels
    }))?;

    Ok((0..to.format.plane_count()).map(move |plane| match to.is_buffer() {
        true => Shape::Bytes { offsets: [0; 2], len: to.width },
        false => Shape::boxes(Boxes::Plane(plane)),
    }))
}

fn check_formats(dst: Format, src: Format) -> Result {
    if dst.is_copy_compatible(src) { Ok(()) } else { Err(Error::IncompatibleFormats { dst, src }) }
}
