"""`lightrec serve` under load from `hey`, beside the same call of the library.

python benchmarks serving RUN [--seconds 600] [--rate 550] [--workers 1]

`hey` must be on the PATH; Debian has it. Each client is a process that asks for a user of its own, since a batch
would rank one user only once. The users are spread evenly by activity.
"""

import argparse
import json
import re
import socket
import statistics
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import torch

import lightrec
from lightrec.storage import checkpoint
from timing import timed

CLIENTS = 25


def hey(url: str, user: str, *flags: str) -> dict[str, float]:
    body = json.dumps({"user": user, "k": 20})
    told = subprocess.check_output(["hey", "-m", "POST", "-d", body, *flags, url], text=True)
    statuses = {int(code): int(count) for code, count in re.findall(r"\[(\d{3})\]\s+(\d+) responses", told)}
    errors = sum(map(int, re.findall(r"\[(\d+)\]", told.partition("Error distribution")[2])))
    return {
        "a second": float(re.search(r"Requests/sec:\s+(\S+)", told)[1]),
        **{f"{share}% in ms": 1000 * float(re.search(rf"{share}%+ in (\S+)", told)[1]) for share in (50, 99)},
        "failed": errors + sum(statuses.values()) - statuses.get(200, 0),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--rate", type=int, default=550)
    parser.add_argument("--workers", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(1)  # as the server has it
    run = lightrec.load(options.run)
    graph = checkpoint.restore(checkpoint.serving_file(run.path)).dataset.graph
    groups = graph.user_degrees.argsort().tensor_split(CLIENTS)
    users = graph.users.at(torch.stack([group[len(group) // 2] for group in groups])).to_list()
    user = users[CLIENTS // 2]
    command = [sys.executable, "-m", "lightrec", "serve", options.run, "--port=0", f"--workers={options.workers}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127\.0\.0\.1:(\d+)", line)))
            while socket.socket().connect_ex(("127.0.0.1", port)):
                time.sleep(0.1)
            url = f"http://127.0.0.1:{port}/recommend"
            hey(url, user, "-z=5s")  # until every worker has started
            library = statistics.median(timed(lambda: run.recommend(user, 20)) for _ in range(500))
            print(f"The library's median is {1000 * library:.1f} ms. One at a time:", hey(url, user, "-c=1", "-n=500"))
            sizes, done = [], threading.Event()

            def watch() -> None:
                while not done.wait(options.seconds / 10):
                    first = psutil.Process(server.pid)
                    sizes.append(sum(each.memory_info().rss for each in (first, *first.children())) // 10**6)

            threading.Thread(target=watch).start()
            flags = "-c=1", f"-q={options.rate / CLIENTS}", f"-z={options.seconds}s"
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = list(pool.map(lambda each: hey(url, each, *flags), users))
            load = {name: (max if "%" in name else sum)(of[name] for of in clients) for name in clients[0]}
            done.set()
            print(f"Asked {options.rate} times a second:", load, "Its MB as time went on:", sizes)
        finally:
            server.terminate()
