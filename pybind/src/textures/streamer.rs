//! `Streamer`, which lends the core's streamer as much storage as it needs.

use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, TryLockError};
use std::thread::{self, ThreadId};

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use pyo3::{PyTraverseError, PyVisit};
use tilemem::streaming::{self, Counts, PoolSlot, Settings, TextureId, TextureSlot, TileSlot};
use tilemem::{HeapType, ResourceId, Rule, TILE_SIZE};

use super::Texture;
use super::source::{Sources, TextureSource};
use crate::context::{BRIEF, Context, UNBOUNDED, lock};
use crate::convert::{U32, U64, call_python, check_room};
use crate::device::{Device, Fence, Heap, Queue, Resource, regions};
use crate::error::{Error, Result};

type Object<'py> = Bound<'py, PyAny>;

/// Slots that the core's streamer borrows. This must be dropped after its borrow has ended.
struct Lent<T>(NonNull<[T]>);

// SAFETY: it owns its slots, as a `Box` does.
unsafe impl<T: Send> Send for Lent<T> {}

impl<T> Lent<T> {
    fn new(len: usize, slot: impl FnMut() -> T) -> Result<(Self, &'static mut [T])> {
        check_room((len as u64).saturating_mul(size_of::<T>() as u64))?;
        let slots: Box<[T]> = std::iter::repeat_with(slot).take(len).collect();
        let mut slots = NonNull::from(Box::leak(slots));
        // SAFETY: this is the only reference, and the slots live until `Self` is dropped.
        Ok((Self(slots), unsafe { slots.as_mut() }))
    }
}

impl<T> Drop for Lent<T> {
    fn drop(&mut self) {
        // SAFETY: they came from a `Box`, and the streamer is gone or has given them back.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// Fields are dropped in order, each before what it borrows.
struct State {
    streamer: streaming::Streamer<'static, 'static>,
    texture_slots: Lent<TextureSlot<'static, 'static>>,
    _pool_slots: Lent<PoolSlot>,
    textures: HashMap<ResourceId, (TextureId, Lent<TileSlot>)>,
    sources: Vec<Option<TextureSource>>,
}

impl State {
    fn id(&self, resource: &Resource) -> Result<TextureId> {
        Ok(self.textures.get(&resource.resource.id()).ok_or(Rule::NotStreamed)?.0)
    }

    fn make_room_for_a_texture(&mut self) -> Result {
        if self.textures.len() == self.sources.len() {
            let (lent, slots) = Lent::new((2 * self.sources.len()).max(4), || TextureSlot::EMPTY)?;
            self.sources.resize_with(slots.len(), || None);
            self.streamer.grow(slots)?;
            self.texture_slots = lent;
        }
        Ok(())
    }
}

/// Keeps the tiles that are asked for resident, out of one pool.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Streamer {
    state: Mutex<State>,
    /// The thread that is in `update`, whose sources must not wait for the state.
    updating: Mutex<Option<ThreadId>>,
    /// Calls that may lock the state without the GIL. It cannot change during a garbage collection.
    calls: AtomicUsize,
    pool: tilemem::Heap<'static>,
    context: Context,
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Streamer {
    #[new]
    #[pyo3(signature = (device, pool, *, loads_per_frame=U32(256), upload_tiles=None, queue=None, frame_fence=None))]
    #[pyo3(
        text_signature = "(device, pool, *, loads_per_frame=256, upload_tiles=None, queue=None, frame_fence=None)"
    )]
    fn new(
        py: Python<'_>,
        device: &Device,
        pool: &Object,
        loads_per_frame: U32,
        upload_tiles: Option<U32>,
        queue: Option<&Queue>,
        frame_fence: Option<&Fence>,
    ) -> Result<Self> {
        let context = device.context.clone();
        if context.recorder().is_some() {
            return Err(Error::invalid("a streamer's calls cannot be recorded"));
        }
        queue.map(|queue| context.check_owns(&queue.context)).transpose()?;
        frame_fence.map(|fence| context.check_owns(&fence.context)).transpose()?;
        let pool = match pool.cast::<Heap>() {
            Ok(heap) => {
                context.check_owns(&heap.get().context).map(|()| heap.get().heap.clone())?
            }
            Err(_) => {
                let size = pool.extract::<U64>()?.0;
                if size < TILE_SIZE {
                    return Err(Error::invalid(format!(
                        "a pool of {size} bytes holds no tile of {TILE_SIZE}"
                    )));
                }
                let size = size - size % TILE_SIZE;
                context.call(py, size, || context.device().create_heap(size, HeapType::Default))?
            }
        };

        let settings = Settings {
            loads_per_frame: loads_per_frame.0,
            upload_tiles: upload_tiles.map(|tiles| tiles.0),
            frame_fence: frame_fence.map(|fence| fence.fence.clone()),
        };
        let queue = queue.map_or(&context.queue, |queue| &queue.queue);
        let (_pool_slots, slots) = Lent::new(pool.tile_count() as usize, || PoolSlot::EMPTY)?;
        let (texture_slots, textures) = Lent::new(0, || TextureSlot::EMPTY)?;
        let streamer =
            streaming::Streamer::new(context.device(), queue, &pool, settings, slots, textures)?;
        let (textures, sources) = Default::default();
        let state = Mutex::new(State { streamer, texture_slots, _pool_slots, textures, sources });
        Ok(Self { state, updating: Mutex::default(), calls: AtomicUsize::new(0), pool, context })
    }

    #[getter]
    fn pool(&self) -> Heap {
        Heap { heap: self.pool.clone(), context: self.context.clone() }
    }

    #[getter]
    fn frame(&self, py: Python<'_>) -> Result<u64> {
        self.with_state(py, BRIEF, |state| Ok(state.streamer.frame()))
    }

    #[getter]
    fn counts<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let (Counts { hits, misses, loads, evictions, failures }, resident) =
            self.with_state(py, BRIEF, |it| {
                Ok((it.streamer.counts(), it.streamer.resident_tiles()))
            })?;
        Ok(call_python(
            py,
            "_records",
            "StreamerCounts",
            (hits, misses, loads, evictions, failures, resident),
        )?)
    }

    #[pyo3(signature = (texture, source, *, layers=None))]
    fn add(&self, texture: &Resource, source: &Object, layers: Option<(U32, U32)>) -> Result {
        self.context.check_owns(&texture.context)?;
        let (py, resource) = (source.py(), &texture.resource);
        let mut source = Some(match source.cast::<Texture>() {
            Ok(source) => {
                source.get().0.check_fits(resource)?;
                TextureSource::Texture(source.clone().unbind())
            }
            Err(_) if source.is_callable() => {
                TextureSource::Callable(source.clone().unbind(), *resource.layout())
            }
            Err(_) => {
                return Err(PyTypeError::new_err("source must be a Texture or a callable").into());
            }
        });
        let all = resource.desc().array_size();
        let layers = layers.map_or(0..all, |(start, end)| start.0..end.0);
        let tiles = (resource.layout().tiling()?.total_tiles / all) as usize
            * layers.len().min(all as usize);

        self.with_state(py, BRIEF, |state| {
            if state.textures.contains_key(&resource.id()) {
                return Err(Rule::AlreadyStreamed.into());
            }
            state.make_room_for_a_texture()?;
            let (lent, slots) = Lent::new(tiles, || TileSlot::EMPTY)?;
            let id = state.streamer.add(resource, layers.clone(), slots)?;
            state.textures.insert(resource.id(), (id, lent));
            state.sources[id.index()] = source.take();
            Ok(())
        })
    }

    fn remove(&self, py: Python<'_>, texture: &Resource) -> Result {
        // The source is dropped once the state is unlocked, as that can run Python code.
        let _source = self.with_texture(py, texture, |state, id| {
            state.streamer.remove(id)?;
            state.textures.remove(&texture.resource.id());
            Ok(state.sources[id.index()].take())
        })?;
        Ok(())
    }

    #[pyo3(signature = (texture, regions=None))]
    fn request(&self, py: Python<'_>, texture: &Resource, regions: Option<&Object>) -> Result<u64> {
        let regions = self::regions(regions, texture)?;
        self.with_texture(py, texture, |state, id| {
            let everything = [state.streamer.region(id)?];
            Ok(state.streamer.request_regions(id, regions.as_deref().unwrap_or(&everything))?)
        })
    }

    fn update<'py>(&self, py: Python<'py>) -> Result<Object<'py>> {
        let (update, interruption) = self.with_state(py, UNBOUNDED, |state| {
            *lock(&self.updating) = Some(thread::current().id());
            let mut sources = Sources::new(&state.sources);
            let update = state.streamer.update(&mut sources);
            *lock(&self.updating) = None;
            Ok((update?, sources.interruption))
        })?;
        if let Some(error) = interruption.map(Error::from).or(update.error) {
            return Err(error);
        }
        let fields = (update.frame, update.loaded, update.evicted, update.deferred);
        Ok(call_python(py, "_records", "StreamerUpdate", fields)?)
    }

    #[pyo3(signature = (texture, layer=U32(0)))]
    #[pyo3(text_signature = "($self, texture, layer=0)")]
    fn residency_map<'py>(
        &self,
        py: Python<'py>,
        texture: &Resource,
        layer: U32,
    ) -> Result<Object<'py>> {
        let layout = texture.resource.layout();
        let [across, down, deep] = layout.subresource_tiling(0)?.map_or([1; 3], |mip| mip.grid.0);
        let mut min_mips = vec![0; (across * down * deep) as usize];
        self.with_texture(py, texture, |state, id| {
            Ok(state.streamer.residency_map(id, layer.0, &mut min_mips)?)
        })?;
        let shape = &[deep, down, across][usize::from(!layout.desc().is_volume())..];
        Ok(call_python(py, "_arrays", "byte_table", (PyBytes::new(py, &min_mips), shape))?)
    }

    fn __repr__(&self) -> String {
        format!("<Streamer: a pool of {} tiles>", self.pool.tile_count())
    }

    /// A source is often a method of the object that owns the streamer.
    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        // The collector traverses twice, and takes a source that only the first time shows for dead.
        if self.calls.load(Ordering::Relaxed) > 0 {
            return Ok(());
        }
        let Ok(state) = self.state.try_lock() else { return Ok(()) };
        state.sources.iter().flatten().try_for_each(|source| match source {
            TextureSource::Callable(source, _) => visit.call(source),
            TextureSource::Texture(_) => Ok(()),
        })
    }

    fn __clear__(&self) {
        let take_all =
            |state: &mut State| Vec::from_iter(state.sources.iter_mut().map(Option::take));
        drop(self.state.try_lock().ok().map(|mut state| take_all(&mut state)));
    }
}

impl Streamer {
    /// Waits for other threads to finish with the state, and runs `call` on it.
    fn with_state<T: Send>(
        &self,
        py: Python<'_>,
        bytes: u64,
        mut call: impl FnMut(&mut State) -> Result<T> + Send,
    ) -> Result<T> {
        self.calls.fetch_add(1, Ordering::Relaxed);
        let result = self.context.call(py, bytes, || match self.state.try_lock() {
            Ok(mut state) => Ok(call(&mut state)),
            Err(TryLockError::Poisoned(state)) => Ok(call(&mut state.into_inner())),
            Err(TryLockError::WouldBlock)
                if *lock(&self.updating) == Some(thread::current().id()) =>
            {
                Ok(Err(Error::invalid_call("a source cannot use the streamer that is calling it")))
            }
            Err(TryLockError::WouldBlock) => Err(tilemem::Error::Busy),
        });
        self.calls.fetch_sub(1, Ordering::Relaxed);
        result?
    }

    fn with_texture<T: Send>(
        &self,
        py: Python<'_>,
        texture: &Resource,
        mut call: impl FnMut(&mut State, TextureId) -> Result<T> + Send,
    ) -> Result<T> {
        self.context.check_owns(&texture.context)?;
        self.with_state(py, BRIEF, |state| state.id(texture).and_then(|id| call(state, id)))
    }
}
