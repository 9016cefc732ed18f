"""A full installation with receivers for its alerts: one process on SQLite, or the scaled set-up."""

import sqlite3
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psycopg

from tests.support.receivers import SlackReceiver, SmtpReceiver
from tests.support.server import Site
from tests.support.services import Postgres, Redis


@dataclass
class Stack:
    site: Site
    smtp: SmtpReceiver
    slack: SlackReceiver
    postgres: Postgres | None
    redis: Redis | None
    disk: Path | None
    processes: int

    @property
    def background(self):
        """The processes that recompute and deliver."""
        return self.site.workers if self.redis else [self.site.server]

    def connect(self):
        if self.postgres:
            return closing(psycopg.connect(self.site.env["CALIBSITE_DATABASE_URL"]))
        return closing(sqlite3.connect(Path(self.site.env["CALIBSITE_DATA_DIR"], "calibsite.sqlite3"), 20))

    def query(self, sql):
        with self.connect() as database:
            return database.execute(sql).fetchone()[0]

    def mails(self, about=""):
        return [mail for mail in self.smtp.messages if about in mail.get_body(["plain"]).get_content()]

    def posts(self, about=""):
        return [post for post in self.slack.messages if about in str(post)]


@contextmanager
def running(folder, scaled, durable=False, disk=None, processes=1, **settings):
    """Starts an installation and yields it. With a `disk`, the database is kept there."""
    with ExitStack() as cleanup:
        smtp, slack = cleanup.enter_context(SmtpReceiver()), cleanup.enter_context(SlackReceiver())
        postgres = redis = None
        if scaled:
            postgres = Postgres(durable)
            cleanup.callback(postgres.remove)
            redis = Redis()
            cleanup.callback(redis.stop)
            settings |= {
                "DATABASE_URL": postgres.new_database(disk and disk / "data"),
                "BROKER_URL": redis.url,
            }
        elif disk:
            settings |= {"DATA_DIR": disk / "data"}
        site = cleanup.enter_context(Site(folder, EMAIL_URL=smtp.url, **settings))
        # All at once on an empty database, so that they also race to migrate it.
        adding = [
            site.spawn("channel", "add", *to) for to in [("email", "ops@example.com"), ("slack", slack.url)]
        ]
        site.serve(*(["--processes", processes] if processes > 1 else []))
        for process in adding:
            assert process.wait() == 0, process.log.read_text()
        if scaled:
            site.start_workers(2)
        yield Stack(site, smtp, slack, postgres, redis, disk, processes)
