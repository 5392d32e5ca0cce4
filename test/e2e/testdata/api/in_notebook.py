"""A real kernel: an interrupted cell does not stop the monitor, and a report shows as the page."""

import subprocess

from jupyter_client.manager import KernelManager

kernel = KernelManager(transport="ipc", ip="kernel")
kernel.start_kernel()
client = kernel.client()


def run(code, on_output=lambda message: None):
    return client.execute_interactive(code, output_hook=on_output, timeout=120)["content"]


def interrupt(message):
    if message["msg_type"] == "stream" and "training" in message["content"]["text"]:
        kernel.interrupt_kernel()


try:
    client.start_channels()
    client.wait_for_ready(120)
    assert run("import gpuboard, time; monitor = gpuboard.GpuMonitor('logs', 0.1)")["status"] == "ok"
    assert run("print('training', flush=True); time.sleep(100)", interrupt)["ename"] == "KeyboardInterrupt"
    shown = {}
    run("pass")  # the kernel may drop the cell that follows an error
    run("monitor.step(1); monitor.step(2); monitor.report()", lambda m: shown.update(m["content"].get("data", {})))
    assert "Still running" in shown["text/plain"], shown["text/plain"]
    assert shown["text/html"].startswith("<iframe") and "Still running" in shown["text/html"]
finally:
    client.stop_channels()
    kernel.shutdown_kernel()

report = subprocess.check_output(["gpuboard", "report", "logs"], text=True)
assert "Steps 1 to 2" in report and "Still running" not in report and "Failed" not in report, report
