//! What a driver needs to put hardware behind a device.
//!
//! | To | Use | Test it with |
//! |---|---|---|
//! | have a DMA controller run the queues' copies | [`CopyEngine`] | [`SimulatedEngine`] |
//! | keep an MMU in step with the tile mappings | [`PageTableSink`] | [`SimulatedMmu`] |
//! | run a transfer of your own | [`Loan`] and its [`Segment`]s | [`SimulatedCache`](crate::platform::SimulatedCache) |

mod engine;
mod loan;
mod segments;
mod simulated;
mod sink;

pub use engine::{CopyEngine, Piece, Progress, Run, TileBox};
pub(crate) use loan::Subject as LoanSubject;
pub use loan::{Direction, DmaBuffer, FromDevice, Loan, ToDevice};
pub use segments::{Segment, Segments};
pub use simulated::{SimulatedEngine, SimulatedMmu};
pub(crate) use sink::Announcer;
pub use sink::PageTableSink;
