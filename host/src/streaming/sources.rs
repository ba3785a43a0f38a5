//! The sources of a streamer's textures, as the one source that the core asks.

use std::sync::Arc;

use tilemem::streaming::{Fetch, Part, Source, TextureId};
use tilemem::{Pitch, ResourceLayout};

use super::readers::{Fetched, Readers};
use crate::device::Resource;

/// The texels of one texture, which any thread can read. See [`Source`] for the calls.
pub trait TextureSource: Send + Sync + 'static {
    /// Why a part could not be read, or a texture not be added.
    type Error: From<tilemem::Error> + Send + 'static;

    /// Fills `out` with a part.
    fn read(&self, part: &Part, out: &mut [u8]) -> Result<(), Self::Error>;

    /// The most tiles to read in one call.
    fn longest_run(&self) -> u32 {
        u32::MAX
    }

    /// The texels of a part as one box, if they are in memory. Such a source needs no thread.
    fn in_memory(&self, _part: &Part) -> Option<(&[u8], Pitch)> {
        None
    }

    /// Checks that it has the texels for a resource.
    fn check_fits(&self, _resource: &Resource) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[cfg(feature = "files")]
impl TextureSource for crate::files::Texture {
    type Error = crate::files::FileError;

    fn read(&self, part: &Part, out: &mut [u8]) -> Result<(), Self::Error> {
        self.read_part(part, out)
    }

    fn longest_run(&self) -> u32 {
        self.longest_run()
    }

    fn in_memory(&self, part: &Part) -> Option<(&[u8], Pitch)> {
        self.in_memory(part)
    }

    fn check_fits(&self, resource: &Resource) -> Result<(), Self::Error> {
        resource.with(|_, resource| Ok(self.check_fits(resource)))?
    }
}

struct Entry<S> {
    source: Arc<S>,
    layout: ResourceLayout,
    is_slow: bool,
    longest_run: u32,
}

pub(super) struct Sources<S: TextureSource> {
    /// By the index of the texture's id.
    entries: Vec<Option<Entry<S>>>,
    readers: Readers<S>,
    /// What [`Source::finished`] gave last, which is what a slow texture is then read from.
    delivery: Option<Fetched<S::Error>>,
}

impl<S: TextureSource> Sources<S> {
    pub fn new(read_threads: usize) -> Self {
        Self { entries: Vec::new(), readers: Readers::new(read_threads), delivery: None }
    }

    pub fn insert(&mut self, id: TextureId, source: S, layout: ResourceLayout) {
        let first_row = Part::Rows { subresource: 0, rows: 0..1, pitch: u32::MAX };
        let is_in_memory = source.in_memory(&first_row).is_some();
        let is_slow = self.readers.has_threads() && !is_in_memory;
        let longest_run = if is_in_memory { u32::MAX } else { source.longest_run() };
        self.entries.resize_with(self.entries.len().max(id.index() + 1), || None);
        self.entries[id.index()] =
            Some(Entry { source: Arc::new(source), layout, is_slow, longest_run });
    }

    pub fn remove(&mut self, id: TextureId) -> Arc<S> {
        let Some(entry) = self.entries[id.index()].take() else { unreachable!() };
        if entry.is_slow {
            self.readers.cancel(|texture| texture == id);
        }
        entry.source
    }

    pub fn idle(&self) -> impl Iterator<Item = &S> {
        let sources = self.entries.iter().flatten().map(|entry| &entry.source);
        sources.filter(|source| Arc::strong_count(source) == 1).map(Arc::as_ref)
    }

    pub fn check_process(&self) -> tilemem::Result {
        self.readers.check_process()
    }
}

fn entry<S>(entries: &[Option<Entry<S>>], id: TextureId) -> &Entry<S> {
    let Some(entry) = &entries[id.index()] else { unreachable!() };
    entry
}

impl<S: TextureSource> Source for Sources<S> {
    type Error = S::Error;

    fn read(&mut self, id: TextureId, part: &Part, out: &mut [u8]) -> Result<(), S::Error> {
        match (entry(&self.entries, id), &mut self.delivery) {
            (Entry { is_slow: true, layout, .. }, Some(fetched)) => fetched.read(layout, part, out),
            (Entry { source, .. }, _) => source.read(part, out),
        }
    }

    fn longest_run(&self, id: TextureId) -> u32 {
        entry(&self.entries, id).longest_run
    }

    fn in_memory(&mut self, id: TextureId, part: &Part) -> Option<(&[u8], Pitch)> {
        match (entry(&self.entries, id), &self.delivery) {
            (Entry { is_slow: true, layout, .. }, Some(fetched)) => fetched.texels(layout, part),
            (Entry { source, .. }, _) => source.in_memory(part),
        }
    }

    fn is_slow(&self, id: TextureId) -> bool {
        entry(&self.entries, id).is_slow
    }

    fn start(&mut self, fetch: Fetch) {
        let Entry { source, layout, .. } = entry(&self.entries, fetch.texture);
        self.readers.start(fetch, source.clone(), *layout);
    }

    fn finished(&mut self) -> Option<Fetch> {
        self.delivery = self.readers.finished();
        self.delivery.as_ref().map(|fetched| fetched.fetch)
    }
}
