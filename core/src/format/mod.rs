//! The DXGI format table: block sizes, bytes, planes and families.

mod table;

pub use table::Format;
use table::Kind;

/// One plane of a format. Formats that are not planar have a single plane: themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Plane {
    /// The format in which a footprint shows this plane.
    pub format: Format,
    /// How many texels of the image share a texel of this plane, across and down.
    pub subsampling: [u32; 2],
}

impl Format {
    /// The typeless parent, or the format itself where it has none.
    pub const fn family(self) -> Self {
        self.row().family
    }

    /// Width and height of a block in texels. For planar video, what sizes must be a multiple of.
    #[inline]
    pub const fn block(self) -> [u32; 2] {
        let [width, height] = self.row().block;
        [width as u32, height as u32]
    }

    /// Bytes in a block, which for most formats is a texel. Planar formats have none.
    pub const fn bytes_per_block(self) -> Option<u32> {
        if self.has_stencil() || self.is_planar_video() {
            None
        } else {
            Some(self.row().bytes as u32)
        }
    }

    /// Bits in a block of a BC format, and otherwise in a texel (of plane 0, for planar video).
    pub const fn bits_per_unit(self) -> u32 {
        let bits = self.row().bytes as u32 * 8;
        match self.row().kind {
            Kind::Buffer => 0,
            Kind::Untiled | Kind::PackedVideo => bits / self.block()[0],
            _ => bits,
        }
    }

    /// Whether this is one of the BC formats.
    pub const fn is_compressed(self) -> bool {
        matches!(self.row().kind, Kind::Compressed)
    }

    /// Whether this is a YUV or palette format.
    pub const fn is_video(self) -> bool {
        matches!(self.row().kind, Kind::PackedVideo) || self.is_planar_video()
    }

    /// Whether the family has a stencil plane.
    pub const fn has_stencil(self) -> bool {
        matches!(self.row().kind, Kind::DepthStencil)
    }

    /// Whether a reserved resource can have this format.
    pub const fn can_be_tiled(self) -> bool {
        matches!(self.row().kind, Kind::Buffer | Kind::Plain | Kind::Compressed)
    }

    /// The number of planes, each of which has subresources of its own.
    #[inline]
    pub const fn plane_count(self) -> u32 {
        match self.row().kind {
            Kind::DepthStencil | Kind::TwoPlaneVideo => 2,
            Kind::ThreePlaneVideo => 3,
            _ => 1,
        }
    }

    /// The planes, in subresource order.
    pub fn planes(self) -> impl Iterator<Item = Plane> {
        (0..self.plane_count()).map(move |index| self.plane(index))
    }

    /// Whether Direct3D copies between the two formats, which it does without converting.
    pub fn is_copy_compatible(self, other: Self) -> bool {
        self.family() == other.family() || self.reinterprets(other) || other.reinterprets(self)
    }

    fn reinterprets(self, packed: Self) -> bool {
        use Format::*;
        let compressed_bytes = packed.is_compressed().then_some(packed.row().bytes);
        match self {
            R32_UINT | R32_SINT => packed == R9G9B9E5_SHAREDEXP,
            R16G16B16A16_UINT | R16G16B16A16_SINT | R32G32_UINT | R32G32_SINT => {
                compressed_bytes == Some(8)
            }
            R32G32B32A32_UINT | R32G32B32A32_SINT => compressed_bytes == Some(16),
            _ => false,
        }
    }

    #[inline]
    pub(crate) const fn plane(self, index: u32) -> Plane {
        let format = match (self.row().kind, index, self.row().bytes) {
            (Kind::DepthStencil, 0, _) => Self::R32_TYPELESS,
            (Kind::TwoPlaneVideo, 0, 2) => Self::R16_TYPELESS,
            (Kind::TwoPlaneVideo, 1, 2) => Self::R16G16_TYPELESS,
            (Kind::TwoPlaneVideo, 1, _) => Self::R8G8_TYPELESS,
            (Kind::DepthStencil | Kind::TwoPlaneVideo | Kind::ThreePlaneVideo, ..) => {
                Self::R8_TYPELESS
            }
            _ => self,
        };
        Plane { format, subsampling: if index == 0 { [1, 1] } else { self.block() } }
    }

    /// Bytes stored for each block of a plane's format.
    #[inline]
    pub(crate) const fn element_bytes(self) -> u32 {
        match self.row().kind {
            // Four luma and two chroma samples.
            Kind::OpaqueVideo => 6,
            _ => self.row().bytes as u32,
        }
    }

    pub(crate) const fn is_planar_video(self) -> bool {
        matches!(self.row().kind, Kind::TwoPlaneVideo | Kind::ThreePlaneVideo | Kind::OpaqueVideo)
    }

    /// Whether the format can only be a depth buffer.
    pub(crate) const fn is_depth(self) -> bool {
        self.has_stencil() || matches!(self, Self::D16_UNORM | Self::D32_FLOAT)
    }
}
