//! Depth and stencil share a texel in files, but are separate planes in Direct3D 12.

use tilemem::{Format, Subresource};

/// How the planes of a format with stencil are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StencilOrder {
    Planes,
    AfterDepth,
    BeforeDepth,
}

/// The bytes that one plane has in each stored texel.
#[derive(Clone, Copy)]
pub(super) struct Field {
    texel_bytes: usize,
    element_bytes: usize,
    start: usize,
    len: usize,
}

impl Field {
    /// `None` if the subresource is stored as it is.
    pub fn of(format: Format, subresource: &Subresource, order: StencilOrder) -> Option<Self> {
        let (texel_bytes, depth) =
            if format.family() == Format::R24G8_TYPELESS { (4, 3) } else { (8, 4) };
        let (start, len) = match (subresource.plane, order) {
            _ if !format.has_stencil() => return None,
            (_, StencilOrder::Planes) => return None,
            (0, StencilOrder::AfterDepth) => (0, depth),
            (_, StencilOrder::AfterDepth) => (depth, 1),
            (0, StencilOrder::BeforeDepth) => (1, depth),
            (_, StencilOrder::BeforeDepth) => (0, 1),
        };
        Some(Self { texel_bytes, element_bytes: subresource.element_bytes as usize, start, len })
    }

    /// The bytes of the texels that hold so many bytes of the plane.
    pub fn stored(&self, plane_bytes: usize) -> usize {
        plane_bytes / self.element_bytes * self.texel_bytes
    }

    pub fn extract(&self, texels: &[u8], plane: &mut [u8]) {
        plane.fill(0);
        for (element, texel) in
            plane.chunks_mut(self.element_bytes).zip(texels.chunks(self.texel_bytes))
        {
            element[..self.len].copy_from_slice(&texel[self.start..][..self.len]);
        }
    }

    pub fn insert(&self, plane: &[u8], texels: &mut [u8]) {
        for (texel, element) in
            texels.chunks_mut(self.texel_bytes).zip(plane.chunks(self.element_bytes))
        {
            texel[self.start..][..self.len].copy_from_slice(&element[..self.len]);
        }
    }
}
