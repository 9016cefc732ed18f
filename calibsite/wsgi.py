"""The WSGI application, for `calibsite serve` or a server of your own."""

import os

from django.core.wsgi import get_wsgi_application

from calibsite import data_folder

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "calibsite.settings")
data_folder.prepare()
application = get_wsgi_application()
