//! Copy engines and loans: the device does the cache work on both sides of a transfer.

use tilemem::dma::{FromDevice, SimulatedEngine, ToDevice};

use crate::*;

/// Runs `test` on devices with an engine that is late, and declines pieces, in several ways.
fn with_engine(test: impl Fn(&Machine, &SimulatedEngine) -> Result) {
    for seed in 0..8 {
        with_cache(32, (seed % 2 == 1).then_some(seed), |cache| {
            // SAFETY: the cache is the device's platform.
            let engine = unsafe { SimulatedEngine::new(Some(cache), seed) };
            let tables = Tables::<8, 8, 4, 8, 2>::new();
            let options = Options { copy_engine: Some(&engine), ..Options::DEFAULT };
            let device = &Device::new(cache, &tables, options);
            for (memory, page) in cache.regions() {
                // SAFETY: only this device uses the simulated memory.
                unsafe { device.add_raw_region(memory, page) }?;
            }
            test(&Machine { cache, device, line: 32 }, &engine)
        });
    }
}

#[test]
fn an_engine_sees_what_the_cpu_has_only_cached_and_the_cpu_sees_what_the_engine_wrote() {
    with_engine(|machine, engine| {
        let [dst, src] = [(); 2].map(|()| machine.buffer(4096, CACHED));
        let (reader, writer, data) = (dst.map_readable(0, ..)?, src.map(0)?, random_bytes(1, 4096));
        // Neither mapping is cleaned or invalidated by the test.
        writer.write(0, &data)?;
        reader.write(0, &[7; 4096])?;
        machine.run(|list| {
            (0..4).try_for_each(|at| {
                list.copy_buffer_region(&dst, at * 1000 + 5, &src, at * 1000, 900)
            })
        })?;
        let mut expected = vec![7; 4096];
        for at in [0, 1000, 2000, 3000] {
            expected[at + 5..][..900].copy_from_slice(&data[at..][..900]);
        }
        assert_eq!(read(&reader, 0, 4096), expected);
        assert!(engine.pieces() > 0);
        Ok(())
    });
}

#[test]
fn a_failed_transfer_is_the_queues_error_and_later_work_goes_on() {
    with_engine(|machine, engine| {
        let [dst, src] = [(); 2].map(|()| machine.buffer(96, CACHED));
        src.write_bytes(0, &[1; 96])?;
        let (queue, done) = (machine.device.create_queue()?, machine.device.create_fence(0)?);
        let [mut failing, mut next] = [(); 2].map(|()| machine.device.create_command_list());
        failing.copy_buffer_region(&dst, 0, &src, 0, 32)?;
        failing.copy_buffer_region(&dst, 32, &src, 0, 32)?;
        next.copy_buffer_region(&dst, 64, &src, 0, 32)?;

        engine.fail_next(0xBAD);
        let calls =
            [queue.execute(&failing), queue.execute(&next), queue.signal(&done, 1), done.wait(1)];
        let errors: Vec<_> =
            calls.into_iter().chain([queue.wait_idle()]).filter_map(Result::err).collect();
        assert_eq!(errors, [Error::TransferFailed(0xBAD)]);
        assert_eq!(machine.bus_read(&dst, 0, 96), [[0; 32], [0; 32], [1; 32]].concat());
        Ok(())
    });
}

#[test]
fn a_queue_keeps_its_claim_and_holds_its_fence_back_while_the_engine_works() {
    with_engine(|machine, engine| {
        let [dst, src] = [(); 2].map(|()| machine.buffer(128, CACHED));
        let (queue, done) = (machine.device.create_queue()?, machine.device.create_fence(0)?);
        let mut list = machine.device.create_command_list();
        list.copy_buffer_region(&dst, 0, &src, 0, 64)?;
        let mut frame = 0;
        while !engine.is_busy() {
            frame += 1;
            queue.execute(&list).and(queue.signal(&done, frame))?;
        }
        assert_eq!(done.completed_value(), frame - 1);
        assert_eq!([0, 64].map(|at| src.write_bytes(at, b"a")), [Err(Error::Busy), Ok(())]);
        done.wait(frame)?;
        src.write_bytes(0, b"a")
    });
}

#[test]
fn a_loan_to_a_peripheral_cleans_and_one_from_it_invalidates() {
    on_each_cache(|machine| {
        let buffer = machine.buffer(512, CACHED);
        let mapping = buffer.map_readable(0, ..)?;
        mapping.write(100, b"outgoing")?;
        let loan = buffer.lend::<ToDevice>(100..108)?.into_buffer()?;
        assert_eq!(machine.bus_read_at(loan.bus_address(), loan.memory().len()), b"outgoing");
        assert_eq!(mapping.write(107, b"!"), Err(Error::Busy));
        assert_eq!(read(&mapping, 100, 3), b"out");
        drop(loan);

        // The dirty byte beside the range must be written back before the peripheral starts.
        mapping.write(256, b">")?;
        let loan = buffer.lend::<FromDevice>(257..265)?.into_buffer()?;
        machine.cache.bus_write(loan.bus_address(), b"incoming")?;
        assert_eq!(
            mapping.write(265, b"<"),
            Err(Error::Busy),
            "it shares a line with the transfer"
        );
        drop(loan);
        assert_eq!(read(&mapping, 256, 9), b">incoming");
        Ok(())
    });
}
