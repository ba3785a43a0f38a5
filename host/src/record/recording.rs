//! Reading a recording, so that whatever is wrong with it is named by its op and key.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt::{self, Debug, Display};
use std::path::Path;
use std::{fs, io};

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;
use tilemem::{Capabilities, MSAA_ALIGNMENT, Pattern, Tier};

use super::VERSION;
use super::op::Op;
use super::player::{Player, stand_in};
use super::structures::{Bool, HResult, LentMemory};
use super::tilings::Case;
use super::version_1::Version1;
use crate::device::{CreateError, Device, Finding, Memory, Options};

/// Why a recording did not replay.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file cannot be read.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is not a recording that can be run. The message names the op and the key.
    #[error("{0}")]
    Malformed(String),
    /// A result differs from the recorded one. The message names the op.
    #[error("{0}")]
    Mismatch(String),
    /// The device that the file describes cannot be made.
    #[error(transparent)]
    Device(#[from] CreateError),
}

/// Replays a recording, or checks a table of tilings, and returns how many steps it has.
pub fn replay_file(path: impl AsRef<Path>) -> Result<usize, ReplayError> {
    let recording = Recording::open(path)?;
    recording.replay(recording.options()?)
}

/// A recording or a table of tilings, read from its file.
pub struct Recording {
    version: u32,
    device: Option<DeviceKeys>,
    /// Each with what messages call it, such as `op 7 (map)`.
    steps: Vec<(String, Step)>,
}

enum Step {
    Op(Op, HResult),
    Case(Case),
}

impl Recording {
    /// Reads the file, which may be in UTF-8 or UTF-16.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReplayError> {
        let bytes = fs::read(path)?;
        let not_json = |error| ReplayError::Malformed(format!("not a JSON object: {error}"));
        let text = as_utf8(&bytes);
        let keys: HashMap<String, &RawValue> = match serde_json::from_slice(&text) {
            Err(error) if error.is_data() => return Err(Fault::not_an_object().at("the file")),
            keys => keys.map_err(not_json)?,
        };
        let value = |raw: &RawValue| serde_json::from_str::<Value>(raw.get()).map_err(not_json);

        #[derive(Deserialize)]
        struct Header {
            version: Option<u32>,
            device: Option<DeviceKeys>,
        }
        let mut header = Value::Null;
        for key in ["version", "device"] {
            header[key] = keys.get(key).map_or(Ok(Value::Null), |raw| value(raw))?;
        }
        if let Some(version) = header["version"].as_u64().filter(|&it| it > VERSION.into()) {
            let problem = format!("format version {version} needs a newer tilemem");
            return Err(ReplayError::Malformed(problem));
        }
        let Header { version, device } = parse(&header).map_err(|fault| fault.at("the file"))?;

        let is_table = keys.contains_key("cases");
        let (key, noun, name_key) =
            if is_table { ("cases", "case", "name") } else { ("ops", "op", "op") };
        let list = required(key, keys.get(key)).and_then(|list| {
            serde_json::from_str::<Vec<&RawValue>>(list.get())
                .map_err(|_| Fault::key(key, "must be a list"))
        });
        let step = |(index, raw)| {
            let (step, place) = (value(raw)?, format!("{noun} {index}"));
            let name = name_of(&step, name_key).map_err(|fault| fault.at(&place))?;
            let place = format!("{place} ({name:.80})");
            let step = if is_table { parse(&step).map(Step::Case) } else { parse_op(name, &step) };
            step.map_err(|fault| fault.at(&place)).map(|step| (place, step))
        };
        let list = list.map_err(|fault| fault.at("the file"))?;
        let steps = list.into_iter().enumerate().map(step).collect::<Result<_, _>>()?;
        Ok(Self { version: version.unwrap_or(1), device, steps })
    }

    /// The options of the device that was recorded, or the default ones if the file has none.
    pub fn options(&self) -> Result<Options, ReplayError> {
        let options = self.device.as_ref().map(DeviceKeys::options).transpose();
        let options = options.map_err(|fault| match fault {
            Fault::Refused(error) => Fault::key("device", format!("is wrong: {error}")),
            fault => fault,
        });
        Ok(options.map_err(|fault| fault.at("the file"))?.unwrap_or_default())
    }

    /// Makes the calls on a new device, and returns how many steps there are. It stops at the
    /// first result that differs.
    pub fn replay(&self, options: Options) -> Result<usize, ReplayError> {
        self.start(options)?.try_fold(0, |count, step| step.map(|()| count + 1))
    }

    /// As [`replay`](Self::replay), one step at a time.
    pub fn start(&self, options: Options) -> Result<Replay<'_>, ReplayError> {
        let lent = self.device.as_ref().and_then(|keys| keys.memory.as_ref());
        let version_1 = (self.version == 1).then(|| Version1::new(self.device.as_ref()));
        let player = Player::new(&Device::with_options(options)?, version_1, lent);
        Ok(Replay { steps: self.steps.iter(), player })
    }
}

/// A replay that is under way. Each item is one step.
///
/// It keeps its device to itself, since it reads and writes memory through pointers.
pub struct Replay<'a> {
    steps: std::slice::Iter<'a, (String, Step)>,
    player: Player,
}

impl Replay<'_> {
    /// See [`Device::findings`].
    pub fn findings(&self, skip: usize) -> tilemem::Result<Vec<Finding>> {
        self.player.device.findings(skip)
    }
}

impl Iterator for Replay<'_> {
    type Item = Result<(), ReplayError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (place, step) = self.steps.next()?;
        let result = match step {
            Step::Op(op, recorded) => self.player.play(op, *recorded),
            Step::Case(case) => case.check(&self.player.device),
        };
        Some(result.map_err(|fault| fault.at(place)))
    }
}

impl Debug for Replay<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Replay({} steps left)", self.steps.len())
    }
}

impl Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Recording(version {}, {} steps)", self.version, self.steps.len())
    }
}

/// Windows' editors and shells write a byte-order mark, and UTF-16. JSON starts with ASCII.
fn as_utf8(bytes: &[u8]) -> Cow<'_, [u8]> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] | [0, _, ..] => u16::from_be_bytes,
        [0xEF, 0xBB, 0xBF, text @ ..] | text => return text.into(),
    };
    let units: Vec<u16> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
    String::from_utf16_lossy(units.strip_prefix(&[0xFEFF]).unwrap_or(&units)).into_bytes().into()
}

fn name_of<'a>(step: &'a Value, key: &str) -> Result<&'a str, Fault> {
    let name = required(key, step.as_object().ok_or_else(Fault::not_an_object)?.get(key))?;
    name.as_str().ok_or_else(|| Fault::key(key, "must be a string"))
}

/// With `#[serde(tag = "op")]` an error would not know its key, so the name is handed over as if
/// the step were `{name: step}`.
fn parse_op(name: &str, step: &Value) -> Result<Step, Fault> {
    #[derive(Deserialize)]
    struct Ending {
        #[serde(default)]
        result: HResult,
    }
    let tagged = MapAccessDeserializer::new(MapDeserializer::new([(name, step)].into_iter()));
    Ok(Step::Op(parse_from(tagged, step)?, parse::<Ending>(step)?.result))
}

fn parse<'a, T: Deserialize<'a>>(object: &'a Value) -> Result<T, Fault> {
    parse_from(object, object)
}

/// Puts serde's complaint about `object` in the terms of the file.
fn parse_from<'a, T: Deserialize<'a>>(
    source: impl Deserializer<'a, Error = serde_json::Error>,
    object: &Value,
) -> Result<T, Fault> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let (mut key, mut value) = (String::new(), object);
        for segment in error.path() {
            match segment {
                Segment::Seq { index } => (key, value) = (format!("{key}[{index}]"), &value[index]),
                Segment::Map { key: name } => {
                    (key, value) = (format!("{key}.{name}"), &value[name])
                }
                Segment::Enum { .. } | Segment::Unknown => {}
            }
        }
        let complaint = error.inner().to_string();
        let shown = value.as_str().map_or_else(|| value.to_string(), |text| format!("'{text}'"));
        let problem = match complaint.rsplit_once(", expected ").map(|parts| parts.1) {
            _ if let Some(field) = complaint.strip_prefix("missing field `") => {
                key = format!("{key}.{}", field.trim_end_matches('`'));
                "is missing".into()
            }
            _ if key.is_empty() => return Fault::key("op", "names no known op"),
            Some(wanted) if wanted.starts_with("struct") => "must be an object".into(),
            Some("u32") => format!("has {shown:.40} where an unsigned 32-bit integer belongs"),
            Some("u64") => format!("has {shown:.40} where an unsigned integer belongs"),
            Some(wanted) => format!(
                "has {shown:.40} where {} belongs",
                wanted.replace("string or map", "a name")
            ),
            None => complaint,
        };
        Fault::key(key.trim_start_matches('.'), problem)
    })
}

/// What is wrong with a step, before the step is named.
pub enum Fault {
    Malformed(String),
    Mismatch(String),
    /// The device refused the call, as the recording may well expect.
    Refused(tilemem::Error),
}

impl Fault {
    pub fn key(key: &str, problem: impl Display) -> Self {
        Self::Malformed(format!("key '{key}' {problem}"))
    }

    pub fn past_the_end(key: &str, len: u64) -> Self {
        Self::key(key, format!("reaches past the buffer's {len} bytes"))
    }

    pub fn mismatch(what: &str, found: impl Display, recorded: impl Display) -> Self {
        Self::Mismatch(format!("{what} is {found}, but the recording has {recorded}"))
    }

    fn not_an_object() -> Self {
        Self::Malformed("it must be an object".into())
    }

    fn at(self, place: &str) -> ReplayError {
        match self {
            Self::Malformed(problem) => ReplayError::Malformed(format!("{place}: {problem}")),
            Self::Mismatch(problem) => ReplayError::Mismatch(format!("{place}: {problem}")),
            Self::Refused(error) => {
                Self::mismatch("the result", format!("'{error}'"), "S_OK").at(place)
            }
        }
    }
}

impl From<tilemem::Error> for Fault {
    fn from(error: tilemem::Error) -> Self {
        Self::Refused(error)
    }
}

/// For a key that only some uses of a structure need.
pub fn required<T>(key: &str, value: Option<T>) -> Result<T, Fault> {
    value.ok_or_else(|| Fault::key(key, "is missing"))
}

/// Compares a result, if the recording has it.
pub fn expect<T: PartialEq + Debug>(
    what: &str,
    found: T,
    recorded: Option<T>,
) -> Result<(), Fault> {
    match recorded {
        Some(recorded) if recorded != found => {
            Err(Fault::mismatch(what, format!("{found:?}"), format!("{recorded:?}")))
        }
        _ => Ok(()),
    }
}

/// The key `device`.
#[derive(Serialize, Deserialize)]
pub struct DeviceKeys {
    pub tier: u32,
    pub debug: Bool,
    pub standard_swizzle: Bool,
    pub gpu_upload_heaps: Bool,
    pub extended_tiled_msaa: Bool,
    pub unrestricted_pitch: Bool,
    // The devices of version 1 had none of these four.
    #[serde(default)]
    pub msaa_64kb_alignment: Bool,
    #[serde(default)]
    pub writable_msaa: Bool,
    #[serde(default)]
    pub partial_copies: Bool,
    #[serde(default)]
    pub frame_buffers: Bool,
    pub patterns: Option<Vec<PatternKeys>>,
    pub memory: Option<LentMemory>,
}

#[derive(Serialize, Deserialize)]
pub struct PatternKeys {
    bits: String,
    element_bytes: u32,
    tile: Option<[u32; 3]>,
}

impl DeviceKeys {
    pub fn new(options: &tilemem::Options, memory: Option<LentMemory>) -> Self {
        let pattern = |pattern: &Pattern| PatternKeys {
            bits: pattern.to_string(),
            element_bytes: pattern.element_bytes(),
            tile: Some(pattern.tile()),
        };
        let capabilities = &options.capabilities;
        Self {
            tier: capabilities.tier as u32,
            debug: Bool(options.debug.is_some()),
            standard_swizzle: Bool(capabilities.standard_swizzle),
            gpu_upload_heaps: Bool(capabilities.gpu_upload_heaps),
            extended_tiled_msaa: Bool(capabilities.extended_tiled_msaa),
            unrestricted_pitch: Bool(capabilities.unrestricted_pitch),
            msaa_64kb_alignment: Bool(capabilities.msaa_64kb_alignment),
            writable_msaa: Bool(capabilities.writable_msaa),
            partial_copies: Bool(capabilities.partial_copies),
            frame_buffers: Bool(capabilities.frame_buffers),
            patterns: Some(options.patterns.iter().map(pattern).collect()),
            memory,
        }
    }

    fn options(&self) -> Result<Options, Fault> {
        let mut tiers = [Tier::One, Tier::Two, Tier::Three, Tier::Four].into_iter();
        let tier = tiers.find(|&tier| tier as u32 == self.tier);
        let pattern = |keys: &PatternKeys| {
            let pattern = Pattern::parse(&keys.bits, keys.element_bytes, keys.tile)?;
            pattern.suits_a_device().then_some(pattern).ok_or(tilemem::Rule::DevicePattern.into())
        };
        let memory = self
            .memory
            .as_ref()
            .map(|lent| stand_in(lent.size, lent.misalignment, MSAA_ALIGNMENT))
            .transpose()?;
        Ok(Options {
            capabilities: Capabilities {
                tier: tier.ok_or_else(|| Fault::key("device.tier", "must be from 1 to 4"))?,
                standard_swizzle: self.standard_swizzle.0,
                gpu_upload_heaps: self.gpu_upload_heaps.0,
                extended_tiled_msaa: self.extended_tiled_msaa.0,
                unrestricted_pitch: self.unrestricted_pitch.0,
                msaa_64kb_alignment: self.msaa_64kb_alignment.0,
                writable_msaa: self.writable_msaa.0,
                partial_copies: self.partial_copies.0,
                frame_buffers: self.frame_buffers.0,
            },
            patterns: self
                .patterns
                .iter()
                .flatten()
                .map(pattern)
                .collect::<tilemem::Result<_>>()?,
            memory: memory.map_or(Memory::System, |memory| Memory::Lent(memory.lend())),
            debug: self.debug.0,
            ..Options::default()
        })
    }
}
