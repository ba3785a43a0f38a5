//! Every case of the vectors for formats, footprints, tilings and tile mappings.

use serde_json::{Value, json};
use tilemem::*;

use crate::common::{cases, number, numbers};
use crate::rig::{Rig, with_tier};

fn format_of(number: &Value) -> Format {
    Format::from_number(self::number(number)).unwrap()
}

fn desc_of(desc: &Value) -> ResourceDesc {
    let dimension = match desc["dimension"].as_str().unwrap() {
        "buffer" => Dimension::Buffer,
        "1d" => Dimension::Texture1D,
        "2d" => Dimension::Texture2D,
        _ => Dimension::Texture3D,
    };
    ResourceDesc {
        dimension,
        format: format_of(&desc["format"]),
        height: number(&desc["height"]),
        depth_or_array_size: number(&desc["depth_or_array"]),
        mip_levels: number(&desc["mips"]),
        ..ResourceDesc::buffer(number(&desc["width"]))
    }
}

#[test]
fn formats() {
    use Dimension::{Texture2D, Texture3D};
    let cases = cases("vectors/formats.json");
    assert_eq!(cases.len(), Format::ALL.len());
    for case in cases {
        let format = format_of(&case["id"]);
        let plane = |Plane { format, subsampling }| json!({"format": format as u8, "bytes": format.bytes_per_block(), "subsample": subsampling});
        let msaa = |samples| tile_shape(format, Texture2D, samples).map(|shape| shape.0);
        let ours = json!({
            "id": format as u8,
            "name": format!("{format:?}").replace("OPAQUE_420", "420_OPAQUE"),
            "family": format.family() as u8,
            "bits_per_unit": format.bits_per_unit(),
            "block": format.block(),
            "bytes_per_block": format.bytes_per_block(),
            "compressed": format.is_compressed(),
            "video": format.is_video(),
            "stencil": format.has_stencil(),
            "plane_count": format.plane_count(),
            "planes": format.planes().map(plane).collect::<Vec<_>>(),
            "tiled": format.can_be_tiled(),
            "tile_2d": tile_shape(format, Texture2D, 1).map(|shape| shape.0),
            "tile_3d": tile_shape(format, Texture3D, 1).map(|shape| shape.0),
            "tile_msaa": {"2": msaa(2), "4": msaa(4), "8": msaa(8), "16": msaa(16)},
            "tile4k_2d": small_tile_shape(format, Texture2D).map(|shape| shape.0),
            "tile4k_3d": small_tile_shape(format, Texture3D).map(|shape| shape.0),
        });
        for (key, expected) in case.as_object().unwrap() {
            let is_unconfirmed = key == "tiled" && expected.is_null();
            assert!(is_unconfirmed || ours[key] == *expected, "{key} is {} in {case}", ours[key]);
        }
    }
}

#[test]
fn footprints() {
    for case in cases("vectors/footprints.json") {
        let (first, count) = (number(&case["first"]), number(&case["count"]));
        let footprints = desc_of(&case["desc"])
            .copyable_footprints(first, Some(count), number(&case["base_offset"]))
            .unwrap_or_else(|error| panic!("{error}: {}", case["desc"]));
        assert_eq!(footprints.total_bytes(), case["total_bytes"], "{}", case["desc"]);
        let layout = |CopyableFootprint { footprint, num_rows, row_size }| {
            let Footprint { offset, format, texels: [width, height, depth], row_pitch } = footprint;
            json!([offset, format as u8, width, height, depth, row_pitch, num_rows, row_size])
        };
        assert_eq!(Value::from_iter(footprints.map(layout)), case["layouts"], "{}", case["desc"]);
    }
}

#[test]
fn tilings_on_every_tier_that_has_them() {
    let cases = cases("vectors/tiling.json");
    for tier in [Tier::One, Tier::Two, Tier::Three, Tier::Four] {
        with_tier(tier, |rig| {
            let is_allowed = |case: &&Value| number::<u8>(&case["min_tier"]) <= tier as u8;
            cases.iter().filter(is_allowed).for_each(|case| check_tiling(rig, case));
        });
    }
}

fn check_tiling(rig: &Rig, case: &Value) {
    let resource = rig.reserved(desc_of(&case["desc"]).with_sample_count(number(&case["samples"])));
    let (layout, tiling) = (resource.layout(), resource.layout().tiling().unwrap());
    assert_eq!(tiling.tile_shape, numbers(&case["tile_shape"]), "{case}");
    assert_eq!(layout.subresource_count(), case["subresources"], "{case}");
    assert!(tiling.standard_mips >= number(&case["min_standard_mips"]), "{case}");
    assert!(tiling.total_tiles >= number(&case["min_total_tiles"]), "{case}");

    let layers = resource.desc().array_size();
    for layer in 0..layers {
        let mut first_tile = tiling.total_tiles / layers * layer;
        for (mip, grid) in (0..).zip(case["grids"].as_array().unwrap().iter().map(numbers)) {
            let found = layout.subresource_tiling(mip + layer * resource.desc().mip_levels);
            assert_eq!(
                found,
                Ok(Some(SubresourceTiling { grid: Tiles(grid), first_tile })),
                "{case}"
            );
            first_tile += grid.iter().product::<u32>();
        }
    }
}

fn coordinate(value: &Value) -> TileCoordinate {
    let [x, y, z, subresource] = if value.is_null() { [0; 4] } else { numbers(value) };
    TileCoordinate { x, y, z, subresource }
}

fn region_size(value: &Value) -> TileRegionSize {
    match value.get("box") {
        Some(size) => TileRegionSize::Box(numbers(size)),
        None => TileRegionSize::Run(value.get("tiles").map_or(1, number)),
    }
}

fn update<'d>(rig: &Rig<'d>, resource: &Resource<'d>, heaps: &[Heap<'d>], op: &Value) -> Result {
    let region = |at: usize| TileRegion {
        start: coordinate(&op["coords"][at]),
        size: region_size(&op["sizes"][at]),
    };
    let range = |at: usize| {
        let kind = match op["flags"][at].as_u64().unwrap_or(0) {
            0 => TileRangeKind::From(number(&op["offsets"][at])),
            1 => TileRangeKind::Null,
            2 => TileRangeKind::Skip,
            _ => TileRangeKind::Reuse(number(&op["offsets"][at])),
        };
        TileRange { kind, count: op["counts"].get(at).map(number) }
    };
    let regions: Vec<_> = (0..number(&op["num_regions"])).map(region).collect();
    let ranges: Vec<_> = (0..number(&op["num_ranges"])).map(range).collect();
    let is_whole = op["coords"].is_null() && op["sizes"].is_null();
    let update = TileUpdate {
        regions: (!is_whole).then_some(&regions),
        heap: op["heap"].as_u64().map(|heap| &heaps[heap as usize]),
        ranges: Some(&ranges),
        flags: TileMappingFlags::empty(),
    };
    rig.queue.update_tile_mappings(resource, &update)
}

/// A queue that is held stores its calls, which is another path than that of an idle one.
#[test]
fn tile_mappings_on_an_idle_queue_and_on_a_held_one() {
    for case in cases("vectors/tile_mappings.json") {
        for wait_for in [0, 1] {
            with_tier(Tier::Three, |rig| {
                let (resource, gate) = (rig.reserved(desc_of(&case["desc"])), rig.fence());
                let sizes = case["heap_tiles"].as_array().unwrap();
                let heaps: Vec<_> = sizes.iter().map(|tiles| rig.heap(number(tiles))).collect();
                rig.queue.wait(&gate, wait_for).unwrap();
                for op in case["ops"].as_array().unwrap() {
                    let result = if op["op"] == "update" {
                        update(rig, &resource, &heaps, op)
                    } else {
                        let (to, from) = (coordinate(&op["dst"]), coordinate(&op["src"]));
                        let (size, flags) = (region_size(&op["size"]), TileMappingFlags::empty());
                        rig.queue.copy_tile_mappings(&resource, to, &resource, from, size, flags)
                    };
                    assert_eq!(result, Ok(()), "{op}");
                }
                gate.signal(1);

                let mappings = resource.tile_mappings().unwrap();
                for (tile, expected) in (0..).zip(case["expected"].as_array().unwrap()) {
                    let expected = (!expected.is_null()).then(|| numbers(expected));
                    let target =
                        |[heap, tile]: [u32; 2]| HeapTile { heap: heaps[heap as usize].id(), tile };
                    assert_eq!(
                        mappings.get(tile),
                        expected.map(target),
                        "{tile} of {}",
                        case["desc"]
                    );
                }
            });
        }
    }
}
