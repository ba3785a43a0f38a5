//! The finding about placed resources that share a cache line.

use core::ops::Range;

use super::shadow::Shadow;
use super::{FindingId, Layer, notes};
use crate::device::{Resource, ResourceKind};
use crate::memory::{Entry, Tree, Value};

/// The starts and ends of a heap's resources that lie inside a cache line. The key says whether it
/// is an end, its address, and the resource's id.
pub(super) struct Edges<'d>(Tree<'d, (bool, usize, u32), Edge>);

struct Edge;

impl Value for Edge {}

impl Edges<'_> {
    pub fn new() -> Self {
        Self(Tree::new())
    }

    pub fn forget(shadow: &Shadow, id: u32, addresses: &Range<usize>) {
        for key in [(false, addresses.start, id), (true, addresses.end, id)] {
            let entry = shadow.edges().0.remove(key);
            drop(entry);
        }
    }

    fn has_any(&mut self, is_end: bool, within: Range<usize>) -> bool {
        let first = self.0.first_from((is_end, within.start, 0));
        first.is_some_and(|((kind, address, _), _)| kind == is_end && address < within.end)
    }
}

impl Layer<'_> {
    pub(super) fn placed(self, resource: &Resource) {
        let is_checked = resource.0.is_cached && resource.kind() == ResourceKind::Placed;
        let Some(range) = resource.heap_range().filter(|_| is_checked) else { return };
        let Some(shadow) = notes::of_heap(&range.heap) else { return };
        let line = resource.0.device.platform().cache_line();
        let (Range { start, end }, len) = (range.memory.addresses(), range.memory.len());

        let follows_one = shadow.edges().has_any(true, start - start % line + 1..start + 1);
        let precedes_one = shadow.edges().has_any(false, end..end.next_multiple_of(line));
        for (is_end, address) in [(false, start), (true, end)] {
            let key = (is_end, address, resource.id().0);
            if address % line != 0
                && let Ok(entry) = resource.0.pools().own(Entry::new(key, Edge))
            {
                shadow.edges().0.insert(entry);
            }
        }
        if follows_one {
            let shared = len.min(line - start % line);
            self.report(FindingId::SharedCacheLine, resource, 0..shared as u64);
        }
        if precedes_one {
            let shared = len.saturating_sub(end % line);
            self.report(FindingId::SharedCacheLine, resource, shared as u64..len as u64);
        }
    }
}
