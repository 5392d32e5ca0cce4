"""How a monitor ends, and what does not end it."""

import os
import signal

from support import Machine, is_running, until


class Exceptions(Machine):
    def test_one_that_leaves_the_block_is_the_outcome(self) -> None:
        self.succeed("""
            def load(): raise type("Stop", (KeyError,), {})("s3cr3t\\n" * 100_000)
            try:
                with gpuboard.GpuMonitor("logs"):
                    load()
            except KeyError:
                pass
        """)
        failure = {"cause": "exception", "exception": "Stop", "file": "train.py", "line": 2, "function": "load"}
        self.assertEqual(self.only_run()["outcome"], {"state": "failed", "failure": failure})
        self.assertIn("Stop", self.gpuboard("report", "logs"))
        for path in self.dir.glob("*/**/*"):
            self.assertTrue(path.is_dir() or b"s3cr3t" not in path.read_bytes(), path)

    def test_the_cause_follows_from_the_exception(self) -> None:
        self.succeed("""
            import contextlib
            class OutOfMemoryError(RuntimeError): pass
            for logdir, error in {
                "oom": OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB."),
                "ctrl-c": KeyboardInterrupt(), "exit-0": SystemExit(), "exit-3": SystemExit(3),
            }.items():
                with contextlib.suppress(BaseException), gpuboard.GpuMonitor(logdir):
                    raise error
        """)
        self.assertEqual(self.only_run("oom")["outcome"]["failure"]["cause"], "cuda_out_of_memory")
        self.assertEqual(self.only_run("ctrl-c")["outcome"]["failure"]["cause"], "interrupted")
        self.assertEqual(self.only_run("exit-0")["outcome"], {"state": "finished", "exit_code": 0})
        self.assertEqual(self.only_run("exit-3")["outcome"], {"state": "failed", "exit_code": 3})

    def test_an_uncaught_one_is_the_outcome_of_a_monitor_that_was_not_stopped(self) -> None:
        self.finish(self.start('gpuboard.GpuMonitor("logs").step(7); 1 / 0'), status=1)
        self.assertEqual(self.only_run()["outcome"]["failure"]["exception"], "ZeroDivisionError")


class Exits(Machine):
    WAIT = """
        monitor = gpuboard.GpuMonitor("logs", 0.02)
        monitor.step(1), monitor.step(2)
        print(*recorders())
        sys.stdin.read()
    """

    def test_the_files_are_complete_when_the_interpreter_exits(self) -> None:
        program = self.start(self.WAIT)
        child = int(self.line(program))
        assert program.stdin
        program.stdin.close()
        program.wait()
        self.assertFalse(is_running(child))
        self.assertEqual(self.only_run()["outcome"], {"state": "finished"})

    def assert_killed(self, name: str) -> None:
        run = self.only_run()
        self.assertEqual((run["outcome"]["state"], run["outcome"]["signal"]), ("killed", name))
        self.assert_steps(run, 1, 2)

    def test_the_child_finishes_when_the_interpreter_is_killed(self) -> None:
        program = self.start(self.WAIT)
        child = int(self.line(program))
        os.killpg(program.pid, signal.SIGKILL)
        until(lambda: not is_running(child))
        self.assert_killed("SIGKILL")

    def test_a_scheduler_signals_every_process(self) -> None:
        program = self.start(self.WAIT)
        child = int(self.line(program))
        os.kill(child, signal.SIGTERM)
        os.kill(program.pid, signal.SIGTERM)
        until(lambda: not is_running(child))
        self.assert_killed("SIGTERM")

    def test_an_interrupt_of_the_whole_group_does_not_stop_it(self) -> None:
        self.succeed("""
            import signal
            signal.signal(signal.SIGINT, signal.default_int_handler)
            monitor = gpuboard.GpuMonitor("logs", 0.02)
            monitor.step(1)
            try:
                os.killpg(0, signal.SIGINT)  # as Jupyter does
                time.sleep(60)
            except KeyboardInterrupt:
                monitor.step(2)
            assert until(lambda: monitor.report()["runs"])[0]["outcome"]["state"] == "running"
            monitor.stop()
        """)
        self.assert_steps(self.only_run(), 1, 2)
        self.assertEqual(self.only_run()["outcome"], {"state": "finished"})


class Forks(Machine):
    def test_a_worker_does_not_stop_it(self) -> None:
        self.succeed("""
            import copy, pickle
            with gpuboard.GpuMonitor("logs", 0.02) as monitor:
                monitor.step(1)
                if os.fork() == 0:
                    monitor.step(99)
                    monitor.stop()
                    raise SystemExit  # through the with block, and atexit
                os.wait()
                for other in copy.deepcopy(monitor), pickle.loads(pickle.dumps(monitor)):
                    other.step(99)
                    other.stop()
                assert until(lambda: monitor.report()["runs"])[0]["outcome"]["state"] == "running"
                monitor.step(2)
        """)
        self.assert_steps(self.only_run(), 1, 2)

    def test_a_worker_does_not_keep_it_alive(self) -> None:
        program = self.start("""
            import ctypes
            gpuboard.GpuMonitor("logs", 0.02)
            if os.fork() != 0 and ctypes.PyDLL(None).fork() != 0:  # the second runs none of Python's hooks
                print(*recorders())
            sys.stdin.read()
        """)
        child = int(self.line(program))
        program.kill()
        until(lambda: not is_running(child))
        self.assertEqual(self.only_run()["outcome"]["state"], "killed")

    def test_only_its_own_child_may_read_the_program_and_its_workers(self) -> None:
        printed = self.succeed("""
            gpuboard._child._find_prctl = lambda: print
            with gpuboard.GpuMonitor("first"), gpuboard.GpuMonitor("second"):
                if os.fork() == 0:
                    os._exit(0)
                os.wait()
                print(*recorders())
        """)
        *calls, child = printed.splitlines()
        if not calls and os.geteuid() == 0 and os.path.exists("/proc/sys/kernel/yama"):
            self.skipTest("root needs no permission")
        self.assertEqual(calls, [f"{0x59616D61} {child} 0 0 0"] * 2)
