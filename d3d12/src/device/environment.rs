//! The environment variables, through which an unmodified program's device is set up.

use std::env;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use tilemem::Tier;
use tilemem_host::device::{Device, Options};

use crate::debug::Switch;

/// The error is a message for the user.
pub fn create_device() -> Result<Device, String> {
    let tiers = [("1", Tier::One), ("2", Tier::Two), ("3", Tier::Three), ("4", Tier::Four)];
    let mut options = Options::default();
    options.capabilities.tier =
        choice("TILEMEM_TIER", &tiers)?.unwrap_or(options.capabilities.tier);
    options.debug =
        choice("TILEMEM_DEBUG", &[("0", false), ("1", true)])?.unwrap_or(Switch::is_on());
    options.record = variable("TILEMEM_RECORD").map(|path| numbered(path.into()));
    Device::with_options(options).map_err(|error| error.to_string())
}

fn variable(name: &str) -> Option<std::ffi::OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn choice<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<Option<T>, String> {
    let Some(value) = variable(name) else { return Ok(None) };
    let found = choices.iter().find(|choice| value == choice.0).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("{name} is {value:?}, but must be one of {}", names.join(", "))
    })?;
    Ok(Some(found.1))
}

/// `calls.json` for the process's first device, `calls.2.json` for its second, and so on.
fn numbered(path: PathBuf) -> PathBuf {
    static DEVICES: AtomicU32 = AtomicU32::new(1);
    match (DEVICES.fetch_add(1, Ordering::Relaxed), path.extension()) {
        (1, _) => path,
        (number, Some(ending)) => path.with_extension(format!("{number}.{}", ending.display())),
        (number, None) => path.with_extension(number.to_string()),
    }
}
