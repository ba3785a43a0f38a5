//! Patterns from text and from address functions.

use tilemem::swizzle::{PatternError, Surface};
use tilemem::{Elements, Pattern};

use crate::common::{cases, number, numbers};

#[test]
fn a_bad_pattern_is_refused_with_its_reason() {
    use PatternError::*;
    let outside = "x0 x1 x2 x3 x4 y0 x5 y1 x7^y3 x8^y4 x10^y5 x9^y6 y2 x6 y3 x8";
    for (bits, element_bytes, tile, error) in [
        ("", 1, None, Length),
        ("x0 w1", 1, None, Syntax(1)),
        ("x0 x20", 1, None, Syntax(1)),
        ("x0 é^", 1, None, Syntax(1)),
        ("x0 y0 x0", 1, None, DependentBit(2)),
        ("x0^y0 x1^y0 x0^x1", 1, None, DependentBit(2)),
        ("x0 x2 y0", 1, None, LostBit('x', 1)),
        ("x0 x1 y0", 1, Some([2, 4, 1]), LostBit('y', 1)),
        ("x0 x1 y0", 1, Some([4, 4, 1]), TileSize([4, 4, 1], 8)),
        ("x0 x1 y0", 1, Some([0, 0, 0]), TileSize([0, 0, 0], 8)),
        ("x0 y0", 4, None, NarrowTile),
        ("x0 x1 x2", 3, None, ElementBytes(3, 256)),
        ("x0 y0 x1 y1 x2 y2", 4, None, SplitElement(1, 4, [2, 8, 1])),
        ("x0^y0 y0 x1^y1 y1", 2, None, SplitElement(0, 2, [2, 4, 1])),
        ("X0 X18", 4, None, Syntax(1)),
        (outside, 16, None, AmbiguousTile([32, 128, 1], [64, 64, 1])),
    ] {
        assert_eq!(Pattern::parse(bits, element_bytes, tile), Err(error), "{bits}");
    }
}

#[test]
fn a_bad_parameter_is_named() {
    let error = Pattern::nvidia_block_linear(4, 0, 1).unwrap_err();
    assert_eq!(error.to_string(), "block_height is 0, but must be a power of two up to 32");
}

#[test]
fn a_capital_x_counts_elements() {
    const MORTON: Result<Pattern, PatternError> =
        Pattern::parse("X0 y0\u{a0}X1 Y1\tX2 y2\n", 4, None);
    assert_eq!(MORTON, const { Pattern::morton_2d(4, 8) });
    assert_eq!(MORTON.unwrap().tile(), [8, 8, 1]);
}

#[test]
fn an_element_can_be_split_on_purpose() {
    let stated = Pattern::parse("x0 x2 x3 y0 y1 x1", 4, Some([4, 4, 1])).unwrap();
    assert_eq!(Pattern::parse("x0 X0 X1 y0 y1 x1", 4, None), Ok(stated));
    assert_eq!(stated.offset([1, 1, 0], 0), 10);
}

#[test]
fn the_vendors_patterns_are_inferred_from_their_addresses() {
    let is_small = |case: &serde_json::Value| case["samples"] == 1 && case["element_bytes"] == 16;
    for case in cases("vectors/swizzle_tiles.json").into_iter().filter(is_small) {
        let (bytes, tile) = (number(&case["element_bytes"]), numbers::<3>(&case["tile"]));
        let pattern = crate::patterns::pattern(&case);
        // Three tiles each way show the XOR terms from outside a tile.
        let size = [3 * tile[0] - 1, 3 * tile[1], tile[2]];
        let surface = Surface::new(&pattern, size).unwrap();
        let address = |position| surface.address(position, 0).unwrap() as u32;
        assert_eq!(Pattern::infer(address, bytes, size), Ok(pattern), "{}", case["name"]);
    }
}

#[test]
fn a_function_that_is_no_pattern_is_refused_with_its_reason() {
    use PatternError::*;
    let infer = |address: fn(u32, u32) -> u32, bytes, size| {
        Pattern::infer(|Elements([x, y, _])| address(x, y), bytes, size)
    };
    assert_eq!(infer(|x, y| y * 4 + x, 1, [4, 4, 1]), Pattern::parse("x0 x1 y0 y1", 1, None));
    assert_eq!(infer(|x, y| y * 4 + x, 4, [4, 4, 1]), Err(UnalignedAddress([1, 0, 0], 1)));
    assert_eq!(infer(|x, y| (y * 4 + x) ^ 1, 1, [4, 4, 1]), Err(OriginMoved(1)));
    assert_eq!(infer(|x, y| y * 4 + (x + y) % 4, 1, [4, 4, 1]), Err(NotLinear([1, 1, 0], 6, 4)));
    assert_eq!(infer(|x, _| x, 1, [4, 4, 1]), Err(NoTile));
    assert_eq!(infer(|x, _| x, 1, [8192, 8192, 1]), Err(ImageSize([8192, 8192, 1])));
}
