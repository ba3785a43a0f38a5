//! The device under random calls, full tables and many threads.

#[path = "../common/mod.rs"]
mod common;
#[path = "../model/mod.rs"]
mod model;
#[path = "../common/rig.rs"]
mod rig;

mod churn;
mod claims;
mod exhaustion;
mod random_calls;
mod threads;
