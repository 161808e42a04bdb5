"""Train one of the bundled networks. Run it again to resume."""

import argparse
from pathlib import Path

from boostdenoise.cli.common import add_device, positive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", type=Path, help="a folder of clean images, or one with noisy/ and clean/ pairs")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        help="a folder for the weights and the checkpoint",
    )
    add(
        "--network",
        choices=("utransformer", "extension", "fusion"),
        default="utransformer",
        help="default: utransformer",
    )
    add(
        "--weights",
        metavar="WEIGHTS",
        help="'bundled', or a folder of weights (default: from scratch)",
    )
    add("--steps", type=positive, default=33_000, help="default: 33000")
    add("--batch", type=positive, default=16, help="crops for each process (default: 16)")
    add("--crop", type=positive, default=64, help="their side in pixels (default: 64)")
    add("--learning-rate", type=float, help="default: 1e-3 from scratch, 2e-4 with --weights")
    add("--checkpoint-every", type=positive, default=500, metavar="STEPS", help="default: 500")
    add(
        "--workers",
        type=positive,
        default=0,
        help="processes that draw examples (default: this one)",
    )
    add(
        "--repeats",
        type=positive,
        default=1,
        help="uses of each example, turned another way each time, to keep a GPU busy (default: 1)",
    )
    add("--compile", action="store_true", help="use torch.compile, which pays on a long GPU run")
    add("--seed", type=int, default=0, help="default: 0")
    add_device(parser)


def run(options: argparse.Namespace) -> int:
    from boostdenoise.devices import choose_device
    from boostdenoise.training.loop import Schedule
    from boostdenoise.training.recipes import train

    rate = options.learning_rate
    if rate is None:
        rate = 2e-4 if options.weights else 1e-3
    schedule = Schedule(
        options.steps,
        options.batch,
        options.crop,
        rate,
        options.seed,
        options.checkpoint_every,
        options.repeats,
        options.workers,
        options.compile,
    )
    device = choose_device(options.device)
    train(options.network, options.images, options.output, schedule, options.weights, device)
    return 0
