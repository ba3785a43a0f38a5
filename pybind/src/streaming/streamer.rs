//! `Streamer`.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyByteArray;
use pyo3::{PyTraverseError, PyVisit};
use tilemem::streaming::TextureId;
use tilemem::{HeapType, ResourceId, Rule, TILE_SIZE};
use tilemem_host::device;
use tilemem_host::streaming::{self, Plan, Streamed, StreamerOptions};

use super::arguments::{self, Object, with_feedback};
use super::results::{self, map_array, map_shape, tile_array};
use super::source::{Calling, PythonSource};
use crate::context::{BRIEF, Context, UNBOUNDED, lock};
use crate::convert::{Buffer, U32, U64, call_python};
use crate::device::{Device, Fence, Heap, Queue, Resource};
use crate::error::{Error, Result};

/// Keeps the tiles that are asked for resident, out of one pool that textures share.
///
/// `pool` is a heap, or the size in bytes of a new one. Its work goes to `queue`, by default
/// `device.queue`. With a `frame_fence`, the tiles that were resident in frame n keep their memory
/// until the fence is at least n. With `read_threads`, files and callables are read on up to that
/// many threads, and their tiles arrive in later updates.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Streamer {
    /// `None` once the garbage collector has cleared it.
    state: Mutex<Option<State>>,
    /// The thread that has the state locked, whose sources must not wait for it.
    user: Mutex<Option<ThreadId>>,
    /// Calls that may lock the state without the GIL. It cannot change during a garbage collection.
    calls: AtomicUsize,
    calling: Arc<Calling>,
    pool: device::Heap,
    context: Context,
}

struct State {
    streamer: streaming::Streamer<PythonSource>,
    ids: HashMap<ResourceId, TextureId>,
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Streamer {
    #[new]
    #[pyo3(signature = (device, pool, *, loads_per_frame=U32(256), upload_tiles=None, queue=None, frame_fence=None, read_threads=U32(0)))]
    #[pyo3(
        text_signature = "(device, pool, *, loads_per_frame=256, upload_tiles=None, queue=None, frame_fence=None, read_threads=0)"
    )]
    fn new(
        py: Python<'_>,
        device: &Device,
        pool: &Object,
        loads_per_frame: U32,
        upload_tiles: Option<U32>,
        queue: Option<&Queue>,
        frame_fence: Option<&Fence>,
        read_threads: U32,
    ) -> Result<Self> {
        let context = device.context.clone();
        let pool = match pool.cast::<Heap>() {
            Ok(heap) => {
                context.check_owns(&heap.get().context).map(|()| heap.get().handle().clone())?
            }
            Err(_) => {
                let size = pool.extract::<U64>()?.0;
                if size < TILE_SIZE {
                    return Err(Error::invalid(format!(
                        "a pool of {size} bytes holds no tile of {TILE_SIZE}"
                    )));
                }
                let size = size - size % TILE_SIZE;
                context.call(py, size, || device.handle().create_heap(size, HeapType::Default))?
            }
        };
        let options = StreamerOptions {
            loads_per_frame: loads_per_frame.0,
            upload_tiles: upload_tiles.map(|tiles| tiles.0),
            frame_fence: frame_fence.map(|fence| fence.handle().clone()),
            queue: queue.map(|queue| queue.handle().clone()),
            read_threads: read_threads.0 as usize,
        };
        let streamer = streaming::Streamer::new(&pool, options)?;
        let state = Mutex::new(Some(State { streamer, ids: HashMap::new() }));
        let calling = Arc::new(Calling { is_on_threads: read_threads.0 > 0, ..Calling::default() });
        if calling.is_on_threads {
            super::exit::prepare(py)?;
        }
        let (user, calls) = Default::default();
        Ok(Self { state, user, calls, calling, pool, context })
    }

    /// The heap that holds the resident tiles.
    #[getter]
    fn pool(&self, py: Python<'_>) -> Heap {
        Heap::new(py, &self.context, self.pool.clone())
    }

    /// The frame that requests now belong to. The first is 1.
    #[getter]
    fn frame(&self, py: Python<'_>) -> Result<u64> {
        self.with_state(py, |state| Ok(state.streamer.frame()?))
    }

    /// The hits, misses, loads, evictions and failures so far, and the tiles now resident.
    #[getter]
    fn counts<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let (counts, resident_tiles) =
            self.with_state(py, |it| Ok((it.streamer.counts()?, it.streamer.resident_tiles()?)))?;
        Ok(results::counts(py, counts, resident_tiles)?)
    }

    /// Takes over the mappings of a reserved texture, or of its layers from begin to end.
    ///
    /// A callable source is given a subresource index and a tile's (x, y, z), and returns the
    /// tile's 64 KB as CopyTiles takes them. Given None for the tile, it returns a packed mip.
    /// Returns the number that the texture has in an update's `loads` and `evictions`.
    #[pyo3(signature = (texture, source, *, layers=None))]
    fn add(&self, texture: &Resource, source: &Object, layers: Option<(U32, U32)>) -> Result<u64> {
        self.context.check_owns(&texture.context)?;
        let (py, resource) = (source.py(), &texture.handle());
        let source = PythonSource::new(source, *resource.layout(), &self.calling)?;
        let layers = layers.map_or(0..resource.desc().array_size(), |(start, end)| start.0..end.0);
        self.with_state(py, |State { streamer, ids }| {
            if ids.contains_key(&resource.id()) {
                return Err(Rule::AlreadyStreamed.into());
            }
            let id = streamer.add(resource, layers, source)?;
            ids.insert(resource.id(), id);
            Ok(id.to_bits())
        })
    }

    /// Unmaps a texture and frees its tiles of the pool, once all earlier frames finish.
    fn remove(&self, py: Python<'_>, texture: &Resource) -> Result {
        // The source is dropped once the state is unlocked, as that can run Python code.
        let _source = self.with_texture(py, texture, |state, id| {
            let source = self.context.call(py, BRIEF, || state.streamer.remove(id))?;
            state.ids.remove(&texture.handle().id());
            Ok(source)
        })?;
        Ok(())
    }

    /// Asks for tiles in this frame, or for all, and returns how many are not resident.
    ///
    /// `regions` is as in `Residency.request`.
    #[pyo3(signature = (texture, regions=None))]
    fn request(&self, py: Python<'_>, texture: &Resource, regions: Option<&Object>) -> Result<u64> {
        let tree = self.with_texture(py, texture, |state, id| Ok(state.streamer.tree(id)?))?;
        let regions = arguments::regions(regions, &tree)?;
        self.with_texture(py, texture, |state, id| {
            Ok(state.streamer.request_regions(id, &regions)?)
        })
    }

    /// Asks for tiles by a map of the sampled mips, as `Residency.request_feedback` does.
    #[pyo3(signature = (texture, min_mips, layer=U32(0)))]
    #[pyo3(text_signature = "($self, texture, min_mips, layer=0)")]
    fn request_feedback(&self, texture: &Resource, min_mips: &Object, layer: U32) -> Result<u64> {
        let (py, min_mips) = (min_mips.py(), Buffer::get(min_mips)?);
        self.with_texture(py, texture, |State { streamer, .. }, id| {
            let tree = streamer.tree(id)?;
            with_feedback(&min_mips, &tree, |entries| {
                streamer.request_feedback(id, layer.0, entries)
            })
        })
    }

    /// Ends the frame, and loads what it asked for, coarse mips first. It never waits.
    ///
    /// If a source fails, that tile stays unmapped, the others load, and then its error is raised.
    fn update<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let streamed = self
            .with_state(py, |state| self.context.call(py, UNBOUNDED, || state.streamer.update()));
        let interruption = lock(&self.calling.interruption).take();
        interruption.map_or(Ok(()), Err)?;
        let Streamed { done: Plan { frame, evictions, loads, deferred }, pending, error, .. } =
            streamed?;
        error.map_or(Ok(()), Err)?;
        let counts = (frame, loads.len(), evictions.len(), deferred);
        let lists = (tile_array(py, &loads)?, tile_array(py, &evictions)?);
        Ok(call_python(py, "_streaming", "streamer_update", (counts, lists, pending))?)
    }

    /// For each tile of mip 0, the finest resident mip there, or the mip count if none is.
    #[pyo3(signature = (texture, layer=U32(0)))]
    #[pyo3(text_signature = "($self, texture, layer=0)")]
    fn residency_map<'py>(
        &self,
        py: Python<'py>,
        texture: &Resource,
        layer: U32,
    ) -> Result<Object<'py>> {
        let (shape, bytes) = self.with_texture(py, texture, |State { streamer, .. }, id| {
            let bytes =
                streamer.with_residency_map(id, layer.0, |map| PyByteArray::new(py, map))?;
            Ok((map_shape(&streamer.tree(id)?), bytes))
        })?;
        Ok(map_array(&shape, bytes)?)
    }

    fn __repr__(&self) -> String {
        format!("<Streamer: a pool of {} tiles>", self.pool.tile_count())
    }

    /// A source is often a method of the object that owns the streamer.
    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        self.context.traverse(&visit)?;
        // The collector traverses twice, and takes a source that only the first time shows for dead.
        if self.calls.load(Ordering::Relaxed) > 0 {
            return Ok(());
        }
        let Ok(state) = self.state.try_lock() else { return Ok(()) };
        let sources = state.iter().flat_map(|state| state.streamer.idle_sources());
        sources.filter_map(PythonSource::function).try_for_each(|function| visit.call(function))
    }

    fn __clear__(&self) {
        drop(self.state.try_lock().ok().and_then(|mut state| state.take()));
    }
}

impl Streamer {
    /// Waits for other threads to finish with the state, and runs `call` on it.
    fn with_state<T>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        let this_thread = Some(thread::current().id());
        if *lock(&self.user) == this_thread {
            return Err(Error::invalid_call("a source cannot use the streamer that is calling it"));
        }
        self.calls.fetch_add(1, Ordering::Relaxed);
        let mut state = self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
        *lock(&self.user) = this_thread;
        let collected = || Error::invalid_call("the streamer has been collected");
        let result = state.as_mut().ok_or_else(collected).and_then(call);
        *lock(&self.user) = None;
        drop(state);
        self.calls.fetch_sub(1, Ordering::Relaxed);
        result
    }

    fn with_texture<T>(
        &self,
        py: Python<'_>,
        texture: &Resource,
        call: impl FnOnce(&mut State, TextureId) -> Result<T>,
    ) -> Result<T> {
        self.context.check_owns(&texture.context)?;
        self.with_state(py, |state| {
            let id = *state.ids.get(&texture.handle().id()).ok_or(Rule::NotStreamed)?;
            call(state, id)
        })
    }
}
