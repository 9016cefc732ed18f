"""The product's settings, cut off from the developer's own environment and data."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith("CALIBSITE_") and "_TEST_" not in name]:
    del os.environ[name]
os.environ["CALIBSITE_DATA_DIR"] = tempfile.mkdtemp(prefix="calibsite-tests-")
atexit.register(shutil.rmtree, os.environ["CALIBSITE_DATA_DIR"], ignore_errors=True)

from calibsite.settings import *  # noqa: E402, F403
from calibsite.settings import DATA_DIR, DATABASES  # noqa: E402

del os.environ["CALIBSITE_DATA_DIR"]

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
# A file, not memory, so that tests with threads meet SQLite's real locking.
DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}
DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF"

if os.environ.get("CALIBSITE_TEST_POSTGRES"):
    # conftest starts the server, and fills in its port.
    DATABASES["default"] = {
        "ENGINE": "monitor.db.postgresql",
        "NAME": "postgres",
        "USER": "postgres",
        "HOST": "127.0.0.1",
    }
