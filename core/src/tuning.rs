//! Every choice between speed and size. None of them changes a result.
//!
//! | Tuning | Default on | Forced by the feature | Spends |
//! |---|---|---|---|
//! | fast | 64-bit targets | `tune-fast` | code and about 20 KB of stack, to save time |
//! | small | narrower targets | `tune-small`, which wins over `tune-fast` | time, to save both |

/// Whether code and stack count for more than speed.
pub(crate) const IS_SMALL: bool =
    cfg!(feature = "tune-small") || usize::BITS < 64 && !cfg!(feature = "tune-fast");

const fn choose(small: usize, fast: usize) -> usize {
    if IS_SMALL { small } else { fast }
}

/// Whether to link `memmove`, which is 1.5 KB of flash, for the rare copy that overlaps itself.
pub(crate) const USES_MEMMOVE: bool = !IS_SMALL;

/// Whether a large batch of single-tile mappings gets a loop of its own.
pub(crate) const HAS_SCATTER_LOOP: bool = !IS_SMALL;

/// How many tile grids a batch of regions remembers. 16 holds every mip of a layer.
pub(crate) const KEPT_GRIDS: usize = choose(1, 16);

/// The stack buffer between two tiled images: one block, or as much as fits an L1 cache.
pub(crate) const SCRATCH_BYTES: usize = choose(256, 16 << 10);

/// How many runs of a row a kernel lists on the stack at a time.
pub(crate) const LISTED_RUNS: usize = choose(32, 128);

/// Whether loops are compiled once for each case that they can meet, or once for all.
pub(crate) const SPECIALISES_LOOPS: bool = !IS_SMALL;

/// How many address ranges of one copy are compared with another copy's in one pass.
pub(crate) const COMPARED_RANGES: usize = choose(1, 512);

/// Whether to ask the platform to mask interrupts round each lock. A 64-bit process has none.
pub(crate) const MAY_HAVE_INTERRUPTS: bool =
    IS_SMALL || usize::BITS < 64 || !cfg!(any(unix, windows));

/// How many small copies can pass the line of claims at a time. A handler could not wait for one.
pub(crate) const LANES: usize = if MAY_HAVE_INTERRUPTS { 0 } else { 16 };
