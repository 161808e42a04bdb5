"""``python -m boostdenoise``, which is also how `torchrun` starts training."""

from boostdenoise.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
