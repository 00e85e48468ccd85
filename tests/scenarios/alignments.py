"""Random scenarios, and a search for their worst alignment that shares nothing with ours.

It only runs the scenario as it is written, with other offsets, jitters' seeds and orders.
"""

import functools
import itertools
import json
import math
import random
from dataclasses import replace

import numpy as np

import trinity_sim
from tests.generation.samples import TINY
from trinity_sim.analysis.options import Options
from trinity_sim.experiments.scenario.driver import Observer
from trinity_sim.experiments.scenario.reading import ScenarioFile
from trinity_sim.experiments.scenario.requests import Part
from trinity_sim.experiments.scenario.simulation import plans_of, start
from trinity_sim.experiments.scenario.sources import arrive
from trinity_sim.hardware import load_hardware
from trinity_sim.uncertainty.distribution import Distribution
from trinity_sim.uncertainty.draws import draws_of

MODELS = ("tiny", "compute", "bandwidth", "striped", "layered", "hosted")
REPLY = {"model": "language", "prompt_tokens": 16, "new_tokens": 4}


@functools.cache
def _alone_s(product, stream):
    alone = product.run({**json.loads(stream), "rate": 1}).streams[0]
    return alone.tokens.reply_s.max if alone.tokens else alone.alone_s


def random_scenario(product, seed):
    """Its file and its overrides. Streams that have an offset in it are locked to each other."""
    chance = random.Random(seed)
    (product.folder / "language").write_text(json.dumps(TINY))
    devices, count = chance.choice([1, 1, 2]), chance.randint(2, 4)
    load, streams, locked_hz = chance.uniform(0.2, 0.7) * devices, [], None
    is_locking = chance.random() < 0.3
    for index in range(count):
        kind = chance.choices(["rate", "after", "epochs", "reply"], [6, 2 * bool(index), 1, 1])[0]
        stream = dict(REPLY) if kind == "reply" else {"model": chance.choice(MODELS)}
        work_s = _alone_s(product, json.dumps(stream))
        rate_hz = min(3_000, load / count * chance.uniform(0.3, 1.3) / work_s)
        leaders = [i for i, s in enumerate(streams) if s.get("rate", 1e9) < 1.5 * rate_hz]
        if kind == "after" and leaders:
            stream["after"] = chr(ord("a") + chance.choice(leaders))
        elif kind == "epochs" and index:
            stream |= {"epochs": 3, "training_samples": chance.randint(1, 3)}
            stream["epoch_wait"] = f"{chance.choice([0, 300, 2_000])} us"
        else:
            if is_locking:
                locked_hz = locked_hz or rate_hz
                ratios = [1 / 4, 1 / 2, 1, 2, 4]
                rate_hz = locked_hz * min(ratios, key=lambda r: abs(r * locked_hz - 0.8 * rate_hz))
                stream["offset"] = f"{chance.random() / rate_hz:.9f} s"
            stream["rate"] = rate_hz
            if chance.random() < 0.15:
                stream["jitter"] = f"{chance.uniform(0.05, 0.5) / rate_hz:.9f} s"
        stream["priority"] = chance.choice(["low", "mid", "mid", "high"])
        if chance.random() < 0.8:
            stream["deadline"] = f"{chance.uniform(0.5, 2) * max(1 / rate_hz, 2 * work_s):.9f} s"
        streams.append(stream)
    keys = {"policy": chance.choice(["priority", "deadline"]), "preemption": chance.random() < 0.85}
    longest_s = max(1 / stream["rate"] for stream in streams if "rate" in stream)
    duration = f"{3 * longest_s + 0.005:.9f} s"
    return product.write(*streams, duration=duration, **keys), {"devices": devices}


def searched_worst_s(file, overrides, runs):
    """The longest latency found for each stream's name, by random starts and then small moves."""
    scenario, hardware = ScenarioFile(str(file), {}).scenario(), load_hardware(overrides=overrides)
    plans, chance = plans_of(scenario, hardware, Options()), random.Random(1)
    longest_s = max(1 / stream.rate_hz for stream in scenario.streams if stream.rate_hz)
    free = [i for i, s in enumerate(scenario.streams) if not (s.has_offset or s.after)]
    # An offset is when a stream starts, so locked streams stay as they are written, and the others
    # move. A trainer soon ends, so its start ranges over their start and a whole period after it.
    span_s = longest_s + max(stream.offset_s for stream in scenario.streams)
    periods_s = [1 / (scenario.streams[i].rate_hz or 1 / span_s) for i in free]
    best = {stream.name: (0, None) for stream in scenario.streams}

    def run(shifts_s, order, seed):
        streams = list(scenario.streams)
        for i, shift_s, period_s in zip(free, shifts_s, periods_s, strict=True):
            streams[i] = replace(streams[i], offset_s=shift_s % period_s)
        moved = replace(scenario, streams=tuple(streams[i] for i in order), seed=seed)
        simulation = start(moved, [plans[i] for i in order], hardware, Observer())
        simulation.board.run()
        for queue in simulation.queues:
            latency_s = max(queue.latencies, default=0) / hardware.clock
            if latency_s >= best[queue.stream.name][0]:
                best[queue.stream.name] = latency_s, (shifts_s, order, seed)

    for number in range(runs):
        order = chance.sample(range(len(plans)), len(plans))
        if number < runs // 3:
            # Half of them start close together, where the worst cases mostly are.
            width = 1 if number % 2 else 30 ** -chance.random()
            run([chance.random() * width * period_s for period_s in periods_s], order, number)
            continue
        shifts_s, best_order, seed = best[chance.choice(scenario.streams).name][1]
        moves_s = [chance.gauss(0, period_s) * 1_000 ** -chance.random() for period_s in periods_s]
        run(
            [s + move * (chance.random() < 0.6) for s, move in zip(shifts_s, moves_s, strict=True)],
            order if chance.random() < 0.1 else best_order,
            number if chance.random() < 0.3 else seed,
        )
    return {name: latency_s for name, (latency_s, _) in best.items()}


class _Turns(Observer, list):
    released = list.append


def thoroughly_searched_s(file, overrides, name, runs):
    """The same for one stream. It sets each request's jitter itself, and goes on from the slowest
    run for each order in which the streams took turns, so that it also finds narrow cases."""
    scenario, hardware = ScenarioFile(str(file), {}).scenario(), load_hardware(overrides=overrides)
    plans, chance = plans_of(scenario, hardware, Options()), random.Random(2)
    streams, duration_s = scenario.streams, scenario.duration_s
    span_s = max(1 / s.rate_hz for s in streams if s.rate_hz) + max(s.offset_s for s in streams)
    ranges_s = {}  # Of each free stream's start, and of each request's lateness.
    for stream in streams:
        if not (stream.has_offset or stream.after):
            ranges_s[stream.name, "start"] = 1 / stream.rate_hz if stream.rate_hz else span_s
        for count in range(math.ceil(duration_s * stream.rate_hz)) if stream.jitter_s else ():
            ranges_s[stream.name, count] = stream.jitter_s

    def run(times_s):
        moved = [replace(s, offset_s=times_s.get((s.name, "start"), s.offset_s)) for s in streams]
        quiet = tuple(replace(s, offset_s=duration_s) if s.jitter_s else s for s in moved)
        board, driver, queues = start(
            replace(scenario, streams=quiet), plans, hardware, turns := _Turns()
        )
        for stream, queue in zip(moved, queues, strict=True):
            counts = [count for each, count in times_s if each == stream.name and count != "start"]
            dues_s = [
                stream.offset_s + n / stream.rate_hz + times_s[stream.name, n] for n in counts
            ]
            cycles = itertools.accumulate((round(s * hardware.clock) for s in dues_s), max)
            board.env.process(arrive(board, driver, queue, cycles))
        board.run()
        span = next(queue for queue in queues if queue.stream.name == name).slowest[Part.FIRST]
        near = (
            t for t in turns if t.end_cycle >= span.start_cycle and t.start_cycle < span.end_cycle
        )
        return span, tuple(turn.request.queue.stream.name for turn in near)

    def drawn(key):
        is_extreme = key[1] != "start" and chance.random() < 0.6
        return ranges_s[key] * (chance.choice((0, 1)) if is_extreme else chance.random())

    best = {}
    for number in range(runs if ranges_s else 1):
        times_s = {key: drawn(key) for key in ranges_s}
        if number > runs // 4:
            slowest = sorted(best.values(), key=lambda each: -each[0])
            _, kept_s = slowest[int(len(slowest) * chance.random() ** 4)]
            share = chance.choice((0, 0.1, 0.3))
            for key, time_s in kept_s.items():
                if key[1] == "start":
                    move_s = chance.gauss(0, ranges_s[key]) * 1_000 ** -chance.random()
                    times_s[key] = (time_s + move_s * (chance.random() < 0.6)) % ranges_s[key]
                elif chance.random() >= share:
                    times_s[key] = time_s
        span, order = run(times_s)
        if span.cycles >= best.get(order, (0,))[0]:
            best[order] = span.cycles, times_s
    return max(cycles for cycles, _ in best.values()) / hardware.clock


def simulated_probability(file, result, stride=1, hardware="triv2-8tops"):
    """With every so many-th draw compiled and simulated, and blurred by the engine's error."""
    design = load_hardware(hardware, as_designed=result.uncertainty.as_designed)
    order = np.argsort(result.uncertainty.slowdowns)[stride // 2 :: stride]
    draws = [design.with_values(draws_of(design)[place]) for place in order]
    headrooms = [trinity_sim.scenario(file, each, check_ranges=False).headroom for each in draws]
    slowdowns = 1 / np.maximum(1e-9, 1 + np.array(headrooms))
    return Distribution(slowdowns, result.uncertainty.engine_error).chances(1).mean()
