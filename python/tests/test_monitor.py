"""What a monitor records and reports."""

import json
import os

from support import Machine, needs_stacks


class Recording(Machine):
    def test_the_way_of_hyrax_with_both_kinds_of_writer(self) -> None:
        self.succeed("""
            from types import SimpleNamespace
            for writer in SimpleNamespace(log_dir="torch"), SimpleNamespace(logdir="tensorboardx", flush=lambda: 1 / 0):
                monitor = gpuboard.GpuMonitor(writer, interval_seconds=1)
                monitor.stop()
                monitor.stop()
                assert recorders() == []
        """)
        for logdir in "torch", "tensorboardx":
            self.assertEqual(self.only_run(logdir)["outcome"], {"state": "finished"})
            self.assertIn(",97\n", self.gpuboard("export", logdir, "--tag", "GPU_1/load"))

    def test_the_report_is_that_of_the_command_and_of_this_run_alone(self) -> None:
        printed = self.succeed("""
            import json, pathlib
            gpuboard.GpuMonitor("logs").stop()
            with gpuboard.GpuMonitor(pathlib.Path("logs"), 0.02) as monitor:
                os.chdir("/")
                monitor.step(3)
                until(lambda: monitor.report()["runs"])
                assert monitor.report()["runs"][0]["outcome"]["state"] == "running"
                for step in range(4, 5000):  # more than the buffer holds
                    monitor.step(step)
            report = monitor.report()
            print(json.dumps([report, str(report), report._repr_html_()]))
        """)
        report, text, page = json.loads(printed)
        [run] = report["runs"]
        self.assert_steps(run, 3, 4999)
        self.assertEqual(report.keys(), json.loads(self.gpuboard("report", "logs", "--json")).keys())
        self.assertEqual([run[key] for key in ("name", "budget")], [self.runs()[1][key] for key in ("name", "budget")])
        self.assertIn("4,999", text)
        self.assertRegex(page, r'(?s)^<iframe [^>]*srcdoc="&lt;!doctype html[^"<]*working[^"<]*" [^>]*></iframe>$')
        self.assertNotIn(str(self.dir), printed)

    def lose_time_in_a_phase(self, **env: str) -> dict:
        printed = self.succeed(
            """
            import json
            def augment(): time.sleep(0.05)
            def is_blamed(report): return report["causes"] and report["jobs"][0].get("profile")
            set_gpus("* load 50")
            with gpuboard.GpuMonitor("logs", 0.1) as monitor, monitor.phase("epoch"):
                while not is_blamed(monitor.report()):
                    for _ in range(20):
                        with monitor.phase("my augment"):
                            augment()
            print(json.dumps(monitor.report()))
            """,
            **env,
        )
        return json.loads(printed)

    @needs_stacks
    def test_a_phase_shows_with_its_line(self) -> None:
        report = self.lose_time_in_a_phase()
        for rows in report["causes"], report["jobs"][0]["profile"]:
            self.assertIn(("my_augment", "train.py", 3), [(r["phase"], r.get("file"), r.get("line")) for r in rows])

    def test_a_phase_shows_without_stacks(self) -> None:
        report = self.lose_time_in_a_phase(GPUBOARD_STACKS="off")
        for rows in report["causes"], report["jobs"][0]["profile"]:
            self.assertIn(("my_augment", None), [(r["phase"], r.get("file")) for r in rows])

    def test_two_monitors_share_a_child_and_keep_their_own_steps(self) -> None:
        self.succeed("""
            first, second = gpuboard.GpuMonitor("first", 0.02), gpuboard.GpuMonitor("second", 0.02)
            assert len(recorders()) == 1
            first.step(1), second.step(100), first.step(2)
            first.stop()
            assert second.report()["runs"][0]["outcome"]["state"] == "running"
            second.step(101)
            second.stop()
        """)
        self.assert_steps(self.only_run("first"), 1, 2)
        self.assert_steps(self.only_run("second"), 100, 101)

    def test_a_logdir_need_not_be_utf8(self) -> None:
        self.succeed("""
            with gpuboard.GpuMonitor(b"caf\\xe9") as monitor: pass
            assert monitor.report()["budget"]
        """)
        self.assertTrue(os.path.isdir(os.fsencode(self.dir) + b"/caf\xe9/gpu"))


class Troubles(Machine):
    TRAIN = """
        with gpuboard.GpuMonitor(os.environ.get("LOGDIR", "logs"), 0.01) as monitor:
            for step in range(20):
                with monitor.phase("data"):
                    time.sleep(0.01)
                monitor.step(step)
        print("trained")
    """

    def warnings(self, source: str, **env: str) -> list:
        stdout, stderr = self.finish(self.start(source, **env))
        self.assertEqual(stdout, "trained\n")
        return stderr.splitlines()

    def test_no_gpu_is_one_warning(self) -> None:
        [warning] = self.warnings(self.TRAIN, LD_LIBRARY_PATH="", PATH=os.path.dirname(self.binary))
        self.assertIn("gpuboard: warning: no GPU", warning)
        self.assert_steps(self.only_run(), 0, 19)

    def test_a_missing_binary_is_one_warning(self) -> None:
        [warning] = self.warnings(self.TRAIN, PATH="")
        self.assertIn("nothing is recorded: the gpuboard command is missing", warning)

    def test_a_logdir_that_cannot_be_used(self) -> None:
        for logdir, cause in ("train.py/logs", "not a directory"), ("s3://bucket/logs", "s3://bucket/logs"):
            self.assertIn(cause, "".join(self.warnings(self.TRAIN, LOGDIR=logdir)))

    def test_a_crash_in_the_driver_ends_only_the_child(self) -> None:
        [warning] = self.warnings("""
            import signal
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            with gpuboard.GpuMonitor("logs", 0.01) as monitor:
                until(lambda: monitor.report()["runs"])
                set_gpus("* crash 1")
                until(lambda: not recorders())
                monitor.step(1)
            assert monitor.report()["runs"]
            print("trained")
        """)
        self.assertIn("the recording may lack its end", warning)

    def test_steps_and_phases_do_not_wait_for_a_stopped_child(self) -> None:
        self.succeed("""
            import signal
            with gpuboard.GpuMonitor("logs") as monitor:
                [child] = recorders()
                os.kill(child, signal.SIGSTOP)
                for step in range(50_000):
                    with monitor.phase(f"phase {step}"):
                        monitor.step(step)
                os.kill(child, signal.SIGCONT)
        """)
        self.assert_steps(self.only_run(), 0, 49_999)

    def test_bad_steps_and_phases_are_one_warning(self) -> None:
        [warning] = self.warnings("""
            with gpuboard.GpuMonitor("logs") as monitor:
                monitor.step(1.0)
                for value in None, "x", float("nan"), 2**70, [], "\\ud800\\0" * 999:
                    with monitor.phase(value):
                        monitor.step(value)
                monitor.step(2)
            with monitor.phase("late"):
                monitor.step(3)
            print("trained")
        """)
        self.assertIn("phase() takes a string", warning)
        self.assert_steps(self.only_run(), 1, 2)

    def test_bad_arguments_raise(self) -> None:
        printed = self.succeed("""
            for arguments in (None,), ("",), ("logs", 0), ("logs", float("nan")):
                try:
                    gpuboard.GpuMonitor(*arguments)
                except (TypeError, ValueError) as error:
                    print(error)
            assert recorders() == []
        """)
        for got, want in zip(printed.splitlines() + [""] * 4, ("not a NoneType", "empty", "is 0, and must", "is nan")):
            self.assertIn(want, got)
