"""Tuning, beside a grid search and beside the same fit with its parameters given."""

import aimed_cli
from benchmarks.harness import Race, aimed, case


@case("Tuned AIMED-C `fit`, 49 settings, 200 images of 28×23")
def against_grid_search(data):
    from benchmarks.peers import grid_search

    split = data.split("umist")
    table = aimed_cli.fit(split.train, split.train_labels).search.table
    grid = list(zip(table["sigma"], table["eta"], strict=True))
    return Race(
        lambda: aimed_cli.fit(split.train, split.train_labels),
        {"`GridSearchCV`": lambda: grid_search.tune(split.train, split.train_labels, grid)},
    )


def against_given(data, name):
    fit = ("fit", data.folders(name)[0], "-o", "model.h5")
    return Race(aimed(*fit), {"`aimed fit`, untuned": aimed(*fit, "--sigma", 1, "--mass", 2)})


@case("The price of tuning: `aimed fit`, 60,000 PNGs of 28×28")
def many_images(data):
    return against_given(data, "mnist")


@case("The price of tuning: `aimed fit`, 120 PNGs of 112×92")
def large_images(data):
    return against_given(data, "orl")
