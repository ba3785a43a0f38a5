//! KTX2 files, plain and supercompressed.

mod common;

use std::io::Write;

use common::*;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tilemem::Format::*;
use tilemem::ResourceDesc;

const VK_R8_UNORM: u32 = 9;
const ZSTANDARD: u32 = 2;
const ZLIB: u32 = 3;

/// `counts` are width, height, depth, layers, faces and levels. The smallest level comes first.
fn ktx2(format: u32, counts: [u32; 6], scheme: u32, levels: &[&[u8]]) -> Vec<u8> {
    let pack = |level: &&[u8]| match scheme {
        ZSTANDARD => compress_to_vec(*level, CompressionLevel::Fastest),
        ZLIB => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
            encoder.write_all(level).unwrap();
            encoder.finish().unwrap()
        }
        _ => level.to_vec(),
    };
    let packed: Vec<_> = levels.iter().map(pack).collect();
    let mut bytes = b"\xABKTX 20\xBB\r\n\x1A\n".to_vec();
    bytes.extend(words(&[&[format, 1][..], &counts, &[scheme], &[0; 8]].concat()));
    for (mip, level) in levels.iter().enumerate() {
        let offset = 80 + 24 * levels.len() + packed[mip + 1..].iter().map(Vec::len).sum::<usize>();
        bytes.extend(
            [offset, packed[mip].len(), level.len()]
                .map(|n| (n as u64).to_le_bytes())
                .as_flattened(),
        );
    }
    bytes.extend(packed.iter().rev().flatten());
    bytes
}

#[test]
fn levels_are_dealt_out_to_layers() {
    for scheme in [0, ZSTANDARD, ZLIB] {
        let texture =
            open(&ktx2(VK_R8_UNORM, [2, 2, 0, 2, 1, 2], scheme, &[b"AAAABBBB", b"ab"])).unwrap();
        assert_eq!(subresources(&texture), [&b"AAAA"[..], b"a", b"BBBB", b"b"]);
    }
}

#[test]
fn stencil_comes_before_24_bit_depth() {
    for scheme in [0, ZSTANDARD] {
        let texture = open(&ktx2(129, [1, 1, 0, 2, 1, 1], scheme, &[b"sdddSDDD"])).unwrap();
        assert_eq!(subresources(&texture), [&b"ddd\0"[..], b"DDD\0", b"s", b"S"]);
    }
}

#[test]
fn zeros_in_the_counts_choose_the_kind_of_texture() {
    let square = ResourceDesc::texture_2d(R8_UNORM, 2, 2);
    for (counts, len, desc, is_cube) in [
        ([2, 2, 0, 0, 1, 0], 4, square, false),
        ([2, 0, 0, 3, 1, 1], 6, ResourceDesc::texture_1d(R8_UNORM, 2).with_array_size(3), false),
        ([2, 2, 3, 0, 1, 1], 12, ResourceDesc::texture_3d(R8_UNORM, 2, 2, 3), false),
        ([2, 2, 0, 2, 6, 1], 48, square.with_array_size(12), true),
    ] {
        let texture = open(&ktx2(VK_R8_UNORM, counts, 0, &[&noise(len)])).unwrap();
        assert_eq!((*texture.shape().desc(), texture.shape().is_cube()), (desc, is_cube));
        assert_eq!(subresources(&texture).concat(), noise(len));
    }
}

#[test]
fn vulkan_formats_get_their_dxgi_equals() {
    for (number, format, len) in [
        (4, B5G6R5_UNORM, 2),
        (8, B5G5R5A1_UNORM, 2),
        (43, R8G8B8A8_UNORM_SRGB, 4),
        (51, R8G8B8A8_UNORM, 4),
        (64, R10G10B10A2_UNORM, 4),
        (97, R16G16B16A16_FLOAT, 8),
        (106, R32G32B32_FLOAT, 12),
        (122, R11G11B10_FLOAT, 4),
        (131, BC1_UNORM, 8),
        (143, BC6H_UF16, 16),
        (146, BC7_UNORM_SRGB, 16),
        (1_000_340_000, B4G4R4A4_UNORM, 2),
    ] {
        let texture = open(&ktx2(number, [1, 1, 0, 0, 1, 1], 0, &[&noise(len)])).unwrap();
        assert_eq!(texture.shape().desc().format, format);
    }
}

#[test]
fn formats_with_no_equal_are_refused_by_name() {
    for (number, scheme, name) in
        [(23, 0, "R8G8B8_UNORM"), (147, 0, "ETC2"), (157, 0, "ASTC_4x4"), (0, 1, "Basis")]
    {
        assert_says(refusal(&ktx2(number, [1, 1, 0, 0, 1, 1], scheme, &[&[0; 16]])), name);
    }
    assert_says(refusal(b"\xABKTX 11\xBB\r\n\x1A\n"), "KTX version 1");
}

#[test]
fn a_level_too_large_for_memory_still_unpacks() {
    let texels: Vec<u8> = (0..17u32 << 20).map(|at| (at >> 13) as u8).collect();
    let texture = open(&ktx2(VK_R8_UNORM, [4096, 4352, 0, 0, 1, 1], ZLIB, &[&texels])).unwrap();
    assert!(subresources(&texture) == [texels]);
}

#[test]
fn damage_is_named() {
    let packed = ktx2(VK_R8_UNORM, [16, 16, 0, 0, 1, 1], ZSTANDARD, &[&noise(256)]);
    for len in 12..packed.len() {
        assert_says(refusal(&packed[..len]), "truncated");
    }
    for at in [104, 200] {
        let mut flipped = packed.clone();
        flipped[at] ^= 1;
        assert_says(refusal(&flipped), "Zstandard data of level 0");
    }
    assert_says(
        refusal(&ktx2(VK_R8_UNORM, [4, 4, 0, 0, 1, 1], 0, &[&[0; 15]])),
        "level 0 has 15 bytes",
    );

    let mut boastful = ktx2(VK_R8_UNORM, [16384, 16384, 0, 0, 1, 1], ZSTANDARD, &[&[0; 16]]);
    boastful[96..100].copy_from_slice(&words(&[1 << 28]));
    assert_says(refusal(&boastful), "cannot unpack to 268435456");
}
