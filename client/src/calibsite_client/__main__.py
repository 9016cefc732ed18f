"""Runs `calibctl` as `python -m calibsite_client`."""

from calibsite_client.cli.main import main

raise SystemExit(main())
