//! Reading the tiles of a compressed baked file, against Zstandard alone on the same frames.

use std::hint::black_box;

use tilemem::{Format, ResourceDesc, TILE_SIZE, TileCoordinate};
use tilemem_host::files::{SaveOptions, Shape, Texture, no_progress};

use crate::race::{Cell, Report, race};

const SIDE: u32 = 2048;
const TILES_ACROSS: u32 = SIDE / 128;
const TILES: usize = (TILES_ACROSS * TILES_ACROSS) as usize;

/// The file is in the page cache. The peer has its frames in memory, and checks nothing.
pub fn compressed_tiles(report: &mut Report) {
    let folder = tempfile::tempdir().unwrap();
    let cells = [3, 15, 63].map(|grain| {
        let path = folder.path().join(format!("{grain}.tiles"));
        let options = SaveOptions { compress: true, ..Default::default() };
        grainy_gradient(grain).save(&path, options, &mut no_progress).unwrap();
        let (texture, file) = (Texture::open(&path).unwrap(), std::fs::read(&path).unwrap());
        let frames = frames(&file);

        let mut context = zstd::bulk::Decompressor::new().unwrap();
        let [mut ours, mut theirs] = [(); 2].map(|()| vec![0; TILE_SIZE as usize]);
        let mut read_tiles = || {
            for tile in 0..TILES as u32 {
                let tile = TileCoordinate::new(tile % TILES_ACROSS, tile / TILES_ACROSS);
                texture.read_tiles(tile, black_box(&mut ours)).unwrap();
            }
        };
        let mut decompress = || {
            for frame in &frames {
                context.decompress_to_buffer(frame, black_box(&mut theirs[..])).unwrap();
            }
        };
        let times = race([&mut read_tiles, &mut decompress]);
        assert!(ours == theirs);
        let bytes = TILES as u64 * TILE_SIZE;
        let name = format!("{}% saved", 100 - 100 * file.len() as u64 / bytes);
        Cell { name, bytes, ours: times[0], theirs: Some(times[1]) }
    });
    report.row("Tiles from a compressed baked file", "Zstandard", Some(0.85), &cells);
}

/// An opaque picture, which packs less well the more `grain` it has.
fn grainy_gradient(grain: u8) -> Texture {
    let mut random = fastrand::Rng::with_seed(1);
    let texels = (0..SIDE * SIDE).flat_map(|at| {
        let ramps = [at % SIDE, at / SIDE, at % SIDE + at / SIDE];
        let [red, green, blue] = ramps.map(|ramp| (ramp / 32) as u8 + random.u8(..=grain));
        [red, green, blue, 255]
    });
    let shape = Shape::new(&ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, SIDE, SIDE)).unwrap();
    Texture::from_bytes(shape, texels.collect::<Vec<_>>()).unwrap()
}

/// Each tile's Zstandard frame, found as `docs/file-formats.md` says.
fn frames(file: &[u8]) -> Vec<&[u8]> {
    let word = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap()) as usize;
    let (mut data, lengths) = (&file[word(56)..], 84 + 32 + 4 * TILES);
    (0..TILES).map(|tile| data.split_off(..word(lengths + 4 * tile)).unwrap()).collect()
}
