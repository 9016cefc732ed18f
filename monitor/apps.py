"""Django's configuration of the app."""

from importlib import import_module

from django.apps import AppConfig
from django.db.backends.signals import connection_created
from django.db.models.signals import post_migrate

from monitor.claims.tags import register_sqlite_function
from monitor.db import turnstile


class MonitorConfig(AppConfig):
    name = "monitor"

    def ready(self) -> None:
        connection_created.connect(register_sqlite_function)
        connection_created.connect(turnstile.install)
        post_migrate.connect(import_module("monitor.accounts.projects").restore_default, sender=self)
