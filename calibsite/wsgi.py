"""The WSGI application, for `calibsite serve` or a server of your own."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "calibsite.settings")
application = get_wsgi_application()
