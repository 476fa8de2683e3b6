"""Training and playing networks, beside plain batched torch and the machine's own sgemm."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from weberfit import WeberfitError, rnn
from weberfit.runtime.extras import require_networks

AGENTS = 50


def has_networks() -> bool:
    """Whether the extra is installed; if not, say that the benchmark is skipped."""
    try:
        require_networks()
    except WeberfitError as error:
        print(f"Skipped. {error}")
        return False
    return True


def seconds(work: Callable[[], Any], clock: Callable[[], float], repeats: int = 3) -> float:
    """The least time over a few runs, after one to warm up."""
    times = []
    for _ in range(repeats + 1):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times[1:])


def plain_torch(updates: int, agents: int = AGENTS, device: str = "cpu") -> None:
    """Bandit training as one would write it directly, with every agent in each product."""
    import torch

    shapes = (48, 48), (3, 48), (1, 48), (48, 2)
    with torch.device(device):
        weights = [(0.1 * torch.randn(agents, *shape)).requires_grad_() for shape in shapes]
        recurrent, sensory, bias, output = weights
        optimiser = torch.optim.RMSprop(weights, 1e-4, alpha=0.9)
        for _ in range(updates):
            noise, chance = 0.5 * torch.randn(100, agents, 1, 48), torch.rand(100, agents, 1)
            pays = torch.where(torch.rand(100, agents, 1) < 0.95, 1.0, -1.0)
            pays = pays * torch.randn(agents, 1).sign()
            state, inputs, steps = torch.zeros(agents, 1, 48), torch.zeros(agents, 1, 3), []
            for t in range(100):
                drive = torch.baddbmm(bias + noise[t], inputs, sensory)
                state = torch.baddbmm(drive, state, recurrent).tanh()
                log_p = (state @ output).log_softmax(-1)
                choice = (chance[t] < log_p.detach()[..., 1].exp()).float()
                inputs = torch.stack([pays[t] * (2 * choice - 1), 1 - choice, choice], -1)
                steps.append((log_p, inputs))
            log_p, seen = map(torch.stack, zip(*steps, strict=True))
            lags = torch.arange(100) - torch.arange(100)[:, None]
            returns = torch.tensordot((0.5 ** lags.abs()).triu(), seen[..., :1], 1)
            optimiser.zero_grad()
            (-log_p * seen[..., 1:] * returns).sum().backward()
            optimiser.step()
        recurrent.sum().item()


def update_cost(task: str, updates: int, agents: int = AGENTS, **options: Any) -> float:
    """CPU seconds for one agent's update, drawing its games and noise included."""

    def work() -> None:
        rnn.train(task, agents, noise=0.5, updates=updates, jobs=1, **options)

    return seconds(work, time.process_time, 2) / updates / agents


def weather_sgemm() -> float:
    """CPU seconds of a weather update's products: 100 trials, 6 steps, the first from rest."""
    import torch

    shapes = [(100, 48, 48)] * 10 + [(48, 500, 48), (600, 9, 48), (9, 600, 48)]
    shapes += [(100, 48, 2), (100, 2, 48), (48, 100, 2)]
    operands = [[np.ones(s, np.float32) for s in ((m, k), (k, n), (m, n))] for m, k, n in shapes]
    tensors = [[torch.from_numpy(array) for array in three] for three in operands]

    def products(multiply: Any, arrays: Any) -> float:
        def work() -> None:
            for _ in range(200):
                for left, right, result in arrays:
                    multiply(left, right, out=result)

        return seconds(work, time.process_time) / 200

    return min(products(np.matmul, operands), products(torch.mm, tensors))


def on_the_cpu() -> None:
    import torch

    torch.set_num_threads(1)
    with threadpool_limits(1):
        plain = seconds(lambda: plain_torch(10), time.process_time) / 10 / AGENTS
        print(f"One bandit update of one agent, among {AGENTS}, on one core:")
        for name, cost in {
            "plain batched torch": plain,
            "our torch path": update_cost("bandit", 20, device="cpu"),
            "fused kernels": update_cost("bandit", 500),
            "fused kernels, drifting bandits": update_cost("drifting", 250),
        }.items():
            print(f"  {name:32} {cost * 1e6:7.1f} us {plain / cost:6.1f}x")
        weather, limit = update_cost("weather", 500, agents=8), weather_sgemm()
    print(
        f"One weather update: {weather * 1e6:.0f} us, {weather / limit:.2f} times the "
        f"{limit * 1e6:.0f} us that sgemm needs for its products"
    )
    population = rnn.train("bandit", AGENTS, noise=0.5, updates=250)
    for task in "volatile", "drifting-binary":
        playing = seconds(lambda task=task: population.play(task, 100), time.perf_counter)
        print(f"Playing {AGENTS} agents x 100 {task} games: {playing:.2f} s")


def on_the_gpu() -> None:
    import torch

    print(f"One update of a whole population on {torch.cuda.get_device_name()}:")
    plain = seconds(lambda: plain_torch(10, device="cuda"), time.perf_counter, 1) / 10
    print(f"  bandit, {AGENTS} agents, plain batched torch: {plain * 1e3:.1f} ms")
    for task, agents in ("bandit", AGENTS), ("bandit", 1000), ("weather", AGENTS):
        # The difference between two lengths leaves out the capture of the graph.
        short, long = (
            seconds(
                partial(rnn.train, task, agents, noise=0.5, updates=updates, device="cuda"),
                time.perf_counter,
                1,
            )
            for updates in (250, 750)
        )
        cost = (long - short) / 500
        print(f"  {task}, {agents} agents, CUDA graph: {cost * 1e3:.2f} ms")


def main() -> None:
    if not has_networks():
        return
    import torch

    on_the_cpu()
    if torch.cuda.is_available():
        on_the_gpu()
