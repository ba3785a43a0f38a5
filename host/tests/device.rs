//! The owned device: what its handles keep alive, labels, lent memory and forks.
#![cfg(feature = "device")]

use std::ptr::NonNull;
use std::sync::Arc;

use tilemem::debug::FindingId;
use tilemem::platform::CpuPage;
use tilemem::{Error, HeapType, MemoryPool, ResourceDesc, Result, Rule, Span, TILE_SIZE};
use tilemem_host::device::{Device, HeapProperties, Lent, Options, Resource};

fn buffer(device: &Device, heap_type: HeapType) -> Resource {
    device.create_committed_resource(&ResourceDesc::buffer(256), heap_type).unwrap()
}

#[test]
fn handles_outlive_their_device_and_cross_threads() -> Result {
    let device = Device::new()?;
    let (upload, readback) =
        (buffer(&device, HeapType::Upload), buffer(&device, HeapType::Readback));
    let (queue, fence, mut list) =
        (device.queue(), device.create_fence(0)?, device.create_command_list()?);
    list.copy_resource(&readback, &upload)?;
    let (source, target, done) = (upload.map(0)?, readback.map_readable(0, ..)?, fence.clone());
    drop((device, upload, readback));

    let worker = std::thread::spawn(move || {
        source.write(3, b"abc")?;
        queue.execute(&list)?;
        queue.signal(&fence, 1)
    });
    done.wait(1)?;
    let mut bytes = [9; 5];
    target.read(2, &mut bytes)?;
    assert_eq!(&bytes, b"\0abc\0");
    worker.join().unwrap()
}

#[test]
fn an_object_of_another_device_is_refused() -> Result {
    let (ours, theirs) = (Device::new()?, Device::new()?);
    let (fence, foreign) = (theirs.create_fence(0)?, Err(Rule::ForeignObject.into()));
    assert_eq!(ours.queue().wait(&fence, 1), foreign);
    assert_eq!(ours.with(|scope| scope.get(&fence).map(drop)), foreign);
    let (dst, src) = (buffer(&ours, HeapType::Default), buffer(&theirs, HeapType::Default));
    assert_eq!(ours.create_command_list()?.copy_resource(&dst, &src), foreign);
    Ok(())
}

#[test]
fn a_finding_quotes_the_label_which_dies_with_its_resource() -> Result {
    let device = Device::with_options(Options { debug: true, ..Options::default() }).unwrap();
    let ring = buffer(&device, HeapType::Upload);
    ring.set_label(Some("ring"))?;
    ring.map_readable(0, ..)?;
    assert_eq!(device.findings(0)?, [], "a null range is what programs that only write pass");
    ring.map_readable(0, 0..4)?;
    let id = ring.id();
    drop(ring);

    let next = buffer(&device, HeapType::Upload);
    assert_eq!((next.id(), next.label()?), (id, None));
    let [finding] = &device.findings(0)?[..] else { panic!("one finding") };
    assert_eq!(finding.details.id, FindingId::ReadOfWriteCombined);
    assert!(finding.to_string().contains("resource \"ring\""));
    assert_eq!(device.findings(1)?, []);
    Ok(())
}

#[test]
fn lent_memory_is_dropped_with_its_heap_or_its_device() -> Result {
    let owner = Arc::new(());
    let lend = |len| {
        let mut bytes = vec![7u8; len];
        let start = NonNull::new(bytes.as_mut_ptr()).unwrap();
        // SAFETY: the vector is part of the owner, and nothing else has it.
        unsafe { Lent::new(Span::new(start, len), (bytes, owner.clone())) }
    };
    let device = Device::new()?;
    assert!(device.create_heap_over(lend(0), HeapType::Default).is_err());
    let heap = device.create_heap_over(lend(TILE_SIZE as usize), HeapType::Default)?;
    let placed = device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(4))?;
    drop(heap);
    let mut bytes = [0; 4];
    placed.read_bytes(0, &mut bytes)?;
    assert_eq!((bytes, Arc::strong_count(&owner)), ([7; 4], 2));
    drop(placed);
    assert_eq!(Arc::strong_count(&owner), 1);

    let heap = device.create_heap_over(lend(64), HeapType::Default)?;
    heap.with(|_, heap| {
        std::mem::forget(heap.clone());
        Ok(())
    })?;
    drop((heap, device));
    assert_eq!(Arc::strong_count(&owner), 1);
    Ok(())
}

#[test]
fn only_a_custom_heap_has_a_page_property_and_a_pool() {
    let convert = |heap_type, cpu_page_property, memory_pool| {
        HeapType::try_from(HeapProperties { heap_type, cpu_page_property, memory_pool })
    };
    assert_eq!(convert(5, 0, 0), Ok(HeapType::GpuUpload));
    assert_eq!(convert(4, 3, 1), Ok(HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0)));
    for (heap_type, page, pool) in [(4, 0, 1), (4, 3, 0), (4, 4, 1), (2, 2, 0), (1, 0, 1)] {
        assert_eq!(convert(heap_type, page, pool), Err(Rule::CustomHeapProperties.into()));
    }
    assert_eq!(convert(0, 0, 0), Err(Error::Rule(Rule::UnknownHeapType)));
}

#[cfg(unix)]
#[test]
fn a_child_loses_only_the_devices_that_were_in_a_call() -> Result {
    let [outer, inner, idle] = [Device::new()?, Device::new()?, Device::new()?];
    let (resource, meeting) = (buffer(&inner, HeapType::Default), std::sync::Barrier::new(2));
    let holds_in_a_child = |check: &dyn Fn() -> bool| {
        let mut status = 1;
        // SAFETY: the child only makes calls that allocate nothing, and exits.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(i32::from(!check())),
                child => libc::waitpid(child, &mut status, 0),
            };
        }
        status == 0
    };
    let errors = || [&outer, &inner, &idle].map(|device| device.statistics().err());
    std::thread::scope(|threads| {
        threads.spawn(|| outer.with(|_| inner.with(|_| Ok([meeting.wait(), meeting.wait()]))));
        meeting.wait();
        let is_right = holds_in_a_child(&|| {
            drop(resource.clone());
            errors() == [Some(Error::Forked), Some(Error::Forked), None]
        });
        meeting.wait();
        assert!(is_right);
    });
    assert!(holds_in_a_child(&|| errors() == [None; 3]));
    Ok(())
}
