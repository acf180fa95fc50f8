"""`python -m spanlab`."""

from spanlab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
