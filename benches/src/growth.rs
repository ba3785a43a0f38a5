//! How time grows with the number of objects: ten times the work may take 15 times as long.

use std::hint::black_box;

use tilemem::{HeapType, ResourceDesc, Result};
use tilemem_host::device::{Device, Options, Resource};

use crate::race::{Cell, Report, race};

const SIZE: u32 = 5000;
/// For each item, the speed at full size over that at a tenth.
const TARGET: f64 = 0.67;

#[derive(Clone, Copy, PartialEq)]
enum Observer {
    None,
    Debug,
    Recorder,
}

type Work = fn(&Device, u32) -> Result;

pub fn growth(report: &mut Report) {
    let rows: [(&str, Observer, Work); 9] = [
        ("Queues that wait on one fence", Observer::None, queues),
        ("statistics() among as many resources", Observer::None, statistics),
        ("Recording: resources", Observer::Recorder, resources),
        ("Recording: mappings", Observer::Recorder, mappings),
        ("Recording: copies behind waits", Observer::Recorder, waits),
        ("Debug layer: queues on one fence", Observer::Debug, queues),
        ("Debug layer: copies behind waits", Observer::Debug, waits),
        ("Debug layer: mappings", Observer::Debug, mappings),
        ("Debug layer: resources", Observer::Debug, resources),
    ];
    let program = std::env::current_exe().unwrap();
    for (name, observer, work) in rows {
        // A device lasts for all its turns: only the larger one's new tables would have page faults.
        let turn = |size| {
            let file = program.with_file_name(format!("growth_{size}.json"));
            let record = (observer == Observer::Recorder).then_some(file);
            let options = Options { debug: observer == Observer::Debug, record, ..<_>::default() };
            let device = Device::with_options(options).unwrap();
            move || work(&device, size).unwrap()
        };
        let [large, small] = race([&mut turn(SIZE), &mut turn(SIZE / 10)]);
        let cell = Cell::timed(large / f64::from(SIZE), Some(small / f64::from(SIZE / 10)));
        report.row(&format!("{name}, of 5,000"), "a tenth", Some(TARGET), &[cell]);
    }
}

fn buffers(device: &Device, count: u32, heap_type: HeapType) -> Result<Vec<Resource>> {
    let desc = ResourceDesc::buffer(256);
    (0..count).map(|_| device.create_committed_resource(&desc, heap_type)).collect()
}

fn queues(device: &Device, count: u32) -> Result {
    let fence = device.create_fence(0)?;
    let queues = (0..count).map(|_| device.create_queue()).collect::<Result<Vec<_>>>()?;
    queues.iter().zip(1..).try_for_each(|(queue, value)| queue.wait(&fence, value))?;
    queues.iter().zip(1..).try_for_each(|(queue, value)| {
        fence.signal(value)?;
        queue.poll().map(|is_idle| assert!(is_idle))
    })
}

fn statistics(device: &Device, count: u32) -> Result {
    let alive = buffers(device, count, HeapType::Default)?;
    alive.iter().try_for_each(|_| device.statistics().map(|counted| _ = black_box(counted)))
}

/// Each of the resources that stay is written, while another comes and goes.
fn resources(device: &Device, count: u32) -> Result {
    buffers(device, count, HeapType::Default)?.iter().try_for_each(|kept| {
        buffers(device, 1, HeapType::Default)?;
        kept.write_bytes(0, b"data")
    })
}

/// All are mapped at once, and each is then written and unmapped.
fn mappings(device: &Device, count: u32) -> Result {
    let uploads = buffers(device, count, HeapType::Upload)?;
    let mappings = uploads.iter().map(|upload| upload.map(0)).collect::<Result<Vec<_>>>()?;
    mappings.into_iter().try_for_each(|mapping| {
        mapping.write(0, b"data")?;
        mapping.unmap(0..4)
    })
}

/// A copy from a persistent mapping waits behind each value of a fence.
fn waits(device: &Device, count: u32) -> Result {
    let (queue, fence) = (device.queue(), device.create_fence(0)?);
    let target = buffers(device, 1, HeapType::Default)?.remove(0);
    let mut mappings = Vec::new();
    for (upload, value) in buffers(device, count, HeapType::Upload)?.iter().zip(1..) {
        mappings.push_mut(upload.map(0)?).write(0, &[1; 256])?;
        let mut list = device.create_command_list()?;
        list.copy_resource(&target, upload)?;
        queue.wait(&fence, value)?;
        queue.execute(&list)?;
    }
    (1..=count).try_for_each(|value| fence.signal(value.into()))?;
    queue.wait_idle()
}
