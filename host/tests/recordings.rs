//! Recordings of a real GPU and of the first release replay, and Rust programs can be recorded.
#![cfg(feature = "device")]

use std::fs;
use std::path::{Path, PathBuf};

use tilemem::swizzle::Kernel;
use tilemem::{HeapType, ResourceDesc};
use tilemem_host::Host;
use tilemem_host::device::Options;
use tilemem_host::record::{Recorder, Recording, ReplayError, replay_file};

fn testdata(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata").join(name)
}

/// Replays a copy of a file in which `old` has become `new`.
fn replay_changed(path: &Path, old: &str, new: &str) -> Result<usize, ReplayError> {
    let (text, copy) = (fs::read_to_string(path)?, tempfile::NamedTempFile::new()?);
    assert!(text.contains(old), "{old}");
    fs::write(&copy, text.replacen(old, new, 1))?;
    replay_file(&copy)
}

#[test]
fn results_match_the_gpu_on_every_kernel() {
    let files: Vec<_> = fs::read_dir(testdata("recordings")).unwrap().flatten().collect();
    assert_eq!(files.len(), 83);
    for path in files.iter().map(fs::DirEntry::path) {
        let recording = Recording::open(&path).unwrap();
        for kernel in Kernel::available() {
            let steps = recording.replay(Options { kernel: Some(kernel), ..Options::default() });
            assert!(matches!(steps, Ok(1..)), "{} on {kernel:?}: {steps:?}", path.display());
        }
    }
}

#[test]
fn a_file_of_version_1_keeps_the_meaning_that_it_had() {
    replay_file(testdata("version_1/every_op.json")).unwrap();
    for name in ["late_errors", "released_fence", "lowered_signal", "work_put_off", "lent_memory"] {
        let path = testdata(&format!("version_1/{name}.json"));
        let steps = replay_file(&path);
        assert!(steps.is_ok(), "{name}: {steps:?}");
        let as_version_2 = replay_changed(&path, r#""version":1"#, r#""version":2"#);
        assert!(matches!(as_version_2, Err(ReplayError::Mismatch(_))), "{name}: {as_version_2:?}");
    }
}

#[test]
fn a_device_of_the_core_is_recorded_with_what_is_written_through_its_pointers() -> tilemem::Result {
    let file = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let recorder = Recorder::create(&file, &tilemem::Options::DEFAULT).unwrap();
    let host = Host::new();
    let device = host.device_with(tilemem::Options { observer: Some(&recorder), ..<_>::default() });
    let buffer = |heap_type| device.create_committed_resource(&ResourceDesc::buffer(64), heap_type);
    let (upload, readback) = (buffer(HeapType::Upload)?, buffer(HeapType::Readback)?);
    let (queue, fence) = (device.create_queue()?, device.create_fence(0)?);
    let (source, _target) = (upload.map(0)?, readback.map_readable(0, ..)?);
    let mut list = device.create_command_list();
    list.copy_resource(&readback, &upload)?;
    queue.wait(&fence, 1)?;
    queue.execute(&list)?;
    // SAFETY: the byte is mapped, and the copy is held back.
    unsafe { source.as_ptr().add(9).write(7) };
    fence.signal(1);

    assert!(recorder.take_error().is_none());
    replay_file(&file).unwrap();
    let error = replay_changed(&file, r#""offset":9"#, r#""offset":8"#).unwrap_err();
    assert!(error.to_string().contains("(check): the hash of span 0 (offset 9)"), "{error}");
    Ok(())
}
