//! Streams a texture of 85 MiB through a tile atlas of 4 MiB in wgpu, under a moving camera.
//!
//! The GPU writes feedback, [`Residency`] turns that into a plan, and the plan fills the atlas. Loads
//! take a few frames, end in any order and sometimes fail. Every pixel of every frame is compared
//! with the source.

mod gpu;
mod terrain;

use std::collections::VecDeque;
use std::error::Error;

use gpu::{Gpu, POOL_TILES, Pixel};
use tilemem::streaming::{
    Action, Pace, PoolSlot, Residency, ResidencySlot, StreamedTile, TileSlot, TileTree,
};

const PACE: Pace = Pace { frames_in_flight: 2, loads_per_frame: 8 };
/// The camera flies for this many frames, and then rests, so that the picture can sharpen.
const FLYING: u32 = 150;
const RESTING: u32 = 40;

fn main() -> Result<(), Box<dyn Error>> {
    let layout = terrain::layout()?;
    let tree = TileTree::of(&layout)?;
    let (mut pool, mut textures) = ([PoolSlot::EMPTY; POOL_TILES as usize], [ResidencySlot::EMPTY]);
    let mut tiles = vec![TileSlot::EMPTY; tree.tile_count() as usize];
    let mut page_table = vec![gpu::UNMAPPED; tiles.len()];
    let mut residency = Residency::new(PACE, &mut pool, &mut textures)?;
    let id = residency.add(tree, &mut tiles)?;

    let gpu = Gpu::new(page_table.len())?;
    let (mut disk, mut running, mut tally) = (Disk::default(), VecDeque::new(), Tally::default());
    for frame in 0..FLYING + RESTING {
        // Waiting for the oldest frame keeps the promise in `PACE`, and brings its feedback.
        if running.len() > PACE.frames_in_flight as usize
            && let Some(oldest) = running.pop_front()
        {
            let (pixels, feedback) = gpu.finish(oldest)?;
            tally.compare(&pixels)?;
            residency.request_feedback(id, 0, &feedback)?;
        }

        let mut evictions = Vec::new();
        residency.update(|action| match action {
            Action::Evict(tile) => evictions.push(tile),
            Action::Load(tile) => disk.read(tile, frame),
        });
        for tile in evictions {
            page_table[layout.tile_number(tile.at)? as usize] = gpu::UNMAPPED;
        }

        for (tile, texels) in disk.finished(frame) {
            let Some(texels) = texels else {
                residency.failed(&[tile])?;
                continue;
            };
            gpu.upload(tile.pool_tile, &texels);
            page_table[layout.tile_number(tile.at)? as usize] = tile.pool_tile;
            residency.loaded(&[tile])?;
        }

        let progress = frame.min(FLYING) as f32 / FLYING as f32;
        running.push_back(gpu.render(progress, &page_table, residency.residency_map(id, 0)?));
    }
    for frame in running {
        tally.compare(&gpu.finish(frame)?.0)?;
    }

    let counts = residency.counts();
    println!(
        "{}: {} pixels equal the source, after {} loads, {} failures and {} evictions",
        gpu.name, tally.compared, counts.loads, counts.failures, counts.evictions
    );
    if counts.evictions == 0 {
        return Err("the camera's flight never filled the atlas".into());
    }
    match tally.blurred {
        0 => Ok(()),
        blurred => Err(format!("{blurred} pixels of the last frame lack their mip").into()),
    }
}

/// Stands in for an engine's file system: a read takes up to three frames, and one in 16 fails.
#[derive(Default)]
struct Disk {
    /// Each with the frame in which it ends, and whether it succeeds.
    reads: Vec<(StreamedTile, u32, bool)>,
    started: u32,
}

impl Disk {
    fn read(&mut self, tile: StreamedTile, frame: u32) {
        self.started += 1;
        self.reads.push((tile, frame + self.started * 7 % 4, !self.started.is_multiple_of(16)));
    }

    fn finished(&mut self, frame: u32) -> impl Iterator<Item = (StreamedTile, Option<Vec<u8>>)> {
        let ended = self.reads.extract_if(.., move |&mut (_, end, _)| end <= frame);
        ended.map(|(tile, _, succeeds)| (tile, succeeds.then(|| terrain::tile(tile.at))))
    }
}

#[derive(Default)]
struct Tally {
    compared: u64,
    /// The pixels of the latest frame that got a coarser mip than they wanted, or none.
    blurred: usize,
}

impl Tally {
    fn compare(&mut self, pixels: &[Pixel]) -> Result<(), String> {
        for pixel in pixels.iter().filter(|pixel| pixel.mip < terrain::MIPS) {
            let expected = terrain::texel(pixel.mip, pixel.x, pixel.y);
            if pixel.colour != expected {
                return Err(format!("{pixel:x?} should have the colour {expected:x}"));
            }
            self.compared += 1;
        }
        self.blurred = pixels.iter().filter(|pixel| pixel.mip != pixel.wanted_mip).count();
        Ok(())
    }
}
