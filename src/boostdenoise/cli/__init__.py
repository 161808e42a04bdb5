"""The command line. Commands import what they need when they run, so that --help is quick."""

import argparse
import logging
import sys
import warnings
from collections.abc import Sequence

import boostdenoise
from boostdenoise.cli import bench, denoise, train
from boostdenoise.cli.common import report_error
from boostdenoise.errors import BoostDenoiseError


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="boostdenoise", description=boostdenoise.__doc__)
    parser.add_argument("--version", action="version", version=boostdenoise.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (denoise, train, bench):
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    options = build_parser().parse_args(arguments)
    # Decoders log harmless remarks, and what matters is raised as an error anyway.
    logging.basicConfig(format="%(message)s", handlers=[_own_messages()])
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("boostdenoise").setLevel(logging.INFO)
    try:
        return int(options.run(options))
    except (BoostDenoiseError, OSError) as error:
        report_error(str(error))
        return 1
    except KeyboardInterrupt:
        print("boostdenoise: interrupted; run the command again to resume.", file=sys.stderr)
        return 130


def _own_messages() -> logging.Handler:
    handler = logging.StreamHandler()
    handler.addFilter(logging.Filter("boostdenoise"))
    return handler
