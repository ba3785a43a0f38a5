//! The standard swizzle, beside memcpy and gmmlib.

use tilemem::swizzle::{Engine, Surface};
use tilemem::*;
use tilemem_host::Host;

use super::{Case, LARGE, Sides, address, buffers, cases};
use crate::peers::{GMMLIB, GmmCopy};
use crate::race::{Cell, Report, race};

/// What gmmlib is to copy: a box, in elements, of each of some images.
struct Job {
    pattern: Pattern,
    surface: [u32; 3],
    corner: [u32; 3],
    size: [u32; 3],
    images: u32,
}

impl Job {
    fn bytes(&self, size: [u32; 3]) -> u64 {
        size.into_iter().chain([self.images, self.pattern.element_bytes()]).map(u64::from).product()
    }

    /// Checks and races two ways through tilemem, memcpy and both builds of gmmlib. Returns the
    /// times of the first three, and the better of the last two.
    fn race(&self, sides: Sides, ours: [&mut dyn FnMut(); 2]) -> ([f64; 3], Option<f64>) {
        let in_bytes = |[x, y, z]: [u32; 3]| [x * self.pattern.element_bytes(), y, z];
        let copy = &GmmCopy {
            tiled: sides.tiled.as_ptr(),
            linear: sides.linear.as_ptr(),
            to_tiles: sides.to_tiles.into(),
            small_tile: 0,
            element_bits: self.pattern.element_bytes().ilog2(),
            tile_depth: self.pattern.tile()[2],
            images: self.images,
            surface: in_bytes(self.surface),
            corner: in_bytes(self.corner),
            size: in_bytes(self.size),
        };
        // SAFETY: the sides were made to hold this job.
        let gmmlib =
            |build: usize| move || GMMLIB.iter().for_each(|builds| unsafe { builds[build](copy) });
        let image = self.bytes(self.size) / u64::from(self.images);
        let reference = |at| {
            at / image * image
                + address(&self.pattern, self.surface, self.corner, self.size, at % image)
        };

        let ([first, second], mut streaming, mut plain) = (ours, gmmlib(0), gmmlib(1));
        let checked: [&mut dyn FnMut(); 4] = [first, second, &mut streaming, &mut plain];
        checked
            .into_iter()
            .take(if GMMLIB.is_some() { 4 } else { 2 })
            .for_each(|contender| sides.check(contender, reference));
        let [a, b, memcpy, streaming, plain] =
            race([first, second, &mut || sides.memcpy(), &mut streaming, &mut plain]);
        ([a, b, memcpy], GMMLIB.map(|_| streaming.min(plain)))
    }
}

/// The cells of a row of the swizzle table.
#[derive(Default)]
struct Cells {
    against_memcpy: [Vec<Cell>; 2],
    against_gmmlib: [Vec<Cell>; 2],
}

impl Cells {
    fn add(
        &mut self,
        case: Case,
        bytes: u64,
        ([first, second, memcpy], gmmlib): ([f64; 3], Option<f64>),
    ) {
        for (way, ours) in [first, second].into_iter().enumerate() {
            self.against_memcpy[way].push(case.cell(bytes, ours, Some(memcpy)));
            self.against_gmmlib[way].push(case.cell(bytes, ours, gmmlib));
        }
    }

    fn report_gmmlib(&self, report: &mut Report, name: &str, target: Option<f64>) {
        report.row(name, "gmmlib", target, &self.against_gmmlib[0]);
        report.against_gmmlib.extend_from_slice(&self.against_gmmlib[0]);
    }
}

pub fn hot_tiles(report: &mut Report) {
    tiles(report, "1 hot tile", 1, 0.7);
    tiles(report, "16 tiles", 16, 0.85);
}

pub fn many_tiles(report: &mut Report) {
    tiles(report, "256 MiB", (LARGE / TILE_SIZE) as u32, 1.2);
}

/// CopyTiles on a reserved texture, by a command list and by `write_tiles` and `read_tiles`.
fn tiles(report: &mut Report, name: &str, count: u32, target: f64) {
    let (len, mut all) = (u64::from(count) * TILE_SIZE, [Vec::new(), Vec::new()]);
    let (buffers, host) = (buffers(len), Host::new());
    let device = host.device_with(Options::DEFAULT);
    let queue = device.create_queue().unwrap();
    for (kind, grid) in [("2D", [64, 64, 1]), ("3D", [16, 16, 16])] {
        let mut cells = Cells::default();
        for case in cases(&buffers) {
            let (pattern, sides) = (case.pattern(grid[2] > 1), case.sides(len, len, 0));
            let tile = pattern.tile();
            let texture = device
                .create_reserved_resource(&case.desc([0, 1, 2].map(|i| grid[i] * tile[i])))
                .unwrap();
            let region = TileRegion::run(TileCoordinate::ORIGIN, count);
            queue
                .update_tile_mappings(
                    &texture,
                    &TileUpdate::new(&[region], &sides.tiled.heap(&device)),
                )
                .unwrap();
            let mut list = device.create_command_list();
            let flags = TileCopyFlags::from_bits_retain(if case.to_tiles { 2 } else { 4 });
            list.copy_tiles(&texture, &region, &sides.linear.buffer(&device), 0, flags).unwrap();

            let job = Job { pattern, surface: tile, corner: [0; 3], size: tile, images: count };
            let mut directly = || match case.to_tiles {
                true => texture.write_tiles(&region, sides.linear).unwrap(),
                false => texture.read_tiles(&region, sides.linear).unwrap(),
            };
            cells.add(
                case,
                len,
                job.race(sides, [&mut || queue.execute(&list).unwrap(), &mut directly]),
            );
        }
        cells.report_gmmlib(report, &format!("CopyTiles, {name}, {kind}"), None);
        all.iter_mut().zip(cells.against_memcpy).for_each(|(all, cells)| all.extend(cells));
    }
    report.row(&format!("CopyTiles, {name}"), "memcpy", Some(target), &all[0]);
    report.row(&format!("write_tiles and read_tiles, {name}"), "memcpy", None, &all[1]);
}

fn subresource_copy(texture: &Resource, area: Option<TexelBox>, sides: Sides) {
    match sides.to_tiles {
        true => texture.write_to_subresource(0, area, sides.linear, Pitch::TIGHT).unwrap(),
        false => texture.read_from_subresource(0, area, sides.linear, Pitch::TIGHT).unwrap(),
    }
}

pub fn images(report: &mut Report) {
    let (buffers, host) = (buffers(LARGE), Host::new());
    let device = host.device_with(Options::DEFAULT);
    let queue = device.create_queue().unwrap();
    for (name, size) in [("4096x4096", [4096, 4096, 1]), ("256x256x256", [256; 3])] {
        let mut cells = Cells::default();
        for case in cases(&buffers) {
            let job = Job {
                pattern: case.pattern(size[2] > 1),
                surface: size,
                corner: [0; 3],
                size,
                images: 1,
            };
            let (len, desc) = (job.bytes(size), case.desc(size));
            let sides = case.sides(len, len, 0);
            let (texture, buffer) =
                (sides.tiled.placed(&device, &desc), sides.linear.buffer(&device));
            let footprint = desc.copyable_footprints(0, None, 0).unwrap().next().unwrap().footprint;
            let mut ends = [
                CopyLocation::Subresource(&texture, 0),
                CopyLocation::Footprint(&buffer, footprint),
            ];
            ends.rotate_left(usize::from(!case.to_tiles));
            let mut list = device.create_command_list();
            list.copy_texture_region(ends[0], [0; 3], ends[1], None).unwrap();

            let ours: [&mut dyn FnMut(); 2] =
                [&mut || subresource_copy(&texture, None, sides), &mut || {
                    queue.execute(&list).unwrap()
                }];
            cells.add(case, len, job.race(sides, ours));
        }
        let direct = format!("Write/ReadFromSubresource, {name}");
        cells.report_gmmlib(report, &direct, None);
        report.row(&direct, "memcpy", Some(0.95), &cells.against_memcpy[0]);
        report.row(
            &format!("CopyTextureRegion, {name}"),
            "memcpy",
            Some(0.95),
            &cells.against_memcpy[1],
        );
    }
}

pub fn boxes(report: &mut Report) {
    let (buffers, host) = (buffers(4 << 20), Host::new());
    let device = host.device_with(Options::DEFAULT);
    let (surface, mut others) = ([512, 512, 1], Vec::new());
    let shapes =
        [[3, 5, 37, 29], [61, 50, 18, 21], [9, 130, 101, 13], [250, 3, 11, 70], [30, 33, 67, 66]];
    for (index, [x, y, width, height]) in shapes.into_iter().enumerate() {
        let mut cells = Cells::default();
        for case in cases(&buffers) {
            let (pattern, area) = (case.pattern(false), Some(TexelBox::rect(x, y, width, height)));
            let job =
                Job { pattern, surface, corner: [x, y, 0], size: [width, height, 1], images: 1 };
            let sides = case.sides(job.bytes(surface), job.bytes(job.size), 0);
            let (texture, image) = (
                sides.tiled.placed(&device, &case.desc(surface)),
                Surface::new(&pattern, surface).unwrap(),
            );
            let mut without_device = || {
                let (engine, area) = (Engine::DEFAULT, std::hint::black_box(area));
                match case.to_tiles {
                    true => engine
                        .swizzle(sides.linear, Pitch::TIGHT, sides.tiled, &image, area)
                        .unwrap(),
                    false => engine
                        .unswizzle(sides.tiled, sides.linear, Pitch::TIGHT, &image, area)
                        .unwrap(),
                }
            };
            let times = job.race(
                sides,
                [&mut without_device, &mut || subresource_copy(&texture, area, sides)],
            );
            cells.add(case, job.bytes(job.size), times);
        }
        if index == 0 {
            cells.report_gmmlib(report, "swizzle and unswizzle, 37x29 box at (3,5)", Some(1.5));
            report.row(
                "Write/ReadFromSubresource, the same box",
                "gmmlib",
                None,
                &cells.against_gmmlib[1],
            );
        } else {
            others.append(&mut cells.against_gmmlib[0]);
        }
    }
    report.row("swizzle and unswizzle, four other small boxes", "gmmlib", Some(1.5), &others);
}
