//! A device's messages: the calls that it refused, and what the core's debug layer found.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard};

use tilemem::debug::FindingId;
use tilemem_host::device as host;

use super::filter::{Filters, Kind, Kinds};
use crate::com::lock;
use crate::error::{Error, Result, print};
use crate::sys::*;

#[derive(Default)]
pub struct Messages {
    log: Mutex<Log>,
    findings_seen: Mutex<usize>,
}

#[derive(Default)]
pub struct Log {
    /// Each text ends with a zero.
    pub stored: VecDeque<(Kind, String)>,
    /// `None` is Direct3D's default.
    pub limit: Option<u64>,
    pub storage: Filters,
    pub retrieval: Filters,
    pub allowed: u64,
    pub denied: u64,
    pub discarded: u64,
    pub is_muted: bool,
    /// Only remembered: a break with no debugger would end the program.
    pub breaks: Kinds,
    pub callbacks: BTreeMap<u32, Callback>,
    pub last_cookie: u32,
}

#[derive(Clone, Copy)]
pub struct Callback {
    pub function: D3D12MessageFunc,
    pub context: *mut c_void,
    pub ignores_filters: bool,
}

// SAFETY: Direct3D calls it on whichever thread causes a message, so the program allows that.
unsafe impl Send for Callback {}

impl Log {
    pub fn limit(&self) -> u64 {
        self.limit.unwrap_or(1024)
    }

    pub fn keep_to_limit(&mut self) {
        let excess = (self.stored.len() as u64).saturating_sub(self.limit());
        self.stored.drain(..excess as usize);
        self.discarded += excess;
    }

    pub fn retrievable(&self) -> impl Iterator<Item = &(Kind, String)> {
        self.stored.iter().filter(|message| self.retrieval.pass(message.0))
    }
}

impl Messages {
    pub fn log(&self) -> MutexGuard<'_, Log> {
        lock(&self.log)
    }

    pub fn add_error(&self, method: &str, error: Error) {
        let kind = [
            D3D12_MESSAGE_CATEGORY_EXECUTION,
            D3D12_MESSAGE_SEVERITY_ERROR,
            D3D12_MESSAGE_ID_UNKNOWN,
        ];
        // What is unsupported has been printed, once.
        self.add(kind, &format!("{method}: {error}"), !matches!(error, Error::Unsupported));
    }

    pub fn add_findings(&self, device: &host::Device) -> Result {
        let mut seen = lock(&self.findings_seen);
        let findings = device.findings(*seen)?;
        *seen += findings.len();
        drop(seen);
        for finding in findings {
            let severity = match finding.details.id {
                // These have a defined result on Windows, where new heaps are zeroed too.
                FindingId::ReadOfWriteCombined | FindingId::NeverWritten => {
                    D3D12_MESSAGE_SEVERITY_WARNING
                }
                _ => D3D12_MESSAGE_SEVERITY_ERROR,
            };
            let category = D3D12_MESSAGE_CATEGORY_RESOURCE_MANIPULATION;
            self.add([category, severity, D3D12_MESSAGE_ID_UNKNOWN], &finding.to_string(), true);
        }
        Ok(())
    }

    pub fn add(&self, kind: Kind, text: &str, is_printed: bool) {
        let (mut log, terminated) = (self.log(), format!("{text}\0"));
        let passes = log.storage.pass(kind);
        if passes {
            log.allowed += 1;
            log.stored.push_back((kind, terminated.clone()));
            log.keep_to_limit();
            if is_printed && !log.is_muted {
                print(text);
            }
        } else {
            log.denied += 1;
        }
        // A callback may call the device, so the lock goes first.
        let callbacks: Vec<_> = log.callbacks.values().copied().collect();
        drop(log);
        for Callback { function, context, ignores_filters } in callbacks {
            if let Some(function) = function.filter(|_| passes || ignores_filters) {
                // SAFETY: the program registered the function with this context.
                unsafe { function(kind[0], kind[1], kind[2], terminated.as_ptr(), context) };
            }
        }
    }
}
