//! What a debug callback receives.

use core::fmt;
use core::ops::Range;

use crate::device::ResourceId;
use crate::layout::TILE_SIZE;
use crate::memory::{HeapId, Table};

/// Receives each finding, on the thread that made it. No lock is held, but a claim may be, so it
/// must not copy to or from the device's memory.
pub type Report<'d> = &'d (dyn Fn(&Finding) + Sync);

macro_rules! findings {
    ($($variant:ident = $name:literal: $problem:literal, $fix:literal;)*) => {
        /// A kind of misuse.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub enum FindingId {
            $(#[doc = concat!("`", $name, "`: ", $problem, ".")] $variant,)*
        }

        impl FindingId {
            /// Its name, which never changes.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// What went wrong.
            pub const fn problem(self) -> &'static str {
                match self { $(Self::$variant => $problem,)* }
            }

            /// What to do about it.
            pub const fn fix(self) -> &'static str {
                match self { $(Self::$variant => $fix,)* }
            }
        }
    };
}

findings! {
    WriteOutsideRange = "write-outside-range":
        "the CPU changed bytes outside the range given to Unmap",
        "Widen the written range, or leave it out";
    WriteAfterUnmap = "write-after-unmap":
        "a view of a mapping was written after its Unmap",
        "Finish writing before the Unmap, or keep the resource mapped";
    ReadOfWriteCombined = "read-of-write-combined":
        "write-combined memory is read, which is very slow on real hardware",
        "Map it with an empty read range, and read from a readback heap";
    ChangedWhileInUse = "changed-while-in-use":
        "the CPU changed memory that submitted work had not finished with",
        "Wait for a fence first, or hold the work back with a queue wait";
    ReadBeforeFence = "read-before-fence":
        "memory is mapped for reading while a copy into it is unfinished",
        "Wait for a fence that is signalled after the copy";
    NeverWritten = "never-written":
        "memory is read that nothing has written",
        "Fill it first: a recycled tile or heap can hold anything";
    AliasNotInherited = "alias-not-inherited":
        "data is read that was written through a resource which this one cannot inherit from",
        "Write it through this resource first, or give both the same description";
    TileWrittenTwice = "tile-written-twice":
        "one copy writes the same heap tile through two mappings",
        "Map the destination's tiles to different heap tiles, or split the copy";
    OverlapThroughMappings = "overlap-through-mappings":
        "a copy's source and destination share memory",
        "Copy by way of other memory";
    BrokenNoHazard = "broken-no-hazard":
        "NO_HAZARD was promised for memory that unfinished work uses",
        "Wait for that work, or leave the flag out";
    SharedCacheLine = "shared-cache-line":
        "a placed resource shares a cache line with its neighbour, and the cache is not coherent",
        "Place resources at multiples of the cache line";
    WaitNeverSatisfied = "wait-never-satisfied":
        "a queue waits for a fence value that nothing can signal",
        "Signal the fence before dropping it or blocking";
    LiveObject = "live-object":
        "an object is still alive at shutdown",
        "Drop every handle and mapping, and let the queues finish";
}

/// What a finding is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Subject {
    /// A resource, with its label, which is empty if it has none.
    Resource { id: ResourceId, label: &'static str },
    /// A heap.
    Heap(HeapId),
    /// A queue's wait for `target` on a fence that is at `value`.
    Wait { target: u64, value: u64 },
    /// Some records of a table.
    Records { table: Table, count: u32 },
}

/// One case of misuse. It displays as a full message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its kind.
    pub id: FindingId,
    /// What it is about.
    pub subject: Subject,
    /// The bytes in question, from the start of the resource's memory. Empty if there are none.
    pub bytes: Range<u64>,
}

impl Finding {
    /// The number of the tile in question, if the bytes are exactly one.
    pub fn tile(&self) -> Option<u32> {
        let Range { start, end } = self.bytes;
        (start % TILE_SIZE == 0 && end - start == TILE_SIZE).then_some((start / TILE_SIZE) as u32)
    }

    /// The message, with `label` in place of the resource's own.
    pub fn display_with<'a>(&'a self, label: &'a str) -> impl fmt::Display + 'a {
        Labelled(self, label)
    }
}

struct Labelled<'a>(&'a Finding, &'a str);

impl fmt::Display for Labelled<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(finding, label) = *self;
        write!(f, "[{}] ", finding.id.name())?;
        match finding.subject {
            Subject::Resource { id, .. } if label.is_empty() => write!(f, "resource {}", id.0),
            Subject::Resource { .. } => write!(f, "resource {label:?}"),
            Subject::Heap(id) => write!(f, "heap {}", id.0),
            Subject::Wait { target, value } => {
                write!(f, "wait for {target} on a fence at {value}")
            }
            Subject::Records { table, count } => write!(f, "{count} in the {table:?} table"),
        }?;
        if !finding.bytes.is_empty() {
            write!(f, ", bytes {:?}", finding.bytes)?;
        }
        if let Some(tile) = finding.tile() {
            write!(f, " (tile {tile})")?;
        }
        write!(f, ": {}. {}.", finding.id.problem(), finding.id.fix())
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = if let Subject::Resource { label, .. } = self.subject { label } else { "" };
        self.display_with(label).fmt(f)
    }
}
