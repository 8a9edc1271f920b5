"""Sweeps on two Ray nodes, and kills a worker and a game midway. `test_sweep.py` isolates it."""

import json
import os
import signal
import socket
import threading
from pathlib import Path
from typing import Any

from ray.cluster_utils import Cluster
from support import THRONG, is_running, wait_until
from throng.sweep import sweep

# Each start is noted, with its node. The fifth and the ninth stall until they are killed.
WRAPPER = """
{ flock 9; echo "$$ $PPID $NODE" >&9; count=$(wc -l <"$0"); } 9>>"$0"
case $count in 5 | 9) exec sleep 600 ;; esac
exec "$@"
"""


def main() -> None:
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "this must run isolated"
    folder = Path.cwd()
    starts = folder / "starts"
    starts.touch()

    def nth_start(count: int) -> list[int]:
        wait_until(lambda: starts.read_text().count("\n") >= count, 200)
        return [int(word) for word in starts.read_text().splitlines()[count - 1].split()]

    def kill() -> None:
        game, worker, _ = nth_start(5)
        os.kill(worker, signal.SIGKILL)
        wait_until(lambda: not is_running(game))
        os.kill(nth_start(9)[0], signal.SIGKILL)

    # The nodes work elsewhere, so that they have only the files that are sent to them.
    os.chdir("/")
    cluster: Any = Cluster()
    for node in "12":
        settings = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 80 << 20}
        cluster.add_node(env_vars={"NODE": node}, **settings)
    os.chdir(folder)
    threading.Thread(target=kill, daemon=True).start()
    rows = sweep(
        ["balance", "few.ron"],
        ["ball.onnx", "random"],
        seeds=[1, 2],
        parameters={"gravity": [5, 9.81], "episode_ticks": 200},
        binary=["sh", "-c", WRAPPER, starts, THRONG],
        address=cluster.address,
    )
    nodes = [line.split()[2] for line in starts.read_text().splitlines()]
    outcome = {"rows": rows, "starts": len(nodes), "nodes": len(set(nodes))}
    Path("outcome.json").write_text(json.dumps(outcome))
    cluster.shutdown()


if __name__ == "__main__":
    main()
