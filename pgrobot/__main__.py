"""`python -m pgrobot`."""

from pgrobot.cli import main

raise SystemExit(main())
