//! Copies. Each row is over all five element sizes and both directions.

mod layout_peers;
mod matrix;
mod others;
mod standard;

pub use layout_peers::layout_peers;
pub use matrix::{layouts, matrix};
pub use others::{awkward, between_textures, other_patterns};
pub use standard::{boxes, hot_tiles, images, many_tiles};
use tilemem::swizzle::Surface;
use tilemem::{Format, Pattern, ResourceDesc, TextureLayout};

use crate::race::Cell;
use crate::rig::{Buffer, Bytes, FORMATS};

const LARGE: u64 = 256 << 20;

/// One element size and direction, and the buffers.
#[derive(Clone, Copy)]
struct Case<'a> {
    format: Format,
    to_tiles: bool,
    buffers: &'a [Buffer; 2],
}

fn buffers(len: u64) -> [Buffer; 2] {
    [Buffer::new(len), Buffer::new(len)]
}

fn cases(buffers: &[Buffer; 2]) -> impl Iterator<Item = Case<'_>> {
    FORMATS
        .into_iter()
        .flat_map(move |format| [true, false].map(|to_tiles| Case { format, to_tiles, buffers }))
}

impl<'a> Case<'a> {
    fn element_bytes(self) -> u32 {
        self.format.bytes_per_block().unwrap()
    }

    fn pattern(self, is_volume: bool) -> Pattern {
        (if is_volume { Pattern::standard_3d } else { Pattern::standard_2d })(self.element_bytes())
            .unwrap()
    }

    fn desc(self, [width, height, depth]: [u32; 3]) -> ResourceDesc {
        let desc = match depth {
            1 => ResourceDesc::texture_2d(self.format, width, height),
            _ => ResourceDesc::texture_3d(self.format, width, height, depth),
        };
        desc.with_layout(TextureLayout::StandardSwizzle64Kb)
    }

    /// The source is always the first buffer, so it keeps its random bytes.
    fn sides(self, tiled_len: u64, linear_len: u64, linear_offset: usize) -> Sides<'a> {
        let [tiled, linear] =
            [self.to_tiles, !self.to_tiles].map(|is_dst| &self.buffers[usize::from(is_dst)]);
        Sides {
            tiled: tiled.part(0, tiled_len),
            linear: linear.part(linear_offset, linear_len),
            to_tiles: self.to_tiles,
        }
    }

    fn cell(self, bytes: u64, ours: f64, theirs: Option<f64>) -> Cell {
        let name = format!(
            "{} bytes {} tiles",
            self.element_bytes(),
            if self.to_tiles { "to" } else { "from" }
        );
        Cell { name, bytes, ours, theirs }
    }
}

#[derive(Clone, Copy)]
struct Sides<'a> {
    tiled: Bytes<'a>,
    linear: Bytes<'a>,
    to_tiles: bool,
}

impl<'a> Sides<'a> {
    /// The destination and the source.
    fn ends(self) -> [Bytes<'a>; 2] {
        if self.to_tiles { [self.tiled, self.linear] } else { [self.linear, self.tiled] }
    }

    fn memcpy(self) {
        self.ends()[0].memcpy_from(self.ends()[1]);
    }

    /// Runs a contender on a cleared destination, and holds 4096 of its bytes, picked at random, to
    /// `address`, which gives the tiled address of a linear one.
    fn check(self, contender: &mut dyn FnMut(), address: impl Fn(u64) -> u64) {
        self.ends()[0].with(|dst| dst.fill(0));
        contender();
        let mut random = fastrand::Rng::with_seed(7);
        self.tiled.with(|tiled| {
            self.linear.with(|linear| {
                for at in (0..4096).map(|_| random.usize(..linear.len())) {
                    assert_eq!(
                        linear[at],
                        tiled[address(at as u64) as usize],
                        "a contender is wrong at {at}"
                    );
                }
            });
        });
    }
}

/// By the reference address function: where byte `at` of a tightly packed box is in a surface.
fn address(pattern: &Pattern, surface: [u32; 3], corner: [u32; 3], size: [u32; 3], at: u64) -> u64 {
    let (bytes, samples) = (u64::from(pattern.element_bytes()), u64::from(pattern.samples()));
    let (texel, [width, height, _]) = (at / bytes / samples, size.map(u64::from));
    let within = [texel % width, texel / width % height, texel / width / height];
    let position = std::array::from_fn(|axis| corner[axis] + within[axis] as u32);
    let sample = (at / bytes % samples) as u32;
    Surface::new(pattern, surface).unwrap().address(position, sample).unwrap() + at % bytes
}
