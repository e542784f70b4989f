"""Measure large images, large sets under a memory budget, and a cluster's overhead."""

import argparse
import os
import shutil
import time

import numpy as np

import aimed_cli
from benchmarks.data import add_data_options, data_from, made_up_images, write_folder
from benchmarks.harness import aimed

GIVEN = ("--sigma", 1, "--mass", 3)


def report(job, processes):
    seconds, peak = processes.run()
    print(f"| {job} | {seconds:.1f} s | {peak / 2**20:,.0f} MB |", flush=True)


def folder_of(data, count, size):
    def make(path):
        for part, start in enumerate(range(0, count, 60_000)):
            images = made_up_images(min(60_000, count - start), size, seed=part)
            write_folder(path / str(part), *images)

    return data.cached(f"{count}-of-{size[0]}", make)


def large_images(data, work):
    fits = {
        "AIMED-C, `--window 7`": ("--window", 7, *GIVEN),
        "AIMED-W, tuned": ("--metric", "aimed-w"),
    }
    for side in (256, 512):
        folder = folder_of(data, 200, (side, side)) / "0"
        for name, options in fits.items():
            job = aimed("fit", folder, "-o", "m.h5", "--size", "native", *options)
            job += aimed("transform", "m.h5", folder, "-o", "t.h5")
            report(f"`fit` + `transform`, {name}, 200 × {side}×{side}", job)


def window_accuracy(data, work):
    split = data.split("umist380")
    for name, window in (("exact", None), ("`--window 7`", 7)):
        start = time.perf_counter()
        model = aimed_cli.fit(split.train, sigma=1, mass=3, window=window)
        seconds = time.perf_counter() - start
        _, nearest = aimed_cli.nearest_neighbors(*map(model.transform, (split.test, split.train)))
        accuracy = np.mean(split.train_labels[nearest[:, 0]] == split.test_labels)
        print(f"| `fit`, umist380 at 112×92, {name}: accuracy {accuracy:.1%} | {seconds:.1f} s | |")


def array_of(data, count):
    def make(path):
        parts = [made_up_images(60_000, (28, 28), seed=part)[0] for part in range(count // 60_000)]
        np.save(path, np.concatenate(parts))

    return data.cached(f"{count}.npy", make)


def forget(folder):
    """Drop a folder's files from the page cache, which might keep a small set and not a large."""
    for file in folder.rglob("*.png") if hasattr(os, "posix_fadvise") else ():
        with file.open("rb", buffering=0) as opened:
            os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def three_commands(data, work, images, label, *options, cold=False):
    queries, model, stored = folder_of(data, 1_000, (28, 28)), work / "m.h5", work / "t.h5"
    jobs = {
        "`fit`": ("fit", images, "-o", model, *GIVEN),
        "`transform`": ("transform", model, images, "-o", stored),
        "`neighbors`": ("neighbors", queries, "--against", stored, "--model", model),
    }
    for name, arguments in jobs.items():
        if cold and images in arguments:
            forget(images)
        report(f"{name}, {label}", aimed(*arguments, *options, "--overwrite"))
    stored.unlink()


def matrix(data, work, count, label, *options):
    arguments = (folder_of(data, count, (28, 28)), "--model", work / "m.h5", "-o", "d.h5")
    report(f"`distances`, {count:,} × {count:,}, {label}", aimed("distances", *arguments, *options))


def large_sets(data, work):
    budget = ("--memory", "1G")
    for count in (60_000, 600_000):
        three_commands(data, work, array_of(data, count), f"{count:,} in .npy", *budget)
        folder = folder_of(data, count, (28, 28))
        three_commands(data, work, folder, f"{count:,} uncached PNG files", *budget, cold=True)
    matrix(data, work, 30_000, "in 1G", *budget)


def cluster(data, work):
    for label, options in (("alone", ()), ("on a cluster", ("--scheduler", "local"))):
        for count in (10, 60_000):
            folder = folder_of(data, count, (28, 28))
            three_commands(data, work, folder, f"{count:,} PNG files, {label}", *options, cold=True)
        matrix(data, work, 10_000, label, *options)


def main():
    parts = {part.__name__: part for part in (large_images, window_accuracy, large_sets, cluster)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    add_data_options(parser)
    options = parser.parse_args()
    print("| Job | Time | Peak memory |\n|---|--:|--:|")
    with data_from(options) as data:
        for name in [options.part] if options.part else parts:
            work = data.cached("work", lambda path: path.mkdir())
            parts[name](data, work)
            shutil.rmtree(work)


if __name__ == "__main__":
    main()
