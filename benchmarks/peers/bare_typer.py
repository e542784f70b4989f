"""The least that a typer program can be."""

import typer


def main(name: str):
    """Print a name."""
    print(name)


if __name__ == "__main__":
    typer.run(main)
