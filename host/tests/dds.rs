//! DDS files, well and badly written.

mod common;

use common::*;
use tilemem::Format::{self, *};
use tilemem::{HeapType, ResourceDesc};
use tilemem_host::Host;
use tilemem_host::files::{AlphaMode, FileType, Problem, Texture, no_progress, save_dds};

const FLAG_PITCH: u32 = 0x8;
const FLAG_MIPS: u32 = 0x2_0000;
const RGBA: [u32; 7] = [0x41, 0, 32, 0xFF, 0xFF00, 0xFF_0000, 0xFF00_0000];
const GREY: [u32; 7] = [0x2_0000, 0, 8, 0xFF, 0, 0, 0];

#[derive(Clone, Copy, Default)]
struct Dds {
    flags: u32,
    size: [u32; 3],
    pitch: u32,
    mips: u32,
    /// Flags, FourCC, bits and four masks.
    pixel: [u32; 7],
    caps2: u32,
    /// Format, dimension, flags, array size and alpha mode.
    dx10: Option<[u32; 5]>,
}

fn four_cc(code: &[u8; 4]) -> [u32; 7] {
    [4, u32::from_le_bytes(*code), 0, 0, 0, 0, 0]
}

fn legacy(pixel: [u32; 7], width: u32, height: u32) -> Dds {
    Dds { size: [width, height, 0], pixel, ..Dds::default() }
}

fn dx10(size: [u32; 3], format: Format, dimension: u32, misc: u32, layers: u32) -> Dds {
    let dx10 = Some([format as u32, dimension, misc, layers, 0]);
    Dds { size, pixel: four_cc(b"DX10"), dx10, ..Dds::default() }
}

impl Dds {
    fn with(self, data: &[u8]) -> Vec<u8> {
        let [width, height, depth] = self.size;
        let mut header =
            vec![124, 0x1007 | self.flags, height, width, self.pitch, depth, self.mips];
        header.extend([0; 11].iter().chain(&[32]).chain(&self.pixel));
        header.extend([0x1000, self.caps2, 0, 0, 0].iter().chain(self.dx10.iter().flatten()));
        [b"DDS ", &words(&header)[..], data].concat()
    }

    /// Opens it over `len` bytes, all of which have to come back.
    #[track_caller]
    fn desc(self, len: usize) -> ResourceDesc {
        let texture = open(&self.with(&noise(len))).unwrap();
        assert_eq!(subresources(&texture).concat(), noise(len));
        *texture.shape().desc()
    }
}

#[test]
fn legacy_formats_get_their_dxgi_equals() {
    let masks = |flags, bits, [r, g, b, a]: [u32; 4]| [flags, 0, bits, r, g, b, a];
    for (pixel, format, len) in [
        (four_cc(b"DXT1"), BC1_UNORM, 8),
        (four_cc(b"DXT3"), BC2_UNORM, 16),
        (four_cc(b"DXT5"), BC3_UNORM, 16),
        (four_cc(b"ATI1"), BC4_UNORM, 8),
        (four_cc(b"BC4S"), BC4_SNORM, 8),
        (four_cc(b"ATI2"), BC5_UNORM, 16),
        (four_cc(b"RGBG"), R8G8_B8G8_UNORM, 32),
        (four_cc(b"YUY2"), YUY2, 32),
        (four_cc(b"NV12"), NV12, 24),
        (four_cc(&[36, 0, 0, 0]), R16G16B16A16_UNORM, 128),
        (four_cc(&[113, 0, 0, 0]), R16G16B16A16_FLOAT, 128),
        (four_cc(&[116, 0, 0, 0]), R32G32B32A32_FLOAT, 256),
        ([0, u32::from_le_bytes(*b"DXT1"), 0, 0, 0, 0, 0], BC1_UNORM, 8),
        (RGBA, R8G8B8A8_UNORM, 64),
        (masks(0x41, 32, [0xFF_0000, 0xFF00, 0xFF, 0xFF00_0000]), B8G8R8A8_UNORM, 64),
        (masks(0x40, 32, [0xFF_0000, 0xFF00, 0xFF, 0]), B8G8R8X8_UNORM, 64),
        (masks(0x41, 32, [0x3FF0_0000, 0xF_FC00, 0x3FF, 0xC000_0000]), R10G10B10A2_UNORM, 64),
        (masks(0x40, 32, [0xFFFF, 0xFFFF_0000, 0, 0]), R16G16_UNORM, 64),
        (masks(0x40, 16, [0xF800, 0x7E0, 0x1F, 0]), B5G6R5_UNORM, 32),
        (masks(0x41, 16, [0xF00, 0xF0, 0xF, 0xF000]), B4G4R4A4_UNORM, 32),
        (GREY, R8_UNORM, 16),
        (masks(0x40, 8, [0xFF, 0xFF, 0xFF, 0]), R8_UNORM, 16),
        (masks(0x2_0000, 16, [0xFFFF, 0, 0, 0]), R16_UNORM, 32),
        (masks(0x2_0001, 8, [0xFF, 0, 0, 0xFF00]), R8G8_UNORM, 32),
        (masks(0x2, 8, [0, 0, 0, 0xFF]), A8_UNORM, 16),
        (masks(0x8_0000, 16, [0xFF, 0xFF00, 0, 0]), R8G8_SNORM, 32),
        (masks(0x8_0000, 32, [0xFFFF, 0xFFFF_0000, 0, 0]), R16G16_SNORM, 64),
    ] {
        assert_eq!(legacy(pixel, 4, 4).desc(len), ResourceDesc::texture_2d(format, 4, 4));
    }
}

#[test]
fn texels_that_dxgi_lacks_are_converted_as_directxtex_does() {
    let masks = |flags, bits, [r, g, b, a]: [u32; 4]| [flags, 0, bits, r, g, b, a];
    let ten_bits = [0x3FF, 0xF_FC00, 0x3FF0_0000, 0xC000_0000];
    let cases: [(_, _, &[u8], &[u8]); 15] = [
        (masks(0x40, 24, [0xFF_0000, 0xFF00, 0xFF, 0]), R8G8B8A8_UNORM, b"BGR", b"RGB\xFF"),
        (masks(0x40, 24, [0xFF, 0xFF00, 0xFF_0000, 0]), R8G8B8A8_UNORM, b"RGB", b"RGB\xFF"),
        (four_cc(&[20, 0, 0, 0]), R8G8B8A8_UNORM, b"BGR", b"RGB\xFF"),
        (masks(0x40, 32, [0xFF, 0xFF00, 0xFF_0000, 0]), R8G8B8A8_UNORM, b"RGB?", b"RGB\xFF"),
        (
            masks(0x40, 32, [0xFF, 0xFF00, 0xFF_0000, 0xFF << 24]),
            R8G8B8A8_UNORM,
            b"RGB?",
            b"RGB\xFF",
        ),
        (masks(0x40, 32, [0xFF_0000, 0xFF00, 0xFF, 0xFF << 24]), B8G8R8X8_UNORM, b"BGR?", b"BGR?"),
        (masks(0x40, 16, [0x7C00, 0x3E0, 0x1F, 0]), B5G5R5A1_UNORM, &[0x34, 0x12], &[0x34, 0x92]),
        (masks(0x40, 16, [0xF00, 0xF0, 0xF, 0]), B4G4R4A4_UNORM, &[0x34, 0x12], &[0x34, 0xF2]),
        (masks(0x2_0001, 8, [0xF, 0, 0, 0xF0]), B4G4R4A4_UNORM, &[0xA3], &[0x33, 0xA3]),
        (masks(0x40, 8, [0xE0, 0x1C, 0x3, 0]), B5G6R5_UNORM, &[0xE1], &[0x0A, 0xF8]),
        (masks(0x41, 16, [0xE0, 0x1C, 0x3, 0xFF00]), R8G8B8A8_UNORM, &[0x25, 9], &[36, 36, 85, 9]),
        (masks(0x41, 32, ten_bits), R10G10B10A2_UNORM, &[0, 0, 0xF0, 0x7F], &[0xFF, 3, 0, 0x40]),
        (
            masks(0x4_0000, 32, [0xFF, 0xFF00, 0xFF_0000, 0]),
            R8G8B8A8_UNORM,
            &[1, 255, 7, 0],
            &[7, 129, 127, 255],
        ),
        (masks(0x2_0001, 16, [0xFF, 0, 0, 0xFF00]), R8G8_UNORM, b"LA", b"LA"),
        (four_cc(b"UYVY"), YUY2, b"UyVY", b"yUYV"),
    ];
    for (pixel, format, stored, texel) in cases {
        let texture = open(&legacy(pixel, 1, 3).with(&stored.repeat(3))).unwrap();
        assert_eq!(texture.shape().desc().format, format);
        assert_eq!(subresources(&texture), [texel.repeat(3)], "{pixel:x?}");
    }

    let mut from_gimp = legacy(masks(0x41, 32, ten_bits), 1, 1).with(&[1, 2, 3, 4]);
    from_gimp[32..40].copy_from_slice(b"GIMP-DDS");
    assert_eq!(subresources(&open(&from_gimp).unwrap()), [[1, 2, 3, 4]]);
}

#[test]
fn luminance_with_alpha_stays_grey_with_alpha() {
    let pixel = [0x2_0001, 0, 16, 0xFF, 0, 0, 0xFF00];
    let texture = open(&legacy(pixel, 1, 1).with(b"LA")).unwrap();
    assert_eq!(
        encoded(&saved_as(&texture, FileType::Baked), FileType::Dds)[80..108],
        words(&pixel)
    );
    assert_eq!(subresources(&texture.as_srgb().unwrap()), [b"LLLA"]);
}

#[test]
fn a_palette_is_looked_up() {
    let palette = noise(1024);
    let texels = |pixel, indices: &[u8]| {
        subresources(&open(&legacy(pixel, 2, 1).with(&[&palette, indices].concat())).unwrap())
            .concat()
    };
    assert_eq!(
        texels([0x20, 0, 8, 0, 0, 0, 0], &[255, 1]),
        [&palette[1020..], &palette[4..8]].concat()
    );
    assert_eq!(
        texels([0x21, 0, 16, 0, 0, 0, 0xFF00], &[1, 9, 1, 9]),
        [&palette[4..7], &[9]].concat().repeat(2)
    );
}

#[test]
fn only_nvidias_signature_makes_its_flag_mean_srgb() {
    let mut file = legacy([0x4000_0040, 0, 24, 0xFF_0000, 0xFF00, 0xFF, 0], 1, 1).with(b"BGR");
    assert_eq!(open(&file).unwrap().shape().desc().format, R8G8B8A8_UNORM);
    file[68..72].copy_from_slice(b"NVTT");
    assert_eq!(open(&file).unwrap().shape().desc().format, R8G8B8A8_UNORM_SRGB);
}

#[test]
fn a_channel_code_is_never_dropped() {
    // Alpha is 200, and the colour is cyan.
    let block = [200, 200, 0, 0, 0, 0, 0, 0, 0xFF, 0x07, 0xFF, 0x07, 0, 0, 0, 0];
    let texture = open(&legacy(four_cc(b"RXGB"), 4, 4).with(&block)).unwrap();
    assert_eq!(texture.decode(0, 0, None).unwrap().bytes[..4], [200, 255, 255, 255]);
    for file_type in [FileType::Dds, FileType::Ktx2, FileType::Baked] {
        assert_eq!(&encoded(&saved_as(&texture, file_type), FileType::Dds)[84..88], b"RXGB");
    }
    assert_says(refusal_to_save(&texture.as_srgb().unwrap(), FileType::Dds), "RXGB");

    let mut ycocg = legacy(four_cc(b"DXT5"), 4, 4).with(&block);
    ycocg[32..48].copy_from_slice(b"GIMP-DDS\x5C\x09\x03\0YCG1");
    let texture = saved_as(&open(&ycocg).unwrap(), FileType::Baked);
    assert_eq!(encoded(&texture, FileType::Dds)[32..48], ycocg[32..48]);
    assert_says(refusal_to_save(&texture, FileType::Ktx2), "YCG1");
}

#[test]
fn the_older_header_is_written_where_it_says_the_same() {
    let pixel_format = |desc| encoded(&noise_texture(desc), FileType::Dds)[80..108].to_vec();
    let square = |format| ResourceDesc::texture_2d(format, 4, 4);
    assert_eq!(pixel_format(square(BC1_UNORM).with_mip_levels(0)), words(&four_cc(b"DXT1")));
    assert_eq!(pixel_format(ResourceDesc::texture_3d(R8G8B8A8_UNORM, 2, 2, 2)), words(&RGBA));
    for desc in
        [square(BC1_UNORM_SRGB), square(BC1_UNORM).with_array_size(2), square(R10G10B10A2_UNORM)]
    {
        assert_eq!(pixel_format(desc), words(&four_cc(b"DX10")));
    }
}

#[test]
fn formats_with_no_equal_are_refused_by_name() {
    let xbox = Dds { dx10: Some([116, 3, 0, 1, 0]), ..legacy(four_cc(b"DX10"), 4, 4) };
    for (dds, name) in [
        (legacy([0x200, 0, 24, 0xFF_0000, 0xFF00, 0xFF, 0], 4, 4), "Y8U8V8 (24-bit YUV)"),
        (legacy([0x8, 0, 4, 0, 0, 0, 0], 4, 4), "4-bit palette"),
        (legacy(four_cc(b"CTX1"), 4, 4), "CTX1"),
        (xbox, "R10G10B10_7E3_A2_FLOAT"),
    ] {
        let message = refusal(&dds.with(&[0; 64]));
        assert_says(message.clone(), name);
        assert_says(message, "no DXGI equal");
    }
}

#[test]
fn every_kind_of_texture_has_its_shape() {
    let (square, volume) =
        (ResourceDesc::texture_2d(R8_UNORM, 2, 2), ResourceDesc::texture_3d(R8_UNORM, 2, 2, 4));
    let grey = legacy(GREY, 2, 2);
    assert_eq!(Dds { caps2: 0xFE00, ..grey }.desc(24), square.with_array_size(6));
    assert_eq!(Dds { caps2: 0x1600, ..grey }.desc(8), square.with_array_size(2));
    assert_eq!(Dds { caps2: 0x20_0000, size: [2, 2, 4], ..grey }.desc(16), volume);
    assert_eq!(Dds { size: [2, 2, 4], ..grey }.desc(4), square);
    assert_eq!(
        Dds { mips: 3, ..dx10([2, 2, 4], R8_UNORM, 4, 0, 1) }.desc(19),
        volume.with_mip_levels(3)
    );
    assert_eq!(dx10([2, 2, 0], R8_UNORM, 3, 4, 2).desc(48), square.with_array_size(12));
    assert_eq!(dx10([2, 2, 0], R8_UNORM, 3, 4, 6).desc(24), square.with_array_size(6));
    assert_eq!(dx10([2, 2, 1], R8_UNORM, 3, 0, 0).desc(4), square);
    assert_eq!(
        dx10([5, 0, 0], R8_UNORM, 2, 0, 3).desc(15),
        ResourceDesc::texture_1d(R8_UNORM, 5).with_array_size(3)
    );
}

#[test]
fn mip_counts_are_believed_as_far_as_the_file_bears_them_out() {
    let grey = legacy(GREY, 4, 4);
    assert_eq!(Dds { mips: 3, ..grey }.desc(21).mip_levels, 3);
    assert_eq!(Dds { mips: 3, ..grey }.desc(16).mip_levels, 1);
    assert_eq!(Dds { mips: 9, flags: FLAG_MIPS, ..grey }.desc(21).mip_levels, 3);
    assert_says(refusal(&Dds { mips: 3, flags: FLAG_MIPS, ..grey }.with(&[0; 16])), "truncated");
    assert_says(
        refusal(&Dds { mips: u32::MAX, flags: FLAG_MIPS, ..grey }.with(&[0; 21])),
        "mip levels",
    );

    let surplus =
        Dds { mips: 3, ..dx10([2, 1, 0], R8_UNORM, 3, 0, 2) }.with(&[1, 2, 3, 0, 4, 5, 6, 0]);
    assert_eq!(subresources(&open(&surplus).unwrap()).concat(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_pitch_counts_only_if_the_rows_really_are_padded() {
    let padded = Dds { flags: FLAG_PITCH, pitch: 4, ..legacy(GREY, 3, 2) };
    let texels = |dds: Dds, data: &[u8]| subresources(&open(&dds.with(data)).unwrap()).concat();
    assert_eq!(texels(padded, b"abc.def."), b"abcdef");
    assert_eq!(texels(padded, b"abcdef"), b"abcdef");
    assert_eq!(texels(Dds { pitch: 77, ..padded }, b"abcdef and a trailer"), b"abcdef");
}

#[test]
fn the_planes_of_video_are_subresources() {
    let texture = open(&dx10([2, 2, 0], NV12, 3, 0, 2).with(b"YYYYuvZZZZwx")).unwrap();
    assert_eq!(subresources(&texture), [&b"YYYY"[..], b"ZZZZ", b"uv", b"wx"]);
}

#[test]
fn depth_and_stencil_become_planes() {
    let small = open(&dx10([1, 1, 0], D24_UNORM_S8_UINT, 3, 0, 2).with(b"dddsDDDS")).unwrap();
    assert_eq!(subresources(&small), [&b"ddd\0"[..], b"DDD\0", b"s", b"S"]);
    let wide =
        open(&dx10([1, 2, 0], D32_FLOAT_S8X24_UINT, 3, 0, 1).with(b"dddds...DDDDS...")).unwrap();
    assert_eq!(subresources(&wide), [&b"ddddDDDD"[..], b"sS"]);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let whole = dx10([4, 4, 0], R8_UNORM, 3, 0, 1).with(&[0; 16]);
    for len in 0..whole.len() {
        assert_says(refusal(&whole[..len]), if len < 4 { "not a DDS" } else { "truncated" });
    }
    let huge = dx10([16384, 16384, 0], R32G32B32A32_FLOAT, 3, 0, 2048).with(&[0; 16]);
    assert_says(refusal(&huge), "calls for 8796093022356 bytes, but the file has 164");
    assert_says(refusal(&legacy(RGBA, u32::MAX, u32::MAX).with(&[])), "at most 16384");
}

#[test]
fn no_change_to_a_header_panics() {
    let whole = Dds { mips: 2, ..dx10([9, 7, 3], BC1_UNORM, 3, 4, 1) }.with(&noise(4096));
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..3000 {
        let mut bytes = whole.clone();
        for _ in 0..4 {
            let value =
                [random.u32(..5), random.u32(..200), random.u32(..), u32::MAX][random.usize(..4)];
            bytes.as_chunks_mut().0[random.usize(1..37)] = value.to_le_bytes();
        }
        accepted += open(&bytes).map_or(0, |texture| subresources(&texture).len().min(1));
    }
    assert!((500..2900).contains(&accepted), "{accepted}");
}

#[test]
fn a_file_that_shrinks_is_an_error() {
    let file = file_of(&legacy(RGBA, 256, 256).with(&noise(1 << 18)));
    let texture = Texture::open(file.path()).unwrap();
    file.as_file().set_len(1000).unwrap();
    assert!(matches!(try_subresources(&texture).unwrap_err().problem, Problem::Shrunk));
}

#[test]
fn a_saved_resource_has_the_documented_header() {
    let (host, output) = (Host::new(), file_of(b"old"));
    let device = host.device();
    let texture = noise_texture(
        ResourceDesc::texture_2d(BC7_UNORM, 260, 260).with_array_size(6).with_mip_levels(2),
    );
    let resource =
        device.create_committed_resource(texture.shape().desc(), HeapType::Default).unwrap();
    texture.upload(&resource).unwrap();
    save_dds(&resource, true, output.path(), &mut no_progress).unwrap();

    let expected = Dds {
        flags: 0xA_0000,
        pitch: 65 * 65 * 16,
        mips: 2,
        caps2: 0xFE00,
        ..dx10([260, 260, 1], BC7_UNORM, 3, 4, 1)
    };
    let mut expected = expected.with(&subresources(&texture).concat());
    expected[108..112].copy_from_slice(&words(&[0x40_1008]));
    assert!(std::fs::read(output.path()).unwrap() == expected);
}

#[test]
fn premultiplied_alpha_is_remembered() {
    let (texture, output) =
        (open(&legacy(four_cc(b"DXT4"), 4, 4).with(&[0; 16])).unwrap(), file_of(b""));
    texture.save_dds(output.path(), &mut no_progress).unwrap();
    assert_eq!(Texture::open(output.path()).unwrap().shape().alpha_mode, AlphaMode::Premultiplied);
}
