"""Monitors that another process records for."""

import json

from support import Machine, until

RANK = """
    rank = int(os.environ["RANK"])
    with gpuboard.GpuMonitor("logs", 0.05) as monitor:
        print(until(lambda: monitor.report()["runs"])[0]["name"])
        for line in sys.stdin:
            exec(line)
"""


class Ranks(Machine):
    def test_a_gpu_is_recorded_once_with_the_steps_of_any_rank(self) -> None:
        ranks = [self.start(RANK, RANK="0")]
        name = self.line(ranks[0])
        ranks += [self.start(RANK, RANK=number) for number in "12"]
        self.assertEqual([self.line(rank) for rank in ranks[1:]], [name, name])
        ranks[2].communicate("monitor.step(1); monitor.step(5)\n")
        self.finish(ranks[1])
        self.finish(ranks[0])
        self.assert_steps(self.only_run(), 1, 5)

    def test_the_exception_of_one_rank_explains_the_end_of_the_one_that_records(self) -> None:
        first = self.start(RANK, RANK="0")
        self.line(first)
        second = self.start(RANK, RANK="1")
        self.line(second)
        second.communicate("1 / 0\n")
        first.terminate()  # as torchrun would
        failure = until(lambda: self.only_run()["outcome"].get("failure"))
        self.assertEqual((failure["exception"], failure["rank"]), ("ZeroDivisionError", 1))

    def test_ranks_with_gpus_of_their_own_each_record(self) -> None:
        ranks = [self.start(RANK, RANK=number, CUDA_VISIBLE_DEVICES=number) for number in "01"]
        self.assertEqual(len({self.line(rank) for rank in ranks}), 2)
        for rank in ranks:
            self.finish(rank)
        self.assertEqual(sorted([gpu["index"] for gpu in run["gpus"]] for run in self.runs()), [[0], [1]])

    def test_the_second_monitor_of_a_logdir_takes_over_from_the_first(self) -> None:
        program = self.start("""
            first = gpuboard.GpuMonitor("logs", 0.05)
            until(lambda: first.report()["runs"])
            second = gpuboard.GpuMonitor("logs", 0.05)
            print(len(until(lambda: second.report()["runs"])), len(os.listdir("logs/gpu")))
            first.stop()
            until(lambda: len(second.report()["runs"]) == 2)
        """)
        self.assertEqual(self.finish(program), ("1 1\n", ""))
        until(lambda: [run["outcome"]["state"] for run in self.runs()] == ["finished"] * 2)


class UnderRun(Machine):
    def wrapper(self) -> list:
        return [self.binary, "run", "--quiet", "--logdir", "logs", "--interval", "50ms", "--"]

    def test_it_records_nothing_twice(self) -> None:
        printed = self.succeed(
            """
            import json
            with gpuboard.GpuMonitor("other") as monitor:
                monitor.step(1)
                until(lambda: monitor.report()["runs"])
                monitor.step(9)
            print(json.dumps(monitor.report()))
            """,
            *self.wrapper(),
        )
        run = self.only_run()
        self.assert_steps(run, 1, 9)
        self.assertEqual([each["name"] for each in json.loads(printed)["runs"]], [run["name"]])
        self.assertFalse((self.dir / "other").exists())

    def test_it_hands_over_the_exception_that_ends_the_job(self) -> None:
        self.finish(self.start('with gpuboard.GpuMonitor("logs"): {}[0]', *self.wrapper()), status=1)
        outcome = self.only_run()["outcome"]
        self.assertEqual((outcome["exit_code"], outcome["failure"]["exception"]), (1, "KeyError"))

    def test_one_that_is_caught_is_not_the_outcome_of_the_job(self) -> None:
        self.succeed(
            """
            import contextlib
            with contextlib.suppress(KeyError), gpuboard.GpuMonitor("logs"): {}[0]
            """,
            *self.wrapper(),
        )
        self.assertEqual(self.only_run()["outcome"], {"state": "finished", "exit_code": 0})
