//! The DXGI formats, one row for each family.

/// How the texels of a family are stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Buffer,
    Plain,
    /// Like `Plain`, but never allowed in 64 KB tiles.
    Untiled,
    Compressed,
    DepthStencil,
    PackedVideo,
    /// Luma, then interleaved chroma with one sample for each block.
    TwoPlaneVideo,
    /// Luma, then two chroma planes with one sample for each block.
    ThreePlaneVideo,
    OpaqueVideo,
}

#[derive(Clone, Copy)]
pub(super) struct Row {
    pub kind: Kind,
    pub family: Format,
    /// Bytes in a block; for planar video, in a luma sample.
    pub bytes: u8,
    pub block: [u8; 2],
}

/// Each row is `Kind(bytes, block width, block height): family, members;`.
macro_rules! formats {
    ($($kind:ident($bytes:literal, $width:literal, $height:literal):
        $family:ident = $family_id:literal $(, $member:ident = $id:literal)*;)*) => {
        /// `DXGI_FORMAT`, with DXGI's names and numbers. `420_OPAQUE` is spelled `OPAQUE_420`.
        #[allow(non_camel_case_types, missing_docs)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[repr(u8)]
        pub enum Format {
            $($family = $family_id, $($member = $id,)*)*
        }

        impl Format {
            /// Every format, family by family.
            pub const ALL: &[Self] = &[$(Self::$family, $(Self::$member,)*)*];

            /// The format with this DXGI number.
            pub const fn from_number(number: u32) -> Option<Self> {
                match number {
                    $($family_id => Some(Self::$family), $($id => Some(Self::$member),)*)*
                    _ => None,
                }
            }

            #[inline]
            pub(super) const fn row(self) -> Row {
                static ROWS: [Row; 192] = {
                    let blank =
                        Row { kind: Kind::Buffer, family: Format::UNKNOWN, bytes: 0, block: [0; 2] };
                    let mut rows = [blank; 192];
                    $(
                        let (kind, family) = (Kind::$kind, Format::$family);
                        rows[$family_id] = Row { kind, family, bytes: $bytes, block: [$width, $height] };
                        $(rows[$id] = rows[$family_id];)*
                    )*
                    rows
                };
                ROWS[self as usize]
            }
        }
    };
}

formats! {
    Buffer(1, 1, 1): UNKNOWN = 0;
    Plain(16, 1, 1): R32G32B32A32_TYPELESS = 1, R32G32B32A32_FLOAT = 2, R32G32B32A32_UINT = 3,
        R32G32B32A32_SINT = 4;
    Untiled(12, 1, 1): R32G32B32_TYPELESS = 5, R32G32B32_FLOAT = 6, R32G32B32_UINT = 7,
        R32G32B32_SINT = 8;
    Plain(8, 1, 1): R16G16B16A16_TYPELESS = 9, R16G16B16A16_FLOAT = 10, R16G16B16A16_UNORM = 11,
        R16G16B16A16_UINT = 12, R16G16B16A16_SNORM = 13, R16G16B16A16_SINT = 14;
    Plain(8, 1, 1): R32G32_TYPELESS = 15, R32G32_FLOAT = 16, R32G32_UINT = 17, R32G32_SINT = 18;
    DepthStencil(8, 1, 1): R32G8X24_TYPELESS = 19, D32_FLOAT_S8X24_UINT = 20,
        R32_FLOAT_X8X24_TYPELESS = 21, X32_TYPELESS_G8X24_UINT = 22;
    Plain(4, 1, 1): R10G10B10A2_TYPELESS = 23, R10G10B10A2_UNORM = 24, R10G10B10A2_UINT = 25,
        R10G10B10_XR_BIAS_A2_UNORM = 89;
    Plain(4, 1, 1): R11G11B10_FLOAT = 26;
    Plain(4, 1, 1): R8G8B8A8_TYPELESS = 27, R8G8B8A8_UNORM = 28, R8G8B8A8_UNORM_SRGB = 29,
        R8G8B8A8_UINT = 30, R8G8B8A8_SNORM = 31, R8G8B8A8_SINT = 32;
    Plain(4, 1, 1): R16G16_TYPELESS = 33, R16G16_FLOAT = 34, R16G16_UNORM = 35, R16G16_UINT = 36,
        R16G16_SNORM = 37, R16G16_SINT = 38;
    Plain(4, 1, 1): R32_TYPELESS = 39, D32_FLOAT = 40, R32_FLOAT = 41, R32_UINT = 42, R32_SINT = 43;
    DepthStencil(4, 1, 1): R24G8_TYPELESS = 44, D24_UNORM_S8_UINT = 45, R24_UNORM_X8_TYPELESS = 46,
        X24_TYPELESS_G8_UINT = 47;
    Plain(2, 1, 1): R8G8_TYPELESS = 48, R8G8_UNORM = 49, R8G8_UINT = 50, R8G8_SNORM = 51,
        R8G8_SINT = 52;
    Plain(2, 1, 1): R16_TYPELESS = 53, R16_FLOAT = 54, D16_UNORM = 55, R16_UNORM = 56, R16_UINT = 57,
        R16_SNORM = 58, R16_SINT = 59;
    Plain(1, 1, 1): R8_TYPELESS = 60, R8_UNORM = 61, R8_UINT = 62, R8_SNORM = 63, R8_SINT = 64;
    Plain(1, 1, 1): A8_UNORM = 65;
    Untiled(1, 8, 1): R1_UNORM = 66;
    Plain(4, 1, 1): R9G9B9E5_SHAREDEXP = 67;
    Untiled(4, 2, 1): R8G8_B8G8_UNORM = 68;
    Untiled(4, 2, 1): G8R8_G8B8_UNORM = 69;
    Compressed(8, 4, 4): BC1_TYPELESS = 70, BC1_UNORM = 71, BC1_UNORM_SRGB = 72;
    Compressed(16, 4, 4): BC2_TYPELESS = 73, BC2_UNORM = 74, BC2_UNORM_SRGB = 75;
    Compressed(16, 4, 4): BC3_TYPELESS = 76, BC3_UNORM = 77, BC3_UNORM_SRGB = 78;
    Compressed(8, 4, 4): BC4_TYPELESS = 79, BC4_UNORM = 80, BC4_SNORM = 81;
    Compressed(16, 4, 4): BC5_TYPELESS = 82, BC5_UNORM = 83, BC5_SNORM = 84;
    Plain(2, 1, 1): B5G6R5_UNORM = 85;
    Plain(2, 1, 1): B5G5R5A1_UNORM = 86;
    Plain(4, 1, 1): B8G8R8A8_TYPELESS = 90, B8G8R8A8_UNORM = 87, B8G8R8A8_UNORM_SRGB = 91;
    Plain(4, 1, 1): B8G8R8X8_TYPELESS = 92, B8G8R8X8_UNORM = 88, B8G8R8X8_UNORM_SRGB = 93;
    Compressed(16, 4, 4): BC6H_TYPELESS = 94, BC6H_UF16 = 95, BC6H_SF16 = 96;
    Compressed(16, 4, 4): BC7_TYPELESS = 97, BC7_UNORM = 98, BC7_UNORM_SRGB = 99;
    PackedVideo(4, 1, 1): AYUV = 100;
    PackedVideo(4, 1, 1): Y410 = 101;
    PackedVideo(8, 1, 1): Y416 = 102;
    TwoPlaneVideo(1, 2, 2): NV12 = 103;
    TwoPlaneVideo(2, 2, 2): P010 = 104;
    TwoPlaneVideo(2, 2, 2): P016 = 105;
    OpaqueVideo(1, 2, 2): OPAQUE_420 = 106;
    PackedVideo(4, 2, 1): YUY2 = 107;
    PackedVideo(8, 2, 1): Y210 = 108;
    PackedVideo(8, 2, 1): Y216 = 109;
    TwoPlaneVideo(1, 4, 1): NV11 = 110;
    PackedVideo(1, 1, 1): AI44 = 111;
    PackedVideo(1, 1, 1): IA44 = 112;
    PackedVideo(1, 1, 1): P8 = 113;
    PackedVideo(2, 1, 1): A8P8 = 114;
    Plain(2, 1, 1): B4G4R4A4_UNORM = 115;
    TwoPlaneVideo(1, 2, 1): P208 = 130;
    ThreePlaneVideo(1, 1, 2): V208 = 131;
    ThreePlaneVideo(1, 1, 1): V408 = 132;
    Untiled(1, 1, 1): SAMPLER_FEEDBACK_MIN_MIP_OPAQUE = 189;
    Untiled(1, 1, 1): SAMPLER_FEEDBACK_MIP_REGION_USED_OPAQUE = 190;
    Plain(2, 1, 1): A4B4G4R4_UNORM = 191;
}
