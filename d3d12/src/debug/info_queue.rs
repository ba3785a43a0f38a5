//! `ID3D12InfoQueue`.

use std::sync::MutexGuard;

use super::Messages;
use super::filter::Filter;
use super::messages::{Callback, Log};
use crate::com::{Class, In, Interfaces, Object, Out, Request, Unknown};
use crate::error::{Error, Result, require};
use crate::sys::*;

/// An interface of the device that is an object of its own, as it has another table of functions.
pub struct InfoQueue;

impl Interfaces for InfoQueue {
    type Vtable = ID3D12InfoQueue1::Vtable;
    /// Without `IUnknown`, which must be the device's.
    const IIDS: &[GUID] = &[IID_ID3D12InfoQueue, IID_ID3D12InfoQueue1];

    fn vtable() -> &'static Self::Vtable {
        static VTABLE: ID3D12InfoQueue1::Vtable = ID3D12InfoQueue1::vtable::<InfoQueue>();
        &VTABLE
    }
}

impl Class for InfoQueue {
    fn query_other(queue: &Object<Self>, request: Request) -> Result {
        queue.GetDevice(request)
    }
}

impl Object<InfoQueue> {
    fn messages(&self) -> &Messages {
        self.parent().messages.as_ref().expect("only the debug layer gives this interface")
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.messages().log()
    }

    fn change(&self, change: impl FnOnce(&mut Log)) -> Result {
        change(&mut self.log());
        Ok(())
    }
}

/// The methods of one of the two stacks of filters.
macro_rules! filter_methods {
    ($stack:ident: $add:ident $clear:ident $push_empty:ident $push_copy:ident $push:ident $pop:ident $size:ident) => {
        fn $add(&self, entries: In<D3D12_INFO_QUEUE_FILTER>) -> Result {
            let stack = &mut self.log().$stack;
            stack.top().with(entries).map(|filter| stack.replace_top(filter))
        }

        fn $clear(&self) -> Result {
            self.change(|log| log.$stack.replace_top(Filter::default()))
        }

        fn $push_empty(&self) -> Result {
            self.change(|log| log.$stack.0.push(Filter::default()))
        }

        fn $push_copy(&self) -> Result {
            self.change(|log| log.$stack.0.push(log.$stack.top()))
        }

        fn $push(&self, entries: In<D3D12_INFO_QUEUE_FILTER>) -> Result {
            Filter::default().with(entries).map(|filter| self.log().$stack.0.push(filter))
        }

        fn $pop(&self) -> Result {
            self.change(|log| _ = log.$stack.0.pop())
        }

        fn $size(&self) -> Result<u32> {
            Ok(self.log().$stack.0.len() as u32)
        }
    };
}

/// The methods for one part of a message's kind.
macro_rules! break_methods {
    ($part:literal: $set:ident $get:ident) => {
        fn $set(&self, value: i32, is_on: BOOL) -> Result {
            self.change(|log| match is_on {
                0 => _ = log.breaks[$part].remove(&value),
                _ => _ = log.breaks[$part].insert(value),
            })
        }

        fn $get(&self, value: i32) -> Result<BOOL> {
            Ok(self.log().breaks[$part].contains(&value).into())
        }
    };
}

impl ID3D12InfoQueue1::Methods for Object<InfoQueue> {
    filter_methods!(storage: AddStorageFilterEntries ClearStorageFilter PushEmptyStorageFilter
        PushCopyOfStorageFilter PushStorageFilter PopStorageFilter GetStorageFilterStackSize);
    filter_methods!(retrieval: AddRetrievalFilterEntries ClearRetrievalFilter
        PushEmptyRetrievalFilter PushCopyOfRetrievalFilter PushRetrievalFilter PopRetrievalFilter
        GetRetrievalFilterStackSize);
    break_methods!(0: SetBreakOnCategory GetBreakOnCategory);
    break_methods!(1: SetBreakOnSeverity GetBreakOnSeverity);
    break_methods!(2: SetBreakOnID GetBreakOnID);

    /// The text follows the structure in the caller's buffer.
    fn GetMessage(&self, index: u64, out: Out<D3D12_MESSAGE>, size: Out<usize>) -> Result {
        let log = self.log();
        let found = usize::try_from(index).ok().and_then(|index| log.retrievable().nth(index));
        let (kind, text) = found.ok_or(Error::Answer(E_INVALIDARG))?;
        let needed = size_of::<D3D12_MESSAGE>() + text.len();
        if out.is_null() {
            return size.set(needed);
        }
        // SAFETY: with a buffer, its size is given.
        let room = unsafe { size.get() }?;
        size.set(needed)?;
        if room < needed {
            return Err(Error::Answer(DXGI_ERROR_MORE_DATA));
        }
        let ([Category, Severity, ID], start) = (*kind, out.as_ptr().wrapping_add(1).cast::<u8>());
        // SAFETY: the buffer has room.
        unsafe { start.copy_from(text.as_ptr(), text.len()) };
        let (pDescription, DescriptionByteLength) = (start.cast_const().cast(), text.len());
        out.set(D3D12_MESSAGE { Category, Severity, ID, pDescription, DescriptionByteLength })
    }

    fn AddMessage(&self, category: i32, severity: i32, id: i32, text: In<u8>) -> Result {
        // SAFETY: the argument is a string.
        let text = String::from_utf8_lossy(unsafe { text.string() }?);
        self.messages().add([category, severity, id], text.trim_end_matches('\0'), true);
        Ok(())
    }

    fn AddApplicationMessage(&self, severity: i32, text: In<u8>) -> Result {
        let category = D3D12_MESSAGE_CATEGORY_APPLICATION_DEFINED;
        self.AddMessage(category, severity, D3D12_MESSAGE_ID_STRING_FROM_APPLICATION, text)
    }

    fn ClearStoredMessages(&self) -> Result {
        self.change(|log| log.stored.clear())
    }

    fn SetMessageCountLimit(&self, limit: u64) -> Result {
        self.change(|log| {
            log.limit = Some(limit);
            log.keep_to_limit();
        })
    }

    fn GetMessageCountLimit(&self) -> Result<u64> {
        Ok(self.log().limit())
    }

    fn GetNumStoredMessages(&self) -> Result<u64> {
        Ok(self.log().stored.len() as u64)
    }

    fn GetNumStoredMessagesAllowedByRetrievalFilter(&self) -> Result<u64> {
        Ok(self.log().retrievable().count() as u64)
    }

    fn GetNumMessagesAllowedByStorageFilter(&self) -> Result<u64> {
        Ok(self.log().allowed)
    }

    fn GetNumMessagesDeniedByStorageFilter(&self) -> Result<u64> {
        Ok(self.log().denied)
    }

    fn GetNumMessagesDiscardedByMessageCountLimit(&self) -> Result<u64> {
        Ok(self.log().discarded)
    }

    fn SetMuteDebugOutput(&self, is_muted: BOOL) -> Result {
        self.change(|log| log.is_muted = is_muted != 0)
    }

    fn GetMuteDebugOutput(&self) -> Result<BOOL> {
        Ok(self.log().is_muted.into())
    }

    fn RegisterMessageCallback(
        &self,
        function: D3D12MessageFunc,
        flags: D3D12_MESSAGE_CALLBACK_FLAGS,
        context: Unknown,
        cookie: Out<u32>,
    ) -> Result {
        let mut log = self.log();
        let next = log.last_cookie + 1;
        function.ok_or(Error::NULL).and_then(|_| cookie.set(next))?;
        let ignores_filters = flags & D3D12_MESSAGE_CALLBACK_IGNORE_FILTERS != 0;
        log.callbacks
            .insert(next, Callback { function, context: context.as_ptr(), ignores_filters });
        log.last_cookie = next;
        Ok(())
    }

    fn UnregisterMessageCallback(&self, cookie: u32) -> Result {
        require(self.log().callbacks.remove(&cookie).is_some(), "no callback has that cookie")
    }
}
