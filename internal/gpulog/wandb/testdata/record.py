"""Records run-fixture1.wandb with the real wandb library, offline, on the stand-in driver.

Run it in an empty directory, and copy the file from wandb/latest-run:

    $(go run ./test/standin /tmp/standin '1 load 0' '1 used 0') python record.py
"""

import time

import wandb

run = wandb.init(
    mode="offline",
    id="fixture1",
    project="demo",
    name="/home/secret-user/out/first try",
    notes="secret-note",
    config={"token": "secret-config", "spans_blocks": "x" * 70_000},
    settings=wandb.Settings(
        host="secret-host",
        username="secret-user",
        email="secret@example.com",
        program="secret-program.py",
        x_executable="python",
        x_stats_sampling_interval=0.5,
        x_save_requirements=False,
        disable_git=True,
    ),
)
print("secret-console")
for step in range(1, 21):
    run.log({"train/global_step": 10 * step, "train/loss": 1 / step, "eval/loss": 7, "secret-metric": 1})
    time.sleep(0.2)
run.finish(exit_code=3)
