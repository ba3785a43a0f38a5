//! Resource states. Commands take effect in order, so states are not tracked. A state that could
//! never be right is refused, as Direct3D's runtime refuses it.

use tilemem::{HeapType, ResourceDesc, ResourceFlags};

use crate::com::Unknown;
use crate::error::{Error, Result, require};
use crate::resource::Resource;
use crate::sys::*;

const WRITING: D3D12_RESOURCE_STATES = D3D12_RESOURCE_STATE_RENDER_TARGET
    | D3D12_RESOURCE_STATE_UNORDERED_ACCESS
    | D3D12_RESOURCE_STATE_DEPTH_WRITE
    | D3D12_RESOURCE_STATE_STREAM_OUT
    | D3D12_RESOURCE_STATE_COPY_DEST
    | D3D12_RESOURCE_STATE_RESOLVE_DEST;

/// How a resource starts: in the terms of the older barriers, or of the enhanced ones.
#[derive(Clone, Copy)]
pub enum Initial {
    State(D3D12_RESOURCE_STATES),
    Layout(D3D12_BARRIER_LAYOUT),
}

impl Initial {
    /// `heap_type` is `None` for a reserved resource.
    pub fn check(self, desc: &ResourceDesc, heap_type: Option<HeapType>) -> Result {
        let state = match self {
            Self::State(state) => state,
            Self::Layout(layout) => {
                let is_right = !desc.is_buffer() || layout == D3D12_BARRIER_LAYOUT_UNDEFINED;
                return require(is_right, "a buffer's initial layout must be UNDEFINED");
            }
        };
        check_state(state)?;
        let is_target = desc.flags.unwrap_or_default().contains(ResourceFlags::ALLOW_RENDER_TARGET);
        require(
            state != D3D12_RESOURCE_STATE_RENDER_TARGET || is_target,
            "the state RENDER_TARGET needs ALLOW_RENDER_TARGET",
        )?;
        match heap_type {
            Some(HeapType::Upload) => require(
                state & WRITING == 0,
                "a resource on an upload heap starts in COMMON or a reading state",
            ),
            Some(HeapType::Readback) => require(
                state & !(D3D12_RESOURCE_STATE_COPY_DEST | D3D12_RESOURCE_STATE_RESOLVE_DEST) == 0,
                "a resource on a readback heap starts in COMMON or COPY_DEST",
            ),
            _ => Ok(()),
        }
    }
}

pub fn check_barrier(barrier: &D3D12_RESOURCE_BARRIER) -> Result {
    match barrier.Type {
        D3D12_RESOURCE_BARRIER_TYPE_TRANSITION => {
            // SAFETY: the type says which member is set, and it points to an object.
            let (transition, resource) = unsafe {
                (barrier.Anonymous.Transition, Unknown::new(barrier.Anonymous.Transition.pResource))
            };
            resource.get::<Resource>()?;
            check_state(transition.StateBefore).and(check_state(transition.StateAfter))
        }
        D3D12_RESOURCE_BARRIER_TYPE_ALIASING | D3D12_RESOURCE_BARRIER_TYPE_UAV => Ok(()),
        _ => Err(Error::Invalid("the barrier's type is unknown")),
    }
}

fn check_state(state: D3D12_RESOURCE_STATES) -> Result {
    let is_valid = state & WRITING == 0 || state.is_power_of_two();
    require(is_valid, "a writing state cannot be combined with another state")
}
