//! The residency policy, judged by a make-believe GPU that carries out its plans.

use std::collections::{HashMap, HashSet, VecDeque};

use fastrand::Rng;
use tilemem::streaming::{NOT_SAMPLED, Pace, StreamedTile, TextureId, TileTree};
use tilemem::*;
use tilemem_host::streaming::{Plan, Residency};

fn at(x: u32, y: u32, subresource: u32) -> TileCoordinate {
    TileCoordinate::new(x, y).in_subresource(subresource)
}

fn rgba(width: u32, height: u32, mips: u32) -> TileTree {
    let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, width, height);
    TileTree::of(&ResourceLayout::reserved(&desc.with_mip_levels(mips)).unwrap()).unwrap()
}

fn policy(pool_tiles: u32, frames_in_flight: u32, loads_per_frame: u32) -> Residency {
    Residency::new(pool_tiles, Pace { frames_in_flight, loads_per_frame }).unwrap()
}

fn places(tiles: &[StreamedTile]) -> Vec<TileCoordinate> {
    tiles.iter().map(|tile| tile.at).collect()
}

/// A frame whose loads arrive at once.
fn frame(residency: &mut Residency, id: TextureId, tiles: &[TileCoordinate]) -> Plan {
    tiles.iter().for_each(|&tile| _ = residency.request(id, tile).unwrap());
    let plan = residency.update();
    residency.loaded(&plan.loads).unwrap();
    plan
}

/// A tiling as some GPU might report it.
#[derive(Clone, Debug)]
struct Shape {
    grids: Vec<[u32; 3]>,
    packed_mips: u32,
    tail_tiles: u32,
    layers: u32,
}

impl Shape {
    /// GPUs differ in where they start to pack, and in how many tiles that takes.
    fn random(random: &mut Rng) -> Self {
        let is_volume = random.u8(..4) == 0;
        let size = match is_volume {
            true => [random.u32(1..40), random.u32(1..40), random.u32(1..30)],
            false => [random.u32(1..300), random.u32(1..60), 1],
        };
        let grid = |mip: u32| size.map(|side| (side >> mip).div_ceil(8).max(1));
        let grids = Vec::from_iter((0..random.u32(0..6)).map(grid));
        let packed_mips = random.u32(u32::from(grids.is_empty())..3);
        let tail_tiles = if packed_mips > 0 { random.u32(1..4) } else { 0 };
        Self {
            grids,
            packed_mips,
            tail_tiles,
            layers: if is_volume { 1 } else { random.u32(1..3) },
        }
    }

    fn tiling(&self) -> (Tiling, Vec<SubresourceTiling>) {
        let standard: u32 = self.grids.iter().map(|grid| grid.iter().product::<u32>()).sum();
        let tiling = Tiling {
            total_tiles: (standard + self.tail_tiles) * self.layers,
            tile_shape: Texels([8, 8, 1]),
            standard_mips: self.grids.len() as u32,
            packed_mips: self.packed_mips,
            tail_tiles: self.tail_tiles,
            tail_start: if self.tail_tiles > 0 { standard } else { 0 },
        };
        let grids =
            self.grids.iter().map(|&grid| SubresourceTiling { grid: Tiles(grid), first_tile: 0 });
        (tiling, grids.collect())
    }

    fn tree(&self) -> TileTree {
        let (tiling, grids) = self.tiling();
        TileTree::new(&tiling, &grids).unwrap()
    }

    fn mips(&self) -> u32 {
        self.grids.len() as u32 + self.packed_mips
    }

    fn cells(&self) -> Vec<[u32; 3]> {
        let [across, down, deep] = self.grids.first().copied().unwrap_or([1; 3]);
        let cell = |at| [at % across, at / across % down, at / across / down];
        (0..across * down * deep).map(cell).collect()
    }

    /// The tiles that a shader can touch over a cell, when it is clamped to `min_mip`.
    fn sampled(&self, layer: u32, mut cell: [u32; 3], min_mip: u32) -> Vec<TileCoordinate> {
        let (mut tiles, first) = (Vec::new(), layer * self.mips());
        for (mip, grid) in (0..).zip(&self.grids) {
            let [x, y, z] = std::array::from_fn(|axis| cell[axis].min(grid[axis] - 1));
            tiles.extend((mip >= min_mip).then_some(TileCoordinate {
                x,
                y,
                z,
                subresource: first + mip,
            }));
            cell = [x / 2, y / 2, z / 2];
        }
        let tail = (0..self.tail_tiles).map(|x| at(x, 0, first + self.grids.len() as u32));
        tiles.extend(tail.filter(|_| min_mip < self.mips()));
        tiles
    }

    fn feedback(&self, random: &mut Rng, density: u8) -> Vec<u8> {
        let entry = |_| match random.u8(..) < density {
            true => random.u8(..self.mips() as u8 + 2),
            false => NOT_SAMPLED,
        };
        self.cells().iter().map(entry).collect()
    }

    fn needed(&self, layer: u32, feedback: &[u8]) -> HashSet<TileCoordinate> {
        let cells = self.cells().into_iter().zip(feedback).filter(|cell| *cell.1 != NOT_SAMPLED);
        let clamped = |mip: u8| u32::from(mip).min(self.mips() - 1);
        cells.flat_map(|(cell, &mip)| self.sampled(layer, cell, clamped(mip))).collect()
    }
}

type Name = (TextureId, TileCoordinate);

/// An engine and its GPU. It knows only what the plans and the residency maps say.
struct Engine {
    residency: Residency,
    pace: Pace,
    textures: Vec<(TextureId, Shape)>,
    page_table: HashMap<Name, u32>,
    /// The tile whose texels each place of the pool has, if any.
    pool: Vec<Option<Name>>,
    loading: Vec<StreamedTile>,
    /// What each frame that may still be running can sample.
    running: VecDeque<HashSet<Name>>,
    removed: HashSet<TextureId>,
}

impl Engine {
    fn carry_out(&mut self, plan: &Plan) {
        let is_one_tail =
            plan.loads.iter().all(|tile| tile.at.subresource == plan.loads[0].at.subresource);
        assert!(plan.loads.len() as u32 <= self.pace.loads_per_frame || is_one_tail);
        for tile in &plan.evictions {
            assert_eq!(self.page_table.remove(&(tile.texture, tile.at)), Some(tile.pool_tile));
            assert!(!self.loading.contains(tile), "{tile:?} was evicted while it loaded");
        }
        for &tile in &plan.loads {
            let mut owners = self.page_table.iter().filter(|entry| *entry.1 == tile.pool_tile);
            assert!(owners.all(|((id, _), _)| self.removed.contains(id)), "{tile:?} took a place");
            assert!(self.loading.iter().all(|other| other.pool_tile != tile.pool_tile));
            assert_eq!(self.page_table.insert((tile.texture, tile.at), tile.pool_tile), None);
            // The upload may begin at once.
            self.pool[tile.pool_tile as usize] = None;
            self.loading.push(tile);
        }
    }

    /// Ends some loads in any order. Chances are out of 256.
    fn report(&mut self, random: &mut Rng, ends: u16, fails: u16) {
        random.shuffle(&mut self.loading);
        for tile in Vec::from_iter(self.loading.extract_if(.., |_| random.u16(..256) < ends)) {
            if random.u16(..256) < fails {
                self.page_table.remove(&(tile.texture, tile.at));
                self.residency.failed(&[tile]).unwrap();
            } else {
                self.pool[tile.pool_tile as usize] = Some((tile.texture, tile.at));
                self.residency.loaded(&[tile]).unwrap();
            }
        }
    }

    fn is_there(&self, name: &Name) -> bool {
        self.page_table.get(name).is_some_and(|&place| self.pool[place as usize] == Some(*name))
    }

    /// Starts a frame with the current maps. Returns how many tiles the running frames sampled.
    fn render(&mut self) -> usize {
        let mut shown = HashSet::new();
        for (id, shape) in &self.textures {
            for layer in 0..shape.layers {
                let map = self.residency.residency_map(*id, layer).unwrap();
                assert_eq!(map.len(), shape.cells().len());
                for (cell, &min_mip) in shape.cells().into_iter().zip(map) {
                    let names =
                        |mip| shape.sampled(layer, cell, mip).into_iter().map(|tile| (*id, tile));
                    shown.extend(names(min_mip.into()));
                    // With no frame in flight nothing has to leave the map early, so it is exact.
                    if self.pace.frames_in_flight == 0 && min_mip > 0 {
                        assert!(!names(u32::from(min_mip) - 1).all(|name| self.is_there(&name)));
                    }
                }
            }
        }
        self.running.push_back(shown);
        for name in self.running.iter().flatten() {
            assert!(self.is_there(name), "{name:?} was sampled, but is not there");
        }
        let samples = self.running.iter().map(HashSet::len).sum();
        if self.running.len() > self.pace.frames_in_flight as usize {
            self.running.pop_front();
        }
        samples
    }

    fn frame(&mut self, random: &mut Rng, ends: u16, fails: u16) -> usize {
        let plan = self.residency.update();
        self.carry_out(&plan);
        self.report(random, ends, fails);
        self.render()
    }

    fn remove(&mut self, index: usize) {
        let (id, _) = self.textures.swap_remove(index);
        self.residency.remove(id).unwrap();
        self.removed.insert(id);
    }
}

#[test]
fn a_gpu_with_frames_in_flight_never_samples_a_tile_that_is_not_there() {
    let (mut samples, mut evictions, mut failures) = (0, 0, 0);
    for seed in 0..120 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let (frames_in_flight, loads_per_frame) = (random.u32(0..4), random.u32(1..24));
        let pool_tiles = random.u32(8..48);
        let mut engine = Engine {
            residency: policy(pool_tiles, frames_in_flight, loads_per_frame),
            pace: Pace { frames_in_flight, loads_per_frame },
            textures: Vec::new(),
            page_table: HashMap::new(),
            pool: vec![None; pool_tiles as usize],
            loading: Vec::new(),
            running: VecDeque::new(),
            removed: HashSet::new(),
        };
        let (ends, fails) = (random.u16(60..=256), random.u16(0..60));

        for _ in 0..60 {
            let shape = Shape::random(random);
            if engine.textures.len() < 3
                && let Ok(id) = engine.residency.add(shape.tree())
            {
                engine.textures.push((id, shape));
            }
            for _ in 0..random.u32(0..4) {
                let (id, shape) = random.choice(&engine.textures).unwrap();
                let (layer, density) = (random.u32(..shape.layers), random.u8(1..80));
                let feedback = shape.feedback(random, density);
                if random.bool() {
                    engine.residency.request_feedback(*id, layer, &feedback).unwrap();
                } else {
                    let (tree, cell) = (shape.tree(), random.u32(..shape.tree().tile_count()));
                    let count = random.u32(..=(tree.tile_count() - cell).min(5));
                    let run = TileRegion::run(tree.tile_coordinate(cell).unwrap(), count);
                    engine.residency.request_regions(*id, &[run]).unwrap();
                }
            }
            if random.u8(..) < 16 {
                engine.remove(0);
            }
            engine.report(random, ends / 4, fails);
            samples += engine.frame(random, ends, fails);
        }
        evictions += engine.residency.counts().evictions;
        failures += engine.residency.counts().failures;

        // Whatever has happened, steady feedback that fits the pool is met in the end.
        while engine.textures.len() > 1 {
            engine.remove(1);
        }
        for (id, shape) in engine.textures.clone() {
            let fits = |feedback: &Vec<u8>| {
                shape.needed(0, feedback).len() as u32 + shape.tail_tiles * (shape.layers - 1)
                    <= pool_tiles
            };
            let feedback =
                (0..=60).rev().map(|density| shape.feedback(random, density)).find(fits).unwrap();
            for _ in 0..pool_tiles + 30 {
                engine.residency.request_feedback(id, 0, &feedback).unwrap();
                engine.frame(random, 256, 0);
            }
            assert_eq!(engine.residency.request_feedback(id, 0, &feedback), Ok(0));
            assert!(shape.needed(0, &feedback).iter().all(|&tile| engine.is_there(&(id, tile))));
            engine.remove(0);
        }

        // And no place of the pool has been lost.
        let all_tail = Shape { grids: vec![], packed_mips: 1, tail_tiles: pool_tiles, layers: 1 };
        let id = engine.residency.add(all_tail.tree()).unwrap();
        (0..frames_in_flight + 2).for_each(|_| _ = engine.frame(random, 256, 0));
        assert_eq!(engine.residency.residency_map(id, 0).unwrap(), [0]);
    }
    println!("{samples} samples, {evictions} evictions, {failures} failures");
    assert!(samples > 100_000 && evictions > 5000 && failures > 1000);
}

#[test]
fn feedback_plans_exactly_the_tiles_that_it_names_and_their_parents() {
    let random = &mut Rng::with_seed(0);
    for _ in 0..300 {
        let (shape, mut residency) = (Shape::random(random), policy(2000, 2, 2000));
        let (id, layer) = (residency.add(shape.tree()).unwrap(), shape.layers - 1);
        frame(&mut residency, id, &[]);
        let mut held = HashSet::from_iter(shape.sampled(layer, [0; 3], shape.grids.len() as u32));
        // Two views in a frame add up, and a frame forgets those of the last.
        for _ in 0..2 {
            let mut needed = HashSet::new();
            for density in [3, 20] {
                let feedback = shape.feedback(random, density);
                residency.request_feedback(id, layer, &feedback).unwrap();
                needed.extend(shape.needed(layer, &feedback));
            }
            let plan = residency.update();
            assert_eq!(HashSet::from_iter(places(&plan.loads)), &needed - &held, "{shape:?}");
            assert!(plan.loads.iter().rev().is_sorted_by_key(|tile| tile.at.subresource));
            let (arrived, lost) = plan.loads.split_at(plan.loads.len() / 2);
            residency.loaded(arrived).unwrap();
            residency.failed(lost).unwrap();
            held.extend(places(arrived));
        }
    }
}

#[test]
fn a_place_is_reused_as_soon_as_the_frames_that_saw_its_tile_have_finished() {
    for frames_in_flight in 0..4 {
        let mut residency = policy(1, frames_in_flight, 8);
        let id = residency.add(rgba(256, 128, 1)).unwrap();
        let first = frame(&mut residency, id, &[at(0, 0, 0)]);
        for _ in 0..frames_in_flight {
            let plan = frame(&mut residency, id, &[at(1, 0, 0)]);
            assert_eq!((plan.loads.len(), plan.evictions.len(), plan.deferred), (0, 0, 1));
            assert_eq!(residency.residency_map(id, 0).unwrap(), [1, 1]);
        }
        assert_eq!(frame(&mut residency, id, &[at(1, 0, 0)]).evictions, first.loads);
        assert_eq!(residency.residency_map(id, 0).unwrap(), [1, 0]);
    }
}

#[test]
fn a_tile_that_is_asked_for_on_its_way_out_comes_back_without_a_load() {
    let mut residency = policy(1, 2, 8);
    let id = residency.add(rgba(256, 128, 1)).unwrap();
    frame(&mut residency, id, &[at(0, 0, 0)]);
    frame(&mut residency, id, &[at(1, 0, 0)]);
    assert_eq!(residency.request(id, at(0, 0, 0)), Ok(true));
    (0..4).for_each(|_| _ = frame(&mut residency, id, &[]));
    assert_eq!((residency.counts().loads, residency.counts().evictions), (1, 0));
}

#[test]
fn fine_tiles_that_are_in_use_give_way_to_coarse_ones_with_frames_in_flight() {
    let mut residency = policy(6, 2, 8);
    let [near, far] = [(); 2].map(|()| residency.add(rgba(256, 256, 2)).unwrap());
    let fine = [at(0, 0, 0), at(1, 0, 0), at(0, 1, 0), at(1, 1, 0)];
    let third = residency.add(rgba(256, 256, 2)).unwrap();
    frame(&mut residency, near, &fine);
    for _ in 0..10 {
        [far, third].iter().for_each(|&id| _ = residency.request(id, at(0, 0, 1)).unwrap());
        frame(&mut residency, near, &fine);
    }
    assert_eq!([far, third].map(|id| residency.is_resident(id, at(0, 0, 1))), [Ok(true); 2]);
    assert_eq!((residency.counts().loads, residency.counts().evictions), (7, 1));
}

#[test]
fn a_full_pool_keeps_up_its_loads_per_frame() {
    let mut residency = policy(64, 3, 8);
    let id = residency.add(rgba(16384, 1024, 1)).unwrap();
    let mut wanted = Vec::from_iter((0..1024).map(|tile| at(tile % 128, tile / 128, 0)));
    for number in 0..40 {
        assert_eq!(frame(&mut residency, id, &wanted).loads.len(), 8, "frame {number}");
        wanted.drain(..8);
    }
}

#[test]
fn a_child_that_arrives_first_waits_for_its_parents() {
    let mut residency = policy(8, 2, 8);
    let id = residency.add(rgba(256, 256, 0)).unwrap();
    residency.request(id, at(1, 0, 0)).unwrap();
    let [tail, parent, child] = residency.update().loads[..] else { panic!() };
    residency.loaded(&[child, tail]).unwrap();
    residency.failed(&[parent]).unwrap();
    assert_eq!(residency.residency_map(id, 0).unwrap(), [2; 4]);
    assert_eq!(places(&frame(&mut residency, id, &[at(1, 0, 0)]).loads), [parent.at]);
    assert_eq!(residency.residency_map(id, 0).unwrap(), [1, 0, 1, 1]);
}

#[test]
fn a_bad_report_changes_nothing() {
    let mut residency = policy(8, 2, 8);
    let id = residency.add(rgba(256, 256, 0)).unwrap();
    residency.request(id, at(1, 0, 0)).unwrap();
    let [tail, parent, child] = residency.update().loads[..] else { panic!() };
    let strays = [9, child.pool_tile].map(|pool_tile| StreamedTile { pool_tile, ..parent });
    for second in [tail, strays[0], strays[1]] {
        assert_eq!(residency.loaded(&[tail, second]), Err(Rule::NotLoading.into()));
    }
    assert_eq!(residency.residency_map(id, 0).unwrap(), [9; 4]);
    residency.loaded(&[tail]).unwrap();
    assert_eq!(residency.failed(&[tail]), Err(Rule::NotLoading.into()));
}

#[test]
fn any_place_in_a_packed_mip_means_the_tail() {
    let shape =
        Shape { grids: vec![[3, 3, 1], [1, 1, 1]], packed_mips: 4, tail_tiles: 2, layers: 1 };
    let mut residency = policy(8, 2, 8);
    let id = residency.add(shape.tree()).unwrap();
    assert_eq!(residency.request_regions(id, &[TileRegion::boxed(at(1, 3, 4), [2, 2, 1])]), Ok(2));
    let plan = frame(&mut residency, id, &[at(7, 7, 5), at(2, 2, 0)]);
    assert_eq!(places(&plan.loads), [at(0, 0, 2), at(1, 0, 2), at(0, 0, 1), at(2, 2, 0)]);
    assert_eq!(residency.residency_map(id, 0).unwrap(), [1, 1, 1, 1, 1, 1, 1, 1, 0]);
}

#[test]
fn an_array_whose_tails_are_reported_as_one_has_the_same_tree() {
    let grids = vec![[4, 4, 1], [2, 2, 1], [1, 1, 1]];
    let shape = Shape { grids, packed_mips: 7, tail_tiles: 1, layers: 4 };
    let (tiling, grids) = shape.tiling();
    let joint = Tiling { tail_start: 84, tail_tiles: 4, ..tiling };
    assert_eq!(TileTree::new(&joint, &grids), Ok(shape.tree()));
}

#[test]
fn no_tiling_panics() {
    let random = &mut Rng::with_seed(0);
    let mut accepted = 0;
    for _ in 0..20_000 {
        let (mut tiling, mut grids) = Shape::random(random).tiling();
        let Tiling { total_tiles, standard_mips, packed_mips, tail_tiles, tail_start, .. } =
            &mut tiling;
        let mut fields = vec![total_tiles, standard_mips, packed_mips, tail_tiles, tail_start];
        fields.extend(grids.iter_mut().flat_map(|mip| &mut mip.grid.0));
        for _ in 0..random.u32(1..3) {
            let at = random.usize(..fields.len());
            *fields[at] = random.choice([0, 1, 2, 5, 17, 1 << 16, 1 << 31, u32::MAX]).unwrap();
        }
        // Grids that no texture has, in a tiling that adds up.
        if random.bool() {
            let tiles =
                grids.iter().fold(0u32, |sum, mip| sum.wrapping_add(mip.grid.count() as u32));
            tiling.total_tiles = tiles.wrapping_add(tiling.tail_tiles);
        }
        let tree = TileTree::new(&tiling, &grids).ok().filter(|tree| tree.tile_count() < 1000);
        let (Some(tree), mut residency) = (tree, policy(16, 1, 16)) else { continue };
        let Ok(id) = residency.add(tree.clone()) else { continue };
        residency.request_feedback(id, 0, &vec![0; tree.map_size().count() as usize]).unwrap();
        residency.request_regions(id, &[tree.region()]).unwrap();
        frame(&mut residency, id, &[]);
        accepted += 1;
    }
    assert!(accepted > 1000, "{accepted}");
}
