//! `defmt::Format` for the sets of flags, on which it cannot be derived.

use crate::{HeapFlags, ResourceFlags, TileCopyFlags, TileMappingFlags};

macro_rules! format_as_bits {
    ($($flags:ty),*) => {$(
        impl defmt::Format for $flags {
            fn format(&self, formatter: defmt::Formatter) {
                defmt::write!(formatter, "{:#x}", self.bits());
            }
        }
    )*};
}

format_as_bits!(HeapFlags, ResourceFlags, TileCopyFlags, TileMappingFlags);
