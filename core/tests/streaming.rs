//! The streamer, judged by the page tables and texels that it leaves behind.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tilemem::platform::{Coherent, CpuPage};
use tilemem::streaming::{
    Fetch, Part, PoolSlot, Settings, Source, Streamer, TextureId, TextureSlot, TileSlot, Update,
};
use tilemem::*;
use tilemem_host::Host;

const TILE: usize = TILE_SIZE as usize;

/// A texture's slot in the streamer, then a subresource, z, y and x.
type Tile = (usize, u32, u32, u32, u32);

fn key(id: TextureId, at: TileCoordinate) -> Tile {
    (id.index(), at.subresource, at.z, at.y, at.x)
}

fn at(x: u32, y: u32, subresource: u32) -> TileCoordinate {
    TileCoordinate::new(x, y).in_subresource(subresource)
}

fn rgba(width: u32, height: u32) -> ResourceDesc {
    ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, width, height).with_mip_levels(0)
}

/// Fills each tile, and each row of a packed mip, with a word that names it.
#[derive(Default)]
struct Stamps {
    broken: BTreeSet<Tile>,
    loaded: Vec<Tile>,
    /// Whether it lends parts from `memory`.
    is_in_memory: bool,
    memory: Vec<u8>,
    tile_row_bytes: HashMap<TextureId, u64>,
    is_slow: bool,
    fetching: Vec<Fetch>,
    fetched: Vec<Fetch>,
}

fn stamp((texture, subresource, z, y, x): Tile) -> [u8; 4] {
    let fields = [texture as u32, subresource, z, y, x];
    fields.iter().fold(1u32, |hash, field| (hash ^ field).wrapping_mul(0x9E37_79B1)).to_le_bytes()
}

impl Source for Stamps {
    type Error = Tile;

    fn read(
        &mut self,
        id: TextureId,
        part: &Part,
        out: &mut [u8],
    ) -> std::result::Result<(), Tile> {
        let (names, len): (Vec<_>, _) = match part.clone() {
            Part::Tiles { first, count } => {
                let xs = first.x..first.x + count;
                (xs.map(|x| key(id, TileCoordinate { x, ..first })).collect(), TILE)
            }
            Part::Rows { subresource, rows, pitch } => {
                (rows.map(|row| key(id, at(0, row, subresource))).collect(), pitch as usize)
            }
        };
        assert_eq!(out.len(), names.len() * len);
        for (&name, out) in names.iter().zip(out.chunks_mut(len)) {
            out.as_chunks_mut().0.fill(stamp(name));
        }
        if let Some(&broken) = names.iter().find(|name| self.broken.contains(name)) {
            return Err(broken);
        }
        if len == TILE && matches!(part, Part::Tiles { .. }) {
            self.loaded.extend(names);
        }
        Ok(())
    }

    fn longest_run(&self, _: TextureId) -> u32 {
        if self.is_in_memory { 1 } else { u32::MAX }
    }

    fn in_memory(&mut self, id: TextureId, part: &Part) -> Option<(&[u8], Pitch)> {
        let (len, pitch) = match *part {
            _ if !self.is_in_memory => return None,
            Part::Tiles { count, .. } => {
                (count as usize * TILE, Pitch::rows(self.tile_row_bytes[&id]))
            }
            Part::Rows { ref rows, pitch, .. } => {
                (rows.len() * pitch as usize, Pitch::rows(pitch.into()))
            }
        };
        let mut memory = vec![0; len];
        self.read(id, part, &mut memory).ok()?;
        self.memory = memory;
        Some((&self.memory, pitch))
    }

    fn is_slow(&self, _: TextureId) -> bool {
        self.is_slow
    }

    fn start(&mut self, fetch: Fetch) {
        self.fetching.push(fetch);
    }

    fn finished(&mut self) -> Option<Fetch> {
        self.fetched.pop()
    }
}

/// A streamer whose device and storage are leaked, so that a test has one thing to hold.
struct Rig {
    device: &'static Device<'static>,
    queue: Queue<'static>,
    streamer: Streamer<'static, 'static>,
    source: Stamps,
    textures: Vec<(TextureId, Resource<'static>)>,
}

fn host_device() -> &'static Device<'static> {
    Box::leak(Box::new(Box::leak(Box::new(Host::new())).device()))
}

fn texture_slots(count: usize) -> &'static mut [TextureSlot<'static, 'static>] {
    Vec::from_iter((0..count).map(|_| TextureSlot::EMPTY)).leak()
}

fn tile_slots(texture: &Resource) -> &'static mut [TileSlot] {
    vec![TileSlot::EMPTY; texture.layout().tiling().unwrap().total_tiles as usize].leak()
}

impl Rig {
    fn new(pool_tiles: usize) -> Self {
        Self::on(host_device(), pool_tiles, Settings::DEFAULT)
    }

    fn on(
        device: &'static Device<'static>,
        pool_tiles: usize,
        settings: Settings<'static>,
    ) -> Self {
        let queue = device.create_queue().unwrap();
        let pool = device.create_heap(pool_tiles as u64 * TILE_SIZE, HeapType::Default).unwrap();
        let slots = vec![PoolSlot::EMPTY; pool_tiles].leak();
        let streamer =
            Streamer::new(device, &queue, &pool, settings, slots, texture_slots(3)).unwrap();
        Self { device, queue, streamer, source: Stamps::default(), textures: Vec::new() }
    }

    fn try_add(&mut self, desc: ResourceDesc) -> Result<TextureId> {
        let texture = self.device.create_reserved_resource(&desc)?;
        let id = self.streamer.add(&texture, .., tile_slots(&texture))?;
        let tile = texture.layout().tiling()?.tile_shape.to_elements(desc.format.block());
        self.source
            .tile_row_bytes
            .insert(id, (tile[0] * desc.format.bytes_per_block().unwrap()).into());
        self.textures.push((id, texture));
        Ok(id)
    }

    fn add(&mut self, desc: ResourceDesc) -> TextureId {
        self.try_add(desc).unwrap()
    }

    fn frame(&mut self, id: TextureId, tiles: &[TileCoordinate]) -> Update<Tile> {
        tiles.iter().for_each(|&tile| _ = self.streamer.request(id, tile).unwrap());
        let update = self.streamer.update(&mut self.source).unwrap();
        self.check();
        update
    }

    fn has(&self, id: TextureId, tile: TileCoordinate) -> bool {
        self.streamer.is_resident(id, tile).unwrap()
    }

    /// Holds the streamer's books to the page tables and the texels, and returns the resident
    /// tiles of the standard mips.
    fn check(&self) -> BTreeSet<Tile> {
        let (mut resident, mut heap_tiles) = (BTreeSet::new(), BTreeSet::new());
        for (id, texture) in &self.textures {
            let layout = texture.layout();
            for number in 0..layout.tiling().unwrap().total_tiles {
                let tile = layout.tile_coordinate(number).unwrap();
                let mapping = texture.tile_mappings().unwrap().get(number);
                assert!(mapping.is_some() || !self.has(*id, tile), "{tile:?}");
                let Some(mapping) = mapping else { continue };
                assert!(heap_tiles.insert(mapping.tile), "{tile:?} shares its memory");
                if self.has(*id, tile)
                    && layout.subresource(tile.subresource).unwrap().grid.is_some()
                {
                    assert_eq!(first_word(texture, tile), stamp(key(*id, tile)), "{tile:?}");
                    assert!(parent(layout, tile).is_none_or(|parent| self.has(*id, parent)));
                    resident.insert(key(*id, tile));
                }
            }
            for (mip, index) in layout.subresources().zip(0..) {
                if mip.grid.is_none() && self.has(*id, at(0, 0, index)) {
                    let mut bytes = vec![0; mip.packed_bytes as usize];
                    texture.read(index, None, &mut bytes, Pitch::TIGHT).unwrap();
                    for (row, y) in bytes.chunks(mip.row_bytes() as usize).zip(0..) {
                        assert_eq!(row[row.len() - 4..], stamp(key(*id, at(0, y, index))));
                    }
                }
            }
        }
        let mapped = self.streamer.resident_tiles() - self.streamer.pending_tiles();
        assert_eq!(heap_tiles.len() as u32, mapped);
        resident
    }
}

/// Of a standard tile, or of a packed mip.
fn first_word(texture: &Resource, tile: TileCoordinate) -> [u8; 4] {
    let (shape, mut bytes) = (texture.layout().tiling().unwrap().tile_shape, [0; 16]);
    let start = [tile.x * shape[0], tile.y * shape[1], tile.z * shape[2]];
    let [width, height] = texture.desc().format.block();
    let element = TexelBox { start, end: [start[0] + width, start[1] + height, start[2] + 1] };
    texture.read(tile.subresource, Some(element), &mut bytes, Pitch::TIGHT).unwrap();
    bytes.as_chunks().0[0]
}

fn fenced(pool_tiles: usize) -> (Rig, Fence<'static>) {
    let device = host_device();
    let fence = device.create_fence(0).unwrap();
    let settings = Settings { frame_fence: Some(fence.clone()), ..Settings::DEFAULT };
    (Rig::on(device, pool_tiles, settings), fence)
}

fn parent(layout: &ResourceLayout, tile: TileCoordinate) -> Option<TileCoordinate> {
    let subresource = tile.subresource + 1;
    if subresource.is_multiple_of(layout.desc().mip_levels) {
        return None;
    }
    let grid = layout.subresource(subresource).unwrap().grid.map_or([1; 3], |grid| grid.0);
    let half = |value: u32, axis: usize| (value / 2).min(grid[axis] - 1);
    Some(TileCoordinate { x: half(tile.x, 0), y: half(tile.y, 1), z: half(tile.z, 2), subresource })
}

#[test]
fn a_tile_comes_after_its_parents_and_is_then_a_hit() {
    let mut rig = Rig::new(8);
    let id = rig.add(rgba(1024, 1024));
    assert_eq!(rig.frame(id, &[at(5, 2, 0)]).loaded, 5);
    let order = [at(0, 0, 3), at(1, 0, 2), at(2, 1, 1), at(5, 2, 0)];
    assert_eq!(rig.source.loaded, order.map(|tile| key(id, tile)));

    assert_eq!(rig.frame(id, &[at(5, 2, 0), at(0, 0, 7)]).loaded, 0);
    let counts = rig.streamer.counts();
    assert_eq!((counts.hits, counts.misses, counts.loads, counts.evictions), (2, 1, 5, 0));
}

#[test]
fn the_limit_defers_the_finest_mips() {
    let mut rig = Rig::on(host_device(), 8, Settings { loads_per_frame: 2, ..Settings::DEFAULT });
    let id = rig.add(rgba(1024, 1024));
    let mut map = [0; 64];
    rig.streamer.residency_map(id, 0, &mut map).unwrap();
    assert_eq!(map, [11; 64]);
    for (loaded, deferred, min_mip) in [(2, 3, 3), (2, 1, 1), (1, 0, 0)] {
        let update = rig.frame(id, &[at(7, 7, 0)]);
        rig.streamer.residency_map(id, 0, &mut map).unwrap();
        assert_eq!(
            (update.loaded, update.deferred, map[63], map[0]),
            (loaded, deferred, min_mip, 3)
        );
    }
}

#[test]
fn the_least_recently_used_tile_goes() {
    let mut rig = Rig::new(3);
    let id = rig.add(rgba(1024, 128).with_mip_levels(1));
    for x in [0, 1, 2, 0, 3] {
        rig.frame(id, &[at(x, 0, 0)]);
    }
    assert_eq!([0, 1, 2, 3].map(|x| rig.has(id, at(x, 0, 0))), [true, false, true, true]);
}

#[test]
fn too_much_degrades_to_coarser_mips_and_settles() {
    let mut rig = Rig::new(12);
    let [first, second] = [(); 2].map(|()| rig.add(rgba(1024, 1024)));
    let everything = [TileRegion::boxed(TileCoordinate::ORIGIN, [8, 8, 1])];
    rig.frame(first, &[at(0, 0, 0), at(1, 0, 0), at(0, 1, 0), at(1, 1, 0), at(2, 0, 0)]);

    // The fine tiles of the first, though still asked for, give way to coarse ones of the second.
    for is_settled in [false, true] {
        for id in [first, second] {
            rig.streamer.request_regions(id, &everything).unwrap();
        }
        assert_eq!(rig.frame(first, &[]).loaded == 0, is_settled);
        for id in [first, second] {
            let mut map = [0; 64];
            rig.streamer.residency_map(id, 0, &mut map).unwrap();
            assert_eq!(map, [2; 64]);
        }
    }
}

#[test]
fn a_parent_stands_in_for_a_tile_that_gave_way() {
    let mut rig = Rig::new(4);
    let (first, second) = (rig.add(rgba(256, 256)), rig.add(rgba(512, 256)));
    rig.frame(first, &[at(0, 0, 0)]);
    rig.streamer.request(first, at(0, 0, 0)).unwrap();
    assert_eq!(rig.frame(second, &[at(0, 0, 1), at(1, 0, 1)]).deferred, 1);
    assert_eq!([0, 1].map(|mip| rig.has(first, at(0, 0, mip))), [false, true]);
}

#[test]
fn a_tile_keeps_its_memory_until_the_frames_that_saw_it_have_finished() {
    let (mut rig, fence) = fenced(1);
    let id = rig.add(rgba(256, 128).with_mip_levels(1));
    let first = rig.frame(id, &[at(0, 0, 0)]);
    assert_eq!(rig.streamer.remove(id).err(), Some(Error::TextureInUse));
    fence.signal(first.frame);

    // The second frame asks for nothing, but its map has the tile.
    let second = rig.frame(id, &[]);
    assert_eq!(rig.frame(id, &[at(1, 0, 0)]).deferred, 1);
    assert!(!rig.has(id, at(0, 0, 0)));
    assert_eq!(first_word(&rig.textures[0].1, at(0, 0, 0)), stamp(key(id, at(0, 0, 0))));

    fence.signal(second.frame);
    let update = rig.frame(id, &[at(1, 0, 0)]);
    assert_eq!((update.evicted, update.loaded), (1, 1));
}

#[test]
fn a_removed_texture_stays_mapped_for_the_frames_that_saw_it() {
    let (mut rig, fence) = fenced(1);
    let id = rig.add(rgba(8, 8));
    let frame = rig.frame(id, &[]).frame;
    rig.streamer.remove(id).unwrap();
    let (_, old) = rig.textures.remove(0);
    assert_eq!(rig.streamer.add(&old, .., tile_slots(&old)), Err(Error::TextureInUse));

    let new = rig.add(rgba(16, 16));
    assert_eq!(rig.frame(new, &[]).loaded, 0);
    assert_eq!(first_word(&old, at(0, 0, 0)), stamp(key(id, at(0, 0, 0))));
    fence.signal(frame);
    assert_eq!(rig.frame(new, &[]).loaded, 1);
    assert!(old.tile_mappings().unwrap().get(0).is_none());
}

/// Holds the streamer's queue in the middle of an update, as another thread could.
struct Holding<'a>(&'a mut Stamps, &'a Queue<'static>, &'a Fence<'static>);

impl Source for Holding<'_> {
    type Error = Tile;

    fn read(
        &mut self,
        id: TextureId,
        part: &Part,
        out: &mut [u8],
    ) -> std::result::Result<(), Tile> {
        self.1.wait(self.2, self.2.completed_value() + 1).unwrap();
        self.0.read(id, part, out)
    }
}

#[test]
fn tiles_are_shown_only_when_a_slow_queue_has_copied_them() {
    let mut rig =
        Rig::on(host_device(), 50, Settings { upload_tiles: Some(2), ..Settings::DEFAULT });
    let (id, gate) = (rig.add(rgba(4096, 128)), rig.device.create_fence(0).unwrap());
    let mut frames = 0;
    while !rig.streamer.request(id, at(9, 0, 0)).unwrap() {
        let before = rig.has(id, at(0, 0, 1));
        let update = rig.streamer.update(&mut Holding(&mut rig.source, &rig.queue, &gate)).unwrap();
        assert_eq!(update.loaded >= 11, rig.has(id, at(0, 0, 1)) && !before);
        frames += 1;
        gate.signal(frames);
    }
    assert!(frames > 6, "a tail of 11 tiles went through 2 in {frames} frames");
    assert_eq!(rig.check().len(), 1);
}

/// Has all its texels in memory, and holds the queue once, just before a run is mapped.
struct Image<'a>(Vec<u8>, Option<(&'a Queue<'static>, &'a Fence<'static>)>);

impl Source for Image<'_> {
    type Error = &'static str;

    fn read(
        &mut self,
        _: TextureId,
        _: &Part,
        _: &mut [u8],
    ) -> std::result::Result<(), &'static str> {
        Err("a tile moved twice")
    }

    fn in_memory(&mut self, _: TextureId, _: &Part) -> Option<(&[u8], Pitch)> {
        self.1.take().inspect(|(queue, gate)| queue.wait(gate, 1).unwrap());
        Some((&self.0, Pitch::TIGHT))
    }
}

#[test]
fn texels_in_memory_move_once_and_only_when_they_are_mapped() {
    let mut rig = Rig::new(8);
    let (id, gate) =
        (rig.add(rgba(1024, 128).with_mip_levels(1)), rig.device.create_fence(0).unwrap());
    let texels = Vec::from_iter((0..2 * TILE as u32).flat_map(u32::to_le_bytes));
    let mut image = Image(texels, Some((&rig.queue, &gate)));
    for expected in [(0, 8), (8, 0)] {
        rig.streamer.request_regions(id, &[rig.streamer.region(id).unwrap()]).unwrap();
        let update = rig.streamer.update(&mut image).unwrap();
        assert_eq!(((update.loaded, update.deferred), update.error), (expected, None));
        gate.signal(1);
    }
    let mut stored = vec![0; 8 * TILE];
    rig.textures[0].1.read(0, None, &mut stored, Pitch::TIGHT).unwrap();
    assert!(stored == image.0);
}

#[test]
fn nothing_loads_while_the_queue_is_held() {
    let mut rig = Rig::new(1);
    let id = rig.add(rgba(256, 128).with_mip_levels(1));
    rig.frame(id, &[at(0, 0, 0)]);
    let gate = rig.device.create_fence(0).unwrap();
    rig.queue.wait(&gate, 1).unwrap();
    assert_eq!(rig.frame(id, &[at(1, 0, 0)]).loaded, 0);
    gate.signal(1);
    assert_eq!(rig.frame(id, &[at(1, 0, 0)]).loaded, 1);
}

#[test]
fn a_tile_that_fails_costs_no_other_its_place() {
    let mut rig = Rig::new(4);
    let id = rig.add(rgba(1024, 128).with_mip_levels(1));
    rig.frame(id, &[0, 1, 2, 3].map(|x| at(x, 0, 0)));
    rig.source.broken.insert(key(id, at(5, 0, 0)));
    let update = rig.frame(id, &[4, 5, 6].map(|x| at(x, 0, 0)));
    assert_eq!((update.loaded, update.evicted, update.failed), (2, 2, 1));
    assert_eq!(update.error, Some(key(id, at(5, 0, 0))));
    assert_eq!([4, 5, 6].map(|x| rig.has(id, at(x, 0, 0))), [true, false, true]);
}

#[test]
fn a_tail_that_fails_is_tried_again() {
    let mut rig = Rig::new(8);
    let id = rig.add(rgba(128, 128).with_array_size(2));
    rig.source.broken.insert(key(id, at(0, 1, 3)));
    let update = rig.frame(id, &[at(0, 0, 0), at(0, 0, 8)]);
    assert_eq!((update.loaded, update.failed, update.deferred), (2, 1, 1));
    rig.source.broken.clear();
    assert_eq!(rig.frame(id, &[]).loaded, 1);
}

#[test]
fn tails_larger_than_the_upload_buffer_load_in_bands() {
    let mut rig =
        Rig::on(host_device(), 200, Settings { upload_tiles: Some(1), ..Settings::DEFAULT });
    let wide = rig.add(rgba(16384, 100));
    let flat = ResourceDesc::texture_3d(Format::R32_UINT, 300, 70, 9).with_mip_levels(0);
    let blocks = ResourceDesc::texture_2d(Format::BC7_UNORM, 4099, 66).with_mip_levels(0);
    let ids = [wide, rig.add(flat), rig.add(blocks)];
    rig.frame(wide, &[]);
    assert!(ids.iter().all(|&id| rig.has(id, TileCoordinate::ORIGIN)));
}

#[test]
fn an_array_with_more_tails_than_the_pool_streams_some_layers_at_a_time() {
    let mut rig = Rig::new(4);
    let texture = rig.device.create_reserved_resource(&rgba(128, 128).with_array_size(6)).unwrap();
    let too_many = Error::TooLarge { what: Quantity::PinnedTiles, value: 6, limit: 4 };
    assert_eq!(rig.streamer.add(&texture, .., tile_slots(&texture)), Err(too_many));

    let id = rig.streamer.add(&texture, 4..6, tile_slots(&texture)).unwrap();
    assert_eq!(
        rig.streamer.add(&texture, 5.., tile_slots(&texture)),
        Err(Rule::AlreadyStreamed.into())
    );
    assert!(rig.streamer.request(id, at(0, 0, 0)).is_err());
    rig.streamer.request(id, at(0, 0, 40)).unwrap();
    rig.streamer.update(&mut rig.source).unwrap();
    let mapped =
        || Vec::from_iter(texture.tile_mappings().unwrap().mapped(0..12).map(|(tile, _)| tile));
    assert_eq!(mapped(), [9, 10, 11]);

    rig.streamer.remove(id).unwrap();
    assert_eq!((mapped().len(), rig.streamer.resident_tiles()), (0, 0));
    rig.streamer.add(&texture, 0..4, tile_slots(&texture)).unwrap();
    assert_eq!(rig.streamer.request(id, at(0, 0, 0)), Err(Rule::NotStreamed.into()));
}

#[test]
fn a_bad_region_asks_for_nothing() {
    let mut rig = Rig::new(4);
    let id = rig.add(rgba(256, 128).with_mip_levels(1));
    let regions = [0, 2].map(|x| TileRegion::run(at(x, 0, 0), 1));
    assert!(rig.streamer.request_regions(id, &regions).is_err());
    assert_eq!(rig.frame(id, &[]).loaded, 0);
}

#[test]
fn a_full_table_of_textures_can_grow() {
    let mut rig = Rig::new(4);
    let ids = [(); 3].map(|()| rig.add(rgba(8, 8)));
    assert_eq!(rig.try_add(rgba(8, 8)), Err(Rule::StreamerFull.into()));
    rig.streamer.grow(texture_slots(4)).unwrap();
    rig.add(rgba(8, 8));
    assert_eq!(rig.frame(ids[2], &[]).loaded, 4);
}

#[test]
fn the_books_stay_true_when_a_device_table_fills() {
    let tables = Box::leak(Box::new(Tables::<2, 3, 16, 3, 1>::new()));
    let device = Box::leak(Box::new(Device::new(&Coherent, tables, Options::DEFAULT)));
    device.add_region(vec![0; 20 * TILE].leak(), CpuPage::WriteBack).unwrap();
    let mut rig = Rig::on(device, 4, Settings::DEFAULT);
    let id = rig.add(rgba(1024, 1024).with_mip_levels(1));
    rig.frame(id, &[at(7, 0, 0), at(7, 1, 0)]);

    let (mut hog, texture) = (device.create_command_list(), rig.textures[0].1.clone());
    let other = device.create_reserved_resource(texture.desc()).unwrap();
    while hog.copy_resource(&other, &texture).is_ok() {}
    (0..4).for_each(|y| _ = rig.streamer.request(id, at(0, y, 0)).unwrap());
    assert_eq!(rig.streamer.update(&mut rig.source), Err(Error::TableFull(Table::Commands)));
    drop(hog);
    rig.check();
    assert_eq!(rig.frame(id, &[0, 1, 2, 3].map(|x| at(x, 5, 0))).loaded, 4);
}

fn varied_descs() -> [ResourceDesc; 5] {
    [
        rgba(700, 520),
        rgba(257, 515).with_array_size(2),
        rgba(512, 384).with_mip_levels(2),
        ResourceDesc::texture_2d(Format::BC1_UNORM, 2048, 1024).with_mip_levels(0),
        ResourceDesc::texture_3d(Format::R32_UINT, 70, 64, 50).with_mip_levels(0),
    ]
}

/// The model knows only when each tile was last needed. It says what may go, and what must come.
#[test]
fn random_frames_keep_every_promise() {
    let descs = varied_descs();
    let mut evictions = 0;
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (device, pool) = (host_device(), random.u32(9..28));
        let limit = random.u32(4..30);
        let upload_tiles = Some(random.u32(1..6));
        let settings = Settings { loads_per_frame: limit, upload_tiles, frame_fence: None };
        let mut rig = Rig::on(device, pool as usize, settings);
        let mut last_needed = BTreeMap::<Tile, u64>::new();

        for frame in 1..40 {
            if rig.textures.len() < 3 {
                _ = rig.try_add(random.choice(descs).unwrap());
            }
            let mut needed = BTreeMap::new();
            for _ in 0..random.u32(0..8) {
                let (id, texture) = random.choice(&rig.textures).unwrap();
                let (layout, total) =
                    (texture.layout(), texture.layout().tiling().unwrap().total_tiles);
                let first = random.u32(0..total);
                for number in first..total.min(first + random.u32(1..4)) {
                    let tile = layout.tile_coordinate(number).unwrap();
                    assert_eq!(rig.streamer.request(*id, tile).unwrap(), rig.has(*id, tile));
                    let is_standard = |tile: &TileCoordinate| {
                        layout.subresource(tile.subresource).unwrap().grid.is_some()
                    };
                    let chain = std::iter::successors(Some(tile), |&tile| parent(layout, tile));
                    for tile in chain.take_while(is_standard) {
                        needed.insert(key(*id, tile), tile.subresource % layout.desc().mip_levels);
                    }
                }
            }
            rig.source.broken = needed.keys().copied().filter(|_| random.u8(..) < 8).collect();
            if random.u8(..) < 12 && rig.textures.len() > 1 {
                let (id, _) = rig.textures.swap_remove(0);
                rig.streamer.remove(id).unwrap();
                needed.retain(|tile, _| tile.0 != id.index());
                last_needed.retain(|tile, _| tile.0 != id.index());
            }
            last_needed.extend(needed.keys().map(|&tile| (tile, frame)));

            let before = rig.check();
            rig.source.loaded.clear();
            let update = rig.streamer.update(&mut rig.source).unwrap();
            let after = rig.check();
            let (gone, came) = (&before - &after, &after - &before);
            let context = format!("seed {seed}, frame {frame}");
            evictions += gone.len();

            assert!(update.loaded <= limit && gone.len() as u32 == update.evicted, "{context}");
            assert_eq!(BTreeSet::from_iter(rig.source.loaded.iter().copied()), came, "{context}");
            assert!(
                rig.source.loaded.iter().map(|tile| needed[tile]).rev().is_sorted(),
                "{context}"
            );
            assert!(came.is_disjoint(&rig.source.broken), "{context}");
            let oldest_kept = after.iter().map(|tile| last_needed[tile]).min().unwrap_or(u64::MAX);
            for used in gone.iter().map(|tile| last_needed[tile]) {
                assert!(used <= oldest_kept, "{context}: not the least recently used");
            }
            let has_tails = rig.textures.iter().all(|(id, texture)| {
                let last = texture.layout().subresource_count() - 1;
                texture.layout().tiling().unwrap().tail_tiles == 0 || rig.has(*id, at(0, 0, last))
            });
            if has_tails && update.loaded < limit && update.failed == 0 && update.deferred > 0 {
                assert_eq!(rig.streamer.resident_tiles(), pool, "{context}: room was left");
                assert!(oldest_kept >= frame, "{context}: a tile could have gone");
            }
            let missing =
                needed.keys().filter(|tile| !after.contains(tile) && !before.contains(tile));
            assert_eq!(missing.count() as u32, update.deferred + update.failed, "{context}");
        }
    }
    assert!(evictions > 1000, "{evictions}");
}

/// Frames finish late, and sources are slow, in memory, or failing. What a frame's map showed must
/// read right for as long as that frame runs.
#[test]
fn running_frames_read_the_texels_that_their_maps_showed() {
    let (mut evictions, mut reads) = (0, 0);
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut rig, fence) = fenced(random.usize(9..28));
        (rig.source.is_slow, rig.source.is_in_memory) = (seed & 1 == 1, seed & 2 == 2);
        let mut running = BTreeMap::<u64, Vec<(TextureId, Resource, TileCoordinate)>>::new();

        for frame in 1..50u64 {
            if rig.textures.len() < 3 {
                _ = rig.try_add(random.choice(varied_descs()).unwrap());
            }
            if random.u8(..) < 30
                && rig.textures.len() > 1
                && rig.streamer.remove(rig.textures[0].0).is_ok()
            {
                rig.textures.remove(0);
            }
            rig.source.broken.clear();
            for _ in 0..random.u32(0..5) {
                let (id, texture) = rig.textures.last().unwrap();
                let total = texture.layout().tiling().unwrap().total_tiles;
                let tile = texture.layout().tile_coordinate(random.u32(0..total)).unwrap();
                rig.streamer.request(*id, tile).unwrap();
                rig.source.broken.extend((random.u8(..) < 30).then_some(key(*id, tile)));
            }
            let Stamps { fetching, fetched, .. } = &mut rig.source;
            fetched.extend(fetching.extract_if(.., |_| random.bool()));
            random.shuffle(fetched);
            let finished = fence.completed_value().max(frame.saturating_sub(random.u64(1..5)));
            fence.signal(finished);
            running.retain(|&frame, _| frame > finished);

            evictions += rig.streamer.update(&mut rig.source).unwrap().evicted;
            let shown = running.entry(frame).or_default();
            for (id, texture) in &rig.textures {
                let numbers = 0..texture.layout().tiling().unwrap().total_tiles;
                let tiles = numbers.map(|number| texture.layout().tile_coordinate(number).unwrap());
                let is_packed = |tile: &TileCoordinate| {
                    texture.layout().subresource(tile.subresource).unwrap().grid.is_none()
                };
                let tiles =
                    tiles.filter(|tile| rig.has(*id, *tile) && (tile.x == 0 || !is_packed(tile)));
                shown.extend(tiles.map(|tile| (*id, texture.clone(), tile)));
            }
            for (id, texture, tile) in running.values().flatten() {
                assert_eq!(
                    first_word(texture, *tile),
                    stamp(key(*id, *tile)),
                    "seed {seed}, frame {frame}"
                );
                reads += 1;
            }
        }
    }
    assert!(evictions > 500 && reads > 20_000, "{evictions} evictions, {reads} reads");
}
