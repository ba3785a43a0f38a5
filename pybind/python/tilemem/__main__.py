"""`python -m tilemem`."""

from tilemem.cli import main

raise SystemExit(main())
