"""Django's configuration of the app."""

from django.apps import AppConfig
from django.db.backends.signals import connection_created

from monitor.claims.tags import register_sqlite_function


class MonitorConfig(AppConfig):
    name = "monitor"

    def ready(self) -> None:
        connection_created.connect(register_sqlite_function)
