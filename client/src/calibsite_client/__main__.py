from calibsite_client.cli.main import main

raise SystemExit(main())
