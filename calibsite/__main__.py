import sys

from calibsite.cli import main

sys.exit(main())
