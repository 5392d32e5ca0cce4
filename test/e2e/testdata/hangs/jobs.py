"""Jobs for hang_test.go, which runs "jobs.py NAME" under --kill-hung.

A job named hung_* must be ended as hung. Any other must end by itself, with no hung alert.
A docstring is a regular expression that an alert must match. With none, there must be no alert.
"""

import asyncio
import fcntl
import hashlib
import logging
import mmap
import multiprocessing
import os
import queue
import select
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

from rig import AWAY, RANK, Stuck, block, compute, connect, hold, idle, set_title, spin, tell, train, two_ranks


def beat(action: Callable[[], object], period: float = 1) -> None:
    def forever() -> None:
        while True:
            action()
            time.sleep(period)

    threading.Thread(target=forever, daemon=True).start()


def slowly(action: Callable[[int], object]) -> None:
    for n in range(AWAY * 2):
        action(n)
        time.sleep(0.5)


def make_or_remove(n: int) -> None:
    """Is work that no counter shows."""
    (os.rmdir if n % 2 else os.mkdir)("shard")


@two_ranks
def alive_scores_in_c_while_its_peer_spins() -> None:
    r"""stall .*It is not hung: rank 0 computes"""
    train()
    if RANK == 1:
        spin()
        Stuck().item()
    os.nice(19)
    threading.Timer(AWAY, os._exit, [0]).start()
    hashlib.pbkdf2_hmac("sha256", b"", b"", 2_000_000_000)


def alive_downloads_slowly_in_a_pool() -> None:
    r"""stall .*reads or writes .* a second"""
    train()

    def download() -> None:
        with connect("download") as server:
            for _ in range(AWAY * 2):
                server.recv(1024)

    with ThreadPoolExecutor() as pool:
        pool.submit(download).result()


def alive_makes_brief_requests() -> None:
    r"""stall The job is stalled"""
    train()
    slowly(lambda _: connect("nothing").close())


def alive_reads_a_unix_socket_with_a_timeout() -> None:
    r"""stall The job is stalled"""
    train()
    with socket.socket(socket.AF_UNIX) as server:
        server.settimeout(AWAY)
        server.connect("\0" + os.environ["SOCKET"])
        server.sendall(b"download\n")
        for _ in range(AWAY * 2):
            server.recv(1024)


def alive_makes_and_removes_directories() -> None:
    r"""stall The job is stalled"""
    train()
    slowly(make_or_remove)


def alive_waits_for_a_future_that_a_thread_sets() -> None:
    r"""stall .*It keeps waking"""
    done: Future[None] = Future()
    train()
    threading.Thread(target=lambda: done.set_result(slowly(make_or_remove))).start()
    done.result()


def alive_waits_for_a_coroutine_in_another_thread() -> None:
    r"""stall The job is stalled"""

    async def work() -> None:
        for n in range(AWAY * 2):
            make_or_remove(n)
            await asyncio.sleep(0.5)

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    train()
    asyncio.run_coroutine_threadsafe(work(), loop).result()


def alive_waits_for_a_future_from_a_child() -> None:
    r"""stall The job is stalled"""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        train()
        pool.submit(slowly, make_or_remove).result()


def alive_waits_for_a_pool_that_wakes() -> None:
    r"""stall The job is stalled"""
    with multiprocessing.get_context("fork").Pool(2) as pool:
        train()
        pool.apply(slowly, [make_or_remove])


def alive_sleeps_under_a_rich_bar() -> None:
    r"""stall The job is stalled"""
    from rich.progress import track

    train()
    for _ in track(range(AWAY)):
        time.sleep(1)


def alive_waits_for_a_saver_that_keeps_its_pace() -> None:
    r"""stall .*It keeps waking"""
    parts: queue.Queue[bytes] = queue.Queue()
    for _ in range((25 + AWAY) * 2):
        parts.put(bytes(8000))
    with open("model.pt", "wb", 0) as file:
        beat(lambda: (file.write(parts.get()), parts.task_done()), 0.5)
        train()
        parts.join()


def alive_waits_for_an_event_from_an_old_thread() -> None:
    r"""stall .*It keeps waking"""
    saved = threading.Event()

    def save() -> None:
        with open("model.pt", "wb", 0) as file:
            for _ in range((25 + AWAY) * 2):
                file.write(bytes(8000))
                time.sleep(0.5)
        saved.set()

    threading.Thread(target=save).start()
    train()
    saved.wait()


def alive_makes_brief_requests_without_python() -> None:
    r"""stall .*It keeps waking"""
    train()
    os.execvp("bash", ["bash", "-c", f"for n in $(seq {AWAY}); do : < /dev/tcp/127.0.0.1/$PORT; sleep 1; done"])


def alive_waits_for_a_child_that_wakes() -> None:
    r"""stall The job is stalled"""
    train()
    subprocess.run([sys.executable, "-c", "import jobs; jobs.slowly(lambda _: jobs.connect('nothing').close())"])


def alive_saves_in_one_long_write() -> None:
    r"""stall .*reads or writes"""
    train()
    with open("slow_disk", "wb", 0) as disk:
        disk.write(bytes(AWAY * 2 * 16384))


def alive_waits_for_a_data_worker() -> None:
    r"""stall .*a child of rank 0, computes .* in compute"""
    wanted, batches = multiprocessing.SimpleQueue(), multiprocessing.SimpleQueue()

    def load() -> None:
        wanted.get()
        compute()
        batches.put(0)

    multiprocessing.get_context("fork").Process(target=load).start()
    train()
    wanted.put(0)
    batches.get()


def alive_compiles_in_short_children() -> None:
    r"""stall .*It is not hung"""
    train()
    for _ in range(AWAY * 2):
        subprocess.run("head -c 2000000 /dev/urandom | gzip > /dev/null; sleep 0.4", shell=True)


def alive_fills_a_mapped_file() -> None:
    r"""stall .*reads or writes"""
    train()
    with open("features", "w+b") as file:
        file.truncate(AWAY << 21)
        features = mmap.mmap(file.fileno(), 0)
    for row in range(AWAY):
        features[row << 21] = 1
        time.sleep(1)


def alive_at_a_prompt_with_a_timeout() -> None:
    r"""stall .*rank 0 waits for a person"""
    train()
    select.select([sys.stdin], [], [], AWAY)


def alive_in_a_debugger() -> None:
    r"""stall .*rank 0 waits for a person"""
    train()
    threading.Timer(AWAY, os._exit, [0]).start()
    breakpoint()


def alive_in_a_long_backward() -> None:
    r"""stall .*rank 0 computes .* in compute"""
    import torch

    torch.utils.backend_registration._setup_privateuseone_for_python_backend("acc")  # which has an autograd thread

    def on_device() -> torch.Tensor:
        return torch._C._acc.create_empty_tensor((1,), torch.float32)

    class Slow(torch.autograd.Function):
        forward = staticmethod(lambda _, x: on_device())

        @staticmethod
        def backward(_: object, gradient: torch.Tensor) -> None:
            assert threading.current_thread() is not threading.main_thread()
            compute()

    loss = Slow.apply(on_device().requires_grad_())
    train()
    loss.backward(on_device())
    os._exit(0)  # the device's thread may need Python as that shuts down


def alive_spins_for_a_node_that_it_cannot_see() -> None:
    r"""stall .*ranks elsewhere, which cannot be seen"""
    os.environ["WORLD_SIZE"] = "2"
    train()
    spin()
    threading.Timer(AWAY, os._exit, [0]).start()
    Stuck().item()


def alive_in_a_long_rendezvous() -> None:
    r"""stall The job is still starting"""
    hold()
    time.sleep(AWAY)


def alive_trains_a_tiny_model() -> None:
    hold()
    spin()
    compute(2 * AWAY)


def alive_beside_a_neighbour() -> None:
    tell(used=30000, processes=f"{os.getpid()}:9000 {os.environ['NEIGHBOUR']}:20000", load=95, power=520, busy=45)
    compute(2 * AWAY)


@two_ranks
def hung_with_a_rank_blocked() -> None:
    r"""hung The job is hung: rank 1 is at rig.py:\d+ in block; rank 0 waits .*GPU 0 spun while GPU 1 stood idle"""
    train()
    if RANK == 1:
        block()
    spin()
    Stuck().item()


@two_ranks
def hung_after_a_rank_has_died() -> None:
    r"""hung The job is hung: rank 1 is gone; rank 0 waits"""
    train()
    if RANK == 0:
        spin()
        Stuck().item()


@two_ranks
def hung_under_another_title() -> None:
    r"""hung The job is hung: rank 1 is at rig.py:\d+ in block; rank 0 waits"""
    set_title()
    train()
    if RANK == 1:
        block()
    spin()
    Stuck().item()


def hung_at_44_percent_of_its_power() -> None:
    r"""hung .*GPUs 0, 1 spun"""
    train(watts=270)
    spin(118)
    Stuck().item()


def hung_in_the_first_collective() -> None:
    r"""hung .*The first collective has not finished"""
    hold()
    spin()
    Stuck().item()


def hung_in_a_save() -> None:
    r"""hung .*rank 0 is at rig.py:\d+ in block"""
    import torch

    class Model:
        def __reduce__(self) -> None:
            block()

    train()
    torch.save(Model(), "model.pt")


def hung_on_a_dead_server() -> None:
    r"""hung .*in hung_on_a_dead_server"""
    train()
    connect("nothing").recv(1)


def hung_in_a_pool() -> None:
    r"""hung .*in hung_in_a_pool"""
    train()
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.apply(block)


def hung_in_a_data_loader() -> None:
    r"""hung .*rank 0 waits for a DataLoader worker, which is at rig.py:\d+ in block"""
    from torch.utils.data import DataLoader
    from tqdm import tqdm

    for _ in tqdm(DataLoader(range(9), num_workers=2, collate_fn=lambda batch: batch == [1] and block())):
        train()


def hung_polling_a_lock_among_heartbeats() -> None:
    r"""hung .*in hung_polling_a_lock_among_heartbeats"""
    from filelock import FileLock

    logging.basicConfig(filename="train.log")
    beat(lambda: logging.warning("still here"))
    tracker = connect("nothing")
    beat(lambda: tracker.sendall(b"ping"), 2)
    subprocess.Popen("while sleep 1; do date; done > monitor.log", shell=True)
    train()
    with open("lock", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        FileLock("lock").acquire()


def hung_polling_an_open_file() -> None:
    r"""hung .*in hung_polling_an_open_file"""
    train()
    with open("cache.lock", "w") as held, open("cache.lock", "w") as wanted:
        fcntl.flock(held, fcntl.LOCK_EX)
        while True:
            try:
                return fcntl.flock(wanted, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(1)


def hung_until_a_file_is_removed() -> None:
    r"""hung .*in hung_until_a_file_is_removed"""
    train()
    open("build.lock", "w").close()
    while os.path.exists("build.lock"):
        time.sleep(0.5)


def hung_until_it_can_create_a_file() -> None:
    r"""hung .*in hung_until_it_can_create_a_file"""
    train()
    while True:
        try:
            os.close(os.open("busy", os.O_CREAT | os.O_EXCL))
        except FileExistsError:
            time.sleep(0.1)


def hung_on_a_future_beside_a_heartbeat() -> None:
    r"""hung .*in hung_on_a_future_beside_a_heartbeat"""
    beat(lambda: (print("still here", flush=True), time.sleep(0.4)), 0.4)  # so that its stack is seen to move
    train()
    ThreadPoolExecutor().submit(block).result()


def hung_on_a_queue_beside_a_heartbeat() -> None:
    r"""hung .*in hung_on_a_queue_beside_a_heartbeat"""
    beat(lambda: print("still here", flush=True))
    train()
    queue.Queue().get()


def hung_beside_a_neighbour() -> None:
    r"""hung .*in block"""
    train()
    tell(processes=f"{os.getpid()}:9000 {os.environ['NEIGHBOUR']}:20000", load=95, power=520, busy=45)
    block()


def hung_before_the_recorder_was_restarted() -> None:
    r"""hung .*in block"""
    train()
    tell(crash=1)
    time.sleep(1.5)
    tell(crash=0)
    block()


def hung_without_python() -> None:
    r"""hung The job is hung: nothing has moved"""
    train()
    os.execvp("sleep", ["sleep", "1000"])


def alive_without_python() -> None:
    r"""stall .*It is not hung"""
    train()
    os.execvp("sh", ["sh", "-c", f"timeout {AWAY} nice -n 19 sha256sum /dev/zero; true"])


def on_two_nodes() -> None:
    """Rank 0 evaluates while rank 1 spins on the other node, and then hangs."""
    train()
    if RANK == 0:
        compute()
        open("evaluated", "w").close()
        block()
    spin()
    Stuck().item()


if __name__ == "__main__":
    idle()
    globals()[sys.argv[1]]()
