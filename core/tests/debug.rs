//! The debug layer from Rust. `python_tests/test_debug.py` has a test for each other finding.
#![cfg(feature = "debug")]

use std::sync::Mutex;

use tilemem::debug::Finding;
use tilemem::platform::{Coherent, CpuPage};
use tilemem::{Device, HeapType, Options, ResourceDesc, Tables};

/// Runs `program` on a device with no allocator behind it, and returns the messages.
fn findings(program: impl for<'d> FnOnce(&'d Device<'d>)) -> Vec<String> {
    let messages = Mutex::new(Vec::new());
    let report = |finding: &Finding| messages.lock().unwrap().push(finding.to_string());
    let (tables, mut memory) = (Tables::<4, 4, 0, 4, 2>::new(), vec![0; 1 << 16]);
    let device =
        Device::new(&Coherent, &tables, Options { debug: Some(&report), ..Options::DEFAULT });
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    program(&device);
    messages.lock().unwrap().clone()
}

#[test]
fn a_finding_has_its_id_label_bytes_and_fix() {
    let messages = findings(|device| {
        let desc = ResourceDesc::buffer(256);
        let buffer = device.create_committed_resource(&desc, HeapType::Upload).unwrap();
        buffer.set_label("vertices");
        let mapping = buffer.map(0).unwrap();
        mapping.write(0, b"four").unwrap();
        mapping.unmap(0..3).unwrap();
    });
    let expected = "[write-outside-range] resource \"vertices\", bytes 3..4: the CPU changed bytes \
        outside the range given to Unmap. Widen the written range, or leave it out.";
    assert_eq!(messages, [expected]);
}

#[test]
fn objects_alive_at_shutdown_are_reported_once_each() {
    let run = |forget: bool| {
        findings(|device| {
            let free = device.statistics().free_bytes;
            let desc = ResourceDesc::buffer(256);
            let mapping = device.create_committed_resource(&desc, HeapType::Upload).unwrap().map(0);
            let objects =
                (mapping, device.create_heap(64, HeapType::Default), device.create_fence(0));
            if forget {
                std::mem::forget(objects);
            } else {
                drop(objects);
                assert_eq!(device.statistics().free_bytes, free);
            }
            device.report_live_objects();
        })
    };
    assert_eq!(run(false), [""; 0]);
    let subjects: Vec<_> =
        run(true).iter().map(|text| text.split(':').next().unwrap().to_owned()).collect();
    let expected =
        ["resource 0, bytes 0..256", "heap 1, bytes 0..64", "1 in the QueuesAndFences table"];
    assert_eq!(subjects, expected.map(|subject| format!("[live-object] {subject}")));
}

#[test]
fn threads_that_map_their_own_bytes_of_one_buffer_are_not_reported() {
    let messages = findings(|device| {
        let desc = ResourceDesc::buffer(4096);
        let buffer = &device.create_committed_resource(&desc, HeapType::Upload).unwrap();
        std::thread::scope(|scope| {
            for at in [0, 1024, 2048] {
                scope.spawn(move || {
                    for round in 0..10_000_u32 {
                        let mapping = buffer.map(0).unwrap();
                        // SAFETY: the word is mapped, and no other thread writes it.
                        unsafe { mapping.as_ptr().add(at as usize).cast().write_volatile(round) };
                        mapping.unmap(at..at + 4).unwrap();
                        std::thread::yield_now();
                    }
                });
            }
        });
    });
    assert_eq!(messages.first(), None);
}

#[test]
fn a_fence_that_another_thread_signals_and_drops_is_not_reported() {
    let messages = findings(|device| {
        let queue = device.create_queue().unwrap();
        for _ in 0..200 {
            let fence = device.create_fence(0).unwrap();
            queue.wait(&fence, 1).unwrap();
            std::thread::scope(|scope| {
                scope.spawn(move || fence.signal(1));
                queue.wait_idle().unwrap();
            });
        }
    });
    assert_eq!(messages.first(), None);
}

#[test]
fn threads_that_map_their_own_bytes_of_aliased_buffers_are_not_reported() {
    let (found, host) = (Mutex::new(None), tilemem_host::Host::new());
    let report = |finding: &Finding| *found.lock().unwrap() = Some(finding.to_string());
    let device = host.device_with(Options { debug: Some(&report), ..Options::DEFAULT });
    let heap = device.create_heap(256, HeapType::Upload).unwrap();
    std::thread::scope(|scope| {
        for at in [0, 128] {
            let alias =
                device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(256)).unwrap();
            scope.spawn(move || {
                for round in 0..20_000_u32 {
                    let mapping = alias.map(0).unwrap();
                    mapping.write(at, &round.to_le_bytes()).and(mapping.unmap(at..at + 4)).unwrap();
                }
            });
        }
    });
    assert_eq!(*found.lock().unwrap(), None);
}

#[test]
fn a_callback_that_panics_costs_no_work_and_wedges_no_queue() {
    let host = tilemem_host::Host::new();
    let device = host
        .device_with(Options { debug: Some(&|finding| panic!("{finding}")), ..Options::DEFAULT });
    let [unwritten, written, out] = [(); 3].map(|()| {
        device.create_committed_resource(&ResourceDesc::buffer(2), HeapType::Default).unwrap()
    });
    written.write_bytes(0, b"ok").unwrap();
    let [first, second] = [(&unwritten, 0), (&written, 1)].map(|(source, at)| {
        let (queue, mut list) = (device.create_queue().unwrap(), device.create_command_list());
        list.copy_buffer_region(&out, at, source, at, 1).unwrap();
        list.copy_buffer_region(&out, at, &written, at, 1).unwrap();
        queue.execute(&list).unwrap();
        queue
    });
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| first.wait_idle())).is_err());
    let mut seen = [0; 2];
    second.wait_idle().and(first.wait_idle()).and(out.read_bytes(0, &mut seen)).unwrap();
    assert_eq!(&seen, b"ok");
}
