//! AMD's R_X modes, which follow no short rule.

use core::ops::RangeInclusive;

use super::amd::{R_X, R_X_256K};

/// The offset bits from 8 up for one kind of chip, for elements of 1, 2, 4 and 8 bytes.
pub(super) struct Rotated {
    pub versions: RangeInclusive<u8>,
    pub mode: u8,
    pub pipes: u8,
    pub packers: u8,
    pub bits: [&'static str; 4],
}

#[rustfmt::skip]
pub(super) static ROTATED: &[Rotated] = &[
    Rotated { versions: 2..=2, mode: R_X, pipes: 3, packers: 0, bits: [
        "x3^y3 x4^y4 x5^y5 x5 y6 x6 y7 x7",
        "x4^y3 x5^y4 x6^y5 x5 y5 x7 y6 x8",
        "x5^y3 x6^y4 x7^y5 x5 y4 x7 y6 x8",
        "x6^y3 x7^y4 x8^y5 x6 y2 x7 y5 x9",
    ] },
    Rotated { versions: 2..=2, mode: R_X, pipes: 4, packers: 0, bits: [
        "x3^y3 x4^y4 x6^y5 x5^y6 y6 x6 y7 x7",
        "x4^y3 x5^y4 x7^y5 x6^y6 y4 x7 y6 x8",
        "x5^y3 x6^y4 x8^y5 x7^y6 y3 x6 y6 x8",
        "x6^y3 x7^y4 x9^y5 x8^y6 y2 x6 y4 x9",
    ] },
    Rotated { versions: 3..=3, mode: R_X, pipes: 1, packers: 0, bits: [
        "x4^y4 y4 x5 x10^y5 x6^y9 x9^y6 x7^y8 x8^y7",
        "x5^y4 y3 y4 x6^y9 x7^y8 x10^y5 x8^y7 x9^y6",
        "x6^y4 x5 y3 x11^y4 x7^y8 x10^y5 x8^y7 x9^y6",
        "x7^y4 y2 x6 x12^y3 x8^y7 x11^y4 x9^y6 x10^y5",
    ] },
    Rotated { versions: 4..=4, mode: R_X, pipes: 1, packers: 0, bits: [
        "x4^y4 y4 x5 x9^y5 x6^y8 x8^y6 x7^y7 y7",
        "x5^y4 y3 y4 x6^y8 x7^y7 x9^y5 x8^y6 y6",
        "x6^y4 x5 y3 x10^y4 x7^y7 x9^y5 x8^y6 y6",
        "x7^y4 y2 x6 x11^y3 x8^y7 x10^y4 x9^y6 y5",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 2, packers: 0, bits: [
        "x5^y4^y5 x4^y4 x5 y5 x6^y9 x9^y6 x7^y8 x8^y7",
        "x6^y4^y5 x5^y4 y3 x6 x7^y8 x10^y5 x8^y7 x9^y6",
        "x7^y4^y5 x6^y4 x5 y3 x7^y8 x10^y5 x8^y7 x9^y6",
        "x8^y4^y5 x7^y4 y2 x6 x11^y3 x8^y7 x9^y6 x10^y5",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 2, packers: 2, bits: [
        "x6^y4^y6 x4^y4 x5 x6 x9^y6 x7^y8 x8^y7 x5^y5",
        "x7^y4^y6 x5^y4 y3 x6 x7^y8 x9^y6 x8^y7 x6^y5",
        "x8^y4^y6 x6^y4 x5 y3 x7^y8 x8^y7 x9^y6 x7^y5",
        "x9^y4^y6 x7^y4 y2 x6 x10^y3 x8^y7 x9^y6 x8^y5",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 3, packers: 2, bits: [
        "x6^y4^y6 x4^y4 x5^y5 x5 x6 x9^y6 x7^y8 x8^y7",
        "x7^y4^y6 x5^y4 x6^y5 y3 x6 x7^y8 x9^y6 x8^y7",
        "x8^y4^y6 x6^y4 x7^y5 x5 y3 x7^y8 x8^y7 x9^y6",
        "x9^y4^y6 x7^y4 x8^y5 y2 x6 x10^y3 x8^y7 x9^y6",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 3, packers: 3, bits: [
        "x7^y4^y7 x4^y4 x6^y5 x6 y6 x7^y8 x8^y7 x5^y6",
        "x8^y4^y7 x5^y4 x7^y5 y3 x7 x8^y7 x9^y6 x6^y6",
        "x9^y4^y7 x6^y4 x8^y5 x5 y3 x8^y7 x9^y6 x7^y6",
        "x10^y4^y7 x7^y4 x9^y5 y2 x6 x10^y3 x9^y6 x8^y6",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 4, packers: 3, bits: [
        "x7^y4^y7 x4^y4 x6^y5 x5^y6 x6 y6 x7^y8 x8^y7",
        "x8^y4^y7 x5^y4 x7^y5 x6^y6 y3 x7 x8^y7 x9^y6",
        "x9^y4^y7 x6^y4 x8^y5 x7^y6 x5 y3 x8^y7 x9^y6",
        "x10^y4^y7 x7^y4 x9^y5 x8^y6 y2 x6 x10^y3 x9^y6",
    ] },
    Rotated { versions: 3..=4, mode: R_X, pipes: 4, packers: 4, bits: [
        "x8^y4^y8 x4^y4 x7^y5 x5^y7 x6 x7 x8^y7 x6^y6",
        "x9^y4^y8 x5^y4 x8^y5 x6^y7 y3 x7 x8^y7 x7^y6",
        "x10^y4^y8 x6^y4 x9^y5 x7^y7 x5 y3 x8^y7 x8^y6",
        "x11^y4^y8 x7^y4 x10^y5 x8^y7 y2 x6 x10^y3 x9^y6",
    ] },
    Rotated { versions: 4..=4, mode: R_X, pipes: 5, packers: 5, bits: [
        "x9^y4^y9 x4^y4 x8^y5 x5^y8 x7^y6 x7 y7 x6^y7",
        "x10^y4^y9 x5^y4 x9^y5 x6^y8 x8^y6 y3 x8 x7^y7",
        "x11^y4^y9 x6^y4 x10^y5 x7^y8 x9^y6 x5 y3 x8^y7",
        "x12^y4^y9 x7^y4 x11^y5 x8^y8 x10^y2^y6 x6 y3 x9^y7",
    ] },
    Rotated { versions: 4..=4, mode: R_X_256K, pipes: 3, packers: 3, bits: [
        "x7^y4^y7 x4^y4 x6^y5 x6 y6 x7^y10 x10^y7 x8^y9 x9^y8 x5^y6",
        "x8^y4^y7 x5^y4 x7^y5 y3 x7 x8^y9 x11^y6 x9^y8 x10^y7 x6^y6",
        "x9^y4^y7 x6^y4 x8^y5 x5 y3 x8^y9 x11^y6 x9^y8 x10^y7 x7^y6",
        "x10^y4^y7 x7^y4 x9^y5 y2 x6 x12^y3 x9^y8 x10^y7 x11^y6 x8^y6",
    ] },
    Rotated { versions: 4..=4, mode: R_X_256K, pipes: 4, packers: 4, bits: [
        "x8^y4^y8 x4^y4 x7^y5 x5^y7 x6 x7 x10^y7 x8^y9 x9^y8 x6^y6",
        "x9^y4^y8 x5^y4 x8^y5 x6^y7 y3 x7 x8^y9 x10^y7 x9^y8 x7^y6",
        "x10^y4^y8 x6^y4 x9^y5 x7^y7 x5 y3 x8^y9 x9^y8 x10^y7 x8^y6",
        "x11^y4^y8 x7^y4 x10^y5 x8^y7 y2 x6 x11^y3 x9^y8 x10^y7 x9^y6",
    ] },
    Rotated { versions: 4..=4, mode: R_X_256K, pipes: 5, packers: 5, bits: [
        "x9^y4^y9 x4^y4 x8^y5 x5^y8 x7^y6 x7 y7 x8^y9 x9^y8 x6^y7",
        "x10^y4^y9 x5^y4 x9^y5 x6^y8 x8^y6 y3 x8 x9^y8 x10^y7 x7^y7",
        "x11^y4^y9 x6^y4 x10^y5 x7^y8 x9^y6 x5 y3 x9^y8 x10^y7 x8^y7",
        "x12^y4^y9 x7^y4 x11^y5 x8^y8 x10^y6 y2 x6 x11^y3 x10^y7 x9^y7",
    ] },
];
